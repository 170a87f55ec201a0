//! Each other arm against each default, paired by task.

use crate::binary::Pairs;
use crate::draws::Draws;
use crate::interval::{Cluster, Estimate, Swing, clusters, ties};
use crate::rates::{Rates, spent};
use crate::sample::{Sample, TaskRuns};
use crate::significance::{holm, sign_flip};
use crate::table::{Cell, Cells, Run, difference, pair};
use crate::{
    Change, Comparison, Interval, Look, Measure, Rule, RuleKind, Scope, Table, Test, math, noise,
};

/// A difference is unchanged only if its interval reaches no further than this share of the scale.
const UNCHANGED: f64 = 0.1;

/// What the estimators of one verdict share.
#[derive(Clone, Copy)]
pub(crate) struct Analysis<'a> {
    pub(crate) table: &'a Table,
    pub(crate) rule: &'a Rule,
    /// What a saving is measured in.
    pub(crate) measure: Measure,
    /// How many parts of a context are judged; 0 where arms are.
    pub(crate) parts: usize,
    /// The cells that are analysed.
    pub(crate) cells: &'a Cells<'a>,
    /// Their runs.
    pub(crate) runs: &'a [Run],
    /// Every run that is not a control's, failed ones too.
    pub(crate) pooled: &'a [Run],
    /// The cells of those runs.
    pub(crate) attempted: &'a Cells<'a>,
    pub(crate) rates: Rates,
    /// The look, if the plan has more tasks to run.
    pub(crate) early: Option<&'a Look>,
}

/// A mean difference between two arms.
pub(crate) struct Difference {
    pub(crate) mean: f64,
    /// The interval at the rule's confidence.
    plain: Option<Interval>,
    pub(crate) deciding: Option<Interval>,
    error: Option<f64>,
    clusters: Vec<Cluster>,
}

impl Analysis<'_> {
    /// The range of the scores possible.
    pub(crate) fn span(&self) -> f64 {
        self.table.scale[1] - self.table.scale[0]
    }

    /// How far a score could swing, going by `runs`.
    pub(crate) fn swing_of<'a>(&self, runs: impl IntoIterator<Item = &'a Run>) -> Swing {
        let seen = Interval::spanning(runs.into_iter().filter_map(Run::trusted));
        let seen = seen.map(|ends| ends.high - ends.low).filter(|&range| range > math::TIE);
        Swing { seen: seen.unwrap_or(self.span()), scale: self.span() }
    }

    /// The difference over tasks, each of which comes with the scores of the two sides.
    pub(crate) fn difference(
        &self,
        tasks: impl Iterator<Item = TaskRuns<2>>,
        swing: Swing,
    ) -> Option<Difference> {
        let Sample { values, repos, .. } = self.sample(tasks);
        let values: Vec<f64> = values.into_iter().map(|[ours, theirs]| ours - theirs).collect();
        let mean = math::mean(values.iter().copied())?;
        let (tie, swing) = match self.rule.scope {
            Scope::SimilarTasks => (0.0, swing),
            // A run that equals its replicates moves nothing, and any other stands for half a pair.
            Scope::TheseTasks => (mean, Swing { seen: 2.0 * swing.seen, scale: 2.0 * swing.scale }),
        };
        let clusters = clusters(&values, repos.into_iter());
        let estimate =
            Estimate::new(&values, ties(&values, tie), &clusters, swing, Draws::of(self.rule));
        let are_independent = self.rule.scope == Scope::SimilarTasks && clusters.is_empty();
        let pairs = Pairs::of(&values, self.span()).filter(|_| are_independent);
        let at = |estimate: &Estimate, alpha| estimate.interval(alpha).within(self.span());
        Some(Difference {
            mean,
            plain: estimate.as_ref().map(|own| at(own, 1.0 - self.rule.confidence)),
            deciding: estimate.as_ref().map(|own| {
                let by_mean = |alpha| at(own, alpha);
                match pairs {
                    Some(pairs) => {
                        self.rates.interval((0.0, by_mean), (1.0, |alpha| pairs.interval(alpha)))
                    }
                    None => self.rates.interval((0.0, by_mean), (spent::ON_MEANS, by_mean)),
                }
            }),
            error: estimate.as_ref().map(|estimate| estimate.uncertainty.standard_error()),
            clusters,
        })
    }

    /// The comparisons of the scored runs. A pair of arms that shares no scored task has no comparison.
    pub(crate) fn comparisons(&self) -> Vec<Comparison> {
        let rule = self.rule;
        let twins: Vec<f64> = (rule.aa_pair.iter())
            .flat_map(|[a, b]| pair(&self.cells[a.as_str()], &self.cells[b.as_str()]))
            .filter_map(|cells| difference(&cells))
            .collect();
        let is_named = |arm| rule.candidates.contains(arm) || rule.defaults.contains(arm);
        let onlookers = self.table.arms.iter().filter(|&arm| !is_named(arm));
        let others: Vec<String> = rule.candidates.iter().chain(onlookers).cloned().collect();
        let (arms, baselines) = match rule.kind {
            RuleKind::Oracle if others.is_empty() => (&rule.defaults[1..], &rule.defaults[..1]),
            _ => (&others[..], &rule.defaults[..]),
        };
        let mut comparisons: Vec<Comparison> = (arms.iter())
            .flat_map(|arm| baselines.iter().map(move |baseline| (arm, baseline)))
            .filter_map(|(arm, baseline)| self.compare(arm, baseline, &twins))
            .collect();
        let adjusted = holm(&comparisons.iter().map(|c| c.p).collect::<Vec<_>>());
        for (comparison, p) in comparisons.iter_mut().zip(adjusted) {
            comparison.p_holm = p;
        }
        comparisons
    }

    fn compare(&self, arm: &str, baseline: &str, twins: &[f64]) -> Option<Comparison> {
        let mut pairs = pair(&self.cells[arm], &self.cells[baseline]);
        pairs.retain(|cells| difference(cells).is_some());
        let differences: Vec<f64> = pairs.iter().filter_map(difference).collect();
        // Only these two arms count, so that a third cannot change their interval.
        let swing = self.swing_of(pairs.iter().flatten().flat_map(|cell| cell.runs(self.runs)));
        let scores =
            |cell: &Cell| cell.runs(self.runs).iter().filter_map(|run| run.score).collect();
        let Difference { mean: diff, plain, deciding, error, clusters } =
            self.difference(pairs.iter().map(|pair| (pair[0].task, pair.map(scores))), swing)?;

        let draws = Draws::of(self.rule);
        let cluster_sums: Vec<f64> = clusters.iter().map(|cluster| cluster.sum).collect();
        let (p, test) = sign_flip(&differences, draws);
        let is_binary = |cell: &&Cell| cell.mean == Some(0.0) || cell.mean == Some(1.0);
        let noise = noise::measure(&pairs, twins, self.rule.confidence);
        let ratios = self.ratios(arm, baseline);
        let wins = differences.iter().filter(|&&d| d > 0.0).count();
        let losses = differences.iter().filter(|&&d| d < 0.0).count();
        let comparison = Comparison {
            arm: arm.to_owned(),
            baseline: baseline.to_owned(),
            tasks: pairs.len(),
            diff,
            baseline_mean: math::mean(pairs.iter().filter_map(|[_, cell]| cell.mean))?,
            low: plain.map(|interval| interval.low),
            high: plain.map(|interval| interval.high),
            deciding,
            standard_error: error,
            clusters: (!clusters.is_empty()).then_some(clusters.len()),
            p,
            p_holm: p,
            p_clustered: (!clusters.is_empty()).then(|| sign_flip(&cluster_sums, draws).0),
            test: if pairs.iter().flatten().all(is_binary) { Test::Mcnemar } else { test },
            wins,
            losses,
            ties: pairs.len() - wins - losses,
            change: Change::Unclear,
            noise,
            cost_ratio: ratios.tokens.as_ref().map(|tokens| tokens.estimate),
            ratios,
            missing: 0,
            failure_bounds: None,
        };
        Some(Comparison { change: self.change(&comparison), ..comparison })
    }

    /// The word that agrees with the interval that decides.
    pub(crate) fn change(&self, c: &Comparison) -> Change {
        let Some(Interval { low, high }) = c.deciding else { return Change::Unclear };
        match c.is_inside_noise() {
            true if high.max(-low) <= UNCHANGED * self.span() => Change::Unchanged,
            false if low > 0.0 => Change::Better,
            false if high < 0.0 => Change::Worse,
            _ => Change::Unclear,
        }
    }
}
