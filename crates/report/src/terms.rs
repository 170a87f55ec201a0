//! The terms of a verdict in words: its rule, what its figures mean, and what it cannot show.

use ctxlab_stats::{Comparison, Measure, RuleKind, Scope, Verdict};

use crate::effect::ends;
use crate::format::{self, count, names, percent};
use crate::measure::{means, name, scores_are_shares};
use crate::report::Report;
use crate::scale::Scale;

/// The rule, with one sentence for each of its conditions.
pub(crate) fn rule_sentences(verdict: &Verdict) -> Vec<String> {
    let rule = &verdict.rule;
    let scale = Scale::of(verdict);
    let (defaults, bar) = (names(&rule.defaults, "and"), scale.amount(rule.bar));
    let (candidates, level) = (names(&rule.candidates, "or"), format::level(verdict));
    let better = if rule.bar > 0.0 {
        format!("{candidates} must beat {defaults} by {bar}, with the {level} interval above zero.")
    } else {
        format!(
            "Against {defaults}, {candidates} is harmful if the {level} interval is below zero, and better if it is above."
        )
    };
    let cheaper = format!(
        "save {} of the {}, also for each solved task, with the {level} intervals ruling out no \
         saving and a loss of {} in score.",
        percent(rule.least_saving()),
        verdict.measure(),
        scale.amount(rule.loss_margin())
    );
    let tokens = format!("It must be shown to use at most {} times the tokens.", rule.cost_limit);
    let mut sentences = match rule.kind {
        _ if !verdict.parts.is_empty() => vec![
            format!(
                "A section must raise the score by {bar}, with the {level} interval above zero. {tokens}"
            ),
            format!("Or else it must {cheaper}"),
        ],
        RuleKind::Oracle => vec![
            format!(
                "The best arm for each task must lead {defaults} by {bar}, on held-out replicates \
                 too, and beat shuffled labels."
            ),
            tokens,
        ],
        RuleKind::Saving => vec![format!("Against {defaults}, {candidates} must {cheaper}")],
        RuleKind::BetterOrCheaper => {
            vec![format!("{better} {tokens}"), format!("Or else it must {cheaper}")]
        }
        _ => vec![better, tokens],
    };
    sentences.push(format!("Up to {} of runs may fail.", percent(rule.failure_limit)));
    if let Some(&tasks) = rule.extends.last() {
        sentences
            .push(format!("The study was extended after a verdict on {}.", count(tasks, "task")));
    }
    if let Some(band) = rule.band.map(|band| scale.span(band) + scale.unit()) {
        let over =
            rule.band_against.as_ref().map_or_else(String::new, |arm| format!(" over `{arm}`"));
        sentences.push(format!("A gain of {band}{over} is too close to call."));
    }
    if rule.scope == Scope::TheseTasks {
        sentences.push("The tasks are taken as fixed, and their replicates are the sample.".into());
    }
    if rule.sequential {
        sentences.push("The experiment may end early, at looks fixed beforehand.".to_owned());
    }
    sentences
}

/// A term and its meaning for each figure of the table of arms; none if nothing was measured.
pub(crate) fn definitions(verdict: &Verdict) -> Vec<(String, String)> {
    let meanings = [
        (Measure::Tokens, "The input and output tokens of a run, cached ones included."),
        (
            Measure::Cost,
            "The money that a run took, by the spec's prices or the agent's own report.",
        ),
        (Measure::Seconds, "The time that a run took."),
    ];
    let measured = meanings.into_iter().filter(|&(measure, _)| !means(verdict, measure).is_empty());
    let mut terms: Vec<(String, String)> =
        measured.map(|(measure, text)| (format!("{} a run", name(measure)), text.into())).collect();
    if terms.is_empty() {
        return terms;
    }
    if scores_are_shares(verdict) {
        let noun = name(verdict.measure());
        let meaning = format!(
            "{noun} a run divided by the score, so that two half-right answers count as one solved task."
        );
        terms.push((format!("{noun} per solved task"), meaning));
    }
    let runs = format!(
        "Each of these is a mean over the same {} as the score. Tasks outside the decision, such as \
         controls, count in none of them.",
        count(verdict.tasks, "task")
    );
    terms.push(("Which runs count".into(), runs));
    terms
}

/// What no experiment of this size and design can show.
pub(crate) fn limits(report: &Report<'_>) -> Vec<String> {
    let verdict = &report.verdict;
    let mut limits = vec![format!(
        "The result rests on {}. It says nothing of other kinds of task, other code or another \
         model.",
        count(report.deciding_tasks(), "task")
    )];
    if let Some(Comparison { arm, baseline, deciding: Some(interval), .. }) = verdict.deciding() {
        limits.push(format!(
            "Any true difference between `{arm}` and `{baseline}` from {} fits these scores.",
            Scale::of(verdict).span(ends(interval)) + Scale::of(verdict).unit()
        ));
    }
    if verdict.gate.is_some() {
        limits.push(
            "The oracle chooses from each task's own scores. A real router has only the question, \
             and will gain less."
                .to_owned(),
        );
    }
    if !verdict.parts.is_empty() {
        limits.push(
            "Sections that repeat or need each other share their effect, so dropping several at \
             once may do more than their figures add up to."
                .to_owned(),
        );
    }
    limits
}
