//! `tasks check`.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Context as _;
use ctxlab_corpus::{Corpus, Source};
use ctxlab_grader::{Readiness, RepairGrader};
use ctxlab_tasks::{Flaw, FlawKind, Task};
use rayon::prelude::*;
use serde_json::json;

use crate::output::{Output, Status, note};
use crate::source;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Tasks in TOML, JSON, JSON Lines or CSV
    file: PathBuf,
    /// The repository or folder that the tasks are about
    #[arg(long, value_name = "PATH", group = "code")]
    repo: Option<PathBuf>,
    /// The folder that holds each repository as `owner/name`, or the one repository itself
    #[arg(long, value_name = "DIR", group = "code")]
    repos: Option<PathBuf>,
    /// The commit for tasks that name none [default: the folder as it is]
    #[arg(long, requires = "repo")]
    rev: Option<String>,
    /// Run each task's tests: they must fail with no change, and pass with the task's own fix
    #[arg(long, requires = "code")]
    run: bool,
    /// Where the tests run: auto (isolated), none, or a wrapper command [default: auto for tasks
    /// with hidden tests, else none]
    #[arg(long, value_name = "SANDBOX", requires = "run")]
    sandbox: Option<String>,
    /// Kill a test run after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 300, requires = "run", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

pub(super) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let mut tasks = ctxlab_tasks::import(&args.file)?;
    if args.run {
        tasks = tasks.into_iter().map(Task::into_repair).collect();
    }
    let mut flaws = ctxlab_tasks::check_questions(&tasks);
    let mut by_repository = BTreeMap::<PathBuf, Vec<&Task>>::new();
    for task in &tasks {
        if let Some(path) = args.repository(task)? {
            by_repository.entry(path).or_default().push(task);
        }
    }
    for (path, tasks) in &by_repository {
        let corpus = open(path, args.rev.as_deref())?;
        let check = |task: &&Task| match task.rev.as_ref().map(|rev| corpus.at(rev)).transpose() {
            Ok(own) => Ok(ctxlab_tasks::check_in_corpus(task, own.as_ref().unwrap_or(&corpus))?),
            Err(ctxlab_corpus::Error::Git(ctxlab_io::GitError::UnknownRevision {
                rev, ..
            })) => {
                let detail = format!("`{}` has no commit {rev}", path.display());
                Ok(vec![Flaw::new(task, FlawKind::PinMismatch, detail)])
            }
            Err(error) => Err(error).with_context(|| format!("task `{}`", task.id)),
        };
        flaws.extend(tasks.par_iter().map(check).collect::<anyhow::Result<Vec<_>>>()?.concat());
    }
    let mut tested = Vec::new();
    if args.run {
        let is_pinned = |task: &Task| {
            !flaws.iter().any(|flaw| flaw.task == task.id && flaw.kind == FlawKind::PinMismatch)
        };
        tested.extend(
            by_repository
                .iter()
                .flat_map(|(path, tasks)| tasks.iter().map(move |&task| (&**path, task))),
        );
        tested.retain(|(_, task)| task.test.is_some() && is_pinned(task));
        let interrupted = ctxlab_runner::on_interrupt()?;
        match args.run_tests(&tested) {
            Err(_) if interrupted.load(Ordering::SeqCst) => return Ok(Status::Interrupted),
            found => flaws.extend(found?),
        }
        note(format_args!("ran the tests of {} of {} tasks", tested.len(), tasks.len()));
    }
    if by_repository.is_empty() {
        note("note: gold was not looked for; name the code with --repo or --repos");
    }
    let mut counts = BTreeMap::<String, usize>::new();
    for flaw in &flaws {
        *counts.entry(flaw.kind.to_string()).or_default() += 1;
    }
    let document = json!({
        "tasks": tasks.len(), "gold_checked": !by_repository.is_empty(), "tests_run": tested.len(),
        "counts": counts, "flaws": flaws,
    });
    output.result(&document, || {
        let mut text = String::new();
        for flaw in &flaws {
            let _ = writeln!(text, "{flaw}");
        }
        text + &format!("tasks: {}, flaws: {}\n", tasks.len(), flaws.len())
    })?;
    Ok(if flaws.is_empty() { Status::Done } else { Status::CheckFailed })
}

impl Args {
    /// The flaws that show when the tests of these tasks run, each in its repository.
    fn run_tests(&self, tasks: &[(&Path, &Task)]) -> anyhow::Result<Vec<Flaw>> {
        let has_hidden_tests = tasks.iter().any(|(_, task)| task.test_patch.is_some());
        let name =
            self.sandbox.as_deref().unwrap_or(if has_hidden_tests { "auto" } else { "none" });
        let grader = RepairGrader::new(super::sandbox(name)?, Duration::from_secs(self.timeout));
        let flaw = |&(path, task): &(&Path, &Task)| {
            let base =
                task.planted_in(&super::files(path, task.rev.as_deref().or(self.rev.as_deref()))?)?;
            let (kind, detail) = match grader.validate(&base, task)? {
                Readiness::AlreadyPasses => {
                    (FlawKind::AlreadyPasses, "its tests pass with no change".into())
                }
                Readiness::Hangs => (
                    FlawKind::TestsBroken,
                    format!("its tests take over {} s with no change", self.timeout),
                ),
                Readiness::Broken { cause, .. } => {
                    (FlawKind::TestsBroken, cause.replace('\n', "\n  | "))
                }
                _ => return Ok(None),
            };
            Ok(Some(Flaw::new(task, kind, detail)))
        };
        tasks.par_iter().filter_map(|task| flaw(task).transpose()).collect()
    }

    fn repository(&self, task: &Task) -> anyhow::Result<Option<PathBuf>> {
        let Some(dir) = &self.repos else { return Ok(self.repo.clone()) };
        source::of_task(task, dir).map(Some).with_context(|| format!("task `{}`", task.id))
    }
}

pub(super) fn open(path: &Path, rev: Option<&str>) -> anyhow::Result<Corpus> {
    let source = rev.map_or_else(|| Source::folder(path), |rev| Source::git(path, rev));
    Ok(Corpus::builder().source(source).open()?)
}
