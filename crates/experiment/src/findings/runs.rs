//! What the run log says about the runs themselves: their faults, and how they ended.

use std::collections::{BTreeSet, HashMap};

use ctxlab_report::TextTable;
use ctxlab_runner::{Cause, FailureKind};
use ctxlab_stats::Guard;
use ctxlab_words::count;

use crate::evidence::{Evidence, InvalidReason, some};
use crate::ledger::{Endings, Ledger, Tally};

pub(crate) const NO_MODEL: &str = "No model answered. `baseline` is a simple searcher, and a model \
    may gain more from the same context, or less.";

/// Each kind of failure that has a guard: what a failed attempt did, and what to say if none did.
const FAULTS: [(FailureKind, Guard, &str, &str); 4] = [
    (
        FailureKind::PromptTruncated,
        Guard::PromptTruncated,
        "had a prompt too long for the model",
        "No prompt was cut or too long.",
    ),
    (
        FailureKind::NoFinalAnswer,
        Guard::NoFinalAnswer,
        "ended without an answer",
        "No run gave a tool call or silence in place of its answer.",
    ),
    (
        FailureKind::CannedOutput,
        Guard::CannedOutput,
        "got a stock text in place of an answer",
        "No answer was a fallback text.",
    ),
    (
        FailureKind::ToolBroken,
        Guard::ToolBroken,
        "met a tool that failed",
        "Each tool passed its probe, and none failed.",
    ),
];

impl Endings {
    fn report(&self, evidence: &mut Evidence) {
        // An arm may really answer "I don't know" throughout, so this is only reported.
        for (arm, answers) in &self.answers {
            let (all, same) =
                (answers.values().sum::<usize>(), answers.values().max().unwrap_or(&0));
            evidence.limits.extend((*same >= 5 && same * 2 > all).then(|| {
                format!(
                    "Under `{arm}`, {same} of {all} tasks got one identical answer. If it is a \
                     fallback text, list it in the model's `canned`."
                )
            }));
        }
        if self.forced > 0 {
            evidence.limits.push(format!(
                "{} answered only when asked once more without tools. With a higher `max_turns` \
                 or `window`, the scores may differ.",
                count(self.forced, "run")
            ));
        }
        evidence.limits.extend(self.dropped.iter().map(|(field, runs)| {
            format!("The server refused `{field}`, so {} went without it.", count(*runs, "run"))
        }));
        if !self.cut.is_empty() {
            let counts = self.cut.iter().map(|(arm, count)| format!("{count} under `{arm}`"));
            let counts = counts.collect::<Vec<_>>().join(", ");
            evidence.limits.push(format!(
                "{} reached `max_output_tokens` and got no further ({counts}).",
                count(self.cut.values().sum(), "answer")
            ));
        }
        let mut rows = vec![["Arm", "Cause", "Runs", "Counted as"].map(String::from).to_vec()];
        for ((arm, kind, cause), runs) in &self.failed {
            let counted = match cause {
                Cause::Arm => "the arm's result",
                Cause::Outage => "an outage",
                _ => "unknown",
            };
            rows.push(vec![arm.clone(), kind.to_string(), runs.to_string(), counted.into()]);
        }
        evidence.sections.extend((rows.len() > 1).then(|| TextTable {
            title: "Failed runs".into(),
            note: "An arm's own time-out, crash or giving up is graded on what it left, and is never \
                   run again. Any other failure has no score, and the same command runs it again."
                .into(),
            rows,
        }));
        let own = self.failed.iter().filter(|((.., cause), _)| *cause == Cause::Arm);
        let all = count(own.clone().map(|(_, runs)| runs).sum(), "run");
        let own: Vec<_> =
            own.map(|((arm, kind, _), runs)| format!("{runs} under `{arm}` ({kind})")).collect();
        evidence.findings.extend((!own.is_empty()).then(|| {
            let own = some(own.into_iter(), ", ");
            Guard::FailedRuns.fired(format!(
                "{all} failed by the arm's own doing, and what was left was graded: {own}."
            ))
        }));
    }
}

/// An arm none of whose runs ended on an answer or earned anything was never really tried.
fn never_answered(ledger: &Ledger) -> Vec<InvalidReason> {
    let Tally { endings, faults, .. } = &ledger.tally;
    let is_silent = |arm: &str| {
        let mut cells = ledger.cells.iter().filter(|cell| cell.arm == arm).peekable();
        !endings.answered.contains_key(arm)
            && cells.peek().is_some()
            && cells.all(|cell| cell.graded.as_ref().is_none_or(|(grade, _)| grade.score <= 0.0))
    };
    let void = |arm: Option<&str>| {
        let failed = endings.failed.iter().filter(|((own, kind, _), _)| {
            arm.is_none_or(|arm| arm == own) && *kind != FailureKind::Interrupted
        });
        let (&(_, kind, cause), _) = failed.max_by_key(|(_, runs)| **runs)?;
        let under = arm.map(|arm| format!(" under `{arm}`")).unwrap_or_default();
        let remedy = match cause {
            Cause::Arm => "mend that, and run the experiment into a new folder",
            _ => "mend that, and run the same command again",
        };
        Some(InvalidReason::new(
            format!("No run{under} answered ({kind}: {})", faults.get(&kind)?.1),
            remedy,
        ))
    };
    let spec = ledger.plan.spec();
    if endings.answered.is_empty() && spec.arm_names().into_iter().all(is_silent) {
        return Vec::from_iter(void(None));
    }
    let pairs = spec.deciding_pairs().filter_map(|(candidate, default)| {
        let silent = [candidate, default].into_iter().find(|arm| is_silent(&arm.name))?;
        Some(void(Some(&silent.name))?.of(&candidate.name))
    });
    pairs.collect()
}

pub(super) fn add(ledger: &Ledger, evidence: &mut Evidence) {
    let models = || ledger.plan.models.values();
    let (is_baseline, is_external) = (
        models().all(|model| model.capabilities().is_searcher),
        models().all(|model| !model.capabilities().uses_job_tools),
    );
    evidence.voids.extend(never_answered(ledger));
    let Tally { faults, withdrawn, calls, endings, digests, flaws, loop_versions, .. } =
        &ledger.tally;
    for (kind, guard, fault, clean) in FAULTS {
        let finding = match (faults.get(&kind), kind) {
            (Some((attempts, message)), _) => {
                let attempts = count(*attempts, "attempt");
                guard.fired(format!("{attempts} {fault}. For example: {message}."))
            }
            (None, FailureKind::CannedOutput) if !is_baseline && endings.is_monotone() => {
                let answers: usize = endings.answers.values().flat_map(HashMap::values).sum();
                let cause =
                    format!("All {answers} answers are identical, whatever the task or arm");
                evidence.voids.push(InvalidReason::new(
                    &cause,
                    "check that the model or agent really reads its task",
                ));
                guard.fired(format!("{cause}."))
            }
            (None, FailureKind::PromptTruncated) if is_baseline => {
                guard.not_applicable("The baseline has no window.")
            }
            (None, FailureKind::PromptTruncated | FailureKind::ToolBroken) if is_external => {
                guard.not_applicable("An external agent's prompts and tools are its own.")
            }
            (None, FailureKind::ToolBroken) if calls.is_empty() => {
                guard.not_applicable("No arm has tools.")
            }
            (None, _) => guard.passed(clean),
        };
        evidence.findings.push(finding);
    }
    let builds = digests.values().map(BTreeSet::len).max().unwrap_or(0);
    let is_mixed = builds > 1;
    if is_mixed {
        let remedy = "run the experiment again on one build";
        evidence.voids.push(InvalidReason::new(
            "An arm's runs come from different builds of its model",
            remedy,
        ));
    }
    evidence.limits.extend((!flaws.is_empty()).then(|| {
        let lines =
            some(flaws.iter().map(|flaw| format!("line {}: {}", flaw.line, flaw.problem)), "; ");
        format!(
            "`runs.jsonl` has {} that could not be used whole ({lines}).",
            count(flaws.len(), "line")
        )
    }));
    evidence.limits.extend(crate::earlier::mixed_runs(loop_versions));
    let replaced = ledger.cells.iter().filter(|cell| cell.replaced).count();
    evidence.findings.extend((replaced > 0).then(|| {
        Guard::StaleReuse.fired(format!(
            "{} changed or went missing in `runs.jsonl` after being graded. The advice allows for \
             any score that the replacements could have had.",
            count(replaced, "run")
        ))
    }));
    evidence.findings.push(match (*withdrawn, is_mixed) {
        (_, true) => Guard::StaleReuse
            .fired(format!("{builds} different builds of the model made the runs of one arm.")),
        (0, _) => Guard::StaleReuse.passed("Each run was made from the inputs that it stands for."),
        (rerun, _) => Guard::StaleReuse.fired(format!(
            "{} had to be made again, because a packet, prompt, model, setting or tool had changed.",
            count(rerun, "stored run")
        )),
    });
    if models().any(|model| model.capabilities().is_searcher) {
        evidence.limits.insert(0, NO_MODEL.into());
    }

    endings.report(evidence);
}
