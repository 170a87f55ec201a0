//! Least squares on the differences within pairs of runs, with the jackknife over tasks.
//!
//! A pair's difference holds no term for its task, and none for an interaction of two parts. The
//! jackknife's pseudo-values (Tukey 1958) give each task one value for each part, which then gets
//! the same interval as any paired difference.

/// A pivot under this means that the pairs cannot tell some parts apart.
const SINGULAR: f64 = 1e-6;

type Matrix = Vec<Vec<f64>>;

/// The parts of the fit that depend on the design alone, and not on the outcomes.
pub(super) struct Fit {
    /// For each pair, +1 for each part that its first run has, and −1 for each other.
    signs: Matrix,
    pairs_per_task: usize,
    /// For each pair, its weight in each part's estimate.
    weights: Matrix,
    /// For each pair, how far its residual moves each estimate when its task is left out.
    leverages: Matrix,
}

impl Fit {
    /// `None` unless the parts can be told apart without any one task.
    pub(super) fn new(signs: Matrix, pairs_per_task: usize) -> Option<Self> {
        let parts = signs.first()?.len();
        let add = |mut gram: Matrix, rows: &[Vec<f64>], weight: f64| {
            for row in rows {
                for (line, a) in gram.iter_mut().zip(row) {
                    line.iter_mut().zip(row).for_each(|(cell, b)| *cell += weight * a * b);
                }
            }
            gram
        };
        let gram = add(vec![vec![0.0; parts]; parts], &signs, 1.0);
        let mut leverages = Vec::new();
        for task in signs.chunks(pairs_per_task) {
            leverages.extend(solve(add(gram.clone(), task, -1.0), task)?);
        }
        Some(Self { weights: solve(gram, &signs)?, signs, pairs_per_task, leverages })
    }

    /// Whether a larger difference in `pair` raises the estimate for `part`.
    pub(super) fn raises(&self, pair: usize, part: usize) -> bool {
        self.weights[pair][part] > 0.0
    }

    /// A value for each task, whose mean is the effect of `part` on these differences of pairs.
    pub(super) fn values(&self, differences: &[f64], part: usize) -> Vec<f64> {
        let mut effects = vec![0.0; self.signs[0].len()];
        for (weights, difference) in self.weights.iter().zip(differences) {
            effects
                .iter_mut()
                .zip(weights)
                .for_each(|(effect, weight)| *effect += weight * difference);
        }
        let pulls: Vec<f64> = (self.signs.iter().zip(differences).zip(&self.leverages))
            .map(|((signs, difference), leverages)| {
                let fitted: f64 =
                    signs.iter().zip(&effects).map(|(sign, effect)| sign * effect).sum();
                leverages[part] * (difference - fitted)
            })
            .collect();
        let shifts: Vec<f64> =
            pulls.chunks(self.pairs_per_task).map(|task| task.iter().sum()).collect();
        let tasks = shifts.len() as f64;
        let centre = shifts.iter().sum::<f64>() / tasks;
        shifts.iter().map(|shift| effects[part] + (tasks - 1.0) * (shift - centre)).collect()
    }
}

/// Solves `gram · x = side` for each of `sides`, by Gauss–Jordan elimination. A Gram matrix needs
/// no search for pivots.
fn solve(mut gram: Matrix, sides: &[Vec<f64>]) -> Option<Matrix> {
    let size = gram.len();
    for (index, line) in gram.iter_mut().enumerate() {
        line.extend(sides.iter().map(|side| side[index]));
    }
    for step in 0..size {
        let pivot = Some(gram[step][step]).filter(|&pivot| pivot > SINGULAR)?;
        let scaled: Vec<f64> = gram[step].iter().map(|cell| cell / pivot).collect();
        for line in &mut gram {
            let factor = line[step];
            line.iter_mut().zip(&scaled).for_each(|(cell, by)| *cell -= factor * by);
        }
        gram[step] = scaled;
    }
    Some((0..sides.len()).map(|side| gram.iter().map(|line| line[size + side]).collect()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draws::Dice;
    use crate::math::mean;

    #[test]
    fn the_shortcut_equals_fitting_again_without_each_task() {
        let mut dice = Dice::new(3, 0);
        let mut sign = || if dice.below(2) == 0 { -1.0 } else { 1.0 };
        let signs: Matrix = (0..24).map(|_| vec![sign(), sign(), sign()]).collect();
        let differences: Vec<f64> = (0..24).map(|pair| f64::from(pair * pair % 7)).collect();
        let values = Fit::new(signs.clone(), 2).unwrap().values(&differences, 1);
        let without = |task: usize| {
            let (mut signs, mut differences) = (signs.clone(), differences.clone());
            signs.drain(2 * task..2 * task + 2);
            differences.drain(2 * task..2 * task + 2);
            mean(Fit::new(signs, 2).unwrap().values(&differences, 1)).unwrap()
        };
        for task in 1..12 {
            let expected = 11.0 * (without(0) - without(task));
            assert!((values[task] - values[0] - expected).abs() < 1e-9);
        }
    }
}
