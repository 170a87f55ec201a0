//! `report`, and the commands that set a user up: `init`, `doctor`, `schema` and `completions`.

use std::fs;

use serde_json::Value;

use crate::fixtures::{TWO_ARMS, workspace};
use crate::support::{Lab, Ran};

/// The `(status, detail)` of one of `doctor`'s checks.
#[track_caller]
fn check<'a>(report: &'a Value, name: &str) -> (&'a str, &'a str) {
    let checks = report["checks"].as_array().unwrap();
    let found = checks.iter().find(|check| check["name"] == name);
    let found = found.unwrap_or_else(|| panic!("no {name} in {report}"));
    (found["status"].as_str().unwrap(), found["detail"].as_str().unwrap())
}

#[test]
fn the_report_is_written_again_from_the_folder_alone() {
    let lab = Lab::new();
    let verdict = lab.shop(4, TWO_ARMS).experiment(&[]).ok().json();
    let page = lab.read("out/report.html");
    assert!(page.contains(verdict["plan_hash"].as_str().unwrap()));
    assert!(page.contains("No model answered") && page.contains("Where do we validate a coupon?"));

    fs::remove_dir_all(lab.path("code")).unwrap();
    fs::remove_file(lab.path("out/report.html")).unwrap();
    lab.run(&["report", "out"]).ok();
    assert_eq!(lab.read("out/report.html"), page);

    let markdown = lab.run(&["report", "out", "--markdown"]).ok().stdout;
    assert!(
        markdown.contains("**Registered rule.**") && markdown.contains("| listing against none |")
    );
    lab.run(&["report", "out", "--out", "pull.md"]).ok();
    assert_eq!(lab.read("pull.md"), markdown);

    lab.edit("out/verdict.json", "\"stop\"", "\"fund\"");
    lab.run(&["report", "out", "--markdown"]).fails(2, &["verdict.json", "ctxlab verify out"]);
    lab.run(&["report", "nowhere"]).fails(2, &["no plan.json", "hint:"]);
    fs::remove_file(lab.path("out/verdict.json")).unwrap();
    lab.run(&["report", "out"]).fails(2, &["no verdict.json", "hint:"]);
}

#[test]
fn an_amendment_stands_beside_the_decision_with_the_verdict_before_it() {
    let lab = Lab::new();
    let first = lab.shop(4, &format!("{TWO_ARMS}[rule]\nbar = 0.2\n")).experiment(&[]).ok().json();
    lab.edit("ctxlab.toml", "bar = 0.2", "bar = 0.05").experiment(&["--amend", "less money"]).ok();
    let page = lab.read("out/report.html");
    let decision = &page[page.find("id=\"decision\"").unwrap()..page.find("<nav").unwrap()];
    let before = format!("The verdict before it was {}: ", first["advice"].as_str().unwrap());
    for words in ["0.2 → 0.05", "less money", &before] {
        assert!(decision.contains(words), "no `{words}` in {decision}");
    }
}

#[test]
fn a_score_table_gives_the_same_page() {
    let lab = Lab::new();
    let rows = (0..24).map(|n| {
        let (task, replicate) = (n / 2, n % 2);
        let (class, first) = (task % 3, task % 2);
        format!(
            "t{task},c{class},{replicate},a,{first}\nt{task},c{class},{replicate},b,{}\n",
            1 - first
        )
    });
    lab.write(
        "s.csv",
        "task,task_class,replicate,arm,score\n".to_owned() + &rows.collect::<String>(),
    );
    lab.run(&["gate", "s.csv", "--score", "score", "--defaults", "a", "--html", "gate.html"]).ok();
    let page = lab.read("gate.html");
    assert!(page.contains("The oracle leads by +50.0 in hindsight") && page.contains("By class"));
    assert!(!page.contains("The registered rule"));
    lab.run(&["compare", "s.csv", "--baseline", "a", "--html", "compare.md"]).ok();
    assert!(lab.read("compare.md").starts_with("## Does b beat a?"));
}

#[test]
fn each_preset_that_needs_no_server_runs_as_written() {
    let lab = Lab::new();
    lab.history("my {{model}} 'repo'", 3);
    for (preset, arm, runs) in [("map", "map", 9), ("agents-md", "notes", 6), ("router", "map", 27)]
    {
        let spec = format!("specs/{preset}.toml");
        lab.run(&["init", preset, "--repo", "my {{model}} 'repo'", "--out", &spec]).ok();
        assert!(lab.read(&spec).contains("\"../my {{model}} 'repo'\""));
        let verdict = lab.run(&["experiment", &spec, "--json"]).ok().json();
        assert_eq!(verdict["runs"], runs);
        assert!(verdict["arm_means"][arm].is_f64());
        assert_eq!(verdict["gate"].is_object(), preset == "router");
    }
}

#[test]
fn init_overwrites_nothing_and_says_what_a_preset_lacks() {
    let lab = Lab::new();
    lab.run(&["init"]).fails(2, &["no git repository", "--repo"]);
    lab.commit(".", "Start", &[("a.py", "pass\n")]);
    lab.run(&["init", "agents-md"]).fails(2, &["has no AGENTS.md", "--notes"]);
    lab.run(&["init", "mcp"]).fails(2, &["--server"]);
    lab.run(&["init", "--server", "x"]).fails(2, &["no use for --server", "init mcp"]);
    lab.run(&["init", "--model", "gpt"]).fails(2, &["names no model"]);
    assert!(!lab.path("ctxlab.toml").exists());

    lab.run(&["init", "mcp", "--server", "serve --name 'a b'"]).ok();
    let spec = lab.read("ctxlab.toml");
    assert!(
        spec.contains(r#"command = ["serve", "--name", "a b"]"#) && spec.contains(r#"path = ".""#)
    );
    lab.write("CLAUDE.md", "Not committed yet.\n")
        .run(&["init", "agents-md"])
        .fails(2, &["--force"]);
    assert_eq!(lab.read("ctxlab.toml"), spec);
    lab.run(&["init", "agents-md", "--force"]).ok();
    assert!(lab.read("ctxlab.toml").contains(r#"file = "CLAUDE.md""#));
}

#[test]
fn doctor_weighs_the_window_against_the_packets() {
    let lab = Lab::new();
    for (window, health, exit) in [(16_000, "ok", 0), (3000, "warning", 0), (1000, "failed", 1)] {
        lab.shop(2, &format!("model.window = {window}\n{TWO_ARMS}"));
        let report = lab.run(&["doctor", "--json"]).fails(exit, &[]).json();
        assert_eq!((check(&report, "window").0, &report["ready"]), (health, &(exit == 0).into()));
        assert_eq!(check(&report, "tasks"), ("ok", "2 on code"));
    }
    assert!(!lab.path("ctxlab-out").exists());
}

#[test]
fn doctor_reports_every_fault_at_once() {
    let lab = Lab::new();
    let mut doctor = lab.command(&["doctor", "--json", "--model", "command:no-such-agent"]);
    let report = Ran::of(doctor.env("PATH", lab.path("empty"))).fails(1, &[]).json();
    for name in ["git", "spec", "model"] {
        assert_eq!(check(&report, name).0, "failed", "{name}");
    }
    assert!(check(&report, "model").1.contains("no-such-agent"));
}

#[test]
fn doctor_starts_an_arms_mcp_server() {
    let lab = Lab::new();
    lab.shop(2, &format!("{TWO_ARMS}mcp = [{{ command = ['no-such-server'] }}]\n"));
    let report = lab.run(&["doctor", "--json"]).fails(1, &[]).json();
    let (status, detail) = check(&report, "tools");
    assert!(status == "failed" && detail.contains("no-such-server"), "{detail}");
}

#[test]
fn doctor_warns_of_a_shallow_clone() {
    let lab = Lab::new();
    let origin = format!("file://{}", lab.history("repo", 8).path("repo").display());
    lab.git(".", &["clone", "-q", "--depth", "4", &origin, "shallow"]);
    let text = lab.run(&["doctor", "--repo", "shallow"]).ok().stdout;
    assert!(text.contains("warning  history") && text.contains("--unshallow"), "{text}");
}

#[test]
fn the_committed_schema_is_current() {
    let schema = Lab::new().run(&["schema"]).ok().json();
    assert_eq!(schema["additionalProperties"], false);
    let committed = fs::read_to_string(workspace().join("ctxlab.schema.json")).unwrap();
    assert!(
        serde_json::from_str::<Value>(&committed).unwrap() == schema,
        "ctxlab.schema.json is stale\nhint: run `cargo xtask schema > ctxlab.schema.json`"
    );
}

#[test]
fn the_page_on_guards_has_the_whole_catalogue() {
    let page = fs::read_to_string(workspace().join("docs/guards.md")).unwrap();
    for guard in ctxlab_stats::Guard::ALL {
        let action = format!("{:?}", guard.action()).replace("Out", " out").to_lowercase();
        let row = format!("| `{guard}` | {action} | {} |", guard.catches());
        assert!(page.contains(&row), "docs/guards.md lacks the row: {row}");
    }
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let lab = Lab::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = lab.run(&["completions", shell]).ok().stdout;
        assert!(script.contains("rank-eval") && script.contains("dry-run"), "{shell}");
    }
}
