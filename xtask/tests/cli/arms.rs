//! Arms in an experiment: what each is handed, and the guards on injected faults.

use std::fmt::Write as _;

use serde_json::Value;

use crate::support::{Lab, Ran};

const TASKS: &str = r#"
[[task]]
id = "retry"
question = "Where is the number of attempts capped?"
gold_files = ["src/alpha.py"]
curated = "Look at how the client repeats a call."
[[task.rubric]]
text = "It gives up after seven attempts"
all = ["seven attempts"]

[[task]]
id = "colour"
question = "Where is the banner painted?"
gold_files = ["src/zulu.py"]
curated = "Look at the drawing code."
"#;

fn lab() -> Lab {
    let lab = Lab::new();
    for number in 0..40 {
        lab.write(&format!("repo/src/filler_{number}.py"), format!("VALUE = {number}\n"));
    }
    let files = [
        ("AGENTS.md", "Zebra crossings are in src.\n"),
        ("src/alpha.py", "def capped():\n    attempts = 7\n"),
        ("src/zulu.py", "def banner():\n    painted = True\n"),
    ];
    lab.write("tasks.toml", TASKS).commit("repo", "Start", &files);
    lab
}

/// Runs an experiment whose arms have these keys, into a fresh folder `out`.
fn experiment(lab: &Lab, arms: &[&str]) -> Ran {
    let mut spec = "corpus.repos = [{ path = 'repo' }]\ntasks.file = 'tasks.toml'\n".to_owned();
    for arm in arms {
        writeln!(spec, "[[arm]]\n{arm}").unwrap();
    }
    let _ = std::fs::remove_dir_all(lab.path("out"));
    lab.write("ctxlab.toml", spec).run(&["experiment", "--out", "out", "--json"])
}

#[track_caller]
fn guard<'a>(verdict: &'a Value, name: &str, status: &str) -> &'a str {
    let mut guards = verdict["guards"].as_array().unwrap().iter();
    let guard = guards.find(|guard| guard["name"] == name).unwrap();
    assert_eq!(guard["status"], status, "{guard}");
    guard["detail"].as_str().unwrap()
}

fn packet(lab: &Lab, task: &str, arm: &str) -> String {
    let index: Value = serde_json::from_str(&lab.read("out/packets/index.json")).unwrap();
    let hash = index["tasks"][task]["arms"][arm]["hash"].as_str().unwrap();
    lab.read(&format!("out/packets/{hash}.txt"))
}

#[test]
fn a_fair_comparison_passes_every_packet_guard() {
    let lab = lab();
    let arms = [
        "name = 'listing'\nrequire_full = true\nexpect_file = 'zulu.py'\nbuilt_at = 'main'",
        "name = 'both'\nkind = ['curated', 'inventory']",
        "name = 'walk'",
        "name = 'again'\nkind = 'listing'\nsame_as = 'listing'",
    ];
    let verdict = experiment(&lab, &arms).ok().json();
    let guards = "packet-incomplete packet-empty pin-mismatch same-treatment unequal-dose \
                  cutoff-luck answer-in-packet common-token";
    for name in guards.split(' ') {
        guard(&verdict, name, "passed");
    }
    let both = packet(&lab, "colour", "both");
    assert!(both.contains("Look at the drawing code.\n") && both.contains("\nzulu.py (1)\n"));
    assert!(packet(&lab, "retry", "walk").contains("\nsrc/ (42)\n"));
}

#[test]
fn an_unfair_comparison_is_flagged() {
    let lab = lab();
    let leaky = TASKS.replace("how the client repeats a call", "the seven attempts");
    lab.write("tasks.toml", leaky.replace("Where is", "Where in src is"));
    let arms = [
        "name = 'listing'\nbudget = 150",
        "name = 'curated'\ncites = [{ path = 'src/alpha.py', hash = 'older' }]",
        "name = 'search'\ntools = ['read']",
    ];
    let verdict = experiment(&lab, &arms).ok().json();
    let dose = guard(&verdict, "unequal-dose", "fired");
    assert!(dose.contains("size may explain") && dose.contains("differ in tools"), "{dose}");
    assert!(guard(&verdict, "cutoff-luck", "fired").contains("1 of 2 (50%) under `listing`"));
    assert!(guard(&verdict, "answer-in-packet", "fired").contains("`retry`"));
    assert!(guard(&verdict, "common-token", "fired").starts_with("2 of 2"));
    assert!(verdict["limits"].to_string().contains("`curated` is stale on 2 of 2"));
    assert!(verdict["slices"].to_string().contains("answer-in-packet"), "{}", verdict["slices"]);
    assert!(packet(&lab, "colour", "search").contains("src/zulu.py:1: def banner():"));
}

#[test]
fn an_unsound_arm_stops_the_experiment_before_any_run() {
    let lab = lab();
    let old = lab.git("repo", &["rev-parse", "HEAD"]);
    let new = lab.commit("repo", "Next", &[("new.py", "")]);
    let faults: [(&str, i32, &[&str]); 5] = [
        ("name = 'dump'\nbudget = 150\nrequire_full = true", 1, &["packet-incomplete", "of 44"]),
        ("name = 'dump'\nexpect_file = ['*.go']", 1, &["packet-empty", "*.go"]),
        ("name = 'blank'\ntext = ' '", 1, &["packet-empty"]),
        ("name = 'walk'\nbuilt_at = 'HEAD~1'", 2, &["pin-mismatch", &old, &new]),
        ("name = 'twin'\nkind = 'listing'\nbudget = 9000", 2, &["same-treatment", "same_as"]),
    ];
    for (arm, code, words) in faults {
        experiment(&lab, &["name = 'listing'", arm]).fails(code, words);
        assert!(!lab.path("out/runs.jsonl").exists());
    }
}

#[test]
fn a_mistake_in_an_arm_is_named() {
    let lab = lab();
    let mistakes = [
        ("name = 'lisitng'", "did you mean `listing`"),
        ("name = 'walk'\ntools = ['serch']", "did you mean `search`"),
        ("name = 'walk'\ntext = 'Hello'", "`text` would not reach the model"),
        ("name = 'template'", "has no text"),
        ("name = 'notes'\nfile = 'CLAUDE.md'", "CLAUDE.md"),
        ("name = 'walk'\nsame_as = 'other'", "no arm `other`"),
    ];
    for (arm, words) in mistakes {
        experiment(&lab, &["name = 'none'", arm]).fails(2, &[words]);
    }
}

#[test]
fn notes_reach_one_arm_and_are_gone_from_the_packets_and_tools_of_the_others() {
    let lab = lab();
    lab.write("tasks.toml", TASKS.replace("the banner painted", "the zebra banner painted"));
    experiment(&lab, &["name = 'none'", "name = 'listing'", "name = 'notes'"]).ok();
    assert!(packet(&lab, "colour", "notes").contains("Zebra crossings"));
    assert!(!packet(&lab, "colour", "listing").contains("AGENTS.md"));
    let found_by = |arm: &str| {
        lab.read("out/runs.jsonl").lines().any(|line| {
            let run: Value = serde_json::from_str(line).unwrap();
            run["arm"] == arm && run["steps"].to_string().contains("AGENTS.md")
        })
    };
    assert!(found_by("notes") && !found_by("none") && !found_by("listing"));
}

#[test]
fn a_copy_of_the_notes_is_withheld_too() {
    let lab = lab();
    lab.write("repo/CLAUDE.md", lab.read("repo/AGENTS.md"))
        .write("repo/SAME_SIZE.md", "Zebra crossings are in lib.\n");
    experiment(&lab, &["name = 'listing'", "name = 'notes'"]).ok();
    let listing = packet(&lab, "colour", "listing");
    assert!(!listing.contains("CLAUDE.md") && listing.contains("SAME_SIZE.md"), "{listing}");
}

#[cfg(unix)]
#[test]
fn notes_may_be_a_link_and_uncommitted_changes_to_them_get_a_warning() {
    let lab = lab();
    std::fs::remove_file(lab.path("repo/AGENTS.md")).unwrap();
    std::os::unix::fs::symlink("docs/notes.md", lab.path("repo/AGENTS.md")).unwrap();
    lab.commit(
        "repo",
        "Move the notes",
        &[("docs/notes.md", "Old words.\n"), ("GEMINI.md", "Others.\n")],
    );
    let spec = "corpus.repos = [{ path = 'repo', rev = 'HEAD' }]\ntasks.file = 'tasks.toml'\n\
        arm = [{ name = 'listing' }, { name = 'notes' }]\n";
    let quiet = lab.write("ctxlab.toml", spec).experiment(&[]).ok().stderr;
    assert!(!quiet.contains("uncommitted"), "{quiet}");
    assert!(packet(&lab, "colour", "notes").contains("Old words."));
    assert!(!packet(&lab, "colour", "listing").contains("notes.md"));

    lab.write("repo/docs/notes.md", "New words.\n");
    let flags = ["--dry-run", "--model", "command:cat"];
    lab.experiment(&flags).fails(
        0,
        &["`AGENTS.md` in repo has uncommitted changes", "has `GEMINI.md`", "another plan"],
    );
}

#[test]
fn the_baseline_with_neither_packet_nor_tools_is_called_helpless() {
    let ran = experiment(&lab(), &["name = 'none'\ntools = []", "name = 'listing'\ntools = []"]);
    let verdict = ran.fails(0, &["neither remember nor guess", "--model"]).json();
    assert!(verdict["limits"].to_string().contains("under `none`, with no packet"));
}

#[test]
fn a_template_kept_in_the_repository_is_hidden_from_the_other_arms() {
    let lab = lab();
    lab.commit("repo", "Advise", &[("advice.md", "Search first.\n")]);
    experiment(&lab, &["name = 'listing'", "name = 'template'\nfile = 'repo/advice.md'"]).ok();
    assert!(packet(&lab, "colour", "template").contains("Search first."));
    assert!(!packet(&lab, "colour", "listing").contains("advice.md"));
}

#[cfg(unix)]
#[test]
fn a_command_runs_in_a_checkout_without_history_and_the_question_stays_text() {
    let lab = lab();
    lab.write("tasks.toml", TASKS.replace("banner painted", "$(banner) `painted`"));
    let script = r#"command = ['sh', '-c', 'ls -A "$PWD"/*.md; ls -A; echo "$0 $1"', '{question}', '{budget}']"#;
    experiment(&lab, &["name = 'none'", &format!("name = 'peer'\nbudget = 99\n{script}")]).ok();
    let packet = packet(&lab, "colour", "peer");
    let printed = "=====\nAGENTS.md\nAGENTS.md\nsrc\nWhere is the $(banner) `painted`? 99\n";
    assert!(packet.ends_with(printed), "{packet}");
    let failing = "name = 'peer'\ncommand = \"sh -c 'echo broke >&2; exit 3'\"";
    experiment(&lab, &["name = 'none'", failing]).fails(2, &["arm `peer`", "broke"]);
}
