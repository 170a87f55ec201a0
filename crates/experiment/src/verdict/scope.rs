//! Which of a plan's tasks the headline rests on.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_stats::Table;
use ctxlab_tasks::Task;

use crate::evidence::{Doubt, InvalidReason};
use crate::plan::Plan;

/// The tasks that are neither controls nor left out by a guard.
///
/// Where guards would leave fewer than two, nothing is left out, so that there are still figures
/// to show; [`Scope::obstacle`] then bars any conclusion.
pub(crate) struct Scope<'a> {
    /// The guard that leaves each task out.
    pub(crate) left_out: BTreeMap<&'a str, &'static str>,
    /// Why no conclusion can be drawn, if none can.
    pub(crate) obstacle: Option<InvalidReason>,
    pub(crate) tasks: usize,
    pub(crate) repos: usize,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(plan: &Plan, doubts: &'a [Doubt]) -> Self {
        let left_out = (doubts.iter().filter(|doubt| doubt.left_out))
            .flat_map(|doubt| doubt.tasks.iter().map(|id| (id.as_str(), doubt.guard.name())))
            .collect();
        let mut scope = Self { left_out, obstacle: None, tasks: 0, repos: 0 };
        let counted = |scope: &Self| -> Vec<&Task> {
            plan.tasks().iter().filter(|task| scope.counts(task)).collect()
        };
        let honest = counted(&scope).len();
        if let Some(guard) = scope.left_out.values().next().filter(|_| honest < 2) {
            let left = if honest == 0 { "no task" } else { "only one task" };
            let cause = format!(
                "Guard `{guard}` leaves {left} to decide on, so these figures include the tasks \
                 that it flagged and settle nothing"
            );
            scope.obstacle = Some(InvalidReason::new(cause, "mend those tasks, or give others"));
            scope.left_out.clear();
        }
        let tasks = counted(&scope);
        scope.repos = tasks.iter().map(|task| &task.repo).collect::<BTreeSet<_>>().len();
        scope.tasks = tasks.len();
        scope
    }

    pub(crate) fn counts(&self, task: &Task) -> bool {
        !task.is_control() && !self.left_out.contains_key(task.id.as_str())
    }

    /// `table` without the tasks that are left out. Controls stay, marked as they are.
    pub(crate) fn narrow(&self, table: &Table) -> Table {
        table.filter(|task| !self.left_out.contains_key(task.id.as_str()))
    }

    /// A sentence for each guard that leaves tasks out.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut counts = BTreeMap::<&str, usize>::new();
        for guard in self.left_out.values() {
            *counts.entry(guard).or_default() += 1;
        }
        let sentence = |(guard, count)| format!("Tasks left out by guard `{guard}`: {count}.");
        counts.into_iter().map(sentence).collect()
    }
}
