//! Puts three jobs to a closure, twice. The second time, the log has every answer.
//!
//! `cargo run -p ctxlab-runner --example resume`

#![allow(clippy::print_stdout, reason = "an example prints")]

use ctxlab_corpus::Corpus;
use ctxlab_runner::{Driver, Error, Job, Model, ModelSpec, Outcome, Request, RunLog};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let echo = |request: &Request| Ok(Outcome::answered(request.question()));
    let model = Model::builder(&ModelSpec::named("echo")).backend(echo).connect()?;
    let corpus = Corpus::from_memory(&[("app", &[("main.py", "print('hello')")])]);
    let job = |task: &str| Ok::<_, Error>(Job::new(task, "none", task, corpus.clone()));

    let folder = tempfile::tempdir()?;
    for _ in 0..2 {
        let mut log = RunLog::open(folder.path().join("runs.jsonl"))?;
        let progress = Driver::new(&model, &mut log).run(["a", "b", "c"].map(job))?;
        println!("{} answered, {} reused", progress.answered, progress.reused);
    }
    Ok(())
}
