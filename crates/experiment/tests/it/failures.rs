use std::collections::HashSet;
use std::sync::Mutex;

use ctxlab_runner::{Cause, Failure, FailureKind, Outcome, Request, Usage};
use ctxlab_stats::Advice;

use crate::support::{ARMS, Lab, answer};

fn failed(cause: Cause) -> Outcome {
    Outcome::failed(Failure::new(FailureKind::Agent, "it broke").because(cause))
        .with_usage(Usage::new(500, 0, 0))
}

/// Under `notes`, the first attempt at each odd task fails for `cause`. Any other attempt is right,
/// but for the odd tasks under `none`.
fn first_attempts_fail(cause: Cause) -> impl Fn(usize, &Request) -> Outcome + Send + Sync {
    let tried = Mutex::new(HashSet::new());
    move |number, request| match (request.arm(), number % 2) {
        ("notes", 1) if tried.lock().unwrap().insert(number) => failed(cause),
        (arm, odd) => answer(number, arm == "notes" || odd == 0),
    }
}

#[test]
fn an_arm_s_own_failure_is_graded_and_never_drawn_again() {
    let lab = Lab::new(40, ARMS);
    let verdict = lab.run(first_attempts_fail(Cause::Arm));
    assert!(verdict.stats.arm_means.values().all(|mean| (mean - 0.5).abs() < 1e-9));
    assert_eq!(lab.run(|number, _| answer(number, true)), verdict);
    assert_eq!(lab.calls(), 80);
}

#[test]
fn what_a_timed_out_run_left_is_what_it_scores() {
    let verdict = Lab::new(4, ARMS).run(|number, request| {
        let mut outcome = answer(number, true);
        outcome.failure = (request.arm() == "notes").then(|| {
            ctxlab_runner::Evidence::new(
                ctxlab_runner::End::TimeLimit,
                "killed after `timeout_s` = 1",
            )
            .into()
        });
        outcome
    });
    assert!((verdict.stats.arm_means["notes"] - 1.0).abs() < 1e-9);
}

#[test]
fn an_outage_is_run_again_and_its_tokens_count_only_in_the_total() {
    let verdict = Lab::new(40, ARMS).run(first_attempts_fail(Cause::Outage));
    assert_eq!(verdict.stats.advice, Advice::Adopt, "{}", verdict.stats.sentence);
    assert_eq!(verdict.figures.cost.arms["notes"].usage.total(), 40 * 1000 + 20 * 500);
    assert!((verdict.stats.arm_tokens["notes"] - 1000.0).abs() < 1e-9);
    let per_correct = |arm: &str| verdict.figures.cost.arms[arm].tokens_per_correct;
    assert_eq!([per_correct("notes"), per_correct("none")], [Some(1000.0), Some(2000.0)]);
}

#[test]
fn an_outage_under_the_default_makes_no_saving() {
    let tried = Mutex::new(HashSet::new());
    let lab = Lab::new(60, &format!("{ARMS}[rule]\nkind = 'saving'\n"));
    let verdict = lab.run(move |number, request| {
        let is_hit = request.arm() == "none" && tried.lock().unwrap().insert(number);
        if is_hit { failed(Cause::Outage) } else { answer(number, true) }
    });
    assert_eq!(verdict.figures.cost.tokens.total(), 120 * 1000 + 60 * 500);
    assert_eq!(verdict.stats.advice, Advice::NotWorthIt, "{}", verdict.stats.sentence);
}

#[test]
fn a_run_that_never_started_does_not_lower_its_arm_s_mean_tokens() {
    let lab = Lab::new(4, ARMS);
    lab.edit("ctxlab.toml", "[model]", "replicates = 2\n[model]");
    let verdict = lab.run(|number, request| match (number, request.arm(), request.replicate()) {
        (0, "none", 2) => failed(Cause::Outage).with_usage(Usage::default()),
        _ => answer(number, true),
    });
    assert_eq!(verdict.stats.failures.failed, 1);
    assert!((verdict.stats.arm_tokens["none"] - 1000.0).abs() < 1e-9);
}

#[test]
fn a_second_draw_after_an_unknown_failure_funds_nothing() {
    let lab = Lab::new(40, ARMS);
    assert_ne!(lab.run(first_attempts_fail(Cause::Unknown)).stats.advice, Advice::Adopt);
    assert_eq!(lab.read("out/scores.csv").lines().filter(|row| row.ends_with(",yes")).count(), 20);
}

#[test]
fn a_damaged_line_costs_one_run_and_blocks_nothing() {
    let lab = Lab::new(4, ARMS);
    lab.run(|number, _| answer(number, true));
    for log in ["out/runs.jsonl", "out/grades.jsonl"] {
        lab.write(log, &lab.read(log).replacen('{', "oops", 1));
    }
    let verdict = lab.run(|number, _| answer(number, true));
    assert_eq!((verdict.runs, verdict.stats.failures.failed, lab.calls()), (8, 0, 9));
    assert!(verdict.limits.iter().any(|limit| limit.contains("line 1")), "{:?}", verdict.limits);
}

#[test]
fn runs_whose_prompts_were_not_counted_make_no_saving() {
    let verdict =
        Lab::new(60, &format!("{ARMS}[rule]\nkind = 'saving'\n")).run(|number, request| {
            let input = if request.arm() == "notes" && number % 2 == 0 { 0 } else { 900 };
            answer(number, true).with_usage(Usage::new(input, 100, 0))
        });
    assert_eq!(verdict.stats.advice, Advice::Invalid, "{}", verdict.stats.sentence);
}
