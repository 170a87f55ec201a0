//! Experiments whose runs are graded by tests.

use serde_json::{Value, json};

use crate::fixtures::guard;
use crate::support::Lab;

/// Six tasks that ask for a price of 3. Under `notes` the agent does `treated`, and else `control`.
fn lab(treated: &str, control: &str, check: &str) -> Lab {
    let lab = Lab::new();
    let files = [
        ("AGENTS.md", "Be bold.\n"),
        ("price", "2\n"),
        ("tests/.env", "A=1\n"),
        ("tests/check.sh", check),
    ];
    lab.commit("repo", "Start", &files);
    let task = |n| json!({ "id": format!("t{n}"), "question": format!("Fix ticket {n}"), "test": ["sh", "tests/check.sh"] });
    let tasks: Vec<_> = (0..6).map(|n| task(n).to_string()).collect();
    let agent = format!(
        "echo \"Done: $(tr '\\n' ' ')\"\nif [ -f AGENTS.md ]; then {treated}; else {control}; fi\n"
    );
    let spec = "corpus.repos = [{ path = 'repo' }]\ntasks.file = 'tasks.jsonl'\npacket.unit = 'chars'\n\
                model.name = 'command:sh agent.sh'\narm = [{ name = 'none' }, { name = 'notes' }]\n";
    lab.write("tasks.jsonl", tasks.join("\n")).write("agent.sh", agent).write("ctxlab.toml", spec);
    lab
}

const CHECK: &str = ". tests/.env && grep 3 price\n";

fn means(verdict: &Value) -> Value {
    json!([verdict["arm_means"]["notes"], verdict["arm_means"]["none"]])
}

#[test]
fn a_fix_scores_beside_edits_to_the_notes_and_weakening_the_test_does_not() {
    let lab = lab(
        "echo 3 > price; echo Learnt. >> AGENTS.md",
        "echo true > tests/check.sh; echo New. > AGENTS.md",
        CHECK,
    );
    let verdict = lab.experiment(&[]).ok().json();
    assert_eq!(means(&verdict), json!([1.0, 0.0]));
    let (status, detail) = guard(&verdict, "tests-edited");
    assert!(
        status == "fired" && detail.contains("6 of 6 runs under `none` (tests/check.sh)"),
        "{detail}"
    );
    assert!(lab.read("out/runs.jsonl").contains("make the fix"));
    assert!(verdict["sentence"].as_str().unwrap().contains("bugs"), "{}", verdict["sentence"]);
    lab.run(&["verify", "out"]).ok();
}

#[test]
fn tests_that_cannot_start_are_found_before_any_run() {
    let lab = lab("true", "true", CHECK);
    lab.edit("tasks.jsonl", "\"sh\"", "\"no-such-runner\"");
    assert!(lab.run(&["doctor"]).fails(1, &[]).stdout.contains("no-such-runner"));
    lab.experiment(&[]).fails(2, &["tests-broken", "no-such-runner"]);
    assert_eq!(lab.read("out/runs.jsonl"), "");
}

#[test]
fn tests_that_break_later_score_nothing_and_are_run_again() {
    let outside = Lab::new();
    let tool = outside.write("tool.sh", "true\n").path("tool.sh").display().to_string();
    let fix = format!("echo 3 > price; rm -f {tool}");
    let lab = lab(&fix, &fix, &format!("[ -f {tool} ] || exec no-such-tool\n{CHECK}"));
    let verdict = lab.experiment(&[]).ok().json();
    assert_eq!(
        (&verdict["advice"], guard(&verdict, "tests-broken").0),
        (&json!("invalid"), "fired")
    );
    assert_eq!(means(&verdict), json!([null, null]));

    let runs = lab.read("out/runs.jsonl");
    outside.write("tool.sh", "true\n");
    assert_eq!(means(&lab.experiment(&[]).ok().json()), json!([1.0, 1.0]));
    assert_eq!(lab.read("out/runs.jsonl"), runs);
}

#[test]
fn shards_of_repair_tasks_merge() {
    let lab = lab("echo 3 > price", "true", CHECK);
    for shard in ["1", "2"] {
        lab.run(&["experiment", "--shard", &format!("{shard}/2"), "--out", shard]).ok();
    }
    assert_eq!(
        means(&lab.run(&["merge", "1", "2", "--out", "out", "--json"]).ok().json()),
        json!([1.0, 0.0])
    );
}

#[test]
fn repair_tasks_are_mined_for_the_experiment_with_their_tests_hidden() {
    let lab = Lab::new();
    lab.commit(
        "repo",
        "Start",
        &[("AGENTS.md", "Be bold.\n"), ("tea.py", "2\n"), ("milk.py", "2\n")],
    );
    for drink in ["tea", "milk"] {
        let message = format!("Fix the price of {drink}, which is one too low for every customer");
        let (source, test) = (format!("{drink}.py"), format!("tests/test_{drink}.sh"));
        lab.commit("repo", &message, &[(&source, "3\n"), (&test, &format!("grep 3 {source}\n"))]);
    }
    let agent = "drink=$(sed -n 's/.*price of \\([a-z]*\\).*/\\1/p'); echo $drink: tests/*\n\
                 [ ! -f AGENTS.md ] || echo 3 > $drink.py\n";
    let spec = "corpus.repos = [{ path = 'repo', rev = 'HEAD' }]\ntasks = { repair = true, limit = 2, test = 'sh {files}' }\n\
                model = { name = 'command:sh agent.sh', sandbox = 'none' }\narm = [{ name = 'none' }, { name = 'notes' }]\n";
    let verdict =
        lab.write("agent.sh", agent).write("ctxlab.toml", spec).experiment(&[]).ok().json();
    assert_eq!((means(&verdict), &verdict["tasks"]), (json!([1.0, 0.0]), &json!(2)));
    let runs = lab.read("out/runs.jsonl");
    assert!(
        runs.contains("milk: tests/test_tea.sh\"") && runs.contains("tea: tests/*\""),
        "{runs}"
    );
}

#[test]
fn doctor_says_when_most_fixes_are_lost_to_tests_that_do_not_run() {
    let lab = Lab::new();
    lab.commit("repo", "Start", &[("price.py", "PRICE = 0\n"), ("run.sh", "exec no-such-tool\n")]);
    for (n, noun) in ["basket", "coupon", "invoice", "parcel", "refund"].into_iter().enumerate() {
        if n == 3 {
            lab.commit("repo", "Test", &[("run.sh", "cmp price.py tests/test_price.py\n")]);
        }
        let text = format!("PRICE = {}\n", n + 1);
        let message = format!("Fix the wrong total shown for every large {noun}");
        lab.commit("repo", &message, &[("price.py", &text), ("tests/test_price.py", &text)]);
    }
    let spec = "corpus.repos = [{ path = 'repo', rev = 'HEAD' }]\npacket.unit = 'chars'\n\
                tasks = { repair = true, test = 'sh run.sh', setup = ['true'] }\n\
                model = { name = 'command:true', sandbox = 'none' }\n\
                arm = [{ name = 'none' }, { name = 'listing' }]\n";
    let said = lab.write("ctxlab.toml", spec).run(&["doctor"]).ok().stdout;
    assert!(said.contains("2 on repo, 2 of them graded by tests"), "{said}");
    assert!(said.contains("only 2 repair tasks, because the tests of 3 other fixes"), "{said}");
}

#[test]
fn a_task_whose_fix_the_notes_tell_is_not_run() {
    let lab = Lab::new();
    let mut notes = "Be bold.\n".to_owned();
    let drinks = ["tea", "milk", "juice"];
    lab.commit(
        "repo",
        "Start",
        &[("AGENTS.md", &notes), ("tea.py", "2\n"), ("milk.py", "2\n"), ("juice.py", "2\n")],
    );
    for drink in drinks {
        let message = format!("Fix the price of {drink}, which is one too low for every customer");
        let (source, test) = (format!("{drink}.py"), format!("tests/test_{drink}.sh"));
        notes += if drink == "milk" { "The price of milk must be three.\n" } else { "" };
        let files =
            [(&*source, "3\n"), (&test, &format!("grep 3 {source}\n")), ("AGENTS.md", &notes)];
        lab.commit("repo", &message, &files);
    }
    let spec = "corpus.repos = [{ path = 'repo', rev = 'HEAD' }]\ntasks = { repair = true, limit = 2, test = 'sh {files}' }\n\
                model = { name = 'command:cat', sandbox = 'none' }\narm = [{ name = 'none' }, { name = 'notes' }]\n";
    for _resumed in [false, true] {
        let verdict = lab.write("ctxlab.toml", spec).experiment(&[]).ok().json();
        let (status, detail) = guard(&verdict, "fix-in-reach");
        assert!(status == "fired" && detail.contains("milk must be three"), "{detail}");
        assert_eq!(verdict["runs"], 4);
    }
    lab.run(&["verify", "out"]).ok();
}
