use ctxlab_experiment::{RunOptions, Spec, Study};
use ctxlab_runner::{Cause, Failure, FailureKind, Outcome};
use ctxlab_stats::{Advice, Decision, Guard, GuardStatus};

use crate::support::{ARMS, Heard, Lab, answer, run};

#[test]
fn each_kind_of_result_has_its_word() {
    let advice = |tasks, script: fn(usize, bool) -> bool| {
        let script = move |number, request: &ctxlab_runner::Request| {
            answer(number, script(number, request.arm() == "notes"))
        };
        let stats = Lab::new(tasks, ARMS).run(script).stats;
        assert_eq!(stats.decision == Decision::Fund, stats.advice == Advice::Adopt);
        stats.advice
    };
    assert_eq!(advice(20, |_, notes| notes), Advice::Adopt);
    assert_eq!(advice(20, |n, notes| !notes && n > 4), Advice::Harmful);
    assert_eq!(advice(80, |n, _| n % 2 == 0), Advice::NotWorthIt);
    assert_eq!(advice(6, |n, notes| n < 2 + usize::from(notes)), Advice::Undecided);
    assert_eq!(advice(20, |_, _| true), Advice::Invalid);
}

#[test]
fn an_arm_that_never_answers_voids_the_experiment() {
    let verdict = Lab::new(12, ARMS).run(|number, request| match request.arm() {
        "none" => {
            Outcome::failed(Failure::new(FailureKind::Agent, "no such flag").because(Cause::Arm))
        }
        _ => answer(number, true),
    });
    assert_eq!(verdict.stats.advice, Advice::Invalid);
    assert!(
        verdict.stats.sentence.contains("`none`")
            && verdict.stats.sentence.contains("no such flag")
    );
}

#[test]
fn the_searcher_judges_neither_notes_nor_memory_and_says_so_beforehand() {
    for arms in [ARMS, "[[arm]]\nname = 'none'\ntools = []\n[[arm]]\nname = 'listing'\n"] {
        let (lab, mut heard) = (Lab::new(4, arms), Heard::default());
        let spec = Spec::load(lab.path("ctxlab.toml")).unwrap().with_model("baseline");
        let study = Study::new(spec).out(lab.path("out"));
        study.forecast(&mut heard).unwrap();
        assert!(heard.warnings[0].contains("will be invalid"), "{:?}", heard.warnings);
        let stats = run(&study).unwrap().stats;
        assert_eq!((stats.advice, stats.decision), (Advice::Invalid, Decision::Stop));
        assert!(stats.sentence.contains("--model"), "{}", stats.sentence);
    }
}

#[test]
fn a_guard_is_raised_only_by_the_deciding_pair() {
    let arms =
        format!("{ARMS}[[arm]]\nname = 'dump'\nbudget = 9000\n[rule]\ncandidates = ['notes']\n");
    let verdict =
        Lab::new(12, &arms).run(|number, request| answer(number, request.arm() != "none"));
    assert_eq!(verdict.guards.with_status(GuardStatus::Fired).count(), 0);
    assert_eq!(verdict.guards.get(Guard::ArmVisible).status, GuardStatus::NotApplicable);
}

#[test]
fn an_undecided_study_is_extended_at_a_stricter_level_and_keeps_its_runs() {
    let lab = Lab::new(40, ARMS);
    lab.edit("ctxlab.toml", "tasks.file", "tasks.limit = 6\ntasks.file");
    let study =
        || lab.study(|number, request| answer(number, number % 2 == 0 && request.arm() == "notes"));
    let first = run(&study()).unwrap().stats;
    assert!(
        first.advice == Advice::Undecided && first.sentence.contains("--extend"),
        "{}",
        first.sentence
    );

    let second = run(&study().extend(40)).unwrap();
    assert_eq!(
        (second.stats.advice, &*second.stats.rule.extends, lab.calls()),
        (Advice::Adopt, &[6][..], 80)
    );
    assert!(second.stats.level() > first.level());
    assert_eq!(run(&study().extend(40)).unwrap(), second);

    // An extension is no licence for another change.
    lab.write("AGENTS.md", "Be thorough.\n");
    assert!(study().extend(40).run(&RunOptions::default(), &mut ()).is_err());
}

#[test]
fn an_extension_says_when_the_task_file_has_too_few_tasks() {
    let lab = Lab::new(6, ARMS);
    let study =
        || lab.study(|number, request| answer(number, number % 2 == 0 && request.arm() == "notes"));
    let first = run(&study()).unwrap().stats;
    assert!(first.sentence.contains("the task file, which has no more"), "{}", first.sentence);

    let mut heard = Heard::default();
    let second = study().extend(40).run(&RunOptions::default(), &mut heard).unwrap().stats;
    let warned = |text: &String| text.contains("extended to 40 tasks, but `tasks.csv` has only 6");
    assert!(heard.warnings.iter().any(warned), "{:?}", heard.warnings);
    // No task was added, so the rule is no stricter.
    assert_eq!(
        (second.advice, second.rule.extends.clone(), lab.calls()),
        (first.advice, vec![], 12)
    );
}
