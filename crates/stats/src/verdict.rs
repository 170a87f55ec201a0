//! What a rule says about a table, as plain data. No number in it is NaN or infinite.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    Advice, Caveat, Condition, Decision, Interval, Measure, Part, Ratio, Ratios, Reason, Rule,
    RuleOutcome,
};

/// A figure for each arm, by the arm's name.
pub type ByArm<T = f64> = BTreeMap<String, T>;

/// What to do, with the evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// What to do, in a word.
    pub advice: Advice,
    /// Why. Under `better-or-cheaper` there can be a reason for each way to pass.
    pub reasons: Vec<Reason>,
    /// What weakens the advice.
    pub caveats: Vec<Caveat>,
    /// The [version](Self::VERSION) of the procedure that reached it.
    #[serde(deserialize_with = "known_version")]
    pub stats_version: u32,
    /// The advice as scripts read it.
    pub outcome: RuleOutcome,
    /// The same, in two words.
    pub decision: Decision,
    /// The candidate that does best, which the advice is about; `None` under `oracle`.
    pub candidate: Option<String>,
    /// The default against which the advice was settled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    /// Every candidate whose own advice would be `harmful`, whether or not the advice is about it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub harmful: Vec<String>,
    /// When undecided, about how many tasks in all would settle it.
    pub tasks_needed: Option<usize>,
    /// About how many replicates of each task would settle it in place of more tasks, if any would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicates_needed: Option<usize>,
    /// About how much more money settling it would cost, where the runs have costs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_needed: Option<f64>,
    /// The rule that was applied, with its candidates filled in.
    pub rule: Rule,
    /// The lowest and highest score possible.
    pub scale: [f64; 2],
    /// How many repositories the tasks come from.
    pub repos: usize,
    /// How many tasks the arm means rest on.
    pub tasks: usize,
    /// Mean over tasks of the mean over replicates, on the tasks that the arms share.
    /// An arm without a single score is absent.
    pub arm_means: ByArm,
    /// Mean tokens per run on the same tasks, for arms that have counts.
    pub arm_tokens: ByArm,
    /// Mean cost per run on the same tasks, for arms that have costs.
    #[serde(default, skip_serializing_if = "ByArm::is_empty")]
    pub arm_costs: ByArm,
    /// Mean seconds per run on the same tasks, for arms that have times.
    #[serde(default, skip_serializing_if = "ByArm::is_empty")]
    pub arm_seconds: ByArm,
    /// Arm means within each task class.
    pub class_means: BTreeMap<String, ByArm>,
    /// Arm means on the controls, which enter no decision.
    pub control_means: ByArm,
    /// Each other arm against each default, candidates first. Only they decide.
    pub comparisons: Vec<Comparison>,
    /// Where a few tasks were run many times, the comparisons again for [these tasks](crate::Scope)
    /// alone. They decide nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub on_these_tasks: Vec<Comparison>,
    /// Under `oracle`, the gate's figures.
    pub gate: Option<Gate>,
    /// In a study of parts, what each of them does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
    /// What is shown about each rule of the notes that has a check.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<crate::CheckResult>,
    /// How far identical runs differ; `None` when that is unmeasured.
    pub noise: Option<Noise>,
    /// Runs without a score.
    pub failures: Failures,
    /// What did not enter the analysis.
    pub left_out: LeftOut,
    /// Under the sequential rule, where the experiment stands.
    pub sequential: Option<Look>,
}

impl Verdict {
    /// The newest version of the format, and of the procedure behind it. A newer one is refused on
    /// reading.
    pub const VERSION: u32 = 3;
    /// The fewest repositories that an interval is clustered by.
    pub const MIN_CLUSTERS: usize = crate::interval::MIN_CLUSTERS;

    /// The comparison that the advice turns on; `None` under `oracle`.
    pub fn deciding(&self) -> Option<&Comparison> {
        let own = self.comparisons.iter().filter(|c| {
            Some(&c.arm) == self.candidate.as_ref()
                && self.baseline.as_ref().is_none_or(|baseline| *baseline == c.baseline)
        });
        own.min_by(|a, b| a.diff.total_cmp(&b.diff))
    }

    /// The comparisons of the candidate that the advice is about, or of all candidates if it is
    /// about none.
    pub fn decisive(&self) -> impl Iterator<Item = &Comparison> {
        let is_own = |c: &Comparison| self.candidate.as_ref().is_none_or(|arm| *arm == c.arm);
        self.comparisons.iter().filter(move |c| self.rule.decides(c) && is_own(c))
    }

    /// The confidence of every [`Comparison::deciding`] and [`Part`] interval.
    pub fn level(&self) -> f64 {
        1.0 - self.rule.rates(self.sequential.as_ref(), self.parts.len()).ends
    }

    /// The measure that a reader is shown first: the rule's, or else cost, or else tokens.
    pub fn measure(&self) -> Measure {
        self.rule.measure.unwrap_or(Measure::usual(self.arm_costs.values().any(|&cost| cost > 0.0)))
    }

    /// The measure that the advice turns on: tokens if the cost limit stopped the candidate.
    pub fn deciding_measure(&self) -> Measure {
        if self.is_stopped_by_tokens() { Measure::Tokens } else { self.measure() }
    }

    /// Whether the cost limit, which counts tokens, is what stopped the candidate.
    pub fn is_stopped_by_tokens(&self) -> bool {
        self.reasons.iter().any(|reason| matches!(reason, Reason::Unmet(Condition::TokenLimit, _)))
    }

    /// Whether a check that asks only for no harm passes: the experiment is valid and finished, and
    /// no candidate is shown to be harmful or to lose a needed rule.
    pub fn is_not_harmful(&self) -> bool {
        !matches!(self.advice, Advice::Harmful | Advice::Invalid)
            && self.harmful.is_empty()
            && self.checks.iter().all(|check| !check.lost)
            && self.reasons != [Reason::Unfinished]
    }

    /// Keeps the figures, but draws no conclusion from them, for `reason`.
    pub fn overrule(&mut self, reason: Reason) {
        self.overrule_checks(&reason);
        (self.advice, self.reasons) = (reason.advice(), vec![reason]);
        (self.outcome, self.decision) = self.advice.for_scripts(&self.reasons);
        (self.tasks_needed, self.replicates_needed, self.cost_needed) = (None, None, None);
        self.harmful.clear();
        for part in &mut self.parts {
            (part.advice, part.reasons, part.tasks_needed) =
                (self.advice, self.reasons.clone(), None);
        }
    }
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        version @ ..=Verdict::VERSION => Ok(version),
        version => Err(serde::de::Error::custom(format_args!(
            "verdict version {version} is newer than {}; upgrade ctxlab to read it",
            Verdict::VERSION
        ))),
    }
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
    /// The difference is zero or inside the noise band, and its interval is narrow.
    Unchanged,
    /// None of those is shown.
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
    pub baseline_mean: f64,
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
    pub ratios: Ratios,
    /// The runs of the two arms that failed, are absent, or were scored only on a retry.
    pub missing: usize,
    /// With missing runs, the difference had they all gone against the arm, and all for it.
    pub failure_bounds: Option<Interval>,
}

impl Comparison {
    /// Whether identical runs differ by as much. Where noise is unmeasured, only 0 is inside it.
    pub fn is_inside_noise(&self) -> bool {
        self.diff.abs() <= self.noise.as_ref().map_or(0.0, |noise| noise.band) + crate::math::TIE
    }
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
    /// The signs that the lead is luck.
    pub luck: Vec<Luck>,
    /// The oracle's tokens divided by the cheaper default's.
    pub cost_ratio: Option<f64>,
    /// The same, with its interval.
    pub tokens: Option<Ratio>,
    /// The oracle's arm for each task.
    pub picks: BTreeMap<String, String>,
    /// How the registered guess did.
    pub guess: Option<Guess>,
    /// Draws behind the null and `lead_interval`: fewer than asked on a very large table.
    pub draws: usize,
}

/// A sign that the oracle's lead is luck.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Luck {
    /// No replicate can be held out.
    OneReplicate,
    /// The held-out gain over this default is under the bar.
    HeldOut(String),
    /// Shuffled labels lead this default too.
    Shuffled(String),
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
    pub absent: usize,
    /// Runs that were scored only after an attempt that failed for an unknown cause.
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
    /// Tasks that did enter, though the arms have different numbers of scored replicates of them.
    pub uneven: usize,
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
    /// Those of them at which the work [stopped](crate::Judging::stops).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stops: Vec<usize>,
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
    RuleOutcome { Pass => "pass", Fail => "fail", Inconclusive => "inconclusive" }
    Advice {
        Adopt => "adopt", NotWorthIt => "not-worth-it", Harmful => "harmful",
        Undecided => "undecided", Invalid => "invalid"
    }
    Measure { Cost => "cost", Tokens => "tokens", Seconds => "seconds" }
    Decision { Fund => "fund", Stop => "stop" }
    Change { Better => "better", Worse => "worse", Unchanged => "unchanged", Unclear => "unclear" }
    NoiseSource { Replicates => "replicates", AaPair => "the A/A pair" }
}
