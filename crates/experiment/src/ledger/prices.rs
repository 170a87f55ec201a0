//! What each arm's runs cost, from one source for all arms.

use std::collections::BTreeMap;

use ctxlab_runner::{Cost, Spending};

use crate::plan::Plan;

/// Prices the arms alike. The spec's prices and an agent's own reports can differ many times over, so
/// a ratio of one to the other says nothing.
pub(crate) struct PriceList<'a> {
    plan: &'a Plan,
    /// All that each arm has spent.
    spending: &'a BTreeMap<String, Spending>,
    by_reports: bool,
}

impl<'a> PriceList<'a> {
    /// Takes the spec's prices, unless the agents' reports cover more of the plan's arms.
    pub(crate) fn new(plan: &'a Plan, spending: &'a BTreeMap<String, Spending>) -> Self {
        let covered = |by_reports| {
            let list = Self { plan, spending, by_reports };
            let spent = spending
                .iter()
                .filter(|(arm, spent)| plan.models.contains_key(*arm) && spent.usage.total() > 0);
            spent.filter_map(|(arm, spent)| list.cost(arm, spent)).count()
        };
        Self { plan, spending, by_reports: covered(true) > covered(false) }
    }

    /// The cost of a part of what `arm` has spent; `None` if the source does not cover it.
    pub(crate) fn cost(&self, arm: &str, spent: &Spending) -> Option<Cost> {
        if self.by_reports {
            spent.by_reports(self.spending.get(arm)?)
        } else {
            self.plan.pricing(arm).by_prices(spent)
        }
    }
}
