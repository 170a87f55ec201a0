//! The score interval of Tango (1998) for the difference of two paired pass rates.
//!
//! Each end uses the variance that the data would have if that end were the truth. An interval from
//! the observed variance runs short where the arms seldom disagree, which is usual for agents. Counts
//! are coarse, so an end must also pass the estimated exact test of Lloyd (2008).

use statrs::function::factorial::ln_binomial;

use crate::interval::ties;
use crate::{Interval, math};

/// With more tasks than this, the normal limit is as good as the exact test.
const MOST_ENUMERATED: f64 = 1000.0;
/// A statistic that passes its threshold by this much needs no exact test.
const CLEAR: f64 = 0.5;

/// Tasks on each of which an arm won, lost or tied by the whole scale.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pairs {
    wins: f64,
    losses: f64,
    tasks: f64,
    span: f64,
}

impl Pairs {
    /// `None` unless every difference is 0 or the whole `span`.
    pub(crate) fn of(differences: &[f64], span: f64) -> Option<Self> {
        let [wins, losses, ties] = [span, -span, 0.0].map(|at| ties(differences, at) as f64);
        let tasks = differences.len() as f64;
        (wins + losses + ties >= tasks).then_some(Self { wins, losses, tasks, span })
    }

    /// The interval that misses with probability `alpha`, half on each side.
    pub(crate) fn interval(self, alpha: f64) -> Interval {
        let reversed = Self { wins: self.losses, losses: self.wins, ..self };
        Interval { low: self.low_end(alpha / 2.0), high: -reversed.low_end(alpha / 2.0) }
    }

    fn low_end(self, rate: f64) -> f64 {
        let threshold = math::normal_quantile(1.0 - rate);
        let is_ruled_out = |diff: f64| {
            let lead = self.statistic(diff) - threshold;
            lead > 0.0 && (lead > CLEAR || self.tasks > MOST_ENUMERATED || self.p(diff) <= rate)
        };
        self.span * math::boundary(-1.0, (self.wins - self.losses) / self.tasks, is_ruled_out)
    }

    /// The likeliest chance of a loss, if the true difference is `diff`.
    fn loss(self, diff: f64) -> f64 {
        let Self { wins, losses, tasks, .. } = self;
        let linear = (2.0 * tasks - wins + losses) * diff - wins - losses;
        let square = linear * linear + 8.0 * tasks * losses * diff * (1.0 - diff);
        (square.max(0.0).sqrt() - linear) / (4.0 * tasks)
    }

    /// How many standard errors the estimate lies above `diff`.
    fn statistic(self, diff: f64) -> f64 {
        let variance = self.tasks * (2.0 * self.loss(diff) + diff * (1.0 - diff));
        (self.wins - self.losses - self.tasks * diff) / variance.max(math::TIE).sqrt()
    }

    /// The chance of a statistic as high as this one, if the true difference is `diff`.
    fn p(self, diff: f64) -> f64 {
        let least = self.statistic(diff) - math::TIE;
        self.chance(diff, self.loss(diff), |other| other.statistic(diff) >= least)
    }

    /// The chance that as many tasks come out so that `holds` is true.
    fn chance(self, diff: f64, loss: f64, holds: impl Fn(Self) -> bool) -> f64 {
        let given = |(losses, chance): (f64, f64)| {
            let wins = binomial(self.tasks - losses, (loss + diff) / (1.0 - loss));
            let wins = wins.filter(|&(wins, _)| holds(Self { wins, losses, ..self }));
            chance * wins.map(|(_, chance)| chance).sum::<f64>()
        };
        binomial(self.tasks, loss).map(given).sum()
    }
}

/// Each number of hits that is not negligible, with its chance.
fn binomial(trials: f64, p: f64) -> impl Iterator<Item = (f64, f64)> {
    let p = p.clamp(math::TIE, 1.0 - math::TIE);
    let reach = 5.0 * (trials * p * (1.0 - p)).sqrt() + 2.0;
    let (first, last) = ((trials * p - reach).ceil().max(0.0), (trials * p + reach).min(trials));
    let log = ln_binomial(trials as u64, first as u64)
        + first * p.ln()
        + (trials - first) * (1.0 - p).ln();
    std::iter::successors(Some((first, log.exp())), move |&(hits, chance)| {
        (hits + 1.0 <= last)
            .then(|| (hits + 1.0, chance * (trials - hits) / (hits + 1.0) * p / (1.0 - p)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(wins: f64, losses: f64, tasks: f64) -> Pairs {
        Pairs { wins, losses, tasks, span: 1.0 }
    }

    #[test]
    fn the_closed_forms_hold() {
        // At zero the statistic is that of the sign test.
        assert!((pairs(12.0, 4.0, 50.0).statistic(0.0) - 8.0 / 16.0_f64.sqrt()).abs() < 1e-9);
        // Without a disagreement, each end is the exact bound on an event never seen.
        let Interval { low, high } = pairs(0.0, 0.0, 50.0).interval(0.1);
        assert!(
            (high - (1.0 - 0.05_f64.powf(1.0 / 50.0))).abs() < 1e-6 && (low + high).abs() < 1e-9
        );
    }

    /// This adds up every outcome, so it has no error of simulation.
    #[test]
    fn a_true_loss_of_the_margin_is_ruled_out_at_most_one_time_in_twenty() {
        for tasks in [20.0, 40.0, 60.0] {
            for loss in [0.12, 0.15, 0.2] {
                let errs =
                    |outcome: Pairs| outcome.statistic(-0.1) > 1.0 && outcome.low_end(0.05) > -0.1;
                let wrong = pairs(0.0, 0.0, tasks).chance(-0.1, loss, errs);
                assert!((0.03..=0.05).contains(&wrong), "{tasks} tasks, {loss}: {wrong}");
            }
        }
    }
}
