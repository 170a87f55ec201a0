//! Runs without a score, and the limit on them.

use crate::paired::Analysis;
use crate::table::Cell;
use crate::{ArmFailures, ByArm, Failures, Reason, Rule, RuleKind, math};

pub(crate) fn count(analysis: &Analysis<'_>) -> Failures {
    let [lowest, highest] = analysis.table.scale;
    let Rule { defaults, candidates, .. } = analysis.rule;
    let named: Vec<&str> = defaults.iter().chain(candidates).map(String::as_str).collect();
    let tasks = analysis.sides(&named);
    let of_arm = |(&name, cells): (&&str, &Vec<Cell>)| {
        let runs = || cells.iter().map(|cell| cell.runs(analysis.pooled));
        let with = |fill| {
            math::mean(
                runs()
                    .filter_map(|own| math::mean(own.iter().map(|run| run.score.unwrap_or(fill)))),
            )
        };
        let column = named.iter().position(|&arm| arm == name);
        let arm = ArmFailures {
            runs: runs().flatten().count(),
            failed: cells.iter().map(|cell| cell.failed).sum(),
            absent: tasks.iter().filter_map(|task| Some(task.sides[column?].absent)).sum(),
            retried: runs().flatten().filter(|run| run.retried).count(),
            worst: with(lowest)?,
            best: with(highest)?,
        };
        Some((name.to_owned(), arm))
    };
    let arms: ByArm<ArmFailures> = analysis.attempted.iter().filter_map(of_arm).collect();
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
