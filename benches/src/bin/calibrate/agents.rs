//! `better-or-cheaper` on real agents' results, into which a known effect is planted.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use ctxlab_stats::{Advice, Measure, Row, Rule, RuleKind, Table};
use rand::RngExt as _;
use rand_chacha::ChaCha8Rng;

use crate::{FALSE_FUNDING, Simulation, judge, print_head, print_row};

const AGENTS: [&str; 2] = ["claude-opus-4.5", "gemini-3-pro"];
/// The share of right advice that the three ordinary cases must average with so many tasks.
const RIGHT: (f64, usize) = (0.5, 60);

/// Each task's score and cost under the two agents, whose mean costs are made equal.
pub(crate) struct Results(Vec<[[f64; 2]; 2]>);

impl Results {
    /// Reads a table that has the first of its arms named in [`AGENTS`], and the second.
    pub(crate) fn read(path: &Path) -> Result<Self, Box<dyn Error>> {
        let table = ctxlab_scores::Reader::new().path(path).read()?.table(None)?;
        let runs: BTreeMap<_, _> = (table.rows())
            .filter_map(|row| {
                Some(((row.task, row.arm), [row.score?, row.cost.filter(|&cost| cost > 0.0)?]))
            })
            .collect();
        let both =
            |task: &str| Some([*runs.get(&(task, AGENTS[0]))?, *runs.get(&(task, AGENTS[1]))?]);
        let mut tasks: Vec<_> = table.tasks().iter().filter_map(|task| both(&task.id)).collect();
        if tasks.is_empty() {
            return Err(
                format!("no task has a score and a cost under {}", AGENTS.join(" and ")).into()
            );
        }
        let [first, second] =
            [0, 1].map(|agent| tasks.iter().map(|task| task[agent][1]).sum::<f64>());
        tasks.iter_mut().for_each(|task| task[1][1] *= first / second);
        Ok(Self(tasks))
    }

    /// A coin gives each task's two results to the two arms, which makes them equal. The candidate's
    /// costs are then multiplied by `ratio`, and the worse arm loses successes to make up `effect`.
    fn table(&self, tasks: usize, effect: f64, ratio: f64, rng: &mut ChaCha8Rng) -> Table {
        let solved =
            self.0.iter().flatten().map(|run| run[0]).sum::<f64>() / (2 * self.0.len()) as f64;
        let mut table = Table::builder();
        for id in (0..tasks).map(|task| task.to_string()) {
            let (results, coin) =
                (self.0[rng.random_range(0..self.0.len())], usize::from(rng.random::<bool>()));
            for (arm, [score, cost], factor, loss) in [
                ("default", results[coin], 1.0, effect),
                ("candidate", results[1 - coin], ratio, -effect),
            ] {
                let score = if rng.random_bool(loss.max(0.0) / solved) { 0.0 } else { score };
                table
                    .push(Row::new(&id, arm, 1, Some(score)).cost(cost * factor))
                    .expect("a valid row");
            }
        }
        table.build().expect("simulated rows are valid")
    }
}

pub(crate) fn table(simulation: &mut Simulation) {
    let Some(results) = simulation.agents.take() else { return };
    print_head(&[
        "Real agents",
        "Tasks",
        "Right: costs 20% more",
        "does nothing",
        "saves 25%",
        "Wrong: `adopt` at no effect",
        "`harmful` at no effect",
        "`adopt` at the margin",
        "`not-worth-it` at the bar",
        "at a saving of 15%",
    ]);
    let mut rule = Rule::saving(["default"], Measure::Cost);
    (rule.kind, rule.draws) = (RuleKind::BetterOrCheaper, 500);
    for tasks in [30, RIGHT.1, 120] {
        let rates = simulation.mean(|rng| {
            let mut advice =
                |effect, ratio| judge(&rule, &results.table(tasks, effect, ratio, rng)).advice;
            let equal = advice(0.0, 1.0);
            [
                advice(0.0, 1.2) == Advice::NotWorthIt,
                equal == Advice::NotWorthIt,
                advice(0.0, 0.75) == Advice::Adopt,
                equal == Advice::Adopt,
                equal == Advice::Harmful,
                advice(-rule.loss_margin(), 0.3) == Advice::Adopt,
                advice(rule.bar, 1.4) == Advice::NotWorthIt,
                advice(0.0, 1.0 - rule.least_saving()) == Advice::NotWorthIt,
            ]
            .map(f64::from)
        });
        print_row("better-or-cheaper", tasks, &rates);
        for &wrong in &rates[3..] {
            simulation.expect_at_most(
                wrong,
                FALSE_FUNDING,
                &format!("real agents, {tasks} tasks, wrong advice"),
            );
        }
        if tasks == RIGHT.1 {
            let right = rates[..3].iter().sum::<f64>() / 3.0;
            simulation.expect_at_most(
                1.0 - right,
                1.0 - RIGHT.0,
                "real agents, advice that is not right",
            );
        }
    }
}
