//! `notes`: are the paths and commands in a repository's notes still true?

use std::cmp::Reverse;
use std::fmt::Write as _;
use std::path::PathBuf;
use std::time::Duration;

use ctxlab_experiment::{NotesReview, ReviewOptions, SectionSize};
use ctxlab_provenance::{Claim, ClaimKind, ClaimStatus, Reason};
use ctxlab_words::count;

use crate::output::{Output, Status};
use crate::progress::Stderr;

/// The text names this many sections, unless all are asked for.
const LARGEST: usize = 8;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Needs no model and no key. The project is installed once into ctxlab's cache, and each command runs on a copy, in a sandbox without the network."
)]
pub(crate) struct Args {
    /// The repository
    #[arg(default_value = ".")]
    repo: PathBuf,
    /// List every path, command and section, and not only what is amiss
    #[arg(long)]
    all: bool,
    /// Install and run nothing; check paths and the names of scripts
    #[arg(long)]
    no_run: bool,
    /// The time limit for each command [default: 10]
    #[arg(long, value_name = "SECONDS", conflicts_with = "no_run", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Exit 1 unless the notes are this
    #[arg(long, value_name = "STATE")]
    require: Option<Required>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Required {
    /// No path is missing, and no command fails
    Current,
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let mut options = ReviewOptions::default();
    let limit = args.timeout.map(|seconds| Duration::from_secs(seconds.into()));
    options.limit = limit.or(options.limit).filter(|_| !args.no_run);
    options.stop = ctxlab_runner::on_interrupt()?;
    let review = NotesReview::of(&args.repo, &options, &mut Stderr::default())?;
    output.result(&review, || {
        claims(&review.claims, args.all) + &sections(&review.sections, args.all)
    })?;
    let has_failed = args.require.is_some() && review.claims.iter().any(Claim::is_stale);
    Ok(if has_failed { Status::CheckFailed } else { Status::Done })
}

fn claims(claims: &[Claim], all: bool) -> String {
    // What the sandbox lacks would also hinder an agent in an experiment.
    let is_amiss = |claim: &&Claim| {
        claim.is_stale() || matches!(claim.reason, Some(Reason::Network | Reason::NotInstalled))
    };
    let shown: Vec<_> = claims.iter().filter(|claim| all || is_amiss(claim)).collect();
    let mut text = aligned(
        shown.iter().map(|it| (&*it.file, it.line, format!("`{}` {}", it.text, finding(it)))),
    );
    let with = |status| claims.iter().filter(|claim| claim.status == status).count();
    let (working, untried) = (with(ClaimStatus::Ok), with(ClaimStatus::Untried));
    let _ = match claims.len() - untried {
        0 if untried == 0 => write!(text, "The notes give no paths or commands."),
        0 => write!(text, "No path or command could be tried."),
        tried => write!(text, "{working} of {tried} paths and commands work."),
    };
    if untried > 0 {
        let more = if all { "" } else { "; --all says why" };
        let _ = write!(
            text,
            " {untried} {} not tried{more}.",
            if untried == 1 { "was" } else { "were" }
        );
    }
    text + "\n"
}

fn finding(claim: &Claim) -> String {
    let detail = claim.detail.as_deref().unwrap_or_default();
    let is_path = claim.kind == ClaimKind::Path;
    let Some(reason) = claim.reason else {
        return match claim.exit {
            _ if is_path => "exists".into(),
            Some(0) => "works".into(),
            Some(code) => format!("runs, and exits with {code}"),
            None => "runs tests".into(),
        };
    };
    let why = match reason {
        Reason::NoPath if is_path => return "does not exist".into(),
        Reason::NoPath => format!("`{detail}` does not exist"),
        Reason::NoScript => "no such script".into(),
        Reason::NoProgram => {
            format!("`{detail}` is not installed, and the project does not name it")
        }
        Reason::Refused => detail.into(),
        Reason::Placeholder => "it has a blank to fill in".into(),
        Reason::Example if is_path => "it is not there, and may be an example".into(),
        Reason::Example => format!("`{detail}` is not there, and may be an example"),
        Reason::Generated if is_path => "git ignores it, or the code makes it".into(),
        Reason::Generated => format!("git ignores `{detail}`"),
        Reason::Remote => "it installs or publishes something, or needs a service".into(),
        Reason::Endless => "it starts a server or a watcher".into(),
        Reason::Elsewhere => "it is for another folder".into(),
        Reason::NotRun => "it was not run".into(),
        Reason::Slow => "it was still running at the time limit".into(),
        Reason::Network => "it needs the network".into(),
        Reason::NotInstalled if detail.contains(' ') => {
            format!("the sandbox lacks something ({detail})")
        }
        Reason::NotInstalled => format!("`{detail}` is not installed"),
    };
    format!("{}: {why}", if claim.is_stale() { "fails" } else { "is untried" })
}

fn sections(sections: &[SectionSize], all: bool) -> String {
    let total: usize = sections.iter().map(|section| section.tokens).sum();
    let mut shown: Vec<_> = sections.iter().collect();
    let is_cut = !all && shown.len() > LARGEST;
    if is_cut {
        shown.sort_by_key(|section| Reverse(section.tokens));
        shown.truncate(LARGEST);
    }
    let width = shown.iter().map(|section| section.tokens.to_string().len()).max().unwrap_or(0);
    let rows = shown.iter().map(|SectionSize { file, line, name, tokens, .. }| {
        (&**file, *line, format!("{tokens:>width$}  {}", name.as_deref().unwrap_or("(opening)")))
    });
    format!(
        "\nThe notes have {} in {}{}:\n{}",
        count(total, "token"),
        count(sections.len(), "section"),
        if is_cut { ". The largest are" } else { "" },
        aligned(rows)
    )
}

/// A line for each row: its file and line, and then its text in a column of its own.
fn aligned<'a>(rows: impl Iterator<Item = (&'a str, usize, String)>) -> String {
    let rows: Vec<_> = rows.map(|(file, line, text)| (format!("{file}:{line}"), text)).collect();
    let width = rows.iter().map(|(place, _)| place.chars().count()).max().unwrap_or(0);
    rows.iter()
        .map(|(place, text)| format!("{place:<width$}  {text}").replace('\n', " ") + "\n")
        .collect()
}
