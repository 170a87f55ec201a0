//! What an undecided verdict knows, and its next step.

use super::*;

fn explained(rule: &Rule, scores: &Table, supply: Supply) -> Explained {
    let wording = Wording::default().success("Bugs fixed", "fixes", "bugs").supply(supply);
    Explained::new(rule.judge(scores).unwrap(), &wording)
}

#[test]
fn success_cost_and_time_each_get_a_line() {
    let scores =
        edited(&binary(40, 8, 4), |row| Some(row.cost(if row.arm == "b" { 1.3 } else { 1.0 })));
    let known = lines(&explained(&lift(), &scores, Supply::Unknown));
    assert!(known[0].starts_with("Bugs fixed: no change shown; 20% against 10% (−"), "{known:?}");
    assert!(known[1].starts_with("Cost: 30% more a task; $1.30 against $1.00 (2"), "{known:?}");
    assert_eq!(known[2], "Time: not measured; ");
}

#[test]
fn the_next_step_is_one_that_can_be_taken() {
    let step = |scores: &Table, supply| explained(&lift(), scores, supply).next_step;
    let (near, far) = (binary(30, 9, 3), binary(53, 9, 5));
    let dear = edited(&far, |row| Some(row.cost(if row.arm == "b" { 1.3 } else { 1.0 })));
    // Reruns cause most of the variance.
    let noisy = table(20, &["a", "b"], 4, |t, arm, r| {
        Some(0.42 - 0.01 * arm as f64 + 0.4 * wobble(t, arm, r))
    });
    for (scores, supply, words) in [
        (&near, Supply::More(1.0, 1), "study another repository"),
        (&near, Supply::More(1.0, usize::MAX), "repeat the command with `--extend"),
        (&near, Supply::WholeFile(1.0), "add to the task file, which has no more"),
        (&near, Supply::WholeHistory, "another repository"),
        (
            &far,
            Supply::More(1.0, usize::MAX),
            "nothing within reach will settle it, and keep what you have",
        ),
        (&dear, Supply::WholeHistory, "do without `b`, since only a higher cost is shown"),
    ] {
        assert!(step(scores, supply).contains(words), "{}", step(scores, supply));
    }
    let verdict = explained(&lift(), &noisy, Supply::WholeHistory);
    assert!(verdict.next_step.contains("replicates of each task"), "{}", verdict.sentence);
}

#[test]
fn a_check_for_harm_speaks_of_harm() {
    let sentence =
        explained(&Rule::lift(["a"], 0.0), &binary(40, 4, 5), Supply::WholeHistory).sentence;
    assert!(
        sentence.contains("shows no harm, but may lose up to 1") && !sentence.contains("bar"),
        "{sentence}"
    );
}

#[test]
fn a_design_knows_how_little_it_can_show() {
    let effect = |parts: usize, tasks: u32| {
        let parts = (0..parts).map(|part| (part.to_string(), 1));
        let design = Design::new(parts, (0..tasks).map(|task| task.to_string()), 4, 0).unwrap();
        design.smallest_effect(&lift())
    };
    assert_eq!(effect(20, 8), None);
    assert!(effect(8, 20) > Some(0.3) && effect(8, 100) < Some(0.2));
}
