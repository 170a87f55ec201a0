//! `tasks mine`.

use std::path::PathBuf;
use std::time::Duration;

use ctxlab_corpus::{Globs, Source};
use ctxlab_tasks::{Filters, Issues, Leaks, Mined, Miner, RepairMiner};
use ctxlab_words::count;
use serde_json::json;

use super::agents::{Agent, Rewriter};
use super::{Delivery, words};
use crate::output::{Output, Status, note, warn};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// A git repository, bare or not
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Mine the history of this commit
    #[arg(long, default_value = "HEAD")]
    rev: String,
    /// The tasks' `repo` [default: the folder's name]
    #[arg(long)]
    name: Option<String>,
    /// An export of issues or pull requests from `gh … --json` (repeatable)
    #[arg(long, value_name = "FILE")]
    issues: Vec<PathBuf>,
    /// Take only fixes whose question is an issue
    #[arg(long, requires = "issues")]
    issues_only: bool,
    /// Ask every question at this commit, and take fixes after it
    #[arg(long, value_name = "REV")]
    freeze: Option<String>,
    /// Keep only the newest N tasks [default: all, or 40 with --repair]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// The most source files that a fix may change [default: 3, or 10 with --repair]
    #[arg(long, value_name = "N")]
    max_files: Option<usize>,
    /// The most lines of code that a fix may add and remove [default: 120, or 600 with --repair]
    #[arg(long, value_name = "N")]
    max_lines: Option<usize>,
    /// The fewest telling words of a question [default: 4, or fewer in a terse history; 1 with --repair]
    #[arg(long, value_name = "N")]
    min_words: Option<usize>,
    /// Take any small change, not only fixes, as --repair does
    #[arg(long)]
    any_change: bool,
    /// Take only changes that are called fixes, also with --repair
    #[arg(long, conflicts_with = "any_change")]
    fixes_only: bool,
    /// What to do with a question that names a gold file
    #[arg(long, default_value = "drop", value_parser = ["drop", "redact", "keep"])]
    leaks: String,
    /// Widen the filters if they give fewer than N tasks; 0 never does [default: 1, or 10 with --repair --fixes-only]
    #[arg(long, value_name = "N")]
    widen_below: Option<usize>,
    /// Take only fixes whose gold files all match (repeatable)
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// Leave out fixes with a gold file that matches (repeatable)
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Make tasks that ask for the fix, and are graded by the tests that came with it
    #[arg(long, conflicts_with_all = ["freeze", "leaks"])]
    repair: bool,
    /// The command that runs the tests; {files} is a fix's test files, and {junit} a path for JUnit XML [default: detected]
    #[arg(long, value_name = "COMMAND", requires = "repair")]
    test: Option<String>,
    /// A command that installs what the tests need (repeatable) [default: detected]
    #[arg(long, value_name = "COMMAND", requires = "repair")]
    setup: Vec<String>,
    /// Where the tests run: auto (isolated), none, or a wrapper command
    #[arg(long, value_name = "SANDBOX", default_value = "auto", requires = "repair")]
    sandbox: String,
    /// Kill a test run after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 300, requires = "repair", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
    /// How many fixes to validate at once [default: one for each core]
    #[arg(long, value_name = "N", requires = "repair", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// Validate every fix again, whatever the cache holds
    #[arg(long, requires = "repair")]
    fresh: bool,
    /// Have this model rewrite each question as a user's ticket, without seeing the fix
    #[arg(long, value_name = "MODEL", requires = "repair")]
    reporter: Option<String>,
    /// The base URL of the reporter's server, for an `openai:` or `ollama:` model
    #[arg(long, value_name = "URL", requires = "reporter")]
    endpoint: Option<String>,
    #[command(flatten)]
    delivery: Delivery,
}

pub(super) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    if let Ok(repo) = Source::git(&args.path, &args.rev).resolve() {
        warn(Globs::unmatched(&[repo], &[("include", &args.include), ("exclude", &args.exclude)]));
    }
    let mut filters = Filters::default();
    filters.max_files = args.max_files;
    filters.max_lines = args.max_lines;
    filters.min_words = args.min_words;
    filters.fixes_only = (args.fixes_only || args.any_change).then_some(args.fixes_only);
    filters.issues_only = args.issues_only;
    filters.leaks = serde_json::from_value::<Leaks>(json!(args.leaks))?;
    filters.widen_below = args.widen_below.or((!args.repair).then_some(1));
    filters.freeze.clone_from(&args.freeze);
    filters.include.clone_from(&args.include);
    filters.exclude.clone_from(&args.exclude);

    let mut miner =
        Miner::new(&args.path).rev(&args.rev).filters(filters).issues(Issues::load(&args.issues)?);
    if let Some(name) = &args.name {
        miner = miner.name(name);
    }
    let miner = miner.limit(args.limit.unwrap_or(usize::MAX));
    let (found, is_whole) = if args.repair { repairs(args, miner)? } else { (miner.mine()?, true) };
    if !is_whole {
        note(format_args!(
            "interrupted with {}; the same command resumes",
            count(found.tasks.len(), "task")
        ));
        if !found.tasks.is_empty() {
            args.delivery.send(
                found.tasks,
                json!({ "head": found.head, "interrupted": true }),
                output,
            )?;
        }
        return Ok(Status::Interrupted);
    }
    note(&found.funnel);
    if !args.issues.is_empty() {
        let asked =
            found.tasks.iter().filter(|task| task.origin.as_deref() != Some("commit")).count();
        note(format_args!(
            "{asked} of {} questions are issues; the rest are commit messages",
            found.tasks.len()
        ));
    }
    let document = json!({ "head": found.head, "filters": found.filters, "funnel": found.funnel });
    args.delivery.send(found.tasks, document, output)
}

/// Mines repair tasks, and tells whether it came to its end.
fn repairs(args: &Args, miner: Miner) -> anyhow::Result<(Mined, bool)> {
    let mut miner = RepairMiner::new(miner, super::sandbox(&args.sandbox)?)
        .timeout(Duration::from_secs(args.timeout))
        .fresh(args.fresh)
        .stop(ctxlab_runner::on_interrupt()?);
    if let Some(test) = &args.test {
        miner = miner.test(words("--test", test)?);
    }
    for setup in &args.setup {
        miner = miner.setup(words("--setup", setup)?);
    }
    if let Some(jobs) = args.jobs {
        miner = miner.jobs(jobs.into());
    }
    if let Some(name) = &args.reporter {
        miner = miner.reporter(name, Rewriter(Agent::connect(name, args.endpoint.as_deref())?));
    }
    note("running each fix's tests before and after it; dependencies are installed on first use");
    match miner.mine(|progress| note(progress)) {
        Err(ctxlab_tasks::Error::Stopped(so_far)) => Ok((*so_far, false)),
        mined => Ok((mined?, true)),
    }
}
