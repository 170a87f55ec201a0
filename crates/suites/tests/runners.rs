//! Each real test runner, on a project whose tests pass, fail, print and break their hooks.

use std::time::Duration;

use ctxlab_sandbox::{Isolation, Sandbox, Template};
use ctxlab_suites::{Suite, TestRun, TestStatus, Tester};

/// Runs `command`, and compares what passed and what failed. The first test that passed must pass
/// alone too, and the first failure must say `boom`.
#[track_caller]
fn check(command: &str, files: &[(&str, &str)], passed: &[&str], failed: &[&str]) {
    let cache = tempfile::tempdir().unwrap();
    let tester = Tester::new(Sandbox::new(Isolation::None).unwrap().cache(cache.path()));
    let add = |tree: Template, (path, text): &(&str, &str)| tree.with_file(path, text).unwrap();
    let (tree, test) =
        (files.iter().fold(Template::default(), add), shlex::split(command).unwrap());
    let (suite, limit) = (Suite { test: &test, ..Suite::default() }, Duration::from_mins(5));
    let passes = |run: &TestRun| run.tests(TestStatus::Passed).cloned().collect::<Vec<_>>();

    let run = tester.run(&tree, None, suite, limit).unwrap();
    assert_eq!(passes(&run), passed, "{}", run.output);
    let mut failures: Vec<_> = run.failures().collect();
    failures.sort_by_key(|name| *name != failed[0]);
    assert_eq!(failures, failed, "{}", run.output);
    assert!(run.failure(failed[0]).is_some_and(|message| message.contains("boom")), "{run:?}");

    let alone = tester
        .run_some(&tester.checkout(&tree, None).unwrap(), &tree, suite, &passed[..1], limit)
        .unwrap();
    assert_eq!(alone.status(passed[0]), Some(TestStatus::Passed), "{}", alone.output);
    let can_select = !command.starts_with("node");
    assert_eq!(alone.status(failed[0]) != Some(TestStatus::Failed), can_select, "{}", alone.output);
}

const CASES: &str = "describe('cart', () => {
  it('adds (1-2 & #3)', () => console.log('not ok 1 - printed'))
  it('fails', () => { throw new Error('boom') })
  it.skip('waits', () => {})
})";
const HOOK: &str = "describe('till', () => {
  AFTER(() => { throw new Error('left open') })
  it('opens', () => {})
})";

fn javascript(command: &str, header: &str, after: &str, passed: &[&str], failed: &[&str]) {
    let (cases, hook) =
        ([header, CASES].concat(), [header, &HOOK.replace("AFTER", after)].concat());
    check(
        command,
        &[("package.json", "{}"), ("a.test.js", &cases), ("b.test.js", &hook)],
        passed,
        failed,
    );
}

const BY_FILE: [&str; 2] = ["a.test.js::cart > adds (1-2 & #3)", "b.test.js::till > opens"];

#[test]
#[ignore = "needs the real runner"]
fn real_runner_jest() {
    javascript("jest -i", "", "afterAll", &BY_FILE, &["a.test.js::cart > fails", "b.test.js"]);
}

#[test]
#[ignore = "needs the real runner"]
fn real_runner_vitest() {
    let failed = ["a.test.js::cart > fails", "b.test.js"];
    javascript("vitest run --globals", "", "afterAll", &BY_FILE, &failed);
}

#[test]
#[ignore = "needs the real runner"]
fn real_runner_bun() {
    let failed = ["a.test.js::cart > fails", "b.test.js::till > (unnamed)"];
    javascript("bun test ./a.test.js ./b.test.js", "", "afterAll", &BY_FILE, &failed);
}

#[test]
#[ignore = "needs the real runner"]
fn real_runner_mocha() {
    let failed = ["cart::fails", r#"till::"after all" hook for "opens""#];
    let passed = ["cart::adds (1-2 & #3)", "till::opens"];
    javascript("mocha a.test.js b.test.js", "", "after", &passed, &failed);
}

#[test]
#[ignore = "needs the real runner"]
fn real_runner_node() {
    let header = "const { describe, it, after } = require('node:test')\n";
    let passed = ["cart > adds (1-2 & #3)", "till > opens"];
    javascript("node --test", header, "after", &passed, &["cart > fails", "till"]);
}

const UNITTEST: &str = r#"import sys, unittest
class T(unittest.TestCase):
    def test_a(self): print("=" * 70 + "\nFAIL: test_a (test_a.T)\nskipped 'it'", file=sys.stderr)
    def test_b(self): self.fail("boom")
    @unittest.expectedFailure
    def test_c(self): self.fail()
"#;

#[test]
#[ignore = "needs the real runner"]
fn real_runner_unittest() {
    let more = "    def test_d(self):\n        with self.subTest(n=1): self.fail()\n    \
        @classmethod\n    def tearDownClass(cls): 1 / 0\n";
    let files = [("test_a.py", &*[UNITTEST, more].concat()), ("test_b.py", "import absent")];
    let failed = [
        "test_a.T.test_b",
        "tearDownClass (test_a.T)",
        "test_a.T.test_d",
        "unittest.loader._FailedTest.test_b",
    ];
    check("python3 -m unittest test_a.py test_b.py", &files, &["test_a.T.test_a"], &failed);
}

#[test]
#[ignore = "needs the real runner"]
fn real_runner_pytest() {
    let files = [("test_x.py", UNITTEST), ("test_y.py", "import absent")];
    let (passed, failed) = (["test_x.py::T::test_a"], ["test_x.py::T::test_b", "test_y"]);
    check("pytest --continue-on-collection-errors", &files, &passed, &failed);
}

#[test]
#[ignore = "needs the real runner"]
fn real_runner_go() {
    let tests = r#"package a
import ("fmt"; "testing")
func TestA(t *testing.T) { fmt.Println("--- FAIL: TestA (0.00s)") }
func TestB(t *testing.T) { t.Fatal("boom") }"#;
    let files =
        [("go.mod", "module m"), ("a/a_test.go", tests), ("b/b_test.go", "package b\nvar a = b")];
    check("go test -vet=off ./...", &files, &["m/a::TestA"], &["m/a::TestB", "m/b"]);
}

#[test]
#[ignore = "needs the real runner"]
fn real_runner_cargo() {
    let tests = r#"#[test] fn adds() { std::process::Command::new("printf").arg("FAIL").status().unwrap(); }
        #[test] fn fails() { println!("test fails ... ok"); panic!("boom") }"#;
    let files = [("Cargo.toml", "[package]\nname = 'a'\n[workspace]"), ("src/lib.rs", tests)];
    check("cargo test --offline --lib", &files, &["a::adds"], &["a::fails"]);
}
