//! P-values for paired differences.

use statrs::distribution::{Binomial, DiscreteCDF};

use crate::draws::Draws;
use crate::{Test, math};

/// Up to this many differences, every assignment of signs is counted.
const MAX_EXACT: usize = 30;
/// Past this many, the sum of signed differences is as good as normal.
const MAX_SAMPLED: usize = 5000;

/// The probability of `hits` or more in `trials`, when each hits with probability `chance`.
///
/// A `chance` outside 0 to 1 gives 1: no evidence.
pub fn binomial_tail(hits: usize, trials: usize, chance: f64) -> f64 {
    match Binomial::new(chance, trials as u64) {
        Ok(binomial) if hits > 0 => binomial.sf(hits as u64 - 1),
        _ => 1.0,
    }
}

/// The two-sided randomisation test of Fisher (1935): were the arms interchangeable,
/// each difference would be as likely with the other sign.
///
/// When the differences have one size it is the binomial test, which for binary scores is the
/// exact form of the test of `McNemar` (1947).
pub(crate) fn sign_flip(differences: &[f64], draws: Draws) -> (f64, Test) {
    let moved: Vec<f64> = differences.iter().copied().filter(|d| d.abs() > math::TIE).collect();
    let observed = moved.iter().sum::<f64>().abs();
    let threshold = observed - math::TIE * (1.0 + observed);
    if threshold <= 0.0 {
        (1.0, Test::SignFlipExact)
    } else if moved.iter().all(|d| (d.abs() - moved[0].abs()).abs() <= math::TIE) {
        let wins = moved.iter().filter(|&&d| d > 0.0).count();
        let tail = fair_tail(wins.min(moved.len() - wins), moved.len());
        ((2.0 * tail).min(1.0), Test::SignFlipExact)
    } else if moved.len() <= MAX_EXACT {
        (exact(&moved, threshold), Test::SignFlipExact)
    } else if moved.len() <= MAX_SAMPLED {
        let sums = draws.over(moved.len()).map(|dice| {
            moved.chunks(64).map(|chunk| signed_sum(chunk, dice.bits())).sum::<f64>().abs()
        });
        (sampled_p(&sums, threshold), Test::SignFlipSampled)
    } else {
        let z = observed / moved.iter().map(|d| d * d).sum::<f64>().sqrt();
        (2.0 * math::normal_cdf(-z), Test::SignFlipNormal)
    }
}

/// The probability of at most `heads` in `tosses` of a fair coin.
fn fair_tail(heads: usize, tosses: usize) -> f64 {
    // Counting the outcomes is exact to the last digit, but it overflows with many tosses.
    let Ok(exponent @ ..=1000) = i32::try_from(tosses) else {
        return binomial_tail(tosses - heads, tosses, 0.5);
    };
    let (mut ways, mut total) = (1.0, 1.0);
    for k in 0..heads {
        ways = ways * (tosses - k) as f64 / (k + 1) as f64;
        total += ways;
    }
    total * 0.5_f64.powi(exponent)
}

/// The share of draws at or above `threshold`, counting the observed one, so never zero
/// (Phipson and Smyth 2010).
pub(crate) fn sampled_p(draws: &[f64], threshold: f64) -> f64 {
    (draws.iter().filter(|&&draw| draw >= threshold).count() + 1) as f64 / (draws.len() + 1) as f64
}

fn signed_sum(values: &[f64], signs: u64) -> f64 {
    let flip = |(bit, value): (usize, &f64)| f64::from_bits(value.to_bits() ^ (signs >> bit << 63));
    values.iter().enumerate().map(flip).sum()
}

/// Counts the 2ⁿ sums by meeting in the middle: each sum of one half against the other's, sorted.
fn exact(values: &[f64], threshold: f64) -> f64 {
    let sums = |half: &[f64]| math::sorted((0..1 << half.len()).map(|bits| signed_sum(half, bits)));
    let (left, right) = values.split_at(values.len() / 2);
    let (left, right) = (sums(left), sums(right));
    let reaching = |a: &f64| right.len() - right.partition_point(|b| a + b < threshold);
    2.0 * left.iter().map(reaching).sum::<usize>() as f64 / (left.len() * right.len()) as f64
}

/// The step-down adjustment of Holm (1979), in the order given.
pub(crate) fn holm(p: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p.len()).collect();
    order.sort_by(|&a, &b| p[a].total_cmp(&p[b]));
    let (mut adjusted, mut highest) = (vec![0.0; p.len()], 0.0_f64);
    for (rank, index) in order.into_iter().enumerate() {
        highest = highest.max(p[index] * (p.len() - rank) as f64).min(1.0);
        adjusted[index] = highest;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draws::Dice;

    const DRAWS: Draws = Draws { count: 20_000, seed: 0 };

    #[test]
    fn the_exact_test_equals_trying_every_sign() {
        let mut dice = Dice::new(1, 0);
        for _ in 0..200 {
            let tenths: Vec<i32> =
                (0..=dice.below(10)).map(|_| i32::try_from(dice.below(9)).unwrap() - 3).collect();
            let sum = |signs: u32| -> i32 {
                let signed = |(i, &d): (usize, &i32)| if signs >> i & 1 == 1 { -d } else { d };
                tenths.iter().enumerate().map(signed).sum::<i32>().abs()
            };
            let all = 1_u32 << tenths.len();
            let naive = (0..all).filter(|&signs| sum(signs) >= sum(0)).count() as f64;
            let values: Vec<f64> = tenths.iter().map(|&d| f64::from(d) / 10.0).collect();
            let (p, _) = sign_flip(&values, DRAWS);
            assert!((p - naive / f64::from(all)).abs() < 1e-9, "{tenths:?}");
        }
    }

    #[test]
    fn sampling_agrees_with_counting() {
        let values: Vec<f64> = (0..32).map(|i| f64::from(i % 7) / 10.0 - 0.22).collect();
        let (p, test) = sign_flip(&values, DRAWS);
        assert_eq!(test, Test::SignFlipSampled);
        assert!((p - exact(&values, values.iter().sum::<f64>() - 1e-9)).abs() < 0.01);
    }

    #[test]
    fn the_fair_tail_is_smooth_where_its_method_changes() {
        assert!((fair_tail(499, 999) - 0.5).abs() < 1e-9);
        assert!((fair_tail(500, 1001) - 0.5).abs() < 1e-9);
    }

    #[test]
    fn holm_steps_down_and_keeps_the_order() {
        assert_eq!(holm(&[0.25, 0.0625, 0.1875, 0.75]), [0.5625, 0.25, 0.5625, 0.75]);
    }
}
