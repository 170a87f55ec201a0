//! The paths and commands that notes give. One reading of them serves a [`NotesReview`], and the
//! guards `notes-stale` and `commands-broken`.

pub(crate) mod commands;
pub(crate) mod fit;
mod review;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ctxlab_provenance::{Claim, Project, Reason};
use ctxlab_sandbox::{Environment, Template};
use ctxlab_suites::{Tester, Tried};

pub use self::review::{NotesReview, SectionSize};
use crate::error::Result;
use crate::observer::{Progress, Stage, Watch};
use crate::parallel::in_parallel;

/// A broken command ends at once, so a short time tells.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Notes still serve while no more than one in this many of their paths, or of their commands, is
/// amiss. Long notes name some that few tasks need.
const TOLERATED: usize = 5;

fn project(files: &Template) -> Project<'_> {
    Project::new(files.paths(), |path| ctxlab_suites::text(files, path))
}

/// The claims of some files of notes, each a path and a text.
fn claims_of<'n>(
    notes: impl IntoIterator<Item = (&'n str, &'n str)>,
    project: &Project<'_>,
) -> Vec<Claim> {
    notes.into_iter().flat_map(|(file, text)| project.claims(file, text)).collect()
}

fn is_due(claim: &Claim) -> bool {
    claim.reason == Some(Reason::NotRun)
}

/// Where commands are tried: an agent's checkout, in a sandbox without the network.
struct Bench<'a> {
    tester: &'a Tester,
    environment: Option<&'a Environment>,
    files: &'a Template,
    variables: &'a BTreeMap<String, String>,
    limit: Duration,
}

impl Bench<'_> {
    /// Runs the commands that are due, each once and in a checkout of its own.
    fn settle(&self, claims: &mut [Claim], watch: &Watch) -> Result<()> {
        let mut lines = Vec::new();
        for claim in claims.iter().filter(|claim| is_due(claim)) {
            let line = (claim.text.clone(), claim.dir.clone());
            lines.extend((!lines.contains(&line)).then_some(line));
        }
        let done = AtomicUsize::new(0);
        let tried = in_parallel(&lines, |(line, dir)| {
            let checkout = self.tester.checkout(self.files, self.environment)?;
            let tried =
                self.tester.try_command(&checkout, (line, dir), self.variables, self.limit)?;
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            watch.progress(Progress::of(Stage::Commands, done, lines.len()));
            Ok(tried)
        })?;
        let (tried, project) =
            (lines.into_iter().zip(tried).collect::<BTreeMap<_, _>>(), project(self.files));
        for claim in claims.iter_mut().filter(|claim| is_due(claim)) {
            let (reason, detail) = match &tried[&(claim.text.clone(), claim.dir.clone())] {
                Tried::Works(exit) => {
                    claim.exit = *exit;
                    (None, None)
                }
                Tried::Exits(code, line) => {
                    claim.exit = Some(*code);
                    (None, Some(line).filter(|line| !line.is_empty()))
                }
                Tried::NoTest(code, name) => {
                    claim.exit = Some(*code);
                    (Some(Reason::Example), Some(name))
                }
                Tried::Slow => (Some(Reason::Slow), None),
                Tried::Incomplete => (Some(Reason::Placeholder), None),
                Tried::Refused(line) => (Some(Reason::Refused), Some(line)),
                Tried::NotFound(name) => (Some(project.why_lacking(&claim.text, name)), Some(name)),
                Tried::Lacks(line) => (Some(Reason::NotInstalled), Some(line)),
                Tried::Offline(line) => (Some(Reason::Network), Some(line)),
            };
            claim.settle(reason, detail.map(String::as_str));
        }
        Ok(())
    }
}
