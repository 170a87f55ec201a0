//! What a run of another day can be compared in.
//!
//! Its tokens and its score stand. Its seconds do not, nor does a score that the clock decided, and
//! its cost depends on how the provider's cache did that day.

use std::collections::{HashMap, HashSet};

use ctxlab_runner::{FailureKind, Prices, Run, Spending, Usage};

use super::Cell;
use crate::plan::Plan;

/// A run that another folder made.
#[derive(Clone, Copy)]
pub(crate) struct Reused {
    /// It has no score, since it might have finished on another day.
    pub(crate) timed_out: bool,
    /// What it cost when it was made.
    pub(super) billed: Option<f64>,
}

impl Reused {
    pub(super) fn of(run: &Run) -> Option<Self> {
        let timed_out = run.failure.as_ref().is_some_and(|it| it.kind == FailureKind::Timeout);
        run.reused_from.as_ref().map(|_| Self { timed_out, billed: None })
    }
}

/// Takes the seconds from each arm that has reused runs, and prices those runs as if the cache had
/// served them as it served this folder's own. `spending` is that of each of `cells`.
pub(super) fn allow_for_days(cells: &mut [Cell], spending: &[Spending], plan: &Plan) {
    let reusing: HashSet<&str> =
        cells.iter().filter(|cell| cell.reused.is_some()).map(|cell| cell.arm).collect();
    let mut own = HashMap::<&str, Usage>::new();
    for (cell, spent) in cells.iter().zip(spending).filter(|(cell, _)| cell.reused.is_none()) {
        *own.entry(&plan.model(cell.arm).name).or_default() += spent.usage;
    }
    for (cell, spent) in cells.iter_mut().zip(spending) {
        // The arm's other runs are no fair sample: many were made because their partner failed.
        cell.seconds = cell.seconds.filter(|_| !reusing.contains(cell.arm));
        let Some(reused) = &mut cell.reused else { continue };
        let prices = plan.pricing(cell.arm).prices.unwrap_or(Prices::TYPICAL);
        let factor = own.get(&*plan.model(cell.arm).name).and_then(|today| {
            let rate = prices.cost(Usage { output: 0, ..*today }) / today.input as f64;
            let output = prices.cost(Usage::new(0, spent.usage.output, 0));
            let factor = (rate * spent.usage.input as f64 + output) / prices.cost(spent.usage);
            factor.is_finite().then_some(factor)
        });
        reused.billed = cell.cost;
        cell.cost = cell.cost.map(|cost| cost * factor.unwrap_or(1.0));
    }
}
