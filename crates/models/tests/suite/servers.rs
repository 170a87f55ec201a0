//! Servers that cut, fail, stall and go away.

use std::thread;
use std::time::{Duration, Instant};

use ctxlab_runner::{Cause, FailureKind, ModelSpec, Prompt, Run};
use serde_json::json;

use crate::faults::{FAULTS, Fault};
use crate::mock::{Mock, Reply};
use crate::{Log, assert_error, assert_failed, job, jobs, run, served};

type Injected = fn() -> Reply;

fn echo() -> Mock {
    Mock::start(|request| Reply::say(request.question()))
}

#[test]
fn a_prompt_known_to_be_too_long_is_never_sent() {
    let mock = echo();
    let run = run(&served("ollama", &mock), job("t").packet("word ".repeat(8000)));
    assert_failed(&run, FailureKind::PromptTruncated, "at least 13312");
    assert_eq!(mock.count(), 0);
}

#[test]
fn a_cut_prompt_fails_however_the_server_shows_it() {
    let faults: [(&str, Injected, &str); 4] = [
        ("ollama", || Reply::error(400, "the input length exceeds the context length"), "refused"),
        ("ollama", || Reply::say("a.py").having_read(8192), "filled the window of 8192"),
        ("ollama", || Reply::say("a.py").having_read(2048), "read only 2048"),
        ("openai", || Reply::say("a.py").having_read(2048), "read only 2048"),
    ];
    for (api, fault, words) in faults {
        let mock = Mock::start(move |_| fault());
        let mut spec = served(api, &mock);
        spec.reruns = 3;
        let run = run(&spec, job("t").packet("word ".repeat(5000)));
        assert_failed(&run, FailureKind::PromptTruncated, words);
        let samples = if words.starts_with("read") { 1 + usize::from(api == "ollama") } else { 0 };
        assert_eq!(mock.count(), 1 + samples, "the same prompt would be cut again");
    }
}

#[test]
fn a_small_cut_at_an_unknown_window_is_told_from_another_tokenizer() {
    let attempt = |count: fn(usize) -> usize| {
        let mock = Mock::start(move |request| {
            Reply::say("a.py").having_read(count(request.body.to_string().len() / 4))
        });
        run(&served("openai", &mock), job("t").packet("word ".repeat(4000)))
    };
    let cut = attempt(|tokens| tokens.min(4096));
    assert_failed(&cut, FailureKind::PromptTruncated, "read only 4096");
    assert!(attempt(|tokens| tokens * 3 / 4).is_answered());
    assert!(attempt(|_| 4096).is_answered());
}

#[test]
fn a_dropped_packet_is_told_from_a_placeholder_count() {
    let long = || job("t").packet("word ".repeat(5000));
    // Ollama 0.9.6 leaves out a system message that does not fit, and counts the rest.
    let old =
        Mock::start(|request| Reply::say("a.py").having_read(request.question().len() / 4 + 14));
    assert_failed(&run(&served("ollama", &old), long()), FailureKind::PromptTruncated, "only 14");
    let gateway = Mock::start(|_| Reply::say("a.py").having_read(14));
    assert!(run(&served("openai", &gateway), long()).is_answered());
}

#[test]
fn earlier_messages_that_the_server_dropped_are_noticed() {
    let mock = Mock::start(|request| match request.turn() {
        0 => Reply::call("list", &json!({})),
        _ => Reply::say("a.py").having_read(60),
    });
    let mut spec = served("openai", &mock);
    assert_failed(&run(&spec, job("t")), FailureKind::PromptTruncated, "read only 60");
    spec.check_token_counts = false;
    assert!(run(&spec, job("t")).is_answered());
}

#[test]
fn a_window_that_fills_with_results_ends_the_tool_calls_and_not_the_run() {
    let mock = Mock::start(|request| {
        let read = Reply::call("read", &json!({ "path": "long.txt" }));
        if request.has_tools() { read } else { Reply::say("long.txt") }
    });
    let mut spec = served("ollama", &mock);
    spec.window = Some(4096);
    let corpus = crate::corpus().with_file("long.txt", &"some words on a line\n".repeat(500));
    let job =
        ctxlab_runner::Job::new("t", "arm", "?", corpus).tools(ctxlab_models::builtin("read"));
    let run = run(&spec, job);
    let errors: Vec<bool> = run.steps.iter().map(|step| step.error).collect();
    assert_eq!(
        (&*run.answer, run.forced, &errors[..]),
        ("long.txt", true, &[false, false, true][..])
    );
    assert!(run.steps[2].opened.is_empty());
}

#[test]
fn broken_replies_are_retried() {
    let faults: [Injected; 6] = [
        || Reply::error(200, "overloaded"),
        || Reply::Http(200, "", r#"{"message": {"content": "a.p"#.into()),
        || Reply::Http(200, "", r#"{"message": {"content": "a.p"}, "done": false}"#.into()),
        || Reply::Http(200, "", "{}".into()),
        || Reply::Http(502, "", "<html>Bad gateway</html>".into()),
        || Reply::Torn,
    ];
    thread::scope(|scope| {
        for (fault, api) in faults.into_iter().flat_map(|f| [(f, "ollama"), (f, "openai")]) {
            scope.spawn(move || {
                let mock =
                    Mock::start(move |r| if r.number == 0 { fault() } else { Reply::say("b") });
                let run = run(&served(api, &mock), job("t"));
                assert_eq!((&*run.answer, run.retries), ("b", 1));
            });
        }
    });
}

#[test]
fn retry_after_is_obeyed() {
    let limited = || Reply::Http(429, "retry-after: 1\r\n", "slow down".into());
    let mock = Mock::start(move |r| if r.number == 0 { limited() } else { Reply::say("b") });
    let started = Instant::now();
    assert!(run(&served("openai", &mock), job("t")).is_answered());
    assert!(started.elapsed() >= Duration::from_secs(1));
}

#[test]
fn a_failed_run_is_rerun_then_kept_as_failed_and_tried_again_on_resuming() {
    let mock =
        Mock::start(|r| if r.number < 4 { Reply::error(500, "oops") } else { Reply::say("b") });
    let (log, mut spec) = (Log::new(), served("ollama", &mock));
    (spec.retries, spec.reruns) = (1, 1);
    assert_eq!(log.drive(&spec, jobs(1)).unwrap().failed, 1);
    assert_failed(&log.runs()[0], FailureKind::Server, "HTTP 500: oops");
    assert_eq!(log.drive(&spec, jobs(1)).unwrap().answered, 1);
    assert_eq!((mock.count(), log.runs().len()), (5, 1));
}

#[test]
fn a_slow_reply_is_a_timeout() {
    let mock = Mock::start(|_| {
        thread::sleep(Duration::from_secs(5));
        Reply::say("late")
    });
    let mut spec = served("openai", &mock);
    spec.timeout_s = Some(0.1);
    assert_failed(&run(&spec, job("t")), FailureKind::Timeout, "timeout_s");
}

#[test]
fn a_server_that_only_fails_halts_the_experiment() {
    let mock = Mock::start(|_| Reply::error(500, "out of memory"));
    let mut spec = served("ollama", &mock);
    spec.retries = 0;
    assert_error(Log::new().drive(&spec, jobs(100)), "out of memory");
    assert_eq!(mock.count(), 20);
}

#[test]
fn a_restart_of_the_server_fails_no_run() {
    let mut mock = echo();
    let (log, spec) = (Log::new(), served("ollama", &mock));
    let model = ctxlab_models::connect(&spec).unwrap();
    mock.stop();
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(400));
            mock.resume();
        });
        let mut log = ctxlab_runner::RunLog::open(log.path()).unwrap();
        let jobs = jobs(3).into_iter().map(Ok::<_, ctxlab_runner::Error>);
        ctxlab_runner::Driver::new(&model, &mut log).run(jobs).unwrap();
    });
    let runs = log.runs();
    assert!(runs.iter().all(Run::is_answered) && runs[0].retries > 0 && mock.count() == 3);
}

#[test]
fn endpoints_share_the_runs_and_stand_in_for_each_other() {
    let (first, mut second) = (echo(), echo());
    let mut spec = served("ollama", &first);
    spec.endpoints.push(second.url());
    Log::new().drive(&spec, jobs(6)).unwrap();
    assert_eq!((first.count(), second.count()), (3, 3));

    second.set_digest("d2");
    assert_error(ctxlab_models::connect(&spec), "differs between");
    second.set_digest("d1");
    let model = ctxlab_models::connect(&spec).unwrap();
    second.stop();
    for _ in 0..2 {
        assert_eq!(model.complete(&Prompt::new("hello")).unwrap().text, "hello");
    }
}

#[test]
fn a_model_that_cannot_be_used_is_an_error_with_the_next_step() {
    let mut mock = Mock::start(|_| Reply::error(404, "no such model"));
    let named = |name: &str, mock: &Mock| {
        let mut spec = served("ollama", mock);
        spec.name = name.into();
        ctxlab_models::connect(&spec)
    };
    assert_error(named("ollama:other", &mock), "ollama pull other");
    assert_error(named("openai:other", &mock), "its models: m");
    assert_error(named("gpt", &mock), "names no model");
    let mut spec = served("ollama", &mock);
    spec.window = Some(9000);
    assert_error(ctxlab_models::connect(&spec), "window = 8192");
    spec.timeout_s = Some(f64::NAN);
    assert_error(ctxlab_models::connect(&spec), "timeout_s");
    let baseline = ctxlab_models::connect(&ModelSpec::default()).unwrap();
    assert_error(baseline.complete(&Prompt::new("?")), "cannot write");

    let mut spec = served("ollama", &mock);
    spec.reconnect_s = 0.0;
    let model = ctxlab_models::connect(&spec).unwrap();
    mock.stop();
    assert_error(model.complete(&Prompt::new("?")), "has been gone");
    assert_error(named("ollama:m", &mock), "ollama serve");
}

#[test]
fn the_output_limit_takes_the_name_that_the_server_wants() {
    let mock = Mock::start(|request| match request.body.get("max_tokens") {
        Some(_) => Reply::error(400, "Use 'max_completion_tokens' instead."),
        None => Reply::say("a.py"),
    });
    assert!(run(&served("openai", &mock), job("t")).is_answered());
    assert_eq!(mock.latest().body["max_completion_tokens"], 1024);
}

#[test]
fn each_fault_has_its_cause() {
    for (api, (fault, cause)) in
        ["openai", "ollama", "anthropic"].map(|api| FAULTS.map(|it| (api, it))).concat()
    {
        // No program runs that could be killed, or run out of time.
        if matches!(fault, Fault::Killed | Fault::TimeOut) {
            continue;
        }
        let mock = Mock::start(move |request| match fault {
            _ if request.number == 0 => Reply::call("list", &json!({})),
            Fault::Refused(status, words) => Reply::error(status, words),
            Fault::StalledStream => {
                std::thread::sleep(std::time::Duration::from_secs(10));
                Reply::Torn
            }
            _ => Reply::Torn,
        });
        let (log, mut spec) = (Log::new(), served(api, &mock));
        (spec.retries, spec.timeout_s) = (0, Some(2.0));
        let halted = log.drive(&spec, vec![job("t")]).is_err();
        assert_eq!(halted, matches!(fault, Fault::Refused(402, _)), "{api} {fault:?}");
        assert_eq!(log.runs()[0].cause(), Some(cause), "{api} {fault:?}");
    }
}

#[test]
fn a_server_s_failures_have_their_causes() {
    let second_replies: [(fn() -> Reply, Cause); 8] = [
        (|| Reply::error(429, "slow down"), Cause::Outage),
        (|| Reply::error(503, "loading"), Cause::Outage),
        (|| Reply::error(500, "error parsing tool call"), Cause::Arm),
        (|| Reply::error(500, "oops"), Cause::Unknown),
        (|| Reply::error(504, "timed out"), Cause::Unknown),
        (|| Reply::Torn, Cause::Unknown),
        (|| Reply::error(400, "over the context length"), Cause::Arm),
        (|| Reply::say(""), Cause::Arm),
    ];
    for (reply, cause) in second_replies {
        let first = || Reply::call("list", &json!({})).having_read(90);
        let mock = Mock::start(move |request| if request.number == 0 { first() } else { reply() });
        let mut spec = served("openai", &mock);
        spec.retries = 0;
        let run = run(&spec, job("t"));
        assert!(run.cause() == Some(cause) && run.usage.total() >= 100, "{:?}", run.failure);
    }
    let mock = Mock::start(|_| Reply::error(400, "over the context length"));
    assert_eq!(run(&served("openai", &mock), job("t")).cause(), Some(Cause::Outage));
}

#[test]
fn a_count_that_cannot_be_true_is_replaced_by_an_estimate() {
    let mock = Mock::start(|_| Reply::say("a.py").having_read(1 << 60));
    let run = run(&served("openai", &mock), job("t"));
    assert!(run.is_answered() && run.usage.estimated && run.usage.total() < 1000);
}
