//! Feeds jobs to a model, a bounded number at a time, and logs each run as it ends.

mod streak;
mod worker;

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use ctxlab_io::lock;
use serde::Serialize;

use self::streak::Streak;
use self::worker::{Event, Shared, Work};
use crate::budget::{Budget, Expected};
use crate::log::State;
use crate::runtime::runtime;
use crate::{Ending, Error, Job, Model, Run, RunLog, Spending, Status, Usage};

/// How much a power cut can lose. A crash of the process loses nothing.
const SYNC_EVERY: Duration = Duration::from_secs(1);

const GIVE_PRICES: &str = "give the model `prices = { input = …, output = … }`, or limit tokens";

type Inspector<'a> = Box<dyn FnMut(&Run) -> ControlFlow<()> + 'a>;

/// Runs the jobs for which a log has no result yet.
///
/// Jobs in a row with one task and replicate are a *round*. A round starts only if the limits have
/// room for all of it, by what the arms' runs have taken so far, so that a stop leaves no task run
/// under one arm only.
#[must_use = "nothing starts until `run`"]
pub struct Driver<'a> {
    model: &'a Model,
    arm_models: Vec<(String, Model)>,
    log: &'a mut RunLog,
    plan: String,
    max_tokens: Option<u64>,
    max_cost: Option<f64>,
    stop: Arc<AtomicBool>,
    report: Box<dyn FnMut(&Progress) + 'a>,
    inspect: Inspector<'a>,
    progress: Progress,
}

/// How far a [`Driver`] has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Progress {
    /// Jobs answered now.
    pub answered: usize,
    /// Of those, the answers that reached the limit on output tokens.
    pub cut: usize,
    /// Jobs that failed now, after their reruns.
    pub failed: usize,
    /// Jobs for which the log had a result already.
    pub reused: usize,
    /// The tokens of the whole log, earlier parts included.
    pub spent: Usage,
    /// What they cost, as far as that can be priced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// The mean cost of a run, over the arms, once each of them has had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_per_run: Option<f64>,
    /// Why the driver stopped; meaningful once it has.
    pub ending: Ending,
}

impl Progress {
    /// Jobs that are settled, one way or another.
    pub fn done(&self) -> usize {
        self.answered + self.failed + self.reused
    }
}

impl<'a> Driver<'a> {
    /// A driver with no limit on spending.
    pub fn new(model: &'a Model, log: &'a mut RunLog) -> Self {
        Self {
            model,
            arm_models: Vec::new(),
            log,
            plan: String::new(),
            max_tokens: None,
            max_cost: None,
            stop: Arc::default(),
            report: Box::new(|_| ()),
            inspect: Box::new(|_| ControlFlow::Continue(())),
            progress: Progress::default(),
        }
    }

    /// Has `model` answer the jobs of `arm`, and prices that arm's runs by its spec. As many runs
    /// are in flight as the most cautious model allows, so that all arms meet the same load.
    pub fn arm_model(mut self, arm: impl Into<String>, model: &Model) -> Self {
        self.arm_models.push((arm.into(), model.clone()));
        self
    }

    /// Stamps each run with the plan's hash.
    pub fn plan(mut self, hash: impl Into<String>) -> Self {
        self.plan = hash.into();
        self
    }

    /// Starts no round that would take the log beyond this many tokens. A round that has begun ends.
    pub fn max_tokens(mut self, tokens: impl Into<Option<u64>>) -> Self {
        self.max_tokens = tokens.into();
        self
    }

    /// Starts no round that would take the log beyond this cost, and stops the runs in flight if
    /// they reach it nonetheless. It needs prices in each model's spec, or an agent that reports its cost.
    pub fn max_cost(mut self, cost: impl Into<Option<f64>>) -> Self {
        self.max_cost = cost.into();
        self
    }

    /// Stops when `flag` is set. Requests in flight are dropped; a back end's [`Meter`](crate::Meter)
    /// tells it to stop, and it is waited for.
    pub fn stop(mut self, flag: Arc<AtomicBool>) -> Self {
        self.stop = flag;
        self
    }

    /// Calls `report` on the caller's thread whenever a job is settled.
    pub fn progress(mut self, report: impl FnMut(&Progress) + 'a) -> Self {
        self.report = Box::new(report);
        self
    }

    /// Shows `inspect` each attempt, on the caller's thread, once it is in the log. If it breaks, no
    /// run starts and those in flight are stopped, with [`Ending::Halted`].
    pub fn inspect(mut self, inspect: impl FnMut(&Run) -> ControlFlow<()> + 'a) -> Self {
        self.inspect = Box::new(inspect);
        self
    }

    /// Runs `jobs` in order, drawing each on the caller's thread just before it is needed.
    /// Whatever the result, every run that ended is in the log.
    pub fn run<E: From<Error>>(
        mut self,
        jobs: impl IntoIterator<Item = Result<Job, E>>,
    ) -> Result<Progress, E> {
        let (events, inbox) = mpsc::channel();
        let shared = Arc::new(self.share(events));
        (self.progress.spent, self.progress.cost) = (self.log.spent(), shared.budget.cost());
        let mut flight =
            Flight { inbox, running: 0, synced: Instant::now(), halt: None, arms: Vec::new() };
        let fed = self.feed(jobs, &shared, &mut flight);
        self.settle(&shared, &mut flight, 0);
        let mut revisions = shared.models.iter().flat_map(|(_, streak)| lock(streak).finish());
        let revised = revisions.try_for_each(|run| self.log.append(&run));
        let synced = self.log.appender.sync();
        // A signal also kills the programs that were building or running a job.
        if self.stop.load(Ordering::SeqCst) {
            self.progress.ending = Ending::Stopped;
        } else {
            fed?;
            flight.halt.map_or(Ok(()), Err)?;
        }
        revised?;
        synced.map_err(Error::from)?;
        tracing::info!(progress = ?self.progress, "the runs have ended");
        Ok(self.progress)
    }

    /// The position in [`Shared::models`] of the model that answers for `arm`.
    fn account(&self, arm: &str) -> usize {
        self.arm_models.iter().rposition(|(name, _)| name == arm).map_or(0, |at| at + 1)
    }

    fn share(&self, events: mpsc::Sender<Event>) -> Shared {
        let models = || std::iter::once(self.model).chain(self.arm_models.iter().map(|(_, m)| m));
        let mut accounts: Vec<_> =
            models().map(|model| (model.spec().pricing(), Spending::default())).collect();
        for (arm, spent) in &self.log.spent {
            accounts[self.account(arm)].1 += spent;
        }
        let streak = |model| Mutex::new(Streak::new(model, self.log.has_result_of(model)));
        let budget = Budget::new(accounts, self.max_tokens, self.max_cost, Arc::clone(&self.stop));
        Shared {
            models: models().map(|model| (model.clone(), streak(model))).collect(),
            plan: self.plan.clone(),
            appender: Arc::clone(&self.log.appender),
            budget: Arc::new(budget),
            events,
        }
    }

    fn feed<E: From<Error>>(
        &mut self,
        jobs: impl IntoIterator<Item = Result<Job, E>>,
        shared: &Arc<Shared>,
        flight: &mut Flight,
    ) -> Result<(), E> {
        let mut probed = HashSet::new();
        let limits = self.arm_models.iter().map(|(_, model)| model.concurrency());
        let mut concurrency = limits.min().unwrap_or(usize::MAX);
        let mut jobs = jobs.into_iter().peekable();
        while let Some(first) = jobs.next().transpose()? {
            let is_partner =
                |job: &Job| (&job.task, job.replicate) == (&first.task, first.replicate);
            let partners =
                std::iter::from_fn(|| jobs.next_if(|job| job.as_ref().is_ok_and(is_partner)));
            let partners = partners.collect::<Result<Vec<_>, _>>()?;
            let mut round = Vec::new();
            for job in std::iter::once(first).chain(partners) {
                concurrency =
                    concurrency.min(shared.models[self.account(&job.arm)].0.concurrency());
                round.extend(self.due(job, shared, flight)?);
            }
            if !round.is_empty() {
                self.settle(shared, flight, concurrency - 1);
                if let Some(ending) = self.make_room(&round, shared, flight) {
                    self.progress.ending = shared.budget.ending().unwrap_or(ending);
                    break;
                }
            }
            for mut work in round {
                self.settle(shared, flight, concurrency - 1);
                if let Some(ending) = shared.budget.ending() {
                    self.progress.ending = ending;
                }
                if flight.halt.is_some() || self.progress.ending != Ending::Finished {
                    return Ok(());
                }
                if shared.models[work.account].0.capabilities().uses_job_tools {
                    probe(&work.job, &mut probed)?;
                }
                work.expected = self.expect(&work.job.arm, shared);
                runtime()?.spawn(Arc::clone(shared).work(work));
                flight.running += 1;
            }
            if flight.halt.is_some() || shared.budget.is_signalled() {
                break;
            }
        }
        Ok(())
    }

    /// The work for `job`, unless the log has its result.
    fn due(
        &mut self,
        job: Job,
        shared: &Shared,
        flight: &mut Flight,
    ) -> Result<Option<Work>, Error> {
        let account = self.account(&job.arm);
        let model = &shared.models[account].0;
        if self.max_cost.is_some() && !model.is_priced() {
            let problem = format!("a limit on cost needs prices, and `{}` has none", model.name());
            return Err(Error::setting(problem, GIVE_PRICES));
        }
        if !flight.arms.contains(&job.arm) {
            flight.arms.push(job.arm.clone());
        }
        let key = job.key(model);
        let logged = self.log.lookup(&job, &key);
        if logged == Some(State::Result) {
            self.progress.reused += 1;
            (self.report)(&self.progress);
            return Ok(None);
        }
        let failed_before = logged == Some(State::Doubtful);
        Ok(Some(Work { job, key, account, failed_before, expected: None }))
    }

    fn expect(&self, arm: &str, shared: &Shared) -> Option<Expected> {
        shared.budget.expect(self.account(arm), self.log.samples.get(arm)?)
    }

    /// Waits for runs in flight until the limits have room for `round`, or returns the limit that has
    /// none. A round of unknown size starts only when nothing else is running.
    fn make_room(
        &mut self,
        round: &[Work],
        shared: &Shared,
        flight: &mut Flight,
    ) -> Option<Ending> {
        while shared.budget.has_limit() {
            let expected: Vec<_> =
                round.iter().map(|work| self.expect(&work.job.arm, shared)).collect();
            let reserves = || expected.iter().flatten().map(|run| run.reserve());
            // Runs that share the last of the money could all be stopped, so they get twice as much.
            let times = if flight.running == 0 { 1.0 } else { 2.0 };
            let needed = [0, 1].map(|unit| {
                let largest = reserves().map(|run| run[unit]).fold(0.0, f64::max);
                times
                    * (reserves().map(|run| run[unit]).sum::<f64>()
                        + flight.running as f64 * largest)
            });
            let refusal = shared.budget.refusal(needed);
            if flight.running == 0 || refusal.is_none() && expected.iter().all(Option::is_some) {
                return refusal;
            }
            self.settle(shared, flight, flight.running - 1);
        }
        None
    }

    /// Takes in what has happened, waiting until at most `room` jobs are running.
    fn settle(&mut self, shared: &Shared, flight: &mut Flight, room: usize) {
        loop {
            let event = if flight.running > room {
                flight.inbox.recv().ok()
            } else {
                flight.inbox.try_recv().ok()
            };
            match event {
                None => return,
                Some(Event::Logged(run)) => {
                    self.log.note(&run);
                    self.progress.cut += usize::from(run.cut && run.is_answered());
                    self.progress.spent = self.log.spent();
                    self.progress.cost = shared.budget.cost();
                    let costs = flight.arms.iter().map(|arm| self.expect(arm, shared)?.cost);
                    self.progress.cost_per_run =
                        costs.sum::<Option<f64>>().map(|sum| sum / flight.arms.len() as f64);
                    if run.revises.is_none() && (self.inspect)(&run).is_break() {
                        shared.budget.halt();
                        self.progress.ending = Ending::Halted;
                    }
                }
                Some(Event::Ended(result)) => {
                    flight.running -= 1;
                    match result {
                        Ok(Some(Status::Answered)) => self.progress.answered += 1,
                        Ok(Some(_)) => self.progress.failed += 1,
                        Ok(None) if self.progress.ending == Ending::Finished => {
                            self.progress.ending =
                                shared.budget.ending().unwrap_or(Ending::MaxCost);
                        }
                        Ok(None) => {}
                        Err(error) => flight.halt = flight.halt.take().or(Some(error)),
                    }
                    (self.report)(&self.progress);
                }
            }
            if flight.synced.elapsed() >= SYNC_EVERY {
                let failed = self.log.appender.sync().err().map(Error::from);
                flight.halt = flight.halt.take().or(failed);
                flight.synced = Instant::now();
            }
        }
    }
}

/// Probes each tool once per corpus.
fn probe(job: &Job, probed: &mut HashSet<blake3::Hash>) -> Result<(), Error> {
    let corpus = job.corpus.hash();
    for tool in &job.tools {
        if probed.insert(crate::text::hash([&*tool.definition().fingerprint(), &*corpus])) {
            job.probe_one(&**tool)?;
        }
    }
    Ok(())
}

struct Flight {
    inbox: mpsc::Receiver<Event>,
    running: usize,
    /// The arms that have had a job.
    arms: Vec<String>,
    synced: Instant,
    /// The first error, which ends the driver once the other runs are in.
    halt: Option<Error>,
}
