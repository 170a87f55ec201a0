//! `tasks plant`.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::ensure;
use ctxlab_corpus::{Git, Globs};
use ctxlab_tasks::{FaultResult, Planter, Planting, Reporter};
use serde_json::json;

use super::agents::Agent;
use super::{Delivery, words};
use crate::error::hinted;
use crate::output::{Output, Status, note, warn};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// A git repository or a folder; it is copied, and never changed
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The command that runs the tests, such as "cargo test"; no shell reads it
    #[arg(long, value_name = "COMMAND")]
    test: String,
    /// A command to run once in the copy, such as "npm ci"
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// The commit to plant in [default: HEAD, or a plain folder as it is]
    #[arg(long)]
    rev: Option<String>,
    /// How many tasks to make, each in another file
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// How many faults to try in one file
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..))]
    tries: u32,
    /// Plant only in files that match (repeatable)
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// Kill a mutant's tests after this long [default: 5 + three times the unchanged code's]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: Option<u64>,
    /// Picks the order of files and faults
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// A model that thinks of the faults, such as ollama:NAME [default: by syntax tree]
    #[arg(long, value_name = "MODEL")]
    planter: Option<String>,
    /// A model that writes the tickets [default: the sanitised failure itself]
    #[arg(long, value_name = "MODEL")]
    reporter: Option<String>,
    /// The base URL of the server for `openai:` or `ollama:` models
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Where the tests run: auto (isolated), none, or a wrapper command
    #[arg(long, value_name = "SANDBOX", default_value = "none")]
    sandbox: String,
    /// Put the tests and the set-up in each task, so that a repair is graded by them
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    delivery: Delivery,
}

pub(super) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let test = words("--test", &args.test)?;
    let setup = args.setup.as_deref().map(|setup| words("--setup", setup)).transpose()?;
    let connect = |name: &String| Agent::connect(name, args.endpoint.as_deref());
    let planter = args.planter.as_ref().map(connect).transpose()?;
    let reporter = args.reporter.as_ref().map(connect).transpose()?;

    // A folder inside a work tree is in `HEAD` only if it has been committed.
    let is_committed =
        || Git::new(&args.path).run(&["ls-tree", "HEAD"]).is_ok_and(|files| !files.is_empty());
    let rev = args.rev.as_deref().or_else(|| is_committed().then_some("HEAD"));
    let corpus = super::check::open(&args.path, rev)?;
    warn(Globs::unmatched(corpus.repos(), &[("include", &args.include)]));
    let planting = Planting {
        setup: setup.unwrap_or_default(),
        checkout: Some((super::sandbox(&args.sandbox)?, super::files(&args.path, rev)?)),
        repair: args.repair,
        count: args.count as usize,
        tries: args.tries as usize,
        seed: args.seed,
        targets: Globs::lists(&args.include)?,
        timeout: args.timeout.map(Duration::from_secs),
        planter: planter.as_ref().map(|agent| agent as &dyn Planter),
        reporter: reporter.as_ref().map(|agent| agent as &dyn Reporter),
        ..Planting::new(&corpus, &test)
    };

    let interrupted = ctxlab_runner::on_interrupt()?;
    note(format_args!("testing a copy of {}", rev.unwrap_or("the folder")));
    let result = match planting.run(|path, fate| note(format_args!("{path}: {fate}"))) {
        Err(_) if interrupted.load(Ordering::SeqCst) => return Ok(Status::Interrupted),
        result => result?,
    };
    let path = args.path.display();
    ensure!(
        result.files > 0,
        hinted(
            format!("{path}: no source file to plant in"),
            "check the path and --include; tests, examples and vendored code take no faults"
        )
    );
    let tried: usize = result.fates.values().sum();
    let hint = match result.fates.get(&FaultResult::Survived) {
        _ if tried == 0 => {
            "the syntax planter needs code in a language with a grammar; otherwise name a model with --planter"
        }
        Some(&survived) if survived == tried => {
            "the tests must load the code in their working folder, not an installed copy; or raise --tries"
        }
        _ => "raise --tries, or have the tests print what differs",
    };
    ensure!(
        !result.tasks.is_empty(),
        hinted(format!("{path}: none of {tried} faults made a task"), hint)
    );
    note(format_args!("kept {} of {tried} faults", result.tasks.len()));
    let stopped = result.stopped.as_ref().map(ToString::to_string);
    args.delivery.send(
        result.tasks,
        json!({ "fates": result.fates, "stopped": stopped }),
        output,
    )?;
    Ok(match stopped {
        None => Status::Done,
        Some(_) if interrupted.load(Ordering::SeqCst) => Status::Interrupted,
        Some(error) => {
            note(format_args!("error: stopped early: {error}"));
            Status::BadInput
        }
    })
}
