//! Asks one question about a folder, and prints the tool calls and the answer.
//!
//! `cargo run -p ctxlab-models --example ask_a_folder -- FOLDER QUESTION [MODEL]`

#![allow(clippy::print_stdout, reason = "an example prints")]

use ctxlab_corpus::{Corpus, Source};
use ctxlab_models::builtin;
use ctxlab_runner::{Driver, Error, Job, ModelSpec, RunLog};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let mut next = |default: &str| arguments.next().unwrap_or_else(|| default.into());
    let (folder, question) = (next("."), next("Where is `Retry-After` read?"));
    let model = ctxlab_models::connect(&ModelSpec::named(next("baseline")))?;

    let corpus = Corpus::builder().source(Source::folder(folder)).open()?;
    let tools = ["list", "search", "read"].into_iter().filter_map(builtin);
    let job = Job::new("question", "none", question, corpus).tools(tools);
    let scratch = tempfile::tempdir()?;
    let log = scratch.path().join("runs.jsonl");
    Driver::new(&model, &mut RunLog::open(&log)?).run([Ok::<_, Error>(job)])?;

    for run in RunLog::read(&log)? {
        let run = run?;
        for step in &run.steps {
            println!("{:>6} tokens  {} {}", step.tokens, step.tool, step.arguments);
        }
        println!("\n{}", run.failure.map_or(run.answer, |failure| failure.to_string()));
    }
    Ok(())
}
