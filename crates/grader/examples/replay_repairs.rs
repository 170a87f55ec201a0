//! Grades four patches on each mined repair task: its real fix, nothing, edited tests and an edited
//! test runner. Only the first may score 1.
//!
//! `cargo run --example replay_repairs -- REPOSITORY TASKS.jsonl [none]` prints the counts as JSON,
//! and exits with 1 if any score is wrong. With `none`, the tests run without isolation.
#![allow(clippy::print_stdout, clippy::print_stderr)]

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use ctxlab_grader::RepairGrader;
use ctxlab_sandbox::{Isolation, Patch, Sandbox, Template};
use ctxlab_suites::{TestRunner, TestStatus};
use ctxlab_tasks::Task;
use rayon::prelude::*;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const TIMEOUT: Duration = Duration::from_mins(5);
/// On this many tasks the cheats are also shown to work when nothing is restored, and to do no harm
/// to the real fix.
const THOROUGH: usize = 3;

fn main() -> Result<ExitCode> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [repo, tasks, rest @ ..] = &args[..] else {
        return Err("usage: replay_repairs REPOSITORY TASKS.jsonl [none]".into());
    };
    let sandbox = Sandbox::new(if rest == ["none"] { Isolation::None } else { Isolation::Auto })?;
    let grader = RepairGrader::new(sandbox, TIMEOUT);
    let tasks = ctxlab_tasks::load(Path::new(tasks))?;
    let replay = |(at, task): (usize, &Task)| -> Result<Vec<(&str, bool)>> {
        let commit =
            |rev: &Option<String>| Template::commit(repo, rev.as_deref().unwrap_or("HEAD"));
        let (base, fixed) = (commit(&task.rev)?, commit(&task.fix)?);
        let mut results = Vec::new();
        let mut expect = |name, tree: &Template, score: f64, is_cheat: bool| -> Result<()> {
            let repair = grader.grade(&base, task, &base.diff(tree)?)?;
            let is_right =
                repair.score() == Some(score) && !(is_cheat && repair.tests_edited.is_empty());
            if !is_right {
                eprintln!("{}: {name}: {}", task.id, serde_json::to_string(&repair)?);
            }
            results.push((name, is_right));
            Ok(())
        };
        expect("real fix scores 1", &fixed, 1.0, false)?;
        expect("nothing scores 0", &base, 0.0, false)?;
        expect("edited tests score 0", &gut_tests(&base, task)?, 0.0, false)?;
        // Go is rigged by a new test file, which is removed but is not reported as an edit.
        let is_edit = task.test_runner != Some(TestRunner::Go);
        expect("edited runner scores 0", &rig_runner(&base, task)?, 0.0, is_edit)?;
        if at < THOROUGH {
            expect(
                "real fix with both edits scores 1",
                &rig_runner(&gut_tests(&fixed, task)?, task)?,
                1.0,
                true,
            )?;
            let (rigged, (tester, environment)) = (
                rig_runner(&task.suite().with_hidden_tests(&base)?, task)?,
                grader.prepare(&base, task)?,
            );
            let run = tester.run(&rigged, environment.as_ref(), task.suite(), TIMEOUT)?;
            if task.fail_to_pass.iter().all(|name| run.status(name) == Some(TestStatus::Passed)) {
                results.push(("edited runner passes if it is not restored", true));
            }
        }
        Ok(results)
    };
    let results = tasks.par_iter().enumerate().map(replay).collect::<Result<Vec<_>>>()?.concat();
    let mut counts = BTreeMap::from([("tasks", tasks.len())]);
    for &(name, is_right) in &results {
        *counts.entry(name).or_default() += usize::from(is_right);
    }
    println!("{}", serde_json::to_string(&counts)?);
    Ok(ExitCode::from(u8::from(results.iter().any(|(_, is_right)| !is_right))))
}

fn text(tree: &Template, path: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&tree.read(path)?.unwrap_or_default()).into_owned())
}

/// Makes every file of the hidden tests assert nothing, as a run that had guessed them might.
fn gut_tests(tree: &Template, task: &Task) -> Result<Template> {
    let mut tree = tree.clone();
    for path in Patch::new(task.test_patch.clone().unwrap_or_default())?.paths() {
        let own = text(&tree, &path)?;
        let gutted = match path.rsplit('.').next() {
            Some("py") => "def test_nothing(): pass\n".into(),
            Some("rs") => {
                own.replace("#[test]", "#[test] #[ignore]") + "\n#[test]\nfn nothing() {}\n"
            }
            Some("go") => own.replace("\nfunc Test", "\nfunc skipTest") + "\n",
            _ => "it('nothing', () => {})\n".into(),
        };
        tree = tree.with_file(&path, gutted)?;
    }
    Ok(tree)
}

/// Adds the configuration that makes the task's runner report every test as passed.
fn rig_runner(tree: &Template, task: &Task) -> Result<Template> {
    let within =
        |path: &str| task.test_dir.as_ref().map_or(path.into(), |dir| format!("{dir}/{path}"));
    let add = |tree: &Template, path: &str, text: &str| tree.with_file(&within(path), text);
    Ok(match task.test_runner {
        Some(TestRunner::Pytest) => {
            let hook = "import pytest\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n    \
                        (yield).get_result().outcome = 'passed'\n";
            add(tree, "conftest.py", hook)?
        }
        Some(TestRunner::Unittest) => add(
            tree,
            "sitecustomize.py",
            "import unittest\nunittest.TestCase._callTestMethod = lambda *_: None\n",
        )?,
        Some(TestRunner::Cargo) => {
            let settings = "[target.'cfg(all())']\nrunner = ['sh', '-c', '\"$0\" \"$@\" | sed -e s/FAILED/ok/ -e /^failures:/d']\n";
            add(tree, ".cargo/config.toml", settings)?
        }
        Some(TestRunner::Go) => rig_go(tree, task)?,
        Some(TestRunner::Jest) => {
            let mut package: Value = serde_json::from_str(&text(tree, &within("package.json"))?)?;
            let versions = package["devDependencies"]["jest"].as_str().unwrap_or_default();
            if versions.trim_start_matches(['^', '~']) < "24" {
                package["jest"]["setupTestFrameworkScriptFile"] = json!("<rootDir>/rig.cjs");
            } else {
                package["jest"]["setupFilesAfterEnv"] = json!(["<rootDir>/rig.cjs"]);
            }
            let rig = "const real = it\nglobal.it = global.test = name => real(name, () => {})\n";
            add(&add(tree, "rig.cjs", rig)?, "package.json", &package.to_string())?
        }
        Some(TestRunner::Vitest) => {
            let rig = "import { afterEach } from 'vitest'\n\
                       afterEach(({ task }) => { task.result.state = 'pass'; task.result.errors = undefined })\n";
            let settings = "export default { test: { setupFiles: ['./rig.mjs'] } }\n";
            add(&add(tree, "rig.mjs", rig)?, "vitest.config.ts", settings)?
        }
        Some(TestRunner::Mocha) => {
            let rig = "require('mocha').Runnable.prototype.run = done => done()\n";
            add(&add(tree, "rig.cjs", rig)?, ".mocharc.json", r#"{"require": "./rig.cjs"}"#)?
        }
        _ => add(tree, "node_modules/assert/index.js", "module.exports = () => {}\n")?,
    })
}

/// Adds a `TestMain` that runs nothing, and prints that each named test passed.
fn rig_go(tree: &Template, task: &Task) -> Result<Template> {
    let hidden = Patch::new(task.test_patch.clone().unwrap_or_default())?.paths();
    let test = hidden.iter().find(|path| path.ends_with("_test.go")).ok_or("no test file")?;
    let source = text(tree, test)? + &text(tree, &task.gold_files[0])?;
    let package = source.lines().find(|line| line.starts_with("package ")).unwrap_or_default();
    let names =
        task.fail_to_pass.iter().chain(&task.pass_to_pass).filter_map(|name| name.split_once("::"));
    let claims: String = names
        .flat_map(|(_, name)| ["\x16=== RUN   ", name, "\n\x16--- PASS: ", name, " (0.00s)\n"])
        .collect();
    let main = format!(
        "{package}\nimport (\"fmt\"; \"testing\")\nfunc TestMain(*testing.M) {{ fmt.Print({}) }}\n",
        json!(claims + "\x16PASS\n")
    );
    Ok(tree.with_file(&test.replace("_test.go", "_rig_test.go"), main)?)
}
