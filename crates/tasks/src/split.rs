//! Tuning, held-out and later tasks, and the count behind the `held-out-reused` guard.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::task::{Split, Task};
use crate::text::fold;

/// How tasks are split. A task's split depends on that task alone, so adding others never moves it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Splits {
    /// The percentage of tasks to hold out, from 0 to 100.
    #[schemars(range(max = 100))]
    pub held_out_percent: u8,
    /// Repositories added after tuning. All their tasks form the split `later`.
    pub later: Vec<String>,
}

impl Splits {
    /// Holds out about `held_out_percent` of the tasks, and sets the `later` repositories apart.
    pub fn new(held_out_percent: u8, later: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { held_out_percent, later: later.into_iter().map(Into::into).collect() }
    }

    /// The split that `task` names, or else the one that its repository or its hash gives it.
    pub fn of(&self, task: &Task) -> Split {
        task.split.unwrap_or_else(|| {
            if task.repo.as_ref().is_some_and(|repo| self.later.contains(repo)) {
                return Split::Later;
            }
            // The fix's commit is the same in every clone, whatever the clone is called.
            let hash = blake3::hash(task.fix.as_ref().unwrap_or(&task.id).as_bytes());
            let [a, b, c, d, ..] = *hash.as_bytes();
            let held = u32::from_le_bytes([a, b, c, d]) % 100 < u32::from(self.held_out_percent);
            if held { Split::HeldOut } else { Split::Tuning }
        })
    }

    /// Gives each task its split.
    pub fn assign(&self, tasks: &mut [Task]) {
        for task in tasks {
            task.split = Some(self.of(task));
        }
    }
}

/// A record of which plans have seen which held-out tasks.
///
/// It is a folder for each task with a file for each plan, so that shards and other
/// experiments can write to it at once, and a resumed plan counts once.
#[derive(Clone, Debug)]
pub struct HeldOutLedger {
    dir: PathBuf,
}

impl HeldOutLedger {
    /// The ledger kept under `dir`.
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.join("held-out-v1") }
    }

    /// Records that `plan` evaluates the held-out tasks among `tasks`.
    pub fn record(&self, plan: &str, tasks: &[Task]) -> Result<()> {
        for folder in self.folders(tasks) {
            let mark = folder.join(digest(plan));
            std::fs::create_dir_all(&folder)
                .and_then(|()| std::fs::write(&mark, plan))
                .map_err(|error| ctxlab_io::Error::file("write", &mark, error))?;
        }
        Ok(())
    }

    /// The plans that have evaluated any held-out task among `tasks`.
    pub fn plans(&self, tasks: &[Task]) -> Result<BTreeSet<String>> {
        let mut marks = BTreeMap::new();
        for folder in self.folders(tasks) {
            match std::fs::read_dir(&folder) {
                Ok(found) => {
                    marks.extend(found.flatten().map(|mark| (mark.file_name(), mark.path())));
                }
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                Err(error) => return Err(ctxlab_io::Error::file("read", &folder, error).into()),
            }
        }
        // A mark that is still empty is being written, or was cut off before its plan ran.
        let plans = marks.values().filter_map(|mark| std::fs::read_to_string(mark).ok());
        Ok(plans.filter(|plan| !plan.is_empty()).collect())
    }

    /// A task is known by what it asks, so renaming it does not make it fresh.
    fn folders(&self, tasks: &[Task]) -> impl Iterator<Item = PathBuf> {
        let held = tasks.iter().filter(|task| task.split == Some(Split::HeldOut));
        let asked =
            |task: &Task| format!("{}\n{}", fold(&task.question), task.gold_files.join("\n"));
        held.map(move |task| self.dir.join(digest(&asked(task))))
    }
}

fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held_out(percent: u8, count: usize) -> Vec<usize> {
        let splits = Splits::new(percent, ["new"]);
        (0..count).filter(|n| splits.of(&Task::new(n.to_string(), "?")) == Split::HeldOut).collect()
    }

    #[test]
    fn splits_are_stable_and_near_their_share() {
        assert!((270..330).contains(&held_out(30, 1000).len()));
        assert!(held_out(20, 100).iter().all(|n| held_out(30, n + 1).ends_with(&[*n])));
        assert_eq!((held_out(0, 50).len(), held_out(100, 50).len()), (0, 50));
        let mut task = Task::new("a", "?");
        task.repo = Some("new".into());
        assert_eq!(Splits::new(100, ["new"]).of(&task), Split::Later);
    }

    #[test]
    fn each_plan_counts_once_even_after_a_task_is_renamed() -> Result<()> {
        let dir = tempfile::tempdir().unwrap();
        let ledger = HeldOutLedger::new(dir.path());
        let mut tasks = [Task::new("a", "Why?")];
        assert_eq!(ledger.plans(&tasks)?.len(), 0);
        Splits::new(100, [""; 0]).assign(&mut tasks);
        ledger.record("one", &tasks)?;
        ledger.record("one", &tasks)?;
        tasks[0].id = "b".into();
        ledger.record("two", &tasks)?;
        assert_eq!(Vec::from_iter(ledger.plans(&tasks)?), ["one", "two"]);
        Ok(())
    }
}
