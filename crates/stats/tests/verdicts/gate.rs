//! The oracle gate.

use super::*;

fn specialists(replicates: u32) -> Table {
    table(12, &["a", "b"], replicates, |task, arm, _| Some(f64::from(task as usize % 2 == arm)))
}

#[test]
fn specialists_are_funded_and_the_guess_is_scored() {
    let mut rule = oracle();
    rule.guess = (0..4).map(|task| (format!("t00{task}"), "a".into())).collect();
    let verdict = check(rule, &specialists(3), RuleOutcome::Pass, "scores higher");
    assert_eq!(
        (verdict.decision, guard(&verdict, "oracle-luck")),
        (Decision::Fund, GuardStatus::Passed)
    );
    let gate = verdict.gate.clone().unwrap();
    close(gate.lead["a"], 0.5);
    close(gate.held_out["a"], 0.5);
    assert_eq!(gate.null["a"].histogram.counts.iter().sum::<usize>(), 1000);
    let guess = gate.guess.unwrap();
    assert_eq!((guess.tasks, guess.hits), (4, 2));
    close(guess.p, 11.0 / 16.0);
}

#[test]
fn a_lead_made_of_noise_is_not_funded() {
    let scores =
        table(30, &["a", "b", "c", "d"], 2, |t, a, r| Some(f64::from(wobble(t, a, r) > 0.0)));
    let verdict = check(oracle(), &scores, RuleOutcome::Pass, "on held-out runs does not gain");
    assert_eq!(
        (verdict.decision, guard(&verdict, "oracle-luck")),
        (Decision::Stop, GuardStatus::Fired)
    );
}

#[test]
fn one_replicate_is_never_funded() {
    let verdict = check(oracle(), &specialists(1), RuleOutcome::Pass, "none to hold out");
    assert_eq!(verdict.decision, Decision::Stop);
}

#[test]
fn the_band_the_bar_and_the_cost_each_stop_it() {
    let mut rule = Rule::oracle(["a"], 0.6);
    check(oracle(), &level(12), RuleOutcome::Fail, "does not gain the 15 points");
    rule.band = Some([0.4, 0.5]);
    assert!(
        check(rule, &specialists(3), RuleOutcome::Inconclusive, "band").tasks_needed > Some(12)
    );
    let dear = edited(&specialists(3), |r| Some(if r.arm == "b" { r.tokens(900.0) } else { r }));
    check(oracle(), &dear, RuleOutcome::Fail, "needs more than the limit");
    let near = edited(&specialists(3), |r| Some(if r.arm == "b" { r.tokens(205.0) } else { r }));
    advise(oracle(), &near, Advice::Undecided, "may need more than the limit");
}

#[test]
fn ties_go_to_the_earlier_arm() {
    let mut rule = oracle();
    assert_eq!(judge(rule.clone(), &binary(3, 0, 0)).gate.clone().unwrap().picks["t000"], "a");
    rule.tie_order = vec!["b".into()];
    assert_eq!(judge(rule, &binary(3, 0, 0)).gate.clone().unwrap().picks["t000"], "b");
}

#[test]
fn replicates_are_matched_by_number_or_else_in_order() {
    let gapped = edited(&specialists(3), |r| {
        ((r.task, r.arm, r.replicate) != ("t000", "b", 1)).then_some(r)
    });
    assert_eq!(check(oracle(), &gapped, RuleOutcome::Pass, "").left_out.runs, 1);
    let renumbered = edited(&specialists(3), |mut row| {
        row.replicate += if row.arm == "b" { 10 } else { 0 };
        Some(row)
    });
    assert_eq!(judge(oracle(), &renumbered), judge(oracle(), &specialists(3)));
}

#[test]
fn no_tasks_are_promised_to_beat_shuffled_labels() {
    for tasks in [24, 96] {
        let scores =
            table(tasks, &["a", "b", "c"], 2, |t, arm, _| Some(f64::from(t % 6 < [3, 4, 0][arm])));
        let verdict =
            advise(oracle(), &scores, Advice::Undecided, "luck: shuffled labels lead `a`");
        assert_eq!((verdict.outcome, verdict.tasks_needed), (RuleOutcome::Pass, None));
        assert!(verdict.sentence.contains("run more replicates"), "{}", verdict.sentence);
    }
}
