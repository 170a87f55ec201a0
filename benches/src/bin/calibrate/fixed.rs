//! The scope `these-tasks`: a few fixed tasks, each run many times.

use ctxlab_stats::{Advice, Measure, Row, Rule, RuleKind, Scope, Table};
use rand::RngExt as _;
use rand_chacha::ChaCha8Rng;

use crate::world::log_normal;
use crate::{FALSE_FUNDING, Simulation, judge, print_head, print_row};

/// Each task's chance of success under the default, the candidate's difference from it, and the same
/// two for its cost. The arms differ on every task, but are equal over all five.
const TASKS: [[f64; 4]; 5] = [
    [0.85, -0.2, 0.2, 0.1],
    [0.3, 0.2, 0.5, -0.2],
    [0.6, 0.1, 1.0, 0.3],
    [0.75, 0.1, 1.3, 0.2],
    [0.5, -0.2, 4.0, -0.4],
];

/// The candidate gains `effect` and costs `ratio` times as much. `spread` is that of a run's cost.
fn runs(replicates: u32, spread: f64, effect: f64, ratio: f64, rng: &mut ChaCha8Rng) -> Table {
    let mut table = Table::builder();
    for (task, [chance, gain, cost, extra]) in TASKS.into_iter().enumerate() {
        let arms = [
            ("default", chance, cost),
            ("candidate", chance + gain + effect, (cost + extra) * ratio),
        ];
        for ((arm, chance, cost), replicate) in
            arms.into_iter().flat_map(|arm| (0..replicates).map(move |n| (arm, n)))
        {
            let (id, score) = (task.to_string(), f64::from(rng.random_bool(chance)));
            let row =
                Row::new(&id, arm, replicate, Some(score)).cost(cost * log_normal(spread, rng));
            table.push(row).expect("a valid row");
        }
    }
    table.build().expect("simulated rows are valid")
}

pub(crate) fn table(simulation: &mut Simulation) {
    print_head(&[
        "Five fixed tasks",
        "Replicates",
        "Wrong: `adopt` at no effect",
        "`harmful` at no effect",
        "`adopt` at the margin",
        "`not-worth-it` at the bar",
        "at a saving of 15%",
        "Right: saves 25%",
    ]);
    let mut rule = Rule::saving(["default"], Measure::Cost);
    (rule.kind, rule.scope, rule.draws) = (RuleKind::BetterOrCheaper, Scope::TheseTasks, 400);
    for (name, spread) in [("steady costs", 0.2), ("erratic costs", 0.6)] {
        for replicates in [3, 10, 30] {
            let rates = simulation.mean(|rng| {
                let mut advice = |effect, ratio| {
                    judge(&rule, &runs(replicates, spread, effect, ratio, rng)).advice
                };
                let equal = advice(0.0, 1.0);
                [
                    equal == Advice::Adopt,
                    equal == Advice::Harmful,
                    advice(-rule.loss_margin(), 0.3) == Advice::Adopt,
                    advice(rule.bar, 1.4) == Advice::NotWorthIt,
                    advice(0.0, 1.0 - rule.least_saving()) == Advice::NotWorthIt,
                    advice(0.0, 0.75) == Advice::Adopt,
                ]
                .map(f64::from)
            });
            print_row(name, replicates as usize, &rates);
            for &wrong in &rates[..5] {
                let what = format!("fixed tasks, {name}, {replicates} replicates, wrong advice");
                simulation.expect_at_most(wrong, FALSE_FUNDING, &what);
            }
        }
    }
}
