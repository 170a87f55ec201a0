//! `notes`: are the paths and commands in a repository's notes still true?

use std::cmp::Reverse;
use std::fmt::Write as _;
use std::path::PathBuf;
use std::time::Duration;

use ctxlab_experiment::{NotesReview, SectionSize};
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
    let mut review = NotesReview::of(&args.repo)?;
    // What the files show is printed at once, since the commands may take a while.
    let is_early = |claim: &Claim| !args.all && claim.is_stale();
    let early: Vec<bool> = review.claims.iter().map(is_early).collect();
    if !output.is_json() {
        output.result(&(), || findings(review.claims.iter().filter(|claim| is_early(claim))))?;
    }
    if !args.no_run {
        let limit =
            args.timeout.map_or(NotesReview::TIME_LIMIT, |it| Duration::from_secs(it.into()));
        review.try_commands(limit, ctxlab_runner::on_interrupt()?, &mut Stderr::default())?;
    }
    let later =
        review.claims.iter().zip(early).filter(|(it, early)| !early && (args.all || is_amiss(it)));
    output.result(&review, || {
        findings(later.map(|(claim, _)| claim))
            + &summary(&review.claims, args.all)
            + &sections(&review.sections, args.all)
    })?;
    let has_failed = args.require.is_some() && review.claims.iter().any(Claim::is_stale);
    Ok(if has_failed { Status::CheckFailed } else { Status::Done })
}

/// Whether it is wrong, or would hinder an agent in an experiment.
fn is_amiss(claim: &Claim) -> bool {
    claim.is_stale()
        || matches!(claim.reason, Some(Reason::Network | Reason::NotInstalled))
        || claim.exit.is_some_and(|code| code != 0)
}

fn findings<'a>(claims: impl Iterator<Item = &'a Claim>) -> String {
    aligned(claims.map(|it| (&*it.file, it.line, format!("`{}` {}", it.text, finding(it)))))
}

fn summary(claims: &[Claim], all: bool) -> String {
    let with = |status| claims.iter().filter(|claim| claim.status == status).count();
    let (working, untried) = (with(ClaimStatus::Ok), with(ClaimStatus::Untried));
    let mut text = match claims.len() - untried {
        0 if untried == 0 => "The notes give no paths or commands.".to_owned(),
        0 => "No path or command could be tried.".to_owned(),
        tried => format!("{working} of {tried} paths and commands work."),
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
            Some(code) if detail.is_empty() => format!("runs, and exits with {code}"),
            Some(code) => format!("runs, and exits with {code}: {detail}"),
            None => "runs tests".into(),
        };
    };
    let why = match reason {
        Reason::NoPath if is_path || detail == claim.text => return "does not exist".into(),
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
