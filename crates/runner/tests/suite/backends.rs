//! Back ends of the caller's own: their keys, their cost, and the limits on them.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Barrier;
use std::time::Duration;

use ctxlab_runner::{
    Backend, Cause, CostSource, Driver, Ending, Error, FailureKind, Job, Mark, Model, ModelSpec,
    Native, Outcome, Prices, Request, Run, RunLog, Shard, Skill, Spending, Usage, counterbalance,
};

use crate::{Log, assert_error, corpus, grid, job, own};

/// Answers with the task's id, for a million tokens.
#[allow(clippy::unnecessary_wraps, reason = "it is a back end")]
fn spender(request: &Request) -> Result<Outcome, Error> {
    Ok(Outcome::answered(request.task()).with_usage(Usage::new(1_000_000, 0, 0)))
}

fn priced(input: f64, concurrency: usize, backend: impl Backend + 'static) -> Model {
    let mut spec = ModelSpec::named("mine");
    (spec.prices, spec.concurrency) = (Some(Prices::new(input, 0.0)), Some(concurrency));
    Model::builder(&spec).backend(backend).connect().unwrap()
}

#[test]
fn newer_settings_enter_the_key_only_where_they_shape_an_answer() {
    let key = |job: Job, settings: &str| {
        let spec: ModelSpec = serde_json::from_str(settings).unwrap();
        let mut stored = spec.identity();
        ModelSpec::restore(&mut stored);
        assert_eq!(serde_json::from_value::<ModelSpec>(stored).unwrap(), spec.treatment());
        job.key(&Model::builder(&spec).backend(spender).connect().unwrap())
    };
    let plain = key(job("t"), "{}");
    let (mut marked, mut skilled) = (Native::default(), Native::default());
    marked.forbid.push(Mark::new("notes", "text"));
    skilled.skills.push(Skill::new("s", BTreeMap::new()));
    let unused = || Err(Error::setting("no checkout is made for a key", ""));
    assert_eq!(key(job("t").native(marked).version("").checkout(unused), "{}"), plain);
    assert_eq!(key(job("t"), r#"{"model_prices": {"m": {"input": 1, "output": 1}}}"#), plain);
    assert_ne!(key(job("t").native(skilled), "{}"), plain);
    assert_ne!(key(job("t").version("2"), "{}"), plain);
    for settings in [
        r#"{"args": ["-v"]}"#,
        r#"{"env": {"A": "1"}}"#,
        r#"{"sandbox": "auto"}"#,
        r#"{"allow_hosts": ["example.org"]}"#,
        r#"{"native_notes": true}"#,
    ] {
        assert_ne!(key(job("t"), settings), plain, "{settings}");
    }
}

#[test]
fn a_name_is_taken_apart_and_needs_a_back_end() {
    let spec = ModelSpec::named("Some-Agent: opus");
    assert_eq!(
        spec.kind(),
        ctxlab_runner::ModelKind::Agent { name: "Some-Agent", model: Some("opus") }
    );
    assert_error(Model::builder(&spec).connect(), "names no model");
}

#[test]
fn an_agent_s_limit_of_eight_turns_is_told_from_none() {
    let identities = [None, Some(8), Some(9)].map(|turns| {
        let mut spec = ModelSpec::named("some-agent");
        spec.max_turns = turns;
        let mut stored = spec.identity();
        ModelSpec::restore(&mut stored);
        assert_eq!(serde_json::from_value::<ModelSpec>(stored).unwrap(), spec);
        spec.identity()
    });
    assert!(identities[0]["max_turns"] == 8 && identities[0] != identities[1]);
}

#[test]
fn each_arm_is_priced_by_its_own_model_on_a_resume_too() {
    let (cheap, dear, log) = (priced(1.0, 1, spender), priced(10.0, 1, spender), Log::new());
    let drive = |jobs: Vec<Job>, limit: f64| {
        log.drive_model(&cheap, jobs, |driver| driver.arm_model("b", &dear).max_cost(limit))
    };
    let stopped = drive(grid(9), 20.0).unwrap();
    assert_eq!((stopped.ending, stopped.answered, stopped.cost), (Ending::MaxCost, 2, Some(11.0)));
    assert_eq!(drive(grid(9).split_off(2), 20.0).unwrap().answered, 0);
}

#[test]
fn the_limit_on_cost_stops_runs_in_flight_and_counts_their_tokens() {
    let together = Barrier::new(2);
    let endless = move |request: &Request| {
        request.meter().add("big", Usage::new(3_000_000, 0, 0));
        together.wait();
        while !request.meter().should_stop() {
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(Outcome::failed(ctxlab_runner::Evidence::new(ctxlab_runner::End::TimeLimit, "killed")))
    };
    let log = Log::new();
    let ended = log.drive_model(&priced(1.0, 2, endless), grid(1), |d| d.max_cost(5.0)).unwrap();
    assert_eq!((ended.ending, ended.cost, ended.failed), (Ending::MaxCost, Some(6.0), 0));
    for run in log.runs() {
        assert_eq!((run.cause(), run.models["big"].input), (Some(Cause::Outage), 3_000_000));
        assert_eq!(run.failure.unwrap().kind, FailureKind::Interrupted);
    }
    let resumed = log.drive_model(&priced(1.0, 2, spender), grid(1), |d| d.max_cost(9.0)).unwrap();
    assert_eq!((resumed.answered, resumed.cost), (2, Some(8.0)));
}

/// Spends the millions of tokens that `size` gives a run, one at a time, and reports a dollar for each.
struct Reporting(fn(usize, &str) -> u64);

impl Backend for Reporting {
    fn answer(&self, request: &Request<'_>) -> Result<Outcome, Error> {
        let size = self.0(request.task().parse().unwrap(), request.arm());
        for _ in 0..size {
            if request.meter().should_stop() {
                return Ok(Outcome::failed(ctxlab_runner::Evidence::interrupted()));
            }
            request.meter().add("m", Usage::new(1_000_000, 0, 0));
        }
        let mut outcome = Outcome::answered(request.task());
        outcome.reported_cost = Some(size as f64);
        Ok(outcome)
    }

    fn capabilities(&self) -> ctxlab_runner::Capabilities {
        ctxlab_runner::Capabilities {
            reports_cost: true,
            concurrency: Some(4),
            ..Default::default()
        }
    }
}

#[test]
fn a_limit_buys_whole_tasks_and_stops_no_run_on_a_guess() {
    let model = own(Reporting(|_, arm| if arm == "a" { 2 } else { 3 }));
    for limit in 5..=32 {
        let (tasks, tokens) = ((limit / 5).min(6), limit as u64 * 1_000_000);
        for by_cost in [true, false] {
            let log = Log::new();
            let ended = log.drive_model(&model, grid(6), |d| {
                if by_cost { d.max_cost(limit as f64) } else { d.max_tokens(tokens) }
            });
            let ended = ended.unwrap();
            assert_eq!((ended.answered, log.runs().len()), (2 * tasks, 2 * tasks), "{limit}");
            assert_eq!((ended.cost, ended.cost_per_run), (Some(5.0 * tasks as f64), Some(2.5)));
            assert_eq!(ended.ending == Ending::Finished, tasks == 6, "{limit}");
        }
    }
}

#[test]
fn a_run_that_used_up_the_limit_gets_no_free_second_chance() {
    let endless = own(Reporting(|task, arm| if (task, arm) == (2, "b") { 1000 } else { 1 }));
    let log = Log::new();
    let ended = log.drive_model(&endless, grid(3), |d| d.max_cost(20.0)).unwrap();
    assert_eq!(ended.ending, Ending::MaxCost);
    log.drive_model(&own(Reporting(|_, _| 1)), grid(3), |d| d.max_cost(40.0)).unwrap();
    let scan = RunLog::scan(log.path()).unwrap();
    let doubted = scan.attempts().unwrap().flatten().filter(|attempt| attempt.after_unknown);
    assert!(doubted.map(|it| it.run.task + &it.run.arm).eq(["2b"]));
}

#[test]
fn a_limit_that_cannot_be_priced_is_never_ignored() {
    let limited = |model: &Model| Log::new().drive_model(model, grid(3), |d| d.max_cost(5.0));
    assert_error(limited(&own(spender)), "needs prices");
    let silent = |request: &Request| Ok(Outcome::answered(request.task()));
    assert_error(limited(&priced(1.0, 1, silent)), "neither its tokens nor its cost");
}

#[test]
fn cost_comes_from_prices_then_reports_and_is_spread_over_runs_that_gave_none() {
    let run = |model: &str, cost| {
        let mut run = Run::default();
        (run.usage, run.reported_cost) = (Usage::new(4_000_000, 0, 1_000_000), cost);
        run.usage.cache_write = 2_000_000;
        run.models.insert(model.into(), run.usage);
        Spending::of(&run)
    };
    let prices = r#"{"model_prices": {"big": {"input": 9, "output": 9},
        "big-2": {"input": 1, "output": 5, "cached": 0.5, "cache_write": 2}}}"#;
    let pricing = serde_json::from_str::<ModelSpec>(prices).unwrap().pricing();
    let cost = |spending: &Spending, all: &Spending| {
        pricing.cost(spending, all).map(|cost| ((cost.amount * 1e6).round() / 1e6, cost.source))
    };
    let (listed, reported, killed) =
        (run("big-2-0101", Some(7.0)), run("other", Some(7.0)), run("other", None));
    assert_eq!(cost(&listed, &listed), Some((5.5, CostSource::Prices)));
    assert_eq!(cost(&reported, &reported), Some((7.0, CostSource::Reported)));
    assert_eq!(cost(&killed, &killed), None);
    let mut both = killed.clone();
    both += &reported;
    assert_eq!(cost(&killed, &both), Some((7.0, CostSource::Extrapolated)));
    assert_eq!(cost(&both, &both), Some((14.0, CostSource::Extrapolated)));
}

#[test]
fn the_caller_sees_each_run_and_can_halt() {
    let (model, log, mut seen) = (own(spender), Log::new(), Vec::new());
    let inspect = |run: &Run| {
        seen.push(run.arm.clone());
        if run.arm == "b" { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let jobs = grid(5).into_iter().map(Ok::<_, Error>);
    let ended =
        Driver::new(&model, &mut RunLog::open(log.path()).unwrap()).inspect(inspect).run(jobs);
    assert_eq!((ended.unwrap().ending, log.runs().len()), (Ending::Halted, 2));
    assert_eq!(seen, ["a", "b"]);
}

#[test]
fn every_arm_has_every_place_equally_often() {
    let mut places = BTreeMap::<_, u32>::new();
    for position in 0..6 {
        let arms = ["a", "b", "c"].map(|arm| Job::new("t", arm, "?", corpus()));
        let jobs = arms.iter().flat_map(|job| [1, 2].map(|number| job.clone().replicate(number)));
        for (place, job) in counterbalance(jobs.collect(), 7, position).iter().enumerate() {
            *places.entry((place, format!("{job:?}"))).or_default() += 1;
        }
    }
    assert!(places.len() == 18 && places.values().all(|&times| times == 2), "{places:?}");
}

#[test]
fn a_log_that_is_held_or_newer_is_refused() {
    let log = Log::new();
    if cfg!(unix) {
        let _held = RunLog::open(log.path()).unwrap();
        assert_error(RunLog::open(log.path()), "another run is writing here");
    }
    std::fs::write(log.path(), "{\"version\": 3}\n").unwrap();
    assert_error(RunLog::open(log.path()), "runs.jsonl:1: the run has version 3");
}

#[test]
fn shards_cover_every_task_once_from_0_or_from_1() {
    for names in [["1/3", "2/3", "3/3"], ["0/3", "1/3", " 2 / 3"]] {
        let shards = names.map(|name| name.parse::<Shard>().unwrap());
        assert!((0..10).all(|task| shards.iter().filter(|shard| shard.owns(task)).count() == 1));
    }
    for bad in ["4/3", "1/0", "2", "a/b"] {
        assert_error(bad.parse::<Shard>(), "not a shard");
    }
}

#[test]
fn cached_tokens_are_priced_apart() {
    let mut prices = Prices::new(2.0, 10.0);
    prices.cached = Some(0.5);
    let cost = prices.cost(Usage::new(3_000_000, 100_000, 2_000_000));
    assert!((cost - 4.0).abs() < 1e-12);
}
