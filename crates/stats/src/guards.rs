//! The guards that read scores alone: `inside-noise`, `oracle-luck` and `failed-runs`.

use ctxlab_words::count;

use crate::paired::Analysis;
use crate::{
    ArmFailures, ByArm, Change, Comparison, Failures, Finding, Gate, Guard, Rule, RuleKind, decide,
    math,
};

pub(crate) fn inside_noise(rule: &Rule, comparisons: &[&Comparison]) -> Finding {
    if rule.kind.weighs_saving() {
        return Guard::InsideNoise.not_applicable("Under this rule, equal scores can pass.");
    }
    let measured = || comparisons.iter().filter_map(|&c| Some((c, c.noise.as_ref()?.band)));
    let inside: Vec<String> = measured()
        .filter(|(c, _)| c.change == Change::Unchanged)
        .map(|(Comparison { arm, baseline, diff, .. }, band)| {
            format!(
                "The difference of {diff:+.3} between `{arm}` and `{baseline}` is within the \
                 ±{band:.3} by which identical runs differ."
            )
        })
        .collect();
    let guard = Guard::InsideNoise;
    match measured().map(|(_, band)| band).reduce(f64::max) {
        None if comparisons.is_empty() => guard.not_applicable("Nothing was compared."),
        None => {
            guard.not_applicable("Noise is unmeasured: it takes two replicates or an A/A pair.")
        }
        Some(band) if inside.is_empty() => {
            guard.passed(format!("Every difference is outside its noise band, at most ±{band:.3}."))
        }
        Some(_) => guard.fired(inside.join(" ")),
    }
}

pub(crate) fn oracle_luck(rule: &Rule, gate: Option<&Gate>) -> Finding {
    let guard = Guard::OracleLuck;
    match gate.map(|gate| (gate, decide::luck(rule, gate))) {
        None => guard.not_applicable("No arm was chosen in hindsight."),
        Some((gate, _)) if gate.lead.values().all(|&lead| lead <= math::TIE) => {
            guard.not_applicable("The oracle has no lead to explain.")
        }
        Some((gate, Some(luck))) => {
            let lead = gate.lead.values().copied().fold(f64::INFINITY, f64::min);
            guard.fired(format!("The oracle's lead of {lead:.3} may be luck: {luck}."))
        }
        Some((_, None)) => {
            guard.passed("The lead holds on held-out replicates and beats shuffled labels.")
        }
    }
}

pub(crate) fn failed_runs(failures: &Failures) -> Finding {
    let mut sentences = Vec::new();
    for (name, &ArmFailures { runs, failed, absent, retried, worst, best }) in &failures.arms {
        sentences.extend((failed > 0).then(|| {
            format!(
                "{failed} of {runs} runs under `{name}` got no score, so its mean could be anywhere \
                 from {worst:.3} to {best:.3}."
            )
        }));
        sentences.extend((absent > 0).then(|| {
            format!("{} of another arm had no counterpart under `{name}`.", count(absent, "run"))
        }));
        sentences.extend((retried > 0).then(|| {
            format!(
                "{retried} of {runs} runs under `{name}` got a score only on another attempt, which \
                 could flatter that arm."
            )
        }));
    }
    let guard = Guard::FailedRuns;
    if sentences.is_empty() {
        guard.passed("Every run has a score.")
    } else {
        guard.fired(sentences.join(" "))
    }
}

pub(crate) fn failures(analysis: &Analysis<'_>) -> Failures {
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
    if analysis.version > 1 {
        let Rule { defaults, candidates, .. } = analysis.rule;
        let named: Vec<&str> = defaults.iter().chain(candidates).map(String::as_str).collect();
        for task in analysis.sides(&named) {
            for (side, &name) in task.sides.iter().zip(&named) {
                let Some(arm) = arms.get_mut(name) else { continue };
                arm.absent += side.absent;
                arm.retried += side.runs.iter().filter(|run| run.retried).count();
            }
        }
    }
    let runs = arms.values().map(|arm| arm.runs).sum();
    Failures { runs, failed: arms.values().map(|arm| arm.failed).sum(), arms }
}

/// Why too many runs failed for a verdict, if they did.
///
/// The oracle gate's limit is on all runs together. Under the others it holds for the defaults and the
/// deciding candidate one by one too, since failures that fall on one arm bias its difference.
pub(crate) fn over_failure_limit(
    rule: &Rule,
    failures: &Failures,
    candidate: Option<&String>,
) -> Option<String> {
    let over = |failed: usize, runs: usize, whose: &str| {
        (failed as f64 > rule.failure_limit * runs as f64 + math::TIE).then(|| {
            let limit = (rule.failure_limit * 1000.0).round() / 10.0;
            format!("{failed} of {runs} runs{whose} failed, over the limit of {limit}%")
        })
    };
    over(failures.failed, failures.runs, "").or_else(|| {
        let deciding = rule.defaults.iter().chain(candidate);
        deciding.filter(|_| rule.kind != RuleKind::Oracle).find_map(|name| {
            let arm = failures.arms.get(name)?;
            over(arm.failed, arm.runs, &format!(" under `{name}`"))
        })
    })
}
