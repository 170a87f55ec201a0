//! What runs have used, and what that costs.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Run, Usage};

/// Prices in dollars per million tokens. Costs computed from them are estimates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Prices {
    /// Prompt tokens.
    pub input: f64,
    /// Reply tokens, thinking included.
    pub output: f64,
    /// Prompt tokens read from the provider's cache. Default: a tenth of `input`.
    #[serde(default)]
    pub cached: Option<f64>,
    /// The shortest prefix, in tokens, that the provider caches. Default: 1,024.
    #[serde(default)]
    pub cache_minimum: Option<u64>,
    /// Prompt tokens written to the provider's cache. Default: 1.25 times `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    /// Prompt tokens written to the cache for an hour. Default: twice `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<f64>,
}

impl Prices {
    /// The usual ratios between the prices of the kinds of token. They only spread a reported cost over
    /// a run's tokens.
    pub const TYPICAL: Self = Self::new(1.0, 5.0);

    /// Prices whose rates for the cache are the usual multiples of `input`.
    pub const fn new(input: f64, output: f64) -> Self {
        Self {
            input,
            output,
            cached: None,
            cache_minimum: None,
            cache_write: None,
            cache_write_1h: None,
        }
    }

    /// The estimated cost of `usage`.
    pub fn cost(&self, usage: Usage) -> f64 {
        let cached = usage.cached.min(usage.input);
        let written = usage.cache_write.min(usage.input - cached);
        let for_an_hour = usage.cache_write_1h.min(written);
        ((usage.input - cached - written) as f64 * self.input
            + cached as f64 * self.cached.unwrap_or(self.input * 0.1)
            + (written - for_an_hour) as f64 * self.cache_write.unwrap_or(self.input * 1.25)
            + for_an_hour as f64 * self.cache_write_1h.unwrap_or(self.input * 2.0)
            + usage.output as f64 * self.output)
            / 1e6
    }

    pub(crate) fn are_valid(&self) -> bool {
        let prices = [
            Some(self.input),
            Some(self.output),
            self.cached,
            self.cache_write,
            self.cache_write_1h,
        ];
        prices.into_iter().flatten().all(|price| price.is_finite() && price >= 0.0)
    }
}

/// Reads `input=1.25,output=10`, and optionally the rates for the cache.
impl FromStr for Prices {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bad = |problem: String| {
            let hint = "write input=1.25,output=10,cached=0.125, per million tokens; `cached`, \
                        `cache_write` and `cache_write_1h` are optional";
            Error::setting(problem, hint)
        };
        let mut given = serde_json::Map::new();
        for part in text.split(',') {
            let (key, price) = part.split_once('=').unwrap_or((part, ""));
            let price = price.trim().trim_start_matches('$').parse::<f64>().ok();
            let price = price.filter(|price| price.is_finite() && *price >= 0.0);
            let price = price.ok_or_else(|| bad(format!("`{part}` is not NAME=PRICE")))?;
            let key = key.trim().to_lowercase().replace('-', "_");
            if given.insert(key.clone(), price.into()).is_some() {
                return Err(bad(format!("`{key}` is given twice")));
            }
        }
        serde_json::from_value(given.into()).map_err(|cause| bad(cause.to_string()))
    }
}

/// What one attempt used or, added up with `+=`, several.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Spending {
    /// All tokens.
    pub usage: Usage,
    /// The part of them that an agent or its proxy put down to a model, by the model's name.
    pub models: BTreeMap<String, Usage>,
    /// The sum of the costs that were reported.
    pub reported_cost: Option<f64>,
    /// The time taken.
    pub seconds: f64,
    /// The tokens of the attempts that reported no cost.
    unreported: Usage,
}

impl Spending {
    /// What this one attempt used.
    pub fn of(run: &Run) -> Self {
        // Agents report 0 for a model whose prices they do not know.
        let reported_cost = run.reported_cost.filter(|&cost| cost > 0.0);
        let unreported = if reported_cost.is_some() { Usage::default() } else { run.usage };
        let (usage, models, seconds) = (run.usage, run.models.clone(), run.seconds);
        Self { usage, models, reported_cost, seconds, unreported }
    }

    /// What it cost by the agent's own reports.
    ///
    /// An agent that is killed reports no cost. Its tokens are priced at the rate reported in
    /// `reference`, which should hold all the runs of the same arm.
    pub fn by_reports(&self, reference: &Self) -> Option<Cost> {
        if let Some(amount) = self.reported_cost.filter(|_| self.unreported.total() == 0) {
            return Some(Cost { amount, source: CostSource::Reported });
        }
        let covered = Prices::TYPICAL.cost(reference.usage.less(reference.unreported));
        let rate = reference.reported_cost.filter(|_| covered > 0.0)? / covered;
        let amount =
            self.reported_cost.unwrap_or(0.0) + rate * Prices::TYPICAL.cost(self.unreported);
        Some(Cost { amount, source: CostSource::Extrapolated })
    }

    /// Tokens that have no reported cost.
    pub(crate) fn unreported(usage: Usage, models: BTreeMap<String, Usage>) -> Self {
        Self { usage, models, unreported: usage, ..Self::default() }
    }

    /// Adds tokens that have no reported cost. `model` is empty where it is not known.
    pub(crate) fn add_tokens(&mut self, model: &str, usage: Usage) {
        self.usage += usage;
        self.unreported += usage;
        if !model.is_empty() {
            *self.models.entry(model.to_owned()).or_default() += usage;
        }
    }
}

impl AddAssign<&Self> for Spending {
    fn add_assign(&mut self, other: &Self) {
        self.usage += other.usage;
        self.unreported += other.unreported;
        self.seconds += other.seconds;
        for (model, &usage) in &other.models {
            *self.models.entry(model.clone()).or_default() += usage;
        }
        if let Some(cost) = other.reported_cost {
            *self.reported_cost.get_or_insert_default() += cost;
        }
    }
}

/// All the prices that a [`ModelSpec`](crate::ModelSpec) gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Pricing {
    /// For any model that has no prices of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
    /// By a model's name, or the start of it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub model_prices: BTreeMap<String, Prices>,
}

/// An amount of money, and how it is known.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// In dollars.
    pub amount: f64,
    /// Where the amount comes from.
    pub source: CostSource,
}

/// Where a [`Cost`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CostSource {
    /// The tokens, at the spec's prices.
    Prices,
    /// The agent's own reports.
    Reported,
    /// The agent's reports and, for attempts that ended without one, their tokens at the same rate.
    Extrapolated,
}

impl Pricing {
    /// Whether there are no prices at all.
    pub fn is_empty(&self) -> bool {
        self.prices.is_none() && self.model_prices.is_empty()
    }

    /// What `spending` cost: by these prices if they cover it, and else
    /// [by the agent's reports](Spending::by_reports).
    pub fn cost(&self, spending: &Spending, reference: &Spending) -> Option<Cost> {
        self.by_prices(spending).or_else(|| spending.by_reports(reference))
    }

    /// What `spending` cost by these prices, if they cover it.
    pub fn by_prices(&self, spending: &Spending) -> Option<Cost> {
        self.amount(spending).map(|amount| Cost { amount, source: CostSource::Prices })
    }

    fn amount(&self, spending: &Spending) -> Option<f64> {
        if self.model_prices.is_empty() {
            return Some(self.prices?.cost(spending.usage));
        }
        let (mut amount, mut unnamed) = (0.0, spending.usage);
        for (model, &usage) in &spending.models {
            // In sorted order, the last name that matches is the longest.
            let own = self.model_prices.iter().rfind(|(name, _)| model.starts_with(*name));
            amount += own.map(|(_, prices)| *prices).or(self.prices)?.cost(usage);
            unnamed = unnamed.less(usage);
        }
        let highest = self.model_prices.values().map(|p| p.cost(unnamed)).fold(0.0, f64::max);
        Some(amount + self.prices.map_or(highest, |prices| prices.cost(unnamed)))
    }
}
