//! What the verdict's sentence needs to know of the plan.

use ctxlab_report::{Supply, Wording};
use ctxlab_tasks::Dropped;

use super::scope::Scope;
use crate::plan::{Mined, Plan};
use crate::spec::{ArmSpec, Kind};

/// Whether there are more tasks. A limit on tasks counts every task of one file or one history, also
/// those outside the decision.
fn supply(plan: &Plan, scope: &Scope<'_>) -> Supply {
    let (found, tasks) = (plan.tasks().len(), &plan.spec().tasks);
    let factor = found as f64 / (scope.tasks.max(1) * plan.sourcing.mined.len().max(1)) as f64;
    match &tasks.file {
        Some(_) if tasks.limit.is_none_or(|most| found < most) => Supply::WholeFile(factor),
        None if plan
            .sourcing
            .mined
            .iter()
            .all(|mined| mined.funnel.kept < tasks.mining_limit()) =>
        {
            Supply::WholeHistory
        }
        // Only the mining of repair tasks counts the candidates that it leaves untried.
        None if plan.tasks().iter().all(|task| task.test.is_some()) => {
            let most = plan.sourcing.mined.iter().map(|Mined { funnel, .. }| {
                funnel.kept + funnel.dropped.get(&Dropped::OverLimit).unwrap_or(&0)
            });
            Supply::More(factor, most.max().unwrap_or(0))
        }
        _ => Supply::More(factor, usize::MAX),
    }
}

/// The words for the verdict's sentence, such as the agent's name and "the skill", as far as the
/// plan shows them.
pub(super) fn wording(plan: &Plan, scope: &Scope<'_>) -> Wording {
    let (spec, mut wording) = (plan.spec(), Wording::default().supply(supply(plan, scope)));
    if plan.tasks().iter().all(|task| task.test.is_some()) {
        wording = wording.success("Bugs fixed", "fixes", "bugs");
    }
    let Some(agent) = ctxlab_agents::profile(&spec.model)
        .filter(|_| spec.arms.iter().all(|arm| arm.model.is_empty()))
    else {
        return wording;
    };
    wording = wording.subject(agent.title);
    let is_plain =
        |arm: &ArmSpec| arm.add.is_empty() && arm.withhold.is_empty() && arm.instructions.is_none();
    let notes: Vec<_> = spec.arms.iter().filter(|arm| arm.notes_file().is_some()).collect();
    for arm in spec.arms.iter().filter(|arm| is_plain(arm)) {
        wording = match (&arm.kinds().unwrap_or_default()[..], &arm.file) {
            ([], _) if !arm.mcp.is_empty() && arm.skills.is_empty() && spec.arms.len() == 2 => {
                wording.arm(&arm.name, "the MCP server")
            }
            ([], _) if !arm.skills.is_empty() && arm.mcp.is_empty() && spec.arms.len() == 2 => {
                wording.arm(&arm.name, "the skill")
            }
            _ if !(arm.mcp.is_empty() && arm.skills.is_empty()) => wording,
            ([], _) if spec.rule.defaults == [&*arm.name] => wording.arm(&arm.name, ""),
            ([Kind::Notes], _) if notes.len() == 1 && arm.is_config() => {
                wording.arm(&arm.name, "the repository's set-up")
            }
            ([Kind::Notes], Some(file)) if notes.len() == 1 => wording.arm(&arm.name, file),
            ([Kind::Notes], None) if notes.len() == 1 => {
                wording.arm(&arm.name, "the repository's notes")
            }
            _ => wording,
        };
    }
    wording
}
