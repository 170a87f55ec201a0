//! Runs without a score, and the limit on them.

use crate::paired::Analysis;
use crate::{ArmFailures, ByArm, Failures, Reason, Rule, RuleKind, math};

pub(crate) fn count(analysis: &Analysis<'_>) -> Failures {
    let [lowest, highest] = analysis.table.scale;
    let mut arms: ByArm<ArmFailures> = (analysis.attempted.iter())
        .filter_map(|(&name, cells)| {
            let with = |fill| math::mean(cells.iter().map(|cell| cell.mean_with(fill)));
            let arm = ArmFailures {
                runs: cells.iter().map(|cell| cell.scored + cell.failed).sum(),
                failed: cells.iter().map(|cell| cell.failed).sum(),
                absent: 0,
                retried: 0,
                worst: with(lowest)?,
                best: with(highest)?,
            };
            Some((name.to_owned(), arm))
        })
        .collect();
    let Rule { defaults, candidates, .. } = analysis.rule;
    let named: Vec<&str> = defaults.iter().chain(candidates).map(String::as_str).collect();
    for task in analysis.sides(&named) {
        for (side, &name) in task.sides.iter().zip(&named) {
            let Some(arm) = arms.get_mut(name) else { continue };
            arm.absent += side.absent;
            arm.retried += side.runs.iter().filter(|run| run.retried).count();
        }
    }
    let runs = arms.values().map(|arm| arm.runs).sum();
    Failures { runs, failed: arms.values().map(|arm| arm.failed).sum(), arms }
}

/// The oracle gate's limit is on all runs together. Under the other rules it also holds for each
/// default and the deciding candidate, since failures that fall on one arm bias its difference.
pub(crate) fn over_limit(
    rule: &Rule,
    failures: &Failures,
    candidate: Option<&String>,
) -> Option<Reason> {
    let is_over =
        |failed: usize, runs: usize| failed as f64 > rule.failure_limit * runs as f64 + math::TIE;
    if is_over(failures.failed, failures.runs) {
        return Some(Reason::TooManyFailures(None));
    }
    let mut deciding =
        rule.defaults.iter().chain(candidate).filter(|_| rule.kind != RuleKind::Oracle);
    let arm = deciding
        .find(|&arm| failures.arms.get(arm).is_some_and(|own| is_over(own.failed, own.runs)))?;
    Some(Reason::TooManyFailures(Some(arm.clone())))
}
