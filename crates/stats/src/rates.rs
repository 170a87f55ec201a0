//! How the error rate is spent, and the interval that follows from that.
//!
//! Every claim is one-sided, so each end of an interval may miss at the whole rate: a 90% interval
//! keeps each kind of wrong advice within 5%. Conditions that must all hold do not share the rate.
//! The claim of any difference at all gets half, since it is made in two ways (better or cheaper),
//! and again if a study is extended. So that a reader sees what decides, the interval is stretched
//! to zero unless it excludes zero at that stricter rate.

use crate::{Interval, Look, Rule, RuleKind};

/// The share of their rate that an interval's ends spend, where the estimator is approximate. Each
/// was chosen by simulation.
pub(crate) mod spent {
    pub(crate) const ON_RATIOS: f64 = 0.9;
    /// For scores whose skew a few tasks may hide, and for clusters.
    pub(crate) const ON_MEANS: f64 = 0.7;
}

/// The error rates of an interval that decides, each for its two sides together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rates {
    /// For ruling out a bar, a margin or a limit.
    pub(crate) ends: f64,
    /// For showing that there is a difference.
    pub(crate) null: f64,
}

impl Rates {
    /// The interval that decides. `ends` and `test` each give an interval at any rate: the first for
    /// the ends, and the second to tell whether there is a difference from `null`.
    pub(crate) fn interval(
        self,
        (null, test): (f64, impl Fn(f64) -> Interval),
        (spent, ends): (f64, impl Fn(f64) -> Interval),
    ) -> Interval {
        let ends = ends((self.ends * spent).max(self.null));
        if test(self.null).contains(null) {
            ends.hull(Interval { low: null, high: null })
        } else {
            ends
        }
    }
}

impl Rule {
    /// The rates at `look`, or at the end of a long plan. `parts` is the number of parts of a context
    /// that are judged, or 0.
    pub(crate) fn rates(&self, look: Option<&Look>, parts: usize) -> Rates {
        let rate = self.error_rate();
        // The oracle is one candidate, however many arms it chooses from.
        if self.kind == RuleKind::Oracle {
            return Rates { ends: rate, null: rate };
        }
        let each = rate / parts.max(self.candidates.len()).max(1) as f64;
        // The first verdict leaves little of the rate for an extension.
        let ends = if self.extends.is_empty() { 2.0 * each } else { each };
        let null = match self.kind {
            // A part can show a difference in score or in cost, on either side. That alone ran
            // slightly over the rate in simulation, so a third is kept in reserve.
            _ if parts > 0 => each / 3.0,
            RuleKind::BetterOrCheaper if !self.extends.is_empty() => each / 2.0,
            // The two ways to pass would use the whole rate, and rare runaway costs add to it.
            RuleKind::BetterOrCheaper => each * 0.8,
            _ => each,
        };
        Rates { ends: self.rate_at(look, ends), null: self.rate_at(look, null) }
    }
}
