//! Findings on the notes' rules, and what they do to the advice and to stopping.

use ctxlab_stats::CheckFinding::{FollowedAnyway, Ignored, Needed, Unclear};
use ctxlab_stats::{
    Advice, CheckFinding, CheckInfo, CheckRuns, Reason, Row, Rule, Scope, Table, Verdict,
};

const ARMS: [&str; 2] = ["notes", "none"];

fn ids(tasks: usize) -> Vec<String> {
    (0..tasks).map(|task| format!("{task:03}")).collect()
}

/// A check that the first so many tasks follow, with the notes and without.
fn check(ids: &[String], followed: [usize; 2]) -> CheckRuns<'_> {
    let arm = |(arm, followed): (&'static str, usize)| {
        (0..).zip(ids).map(move |(n, id)| Row::new(id, arm, 1, Some(f64::from(n < followed))))
    };
    CheckRuns { runs: ARMS.into_iter().zip(followed).flat_map(arm).collect(), ..Default::default() }
}

/// The verdict where both arms solve the same tasks, and the notes take ten times the tokens.
fn judge(rule: &Rule, ids: &[String], planned: usize, checks: &[CheckRuns<'_>]) -> Verdict {
    let runs = check(ids, [ids.len() / 2; 2]).runs.into_iter();
    let rows = runs.map(|row| row.tokens(if row.arm == "notes" { 1000.0 } else { 100.0 }));
    let table = Table::from_rows(rows).unwrap();
    rule.judging(&table).planned(planned, 1).checks(checks, &["notes"]).verdict().unwrap()
}

fn rule(sequential: bool) -> Rule {
    let mut rule = Rule::lift(["none"], 0.1);
    (rule.sequential, rule.draws) = (sequential, 500);
    rule
}

fn findings(verdict: &Verdict) -> Vec<CheckFinding> {
    verdict.checks.iter().map(|check| check.finding).collect()
}

#[test]
fn sixteen_tasks_settle_three_clear_checks_and_a_needed_rule_keeps_the_notes() {
    let ids = ids(16);
    let checks = [[16, 16], [1, 1], [15, 3]].map(|followed| check(&ids, followed));
    for sequential in [false, true] {
        let verdict = judge(&rule(sequential), &ids, 16, &checks);
        assert_eq!(findings(&verdict), [FollowedAnyway, Ignored, Needed]);
        assert_eq!((verdict.advice, &verdict.reasons[0]), (Advice::Undecided, &Reason::NeededRule));
        assert_eq!(verdict.checks[2].followed.values().collect::<Vec<_>>(), [&0.1875, &0.9375]);
    }
    assert_eq!(judge(&rule(false), &ids, 16, &checks[..2]).advice, Advice::NotWorthIt);
}

#[test]
fn dropping_notes_that_are_the_default_is_not_adopted_either() {
    let (ids, mut rule) = (ids(60), Rule::saving(["notes"], ctxlab_stats::Measure::Tokens));
    rule.draws = 500;
    assert_eq!(judge(&rule, &ids, 60, &[check(&ids, [60, 60])]).advice, Advice::Adopt);
    assert_eq!(judge(&rule, &ids, 60, &[check(&ids, [60, 0])]).advice, Advice::Undecided);
}

#[test]
fn shorter_notes_that_lose_a_needed_rule_are_not_adopted() {
    let (ids, mut rule) = (ids(60), Rule::saving(["notes"], ctxlab_stats::Measure::Tokens));
    rule.draws = 500;
    let runs = check(&ids, [30; 2]).runs.into_iter();
    let rows = runs.map(|row| row.tokens(if row.arm == "notes" { 1000.0 } else { 100.0 }));
    let table = Table::from_rows(rows).unwrap();
    for (followed, advice) in [([60, 0], Advice::Undecided), ([0, 60], Advice::Adopt)] {
        let checks = [check(&ids, followed)];
        let verdict = rule.judging(&table).checks(&checks, &ARMS).verdict().unwrap();
        assert_eq!((verdict.advice, findings(&verdict)[0]), (advice, Needed));
        assert_eq!(verdict.is_not_harmful(), advice == Advice::Adopt);
    }
}

#[test]
fn checks_share_the_error_rate_and_one_added_afterwards_takes_none_from_the_planned() {
    let ids = ids(16);
    // Six wins and no loss have a p-value of 1/64.
    let (close, mut idle) = (check(&ids, [14, 8]), CheckRuns::default());
    let judged = |checks: &[CheckRuns<'_>]| findings(&judge(&rule(false), &ids, 16, checks));
    assert_eq!(judged(&[close.clone(), idle.clone()]), [Unclear, Unclear]);
    idle.info = CheckInfo { added_afterwards: true, ..CheckInfo::default() };
    assert_eq!(judged(&[close.clone(), idle.clone()]), [Needed, Unclear]);
    assert_eq!(judged(&[CheckRuns { info: idle.info.clone(), ..close }, idle]), [Unclear; 2]);
}

#[test]
fn a_missing_run_counts_against_the_finding() {
    let ids = ids(16);
    let mut lost = check(&ids, [16, 10]);
    lost.runs[31].score = None;
    assert_eq!(findings(&judge(&rule(false), &ids, 16, &[lost])), [Unclear]);
}

#[test]
fn a_sequential_plan_goes_on_for_a_finding_within_reach_and_for_no_other() {
    let is_settled = |tasks: usize, followed: [usize; 2]| {
        let ids = ids(tasks);
        let verdict = judge(&rule(true), &ids, 60, &[check(&ids, followed)]);
        (verdict.sequential.as_ref().unwrap().settled, findings(&verdict)[0])
    };
    assert_eq!(is_settled(15, [15, 0]), (true, Needed));
    assert_eq!(is_settled(15, [9, 8]), (true, Unclear));
    assert_eq!(is_settled(15, [15, 10]), (false, Unclear));
    assert_eq!(is_settled(15, [15, 15]), (false, Unclear));
    assert_eq!(is_settled(23, [23, 23]), (true, FollowedAnyway));
    assert_eq!(is_settled(20, [20, 0]), (false, Unclear), "this is no look");
}

#[test]
fn ten_tasks_keep_their_finding_when_the_money_ends_but_not_in_an_invalid_experiment() {
    let ids = ids(10);
    let mut verdict = judge(&rule(true), &ids, 60, &[check(&ids, [10, 0])]);
    verdict.overrule(Reason::Unfinished);
    assert_eq!(findings(&verdict), [Needed]);
    verdict.overrule(Reason::Invalidated);
    assert_eq!(findings(&verdict), [Unclear]);
}

#[test]
fn replicates_are_the_sample_only_for_these_tasks() {
    let (ids, mut rule) = (ids(2), rule(false));
    let pair = |n| ARMS.map(|arm| Row::new("000", arm, n, Some(f64::from(arm == "notes"))));
    let repeated = CheckRuns { runs: (1..=20).flat_map(pair).collect(), ..CheckRuns::default() };
    assert_eq!(findings(&judge(&rule, &ids, 2, std::slice::from_ref(&repeated))), [Unclear]);
    rule.scope = Scope::TheseTasks;
    assert_eq!(findings(&judge(&rule, &ids, 2, &[repeated])), [Needed]);
}
