//! The advice that a verdict leads with: the rule's, unless something voids the experiment.

use ctxlab_stats::{Advice, Design, Finding, Guard, Rule, Table, Verdict, Wording};

use super::scope::Scope;
use crate::error::Result;
use crate::evidence::Void;
use crate::plan::Plan;
use crate::spec::{ArmSpec, Kind};

/// How a folder's tables are judged.
pub(super) struct Judge<'a> {
    pub(super) plan: &'a Plan,
    pub(super) scope: &'a Scope<'a>,
    /// In a study of sections, which of them each run had.
    pub(super) design: Option<&'a Design>,
}

/// The verdict that leads.
pub(super) struct Headline {
    pub(super) stats: Verdict,
    /// Whether the plan ran to its end, or to where its sequential rule settled it.
    pub(super) complete: bool,
    /// Whether the rule's own conclusion was set aside. If so, no slice of the tasks may draw a
    /// conclusion either.
    pub(super) is_overruled: bool,
}

impl Judge<'_> {
    pub(super) fn headline(&self, table: &Table, voids: &[Void]) -> Result<Headline> {
        let (plan, scope, rule) =
            (self.plan, self.scope, self.plan.version.rule(self.plan.spec())?);
        let void_of = |candidate: Option<&String>| {
            let bears = |void: &&Void| {
                void.candidate.is_none()
                    || candidate.is_none()
                    || void.candidate.as_ref() == candidate
            };
            voids.iter().find(bears)
        };
        let mut stats = self.judge(&rule, table)?;
        // If the deciding candidate's comparison is void, the remaining candidates are judged
        // instead.
        let mut sound = rule.clone();
        sound.candidates.retain(|candidate| void_of(Some(candidate)).is_none());
        if stats.candidate.is_some()
            && void_of(stats.candidate.as_ref()).is_some()
            && !sound.candidates.is_empty()
        {
            stats = self.judge(&sound, table)?;
        }
        stats.harmful.retain(|candidate| void_of(Some(candidate)).is_none());
        stats.notes.extend(scope.notes());

        let (made, planned) = (table.rows().count(), plan.planned_runs());
        let whole_tasks = made == table.tasks().len() * plan.runs_per_task();
        let stopped_early = (stats.sequential.as_ref())
            .is_some_and(|look| whole_tasks && look.settled && look.tasks < look.planned);
        let complete = made >= planned || stopped_early;
        let void = void_of(stats.candidate.as_ref()).or(scope.obstacle().filter(|_| complete));
        if let Some(Void { cause, remedy, .. }) = void {
            stats.invalidate(cause, remedy);
        } else if !complete {
            let step = match plan.shard {
                Some(shard) => {
                    format!("this is shard {shard}, so join all shards with `ctxlab merge`")
                }
                None => {
                    "run it again to finish, with a higher limit if spending stopped it".to_owned()
                }
            };
            stats.withhold(&format!("Only {made} of the plan's {planned} runs are in; {step}."));
        } else if stopped_early {
            stats
                .notes
                .push(format!("The sequential rule stopped after {made} of {planned} runs."));
        } else if stats.advice == Advice::Undecided {
            let step = stats.tasks_needed.map(|needed| self.how_to_extend(needed));
            stats.sentence.extend(step);
        }
        Ok(Headline { stats, complete, is_overruled: void.is_some() || !complete })
    }

    fn judge(&self, rule: &Rule, table: &Table) -> Result<Verdict> {
        let (table, wording) = (self.scope.narrow(table), wording(self.plan));
        let judging = rule.judging(&table).planned(self.scope.tasks, self.scope.repos);
        let judging = self.design.into_iter().fold(judging, ctxlab_stats::Judging::parts);
        Ok(judging.wording(&wording).verdict()?)
    }

    /// The sentence that says how to get `needed` deciding tasks. The number for `--extend` can
    /// differ, because it counts every task of one file or one history.
    fn how_to_extend(&self, needed: usize) -> String {
        let (plan, histories) = (self.plan, self.plan.sourcing.mined.len());
        let limit =
            (needed * plan.tasks().len()).div_ceil(self.scope.tasks.max(1) * histories.max(1));
        let command =
            format!("repeat the command with `--extend {limit}`, which keeps the runs so far");
        let found = plan.tasks().len();
        match &plan.spec().tasks {
            tasks if tasks.file.is_some() && tasks.limit.is_none_or(|most| found < most) => {
                format!(" The task file has only {found}, so bring it up to {limit} and {command}.")
            }
            tasks if tasks.file.is_some() => format!(" With {limit} tasks in the file, {command}."),
            tasks if found < tasks.mining_limit() => {
                " No more tasks could be mined from the history.".into()
            }
            _ => format!(" To get them, {command}."),
        }
    }
}

/// Why a fired guard voids the experiment, and the remedy.
pub(super) fn void_by(finding: &Finding) -> Void {
    let remedy = match finding.name {
        Guard::NotDelivered => {
            "mend the arm so that its context reaches the agent, and run the same command again"
        }
        Guard::ControlContaminated => {
            "take that context out of the other arm's reach, and run the same command again"
        }
        _ => "mend that, and run into a new folder",
    };
    Void::new(&finding.detail, remedy)
}

/// The words for the verdict's sentence, such as the agent's name and "the skill", as far as the
/// plan shows them.
fn wording(plan: &Plan) -> Wording {
    let (spec, mut wording) = (plan.spec(), Wording::default());
    if plan.tasks().iter().all(|task| task.test.is_some()) {
        wording = wording.success("fixes", "bugs");
    }
    let Some((agent, _)) =
        spec.model.agent().filter(|_| spec.arms.iter().all(|arm| arm.model.is_empty()))
    else {
        return wording;
    };
    wording = wording.subject(match agent {
        "claude-code" => "Claude Code",
        "codex" => "Codex",
        "opencode" => "OpenCode",
        other => other,
    });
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
            ([Kind::Notes], Some(file)) if notes.len() == 1 => wording.arm(&arm.name, file),
            ([Kind::Notes], None) if notes.len() == 1 => {
                wording.arm(&arm.name, "the repository's notes")
            }
            _ => wording,
        };
    }
    wording
}
