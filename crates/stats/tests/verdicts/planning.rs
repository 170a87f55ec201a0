//! Power and the sequential rule.

use super::*;

#[test]
fn power_matches_the_paired_t_test() {
    // The exact noncentral t gives 34 pairs for half a deviation, and 199 for a fifth.
    assert_eq!(Power::assume(1.0).tasks_for(0.5), Ok(34));
    assert_eq!(Power::assume(1.0).tasks_for(0.2), Ok(199));
    assert!(Power::assume(1.0).smallest_effect(34).unwrap() < 0.5);
    assert!(Power::assume(1.0).smallest_effect(1).is_err());
    assert!(Power::assume(1.0).tasks_for(1e-12).is_err());
}

#[test]
fn a_noisy_pilot_rewards_replicates() {
    let pilot = table(60, &["a", "b"], 3, |t, a, r| Some(0.5 + 0.4 * wobble(t, a, r)));
    let mut power = Power::from_pilot(&judge(lift(), &pilot)).unwrap();
    assert_eq!(power.replicates, 3);
    let with_three = power.tasks_for(0.05).unwrap();
    power.replicates = 1;
    assert!(power.tasks_for(0.05).unwrap() > with_three * 3 / 2);
}

#[test]
fn the_sequential_rule_settles_only_clear_cases_at_its_looks() {
    let mut rule = lift();
    assert_eq!(rule.looks(80), [80]);
    (rule.sequential, rule.draws) = (true, 1000);
    assert_eq!((rule.looks(80), rule.looks(20)), (vec![20, 30, 40, 60, 80], vec![15, 20]));
    let settled = |table: Table, repos| {
        rule.judging(&table).planned(80, repos).verdict().unwrap().sequential.unwrap().settled
    };
    assert!(settled(binary(20, 15, 0), 1) && settled(binary(20, 0, 12), 1));
    assert!(settled(binary(80, 8, 1), 1));
    assert!(!settled(binary(21, 15, 0), 1), "between looks");
    assert!(!settled(binary(20, 15, 0), 10), "the plan's other repositories are unseen");
    assert!(!settled(binary(20, 6, 0), 1));
    check(lift(), &binary(20, 6, 0), RuleOutcome::Pass, "");
}

#[test]
fn each_extension_halves_the_error_rate_and_looks_only_ahead() {
    let scores = binary(80, 20, 5);
    close(judge(lift().extended(20), &scores).level(), 0.975);
    close(judge(lift().extended(20).extended(40), &scores).level(), 0.9875);
    let mut rule = lift().extended(30);
    rule.sequential = true;
    assert_eq!(rule.looks(80), [40, 60, 80]);
}

#[test]
fn a_budget_buys_tasks_until_they_run_out_and_then_replicates() {
    let noisy = table(60, &["a", "b"], 3, |t, a, r| Some(0.5 + 0.4 * wobble(t, a, r)));
    let scores = edited(&noisy, |row| Some(row.cost(0.25)));
    let mut pilot = Pilot::of(&judge(lift(), &scores), &scores).unwrap();
    let best =
        |pilot: &Pilot| pilot.splits(100.0).map(|splits| (splits[0].tasks, splits[0].replicates));
    assert_eq!(best(&pilot), Ok((200, 1)));
    pilot.most_tasks = Some(50);
    assert_eq!(best(&pilot), Ok((50, 4)));
    (pilot.most_tasks, pilot.task_cost) = (None, 2.0);
    assert!(best(&pilot).unwrap().1 > 2);
    assert!(pilot.splits(1.0).is_err());
    assert!(Pilot::of(&judge(lift(), &noisy), &noisy).unwrap().splits(100.0).is_err());
}
