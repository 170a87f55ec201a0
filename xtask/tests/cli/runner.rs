//! Runs from end to end: their guards, their cost, and what survives a crash.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::fixtures::{TWO_ARMS, guard};
use crate::mock::{Mock, Reply, Request};
use crate::support::{Lab, Ran};

fn noun(request: &Request) -> &str {
    request.question().rsplit(' ').next().unwrap().trim_end_matches('?')
}

fn right(request: &Request) -> Reply {
    Reply::say(format!("shop/{}_rules.py", noun(request))).having_read(90)
}

/// Six tasks under two arms, put to `mock` with further `[model]` settings.
fn lab(mock: &Mock, api: &str, settings: &str) -> Lab {
    let lab = Lab::new();
    lab.shop(6, &format!("{TWO_ARMS}{}{settings}", mock.table(api)));
    lab
}

/// The log's whole lines.
fn logged(lab: &Lab) -> Vec<Value> {
    let log = std::fs::read(lab.path("out/runs.jsonl")).unwrap_or_default();
    let whole = log.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    whole.map(|line| serde_json::from_slice(line).unwrap()).collect()
}

#[test]
fn a_clean_run_passes_every_guard_and_reports_cost_and_tool_use() {
    let mock = Mock::start(|request| match request.turn() {
        0 => Reply::call("search", &json!({ "pattern": noun(request) })).having_read(90),
        _ if noun(request) < "l" => right(request),
        _ => Reply::say(format!("No {} here.", noun(request))).having_read(90),
    });
    let lab = lab(&mock, "openai", "prices = { input = 1000, output = 5000, cached = 0 }\n");
    let estimate = lab.experiment(&["--dry-run"]).ok().json();
    assert_eq!(mock.count(), 0);
    let verdict = lab.experiment(&[]).ok().json();
    for name in [
        "prompt-truncated",
        "no-final-answer",
        "canned-output",
        "tool-broken",
        "stale-reuse",
        "failed-runs",
    ] {
        assert_eq!(guard(&verdict, name).0, "passed", "{name}");
    }
    // Two calls a run, each of 45 fresh, 45 cached and 10 output tokens. Half the answers are right.
    let arm = &verdict["cost"]["arms"]["none"];
    for (key, value) in
        [("cost_per_case", 0.19), ("cost_per_correct", 0.38), ("cache_hit_rate", 0.5)]
    {
        assert!((arm[key].as_f64().unwrap() - value).abs() < 1e-9, "{key}: {arm}");
    }
    let notes = verdict["cost"]["notes"].to_string();
    assert!(notes.contains("Costs are estimates") && notes.contains("shorter than the 1024"));
    assert!(estimate["estimate"]["cost"][1].as_f64().unwrap() > 12.0 * 0.19, "{estimate}");
    let calls = json!({ "arm": "none", "tool": "search", "calls": 6, "refused": 0, "runs": 6 });
    assert!(verdict["tool_calls"].as_array().unwrap().contains(&calls));
}

#[test]
fn faulty_runs_fire_their_guards_and_run_again_unless_the_fault_was_their_own() {
    let faulty = Arc::new(AtomicBool::new(true));
    let is_faulty = Arc::clone(&faulty);
    let mock = Mock::start(move |request| match noun(request) {
        _ if !is_faulty.load(Ordering::SeqCst) => right(request),
        "basket" => right(request).having_read(8192),
        "coupon" => {
            Reply::say(r#"{"name": "read", "arguments": {"path": "shop/coupon_rules.py"}}"#)
        }
        "invoice" => Reply::say("The service is busy. See shop/invoice_rules.py"),
        "ledger" => Reply::error(500, "out of memory"),
        _ => right(request),
    });
    let lab = lab(&mock, "ollama", "canned = ['service is busy']\nretries = 0\nmax_turns = 1\n");
    let verdict = lab.experiment(&[]).fails(0, &["failed runs: 8"]).json();
    for name in ["prompt-truncated", "no-final-answer", "canned-output", "failed-runs"] {
        assert_eq!(guard(&verdict, name).0, "fired", "{name}");
    }
    // Two tasks were answered, and the one that ended on a tool call scores nothing.
    assert_eq!(
        (&verdict["advice"], &verdict["arm_means"]["none"]),
        (&json!("invalid"), &json!(2.0 / 3.0))
    );

    faulty.store(false, Ordering::SeqCst);
    let before = mock.count();
    let verdict = lab.experiment(&[]).ok().json();
    // The two runs that never gave an answer have had their draw.
    assert_eq!((guard(&verdict, "no-final-answer").0, mock.count() - before), ("fired", 6));
}

#[test]
fn the_text_after_the_question_reaches_a_model() {
    let mock = Mock::start(|request| match request.question().strip_suffix("?\n\nOne path.") {
        Some(asked) => Reply::say(format!("shop/{}_rules.py", asked.rsplit(' ').next().unwrap())),
        None => Reply::say("It was not there."),
    });
    let lab = lab(&mock, "openai", "");
    lab.edit("ctxlab.toml", "tasks.file", "after_question = 'One path.'\ntasks.file");
    assert_eq!(lab.experiment(&[]).ok().json()["arm_means"]["none"], 1.0);
}

#[test]
fn one_answer_to_everything_halts() {
    let mock = Mock::start(|_| Reply::say("I cannot help with that."));
    let lab = lab(&mock, "ollama", "");
    let halted = lab.experiment(&[]).fails(2, &["canned-output", "I cannot help", "hint: "]).json();
    assert_eq!(guard(&halted, "canned-output").0, "fired");
    assert!(mock.count() < 12 && !lab.path("out/verdict.json").exists());

    // A real file might be the right answer to a few tasks, so that is only flagged.
    let mock = Mock::start(|_| Reply::say("shop/basket_rules.py"));
    let verdict = self::lab(&mock, "ollama", "").experiment(&[]).ok().json();
    assert_eq!(guard(&verdict, "canned-output").0, "fired");
}

#[test]
fn one_answer_under_one_arm_is_pointed_out() {
    let mock = Mock::start(|request| {
        if request.text().contains("_rules.py") { right(request) } else { Reply::say("No idea.") }
    });
    let limits = lab(&mock, "ollama", "").experiment(&[]).ok().json()["limits"].to_string();
    assert!(limits.contains("`none`, 6 of 6 tasks") && !limits.contains("`listing`, "), "{limits}");
}

#[test]
fn packets_over_the_window_stop_the_experiment_before_it_spends() {
    let mock = Mock::start(right);
    let long =
        format!("window = 256\n[[arm]]\nname = 'template'\ntext = '{}'\n", "Look. ".repeat(300));
    let words = ["prompt-truncated", "`template`, 6 of 6", "a window of at least 2048"];
    lab(&mock, "ollama", &long).experiment(&[]).fails(2, &words);
    assert_eq!(mock.count(), 0);
}

#[test]
fn runs_of_another_build_of_the_model_are_never_reused() {
    let mock = Mock::start(right);
    let lab = lab(&mock, "ollama", "");
    lab.experiment(&[]).ok();
    mock.set_digest("d2");
    let stopped = lab.experiment(&["--max-tokens", "1500"]).fails(0, &["spending limit"]).json();
    assert_eq!((&stopped["runs"], &stopped["outcome"]), (&json!(2), &json!("inconclusive")));
    let verdict = lab.experiment(&[]).ok().json();
    assert_eq!((guard(&verdict, "stale-reuse").0, mock.count()), ("fired", 24));
    assert_eq!(
        (&verdict["digest"], &verdict["cost"]["tokens"]["output"]),
        (&json!("d2"), &json!(240))
    );
    lab.experiment(&["--max-cost", "1"]).fails(2, &["needs prices"]);
}

#[test]
fn a_key_reaches_the_server_and_no_file() {
    const KEY: &str = "sk-test-0123456789";
    let mock = Mock::start(|request| match noun(request) {
        "basket" => Reply::error(400, &format!("cannot serve {}", request.headers)),
        _ => right(request),
    });
    let lab = lab(&mock, "openai", "api_key_env = 'LAB_KEY'\n");
    lab.experiment(&[]).fails(2, &["LAB_KEY is not set"]);
    let ran = Ran::of(lab.command(&["experiment", "--out", "out"]).env("LAB_KEY", KEY)).ok();
    assert!(
        mock.latest().headers.contains(KEY) && lab.read("out/runs.jsonl").contains("Bearer [key]")
    );
    let files = std::fs::read_dir(lab.path("out")).unwrap();
    let files = files.filter_map(|entry| std::fs::read_to_string(entry.unwrap().path()).ok());
    assert!(files.chain([ran.stdout, ran.stderr]).all(|text| !text.contains(KEY)));
}

#[test]
fn a_tool_that_the_model_ignores_is_said_to_be_untested() {
    let mock = Mock::start(right);
    let arm = "[[arm]]\nname = 'index'\ntools = ['list', 'search', 'read', 'edit']\n";
    let verdict = lab(&mock, "ollama", arm).experiment(&[]).ok().json();
    assert!(verdict["limits"].to_string().contains("sets `index` apart"), "{}", verdict["limits"]);
}

#[cfg(unix)]
mod processes {
    use std::collections::HashMap;
    use std::process::{Child, Command, Stdio};
    use std::sync::Mutex;
    use std::thread::sleep;
    use std::time::{Duration, Instant};

    use super::*;

    fn binary() -> String {
        std::env::var("CTXLAB").unwrap_or_else(|_| env!("CARGO_BIN_EXE_ctxlab").into())
    }

    fn spawn(lab: &Lab) -> Child {
        let mut command = lab.program(&binary());
        command
            .args(["experiment", "--out", "out"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    fn wait_until(holds: impl Fn() -> bool) {
        let started = Instant::now();
        while !holds() {
            assert!(started.elapsed() < Duration::from_mins(2), "waited in vain");
            sleep(Duration::from_millis(1));
        }
    }

    #[test]
    fn an_agent_sees_its_arm_s_files_and_no_later_history() {
        let lab = Lab::new();
        let spec = "model = { name = 'command:sh agent.sh', concurrency = 2 }\ntasks.limit = 4\n\
            [[arm]]\nname = 'none'\n[[arm]]\nname = 'notes'\n";
        let agent = "grep 'Fix the'; git log --all --format=%s; ls; grep -c ' - 1' shop/*";
        lab.history("repo", 12).write("ctxlab.toml", spec).write("agent.sh", agent);
        let ran = lab.experiment(&["ctxlab.toml", "--repo", "repo"]);
        let verdict = ran.fails(0, &["the cost limit was not checked"]).json();
        assert!(verdict["comparisons"][0]["cost_ratio"].is_null(), "{}", verdict["comparisons"]);
        let runs = logged(&lab);
        assert_eq!(runs.len(), 8);
        for run in runs {
            let answer = run["answer"].as_str().unwrap();
            assert_eq!(answer.contains("\nAGENTS.md"), run["arm"] == "notes", "{answer}");
            assert_eq!(answer.matches("Fix the").count(), 1, "{answer}");
            let asked = answer.lines().next().unwrap();
            let faults = if asked.contains("archive") { 3 } else { 2 };
            let file = format!("{}_rules.py:{faults}", asked.rsplit(' ').next().unwrap());
            assert!(answer.contains(&file), "{answer}");
        }
    }

    #[test]
    fn an_mcp_server_that_does_not_start_stops_the_experiment() {
        let arm =
            "[[arm]]\nname = 'index'\nmcp = [{ command = ['sh', '-c', 'echo no licence >&2'] }]\n";
        let lab = Lab::new();
        lab.shop(3, &format!("{TWO_ARMS}{arm}"))
            .experiment(&[])
            .fails(2, &["tool-broken", "no licence"]);
        assert!(logged(&lab).is_empty());
    }

    #[test]
    fn a_second_process_is_refused_and_ctrl_c_resumes() {
        let mock = Mock::start(|request| {
            if request.number == 5 {
                sleep(Duration::from_mins(2));
            }
            right(request)
        });
        let lab = lab(&mock, "ollama", "");
        let mut first = spawn(&lab);
        wait_until(|| mock.count() == 6);
        lab.experiment(&[]).fails(2, &["another run is writing here"]);
        Command::new("sh").args(["-c", &format!("kill -INT {}", first.id())]).status().unwrap();
        assert_eq!((first.wait().unwrap().code(), logged(&lab).len()), (Some(130), 5));
        assert_eq!(lab.experiment(&[]).ok().json()["runs"], 12);
        assert_eq!(mock.count(), 13);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_closed_terminal_ends_the_agent_and_its_checkout_but_not_under_nohup() {
        for (disposition, code) in [("--default-signal=HUP", 130), ("--ignore-signal=HUP", 0)] {
            let lab = Lab::new();
            let (place, go) = (lab.path("place"), lab.path("go"));
            let agent = format!(
                "pwd >{0}.new; mv {0}.new {0}; until [ -e {1} ]; do sleep 0.05; done; echo $$",
                place.display(),
                go.display()
            );
            lab.shop(2, &format!("model.name = 'command:sh agent.sh'\n{TWO_ARMS}"));
            lab.write("agent.sh", &agent);
            let mut command = lab.program("env");
            command.args([disposition, &binary(), "experiment", "--out", "out"]);
            let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            wait_until(|| place.exists());
            Command::new("sh").args(["-c", &format!("kill -HUP {}", child.id())]).status().unwrap();
            if code == 0 {
                lab.write("go", "");
            }
            assert_eq!(child.wait().unwrap().code(), Some(code));
            assert!(!std::path::Path::new(lab.read("place").trim()).exists());
        }
    }

    #[test]
    fn a_write_that_runs_out_of_room_loses_no_run() {
        let mock =
            Mock::start(|request| Reply::say(format!("{} {}", noun(request), "x".repeat(20_000))));
        let lab = lab(&mock, "ollama", "");
        // A limit on file size fails a write half way, as a full disk does.
        let limited = "trap '' XFSZ; ulimit -f 200; exec \"$0\" experiment --out out";
        let mut command = lab.program("sh");
        Ran::of(command.args(["-c", limited, env!("CARGO_BIN_EXE_ctxlab")]))
            .fails(2, &["runs.jsonl"]);
        let kept = logged(&lab);
        assert!((1..12).contains(&kept.len()) && lab.read("out/runs.jsonl").ends_with('\n'));
        assert_eq!(lab.experiment(&[]).ok().json()["runs"], 12);
        assert!(logged(&lab).starts_with(&kept) && mock.count() == 13);
    }

    #[test]
    fn a_few_kills_lose_no_finished_run_and_repeat_none() {
        survive(4);
    }

    #[test]
    #[ignore = "starts the binary 51 times; CI runs it with the release binary"]
    fn fifty_kills_lose_no_finished_run_and_repeat_none() {
        survive(50);
    }

    fn survive(kills: u8) {
        let runs = usize::from(kills) * 36;
        let asked = Arc::new(Mutex::new(HashMap::<String, usize>::new()));
        let tally = Arc::clone(&asked);
        let mock = Mock::start(move |request| {
            let arm = if request.text().contains("_rules.py") { "listing" } else { "none" };
            let cell = json!([noun(request), arm, request.body["seed"]]).to_string();
            *tally.lock().unwrap().entry(cell).or_default() += 1;
            sleep(Duration::from_millis(request.number as u64 % 5));
            right(request)
        });
        let lab = Lab::new();
        lab.shop(6, &format!("replicates = {}\n{TWO_ARMS}{}", runs / 12, mock.table("openai")));
        let cell = |run: &Value| json!([run["task"], run["arm"], run["replicate"]]).to_string();

        let (mut kept, mut times_asked) = (Vec::<Value>::new(), HashMap::new());
        let mut start_up = Duration::from_millis(50);
        for kill in 0..kills {
            let draw = f64::from(blake3::hash(&[kill]).as_bytes()[0]) / 255.0;
            let (before, started, mut child) = (mock.count(), Instant::now(), spawn(&lab));
            // Half of the kills fall while it starts and resumes, and half among the runs.
            if kill % 2 == 0 {
                wait_until(|| mock.count() > before || kept.len() == runs);
                start_up = started.elapsed();
                // However slow the machine, there must be a finished run to lose.
                wait_until(|| !logged(&lab).is_empty());
                sleep(Duration::from_millis(8).mul_f64(draw));
            } else {
                let deadline = started + start_up.mul_f64(draw);
                wait_until(|| mock.count() > before || Instant::now() >= deadline);
            }
            child.kill().unwrap();
            child.wait().unwrap();
            let now = logged(&lab);
            assert!(now.starts_with(&kept), "kill {kill} lost a run");
            for run in &now[kept.len()..] {
                times_asked.insert(cell(run), asked.lock().unwrap()[&cell(run)]);
            }
            kept = now;
        }
        assert!(spawn(&lab).wait().unwrap().success());
        let verdict: Value = serde_json::from_str(&lab.read("out/verdict.json")).unwrap();
        assert!(!kept.is_empty() && logged(&lab).starts_with(&kept));
        assert_eq!((&verdict["runs"], logged(&lab).len()), (&json!(runs), runs));
        let asked = asked.lock().unwrap();
        assert!(times_asked.iter().all(|(cell, times)| asked[cell] == *times));
    }
}

#[test]
fn a_field_that_the_server_refused_is_in_the_verdict() {
    let mock = Mock::start(|request| match request.body.get("seed") {
        Some(_) => Reply::error(400, "Unknown name \"seed\"."),
        None => right(request),
    });
    let verdict = lab(&mock, "openai", "").experiment(&[]).ok().stdout;
    assert!(verdict.contains("refused `seed`, so 12 runs went without it"), "{verdict}");
}

#[cfg(unix)]
#[test]
fn a_file_with_a_working_tree_encoding_stops_no_agent() {
    let lab = Lab::new();
    lab.shop(
        2,
        &format!("model.name = 'command:sh -c \"echo shop >new.txt; ls shop\"'\n{TWO_ARMS}"),
    );
    lab.write("code/.gitattributes", "*.rc working-tree-encoding=UTF-16\n");
    lab.write("code/app.rc", b"\xff\xfea\0\n\0").commit("code", "Start", &[]);
    lab.experiment(&[]).ok();
    lab.edit("ctxlab.toml", "'code'", "'code', rev = 'HEAD'");
    let pinned = lab.run(&["experiment", "--out", "pinned", "--json"]).ok().json();
    assert_eq!(pinned["failures"]["failed"], 0);
    assert!(logged(&lab).iter().all(|run| run["status"] == "answered"));
}

#[test]
fn git_s_safety_settings_are_no_obstacle() {
    let lab = Lab::new();
    lab.history("repo", 3);
    let repo = lab.path("repo").canonicalize().unwrap().display().to_string();
    let run = |args: &[&str], (key, value): (&str, &str), is_foreign: &str| {
        lab.write("none", format!("[safe]\n{key} = {}\n", value.replace('\\', "/")));
        Ran::of(lab.command(args).env("GIT_TEST_ASSUME_DIFFERENT_OWNER", is_foreign))
    };
    let rank = ["rank", "repo", "--query", "validate"];
    run(&rank, ("directory", "/elsewhere"), "1").fails(2, &["dubious ownership"]);
    run(&rank, ("directory", &repo), "1").ok();
    run(&["experiment", "--repo", "repo", "--out", "out"], ("directory", &repo), "1").ok();
    let url = format!("file://{repo}");
    for _ in ["clone", "fetch"] {
        run(&["rank", &url, "--query", "validate"], ("bareRepository", "explicit"), "0").ok();
    }
}
