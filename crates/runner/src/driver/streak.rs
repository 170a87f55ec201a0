//! Faults that show only across runs: one answer to every question, or a server that only fails.

use std::collections::HashSet;

use ctxlab_corpus::Corpus;

use crate::{Cause, Error, Failure, FailureKind, Model, Run, text};

/// After this many attempts in a row that the server or agent failed, the rest would too.
const MAX_FAILURES: usize = 20;

/// Fewer tasks than this may simply be hard, however many replicates they have.
const MIN_FAILED_TASKS: usize = 3;

/// Many fixes in a row may touch one file, so an answer that names a real file may be repeated
/// this many times as often, and without limit by a model that has given any other answer.
const LENIENCE: usize = 4;

pub(crate) struct Streak {
    model: String,
    /// How many tasks may share an answer; 0 for any number.
    limit: usize,
    answer: Option<blake3::Hash>,
    has_varied: bool,
    tasks: HashSet<String>,
    /// The labels of the runs that gave the current answer.
    runs: Vec<Run>,
    /// The labels and failures of the attempts in a row that did no work.
    failed: Vec<Run>,
    /// Some run of this model, now or earlier in the log, has answered or worked on its task.
    has_worked: bool,
}

impl Streak {
    pub(crate) fn new(model: &Model, has_worked: bool) -> Self {
        Self {
            model: model.name().to_owned(),
            // The baseline has no server to fall back on a template.
            limit: if model.capabilities().is_searcher {
                0
            } else {
                model.spec().same_answer_limit as usize
            },
            answer: None,
            has_varied: false,
            tasks: HashSet::new(),
            runs: Vec::new(),
            failed: Vec::new(),
            has_worked,
        }
    }

    /// Judges `run` beside those before it, and may fail it. Returns lines that set earlier
    /// runs aside, and the reason to halt.
    pub(crate) fn observe(
        &mut self,
        run: &mut Run,
        corpus: &Corpus,
        failed_before: bool,
    ) -> (Vec<Run>, Option<Error>) {
        if run.failure.is_some() {
            return self.count_failure(run, corpus, failed_before);
        }
        self.note_work();
        if self.limit == 0 {
            return (Vec::new(), None);
        }
        // An agent that says "Done." each time but edits different files is at work.
        let edits = run.edits.iter().flat_map(|e| [&*e.path, e.text.as_deref().unwrap_or("")]);
        let answer =
            Some(crate::text::hash(edits.chain(run.patch.as_deref()).chain([run.answer.trim()])));
        if answer != self.answer {
            self.has_varied = self.answer.is_some();
            self.answer = answer;
            self.tasks.clear();
            self.runs.clear();
        }
        self.tasks.insert(run.task.clone());
        let is_plausible = || {
            let is_early =
                self.has_varied || self.tasks.len() < self.limit.saturating_mul(LENIENCE);
            is_early && !text::files_named(&run.answer, corpus).is_empty()
        };
        if self.tasks.len() < self.limit || is_plausible() {
            self.runs.push(labels(run));
            return (Vec::new(), None);
        }
        let (tasks, answer) =
            (self.tasks.len(), text::excerpt(&ctxlab_io::secrets::remove(&run.answer), 120));
        let message = format!("{tasks} different tasks in a row got the answer {answer:?}");
        let mut withdrawn = std::mem::take(&mut self.runs);
        for run in withdrawn.iter_mut().chain([run]) {
            run.fail(Failure::new(FailureKind::CannedOutput, &message).because(Cause::Outage));
        }
        (withdrawn, Some(Error::CannedOutput { tasks, answer }))
    }

    fn count_failure(
        &mut self,
        run: &mut Run,
        corpus: &Corpus,
        failed_before: bool,
    ) -> (Vec<Run>, Option<Error>) {
        let is_idle = !shows_work(run, corpus);
        let Some(mut failure) = run.failure.clone() else { return (Vec::new(), None) };
        if failure.cause == Cause::Arm && !is_idle {
            self.note_work();
            return (Vec::new(), None);
        }
        let counts = match failure.kind {
            FailureKind::Server | FailureKind::Filtered => true,
            FailureKind::Agent | FailureKind::Timeout | FailureKind::NoFinalAnswer => {
                is_idle || failure.cause == Cause::Outage
            }
            _ => failure.cause == Cause::Arm,
        };
        if !counts {
            return (Vec::new(), None);
        }
        // A resume tries the failed runs one after another, and they must not halt it for good.
        if failed_before && self.has_worked && failure.cause != Cause::Outage {
            failure.cause = Cause::Unknown;
            run.fail(failure);
            return (Vec::new(), None);
        }
        self.failed.push(Run { failure: Some(failure.clone()), ..labels(run) });
        let tasks: HashSet<_> = self.failed.iter().map(|run| &run.task).collect();
        if self.failed.len() < MAX_FAILURES || tasks.len() < MIN_FAILED_TASKS {
            return (Vec::new(), None);
        }
        let problem = format!(
            "failed-runs: {} in a row, the last with: {}",
            self.failed.len(),
            failure.message
        );
        let halt = Error::unavailable(
            &self.model,
            problem,
            "repair it, then run the same command to resume",
        );
        // A failure that hits several arms alike is not caused by any of them.
        let is_shared = self.failed.iter().any(|other| other.arm != run.arm);
        let cause = if is_shared || !self.has_worked { Cause::Outage } else { Cause::Unknown };
        let failed = std::mem::take(&mut self.failed).into_iter();
        (failed.filter_map(|run| revised(run, cause)).collect(), Some(halt))
    }

    fn note_work(&mut self) {
        self.has_worked = true;
        self.failed.clear();
    }

    /// The lines to add once no run is left. If the model has never shown that it can work, its
    /// failures say nothing of the arms.
    pub(crate) fn finish(&mut self) -> Vec<Run> {
        let failed = std::mem::take(&mut self.failed).into_iter();
        let unproven = failed.filter(|run| !self.has_worked && run.is_result());
        unproven.filter_map(|run| revised(run, Cause::Outage)).collect()
    }
}

/// Whether a failed run got as far as working on its task.
fn shows_work(run: &Run, corpus: &Corpus) -> bool {
    let has_changes = run.patch.is_some() || !run.edits.is_empty();
    let has_replies = !run.steps.is_empty() || (run.usage.output > 0 && !run.usage.partial);
    has_changes || has_replies || !text::files_named(&run.answer, corpus).is_empty()
}

/// The line that gives a failed run another cause, if it needs one. An outage stays an outage.
fn revised(mut run: Run, cause: Cause) -> Option<Run> {
    let failure = run.failure.as_mut().filter(|f| ![cause, Cause::Outage].contains(&f.cause))?;
    run.revises = Some(std::mem::replace(&mut failure.cause, cause));
    Some(run)
}

/// A run's identity without its content or its tokens, which its own line already counts.
fn labels(run: &Run) -> Run {
    Run {
        version: run.version,
        task: run.task.clone(),
        arm: run.arm.clone(),
        replicate: run.replicate,
        key: run.key.clone(),
        plan: run.plan.clone(),
        model: run.model.clone(),
        digest: run.digest.clone(),
        seed: run.seed,
        started: run.started.clone(),
        ..Run::default()
    }
}
