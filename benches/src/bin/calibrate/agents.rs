//! `better-or-cheaper` on real agents' results, into which a known effect is planted.

use std::collections::BTreeMap;

use ctxlab_stats::{Advice, Measure, Row, Rule, RuleKind, Table};
use rand::RngExt as _;
use rand_chacha::ChaCha8Rng;

use crate::{FALSE_FUNDING, Simulation, judge, print_head, print_row};

/// The tasks that the presets plan.
const TASKS: usize = 60;
/// The share of right advice that the first pair of agents must get with so many.
const RIGHT: f64 = 0.5;

/// Each task's score and cost under two agents, whose mean costs are made equal to 1.
pub(crate) struct Pair {
    name: String,
    tasks: Vec<[[f64; 2]; 2]>,
}

impl Pair {
    /// Every two arms of `table` that share a task with a score and a cost, in order of name.
    pub(crate) fn all_in(table: &Table) -> Vec<Self> {
        let runs: BTreeMap<_, _> = (table.rows())
            .filter_map(|row| {
                Some(((row.task, row.arm), [row.score?, row.cost.filter(|&cost| cost > 0.0)?]))
            })
            .collect();
        let pair = |a: &str, b: &str| {
            let both = |task: &str| Some([*runs.get(&(task, a))?, *runs.get(&(task, b))?]);
            let mut tasks: Vec<_> =
                table.tasks().iter().filter_map(|task| both(&task.id)).collect();
            for agent in 0..2 {
                let mean =
                    tasks.iter().map(|task| task[agent][1]).sum::<f64>() / tasks.len() as f64;
                for task in &mut tasks {
                    task[agent][1] /= mean;
                }
            }
            (!tasks.is_empty()).then(|| Self { name: format!("{a}, {b}"), tasks })
        };
        let arms = table.arms();
        let later = |(index, a): (usize, &String)| -> Vec<Self> {
            arms[index + 1..].iter().filter_map(|b| pair(a, b)).collect()
        };
        arms.iter().enumerate().flat_map(later).collect()
    }

    /// A coin gives each task's two results to the two arms, which makes them equal. The candidate's
    /// costs are then multiplied by `ratio`, and the worse arm loses successes to make up `effect`.
    fn table(&self, tasks: usize, effect: f64, ratio: f64, rng: &mut ChaCha8Rng) -> Table {
        let all = &self.tasks;
        let solved = all.iter().flatten().map(|run| run[0]).sum::<f64>() / (2 * all.len()) as f64;
        let mut table = Table::builder();
        for id in (0..tasks).map(id) {
            let (results, coin) =
                (all[rng.random_range(0..all.len())], usize::from(rng.random::<bool>()));
            for (arm, [score, cost], factor, loss) in [
                ("default", results[coin], 1.0, effect),
                ("candidate", results[1 - coin], ratio, -effect),
            ] {
                let score = if rng.random::<f64>() < loss / solved { 0.0 } else { score };
                table
                    .push(Row::new(&id, arm, 1, Some(score)).cost(cost * factor))
                    .expect("a valid row");
            }
        }
        table.build().expect("simulated rows are valid")
    }
}

fn id(task: usize) -> String {
    format!("{task:04}")
}

fn first(table: &Table, tasks: usize) -> Table {
    let end = id(tasks);
    table.filter(|task| task.id < end)
}

/// How a team goes through the tasks.
#[derive(Clone, Copy)]
enum Way {
    Whole,
    /// The sequential rule, under each of these limits in turn while it is undecided. A limit is in
    /// tasks at the default's mean cost.
    Limits(&'static [f64]),
    /// The sequential rule on half the tasks, and then an extension if it is undecided.
    Extended,
}

const NO_LIMIT: f64 = f64::INFINITY;

impl Way {
    /// The last advice, and the tasks that were run.
    fn follow(self, rule: &Rule, table: &Table) -> (Advice, usize) {
        let all = table.tasks().len();
        match self {
            Self::Whole => (judge(rule, table).advice, all),
            Self::Limits(limits) => within(limits, rule, table),
            Self::Extended => match within(&[NO_LIMIT], rule, &first(table, all / 2)) {
                (Advice::Undecided, tasks) => within(&[NO_LIMIT], &rule.extended(tasks), table),
                settled => settled,
            },
        }
    }
}

/// Spends as the engine does: a task starts if the limit has room for one of the mean cost so far,
/// and if it passes the limit nonetheless, its dearer run is stopped.
fn within(limits: &[f64], rule: &Rule, table: &Table) -> (Advice, usize) {
    let (mut rule, rows) = (rule.clone(), table.rows().collect::<Vec<_>>());
    rule.sequential = true;
    let planned = rows.len() / 2;
    let cost = |run: usize| rows[run].cost.unwrap_or(0.0) / 2.0;
    let spent = |tasks: usize| (0..2 * tasks).map(cost).sum::<f64>();
    let (mut stops, mut ending) = (Vec::new(), (Advice::Undecided, 0));
    for &limit in limits {
        let is_last = |&tasks: &usize| spent(tasks) * (1.0 + 1.0 / tasks as f64) > limit;
        let bought = (1..planned).find(is_last).unwrap_or(planned);
        let looks =
            rule.looks(planned).into_iter().filter(|&look| stops.is_empty() && look < bought);
        for tasks in looks.collect::<Vec<_>>().into_iter().chain([bought]) {
            stops.extend((tasks == bought && stops.last() < Some(&tasks)).then_some(tasks));
            let mut so_far = rows[..2 * tasks].to_vec();
            if spent(tasks) > limit {
                let dearer = 2 * tasks - 1 - usize::from(cost(2 * tasks - 2) > cost(2 * tasks - 1));
                so_far[dearer].score = None;
            }
            let so_far = Table::from_rows(so_far).expect("simulated rows are valid");
            let verdict = rule.judging(&so_far).planned(planned, 1).stops(&stops).verdict();
            ending = (verdict.expect("a valid rule").advice, tasks);
            if !matches!(ending.0, Advice::Undecided | Advice::Invalid) {
                return ending;
            }
        }
    }
    ending
}

const COLUMNS: [&str; 11] = [
    "Tasks",
    "Share run",
    "Right: costs 20% more",
    "does nothing",
    "saves 25%",
    "mean",
    "Wrong: `adopt` at no effect",
    "`harmful` at no effect",
    "`adopt` at the margin",
    "`not-worth-it` at the bar",
    "at a saving of 15%",
];

/// Prints a row, checks its wrong advice, and gives its mean share of right advice.
fn row(simulation: &mut Simulation, name: &str, pair: &Pair, tasks: usize, way: Way) -> f64 {
    let mut saving = Rule::saving(["default"], Measure::Cost);
    saving.draws = 500;
    let mut rule = saving.clone();
    rule.kind = RuleKind::BetterOrCheaper;
    let rates = simulation.mean(|rng| {
        let mut ending =
            |rule, effect, ratio| way.follow(rule, &pair.table(tasks, effect, ratio, rng));
        let cases = [1.2, 1.0, 0.75].map(|ratio| ending(&rule, 0.0, ratio));
        let [(dearer, _), (equal, _), (cheaper, _)] = cases;
        let right =
            [dearer == Advice::NotWorthIt, equal == Advice::NotWorthIt, cheaper == Advice::Adopt];
        // At each boundary every other condition is easily met, which is the worst case.
        let wrong = [
            equal == Advice::Adopt,
            equal == Advice::Harmful,
            ending(&rule, -rule.loss_margin(), 0.3).0 == Advice::Adopt,
            ending(&rule, rule.bar, 1.4).0 == Advice::NotWorthIt,
            ending(&saving, 0.0, 1.0 - rule.least_saving()).0 == Advice::NotWorthIt,
        ];
        let (right, wrong) = (right.map(f64::from), wrong.map(f64::from));
        let run = cases.iter().map(|case| case.1).sum::<usize>() as f64 / (3 * tasks) as f64;
        let figures = [&[run][..], &right, &[right.iter().sum::<f64>() / 3.0], &wrong].concat();
        std::array::from_fn::<_, 10, _>(|column| figures[column])
    });
    print_row(name, tasks, &rates);
    for &wrong in &rates[5..] {
        simulation.expect_at_most(
            wrong,
            FALSE_FUNDING,
            &format!("{name}, {tasks} tasks, wrong advice"),
        );
    }
    rates[4]
}

/// The first pair of agents, with plans of three sizes.
pub(crate) fn table(simulation: &mut Simulation, pairs: &[Pair]) {
    print_head(&[&["Agents"][..], &COLUMNS].concat());
    for tasks in [TASKS / 2, TASKS, 2 * TASKS] {
        let right = row(simulation, &pairs[0].name, &pairs[0], tasks, Way::Whole);
        if tasks == TASKS {
            simulation.expect_at_most(
                1.0 - right,
                1.0 - RIGHT,
                "real agents, advice that is not right",
            );
        }
    }
}

/// Every other pair.
pub(crate) fn others(simulation: &mut Simulation, pairs: &[Pair]) {
    print_head(&[&["Agents"][..], &COLUMNS].concat());
    for pair in &pairs[1..] {
        row(simulation, &pair.name, pair, TASKS, Way::Whole);
    }
}

/// Stopping early, stopping on money and going on, for the first pair.
pub(crate) fn budgets(simulation: &mut Simulation, pairs: &[Pair]) {
    print_head(&[&[&*pairs[0].name][..], &COLUMNS].concat());
    for (name, tasks, way) in [
        ("no limit", 40, Way::Limits(&[NO_LIMIT])),
        ("no limit", TASKS, Way::Limits(&[NO_LIMIT])),
        ("no limit", 90, Way::Limits(&[NO_LIMIT])),
        ("money for 28 tasks", TASKS, Way::Limits(&[28.0])),
        ("for 28, then all", TASKS, Way::Limits(&[28.0, NO_LIMIT])),
        ("for 14, 28, 42, then all", TASKS, Way::Limits(&[14.0, 28.0, 42.0, NO_LIMIT])),
        ("60, then extended", 2 * TASKS, Way::Extended),
    ] {
        row(simulation, name, &pairs[0], tasks, way);
    }
}
