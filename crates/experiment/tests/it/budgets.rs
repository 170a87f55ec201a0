//! A sequential rule under a spending limit.

use ctxlab_experiment::{RunOptions, Verdict};
use ctxlab_stats::Advice;

use crate::support::{ARMS, Lab, answer};

fn lab() -> Lab {
    Lab::new(
        60,
        &format!("[rule]\nsequential = true\ncandidates = ['notes']\ndefaults = ['none']\n{ARMS}"),
    )
}

/// Runs as many tasks as the limit buys. The notes solve those that `helps` picks, and the control none.
fn buy(lab: &Lab, tasks: u64, helps: fn(usize) -> bool) -> Verdict {
    let mut options = RunOptions::default();
    options.max_tokens = Some(2000 * tasks + 1000);
    let study = lab.study(move |n, request| answer(n, request.arm() == "notes" && helps(n)));
    let verdict = study.run(&options, &mut ()).unwrap();
    assert!(lab.verifies());
    verdict
}

#[test]
fn the_tasks_that_the_money_bought_give_advice_and_more_money_is_not_spent() {
    let lab = lab();
    let too_few = buy(&lab, 11, |_| true);
    assert_eq!((too_few.stats.advice, too_few.complete), (Advice::Undecided, false));
    let bought = buy(&lab, 13, |_| true);
    assert_eq!((bought.stats.advice, bought.complete, bought.runs), (Advice::Adopt, true, 26));
    assert_eq!(bought.stats.rule.extends, [0; 0]);
    assert_eq!((buy(&lab, 60, |_| true).stats.advice, lab.calls()), (Advice::Adopt, 26));
}

#[test]
fn each_stop_is_a_look_that_later_ones_allow_for() {
    let (lab, seldom) = (lab(), |n| n % 12 == 0);
    let looked = |tasks| {
        let verdict = buy(&lab, tasks, seldom);
        (
            verdict.stats.sequential.clone().unwrap().looks,
            verdict.stats.sequential.clone().unwrap().stops,
            verdict.complete,
        )
    };
    assert_eq!(looked(20), (vec![15, 20, 60], vec![20], false));
    assert_eq!(looked(20), (vec![15, 20, 60], vec![20], false));
    let step = buy(&lab, 20, seldom).stats.next_step;
    assert!(step.contains("a higher limit to run the plan's other 40 tasks"), "{step}");
    assert_eq!(looked(25), (vec![15, 20, 25, 60], vec![20, 25], false));
    assert_eq!(looked(60), (vec![15, 20, 25, 60], vec![20, 25], true));
    assert_eq!(lab.calls(), 120);
}

#[test]
fn a_check_for_harm_goes_on_after_not_worth_it() {
    // The notes solve the same tasks for ten times the tokens.
    let lab = lab();
    let study = lab.study(|n, request| {
        let tokens = if request.arm() == "notes" { 9000 } else { 900 };
        answer(n, n % 2 == 0).with_usage(ctxlab_runner::Usage::new(tokens, 100, 0))
    });
    let mut options = RunOptions::default();
    for (looks_for_harm, runs) in [(false, 30), (true, 120)] {
        options.looks_for_harm = looks_for_harm;
        let verdict = study.run(&options, &mut ()).unwrap();
        assert_eq!((verdict.stats.advice, verdict.runs), (Advice::NotWorthIt, runs));
    }
}
