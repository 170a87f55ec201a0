//! `experiment --preset`, and the presets that study notes in parts or over time.

use std::fmt::Write as _;

use serde_json::{Value, json};

use crate::support::{Lab, Ran};

const NOTES: &str =
    "# Notes\n\n## Layout\nLOOK in src.\n\n## Style\nBe brief.\n\n## Rumours\nTrust HEARSAY.\n";

/// The agent finds the file if its checkout's notes say LOOK, except that HEARSAY misleads it.
fn lab(tasks: usize) -> Lab {
    let (lab, mut csv) = (Lab::new(), "id,question,gold_files\n".to_owned());
    for n in 0..tasks {
        lab.write(&format!("repo/src/m{n}.py"), format!("X = {n}\n"));
        let _ = writeln!(csv, "t{n},Where is ticket {n} handled?,src/m{n}.py");
    }
    lab.commit("repo", "Start", &[("AGENTS.md", NOTES)]);
    let agent = "n=$(sed -n 's/.*ticket \\([0-9]*\\).*/\\1/p')\n\
                 grep -qs LOOK AGENTS.md && ! grep -q HEARSAY AGENTS.md && echo src/m$n.py || echo no idea $n\n";
    lab.write("tasks.csv", csv).write("agent.sh", agent);
    lab
}

fn preset(lab: &Lab, name: &str, more: &[&str]) -> Ran {
    let flags = [
        "--preset",
        name,
        "--repo",
        "repo",
        "--tasks",
        "tasks.csv",
        "--model",
        "command:sh agent.sh",
    ];
    lab.experiment(&[&flags, more].concat())
}

#[test]
fn sections_are_judged_trimmed_and_confirmed_on_other_tasks() {
    let lab = lab(30);
    let all = lab.read("tasks.csv");
    lab.write("tasks.csv", all.lines().take(25).collect::<Vec<_>>().join("\n"));
    let verdict = preset(&lab, "sections", &[]).ok().json();
    let advice = |part: &Value| json!([part["name"], part["advice"]]);
    let parts: Vec<_> = verdict["parts"].as_array().unwrap().iter().map(advice).collect();
    assert_eq!(
        [&parts[0], &parts[2]],
        [&json!(["Layout", "adopt"]), &json!(["Rumours", "harmful"])],
        "{}",
        verdict["parts"]
    );
    assert_eq!(verdict["runs"], 4 * 24);
    let trimmed = lab.read("out/trimmed/AGENTS.md");
    assert!(trimmed.starts_with("# Notes\n\n## Layout\nLOOK") && !trimmed.contains("HEARSAY"));
    lab.run(&["verify", "out"]).ok();

    lab.write("tasks.csv", all);
    let confirmed = lab.run(&["experiment", "out/confirm.toml", "--json"]).ok().json();
    assert_eq!(
        json!([confirmed["tasks"], confirmed["arm_means"]]),
        json!([6, { "whole": 0.0, "trimmed": 1.0 }])
    );
}

#[test]
fn a_resumed_study_keeps_its_sections_however_its_notes_would_be_divided_today() {
    let lab = lab(8);
    preset(&lab, "sections", &[]).ok();
    let runs = lab.read("out/runs.jsonl");
    lab.edit("out/packets/index.json", "\"Style\"", "\"Manner\"");
    assert_eq!(preset(&lab, "sections", &[]).ok().json()["parts"][1]["name"], "Manner");
    assert_eq!(lab.read("out/runs.jsonl"), runs);
}

#[test]
fn a_pull_request_fails_only_if_its_notes_do_harm() {
    let lab = lab(12);
    lab.commit("repo", "Drop the rumours", &[("AGENTS.md", &NOTES.replace("HEARSAY", "nobody"))]);
    assert_eq!(preset(&lab, "change", &[]).ok().json()["advice"], "adopt");

    lab.git("repo", &["checkout", "-qb", "topic"]);
    lab.commit("repo", "Add a module", &[("src/new.py", "Y = 1\n")]);
    std::fs::remove_dir_all(lab.path("out")).unwrap();
    assert_eq!(preset(&lab, "change", &[]).ok().json(), json!({ "unchanged": true }));
    assert!(!lab.path("out").exists());

    // A change to other instructions is tested too, and passes where it does no harm.
    lab.commit("repo", "Add notes for src", &[("src/AGENTS.md", "Be tidy.\n")]);
    assert_eq!(preset(&lab, "change", &[]).ok().json()["runs"], 24);
    std::fs::remove_dir_all(lab.path("out")).unwrap();

    lab.git("repo", &["rm", "-q", "AGENTS.md"]);
    lab.commit("repo", "Drop the notes", &[]);
    assert_eq!(preset(&lab, "change", &[]).fails(1, &[]).json()["advice"], "harmful");
    assert!(lab.read("out/summary.md").contains("**Harmful.**"));
}

#[test]
fn a_command_that_asks_for_native_notes_gets_them_once_and_the_control_gets_none() {
    let lab = lab(2);
    let files = [
        ("CLAUDE.md", "@AGENTS.md\n"),
        ("src/AGENTS.md", "Nested.\n"),
        (".claude/skills/tidy/SKILL.md", "Tidy up.\n"),
    ];
    lab.commit("repo", "Add notes", &files);
    let agent = "echo prompt $(grep -c LOOK) files $(grep -rl --exclude-dir=.git -e LOOK -e Nested -e Tidy . | LC_ALL=C sort)\n";
    let spec = "corpus.repos = [{ path = 'repo' }]\ntasks.file = 'tasks.csv'\n\
                model = { name = 'command:sh agent.sh', native_notes = true }\n\
                arm = [{ name = 'none' }, { name = 'notes' }, { name = 'skill', skills = ['repo/.claude/skills/tidy'] }]\n";
    let verdict =
        lab.write("agent.sh", agent).write("ctxlab.toml", spec).experiment(&[]).ok().json();
    assert!(verdict["limits"].to_string().contains("Delivery is unproven"));
    for run in
        lab.read("out/runs.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let files = match run["arm"].as_str().unwrap() {
            "notes" => " ./AGENTS.md ./CLAUDE.md ./src/AGENTS.md ./src/CLAUDE.md",
            "skill" => " ./.agents/skills/tidy/SKILL.md ./.claude/skills/tidy/SKILL.md",
            _ => "",
        };
        assert_eq!(run["answer"].as_str().unwrap().trim(), format!("prompt 0 files{files}"));
    }
}

#[test]
fn a_rule_on_cost_is_refused_before_it_spends_if_an_arm_has_no_prices() {
    let (lab, mock) = (lab(2), crate::mock::Mock::start(|_| crate::mock::Reply::say("Yes.")));
    lab.run(&[
        "init",
        "cheaper-model",
        "--repo",
        "repo",
        "--model",
        "command:sh agent.sh",
        "--cheap",
        "openai:m",
    ])
    .ok();
    let mut command = lab.command(&["experiment", "--tasks", "tasks.csv"]);
    Ran::of(command.env("OPENAI_BASE_URL", format!("{}/v1", mock.url())))
        .fails(2, &["a rule on cost needs prices", "openai:m"]);
    assert_eq!(mock.count(), 0);
}

#[test]
fn an_edit_to_the_agent_s_script_repeats_its_runs_however_it_is_started() {
    let lab = lab(2);
    let model = format!("command:env A=1 sh -e {}", lab.path("agent.sh").display());
    let flags =
        ["--preset", "agents-md", "--repo", "repo", "--tasks", "tasks.csv", "--model", &model];
    assert_eq!(lab.experiment(&flags).ok().json()["arm_means"]["without"], 0.0);
    let verdict = lab.write("agent.sh", "echo src/m0.py\n").experiment(&flags).ok().json();
    assert_eq!(verdict["arm_means"]["without"], 0.5);
    assert_eq!(crate::fixtures::guard(&verdict, "plan-changed").0, "fired");
}

#[test]
fn a_prompt_that_the_agent_reads_is_in_the_plan_and_a_file_that_it_writes_is_not() {
    let lab = lab(2);
    lab.write("prompt.txt", "Be quick.\n").write("agent.sh", "cat \"$1\" | tee -a \"$2\"\n");
    let [prompt, calls] =
        ["prompt.txt", "calls.txt"].map(|name| lab.path(name).display().to_string());
    let model = format!("command:sh agent.sh {prompt} {calls}");
    let flags =
        ["--preset", "agents-md", "--repo", "repo", "--tasks", "tasks.csv", "--model", &model];
    lab.experiment(&flags).ok();
    lab.experiment(&flags).ok();
    assert_eq!(lab.read("calls.txt").lines().count(), 4);
    lab.write("prompt.txt", "Be slow.\n")
        .experiment(&flags)
        .fails(2, &["plan-changed", "prompt.txt"]);
}

#[test]
fn with_no_spec_the_repository_at_hand_is_studied() {
    let lab = Lab::new();
    let mut command = lab.history("repo", 4).command(&["experiment", "--json"]);
    assert_eq!(Ran::of(command.current_dir(lab.path("repo"))).ok().json()["tasks"], 4);
}

/// A study into the default folder, by an agent that counts its runs and takes 100 tokens for each.
fn counted(lab: &Lab, name: &str, more: &[&str]) -> (Ran, usize) {
    let usage = r#""usage":{"input_tokens":90,"output_tokens":10}"#;
    let reply = format!(
        r#"{{"type":"result","subtype":"success","result":"'$(cksum | tr -d ' ')'",{usage}}}"#
    );
    lab.write("counted.sh", format!("echo >> {}\necho '{reply}'\n", lab.path("paid").display()));
    let flags = ["--preset", name, "--repo", "repo", "--tasks", "tasks.csv", "--json"];
    let ran =
        lab.run(&[&["experiment", "--model", "command:sh counted.sh"], &flags[..], more].concat());
    (ran, lab.read("paid").lines().count())
}

#[test]
fn an_unfinished_study_is_resumed_although_head_has_moved_and_prices_were_added() {
    let lab = lab(6);
    let first = counted(&lab, "agents-md", &["--max-tokens", "400"]).0.ok().json();
    assert_eq!(first["complete"], false);
    lab.commit("repo", "Add a README", &[("README.md", "A shop.\n")]);
    for _ in 0..2 {
        let (ran, paid) = counted(&lab, "agents-md", &["--prices", "input=1,output=2"]);
        let resumed = ran.fails(0, &["resuming"]).json();
        assert_eq!(
            (&resumed["folder"], &resumed["complete"], paid),
            (&first["folder"], &json!(true), 12)
        );
    }
    lab.run(&["verify", first["folder"].as_str().unwrap(), "--folder-only"]).ok();

    // Once it is finished, a later commit is a new study.
    lab.commit("repo", "Say more", &[("README.md", "A small shop.\n")]);
    assert_eq!(counted(&lab, "agents-md", &[]).1, 24);
}

#[test]
fn an_unfinished_study_of_other_notes_is_named_and_not_resumed() {
    let lab = lab(6);
    let first = counted(&lab, "agents-md", &["--max-tokens", "400"]).0.ok().json();
    lab.commit("repo", "Shorten the notes", &[("AGENTS.md", "Be brief.\n")]);
    let words = [first["folder"].as_str().unwrap(), "the notes have changed"];
    assert_ne!(
        counted(&lab, "agents-md", &[]).0.fails(0, &words).json()["folder"],
        first["folder"]
    );
}

#[test]
fn a_pull_request_passes_only_once_its_check_has_finished() {
    let lab = lab(6);
    lab.git("repo", &["checkout", "-qb", "topic"]);
    lab.commit("repo", "Shorten the notes", &[("AGENTS.md", "Be brief.\n")]);
    counted(&lab, "change", &["--max-tokens", "400"]).0.fails(1, &["did not finish"]);
    lab.commit("repo", "Add a README", &[("README.md", "A shop.\n")]);
    let (ran, paid) = counted(&lab, "change", &[]);
    assert_eq!((&ran.json()["complete"], paid), (&json!(true), 12));

    counted(&lab, "change", &["--shard", "1/2", "--out", "half"]).0.fails(1, &["did not finish"]);
    lab.run(&["merge", "half", "--partial", "--out", "all"]).fails(1, &["did not finish"]);
}

#[cfg(unix)]
#[test]
fn a_config_arm_gets_the_set_up_of_its_revision_with_its_modes_links_and_changed_pages() {
    let lab = lab(2);
    let files = [
        ("AGENTS.md", "Read docs/how.md first.\n"),
        ("docs/how.md", "old\n"),
        (".agents/skills/a/SKILL.md", "A.\n"),
    ];
    lab.commit("repo", "Link a page", &files);
    lab.write("repo/.claude/hook.sh", "#!/bin/sh\necho hooked\n");
    Ran::of(
        lab.program("sh")
            .args(["-c", "cd repo/.claude; chmod +x hook.sh; ln -s ../.agents/skills"]),
    )
    .ok();
    lab.commit("repo", "Add a hook", &[("docs/how.md", "new\n")]);
    let spec = "corpus.repos = [{ path = 'repo', rev = 'HEAD' }]\ntasks.file = 'tasks.csv'\n\
                model = { name = 'command:sh agent.sh', native_notes = true }\n\
                arm = [{ name = 'base', kind = 'config', rev = 'HEAD~1' }, { name = 'config' }]\n";
    lab.write(
        "agent.sh",
        "echo $(cat docs/how.md .claude/skills/a/SKILL.md; .claude/hook.sh) $(cksum)\n",
    );
    lab.write("ctxlab.toml", spec).experiment(&[]).ok();
    for run in
        lab.read("out/runs.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let seen = run["answer"].as_str().unwrap().split(char::is_numeric).next().unwrap();
        assert_eq!(seen, if run["arm"] == "base" { "old " } else { "new A. hooked " });
    }
}

#[test]
fn a_change_that_the_model_never_gets_is_named() {
    let lab = lab(2);
    lab.commit(
        "repo",
        "Deny edits",
        &[(".claude/settings.json", "{}"), (".github/hooks/a.json", "{}")],
    );
    let untested = preset(&lab, "change", &[]).ok().json()["untested"].to_string();
    assert!(untested.contains(".claude/settings.json is not tested"), "{untested}");
    assert!(untested.contains(".github/hooks/a.json is not tested"), "{untested}");

    lab.commit("repo", "Change both", &[(".mcp.json", "{}"), ("AGENTS.md", "LOOK.\n")]);
    preset(&lab, "change", &[]).fails(0, &[".mcp.json is not tested"]);
    assert!(lab.read("out/summary.md").contains("mcp.json is not tested"));
}

#[test]
fn tasks_that_the_notes_do_not_fit_are_passed_over_and_never_decide() {
    let lab = Lab::new();
    lab.write("agent.sh", "cksum\n").history("repo", 4);
    let notes = [
        ("AGENTS.md", "Run `make check` on `lib/core.py`.\n"),
        ("lib/core.py", "X = 0\n"),
        ("Makefile", "check:\n"),
    ];
    lab.commit("repo", "Write notes", &notes);
    let flags = ["--preset", "agents-md", "--repo", "repo", "--model", "command:sh agent.sh"];
    let verdict = lab.experiment(&flags).fails(2, &["`check`, `lib/core.py`"]).json();
    assert_eq!(json!([verdict["advice"], verdict["runs"]]), json!(["invalid", 0]));

    for (n, noun) in ["discount", "shipping", "voucher"].into_iter().enumerate() {
        let message = format!("Fix the wrong rounding of the {noun} amount at the till");
        lab.commit("repo", &message, &[("lib/core.py", &format!("X = {}\n", n + 1))]);
    }
    let verdict = lab.experiment(&flags).ok().json();
    assert_eq!(crate::fixtures::guard(&verdict, "notes-stale").0, "passed");
    assert!(
        verdict["runs"] == 6 && verdict["limits"].to_string().contains("passed over"),
        "{verdict}"
    );
}
