//! Built-in models under the driver: keys, resuming, limits and concurrency.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use ctxlab_corpus::Corpus;
use ctxlab_models::builtin;
use ctxlab_runner::{Ending, Job, ModelSpec, Prices, RunLog};

use crate::mock::{Mock, Reply};
use crate::{Log, assert_error, corpus, job, jobs, served};

/// Each run costs 100 tokens.
fn metered() -> Mock {
    Mock::start(|request| Reply::say(request.question()).having_read(90))
}

#[test]
fn a_torn_line_is_rerun_and_totals_include_the_earlier_part() {
    let (mock, log) = (metered(), Log::new());
    let spec = served("ollama", &mock);
    log.drive(&spec, jobs(3)).unwrap();
    let whole = fs::read(log.path()).unwrap();
    fs::write(log.path(), &whole[..whole.len() - 40]).unwrap();
    let resumed = log.drive(&spec, jobs(4)).unwrap();
    assert_eq!((resumed.reused, resumed.answered, resumed.spent.total()), (2, 2, 400));
    assert_eq!((mock.count(), log.runs().len()), (5, 4));
}

#[test]
fn the_key_covers_all_that_shapes_an_answer_and_nothing_else() {
    let (mock, elsewhere) = (metered(), metered());
    let spec = served("ollama", &mock);
    let model = ctxlab_models::connect(&spec).unwrap();
    let plain = || Job::new("t", "arm", "?", corpus());
    let other_code = Corpus::from_memory(&[("app", &[("a.py", "pass")])]);
    let changed_jobs = [
        plain(),
        plain().packet("p"),
        plain().instructions("i"),
        plain().replicate(1),
        plain().tools(builtin("read")),
        Job::new("t", "arm", "??", corpus()),
        Job::new("t", "arm", "?", other_code),
    ];
    let mut keys: BTreeSet<_> = changed_jobs.iter().map(|job| job.key(&model)).collect();
    let key_under = |spec: &ModelSpec| plain().key(&ctxlab_models::connect(spec).unwrap());
    let mut warmer = spec.clone();
    warmer.temperature = 0.5;
    keys.insert(key_under(&warmer));
    mock.set_digest("d2");
    keys.insert(key_under(&spec));
    assert_eq!(keys.len(), 9);

    let mut moved = served("ollama", &elsewhere);
    (moved.timeout_s, moved.prices) = (Some(5.0), Some(Prices::new(1.0, 2.0)));
    assert_eq!(key_under(&moved), plain().key(&model));
}

#[test]
fn a_stale_run_is_repeated_or_withdrawn() {
    let (mock, log) = (metered(), Log::new());
    let spec = served("ollama", &mock);
    log.drive(&spec, jobs(2)).unwrap();
    let again = log.drive(&spec, vec![job("t0"), job("t1").packet("new")]).unwrap();
    assert_eq!((again.reused, again.answered, log.runs().len()), (1, 1, 2));

    let (model, mut open) =
        (ctxlab_models::connect(&spec).unwrap(), RunLog::open(log.path()).unwrap());
    assert!(open.review(&job("t0"), &model).unwrap() && !open.review(&job("t1"), &model).unwrap());
    assert!(!open.holds("t1", "arm", 0));
    assert_eq!((log.runs().len(), open.spent().total()), (1, 300));
}

#[test]
fn limits_stop_cleanly_and_resumably() {
    let (mock, log) = (metered(), Log::new());
    let mut spec = served("ollama", &mock);
    let stopped = log.drive_with(&spec, jobs(9), |driver| driver.max_tokens(250)).unwrap();
    assert_eq!((stopped.ending, stopped.answered), (Ending::MaxTokens, 2));
    assert_error(log.drive_with(&spec, jobs(9), |driver| driver.max_cost(5.0)), "needs prices");
    spec.prices = Some(Prices::new(10_000.0, 10_000.0));
    let stopped = log.drive_with(&spec, jobs(9), |driver| driver.max_cost(5.0)).unwrap();
    assert_eq!((stopped.ending, stopped.done()), (Ending::MaxCost, 5));
    let finished = log.drive_with(&spec, jobs(9), |driver| driver.max_tokens(900)).unwrap();
    assert_eq!((finished.ending, mock.count()), (Ending::Finished, 9));
}

#[test]
fn the_stop_flag_drops_the_request_in_flight() {
    let stop = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&stop);
    let mock = Mock::start(move |request| {
        if request.number == 2 {
            flag.store(true, Ordering::SeqCst);
            std::thread::sleep(Duration::from_mins(1));
        }
        Reply::say(request.question())
    });
    let log = Log::new();
    let ended = log.drive_with(&served("ollama", &mock), jobs(9), |d| d.stop(stop)).unwrap();
    assert_eq!((ended.ending, log.runs().len()), (Ending::Stopped, 2));
}

#[test]
fn concurrency_is_reached_and_not_exceeded() {
    let (now, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let (peak, together) = (Arc::clone(&most), std::sync::Barrier::new(3));
    let mock = Mock::start(move |request| {
        peak.fetch_max(now.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        together.wait();
        std::thread::sleep(Duration::from_millis(20));
        now.fetch_sub(1, Ordering::SeqCst);
        Reply::say(request.question())
    });
    let mut spec = served("openai", &mock);
    spec.concurrency = Some(3);
    assert_eq!(Log::new().drive(&spec, jobs(12)).unwrap().answered, 12);
    assert_eq!(most.load(Ordering::SeqCst), 3);
}

/// A change here withdraws every run that users have paid for.
#[test]
fn keys_are_those_of_version_1() {
    let mut spec = ModelSpec::default();
    (spec.timeout_s, spec.prices) = (Some(5.0), Some(Prices::new(1.0, 2.0)));
    let hashed = concat!(
        r#"{"name":"baseline","endpoints":[],"api_key_env":null,"window":null,"temperature":0.0,"#,
        r#""seed":0,"max_turns":8,"max_output_tokens":1024,"protocol":"auto","output":"auto","#,
        r#""extra":{},"canned":[],"same_answer_limit":5,"check_token_counts":true,"#,
        r#""timeout_s":600.0,"concurrency":null,"retries":4,"reruns":1,"reconnect_s":60.0,"#,
        r#""prices":null}"#,
    );
    assert_eq!(spec.identity().to_string(), hashed);
    let key = job("t").packet("p").replicate(2).key(&ctxlab_models::connect(&spec).unwrap());
    assert_eq!(key, "23166ef5458518188a4674df4bcbc591");
}
