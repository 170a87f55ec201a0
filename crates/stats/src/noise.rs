//! How far identical runs differ, and whether tasks or replicates limit an estimate.
//!
//! The split is the one-way analysis of variance by the method of moments (Searle, Casella and
//! `McCulloch` 1992), applied to paired differences as in Miller (2024).

use crate::table::{Cell, difference};
use crate::{Noise, NoiseSource, math};

/// What two identical arms show: the variance of a task's difference, and how well it is known.
struct Rerun {
    source: NoiseSource,
    variance: f64,
    freedom: f64,
    /// A difference that identical arms were seen to give.
    seen: f64,
}

/// The noise of the scored `pairs`, from the differences of an A/A pair or else from replicates.
pub(crate) fn measure(pairs: &[[&Cell; 2]], twins: &[f64], confidence: f64) -> Option<Noise> {
    // This is the reciprocal of the number of replicates in a cell.
    let thinning = math::mean(pairs.iter().flatten().map(|cell| 1.0 / cell.scored as f64))?;
    let rerun = from_twins(twins).or_else(|| from_replicates(pairs, thinning))?;
    let quantile = math::student_quantile(0.5 + confidence / 2.0, rerun.freedom);
    let band = (quantile * (rerun.variance / pairs.len() as f64).sqrt()).max(rerun.seen);

    let differences: Vec<f64> = pairs.iter().filter_map(difference).collect();
    let total = math::variance(&differences).unwrap_or(0.0).max(rerun.variance);
    let varies = total.sqrt() > math::TIE;
    let replicate_share = if varies { rerun.variance / total } else { 0.0 };
    Some(Noise {
        source: rerun.source,
        band,
        task_variance: total - rerun.variance,
        replicate_variance: rerun.variance / thinning,
        replicate_share,
    })
}

fn from_twins(twins: &[f64]) -> Option<Rerun> {
    Some(Rerun {
        source: NoiseSource::AaPair,
        // The true difference is zero, so the mean is not subtracted.
        variance: math::mean(twins.iter().map(|d| d * d)).filter(|_| twins.len() > 1)?,
        freedom: twins.len() as f64,
        seen: math::mean(twins.iter().copied())?.abs(),
    })
}

fn from_replicates(pairs: &[[&Cell; 2]], thinning: f64) -> Option<Rerun> {
    let cells = || pairs.iter().flatten();
    let freedom = cells().map(|cell| cell.scored - 1).sum::<usize>() as f64;
    let within = cells().map(|cell| cell.squares).sum::<f64>() / freedom;
    let variance = 2.0 * within * thinning;
    (freedom > 0.0).then_some(Rerun {
        source: NoiseSource::Replicates,
        variance,
        freedom,
        seen: 0.0,
    })
}
