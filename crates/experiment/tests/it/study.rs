use std::sync::atomic::Ordering;

use ctxlab_experiment::{
    ErrorKind, Health, ReportFormat, Results, RunOptions, Spec, Stage, Study, merge,
};
use ctxlab_runner::Request;
use ctxlab_stats::Advice;

use crate::support::{ARMS, Heard, Lab, answer, run};

fn notes_help(number: usize, request: &Request) -> ctxlab_runner::Outcome {
    answer(number, request.packet().contains("Be brief."))
}

#[test]
fn a_study_is_checked_forecast_run_and_read_back() {
    let lab = Lab::new(12, ARMS);
    let study = lab.study(notes_help);
    assert!(study.check(&mut ()).iter().all(|check| check.status != Health::Failed));
    let forecast = study.forecast(&mut ()).unwrap();
    assert_eq!((forecast.runs, lab.calls(), lab.path("out").exists()), (24, 0, false));

    let mut heard = Heard::default();
    let verdict = study.run(&RunOptions::default(), &mut heard).unwrap();
    assert_eq!((verdict.stats.advice, &verdict.plan_hash), (Advice::Adopt, &forecast.plan_hash));
    assert_eq!(verdict.figures.cost.tokens.total(), 24_000);
    let last = heard.progress.last().unwrap();
    assert_eq!((last.stage, last.done, last.total, last.tokens), (Stage::Runs, 24, 24, 24_000));

    let results = Results::at(verdict.folder());
    assert_eq!(results.verdict().unwrap(), verdict);
    assert!(results.report(ReportFormat::Markdown).unwrap().contains(&verdict.title));
    assert!(lab.verifies());
    assert_eq!((run(&study).unwrap(), lab.calls()), (verdict, 24));
}

#[test]
fn a_stopped_study_resumes() {
    let (lab, options) = (Lab::new(6, ARMS), RunOptions::default());
    let stop = options.stop.clone();
    let study = lab.study(move |number, request| {
        stop.store(true, Ordering::SeqCst);
        notes_help(number, request)
    });
    let error = study.run(&options, &mut ()).unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::Interrupted(lab.path("out")));
    assert!(lab.run(notes_help).complete);
    assert_eq!(lab.calls(), 12);
}

#[test]
fn shards_merge_into_the_whole() {
    let lab = Lab::new(12, ARMS);
    let shards = ["1/2", "2/2"].map(|shard| {
        let study = lab.study(notes_help).shard(shard.parse().unwrap()).out(lab.path(&shard[..1]));
        let verdict = run(&study).unwrap();
        assert_eq!(verdict.stats.advice, Advice::Undecided);
        verdict.folder().to_owned()
    });
    let whole = merge(&shards, &lab.path("out"), false, &mut ()).unwrap();
    assert_eq!((whole.runs, whole.stats.advice), (24, Advice::Adopt));
}

#[test]
fn an_error_keeps_its_problem_and_its_hint_apart() {
    let error = Spec::parse("spec", "arm = [{ name = 'none' }, { name = 'a', tools = ['serch'] }]")
        .unwrap_err();
    assert_eq!(error.problem(), "spec: arm `a`: `serch` is no tool of an arm");
    assert_eq!(error.hint(), Some("did you mean `search`?"));

    let lab = Lab::new(2, ARMS);
    let unsupplied = Study::new(Spec::load(lab.path("ctxlab.toml")).unwrap()).out(lab.path("out"));
    assert_eq!(run(&unsupplied).unwrap_err().problem(), "there is no back end `custom:script`");
}

#[test]
fn each_arm_has_its_own_model_and_prices() {
    let arms = "prices = { input = 10, output = 10 }\n[[arm]]\nname = 'big'\nkind = 'none'\n\
                [[arm]]\nname = 'small'\nmodel = { name = 'custom:small', prices = { input = 1, output = 1 } }\n\
                [rule]\nkind = 'saving'\n";
    let lab = Lab::new(60, arms);
    let small = |request: &Request| Ok(answer(request.task()[1..].parse().unwrap(), true));
    let study = || lab.study(|number, _| answer(number, true)).backend("small", small);
    let verdict = run(&study()).unwrap();
    assert_eq!(
        (verdict.stats.advice, lab.calls()),
        (Advice::Adopt, 60),
        "{}",
        verdict.stats.sentence
    );
    assert!(verdict.stats.sentence.contains("90% less"), "{}", verdict.stats.sentence);
    assert!(lab.read("out/report.html").contains("custom:small"));

    // These prices decide, so they are in the plan.
    lab.edit("ctxlab.toml", "input = 1,", "input = 2,");
    assert!(run(&study()).unwrap_err().problem().contains("prices.small"));
}

#[test]
fn an_arm_that_names_another_model_does_not_inherit_its_prices() {
    let arms = "prices = { input = 10, output = 10 }\n[[arm]]\nname = 'none'\n\
                [[arm]]\nname = 'other'\nmodel.name = 'custom:other'\n";
    let lab = Lab::new(2, arms);
    let study = lab
        .study(|number, _| answer(number, true))
        .backend("other", |_: &Request| Ok(answer(0, true)));
    let arms = run(&study).unwrap().figures.cost.arms;
    assert_eq!((arms["none"].cost, arms["other"].cost), (Some(0.02), None));
}

#[test]
fn arms_are_priced_from_one_source() {
    let arms = "prices = { input = 1000, output = 1000 }\n[[arm]]\nname = 'none'\n\
                [[arm]]\nname = 'other'\nmodel.name = 'custom:other'\n";
    let costs = |own_report: Option<f64>| {
        let reporting = |cost| {
            let mut outcome = answer(0, true);
            outcome.reported_cost = cost;
            outcome
        };
        let lab = Lab::new(2, arms);
        let study = lab.study(move |_, _| reporting(own_report));
        let study = study.backend("other", move |_: &Request| Ok(reporting(Some(0.5))));
        let arms = run(&study).unwrap().figures.cost.arms;
        (arms["none"].cost, arms["other"].cost)
    };
    assert_eq!(costs(Some(0.25)), (Some(0.5), Some(1.0)));
    assert_eq!(costs(None), (Some(2.0), None));
}
