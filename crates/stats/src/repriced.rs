//! Costs that are known only to lie between two figures.

use crate::missing::TaskSides;
use crate::paired::Analysis;
use crate::table::Run;
use crate::{Comparison, Interval};

impl Analysis<'_> {
    /// Widens the ratios of cost that decide, until they also hold for the costs as they were billed.
    pub(crate) fn allow_for_repricing(&self, c: &mut Comparison) {
        if self.pooled.iter().all(|run| run.billed.is_none()) {
            return;
        }
        let tasks = self.sides(&[&c.arm, &c.baseline]);
        let shift = billed_share(&tasks, 0) / billed_share(&tasks, 1);
        if !shift.is_normal() {
            return;
        }
        let widen =
            |own: Interval| own.hull(Interval { low: own.low * shift, high: own.high * shift });
        for ratio in [&mut c.ratios.cost, &mut c.ratios.cost_per_solved].into_iter().flatten() {
            let estimate = Interval { low: ratio.estimate, high: ratio.estimate };
            ratio.deciding = ratio.deciding.map(widen);
            ratio.failure_bounds = Some(widen(ratio.failure_bounds.unwrap_or(estimate)));
        }
    }
}

/// What one side was billed, as a multiple of its cost.
fn billed_share(tasks: &[TaskSides<'_>], side: usize) -> f64 {
    let total = |amount: fn(&Run) -> Option<f64>| -> f64 {
        tasks.iter().flat_map(|task| task.sides[side].runs).filter_map(amount).sum()
    };
    let cost = total(|run| run.cost);
    if cost > 0.0 { total(|run| run.billed.or(run.cost)) / cost } else { 1.0 }
}
