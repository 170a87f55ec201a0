//! Which failed runs are graded, which are repeated, and what the log remembers of them.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use ctxlab_runner::{
    Attempt, Cause, Failure, FailureKind, Model, Outcome, Progress, Request, RunLog, Usage,
};
use serde_json::{Value, json};

use crate::{Log, assert_error, grid, job, jobs, own};

fn crash(cause: Cause) -> Outcome {
    Outcome::failed(Failure::new(FailureKind::Agent, "it crashed").because(cause))
}

/// A model that gives these outcomes in turn, and then answers. Each attempt costs 10 tokens.
fn scripted(outcomes: Vec<Outcome>) -> Model {
    let asked = AtomicUsize::new(0);
    own(move |request: &Request| {
        let outcome = outcomes.get(asked.fetch_add(1, Ordering::SeqCst)).cloned();
        let outcome = outcome.unwrap_or_else(|| Outcome::answered(request.task()));
        Ok(outcome.with_usage(Usage::new(5, 5, 0)))
    })
}

/// A model that crashes, with nothing to show, on the tasks and arms that `fails` picks.
fn crashing(fails: fn(usize, &str) -> bool) -> Model {
    own(move |request: &Request| {
        let fails = fails(request.task().parse().unwrap(), request.arm());
        Ok(if fails { crash(Cause::Arm) } else { Outcome::answered(request.task()) })
    })
}

fn standing(log: &Log) -> Vec<Attempt> {
    let scan = RunLog::scan(log.path()).unwrap();
    scan.attempts().unwrap().map(Result::unwrap).filter(|attempt| attempt.stands).collect()
}

fn drive(log: &Log, model: &Model, tasks: usize) -> Result<Progress, ctxlab_runner::Error> {
    log.drive_model(model, grid(tasks), |driver| driver)
}

#[test]
fn the_cause_decides_whether_a_run_is_drawn_again_and_whether_that_is_flagged() {
    for (cause, expected) in [
        (Cause::Arm, ("half", false, 10)),
        (Cause::Outage, ("t0", false, 10)),
        (Cause::Unknown, ("t0", true, 20)),
    ] {
        let mut failed = crash(cause);
        failed.answer = "half".into();
        let (model, log) = (scripted(vec![failed]), Log::new());
        log.drive_model(&model, jobs(1), |driver| driver).unwrap();
        assert_eq!(log.drive_model(&model, jobs(1), |driver| driver).unwrap().reused, 1);
        let Attempt { run, after_unknown, spent, .. } = standing(&log).remove(0);
        assert!(run.is_result());
        assert_eq!((&*run.answer, after_unknown, spent.usage.total()), expected, "{cause:?}");
    }
}

#[test]
fn a_flag_outlasts_resumes_and_outages_but_not_the_inputs() {
    let model = scripted(vec![crash(Cause::Unknown), crash(Cause::Outage)]);
    let log = Log::new();
    let flagged = |job| {
        log.drive_model(&model, vec![job], |driver| driver).unwrap();
        let attempt = standing(&log).remove(0);
        (attempt.run.is_result(), attempt.after_unknown, attempt.spent.usage.total())
    };
    assert_eq!(flagged(job("t")), (false, true, 20));
    assert_eq!(flagged(job("t")), (true, true, 20));
    assert_eq!(flagged(job("t").packet("new")), (true, false, 10));
}

#[test]
fn an_agent_that_never_works_has_no_results() {
    let log = Log::new();
    assert_eq!(drive(&log, &crashing(|_, _| true), 3).unwrap().failed, 6);
    assert!(standing(&log).iter().all(|attempt| attempt.run.cause() == Some(Cause::Outage)));
    assert_eq!(drive(&log, &crashing(|_, _| false), 3).unwrap().answered, 6);
    assert!(standing(&log).iter().all(|attempt| !attempt.after_unknown));
}

#[test]
fn an_arm_that_always_crashes_beside_one_that_works_keeps_its_results() {
    let log = Log::new();
    drive(&log, &crashing(|_, arm| arm == "a"), 30).unwrap();
    assert_eq!(drive(&log, &crashing(|_, _| false), 30).unwrap().reused, 60);
}

#[test]
fn an_agent_that_breaks_half_way_halts_and_never_blocks_the_log() {
    let (log, broken) = (Log::new(), crashing(|task, _| (2..12).contains(&task)));
    assert_error(drive(&log, &broken, 14), "20 in a row");
    assert_eq!(standing(&log).iter().filter(|attempt| attempt.run.is_result()).count(), 4);
    // Those tasks may really be too hard for it. The second time, they stay without a score.
    let resumed = drive(&log, &broken, 14).unwrap();
    assert_eq!((resumed.reused, resumed.failed, resumed.answered), (4, 20, 4));
    assert!(standing(&log).iter().all(|attempt| attempt.run.cause() != Some(Cause::Arm)));
}

/// A log of two tasks and two arms, whose lines `edit` has changed.
fn edited(model: &Model, edit: impl Fn(&mut [Value])) -> Log {
    let log = Log::new();
    drive(&log, model, 2).unwrap();
    let text = fs::read_to_string(log.path()).unwrap();
    let mut lines: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
    edit(&mut lines);
    let lines: Vec<String> = lines.iter().map(Value::to_string).collect();
    fs::write(log.path(), lines.join("\n") + "\n").unwrap();
    log
}

#[test]
fn a_failure_of_version_1_has_an_unknown_cause() {
    let model = scripted(Vec::new());
    let log = edited(&model, |lines| {
        lines[0]["version"] = 1.into();
        lines[0]["status"] = "failed".into();
        lines[0]["failure"] = json!({ "kind": "timeout", "message": "killed" });
    });
    assert_eq!(drive(&log, &model, 2).unwrap().answered, 1);
    let flags: Vec<bool> = standing(&log).iter().map(|attempt| attempt.after_unknown).collect();
    assert_eq!(flags, [false, false, false, true]);
}

#[test]
fn damaged_lines_and_absurd_figures_are_reported_and_block_nothing() {
    let model = scripted(Vec::new());
    let log = edited(&model, |lines| {
        lines[0]["steps"] = "none".into();
        lines[2]["usage"]["output"] = u64::MAX.into();
    });
    let before = fs::read(log.path()).unwrap();
    let resumed = log.drive_model(&model, grid(2), |driver| driver.max_tokens(100)).unwrap();
    assert_eq!((resumed.answered, resumed.reused, resumed.spent.total()), (1, 3, 30));
    let scan = RunLog::scan(log.path()).unwrap();
    assert_eq!(scan.flaws().iter().map(|flaw| flaw.line).collect::<Vec<_>>(), [1, 3]);
    assert_eq!(standing(&log).iter().map(|cell| cell.spent.usage.total()).sum::<u64>(), 30);
    assert!(fs::read(log.path()).unwrap().starts_with(&before));
    assert_eq!(log.runs().len(), 4);
}
