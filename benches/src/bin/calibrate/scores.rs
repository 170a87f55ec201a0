//! Coverage, false funding, early stopping and extension under `lift` and `oracle`.

use ctxlab_stats::{Advice, Interval, Power, Rule, RuleOutcome, Table, Verdict};

use crate::world::World;
use crate::{
    BAR, COVERAGE, FALSE_FUNDING, Simulation, judge, lift, print_head, print_row, run_sequentially,
};

/// The true effect when coverage is measured, beside zero.
const EFFECT: f64 = 0.1;
/// An extended study grows to at most this many times its first size.
const MOST_GROWTH: usize = 8;

pub(crate) fn error_rates(simulation: &mut Simulation) {
    let effect = format!("Covers {EFFECT}");
    print_head(&[
        "Scores",
        "Tasks",
        "Covers 0",
        &effect,
        "Funded: `lift`",
        "sequential",
        "`oracle`",
        "`oracle` without the shuffle",
        "`harmful`",
        "`not-worth-it` at the bar",
    ]);
    for (world, name) in World::ALL {
        for tasks in [9, 20, 50, 200] {
            simulation.error_rates(world, name, tasks);
        }
    }
}

pub(crate) fn early_stopping(simulation: &mut Simulation) {
    print_head(&[
        "Scores",
        "Planned tasks",
        "Effect twice the bar: runs used",
        "funded",
        "Effect minus the bar: runs used",
        "failed",
    ]);
    simulation.trials = simulation.trials.div_ceil(4);
    for (world, name) in World::ALL {
        for tasks in [50, 200] {
            simulation.savings(world, name, tasks);
        }
    }
}

/// Studies with no true effect, extended whenever they are undecided.
pub(crate) fn extension(simulation: &mut Simulation) {
    const TASKS: usize = 30;
    print_head(&["Scores", "First tasks", "Funded in the end", "if `extends` is left out"]);
    for (world, name) in [World::ALL[0], World::ALL[3]] {
        let rates = simulation.mean(|rng| {
            let table = world.two_arms(MOST_GROWTH * TASKS, 0.0, rng);
            [true, false]
                .map(|is_recorded| f64::from(extend(&table, TASKS, is_recorded) == Advice::Adopt))
        });
        print_row(name, TASKS, &rates);
        simulation.expect_at_most(
            rates[0],
            FALSE_FUNDING,
            &format!("{name}, funded after extensions"),
        );
    }
}

/// The last advice on a study that grows by half until it is decided or the table runs out.
fn extend(table: &Table, mut tasks: usize, is_recorded: bool) -> Advice {
    let mut rule = lift(BAR, false);
    loop {
        let end = format!("{tasks:04}");
        let advice = judge(&rule, &table.filter(|task| task.id < end)).advice;
        if advice != Advice::Undecided || tasks * 3 / 2 > table.tasks().len() {
            return advice;
        }
        if is_recorded {
            rule = rule.extended(tasks);
        }
        tasks = tasks * 3 / 2;
    }
}

impl Simulation {
    fn error_rates(&mut self, world: World, name: &str, tasks: usize) {
        let (fixed, sequential) = (lift(BAR, false), lift(BAR, true));
        let mut gate = Rule::oracle(["a", "c"], BAR);
        gate.draws = 200;
        let rates = self.mean(|rng| {
            let real = judge(&lift(EFFECT, false), &world.two_arms(tasks, EFFECT, rng));
            let table = world.two_arms(tasks, 0.0, rng);
            let null = judge(&fixed, &table);
            let oracle = judge(&gate, &world.three_equal_arms(tasks, rng));
            let held_out = oracle.gate.iter().flat_map(|gate| gate.held_out.values());
            let as_published = held_out.clone().all(|&gain| gain >= BAR - 1e-9);
            [
                covers(&null, 0.0),
                covers(&real, EFFECT),
                null.advice == Advice::Adopt,
                run_sequentially(&sequential, &table, rng).1.advice == Advice::Adopt,
                oracle.advice == Advice::Adopt,
                oracle.outcome == RuleOutcome::Pass && as_published,
                null.advice == Advice::Harmful,
                real.advice == Advice::NotWorthIt,
            ]
            .map(f64::from)
        });
        print_row(name, tasks, &rates);
        for covered in &rates[..2] {
            let what = format!("{name}, {tasks} tasks, intervals that miss");
            self.expect_at_most(1.0 - covered, 1.0 - COVERAGE, &what);
        }
        for (column, wrong) in [
            (2, "funded"),
            (3, "funded early"),
            (4, "router funded"),
            (6, "harmful"),
            (7, "not worth it"),
        ] {
            self.expect_at_most(
                rates[column],
                FALSE_FUNDING,
                &format!("{name}, {tasks} tasks, {wrong}"),
            );
        }
    }

    /// The bar is the smallest effect that the fixed plan can show, as `power` would size it.
    fn savings(&self, world: World, name: &str, tasks: usize) {
        let [variance] = self.mean(|rng| {
            let pilot = judge(&lift(BAR, false), &world.two_arms(tasks, EFFECT, rng));
            [Power::from_pilot(&pilot).map_or(0.0, |power| power.sd.powi(2))]
        });
        let bar = Power::assume(variance.sqrt()).smallest_effect(tasks).expect("a valid plan");
        let rule = lift(bar, true);
        let figures = self.mean(|rng| {
            let mut ending = |effect, wanted| {
                let table = world.two_arms(tasks, effect, rng);
                let (used, verdict) = run_sequentially(&rule, &table, rng);
                [used as f64 / tasks as f64, f64::from(verdict.outcome == wanted)]
            };
            let ([a, b], [c, d]) =
                (ending(2.0 * bar, RuleOutcome::Pass), ending(-bar, RuleOutcome::Fail));
            [a, b, c, d]
        });
        print_row(name, tasks, &figures);
    }
}

fn covers(verdict: &Verdict, truth: f64) -> bool {
    let c = &verdict.comparisons[0];
    c.low.zip(c.high).is_some_and(|(low, high)| Interval { low, high }.contains(truth))
}
