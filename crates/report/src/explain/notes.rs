//! The sentences that qualify a verdict, such as what was left out.

use ctxlab_stats::{Caveat, Noise, RuleKind, Scope, Verdict};
use ctxlab_words::count;

use crate::format::{self, p_value};
use crate::scale::Scale;

/// Of the tasks that were left out, so many are named.
const NAMED: usize = 5;
pub(super) const NO_NOISE: &str = "Noise is unmeasured: it takes two replicates or an A/A pair.";

/// A sentence for each of the verdict's caveats.
pub(super) fn caveats(verdict: &Verdict) -> impl Iterator<Item = String> {
    let Verdict { rule, left_out, .. } = verdict;
    verdict.caveats.iter().map(move |caveat| match caveat {
        Caveat::SameScore(score) => {
            let score = Scale::of(verdict).coarse().mean(*score);
            format!("Every score is {score}, so these tasks cannot tell the arms apart.")
        }
        Caveat::NoRoom(arm) => {
            format!(
                "`{arm}` is too near the top score to show the gain asked for; use harder tasks."
            )
        }
        Caveat::OnePick(arm) => {
            format!("The oracle picks `{arm}` for every task, so that arm needs no router.")
        }
        Caveat::StrayArm(arm, tasks) => format!(
            "`{arm}` has runs of only {}, so it was not judged. Check its spelling.",
            count(*tasks, "task")
        ),
        Caveat::TasksLeftOut => format!(
            "Not every arm has a score for {} ({}{}), which the means therefore leave out.",
            count(left_out.tasks.len(), "task"),
            left_out.tasks[..left_out.tasks.len().min(NAMED)].join(", "),
            if left_out.tasks.len() > NAMED { ", …" } else { "" },
        ),
        Caveat::RunsLeftOut => format!(
            "The means leave out {} for which another arm has no score.",
            count(left_out.runs, "run")
        ),
        Caveat::TokensUnchecked => "Without token counts the cost limit was not checked.".into(),
        Caveat::MoneyOverLimit(baseline, ratio) => format!(
            "{} costs {ratio:.2} times as much money as `{baseline}`. {}, not money.",
            verdict.candidate.as_ref().map_or("The oracle".into(), |arm| format!("`{arm}`")),
            match rule.kind {
                RuleKind::Saving => format!("The rule weighs {}", verdict.measure()),
                _ => format!("The limit of {} times is on tokens", rule.cost_limit),
            }
        ),
    })
}

/// How the analysis went, where that weakens nothing.
pub(super) fn remarks(verdict: &Verdict) -> Vec<String> {
    let Verdict { left_out, comparisons, repos, scale: [low, high], .. } = verdict;
    let clusters = comparisons.iter().filter_map(|c| c.clusters).max();
    let is_sample = verdict.rule.scope == Scope::SimilarTasks;
    let remarks = [
        (left_out.controls > 0)
            .then(|| format!("Left out as controls: {}.", count(left_out.controls, "task"))),
        (comparisons.iter().any(|c| c.tasks > verdict.tasks))
            .then(|| "Each comparison keeps every task that its own two arms share.".into()),
        (left_out.uneven > 0).then(|| {
            let tasks = count(left_out.uneven, "task");
            format!("Arms differ in scored replicates on {tasks}; each uses what it has.")
        }),
        clusters.map(|clusters| format!("Intervals are clustered by repository ({clusters}).")),
        ((2..Verdict::MIN_CLUSTERS).contains(repos) && is_sample).then(|| {
            let least = Verdict::MIN_CLUSTERS;
            format!("Intervals hold for these {repos} repositories only; clustering takes {least}.")
        }),
        verdict
            .gate
            .as_ref()
            .map(|gate| format!("The oracle scores {}.", Scale::of(verdict).mean(gate.oracle))),
        guess(verdict),
        shared_error_rate(verdict),
        ((*low, *high) != (0.0, 1.0))
            .then(|| format!("The scale is {low} to {high}, and the bar is in the same units.")),
        (is_sample && !comparisons.is_empty()).then(|| {
            verdict.noise.as_ref().map_or(NO_NOISE.into(), |own| noise(own, Scale::of(verdict)))
        }),
    ];
    remarks.into_iter().flatten().collect()
}

/// How the guess that was registered for the oracle did.
fn guess(verdict: &Verdict) -> Option<String> {
    let guess = verdict.gate.as_ref()?.guess.as_ref()?;
    Some(format!(
        "The guess made beforehand named the best arm on {} of {} ({} with ties); chance gives \
         {:.1} ({}).",
        guess.hits,
        count(guess.tasks, "task"),
        guess.hits_with_ties,
        guess.chance,
        p_value(guess.p)
    ))
}

/// Why the intervals that decide are wider than usual, if they are.
fn shared_error_rate(verdict: &Verdict) -> Option<String> {
    let rule = &verdict.rule;
    let sharing = [
        (verdict.sequential.as_ref().is_some_and(|look| look.looks.len() > 1), "looks"),
        (rule.candidates.len() > 1, "candidates"),
        (!verdict.parts.is_empty(), "sections"),
        (!rule.extends.is_empty(), "study's earlier verdicts"),
    ];
    let sharing: Vec<_> = sharing.into_iter().filter(|each| each.0).map(|each| each.1).collect();
    (rule.kind != RuleKind::Oracle && !sharing.is_empty()).then(|| {
        let (sharing, level) = (sharing.join(" and "), format::level(verdict));
        format!("The {sharing} share the error rate, so {level} intervals decide.")
    })
}

/// The noise band, and whether to buy more tasks or more replicates.
fn noise(&Noise { band, source, replicate_share, .. }: &Noise, scale: Scale) -> String {
    let share = 100.0 * replicate_share;
    let advice = if replicate_share > 0.5 {
        format!(
            "Add replicates if new tasks are dear: reruns cause {share:.0}% of the variance, so \
             twice the replicates would cut it by {:.0}%, and twice the tasks by 50%.",
            share / 2.0
        )
    } else {
        format!("Add tasks, not replicates: reruns cause only {share:.0}% of the variance.")
    };
    if band <= 0.0 {
        return format!("Identical runs scored the same. {advice}");
    }
    format!("Noise band ±{}, from {source}. {advice}", scale.amount(band))
}
