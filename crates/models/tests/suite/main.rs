//! The built-in models through the runner, with faults injected by a mock server.

mod baseline;
mod driver;
#[path = "../../../runner/tests/suite/faults.rs"]
mod faults;
#[cfg(unix)]
mod mcp;
mod mock;
mod providers;
mod replies;
mod servers;
#[path = "../../../runner/tests/suite/support.rs"]
mod support;
mod tools;

use ctxlab_models::builtin;
use ctxlab_runner::{Error, Job, ModelBuilder, ModelSpec, Run};

use crate::mock::Mock;
use crate::support::{Log, assert_error, assert_failed, corpus, patched};

fn builder(spec: &ModelSpec, _: &std::path::Path) -> Result<ModelBuilder, Error> {
    ctxlab_models::builder(spec)
}

/// A job whose question is its task's id, with all four tools.
fn job(task: &str) -> Job {
    let tools = ["list", "search", "read", "edit"].into_iter().filter_map(builtin);
    Job::new(task, "arm", task, corpus()).tools(tools)
}

fn jobs(count: usize) -> Vec<Job> {
    (0..count).map(|number| job(&format!("t{number}"))).collect()
}

/// The mock's model under `api`, one run at a time and none repeated.
fn served(api: &str, mock: &Mock) -> ModelSpec {
    let mut spec = ModelSpec::named(format!("{api}:m"));
    spec.endpoints = vec![mock.url()];
    (spec.reruns, spec.concurrency) = (0, Some(1));
    spec
}

fn run(spec: &ModelSpec, job: Job) -> Run {
    let log = Log::new();
    log.drive(spec, vec![job]).unwrap();
    log.runs().remove(0)
}
