//! The proxy and the notes need only Rust. The tests in `real` are run by `.ci/steps/52-agents.sh`.

#[path = "../../../runner/tests/suite/faults.rs"]
mod faults;
mod notes;
#[cfg(unix)]
mod programs;
mod proxy;
mod real;
mod server;
#[path = "../../../runner/tests/suite/support.rs"]
mod support;

use ctxlab_agents::builder;
