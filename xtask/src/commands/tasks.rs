//! `tasks`: mine, import, plant and check.

mod agents;
mod check;
mod import;
mod mine;
mod plant;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use ctxlab_sandbox::{Isolation, Sandbox, Template};
use ctxlab_tasks::{Splits, Task};
use serde_json::Value;

use crate::error::hinted;
use crate::output::{Output, Status};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Turn the fixes in a git history into tasks
    Mine(mine::Args),
    /// Read SWE-bench instances, or tasks in TOML, JSON, JSON Lines or CSV
    Import(import::Args),
    /// Plant regressions that the project's tests catch, and write a ticket for each
    Plant(plant::Args),
    /// Find gold that does not exist, duplicates, leaks and broken tests; exit 1 if there are any
    Check(check::Args),
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    match &args.command {
        Command::Mine(args) => mine::run(args, output),
        Command::Plant(args) => plant::run(args, output),
        Command::Check(args) => check::run(args, output),
        Command::Import(args) => import::run(args, output),
    }
}

/// Where new tasks go, and how they are split.
#[derive(Debug, clap::Args)]
struct Delivery {
    /// Write the tasks to this file as JSON Lines, not to stdout
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Hold out this percentage of the tasks, chosen by hash; the rest are for tuning
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(..=100))]
    held_out: Option<u8>,
    /// Put this repository's tasks in the split `later` (repeatable)
    #[arg(long, value_name = "REPO")]
    later: Vec<String>,
}

impl Delivery {
    /// Prints or writes `tasks`. Under `--json` they join the other keys of `document`.
    fn send(
        &self,
        mut tasks: Vec<Task>,
        mut document: Value,
        output: Output,
    ) -> anyhow::Result<Status> {
        if self.held_out.is_some() || !self.later.is_empty() {
            Splits::new(self.held_out.unwrap_or(0), &self.later).assign(&mut tasks);
        }
        let mut lines = ctxlab_tasks::to_json_lines(&tasks);
        if let Some(path) = &self.out {
            ctxlab_io::write_verbatim(path, std::mem::take(&mut lines).as_bytes())?;
        }
        if output.is_json() {
            document["count"] = tasks.len().into();
            document["tasks"] = serde_json::to_value(tasks)?;
        }
        output.result(&document, || lines)?;
        Ok(Status::Done)
    }
}

/// The program and arguments that were given to `flag`.
fn words(flag: &str, command: &str) -> anyhow::Result<Vec<String>> {
    let words = shlex::split(command).filter(|words| !words.is_empty());
    let words = words.with_context(|| {
        hinted(
            format!("{flag} is empty, or has a quote that is not closed"),
            format!("write {flag} \"PROGRAM ARGUMENTS\""),
        )
    })?;
    let is_shell = words[0].contains('=')
        || words.iter().any(|word| ["&&", "||", "|", ";", ">", "2>&1"].contains(&word.as_str()));
    ensure!(
        !is_shell,
        hinted(
            format!("{flag} needs a shell, and none reads it"),
            format!("write {flag} \"sh -c '…'\"")
        )
    );
    Ok(words)
}

/// The sandbox that `--sandbox` names.
fn sandbox(name: &str) -> anyhow::Result<Sandbox> {
    let isolation = match name {
        "auto" => Isolation::Auto,
        "none" => Isolation::None,
        wrapper => Isolation::Wrapper(words("--sandbox", wrapper)?),
    };
    Sandbox::new(isolation).map_err(|error| {
        let hint = "on Linux, install bubblewrap; or give --sandbox a wrapper such as \"docker run …\"; \
                    or run the tests with all of your own access, with --sandbox none";
        hinted(error.problem(), hint).into()
    })
}

/// All the files of `path` at the commit `rev`, or else as they stand.
fn files(path: &Path, rev: Option<&str>) -> anyhow::Result<Template> {
    Ok(match rev {
        Some(rev) => Template::commit(path, rev)?,
        None => Template::folder(path)?,
    })
}
