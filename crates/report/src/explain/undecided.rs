//! The next step after an undecided verdict: one that is possible.

use ctxlab_stats::{Advice, Change, Look, Reason, Scope, Verdict};
use ctxlab_words::{count, dollars};

use super::lines::reliable;
use super::sections;
use super::wording::{Supply, Wording};

/// A study is taken to be able to grow so many times over.
const MOST_GROWTH: usize = 5;
/// Where tasks are still to be had, it can also grow to this many.
const MOST_TASKS: usize = 300;
/// Likewise for the replicates of a task.
const MOST_REPLICATES: usize = 30;

/// How to settle the verdict, or that nothing within reach will. `None` if no size of study would.
pub(super) fn step(verdict: &Verdict, wording: &Wording) -> Option<String> {
    let open = verdict.sequential.as_ref().filter(|look| !look.settled);
    if let Some(look) = open.filter(|_| verdict.advice == Advice::Undecided) {
        return look.is_stop().then(|| go_on(verdict, look, wording));
    }
    let what = if verdict.parts.is_empty() { "it" } else { "the clearest section" };
    let cost = verdict.cost_needed.map(|cost| format!(", for about {} more", dollars(cost)));
    let cost = cost.unwrap_or_default();
    let replicates = verdict.replicates_needed.filter(|&needed| needed <= MOST_REPLICATES);
    let replicates = replicates
        .map(|needed| format!("run about {needed} replicates of each task to settle {what}"));
    let stop = || {
        format!(
            "stop here, since nothing within reach will settle {what}, and {}",
            meanwhile(verdict, wording)
        )
    };
    if verdict.rule.scope == Scope::TheseTasks {
        if verdict.reasons == [Reason::NoInterval] {
            return Some(
                "give every task two scored runs under each arm, or leave out those that have one"
                    .into(),
            );
        }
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
    // A check for harm has nothing to settle while the estimate is no loss.
    let is_harmless = verdict.rule.bar <= 0.0 && verdict.deciding().is_some_and(|c| c.diff >= 0.0);
    Some(match wording.supply {
        _ if is_harmless && !is_near => meanwhile(verdict, wording),
        Supply::More(factor, most) if is_possible && needed as f64 * factor <= most as f64 => {
            format!("{}: {tasks}, if there are that many", extend(factor))
        }
        // Whoever runs a few tasks many times has no others.
        Supply::Unknown | Supply::WholeFile(_) if !verdict.on_these_tasks.is_empty() => {
            "if no other task matters to you, judge with the scope `these-tasks`".into()
        }
        Supply::Unknown if is_near => format!("add tasks if you have them: {tasks}"),
        _ if replicates.is_some() => replicates?,
        Supply::WholeFile(factor) if is_possible => {
            format!("add to the task file, which has no more, and {}: {tasks}", extend(factor))
        }
        Supply::WholeHistory | Supply::More(..) if is_near => {
            format!("study another repository with this one, which has too few tasks: {tasks}")
        }
        _ => stop(),
    })
}

/// The step after a stop on money, where the plan has more tasks.
fn go_on(verdict: &Verdict, look: &Look, wording: &Wording) -> String {
    let left = look.planned - look.tasks;
    let a_task = (verdict.cost_needed.zip(verdict.tasks_needed))
        .map(|(cost, needed)| cost / needed.saturating_sub(look.tasks).max(1) as f64);
    let cost = a_task.map(|cost| format!(", for about {} more", dollars(cost * left as f64)));
    let step = format!(
        "repeat the command with a higher limit to run the plan's other {}{}",
        count(left, "task"),
        cost.unwrap_or_default()
    );
    // A check for harm passes only once it is finished.
    if verdict.rule.bar <= 0.0 || verdict.tasks_needed.is_none_or(|needed| needed <= look.planned) {
        step
    } else {
        format!("{step}. They may not settle it, and until then {}", meanwhile(verdict, wording))
    }
}

/// What to do in the absence of a verdict.
fn meanwhile(verdict: &Verdict, wording: &Wording) -> String {
    let has_needed_rule = verdict.needed().next().is_some();
    if let Some((part, _)) = sections::dearest(verdict).filter(|_| !has_needed_rule) {
        return format!("try the notes without `{}`", part.name);
    }
    let Some(c) = verdict.deciding() else { return "keep what you have".into() };
    let thing = wording.label(&c.arm);
    match c.ratios.of(verdict.measure()).and_then(reliable) {
        _ if c.change == Change::Better => format!("favour {thing} for the higher score"),
        _ if verdict.rule.bar <= 0.0 => format!("go ahead with {thing}, since no harm is shown"),
        Some(ratio) if ratio.low > 1.0 && has_needed_rule => "try shorter notes".into(),
        Some(ratio) if ratio.low > 1.0 => {
            format!("do without {thing}, since only a higher cost is shown")
        }
        Some(ratio) if ratio.high < 1.0 => {
            format!("favour {thing} for the saving, if you can bear the possible loss")
        }
        _ => "keep what you have".into(),
    }
}
