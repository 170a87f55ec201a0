//! The advice that a verdict leads with: the rule's, unless something voids the experiment.

use std::collections::HashSet;

use ctxlab_report::Explained;
use ctxlab_stats::{Advice, Design, Finding, Guard, Reason, Rule, Table, Verdict};

use super::scope::Scope;
use super::wording::wording;
use crate::error::Result;
use crate::evidence::InvalidReason;
use crate::plan::Plan;

/// How a folder's tables are judged.
pub(super) struct Judge<'a> {
    pub(super) plan: &'a Plan,
    pub(super) scope: &'a Scope<'a>,
    /// In a study of sections, which of them each run had.
    pub(super) design: Option<&'a Design>,
    pub(super) checks: &'a [ctxlab_stats::CheckRuns<'a>],
    /// Whether the work has stopped, and does not only pause for a look.
    pub(super) has_stopped: bool,
}

/// The verdict that leads.
pub(super) struct Headline {
    pub(super) stats: Explained,
    /// Whether the plan ran to its end, or to where its sequential rule settled it.
    pub(super) complete: bool,
    /// Why the rule's own conclusion was set aside, if it was.
    overruling: Option<(Reason, InvalidReason)>,
}

impl Headline {
    /// Explains a verdict on a slice of the tasks or under another grading. It draws no conclusion if
    /// the headline may not.
    pub(super) fn beside(&self, verdict: Verdict) -> Explained {
        let mut explained = Explained::from(verdict);
        if let Some((reason, InvalidReason { cause, remedy, .. })) = &self.overruling {
            explained.overrule(reason.clone(), cause, remedy);
        }
        explained
    }
}

impl Judge<'_> {
    pub(super) fn headline(&self, table: &Table, voids: &[InvalidReason]) -> Result<Headline> {
        let (plan, scope, rule) =
            (self.plan, self.scope, self.plan.version.rule(self.plan.spec())?);
        let void_of = |candidate: Option<&String>| {
            let bears = |void: &&InvalidReason| {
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
        let mut stats = Explained::new(stats, &wording(plan, scope));
        stats.notes.extend(scope.notes());

        let (made, planned) = (table.rows().count(), plan.planned_runs());
        let whole_tasks = made == table.tasks().len() * plan.runs_per_task();
        let look = stats.sequential.as_ref().filter(|_| made < planned && plan.shard.is_none());
        let lacks_little = made + plan.runs_per_task() > table.tasks().len() * plan.runs_per_task();
        let is_cut_short =
            lacks_little && look.is_some_and(|look| look.is_stop() || look.tasks == look.planned);
        let is_decided = !matches!(stats.advice, Advice::Undecided | Advice::Invalid)
            || stats.reasons.contains(&Reason::NeededRule);
        let stopped_early =
            is_decided && (whole_tasks || is_cut_short) && look.is_some_and(|look| look.settled);
        let complete = made >= planned || stopped_early;
        let void =
            void_of(stats.candidate.as_ref()).or(scope.obstacle.as_ref().filter(|_| complete));
        let unfinished = || {
            let step = match plan.shard {
                Some(shard) => format!("this is shard {shard}, so merge all the shards"),
                None => "run it again to finish, with a higher limit if spending stopped it".into(),
            };
            InvalidReason::new(format!("Only {made} of the plan's {planned} runs are in"), step)
        };
        let overruling = (void.map(|void| (Reason::Invalidated, void.clone())))
            .or_else(|| (!complete && !is_cut_short).then(|| (Reason::Unfinished, unfinished())));
        if let Some((reason, InvalidReason { cause, remedy, .. })) = &overruling {
            stats.overrule(reason.clone(), cause, remedy);
        } else if stopped_early {
            stats
                .notes
                .push(format!("The sequential rule stopped after {made} of {planned} runs."));
        }
        Ok(Headline { stats, complete, overruling })
    }

    fn judge(&self, rule: &Rule, table: &Table) -> Result<Verdict> {
        let (plan, narrowed) = (self.plan, self.scope.narrow(table));
        let tasks = narrowed.tasks().iter().filter(|task| task.pooled).count();
        let with_notes = plan.spec().arms.iter().filter(|arm| arm.notes_file().is_some());
        let with_notes: Vec<&str> = with_notes.map(|arm| &*arm.name).collect();
        let judge = |stops: &[usize]| {
            let judging = rule.judging(&narrowed).planned(self.scope.tasks, self.scope.repos);
            self.design
                .into_iter()
                .fold(
                    judging.stops(stops).checks(self.checks, &with_notes),
                    ctxlab_stats::Judging::parts,
                )
                .verdict()
        };
        let verdict = judge(&plan.stops)?;
        // Only the first tasks of the seeded order are a fair sample, which some shards' are not.
        let is_first_part = || {
            let begun: HashSet<&str> = table.tasks().iter().map(|task| &*task.id).collect();
            plan.shard.is_none()
                && plan.run_order().iter().take(begun.len()).all(|task| begun.contains(&*task.id))
        };
        let is_open = verdict.sequential.as_ref().is_some_and(|look| !look.settled);
        if is_open && self.has_stopped && plan.stops.last() < Some(&tasks) && is_first_part() {
            return Ok(judge(&[&plan.stops[..], &[tasks]].concat())?);
        }
        Ok(verdict)
    }
}

/// Why a fired guard voids the experiment, and the remedy.
pub(super) fn void_by(finding: &Finding) -> InvalidReason {
    let remedy = match finding.name {
        Guard::NotDelivered => {
            "mend the arm so that its context reaches the agent, and run the same command again"
        }
        Guard::ControlContaminated => {
            "take that context out of the other arm's reach, and run the same command again"
        }
        _ => "mend that, and run into a new folder",
    };
    InvalidReason::new(&finding.detail, remedy)
}
