//! Small sums and quantiles that the estimators share.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Scores closer than this are level.
pub(crate) const TIE: f64 = 1e-9;

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0_usize), |(sum, n), x| (sum + x, n + 1));
    (count > 0).then(|| sum / count as f64)
}

/// The sum of squared deviations from the mean.
pub(crate) fn squares(values: impl Iterator<Item = f64> + Clone) -> f64 {
    mean(values.clone()).map_or(0.0, |mean| values.map(|x| (x - mean).powi(2)).sum())
}

/// The sample variance, given two values or more.
pub(crate) fn variance(values: &[f64]) -> Option<f64> {
    (values.len() > 1).then(|| squares(values.iter().copied()) / (values.len() - 1) as f64)
}

/// `numerator / denominator`, where that is a number.
pub(crate) fn ratio(numerator: Option<f64>, denominator: Option<f64>) -> Option<f64> {
    Some(numerator? / denominator?).filter(|ratio| ratio.is_finite())
}

pub(crate) fn position_of_least(values: &[f64]) -> Option<usize> {
    (0..values.len()).min_by(|&a, &b| values[a].total_cmp(&values[b]))
}

/// The quantile of sorted values, which must not be empty, by linear interpolation.
pub(crate) fn quantile(sorted: &[f64], p: f64) -> f64 {
    let position = p * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract()
}

pub(crate) fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// The last value from `low` to `high` for which `holds` is true, given that it is true up to some
/// value and false beyond. It is found to within a few billionths of the range.
pub(crate) fn boundary(mut low: f64, mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..28 {
        let middle = low.midpoint(high);
        *(if holds(middle) { &mut low } else { &mut high }) = middle;
    }
    low
}

pub(crate) fn normal_quantile(p: f64) -> f64 {
    Normal::standard().inverse_cdf(p)
}

pub(crate) fn normal_cdf(z: f64) -> f64 {
    Normal::standard().cdf(z)
}

/// The quantile of Student's t.
pub(crate) fn student_quantile(p: f64, freedom: f64) -> f64 {
    match StudentsT::new(0.0, 1.0, freedom) {
        Ok(student) if freedom < 1000.0 => student.inverse_cdf(p),
        // With many degrees of freedom, inverting the beta function loses accuracy, and a series in
        // 1/freedom is accurate.
        _ => {
            let z = normal_quantile(p);
            z + (z.powi(3) + z) / (4.0 * freedom)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::student_quantile;

    #[test]
    fn student_quantiles_match_the_tables() {
        for (freedom, expected) in [(1.0, 12.7062), (8.0, 2.3060), (999.0, 1.9623), (1e6, 1.96)] {
            assert!((student_quantile(0.975, freedom) - expected).abs() < 1e-4, "{freedom}");
        }
    }
}
