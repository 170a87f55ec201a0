//! The noise band, and runs without a score.

use super::*;

#[test]
fn replicates_give_the_band_and_the_split() {
    let scores =
        table(8, &["a", "b"], 2, |_, arm, r| Some(0.4 + 0.02 * arm as f64 + 0.2 * f64::from(r)));
    let verdict = judge(lift(), &scores);
    assert_eq!(guard(&verdict, "inside-noise"), GuardStatus::Fired);
    let noise = verdict.noise.clone().unwrap();
    // Each cell has variance 0.02; t is 2.1199 on 16 degrees of freedom.
    close(noise.band, 2.1199 * (0.02_f64 / 8.0).sqrt());
    close(noise.replicate_variance, 0.04);
    assert!(verdict.remarks().concat().contains("Add replicates"));

    let steady = table(8, &["a", "b"], 2, |task, arm, _| Some(f64::from(arm == 1 && task < 4)));
    let verdict = judge(lift(), &steady);
    assert_eq!(guard(&verdict, "inside-noise"), GuardStatus::Passed);
    assert!(verdict.remarks().concat().contains("Add tasks"));
}

#[test]
fn a_gain_that_identical_arms_also_show_is_not_adopted() {
    let solved = [0, 8, 7];
    let scores = table(34, &["a", "again", "b"], 1, |t, arm, _| Some(f64::from(t < solved[arm])));
    let mut rule = lift();
    rule.candidates = vec!["b".into()];
    let verdict = check(rule.clone(), &scores, RuleOutcome::Pass, "");
    assert_eq!(guard(&verdict, "inside-noise"), GuardStatus::NotApplicable);
    (rule.aa_pair, rule.candidates) = (Some(["again".into(), "a".into()]), Vec::new());
    let verdict =
        check(rule, &scores, RuleOutcome::Inconclusive, "no more than identical runs differ");
    assert_eq!(verdict.noise.clone().unwrap().source, NoiseSource::AaPair);
}

#[test]
fn failed_runs_are_bounded_and_never_zero() {
    let failing = |failed| {
        table(20, &["a", "b"], 1, move |t, arm, _| {
            (arm == 0 || t >= failed).then_some(0.25 + 0.5 * arm as f64)
        })
    };
    let verdict = check(lift(), &failing(3), RuleOutcome::Pass, "scores higher");
    assert_eq!(guard(&verdict, "failed-runs"), GuardStatus::Fired);
    close(verdict.arm_means["b"], 0.75);
    close(verdict.failures.arms["b"].worst, 0.6375);
    close(verdict.comparisons[0].failure_bounds.unwrap().high, 0.5375);
    assert_eq!(verdict.left_out.tasks, ["t000", "t001", "t002"]);
    check(lift(), &failing(4), RuleOutcome::Inconclusive, "4 of 20 runs under `b` failed");
    check(oracle(), &failing(6), RuleOutcome::Pass, "");
    check(oracle(), &failing(7), RuleOutcome::Inconclusive, "7 of 40 runs failed");
}

#[test]
fn only_the_deciding_candidate_can_be_inside_the_noise() {
    let score = |t, arm, r| Some([0.3, 0.7, 0.3][arm] + 0.1 * wobble(t, 0, r));
    let verdict = judge(lift(), &table(20, &["a", "b", "c"], 2, score));
    assert!(verdict.comparisons[1].is_inside_noise());
    assert_eq!(guard(&verdict, "inside-noise"), GuardStatus::Passed);
    assert_eq!(verdict.noise, verdict.deciding().unwrap().noise);
}

#[test]
fn only_a_narrow_interval_is_called_unchanged() {
    let change = |tasks| judge(lift(), &level(tasks)).comparisons[0].change;
    assert_eq!([1, 2, 9].map(change), [Change::Unclear; 3]);
    assert_eq!(change(100), Change::Unchanged);
}
