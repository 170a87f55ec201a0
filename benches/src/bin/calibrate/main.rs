//! Measures coverage, wrong advice and power on simulated experiments.
//!
//! `calibrate [TRIALS [TABLE,.. [RESULTS.csv]]]` prints the tables of `benches/README.md`, or some of them, and
//! exits with status 1 if a rate misses its goal by more than two standard errors of the simulation.
//! The tables on real agents are printed only if they are named, and need the file of results.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod agents;
mod checks;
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

/// The same from real agents' results.
type AgentPrinter = fn(&mut Simulation, &[agents::Pair]);

const AGENT_TABLES: [(&str, AgentPrinter); 3] =
    [("agents", agents::table), ("pairs", agents::others), ("budgets", agents::budgets)];
const TABLES: [(&str, Printer); 9] = [
    ("fixed", fixed::table),
    ("scores", scores::error_rates),
    ("early", scores::early_stopping),
    ("extension", scores::extension),
    ("hostile", hostile::table),
    ("engine", engine::table),
    ("saving", saving::table),
    ("sections", sections::table),
    ("checks", checks::table),
];

struct Simulation {
    trials: usize,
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

/// The goals that were missed.
fn run(args: &[String]) -> Result<Vec<String>, Box<dyn std::error::Error>> {
    let names = TABLES.map(|(name, _)| name);
    let usage = || {
        let (names, real) = (names.join("|"), AGENT_TABLES.map(|(name, _)| name).join("|"));
        format!(
            "usage: calibrate [TRIALS [{names},..]]\n   or: calibrate TRIALS {real},.. RESULTS.csv"
        )
    };
    let trials =
        args.first().map_or(Some(2000), |n| n.parse().ok()).filter(|&n| n > 0).ok_or_else(usage)?;
    let mut simulation = Simulation { trials, misses: Vec::new() };
    for wanted in args.get(1).map_or(names.to_vec(), |names| names.split(',').collect()) {
        simulation.trials = trials;
        if let Some((_, print)) = TABLES.iter().find(|(name, _)| *name == wanted) {
            print(&mut simulation);
            continue;
        }
        let found = AGENT_TABLES.iter().find(|(name, _)| *name == wanted);
        let ((_, print), path) = found.zip(args.get(2)).ok_or_else(usage)?;
        let pairs =
            agents::Pair::all_in(&ctxlab_scores::Reader::new().path(path).read()?.table(None)?);
        if pairs.is_empty() {
            return Err("no task has a score and a cost under two arms".into());
        }
        print(&mut simulation, &pairs);
    }
    Ok(simulation.misses)
}

fn main() -> ExitCode {
    match run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        Ok(misses) => {
            for miss in &misses {
                eprintln!("missed: {miss}");
            }
            ExitCode::from(u8::from(!misses.is_empty()))
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
