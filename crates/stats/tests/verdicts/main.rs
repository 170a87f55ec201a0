//! Rules applied to small tables whose right answers can be worked out on paper.

mod advice;
mod agreement;
mod checks;
mod gate;
mod missing;
mod noise_and_failures;
mod paired;
mod parts;
mod planning;
mod saving;
mod scope;
mod tables;
mod undecided;

use ctxlab_report::{Explained, Supply, Wording};
use ctxlab_stats::{
    Advice, Agreement, Caveat, Change, Condition, Decision, Design, Error, Gradings, GuardStatus,
    Measure, NoiseSource, Pilot, Power, Reason, Row, Rule, RuleKind, RuleOutcome, Scope, Shortfall,
    Table, Test, Verdict,
};

/// A run's score from its task, arm and replicate, each counted from 0.
fn table(
    tasks: u32,
    arms: &[&str],
    replicates: u32,
    score: impl Fn(u32, usize, u32) -> Option<f64>,
) -> Table {
    let mut table = Table::builder();
    for task in 0..tasks {
        for (index, arm) in arms.iter().enumerate() {
            for replicate in 0..replicates {
                let (id, score) = (format!("t{task:03}"), score(task, index, replicate));
                table.push(Row::new(&id, arm, replicate, score).tokens(100.0)).unwrap();
            }
        }
    }
    table.build().unwrap()
}

/// Binary scores on which `b` wins and loses so many of `tasks` against `a`.
fn binary(tasks: u32, wins: u32, losses: u32) -> Table {
    table(tasks, &["a", "b"], 1, |task, arm, _| {
        let span = if arm == 1 { 0..wins } else { wins..wins + losses };
        Some(f64::from(span.contains(&task)))
    })
}

/// Both arms solve every other task.
fn level(tasks: u32) -> Table {
    table(tasks, &["a", "b"], 1, |task, _, _| Some(f64::from(task % 2)))
}

fn number(row: &Row<'_>) -> u32 {
    row.task[1..].parse().unwrap()
}

/// A fixed stand-in for noise, from -1 to 1.
fn wobble(task: u32, arm: usize, replicate: u32) -> f64 {
    (f64::from(task * 131 + replicate * 17 + arm as u32 * 53).powi(2) * 0.618).sin()
}

fn edited(table: &Table, edit: impl FnMut(Row<'_>) -> Option<Row<'_>>) -> Table {
    Table::from_rows(table.rows().filter_map(edit)).unwrap()
}

/// Also checks that the verdict survives JSON, which a NaN would not.
#[track_caller]
fn judge(mut rule: Rule, table: &Table) -> Explained {
    rule.draws = 1000;
    let verdict = Explained::from(rule.judge(table).unwrap());
    let json = serde_json::to_string(&verdict).unwrap();
    assert_eq!(serde_json::from_str::<Explained>(&json).unwrap(), verdict);
    assert_eq!(verdict.advice == Advice::Adopt, verdict.decision == Decision::Fund);
    verdict
}

#[track_caller]
fn advise(rule: Rule, table: &Table, advice: Advice, words: &str) -> Explained {
    let verdict = judge(rule, table);
    assert_eq!(verdict.advice, advice, "{}", verdict.sentence);
    assert!(verdict.sentence.contains(words), "{}", verdict.sentence);
    verdict
}

#[track_caller]
fn check(rule: Rule, table: &Table, outcome: RuleOutcome, words: &str) -> Explained {
    let verdict = judge(rule, table);
    assert_eq!(verdict.outcome, outcome, "{}", verdict.reason);
    assert!(verdict.reason.contains(words), "{}", verdict.reason);
    assert!(outcome == RuleOutcome::Pass || verdict.decision == Decision::Stop);
    verdict
}

/// The lines below the headline, as the reader sees them.
fn lines(verdict: &Explained) -> Vec<String> {
    let all = verdict.lines().into_iter().flat_map(|own| own.lines);
    all.map(|line| format!("{}: {}; {}", line.label, line.finding, line.figures)).collect()
}

#[track_caller]
fn close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= 1e-3 * expected.abs() + 1e-12, "{actual} != {expected}");
}

fn lift() -> Rule {
    Rule::lift(["a"], 0.1)
}

fn oracle() -> Rule {
    Rule::oracle(["a"], 0.15)
}

fn guard(verdict: &Explained, name: &str) -> GuardStatus {
    verdict.findings.iter().find(|finding| finding.name.name() == name).unwrap().status
}
