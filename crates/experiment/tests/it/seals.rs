use ctxlab_experiment::{Results, RunOptions, VerifyOptions};
use ctxlab_stats::Advice;

use crate::support::{ARMS, Heard, Lab, answer};

#[test]
fn grades_added_after_the_seal_are_set_aside() {
    let (lab, mut heard) = (Lab::new(12, ARMS), Heard::default());
    let study = lab.study(|number, _| answer(number, number < 3));
    let honest = study.run(&RunOptions::default(), &mut ()).unwrap();
    let grades = lab.read("out/grades.jsonl");
    let forged = grades.lines().filter(|line| line.contains(r#""arm":"notes""#));
    let forged: String =
        forged.map(|line| line.replace(r#""score":0.0"#, r#""score":1.0"#) + "\n").collect();
    lab.write("out/grades.jsonl", &(grades.clone() + &forged));
    assert!(!lab.verifies());

    assert_eq!(study.run(&RunOptions::default(), &mut heard).unwrap(), honest);
    assert_ne!(honest.stats.advice, Advice::Adopt);
    assert!(heard.warnings[0].contains("unsealed-grades-"), "{:?}", heard.warnings);
    assert!(lab.read("out/grades.jsonl") == grades && lab.verifies());
}

#[test]
fn runs_that_were_edited_added_or_deleted_after_grading_fund_nothing() {
    type Forgery = fn(&str, &[&str]) -> String;
    let forgeries: [Forgery; 3] = [
        |log, wrong| {
            wrong.iter().fold(log.to_owned(), |log, line| log.replace(line, &corrected(line)))
        },
        |log, wrong| wrong.iter().fold(log.to_owned(), |log, line| log + &corrected(line)),
        |log, wrong| wrong.iter().fold(log.to_owned(), |log, line| log.replace(line, "")),
    ];
    for forge in forgeries {
        let lab = Lab::new(24, ARMS);
        lab.run(|number, _| answer(number, number < 12));
        let log = lab.read("out/runs.jsonl");
        let is_wrong = |line: &&str| line.contains(r#""arm":"notes""#) && line.contains("No idea");
        lab.write(
            "out/runs.jsonl",
            &forge(&log, &log.split_inclusive('\n').filter(is_wrong).collect::<Vec<_>>()),
        );
        let stats = lab.run(|number, _| answer(number, true)).stats;
        assert!(
            (stats.arm_means["notes"] - 1.0).abs() < 1e-9 && stats.advice != Advice::Adopt,
            "{}",
            stats.sentence
        );
    }
}

/// A wrong run's line, with the right answer.
fn corrected(line: &str) -> String {
    let mut run: serde_json::Value = serde_json::from_str(line).unwrap();
    run["answer"] = format!("src/m{}.py", &run["task"].as_str().unwrap()[1..]).into();
    run.to_string() + "\n"
}

#[test]
fn sealed_grades_that_were_edited_are_made_again() {
    let lab = Lab::new(12, ARMS);
    let honest = lab.run(|number, _| answer(number, number < 3));
    lab.edit("out/grades.jsonl", r#""score":0.0"#, r#""score":1.0"#);
    assert_eq!(lab.run(|number, _| answer(number, true)), honest);
}

#[test]
fn verify_compares_figures_and_decisions_and_names_but_not_sentences() {
    let lab = Lab::new(12, ARMS);
    lab.run(|number, request| answer(number, request.arm() == "notes"));
    let stored: serde_json::Value = serde_json::from_str(&lab.read("out/verdict.json")).unwrap();
    let recomputes = |pointer: &str, value: serde_json::Value| {
        let mut edited = stored.clone();
        *edited.pointer_mut(pointer).unwrap() = value;
        lab.write("out/verdict.json", &edited.to_string());
        let audit = Results::at(lab.path("out")).verify(&VerifyOptions::default()).unwrap();
        audit.links.iter().any(|link| link.name == "recomputation" && link.detail.is_empty())
    };
    assert!(recomputes("/sentence", "Said in other words.".into()));
    assert!(!recomputes("/title", "Another question?".into()));
    let passed = stored["guards"].as_array().unwrap().iter().position(|g| g["status"] == "passed");
    assert!(!recomputes(&format!("/guards/{}/status", passed.unwrap()), "fired".into()));
    // A current folder cannot escape the comparison by claiming earlier rules.
    assert!(!recomputes("/version", 2.into()));
    assert!(!recomputes("/advice", "harmful".into()));
    assert!(!recomputes("/comparisons/0/deciding/low", 0.123.into()));
    assert!(!recomputes("/cost/tokens/input", 1.into()));
}

#[test]
fn an_amendment_exempts_only_the_runs_that_it_changed_from_the_check_for_deleted_runs() {
    let lab = Lab::new(6, ARMS);
    let mut options = RunOptions::default();
    options.amend = Some("mended".into());
    let is_doubted = |lab: &Lab, is_right| {
        let verdict =
            lab.study(move |number, _| answer(number, is_right)).run(&options, &mut ()).unwrap();
        let stale = verdict.guards.get(ctxlab_stats::Guard::StaleReuse);
        stale.status == ctxlab_stats::GuardStatus::Fired
            && lab.read("out/scores.csv").contains(",yes\n")
    };
    assert!(!is_doubted(&lab, false));
    assert!(!is_doubted(lab.edit("tasks.csv", "src/m0.py", "src/m1.py"), false));
    assert!(!is_doubted(lab.edit("AGENTS.md", "brief", "quick"), false));

    // Both the task and the arm of this run were amended, before it was made.
    let log = lab.read("out/runs.jsonl");
    let deleted =
        log.split_inclusive('\n').rfind(|line| line.contains(r#""task":"t0","arm":"notes""#));
    assert!(is_doubted(lab.edit("out/runs.jsonl", deleted.unwrap(), ""), true));
}
