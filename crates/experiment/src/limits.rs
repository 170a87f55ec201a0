//! The spending limits, which rerankers, runs and judges share.

use std::sync::{Mutex, RwLock};

use ctxlab_io::lock;
use ctxlab_runner::{Completion, Model, Prompt, Spending, Usage};
use serde::{Deserialize, Serialize};

/// The most that a folder may spend, or what is left of that.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    pub(crate) tokens: Option<u64>,
    pub(crate) cost: Option<f64>,
}

impl Limits {
    /// What is left after `bill`.
    pub(crate) fn less(self, bill: Bill) -> Self {
        Self {
            tokens: self.tokens.map(|limit| limit.saturating_sub(bill.tokens.total())),
            cost: self.cost.map(|limit| (limit - bill.cost.unwrap_or(0.0)).max(0.0)),
        }
    }

    pub(crate) fn is_used_up(self) -> bool {
        self.tokens == Some(0) || self.cost == Some(0.0)
    }

    /// Whether there is room for this many times `bill`.
    fn has_room(self, times: usize, bill: Bill) -> bool {
        let tokens = bill.tokens.total().saturating_mul(times as u64);
        !self.is_used_up()
            && self.tokens.is_none_or(|left| tokens <= left)
            && self.cost.is_none_or(|left| times as f64 * bill.cost.unwrap_or(0.0) <= left)
    }
}

/// What some requests used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bill {
    /// Their tokens.
    pub tokens: Usage,
    /// Their cost in dollars, as far as it is known.
    pub cost: Option<f64>,
}

impl Bill {
    /// Prices `tokens` by the spec of `model`, or else by its own report.
    pub(crate) fn of(model: &Model, tokens: Usage, reported: Option<f64>) -> Self {
        let mut spent = Spending::default();
        spent.usage = tokens;
        let priced = model.spec().pricing().cost(&spent, &spent).map(|cost| cost.amount);
        Self { tokens, cost: priced.or(reported) }
    }
}

impl std::iter::Sum for Bill {
    fn sum<I: Iterator<Item = Self>>(bills: I) -> Self {
        bills.fold(Self::default(), |sum, bill| Self {
            tokens: [sum.tokens, bill.tokens].into_iter().sum(),
            cost: sum.cost.into_iter().chain(bill.cost).reduce(|sum, cost| sum + cost),
        })
    }
}

/// Puts single questions to a model, from many threads, for as long as the limits have room.
pub(crate) struct Metered<'a> {
    pub(crate) model: &'a Model,
    account: Mutex<Account>,
    /// Held alone by a request that the limits have no room to send beside others.
    gate: RwLock<()>,
}

#[derive(Default)]
struct Account {
    left: Limits,
    /// What has been spent since it was last [taken](Metered::take_bill).
    unbilled: Bill,
    /// The dearest request so far, which the next is expected to match.
    dearest: Option<Bill>,
    has_refused: bool,
}

impl<'a> Metered<'a> {
    pub(crate) fn new(model: &'a Model, left: Limits) -> Self {
        let account = Mutex::new(Account { left, ..Account::default() });
        Self { model, account, gate: RwLock::default() }
    }

    /// Returns `None` in place of asking if the limits have no room.
    pub(crate) fn complete(
        &self,
        prompt: &Prompt,
    ) -> Option<Result<Completion, ctxlab_runner::Error>> {
        let has_room = |times| {
            let Account { left, dearest, .. } = *lock(&self.account);
            let is_unlimited = left.tokens.is_none() && left.cost.is_none();
            left.has_room(times, dearest.unwrap_or_default())
                && (dearest.is_some() || is_unlimited || times == 1)
        };
        let is_shared = has_room(2 * self.model.concurrency());
        let _turn = (is_shared.then(|| self.gate.read()), (!is_shared).then(|| self.gate.write()));
        if !has_room(1) {
            lock(&self.account).has_refused = true;
            return None;
        }
        Some(self.model.complete(prompt).and_then(|completion| self.charge(completion)))
    }

    fn charge(&self, completion: Completion) -> Result<Completion, ctxlab_runner::Error> {
        let bill = Bill::of(self.model, completion.usage, completion.reported_cost);
        let mut account = lock(&self.account);
        account.left = account.left.less(bill);
        account.unbilled = [account.unbilled, bill].into_iter().sum();
        account.dearest =
            account.dearest.into_iter().chain([bill]).max_by_key(|it| it.tokens.total());
        if account.left.cost.is_some() && bill.cost.is_none() {
            let problem = format!(
                "the limit on cost cannot be kept: `{}` reported no cost",
                self.model.name()
            );
            return Err(ctxlab_runner::Error::setting(problem, "give the model `prices`"));
        }
        Ok(completion)
    }

    /// What has been spent since the last call, if anything.
    pub(crate) fn take_bill(&self) -> Option<Bill> {
        Some(std::mem::take(&mut lock(&self.account).unbilled))
            .filter(|bill| *bill != Bill::default())
    }

    pub(crate) fn left(&self) -> Limits {
        lock(&self.account).left
    }

    pub(crate) fn has_refused(&self) -> bool {
        lock(&self.account).has_refused
    }
}
