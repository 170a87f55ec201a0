//! The sentences that qualify a verdict, such as what was left out.

use ctxlab_words::count;

use crate::interval::MIN_CLUSTERS;
use crate::judge::pooled_repos;
use crate::sentence::percent;
use crate::table::Run;
use crate::{Advice, Gate, Measure, RuleKind, Table, Verdict, math};

pub(crate) const SAME_SCORE: &str = "so these tasks cannot tell the arms apart";
pub(crate) const NO_ROOM: &str = "is too near the top score to be beaten by the bar";
const NO_ROUTER: &str = "so that arm needs no router";
const WANTING: &str = "Left out for want of";
const UNCHECKED: &str = "Without token counts the cost limit was not checked.";
const MORE_MONEY: &str = "times as much money as";

impl Verdict {
    /// Those of the [notes](Self::notes) that weaken the advice, and so belong beside it. An invalid
    /// experiment has no advice to weaken.
    pub fn caveats(&self) -> Vec<String> {
        let marks = [SAME_SCORE, NO_ROOM, NO_ROUTER, WANTING, UNCHECKED, MORE_MONEY];
        let weakens = |note: &&String| {
            self.advice != Advice::Invalid && marks.iter().any(|mark| note.contains(mark))
        };
        self.notes.iter().filter(weakens).cloned().collect()
    }
}

/// `constant` is the score of every run, if they all have the same.
pub(crate) fn notes(table: &Table, verdict: &Verdict, constant: Option<f64>) -> Vec<String> {
    const NAMED: usize = 5;
    let Verdict { rule, left_out, comparisons, .. } = verdict;
    let mut notes = Vec::new();
    if let Some(score) = constant {
        notes.push(format!("Every score is {score}, {SAME_SCORE}."));
    }
    let no_room = |name: &&String| {
        verdict.arm_means.get(*name).is_some_and(|mean| !rule.clears(table.scale[1] - mean))
    };
    let has_top = table.is_bounded || verdict.stats_version == 1;
    if let Some(default) = rule.defaults.iter().find(no_room)
        && has_top
        && verdict.parts.is_empty()
        && rule.kind != RuleKind::Saving
    {
        notes.push(format!("`{default}` {NO_ROOM}; use harder tasks."));
    }
    if let Some(gate) = verdict.gate.as_ref().filter(|gate| gate.picks.len() > 1)
        && let Some(arm) = gate.picks.values().next().filter(|arm| rule.candidates.contains(arm))
        && gate.picks.values().all(|pick| pick == arm)
    {
        notes.push(format!("The oracle picks `{arm}` for every task, {NO_ROUTER}."));
    }
    if left_out.controls > 0 {
        notes.push(format!("Left out as controls: {}.", count(left_out.controls, "task")));
    }
    if !left_out.tasks.is_empty() {
        let named = left_out.tasks[..left_out.tasks.len().min(NAMED)].join(", ");
        let more = if left_out.tasks.len() > NAMED { ", …" } else { "" };
        let tasks = count(left_out.tasks.len(), "task");
        notes.push(format!("{WANTING} a score under some arm: {tasks} ({named}{more})."));
        if comparisons.iter().any(|comparison| comparison.tasks > verdict.tasks) {
            notes.push("Each comparison keeps every task that its own two arms share.".to_owned());
        }
    }
    if left_out.runs > 0 {
        notes.push(format!("{WANTING} a partner: {}.", count(left_out.runs, "run")));
    }
    if rule.kind != RuleKind::Oracle
        && let Some(uneven) = uneven_tasks(table)
    {
        let tasks = count(uneven, "task");
        notes.push(format!("Arms differ in scored replicates on {tasks}; each uses what it has."));
    }
    let repos = pooled_repos(table);
    if let Some(clusters) = comparisons.iter().filter_map(|comparison| comparison.clusters).max() {
        notes.push(format!("Intervals are clustered by repository ({clusters})."));
    } else if (2..MIN_CLUSTERS).contains(&repos) {
        notes.push(format!(
            "Intervals hold for these {repos} repositories only; clustering takes {MIN_CLUSTERS}."
        ));
    }
    notes.extend(shared_error_rate(verdict));
    if rule.kind != RuleKind::Saving && lacks_tokens(verdict) {
        notes.push(UNCHECKED.to_owned());
    }
    notes.extend(unweighed_money(table, verdict));
    let [low, high] = table.scale;
    if (low, high) != (0.0, 1.0) {
        notes.push(format!("The scale is {low} to {high}, and the bar is in the same units."));
    }
    notes
}

/// Whether the cost limit had no token ratio to apply to, for what the verdict is about.
fn lacks_tokens(verdict: &Verdict) -> bool {
    let Verdict { comparisons, candidate, .. } = verdict;
    match &verdict.gate {
        Some(gate) => gate.cost_ratio.is_none(),
        None if candidate.is_some() => {
            comparisons.iter().any(|c| Some(&c.arm) == candidate.as_ref() && c.cost_ratio.is_none())
        }
        None => !comparisons.is_empty() && comparisons.iter().all(|c| c.cost_ratio.is_none()),
    }
}

/// A sentence on money that is over the cost limit, where the rule did not weigh it.
fn unweighed_money(table: &Table, verdict: &Verdict) -> Option<String> {
    let rule = &verdict.rule;
    let (who, baseline, ratio) = if let Some(gate) = &verdict.gate {
        let costs =
            rule.defaults.iter().filter_map(|arm| Some((arm, *verdict.arm_costs.get(arm)?)));
        let (cheapest, cost) = costs.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|c| c.1 > 0.0)?;
        ("The oracle".to_owned(), cheapest, oracle_cost(table, gate)? / cost)
    } else {
        let own = verdict.comparisons.iter().filter(|c| Some(&c.arm) == verdict.candidate.as_ref());
        let ratios = own.filter_map(|c| Some((c, c.ratios.cost.as_ref()?.estimate)));
        let (c, ratio) = ratios.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (format!("`{}`", c.arm), &c.baseline, ratio)
    };
    let ratio = rule.too_dear(Some(ratio))?;
    let why = match (rule.kind, verdict.measure()) {
        (RuleKind::Saving, Measure::Cost) => return None,
        (RuleKind::Saving, measure) => format!("The rule weighs {measure}, not money"),
        _ if verdict.is_stopped_by_tokens() => return None,
        _ => format!("The cost limit of {} counts tokens, not money", rule.cost_limit),
    };
    Some(format!("{who} costs {ratio:.2} {MORE_MONEY} `{baseline}`. {why}."))
}

/// The mean over tasks of what a run of the oracle's pick costs.
fn oracle_cost(table: &Table, gate: &Gate) -> Option<f64> {
    math::mean(table.by_task().filter_map(|(task, runs)| {
        let pick = gate.picks.get(&task.id)?;
        let picked = runs.iter().filter(|run| table.arms[run.arm] == *pick && run.score.is_some());
        math::mean(picked.filter_map(|run| run.cost))
    }))
}

/// Why the intervals that decide are wider than the rule's confidence, if they are.
fn shared_error_rate(verdict: &Verdict) -> Option<String> {
    let rule = &verdict.rule;
    let looks = verdict.sequential.as_ref().map_or(1, |look| look.looks.len());
    let several = rule.candidates.len() > 1;
    let sharing: Vec<&str> = [
        (looks > 1 || (rule.sequential && several), "looks"),
        (several || looks > 1, "candidates"),
        (rule.kind == RuleKind::BetterOrCheaper, "two ways to pass"),
        (!verdict.parts.is_empty(), "sections' scores and costs"),
        (!rule.extends.is_empty(), "study's earlier verdicts"),
    ]
    .into_iter()
    .filter_map(|(shares, who)| shares.then_some(who))
    .collect();
    (rule.kind != RuleKind::Oracle && !sharing.is_empty()).then(|| {
        let (sharing, level) = (sharing.join(" and "), percent(verdict.level()));
        format!("The {sharing} share the error rate, so {level} intervals decide.")
    })
}

/// How many pooled tasks have more scored replicates under one arm than another, if any do.
fn uneven_tasks(table: &Table) -> Option<usize> {
    let uneven = table.by_task().filter(|(task, runs)| {
        let scored = |cell: &[Run]| cell.iter().filter(|run| run.score.is_some()).count();
        let mut counts = runs.chunk_by(|a, b| a.arm == b.arm).map(scored).filter(|&n| n > 0);
        task.pooled && counts.next().is_some_and(|first| counts.any(|other| other != first))
    });
    Some(uneven.count()).filter(|&tasks| tasks > 0)
}
