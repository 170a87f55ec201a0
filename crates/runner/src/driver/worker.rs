//! One job in flight: its attempts, and their lines in the log.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, mpsc};

use ctxlab_io::Appender;
use ctxlab_io::lock;
use futures_util::FutureExt as _;

use super::GIVE_PRICES;
use super::streak::Streak;
use crate::budget::{Budget, Expected};
use crate::runtime::panicked;
use crate::{End, Ending, Error, Evidence, FailureKind, Job, Meter, Model, Run, Spending, Status};

pub(super) enum Event {
    Logged(Box<Run>),
    /// A job is over; with no status if it was stopped.
    Ended(Result<Option<Status>, Error>),
}

/// A job that has to be run.
pub(super) struct Work {
    pub(super) job: Job,
    pub(super) key: String,
    pub(super) account: usize,
    /// The log has a failure of it that may have been the arm's doing.
    pub(super) failed_before: bool,
    /// What its arm's runs have taken so far.
    pub(super) expected: Option<Expected>,
}

/// What the runs in flight share.
pub(super) struct Shared {
    /// The driver's own model, then those of single arms, as in the budget's accounts.
    pub(super) models: Vec<(Model, Mutex<Streak>)>,
    pub(super) plan: String,
    pub(super) appender: Arc<Appender>,
    pub(super) budget: Arc<Budget>,
    pub(super) events: mpsc::Sender<Event>,
}

impl Shared {
    pub(super) async fn work(self: Arc<Self>, work: Work) {
        let ended = AssertUnwindSafe(self.attempts(&work)).catch_unwind().await;
        // Once the driver hears of the end, nothing here may hold the log's lock or a tool.
        let events = self.events.clone();
        drop((self, work));
        let _ = events.send(Event::Ended(ended.unwrap_or_else(|_| Err(panicked()))));
    }

    async fn attempts(&self, work: &Work) -> Result<Option<Status>, Error> {
        let (job, (model, streak)) = (&work.job, &self.models[work.account]);
        let mut reruns = model.spec().reruns;
        loop {
            let meter = Meter::open(&self.budget, work.account);
            let (mut run, fatal) = model.attempt(job, &work.key, &meter).await;
            meter.close(&Spending::of(&run));
            run.plan.clone_from(&self.plan);
            let (tokens, seconds) = (run.usage.total(), run.seconds);
            tracing::debug!(?job, tokens, seconds, failure = ?run.failure, "an attempt has ended");
            let kind = run.failure.as_ref().map(|failure| failure.kind);
            if fatal.is_some() || kind == Some(FailureKind::Interrupted) {
                let has_overspent = work.expected.is_some_and(|it| tokens as f64 > it.reserve()[0]);
                if has_overspent && fatal.is_none() && self.budget.ending() == Some(Ending::MaxCost)
                {
                    let message = "the limit on cost stopped it, after more tokens than its arm's runs usually take";
                    run.fail(Evidence::new(End::Overspent, message).into());
                }
                if tokens > 0 {
                    self.record(run)?;
                }
                return fatal.map_or(Ok(None), Err);
            }
            let unpriced = self.unpriced(&run, work.account);
            let (status, is_result) = {
                // Held over the writes, so that a run is in the log before it is set aside.
                let mut streak = lock(streak);
                let (set_aside, halt) = streak.observe(&mut run, &job.corpus, work.failed_before);
                let ending = (run.status, run.is_result());
                std::iter::once(run).chain(set_aside).try_for_each(|run| self.record(run))?;
                halt.or(unpriced).map_or(Ok(ending), Err)?
            };
            // The same prompt would be cut again.
            if is_result || kind == Some(FailureKind::PromptTruncated) || reruns == 0 {
                return Ok(Some(status));
            }
            if self.budget.ending().is_some() {
                return Ok(None);
            }
            reruns -= 1;
        }
    }

    /// The error to halt with, if the limit on cost cannot see what `run` has spent.
    fn unpriced(&self, run: &Run, account: usize) -> Option<Error> {
        let (what, hint) = if run.usage.partial && run.reported_cost.is_none() {
            (run.is_answered() && self.budget.max_cost.is_some()).then_some((
                "reports neither its tokens nor its cost",
                "have it print Claude Code's or Codex's JSON, or run without a limit on cost",
            ))?
        } else {
            // An agent that was killed has had no chance to report.
            (run.is_answered() && self.budget.cannot_price(account))
                .then_some(("reported no cost, and used a model that has no prices", GIVE_PRICES))?
        };
        let problem = format!("the limit on cost cannot be kept: `{}` {what}", run.model);
        Some(Error::setting(problem, hint))
    }

    /// Written from the run's own task, so that it never waits while the next job is built.
    fn record(&self, run: Run) -> Result<(), Error> {
        self.appender.append(&run)?;
        let _ = self.events.send(Event::Logged(Box::new(run)));
        Ok(())
    }
}
