//! Findings on the notes' rules: how often any is false, and how often a clear case is found.

use ctxlab_stats::CheckFinding::{self, FollowedAnyway, Ignored, Needed, Unclear};
use ctxlab_stats::{CheckRuns, Row, Rule, Table};
use rand::RngExt as _;
use rand_chacha::ChaCha8Rng;

use crate::{FALSE_FUNDING, Simulation, print_head, print_row};

const ARMS: [&str; 2] = ["notes", "none"];
/// The shares of runs that follow each rule, with the notes and without. In the first three sets,
/// every finding would be false, and two of them only just.
const RULES: [&[[f64; 2]]; 4] = [
    &[[0.7, 0.7]],
    &[[0.5, 0.7]],
    &[[0.7, 0.7], [0.5, 0.5], [0.5, 0.7]],
    &[[0.95, 0.15], [0.99, 0.99], [0.05, 0.05]],
];

#[derive(Clone, Copy)]
struct Study {
    name: &'static str,
    tasks: usize,
    replicates: u32,
    /// The task counts at which the money ends, after each of which the user goes on. `None` for a
    /// plan that cannot stop early.
    stops: Option<&'static [usize]>,
    /// The chance that the rules apply to a run.
    applies: f64,
    /// The chance that a run goes missing, if it had the notes and broke the rule.
    loss: f64,
}

const FIXED: Study =
    Study { name: "fixed", tasks: 16, replicates: 1, stops: None, applies: 1.0, loss: 0.0 };
const LONG: Study = Study { tasks: 60, ..FIXED };
const STUDIES: [Study; 8] = [
    FIXED,
    LONG,
    Study { name: "three replicates", replicates: 3, ..FIXED },
    Study { name: "half the runs meet the rules", applies: 0.5, ..LONG },
    Study { name: "runs that break them go missing", loss: 0.2, ..LONG },
    Study { name: "stops early", stops: Some(&[]), ..FIXED },
    Study { name: "stops early", stops: Some(&[]), ..LONG },
    Study { name: "runs out of money five times", stops: Some(&[8, 10, 13, 20, 35]), ..LONG },
];

impl Study {
    /// Six runs in ten are decided by their task alone.
    fn runs<'a>(self, ids: &'a [String], shares: [f64; 2], rng: &mut ChaCha8Rng) -> Vec<Row<'a>> {
        let mut rows = Vec::new();
        for id in ids {
            let luck: f64 = rng.random();
            for (arm, share) in ARMS.into_iter().zip(shares) {
                for replicate in 1..=self.replicates {
                    let follows = if rng.random_bool(0.6) { luck } else { rng.random() } < share;
                    let is_lost = arm == ARMS[0] && !follows && rng.random_bool(self.loss);
                    let score = (!is_lost).then_some(f64::from(follows));
                    rows.extend(
                        rng.random_bool(self.applies).then(|| Row::new(id, arm, replicate, score)),
                    );
                }
            }
        }
        rows
    }

    /// The findings of each verdict that the user sees. Unless the money ends first, the notes are so
    /// dear that the scores alone would end a sequential plan at its first look.
    fn findings(self, rules: &[[f64; 2]], rng: &mut ChaCha8Rng) -> Vec<Vec<CheckFinding>> {
        let ids: Vec<String> = (0..self.tasks).map(|task| format!("{task:04}")).collect();
        let dear = if self.stops.is_some_and(|stops| !stops.is_empty()) { 100.0 } else { 1000.0 };
        let scores = FIXED.runs(&ids, [0.5; 2], rng).into_iter();
        let scores = scores.map(|row| row.tokens(if row.arm == ARMS[0] { dear } else { 100.0 }));
        let scores = Table::from_rows(scores).expect("simulated rows are valid");
        let runs: Vec<_> = rules.iter().map(|&shares| self.runs(&ids, shares, rng)).collect();
        let mut rule = Rule::lift([ARMS[1]], 0.1);
        (rule.sequential, rule.draws) = (self.stops.is_some(), 200);

        let (mut seen, mut stops) = (Vec::new(), Vec::new());
        for tasks in 1..=self.tasks {
            let has_stopped = self.stops.is_some_and(|stops| stops.contains(&tasks));
            if !has_stopped && !rule.looks(self.tasks).contains(&tasks) {
                continue;
            }
            stops.extend(has_stopped.then_some(tasks));
            let is_run = |id: &str| id <= ids[tasks - 1].as_str();
            let so_far = runs.iter().map(|runs| CheckRuns {
                runs: runs.iter().copied().filter(|run| is_run(run.task)).collect(),
                ..CheckRuns::default()
            });
            let (checks, table): (Vec<_>, _) =
                (so_far.collect(), scores.filter(|task| is_run(&task.id)));
            let judging = rule.judging(&table).planned(self.tasks, 1).checks(&checks, &ARMS[..1]);
            let verdict = judging.stops(&stops).verdict().expect("a valid rule");
            let is_settled = verdict.sequential.as_ref().is_none_or(|look| look.settled);
            if is_settled || has_stopped {
                seen.push(verdict.checks.iter().map(|check| check.finding).collect());
            }
            if is_settled {
                break;
            }
        }
        seen
    }
}

pub(crate) fn table(simulation: &mut Simulation) {
    print_head(&["Plan", "Tasks", "Any false finding", "Needed", "Followed anyway", "Ignored"]);
    for study in STUDIES {
        let [a, b, c, needed, anyway, ignored] = simulation.mean(|rng| {
            let [a, b, c, clear] = RULES.map(|rules| study.findings(rules, rng));
            let [a, b, c] = [a, b, c].map(|seen| seen.concat().iter().any(|&it| it != Unclear));
            let is =
                |check: usize, finding| clear.last().is_some_and(|last| last[check] == finding);
            [a, b, c, is(0, Needed), is(1, FollowedAnyway), is(2, Ignored)].map(f64::from)
        });
        let worst = a.max(b).max(c);
        print_row(study.name, study.tasks, &[worst, needed, anyway, ignored]);
        simulation.expect_at_most(worst, FALSE_FUNDING, &format!("checks, {}", study.name));
    }
}
