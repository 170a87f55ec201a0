//! The runner through its public interface, with back ends that inject faults.

mod backends;
mod failures;
#[allow(dead_code, reason = "other crates use the rest")]
mod support;

use ctxlab_runner::{Backend, Error, Job, Model, ModelBuilder, ModelSpec};

use crate::support::{Log, assert_error, corpus};

#[allow(clippy::unnecessary_wraps, reason = "`support` also takes the builder of `ctxlab-models`")]
fn builder(spec: &ModelSpec, _: &std::path::Path) -> Result<ModelBuilder, Error> {
    Ok(Model::builder(spec))
}

/// A job whose question is its task's id.
fn job(task: &str) -> Job {
    Job::new(task, "arm", task, corpus())
}

fn jobs(count: usize) -> Vec<Job> {
    (0..count).map(|number| job(&format!("t{number}"))).collect()
}

/// This many tasks, numbered from 0, each under the arms `a` and `b`.
fn grid(tasks: usize) -> Vec<Job> {
    let arms = |task: usize| ["a", "b"].map(|arm| Job::new(task.to_string(), arm, "?", corpus()));
    (0..tasks).flat_map(arms).collect()
}

fn own(backend: impl Backend + 'static) -> Model {
    Model::builder(&ModelSpec::named("mine")).backend(backend).connect().unwrap()
}
