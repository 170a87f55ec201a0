//! Spending as it happens, against the limits that a driver was given.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::runtime::lock;
use crate::{Prices, Pricing, Spending, Usage};

/// An agent reports its cost only when a run ends. Until one has, the limit on cost takes its tokens
/// at these prices, which are meant to be too high.
const CAUTIOUS: Prices = Prices::new(15.0, 75.0);

/// How a [`Backend`](crate::Backend) reports one run's tokens as it goes, and learns that the run
/// must stop. Cheap to clone, and usable from any thread. The default never asks for a stop.
#[derive(Clone, Debug, Default)]
pub struct Meter {
    budget: Arc<Budget>,
    id: usize,
    has_asked_to_stop: Arc<AtomicBool>,
    untimed: Arc<Mutex<Duration>>,
}

impl Meter {
    /// Counts one reply of `model`, which is empty if its name is not known.
    pub fn add(&self, model: &str, usage: Usage) {
        if usage.is_plausible() {
            lock(&self.budget.books).open.entry(self.id).or_default().1.add_tokens(model, usage);
        }
    }

    /// Whether the run must stop: on a signal, at the limit on cost, or at the caller's word. A run
    /// that fails after this was true is an outage, and its tokens count.
    pub fn should_stop(&self) -> bool {
        if self.budget.is_stopped() || self.budget.is_over_cost() {
            self.has_asked_to_stop.store(true, Ordering::SeqCst);
        }
        self.has_asked_to_stop.load(Ordering::SeqCst)
    }

    /// Replaces all that was counted, for an agent whose output is read again from its start.
    pub fn set(&self, usage: Usage, models: BTreeMap<String, Usage>) {
        if usage.is_plausible() {
            let spending = Spending::unreported(usage, models);
            lock(&self.budget.books).open.entry(self.id).or_default().1 = spending;
        }
    }

    /// Does work that is no part of the run's time. The first checkout of a task fills caches, and
    /// would otherwise slow the arm that goes first.
    pub(crate) fn untimed<T>(&self, work: impl FnOnce() -> T) -> T {
        let (started, result) = (Instant::now(), work());
        self.discount(started.elapsed());
        result
    }

    /// Takes `time` out of the run's own.
    pub fn discount(&self, time: Duration) {
        *lock(&self.untimed) += time;
    }

    /// The run's own time since it `started`.
    pub(crate) fn elapsed(&self, started: Instant) -> Duration {
        started.elapsed().saturating_sub(*lock(&self.untimed))
    }

    pub(crate) fn counted(&self) -> Spending {
        lock(&self.budget.books).open.get(&self.id).map(|(_, run)| run.clone()).unwrap_or_default()
    }

    /// Whether the run may have failed only because it was stopped.
    pub(crate) fn was_stopped(&self) -> bool {
        self.has_asked_to_stop.load(Ordering::SeqCst) || self.budget.stop.load(Ordering::SeqCst)
    }

    /// Returns once the driver's stop flag is set.
    pub async fn signalled(&self) {
        while !self.budget.stop.load(Ordering::SeqCst) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Ends the attempt, whose final figures replace those that were counted on the way.
    pub(crate) fn close(&self, spent: &Spending) {
        let mut books = lock(&self.budget.books);
        if let Some((account, _)) = books.open.remove(&self.id) {
            books.accounts[account].1 += spent;
        }
    }
}

/// Why a [`Driver`](crate::Driver) stopped. After any of these the same jobs can be resumed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Ending {
    /// No job is left.
    #[default]
    Finished,
    /// The stop flag was set.
    Stopped,
    /// The limit on tokens was reached.
    MaxTokens,
    /// The limit on cost was reached.
    MaxCost,
    /// The caller saw a run, and asked for no more.
    Halted,
}

/// The limits, and what has been spent against them. Each model has an account.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    max_tokens: Option<u64>,
    max_cost: Option<f64>,
    stop: Arc<AtomicBool>,
    is_halted: AtomicBool,
    next_id: AtomicUsize,
    books: Mutex<Books>,
}

#[derive(Debug, Default)]
struct Books {
    /// The attempts that have ended.
    accounts: Vec<(Pricing, Spending)>,
    /// The attempts in flight, each with the position of its account.
    open: HashMap<usize, (usize, Spending)>,
}

impl Budget {
    pub(crate) fn new(
        accounts: Vec<(Pricing, Spending)>,
        max_tokens: Option<u64>,
        max_cost: Option<f64>,
        stop: Arc<AtomicBool>,
    ) -> Self {
        let books = Mutex::new(Books { accounts, open: HashMap::new() });
        Self { max_tokens, max_cost, stop, books, ..Self::default() }
    }

    /// A meter for one attempt.
    pub(crate) fn open(self: &Arc<Self>, account: usize) -> Meter {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        lock(&self.books).open.insert(id, (account, Spending::default()));
        Meter { budget: Arc::clone(self), id, ..Meter::default() }
    }

    pub(crate) fn has_cost_limit(&self) -> bool {
        self.max_cost.is_some()
    }

    pub(crate) fn halt(&self) {
        self.is_halted.store(true, Ordering::SeqCst);
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::SeqCst) || self.is_halted.load(Ordering::SeqCst)
    }

    /// Why no further attempt may start.
    pub(crate) fn ending(&self) -> Option<Ending> {
        let tokens = || {
            let books = lock(&self.books);
            books.accounts.iter().map(|(_, spent)| spent.usage.total()).fold(0, u64::saturating_add)
        };
        if self.stop.load(Ordering::SeqCst) {
            Some(Ending::Stopped)
        } else if self.is_halted.load(Ordering::SeqCst) {
            Some(Ending::Halted)
        } else if self.max_tokens.is_some_and(|limit| tokens() >= limit) {
            Some(Ending::MaxTokens)
        } else {
            self.is_over_cost().then_some(Ending::MaxCost)
        }
    }

    fn is_over_cost(&self) -> bool {
        let most = || self.cost_or(|usage| Some(CAUTIOUS.cost(usage))).unwrap_or(0.0);
        self.max_cost.is_some_and(|limit| most() >= limit)
    }

    /// The cost so far, runs in flight included; `None` if none of it can be priced.
    pub(crate) fn cost(&self) -> Option<f64> {
        self.cost_or(|_| None)
    }

    fn cost_or(&self, unpriced: impl Fn(Usage) -> Option<f64>) -> Option<f64> {
        let books = lock(&self.books);
        let costs = books.accounts.iter().enumerate().filter_map(|(account, (pricing, ended))| {
            let open = books.open.values().filter(|(of, _)| *of == account).map(|(_, run)| run);
            let mut all = ended.clone();
            open.for_each(|run| all += run);
            // A run in flight may be using a model that has no price.
            let known = pricing.cost(&all, ended).or_else(|| pricing.cost(ended, ended));
            let known = known.map(|cost| cost.amount);
            let is_blind = all.usage.total() > 0 && pricing.cost(&all, ended).is_none();
            unpriced(all.usage).filter(|_| is_blind).or(known)
        });
        costs.reduce(|sum, cost| sum + cost)
    }

    /// Whether there is a limit on cost that cannot see what this account has spent.
    pub(crate) fn cannot_price(&self, account: usize) -> bool {
        let books = lock(&self.books);
        let (pricing, spent) = &books.accounts[account];
        self.max_cost.is_some() && pricing.cost(spent, spent).is_none()
    }
}
