//! What an undecided verdict does know, and one next step that is possible.

use ctxlab_stats::{Advice, Change, Comparison, Interval, Measure, Scope, Verdict};
use ctxlab_words::{count, dollars};

use super::wording::{Supply, Wording};
use crate::format;

/// A study is taken to be able to grow so many times over.
const MOST_GROWTH: usize = 5;
/// Where tasks are still to be had, it can also grow to this many.
const MOST_TASKS: usize = 300;
/// Likewise for the replicates of a task.
const MOST_REPLICATES: usize = 30;

/// A line each for success, cost and time: what is shown, or how large the effect could be.
pub(super) fn known(verdict: &Verdict, wording: &Wording) -> Vec<String> {
    let Some(c) = verdict.deciding().filter(|_| verdict.advice == Advice::Undecided) else {
        return Vec::new();
    };
    let line = |name, estimate, interval: Option<Interval>, null, show: &dyn Fn(f64) -> String| {
        let Some(interval) = interval else { return format!("{name}: too uncertain to say.") };
        let [low, high] = [interval.low, interval.high].map(show);
        if interval.contains(null) {
            format!("{name}: no change is shown; it could be from {low} to {high}.")
        } else {
            format!("{name}: {} is shown ({low} to {high}).", show(estimate))
        }
    };
    let spending = |name, measure| match c.ratios.of(measure).filter(|ratio| ratio.unmeasured == 0)
    {
        Some(ratio) => line(name, ratio.estimate, ratio.shown_interval(), 1.0, &format::change),
        None => format!("{name}: not measured."),
    };
    let is_in_tokens = c.ratios.cost.is_none() && c.ratios.tokens.is_some();
    vec![
        line("Success", c.diff, c.deciding, 0.0, &|diff| wording.amount(diff)),
        if is_in_tokens {
            spending("Cost in tokens", Measure::Tokens)
        } else {
            spending("Cost", Measure::Cost)
        },
        spending("Time", Measure::Seconds),
    ]
}

/// How to settle the verdict, or that nothing within reach will. `None` if no size of study would.
pub(super) fn step(verdict: &Verdict, wording: &Wording) -> Option<String> {
    let what = if verdict.parts.is_empty() { "it" } else { "the clearest of them" };
    let cost =
        verdict.cost_needed.map(|cost| format!(", at a further cost of about {}", dollars(cost)));
    let cost = cost.unwrap_or_default();
    let replicates = verdict.replicates_needed.filter(|&needed| needed <= MOST_REPLICATES);
    let replicates = replicates
        .map(|needed| format!("about {needed} replicates of each task would settle {what}"));
    let stop = || {
        format!(
            "stop here, since nothing within reach will settle {what}, and {}",
            meanwhile(verdict, wording)
        )
    };
    if verdict.rule.scope == Scope::TheseTasks {
        verdict.replicates_needed?;
        return Some(replicates.map_or_else(stop, |step| step + &cost));
    }
    let (have, needed) = (verdict.tasks, verdict.tasks_needed?);
    let tasks = format!("about {} in all would settle {what}{cost}", count(needed, "task"));
    let extend = |factor: f64| {
        let limit = (needed as f64 * factor - 1e-9).ceil();
        format!("repeat the command with `--extend {limit}`, which keeps the runs so far")
    };
    let is_near = needed <= MOST_GROWTH * have;
    let is_possible = is_near || needed <= MOST_TASKS;
    Some(match wording.supply {
        _ if verdict.sequential.as_ref().is_some_and(|look| !look.settled) => tasks,
        Supply::More(factor) if is_possible => format!("{tasks}. To get them, {}", extend(factor)),
        // Whoever runs a few tasks many times has no others.
        Supply::Unknown if is_near || (is_possible && verdict.on_these_tasks.is_empty()) => tasks,
        _ if replicates.is_some() => replicates?,
        Supply::WholeFile(factor) if is_near => {
            format!("{tasks}. The task file has no more, so add to it and {}", extend(factor))
        }
        Supply::WholeHistory if is_near => {
            format!(
                "{tasks}. The history has no more, so study it together with another repository"
            )
        }
        _ => stop(),
    })
}

/// What to do in the absence of a verdict.
fn meanwhile(verdict: &Verdict, wording: &Wording) -> String {
    let Some(c @ Comparison { arm, .. }) = verdict.deciding() else {
        return "keep what you have".into();
    };
    let ratio = c.ratios.of(verdict.measure()).filter(|ratio| ratio.unmeasured == 0);
    let (thing, spending) = (wording.label(arm), ratio.and_then(|ratio| ratio.deciding));
    match spending {
        _ if c.change == Change::Better => {
            format!("favour {thing}, which is shown to score higher")
        }
        _ if verdict.rule.bar <= 0.0 => format!("go ahead with {thing}, in which no harm is shown"),
        Some(ratio) if ratio.low > 1.0 => {
            format!("do without {thing}, which is shown only to spend more")
        }
        Some(ratio) if ratio.high < 1.0 => {
            format!(
                "favour {thing}, which is shown to spend less, if you can bear the possible loss"
            )
        }
        _ => "keep what you have".into(),
    }
}
