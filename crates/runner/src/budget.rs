//! The limits that a driver was given, what has been spent against them, and what a run is expected
//! to spend.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use ctxlab_io::lock;

use crate::{Prices, Pricing, Spending, Usage};

/// An agent reports its cost only when a run ends. Until one has, its tokens are taken at the prices
/// of a small hosted model, so that only a run which is far beyond the limit is stopped.
const LOWEST_PRICES: Prices = Prices::new(1.0, 5.0);
/// The error of a sum of costs. A plan that costs exactly its limit fits.
const ROUNDING: f64 = 1e-9;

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
    /// The limit on tokens has no room for the next task's runs.
    MaxTokens,
    /// The limit on cost has no room for them, or was reached.
    MaxCost,
    /// The caller saw a run, and asked for no more.
    Halted,
}

/// The attempts of one arm that show what its runs take.
#[derive(Debug, Default)]
pub(crate) struct Samples {
    count: u32,
    spent: Spending,
    /// The sum of the squares of their tokens.
    squares: f64,
}

impl Samples {
    pub(crate) fn add(&mut self, spent: &Spending) {
        self.count += 1;
        self.spent += spent;
        self.squares += (spent.usage.total() as f64).powi(2);
    }
}

/// What one run is expected to take.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Expected {
    pub(crate) tokens: f64,
    pub(crate) cost: Option<f64>,
    /// The standard deviation of its tokens, over their mean.
    spread: f64,
}

impl Expected {
    /// The tokens and the money to set aside for it: its mean, and one standard deviation.
    pub(crate) fn reserve(self) -> [f64; 2] {
        [self.tokens, self.cost.unwrap_or(0.0)].map(|mean| mean * (1.0 + self.spread))
    }
}

/// Each model has an account.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    max_tokens: Option<u64>,
    pub(crate) max_cost: Option<f64>,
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

    /// Starts the count of one attempt, and returns its id.
    pub(crate) fn open(&self, account: usize) -> usize {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        lock(&self.books).open.insert(id, (account, Spending::default()));
        id
    }

    /// Reads or changes what an attempt in flight has spent.
    pub(crate) fn with_open<T>(&self, id: usize, work: impl FnOnce(&mut Spending) -> T) -> T {
        work(&mut lock(&self.books).open.entry(id).or_default().1)
    }

    /// Ends an attempt, whose final figures replace those that were counted on the way.
    pub(crate) fn close(&self, id: usize, spent: &Spending) {
        let mut books = lock(&self.books);
        if let Some((account, _)) = books.open.remove(&id) {
            books.accounts[account].1 += spent;
        }
    }

    pub(crate) fn has_limit(&self) -> bool {
        self.max_cost.is_some() || self.max_tokens.is_some()
    }

    pub(crate) fn halt(&self) {
        self.is_halted.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_signalled(&self) -> bool {
        self.stop.load(Ordering::SeqCst)
    }

    /// Why the runs in flight must stop. The limit on tokens lets them end.
    pub(crate) fn ending(&self) -> Option<Ending> {
        if self.is_signalled() {
            Some(Ending::Stopped)
        } else if self.is_halted.load(Ordering::SeqCst) {
            Some(Ending::Halted)
        } else {
            self.max_cost.is_some_and(|limit| self.least_cost() >= limit).then_some(Ending::MaxCost)
        }
    }

    /// Why no runs may start that would take these further tokens and this money.
    pub(crate) fn refusal(&self, [tokens, cost]: [f64; 2]) -> Option<Ending> {
        let is_over = |spent: f64, more: f64, limit: f64| {
            spent >= limit || spent + more > limit * (1.0 + ROUNDING)
        };
        let spent = || {
            let books = lock(&self.books);
            books.accounts.iter().map(|(_, spent)| spent.usage).sum::<Usage>().total() as f64
        };
        if self.max_tokens.is_some_and(|limit| is_over(spent(), tokens, limit as f64)) {
            Some(Ending::MaxTokens)
        } else if self.max_cost.is_some_and(|limit| is_over(self.least_cost(), cost, limit)) {
            Some(Ending::MaxCost)
        } else {
            None
        }
    }

    /// What one more run like `samples` would take; `None` if there are none.
    pub(crate) fn expect(&self, account: usize, samples: &Samples) -> Option<Expected> {
        let count = Some(f64::from(samples.count)).filter(|&count| count > 0.0)?;
        let tokens = samples.spent.usage.total() as f64 / count;
        let deviation = (samples.squares / count - tokens * tokens).max(0.0).sqrt();
        let (pricing, ended) = &lock(&self.books).accounts[account];
        let cost = pricing.cost(&samples.spent, ended).map(|cost| cost.amount / count);
        Some(Expected { tokens, cost, spread: deviation / tokens.max(1.0) })
    }

    /// The cost so far, runs in flight included; `None` if none of it can be priced.
    pub(crate) fn cost(&self) -> Option<f64> {
        self.cost_or(|_| None)
    }

    fn least_cost(&self) -> f64 {
        self.cost_or(|usage| Some(LOWEST_PRICES.cost(usage))).unwrap_or(0.0)
    }

    fn cost_or(&self, unpriced: impl Fn(Usage) -> Option<f64>) -> Option<f64> {
        let books = lock(&self.books);
        let costs = books.accounts.iter().enumerate().filter_map(|(account, (pricing, ended))| {
            let open = books.open.values().filter(|(of, _)| *of == account).map(|(_, run)| run);
            let mut all = ended.clone();
            open.for_each(|run| all += run);
            let priced = |spent| pricing.cost(spent, ended).map(|cost| cost.amount);
            // A run in flight may be using a model that has no price.
            priced(&all).or_else(|| {
                let guess = unpriced(all.usage).filter(|_| all.usage.total() > 0);
                priced(ended).into_iter().chain(guess).reduce(f64::max)
            })
        });
        costs.reduce(|sum, cost| sum + cost)
    }

    /// Whether there is a limit on cost that cannot see what this account has spent.
    pub(crate) fn cannot_price(&self, account: usize) -> bool {
        let (pricing, spent) = &lock(&self.books).accounts[account];
        self.max_cost.is_some() && pricing.cost(spent, spent).is_none()
    }
}
