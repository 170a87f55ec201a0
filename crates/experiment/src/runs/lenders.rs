//! The user's other folders, and the controls' runs that each of them can lend.
//!
//! Nothing here looks at a score. A folder lends all of an arm's runs, failed ones too, or none.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use ctxlab_runner::{Cause, Run, RunLog, Status};
use jiff::Timestamp;

use crate::error::Result;
use crate::folder::Folder;
use crate::ledger::delivery_faults;
use crate::plan::Plan;
use crate::receipts::{LinkState, Receipts, sealed};

/// A provider can change what stands behind a model's name, so older runs are not lent.
const RECENT: Duration = Duration::from_hours(7 * 24);

/// One control arm of another folder.
pub(super) struct Lender {
    pub(super) folder: Folder,
    /// The models that replied in every one of its runs.
    pub(super) served: BTreeSet<String>,
    /// By a run's key and conditions, the lines of all the attempts at it.
    pub(super) lines: HashMap<(String, String), Vec<usize>>,
}

/// What the other folders hold of a plan's tasks.
#[derive(Default)]
pub(super) struct Others {
    /// The newest first.
    pub(super) lenders: Vec<Lender>,
    /// The keys of all their results.
    pub(super) made: HashSet<String>,
}

/// Lists `folder` in `index`, which has a file for each folder.
pub(super) fn register(index: &Path, folder: &Folder) {
    let path = folder.path().canonicalize().ok();
    let Some(path) = path.as_deref().and_then(Path::to_str) else { return };
    let entry = index.join(&blake3::hash(path.as_bytes()).to_hex()[..32]);
    if let Err(error) = ctxlab_io::write_verbatim(&entry, path.as_bytes()) {
        tracing::warn!("later experiments cannot reuse this one's runs: {}", error.problem());
    }
}

impl Others {
    /// Reads the folders in `index` that share a task with `plan`, and passes over any that is gone or
    /// damaged. It removes the entries that are too old to matter.
    pub(super) fn read(index: &Path, plan: &Plan, own: &Folder) -> Self {
        let tasks: HashSet<&str> = plan.tasks().iter().map(|task| &*task.id).collect();
        let (own, mut found) = (own.path().canonicalize().unwrap_or_default(), Vec::new());
        for entry in index.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
            let written = entry.metadata().and_then(|file| file.modified());
            if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > RECENT)) {
                let _ = fs::remove_file(&entry);
            }
            let Ok(folder) = fs::read_to_string(&entry).map(Folder::at) else { continue };
            let Ok(other) = Plan::load(&folder) else { continue };
            if folder.path() != own && other.tasks().iter().any(|task| tasks.contains(&*task.id)) {
                found.push((folder, other));
            }
        }
        found.sort_by(|a, b| (&b.1.created, b.0.path()).cmp(&(&a.1.created, a.0.path())));
        let mut others = Self::default();
        for (folder, other) in found {
            if let Err(error) = others.add(&folder, &other, plan.spec().rule.failure_limit) {
                tracing::warn!(folder = %folder.path().display(), "passed over: {}", error.problem());
            }
        }
        others
    }

    fn add(&mut self, folder: &Folder, plan: &Plan, failure_limit: f64) -> Result<()> {
        let (mut arms, now) = (BTreeMap::<String, Control>::new(), Timestamp::now());
        for attempt in RunLog::scan(folder.runs())?.attempts()? {
            let attempt = attempt?;
            let run = &attempt.run;
            self.made.extend(run.is_result().then(|| run.key.clone()));
            let control = arms.entry(run.arm.clone()).or_default();
            control.is_faulty |= attempt.stands && delivery_faults(run, plan).next().is_some();
            control.add(attempt.line, run, attempt.stands, now);
        }
        // An edited log must not become part of a folder that verifies.
        let links = sealed(folder, Receipts::load(folder)?.as_ref())?;
        if links.iter().any(|link| link.stage == "runs" && link.state == LinkState::Intact) {
            let lenders = arms.into_values().filter_map(|arm| arm.lender(folder, failure_limit));
            self.lenders.extend(lenders);
        }
        Ok(())
    }
}

/// One arm's lines, as they are read.
#[derive(Default)]
struct Control {
    /// By key: the attempts so far, unless one of them cannot be lent, and the conditions of the first.
    open: HashMap<String, Option<(String, Vec<usize>)>>,
    lines: HashMap<(String, String), Vec<usize>>,
    failed: usize,
    is_faulty: bool,
    served: Option<BTreeSet<String>>,
    tokens: BTreeMap<String, u64>,
}

impl Control {
    fn add(&mut self, line: usize, run: &Run, stands: bool, now: Timestamp) {
        if run.status == Status::Withdrawn {
            self.open.remove(&run.key);
            return;
        }
        // A run that was itself reused is lent by the folder that made it.
        let is_own = run.reused_from.is_none() && is_recent(&run.started, now);
        let first = || Some((run.conditions.clone()?, Vec::new()));
        let history = self.open.entry(run.key.clone()).or_insert_with(first);
        // A line that revises an earlier one has only its labels.
        let is_alike = |(first, _): &(String, _)| {
            is_own && run.conditions.as_ref().is_none_or(|own| own == first)
        };
        *history = history.take().filter(is_alike);
        let Some((conditions, lines)) = history else { return };
        lines.push(line);
        // An outage is no draw from the arm.
        if !stands || run.cause() == Some(Cause::Outage) {
            return;
        }
        self.lines.insert((run.key.clone(), conditions.clone()), lines.clone());
        self.failed += usize::from(!run.is_answered());
        for (model, usage) in &run.models {
            *self.tokens.entry(model.clone()).or_default() += usage.total();
        }
        if run.is_answered() {
            let served = self.served.get_or_insert_with(|| run.models.keys().cloned().collect());
            served.retain(|model| run.models.contains_key(model));
        }
    }

    fn lender(self, folder: &Folder, failure_limit: f64) -> Option<Lender> {
        let (main, _) = self.tokens.iter().max_by_key(|(_, tokens)| **tokens)?;
        // If the model that did most of the work is missing from a run, it changed on the way.
        let served = self.served.filter(|served| served.contains(main))?;
        // Many failures point to a bad day or a broken machine, which today's runs would not share.
        let is_sound = self.failed as f64 <= self.lines.len() as f64 * failure_limit / 2.0;
        let lender = Lender { folder: folder.clone(), served, lines: self.lines };
        (is_sound && !self.is_faulty).then_some(lender)
    }
}

fn is_recent(started: &str, now: Timestamp) -> bool {
    started.parse().is_ok_and(|then| now.duration_since(then).unsigned_abs() <= RECENT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_lent_for_a_week() {
        let lends = |started: &str| {
            let (mut run, mut control) = (Run::default(), Control::default());
            (run.started, run.conditions) = (started.into(), Some("same".into()));
            control.add(1, &run, true, "2030-03-10T12:00:00Z".parse().unwrap());
            !control.lines.is_empty()
        };
        let times = ["2030-03-03T12:00:01.000Z", "2030-03-03T11:59:59.000Z", ""];
        assert_eq!(times.map(lends), [true, false, false]);
    }
}
