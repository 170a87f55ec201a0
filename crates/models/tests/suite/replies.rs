//! What models say, and what counts as an answer.

use ctxlab_runner::{FailureKind, Prompt, Protocol};
use serde_json::json;

use crate::mock::{Mock, Reply};
use crate::{Log, assert_error, assert_failed, job, jobs, run, served};

#[test]
fn native_calls_are_run_and_logged_with_their_files_and_tokens() {
    for api in ["ollama", "openai"] {
        let mock = Mock::start(|request| match request.turn() {
            0 => Reply::call("search", &json!({ "pattern": "retry" })).having_read(100),
            1 => Reply::call("read", &json!(r#"{"path": "src/net.py"}"#)).having_read(150),
            _ => Reply::say("src/net.py").having_read(200),
        });
        let run = run(&served(api, &mock), job("t").packet("THE PACKET").replicate(3));
        assert_eq!((&*run.answer, run.calls, run.seed), ("src/net.py", 3, Some(3)));
        assert_eq!((run.usage.input, run.usage.output, run.usage.estimated), (450, 30, false));
        assert_eq!(run.usage.cached, if api == "openai" { 225 } else { 0 });
        assert_eq!((&*run.steps[0].offered[0], run.steps[0].tokens), ("src/net.py", 110));
        assert_eq!((run.steps[1].opened[0].lines, run.steps[1].tokens), (Some((1, 4)), 270));

        let sent = mock.latest();
        assert!(sent.text().contains("THE PACKET") && sent.text().contains("4:     time.sleep"));
        assert!(run.transcript[0].content.ends_with("[packet]"));
        if api == "ollama" {
            assert!(sent.body["truncate"] == false && sent.body["shift"] == false);
            assert_eq!(sent.body["options"]["num_ctx"], 8192);
            assert_eq!(run.digest.as_deref(), Some("d1"));
        } else {
            assert_eq!(
                sent.messages()[2]["tool_calls"][0]["id"],
                sent.messages()[3]["tool_call_id"]
            );
        }
    }
}

#[test]
fn a_model_without_tool_calls_gets_json_actions() {
    let mock = Mock::start(|request| match request.turn() {
        _ if request.has_tools() => Reply::error(400, "m does not support tools"),
        0 => Reply::say(r#"{"action": "list", "arguments": {"path": "src"}}"#),
        _ => Reply::say(r#"{"answer": "src/ui.py"}"#),
    });
    let mut spec = served("ollama", &mock);
    let run = run(&spec, job("t"));
    assert_eq!((&*run.answer, run.steps[0].listed.as_deref()), ("src/ui.py", Some("src")));
    let sent = mock.latest();
    assert_eq!(sent.body["format"]["anyOf"].as_array().unwrap().len(), 5);
    assert_eq!(sent.messages()[3]["role"], "user");

    // The mock counts the schema among the prompt's tokens, and the last schema is shorter.
    (spec.max_turns, spec.check_token_counts) = (Some(1), false);
    let forced = crate::run(&spec, job("t"));
    assert!(forced.forced && forced.is_answered());
    assert_eq!(mock.latest().body["format"]["required"], json!(["answer"]));

    spec.protocol = Protocol::Native;
    assert_error(Log::new().drive(&spec, jobs(1)), "no native tool calls");
}

#[test]
fn a_call_in_the_text_is_run_and_a_broken_one_repaired() {
    let mock = Mock::start(|request| match request.turn() {
        0 => Reply::say(r#"<tool_call>{"name": "search", "arguments": {"pattern": "dra"#),
        1 => Reply::say(r#"Sure: {"name": "search", "arguments": {"pattern": "draw"}}"#),
        2 => Reply::call("grep", &json!({})),
        _ => Reply::say("src/ui.py"),
    });
    let run = run(&served("openai", &mock), job("t"));
    assert_eq!((&*run.answer, run.forced), ("src/ui.py", false));
    assert_eq!(run.steps[0].offered, ["src/ui.py"]);
    assert!(run.steps[1].error && mock.latest().text().contains("not a valid tool call"));
}

#[test]
fn at_the_turn_limit_the_model_is_asked_once_more_without_tools() {
    let last_words = [
        ("src/net.py", true),
        (r#"{"name": "list", "arguments": {}}"#, false),
        ("<think>it must be src/net.py</think>", false),
    ];
    for (words, is_answer) in last_words {
        let mock = Mock::start(move |request| {
            if request.has_tools() { Reply::call("list", &json!({})) } else { Reply::say(words) }
        });
        let mut spec = served("ollama", &mock);
        spec.max_turns = Some(2);
        let run = run(&spec, job("t"));
        assert_eq!((mock.count(), run.forced, run.is_answered()), (3, true, is_answer));
        if !is_answer {
            assert_failed(&run, FailureKind::NoFinalAnswer, "once more");
        }
    }
    let stubborn = Mock::start(|_| Reply::call("list", &json!({})));
    assert_failed(&run(&served("ollama", &stubborn), job("t")), FailureKind::NoFinalAnswer, "call");
}

#[test]
fn thinking_is_stored_and_is_no_part_of_the_answer() {
    for message in [
        json!({ "content": "<think>src/ui.py?</think>src/net.py" }),
        json!({ "content": [
            { "type": "thinking", "thinking": [{ "type": "text", "text": "src/ui.py?" }] },
            { "type": "text", "text": "src/net.py" },
        ] }),
        json!({ "content": "src/net.py", "thinking": "src/ui.py?" }),
        json!({ "content": [{ "text": "src/net.py" }], "reasoning_content": "src/ui.py?" }),
    ] {
        let mock = Mock::start(move |_| Reply::Message(message.clone(), None));
        let spec = served("openai", &mock);
        let run = run(&spec, job("t"));
        assert_eq!((&*run.answer, &*run.transcript[2].thinking), ("src/net.py", "src/ui.py?"));
        let completion =
            ctxlab_models::connect(&spec).unwrap().complete(&Prompt::new("?")).unwrap();
        assert_eq!(completion.text, "src/net.py");
    }
}

#[test]
fn a_configured_template_fails_the_run() {
    let mock = Mock::start(|_| Reply::say("Sorry, the service\nis BUSY."));
    let mut spec = served("ollama", &mock);
    spec.canned = vec!["service is busy".into()];
    assert_failed(&run(&spec, job("t")), FailureKind::CannedOutput, "service is busy");
}

#[test]
fn one_answer_to_every_task_halts_and_those_runs_are_repeated() {
    let mock = Mock::start(|request| {
        Reply::say(if (1..6).contains(&request.number) {
            "Happy to help!"
        } else {
            request.question()
        })
    });
    let (log, spec) = (Log::new(), served("ollama", &mock));
    assert_error(log.drive(&spec, jobs(30)), "canned-output: 5 different tasks");
    let answered: Vec<_> = log.runs().into_iter().filter(|run| run.failure.is_none()).collect();
    assert_eq!((mock.count(), answered.len(), &*answered[0].task), (6, 1, "t0"));

    let resumed = log.drive(&spec, jobs(30)).unwrap();
    assert_eq!((resumed.reused, resumed.answered), (1, 29));
}

#[test]
fn a_file_that_many_tasks_share_is_no_template_unless_nothing_else_is_ever_said() {
    let hot = Mock::start(|r| Reply::say(if r.number == 9 { "src/ui.py" } else { "src/net.py" }));
    assert_eq!(Log::new().drive(&served("ollama", &hot), jobs(40)).unwrap().answered, 40);
    let stuck = Mock::start(|_| Reply::say("src/net.py"));
    assert_error(Log::new().drive(&served("ollama", &stuck), jobs(40)), "20 different tasks");
}

#[test]
fn replicates_are_all_asked_and_may_differ_or_agree() {
    let mock = Mock::start(|request| Reply::say(if request.number == 0 { "one" } else { "two" }));
    let mut spec = served("ollama", &mock);
    spec.extra.insert("options".into(), json!({ "seed": 7 }));
    let log = Log::new();
    log.drive(&spec, (1..=8).map(|replicate| job("t").replicate(replicate)).collect()).unwrap();
    let runs = log.runs();
    assert_eq!((mock.count(), &*runs[0].answer, &*runs[7].answer), (8, "one", "two"));
    assert_eq!(mock.latest().body["options"]["seed"], 7);
}

#[test]
fn an_edit_keeps_the_file_s_encoding_and_line_ends() {
    let stored: [(&str, &[u8]); 4] = [
        ("latin.py", b"caf\xe9 = 1\n"),
        ("marked.cs", b"\xef\xbb\xbfv = 1\r\n"),
        ("wide.rc", b"\xff\xfev\0=\x001\0\n\0"),
        ("mixed.txt", b"a\r\nv = 1\nb\r\n"),
    ];
    let edited: [&[u8]; 4] = [
        b"caf\xe9 = 2\n\xe9\n",
        b"\xef\xbb\xbfv = 2\r\n\xc3\xa9\r\n",
        b"\xff\xfev\0=\x002\0\n\0\xe9\0\n\0",
        b"a\r\nv = 2\n\xc3\xa9\nb\r\n",
    ];
    let edit = |path: &str, new: &str| {
        Reply::call("edit", &json!({ "path": path, "old": "1", "new": new }))
    };
    let mock = Mock::start(move |request| match request.number {
        0 => edit("latin.py", "\u{65e5}"),
        turn @ 1..=4 => edit(stored[turn - 1].0, "2\n\u{e9}"),
        _ => Reply::say("Done."),
    });
    let (log, folder) = (Log::new(), tempfile::tempdir().unwrap());
    for (path, bytes) in stored {
        std::fs::write(folder.path().join(path), bytes).unwrap();
    }
    let corpus = ctxlab_corpus::Corpus::builder()
        .source(ctxlab_corpus::Source::folder(folder.path()))
        .open()
        .unwrap();
    let job =
        ctxlab_runner::Job::new("t", "arm", "?", corpus).tools(ctxlab_models::builtin("edit"));
    let (template, job) = log.checked_out(job, &stored);
    log.drive(&served("openai", &mock), vec![job]).unwrap();
    let run = log.runs().remove(0);
    assert!(run.steps[0].error && mock.latest().text().contains("stored as windows-1252"));
    let left = crate::patched(&template, &run);
    for ((path, _), bytes) in stored.iter().zip(edited) {
        assert_eq!(left.read(path).unwrap().unwrap(), bytes, "{path}");
    }
}
