//! One test for every condition of a rule.
//!
//! A figure is turned so that higher is better. Its interval's low end alone can then meet a
//! condition, and its high end alone can rule one out, so each claim is one-sided. The error rates
//! of those ends are [`Rates`](crate::rates::Rates).

use super::Ruling;
use crate::paired::Analysis;
use crate::{Condition, Interval, Power, Ratio, Reason, Shortfall, math};

/// No number of tasks can settle a ratio that lies exactly on its threshold, so a plan is sized for
/// at least this distance, on a logarithmic scale.
const LEAST_DISTANCE: f64 = 0.04;
/// A ratio counts as at least this, so that its logarithm is finite.
const LEAST_RATIO: f64 = 1e-9;

/// An estimate of which more is better.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Figure {
    pub(crate) estimate: f64,
    /// The estimate had every missing run gone against the candidate.
    pub(crate) worst: f64,
    /// The interval that decides.
    pub(crate) interval: Interval,
    pub(crate) error: f64,
    pub(crate) tasks: usize,
}

/// What a ratio of spending saves, as a logarithm.
fn saved(ratio: f64) -> f64 {
    -ratio.max(LEAST_RATIO).ln()
}

impl Figure {
    pub(super) fn saved(ratio: &Ratio) -> Self {
        let ends = ratio.deciding.unwrap_or(Interval { low: 0.0, high: f64::MAX });
        Self {
            estimate: saved(ratio.estimate),
            worst: saved(ratio.failure_bounds.map_or(ratio.estimate, |bounds| bounds.high)),
            interval: Interval { low: saved(ends.high), high: saved(ends.low) },
            error: ratio.log_error.unwrap_or(0.0),
            tasks: ratio.tasks,
        }
    }

    /// This saving for each solved task, given the change in `score` from a default that solves
    /// `solved`. The low end is recovered from the two intervals, as in Zou and Donner (2008), and
    /// so allows for missing runs as they do. There is no high end: a loss is for the score to show.
    pub(super) fn per_solved(self, score: Self, solved: f64) -> Self {
        // Solving nothing outweighs costing nothing.
        let kept = |diff: f64| (1.0 + diff / solved).max(LEAST_RATIO.powi(2)).ln();
        let worst = self.worst + kept(score.worst);
        let reach =
            (self.worst - self.interval.low).hypot(kept(score.worst) - kept(score.interval.low));
        Self {
            estimate: self.estimate + kept(score.estimate),
            worst,
            interval: Interval { low: worst - reach, high: f64::INFINITY },
            error: self.error.hypot(score.error / solved),
            tasks: self.tasks,
        }
    }
}

impl Analysis<'_> {
    /// Why `figure` does not meet `condition`, if it does not.
    pub(super) fn test(&self, condition: Condition, figure: Figure) -> Option<Ruling> {
        let rule = self.rule;
        // The interval must lie above `null`, and the estimate must reach `wanted`. A limit has one
        // value for both, so its interval alone decides.
        let saving = saved(1.0 - rule.least_saving());
        let [null, wanted] = match condition {
            Condition::Gain => [0.0, rule.bar],
            Condition::Saving => [0.0, saving],
            Condition::TokenLimit => [saved(rule.cost_limit); 2],
            Condition::Margin => [-rule.loss_margin(); 2],
            // The saving itself is proved apart. This only has to rule out a loss of half its size.
            Condition::SavingPerSolved => [-saving / 2.0, saving],
        };
        let Figure { estimate, worst, interval, error, tasks } = figure;
        let is_short = |value: f64| value < wanted - math::TIE;
        let unmet = |shortfall| Reason::Unmet(condition, shortfall);
        let (reason, threshold) = if is_short(interval.high) {
            return Some(Ruling::of(unmet(Shortfall::RuledOut)));
        } else if is_short(estimate) {
            (unmet(Shortfall::EstimateShort), wanted)
        } else if interval.low <= null {
            (unmet(Shortfall::MayBeChance), null)
        } else if is_short(worst) {
            (Reason::MissingRuns, wanted)
        } else if is_short(worst - self.early.map_or(0.0, |look| look.cushion(error))) {
            (unmet(Shortfall::TooEarly), wanted)
        } else {
            return None;
        };
        let (sd, distance) = (error * (tasks as f64).sqrt(), (estimate - threshold).abs());
        Some(Ruling::of(reason).needing(match condition {
            Condition::Gain | Condition::Margin => {
                self.tasks_for_score(tasks, sd, distance, wanted)
            }
            _ => self.tasks_for(tasks, sd, distance.max(LEAST_DISTANCE)),
        }))
    }

    /// The tasks that would tell an estimate with spread `sd` from a threshold `distance` away, four
    /// times in five. Once a verdict is in, they are judged as an extension of the study.
    fn tasks_for(&self, have: usize, sd: f64, distance: f64) -> Option<usize> {
        let rule = if self.early.is_none() { self.rule.extended(have) } else { self.rule.clone() };
        let confidence = (1.0 - rule.rates(None, self.parts).null).min(0.9999);
        let needed = Power { confidence, ..Power::assume(sd) }.tasks_for(distance).ok()?;
        Some(needed.max(have + 1).max(self.parts + 1))
    }

    /// The same for a score, whose distance counts as at least a quarter of its threshold. Where
    /// `sd` is 0, that of [`Power::default`] is assumed.
    pub(super) fn tasks_for_score(
        &self,
        have: usize,
        sd: f64,
        distance: f64,
        threshold: f64,
    ) -> Option<usize> {
        let span = self.span();
        let sd = if sd > 0.0 { sd } else { Power::default().sd * span };
        self.tasks_for(have, sd, distance.max(threshold.abs() / 4.0).max(span / 200.0))
    }
}
