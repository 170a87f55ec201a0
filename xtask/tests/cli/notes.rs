//! `notes`, and the guards that rest on the same claims.

use serde_json::{Value, json};

use crate::fixtures::guard;
use crate::support::Lab;

/// Each claim as its line, its text and its status.
fn claims(review: &Value) -> Vec<String> {
    let text = |claim: &Value, key: &str| claim[key].as_str().unwrap().to_owned();
    let line = |it: &Value| format!("{} {}: {}", it["line"], text(it, "text"), text(it, "status"));
    review["claims"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn stale_paths_and_scripts_are_named_with_their_lines() {
    let lab = Lab::new();
    let notes = "\u{feff}## Layout\r\nThe code is in `src/`.\r\n## Checks\r\nSee `scripts/lint.sh`.\r\n\r\n\
                 Run `pnpm test:unit`.\r\n";
    lab.write("AGENTS.md", notes).write("CLAUDE.md", "@AGENTS.md\n").write("src/a.js", "");
    lab.write("web/.claude/rules/ui.md", "Read `rules/ui.md`, and run `pytest <file>`.\n");
    let printed = lab.run(&["notes"]).ok().stdout;
    assert!(
        printed.starts_with(
            "AGENTS.md:4  `scripts/lint.sh` does not exist\n\
             AGENTS.md:6  `pnpm test:unit` fails: no such script\n\
             2 of 4 paths and commands work. 1 was not tried; --all says why.\n"
        ),
        "{printed}"
    );
    let review = lab.run(&["notes", ".", "--require", "current", "--json"]).fails(1, &[]).json();
    assert_eq!(claims(&review)[4], "1 pytest <file>: untried");
    assert_eq!(
        review["sections"][0],
        json!({ "file": "AGENTS.md", "line": 1, "name": "Layout", "tokens": 11 })
    );

    lab.write("AGENTS.md", "The code is in `src/`.\n").run(&["notes", "--require", "current"]).ok();
    lab.run(&["notes", "src"]).fails(2, &["has no notes"]);
}

#[test]
fn a_task_that_the_notes_do_not_fit_is_not_paid_for() {
    let lab = Lab::new();
    let old = lab.commit("repo", "Start", &[("shop.py", "X = 0\n")]);
    let notes = [("AGENTS.md", "Run `make check` on `shop.py`.\n"), ("Makefile", "check:\n")];
    let new = lab.commit("repo", "Write notes", &notes);
    let rows = [&old, &new, &new].into_iter().zip(["fee", "tax", "tip"]);
    let rows: Vec<_> =
        rows.map(|(rev, id)| format!("{id},Who adds the {id}?,shop.py,{rev}")).collect();
    lab.write("tasks.csv", format!("id,question,gold_files,rev\n{}", rows.join("\n")));
    let flags = ["--preset", "agents-md", "--repo", "repo", "--tasks", "tasks.csv"];
    for _ in ["first", "resumed"] {
        let verdict =
            lab.experiment(&[&flags[..], &["--model", "command:cksum"]].concat()).ok().json();
        let (status, detail) = guard(&verdict, "notes-stale");
        assert!(status == "fired" && detail.contains("1 task (`check`)"), "{detail}");
        assert_eq!(verdict["runs"], 4);
    }
    lab.run(&["verify", "out"]).ok();
}

#[test]
fn a_change_to_a_linked_page_or_to_a_hooks_script_is_tested() {
    let lab = Lab::new();
    let hook =
        r#"{"hooks": {"Stop": [{"command": "python3 \"$CLAUDE_PROJECT_DIR\"/tools/hook.py"}]}}"#;
    let files =
        [("AGENTS.md", "Read docs/how.md.\n"), (".claude/settings.json", hook), ("a.py", "")];
    lab.commit(
        "repo",
        "Start",
        &[&files[..], &[("docs/how.md", "old"), ("tools/hook.py", "old")]].concat(),
    );
    lab.write(
        "tasks.csv",
        "id,question,gold_files\nfee,Who adds fees?,a.py\ntax,Who adds tax?,a.py\n",
    );
    for (path, out) in [("docs/how.md", "page"), ("tools/hook.py", "hook")] {
        lab.commit("repo", "Reword", &[(path, "new")]);
        let spec = format!(
            "corpus.repos = [{{ path = 'repo', rev = 'HEAD' }}]\ntasks.file = 'tasks.csv'\n\
             model = {{ name = 'command:sh -c \"cat {path}; cksum\"', native_notes = true }}\n\
             arm = [{{ name = 'old', kind = 'config', rev = 'HEAD~1' }}, {{ name = 'new', kind = 'config' }}]\n"
        );
        lab.write("ctxlab.toml", spec).run(&["experiment", "--out", out]).ok();
        for line in lab.read(&format!("{out}/runs.jsonl")).lines() {
            let run: Value = serde_json::from_str(line).unwrap();
            assert_eq!(run["arm"], run["answer"].as_str().unwrap()[..3]);
        }
    }
}

#[cfg(target_os = "linux")]
mod isolated {
    use super::*;

    #[test]
    #[ignore = "needs bubblewrap"]
    fn commands_run_on_a_copy_without_the_network() {
        let (lab, server) = (Lab::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let port = server.local_addr().unwrap().port();
        let notes = "```sh\nrm tests.sh\nsh tests.sh\nsh call.sh\nsleep 60\nfrobnicate --all\nls --frobnicate\npython3 -m frobnicate\n```\n";
        lab.write("repo/AGENTS.md", notes)
            .write("repo/tests.sh", "echo x: not found; echo 1 failed; exit 1");
        lab.write("repo/call.sh", format!("bash -c ': </dev/tcp/127.0.0.1/{port}'"));
        let review = lab.run(&["notes", "repo", "--timeout", "1", "--json"]).ok().json();
        let expected = [
            "2 rm tests.sh: ok",
            "3 sh tests.sh: ok",
            "4 sh call.sh: untried",
            "5 sleep 60: untried",
            "6 frobnicate --all: untried",
            "7 ls --frobnicate: fails",
            "8 python3 -m frobnicate: fails",
        ];
        assert_eq!(claims(&review), expected);
        assert_eq!(review["claims"][2]["reason"], "network");
        assert!(lab.path("repo/tests.sh").exists());
    }

    #[test]
    #[ignore = "needs bubblewrap"]
    fn commands_that_the_sandbox_breaks_stop_the_experiment_before_any_run() {
        let lab = Lab::new();
        let notes = "Run `sh check.sh`, then run `frobnicate --all`. Never run `black .`.\n";
        lab.commit(
            "repo",
            "Start",
            &[("AGENTS.md", notes), ("price", "2\n"), ("check.sh", "grep 3 price\n")],
        );
        let task =
            |id| json!({ "id": id, "question": format!("Fix {id}"), "test": ["sh", "check.sh"] });
        lab.write("tasks.jsonl", format!("{}\n{}\n", task("fee"), task("tax")));
        let spec = "corpus.repos = [{ path = 'repo' }]\ntasks.file = 'tasks.jsonl'\n\
                    model.name = 'command:cksum'\narm = [{ name = 'none' }, { name = 'notes' }]\n";
        lab.write("ctxlab.toml", spec);
        let said =
            ["commands-broken", "1 of 2 commands", "(AGENTS.md:1) needs `frobnicate`", "PATH"];
        lab.experiment(&[]).fails(2, &said);
        assert!(!lab.path("out").exists());
        assert!(lab.run(&["doctor"]).fails(1, &[]).stdout.contains("FAILED   commands"));

        lab.write("ctxlab.toml", format!("ignore_commands = ['frob']\n{spec}"));
        let verdict = lab.experiment(&[]).ok().json();
        let passed = "Of 1 command in the notes, 1 worked in the agent's sandbox.";
        assert_eq!(guard(&verdict, "commands-broken"), ("passed", passed));
    }
}
