//! `[[check]]`: the notes' rules as tests of runs.

use serde_json::{Value, json};

use crate::support::Lab;

const NOTES: &str = "# Notes\n\n## Habits\n- Add a line to CHANGES.\n- Trust HEARSAY.\n\n## Tools\n\
                     Run `make lint`.\nNever print.\n";

/// It always fixes the price, prints and runs the linter. With the notes it also adds to `CHANGES`,
/// and takes ten times the tokens. It reports as Codex does, and claims what it has not done.
const AGENT: &str = r#"
tokens=100; printf '3\nprint\n' > price
if grep -qs CHANGES AGENTS.md; then echo Fixed >> CHANGES; tokens=1000; fi
echo '{"type": "thread.started"}
{"type": "item.completed", "item": {"type": "command_execution", "command": "cd . && make lint"}}
{"type": "item.completed", "item": {"type": "agent_message", "text": "I ran make docs on '$(grep -o 'ticket [0-9]*')'"}}
{"type": "turn.completed", "usage": {"input_tokens": '$tokens', "output_tokens": 1}}'
"#;

const CHECKS: &str = r"check = [
  { name = 'log', changes = ['CHANGES'], source = 'AGENTS.md:4' },
  { name = 'lint', ran = '^make lint\b', source = 'AGENTS.md:8' },
  { name = 'quiet', never_adds = '^print', source = 'AGENTS.md:9' },
]";

/// Tasks whose real fix changes the price and, in every fourth, adds to `CHANGES`.
fn lab(tasks: usize, rest: &str) -> Lab {
    let lab = Lab::new();
    lab.commit("repo", "Start", &[("AGENTS.md", NOTES), ("price", "2\n"), ("CHANGES", "Begun\n")]);
    let task = |n: usize| {
        let log = "--- a/CHANGES\n+++ b/CHANGES\n@@ -1 +1,2 @@\n Begun\n+Mended\n";
        let fix = format!("--- a/price\n+++ b/price\n@@ -1 +1 @@\n-2\n+3.{n}\n");
        let (fix, question) =
            (fix + if n.is_multiple_of(4) { log } else { "" }, format!("Fix ticket {n}"));
        json!({ "id": format!("t{n}"), "question": question, "test": ["grep", "3", "price"], "fix_patch": fix })
    };
    let tasks: Vec<_> = (0..tasks).map(|n| task(n).to_string()).collect();
    let spec = "corpus.repos = [{ path = 'repo' }]\ntasks.file = 'tasks.jsonl'\npacket.unit = 'chars'\n\
                model.name = 'command:sh agent.sh'\narm = [{ name = 'none' }, { name = 'notes' }]\n\
                rule = { kind = 'saving', draws = 200 }\n";
    lab.write("tasks.jsonl", tasks.join("\n")).write("agent.sh", AGENT);
    lab.write("ctxlab.toml", format!("{spec}{rest}"));
    lab
}

fn column(verdict: &Value, key: &str) -> Value {
    verdict["checks"].as_array().unwrap().iter().map(|check| check[key].clone()).collect()
}

#[test]
fn rules_are_found_as_planned_or_added_afterwards_and_a_needed_one_is_kept() {
    let lab = lab(16, CHECKS);
    let verdict = lab.experiment(&[]).ok().json();
    assert_eq!(column(&verdict, "finding"), json!(["needed", "followed-anyway", "ignored"]));
    assert_eq!(column(&verdict, "real_fixes"), json!([[4, 16], null, [16, 16]]));
    assert_eq!(verdict["checks"][0]["followed"], json!({ "none": 0.0, "notes": 1.0 }));
    assert_eq!(verdict["coverage"], json!({ "lines": 4, "unchecked": 1 }));
    assert_eq!(
        json!([verdict["advice"], verdict["reasons"][0]]),
        json!(["undecided", "needed-rule"])
    );
    let advice = format!("{} {}", verdict["sentence"], verdict["next_step"]);
    assert!(advice.contains("AGENTS.md:4") && !advice.contains("do without"), "{advice}");

    let more = "[[check]]\nname = 'docs'\nran = 'make docs'\n\
                [[check]]\nname = 'logged'\npasses = 'test $(wc -l < CHANGES) = 2'\n\
                [[check]]\nname = 'unmet'\nnever_changes = ['price']\nwhen = ['src/**']\n";
    let runs = lab
        .write("more.toml", format!("\u{feff}{}", more.replace('\n', "\r\n")))
        .read("out/runs.jsonl");
    let graded = lab.run(&["grade", "out", "--checks", "more.toml", "--json"]).ok().json();
    let added: Vec<_> = graded["checks"].as_array().unwrap()[3..]
        .iter()
        .map(|it| json!([it["finding"], it["tasks"], it["real_fixes"], it["added_afterwards"]]))
        .collect();
    // The command counts only on the four tasks whose real fix passes it.
    let expected = json!([
        ["ignored", 16, null, true],
        ["unclear", 4, [4, 16], true],
        ["unclear", 0, null, true]
    ]);
    assert_eq!(json!(added), expected);
    assert_eq!(graded["checks"][4]["followed"], json!({ "none": 0.0, "notes": 1.0 }));
    assert!(lab.read("out/report.html").contains("logged (added afterwards)"));
    lab.run(&["verify", "out"]).ok();

    let grades = lab.read("out/grades.jsonl");
    assert_eq!(lab.experiment(&[]).ok().json()["checks"], graded["checks"]);
    assert_eq!((lab.read("out/runs.jsonl"), lab.read("out/grades.jsonl")), (runs, grades));
    lab.edit("ctxlab.toml", "^print", "^echo")
        .experiment(&[])
        .fails(2, &["plan-changed", "never_adds"]);
    lab.run(&["grade", "out", "--checks", "ctxlab.toml"])
        .fails(2, &["another check named `quiet`"]);
}

#[test]
fn shards_give_the_checks_of_one_process_and_unseen_commands_count_for_nothing() {
    let lab = lab(
        2,
        "check = [{ name = 'tidy', passes = ['grep', '-vq', 'Begun', 'CHANGES'] }, { name = 'lint', ran = 'lint' }]",
    );
    lab.edit("agent.sh", "command_execution", "reasoning");
    for shard in ["1", "2"] {
        lab.run(&["experiment", "--shard", &format!("{shard}/2"), "--out", shard]).ok();
    }
    let merged = lab.run(&["merge", "1", "2", "--out", "merged", "--json"]).ok().json();
    assert_eq!(column(&merged, "followed"), json!([{ "none": 0.0, "notes": 1.0 }, {}]));
    assert_eq!(merged["checks"], lab.experiment(&[]).ok().json()["checks"]);
}

#[test]
fn trimmed_notes_keep_the_needed_rule_of_a_harmful_section() {
    let lab = lab(
        10,
        "replicates = 2\ncheck = [{ name = 'log', changes = 'CHANGES', source = 'AGENTS.md:4' }]",
    );
    lab.edit(
        "ctxlab.toml",
        "{ name = 'none' }, { name = 'notes' }",
        "{ name = 'notes', sections = true }",
    );
    lab.edit("agent.sh", "tokens=1000;", "echo 2 > price;");
    let verdict = lab.experiment(&[]).ok().json();
    assert_eq!(
        json!([verdict["parts"][0]["advice"], column(&verdict, "finding")]),
        json!(["harmful", ["needed"]])
    );
    assert!(
        verdict["next_step"].as_str().unwrap().contains("AGENTS.md:4"),
        "{}",
        verdict["next_step"]
    );
    let trimmed = lab.read("out/trimmed/AGENTS.md");
    assert!(
        trimmed.contains("## Habits\n- Add a line to CHANGES.\n") && !trimmed.contains("HEARSAY"),
        "{trimmed}"
    );
}

#[test]
fn a_model_drafts_checks_in_one_request_and_bad_drafts_are_dropped() {
    let lab = lab(0, "");
    let draft = |name, kind, value, source| json!({ "name": name, "kind": kind, "value": value, "when": "", "source": source });
    let drafts = [
        draft("log", "changes", "CHANGES", "AGENTS.md:4"),
        draft("log", "changes", "NEWS", "AGENTS.md:4"),
        draft("open", "ran", "make (", "AGENTS.md:8"),
        draft("uncited", "ran", "make", "AGENTS.md:99"),
        draft("kind", "says", "done", "AGENTS.md:5"),
        draft("quiet\"\n[rule]", "never_adds", "print", "AGENTS.md:9"),
        draft("quiet", "never_adds", r"\bprint\b'", "AGENTS.md:9"),
    ];
    let asked = lab.path("asked").display().to_string();
    let reply = json!({ "checks": drafts });
    lab.write(
        "model.sh",
        format!("cat >> '{asked}'\ncat <<'END'\nHere {{they}} are:\n```json\n{reply}\n```\nEND\n"),
    );
    let init = ["init", "agents-md", "--repo", "repo", "--force", "--draft-checks", "--json"];
    lab.run(&init).fails(2, &["takes a model", "--model"]);
    let wrote = lab.run(&[&init[..], &["--model", "command:sh model.sh"]].concat()).ok().json();
    assert_eq!(
        wrote["draft"],
        json!({ "checks": 2, "dropped": 5, "coverage": { "lines": 4, "unchecked": 2 } })
    );
    assert_eq!(lab.read("asked").matches("AGENTS.md:9  Never print.").count(), 1);
    assert!(lab.read("ctxlab.toml").contains(
        "from: - Add a line to CHANGES.\n[[check]]\nname = \"log\"\nchanges = \"CHANGES\"\n"
    ));
    ctxlab_experiment::Spec::load(lab.path("ctxlab.toml")).unwrap();
}

#[test]
fn a_check_that_could_not_work_is_refused_before_any_run() {
    let lab = lab(0, "");
    let spec = lab.read("ctxlab.toml");
    for (keys, problem) in [
        ("name = 'a'", "exactly one"),
        ("name = 'a'\nran = 'x'\nchanges = ['y']", "exactly one"),
        ("ran = 'x'", "needs a `name`"),
        ("name = 'a'\nran = 'print('", "unclosed group"),
        ("name = 'a'\nnever_ran = \"\\brm\"", "single quotes"),
        ("name = 'a'\nchanges = []", "globs is empty"),
        ("name = 'a'\npasses = ' '", "no program"),
        ("name = 'a'\nnever_add = 'x'", "`never_adds`"),
    ] {
        lab.write("ctxlab.toml", format!("{spec}[[check]]\n{keys}"))
            .experiment(&[])
            .fails(2, &[problem]);
    }
}
