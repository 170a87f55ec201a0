//! JavaScript and TypeScript packages, under npm, pnpm or Yarn.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{
    Commands, Recipe, TestRunner, Tree, ancestors, argument, file_name, join, within, words,
};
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
    ["npm", "pnpm", "yarn"].contains(&file_name(program)).then_some(name)
}

pub(super) fn scripted(tree: &Tree<'_>, dir: &str, argv: &[String]) -> Option<TestRunner> {
    let name = script_name(argv)?;
    match &commands(tree.json(&join(dir, "package.json"))["scripts"][name].as_str()?)[..] {
        [only] => TestRunner::of(only).map(|(runner, _)| runner),
        _ => None,
    }
}

/// The commands of the script `name`, with those of the scripts that it starts in their place.
fn expand(package: &Value, name: &str, depth: usize) -> Commands {
    let script = package["scripts"][name].as_str().filter(|_| depth < 4).unwrap_or_default();
    let inner = |command: Vec<String>| match script_name(&command) {
        Some(name) if package["scripts"][name].is_string() => expand(package, name, depth + 1),
        _ => vec![command],
    };
    commands(script).into_iter().flat_map(inner).collect()
}

pub(super) fn recipe(tree: &Tree<'_>, dir: &str, files: &[&str]) -> Option<Recipe> {
    let manifest = join(dir, "package.json");
    let package = tree.json(&manifest);
    // A coverage tool may start the runner, so each word is tried as the program.
    let calls: Vec<(TestRunner, usize, Vec<String>)> = (expand(&package, "test", 0).into_iter())
        .filter_map(|words| {
            let at = |from| TestRunner::of(&words[from..]).map(|(runner, at)| (runner, from + at));
            let (runner, at) = (0..words.len()).find_map(at)?;
            Some((runner, at, words))
        })
        .collect();
    let source = tree.text(&join(dir, files.first()?));
    let imports =
        |name: &str| ['"', '\''].iter().any(|q| source.contains(&format!("{q}{name}{q}")));
    let runner = (imports("node:test").then_some(TestRunner::Node))
        .or(imports("vitest").then_some(TestRunner::Vitest))
        .or(calls.last().map(|call| call.0))
        .or_else(|| {
            ancestors(&manifest).find_map(|dir| depended_on(&tree.json(&join(dir, "package.json"))))
        });
    let setups = setups(tree, dir);
    let Some(runner) = runner else {
        let test = package["scripts"]["test"].is_string().then(|| words("npm test"))?;
        return Some(Recipe { test, setups, ..Recipe::default() });
    };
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
        _ if before.iter().any(|word| word == "tsx") => "tsx --test",
        _ => "node --test",
    }));
    test.extend(loading(flags, runner));
    test.extend((runner == TestRunner::Jest).then(|| "--runTestsByPath".into()));
    test.extend(files.iter().copied().map(argument));
    Some(Recipe { runner: Some(runner), test, setups, ..Recipe::default() })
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

/// Installs at the root of the workspace, by the lock file if that works. Packages' install scripts
/// are not run: they download browsers and write git hooks, and few tests need them.
fn setups(tree: &Tree<'_>, dir: &str) -> Vec<Commands> {
    let manifest = join(dir, "package.json");
    let is_root = |dir: &&str| {
        ["package-lock.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock"]
            .iter()
            .any(|name| tree.has(&join(dir, name)))
            || !tree.json(&join(dir, "package.json"))["workspaces"].is_null()
    };
    let root = ancestors(&manifest).find(is_root).unwrap_or(dir);
    let has = |name: &str| tree.has(&join(root, name));
    if !has("package.json") {
        return vec![Vec::new()];
    }
    let package = tree.json(&join(root, "package.json"));
    let pinned = |tool: &str| {
        let version = package["packageManager"].as_str()?.strip_prefix(tool)?.split('+').next()?;
        version.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.').then_some(version)
    };
    let locked = if has("pnpm-lock.yaml") || has("pnpm-workspace.yaml") {
        let lock = tree.text(&join(root, "pnpm-lock.yaml"));
        let format = lock.trim_start_matches(|c: char| !c.is_ascii_digit()).bytes().next();
        let version = pinned("pnpm@").unwrap_or(match format {
            Some(b'5') => "7",
            Some(b'6') => "8",
            _ => "10",
        });
        Some(format!("npx --yes pnpm@{version} install --no-frozen-lockfile --ignore-scripts"))
    } else if tree.text(&join(root, "yarn.lock")).contains("\n__metadata:") {
        let version = pinned("yarn@").unwrap_or("4");
        Some(format!(
            "YARN_NODE_LINKER=node-modules npx --yes --package @yarnpkg/cli-dist@{version} yarn install --mode=skip-build"
        ))
    } else if has("yarn.lock") {
        Some("npx --yes yarn@1 install --ignore-scripts --ignore-engines".into())
    } else {
        has("package-lock.json").then(|| "npm ci --ignore-scripts --no-audit".into())
    };
    let loose = ["", " --legacy-peer-deps"]
        .map(|peers| format!("npm install --ignore-scripts --no-audit{peers}"));
    locked.into_iter().chain(loose).map(|script| vec![within(root, &script)]).collect()
}
