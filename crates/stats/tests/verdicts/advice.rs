//! The five words of advice, and their sentences.

use super::*;

#[test]
fn each_advice_gives_its_figure_and_the_next_step() {
    let adopt = advise(lift(), &binary(50, 20, 2), Advice::Adopt, "; adopt `b`.");
    assert_eq!(adopt.headline(), "ADOPT: Against `a`, `b` scores higher.");
    assert!(lines(&adopt)[0].starts_with("Success: 36 points higher; 40% against 4% (+2"));
    let level =
        advise(lift(), &level(100), Advice::NotWorthIt, "does not gain the 10 points asked for");
    assert_eq!(lines(&level)[0], "Success: no change shown; 50% against 50% (−3 to +3 points)");
    advise(lift(), &binary(50, 2, 20), Advice::Harmful, "scores lower; drop or rework `b`.");
    advise(lift(), &binary(30, 9, 3), Advice::Undecided, "tasks in all would settle it.");
    let failed = table(5, &["a", "b"], 1, |_, _, _| None);
    advise(lift(), &failed, Advice::Invalid, "10 of 10 runs failed");
    let mut lenient = lift();
    lenient.failure_limit = 1.0;
    advise(lenient, &failed, Advice::Invalid, "No run has a score");
}

#[test]
fn an_undecided_verdict_prices_the_tasks_that_it_needs() {
    let priced = edited(&binary(30, 9, 3), |row| Some(row.cost(0.25)));
    let verdict = advise(lift(), &priced, Advice::Undecided, "settle it, for about $");
    close(verdict.cost_needed.unwrap(), 0.5 * (verdict.tasks_needed.unwrap() - 30) as f64);
}

#[test]
fn the_floor_and_the_ceiling_are_invalid_unless_there_is_harm() {
    for rule in [lift(), oracle(), Rule::saving(["a"], Measure::Tokens)] {
        let verdict = advise(rule, &binary(100, 0, 0), Advice::Invalid, "Every score is 0");
        assert_eq!(verdict.outcome, RuleOutcome::Inconclusive);
    }
    let solved =
        |by: [u32; 2]| table(100, &["a", "b"], 1, |t, arm, _| Some(f64::from(t < by[arm])));
    advise(lift(), &solved([95, 100]), Advice::Invalid, "`a` already scores 95%");
    advise(oracle(), &solved([95, 100]), Advice::Invalid, "harder tasks");
    advise(lift(), &solved([95, 60]), Advice::Harmful, "scores lower");
    // The highest score seen is no ceiling, where nobody has said what the scale is.
    let unbounded = table(60, &["a", "b"], 1, |t, _, _| Some(f64::from(50 + t % 8)));
    advise(Rule::lift(["a"], 10.0), &unbounded, Advice::NotWorthIt, "");
}

#[test]
fn a_router_gets_advice_too() {
    let specialists = |replicates| {
        table(12, &["a", "b"], replicates, |t, a, _| Some(f64::from(t as usize % 2 == a)))
    };
    advise(oracle(), &specialists(3), Advice::Adopt, "a router over the arms scores higher");
    advise(oracle(), &specialists(1), Advice::Undecided, "run three replicates");
    advise(oracle(), &level(12), Advice::NotWorthIt, "do not build the router");
}

#[test]
fn none_takes_the_headline_only_when_it_is_named_or_alone() {
    let score = |t, arm, _| Some(f64::from(t < [10, 12, 35][arm]));
    let scores = table(40, &["a", "b", "none"], 1, score);
    let verdict = judge(lift(), &scores);
    assert_eq!((verdict.candidate.as_deref(), verdict.comparisons.len()), (Some("b"), 2));
    assert_eq!(
        verdict.deciding().unwrap().deciding,
        judge(lift(), &table(40, &["a", "b"], 1, score)).comparisons[0].deciding
    );
    let mut named = lift();
    named.candidates = vec!["b".into(), "none".into()];
    advise(named, &scores, Advice::Adopt, "adopt `none`");
    advise(
        lift(),
        &edited(&scores, |row| (row.arm != "b").then_some(row)),
        Advice::Adopt,
        "`none`",
    );
}

#[test]
fn the_word_agrees_with_the_interval_that_decides() {
    let scores = table(40, &["a", "b", "c"], 1, |t, arm, _| Some(f64::from(t < [10, 15, 10][arm])));
    let verdict = judge(lift(), &scores);
    let c = verdict.deciding().unwrap();
    assert!(c.low.unwrap() > 0.0 && c.deciding.unwrap().low <= 0.0, "{c:?}");
    assert_eq!(c.change, Change::Unclear);
    close(verdict.level(), 0.95);
}

#[test]
fn overruling_keeps_every_field_in_step() {
    let mut verdict = judge(lift(), &binary(50, 20, 2));
    verdict.overrule(Reason::Invalidated, "The notes never arrived.", "check the agent's settings");
    assert_eq!(verdict.sentence, "The notes never arrived; check the agent's settings.");
    assert!(lines(&verdict)[0].starts_with("Success: not judged"));
    assert_eq!((verdict.outcome, verdict.decision), (RuleOutcome::Inconclusive, Decision::Stop));
    verdict.overrule(Reason::Unfinished, "Half the runs are in", "finish them");
    assert_eq!((verdict.advice, &*verdict.next_step), (Advice::Undecided, "finish them."));
    assert!(!verdict.is_not_harmful(), "a check that did not finish does not pass");
}

#[test]
fn an_arm_with_few_of_the_tasks_is_no_candidate() {
    let scores = table(40, &["a", "b"], 1, |t, arm, _| Some(f64::from(t % 5 < [4, 1][arm])));
    let misspelt = edited(&scores, |mut row| {
        row.arm = if row.arm == "b" && number(&row) < 2 { "b2" } else { row.arm };
        Some(row)
    });
    let verdict = advise(lift(), &misspelt, Advice::Harmful, "`b` scores lower");
    assert_eq!((verdict.tasks, &verdict.caveats[0]), (38, &Caveat::StrayArm("b2".into(), 2)));
    close(verdict.level(), 0.9);
    assert_eq!(judge(oracle(), &misspelt).gate.as_ref().unwrap().picks.len(), 38);
    // Named, it is judged, but its two tasks do not say what the default scores.
    let mut named = lift();
    named.candidates = vec!["b2".into()];
    advise(named, &misspelt, Advice::Undecided, "without a first-attempt score");
}

#[test]
fn the_best_candidate_leads_on_score_and_then_on_cost() {
    let leader = |kind, solved: [u32; 4], costs: [f64; 4]| {
        let arms = ["a", "b", "c", "d"];
        let scores = table(200, &arms, 1, |t, arm, _| Some(f64::from(t < solved[arm])));
        let cost = |row: &Row<'_>| costs[arms.iter().position(|arm| *arm == row.arm).unwrap()];
        let mut rule = lift();
        rule.kind = kind;
        judge(rule, &edited(&scores, |row| Some(row.cost(cost(&row))))).candidate.clone().unwrap()
    };
    for kind in [RuleKind::Lift, RuleKind::BetterOrCheaper] {
        assert_eq!(leader(kind, [100, 150, 150, 150], [1.0, 1.4, 0.9, 1.2]), "c");
        assert_eq!(leader(kind, [100, 150, 150, 170], [1.0, 1.4, 0.9, 1.2]), "d");
        assert_eq!(leader(kind, [100; 4], [1.0, 1.4, 1.1, 1.2]), "c");
    }
    for kind in [RuleKind::Saving, RuleKind::BetterOrCheaper] {
        // One more solved task is no gain to set against a saving.
        assert_eq!(leader(kind, [100, 101, 100, 100], [1.0, 0.7, 0.3, 0.5]), "c");
        assert_eq!(leader(kind, [100, 150, 100, 100], [1.0, 0.7, 0.3, 0.5]), "b");
    }
}

#[test]
fn a_harmful_candidate_is_named_whichever_one_leads() {
    for (solved, advice) in [(24, Advice::Undecided), (40, Advice::Adopt)] {
        let scores =
            table(40, &["a", "b", "c"], 1, |t, arm, _| Some(f64::from(t < [20, 0, solved][arm])));
        let verdict = advise(lift(), &scores, advice, "`c`");
        assert_eq!(verdict.harmful, ["b"]);
        assert!(!verdict.is_not_harmful());
        assert!(verdict.other_harms()[0].starts_with("`b` is harmful: it scores lower than `a`"));
        assert!(judge(oracle(), &scores).harmful.is_empty());
    }
    let alone = judge(lift(), &binary(50, 2, 20));
    assert_eq!((alone.harmful.len(), alone.other_harms().len()), (1, 0));
}

#[test]
fn money_over_the_cost_limit_is_a_caveat_and_decides_nothing() {
    let priced = |scores: &Table, price: f64| {
        edited(scores, |row| Some(row.cost(if row.arm == "b" { price } else { 1.0 })))
    };
    let gain = binary(50, 20, 2);
    assert_eq!(
        advise(lift(), &priced(&gain, 100.0), Advice::Adopt, "").caveats(),
        [
            "`b` costs 100.00 times as much money as `a`. The limit of 1.5 times is on tokens, not money."
        ]
    );
    assert!(judge(lift(), &priced(&gain, 1.5)).caveats().is_empty());
    let specialists = table(12, &["a", "b"], 3, |t, a, _| Some(f64::from(t as usize % 2 == a)));
    let router = advise(oracle(), &priced(&specialists, 9.0), Advice::Adopt, "");
    assert!(router.caveats()[0].starts_with("The oracle costs 5.00 times as much money as `a`."));
}
