//! Ratios, and the rules `saving` and `better-or-cheaper`.

use super::*;

fn saving() -> Rule {
    Rule::saving(["a"], Measure::Cost)
}

fn either() -> Rule {
    let mut rule = saving();
    rule.kind = RuleKind::BetterOrCheaper;
    rule
}

/// Costs that vary by task and by run, with those of `b` multiplied by `factor`.
fn priced(scores: &Table, factor: f64) -> Table {
    edited(scores, |row| {
        let (task, arm) = (number(&row), usize::from(row.arm == "b"));
        let cost = (wobble(task, 9, 0) + 0.2 * wobble(task, arm, row.replicate)).exp();
        Some(row.cost(cost * [1.0, factor][arm]).seconds(30.0))
    })
}

#[test]
fn a_failed_run_can_make_its_arm_look_dearer_but_never_cheaper() {
    // The first task costs 20 and the others 1. Under `b` its run fails, having spent `partial`.
    let ratio = |partial: f64| {
        let scores =
            table(21, &["a", "b"], 1, |task, arm, _| ((task, arm) != (0, 1)).then_some(0.5));
        let costs = edited(&scores, |row| {
            let first = if row.arm == "b" { partial } else { 20.0 };
            let cost = if number(&row) == 0 { first } else { 1.0 };
            Some(row.cost(cost))
        });
        judge(saving(), &costs).comparisons[0].clone().ratios.cost.unwrap().estimate
    };
    close(ratio(1.0), 1.0);
    close(ratio(60.0), 2.0);
}

#[test]
fn a_ratio_is_of_totals_and_cost_per_solved_task_follows_the_scores() {
    let scores = table(40, &["a", "b"], 1, |t, arm, _| Some(f64::from(t < [10, 20][arm])));
    // `b` is cheaper on 39 tasks, and runs away on one.
    let cost = |row: &Row<'_>| {
        if row.arm == "a" {
            1.0
        } else if number(row) == 0 {
            20.5
        } else {
            0.5
        }
    };
    let verdict = judge(saving(), &edited(&scores, |row| Some(row.cost(cost(&row)))));
    let ratios = &verdict.comparisons[0].ratios;
    close(ratios.cost.as_ref().unwrap().estimate, 1.0);
    close(ratios.cost_per_solved.as_ref().unwrap().estimate, 0.5);
    assert_eq!((verdict.advice, &ratios.seconds), (Advice::Undecided, &None));
}

#[test]
fn a_saving_must_be_shown_and_lose_little() {
    advise(saving(), &priced(&level(100), 0.5), Advice::Adopt, "less a task");
    advise(
        saving(),
        &priced(&level(100), 1.0),
        Advice::NotWorthIt,
        "does not save the 15% asked for",
    );
    advise(saving(), &priced(&level(100), 0.87), Advice::Undecided, "which may be under the 15%");
    let few = advise(
        saving(),
        &priced(&level(20), 0.5),
        Advice::Undecided,
        "may lose more than the 10 points",
    );
    assert!(few.tasks_needed > Some(20) && few.cost_needed > Some(0.0));
    advise(saving(), &priced(&binary(100, 0, 40), 0.5), Advice::Harmful, "scores lower");
    let rarely_solved = table(200, &["a", "b"], 1, |t, arm, _| Some(f64::from(arm == 0 && t < 2)));
    advise(saving(), &priced(&rarely_solved, 0.1), Advice::Invalid, "solved nothing");
}

#[test]
fn partial_or_missing_costs_fund_nothing() {
    let full = priced(&level(100), 0.5);
    for gap in [None, Some(0.0)] {
        let partial =
            edited(&full, |r| Some(if (r.task, r.arm) == ("t007", "b") { r.cost(gap) } else { r }));
        advise(saving(), &partial, Advice::Invalid, "for 1 scored run");
        advise(either(), &partial, Advice::Undecided, "zero for 1 scored run, so");
    }
    advise(saving(), &level(100), Advice::Invalid, "no cost");
    advise(saving(), &priced(&level(100), 0.0), Advice::Adopt, "costs 100% less");
}

#[test]
fn a_saving_must_survive_lost_runs_having_been_dear() {
    let cost = |row: &Row<'_>| match (row.arm, number(row)) {
        (_, 0..4) => 50.0,
        ("a", _) => 1.0,
        _ => 0.2,
    };
    let full = edited(&level(400), |row| Some(row.cost(cost(&row))));
    advise(saving(), &full, Advice::Adopt, "");
    let gapped = edited(&full, |row| (row.arm == "a" || number(&row) < 394).then_some(row));
    advise(saving(), &gapped, Advice::Undecided, "depends on 6 runs");
}

#[test]
fn better_or_cheaper_passes_either_way_at_under_half_the_error_rate() {
    let better =
        advise(either(), &priced(&binary(60, 30, 10), 1.2), Advice::Adopt, "scores higher");
    close(Power::default().under(&better.rule).confidence, 0.96);
    advise(either(), &priced(&level(100), 0.5), Advice::Adopt, "scores about the same");
    advise(
        either(),
        &priced(&level(100), 1.3),
        Advice::NotWorthIt,
        "10 points asked for, and costs 29% more",
    );
    let perfect = table(100, &["a", "b"], 1, |_, _, _| Some(1.0));
    advise(either(), &priced(&perfect, 0.5), Advice::Adopt, "");
    advise(either(), &priced(&perfect, 1.3), Advice::NotWorthIt, "");
}

#[test]
fn better_or_cheaper_is_invalid_only_if_neither_half_has_an_answer() {
    let dear =
        edited(&binary(12, 12, 0), |r| Some(if r.arm == "b" { r.tokens(2000.0) } else { r }));
    advise(
        either(),
        &priced(&dear, 0.5),
        Advice::Undecided,
        "1.5 times the tokens, but `a` scores only",
    );
    advise(either(), &binary(3, 3, 0), Advice::Undecided, "settle it");
    advise(either(), &table(100, &["a", "b"], 1, |_, _, _| Some(1.0)), Advice::Invalid, "no cost");
}

#[test]
fn an_interval_that_says_nothing_is_not_shown() {
    let scores = edited(&level(2), |row| {
        Some(row.cost(if (number(&row) == 0) == (row.arm == "a") { 1.0 } else { 9.0 }))
    });
    let verdict = advise(saving(), &scores, Advice::Undecided, "");
    assert_eq!(lines(&verdict)[1], "Cost: too uncertain to say; $5.00 against $5.00");
}

#[test]
fn a_clear_saving_stops_early() {
    for mut rule in [saving(), either()] {
        (rule.sequential, rule.draws) = (true, 500);
        let at =
            |factor| rule.judging(&priced(&level(100), factor)).planned(400, 1).verdict().unwrap();
        let (clear, near) = (at(0.5), at(0.85));
        assert!(clear.sequential.unwrap().settled && clear.advice == Advice::Adopt);
        assert!(!near.sequential.unwrap().settled, "{:?}", near.reasons);
    }
}

#[test]
fn wording_names_the_agent_and_the_work() {
    let wording = Wording::default()
        .subject("Claude Code")
        .arm("b", "AGENTS.md")
        .arm("a", "")
        .success("Bugs fixed", "fixes", "bugs");
    let scores = edited(&level(100), |row| Some(row.cost(if row.arm == "a" { 1.0 } else { 0.79 })));
    let verdict = Explained::new(saving().judge(&scores).unwrap(), &wording);
    assert_eq!(
        verdict.headline(),
        "ADOPT: With AGENTS.md, Claude Code costs 21% less a task and fixes about as many bugs."
    );
    let said = [
        "Bugs fixed: no change shown; 50% against 50% (−3 to +3 points)",
        "Cost: 21% less a task; $0.79 against $1.00 (21% to 21% less)",
    ];
    assert_eq!(
        (lines(&verdict), &*verdict.next_step),
        (said.map(String::from).into(), "adopt AGENTS.md.")
    );
}

#[test]
fn the_new_settings_stay_out_of_a_rule_that_lacks_them() {
    let stored = serde_json::to_value(lift().resolve(&["a", "b"]).unwrap()).unwrap();
    assert_eq!(stored.as_object().unwrap().len(), 15);
    let mut rule = lift();
    rule.margin = Some(0.1);
    assert!(matches!(rule.judge(&level(2)), Err(Error::Setting { name: "margin", .. })));
}

#[test]
fn a_large_ratio_is_given_as_a_multiple() {
    let words = "costs 11.9 times as much a task";
    advise(saving(), &priced(&level(100), 12.0), Advice::NotWorthIt, words);
}

#[test]
fn an_arm_that_is_shown_to_score_lower_is_harmful_whatever_it_saves() {
    // The loss of 0.06 is inside the margin.
    let scores = table(400, &["a", "b"], 1, |t, arm, _| Some(f64::from(t % 50 < [10, 7][arm])));
    for rule in [saving(), either()] {
        advise(rule, &priced(&scores, 0.1), Advice::Harmful, "scores lower");
    }
}

#[test]
fn a_saving_that_may_come_from_giving_up_is_not_adopted() {
    // `b` solves 16 tasks where `a` solves 20. No loss is shown, and one of the margin is ruled out.
    let scores =
        table(150, &["a", "b"], 1, |t, arm, _| Some(f64::from([0..20, 6..22][arm].contains(&t))));
    for rule in [saving(), either()] {
        let verdict = advise(rule.clone(), &priced(&scores, 0.8), Advice::Undecided, "giving up");
        assert!(matches!(verdict.reasons[..], [Reason::Unmet(Condition::SavingPerSolved, _)]));
        advise(rule, &priced(&scores, 0.2), Advice::Adopt, "less a task");
    }
}
