//! One run's spending and time, as they happen.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ctxlab_io::lock;

use crate::budget::Budget;
use crate::{Spending, Usage};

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
    /// A meter for one attempt, whose spending goes to this account.
    pub(crate) fn open(budget: &Arc<Budget>, account: usize) -> Self {
        Self { budget: Arc::clone(budget), id: budget.open(account), ..Self::default() }
    }

    /// Counts one reply of `model`, which is empty if its name is not known.
    pub fn add(&self, model: &str, usage: Usage) {
        if usage.is_plausible() {
            self.budget.with_open(self.id, |spent| spent.add_tokens(model, usage));
        }
    }

    /// Whether the run must stop: on a signal, at the limit on cost, or at the caller's word. A run
    /// that fails after this was true was interrupted, and its tokens count.
    pub fn should_stop(&self) -> bool {
        if self.budget.ending().is_some() {
            self.has_asked_to_stop.store(true, Ordering::SeqCst);
        }
        self.has_asked_to_stop.load(Ordering::SeqCst)
    }

    /// Replaces all that was counted, for an agent whose output is read again from its start.
    pub fn set(&self, usage: Usage, models: BTreeMap<String, Usage>) {
        if usage.is_plausible() {
            self.budget.with_open(self.id, |spent| *spent = Spending::unreported(usage, models));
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
        self.budget.with_open(self.id, |spent| spent.clone())
    }

    /// Whether the run may have failed only because it was stopped.
    pub(crate) fn was_stopped(&self) -> bool {
        self.has_asked_to_stop.load(Ordering::SeqCst) || self.budget.is_signalled()
    }

    /// Returns once the driver's stop flag is set.
    pub async fn signalled(&self) {
        while !self.budget.is_signalled() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Ends the attempt, whose final figures replace those that were counted on the way.
    pub(crate) fn close(&self, spent: &Spending) {
        self.budget.close(self.id, spent);
    }
}
