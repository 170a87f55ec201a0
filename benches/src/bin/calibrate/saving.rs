//! The rules `saving` and `better-or-cheaper`, on costs with heavy tails.

use std::collections::BTreeMap;

use ctxlab_stats::{Advice, Measure, Rule, RuleKind, Table};
use rand::RngExt as _;
use rand_chacha::ChaCha8Rng;

use crate::world::{World, log_normal};
use crate::{COVERAGE, FALSE_FUNDING, Simulation, judge, print_head, print_row, run_sequentially};

const REPLICATES: u32 = 2;
const TRUE_RATIO: f64 = 0.7;
const POWER: f64 = 0.8;
/// The plan that must reach that power, in the first kind of costs.
const POWERED_TASKS: usize = 120;

/// How costs come about. Each is a task's factor times a run's.
#[derive(Clone, Copy)]
struct Costs {
    name: &'static str,
    /// The spreads of the logarithms of those two factors.
    spreads: [f64; 2],
    /// The chance that a run of the default, and of the candidate, costs ten times as much.
    runaways: [f64; 2],
}

const COSTS: [Costs; 4] = [
    Costs { name: "log-normal", spreads: [1.0, 0.5], runaways: [0.0, 0.0] },
    Costs { name: "wider log-normal", spreads: [1.3, 0.8], runaways: [0.0, 0.0] },
    Costs { name: "runaways", spreads: [0.7, 0.3], runaways: [0.03, 0.03] },
    Costs { name: "runaways in the candidate", spreads: [0.7, 0.3], runaways: [0.0, 0.03] },
];

impl Costs {
    /// Binary scores with a true difference of `effect`, and costs whose means have this `ratio`.
    fn table(self, tasks: usize, effect: f64, ratio: f64, rng: &mut ChaCha8Rng) -> Table {
        let scores = World::Binary.replicated(tasks, REPLICATES, effect, rng);
        let mut sizes = BTreeMap::new();
        let rows = scores.rows().map(|row| {
            let size = *sizes.entry(row.task).or_insert_with(|| log_normal(self.spreads[0], rng));
            let arm = usize::from(row.arm == "candidate");
            let chance = self.runaways[arm];
            let runaway = if rng.random_bool(chance) { 10.0 } else { 1.0 } / (1.0 + 9.0 * chance);
            row.cost([1.0, ratio][arm] * size * runaway * log_normal(self.spreads[1], rng))
        });
        Table::from_rows(rows).expect("simulated rows are valid")
    }
}

/// The candidate gives up at once, at almost no cost, on one run in five.
fn giving_up(table: &Table, rng: &mut ChaCha8Rng) -> Table {
    let rows = table.rows().map(|mut row| {
        if row.arm == "candidate" && rng.random_bool(0.2) {
            (row.score, row.cost) = (Some(0.0), Some(1e-6));
        }
        row
    });
    Table::from_rows(rows).expect("simulated rows are valid")
}

pub(crate) fn table(simulation: &mut Simulation) {
    print_head(&[
        "Costs",
        "Tasks",
        "Covers the ratio",
        "Funded at equal cost",
        "sequential",
        "`better-or-cheaper`",
        "Funded at a loss of the margin",
        "Funded for giving up",
        "`not-worth-it` at a saving of 15%",
        "Funded at a saving of 30%",
    ]);
    let mut rule = Rule::saving(["default"], Measure::Cost);
    rule.draws = 400;
    let [mut sequential, mut either] = [rule.clone(), rule.clone()];
    (sequential.sequential, either.kind) = (true, RuleKind::BetterOrCheaper);
    for (index, costs) in COSTS.into_iter().enumerate() {
        for tasks in [30, POWERED_TASKS] {
            let rates = simulation.mean(|rng| {
                let real = judge(&rule, &costs.table(tasks, 0.0, TRUE_RATIO, rng));
                let interval = real.comparisons[0]
                    .ratios
                    .cost
                    .as_ref()
                    .and_then(|ratio| ratio.low.zip(ratio.high));
                let equal = costs.table(tasks, 0.0, 1.0, rng);
                let at_bar = costs.table(tasks, 0.0, 1.0 - rule.least_saving(), rng);
                let worse = costs.table(tasks, -rule.loss_margin(), 0.3, rng);
                [
                    interval.is_some_and(|(low, high)| (low..=high).contains(&TRUE_RATIO)),
                    judge(&rule, &equal).advice == Advice::Adopt,
                    run_sequentially(&sequential, &equal, rng).1.advice == Advice::Adopt,
                    judge(&either, &equal).advice == Advice::Adopt,
                    judge(&rule, &worse).advice == Advice::Adopt,
                    judge(&rule, &giving_up(&equal, rng)).advice == Advice::Adopt,
                    judge(&rule, &at_bar).advice == Advice::NotWorthIt,
                    real.advice == Advice::Adopt,
                ]
                .map(f64::from)
            });
            print_row(costs.name, tasks, &rates);
            let what = |what: &str| format!("{} costs, {tasks} tasks, {what}", costs.name);
            // Few tasks often hold no runaway at all, and then no interval can know of them.
            if tasks == POWERED_TASKS || costs.runaways[1] <= costs.runaways[0] {
                simulation.expect_at_most(
                    1.0 - rates[0],
                    1.0 - COVERAGE,
                    &what("intervals that miss"),
                );
            }
            for &wrong in &rates[1..7] {
                simulation.expect_at_most(wrong, FALSE_FUNDING, &what("wrong advice"));
            }
            if (index, tasks) == (0, POWERED_TASKS) {
                simulation.expect_at_most(1.0 - rates[7], 1.0 - POWER, &what("savings missed"));
            }
        }
    }
}
