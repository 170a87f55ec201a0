//! What earlier releases stored still opens. `tests/stored/` is never regenerated: a new format
//! version gets a new sample beside the old.

use std::path::Path;

use serde_json::Value;

use crate::mock::{Mock, Reply};
use crate::support::{Lab, Ran};

/// The agent of the sample `v1-agent` adds a line to this file each time that it starts.
const AGENT_CALLS: &str = "calls.txt";

fn sample(version: &str) -> Lab {
    let lab = Lab::new();
    lab.copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(version), "");
    lab
}

fn document(lab: &Lab, path: &str) -> Value {
    serde_json::from_str(&lab.read(path)).unwrap()
}

#[track_caller]
fn check_verifies(lab: &Lab, out: &str) {
    assert_eq!(lab.run(&["verify", out, "--repo", ".", "--json"]).ok().json()["ok"], true);
}

/// Resumes the folder `out`, with `server` behind both APIs, and returns the verdict.
fn resume(lab: &Lab, spec: &str, out: &str, server: &Mock) -> Value {
    let mut command = lab.command(&["experiment", spec, "--out", out, "--json"]);
    command.env("OLLAMA_HOST", server.url()).env("OPENAI_BASE_URL", server.url() + "/v1");
    Ran::of(&mut command).ok().json()
}

fn server() -> Mock {
    Mock::start(|_| Reply::say("It is in `shop/post.py`."))
}

/// The folder `out` verifies, resumes without a call to a model, judge or agent, and verifies again.
#[track_caller]
fn check_resumes(lab: &Lab, spec: &str, out: &str) {
    let log = format!("{out}/runs.jsonl");
    let (runs, stored) = (lab.read(&log), document(lab, &format!("{out}/verdict.json")));
    check_verifies(lab, out);

    let server = server();
    let resumed = resume(lab, spec, out, &server);
    assert_eq!(server.count(), 0, "resuming called the server");
    assert!(!lab.path(AGENT_CALLS).exists(), "resuming started the agent");
    assert!(lab.read(&log) == runs, "resuming changed {log}");
    for key in ["plan_hash", "runs", "decision", "arm_means"] {
        assert_eq!(&resumed[key], stored.get(key).unwrap(), "{key}");
    }
    check_verifies(lab, out);
}

#[test]
fn a_stored_experiment_verifies_reports_and_resumes() {
    let lab = sample("v1");
    check_verifies(&lab, "experiment");
    let markdown = lab.run(&["report", "experiment", "--markdown"]).ok().stdout;
    assert!(markdown.contains("75.0%"), "{markdown}");

    let page = lab.run(&["report", "experiment", "--json"]).ok().json();
    assert!(lab.read(page["path"].as_str().unwrap()).contains("75.0%"));
    check_resumes(&lab, "ctxlab.toml", "experiment");
}

#[test]
fn stored_runs_and_judgements_of_ollama_are_kept_until_the_model_changes() {
    let lab = sample("v1-server");
    check_resumes(&lab, "ollama.toml", "ollama");

    let server = server();
    server.set_digest("d2");
    let before = lab.read("ollama/runs.jsonl");
    resume(&lab, "ollama.toml", "ollama", &server);
    assert!(server.count() >= 4 && lab.read("ollama/runs.jsonl") != before);
}

#[test]
fn stored_runs_with_settings_and_tools_of_their_own_are_kept() {
    check_resumes(&sample("v1-server"), "openai.toml", "openai");
}

#[test]
fn a_half_finished_folder_says_that_two_releases_made_its_runs() {
    let lab = sample("v1-server");
    let runs = lab.read("openai/runs.jsonl");
    let last = runs.trim_end().rfind('\n').unwrap();
    lab.write("openai/runs.jsonl", &runs[..=last]);
    let limits = resume(&lab, "openai.toml", "openai", &server())["limits"].to_string();
    let all = runs.lines().count();
    assert!(limits.contains(&format!("made {} of the {all} runs", all - 1)), "{limits}");
}

#[cfg(unix)]
#[test]
fn stored_runs_of_an_agent_are_kept_until_its_script_changes() {
    let lab = sample("v1-agent");
    check_resumes(&lab, "ctxlab.toml", "experiment");

    lab.write("agent.sh", lab.read("agent.sh") + "# edited\n");
    lab.run(&["experiment", "--out", "experiment"]).ok();
    assert_eq!(lab.read(AGENT_CALLS).lines().count(), 6);
}

#[cfg(unix)]
#[test]
fn a_stored_experiment_of_format_2_resumes_until_its_notes_change() {
    let lab = sample("v2");
    check_resumes(&lab, "ctxlab.toml", "experiment");
    lab.write("NOTES.md", "Other notes.\n");
    lab.run(&["experiment", "--out", "experiment"]).fails(2, &["plan-changed", "NOTES.md"]);
}

/// The sample that Claude Code made, with the repository of its repair tasks.
fn repair_sample() -> Lab {
    let lab = sample("v2-repair");
    lab.git("", &["init", "-q", "-b", "main", "shop"]);
    let history = std::fs::File::open(lab.path("shop.history")).unwrap();
    Ran::of(lab.program("git").args(["-C", "shop", "fast-import", "--quiet"]).stdin(history)).ok();
    lab.git("shop", &["reset", "-q", "--hard"]);
    lab
}

/// `.ci/steps/54-stored.sh` resumes these folders, which takes the real agent and its sandbox.
#[test]
fn stored_repair_studies_verify_and_report_whether_whole_half_finished_or_of_sections() {
    let lab = repair_sample();
    for out in ["whole", "half", "sections"] {
        assert_eq!(lab.run(&["verify", out, "--repo", "shop", "--json"]).ok().json()["ok"], true);
        let markdown = lab.run(&["report", out, "--markdown"]).ok().stdout;
        assert!(markdown.contains("notes"), "{markdown}");
    }
}

#[cfg(unix)]
#[test]
fn stored_repairs_by_a_named_agent_resume_without_starting_it() {
    use std::os::unix::fs::PermissionsExt as _;

    let lab = repair_sample();
    let calls = lab.path(AGENT_CALLS).display().to_string();
    let script = format!("#!/bin/sh\n[ $1 = --version ] && echo 2.1.358 || echo >>'{calls}'\n");
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(lab.write("bin/claude", script).path("bin/claude"), executable)
        .unwrap();
    let path = format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap());
    let runs = lab.read("portable/runs.jsonl");
    check_verifies(&lab, "portable");

    let mut command = lab.command(&["experiment", "--out", "portable", "--json"]);
    command.env("PATH", path).env("ANTHROPIC_API_KEY", "dummy");
    let verdict = Ran::of(command.env("ANTHROPIC_BASE_URL", server().url())).ok().json();
    assert!(!lab.path(AGENT_CALLS).exists() && lab.read("portable/runs.jsonl") == runs);
    assert_eq!(verdict["arm_means"], serde_json::json!({ "notes": 1.0, "without": 0.0 }));
    check_verifies(&lab, "portable");
}

#[test]
fn a_stored_verdict_that_was_wrong_verifies_and_is_corrected_with_its_reason() {
    let lab = sample("v1-corrected");
    let (runs, first) = (lab.read("experiment/runs.jsonl"), lab.read("experiment/verdict.json"));
    check_verifies(&lab, "experiment");
    let verdict = resume(&lab, "ctxlab.toml", "experiment", &server());
    assert_eq!(verdict["advice"], "invalid");
    assert!(verdict["correction"].as_str().unwrap().contains("said fund (pass)"), "{verdict}");
    assert!(
        lab.read("experiment/runs.jsonl") == runs
            && lab.read("experiment/verdict-v1.json") == first
    );
    check_verifies(&lab, "experiment");
}

#[test]
fn a_verdict_of_earlier_rules_is_named_as_such_and_its_figures_are_still_checked() {
    let lab = sample("v2");
    let text = lab.run(&["verify", "experiment", "--folder-only"]).ok().stdout;
    assert!(text.contains("under earlier rules (version 2)"), "{text}");
    for (file, from, to, key) in [
        ("scores.csv", "rounding,none,1,0", "rounding,none,1,1", "scores.csv"),
        ("verdict.json", "\"notes\": 0.5", "\"notes\": 0.9", "arm_means"),
        ("verdict.json", "\"decision\": \"stop\"", "\"decision\": \"fund\"", "decision"),
        ("runs.jsonl", "\"answer\":\"", "\"answer\":\"x", "scores.csv"),
    ] {
        let (lab, path) = (sample("v2"), format!("experiment/{file}"));
        lab.write(&path, lab.read(&path).replacen(from, to, 1));
        let audit = lab.run(&["verify", "experiment", "--folder-only", "--json"]).json();
        let link = audit["links"].as_array().unwrap().iter().find(|l| l["name"] == "recomputation");
        assert!(link.unwrap()["detail"].as_str().unwrap().contains(key), "{file}: {audit}");
    }
}

#[test]
fn a_stored_experiment_with_a_failed_run_verifies() {
    check_verifies(&sample("v1-failed"), "experiment");
}

#[test]
fn stored_scores_tasks_and_facts_are_read_whole() {
    let lab = sample("v1");
    let compare = ["compare", "experiment/scores.csv", "--baseline", "none", "--json"];
    assert_eq!(lab.run(&compare).ok().json()["arm_means"]["listing"], 0.75);
    assert_eq!(lab.run(&["tasks", "import", "tasks.jsonl"]).ok().stdout, lab.read("tasks.jsonl"));
    assert_eq!(lab.run(&["facts", "check", "--json"]).ok().json()["counts"]["fresh"], 5);
}

#[test]
fn a_manifest_keeps_the_keys_that_it_had() {
    let lab = sample("v1");
    lab.run(&["pack", "code", "--as", "listing", "--manifest", "new.json"]).ok();
    let (old, new) = (document(&lab, "manifest.json"), document(&lab, "new.json"));
    for (key, value) in old.as_object().unwrap() {
        assert_eq!(&new[key], value, "{key}");
    }
}
