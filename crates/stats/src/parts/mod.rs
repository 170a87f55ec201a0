//! What each part of a context does to the score and the cost, from one factorial experiment.

mod advise;
mod design;
mod fit;

use serde::{Deserialize, Serialize};

pub(crate) use self::advise::overall;
pub use self::design::Design;
use self::fit::Fit;
use crate::draws::Draws;
use crate::interval::{Estimate, Swing, clusters};
use crate::paired::Analysis;
use crate::table::Run;
use crate::{Advice, Error, Interval, Measure, Rule, math};

/// Each part has up to four intervals, so each gets fewer draws than a lone comparison does.
const MOST_DRAWS: usize = 5000;

/// One part of a context, such as a section of the notes: what having it does, on average over the
/// other parts being there or not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Part {
    /// Its name.
    pub name: String,
    /// Under `adopt` keep it, and under `harmful` or `not-worth-it` drop it.
    pub advice: Advice,
    /// Its size.
    pub tokens: usize,
    /// The mean score with it less that without; `None` if the tasks are too few to tell.
    pub diff: Option<f64>,
    /// The interval of `diff`, at the verdict's level. It allows for missing runs.
    pub interval: Option<Interval>,
    /// What a run spends with it divided by what it spends without, in the verdict's measure.
    /// `None` if a scored run lacks that measure.
    pub ratio: Option<f64>,
    /// The interval of `ratio`, likewise.
    pub ratio_interval: Option<Interval>,
}

impl Part {
    /// The interval of `ratio`, unless it is too wide to tell a reader anything.
    pub fn shown_ratio_interval(&self) -> Option<Interval> {
        self.ratio_interval.filter(crate::ratio::is_informative)
    }

    /// Whether the trimmed context keeps it: it does unless the evidence says to drop it.
    pub fn is_kept(&self) -> bool {
        !matches!(self.advice, Advice::Harmful | Advice::NotWorthIt)
    }
}

/// The error rate of each interval: every part has one for its score and one for its cost. Sharing
/// the whole rate between them ran slightly over it in simulation, so a third is kept in reserve.
pub(crate) fn alpha(rule: &Rule, parts: usize) -> f64 {
    rule.error_rate() / (3 * parts) as f64
}

/// The runs of the design's arm, laid out in pairs.
struct Layout<'a> {
    analysis: &'a Analysis<'a>,
    fit: Fit,
    /// Each task's runs in order of replicate; `None` for one that is absent.
    runs: Vec<Option<&'a Run>>,
    repos: Vec<&'a str>,
    alpha: f64,
}

/// Every part's figures and advice. The design's arm is the rule's first default.
pub(crate) fn analyse(
    analysis: &Analysis<'_>,
    design: &Design,
    measure: Measure,
) -> Result<Vec<Part>, Error> {
    let Analysis { table, rule, .. } = *analysis;
    Error::unless(!rule.sequential, "sequential", "a study of sections cannot stop early")?;
    let (mut signs, mut runs, mut repos) = (Vec::new(), Vec::new(), Vec::new());
    for cell in &analysis.attempted[rule.defaults[0].as_str()] {
        let (task, made) = (&table.tasks[cell.task], cell.runs(analysis.pooled));
        let fits = made.iter().all(|run| design.present(&task.id, run.replicate).is_some());
        Error::unless(fits, "sections", "give the design every task and replicate of the table")?;
        let firsts = (1..=design.runs).step_by(2).filter_map(|run| design.present(&task.id, run));
        signs.extend(
            firsts.map(|has| has.iter().map(|&has| if has { 1.0 } else { -1.0 }).collect()),
        );
        runs.extend(
            (1..=design.runs).map(|number| made.iter().find(|run| run.replicate == number)),
        );
        repos.push(task.repo.as_str());
    }
    let alpha = alpha(rule, design.parts.len());
    let layout = Fit::new(signs, design.runs as usize / 2).map(|fit| Layout {
        analysis,
        fit,
        runs,
        repos,
        alpha,
    });
    let part = |(index, (name, tokens)): (usize, &(String, usize))| {
        let (diff, interval) = layout.as_ref().and_then(|layout| layout.score(index)).unzip();
        let (ratio, ratio_interval) =
            layout.as_ref().and_then(|layout| layout.spending(index, measure)).unzip();
        let advice = advise::part(rule, diff.zip(interval), ratio.zip(ratio_interval));
        Part { name: name.clone(), advice, tokens: *tokens, diff, interval, ratio, ratio_interval }
    };
    Ok(design.parts.iter().enumerate().map(part).collect())
}

impl Layout<'_> {
    fn score(&self, part: usize) -> Option<(f64, Interval)> {
        let [low, high] = self.analysis.table.scale;
        let range = |run: Option<&Run>| {
            run.and_then(Run::trusted)
                .map_or(Interval { low, high }, |x| Interval { low: x, high: x })
        };
        let ranges: Vec<Interval> = self.runs.iter().copied().map(range).collect();
        let (diff, interval) = self.bounded(part, &ranges, |outcomes| {
            let differences = differences(outcomes);
            let tasks = differences.chunks(differences.len() / self.repos.len());
            let ties = tasks.filter(|task| task.iter().all(|d| d.abs() <= math::TIE)).count();
            self.estimate(&self.fit.values(&differences, part), ties, self.analysis.swing)
        })?;
        Some((diff, interval.within(high - low)))
    }

    fn spending(&self, part: usize, measure: Measure) -> Option<(f64, Interval)> {
        let spent = |run: Option<&Run>| run.and_then(|run| run.spent(measure)).filter(|&x| x > 0.0);
        let seen = Interval::spanning(self.runs.iter().copied().filter_map(spent))?;
        let range = |run: Option<&Run>| match run.and_then(|run| run.score) {
            Some(_) => spent(run).map(|x| Interval { low: x, high: x }),
            None => Some(Interval { low: spent(run).unwrap_or(seen.low), ..seen }),
        };
        let ranges: Vec<Interval> = self.runs.iter().copied().map(range).collect::<Option<_>>()?;
        // The effect as a share of the mean, which is halfway between with and without.
        let (share, interval) = self.bounded(part, &ranges, |outcomes| {
            let values = self.fit.values(&differences(outcomes), part);
            let mean = math::mean(outcomes.iter().copied())?;
            let share = math::mean(values.iter().copied())? / mean;
            let tasks = outcomes.chunks(outcomes.len() / values.len());
            let shares = values.iter().zip(tasks).filter_map(|(value, task)| {
                Some(share + (value - share * math::mean(task.iter().copied())?) / mean)
            });
            self.estimate(&shares.collect::<Vec<_>>(), 0, Swing { seen: 1.0, scale: 1.0 })
        })?;
        let ratio = |share: f64| (2.0 + share.clamp(-2.0, 1.99)) / (2.0 - share.clamp(-2.0, 1.99));
        Some((ratio(share), Interval { low: ratio(interval.low), high: ratio(interval.high) }))
    }

    /// The effect and an interval that holds wherever in its range each run's outcome lies. The
    /// estimate is halfway between the worst case and the best.
    fn bounded(
        &self,
        part: usize,
        ranges: &[Interval],
        effect: impl Fn(&[f64]) -> Option<(f64, Interval)>,
    ) -> Option<(f64, Interval)> {
        let case = |is_highest: bool| {
            let outcome = |(run, range): (usize, &Interval)| {
                let raises = self.fit.raises(run / 2, part) == run.is_multiple_of(2);
                if raises == is_highest { range.high } else { range.low }
            };
            effect(&ranges.iter().enumerate().map(outcome).collect::<Vec<_>>())
        };
        let lowest = case(false)?;
        let is_known = ranges.iter().all(|range| range.high <= range.low);
        let highest = if is_known { lowest } else { case(true)? };
        Some((lowest.0.midpoint(highest.0), lowest.1.hull(highest.1)))
    }

    fn estimate(&self, values: &[f64], ties: usize, swing: Swing) -> Option<(f64, Interval)> {
        let draws = Draws::of(self.analysis.rule);
        let draws = Draws { count: draws.count.min(MOST_DRAWS), ..draws };
        let clusters = clusters(values, self.repos.iter().copied());
        let estimate = Estimate::with_ties(values, ties, &clusters, swing, draws)?;
        Some((math::mean(values.iter().copied())?, estimate.interval(self.alpha)))
    }
}

/// Each pair's first outcome less its second.
fn differences(outcomes: &[f64]) -> Vec<f64> {
    outcomes.chunks_exact(2).map(|pair| pair[0] - pair[1]).collect()
}
