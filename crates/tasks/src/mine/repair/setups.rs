//! The environments in which a fix is tried. Most fixes hold in the newest, which they then share.

use ctxlab_io::Git;
use ctxlab_sandbox::Template;
use ctxlab_suites::{Commands, Installation, Recipe, Tree};

use crate::error::Result;

/// Fixes of one period of this many seconds share the environment that the period ended with.
const PERIOD: u64 = 90 * 24 * 60 * 60;

/// The set-ups to try at one commit.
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

/// The commits to install from for a task at `rev`, newest first. Each is the last to change
/// `own`'s manifests: before `head`, before the end of the task's period, and before the task. The
/// last cannot hold anything of the fix. If versions must be exact, only the commit that pinned the
/// task's own is of use.
pub(super) fn commits(git: &Git, head: &str, rev: &str, own: &Installation) -> Result<Vec<String>> {
    if let Some((lock, pattern)) = &own.pins {
        let changes = format!("-G{pattern}");
        let log = ["log", "-n1", "-s", "--first-parent", "--root", "--no-show-signature"];
        let found = git.text(&[&log[..], &["--format=%H", &changes, rev, "--", lock]].concat())?;
        if !found.is_empty() {
            return Ok(vec![found]);
        }
    }
    let time: u64 = git
        .text(&["rev-list", "-n1", "--timestamp", rev, "--"])?
        .split(' ')
        .next()
        .and_then(|it| it.parse().ok())
        .unwrap_or(0);
    let period = format!("--min-age={}", (time / PERIOD + 1) * PERIOD);
    let mut commits = Vec::new();
    for start in [&[head][..], &[&period, head], &[rev]] {
        let options = ["--literal-pathspecs", "rev-list", "-n1", "--first-parent"];
        let paths = own.manifests.iter().map(String::as_str);
        let found = git.text(&[&options, start, &["--"], &paths.collect::<Vec<_>>()].concat())?;
        commits.retain(|known| *known != found);
        commits.extend(Some(found).filter(|found| !found.is_empty()));
    }
    Ok(commits)
}

/// How `recipe`'s project is installed at `rev`, if it has the same package manager as `own` there.
pub(super) fn at(
    base: &Template,
    rev: String,
    recipe: &Recipe,
    own: &Installation,
) -> Result<Option<Source>> {
    let found = base.at(&rev)?.and_then(|files| recipe.installation(&Tree::new(&files)));
    let found = found.filter(|found| found.manager == own.manager);
    Ok(found.map(|found| Source { rev: Some(rev), name: found.manager, levels: found.levels }))
}
