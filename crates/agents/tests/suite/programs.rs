//! External agents.

use std::fs;
use std::time::{Duration, Instant};

use ctxlab_runner::{Cause, Ending, FailureKind, Job, ModelSpec, Prices, Run};
use serde_json::{Value, json};

use crate::faults::{FAULTS, Fault};
use crate::support::{Log, assert_error, assert_failed, corpus, patched};

const QUESTION: &str = "Is $(touch pwned) or {{ braces }} or {checkout} safe?";

fn agent_in(log: &Log, script: &str, arguments: &str, timeout_s: f64) -> Run {
    fs::write(log.0.path().join("agent.sh"), script).unwrap();
    let mut spec = ModelSpec::named(format!("command:sh agent.sh {arguments}"));
    (spec.reruns, spec.timeout_s) = (0, Some(timeout_s));
    log.drive(&spec, vec![Job::new("t", "arm", QUESTION, corpus()).packet("PACKET")]).unwrap();
    log.runs().remove(0)
}

fn agent(script: &str, arguments: &str) -> Run {
    agent_in(&Log::new(), script, arguments, 60.0)
}

/// An agent that prints `events` as JSON Lines, with `ROOT` for its checkout.
fn printing(events: &[Value]) -> Run {
    agent(&script(events, ""), "")
}

#[test]
fn the_prompt_arrives_as_text_by_stdin_or_file() {
    let by_file = agent("cat - \"$1\" >\"$2\"; echo chatter", "{prompt_file} {answer_file}");
    for run in [agent("cat", ""), by_file] {
        assert!(run.answer.ends_with(&format!("PACKET\n\n{QUESTION}")), "{}", run.answer);
        assert!(run.answer.matches("PACKET").count() == 1 && run.edits.is_empty());
    }
}

#[test]
fn the_checkout_has_the_corpus_and_one_commit() {
    let run = agent("git rev-list --all --count; git ls-files; echo $PWD/src/ui.py", "");
    assert_eq!(run.answer, "1\nREADME.md\nsrc/net.py\nsrc/ui.py\nsrc/ui.py");
}

#[test]
fn edits_are_recorded_committed_or_not() {
    let script = "echo a >src/ui.py; git -c user.name=a -c user.email=a@invalid -c commit.gpgsign=false \
        commit -qam a; rm README.md; echo b >new.py; echo c >.history";
    let run = agent(script, "");
    let edits: Vec<_> = run.edits.iter().map(|edit| (&*edit.path, edit.text.as_deref())).collect();
    assert_eq!(edits, [("README.md", None), ("new.py", Some("b\n")), ("src/ui.py", Some("a\n"))]);
    assert!(run.is_answered() && run.usage.partial);
}

#[test]
fn a_timeout_kills_the_whole_group() {
    let log = Log::new();
    let marker = log.0.path().join("survived");
    let started = Instant::now();
    let script = format!("(sleep 1; touch '{}') & sleep 30", marker.display());
    assert_failed(&agent_in(&log, &script, "", 0.1), FailureKind::Timeout, "killed");
    std::thread::sleep(Duration::from_millis(1500));
    assert!(!marker.exists() && started.elapsed() < Duration::from_secs(25));
}

#[test]
fn a_failing_or_silent_agent_gives_no_answer() {
    let failed = agent("echo a.py; echo not logged in >&2; exit 3", "");
    assert_failed(&failed, FailureKind::Agent, "status 3: not logged in");
    assert_failed(&agent("true", ""), FailureKind::NoFinalAnswer, "no answer");
    let connect =
        |line: &str| ctxlab_agents::connect(&ModelSpec::named(format!("command:{line}"))).unwrap();
    assert_error(connect("./no-such-agent"), "was not found");
    assert_error(connect("cat | cat"), "not run by a shell");
}

#[test]
fn a_changed_script_is_another_model() {
    let log = Log::new();
    agent_in(&log, "echo one", "", 60.0);
    assert_eq!(agent_in(&log, "echo two", "", 60.0).answer, "two");
}

#[test]
fn claude_code_events_are_read() {
    let usage = json!({
        "input_tokens": 5, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 100,
        "output_tokens": 7,
    });
    let calls = |id: &str, name: &str, input: Value| {
        let content = json!([{ "type": "tool_use", "id": id, "name": name, "input": input }]);
        json!({ "type": "assistant", "message": { "id": "m1", "usage": usage, "content": content } })
    };
    let found =
        json!([{ "type": "tool_result", "tool_use_id": "a", "content": "ROOT/src/net.py" }]);
    let mut events = vec![
        json!({ "type": "system", "subtype": "init" }),
        calls("a", "Grep", json!({ "pattern": "retry" })),
        calls("b", "Read", json!({ "file_path": "ROOT/src/ui.py", "offset": 2, "limit": 3 })),
        json!({ "type": "user", "message": { "content": found } }),
    ];
    assert_failed(&printing(&events), FailureKind::Agent, "no `result`");
    events
        .push(json!({ "type": "result", "subtype": "success", "result": "a.py", "usage": usage }));
    let run = printing(&events);
    assert_eq!((&*run.answer, run.usage.input, run.usage.cached), ("a.py", 125, 100));
    assert_eq!((&*run.steps[0].offered[0], run.steps[1].tokens), ("src/net.py", 132));
    assert_eq!(
        (&*run.steps[1].opened[0].path, run.steps[1].opened[0].lines),
        ("src/ui.py", Some((2, 4)))
    );
    events[4]["is_error"] = true.into();
    assert_failed(&printing(&events), FailureKind::Agent, "a.py");
}

#[test]
fn codex_events_are_read() {
    let item = |item: Value| json!({ "type": "item.completed", "item": item });
    let shell = |command: &str, output: &str| {
        item(
            json!({ "type": "command_execution", "command": command, "aggregated_output": output }),
        )
    };
    let usage = json!({ "input_tokens": 900, "cached_input_tokens": 800, "output_tokens": 9 });
    let mut events = vec![
        json!({ "type": "thread.started" }),
        item(json!({ "type": "agent_message", "text": "Looking." })),
        shell("bash -lc 'rg -n retry'", "src/net.py:3:def retry"),
        shell("bash -lc 'sed -n 1,9p src/net.py'", "import time"),
        item(json!({ "type": "agent_message", "text": "src/net.py" })),
        json!({ "type": "turn.completed", "usage": usage }),
    ];
    let run = printing(&events);
    assert_eq!((&*run.answer, run.usage.total(), run.usage.cached), ("src/net.py", 909, 800));
    assert!(run.steps[0].offered == ["src/net.py"] && run.steps[1].opened[0].path == "src/net.py");
    events[5] = json!({ "type": "turn.failed", "error": { "message": "usage limit" } });
    assert_failed(&printing(&events), FailureKind::Agent, "usage limit");
}

#[test]
fn aider_s_banner_is_no_part_of_the_answer() {
    let banner = r"echo; echo Aider v0.86.2; echo Added src/ui.py to the chat.; echo";
    let run =
        agent(&format!("{banner}; echo src/net.py; echo Tokens: 2.4k sent, 31 received."), "");
    assert_eq!((&*run.answer, run.usage.input, run.usage.output), ("src/net.py", 2400, 31));
    let failed = agent(&format!("{banner}; echo litellm.APIConnectionError"), "");
    assert_failed(&failed, FailureKind::Agent, "APIConnectionError");
}

/// A script that prints `events` and goes on with `rest`.
fn script(events: &[Value], rest: &str) -> String {
    let lines: Vec<String> = events.iter().map(Value::to_string).collect();
    format!("sed \"s|ROOT|$PWD|g\" <<'END'\n{}\nEND\n{rest}\n", lines.join("\n"))
}

/// The start of Claude Code's output: one reply of a million tokens.
fn first_reply() -> Vec<Value> {
    let usage = json!({ "input_tokens": 999_990, "output_tokens": 10 });
    vec![
        json!({ "type": "system", "subtype": "init" }),
        json!({ "type": "assistant", "message": { "id": "m1", "model": "big", "usage": usage } }),
    ]
}

#[test]
fn an_exit_is_the_arm_s_doing_unless_it_tells_of_an_outage() {
    let claude = |last: Value| script(&[first_reply(), vec![last]].concat(), "exit 1");
    let result = |subtype: &str, said: &str| {
        claude(json!({ "type": "result", "subtype": subtype, "is_error": true, "result": said }))
    };
    for (script, cause) in [
        ("echo src/ui.py; exit 1".into(), Cause::Arm),
        ("echo src/ui.py; echo FileNotFoundError >&2; exit 1".into(), Cause::Arm),
        ("echo src/ui.py; exit 75".into(), Cause::Outage),
        ("echo 'Error: rate limit reached' >&2; exit 1".into(), Cause::Outage),
        ("echo x >src/ui.py; echo 'test_rate_limit failed' >&2; exit 1".into(), Cause::Unknown),
        ("echo src/ui.py; kill -9 $$".into(), Cause::Unknown),
        ("echo 'I could not find the /login route'; exit 1".into(), Cause::Unknown),
        ("echo 'API Error: 504 Gateway Timeout'; exit 1".into(), Cause::Unknown),
        ("echo 'APITimeoutError: Request timed out' >&2; exit 1".into(), Cause::Unknown),
        ("echo 'API Error: 429 slow down'".into(), Cause::Outage),
        (script(&first_reply(), "exit 1"), Cause::Arm),
        (result("error_max_turns", ""), Cause::Arm),
        (result("success", "Prompt is too long"), Cause::Arm),
        (result("success", "API Error: 429 slow down"), Cause::Outage),
        ("echo 'API Error: 502 Provider returned error'; exit 1".into(), Cause::Unknown),
        ("sh -c 'kill -9 $$'; exit $?".into(), Cause::Unknown),
        (result("success", "Invalid API key"), Cause::Outage),
        (result("error_during_execution", ""), Cause::Unknown),
        (claude(json!({ "type": "system", "subtype": "api_retry" })), Cause::Unknown),
        (
            claude(json!({ "type": "system", "subtype": "api_retry", "error_status": 529 })),
            Cause::Outage,
        ),
    ] {
        let run = agent(&script, "");
        assert_eq!((run.cause(), run.revises), (Some(cause), None), "{script}");
    }
}

/// A script that prints what `program` does when `fault` follows its first tool call.
fn suffering(program: &str, fault: Fault) -> String {
    let is_claude = program == "claude";
    let [start, call, result] = if is_claude {
        let call = json!([{ "type": "tool_use", "id": "a", "name": "Bash" }]);
        let result = json!([{ "type": "tool_result", "tool_use_id": "a" }]);
        [
            json!({ "type": "system", "subtype": "init" }),
            json!({ "type": "assistant", "message": { "content": call, "stop_reason": null } }),
            json!({ "type": "user", "message": { "content": result } }),
        ]
    } else {
        let item = |event| json!({ "type": event, "item": { "type": "command_execution" } });
        [json!({ "type": "thread.started" }), item("item.started"), item("item.completed")]
    };
    let error = match (fault, is_claude) {
        (Fault::TimeOut, _) => return script(&[start, call], "sleep 60"),
        (Fault::Killed, _) => return script(&[start, call], "kill -9 $$"),
        (Fault::StalledStream, _) => return script(&[start, call, result], "sleep 60"),
        (Fault::BrokenStream, true) => "API Error: Connection error.".into(),
        (Fault::BrokenStream, false) => "stream disconnected before completion".into(),
        (Fault::Refused(status, words), true) => format!("API Error: {status} {words}"),
        (Fault::Refused(429, _), false) => {
            "exceeded retry limit, last status: 429 Too Many Requests, request id: req_a".into()
        }
        (Fault::Refused(502, words), false) => {
            format!("unexpected status 502 Bad Gateway: {words}")
        }
        (Fault::Refused(status, words), false) => format!("unexpected status {status}: {words}"),
    };
    let end = if is_claude {
        json!({ "type": "result", "subtype": "success", "is_error": true, "result": error })
    } else {
        json!({ "type": "turn.failed", "error": { "message": error } })
    };
    script(&[start, call, result, end], "exit 1")
}

#[test]
fn each_fault_has_its_cause() {
    std::thread::scope(|scope| {
        for (program, (fault, cause)) in
            ["claude", "codex"].map(|name| FAULTS.map(|it| (name, it))).concat()
        {
            scope.spawn(move || {
                let limit =
                    if matches!(fault, Fault::StalledStream | Fault::TimeOut) { 3.0 } else { 60.0 };
                let run = agent_in(&Log::new(), &suffering(program, fault), "", limit);
                let first = run.revises.or(run.cause());
                assert_eq!(first, Some(cause), "{program} {fault:?}: {:?}", run.failure);
            });
        }
    });
}

#[test]
fn a_request_that_an_agent_sent_again_may_be_a_second_draw() {
    for (status, is_redrawn) in [(502, true), (529, false), (429, false)] {
        let retry = json!({ "type": "system", "subtype": "api_retry", "error_status": status });
        let run =
            printing(&[retry, json!({ "type": "result", "subtype": "success", "result": "a" })]);
        assert_eq!(
            (run.is_answered(), run.retries, run.redrawn),
            (true, 1, is_redrawn),
            "{status}"
        );
    }
}

#[test]
fn a_timeout_keeps_its_tokens_and_edits() {
    let script = format!("echo x >src/ui.py\n{}", script(&first_reply(), "sleep 60"));
    let run = agent_in(&Log::new(), &script, "", 2.0);
    assert_failed(&run, FailureKind::Timeout, "killed");
    assert!(run.is_result() && run.patch.unwrap().contains("+x\n"));
    assert_eq!((run.models["big"].total(), run.edits.len()), (1_000_000, 1));
}

#[test]
fn the_limit_on_cost_kills_an_agent_or_follows_its_reports() {
    let drive = |script: String, prices| {
        let (log, mut spec) = (Log::new(), ModelSpec::named("command:sh agent.sh"));
        fs::write(log.0.path().join("agent.sh"), script).unwrap();
        spec.prices = prices;
        log.drive_with(
            &spec,
            (0..4).map(|n| Job::new(n.to_string(), "arm", "?", corpus())).collect(),
            |driver| driver.max_cost(1.0),
        )
    };
    let killed = drive(script(&first_reply(), "sleep 60"), Some(Prices::new(2.0, 2.0))).unwrap();
    assert_eq!((killed.ending, killed.done(), killed.cost), (Ending::MaxCost, 0, Some(2.0)));
    let unpriced = drive(script(&first_reply(), "sleep 60"), None).unwrap();
    assert_eq!((unpriced.ending, unpriced.done()), (Ending::MaxCost, 0));

    let ending = |cost: Value| {
        let usage = json!({ "input_tokens": 9 });
        let result = json!({
            "type": "result", "subtype": "success", "result": "a", "usage": usage, "total_cost_usd": cost,
        });
        script(&[result], "")
    };
    let reported = drive(ending(1.into()), None).unwrap();
    assert_eq!(
        (reported.ending, reported.answered, reported.cost),
        (Ending::MaxCost, 1, Some(1.0))
    );
    assert_error(drive(ending(Value::Null), None), "cannot be kept");
}

#[test]
fn subagents_count_whether_they_are_streamed_or_summed() {
    let read = printing;
    let own = json!({ "input_tokens": 100, "output_tokens": 4 });
    let mut result = json!({ "type": "result", "subtype": "success", "result": "a", "usage": own });
    let message = json!({ "id": "m2", "usage": { "input_tokens": 5000 } });
    let streamed = json!({ "type": "assistant", "parent_tool_use_id": "u1", "message": message });
    assert_eq!(read(&[streamed, result.clone()]).usage.total(), 5104);
    result["modelUsage"] = json!({
        "big": { "inputTokens": 100, "outputTokens": 4 },
        "small": { "inputTokens": 3000, "cacheCreationInputTokens": 2000 },
    });
    let twice = read(&[result.clone(), result]);
    assert_eq!((twice.usage.total(), twice.models["small"].cache_write), (5104, 2000));
}

#[test]
fn colours_and_half_emoji_are_no_part_of_an_answer() {
    let answer = |stdout: &str| agent(&format!("cat <<'END'\n{stdout}\nEND"), "").answer;
    assert_eq!(answer("\x1b[1;36ma.py\x1b[0m \x1b]8;;file:///b\x1b\\b.py\x1b(B"), "a.py b.py");
    let result = r#"{"type": "result", "subtype": "success",
        "result": "\u001b[1ma.py \ud83d \ud83d\ude00 \ude00 \\ud83d"}"#;
    assert_eq!(answer(result), "a.py \u{fffd} \u{1f600} \u{fffd} \\ud83d");
}

#[test]
fn the_patch_holds_every_change_to_the_job_s_own_checkout() {
    let log = Log::new();
    let script =
        r"printf 'caf\351 2\n' >menu.txt; printf '\0\3' >img; echo x >.new; rm -r old .git";
    fs::write(log.0.path().join("agent.sh"), script).unwrap();
    let files: [(&str, &[u8]); 3] = [("menu.txt", b"caf\xe9 1\n"), ("img", b"\0"), ("old/a", b"a")];
    let (template, job) = log.checked_out(Job::new("t", "arm", "?", corpus()), &files);
    let spec = ModelSpec::named("command:sh agent.sh");
    log.drive(&spec, vec![job.clone()]).unwrap();
    let left = patched(&template, &log.runs()[0]);
    assert_eq!(left.paths().collect::<Vec<_>>(), [".new", "img", "menu.txt"]);
    assert_eq!(left.read("menu.txt").unwrap().unwrap(), b"caf\xe9 2\n");
    assert_eq!(left.read("img").unwrap().unwrap(), b"\0\x03");

    let lazy = job.checkout(|| panic!("a resume with nothing to do makes no checkout"));
    assert_eq!(log.drive(&spec, vec![lazy]).unwrap().reused, 1);
}

#[test]
fn a_removed_checkout_fails_one_run_and_says_why() {
    let run = agent(r#"echo src/ui.py; case "$PWD" in */checkout) rm -rf "$PWD";; esac"#, "");
    assert_failed(&run, FailureKind::Agent, "removed its checkout");
    assert!(run.is_result());
}

mod isolated {
    use super::*;

    #[test]
    #[ignore = "needs bubblewrap"]
    fn a_sandboxed_agent_sees_its_script_and_nothing_beside_it() {
        let log = Log::new();
        let script =
            r#"ls "$(dirname "$0")" >"$2"; tail -n 1 "$1" >>"$2"; echo "$NAME" >src/ui.py"#;
        fs::write(log.0.path().join("agent.sh"), script).unwrap();
        let mut spec = ModelSpec::named("command:sh agent.sh {prompt_file} {answer_file}");
        spec.sandbox = Some(ctxlab_sandbox::Isolation::Auto);
        spec.env.insert("NAME".into(), "x".into());
        log.drive(&spec, vec![Job::new("t", "arm", "t", corpus())]).unwrap();
        let run = log.runs().remove(0);
        assert_eq!((&*run.answer, run.edits[0].text.as_deref()), ("agent.sh\nt", Some("x\n")));
    }
}
