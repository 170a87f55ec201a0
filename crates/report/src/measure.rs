//! The names and amounts of what runs spend.

use ctxlab_stats::{ByArm, Measure, Verdict};

use crate::format;

/// Stands for the interval of a ratio where it is too wide to say anything.
pub(crate) const TOO_UNCERTAIN: &str = "Too uncertain to rely on";

pub(crate) fn name(measure: Measure) -> &'static str {
    match measure {
        Measure::Cost => "Cost",
        Measure::Seconds => "Seconds",
        _ => "Tokens",
    }
}

/// What a run of each arm spends on average.
pub(crate) fn means(verdict: &Verdict, measure: Measure) -> &ByArm {
    match measure {
        Measure::Cost => &verdict.arm_costs,
        Measure::Seconds => &verdict.arm_seconds,
        _ => &verdict.arm_tokens,
    }
}

pub(crate) fn amount(measure: Measure, value: f64) -> String {
    match measure {
        Measure::Cost => ctxlab_words::dollars(value),
        Measure::Seconds => format::seconds(value),
        _ => format::whole(value),
    }
}

/// Whether a mean score can be read as a share of the tasks solved.
pub(crate) fn scores_are_shares(&Verdict { scale: [low, high], .. }: &Verdict) -> bool {
    low.abs() + (high - 1.0).abs() < 1e-9
}
