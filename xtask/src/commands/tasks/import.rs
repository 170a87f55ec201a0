//! `tasks import`.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use serde_json::json;

use super::Delivery;
use crate::error::hinted;
use crate::output::{Output, Status, note};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Files of SWE-bench instances or of tasks
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Leave out tasks whose question gives the answer away
    #[arg(long)]
    drop_leaks: bool,
    /// Grade SWE-bench instances by their tests, which pytest runs, and not by their files
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    delivery: Delivery,
}

pub(super) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let (mut tasks, mut sources, mut leaking) = (Vec::new(), HashMap::new(), Vec::new());
    for file in &args.files {
        for task in ctxlab_tasks::import(file)? {
            let task = if args.repair { task.into_repair() } else { task };
            ensure!(
                task.has_truth(),
                hinted(
                    format!(
                        "{}: task `{}` has nothing to grade an answer against",
                        file.display(),
                        task.id
                    ),
                    "give it `gold_files`, a `rubric`, a `set` or a `test`; unknown keys and columns are passed over"
                )
            );
            if let Some(first) = sources.insert(task.id.clone(), file) {
                let (file, id, first) = (file.display(), task.id, first.display());
                bail!(hinted(
                    format!("{file}: task `{id}` is also in {first}"),
                    "rename or remove one of them"
                ));
            }
            if !ctxlab_tasks::answer_in_question(&task).is_empty() {
                leaking.push(task.id.clone());
                if args.drop_leaks {
                    continue;
                }
            }
            tasks.push(task);
        }
    }
    let fate = if args.drop_leaks { "left out" } else { "kept" };
    note(format_args!(
        "tasks read: {}; with the answer in the question: {}, {fate}",
        sources.len(),
        leaking.len()
    ));
    args.delivery.send(tasks, json!({ "answer_in_question": leaking }), output)
}
