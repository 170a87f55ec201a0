//! What one arm spends as a multiple of another, paired by task.
//!
//! The estimate is the ratio of the two totals, since that is what a team pays: a geometric mean
//! would call an arm cheap that saves a little on most tasks and runs away on a few. The interval
//! is built on the logarithm. On each side it is the widest of Student's t with the jackknife's
//! standard error, the studentised bootstrap (Efron and Tibshirani 1993), and with enough
//! repositories their jackknife. As for scores, the variance allows for what few tasks have not
//! shown yet.

use serde::{Deserialize, Serialize};

use crate::draws::{Dice, Draws};
use crate::interval::{Spread, Uncertainty, clusters};
use crate::missing::{Side, TaskSides};
use crate::paired::Analysis;
use crate::rates::spent::ON_RATIOS;
use crate::sample::{Sample, TaskRuns};
use crate::table::Run;
use crate::{Interval, Measure, math};

/// A comparison has four ratios, so each gets fewer draws than the score does.
const MOST_DRAWS: usize = 2000;
/// A sample from a heavy tail usually understates its variance, so the variance is raised by this
/// many tasks' worth. The number was chosen by simulation.
const UNSEEN_TAIL: f64 = 6.0;
/// No interval reaches further than this factor, as a logarithm, so that its ends stay finite.
const FURTHEST: f64 = 20.0;

/// What an arm spends, as multiples of what its baseline spends.
///
/// A ratio is `None` where no task has the measure under both arms, or the baseline spent nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ratios {
    /// Money.
    pub cost: Option<Ratio>,
    /// Tokens.
    pub tokens: Option<Ratio>,
    /// Time.
    pub seconds: Option<Ratio>,
    /// Money divided by the score above the scale's floor: under pass or fail, per solved task.
    pub cost_per_solved: Option<Ratio>,
}

impl Ratios {
    /// The ratio of one measure.
    pub fn of(&self, measure: Measure) -> Option<&Ratio> {
        match measure {
            Measure::Cost => self.cost.as_ref(),
            Measure::Tokens => self.tokens.as_ref(),
            Measure::Seconds => self.seconds.as_ref(),
        }
    }
}

/// An arm's total divided by its baseline's, over the tasks that have the measure under both.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ratio {
    /// Under 1 is a saving.
    pub estimate: f64,
    /// The low end of the measured runs' interval at the rule's confidence; `None` with one task.
    pub low: Option<f64>,
    /// Its high end.
    pub high: Option<f64>,
    /// The interval that decides, at the verdict's level. It allows for failed and absent runs.
    pub deciding: Option<Interval>,
    /// The standard error of the ratio's logarithm.
    pub log_error: Option<f64>,
    /// How many tasks are paired.
    pub tasks: usize,
    /// Scored runs that lack the measure. With any, the ratio shows no saving.
    pub unmeasured: usize,
    /// With failed or absent runs, the estimate had they been the cheapest and the dearest seen.
    /// It also spans the estimate by any costs as they were billed.
    pub failure_bounds: Option<Interval>,
}

impl Ratio {
    /// The interval that decides, unless it is too wide to tell a reader anything.
    pub fn shown_interval(&self) -> Option<Interval> {
        self.deciding.filter(is_informative)
    }
}

/// An interval that holds 1 says nothing once its ends are fivefold apart. One that lies to one side
/// of 1 still gives the direction, so it may be wider.
pub(crate) fn is_informative(&Interval { low, high }: &Interval) -> bool {
    let widest = if low > 1.0 || high < 1.0 { 1000.0 } else { 5.0 };
    high <= widest * low
}

/// One task's terms. The ratio is of the sums of the first and second, times that of the third
/// and fourth.
type Terms = [f64; 4];
const SIGNS: Terms = [1.0, -1.0, 1.0, -1.0];

fn totals<'a>(terms: impl Iterator<Item = &'a Terms>) -> Terms {
    terms.fold([0.0; 4], |[a, b, c, d], [e, f, g, h]| [a + e, b + f, c + g, d + h])
}

fn quotient([a, b, c, d]: Terms) -> f64 {
    a / b * (c / d)
}

/// A task's influence on the logarithm of the ratio, to first order. The influences of all tasks
/// add up to zero.
fn pull_within(sums: Terms) -> impl Fn(&Terms) -> f64 {
    let [a, b, c, d] = sums.map(f64::recip);
    move |task| task[0] * a - task[1] * b + task[2] * c - task[3] * d
}

/// The uncertainty of a ratio's logarithm. `None` with fewer than two tasks, or where one task holds
/// the whole of a total.
fn uncertainty(terms: &[Terms], repos: &[&str], draws: Draws) -> Option<Uncertainty> {
    let (n, sums) = (terms.len() as f64, totals(terms.iter()));
    let unseen = 4.0 / (n + 4.0) / (n * n);
    let error_of = |squares: f64| ((squares + unseen) * (n + UNSEEN_TAIL) / (n - 1.0)).sqrt();
    let without =
        |task: &Terms| -> f64 { (0..4).map(|k| SIGNS[k] * (1.0 - task[k] / sums[k]).ln()).sum() };
    let shifts = math::squares(terms.iter().map(without));
    let jackknife = error_of(shifts * ((n - 1.0) / n).powi(2));
    if !jackknife.is_finite() {
        return None;
    }
    let pulls: Vec<f64> = terms.iter().map(pull_within(sums)).collect();
    let clusters = clusters(&pulls, repos.iter().copied());
    let by_repo = (!clusters.is_empty()).then(|| Spread::jackknife(0.0, n, &clusters));

    let first_order = error_of(pulls.iter().map(|pull| pull * pull).sum());
    let resample = |dice: &mut Dice| {
        let drawn: Vec<&Terms> = terms.iter().map(|_| &terms[dice.below(terms.len())]).collect();
        let own = totals(drawn.iter().copied());
        let error = error_of(drawn.into_iter().map(pull_within(own)).map(|pull| pull * pull).sum());
        math::ratio(Some((quotient(own) / quotient(sums)).ln()), Some(error)).unwrap_or(0.0)
            * first_order
    };
    let draws = Draws { count: draws.count.min(MOST_DRAWS), ..draws }.over(10 * terms.len());
    Some(Uncertainty {
        by_task: Spread { error: jackknife, freedom: n - 1.0 },
        by_repo: by_repo.map(|spread| Spread { error: spread.error * n, ..spread }),
        shifts: Uncertainty::bootstrap(terms.len(), draws, resample),
    })
}

/// What a run spent, if that is known. A failed run that spent nothing never started.
fn spent(run: &Run, measure: Measure) -> Option<f64> {
    run.spent(measure).filter(|&amount| run.score.is_some() || amount > 0.0)
}

/// What one side's runs of a task spent. A failed run would have spent more had it gone on, so it can
/// show that its arm is dearer than the `other`, but never that it is cheaper.
fn spending(side: &Side<'_>, other: &Side<'_>, measure: Measure) -> Vec<f64> {
    let theirs = math::mean(other.runs.iter().filter_map(|run| spent(run, measure)));
    let counted = |run: &Run| {
        let theirs = theirs?;
        spent(run, measure).filter(|&amount| run.score.is_some() || amount >= theirs)
    };
    side.runs.iter().filter_map(counted).collect()
}

fn runs<'a>(tasks: &'a [TaskSides<'a>], side: usize) -> impl Iterator<Item = &'a Run> + Clone {
    tasks.iter().flat_map(move |task| task.sides[side].runs)
}

/// The scored runs of one side that lack `measure`. Harnesses write 0 for what they did not count,
/// so 0 is believed only as the cost of an arm that is free throughout.
fn unmeasured(tasks: &[TaskSides<'_>], side: usize, measure: Measure) -> usize {
    let amounts = runs(tasks, side).filter(|run| run.score.is_some()).map(|run| run.spent(measure));
    let is_free = measure == Measure::Cost && amounts.clone().all(|amount| amount == Some(0.0));
    if is_free { 0 } else { amounts.filter(|amount| amount.is_none_or(|x| x <= 0.0)).count() }
}

impl Analysis<'_> {
    pub(crate) fn ratios(&self, arm: &str, baseline: &str) -> Ratios {
        let tasks = self.sides(&[arm, baseline]);
        let of = |measure, weight: &dyn Fn(&Side<'_>) -> Vec<f64>| {
            let ratio = self.ratio(&tasks, |[ours, theirs]| {
                [
                    spending(ours, theirs, measure),
                    spending(theirs, ours, measure),
                    weight(theirs),
                    weight(ours),
                ]
            })?;
            let unmeasured = unmeasured(&tasks, 0, measure) + unmeasured(&tasks, 1, measure);
            Some(Ratio { unmeasured, ..ratio })
        };
        let floor = self.table.floor();
        let solved = |side: &Side<'_>| {
            side.runs.iter().filter_map(|run| Some((run.score? - floor).max(0.0))).collect()
        };
        let [cost, tokens, seconds] = [Measure::Cost, Measure::Tokens, Measure::Seconds]
            .map(|measure| of(measure, &|_| vec![1.0]));
        let cost_per_solved = of(Measure::Cost, &solved).filter(|ratio| {
            ratio.estimate > 0.0 || cost.as_ref().is_some_and(|c| c.estimate <= 0.0)
        });
        Ratios { cost, tokens, seconds, cost_per_solved }
    }

    /// Allows for failed and absent runs having spent as much as the dearest run of the two arms,
    /// or as little as the cheapest. What a failed run did spend always counts.
    pub(crate) fn widen_ratios(&self, tasks: &[TaskSides<'_>], ratios: &mut Ratios) {
        let is_whole =
            |side: &Side<'_>| side.absent == 0 && side.runs.iter().all(|run| run.score.is_some());
        if tasks.iter().flat_map(|task| &task.sides).all(is_whole) {
            return;
        }
        for (measure, ratio) in [
            (Measure::Cost, &mut ratios.cost),
            (Measure::Tokens, &mut ratios.tokens),
            (Measure::Seconds, &mut ratios.seconds),
        ] {
            let amounts =
                runs(tasks, 0).chain(runs(tasks, 1)).filter_map(|run| spent(run, measure));
            let Some((ratio, seen)) = ratio.as_mut().zip(Interval::spanning(amounts)) else {
                continue;
            };
            let filled = |side: &Side<'_>, fill: f64| {
                let made = side.runs.iter().filter_map(|run| match run.score {
                    Some(_) => run.spent(measure),
                    None => Some(run.spent(measure).unwrap_or(0.0).max(fill)),
                });
                made.chain(std::iter::repeat_n(fill, side.absent)).collect()
            };
            let cases = [[seen.high, seen.low], [seen.low, seen.high]].map(|[own, other]| {
                self.ratio(tasks, |[ours, theirs]| {
                    [filled(ours, own), filled(theirs, other), vec![1.0], vec![1.0]]
                })
            });
            let cases = || cases.iter().flatten();
            ratio.failure_bounds = Interval::spanning(cases().map(|case| case.estimate));
            let intervals = cases().filter_map(|case| case.deciding);
            ratio.deciding =
                ratio.deciding.map(|measured| intervals.fold(measured, Interval::hull));
        }
    }

    /// The ratio over the tasks for which `terms` has values of all four.
    fn ratio(
        &self,
        tasks: &[TaskSides<'_>],
        terms: impl Fn([&Side<'_>; 2]) -> [Vec<f64>; 4],
    ) -> Option<Ratio> {
        self.ratio_of(
            tasks.iter().map(|TaskSides { task, sides }| (*task, terms([&sides[0], &sides[1]]))),
        )
    }

    pub(crate) fn ratio_of(&self, tasks: impl Iterator<Item = TaskRuns<4>>) -> Option<Ratio> {
        let Sample { values: terms, repos, tasks } = self.sample(tasks);
        let estimate = Some(quotient(totals(terms.iter()))).filter(|ratio| *ratio < 1e100)?;
        let log = uncertainty(&terms, &repos, Draws::of(self.rule));
        // If the arm costs nothing, the ratio is exactly zero and has no logarithm.
        let free = (estimate <= 0.0 && terms.len() > 1).then_some(Interval { low: 0.0, high: 0.0 });
        let at = |log: &Uncertainty, alpha| {
            let [below, above] = log.reach(alpha, FURTHEST).map(|reach| reach.min(FURTHEST).exp());
            Interval { low: estimate / below, high: estimate * above }
        };
        let interval = log.as_ref().map(|log| at(log, 1.0 - self.rule.confidence)).or(free);
        Some(Ratio {
            estimate,
            low: interval.map(|interval| interval.low),
            high: interval.map(|interval| interval.high),
            deciding: log
                .as_ref()
                .map(|log| {
                    let at = |alpha| at(log, alpha);
                    self.rates.interval((1.0, at), (ON_RATIOS, at))
                })
                .or(free),
            log_error: log.as_ref().map(Uncertainty::standard_error),
            tasks,
            ..Ratio::default()
        })
    }
}
