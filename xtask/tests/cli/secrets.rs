//! No credential reaches a file, a page or the terminal, and removing one changes no result.

use serde_json::json;

use crate::support::{Lab, Ran};

const EXPORTED: &str = "sk-dummy-0123456789/abcdefghij";
const IN_SPEC: &str = "tok-9876543210zyxwv";

/// Every file under `dir`, by its path.
fn files(dir: &std::path::Path) -> Vec<(String, String)> {
    let paths = dir.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| match std::fs::read_to_string(&path) {
        Ok(text) => vec![(path.display().to_string(), text)],
        Err(_) => files(&path),
    };
    paths.flat_map(read).collect()
}

#[cfg(unix)]
#[test]
fn keys_leave_in_no_file_and_a_patch_that_holds_one_is_graded_as_it_was_written() {
    let lab = Lab::new();
    let task = |id| json!({ "id": id, "question": format!("Fix {id}, with {EXPORTED}"), "gold_files": ["ollama.py"], "test": ["sh", "check.sh"] });
    let agent = "sed -i s/X=1/X=2/ ollama.py\necho $OPENAI_API_KEY $MY_TOKEN > debug.txt\n\
                 echo $(cksum) ollama.py $OPENAI_API_KEY $(printf %s $MY_TOKEN | base64)\n";
    let spec = format!(
        "corpus.repos = [{{ path = 'repo' }}]\ntasks.file = 'tasks.jsonl'\narm = [{{ name = 'none' }}, {{ name = 'notes' }}]\n\
         model = {{ name = 'command:sh agent.sh', env = {{ MY_TOKEN = '{IN_SPEC}' }} }}\n"
    );
    lab.write("repo/ollama.py", format!("KEY='{EXPORTED}'\nX=1\n"))
        .write(
            "repo/check.sh",
            "cat ollama.py; grep -q X=2 ollama.py && grep -q sk-dummy debug.txt\n",
        )
        .write("repo/AGENTS.md", format!("Use {EXPORTED}.\n"))
        .write("tasks.jsonl", format!("{}\n{}\n", task("a"), task("b")))
        .write("agent.sh", agent)
        .write("ctxlab.toml", spec);
    let run = |args: &[&str]| {
        Ran::of(lab.command(args).env("OPENAI_API_KEY", EXPORTED).env("OLLAMA_API_KEY", "ollama"))
            .ok()
    };
    let ran = run(&["experiment", "--out", "out", "--json", "-vv"]);
    assert_eq!(ran.json()["arm_means"], json!({ "none": 1.0, "notes": 1.0 }));
    run(&["grade", "out", "--export", "out/sheet.csv"]);
    let runs = lab.read("out/runs.jsonl");
    assert!(runs.contains("ollama.py [key]"), "{runs}");
    let shown = [("stdout".into(), ran.stdout), ("stderr".into(), ran.stderr)];
    for (name, text) in files(&lab.path("out")).into_iter().chain(shown) {
        for secret in [EXPORTED, IN_SPEC, "dG9rLTk4NzY1NDMyMTB6eXh3"] {
            assert!(!text.contains(secret), "{name} holds {secret}");
        }
    }

    // It verifies with the keys and without them, and resumes for free.
    lab.run(&["verify", "out", "--folder-only"]).ok();
    run(&["verify", "out"]);
    run(&["experiment", "--out", "out"]);
    assert_eq!(lab.read("out/runs.jsonl"), runs);
}

#[test]
fn a_token_in_code_is_packed_only_on_request() {
    let (lab, token) = (Lab::new(), format!("ghp_{}", "a1".repeat(18)));
    lab.write("repo/a.py", format!("TOKEN = '{token}'\n"));
    assert!(
        lab.run(&["pack", "repo"]).fails(0, &["--keep-secrets"]).stdout.contains("TOKEN = '[key]'")
    );
    assert!(!lab.run(&["pack", "repo", "--json"]).ok().stdout.contains(&token));
    assert!(lab.run(&["pack", "repo", "--keep-secrets"]).ok().stdout.contains(&token));
}
