//! A few tasks that are taken as fixed.

use super::*;

fn fixed(mut rule: Rule) -> Rule {
    rule.scope = Scope::TheseTasks;
    rule
}

/// Five tasks of very different lengths. `b` takes a third of the time on one, and as long on the rest.
fn timed(replicates: u32) -> Table {
    let scores = table(5, &["a", "b"], replicates, |t, _, r| Some(f64::from((t + r) % 10 > 0)));
    edited(&scores, |row| {
        let (task, arm) = (number(&row), usize::from(row.arm == "b"));
        let usual = if task == 0 { [600.0, 200.0][arm] } else { 100.0 };
        Some(row.seconds(usual * (1.0 + 0.1 * wobble(task, arm, row.replicate))))
    })
}

#[test]
fn fixed_tasks_show_what_a_sample_of_five_cannot() {
    let rule = Rule::saving(["a"], Measure::Seconds);
    let sampled = advise(rule.clone(), &timed(30), Advice::Undecided, "");
    let alone = advise(fixed(rule), &timed(30), Advice::Adopt, "holds for these 5 tasks only");
    let time = alone.comparisons[0].ratios.seconds.clone().unwrap();
    assert!(time.low > Some(0.57) && time.high < Some(0.63) && time.tasks == 5, "{time:?}");
    assert_eq!(sampled.on_these_tasks, alone.comparisons);
    assert!(alone.on_these_tasks.is_empty() && judge(lift(), &timed(2)).on_these_tasks.is_empty());
}

#[test]
fn the_error_is_that_of_the_replicates_within_each_task() {
    // Each cell has variance 0.0025 × 100/99, whatever its task's mean and difference.
    let score = |t, arm, r| Some(f64::from(t) * [0.1, 0.2][arm] + 0.1 * f64::from(r % 2));
    let scores = table(4, &["a", "b"], 100, score);
    let error = judge(fixed(lift()), &scores).comparisons[0].standard_error.unwrap();
    // The allowance for unseen swings adds a little.
    let stratified = (8.0 * 0.0025 / 99.0_f64).sqrt() / 4.0;
    assert!((stratified..1.02 * stratified).contains(&error), "{error} against {stratified}");
}

#[test]
fn fixed_tasks_ask_for_replicates_and_never_for_tasks() {
    let once =
        advise(fixed(lift()), &binary(30, 20, 0), Advice::Undecided, "every task two scored runs");
    assert_eq!((&once.reasons[..], once.tasks_needed), (&[Reason::NoInterval][..], None));
    let score = |t, arm, r| Some(f64::from(wobble(t, arm, r) > [0.2, -0.2][arm]));
    let few = judge(fixed(lift()), &table(5, &["a", "b"], 3, score));
    assert!(few.replicates_needed > Some(3) && few.tasks_needed.is_none(), "{}", few.sentence);
    assert!(matches!(fixed(oracle()).judge(&level(5)), Err(Error::Setting { name: "scope", .. })));
}
