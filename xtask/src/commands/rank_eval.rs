//! `rank-eval`: how often the ranker puts a task's gold files first.

mod cases;
mod summary;

use std::path::PathBuf;

use ctxlab_ranker::Signals;
use ctxlab_tasks::Task;

use self::summary::Summary;
use super::rank::Switches;
use crate::error::hinted;
use crate::output::{self, Output, Status};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Tasks with `repo`, `rev`, `question` and `gold_files`
    #[arg(value_name = "TASKS.jsonl")]
    tasks: PathBuf,
    /// The folder that holds each repository as `owner/name`, or the one repository itself
    #[arg(long, value_name = "DIR")]
    repos: PathBuf,
    #[command(flatten)]
    switches: Switches,
    /// Skip the table that leaves out each signal in turn
    #[arg(long)]
    no_ablation: bool,
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let signals = args.switches.signals()?;
    let (tasks, skipped): (Vec<Task>, Vec<Task>) = (ctxlab_tasks::load(&args.tasks)?.into_iter())
        .partition(|task| !task.gold_files.is_empty() && !task.is_control());
    anyhow::ensure!(
        !tasks.is_empty(),
        hinted(
            format!("{}: no task has `gold_files`", args.tasks.display()),
            "`ctxlab tasks mine PATH` writes tasks that do"
        )
    );
    if !skipped.is_empty() {
        output::note(format_args!(
            "note: skipped {} tasks that are controls or have no gold files",
            skipped.len()
        ));
    }
    let ablated = Signals::NAMES.iter().filter(|name| signals.is_on(name) && !args.no_ablation);
    let ablations = ablated.map(|&name| Ok((name, signals.clone().without(name)?)));
    let ablations: Vec<(&str, Signals)> = ablations.collect::<anyhow::Result<_>>()?;

    let model = args.switches.model()?;
    let reranker = model.as_ref().map(|model| (model, args.switches.rerank_budget));
    let cases = cases::rank_all(&tasks, &args.repos, &signals, &ablations, reranker)?;
    for case in &cases {
        if let Some(warning) = case.rerank.as_ref().and_then(|rerank| rerank.warning.as_ref()) {
            output::note(format_args!("warning: task `{}`: {warning}", case.id));
        }
    }
    let absent: Vec<&str> =
        cases.iter().filter(|case| case.places.contains(&None)).map(|case| case.id).collect();
    if let Some(first) = absent.first() {
        output::note(format_args!(
            "warning: {} tasks count as misses because a gold file is not a text file at their commit, such as `{first}`",
            absent.len()
        ));
    }
    let summary = Summary::of(&cases, ablations.iter().map(|&(name, _)| name), skipped.len());
    output.result(&summary, || summary.text())?;
    Ok(Status::Done)
}
