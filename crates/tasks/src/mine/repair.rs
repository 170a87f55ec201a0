//! Repair tasks from a git history: fixes whose own tests fail before them and pass after them.

mod progress;
mod proof;
mod question;
mod setups;
mod validate;

use std::collections::{HashMap, HashSet};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use ctxlab_sandbox::Sandbox;
use ctxlab_suites::Tester;

pub use self::progress::{Progress, Step};
use super::{Dropped, Filters, Funnel, Mined, Miner, Purpose};
use crate::error::{Error, Result};
use crate::plant::Reporter;
use crate::task::Task;
use question::Tickets;
use validate::{Rejected, Validation, Validator};

/// The number of tasks to stop at if the miner has no limit, since each costs four test runs.
const DEFAULT_LIMIT: usize = 40;
/// With fewer tasks than this, a mining of fixes alone tries other changes too.
const DEFAULT_WIDEN_BELOW: usize = 10;
/// After this many fixes in a row whose tests cannot run, older ones are not tried.
const PATIENCE: usize = 8;
/// After this many, with none that ran, the cause is told, since each further try may take minutes.
const DOUBT: usize = 2;
/// About how long one core takes for a task, before a mining has a pace of its own.
const USUAL_PACE: Duration = Duration::from_secs(30);
/// Progress is reported this often while dependencies are being installed.
const TICK: Duration = Duration::from_secs(10);

/// Mines tasks that are graded by the tests of their fix.
///
/// Each fix is validated once, and the result is cached. Mining again therefore resumes, and gives
/// the same tasks.
#[derive(Clone, Debug)]
#[must_use]
pub struct RepairMiner {
    miner: Miner,
    tester: Tester,
    test: Option<Vec<String>>,
    setup: Option<Vec<Vec<String>>>,
    timeout: Duration,
    jobs: usize,
    cache: PathBuf,
    fresh: bool,
    tickets: Option<Tickets>,
    known: Vec<Task>,
    stop: Arc<AtomicBool>,
}

impl RepairMiner {
    /// Validates in `sandbox` the changes that `miner` finds, newest first, until its limit is
    /// reached. The default limit is 40, and the filters have their defaults for repair tasks.
    pub fn new(miner: Miner, sandbox: Sandbox) -> Self {
        Self {
            miner: Miner { purpose: Purpose::Repair, ..miner },
            tester: Tester::new(sandbox),
            test: None,
            setup: None,
            timeout: Duration::from_mins(5),
            jobs: std::thread::available_parallelism().map_or(1, NonZero::get),
            cache: ctxlab_io::cache_dir(),
            fresh: false,
            tickets: None,
            known: Vec::new(),
            stop: Arc::default(),
        }
    }

    /// Runs tests with this command in place of a detected one. The word `{files}` stands for the
    /// test files of a fix, and `{junit}` for a file or folder in which to write JUnit XML.
    pub fn test(self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { test: Some(command.into_iter().map(Into::into).collect()), ..self }
    }

    /// Adds a set-up command. With any, none is detected.
    pub fn setup(mut self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.setup.get_or_insert_default().push(command.into_iter().map(Into::into).collect());
        self
    }

    /// Kills a test run after this long. The default is five minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Validates this many fixes at once. The default is one for each core.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: jobs.max(1), ..self }
    }

    /// Keeps results under this folder, and not in ctxlab's cache folder.
    pub fn cache(self, dir: impl Into<PathBuf>) -> Self {
        Self { cache: dir.into(), ..self }
    }

    /// Validates every fix again, whatever the cache holds.
    pub fn fresh(self, fresh: bool) -> Self {
        Self { fresh, ..self }
    }

    /// Has `reporter` rewrite each question that is no issue as a user's ticket. It sees neither the
    /// fix nor what was said of its code. Its tickets are cached under its `name`.
    pub fn reporter(self, name: &str, reporter: impl Reporter + Send + Sync + 'static) -> Self {
        Self { tickets: Some(Tickets { name: name.into(), reporter: Arc::new(reporter) }), ..self }
    }

    /// Starts with `tasks`, which an earlier mining of this history gave. They stay as they are.
    pub fn keeping(self, tasks: impl IntoIterator<Item = Task>) -> Self {
        Self { known: tasks.into_iter().collect(), ..self }
    }

    /// Once `flag` is set, mining fails with [`Error::Stopped`], which has the tasks so far.
    pub fn stop(self, flag: Arc<AtomicBool>) -> Self {
        Self { tester: self.tester.stop(Arc::clone(&flag)), stop: flag, ..self }
    }

    /// Mines, and tells `progress` of each fix that came with tests. The repository is not changed.
    ///
    /// Too few tasks are an [`Error::CannotRunTests`] if no test could be run at all, and otherwise
    /// an [`Error::TooLittleHistory`].
    pub fn mine(&self, progress: impl FnMut(&Progress)) -> Result<Mined> {
        self.mine_where(|_| true, progress)
    }

    /// Like [`Self::mine`], but a fix that is not `usable` is dropped before its tests are run.
    pub fn mine_where(
        &self,
        usable: impl FnMut(&Task) -> bool,
        progress: impl FnMut(&Progress),
    ) -> Result<Mined> {
        let Miner { path, filters, limit, at_least, .. } = &self.miner;
        if filters.freeze.is_some() {
            let problem = "a repair task is asked at its fix's parent, and cannot be frozen";
            return Err(ctxlab_io::Error::invalid("`freeze`", None, problem, "leave it out").into());
        }
        let limit = if *limit == usize::MAX { DEFAULT_LIMIT } else { *limit };
        let validator = Validator::new(self);
        let mut sifter = Sifter {
            repair: self,
            validator: &validator,
            limit,
            usable,
            progress,
            verdicts: (self.known.iter())
                .map(|task| (task.id.clone(), (0, Ok(task.clone().into()))))
                .collect(),
            started: Instant::now(),
            proved: 0,
        };
        let narrow = Filters { widen_below: Some(0), ..filters.clone() };
        let mut mined = sifter.sift(narrow.clone(), &HashSet::new())?;
        let enough = filters.widen_below.unwrap_or(DEFAULT_WIDEN_BELOW).min(limit);
        let is_hopeless =
            mined.tasks.is_empty() && mined.funnel.dropped.contains_key(&Dropped::NotTried);
        if mined.tasks.len() < enough && filters.fixes_only == Some(true) && !is_hopeless {
            let fixes = mined.tasks.iter().map(|task| task.id.clone()).collect();
            sifter.limit = enough;
            let wider = sifter.sift(Filters { fixes_only: Some(false), ..narrow }, &fixes)?;
            if wider.tasks.len() > mined.tasks.len() {
                mined = Mined { funnel: Funnel { widened: true, ..wider.funnel }, ..wider };
            }
        }
        let needed = (*at_least).min(limit);
        if mined.tasks.len() < needed {
            let (path, funnel) = (path.clone(), mined.funnel);
            return Err(match sifter.obstacle() {
                Some(Rejected { why, detail, cause, .. }) => {
                    Error::CannotRunTests { path, why, detail, cause, funnel: funnel.into() }
                }
                None => Error::TooLittleHistory { path, needed, funnel },
            });
        }
        Ok(mined)
    }
}

/// A mining under way.
struct Sifter<'a, U, P> {
    repair: &'a RepairMiner,
    validator: &'a Validator<'a>,
    limit: usize,
    usable: U,
    progress: P,
    /// By task id, with the order in which each was taken up.
    verdicts: HashMap<String, (usize, Validation)>,
    started: Instant,
    /// The tasks that this mining has proved itself, from which it estimates the time for the rest.
    proved: u32,
}

impl<U: FnMut(&Task) -> bool, P: FnMut(&Progress)> Sifter<'_, U, P> {
    /// Mines under `filters`. The tasks called `preferred` are taken before any other.
    fn sift(&mut self, filters: Filters, preferred: &HashSet<String>) -> Result<Mined> {
        let miner = Miner { filters, limit: usize::MAX, at_least: 0, ..self.repair.miner.clone() };
        let mut mined = miner.mine()?;
        question::put_in_order(&miner.path, &mined.head, &mut mined.tasks)?;
        let mut candidates = self.repair.known.clone();
        let is_new = |task: &Task| self.repair.known.iter().all(|known| known.id != task.id);
        candidates.extend(mined.tasks.drain(..).filter(is_new));
        let mut order: Vec<&Task> = candidates.iter().collect();
        order.sort_by_key(|task| !preferred.contains(&task.id));
        self.tell(Step::Found { candidates: order.len() }, 0);
        let settled = self.validate(&order)?;
        let taken: HashSet<&str> = order[..settled].iter().map(|task| task.id.as_str()).collect();
        let mut untried = 0;
        for task in &candidates {
            match self.verdicts.get(&task.id).filter(|_| taken.contains(task.id.as_str())) {
                Some((_, Ok(task))) => mined.tasks.push(Task::clone(task)),
                Some((_, Err(rejected))) => mined.funnel.count(rejected.why),
                None => untried += 1,
            }
        }
        let why = if mined.tasks.len() < self.limit && !self.repair.stop.load(Ordering::SeqCst) {
            Dropped::NotTried
        } else {
            Dropped::OverLimit
        };
        (0..untried).for_each(|_| mined.funnel.count(why));
        mined.funnel.kept = mined.tasks.len();
        if self.repair.stop.load(Ordering::SeqCst) {
            return Err(Error::Stopped(mined.into()));
        }
        Ok(mined)
    }

    /// Validates `order` from its start, several at once, and gives how many of them count. That
    /// number depends on the verdicts alone, and not on which thread finished first.
    fn validate(&mut self, order: &[&Task]) -> Result<usize> {
        let (validator, (sender, results)) = (self.validator, mpsc::channel());
        let (mut started, mut running, mut found) = (0, 0, 0);
        let (mut settled, mut kept, mut obstacles) = (0, 0, 0);
        std::thread::scope(|scope| {
            while settled < order.len() && kept < self.limit && obstacles < PATIENCE {
                if self.repair.stop.load(Ordering::SeqCst) {
                    return Ok(started);
                }
                if let Some((_, verdict)) =
                    self.verdicts.get(&order[settled].id).filter(|_| settled < started)
                {
                    match verdict {
                        Ok(_) => (kept, obstacles) = (kept + 1, 0),
                        Err(rejected) if rejected.is_obstacle() => {
                            obstacles += 1;
                            if obstacles == DOUBT && settled + 1 < order.len() {
                                self.tell_obstacle();
                            }
                        }
                        Err(rejected) if rejected.why.needs_a_run() => obstacles = 0,
                        Err(_) => {}
                    }
                    settled += 1;
                } else if started < order.len()
                    && running < self.repair.jobs
                    && found + running < self.limit
                {
                    let (at, task, sender) = (started, order[started], sender.clone());
                    if let Some((_, verdict)) = self.verdicts.get(&task.id) {
                        found += usize::from(verdict.is_ok());
                    } else if (self.usable)(task) {
                        scope.spawn(move || {
                            let verdict =
                                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                                    validator.verdict(task)
                                }));
                            // The receiver lives longer than the scope.
                            let _ = sender.send((at, verdict));
                        });
                        running += 1;
                    } else {
                        self.verdicts.insert(task.id.clone(), (at, Err(Dropped::Unusable.into())));
                    }
                    started += 1;
                } else if let Ok((at, result)) = results.recv_timeout(TICK) {
                    let (verdict, cached) =
                        match result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                            Err(error)
                                if error.is_interrupted()
                                    && self.repair.stop.load(Ordering::SeqCst) =>
                            {
                                continue;
                            }
                            result => result?,
                        };
                    running -= 1;
                    found += usize::from(verdict.is_ok());
                    self.proved += u32::from(verdict.is_ok() && !cached);
                    self.tell_of(order[at], &verdict, cached, found);
                    self.verdicts.insert(order[at].id.clone(), (at, verdict));
                } else {
                    let longest = validator.installing().values().copied().min_by_key(|it| it.1);
                    if let Some((manager, since)) = longest {
                        self.tell(Step::Installing { manager, elapsed: since.elapsed() }, found);
                    }
                }
            }
            Ok(settled)
        })
    }

    fn tell_of(&mut self, task: &Task, verdict: &Validation, cached: bool, kept: usize) {
        let rejected = verdict.as_ref().err();
        let (dropped, detail) = rejected.map(|own| (own.why, &own.detail)).unzip();
        if dropped != Some(Dropped::NoTests) {
            tracing::info!(task = task.id, ?dropped, detail, cached, "validated a fix");
            self.tell(Step::Validated { task: task.id.clone(), dropped }, kept);
        }
    }

    fn tell_obstacle(&mut self) {
        if let Some(Rejected { why, detail, cause, .. }) = self.obstacle() {
            let problem =
                format!("no test has run yet, and older fixes are being tried: {why}: {detail}");
            self.tell(Step::Blocked { problem, hint: cause.hint() }, 0);
        }
    }

    fn tell(&mut self, step: Step, kept: usize) {
        let wanted = self.limit;
        let usual = USUAL_PACE / self.repair.jobs.min(wanted).max(1) as u32;
        // The usual pace counts as a few tasks, so that the first set-up does not stand for every task.
        let each = (self.started.elapsed() + usual * 5) / (self.proved + 5);
        let left = each.saturating_mul(wanted.saturating_sub(kept) as u32);
        (self.progress)(&Progress { step, kept, wanted, left });
    }

    /// Why the newest fix's tests could not be run, if that is so for every fix that has tests.
    fn obstacle(&self) -> Option<Rejected> {
        let ran = |(_, verdict): &(usize, Validation)| {
            verdict.as_ref().err().is_none_or(|own| own.why.needs_a_run())
        };
        let rejected = self
            .verdicts
            .iter()
            .filter_map(|(id, (at, verdict))| Some((at, id, verdict.as_ref().err()?)));
        let newest =
            rejected.filter(|(.., own)| own.is_obstacle()).min_by_key(|&(at, id, _)| (at, id))?;
        (!self.verdicts.values().any(ran)).then(|| newest.2.clone())
    }
}

impl Dropped {
    /// Whether a fix can only be dropped for this reason once its tests have run.
    fn needs_a_run(self) -> bool {
        matches!(self, Self::FailsAfterFix | Self::PassesBeforeFix | Self::Flaky | Self::Vague)
    }
}
