//! JavaScript and TypeScript packages.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Recipe, TestRunner, Tree, ancestors, argument, file_name, join, words};
use crate::pattern;
use crate::runner::commands;

const RUNNERS: [(&str, TestRunner); 3] =
    [("vitest", TestRunner::Vitest), ("jest", TestRunner::Jest), ("mocha", TestRunner::Mocha)];
/// The flags of a `test` script that say how to load tests, and that take a value.
const LOADING: &[&str] = &[
    "--compilers",
    "--conditions",
    "--config",
    "--env",
    "--environment",
    "--experimental-loader",
    "--file",
    "--import",
    "--loader",
    "--preload",
    "--require",
    "--timeout",
    "--ui",
    "-r",
    "-u",
];

pub(super) fn is_runnable(path: &str) -> bool {
    static SCRIPT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.[cm]?[jt]sx?$"));
    static NAMED: LazyLock<Regex> = LazyLock::new(|| pattern(r"[._-](test|spec)\.\w+$"));
    static HELPER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(^|/)_*(fixtures?|helpers?|mocks?|setup|support|utils?)_*[/.]|\.d\.ts$|-d\.ts$",
        )
    });
    SCRIPT.is_match(path) && (NAMED.is_match(path) || !HELPER.is_match(path))
}

/// Whether the package in `dir` runs tests of its own, and does not leave that to its workspace.
pub(super) fn is_project(tree: &Tree<'_>, dir: &str) -> bool {
    let package = tree.json(&join(dir, "package.json"));
    package["scripts"]["test"].is_string() || depended_on(&package).is_some()
}

fn depended_on(package: &Value) -> Option<TestRunner> {
    let has =
        |name| ["devDependencies", "dependencies"].iter().any(|key| package[key][name].is_string());
    RUNNERS.iter().find(|(name, _)| has(*name)).map(|&(_, runner)| runner)
}

/// The script that a command such as `npm test` or `yarn run unit` starts.
fn script_name(argv: &[String]) -> Option<&str> {
    let (program, arguments) = argv.split_first()?;
    let name = arguments.iter().find(|word| *word != "run" && !word.starts_with('-'))?;
    let is_bun_script = program == "bun" && arguments[0] == "run";
    (is_bun_script || ["npm", "pnpm", "yarn"].contains(&file_name(program))).then_some(name)
}

pub(super) fn scripted(tree: &Tree<'_>, dir: &str, argv: &[String]) -> Option<TestRunner> {
    let name = script_name(argv)?;
    match &commands(tree.json(&join(dir, "package.json"))["scripts"][name].as_str()?)[..] {
        [only] => TestRunner::of(only).map(|(runner, _)| runner),
        _ => None,
    }
}

/// The runner that a step of a script starts, the position of its first argument, and its words.
fn call(step: &str) -> Option<(TestRunner, usize, Vec<String>)> {
    commands(step).into_iter().find_map(|words| {
        // A coverage tool may start the runner, so each word is tried as the program.
        let at = |from| TestRunner::of(&words[from..]).map(|(runner, at)| (runner, from + at));
        let (runner, at) = (0..words.len()).find_map(at)?;
        Some((runner, at, words))
    })
}

/// The steps of the script `name` and of its `pre` script, as shell. A step that starts other
/// scripts is replaced by their steps if one of those starts a test runner.
fn steps(package: &Value, name: &str, depth: usize) -> Vec<String> {
    let scripts = [format!("pre{name}"), name.to_owned()];
    let scripts = scripts.iter().filter_map(|name| package["scripts"][name].as_str());
    let expand = |step: &str| {
        let words = commands(step).into_iter().next().unwrap_or_default();
        let names: Vec<&str> = match words.first().map(String::as_str) {
            Some("npm-run-all" | "run-s" | "run-p") => {
                words[1..].iter().map(String::as_str).collect()
            }
            _ => script_name(&words).into_iter().collect(),
        };
        let names = names.iter().filter(|name| depth < 4 && package["scripts"][name].is_string());
        let inner: Vec<_> = names.map(|name| (name, steps(package, name, depth + 1))).collect();
        let runs_tests = |steps: &[String]| steps.iter().any(|step| call(step).is_some());
        if !inner.iter().any(|(_, steps)| runs_tests(steps)) {
            return vec![step.trim().to_owned()];
        }
        let each = |(name, steps): (_, Vec<_>)| {
            if runs_tests(&steps) { steps } else { vec![format!("npm run {name}")] }
        };
        inner.into_iter().flat_map(each).collect()
    };
    scripts.flat_map(|script| script.split("&&")).flat_map(expand).collect()
}

/// The ways to run `files`, best first: after the steps that the `test` script has before its
/// runner, after those of them that build, and after the `build` script.
pub(super) fn recipes(tree: &Tree<'_>, dir: &str, files: &[&str]) -> Vec<Recipe> {
    static BUILDS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"build|compile|generate|\b(babel|rollup|tsc|tsup|webpack)\b"));
    // A patch that works does not fail for its style.
    static CHECKS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)lint|check|format|--noEmit|\b(attw|audit|biome|fmt|knip|prettier|standard|tsd|xo)\b|:types\b|^cd ",
        )
    });
    let package = tree.json(&join(dir, "package.json"));
    let steps = steps(&package, "test", 0);
    let Some((runner, test)) = test(tree, dir, files, &steps) else {
        let has_script = package["scripts"]["test"].is_string();
        return Vec::from_iter(has_script.then(|| Recipe::new(dir, None, words("npm test"))));
    };
    let own = steps.iter().rposition(|step| call(step).is_some_and(|call| call.0 == runner));
    let before = steps[..own.unwrap_or(0)].iter().map(String::as_str);
    let prepares = |step: &&str| {
        call(step).is_none() && !CHECKS.is_match(step) && shlex::split(step).is_some()
    };
    let before: Vec<&str> = before.filter(prepares).collect();
    let builds: Vec<&str> = before.iter().copied().filter(|step| BUILDS.is_match(step)).collect();
    let has_build = builds.is_empty() && package["scripts"]["build"].is_string();
    let mut ways = vec![before, builds];
    ways.extend(has_build.then(|| vec!["npm run build"]));
    ways.dedup();
    let after = |steps: Vec<&str>| {
        let prefix = ["sh", "-c", &format!(r#"{} && exec "$@""#, steps.join(" && ")), "sh"]
            .map(String::from);
        let prefix = prefix.into_iter().filter(|_| !steps.is_empty());
        Recipe::new(dir, Some(runner), prefix.chain(test.clone()).collect())
    };
    ways.into_iter().map(after).collect()
}

/// The runner of `files` and its command, with the variables and loaders that `steps` give it.
fn test(
    tree: &Tree<'_>,
    dir: &str,
    files: &[&str],
    steps: &[String],
) -> Option<(TestRunner, Vec<String>)> {
    let manifest = join(dir, "package.json");
    let calls: Vec<_> = steps.iter().filter_map(|step| call(step)).collect();
    let source = tree.text(&join(dir, files.first()?));
    let imports =
        |name: &str| ['"', '\''].iter().any(|q| source.contains(&format!("{q}{name}{q}")));
    let runner = (imports("node:test").then_some(TestRunner::Node))
        .or(imports("bun:test").then_some(TestRunner::Bun))
        .or(imports("vitest").then_some(TestRunner::Vitest))
        .or(calls.last().map(|call| call.0))
        .or_else(|| {
            ancestors(&manifest).find_map(|dir| depended_on(&tree.json(&join(dir, "package.json"))))
        })?;
    let call = calls.iter().rfind(|call| call.0 == runner);
    let (before, flags) = call.map(|(_, at, words)| words.split_at(*at)).unwrap_or_default();
    let mut test: Vec<String> = before.iter().filter(|word| is_variable(word)).cloned().collect();
    if before.iter().any(|word| word == "--experimental-vm-modules") {
        test.push("NODE_OPTIONS=--experimental-vm-modules".into());
    }
    if !test.is_empty() {
        test.insert(0, "env".into());
    }
    test.extend(words(match runner {
        TestRunner::Jest => "jest --ci --coverage=false --runInBand --forceExit",
        TestRunner::Vitest => "vitest run --coverage.enabled=false",
        TestRunner::Mocha => "mocha --exit",
        TestRunner::Bun => "bun test",
        _ if before.iter().any(|word| word == "tsx") => "tsx --test",
        _ => "node --test",
    }));
    test.extend(loading(flags, runner));
    test.extend((runner == TestRunner::Jest).then(|| "--runTestsByPath".into()));
    // To Bun, a bare path is a filter of names.
    let path =
        |file: &&str| if runner == TestRunner::Bun { format!("./{file}") } else { argument(file) };
    test.extend(files.iter().map(path));
    Some((runner, test))
}

fn is_variable(word: &str) -> bool {
    word.contains('=') && !word.contains('$') && word.starts_with(|c: char| c.is_ascii_uppercase())
}

/// Of a script's flags, those without which its tests would not load.
fn loading(flags: &[String], runner: TestRunner) -> Vec<String> {
    let (mut kept, mut flags) = (Vec::new(), flags.iter());
    while let Some(flag) = flags.next() {
        let name = flag.split('=').next().unwrap_or(flag);
        // To Mocha `-c` means colours, and to the others `-u` rewrites snapshots.
        let takes_value = match name {
            "-c" => runner != TestRunner::Mocha,
            "-u" | "--ui" => runner == TestRunner::Mocha,
            _ => LOADING.contains(&name),
        };
        if takes_value || name.starts_with("--experimental-") || name == "--globals" {
            kept.push(flag.clone());
            kept.extend((takes_value && name == flag).then(|| flags.next().cloned()).flatten());
        }
    }
    kept
}
