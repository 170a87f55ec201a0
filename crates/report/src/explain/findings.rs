//! The guards that read scores alone: `inside-noise`, `oracle-luck` and `failed-runs`.

use ctxlab_stats::{ArmFailures, Comparison, Finding, Gate, Guard, Luck, Verdict};
use ctxlab_words::count;

use crate::scale::Scale;

pub(super) fn of(verdict: &Verdict) -> Vec<Finding> {
    vec![inside_noise(verdict), oracle_luck(verdict), failed_runs(verdict)]
}

fn inside_noise(verdict: &Verdict) -> Finding {
    let (guard, scale) = (Guard::InsideNoise, Scale::of(verdict));
    let inside = verdict.decisive().filter(|c| c.is_inside_noise()).filter_map(|c| {
        let (Comparison { arm, baseline, diff, .. }, band) = (c, c.noise.as_ref()?.band);
        let [diff, band] = [*diff, band].map(|size| scale.amount(size));
        Some(format!(
            "The difference of {diff} between `{arm}` and `{baseline}` is within the \
             {band} by which identical runs differ."
        ))
    });
    match verdict.noise.as_ref().map(|noise| noise.band) {
        _ if verdict.rule.kind.weighs_saving() => {
            guard.not_applicable("Under this rule, equal scores can pass.")
        }
        None if verdict.comparisons.is_empty() => guard.not_applicable("Nothing was compared."),
        None => guard.not_applicable(super::notes::NO_NOISE),
        Some(band) => guard.unless(
            inside,
            format!("Every difference is outside its noise band, at most {}.", scale.amount(band)),
        ),
    }
}

fn oracle_luck(verdict: &Verdict) -> Finding {
    let guard = Guard::OracleLuck;
    let Some(gate) = &verdict.gate else {
        return guard.not_applicable("No arm was chosen in hindsight.");
    };
    if gate.lead.values().all(|&lead| lead <= 1e-9) {
        guard.not_applicable("The oracle has no lead to explain.")
    } else if gate.luck.is_empty() {
        guard.passed("The lead holds on held-out replicates and beats shuffled labels.")
    } else {
        let lead = gate.lead.values().copied().fold(f64::INFINITY, f64::min);
        let lead = Scale::of(verdict).amount(lead);
        guard.fired(format!("The oracle's lead of {lead} may be luck: {}.", luck(verdict, gate)))
    }
}

/// Why the oracle's lead may be luck, as a clause.
pub(super) fn luck(verdict: &Verdict, gate: &Gate) -> String {
    let scale = Scale::of(verdict).coarse();
    let clause = |luck: &Luck| match luck {
        Luck::OneReplicate => Some("one replicate leaves none to hold out".to_owned()),
        Luck::HeldOut(default) => Some(format!(
            "the held-out gain over `{default}` is {}, under the {} asked for",
            scale.signed(*gate.held_out.get(default)?),
            scale.amount(verdict.rule.bar)
        )),
        Luck::Shuffled(default) => gate.null.get(default).map(|null| {
            let (median, p) = (scale.amount(null.median), null.p);
            format!("shuffled labels lead `{default}` too, typically by {median} (p = {p:.2})")
        }),
    };
    gate.luck.iter().filter_map(clause).collect::<Vec<_>>().join(", and ")
}

fn failed_runs(verdict: &Verdict) -> Finding {
    let (failures, scale) = (&verdict.failures, Scale::of(verdict));
    let mut sentences = Vec::new();
    for (name, &ArmFailures { runs, failed, absent, retried, worst, best, .. }) in &failures.arms {
        sentences.extend((failed > 0).then(|| {
            let [worst, best] = [worst, best].map(|mean| scale.mean(mean));
            format!(
                "{failed} of {runs} runs under `{name}` got no score, so its mean could be anywhere \
                 from {worst} to {best}."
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
    Guard::FailedRuns.unless(sentences, "Every run has a score.")
}
