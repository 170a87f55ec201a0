//! From estimates to an outcome, advice and the reason for them.

mod lift;
mod router;
mod saving;

use ctxlab_words::count;

pub(crate) use self::router::{luck, oracle};
use crate::paired::Analysis;
use crate::{Advice, Change, Comparison, Interval, Outcome, Power, Rule, RuleKind};

pub(crate) const OVER_LIMIT: &str = "times the tokens, over the limit of";
const RERUN: &str = "mend what made them fail or go missing, and run the study again";

/// A conclusion. Its phrases have no full stops, since more may follow them.
#[derive(Clone)]
pub(crate) struct Ruling {
    pub(crate) outcome: Outcome,
    pub(crate) advice: Advice,
    pub(crate) candidate: Option<String>,
    pub(crate) baseline: Option<String>,
    pub(crate) tasks_needed: Option<usize>,
    /// In the rule's terms.
    pub(crate) reason: String,
    /// How the verdict's sentence starts.
    pub(crate) opening: Opening,
    /// The next step, where the advice does not imply it.
    pub(crate) step: Option<String>,
}

/// How the verdict's sentence starts.
#[derive(Clone)]
pub(crate) enum Opening {
    /// With the deciding comparison's figures, and this clause after them unless it is empty.
    Figures(String),
    /// With these words.
    Words(String),
}

impl Ruling {
    pub(crate) fn new(outcome: Outcome, advice: Advice, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        let opening = Opening::Words(reason.clone());
        Self {
            outcome,
            advice,
            candidate: None,
            baseline: None,
            tasks_needed: None,
            reason,
            opening,
            step: None,
        }
    }

    fn fund(reason: String) -> Self {
        Self::new(Outcome::Pass, Advice::Adopt, reason)
    }

    fn fail(reason: String) -> Self {
        Self::new(Outcome::Fail, Advice::NotWorthIt, reason)
    }

    pub(crate) fn open(reason: impl Into<String>, tasks_needed: Option<usize>) -> Self {
        Self { tasks_needed, ..Self::new(Outcome::Inconclusive, Advice::Undecided, reason) }
    }

    pub(crate) fn invalid(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(Outcome::Inconclusive, Advice::Invalid, cause).step(remedy)
    }

    pub(crate) fn step(self, step: impl Into<String>) -> Self {
        Self { step: Some(step.into()), ..self }
    }

    /// Starts the sentence with `words` in place of the reason.
    pub(crate) fn found(self, words: String) -> Self {
        Self { opening: Opening::Words(words), ..self }
    }

    /// Starts the sentence with the figures of `c`, and then `remark`.
    fn on(self, c: &Comparison, remark: impl Into<String>) -> Self {
        Self {
            baseline: Some(c.baseline.clone()),
            opening: Opening::Figures(remark.into()),
            ..self
        }
    }

    /// Calls the experiment invalid, and keeps the outcome: the bar was indeed not met.
    fn out_of_reach(self, default: &str, mean: f64, bar: f64) -> Self {
        let cause = format!(
            "`{default}` already scores {mean:.3}, so no arm could beat it by the bar of {bar}"
        );
        let remedy = "use harder tasks, or ask whether it is cheaper with the `saving` rule";
        Self { advice: Advice::Invalid, tasks_needed: None, ..self }.found(cause).step(remedy)
    }

    /// Blames the missing runs, if the scored ones alone would have settled it.
    pub(crate) fn beside(self, if_complete: &Self, comparisons: &[Comparison]) -> Self {
        let own = comparisons.iter().filter(|c| Some(&c.arm) == self.candidate.as_ref());
        let missing = own.map(|c| c.missing).max().unwrap_or(0);
        if self.advice != Advice::Undecided || missing == 0 {
            return self;
        }
        let runs = count(missing, "run");
        if if_complete.advice == Advice::Undecided {
            let step = format!("mend what left {runs} without a first-attempt score");
            return Self { tasks_needed: if_complete.tasks_needed, ..self }.step(step);
        }
        let doubt = format!("which depends on {runs} without a first-attempt score");
        let on = |c: &&Comparison| {
            Some(&c.arm) == self.candidate.as_ref() && Some(&c.baseline) == self.baseline.as_ref()
        };
        let Some(c) = comparisons.iter().find(on) else { return self };
        let ruling = Self::open(format!("{}, {doubt}", describe(c)), None).on(c, doubt);
        Self { candidate: self.candidate, ..ruling }.step(RERUN)
    }

    pub(crate) fn reason(&self) -> String {
        match self.tasks_needed {
            Some(tasks) => format!("{}; about {tasks} tasks would settle it.", self.reason),
            None => format!("{}.", self.reason),
        }
    }
}

/// The ruling on the candidate that does best: a pass before an open case before a fail.
pub(crate) fn best(analysis: &Analysis<'_>, comparisons: &[Comparison]) -> Ruling {
    let rule = analysis.rule;
    let judged = rule.candidates.iter().map(|arm| {
        let own: Vec<&Comparison> = comparisons.iter().filter(|c| &c.arm == arm).collect();
        let ruling = if own.len() < rule.defaults.len() {
            let cause = format!("`{arm}` and a default have no scored task in common");
            Ruling::invalid(cause, "run every arm on the same tasks")
        } else {
            candidate(analysis, &own)
        };
        let standing = match (ruling.outcome, ruling.advice) {
            (Outcome::Pass, _) => 4,
            (Outcome::Inconclusive, Advice::Invalid) if analysis.version > 1 => 2,
            (Outcome::Inconclusive, _) => 3,
            (Outcome::Fail, Advice::Harmful) => 0,
            (Outcome::Fail, _) => 1,
        };
        let ratios = own.iter().filter_map(|c| c.ratios.of(rule.measure?));
        let merit = match rule.kind {
            RuleKind::Saving => ratios.map(|ratio| -ratio.estimate).reduce(f64::min),
            _ => own.iter().map(|c| c.diff).reduce(f64::min),
        };
        (standing, merit.unwrap_or(f64::MIN), Ruling { candidate: Some(arm.clone()), ..ruling })
    });
    match judged.rev().max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))) {
        Some((_, _, ruling)) => ruling,
        None => Ruling::invalid(
            "Every arm is a default, so there is nothing to compare",
            "add an arm to test",
        ),
    }
}

/// The candidates that are ruled harmful, each judged as [`best`] judges it.
pub(crate) fn harmful(analysis: &Analysis<'_>, comparisons: &[Comparison]) -> Vec<String> {
    let is_harmful = |arm: &&String| {
        let own: Vec<&Comparison> = comparisons.iter().filter(|c| &c.arm == *arm).collect();
        own.len() == analysis.rule.defaults.len()
            && own.iter().any(|c| c.change == Change::Worse)
            && candidate(analysis, &own).advice == Advice::Harmful
    };
    analysis.rule.candidates.iter().filter(is_harmful).cloned().collect()
}

/// `own` holds one candidate's comparison with each default, in the rule's order.
fn candidate(analysis: &Analysis<'_>, own: &[&Comparison]) -> Ruling {
    let mut bounded: Vec<(&Comparison, Interval)> = Vec::new();
    for &c in own {
        let Some(interval) = c.deciding else {
            let doubt = "and one task gives no interval";
            let needed = tasks_for_score(analysis, c, analysis.rule.bar);
            return Ruling::open(format!("{}, {doubt}", describe(c)), needed).on(c, doubt);
        };
        bounded.push((c, interval));
    }
    let ruling = match analysis.rule.kind {
        RuleKind::Saving => saving::rule_on(analysis, &bounded),
        RuleKind::BetterOrCheaper => {
            either(lift::rule_on(analysis, &bounded), saving::rule_on(analysis, &bounded))
        }
        _ => lift::rule_on(analysis, &bounded),
    };
    let worse =
        own.iter().filter(|c| c.change == Change::Worse).min_by(|a, b| a.diff.total_cmp(&b.diff));
    // While a loss may still prove to be inside the margin, or inside a band, it settles nothing.
    let is_open = ruling.advice == Advice::Undecided
        && (analysis.early.is_some() || analysis.rule.kind == RuleKind::Lift);
    match worse.filter(|_| analysis.version > 1 && ruling.advice != Advice::Adopt && !is_open) {
        Some(c) if ruling.outcome == Outcome::Fail => {
            Ruling::new(Outcome::Fail, Advice::Harmful, ruling.reason).on(c, "")
        }
        Some(c) => {
            Ruling::new(Outcome::Fail, Advice::Harmful, format!("{}, which is a loss", describe(c)))
                .on(c, "")
        }
        None => ruling,
    }
}

/// Better or cheaper: one pass is enough, and it takes two fails to fail.
fn either(better: Ruling, cheaper: Ruling) -> Ruling {
    let effort = |ruling: &Ruling| ruling.tasks_needed.unwrap_or(usize::MAX);
    match (better.advice, cheaper.advice) {
        (Advice::Adopt, _) => better,
        (_, Advice::Adopt) => cheaper,
        (Advice::Undecided, Advice::Undecided) if effort(&cheaper) < effort(&better) => cheaper,
        (Advice::Undecided, _) => better,
        (Advice::NotWorthIt, Advice::NotWorthIt) => {
            let opening = match (better.opening, cheaper.opening) {
                (Opening::Figures(gain), Opening::Figures(saving))
                    if better.baseline == cheaper.baseline =>
                {
                    Opening::Figures(format!("{gain}, and {}", saving.trim_start_matches("so ")))
                }
                (opening, _) => opening,
            };
            Ruling { reason: format!("{}; {}", better.reason, cheaper.reason), opening, ..better }
        }
        // One of the two conditions could be judged, so the study is valid. It cannot conclude that
        // both fail.
        (Advice::NotWorthIt, Advice::Invalid) => {
            let cause = cheaper.reason.replacen("The ", "the ", 1);
            let opening = match better.opening {
                Opening::Figures(gain) => Opening::Figures(format!("{gain}, while {cause}")),
                words @ Opening::Words(_) => words,
            };
            let ruling =
                Ruling::open(format!("{}, and no saving can be judged", better.reason), None);
            Ruling { opening, baseline: better.baseline, step: cheaper.step, ..ruling }
        }
        // A gain is ruled out or out of reach, so all rests on the saving.
        _ => cheaper,
    }
}

/// The tasks that would tell an estimate with spread `sd` from a threshold `distance` away, four
/// times in five. Once a verdict is in, they are judged as an extension of the study.
fn tasks_for(analysis: &Analysis<'_>, have: usize, sd: f64, distance: f64) -> Option<usize> {
    let is_over = analysis.version > 1 && analysis.early.is_none();
    let rule: Rule = if is_over { analysis.rule.extended(have) } else { analysis.rule.clone() };
    Some(Power::assume(sd).under(&rule).tasks_for(distance).ok()?.max(have + 1))
}

/// No number of tasks can settle an effect that lies exactly on the threshold, so the distance
/// counts as at least a quarter of the bar. Without a measured spread, that of [`Power::default`]
/// is assumed.
fn tasks_for_gain(
    analysis: &Analysis<'_>,
    have: usize,
    sd: Option<f64>,
    distance: f64,
) -> Option<usize> {
    let (rule, span) = (analysis.rule, analysis.swing.scale);
    let sd = sd.filter(|&sd| sd > 0.0).unwrap_or(Power::default().sd * span);
    let bar = if rule.kind == RuleKind::Saving { rule.loss_margin() } else { rule.bar };
    tasks_for(analysis, have, sd, distance.max(bar / 4.0).max(span / 200.0))
}

fn tasks_for_score(analysis: &Analysis<'_>, c: &Comparison, distance: f64) -> Option<usize> {
    let sd = c.standard_error.map(|error| error * (c.tasks as f64).sqrt());
    tasks_for_gain(analysis, c.tasks, sd, distance)
}

fn distance_inside([low, high]: [f64; 2], gain: f64) -> f64 {
    (gain - low).min(high - gain)
}

fn describe(c: &Comparison) -> String {
    let Comparison { arm, baseline, diff, .. } = c;
    let tasks = count(c.tasks, "task");
    let interval = c.deciding.map(|Interval { low, high }| format!("{low:+.3} to {high:+.3}"));
    if c.change == Change::Unchanged {
        let interval = interval.map_or(String::new(), |interval| format!(", interval {interval}"));
        format!("`{arm}` is unchanged from `{baseline}` on {tasks} ({diff:+.3}{interval})")
    } else {
        let interval = interval.map_or(String::new(), |interval| format!(" (interval {interval})"));
        format!("`{arm}` scores {diff:+.3} against `{baseline}` on {tasks}{interval}")
    }
}
