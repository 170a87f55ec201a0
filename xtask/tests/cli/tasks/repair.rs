//! Repair tasks: `tasks mine --repair`, `import`, `plant --repair` and `check --run`.

use serde_json::{Value, json};

use crate::mock::{Mock, Reply};
use crate::support::{Lab, Ran};

/// Writes JUnit XML with a case for each script that it is given.
const RUNNER: &str = r#"
report=$1; shift
{ echo '<testsuite>'
for test; do
  (. ./shop.sh; . ./$test) && r= || r='<failure/>'
  echo "<testcase name='$test'>$r</testcase>"
done
echo '</testsuite>'; } >"$report"
"#;

fn mine(lab: &Lab, more: &[&str]) -> Ran {
    let test = "sh run.sh {junit} tests/old.sh {files}";
    let args = ["tasks", "mine", "r", "--repair", "--sandbox", "none", "--json", "--test", test];
    lab.run(&[&args, more].concat())
}

fn history() -> Lab {
    let lab = Lab::new();
    let mut shop = String::from("price=1\n");
    lab.commit("r", "Start", &[("run.sh", RUNNER), ("shop.sh", &shop), ("tests/old.sh", "true\n")]);
    // This test passes on its third run only.
    let flaky = format!("echo >>{0}; [ $(wc -l <{0}) -eq 3 ]\n", lab.path("runs").display());
    for (noun, code, test) in [
        ("coffee", "price=2", "[ $price = 2 ]\n"),
        ("parcel", "price=3", ""),
        ("refund", "price=4", "[ $price -gt 0 ]\n"),
        ("tariff", "price=5", "false\n"),
        ("basket", "price=6", &flaky),
        ("coupon", "lowest_price=7", "[ \"$lowest_price\" = 7 ]\n"),
    ] {
        shop.extend([code, "\n"]);
        let path = format!("tests/{noun}.sh");
        let files = [("shop.sh", &*shop), (&*path, test)];
        let message = format!("Fix the amount charged for a large {noun} in shop.sh");
        lab.commit("r", &message, &files[..if test.is_empty() { 1 } else { 2 }]);
    }
    lab
}

#[test]
fn a_fix_is_a_task_only_if_its_tests_fail_before_it_and_pass_after_it() {
    let lab = history();
    let mined = mine(&lab, &[]).ok().json();
    assert_eq!(
        mined["funnel"]["dropped"],
        json!({ "root": 1, "no-tests": 1, "passes-before-fix": 1, "fails-after-fix": 1, "flaky": 1 })
    );
    let [coupon, coffee] = &mined["tasks"].as_array().unwrap()[..] else { panic!("{mined}") };
    assert_eq!(
        (&coffee["fail_to_pass"], &coffee["pass_to_pass"]),
        (&json!(["tests/coffee.sh"]), &json!(["tests/old.sh"]))
    );
    assert!(
        coupon["question"].as_str().unwrap().contains("- [ \"$lowest_price\" = 7 ]"),
        "{coupon}"
    );

    // The flaky test would now fail after its fix, so an equal funnel is the cache's.
    assert_eq!(mine(&lab, &["--jobs", "1"]).ok().json(), mined);
    assert_eq!(mine(&lab, &["--fresh"]).ok().json()["funnel"]["dropped"]["fails-after-fix"], 2);
    let newest = mine(&lab, &["--limit", "1"]).ok().json();
    assert_eq!(
        (&newest["tasks"], &newest["funnel"]["dropped"]["over-limit"]),
        (&json!([coupon]), &json!(4))
    );

    let mut tasks = mined["tasks"].clone();
    let check = |tasks: &Value| {
        lab.write("t.json", tasks.to_string());
        lab.run(&[
            "tasks",
            "check",
            "t.json",
            "--repo",
            "r",
            "--run",
            "--sandbox",
            "none",
            "--json",
        ])
    };
    assert_eq!(check(&tasks).ok().json()["tests_run"], 2);
    tasks[0]["test"][0] = "no-such-shell".into();
    tasks[1]["fail_to_pass"] = json!(["tests/old.sh"]);
    assert_eq!(
        check(&tasks).fails(1, &[]).json()["counts"],
        json!({ "tests-broken": 1, "already-passes": 1 })
    );
}

#[test]
fn what_one_test_run_leaves_behind_neither_proves_a_fix_nor_hides_it() {
    let lab = Lab::new();
    let start = [("run.sh", RUNNER), ("shop.sh", "price=1\n"), ("tests/old.sh", "true\n")];
    lab.commit("r", "Start", &start);
    let lazy = "[ -f built ] || cp shop.sh built; . ./built; [ $price = 2 ]\n";
    lab.commit("r", "Charge two coins", &[("shop.sh", "price=2\n"), ("tests/lazy.sh", lazy)]);
    let warm = "[ -f warm ] || { : >warm; false; }\n";
    lab.commit("r", "Charge three coins", &[("shop.sh", "price=3\n"), ("tests/warm.sh", warm)]);
    let mined = mine(&lab, &[]).ok().json();
    assert_eq!(mined["funnel"]["dropped"], json!({ "root": 1, "flaky": 1 }));
    assert_eq!(mined["tasks"][0]["fail_to_pass"], json!(["tests/lazy.sh"]));
}

/// A fix whose message spells it out, a feature in a new file, a chore, and the fix's backport.
fn varied_history() -> Lab {
    let lab = Lab::new();
    let start = [("run.sh", RUNNER), ("shop.sh", "net_rate=1\n"), ("tests/old.sh", "true\n")];
    lab.commit("r", "Start", &start);
    let mut shop = String::from("net_rate=1\nfee=$net_rate\n");
    let fix = |message| {
        let test = "[ \"$fee\" = 1 ] || { echo \"no fee in $0\"; false; }\n";
        let entry = "---\n'shop': patch\n---\n\nEvery parcel has a fee of one.\n";
        let fixed = "net_rate=1\nfee=$net_rate\n";
        lab.commit(
            "r",
            message,
            &[("shop.sh", fixed), ("tests/fee.sh", test), (".changeset/a.md", entry)],
        );
    };
    fix("fix: charge for parcels\n\nParcels shipped for free. Set the fee from `net_rate`.");
    lab.commit("r", "Undo", &[("shop.sh", "net_rate=1\n"), ("tests/fee.sh", "true\n")]);
    fix("[1.x] Bring the parcel charge back");
    shop += ". ./gift.sh\n";
    let gift =
        [("shop.sh", &*shop), ("gift.sh", "gift=2\n"), ("tests/gift.sh", "[ \"$gift\" = 2 ]\n")];
    lab.commit("r", "Add gift wrapping for two coins", &gift);
    shop += "tax=3\n";
    let tax = [("shop.sh", &*shop), ("tests/tax.sh", "[ \"$tax\" = 3 ]\n")];
    lab.commit("r", "chore: keep the tax of three coins", &tax);
    lab
}

#[test]
fn any_proved_change_is_a_task_and_its_question_tells_only_of_behaviour() {
    let lab = varied_history();
    let ran = mine(&lab, &[]).fails(0, &["4 candidates"]);
    let mined = ran.json();
    let tasks = mined["tasks"].as_array().unwrap();
    let tiers: Vec<_> = tasks.iter().map(|task| &task["tier"]).collect();
    assert_eq!(tiers, ["medium feature", "small fix", "small chore"]);
    assert_eq!(mined["funnel"]["dropped"]["same-change"], 1);
    assert_eq!(tasks[0]["gold_files"], json!(["shop.sh"]));
    let asked = tasks[1]["question"].as_str().unwrap();
    let told = "charge for parcels\n\nParcels shipped for free.\n\nEvery parcel has a fee of one.\n\n\
                These cases fail now:\n- fee";
    assert!(asked.starts_with(told) && !asked.contains("net_rate"), "{asked}");

    let fixes = mine(&lab, &["--fixes-only", "--widen-below", "0"]).ok().json();
    assert_eq!(fixes["tasks"], json!([tasks[1]]));
}

#[test]
fn a_change_with_more_tests_than_a_question_can_show_is_tried_after_the_others() {
    let lab = varied_history();
    let test = format!("[ -f toll.sh ] && . ./toll.sh\n{}", "[ \"$toll\" = 4 ] &&\n".repeat(400))
        + "true\n";
    let files = [("toll.sh", "toll=4\n"), ("tests/toll.sh", &test)];
    lab.commit("r", "Add a toll of four coins on bridges", &files);
    let mined = mine(&lab, &[]).ok().json();
    let tiers: Vec<_> = mined["tasks"].as_array().unwrap().iter().map(|it| &it["tier"]).collect();
    assert_eq!(tiers, ["medium feature", "small fix", "small feature", "small chore"]);
}

#[test]
fn a_reporter_rewrites_each_question_once_and_never_sees_the_fix() {
    let lab = varied_history();
    let mock = Mock::start(|request| match request.question() {
        asked if asked.contains("net_rate") => Reply::error(400, "it saw the fix"),
        asked => Reply::say(format!("Ticket: {}", asked.lines().next().unwrap())),
    });
    let flags = ["--reporter", "openai:m", "--endpoint", &mock.url()];
    let mined = mine(&lab, &flags).ok().json();
    let asked = mined["tasks"][1]["question"].as_str().unwrap();
    assert!(
        asked.starts_with("Ticket: charge for parcels\n\nThese cases fail now:\n- fee"),
        "{asked}"
    );
    assert_eq!((mine(&lab, &flags).ok().json(), mock.count()), (mined, 3));
}

#[test]
fn tests_that_cannot_run_are_named_as_the_cause_and_tried_again() {
    let lab = history();
    let setup = format!("sh -c 'cat {}'", lab.path("mirror").display());
    mine(&lab, &["--setup", &setup])
        .fails(2, &["no test has run yet", "cannot run the tests: set-up failed", "mirror"]);
    lab.write("mirror", "");
    assert_eq!(mine(&lab, &["--setup", &setup]).ok().json()["count"], 2);
    lab.run(&["tasks", "mine", "r", "--repair", "--sandbox", "none"])
        .fails(2, &["no known test runner", "--test"]);
}

#[test]
fn a_failure_of_the_machine_is_not_remembered() {
    let lab = history();
    let full = format!("! cat {} && [ $price = 8 ]\n", lab.path("full").display());
    let files = [("shop.sh", "price=8\n"), ("tests/stamp.sh", &full)];
    lab.commit("r", "Fix the amount charged for a large stamp in shop.sh", &files);
    let test = "sh -c '. ./shop.sh; . ./\"$0\"' {files}";
    let count = || {
        let args =
            ["tasks", "mine", "r", "--repair", "--sandbox", "none", "--json", "--test", test];
        lab.run(&args).ok().json()["count"].as_u64().unwrap()
    };
    lab.write("full", "No space left on device");
    let without_space = count();
    std::fs::remove_file(lab.path("full")).unwrap();
    assert_eq!(count(), without_space + 1);
}

#[test]
fn an_interrupted_mining_has_its_tasks_so_far() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    use ctxlab_sandbox::{Isolation, Sandbox};
    use ctxlab_tasks::{Error, Miner, RepairMiner};
    let (lab, stop) = (history(), Arc::new(AtomicBool::new(false)));
    let sandbox = Sandbox::new(Isolation::None).unwrap().cache(lab.path("own"));
    let miner = RepairMiner::new(Miner::new(lab.path("r")), sandbox).cache(lab.path("own")).jobs(1);
    let miner = miner.test(["sh", "run.sh", "{junit}", "{files}"]).stop(Arc::clone(&stop));
    let mined = miner.mine(|progress| stop.store(progress.kept > 0, Ordering::SeqCst));
    let Err(Error::Stopped(so_far)) = mined else { panic!("{mined:?}") };
    assert_eq!(so_far.tasks.len(), 1);
    assert_eq!(so_far.tasks[0].fail_to_pass, ["tests/coupon.sh"]);
}

/// The `setup_rev` of each task that is mined with an npm that runs `install`.
#[cfg(unix)]
fn setup_revs(lab: &Lab, install: &str) -> Value {
    setup_revs_with(lab, "bin/npm", &format!("[ $1 = test ] && exec sh a.test.js\n{install}"))
}

#[cfg(unix)]
fn setup_revs_with(lab: &Lab, program: &str, script: &str) -> Value {
    let mined = mine_with(lab, &[(program, script)]).ok().json();
    mined["tasks"].as_array().unwrap().iter().map(|it| it["setup_rev"].clone()).collect()
}

/// Mines with a script in the place of each of these programs.
#[cfg(unix)]
fn mine_with(lab: &Lab, programs: &[(&str, &str)]) -> Ran {
    use std::os::unix::fs::PermissionsExt as _;
    for (program, script) in programs {
        let program = lab.write(program, format!("#!/bin/sh\n{script}\n")).path(program);
        std::fs::set_permissions(program, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap());
    let mut mine = lab.command(&["tasks", "mine", "r", "--repair", "--sandbox", "none", "--json"]);
    Ran::of(mine.env("PATH", path))
}

#[cfg(unix)]
#[test]
fn why_tests_do_not_run_is_told_though_the_last_set_up_repeats_an_earlier_one() {
    let lab = Lab::new();
    lab.commit("r", "Start", &[("pyproject.toml", "[project]\nname = 'a'\n"), ("a.py", "a = 0\n")]);
    let files = [("a.py", "a = 1\n"), ("test_a.py", "def test_a(): pass\n")];
    lab.commit("r", "Fix the amount charged for a large parcel", &files);
    // Its index has no dates, so the releases of that day and today's are the same set-up.
    let uv = r#"case "$*" in
        *--exclude-newer*) exit 1;;
        venv*) for to; do :; done; mkdir -p "$to/bin"
            printf '#!/bin/sh\necho Error: no till; exit 1' > "$to/bin/python"; chmod +x "$to/bin/python";;
    esac"#;
    let ran = mine_with(&lab, &[("bin/uv", uv), ("bin/python3", "exit 1")]);
    assert!(ran.stderr.contains("Error: no till"), "{}", ran.stderr);
}

#[cfg(unix)]
#[test]
fn an_older_environment_is_built_only_for_a_fix_that_fails_in_the_newest() {
    let lab = Lab::new();
    let mut manifests = Vec::new();
    for (version, noun, needs) in [(1, "coffee", "v1"), (2, "parcel", "v"), (3, "refund", "v")] {
        let package = format!(r#"{{"description": "v{version}", "scripts": {{"test": "ava"}}}}"#);
        manifests.push(lab.commit(
            "r",
            "Upgrade",
            &[("package.json", &package), ("a.js", "a = 0\n")],
        ));
        let test = format!("grep {needs} node_modules/package.json && grep {noun} a.js\n");
        let files = [("a.js", &*format!("a = {noun}\n")), ("a.test.js", &test)];
        lab.commit("r", &format!("Fix the amount charged for a large {noun}"), &files);
    }
    let revs = setup_revs(&lab, "mkdir node_modules; cp package.json node_modules");
    assert_eq!(revs, json!([manifests[2], manifests[2], manifests[0]]));
}

#[cfg(unix)]
#[test]
fn the_newest_environment_serves_fixes_from_before_a_change_of_package_manager() {
    let lab = Lab::new();
    let package = |more| format!(r#"{{{more} "scripts": {{"test": "ava"}}}}"#);
    let old = package(r#""packageManager": "pnpm@9.1.0","#);
    lab.commit("r", "Start", &[("package.json", &old), ("a.js", "a = 0\n")]);
    let files = [("a.js", "a = parcel\n"), ("a.test.js", "grep parcel a.js\n")];
    lab.commit("r", "Fix the amount charged for a large parcel", &files);
    let new = lab.commit("r", "Move to npm", &[("package.json", &package(""))]);
    assert_eq!(setup_revs(&lab, "mkdir -p node_modules"), json!([new]));
}

#[cfg(unix)]
#[test]
fn pinned_versions_are_installed_at_the_newest_commit_that_still_has_them_all() {
    let lab = Lab::new();
    let mut locks = Vec::new();
    for (pins, noun) in [("a1", "coffee"), ("a2", "parcel"), ("a2 b1", "refund"), ("a2 b1 c1", "")]
    {
        let lock =
            pins.split(' ').map(|pin| ["checksum = ", pin, "\n"].concat()).collect::<String>();
        let start = [("Cargo.toml", ""), ("Cargo.lock", &lock), ("src/lib.rs", "fn f() {}\n")];
        locks.push(lab.commit("r", "Upgrade", &start));
        if !noun.is_empty() {
            let code = format!("fn f() {{ {noun} }}\n");
            let test = format!("grep -q {noun} src/lib.rs\n");
            let message = format!("Fix the amount charged for a large {noun}");
            lab.commit("r", &message, &[("src/lib.rs", &code), ("tests/a.rs", &test)]);
        }
    }
    let cargo = r#"[ "$2" = --offline ] || exit 0
        sh tests/a.rs && said=ok || said=FAILED
        printf 'running 1 test\ntest a ... %s\n\ntest result: %s\n' $said $said; [ $said = ok ]"#;
    assert_eq!(setup_revs_with(&lab, "bin/cargo", cargo), json!([locks[3], locks[3], locks[0]]));
}

#[cfg(unix)]
#[test]
fn an_environment_that_holds_the_fix_is_used_with_it_hidden_only_if_no_older_one_installs() {
    let lab = Lab::new();
    let package =
        |version| format!(r#"{{"description": "{version}", "scripts": {{"test": "ava"}}}}"#);
    let fixed = "module.exports = (net, tax) => Math.round(net + tax);\n";
    let start = [("package.json", &*package("v1")), ("a.js", &fixed.replace("round", "floor"))];
    let old = lab.commit("r", "Start", &start);
    let test = "grep round a.js && ! grep -s round node_modules/shop/a.js\n";
    lab.commit("r", "Fix totals being a cent too low", &[("a.js", fixed), ("a.test.js", test)]);
    let new = lab.commit("r", "Upgrade", &[("package.json", &package("v2"))]);
    let copy = format!("mkdir -p node_modules/shop; echo '{fixed}' >node_modules/shop/a.js");
    assert_eq!(setup_revs(&lab, &format!("grep v2 package.json || exit 1; {copy}")), json!([new]));
    std::fs::remove_dir_all(lab.path(".cache")).unwrap();
    assert_eq!(setup_revs(&lab, &format!("grep v2 package.json || exit 0; {copy}")), json!([old]));
}

#[test]
fn a_planted_task_keeps_its_set_up() {
    let lab = Lab::new();
    let suite = "cat built && grep -q 'a + b' money.py || { echo 'the total was 1, expected 5'; exit 1; }\n";
    lab.commit(
        "r",
        "Start",
        &[("money.py", "def total(a, b):\n    return a + b\n"), ("test.sh", suite)],
    );
    let plant = [
        "tasks",
        "plant",
        "r",
        "--repair",
        "--test",
        "sh test.sh",
        "--setup",
        "touch built",
        "--out",
        "t.jsonl",
    ];
    lab.run(&plant).ok();
    let task: Value = serde_json::from_str(&lab.read("t.jsonl")).unwrap();
    assert_eq!((&task["setup"], &task["format"]), (&json!([["touch", "built"]]), &json!(2)));
    assert_eq!(
        lab.run(&["tasks", "check", "t.jsonl", "--repo", "r", "--run", "--json"]).ok().json()["tests_run"],
        1
    );
}

#[test]
fn an_imported_instance_keeps_its_tests() {
    let lab = Lab::new();
    let patch = |path: &str| {
        format!("diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-a\n+b\n")
    };
    let instance = json!({
        "instance_id": "shop-1", "problem_statement": "Totals are off", "patch": patch("shop.py"),
        "test_patch": patch("tests/test_shop.py"), "FAIL_TO_PASS": r#"["tests/test_shop.py::test_a"]"#,
        "PASS_TO_PASS": ["tests/test_shop.py::test_b"],
    });
    lab.write("i.jsonl", instance.to_string());
    let task = lab.run(&["tasks", "import", "i.jsonl"]).ok().json();
    assert_eq!(
        (&task["test_patch"], &task["pass_to_pass"]),
        (&instance["test_patch"], &instance["PASS_TO_PASS"])
    );
    assert_eq!(
        (&task["fail_to_pass"], &task["test"]),
        (&json!(["tests/test_shop.py::test_a"]), &Value::Null)
    );

    lab.write("t.jsonl", task.to_string());
    let repair = lab.run(&["tasks", "import", "t.jsonl", "--repair"]).ok().json();
    assert_eq!(repair["test"].as_array().unwrap().last().unwrap(), "tests/test_shop.py");
    assert_eq!(repair["fix_patch"], instance["patch"]);

    // An experiment that names the instances themselves has the tasks, and so the plan, that it had.
    let released = serde_json::to_value(ctxlab_tasks::load(&lab.path("i.jsonl")).unwrap()).unwrap();
    let expected = json!([{ "id": "shop-1", "question": "Totals are off", "gold_files": ["shop.py"], "origin": "swe-bench" }]);
    assert_eq!(released, expected);
}
