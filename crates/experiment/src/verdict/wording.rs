//! What the verdict's sentence needs to know of the plan.

use ctxlab_report::Wording;

use super::scope::Scope;
use crate::plan::Plan;
use crate::spec::{ArmSpec, Kind};

/// The sentence that says how to get `needed` deciding tasks. The number for `--extend` can
/// differ, because it counts every task of one file or one history.
pub(super) fn how_to_extend(plan: &Plan, scope: &Scope<'_>, needed: usize) -> String {
    let histories = plan.sourcing.mined.len();
    let limit = (needed * plan.tasks().len()).div_ceil(scope.tasks.max(1) * histories.max(1));
    let command =
        format!("repeat the command with `--extend {limit}`, which keeps the runs so far");
    let found = plan.tasks().len();
    match &plan.spec().tasks {
        tasks if tasks.file.is_some() && tasks.limit.is_none_or(|most| found < most) => {
            format!("The task file has only {found}, so bring it up to {limit} and {command}.")
        }
        tasks if tasks.file.is_some() => format!("With {limit} tasks in the file, {command}."),
        tasks if found < tasks.mining_limit() => {
            "No more tasks could be mined from the history.".into()
        }
        _ => format!("To get them, {command}."),
    }
}

/// The words for the verdict's sentence, such as the agent's name and "the skill", as far as the
/// plan shows them.
pub(super) fn wording(plan: &Plan) -> Wording {
    let (spec, mut wording) = (plan.spec(), Wording::default());
    if plan.tasks().iter().all(|task| task.test.is_some()) {
        wording = wording.success("fixes", "bugs");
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
