//! Stopping early, or on money, without raising the error rate.
//!
//! Each early look tests at a small fixed rate, as in Haybittle (1971), and the last gets what they
//! leave. Spending more early cost more right advice in simulation than it saved runs. A look is charged
//! only for the errors that the one before it would not have made (Hunter 1976), and uses the same
//! small-sample interval as a fixed plan.
//!
//! A stop on money is a look that spends most of what is left, and keeps the remainder for the tasks
//! that more money would buy. So all the looks and stops of one plan together keep its error rate.
//!
//! A study that is extended beyond its plan gets another look that nobody planned. The first
//! verdict shows a difference that is not there at half the error rate on each side. Each extension
//! halves the rate again, and the halves add up to no more than the whole.

use crate::{Look, Rule, math};

/// The early looks, in eighths of the plan.
const EIGHTHS: [usize; 4] = [2, 3, 4, 6];
/// The share of a fixed plan's strictest rate at which an early look tests every claim.
const EARLY_SHARE: f64 = 0.1;
/// About the share of the error rate at which the last look of a long plan tests.
const LAST_SHARE: f64 = 0.85;
/// No look comes earlier than this many tasks.
pub(crate) const FIRST_LOOK: usize = 12;

impl Rule {
    /// The task counts at which to [judge](crate::Judging::planned) a plan of `planned` tasks, controls
    /// aside. The last is `planned`; without `sequential` it is the only one.
    ///
    /// Run the tasks in random order: an early look is valid only on a fair sample of the plan.
    pub fn looks(&self, planned: usize) -> Vec<usize> {
        self.look(planned, planned, &[]).looks
    }

    /// Where a plan stands at `tasks`, if its work has stopped at each of `stops`.
    pub(crate) fn look(&self, tasks: usize, planned: usize, stops: &[usize]) -> Look {
        let first =
            self.extends.last().map_or(0, |judged| judged.saturating_add(1)).max(FIRST_LOOK);
        let is_look = |tasks: &usize| self.sequential && (first..planned).contains(tasks);
        let stops: Vec<usize> = stops.iter().copied().filter(is_look).collect();
        // What a stop leaves is too little to share with early looks.
        let is_early = |tasks: &usize| is_look(tasks) && stops.iter().all(|stop| tasks < stop);
        let early = EIGHTHS.iter().map(|eighths| planned.saturating_mul(*eighths).div_ceil(8));
        let looks = early.filter(is_early).chain(stops.clone()).chain([planned]).collect();
        Look { tasks, planned, looks, stops, settled: false }
    }

    /// The rule for a study that was judged at `tasks` tasks, and now goes on with more.
    #[must_use]
    pub fn extended(&self, tasks: usize) -> Self {
        let mut rule = self.clone();
        rule.extends.retain(|&judged| judged < tasks);
        rule.extends.push(tasks);
        rule
    }

    /// The error rate of the whole verdict, which is halved for each earlier verdict on the study.
    pub(crate) fn error_rate(&self) -> f64 {
        self.extends.iter().fold(1.0 - self.confidence, |rate, _| rate / 2.0)
    }

    /// The rate at which to test at `look`, or at the end of a long plan, so that all the looks
    /// together err at `rate`. Both are for two sides together.
    pub(crate) fn rate_at(&self, look: Option<&Look>, rate: f64) -> f64 {
        let early = EARLY_SHARE * rate.min(self.error_rate() / self.candidates.len().max(1) as f64);
        match look {
            Some(look) => 2.0 * look.one_sided_rate(rate / 2.0, early / 2.0),
            None if self.sequential => LAST_SHARE * rate,
            None => rate,
        }
    }
}

impl Look {
    /// Whether the work stopped here, before the end of its plan, and this look took that into account.
    pub fn is_stop(&self) -> bool {
        self.stops.contains(&self.tasks)
    }

    /// Whether the work goes on unless this look settles it.
    pub(crate) fn is_early(&self) -> bool {
        self.tasks < self.planned && !self.is_stop()
    }

    /// Between looks, this is the rate of the next one.
    fn one_sided_rate(&self, mut left: f64, early: f64) -> f64 {
        let (mut before, mut last_stop) = (None::<(usize, f64)>, None);
        for &tasks in &self.looks {
            let charge = |rate| match before {
                Some((earlier, at)) => new_errors(rate, at, earlier as f64 / tasks as f64),
                None => rate,
            };
            let rate = if tasks < self.planned && !self.stops.contains(&tasks) {
                early
            } else {
                // A stop keeps a share for the tasks still to run. Most studies end at their first,
                // so that one keeps half as much.
                let to_run = (self.planned - tasks) as f64;
                let span = last_stop
                    .replace(tasks)
                    .map_or(self.planned.saturating_mul(2), |stop| self.planned - stop);
                let spent = left * (1.0 - to_run / span.max(1) as f64);
                match before {
                    Some((_, at)) => {
                        math::boundary(spent, spent + at, |rate| charge(rate) <= spent)
                    }
                    None => spent,
                }
            };
            if tasks >= self.tasks {
                return rate;
            }
            left -= charge(rate);
            before = Some((tasks, rate));
        }
        left
    }

    /// How far above the bar an early estimate must be, for the full plan's estimate to stay above
    /// it nine times in ten.
    pub(crate) fn cushion(&self, standard_error: f64) -> f64 {
        let remaining = 1.0 - self.tasks as f64 / self.planned as f64;
        math::normal_quantile(0.9) * standard_error * remaining.max(0.0).sqrt()
    }
}

/// The chance that a test at `rate` errs, though one at `earlier_rate` on the share `overlap` of its
/// tasks did not. The two estimates are taken to be normal.
fn new_errors(rate: f64, earlier_rate: f64, overlap: f64) -> f64 {
    const STEPS: u32 = 12;
    let earlier = math::normal_quantile(earlier_rate);
    // Slices of the tail, which narrow toward its far end, where the estimate changes fastest.
    let slice = |step: u32| {
        let depth = (f64::from(step) + 0.5) / f64::from(STEPS);
        let estimate = math::normal_quantile(rate * depth * depth);
        let passed =
            math::normal_cdf((overlap.sqrt() * estimate - earlier) / (1.0 - overlap).sqrt());
        passed * 2.0 * depth / f64::from(STEPS)
    };
    rate * (0..STEPS).map(slice).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pocock (1977): two equal looks that each test at 0.0147 err at 0.025 on one side.
    #[test]
    fn two_looks_spend_what_the_published_table_says() {
        assert!((0.0147 + new_errors(0.0147, 0.0147, 0.5) - 0.025).abs() < 5e-5);
    }

    #[test]
    fn a_stop_gets_most_of_the_rate_and_leaves_some_for_the_rest_of_the_plan() {
        let rule = Rule { sequential: true, ..Rule::default() };
        let at =
            |tasks, stops: &[usize]| rule.rate_at(Some(&rule.look(tasks, 60, stops)), 0.1) / 0.1;
        assert!(at(15, &[]) < 0.1 && at(28, &[28]) > 0.65 && at(60, &[]) > LAST_SHARE);
        assert!((0.3..0.45).contains(&at(60, &[28])), "{}", at(60, &[28]));
        assert!((at(23, &[28]) - at(23, &[])).abs() < 1e-12, "a stop changes no earlier look");
    }
}
