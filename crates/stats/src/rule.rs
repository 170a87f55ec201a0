//! The decision rule, fixed before the first run.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;

/// The arm that has no context at all. It shows the floor, and is rarely what is under test.
const NO_CONTEXT: &str = "none";
const DEFAULT_SAVING: f64 = 0.15;
const DEFAULT_MARGIN: f64 = 0.1;
const MAX_EXTENSIONS: usize = 8;
const MIN_DRAWS: usize = 200;
const MAX_DRAWS: usize = 1_000_000;

/// Which question a rule asks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RuleKind {
    /// Does a candidate arm beat every default by the bar?
    #[default]
    Lift,
    /// Would a router that chose the best arm for each task beat every default by the bar?
    Oracle,
    /// Is a candidate no worse than every default, and cheaper?
    Saving,
    /// Does a candidate pass either `lift` or `saving`? The two share the error rate.
    BetterOrCheaper,
}

impl RuleKind {
    /// Whether a candidate can pass by being cheaper.
    pub fn weighs_saving(self) -> bool {
        matches!(self, Self::Saving | Self::BetterOrCheaper)
    }
}

/// Which tasks a verdict holds for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    /// Tasks like those that were run, which are a sample of them.
    #[default]
    SimilarTasks,
    /// Only the tasks that were run. Their replicates are the sample.
    TheseTasks,
}

impl Scope {
    #[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// What a run spends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Measure {
    /// Money.
    Cost,
    /// Tokens, in and out.
    Tokens,
    /// Time.
    Seconds,
}

impl Measure {
    /// The measure of a rule that names none.
    pub(crate) fn usual(has_costs: bool) -> Self {
        if has_costs { Self::Cost } else { Self::Tokens }
    }
}

/// What must be true to fund.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Rule {
    /// `lift` asks for a higher score, `saving` for a lower cost, and `better-or-cheaper` for
    /// either; `oracle` judges a router over the arms.
    pub kind: RuleKind,
    /// Which tasks the verdict holds for.
    #[serde(skip_serializing_if = "Scope::is_default")]
    pub scope: Scope,
    /// The arms under test. When empty: every arm that is not a default, an A/A twin or `none`.
    pub candidates: Vec<String>,
    /// The arms to beat: what you would use without this work.
    pub defaults: Vec<String>,
    /// The smallest gain in mean score that is worth paying for.
    pub bar: f64,
    /// What a saving is measured in. When absent: cost, or tokens if no run has a cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measure: Option<Measure>,
    /// The smallest share of that measure which is worth saving. When absent: 0.15.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saving: Option<f64>,
    /// The loss in mean score that a saving must rule out. When absent: 0.1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
    /// A gain from the first figure to the second is too close to call, whatever else holds.
    pub band: Option<[f64; 2]>,
    /// The default that the band is measured against. When absent: the hardest to beat.
    pub band_against: Option<String>,
    /// The most tokens allowed, as a multiple of the cheaper default's.
    pub cost_limit: f64,
    /// A larger share of failed runs makes the outcome inconclusive.
    pub failure_limit: f64,
    /// How sure the advice must be: each kind of wrong advice has at most the remaining chance.
    pub confidence: f64,
    /// Two arms that get the same treatment, to measure noise.
    pub aa_pair: Option<[String; 2]>,
    /// For `oracle`: the arm expected to win each task, by task id.
    pub guess: BTreeMap<String, String>,
    /// For `oracle`: ties go to the earlier of these arms, then to the earlier name.
    pub tie_order: Vec<String>,
    /// Look at the results on the way, and stop once the verdict is settled. Not for `oracle`.
    pub sequential: bool,
    /// The task counts at which this study was judged before it was extended. Each halves the error
    /// rate, so that all the verdicts together stay within it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extends: Vec<usize>,
    /// Draws for each shuffle or bootstrap.
    pub draws: usize,
    /// The seed of those draws.
    pub seed: u64,
}

impl Default for Rule {
    fn default() -> Self {
        Self {
            kind: RuleKind::Lift,
            scope: Scope::default(),
            candidates: Vec::new(),
            defaults: Vec::new(),
            bar: 0.1,
            measure: None,
            saving: None,
            margin: None,
            band: None,
            band_against: None,
            cost_limit: 1.5,
            failure_limit: 0.15,
            confidence: 0.95,
            aa_pair: None,
            guess: BTreeMap::new(),
            tie_order: Vec::new(),
            sequential: false,
            extends: Vec::new(),
            draws: 20_000,
            seed: 0,
        }
    }
}

impl Rule {
    /// A candidate must beat each of `defaults` by `bar`.
    pub fn lift(defaults: impl IntoIterator<Item = impl Into<String>>, bar: f64) -> Self {
        Self { defaults: defaults.into_iter().map(Into::into).collect(), bar, ..Self::default() }
    }

    /// The best arm for each task must beat each of `defaults` by `bar`.
    pub fn oracle(defaults: impl IntoIterator<Item = impl Into<String>>, bar: f64) -> Self {
        Self { kind: RuleKind::Oracle, ..Self::lift(defaults, bar) }
    }

    /// A candidate must be no worse than each of `defaults`, and spend less of `measure`.
    pub fn saving(defaults: impl IntoIterator<Item = impl Into<String>>, measure: Measure) -> Self {
        let rule = Self::lift(defaults, Self::default().bar);
        Self { kind: RuleKind::Saving, measure: Some(measure), ..rule }
    }

    /// The smallest share that is worth saving: [`saving`](field@Self::saving), or its default.
    pub fn least_saving(&self) -> f64 {
        self.saving.unwrap_or(DEFAULT_SAVING)
    }

    /// The loss that a saving must rule out: [`margin`](Self::margin), or its default.
    pub fn loss_margin(&self) -> f64 {
        self.margin.unwrap_or(DEFAULT_MARGIN)
    }

    /// Checks the rule against the arms of a plan, and returns it with its candidates filled in.
    pub fn resolve(&self, arms: &[impl AsRef<str>]) -> Result<Self, Error> {
        self.check_settings()?;
        let mut arms: Vec<String> = arms.iter().map(|arm| arm.as_ref().to_owned()).collect();
        arms.sort();
        let named = (self.defaults.iter().chain(&self.candidates).chain(&self.tie_order))
            .chain(self.aa_pair.iter().flatten())
            .chain(self.guess.values());
        for arm in named {
            if arms.binary_search(arm).is_err() {
                return Err(Error::UnknownArm { arm: arm.clone(), arms });
            }
        }
        let mut rule = self.clone();
        if rule.candidates.is_empty() {
            arms.retain(|arm| !self.defaults.contains(arm));
            // The second arm of an A/A pair is a candidate only if the experiment has no other.
            if let Some([first, second]) = &self.aa_pair
                && arms.len() > 1
            {
                let twin = if self.defaults.contains(second) { first } else { second };
                arms.retain(|arm| arm != twin);
            }
            let is_floor = |arm: &String| arm.eq_ignore_ascii_case(NO_CONTEXT);
            if self.kind != RuleKind::Oracle && !arms.iter().all(is_floor) {
                arms.retain(|arm| !is_floor(arm));
            }
            rule.candidates = arms;
        }
        if rule.kind.weighs_saving() {
            (rule.saving, rule.margin) = (Some(self.least_saving()), Some(self.loss_margin()));
        }
        Ok(rule)
    }

    fn check_settings(&self) -> Result<(), Error> {
        let mut named: Vec<_> = self.defaults.iter().chain(&self.candidates).collect();
        named.sort();
        let require = Error::unless;
        require(!self.defaults.is_empty(), "defaults", "name at least one arm to beat")?;
        require(
            named.windows(2).all(|pair| pair[0] != pair[1]),
            "defaults",
            "name each arm once, as a default or as a candidate",
        )?;
        require(self.bar.is_finite() && self.bar >= 0.0, "bar", "give a gain of 0 or more")?;
        require(
            self.band.is_none_or(|[low, high]| low.is_finite() && high.is_finite() && low <= high),
            "band",
            "give its low end, then its high end",
        )?;
        require(
            self.band_against.iter().all(|arm| self.band.is_some() && self.defaults.contains(arm)),
            "band_against",
            "name one of the defaults, and give a band",
        )?;
        require(
            self.cost_limit.is_finite() && self.cost_limit > 0.0,
            "cost_limit",
            "give a multiple above 0, such as 1.5",
        )?;
        require(
            (0.0..=1.0).contains(&self.failure_limit),
            "failure_limit",
            "give a share from 0 to 1, such as 0.15",
        )?;
        Error::check_confidence(self.confidence)?;
        require(
            self.aa_pair.iter().all(|[first, second]| first != second),
            "aa_pair",
            "name two different arms",
        )?;
        require(
            !self.sequential || self.kind != RuleKind::Oracle,
            "sequential",
            "an `oracle` rule cannot stop early",
        )?;
        require(
            self.extends.len() <= MAX_EXTENSIONS && self.extends.is_sorted_by(|a, b| a < b),
            "extends",
            "give the task counts of up to 8 earlier verdicts, the smallest first",
        )?;
        require(
            self.scope == Scope::SimilarTasks
                || !(self.sequential || self.kind == RuleKind::Oracle),
            "scope",
            "`these-tasks` runs every task and compares arms; remove `sequential`, and choose a rule other than `oracle`",
        )?;
        self.check_saving()?;
        require((MIN_DRAWS..=MAX_DRAWS).contains(&self.draws), "draws", "give 200 to 1000000")
    }

    fn check_saving(&self) -> Result<(), Error> {
        let require = Error::unless;
        for (name, is_set) in [
            ("measure", self.measure.is_some()),
            ("saving", self.saving.is_some()),
            ("margin", self.margin.is_some()),
        ] {
            let hint =
                "it belongs to the rules `saving` and `better-or-cheaper`; choose one of them";
            require(!is_set || self.kind.weighs_saving(), name, hint)?;
        }
        let hint = "a band is a range of gains, which a `saving` rule does not ask for; remove it";
        require(self.band.is_none() || self.kind != RuleKind::Saving, "band", hint)?;
        let hint = "give a share from 0 to under 1, such as 0.15";
        require((0.0..1.0).contains(&self.least_saving()), "saving", hint)?;
        let margin = self.loss_margin();
        require(margin.is_finite() && margin > 0.0, "margin", "give a loss above 0, such as 0.1")
    }

    /// If `gains` (one for each default, in order) lie in the registered band: which gain does, and
    /// its distance from the nearer end.
    pub(crate) fn band_holding(&self, gains: &[f64]) -> Option<(usize, f64)> {
        let [low, high] = self.band?;
        let index = match &self.band_against {
            Some(arm) => self.defaults.iter().position(|default| default == arm)?,
            None => crate::math::position_of_least(gains)?,
        };
        let distance = (gains[index] - low).min(high - gains[index]);
        (distance >= -crate::math::TIE).then_some((index, distance))
    }

    /// Whether a comparison is about a candidate, rather than an arm that is only there to be seen.
    pub(crate) fn decides(&self, comparison: &crate::Comparison) -> bool {
        self.candidates.is_empty() || self.candidates.contains(&comparison.arm)
    }

    /// Whether `gain` reaches the bar, rounding error aside.
    pub(crate) fn clears(&self, gain: f64) -> bool {
        gain >= self.bar - crate::math::TIE
    }
}
