//! The `oracle` rule: would a router that chose each task's best arm be worth building?

use super::{RERUN, Ruling, distance_inside, tasks_for_gain};
use crate::paired::Analysis;
use crate::sentence::percent;
use crate::table::{difference, pair};
use crate::{Advice, ByArm, Comparison, Gate, Interval, Outcome, Rule, math};

const DO_NOT_BUILD: &str = "do not build the router";

pub(crate) fn oracle(
    analysis: &Analysis<'_>,
    gate: Option<&Gate>,
    comparisons: &[Comparison],
) -> Ruling {
    let Analysis { table, rule, .. } = *analysis;
    if rule.defaults.len() + rule.candidates.len() < 2 {
        return Ruling::invalid("With one arm a router has nothing to choose from", "add an arm");
    }
    let Some(gate) = gate else {
        return Ruling::invalid(
            "No task has a score under every arm",
            "run every arm on the same tasks",
        );
    };
    let tasks = gate.picks.len();
    if tasks < 2 {
        let reason = "With one task a router has nothing to tell apart";
        return Ruling::open(reason, tasks_for_gain(analysis, tasks, None, rule.bar));
    }
    let ruling = on_leads(analysis, gate, comparisons);
    // A gain inside the registered band is inconclusive, whatever the other conditions say.
    if ruling.outcome == Outcome::Inconclusive && ruling.tasks_needed.is_some() {
        return ruling;
    }
    let mut means = rule.defaults.iter().map(|default| (default, gate.oracle - gate.lead[default]));
    match means.find(|(_, mean)| !rule.clears(table.scale[1] - mean)) {
        Some((default, mean)) if analysis.version > 1 && table.is_bounded => {
            ruling.out_of_reach(default, mean, rule.bar).step("use harder tasks")
        }
        _ => ruling,
    }
}

fn on_leads(analysis: &Analysis<'_>, gate: &Gate, comparisons: &[Comparison]) -> Ruling {
    let (rule, bar) = (analysis.rule, analysis.rule.bar);
    let leads: Vec<f64> = rule.defaults.iter().map(|default| gate.lead[default]).collect();
    let leading = |index: usize| {
        format!("The oracle leads `{}` by {:.3}", rule.defaults[index], leads[index])
    };
    if let Some((index, band @ [low, high])) = rule.band_holding(&leads) {
        let sd = lead_spread(analysis, gate, &rule.defaults[index]);
        let needed =
            tasks_for_gain(analysis, gate.picks.len(), sd, distance_inside(band, leads[index]));
        let reason = format!("{}, inside the registered band of {low} to {high}", leading(index));
        return Ruling::open(reason, needed);
    }
    let least = math::position_of_least(&leads).unwrap_or(0);
    let (leading, default) = (leading(least), &rule.defaults[least]);
    let hinges = || {
        let reason = format!("{leading}, but whether it meets the rule depends on missing runs");
        Ruling::open(reason, None).step(RERUN)
    };
    let may_fall_short =
        |bounds: &ByArm<Interval>| bounds.values().any(|range| !rule.clears(range.low));
    if !rule.clears(leads[least]) {
        if gate.lead_bounds.get(default).is_some_and(|range| rule.clears(range.high)) {
            return hinges();
        }
        Ruling::fail(format!("{leading} even in hindsight, under the bar of {bar}"))
            .step(DO_NOT_BUILD)
    } else if let Some(ratio) = rule.too_dear(gate.cost_ratio) {
        let reason = format!(
            "{leading}, but at {ratio:.2} times the cheaper default's tokens, over the limit of {}",
            rule.cost_limit
        );
        Ruling::fail(reason).step(DO_NOT_BUILD)
    } else if may_fall_short(&gate.lead_bounds) {
        hinges()
    } else if let Some(luck) = luck(rule, gate) {
        lucky(analysis, gate, format!("{leading} in hindsight, but {luck}"))
    } else if may_fall_short(&gate.held_out_bounds)
        || gate.worst_null_p.values().any(|&p| p > rule.error_rate() / 2.0 + math::TIE)
    {
        hinges()
    } else {
        let cost =
            gate.cost_ratio.map(|x| format!(", at {x:.2} times the cheaper default's tokens"));
        let found = format!(
            "A router could gain {}{}",
            held_out(rule, gate, default),
            cost.unwrap_or_default()
        );
        let reason = format!(
            "{leading}, clears the bar of {bar} on held-out replicates too, and beats shuffled labels"
        );
        Ruling::fund(reason).found(found).step(step_after_pass(rule, gate, default, comparisons))
    }
}

/// The rule compares a router only with the defaults. It may add less than the bar to one candidate
/// that is used for every task.
fn step_after_pass(rule: &Rule, gate: &Gate, default: &str, comparisons: &[Comparison]) -> String {
    let gain = gate.held_out.get(default).copied().unwrap_or_default();
    let alone = comparisons.iter().filter(|c| c.baseline == default && rule.decides(c));
    match alone.max_by(|a, b| a.diff.total_cmp(&b.diff)) {
        Some(Comparison { arm, diff, .. }) if *diff > 0.0 && !rule.clears(gain - diff) => format!(
            "`{arm}` alone gains {diff:+.3}, so add it to the defaults and check that a router beats \
             it too before you build one"
        ),
        _ => "build it".to_owned(),
    }
}

/// The held-out gain over `default`, as a phrase.
fn held_out(rule: &Rule, gate: &Gate, default: &str) -> String {
    let interval = gate.held_out_interval.get(default).map(|Interval { low, high }| {
        format!(" ({} interval {low:+.3} to {high:+.3})", percent(1.0 - rule.error_rate()))
    });
    let gain = gate.held_out.get(default).copied().unwrap_or_default();
    format!("{gain:+.3} over `{default}` on held-out replicates{}", interval.unwrap_or_default())
}

/// The lead passes in hindsight, but is not funded.
fn lucky(analysis: &Analysis<'_>, gate: &Gate, reason: String) -> Ruling {
    let (rule, bar) = (analysis.rule, analysis.rule.bar);
    let open = Ruling::new(Outcome::Pass, Advice::Undecided, reason);
    let Some((default, &gain)) = gate.held_out.iter().min_by(|a, b| a.1.total_cmp(b.1)) else {
        return open.step("run three replicates of each task");
    };
    let best = gate.held_out_bounds.get(default).map_or(gain, |range| range.high.max(gain));
    let Some(interval) = gate.held_out_interval.get(default) else {
        return open.step("run three replicates of each task");
    };
    if interval.high + (best - gain) < bar {
        let found = format!(
            "A router would gain {}, under the bar of {bar}",
            held_out(rule, gate, default)
        );
        return Ruling { advice: Advice::NotWorthIt, ..open }.found(found).step(DO_NOT_BUILD);
    }
    // More tasks make a lead that is under the shuffled one surer, so no number of them is promised.
    if shuffled(rule, gate).is_some() {
        return open.step(
            "more tasks may not mend that, so run more replicates of each task, or test the best \
             single arm with the `lift` rule",
        );
    }
    let tasks = gate.picks.len();
    let error = (interval.high - interval.low)
        / (2.0 * math::normal_quantile(1.0 - rule.error_rate() / 2.0));
    let needed = tasks_for_gain(analysis, tasks, Some(error * (tasks as f64).sqrt()), bar - gain);
    Ruling { tasks_needed: needed.filter(|_| analysis.version > 1), ..open }
}

/// A clause that says so, if the lead does not beat shuffled labels.
fn shuffled(rule: &Rule, gate: &Gate) -> Option<String> {
    (gate.null.iter())
        .max_by(|a, b| a.1.p.total_cmp(&b.1.p))
        .filter(|(_, null)| null.p > rule.error_rate() + math::TIE)
        .map(|(default, null)| {
            format!(
                "shuffled labels lead `{default}` too, typically by {:.3} (p = {:.2})",
                null.median, null.p
            )
        })
}

/// Why the oracle's lead may be luck, as a clause.
pub(crate) fn luck(rule: &Rule, gate: &Gate) -> Option<String> {
    let held_out = match gate.held_out.iter().min_by(|a, b| a.1.total_cmp(b.1)) {
        None => Some("one replicate leaves none to hold out".to_owned()),
        Some((_, &gain)) if rule.clears(gain) => None,
        Some((default, gain)) => Some(format!(
            "the held-out gain over `{default}` is {gain:.3}, under the bar of {}",
            rule.bar
        )),
    };
    held_out
        .into_iter()
        .chain(shuffled(rule, gate))
        .reduce(|first, second| format!("{first}, and {second}"))
}

/// The standard deviation over tasks of the oracle's lead over `default`.
fn lead_spread(analysis: &Analysis<'_>, gate: &Gate, default: &str) -> Option<f64> {
    let mut leads = Vec::new();
    for (&arm, cells) in analysis.cells {
        let pairs = pair(cells, &analysis.cells[default]);
        let picked = pairs.iter().filter(|[cell, _]| {
            gate.picks.get(&analysis.table.tasks[cell.task].id).is_some_and(|pick| pick == arm)
        });
        leads.extend(picked.filter_map(difference));
    }
    math::variance(&leads).map(f64::sqrt)
}
