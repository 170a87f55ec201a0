//! Measures coverage, false funding and power on simulated experiments.
//!
//! `calibrate [TRIALS [TABLE [RESULTS.csv]]]` prints the tables of `docs/statistics.md`, or one of them, and exits
//! with status 1 if a rate misses its goal by more than two standard errors of the simulation. The
//! table `agents` needs the file of results.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod agents;
mod engine;
mod fixed;
mod hostile;
mod saving;
mod scores;
mod sections;
mod world;

use std::collections::BTreeSet;
use std::process::ExitCode;

use ctxlab_stats::{Rule, Table, Verdict};
use rand::SeedableRng as _;
use rand::seq::SliceRandom as _;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

const COVERAGE: f64 = 0.93;
const FALSE_FUNDING: f64 = 0.05;
/// A low bar, so that the error rates owe little to it.
const BAR: f64 = 0.02;

/// Simulates one table and prints it.
type Printer = fn(&mut Simulation);

const TABLES: [(&str, Printer); 9] = [
    ("agents", agents::table),
    ("fixed", fixed::table),
    ("scores", scores::error_rates),
    ("early", scores::early_stopping),
    ("extension", scores::extension),
    ("hostile", hostile::table),
    ("engine", engine::table),
    ("saving", saving::table),
    ("sections", sections::table),
];

struct Simulation {
    trials: usize,
    /// Real agents' results, if they were given.
    agents: Option<agents::Results>,
    misses: Vec<String>,
}

impl Simulation {
    /// The mean of each figure over the trials. Each trial has a generator of its own.
    fn mean<const N: usize>(&self, trial: impl Fn(&mut ChaCha8Rng) -> [f64; N] + Sync) -> [f64; N] {
        let run = |seed| trial(&mut ChaCha8Rng::seed_from_u64(seed as u64));
        let trials: Vec<[f64; N]> = (0..self.trials).into_par_iter().map(run).collect();
        std::array::from_fn(|i| trials.iter().map(|t| t[i]).sum::<f64>() / self.trials as f64)
    }

    fn expect_at_most(&mut self, rate: f64, goal: f64, what: &str) {
        if rate > goal + 2.0 * (goal * (1.0 - goal) / self.trials as f64).sqrt() {
            self.misses.push(format!("{what}: {rate:.3}, over {goal:.2}"));
        }
    }
}

fn lift(bar: f64, sequential: bool) -> Rule {
    let mut rule = Rule::lift(["default"], bar);
    (rule.sequential, rule.draws) = (sequential, 500);
    rule
}

fn judge(rule: &Rule, table: &Table) -> Verdict {
    rule.judge(table).expect("the rule names the simulated arms")
}

/// How many tasks the rule runs before it is settled, and its verdict then.
fn run_sequentially(rule: &Rule, table: &Table, rng: &mut ChaCha8Rng) -> (usize, Verdict) {
    let mut ids: Vec<&String> = table.tasks().iter().map(|task| &task.id).collect();
    ids.shuffle(rng);
    let repos: BTreeSet<_> = table.tasks().iter().map(|task| &task.repo).collect();
    let at = |tasks: usize| {
        let seen: BTreeSet<_> = ids[..tasks].iter().copied().collect();
        let so_far = table.filter(|task| seen.contains(&task.id));
        (
            tasks,
            rule.judging(&so_far).planned(ids.len(), repos.len()).verdict().expect("a valid rule"),
        )
    };
    let settled = |(_, v): &(usize, Verdict)| v.sequential.as_ref().is_some_and(|s| s.settled);
    rule.looks(ids.len()).into_iter().map(at).find(settled).expect("the last look settles")
}

fn print_head(titles: &[&str]) {
    println!("\n| {} |\n|---|{}", titles.join(" | "), "--:|".repeat(titles.len() - 1));
}

fn print_row(name: &str, tasks: usize, shares: &[f64]) {
    let cells: Vec<String> = shares.iter().map(|share| format!("{:.1}", 100.0 * share)).collect();
    println!("| {name} | {tasks} | {} |", cells.join(" | "));
}

fn main() -> ExitCode {
    let trials = std::env::args().nth(1).map_or(Some(2000), |n| n.parse().ok());
    let wanted = std::env::args().nth(2);
    let tables: Vec<_> = TABLES
        .iter()
        .filter(|(name, _)| wanted.as_ref().is_none_or(|wanted| wanted == name))
        .collect();
    let Some(trials) = trials.filter(|&trials| trials > 0 && !tables.is_empty()) else {
        eprintln!(
            "usage: calibrate [TRIALS [{} [RESULTS.csv]]]",
            TABLES.map(|(name, _)| name).join("|")
        );
        return ExitCode::from(2);
    };
    let agents = match std::env::args_os()
        .nth(3)
        .map(|path| agents::Results::read(path.as_ref()))
        .transpose()
    {
        Ok(None) if wanted.as_deref() == Some("agents") => Err("give the file of results".into()),
        other => other,
    };
    let Ok(agents) = agents.inspect_err(|error| eprintln!("error: {error}")) else {
        return ExitCode::from(2);
    };
    let mut simulation = Simulation { trials, agents, misses: Vec::new() };
    for (_, print) in tables {
        simulation.trials = trials;
        print(&mut simulation);
    }
    for miss in &simulation.misses {
        eprintln!("missed: {miss}");
    }
    ExitCode::from(u8::from(!simulation.misses.is_empty()))
}
