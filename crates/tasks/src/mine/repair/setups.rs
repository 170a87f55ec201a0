//! The environments in which a fix is tried. Most fixes hold in the newest, which they then share.

use std::collections::HashSet;

use ctxlab_io::Git;
use ctxlab_sandbox::Template;
use ctxlab_suites::{Commands, Installation, Recipe, Tree};

use crate::error::Result;
use crate::text;

/// Fixes of one period of this many seconds share the environment that the period ended with.
const PERIOD: u64 = 90 * 24 * 60 * 60;

/// The set-ups to try at one commit.
#[derive(PartialEq)]
pub(super) struct Source {
    /// Without a commit, they run at the task's own.
    pub(super) rev: Option<String>,
    /// The package manager, or what else to call them in a message.
    pub(super) name: &'static str,
    /// See [`Installation::levels`].
    pub(super) levels: Vec<Vec<Commands>>,
}

impl Source {
    /// The user's own commands.
    pub(super) fn given(commands: Commands) -> Self {
        Self { rev: None, name: "your set-up", levels: vec![vec![commands]] }
    }
}

/// The set-ups for `recipe`'s task at `rev`, newest first. They are as of `head`, of the end of the
/// task's period, and of the task itself, each at the last commit to change `own`'s manifests by then,
/// and with that commit's package manager.
/// The last cannot hold anything of the fix. If versions must be exact, they are as of the newest commit
/// that still pins all of the task's, and of the one that pinned them.
pub(super) fn sources(
    git: &Git,
    [head, rev]: [&str; 2],
    (base, recipe): (&Template, &Recipe),
    own: &Installation,
) -> Result<Vec<Source>> {
    let mut sources = Vec::<Source>::new();
    for (commit, date) in commits(git, head, rev, own)? {
        let found = base.at(&commit)?.and_then(|files| recipe.installation(&Tree::new(&files)));
        let Some(found) = found else { continue };
        let name = found.manager;
        let levels = date.iter().fold(found, |found, date| found.as_of(date)).levels;
        let source = Source { rev: Some(commit), name, levels };
        sources.retain(|known| *known != source);
        sources.push(source);
    }
    Ok(sources)
}

/// Each commit to install from, with the day whose releases to prefer.
fn commits(
    git: &Git,
    head: &str,
    rev: &str,
    own: &Installation,
) -> Result<Vec<(String, Option<String>)>> {
    let newest = |format: &str, rest: &[&str]| {
        let log = ["--literal-pathspecs", "log", "-n1", "-s", "--first-parent", "--root"];
        git.text(&[&log[..], &["--no-show-signature", "--no-follow", format], rest].concat())
    };
    if let Some((lock, pattern)) = &own.pins {
        let found = newest("--format=%H", &[&format!("-G{pattern}"), rev, "--", lock])?;
        if !found.is_empty() {
            let newest = last_to_keep(git, [head, rev], lock, pattern)?;
            return Ok(newest.into_iter().chain([found]).map(|commit| (commit, None)).collect());
        }
    }
    let time: u64 = newest("--format=%ct", &[rev, "--"])?.parse().unwrap_or(0);
    let period = format!("--min-age={}", (time / PERIOD + 1) * PERIOD);
    let paths: Vec<&str> = own.manifests.iter().map(String::as_str).collect();
    let mut commits = Vec::new();
    for start in [&[head, "--"][..], &[&period, head, "--"], &[rev, "--"]] {
        let found = newest("--format=%H", &[start, &paths].concat())?;
        if !found.is_empty() {
            commits.push((found, Some(newest("--format=%cs", start)?)));
        }
    }
    // The releases of the time may be too old for this machine's interpreter.
    commits.extend(commits.last().map(|(commit, _)| (commit.clone(), None)));
    Ok(commits)
}

/// The last of the commits after `rev` that change `lock` and keep all its lines that match `pattern`,
/// up to the first that does not. Its environment also has what a fix adds.
fn last_to_keep(
    git: &Git,
    [head, rev]: [&str; 2],
    lock: &str,
    pattern: &str,
) -> Result<Option<String>> {
    let (pattern, mut objects) = (text::pattern(pattern), git.objects()?);
    let mut pins = |commit: &str| -> Result<HashSet<String>> {
        let bytes = objects.read(&format!("{commit}:{lock}"))?.unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        Ok(text.lines().filter(|line| pattern.is_match(line)).map(String::from).collect())
    };
    let (needed, range, mut last) = (pins(rev)?, format!("{rev}..{head}"), None);
    let list =
        ["--literal-pathspecs", "rev-list", "--first-parent", "--reverse", &range, "--", lock];
    for commit in git.text(&list)?.lines() {
        if !pins(commit)?.is_superset(&needed) {
            break;
        }
        last = Some(commit.to_owned());
    }
    Ok(last)
}
