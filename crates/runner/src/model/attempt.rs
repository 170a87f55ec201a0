//! One attempt at a job, from its start to the record that is logged.

use std::sync::Arc;
use std::time::Instant;

use ctxlab_sandbox::Error::{BadPath, Io, TooLarge};

use super::{Kind, Model};
use crate::action::{self, Action};
use crate::error::Fault;
use crate::runtime::panicked;
use crate::session::{Session, Speaker};
use crate::{
    Backend, Cause, Error, Failure, FailureKind, Job, Message, Meter, Request, Role, Run, Status,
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
        let mut result = self.answer(job, &mut run, meter).await;
        if matches!(result, Err(Fault::NoNativeTools)) {
            result = self.answer(job, &mut run, meter).await;
        }
        run.seconds = meter.elapsed(clock).as_micros() as f64 / 1e6;
        if run.drop_absurd_figures() {
            tracing::warn!(?job, "the reported tokens or cost cannot be true, and are not counted");
        }
        let outage = |message| Failure::new(FailureKind::Server, message).because(Cause::Outage);
        let (failure, fatal) = match result {
            Ok(()) => (self.canned(&run.answer), None),
            Err(_) if meter.was_stopped() => (Some(Failure::interrupted()), None),
            Err(Fault::Run(failure)) => (Some(failure), None),
            Err(Fault::Fatal(error)) => (Some(outage(error.to_string())), Some(error)),
            Err(Fault::NoNativeTools) => (Some(outage("tools were refused".into())), None),
        };
        match failure {
            Some(failure) => run.fail(failure),
            None => run.status = Status::Answered,
        }
        (run, fatal)
    }

    async fn answer(&self, job: &Job, run: &mut Run, meter: &Meter) -> Result<(), Fault> {
        let speaker = match &self.0.kind {
            Kind::Baseline => Speaker::baseline(job),
            Kind::Server(server) => Speaker::Server(server, server.lane()),
            Kind::External(backend) => return self.delegate(backend, job, run, meter).await,
        };
        let result = Session::new(self, job, speaker, run, meter).converse().await;
        let is_graded = match &result {
            Ok(()) => true,
            Err(fault) => matches!(fault, Fault::Run(failure) if failure.cause == Cause::Arm),
        };
        if is_graded && !run.edits.is_empty() {
            let (model, job, meter) = (self.clone(), job.clone(), meter.clone());
            let edits = run.edits.clone();
            let work = move || meter.untimed(|| crate::checkout::patch(&job, model.spec(), &edits));
            let ended = tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(panicked()));
            let patch = ended.map_err(|error| match error {
                // These errors come from the paths and texts that the model wrote, so they fail
                // only this run.
                Error::Sandbox(BadPath { .. } | TooLarge { .. } | Io(_)) => {
                    Fault::Run(Failure::from_report(format!("its edits cannot be kept: {error}")))
                }
                error => Fault::Fatal(error),
            })?;
            run.patch = Some(patch).filter(|patch| !patch.is_empty());
        }
        result
    }

    /// Has `backend` make the attempt, and fills the run in.
    async fn delegate(
        &self,
        backend: &Arc<dyn Backend>,
        job: &Job,
        run: &mut Run,
        meter: &Meter,
    ) -> Result<(), Fault> {
        let moved = (Arc::clone(backend), self.clone(), job.clone(), meter.clone());
        let work = move || {
            let (backend, model, job, meter) = moved;
            backend.answer(&Request::new(&job, model.spec(), meter))
        };
        let ended = tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(panicked()));
        let counted = meter.counted();
        (run.usage, run.models) = (counted.usage, counted.models);
        let outcome = ended.map_err(Fault::Fatal)?;

        let request = Request::new(job, self.spec(), meter.clone());
        if let Some(usage) = outcome.usage {
            run.usage = usage;
        } else if run.usage.total() == 0 && !outcome.is_outage() {
            run.usage = self.estimate(&request.prompt(), &outcome.answer);
        }
        if !outcome.models.is_empty() {
            run.models = outcome.models;
        }
        let (answer, thinking) = crate::thinking::split(&outcome.answer);
        run.transcript = outcome.transcript;
        if run.transcript.is_empty() {
            run.transcript = vec![
                Message::new(Role::System, job.preamble("[packet]")),
                Message::new(Role::User, &*job.question),
                Message { thinking, ..Message::new(Role::Assistant, &answer) },
            ];
        }
        run.seed = Some(request.seed());
        (run.calls, run.reported_cost) = (outcome.calls.max(1), outcome.reported_cost);
        (run.steps, run.edits, run.delivery) = (outcome.steps, outcome.edits, outcome.delivery);
        run.patch = outcome.patch.filter(|patch| !patch.is_empty());

        let lacking = match action::read(&answer, &[]) {
            Action::Answer(answer) => {
                run.answer = answer;
                None
            }
            Action::Silence if run.patch.is_some() || !run.edits.is_empty() => None,
            Action::Silence => Some("the agent printed no answer"),
            _ => Some("the agent printed a tool call, and no answer"),
        };
        let lacking = lacking.map(|what| Fault::run(FailureKind::NoFinalAnswer, Cause::Arm, what));
        outcome.failure.map(Fault::Run).or(lacking).map_or(Ok(()), Err)
    }
}
