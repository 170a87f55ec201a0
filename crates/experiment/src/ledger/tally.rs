//! What the run log adds up to, gathered in the ledger's one pass over it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ctxlab_runner::{Cause, FailureKind, Flaw, Run, Spending, Status, Usage};
use ctxlab_stats::Guard;
use serde::{Deserialize, Serialize};

use crate::limits::Bill;
use crate::plan::Plan;
use crate::why::CommandTally;

/// Totals over the log. The first three cover every attempt, superseded ones too.
#[derive(Default)]
pub(crate) struct Tally {
    /// How often each fault came up, with the message that sorts first. That choice does not depend
    /// on the order of the log.
    pub(crate) faults: BTreeMap<FailureKind, (usize, String)>,
    /// Cells whose answer was replaced by a run of other inputs.
    pub(crate) withdrawn: usize,
    /// By arm.
    pub(crate) spending: BTreeMap<String, Spending>,
    /// The same without the runs that were reused.
    pub(crate) paid: BTreeMap<String, Spending>,
    /// By arm: the tokens and the money that its reranker took.
    pub(crate) reranking: BTreeMap<String, (Usage, Option<f64>)>,
    /// What the judges spent, replaced grades included.
    pub(crate) judging: Vec<Bill>,
    /// By arm and tool.
    pub(crate) calls: BTreeMap<(String, String), ToolUse>,
    /// Lines that could not be read, or whose figures are absurd.
    pub(crate) flaws: Vec<Flaw>,
    /// By arm.
    pub(crate) delivered: BTreeMap<String, Delivered>,
    pub(crate) endings: Endings,
    pub(crate) commands: CommandTally,
    /// The standing runs that ctxlab's own tool loop made, by their lines' version.
    pub(crate) loop_versions: BTreeMap<u32, usize>,
    /// By arm: the builds of the model that its standing runs came from.
    pub(crate) digests: BTreeMap<String, BTreeSet<String>>,
}

/// How often one arm's runs called one tool.
#[derive(Clone, Copy, Default)]
pub(crate) struct ToolUse {
    pub(crate) calls: usize,
    /// Calls that ended in an error message to the model.
    pub(crate) refused: usize,
    /// Runs that made any.
    pub(crate) runs: usize,
}

/// What reached one arm's model, and what the model made use of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Delivered {
    pub(crate) runs: usize,
    /// The runs whose requests were seen.
    pub(crate) proven: usize,
    /// For each note, skill and server, the runs whose requests held it.
    pub(crate) seen: BTreeMap<String, usize>,
    /// For each tool and skill, how often it was used, and in how many runs.
    pub(crate) uses: BTreeMap<String, usize>,
    pub(crate) runs_using: BTreeMap<String, usize>,
    /// For each server of its set-up, the runs in which that did not start.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) unavailable: BTreeMap<String, usize>,
    /// The runs with each fault.
    #[serde(skip)]
    pub(crate) faults: BTreeMap<(Guard, String), usize>,
}

/// Each way in which `run` did not get its treatment: the guard, and a clause that says how.
pub(crate) fn delivery_faults(run: &Run, plan: &Plan) -> impl Iterator<Item = (Guard, String)> {
    // A `command:` agent's permissions are its author's choice, but for the tools under test.
    let is_named = plan.model(&run.arm).capabilities().is_managed;
    // A set-up's own permissions are what its arm tests.
    let is_meant = plan.spec().arms.iter().any(|arm| arm.name == run.arm && arm.is_config());
    let counts = move |tool: &&String| {
        !is_meant && (is_named || tool.starts_with("mcp__") || tool.eq_ignore_ascii_case("skill"))
    };
    run.delivery.iter().flat_map(move |delivery| {
        let missing =
            delivery.missing.iter().map(|name| format!("`{name}` never reached the model"));
        let denied = delivery
            .denied
            .iter()
            .filter(counts)
            .map(|name| format!("a call to `{name}` was denied"));
        let leaked = delivery.leaked.iter().map(|name| format!("`{name}` reached the model"));
        let undelivered = missing.chain(denied).map(|fault| (Guard::NotDelivered, fault));
        undelivered.chain(leaked.map(|fault| (Guard::ControlContaminated, fault)))
    })
}

/// How the standing runs ended.
#[derive(Default)]
pub(crate) struct Endings {
    /// Per arm, kind of fault and cause: the runs that stayed failed.
    pub(crate) failed: BTreeMap<(String, FailureKind, Cause), usize>,
    /// Per arm: the runs that ended on an answer.
    pub(crate) answered: BTreeMap<String, usize>,
    /// Per arm: how many tasks got each answer in their first replicate.
    pub(crate) answers: BTreeMap<String, HashMap<blake3::Hash, usize>>,
    /// Whether any answer came with a change to the files.
    has_edits: bool,
    pub(crate) forced: usize,
    /// For each optional field that a server refused, the runs that went without it.
    pub(crate) dropped: BTreeMap<String, usize>,
    /// Per arm: the answers that ran out of tokens.
    pub(crate) cut: BTreeMap<String, usize>,
}

impl Tally {
    /// Adds a line of the log to the totals. `counts` is true if the line is the standing run of a
    /// cell of `plan`.
    pub(super) fn add(&mut self, plan: &Plan, run: &Run, counts: bool) {
        let (spent, paid) = (Spending::of(run), self.paid.entry(run.arm.clone()).or_default());
        *self.spending.entry(run.arm.clone()).or_default() += &spent;
        if run.reused_from.is_none() {
            *paid += &spent;
        }
        self.withdrawn += usize::from(run.status == Status::Withdrawn && run.delivery.is_none());
        if let Some(failure) = run.failure.as_ref().filter(|_| run.revises.is_none()) {
            let message = failure.message.clone()
                + &failure.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
            let (count, shown) = self.faults.entry(failure.kind).or_insert((0, message.clone()));
            *count += 1;
            *shown = message.min(shown.clone());
        }
        if counts {
            self.add_calls(run, !plan.model(&run.arm).capabilities().uses_job_tools);
            self.endings.add(run);
            if run.is_result() {
                self.commands.add(run);
            }
            if plan.model(&run.arm).capabilities().uses_job_tools {
                *self.loop_versions.entry(run.version).or_default() += 1;
            }
            self.add_delivery(run, plan);
            self.digests.entry(run.arm.clone()).or_default().extend(run.digest.clone());
        }
    }

    fn add_delivery(&mut self, run: &Run, plan: &Plan) {
        let Some(delivery) = &run.delivery else { return };
        let arm = self.delivered.entry(run.arm.clone()).or_default();
        arm.runs += 1;
        arm.proven += usize::from(delivery.proven);
        for name in &delivery.unavailable {
            *arm.unavailable.entry(name.clone()).or_default() += 1;
        }
        for name in &delivery.seen {
            *arm.seen.entry(name.clone()).or_default() += 1;
        }
        for (name, &times) in delivery.uses.iter().filter(|(_, times)| **times > 0) {
            *arm.uses.entry(name.clone()).or_default() += times as usize;
            *arm.runs_using.entry(name.clone()).or_default() += 1;
        }
        for fault in delivery_faults(run, plan) {
            *arm.faults.entry(fault).or_default() += 1;
        }
    }

    fn add_calls(&mut self, run: &Run, is_external: bool) {
        // An external agent's tools are known only from its calls.
        let own = run.steps.iter().filter(|_| is_external);
        for tool in run.tools.iter().chain(own.map(|step| &step.tool)).collect::<BTreeSet<_>>() {
            let steps = || run.steps.iter().filter(|step| step.tool == *tool);
            let tally = self.calls.entry((run.arm.clone(), tool.clone())).or_default();
            tally.calls += steps().count();
            tally.refused += steps().filter(|step| step.error).count();
            tally.runs += usize::from(steps().next().is_some());
        }
    }
}

impl Endings {
    /// Whether five or more tasks all got one answer under every arm, and no run changed a file.
    pub(crate) fn is_monotone(&self) -> bool {
        let different: BTreeSet<_> =
            self.answers.values().flat_map(HashMap::keys).map(blake3::Hash::as_bytes).collect();
        different.len() == 1
            && !self.has_edits
            && self.answers.values().flat_map(HashMap::values).any(|&tasks| tasks >= 5)
    }

    fn add(&mut self, run: &Run) {
        for field in &run.dropped {
            *self.dropped.entry(field.clone()).or_default() += 1;
        }
        if let Some(failure) = &run.failure {
            *self.failed.entry((run.arm.clone(), failure.kind, failure.cause)).or_default() += 1;
        } else {
            *self.answered.entry(run.arm.clone()).or_default() += 1;
            self.forced += usize::from(run.forced);
            if run.cut {
                *self.cut.entry(run.arm.clone()).or_default() += 1;
            }
            if !run.edits.is_empty() || run.patch.is_some() {
                self.has_edits = true;
            } else if run.replicate == 1 {
                let answers = self.answers.entry(run.arm.clone()).or_default();
                *answers.entry(blake3::hash(run.answer.as_bytes())).or_default() += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_excuse_for_every_failure_is_no_stock_answer_beside_a_patch() {
        let (mut endings, mut run) = (Endings::default(), Run::default());
        (run.replicate, run.answer) = (1, "I could not find it.".into());
        (0..5).for_each(|_| endings.add(&run));
        assert!(endings.is_monotone());
        run.patch = Some("+mended".into());
        endings.add(&run);
        assert!(!endings.is_monotone());
    }
}
