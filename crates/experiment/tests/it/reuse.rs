//! A control's runs, paid for once.

use std::fs;

use ctxlab_experiment::{Results, RunOptions, Verdict, VerifyOptions};
use ctxlab_runner::{End, Evidence, Outcome, Request, Usage};
use ctxlab_stats::Advice;

use crate::support::{ARMS, Lab, answer};

const PRICED: &str = "prices = { input = 1000, output = 1000 }\n";

fn lab(tasks: usize, rest: &str) -> Lab {
    Lab::new(tasks, &format!("{PRICED}{rest}{ARMS}"))
}

fn by(model: &str, mut outcome: Outcome) -> Outcome {
    outcome.models = [(model.to_owned(), outcome.usage.unwrap())].into();
    outcome
}

/// The notes solve every task, and the control every fourth. A run costs a dollar.
fn usual(n: usize, request: &Request) -> Outcome {
    by("opus-1", answer(n, request.arm() == "notes" || n.is_multiple_of(4)))
}

fn failing(end: End, mut outcome: Outcome) -> Outcome {
    outcome.failure = Some(Evidence::new(end, "It stopped.").after_work(true).into());
    outcome
}

/// Tests the notes called `version` in the folder `out`, and returns how many runs that took.
fn test_with(
    lab: &Lab,
    (version, out): (&str, &str),
    mut options: RunOptions,
    script: impl Fn(usize, &Request) -> Outcome + Send + Sync + 'static,
) -> (Verdict, usize) {
    options.index = Some(lab.path("index"));
    let before = lab.calls();
    let study = lab.write("AGENTS.md", version).study(script).out(lab.path(out));
    (study.run(&options, &mut ()).unwrap(), lab.calls() - before)
}

fn test(
    lab: &Lab,
    version: &str,
    script: impl Fn(usize, &Request) -> Outcome + Send + Sync + 'static,
) -> (Verdict, usize) {
    test_with(lab, (version, version), RunOptions::default(), script)
}

#[test]
fn three_versions_pay_for_one_control_and_each_folder_stands_alone() {
    let lab = lab(12, "");
    let [(first, 24), (second, 12), (third, 12)] = ["a", "b", "c"].map(|v| test(&lab, v, usual))
    else {
        panic!("{} runs", lab.calls())
    };
    assert!(first.figures.reused.is_empty() && first.stats.arm_seconds.contains_key("none"));
    fs::remove_dir_all(lab.path("a")).unwrap();
    for verdict in [second, third] {
        assert_eq!(verdict.figures.reused, [("none".to_owned(), 12)].into());
        assert!(verdict.limits.iter().any(|limit| limit.contains("`none` reused 12 runs")));
        assert_eq!(
            (verdict.stats.advice, &verdict.stats.arm_means),
            (Advice::Adopt, &first.stats.arm_means)
        );
        assert_eq!(verdict.figures.cost.estimated_cost, Some(12.0));
        let ratios = &verdict.stats.comparisons[0].ratios;
        assert!((ratios.cost.as_ref().unwrap().estimate - 1.0).abs() < 1e-9);
        assert_eq!(ratios.seconds, None);
        let mut options = VerifyOptions::default();
        options.folder_only = true;
        assert!(Results::at(verdict.folder()).verify(&options).unwrap().ok);
    }
    assert_eq!(test(&lab, "b", usual).1, 0, "resuming");
    assert_eq!(test(&lab, "d", usual).1, 24, "a reused run is not lent on");
}

#[test]
fn a_repetition_reuses_nothing() {
    let lab = lab(6, "");
    assert_eq!(["a", "b"].map(|version| test(&lab, version, usual).1), [12, 6]);
    assert_eq!(test_with(&lab, ("b", "again"), RunOptions::default(), usual).1, 12);
    let mut options = RunOptions::default();
    options.fresh = true;
    assert_eq!(test_with(&lab, ("c", "c"), options, usual).1, 12);
}

#[test]
fn runs_of_other_conditions_or_of_an_edited_log_are_not_reused() {
    for (file, old, new) in [
        ("ctxlab.toml", "prices =", "timeout_s = 60\nprices ="),
        ("ctxlab.toml", "prices =", "temperature = 1\nprices ="),
        (
            "ctxlab.toml",
            "[[arm]]\nname = 'none'",
            "[rule]\nkind = 'saving'\nmeasure = 'seconds'\n[[arm]]\nname = 'none'",
        ),
        ("code/src/m0.py", "X", "Y"),
        ("a/runs.jsonl", "No idea about 1.", "src/m1.py"),
    ] {
        let lab = lab(4, "");
        test(&lab, "a", usual);
        assert_eq!(test(lab.edit(file, old, new), "b", usual).1, 8, "{new}");
    }
}

#[test]
fn a_candidate_s_runs_never_become_a_control() {
    let lab = lab(4, "[rule]\ndefaults = ['none']\ncandidates = ['notes']\n");
    test(&lab, "a", usual);
    lab.edit("ctxlab.toml", "['none']\ncandidates = ['notes']", "['notes']\ncandidates = ['map']");
    lab.edit("ctxlab.toml", "name = 'none'", "name = 'map'\nkind = 'listing'");
    assert_eq!(test_with(&lab, ("a", "b"), RunOptions::default(), usual).1, 8);
}

#[test]
fn a_model_that_has_changed_is_not_credited_to_the_notes() {
    let lab = lab(12, "");
    test(&lab, "a", usual);
    let better = |n, _: &Request| by("opus-2", answer(n, n > 1));
    let (verdict, runs) = test(&lab, "b", better);
    assert_eq!((runs, verdict.stats.comparisons[0].diff), (24, 0.0));

    // Nothing shows which model served these.
    let lab = self::lab(4, "");
    assert_eq!(["a", "b"].map(|version| test(&lab, version, |n, _| answer(n, n > 1)).1), [8, 8]);
}

#[test]
fn a_folder_whose_model_changed_on_the_way_lends_nothing() {
    let lab = lab(6, "");
    test(&lab, "a", |n, _| by(if n < 2 { "opus-0" } else { "opus-1" }, answer(n, n < 2)));
    assert_eq!(test(&lab, "b", usual).1, 12);
}

#[test]
fn a_control_on_a_model_of_its_own_is_run_until_that_model_is_seen() {
    let lab = lab(12, "");
    lab.edit("ctxlab.toml", "name = 'notes'", "name = 'notes'\nmodel.name = 'custom:cheap'");
    let test = |version: &str, model: &'static str| {
        let mut options = RunOptions::default();
        options.index = Some(lab.path("index"));
        let cheap =
            |request: &Request| Ok(by("haiku", answer(request.task()[1..].parse().unwrap(), true)));
        let study = lab.write("AGENTS.md", version).study(move |n, _| by(model, answer(n, n < 6)));
        let verdict = study.backend("cheap", cheap).out(lab.path(version)).run(&options, &mut ());
        verdict.unwrap().figures.reused.get("none").copied().unwrap_or(0)
    };
    assert_eq!(test("a", "opus-1"), 0);
    assert!((8..12).contains(&test("b", "opus-1")));
    assert_eq!(test("c", "opus-2"), 0);
}

#[test]
fn what_fails_today_is_tried_under_both_arms() {
    let lab = lab(12, "");
    test(&lab, "a", |n, _| by("opus-1", answer(n, n > 0)));
    let slow = |n: usize, _: &Request| {
        let outcome = by("opus-1", answer(n, n.is_multiple_of(2) && n > 0));
        if n.is_multiple_of(2) { outcome } else { failing(End::TimeLimit, outcome) }
    };
    let (verdict, runs) = test(&lab, "b", slow);
    assert_eq!((runs, verdict.figures.reused["none"]), (18, 6));
    assert_eq!(verdict.stats.comparisons[0].ties, 12);
}

#[test]
fn a_control_s_failures_are_reused_with_their_doubts() {
    let lab = lab(48, "reruns = 0\n");
    test(&lab, "a", |n, request| match (n, request.arm()) {
        (1, "none") => failing(End::TurnLimit, usual(n, request)),
        (2, "none") => failing(End::TimeLimit, usual(n, request)),
        (3, "none") => failing(End::Signal, usual(n, request)),
        (5, "none") => failing(End::Exit(75), usual(n, request)),
        _ => usual(n, request),
    });
    let (verdict, runs) = test(&lab, "b", |n, _| by("opus-1", answer(n, true)));
    assert_eq!((runs, verdict.figures.reused["none"]), (50, 46));
    let scores = lab.read("b/scores.csv");
    let row = |task: &str| {
        let line = scores.lines().find(|line| line.starts_with(&format!("{task},none,"))).unwrap();
        (line.split(',').nth(3).unwrap(), line.ends_with(",yes"))
    };
    // Its own result stands, a time-out has no score, a second draw is doubted and an outage is forgotten.
    assert_eq!(
        ["t1", "t2", "t3", "t5"].map(row),
        [("0", false), ("", false), ("1", true), ("1", false)]
    );
}

#[test]
fn a_control_that_often_failed_lends_nothing() {
    let lab = lab(8, "");
    test(&lab, "a", |n, request| match n {
        0..4 if request.arm() == "none" => failing(End::Exit(1), usual(n, request)),
        _ => usual(n, request),
    });
    assert_eq!(test(&lab, "b", usual).1, 16);
}

#[test]
fn no_run_stands_for_two_replicates_or_for_both_twins() {
    let lab = lab(4, "[[arm]]\nname = 'first'\nkind = 'none'\n");
    lab.edit("ctxlab.toml", "name = 'none'", "name = 'twin'\nkind = 'none'\nsame_as = 'first'");
    assert_eq!(test(&lab, "a", usual).1, 12);
    let (verdict, runs) =
        test(lab.edit("ctxlab.toml", "tasks.file", "replicates = 2\ntasks.file"), "b", usual);
    assert_eq!((runs, verdict.figures.reused), (20, [("first".to_owned(), 4)].into()));
}

#[test]
fn reused_runs_leave_the_limit_to_the_others_and_only_whole_tasks_count() {
    let lab = lab(40, "[rule]\nsequential = true\n");
    let level = |n: usize, _: &Request| by("opus-1", answer(n, n.is_multiple_of(2)));
    let buy = |version, dollars| {
        let mut options = RunOptions::default();
        options.max_cost = Some(dollars);
        let (verdict, runs) = test_with(&lab, (version, version), options, level);
        (verdict.runs, verdict.figures.reused.get("none").copied().unwrap_or(0), runs)
    };
    assert_eq!(buy("a", 14.5), (14, 0, 14));
    assert_eq!(buy("b", 5.5), (10, 5, 5));
    // Past the lender's last task, both arms are paid for.
    assert_eq!(buy("b", 11.5), (18, 7, 6));
}

#[test]
fn a_cold_cache_on_the_control_s_day_is_no_saving() {
    let lab = lab(40, "[rule]\nkind = 'saving'\n");
    let with_cache = |cached: u64, input: u64| {
        move |n: usize, _: &Request| {
            by("opus-1", answer(n, !n.is_multiple_of(8)).with_usage(Usage::new(input, 100, cached)))
        }
    };
    test(&lab, "a", with_cache(4000, 10_000));
    let (same, runs) = test(&lab, "b", with_cache(9000, 10_000));
    let cost = same.stats.comparisons[0].ratios.cost.clone().unwrap();
    assert!((cost.estimate - 1.0).abs() < 1e-9 && runs == 40, "{cost:?}");
    // The notes might be what warms the cache, so a saving is not ruled out either.
    assert!(cost.deciding.unwrap().low < 2000.0 / 6500.0, "{cost:?}");
    assert_eq!(same.stats.advice, Advice::Undecided);
    assert_eq!(test(&lab, "c", with_cache(2000, 5000)).0.stats.advice, Advice::Adopt);
}
