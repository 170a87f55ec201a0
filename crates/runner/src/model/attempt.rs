//! One attempt at a job, from its start to the record that is logged.

use std::time::Instant;

use ctxlab_sandbox::Error::{BadPath, Io, TooLarge};

use super::Model;
use crate::action::{self, Action};
use crate::runtime::panicked;
use crate::{
    Cause, End, Error, Evidence, Failure, Job, Message, Meter, Outcome, Request, Role, Run, Status,
    UpstreamError, UpstreamKind,
};

impl Model {
    /// The record of a run that starts now.
    pub(crate) fn begin(&self, job: &Job, key: &str) -> Run {
        Run {
            version: Run::VERSION,
            task: job.task.clone(),
            arm: job.arm.clone(),
            replicate: job.replicate,
            key: key.to_owned(),
            conditions: job.conditions.clone(),
            model: self.name().to_owned(),
            digest: self.digest().map(str::to_owned),
            started: format!("{:.3}", jiff::Timestamp::now()),
            ..Run::default()
        }
    }

    /// Makes one attempt at `job`. The error, if any, would stop every other job too.
    pub(crate) async fn attempt(
        &self,
        job: &Job,
        key: &str,
        meter: &Meter,
    ) -> (Run, Option<Error>) {
        let (clock, mut run) = (Instant::now(), self.begin(job, key));
        let moved = (self.clone(), job.clone(), meter.clone());
        let work = move || moved.0.answer(&moved.1, moved.2);
        let ended = tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(panicked()));
        let counted = meter.counted();
        (run.usage, run.models) = (counted.usage, counted.models);
        if self.capabilities().uses_job_tools {
            run.tools = job.tools.iter().map(|tool| tool.definition().name.clone()).collect();
        }
        let result = ended.map(|outcome| record(outcome, &mut run));
        run.seconds = meter.elapsed(clock).as_micros() as f64 / 1e6;
        if run.drop_absurd_figures() {
            tracing::warn!(?job, "the reported tokens or cost cannot be true, and are not counted");
        }
        let (failure, fatal) = match result {
            Ok(None) => (self.canned(&run.answer), None),
            _ if meter.was_stopped() => (Some(Evidence::interrupted().into()), None),
            Ok(failure) => (failure, None),
            Err(error) => {
                let refusal = UpstreamError::new(UpstreamKind::Unavailable, &error.problem());
                (Some(Evidence::of_request(refusal).into()), Some(error))
            }
        };
        match failure {
            Some(failure) => run.fail(failure),
            None => run.status = Status::Answered,
        }
        (run, fatal)
    }

    fn answer(&self, job: &Job, meter: Meter) -> Result<Outcome, Error> {
        let mut request = Request::new(job, self.spec(), meter);
        request.counter = &*self.0.counter;
        let mut outcome = self.0.backend.answer(&request)?;
        if self.capabilities().uses_job_tools {
            self.add_patch(&mut outcome, job, request.meter())?;
        } else {
            fill_in(&mut outcome, &request);
        }
        Ok(outcome)
    }

    /// Gives an outcome that will be graded the patch for what the job's tools edited.
    fn add_patch(&self, outcome: &mut Outcome, job: &Job, meter: &Meter) -> Result<(), Error> {
        let is_graded = outcome.failure.as_ref().is_none_or(|failure| failure.cause == Cause::Arm);
        if !is_graded || outcome.edits.is_empty() {
            return Ok(());
        }
        match meter.untimed(|| crate::checkout::patch(job, self.spec(), &outcome.edits)) {
            Ok(patch) => outcome.patch = Some(patch),
            // These errors come from the paths and texts that the model wrote, so they fail only
            // this run.
            Err(error @ Error::Sandbox(BadPath { .. } | TooLarge { .. } | Io(_))) => {
                let message = format!("its edits cannot be kept: {error}");
                outcome.failure = Some(Evidence::of_report(&message).after_work(true).into());
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// Completes what an agent left, and takes the answer out of what it said.
fn fill_in(outcome: &mut Outcome, request: &Request<'_>) {
    let is_uncounted = outcome.usage.is_none() && request.meter().counted().usage.total() == 0;
    let is_outage = outcome.failure.as_ref().is_some_and(|failure| failure.cause == Cause::Outage);
    if is_uncounted && !is_outage {
        outcome.usage = Some(request.estimate(&outcome.answer));
    }
    let (answer, thinking) = crate::thinking::split(&std::mem::take(&mut outcome.answer));
    if outcome.transcript.is_empty() {
        outcome.transcript = vec![
            Message::new(Role::System, request.preamble("[packet]")),
            Message::new(Role::User, request.question()),
            Message { thinking, ..Message::new(Role::Assistant, &answer) },
        ];
    }
    outcome.seed.get_or_insert(request.seed());
    outcome.calls = outcome.calls.max(1);

    let has_patch = outcome.patch.as_ref().is_some_and(|patch| !patch.is_empty());
    let lacking = match action::read(&answer, &[]) {
        Action::Answer(answer) => return outcome.answer = answer,
        Action::Silence if has_patch || !outcome.edits.is_empty() => return,
        Action::Silence => "the agent printed no answer",
        _ => "the agent printed a tool call, and no answer",
    };
    outcome.failure.get_or_insert_with(|| Evidence::new(End::NoAnswer, lacking).into());
}

/// Moves `outcome` into `run`, and returns its failure.
fn record(outcome: Outcome, run: &mut Run) -> Option<Failure> {
    run.usage = outcome.usage.unwrap_or(run.usage);
    if !outcome.models.is_empty() {
        run.models = outcome.models;
    }
    (run.answer, run.transcript, run.steps) = (outcome.answer, outcome.transcript, outcome.steps);
    (run.calls, run.retries) = (outcome.calls, outcome.retried.len() as u32);
    // Whatever refuses a request before the model has its say takes no draw from the run.
    let mut retried = outcome.retried.into_iter().map(Evidence::of_request);
    run.redrawn = retried.any(|evidence| evidence.cause() == Cause::Unknown);
    (run.seed, run.dropped) = (outcome.seed, outcome.dropped);
    (run.forced, run.cut) = (outcome.forced, outcome.cut);
    (run.reported_cost, run.delivery) = (outcome.reported_cost, outcome.delivery);
    (run.edits, run.patch) = (outcome.edits, outcome.patch.filter(|patch| !patch.is_empty()));
    outcome.failure
}
