//! What each part of a context does to the score and the cost, from one factorial experiment.

mod design;
mod fit;

use serde::{Deserialize, Serialize};

pub use self::design::Design;
use self::fit::Fit;
use crate::decide::{Effect, Figure, Ruling};
use crate::draws::Draws;
use crate::interval::{Estimate, Swing, clusters};
use crate::paired::Analysis;
use crate::rates::spent;
use crate::table::Run;
use crate::{Advice, Error, Interval, Measure, Ratio, Reason, RuleKind, Scope, math};

/// Each part has up to six intervals, so each gets fewer draws than a lone comparison does.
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
    /// Why it has that advice.
    pub reasons: Vec<Reason>,
    /// When it is undecided, about how many tasks in all would settle it.
    pub tasks_needed: Option<usize>,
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

/// The runs of the design's arm, laid out in pairs.
struct Layout<'a> {
    analysis: &'a Analysis<'a>,
    fit: Fit,
    /// Each task's runs in order of replicate; `None` for one that is absent.
    runs: Vec<Option<&'a Run>>,
    repos: Vec<&'a str>,
}

/// Every part's figures and advice, and the ruling on the whole. The design's arm is the rule's first
/// default.
pub(crate) fn analyse(
    analysis: &Analysis<'_>,
    design: &Design,
) -> Result<(Vec<Part>, Ruling), Error> {
    let Analysis { table, rule, .. } = *analysis;
    Error::unless(!rule.sequential, "sequential", "a study of sections cannot stop early")?;
    Error::unless(
        rule.scope == Scope::SimilarTasks,
        "scope",
        "a study of sections has no replicates to sample",
    )?;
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
    let too_few = analysis.no_interval(repos.len());
    let layout =
        Fit::new(signs, design.runs as usize / 2).map(|fit| Layout { analysis, fit, runs, repos });
    let part = |(index, (name, tokens)): (usize, &(String, usize))| {
        let measured = layout.as_ref().and_then(|layout| layout.judge(index));
        let (score, spending, ruling) = match measured {
            Some((score, spending, ruling)) => (Some(score), spending, ruling),
            None => (None, None, too_few.clone()),
        };
        Part {
            name: name.clone(),
            advice: ruling.advice,
            reasons: ruling.reasons,
            tasks_needed: ruling.tasks_needed,
            tokens: *tokens,
            diff: score.map(|score| score.estimate),
            interval: score.map(|score| score.interval),
            ratio: spending.as_ref().map(|ratio| ratio.estimate),
            ratio_interval: spending.and_then(|ratio| ratio.deciding),
        }
    };
    let parts: Vec<Part> = design.parts.iter().enumerate().map(part).collect();
    let ruling = overall(&parts);
    Ok((parts, ruling))
}

/// The whole has the first of these words that any part has. If it is undecided, it needs the tasks
/// that would settle one more part.
fn overall(parts: &[Part]) -> Ruling {
    let mut words =
        [Advice::Harmful, Advice::Adopt, Advice::Undecided, Advice::NotWorthIt].into_iter();
    let Some(advice) = words.find(|&advice| parts.iter().any(|part| part.advice == advice)) else {
        return Ruling::of(parts[0].reasons[0].clone());
    };
    let needed = parts.iter().filter_map(|part| part.tasks_needed).min();
    Ruling::of(Reason::Parts(advice)).needing(needed.filter(|_| advice == Advice::Undecided))
}

impl Layout<'_> {
    /// A part's effects on score and spending, and the ruling on it as a candidate whose default is
    /// the context without it.
    fn judge(&self, part: usize) -> Option<(Figure, Option<Ratio>, Ruling)> {
        let (analysis, score) = (self.analysis, self.score(part)?);
        let [spending, tokens] =
            [analysis.measure, Measure::Tokens].map(|of| self.spending(part, of));
        let mean = math::mean(self.runs.iter().flatten().filter_map(|run| run.score))?;
        let effect = Effect {
            baseline: &analysis.rule.defaults[0],
            baseline_mean: (mean - score.estimate / 2.0).max(analysis.table.scale[0]),
            score,
            is_inside_noise: false,
            spending: spending.as_ref(),
            tokens: tokens.as_ref(),
        };
        let ruling = analysis.advise(RuleKind::BetterOrCheaper, &[effect]);
        Some((score, spending, ruling))
    }

    fn score(&self, part: usize) -> Option<Figure> {
        let [low, high] = self.analysis.table.scale;
        let range = |run: Option<&Run>| {
            run.and_then(Run::trusted)
                .map_or(Interval { low, high }, |x| Interval { low: x, high: x })
        };
        let ranges: Vec<Interval> = self.runs.iter().copied().map(range).collect();
        let swing = self.analysis.swing_of(self.analysis.runs);
        let score = self.bounded(part, &ranges, |outcomes| {
            let differences = differences(outcomes);
            let tasks = differences.chunks(differences.len() / self.repos.len());
            let ties = tasks.filter(|task| task.iter().all(|d| d.abs() <= math::TIE)).count();
            self.estimate(&self.fit.values(&differences, part), ties, swing)
        })?;
        Some(Figure { interval: score.interval.within(high - low), ..score })
    }

    fn spending(&self, part: usize, measure: Measure) -> Option<Ratio> {
        let spent = |run: Option<&Run>| run.and_then(|run| run.spent(measure)).filter(|&x| x > 0.0);
        let seen = Interval::spanning(self.runs.iter().copied().filter_map(spent))?;
        let range = |run: Option<&Run>| match run.and_then(|run| run.score) {
            Some(_) => spent(run).map(|x| Interval { low: x, high: x }),
            None => Some(Interval { low: spent(run).unwrap_or(seen.low), ..seen }),
        };
        let ranges: Vec<Interval> = self.runs.iter().copied().map(range).collect::<Option<_>>()?;
        // The effect as a share of the mean, which is halfway between with and without.
        let share = self.bounded(part, &ranges, |outcomes| {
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
        let ends = |low, high| Some(Interval { low: ratio(low), high: ratio(high) });
        Some(Ratio {
            estimate: ratio(share.estimate),
            deciding: ends(share.interval.low, share.interval.high),
            failure_bounds: ends(share.worst, 2.0 * share.estimate - share.worst),
            log_error: Some(share.error),
            tasks: share.tasks,
            ..Ratio::default()
        })
    }

    /// The effect and an interval that holds wherever in its range each run's outcome lies. The
    /// estimate is halfway between the worst case and the best.
    fn bounded(
        &self,
        part: usize,
        ranges: &[Interval],
        effect: impl Fn(&[f64]) -> Option<Figure>,
    ) -> Option<Figure> {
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
        let estimate = lowest.estimate.midpoint(highest.estimate);
        Some(Figure { estimate, interval: lowest.interval.hull(highest.interval), ..lowest })
    }

    fn estimate(&self, values: &[f64], ties: usize, swing: Swing) -> Option<Figure> {
        let draws = Draws::of(self.analysis.rule);
        let draws = Draws { count: draws.count.min(MOST_DRAWS), ..draws };
        let clusters = clusters(values, self.repos.iter().copied());
        let estimate = Estimate::new(values, ties, &clusters, swing, draws)?;
        let (mean, error) =
            (math::mean(values.iter().copied())?, estimate.uncertainty.standard_error());
        let at = |alpha| estimate.interval(alpha);
        let interval = self.analysis.rates.interval((0.0, at), (spent::ON_MEANS, at));
        Some(Figure { estimate: mean, worst: mean, interval, error, tasks: values.len() })
    }
}

/// Each pair's first outcome less its second.
fn differences(outcomes: &[f64]) -> Vec<f64> {
    outcomes.chunks_exact(2).map(|pair| pair[0] - pair[1]).collect()
}
