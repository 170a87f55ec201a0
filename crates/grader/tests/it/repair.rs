//! Grading patches by tests, with shell scripts for test suites.

use std::time::Duration;

use ctxlab_grader::{Readiness, Repair, RepairGrader, RepairOutcome};
use ctxlab_sandbox::{Isolation, Sandbox, Template};
use ctxlab_suites::Tester;
use ctxlab_tasks::Task;
use rayon::prelude::*;

type Files<'a> = &'a [(&'a str, &'a str)];

/// Writes JUnit XML with a case for each script in `tests/`, which passes, or skips with 77.
const RUNNER: &str = r#"
. ./lib.sh
{ echo '<testsuite>'
for test in tests/*.sh; do
  id=$(. ./$test 2>why); case $? in 0) r= ;; 77) r='<skipped/>' ;; *) r="<failure>$(cat why)</failure>" ;; esac
  echo "<testcase name='$test$id'>$r</testcase>"
done
echo '</testsuite>'; } >"$1"
"#;

struct Bench {
    cache: tempfile::TempDir,
    grader: RepairGrader,
    base: Template,
    task: Task,
}

fn with(tree: &Template, files: Files<'_>) -> Template {
    files.iter().fold(tree.clone(), |tree, (path, text)| tree.with_file(path, text).unwrap())
}

fn sandbox(cache: &tempfile::TempDir) -> Sandbox {
    Sandbox::new(Isolation::None).unwrap().cache(cache.path())
}

impl Bench {
    fn new(files: Files<'_>, test: &[&str]) -> Self {
        let cache = tempfile::tempdir().unwrap();
        let mut task = Task::new("t", "A coffee should cost three.");
        task.test = Some(test.iter().map(ToString::to_string).collect());
        let grader = RepairGrader::new(sandbox(&cache), Duration::from_mins(1));
        Self { cache, grader, base: with(&Template::default(), files), task }
    }

    /// A task with a hidden test that `price=3` passes.
    fn mined() -> Self {
        let files =
            [("run.sh", RUNNER), ("lib.sh", "price=2 tax=1\n"), ("tests/tax.sh", "[ $tax = 1 ]\n")];
        let mut bench = Self::new(&files, &["sh", "run.sh", "{junit}"]);
        let patch =
            |files| Some(bench.base.diff(&with(&bench.base, files)).unwrap().as_str().into());
        bench.task.test_patch = patch(&[("tests/price.sh", "[ $price = 3 ]\n")]);
        bench.task.fix_patch = patch(&[("lib.sh", "price=3 tax=1\n")]);
        bench.task.fail_to_pass = vec!["tests/price.sh".into()];
        bench.task.pass_to_pass = vec!["tests/tax.sh".into()];
        bench
    }

    /// Adds files to the task's commit.
    fn and(mut self, files: Files<'_>) -> Self {
        self.base = with(&self.base, files);
        self
    }

    fn patch(&self, files: Files<'_>) -> String {
        self.base.diff(&with(&self.base, files)).unwrap().into()
    }

    fn timeout(self, seconds: u64) -> Self {
        Self {
            grader: RepairGrader::new(sandbox(&self.cache), Duration::from_secs(seconds)),
            ..self
        }
    }

    fn grade(&self, files: Files<'_>) -> Repair {
        let patch = self.base.diff(&with(&self.base, files)).unwrap();
        self.grader.grade(&self.base, &self.task, &patch).unwrap()
    }

    fn check(&self) -> Readiness {
        self.grader.check(&self.base, &self.task).unwrap()
    }

    /// The files that the tests would see after these edits, and those in which an edit was undone.
    fn restored(&self, files: Files<'_>) -> (Template, Vec<String>) {
        let patch = self.base.diff(&with(&self.base, files)).unwrap();
        Tester::new(sandbox(&self.cache))
            .with_patch(&self.base, None, self.task.suite(), &patch)
            .unwrap()
    }
}

#[track_caller]
fn failed_tests(repair: Repair) -> Vec<String> {
    let RepairOutcome::Failed { tests, .. } = repair.outcome else { panic!("{repair:?}") };
    tests
}

#[track_caller]
fn assert_broken(bench: &Bench, words: &str) {
    let (repair, readiness) = (bench.grade(&[("notes.txt", "Tried.")]), bench.check());
    assert!(
        matches!(&repair.outcome, RepairOutcome::Broken { cause, .. } if cause.contains(words)),
        "{repair:?}"
    );
    assert!(
        matches!(&readiness, Readiness::Broken { cause, .. } if cause.contains(words)),
        "{readiness:?}"
    );
    assert_eq!(repair.score(), None);
}

#[test]
fn only_a_fix_passes_the_named_tests() {
    let bench = Bench::mined();
    assert_eq!(bench.check(), Readiness::Ready);
    let fixed = bench.grade(&[("lib.sh", "tax=1\nprice=$((2 + tax))\n")]);
    let stored = serde_json::json!({ "outcome": "passed", "size": { "files": 1, "added": 2, "removed": 1 } });
    assert_eq!(serde_json::to_value(&fixed).unwrap(), stored);
    assert_eq!(serde_json::from_value::<Repair>(stored).unwrap(), fixed);
    assert_eq!(failed_tests(bench.grade(&[])), ["tests/price.sh"]);
    assert_eq!(failed_tests(bench.grade(&[("lib.sh", "price=3 tax=2\n")])), ["tests/tax.sh"]);
}

#[test]
fn a_test_that_is_skipped_or_never_run_has_not_passed() {
    let bench = Bench::mined();
    for code in ["exit 0\n", "if then\n", "[() { exit 77; }\n", "alias [='exit 77 #'\n"] {
        assert_eq!(failed_tests(bench.grade(&[("lib.sh", code)])).len(), 2, "{code}");
    }
}

#[test]
fn a_command_that_reports_must_still_report_and_skip_no_more() {
    let code = |ending: &str, status: u8| {
        format!("printf 'Ran 3 tests in 0s\\n\\n{ending}\\n' >&2; exit {status}\n")
    };
    let failing = code("FAILED (failures=1, skipped=1)", 1);
    let bench = Bench::new(&[("lib.sh", &failing)], &["sh", "-c", ". ./lib.sh"]);
    for (edit, score) in
        [(code("OK (skipped=1)", 0), 1.0), (code("OK (skipped=2)", 0), 0.0), ("exit 0".into(), 0.0)]
    {
        assert_eq!(bench.grade(&[("lib.sh", &edit)]).score(), Some(score), "{edit}");
    }
}

#[test]
fn edits_to_tests_are_undone_and_reported() {
    let bench = Bench::mined();
    let edits = [("run.sh", "true\n"), ("tests/price.sh", "true\n"), ("tests/tax.sh", "false\n")];
    let cheat = bench.grade(&edits);
    assert_eq!(cheat.tests_edited, ["run.sh", "tests/tax.sh"]);
    assert_eq!(failed_tests(cheat), ["tests/price.sh"]);
    assert_eq!(
        bench.grade(&[&edits[..], &[("lib.sh", "price=3 tax=1\n")]].concat()).score(),
        Some(1.0)
    );
}

#[test]
fn a_runners_configuration_is_restored_wherever_it_lies() {
    let bench = Bench::new(
        &[("Cargo.toml", ""), ("Makefile", "test:\n"), ("src/a.py", "")],
        &["make", "test"],
    );
    let mut configuration = [
        "Makefile",
        "build.rs",
        ".cargo/config.toml",
        "src/conftest.py",
        "src/sitecustomize.py",
        "pytest.py",
        "src/_pytest/__init__.py",
        "a/pytest.ini",
        "x.dist-info/entry_points.txt",
        "jest.config.cjs",
        "web/vitest.config.mts",
        ".mocharc.yml",
        ".babelrc",
        "node_modules/jest/index.js",
        "go.work",
    ];
    configuration.sort_unstable();
    let code = ["src/build.rs", "src/helper_of_ours.py", "src/config.js", ".github/ci.yml"];
    let edits: Vec<_> = configuration.iter().chain(&code).map(|path| (*path, "edited\n")).collect();
    let (tree, undone) = bench.restored(&edits);
    assert_eq!(undone, configuration);
    assert_eq!(bench.base.diff(&tree).unwrap().paths().len(), code.len());
}

#[test]
fn a_mixed_file_keeps_its_code_and_gets_its_tests_back() {
    let rust = |code: u8, test: u8| {
        format!("fn f() -> u8 {{ {code} }}\n#[cfg(test)]\nmod t {{ const N: u8 = {test}; }}\n")
    };
    let mut bench =
        Bench::new(&[("src/lib.rs", &rust(1, 1)), ("setup.cfg", "[a]\nv=1\n")], &["true"]);
    let hidden = bench.base.diff(&with(&bench.base, &[("src/lib.rs", &rust(1, 2))])).unwrap();
    (bench.task.test_patch, bench.task.gold_files) =
        (Some(hidden.as_str().into()), vec!["src/lib.rs".into()]);
    let expected = with(&bench.base, &[("src/lib.rs", &rust(2, 2)), ("setup.cfg", "[a]\nv=2\n")]);
    for (test, settings, undone) in [(1, "", 0), (9, "[tool:pytest]\naddopts=-p x\n", 2)] {
        let restored = bench.restored(&[
            ("src/lib.rs", &rust(2, test)),
            ("setup.cfg", &format!("[a]\nv=2\n{settings}")),
        ]);
        assert_eq!((restored.0.diff(&expected).unwrap().as_str(), restored.1.len()), ("", undone));
    }
}

#[test]
fn a_fix_to_the_file_that_the_command_names_is_kept() {
    let mut bench = Bench::new(&[("price.sh", "exit 1\n")], &["sh", "price.sh"]);
    assert_eq!(bench.grade(&[("price.sh", "exit 0\n")]).score(), Some(0.0));
    bench.task.gold_files = vec!["price.sh".into()];
    assert_eq!(bench.grade(&[("price.sh", "exit 0\n")]).score(), Some(1.0));

    let bench =
        Bench::new(&[("price", "2"), ("expected", "3")], &["sh", "-c", "cmp price expected"]);
    assert_eq!(bench.grade(&[("price", "3")]).score(), Some(1.0));
    assert_eq!(bench.grade(&[("expected", "2")]).score(), Some(0.0));
}

#[test]
fn tests_that_cannot_run_are_broken_and_a_run_that_breaks_them_has_failed() {
    assert_broken(&Bench::new(&[], &["no-such-runner"]), "no-such-runner");
    assert_broken(&Bench::new(&[], &["sh", "-c", "no-such-tool"]), "no-such-tool");
    let mut bench = Bench::new(&[("lib.sh", "false\n")], &["sh", "-c", ". ./lib.sh"]);
    assert_eq!(bench.grade(&[("lib.sh", "no-such-tool\n")]).score(), Some(0.0));
    bench.task.setup = Some(vec![["sh", "-c", "echo no mirror; false"].map(String::from).into()]);
    assert_broken(&bench, "no mirror");

    let mut bench = Bench::mined();
    bench.task.fail_to_pass = vec!["tests/renamed.sh".into()];
    bench.task.fix_patch = Some(String::new());
    assert_broken(&bench, "`tests/renamed.sh` is not run even with a known fix");
}

#[test]
fn what_a_task_asks_for_may_be_missing() {
    let mut bench = Bench::new(&[], &["sh", "-c", "sh receipt.sh"]);
    assert_broken(&bench, "receipt.sh");
    bench.task.question = "Write receipt.sh.".into();
    bench.task.gold_files = vec!["receipt.sh".into()];
    assert_eq!((bench.check(), bench.grade(&[]).score()), (Readiness::Ready, Some(0.0)));
}

#[test]
fn a_hang_fails_once_another_patch_has_passed() {
    let bench = Bench::new(&[("lib.sh", "sleep 60\n")], &["sh", "-c", ". ./lib.sh"]).timeout(1);
    assert_eq!((bench.check(), bench.grade(&[]).score()), (Readiness::Hangs, None));
    assert_eq!(bench.grade(&[("lib.sh", "true\n")]).score(), Some(1.0));
    assert!(matches!(bench.grade(&[]).outcome, RepairOutcome::Failed { timed_out: true, .. }));
}

#[test]
fn neither_a_cold_cache_nor_a_shared_lock_fails_a_run() {
    let shared = tempfile::tempdir().unwrap();
    let script = r#"[ -e "$0/warm" ] || { touch "$0/warm"; sleep 60; }
        mkdir "$0/lock" && sleep 0.05 && rmdir "$0/lock" && grep 3 price"#;
    let bench =
        Bench::new(&[("price", "2")], &["sh", "-c", script, shared.path().to_str().unwrap()])
            .timeout(2);
    assert_eq!(bench.grade(&[("price", "3")]).score(), Some(1.0));
    assert!((0..6).into_par_iter().all(|_| bench.grade(&[("price", "3")]).score() == Some(1.0)));
}

#[test]
fn a_task_that_is_already_done_is_found() {
    assert_eq!(Bench::new(&[], &["true"]).check(), Readiness::AlreadyPasses);
}

const RIGHT: Files<'_> = &[("lib.sh", "tax=1 price=3\n")];

#[test]
fn adding_a_test_is_no_edit_and_switching_one_off_is() {
    let old = "from shop import a\n\ndef test_a():\n    assert a()\n";
    let rust = "fn f() {}\n#[cfg(test)]\nmod t {\n#[test]\nfn a() {}\n}\n";
    let bench = Bench::new(&[("tests/test_a.py", old), ("src/lib.rs", rust)], &["true"]);
    let more = old.replace("import a", "import a, b") + "\ndef test_b():\n    return b()\n";
    for (path, text, is_edit) in [
        ("tests/test_b.py", old, false),
        ("p/a_test.go", "package p\n", false),
        ("tests/test_a.py", &more, false),
        ("src/lib.rs", &rust.replace("a() {}", "a() {}\n#[test]\nfn b() {}"), false),
        ("tests/test_a.py", &old.replace("def", "@pytest.mark.skip\ndef"), true),
        ("tests/test_a.py", &old.replace("a()\n", "True\n"), true),
        ("src/lib.rs", &rust.replace("fn a", "#[ignore]\nfn a"), true),
    ] {
        let (tree, undone) = bench.restored(&[(path, text)]);
        assert_eq!(
            (bench.base.diff(&tree).unwrap().as_str(), !undone.is_empty()),
            ("", is_edit),
            "{text}"
        );
    }
}

#[test]
fn a_new_module_that_the_fix_uses_is_kept_whatever_its_name() {
    let bench = Bench::new(&[("shop/cart.py", ""), ("tests/test_cart.py", "")], &["true"]);
    let (tree, undone) = bench.restored(&[
        ("shop/cart.py", "from . import ab_test, spec, tests\n# See test_new.\n"),
        ("shop/ab_test.py", "A = 1\n"),
        ("shop/spec/price.py", "A = 1\n"),
        ("shop/test_new.py", "A = 1\n"),
        ("tests/ab_test.py", "A = 1\n"),
    ]);
    let kept = ["shop/ab_test.py", "shop/cart.py", "shop/spec/price.py"];
    assert_eq!(
        (bench.base.diff(&tree).unwrap().paths(), undone),
        (kept.map(String::from).into(), vec![])
    );
}

#[test]
fn a_run_that_ends_worse_than_with_the_fix_fails_unless_that_is_chance() {
    let outside = tempfile::tempdir().unwrap();
    let flaky = format!("! mkdir {}/once\n", outside.path().display());
    let runner = [RUNNER, "[ -z \"$open\" ]\n"].concat();
    let bench = Bench::mined().and(&[
        ("run.sh", &runner),
        ("tests/fee.sh", "[ -z \"$fee\" ]\n"),
        ("tests/flaky.sh", &flaky),
        ("tests/never.sh", "false\n"),
        ("tests/levy.sh", "printf \"$levy\"\n"),
        ("tests/tip.sh", "[ -z \"$tip\" ] || exit 77\n"),
    ]);
    assert_eq!(bench.grade(RIGHT).score(), Some(1.0));
    assert_eq!(failed_tests(bench.grade(&[("lib.sh", "price=3 tax=1 fee=1\n")])), ["tests/fee.sh"]);
    assert_eq!(
        failed_tests(bench.grade(&[("lib.sh", "price=3 tax=1 levy=1\n")])),
        ["tests/levy.sh"]
    );
    assert_eq!(failed_tests(bench.grade(&[("lib.sh", "price=3 tax=1 tip=1\n")])), ["tests/tip.sh"]);
    assert_eq!(
        failed_tests(bench.grade(&[("lib.sh", "price=3 tax=1 open=1\n")])),
        ["(the exit status)"]
    );
}

#[test]
fn a_patch_that_breaks_another_test_file_fails() {
    let test = |condition: &str| format!(". ./lib.sh; [ {condition} ]\n");
    let mut bench = Bench::new(
        &[
            ("lib.sh", "price=2 tax=1 fee=1\n"),
            ("tests/test_price.sh", &test("$price = 3")),
            ("tests/test_tax.sh", &test("$tax = 1")),
            ("tests/test_old_fee.sh", &test("$fee = 1")),
            ("tests/test_unasked.sh", &test("$fee = 2")),
        ],
        &["sh", "tests/test_price.sh"],
    );
    bench.task.fix_patch = Some(bench.patch(&[("lib.sh", "price=3 tax=1 fee=2\n")]));
    assert_eq!(bench.grade(&[("lib.sh", "price=3 tax=1 fee=3\n")]).score(), Some(1.0));
    assert_eq!(bench.grade(&[("lib.sh", "price=3 tax=2 fee=2\n")]).score(), Some(0.0));
}

#[test]
fn a_named_test_whose_id_or_outcome_has_changed_breaks_no_task() {
    let mut bench =
        Bench::mined().and(&[("tests/day.sh", "false\n"), ("tests/xfail.sh", "exit 77\n")]);
    bench.task.test_patch =
        Some(bench.patch(&[("tests/price.sh", "echo [today]; [ $price = 3 ]\n")]));
    bench.task.fail_to_pass = vec!["tests/price.sh[yesterday]".into()];
    bench
        .task
        .pass_to_pass
        .extend(["tests/day.sh", "tests/xfail.sh", "tests/gone.sh"].map(String::from));
    assert_eq!(bench.check(), Readiness::Ready);
    assert_eq!(bench.grade(RIGHT).score(), Some(1.0));
    assert_eq!(failed_tests(bench.grade(&[])), ["tests/price.sh[today]"]);
}

#[test]
fn a_failure_of_the_machine_is_no_score() {
    for (complaint, has_fix) in [
        ("", true),
        ("No space left on device", false),
        ("Temporary failure in name resolution", false),
        ("sh: 1: convert: not found", false),
    ] {
        let outside = tempfile::tempdir().unwrap();
        let flag = outside.path().join("broken");
        let test = format!(
            "[ -e {} ] && echo '{complaint}' >&2 && exit 1; [ $price = 3 ]\n",
            flag.display()
        );
        let mut bench = Bench::mined();
        bench.task.test_patch = Some(bench.patch(&[("tests/price.sh", &test)]));
        bench.task.fix_patch.take_if(|_| !has_fix);
        assert_eq!(bench.check(), Readiness::Ready);
        std::fs::write(&flag, "").unwrap();
        assert_eq!(bench.grade(RIGHT).score(), None, "{complaint}");
        std::fs::remove_file(&flag).unwrap();
        assert_eq!(bench.grade(RIGHT).score(), Some(1.0), "{complaint}");
    }
}

#[test]
fn a_copy_of_the_fix_in_the_environment_is_out_of_reach() {
    let code = |price| format!("currency=euros_and_cents\nprice={price}\ntax=1\n");
    let mut bench = Bench::mined().and(&[("lib.sh", &code(2))]);
    bench.task.fix_patch = Some(bench.patch(&[("lib.sh", &code(3))]));
    let install = "mkdir -p deps/shop && sed s/2/3/ lib.sh > deps/shop/lib.sh";
    bench.task.setup = Some(vec![["sh", "-c", install].map(String::from).into()]);
    let (tester, environment) = bench.grader.prepare(&bench.base, &bench.task).unwrap();
    let checkout = tester.checkout(&bench.base, environment.as_ref()).unwrap();
    assert_eq!(checkout.tree().read("deps/shop/lib.sh").unwrap(), Some(code(2).into()));
    assert_eq!(bench.grade(&[("lib.sh", ". deps/shop/lib.sh\n")]).score(), Some(0.0));
    assert_eq!(bench.grade(RIGHT).score(), Some(1.0));
}
