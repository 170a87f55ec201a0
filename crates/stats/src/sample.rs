//! What counts as the sample: the tasks, or the replicates of tasks that are taken as fixed.
//!
//! Either way the estimators get independent values whose mean is the mean over tasks. With fixed
//! tasks there is one for each run: that mean, moved by the run's influence on it. This is the
//! stratified variance of Cochran (1977), with each task under each arm as a stratum.

use crate::paired::Analysis;
use crate::{Scope, math};

/// One task's values of each of `K` figures, run by run. The first two are the two arms'.
pub(crate) type TaskRuns<const K: usize> = (usize, [Vec<f64>; K]);

/// Independent values of `K` figures, each with its repository.
pub(crate) struct Sample<'a, const K: usize> {
    pub(crate) values: Vec<[f64; K]>,
    pub(crate) repos: Vec<&'a str>,
    pub(crate) tasks: usize,
}

impl<'a> Analysis<'a> {
    /// The sample of the tasks that have every figure.
    pub(crate) fn sample<const K: usize>(
        &self,
        tasks: impl Iterator<Item = TaskRuns<K>>,
    ) -> Sample<'a, K> {
        let tasks: Vec<_> =
            tasks.filter(|(_, runs)| runs.iter().all(|own| !own.is_empty())).collect();
        let mean = |runs: &Vec<f64>| math::mean(runs.iter().copied()).unwrap_or(0.0);
        let means: Vec<_> = tasks.iter().map(|(_, runs)| runs.each_ref().map(mean)).collect();
        if self.rule.scope == Scope::SimilarTasks || tasks.is_empty() {
            let repos =
                tasks.iter().map(|(task, _)| self.table.tasks[*task].repo.as_str()).collect();
            return Sample { values: means, repos, tasks: tasks.len() };
        }
        let centre = std::array::from_fn(|k| {
            means.iter().map(|task| task[k]).sum::<f64>() / means.len() as f64
        });
        let strata = || tasks.iter().flat_map(|(_, runs)| runs.iter().enumerate());
        let of_arms = || strata().filter(|(k, _)| *k < 2).map(|(_, runs)| runs);
        // One run says nothing of how its task varies, and one value gives no interval.
        let mut values = vec![centre];
        if of_arms().all(|runs| runs.len() > 1) {
            let repeated = || strata().filter(|(_, runs)| runs.len() > 1);
            let count = repeated().map(|(_, runs)| runs.len()).sum::<usize>() as f64;
            let scale = count / tasks.len() as f64 * fewer_degrees(of_arms(), count - 1.0);
            values.clear();
            for (k, runs) in repeated() {
                let (mean, size) = (mean(runs), runs.len() as f64);
                values.extend(runs.iter().map(|run| {
                    let mut value = centre;
                    value[k] += scale * (run - mean) / (size * (size - 1.0)).sqrt();
                    value
                }));
            }
        }
        Sample { repos: vec![""; values.len()], values, tasks: tasks.len() }
    }
}

/// The factor that widens an interval on `assumed` degrees of freedom to those that the strata
/// really have, after Satterthwaite (1946). They are few where one task holds most of the variance.
fn fewer_degrees<'a>(strata: impl Iterator<Item = &'a Vec<f64>>, assumed: f64) -> f64 {
    let (mut total, mut squares) = (0.0, 0.0);
    for runs in strata {
        let variance = math::variance(runs).unwrap_or(0.0) / runs.len() as f64;
        total += variance;
        squares += variance * variance / (runs.len() - 1) as f64;
    }
    let quantile = |freedom| math::student_quantile(0.975, freedom);
    math::ratio(Some(total * total), Some(squares))
        .map_or(1.0, |real| quantile(real) / quantile(assumed))
}
