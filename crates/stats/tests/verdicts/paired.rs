//! The `lift` rule and its paired comparisons.

use super::*;

#[test]
fn binary_scores_get_the_exact_mcnemar_test() {
    for (wins, losses, p) in [(30, 1, 2.98e-8), (12, 0, 0.000_488_3), (5, 5, 1.0)] {
        let c = judge(lift(), &binary(50, wins, losses)).comparisons[0].clone();
        assert_eq!((c.test, c.ties), (Test::Mcnemar, (50 - wins - losses) as usize));
        close(c.p, p);
    }
}

#[test]
fn lift_passes_fails_or_says_how_many_tasks_it_needs() {
    let pass = check(lift(), &binary(50, 20, 2), RuleOutcome::Pass, "scores higher");
    assert_eq!((pass.decision, pass.tasks_needed), (Decision::Fund, None));
    check(lift(), &binary(50, 2, 20), RuleOutcome::Fail, "scores lower");
    check(lift(), &binary(100, 8, 0), RuleOutcome::Inconclusive, "perhaps by under the 10 points");
    let open = check(lift(), &binary(10, 3, 1), RuleOutcome::Inconclusive, "may or may not gain");
    let needed = open.tasks_needed.unwrap() as u32;
    check(lift(), &binary(needed, needed * 3 / 10, needed / 10), RuleOutcome::Pass, "");
}

#[test]
fn a_band_or_the_cost_outranks_a_pass() {
    let mut banded = lift();
    banded.band = Some([0.3, 0.4]);
    check(banded, &binary(50, 20, 2), RuleOutcome::Inconclusive, "registered band");
    let dear = edited(&binary(50, 20, 2), |r| Some(if r.arm == "b" { r.tokens(160.0) } else { r }));
    check(lift(), &dear, RuleOutcome::Fail, "needs more than the limit of 1.5 times the tokens");
}

#[test]
fn a_candidate_must_beat_every_default_and_onlookers_decide_nothing() {
    let scores = table(60, &["a", "b", "c"], 1, |t, arm, _| Some(f64::from(arm > 0 && t < 30)));
    check(Rule::lift(["a", "c"], 0.1), &scores, RuleOutcome::Fail, "Against `c`");
    let mut rule = Rule::lift(["b"], 0.1);
    rule.candidates = vec!["a".into()];
    assert_eq!(check(rule, &scores, RuleOutcome::Fail, "`a`").comparisons.len(), 2);
}

#[test]
fn several_candidates_share_the_error_rate() {
    let scores = table(40, &["a", "b", "c"], 1, |t, arm, _| Some(f64::from(t < 9 * arm as u32)));
    let verdict = check(lift(), &scores, RuleOutcome::Pass, "`c`");
    let c = &verdict.comparisons[1];
    close(verdict.level(), 0.95);
    close(c.p_holm, 2.0 * c.p);
}

#[test]
fn a_gain_confined_to_one_repository_is_not_funded() {
    let scores = binary(60, 10, 0);
    check(lift(), &scores, RuleOutcome::Pass, "");
    let repo =
        |task: &str| ["r0", "r1", "r2", "r3", "r4", "r5"][usize::from(task.as_bytes()[2] - b'0')];
    let clustered = edited(&scores, |row| Some(row.repo(repo(row.task))));
    let verdict = check(lift(), &clustered, RuleOutcome::Inconclusive, "may or may not gain");
    let c = &verdict.comparisons[0];
    assert_eq!((c.clusters, c.p_clustered), (Some(6), Some(1.0)));
}

#[test]
fn a_few_ties_do_not_rule_out_a_gain() {
    check(lift(), &level(9), RuleOutcome::Inconclusive, "may or may not gain");
    // A gain on one task in ten would leave 22 ties 10% of the time.
    let tied = check(lift(), &level(22), RuleOutcome::Inconclusive, "may or may not gain");
    close(tied.comparisons[0].high.unwrap(), 0.1544);
    check(lift(), &level(100), RuleOutcome::Fail, "does not gain");
}

#[test]
fn a_third_arm_does_not_change_an_interval() {
    let score = |t, arm, r| Some(0.5 + [0.1, 0.1, 0.5][arm] * wobble(t, arm, r));
    let low = |arms: &[&str]| judge(lift(), &table(12, arms, 1, score)).comparisons[0].low;
    assert_eq!(low(&["a", "b"]), low(&["a", "b", "c"]));
}

#[test]
fn a_router_is_built_only_if_no_one_arm_does_nearly_as_well() {
    let better_on = |tasks: u32| {
        table(40, &["a", "b"], 3, |task, arm, _| {
            Some(if (task < tasks) == (arm == 1) { 0.8 } else { 0.2 })
        })
    };
    advise(oracle(), &better_on(20), Advice::Adopt, "; build it.");
    advise(oracle(), &better_on(36), Advice::Adopt, "`b` alone gains 48 points, so add it");
}

#[test]
fn a_ceiling_and_a_needless_router_are_noted() {
    let perfect = table(4, &["a", "b"], 2, |_, arm, _| Some(0.9 + 0.1 * arm as f64));
    let notes = judge(oracle(), &perfect).notes.join(" ");
    assert!(notes.contains("too near the top") && notes.contains("needs no router"), "{notes}");
}

#[test]
fn the_token_limit_is_decided_on_its_interval() {
    // One task in six takes four times the tokens, so the ratio is about 1.5 times `factor`.
    let with = |factor: f64| {
        let scores = edited(&binary(60, 26, 2), |row| {
            let runaway = if number(&row).is_multiple_of(6) { 4.0 } else { 1.0 };
            Some(if row.arm == "b" { row.tokens(100.0 * runaway * factor) } else { row })
        });
        judge(lift(), &scores).reasons.clone()
    };
    let unmet = |shortfall| [Reason::Unmet(Condition::TokenLimit, shortfall)];
    assert_eq!(with(0.7), [Reason::Better]);
    assert_eq!(with(0.95), unmet(Shortfall::MayBeChance));
    assert_eq!(with(1.05), unmet(Shortfall::EstimateShort));
    assert_eq!(with(1.5), unmet(Shortfall::RuledOut));
}

#[test]
fn a_bar_is_ruled_out_on_one_side_and_a_gain_is_shown_at_half_the_rate() {
    // The plain 95% interval reaches the bar, and the one that decides does not.
    let verdict = advise(lift(), &binary(60, 4, 3), Advice::NotWorthIt, "does not gain");
    assert!(verdict.comparisons[0].high > Some(0.1));
    for wins in 5..16 {
        let verdict = judge(lift(), &binary(60, wins, 3));
        let c = &verdict.comparisons[0];
        assert_eq!(c.deciding.unwrap().low > 0.0, c.low > Some(0.0), "{c:?}");
        assert_eq!(c.deciding.unwrap().low > 0.0, verdict.advice == Advice::Adopt, "{c:?}");
    }
}

#[test]
fn six_tasks_that_all_go_one_way_are_enough() {
    advise(lift(), &binary(6, 6, 0), Advice::Adopt, "scores higher");
    // Uneven tokens leave the limit open, and the sentence says what is shown nonetheless.
    let uneven = edited(&binary(6, 6, 0), |row| {
        Some(row.tokens(100.0 + 40.0 * wobble(number(&row), usize::from(row.arm == "b"), 0)))
    });
    advise(lift(), &uneven, Advice::Undecided, "scores higher, but may need more than the limit");
}
