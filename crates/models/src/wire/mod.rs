//! What providers and their clients put on the wire: the text and tools of a request, and the tokens
//! and errors of a reply. The built-in clients, the proxy and the readers of agents' output all
//! read them here. Nothing here opens a connection.

mod error;
mod json;
mod reply;
mod request;
mod script;
mod usage;

pub use self::error::error_in;
pub(crate) use self::error::error_object;
pub use self::json::{count, items, parse, text};
pub use self::reply::{ReplyReader, ReplySummary};
pub use self::request::{Format, Sent};
pub use self::script::scripted_call;
pub(crate) use self::usage::Counts;
pub use self::usage::read_usage;
