//! Stopping early without raising the error rate.
//!
//! The error rate is split over the looks beforehand, as in Slud and Wei (1982), in the shape of
//! Haybittle (1971): a tenth for each of at most four early looks, and the rest for the last.
//! Adding the parts up (Bonferroni) is valid whatever the dependence between looks, and lets each
//! look use the same small-sample interval as a fixed plan.
//!
//! A study that is extended after its verdict gets another look that nobody planned. The first
//! verdict shows a difference that is not there at half the error rate on each side. Each extension
//! halves the rate again, and the halves add up to no more than the whole.

use crate::{Look, Rule};

/// The early looks, in eighths of the plan.
const EIGHTHS: [usize; 4] = [2, 3, 4, 6];
/// The share of the error rate that each early look spends.
const EARLY_SHARE: f64 = 0.1;
/// No look comes earlier than this many tasks.
const FIRST_LOOK: usize = 12;

impl Rule {
    /// The task counts at which to [judge](crate::Judging::planned) a plan of `planned` tasks, controls
    /// aside. The last is `planned`; without `sequential` it is the only one.
    ///
    /// Run the tasks in random order: an early look is valid only on a fair sample of the plan.
    pub fn looks(&self, planned: usize) -> Vec<usize> {
        let early = EIGHTHS.iter().map(|eighths| planned.saturating_mul(*eighths).div_ceil(8));
        let first =
            self.extends.last().map_or(0, |judged| judged.saturating_add(1)).max(FIRST_LOOK);
        let early = early.filter(|&tasks| self.sequential && tasks >= first);
        early.chain([planned]).collect()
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

    /// The share of the error rate that is spent at `look`, or at the end of a long plan.
    pub(crate) fn share(&self, look: Option<&Look>) -> f64 {
        match look {
            Some(look) if look.is_early() => EARLY_SHARE,
            Some(look) => 1.0 - EARLY_SHARE * (look.looks.len() - 1) as f64,
            None if self.sequential => 1.0 - EARLY_SHARE * EIGHTHS.len() as f64,
            None => 1.0,
        }
    }
}

impl Look {
    /// This look as the plan's last, unless it is too early for any.
    pub(crate) fn into_last(mut self) -> Self {
        if self.tasks >= FIRST_LOOK {
            self.looks.retain(|&tasks| tasks < self.tasks);
            self.looks.push(self.tasks);
            self.planned = self.tasks;
        }
        self
    }

    pub(crate) fn is_early(&self) -> bool {
        self.tasks < self.planned
    }

    /// How far above the bar an early estimate must be, for the full plan's estimate to stay above
    /// it nine times in ten.
    pub(crate) fn cushion(&self, standard_error: f64) -> f64 {
        let remaining = 1.0 - self.tasks as f64 / self.planned as f64;
        crate::math::normal_quantile(0.9) * standard_error * remaining.max(0.0).sqrt()
    }
}
