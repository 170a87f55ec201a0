//! What a rule says about a table, as plain data. No number in it is NaN or infinite.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Advice, Finding, Interval, Measure, Part, Ratios, Rule, RuleKind};

/// A figure for each arm, by the arm's name.
pub type ByArm<T = f64> = BTreeMap<String, T>;

/// What to do, with the evidence.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// What to do, in a word.
    pub advice: Advice,
    /// What was found and the next step, in one plain sentence.
    pub sentence: String,
    /// The [version](Self::VERSION) of the procedure that reached it.
    pub stats_version: u32,
    /// Whether the bar was met.
    pub outcome: Outcome,
    /// Whether to fund: only under [`Advice::Adopt`].
    pub decision: Decision,
    /// Which of the rule's conditions gave the outcome, in a sentence.
    pub reason: String,
    /// The candidate that the outcome is about; `None` under `oracle`.
    pub candidate: Option<String>,
    /// The default against which that candidate's outcome was settled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    /// Every candidate whose own advice would be `harmful`, whether or not the outcome is about it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub harmful: Vec<String>,
    /// When undecided, about how many tasks in all would settle it.
    pub tasks_needed: Option<usize>,
    /// About how much more money those tasks would cost, where the runs have costs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_needed: Option<f64>,
    /// The rule that was applied, with its candidates filled in.
    pub rule: Rule,
    /// How many tasks the arm means rest on.
    pub tasks: usize,
    /// Mean over tasks of the mean over replicates, on the tasks that the arms share.
    /// An arm without a single score is absent.
    pub arm_means: ByArm,
    /// Mean tokens per run on the same tasks, for arms that have counts.
    pub arm_tokens: ByArm,
    /// Mean cost per run on the same tasks, for arms that have costs.
    #[serde(skip_serializing_if = "ByArm::is_empty")]
    pub arm_costs: ByArm,
    /// Mean seconds per run on the same tasks, for arms that have times.
    #[serde(skip_serializing_if = "ByArm::is_empty")]
    pub arm_seconds: ByArm,
    /// Arm means within each task class.
    pub class_means: BTreeMap<String, ByArm>,
    /// Arm means on the controls, which enter no decision.
    pub control_means: ByArm,
    /// Each other arm against each default, candidates first. Only they decide.
    pub comparisons: Vec<Comparison>,
    /// Under `oracle`, the gate's figures.
    pub gate: Option<Gate>,
    /// In a study of parts, what each of them does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
    /// How far identical runs differ; `None` when that is unmeasured.
    pub noise: Option<Noise>,
    /// Runs without a score.
    pub failures: Failures,
    /// What did not enter the analysis.
    pub left_out: LeftOut,
    /// Under the sequential rule, where the experiment stands.
    pub sequential: Option<Look>,
    /// The guards `inside-noise`, `oracle-luck` and `failed-runs`.
    pub findings: Vec<Finding>,
    /// Sentences that qualify the result, such as what was left out.
    pub notes: Vec<String>,
}

impl Verdict {
    /// The newest version of the format, and of the procedure behind it. A newer one is refused on
    /// reading. Version 1 drew its conclusions from the scored runs alone.
    pub const VERSION: u32 = 2;

    /// The comparison that the outcome turns on; `None` under `oracle`.
    pub fn deciding(&self) -> Option<&Comparison> {
        let own = self.comparisons.iter().filter(|c| {
            Some(&c.arm) == self.candidate.as_ref()
                && self.baseline.as_ref().is_none_or(|baseline| *baseline == c.baseline)
        });
        own.min_by(|a, b| a.diff.total_cmp(&b.diff))
    }

    /// The confidence of every [`Comparison::deciding`] and [`Part`] interval.
    pub fn level(&self) -> f64 {
        if !self.parts.is_empty() {
            return 1.0 - crate::parts::alpha(&self.rule, self.parts.len());
        }
        1.0 - self.rule.deciding_alpha(self.sequential.as_ref(), self.stats_version)
    }

    /// The measure that a reader is shown first: the rule's, or else cost, or else tokens.
    pub fn measure(&self) -> Measure {
        let has_costs = self.arm_costs.values().any(|&cost| cost > 0.0);
        self.rule.measure.unwrap_or(if has_costs { Measure::Cost } else { Measure::Tokens })
    }

    /// Whether the cost limit, which counts tokens, is what stopped the candidate.
    pub fn is_stopped_by_tokens(&self) -> bool {
        self.reason.contains(crate::decide::OVER_LIMIT)
    }
}

impl Rule {
    /// The oracle is one candidate however many arms it chooses from.
    pub(crate) fn deciding_alpha(&self, look: Option<&Look>, version: u32) -> f64 {
        if version > 1 && self.kind == RuleKind::Oracle {
            self.error_rate()
        } else {
            self.alpha(look)
        }
    }
}

/// Whether the bar was met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It was.
    Pass,
    /// It was not.
    Fail,
    /// The data cannot tell.
    Inconclusive,
}

/// What to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// Build or buy it.
    Fund,
    /// Anything short of that.
    Stop,
}

/// One word for a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Change {
    /// The interval lies above zero.
    Better,
    /// The interval lies below zero.
    Worse,
    /// The difference is zero or inside the noise band.
    Unchanged,
    /// The interval holds zero, or there is none.
    Unclear,
}

/// The test behind a p-value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Test {
    /// The exact binomial test on the discordant pairs of binary scores.
    Mcnemar,
    /// Every assignment of signs to the differences.
    SignFlipExact,
    /// A seeded sample of those assignments.
    SignFlipSampled,
    /// Their normal limit, for thousands of tasks.
    SignFlipNormal,
}

/// One arm against one baseline, on the tasks where both have a score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The arm under test.
    pub arm: String,
    /// The default that it is measured against.
    pub baseline: String,
    /// How many tasks are paired.
    pub tasks: usize,
    /// Mean over tasks of the arm's score less the baseline's.
    pub diff: f64,
    /// The baseline's mean score on those tasks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline_mean: Option<f64>,
    /// The low end of the scored runs' interval at the rule's confidence; `None` with a single task.
    pub low: Option<f64>,
    /// The interval's high end.
    pub high: Option<f64>,
    /// The interval that decides, at the verdict's [level](Verdict::level). It holds whatever the
    /// missing runs would have scored.
    pub deciding: Option<Interval>,
    /// The standard error behind the intervals.
    pub standard_error: Option<f64>,
    /// How many repositories were resampled, when there were enough to cluster by.
    pub clusters: Option<usize>,
    /// Two-sided p-value over tasks.
    pub p: f64,
    /// `p` adjusted by Holm's method over the verdict's comparisons.
    pub p_holm: f64,
    /// The p-value when whole repositories are flipped, where the interval is clustered.
    pub p_clustered: Option<f64>,
    /// The test behind `p`.
    pub test: Test,
    /// Tasks where the arm scored higher.
    pub wins: usize,
    /// Tasks where it scored lower.
    pub losses: usize,
    /// Tasks where the two are level.
    pub ties: usize,
    /// One word for the difference.
    pub change: Change,
    /// The noise of this pair of arms, when measured.
    pub noise: Option<Noise>,
    /// The arm's tokens divided by the baseline's.
    pub cost_ratio: Option<f64>,
    /// What the arm spends, as multiples of what the baseline spends.
    #[serde(default, skip_serializing_if = "Ratios::is_empty")]
    pub ratios: Ratios,
    /// The runs of the two arms that failed, are absent, or were scored only on a retry.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub missing: usize,
    /// With missing runs, the difference had they all gone against the arm, and all for it.
    pub failure_bounds: Option<Interval>,
}

impl Comparison {
    /// The word that agrees with the interval that decides. Since version 2 it is [`Self::change`].
    pub fn word(&self) -> Change {
        Change::of(self.diff, self.deciding, self.noise.as_ref())
    }
}

impl Change {
    pub(crate) fn of(diff: f64, interval: Option<Interval>, noise: Option<&Noise>) -> Self {
        match interval {
            _ if diff.abs() <= noise.map_or(0.0, |noise| noise.band) + crate::math::TIE => {
                Self::Unchanged
            }
            Some(interval) if interval.low > 0.0 => Self::Better,
            Some(interval) if interval.high < 0.0 => Self::Worse,
            _ => Self::Unclear,
        }
    }
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
pub(crate) fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// The oracle gate: what a router that always chose well would gain. Maps are keyed by default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gate {
    /// Mean score when each task gets its best arm, in hindsight.
    pub oracle: f64,
    /// The oracle less the default's mean.
    pub lead: ByArm,
    /// 90% percentile interval of the lead, resampling replicates; empty with one replicate.
    pub lead_interval: ByArm<Interval>,
    /// The lead when arms are chosen on some replicates and scored on another; empty with one.
    pub held_out: ByArm,
    /// The interval of the held-out gain at the rule's confidence, resampling tasks.
    pub held_out_interval: ByArm<Interval>,
    /// With missing runs, the lead had they all gone against the router, and all for it.
    #[serde(default, skip_serializing_if = "ByArm::is_empty")]
    pub lead_bounds: ByArm<Interval>,
    /// The same two bounds for the held-out gain.
    #[serde(default, skip_serializing_if = "ByArm::is_empty")]
    pub held_out_bounds: ByArm<Interval>,
    /// With missing runs, the p-value against shuffled labels had they all gone against the router.
    #[serde(default, skip_serializing_if = "ByArm::is_empty")]
    pub worst_null_p: ByArm,
    /// The lead that luck alone gives.
    pub null: ByArm<Null>,
    /// The oracle's tokens divided by the cheaper default's.
    pub cost_ratio: Option<f64>,
    /// The oracle's arm for each task.
    pub picks: BTreeMap<String, String>,
    /// How the registered guess did.
    pub guess: Option<Guess>,
    /// Draws behind the null and `lead_interval`: fewer than asked on a very large table.
    pub draws: usize,
}

/// The oracle's lead when arm labels are shuffled within each task and replicate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Null {
    /// The median shuffled lead.
    pub median: f64,
    /// The share of shuffles that lead by as much as was observed.
    pub p: f64,
    /// The shuffled leads, for a plot.
    pub histogram: Histogram,
}

/// Counts in bins of equal width.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Histogram {
    /// The low edge of the first bin.
    pub start: f64,
    /// The width of each bin, above zero.
    pub width: f64,
    /// Draws per bin.
    pub counts: Vec<usize>,
}

/// How often a guess registered beforehand named the oracle's arm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Guess {
    /// Analysed tasks that have a guess.
    pub tasks: usize,
    /// Guesses that named the oracle's pick.
    pub hits: usize,
    /// Guesses that named the pick or an arm level with it.
    pub hits_with_ties: usize,
    /// The hits that guessing at random would average.
    pub chance: f64,
    /// The probability of at least `hits` by guessing at random.
    pub p: f64,
}

/// How far identical runs differ, and where the variance of a paired difference comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Noise {
    /// What it was measured from.
    pub source: NoiseSource,
    /// Two identical arms differ by less than this, at the rule's confidence.
    pub band: f64,
    /// Variance of the true difference from task to task.
    pub task_variance: f64,
    /// Variance that one replicate of each arm adds to a task's difference.
    pub replicate_variance: f64,
    /// The share of the estimate's variance that is due to replicates.
    pub replicate_share: f64,
    /// Whether to buy more tasks or more replicates, in a sentence.
    pub advice: String,
}

/// What a noise band was measured from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NoiseSource {
    /// Repeats of a task under one arm.
    Replicates,
    /// Two arms that got the same treatment.
    AaPair,
}

/// Runs without a score, controls aside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failures {
    /// All runs.
    pub runs: usize,
    /// Those without a score.
    pub failed: usize,
    /// The same for each arm.
    pub arms: ByArm<ArmFailures>,
}

/// One arm's failed runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ArmFailures {
    /// All its runs.
    pub runs: usize,
    /// Those without a score.
    pub failed: usize,
    /// Runs that the table lacks, though another arm of the rule has them.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub absent: usize,
    /// Runs that were scored only after an attempt that failed for an unknown cause.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub retried: usize,
    /// Its mean over all its tasks, had each failed run got the lowest score of the scale.
    pub worst: f64,
    /// The same with the highest score.
    pub best: f64,
}

/// What did not enter the arm means.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// How many tasks are controls.
    pub controls: usize,
    /// Tasks that lack a score under some arm.
    pub tasks: Vec<String>,
    /// Scored runs that had no partner, those of `tasks` included.
    pub runs: usize,
}

/// Where a sequential experiment stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Look {
    /// Tasks run so far, controls aside.
    pub tasks: usize,
    /// Tasks in the plan.
    pub planned: usize,
    /// The task counts at which the rule looks; the last is `planned`.
    pub looks: Vec<usize>,
    /// Whether the experiment may end here.
    pub settled: bool,
}

macro_rules! display_as {
    ($($kind:ty { $($variant:ident => $word:literal),* })*) => {$(
        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $word),* })
            }
        }
    )*};
}

display_as! {
    Outcome { Pass => "pass", Fail => "fail", Inconclusive => "inconclusive" }
    Advice {
        Adopt => "adopt", NotWorthIt => "not-worth-it", Harmful => "harmful",
        Undecided => "undecided", Invalid => "invalid"
    }
    Measure { Cost => "cost", Tokens => "tokens", Seconds => "seconds" }
    Decision { Fund => "fund", Stop => "stop" }
    Change { Better => "better", Worse => "worse", Unchanged => "unchanged", Unclear => "unclear" }
    NoiseSource { Replicates => "replicates", AaPair => "the A/A pair" }
}
