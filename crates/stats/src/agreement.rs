//! How far gradings of the same runs agree, and whether the advice depends on which is believed.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{ByArm, Error, Interval, Table, Verdict, math};

/// Agreement between two gradings of the same runs.
///
/// A κ is `None` where both gradings give one and the same score throughout, since chance alone
/// then agrees perfectly.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Agreement {
    /// Runs that both gradings scored.
    pub runs: usize,
    /// The share of them with equal scores.
    pub exact: f64,
    /// The mean distance between the two scores.
    pub mean_absolute_difference: f64,
    /// The κ of Cohen (1960), with each distinct score as a category.
    pub kappa: Option<f64>,
    /// The weighted κ of Cohen (1968), with the distance between scores as the weight.
    pub kappa_linear: Option<f64>,
    /// The same with the squared distance.
    pub kappa_quadratic: Option<f64>,
}

impl Agreement {
    /// Agreement over pairs of scores. Pairs that are not finite are skipped; `None` if none is left.
    pub fn between(pairs: &[(f64, f64)]) -> Option<Self> {
        let pairs = || pairs.iter().filter(|(a, b)| a.is_finite() && b.is_finite());
        let observed = |weight: fn(f64) -> f64| math::mean(pairs().map(|(a, b)| weight(a - b)));
        let unequal = observed(|gap| f64::from(gap.abs() > math::TIE))?;
        let distance = observed(f64::abs)?;

        // Compares each score of the first grading with every score of the second, using prefix
        // sums of the sorted second scores.
        let first = math::sorted(pairs().map(|pair| pair.0));
        let second = math::sorted(pairs().map(|pair| pair.1));
        let n = second.len() as f64;
        let mut sums = vec![0.0];
        for (index, score) in second.iter().enumerate() {
            sums.push(sums[index] + score);
        }
        let total = sums[second.len()];
        let below = |limit: f64| second.partition_point(|&score| score < limit);
        let by_chance = |weight: &dyn Fn(f64) -> f64| math::mean(first.iter().map(|&a| weight(a)));
        let chance_unequal = by_chance(&|a| {
            let level = second.partition_point(|&b| b <= a + math::TIE) - below(a - math::TIE);
            1.0 - level as f64 / n
        })?;
        let chance_distance = by_chance(&|a| {
            let lower = below(a);
            (a * (2.0 * lower as f64 - n) + total - 2.0 * sums[lower]) / n
        });
        let spread = math::squares(second.iter().copied()) / n;
        let chance_squared = by_chance(&|a| (a - total / n).powi(2) + spread);

        let kappa = |observed, chance| {
            math::ratio(observed, chance).filter(|_| chance_unequal > 0.0).map(|ratio| 1.0 - ratio)
        };
        Some(Self {
            runs: second.len(),
            exact: 1.0 - unequal,
            mean_absolute_difference: distance,
            kappa: kappa(Some(unequal), Some(chance_unequal)),
            kappa_linear: kappa(Some(distance), chance_distance),
            kappa_quadratic: kappa(observed(|gap| gap * gap), chance_squared),
        })
    }

    /// Agreement over the runs that both tables score. Controls count: they are graded like any task.
    pub fn of_tables(first: &Table, second: &Table) -> Option<Self> {
        let mut others = second.rows().peekable();
        let mut pairs = Vec::new();
        for row in first.rows() {
            let key = (row.task, row.arm, row.replicate);
            while others.next_if(|other| (other.task, other.arm, other.replicate) < key).is_some() {
            }
            let other = others.next_if(|other| (other.task, other.arm, other.replicate) == key);
            pairs.extend(row.score.zip(other.and_then(|other| other.score)));
        }
        Self::between(&pairs)
    }
}

/// One rule applied to several gradings of the same runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gradings<V = Verdict> {
    /// The verdict under each grading, in the order given.
    pub gradings: Vec<Grading<V>>,
    /// Agreement for each two gradings that share a scored run.
    pub pairs: Vec<GradingPair>,
    /// The lowest and highest mean of each arm.
    pub mean_ranges: ByArm<Interval>,
    /// The lowest and highest difference, by arm and then by baseline.
    pub diff_ranges: ByArm<ByArm<Interval>>,
    /// The lowest and highest lead of the oracle over each default.
    pub lead_ranges: ByArm<Interval>,
    /// Whether the gradings agree: every one gives the same advice.
    pub same_advice: bool,
    /// Whether every grading gives the same [outcome](Verdict::outcome).
    pub same_outcome: bool,
    /// Whether every grading gives the same [decision](Verdict::decision).
    pub same_decision: bool,
}

/// The verdict under one grading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Grading<V = Verdict> {
    /// The grading's name.
    pub name: String,
    /// Its verdict.
    pub verdict: V,
}

/// Agreement between two named gradings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GradingPair {
    /// The earlier grading.
    pub first: String,
    /// The later one.
    pub second: String,
    /// How far they agree.
    #[serde(flatten)]
    pub agreement: Agreement,
}

impl<V: Borrow<Verdict>> Gradings<V> {
    /// Gives each named table to `judge`, and measures how far they agree.
    pub fn of(
        tables: &[(&str, &Table)],
        judge: impl Fn(&Table) -> Result<V, Error>,
    ) -> Result<Self, Error> {
        let (mut gradings, mut pairs) = (Vec::new(), Vec::new());
        for (index, &(name, table)) in tables.iter().enumerate() {
            gradings.push(Grading { name: name.to_owned(), verdict: judge(table)? });
            pairs.extend(tables[index + 1..].iter().filter_map(|&(second, other)| {
                let agreement = Agreement::of_tables(table, other)?;
                Some(GradingPair { first: name.to_owned(), second: second.to_owned(), agreement })
            }));
        }
        let verdicts = || gradings.iter().map(|grading| -> &Verdict { grading.verdict.borrow() });
        let mut diffs = BTreeMap::<&String, Vec<(&String, &f64)>>::new();
        for c in verdicts().flat_map(|verdict| &verdict.comparisons) {
            diffs.entry(&c.arm).or_default().push((&c.baseline, &c.diff));
        }
        let neighbours = || verdicts().zip(verdicts().skip(1));
        Ok(Self {
            mean_ranges: ranges(verdicts().flat_map(|verdict| &verdict.arm_means)),
            diff_ranges: diffs.into_iter().map(|(arm, of)| (arm.clone(), ranges(of))).collect(),
            lead_ranges: ranges(verdicts().flat_map(|v| &v.gate).flat_map(|gate| &gate.lead)),
            same_advice: neighbours().all(|(a, b)| a.advice == b.advice),
            same_outcome: neighbours().all(|(a, b)| a.outcome == b.outcome),
            same_decision: neighbours().all(|(a, b)| a.decision == b.decision),
            gradings,
            pairs,
        })
    }
}

fn ranges<'a>(values: impl IntoIterator<Item = (&'a String, &'a f64)>) -> ByArm<Interval> {
    let mut ranges = ByArm::new();
    for (name, &value) in values {
        let range = ranges.entry(name.clone()).or_insert(Interval { low: value, high: value });
        *range = Interval { low: range.low.min(value), high: range.high.max(value) };
    }
    ranges
}
