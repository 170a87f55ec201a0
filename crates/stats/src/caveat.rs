//! What weakens a verdict's advice without changing it.

use serde::{Deserialize, Serialize};

use crate::paired::Analysis;
use crate::{Gate, Measure, RuleKind, Table, Verdict, math};

/// Something that weakens the advice, and so belongs beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Caveat {
    /// Every run has this score.
    SameScore(f64),
    /// This default is too near the top score to be beaten by the bar.
    NoRoom(String),
    /// The oracle picks this candidate for every task.
    OnePick(String),
    /// This arm was run on only so many tasks, and is therefore no candidate.
    StrayArm(String, usize),
    /// Some tasks are [left out](crate::LeftOut::tasks).
    TasksLeftOut,
    /// Some runs are [left out](crate::LeftOut::runs).
    RunsLeftOut,
    /// There are no token counts for the cost limit to apply to.
    TokensUnchecked,
    /// Against this default, the candidate costs so many times the money, which the rule does not
    /// weigh.
    MoneyOverLimit(String, f64),
}

/// The caveats that follow from the verdict's figures.
pub(crate) fn of(analysis: &Analysis<'_>, verdict: &Verdict) -> Vec<Caveat> {
    let Verdict { rule, left_out, arm_means, gate, .. } = verdict;
    let asks_for_gain = rule.kind != RuleKind::Saving;
    let crowded = rule.defaults.iter().find(|&default| {
        let has_room = arm_means.get(default).is_none_or(|&mean| analysis.has_room(mean));
        asks_for_gain && verdict.parts.is_empty() && !has_room
    });
    let only_pick = gate.as_ref().filter(|gate| gate.picks.len() > 1).and_then(|gate| {
        rule.candidates.iter().find(|&arm| gate.picks.values().all(|pick| pick == arm))
    });
    let lacks_tokens = match gate {
        Some(gate) => gate.tokens.is_none(),
        None => verdict.decisive().any(|c| c.ratios.tokens.is_none()),
    };
    let caveats = [
        crowded.cloned().map(Caveat::NoRoom),
        only_pick.cloned().map(Caveat::OnePick),
        (!left_out.tasks.is_empty()).then_some(Caveat::TasksLeftOut),
        (left_out.runs > 0).then_some(Caveat::RunsLeftOut),
        (asks_for_gain && lacks_tokens).then_some(Caveat::TokensUnchecked),
        unweighed_money(analysis.table, verdict),
    ];
    caveats.into_iter().flatten().collect()
}

fn unweighed_money(table: &Table, verdict: &Verdict) -> Option<Caveat> {
    let rule = &verdict.rule;
    let (baseline, ratio) = if let Some(gate) = &verdict.gate {
        let costs =
            rule.defaults.iter().filter_map(|arm| Some((arm, *verdict.arm_costs.get(arm)?)));
        let (cheapest, cost) = costs.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|c| c.1 > 0.0)?;
        (cheapest, oracle_cost(table, gate)? / cost)
    } else {
        let ratios = verdict
            .decisive()
            .filter_map(|c| Some((&c.baseline, c.ratios.cost.as_ref()?.estimate)));
        ratios.max_by(|a, b| a.1.total_cmp(&b.1))?
    };
    let is_weighed = verdict.is_stopped_by_tokens()
        || (rule.kind, verdict.measure()) == (RuleKind::Saving, Measure::Cost);
    (ratio > rule.cost_limit + math::TIE && !is_weighed)
        .then(|| Caveat::MoneyOverLimit(baseline.clone(), ratio))
}

/// The mean over tasks of what a run of the oracle's pick costs.
fn oracle_cost(table: &Table, gate: &Gate) -> Option<f64> {
    math::mean(table.by_task().filter_map(|(task, runs)| {
        let pick = gate.picks.get(&task.id)?;
        let picked = runs.iter().filter(|run| table.arms[run.arm] == *pick && run.score.is_some());
        math::mean(picked.filter_map(|run| run.cost))
    }))
}
