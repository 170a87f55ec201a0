//! The oracle gate's figures: the best arm for each task in hindsight, and how much of that is luck.
//!
//! The gate is that of experiment E3a in `dermdunc/where-from`. The held-out gain comes
//! from leave-one-out cross-validation (Stone 1974) over replicates.

use std::collections::BTreeMap;

use crate::draws::{Dice, Draws};
use crate::missing::TaskSides;
use crate::paired::Analysis;
use crate::significance::{binomial_tail, sampled_p};
use crate::table::Run;
use crate::{ByArm, Gate, Guess, Histogram, Interval, Luck, Null, Ratio, Rule, Table, math};

const BINS: usize = 40;

/// The arms that the oracle chooses from, in the order in which they win ties.
pub(crate) fn arms(table: &Table, rule: &Rule) -> Vec<usize> {
    let mut names: Vec<&String> = rule.defaults.iter().chain(&rule.candidates).collect();
    let place = |name| rule.tie_order.iter().position(|arm| arm == name).unwrap_or(usize::MAX);
    names.sort_by_key(|&name| (place(name), name));
    names.into_iter().filter_map(|name| table.arm_index(name)).collect()
}

/// Of one task's runs, the scored ones whose replicate has a score under each of `arms`.
///
/// Where the arms share no replicate number at all, their runs are matched in order instead.
pub(crate) fn complete_replicates(runs: &[Run], arms: &[usize]) -> Vec<Run> {
    let keep_complete = |runs: &[Run]| {
        let mut counts = BTreeMap::<u32, usize>::new();
        for run in runs.iter().filter(|run| arms.contains(&run.arm)) {
            *counts.entry(run.replicate).or_default() += 1;
        }
        let complete = |run: &&Run| counts.get(&run.replicate) == Some(&arms.len());
        runs.iter().filter(complete).copied().collect::<Vec<Run>>()
    };
    let mut scored: Vec<Run> = runs.iter().filter(|run| run.score.is_some()).copied().collect();
    let complete = keep_complete(&scored);
    if !complete.is_empty() {
        return complete;
    }
    for cell in scored.chunk_by_mut(|a, b| a.arm == b.arm) {
        (0..).zip(cell).for_each(|(position, run)| run.replicate = position);
    }
    keep_complete(&scored)
}

/// One task's scores: a row of arms, in tie order, for each replicate.
struct Grid {
    task: usize,
    scores: Vec<f64>,
    replicates: usize,
    means: Vec<f64>,
    tokens: Vec<Option<f64>>,
    pick: usize,
}

impl Grid {
    fn new(runs: &[Run], arms: &[usize]) -> Self {
        let cells: Vec<&[Run]> = (arms.iter())
            .map(|&arm| {
                &runs[runs.partition_point(|run| run.arm < arm)
                    ..runs.partition_point(|run| run.arm <= arm)]
            })
            .collect();
        let replicates = cells[0].len();
        let scores = (0..replicates)
            .flat_map(|replicate| cells.iter().filter_map(move |cell| cell[replicate].score))
            .collect();
        let of = |cell: &[Run], field: fn(&Run) -> Option<f64>| {
            math::mean(cell.iter().filter_map(field))
        };
        let means: Vec<f64> = cells.iter().filter_map(|cell| of(cell, |run| run.score)).collect();
        let tokens = cells.iter().map(|cell| of(cell, |run| run.tokens)).collect();
        let (task, pick) = (runs[0].task, best(&means));
        Self { task, scores, replicates, means, tokens, pick }
    }

    /// The grid with each missing run replaced by the score that `fill` gives for its arm's column.
    fn filled(task: &TaskSides<'_>, fill: impl Fn(usize) -> f64) -> Self {
        let columns: Vec<Vec<f64>> = (task.sides.iter().enumerate())
            .map(|(column, side)| side.scores(fill(column)).collect())
            .collect();
        let replicates = columns.iter().map(Vec::len).min().unwrap_or(0);
        let scores =
            (0..replicates).flat_map(|row| columns.iter().map(move |column| column[row])).collect();
        let means: Vec<f64> = (columns.iter())
            .filter_map(|column| math::mean(column[..replicates].iter().copied()))
            .collect();
        let (task, pick) = (task.task, best(&means));
        Self { task, scores, replicates, means, tokens: Vec::new(), pick }
    }

    fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.scores.chunks_exact(self.means.len())
    }

    /// The mean score of the arm that the other replicates would choose.
    fn held_out(&self) -> Option<f64> {
        let n = self.replicates as f64;
        let fold = |row: &[f64]| {
            let rest = self.means.iter().zip(row).map(|(mean, own)| (mean * n - own) / (n - 1.0));
            row[best(&rest.collect::<Vec<_>>())]
        };
        if self.replicates > 1 { math::mean(self.rows().map(fold)) } else { None }
    }
}

/// The earliest arm that is level with the highest.
fn best(means: &[f64]) -> usize {
    let top = highest(means);
    means.iter().position(|&mean| mean >= top - math::TIE).unwrap_or(0)
}

fn highest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN, f64::max)
}

/// The gate over the analysed runs, which are complete replicates only. `None` if there are none.
pub(crate) fn gate(analysis: &Analysis<'_>) -> Option<Gate> {
    let Analysis { table, rule, runs, .. } = *analysis;
    let arms = arms(table, rule);
    let names: Vec<&String> = arms.iter().map(|&arm| &table.arms[arm]).collect();
    let grids: Vec<Grid> =
        runs.chunk_by(|a, b| a.task == b.task).map(|runs| Grid::new(runs, &arms)).collect();
    let oracle = math::mean(grids.iter().map(|grid| grid.means[grid.pick]))?;
    let defaults: Vec<usize> =
        (0..arms.len()).filter(|&arm| rule.defaults.contains(names[arm])).collect();

    let draws = Draws::of(rule).over(runs.len());
    let shuffled = draws.map(|dice| redrawn_leads(&grids, &defaults, dice, shuffle_labels));
    let held_out: Vec<(&Grid, f64)> =
        grids.iter().filter_map(|grid| Some((grid, grid.held_out()?))).collect();
    let resampled = (!held_out.is_empty())
        .then(|| draws.map(|dice| redrawn_leads(&grids, &defaults, dice, resample_replicates)));

    let tokens = token_ratio(analysis, &grids, &defaults);
    let mut gate = Gate {
        oracle,
        lead: ByArm::new(),
        lead_interval: ByArm::new(),
        held_out: ByArm::new(),
        held_out_interval: ByArm::new(),
        lead_bounds: ByArm::new(),
        held_out_bounds: ByArm::new(),
        worst_null_p: ByArm::new(),
        null: ByArm::new(),
        luck: Vec::new(),
        cost_ratio: tokens.as_ref().map(|tokens| tokens.estimate),
        tokens,
        picks: grids
            .iter()
            .map(|grid| (table.tasks[grid.task].id.clone(), names[grid.pick].clone()))
            .collect(),
        guess: guess(analysis, &grids, &names),
        draws: draws.count,
    };
    for (column, &default) in defaults.iter().enumerate() {
        let name = || names[default].clone();
        let sorted = |draws: &[Vec<f64>]| math::sorted(draws.iter().map(|leads| leads[column]));
        let lead = oracle - math::mean(grids.iter().map(|grid| grid.means[default]))?;
        gate.lead.insert(name(), lead);
        gate.null.insert(name(), null(&sorted(&shuffled), lead));
        let Some(resampled) = &resampled else { continue };

        let leads = sorted(resampled);
        let (low, high) = (math::quantile(&leads, 0.05), math::quantile(&leads, 0.95));
        gate.lead_interval.insert(name(), Interval { low, high });
        let scores = held_out
            .iter()
            .map(|(grid, score)| (grid.task, [vec![*score], vec![grid.means[default]]]));
        let gain = analysis.difference(scores, analysis.swing_of(runs))?;
        gate.held_out.insert(name(), gain.mean);
        gate.held_out_interval.extend(gain.deciding.map(|interval| (name(), interval)));
    }
    bound(analysis, &arms, &defaults, &mut gate);
    gate.luck = luck(rule, &gate);
    Some(gate)
}

fn luck(rule: &Rule, gate: &Gate) -> Vec<Luck> {
    let held_out = match gate.held_out.iter().min_by(|a, b| a.1.total_cmp(b.1)) {
        None => Some(Luck::OneReplicate),
        Some((default, &gain)) => (!rule.clears(gain)).then(|| Luck::HeldOut(default.clone())),
    };
    let shuffled = (gate.null.iter().max_by(|a, b| a.1.p.total_cmp(&b.1.p)))
        .filter(|(_, null)| null.p > rule.error_rate() + math::TIE)
        .map(|(default, _)| Luck::Shuffled(default.clone()));
    held_out.into_iter().chain(shuffled).collect()
}

/// Adds what the lead and the held-out gain would be had every missing run gone against the
/// router, and for it.
fn bound(analysis: &Analysis<'_>, arms: &[usize], defaults: &[usize], gate: &mut Gate) {
    let table = analysis.table;
    let names: Vec<&str> = arms.iter().map(|&arm| table.arms[arm].as_str()).collect();
    let tasks = analysis.sides(&names);
    if tasks.iter().all(|task| task.missing() == 0) {
        return;
    }
    let [lowest, highest] = table.scale;
    for &default in defaults {
        let cases = [[highest, lowest], [lowest, highest]].map(|[own, others]| {
            let fill = |column| if column == default { own } else { others };
            tasks.iter().map(|task| Grid::filled(task, fill)).collect::<Vec<_>>()
        });
        let gains = |score: fn(&Grid) -> Option<f64>| {
            cases.each_ref().map(|grids| {
                math::mean(grids.iter().filter_map(|grid| Some(score(grid)? - grid.means[default])))
            })
        };
        let named = |gains: [Option<f64>; 2]| {
            Some((names[default].to_owned(), Interval::spanning(gains.into_iter().flatten())?))
        };
        let leads = gains(|grid| Some(grid.means[grid.pick]));
        gate.lead_bounds.extend(named(leads));
        gate.held_out_bounds.extend(named(gains(Grid::held_out)));

        let draws = Draws::of(analysis.rule).over(analysis.pooled.len());
        let shuffled =
            draws.map(|dice| redrawn_leads(&cases[0], &[default], dice, shuffle_labels)[0]);
        let worst = null(&math::sorted(shuffled), leads[0].unwrap_or(0.0));
        gate.worst_null_p.insert(names[default].to_owned(), worst.p);
    }
}

/// Adds a redrawn copy of a grid's rows to `sums`, with `row` as scratch space.
type Redraw = fn(grid: &Grid, dice: &mut Dice, row: &mut [f64], sums: &mut [f64]);

fn shuffle_labels(grid: &Grid, dice: &mut Dice, row: &mut [f64], sums: &mut [f64]) {
    for scores in grid.rows() {
        row.copy_from_slice(scores);
        dice.shuffle(row);
        sums.iter_mut().zip(&*row).for_each(|(sum, score)| *sum += score);
    }
}

fn resample_replicates(grid: &Grid, dice: &mut Dice, _: &mut [f64], sums: &mut [f64]) {
    for (arm, sum) in sums.iter_mut().enumerate() {
        for _ in 0..grid.replicates {
            *sum += grid.scores[dice.below(grid.replicates) * grid.means.len() + arm];
        }
    }
}

/// The oracle's lead over each default after one redraw of every task.
fn redrawn_leads(grids: &[Grid], defaults: &[usize], dice: &mut Dice, redraw: Redraw) -> Vec<f64> {
    let mut leads = vec![0.0; defaults.len()];
    let mut row = vec![0.0; grids[0].means.len()];
    let mut sums = row.clone();
    for grid in grids {
        sums.fill(0.0);
        redraw(grid, dice, &mut row, &mut sums);
        let (top, weight) = (highest(&sums), 1.0 / (grid.replicates * grids.len()) as f64);
        for (lead, &default) in leads.iter_mut().zip(defaults) {
            *lead += (top - sums[default]) * weight;
        }
    }
    leads
}

fn null(sorted: &[f64], lead: f64) -> Null {
    let start = sorted[0];
    let span = sorted[sorted.len() - 1] - start;
    let (bins, width) = if span > math::TIE { (BINS, span / BINS as f64) } else { (1, 0.01) };
    let mut counts = vec![0; bins];
    for draw in sorted {
        counts[(((draw - start) / width) as usize).min(bins - 1)] += 1;
    }
    Null {
        median: math::quantile(sorted, 0.5),
        p: sampled_p(sorted, lead - math::TIE * (1.0 + lead)),
        histogram: Histogram { start, width, counts },
    }
}

/// The oracle's tokens against those of the cheaper default.
fn token_ratio(analysis: &Analysis<'_>, grids: &[Grid], defaults: &[usize]) -> Option<Ratio> {
    let counted = || {
        grids.iter().filter(|grid| {
            defaults.iter().chain([&grid.pick]).all(|&arm| grid.tokens[arm].is_some())
        })
    };
    let total = |arm: usize| counted().filter_map(|grid| grid.tokens[arm]).sum::<f64>();
    let cheaper = *defaults.iter().min_by(|&&a, &&b| total(a).total_cmp(&total(b)))?;
    analysis.ratio_of(counted().filter_map(|grid| {
        Some((
            grid.task,
            [grid.tokens[grid.pick]?, grid.tokens[cheaper]?, 1.0, 1.0].map(|term| vec![term]),
        ))
    }))
}

fn guess(analysis: &Analysis<'_>, grids: &[Grid], names: &[&String]) -> Option<Guess> {
    let (mut tasks, mut hits, mut hits_with_ties) = (0, 0, 0);
    for grid in grids {
        let Some(guessed) = analysis.rule.guess.get(&analysis.table.tasks[grid.task].id) else {
            continue;
        };
        tasks += 1;
        if let Some(arm) = names.iter().position(|&name| name == guessed) {
            hits += usize::from(arm == grid.pick);
            hits_with_ties += usize::from(grid.means[arm] >= highest(&grid.means) - math::TIE);
        }
    }
    let odds = 1.0 / names.len() as f64;
    let (chance, p) = (tasks as f64 * odds, binomial_tail(hits, tasks, odds));
    (tasks > 0).then_some(Guess { tasks, hits, hits_with_ties, chance, p })
}
