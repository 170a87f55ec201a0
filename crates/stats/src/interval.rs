//! Intervals for a mean that hold with few tasks, ties, skew and clusters.
//!
//! The interval is the wider, on each side, of Student's t and the studentised bootstrap (Efron and
//! Tibshirani 1993), which follows skew. With enough repositories it is also at least
//! as wide as the delete-one-repository jackknife, on the degrees of freedom of Bell and
//! `McCaffrey` (2002). The jackknife is not scaled down by (G − 1)/G, following Hansen (2022), since
//! the scaled form runs short where one repository dominates.
//!
//! Our change: tasks that are few, or mostly tie, can show almost no variance, though the next task
//! may swing widely. So the sum of squares gains two unseen swings. One spans the scores seen, and
//! is weighted by the share of ties after adding four; for binary scores that is close to the
//! adjusted interval of Agresti and Min (2005). The other spans the whole scale, and is weighted by
//! one over the number of tasks. The weights were chosen by simulation. Where nearly all tasks tie,
//! the exact bound of Clopper and Pearson (1934) on an event never seen is a floor.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::draws::{Dice, Draws};
use crate::{Error, math};

/// The fewest repositories that an interval is clustered by. With fewer, the interval holds only
/// for the repositories that were studied.
pub(crate) const MIN_CLUSTERS: usize = 5;
/// Past this many values the bootstrap and Student's t agree, so the bootstrap is skipped.
const MAX_RESAMPLED: usize = 5000;
const ADDED_TIES: f64 = 4.0;

/// The two ends of a range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The low end.
    pub low: f64,
    /// The high end.
    pub high: f64,
}

impl Interval {
    /// The score interval of Wilson (1927) for `hits` of `trials`.
    ///
    /// `None` without trials, with more hits than trials, or at a confidence outside 0.5 to 0.9999.
    pub fn proportion(hits: usize, trials: usize, confidence: f64) -> Option<Self> {
        Error::check_confidence(confidence).ok().filter(|()| trials > 0 && hits <= trials)?;
        let (hits, trials) = (hits as f64, trials as f64);
        let z = math::normal_quantile(0.5 + confidence / 2.0);
        let centre = (hits + z * z / 2.0) / (trials + z * z);
        let half = z * (hits * (trials - hits) / trials + z * z / 4.0).sqrt() / (trials + z * z);
        Some(Self { low: (centre - half).max(0.0), high: (centre + half).min(1.0) })
    }

    /// An interval for the mean of independent `values`, by the method of paired differences.
    ///
    /// `None` with fewer than two values, with one that is not finite, or at a confidence outside
    /// 0.5 to 0.9999.
    pub fn mean(values: &[f64], confidence: f64) -> Option<Self> {
        Error::check_confidence(confidence).ok()?;
        let values = math::sorted(values.iter().copied());
        let range = values.last()? - values.first()?;
        let draws = Draws { count: 2000, seed: 0 };
        let range = if range > 0.0 { range } else { 1.0 };
        let estimate = Estimate::new(
            &values,
            ties(&values, 0.0),
            &[],
            Swing { seen: range, scale: range },
            draws,
        )?;
        let interval = estimate.interval(1.0 - confidence);
        (interval.high - interval.low).is_finite().then_some(interval)
    }

    /// Whether `value` lies between the ends, or on one.
    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// The smallest range that holds all of `values`.
    pub(crate) fn spanning(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        (values.into_iter().map(|value| Self { low: value, high: value })).reduce(Self::hull)
    }

    /// The smallest range that holds both.
    pub(crate) fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub(crate) fn within(self, limit: f64) -> Self {
        Self { low: self.low.max(-limit), high: self.high.min(limit) }
    }
}

/// The sum and the number of the values in one repository.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cluster {
    pub(crate) sum: f64,
    size: f64,
}

/// Groups values by repository. Empty unless there are enough, and one has several values.
pub(crate) fn clusters<'a>(values: &[f64], repos: impl Iterator<Item = &'a str>) -> Vec<Cluster> {
    let mut clusters = BTreeMap::<&str, Cluster>::new();
    for (value, repo) in values.iter().zip(repos) {
        let cluster = clusters.entry(repo).or_default();
        cluster.sum += value;
        cluster.size += 1.0;
    }
    let enough = (MIN_CLUSTERS..values.len()).contains(&clusters.len());
    if enough { clusters.into_values().collect() } else { Vec::new() }
}

/// How many of `differences` equal `tie`.
pub(crate) fn ties(differences: &[f64], tie: f64) -> usize {
    differences.iter().filter(|&value| (value - tie).abs() <= math::TIE).count()
}

/// A standard error and its degrees of freedom.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    pub(crate) error: f64,
    pub(crate) freedom: f64,
}

impl Spread {
    fn half_width(self, alpha: f64) -> f64 {
        self.error * math::student_quantile(1.0 - alpha / 2.0, self.freedom)
    }

    pub(crate) fn jackknife(mean: f64, total: f64, clusters: &[Cluster]) -> Self {
        let sum = |term: &dyn Fn(&Cluster) -> f64| clusters.iter().map(term).sum::<f64>();
        let shifts = sum(&|c| ((c.sum - mean * c.size) / (total - c.size)).powi(2));
        // Satterthwaite's approximation, which for a mean needs only the sizes.
        let leverage = |c: &Cluster| c.size * c.size / (total - c.size);
        let trace =
            sum(&|c| c.size * c.size) + sum(&leverage).powi(2) - sum(&|c| leverage(c).powi(2));
        let freedom = (total * total / trace).max(1.0);
        Self { error: shifts.sqrt(), freedom }
    }
}

/// How far one value could swing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Swing {
    /// The range of the scores at hand.
    pub(crate) seen: f64,
    /// The range of the scores possible.
    pub(crate) scale: f64,
}

/// The three measures of an estimate's uncertainty, of which the widest counts on each side.
#[derive(Clone, Debug)]
pub(crate) struct Uncertainty {
    pub(crate) by_task: Spread,
    pub(crate) by_repo: Option<Spread>,
    /// The bootstrap's t statistics, each times the standard error, sorted.
    pub(crate) shifts: Vec<f64>,
}

impl Uncertainty {
    pub(crate) fn bootstrap(
        values: usize,
        draws: Draws,
        shift: impl Fn(&mut Dice) -> f64 + Sync,
    ) -> Vec<f64> {
        if values > MAX_RESAMPLED { vec![0.0] } else { math::sorted(draws.map(shift)) }
    }

    pub(crate) fn standard_error(&self) -> f64 {
        self.by_repo.map_or(0.0, |spread| spread.error).max(self.by_task.error)
    }

    /// How far below and above the estimate an interval reaches that misses with probability
    /// `alpha`, half on each side. The bootstrap reaches no further than `limit`.
    pub(crate) fn reach(&self, alpha: f64, limit: f64) -> [f64; 2] {
        let by_repo = self.by_repo.map_or(0.0, |spread| spread.half_width(alpha));
        let least = self.by_task.half_width(alpha).max(by_repo);
        let shift = |p| math::quantile(&self.shifts, p);
        [shift(1.0 - alpha / 2.0), -shift(alpha / 2.0)].map(|shift| shift.min(limit).max(least))
    }
}

/// A mean with all that is needed for its interval at any level.
#[derive(Clone, Debug)]
pub(crate) struct Estimate {
    mean: f64,
    swing: Swing,
    /// The share of the values that are ties.
    tied: f64,
    pub(crate) uncertainty: Uncertainty,
}

impl Estimate {
    /// The values come from tasks of which `ties` showed no difference. `None` with fewer than two.
    pub(crate) fn new(
        values: &[f64],
        ties: usize,
        clusters: &[Cluster],
        swing: Swing,
        draws: Draws,
    ) -> Option<Self> {
        let mean = math::mean(values.iter().copied()).filter(|_| values.len() > 1)?;
        let n = values.len() as f64;
        let squares = math::squares(values.iter().copied());
        let mut unseen = swing.seen.powi(2) * (ties as f64 + ADDED_TIES) / (n + ADDED_TIES)
            + swing.scale.powi(2) / n;
        if squares.sqrt() <= math::TIE {
            // Identical values do not prove that the variance is zero, because the next task could
            // be a tie.
            unseen += mean * mean;
        }
        let error = |squares: f64| ((squares + unseen) / (n * (n - 1.0))).sqrt();

        let resample = |dice: &mut Dice| {
            let (mut sum, mut raw_squares) = (0.0, 0.0);
            for _ in values {
                let deviation = values[dice.below(values.len())] - mean;
                sum += deviation;
                raw_squares += deviation * deviation;
            }
            // A resample of equal values has no variance to divide by, so it is given that of one
            // task.
            let resampled = raw_squares - sum * sum / n;
            let resampled = if resampled > squares * math::TIE { resampled } else { squares / n };
            math::ratio(Some(sum / n), Some(error(resampled))).unwrap_or(0.0) * error(squares)
        };
        let uncertainty = Uncertainty {
            by_task: Spread { error: error(squares), freedom: n - 1.0 },
            by_repo: (!clusters.is_empty()).then(|| Spread::jackknife(mean, n, clusters)),
            shifts: Uncertainty::bootstrap(values.len(), draws.over(values.len()), resample),
        };
        Some(Self { mean, swing, tied: ties as f64 / n, uncertainty })
    }

    /// The interval that misses with probability `alpha`, half on each side.
    pub(crate) fn interval(&self, alpha: f64) -> Interval {
        let never_seen = 1.0 - (alpha / 2.0).powf(1.0 / (self.uncertainty.by_task.freedom + 1.0));
        let least = never_seen * self.tied * self.swing.seen;
        let [below, above] = self.uncertainty.reach(alpha, self.swing.seen).map(|x| x.max(least));
        Interval { low: self.mean - below, high: self.mean + above }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_repositories_count_as_one_value_each() {
        let means = [0.1, 0.4, -0.2, 0.3, 0.0, 0.6];
        let clusters = means.map(|mean| Cluster { sum: 4.0 * mean, size: 4.0 });
        let spread = Spread::jackknife(0.2, 24.0, &clusters);
        assert!((spread.freedom - 5.0).abs() < 1e-9);
        assert!((spread.error - (math::variance(&means).unwrap() / 5.0).sqrt()).abs() < 1e-9);
    }

    #[test]
    fn wilson_gives_the_known_interval() {
        let interval = Interval::proportion(81, 263, 0.95).unwrap();
        assert!((interval.low - 0.2553).abs() < 1e-4 && (interval.high - 0.3662).abs() < 1e-4);
        assert_eq!(Interval::proportion(0, 0, 0.95), None);
    }

    #[test]
    fn a_mean_interval_leans_with_the_skew() {
        let values = [[0.05; 27].as_slice(), &[0.55, 1.05, 1.55]].concat();
        let interval = Interval::mean(&values, 0.95).unwrap();
        assert!(interval.high - 0.15 > 0.15 - interval.low + 1e-3, "{interval:?}");
        assert_eq!(Interval::mean(&[1.0], 0.95), None);
        assert_eq!(Interval::mean(&[1.0, f64::NAN], 0.95), None);
    }
}
