//! What providers send, read in one place for the clients and for the proxy of `ctxlab-agents`.

mod usage;

pub use usage::read_usage;
