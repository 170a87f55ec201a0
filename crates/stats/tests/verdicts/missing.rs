//! No conclusion rests on runs that failed, are absent or were retried.

use super::*;

/// Each arm solves 26 of 60 tasks. `lose` is what happens to the nine runs where `b` alone fails.
fn equal_arms(lose: fn(Row<'_>) -> Option<Row<'_>>) -> Table {
    let solved = [9..35, 0..26];
    let full = table(60, &["a", "b"], 1, |t, arm, _| Some(f64::from(solved[arm].contains(&t))));
    edited(&full, |row| {
        if row.arm == "b" && (26..35).contains(&number(&row)) { lose(row) } else { Some(row) }
    })
}

fn scored(mut row: Row<'_>, score: Option<f64>) -> Row<'_> {
    row.score = score;
    row
}

#[test]
fn lost_runs_neither_fund_nor_condemn() {
    for scores in [
        equal_arms(|row| Some(scored(row, None))),
        equal_arms(|_| None),
        equal_arms(|row| Some(scored(row, Some(1.0)).retried(true))),
    ] {
        let verdict = advise(lift(), &scores, Advice::Undecided, "depends on 9 runs");
        let c = verdict.deciding().unwrap();
        assert!(c.low.unwrap() > 0.0 && c.deciding.unwrap().low < 0.0);
        assert_eq!((c.missing, c.change), (9, Change::Unclear));
        close(c.failure_bounds.unwrap().low, 0.0);
        assert_eq!(guard(&verdict, "failed-runs"), GuardStatus::Fired);
        advise(Rule::lift(["b"], 0.1), &scores, Advice::Undecided, "depends on 9 runs");
    }
}

#[test]
fn a_large_gain_survives_a_few_lost_runs() {
    let scores =
        edited(&binary(50, 25, 0), |row| (row.arm == "a" || number(&row) < 48).then_some(row));
    assert_eq!(advise(lift(), &scores, Advice::Adopt, "").failures.arms["b"].absent, 2);
}

#[test]
fn the_estimate_must_clear_the_bar_in_the_worst_case_too() {
    let scores =
        edited(&binary(400, 44, 0), |row| (row.arm == "b" || number(&row) < 390).then_some(row));
    let verdict = advise(lift(), &scores, Advice::Undecided, "depends on 10 runs");
    assert!(verdict.deciding().unwrap().deciding.unwrap().low > 0.0);
}

#[test]
fn fewer_replicates_throughout_are_a_design_and_not_a_loss() {
    let full = table(20, &["a", "b"], 3, |t, arm, _| Some(f64::from(t < [4, 16][arm])));
    let missing = |keep: fn(&Row<'_>) -> bool| {
        let scores = edited(&full, |row| (row.arm == "a" || keep(&row)).then_some(row));
        judge(lift(), &scores).comparisons[0].missing
    };
    assert_eq!(missing(|row| row.replicate == 0), 0);
    assert_eq!(missing(|row| row.replicate < 2), 0);
    assert_eq!(missing(|row| row.replicate == 0 || number(row) > 0), 2);
    assert_eq!(missing(|row| row.replicate == number(row) % 3), 40);
}

#[test]
fn a_router_is_not_funded_or_refused_on_lost_runs() {
    // `b` is better on 5 tasks of 40, which is just under the bar.
    let full =
        table(40, &["a", "b"], 3, |t, arm, _| Some(f64::from(t >= 20 || (arm == 1 && t < 5))));
    advise(oracle(), &full, Advice::NotWorthIt, "");
    let gapped = edited(&full, |row| (row.arm == "b" || number(&row) < 28).then_some(row));
    advise(oracle(), &gapped, Advice::Undecided, "depends on runs without");
    let gapped = edited(&full, |row| (row.arm == "b" || number(&row) < 38).then_some(row));
    advise(oracle(), &gapped, Advice::Undecided, "depends on runs without");
}
