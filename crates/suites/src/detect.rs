//! How a project's tests are set up and run, read from its manifests.

mod go;
mod node;
mod python;
mod rust;

use std::collections::BTreeMap;

use ctxlab_corpus::file_name;
use ctxlab_sandbox::{Setup, Template};

use crate::TestRunner;
use crate::tree::{Tree, ancestors, join};

/// The most test files that are run for a fix that changed only their data.
const MAX_NEIGHBOURS: usize = 40;

/// The manifests and lock files whose contents decide what a set-up installs.
const KEY_FILES: &[&str] = &[
    ".npmrc",
    ".yarnrc.yml",
    "Cargo.lock",
    "Cargo.toml",
    "Gemfile",
    "Gemfile.lock",
    "Pipfile.lock",
    "build.gradle",
    "build.gradle.kts",
    "composer.json",
    "composer.lock",
    "go.mod",
    "go.sum",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "package.json",
    "pnpm-lock.yaml",
    "pnpm-workspace.yaml",
    "poetry.lock",
    "pom.xml",
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "uv.lock",
    "yarn.lock",
];

/// Programs whose work depends on manifests alone. What another set-up makes may depend on any file.
const INSTALLERS: &[&str] = &[
    "bundle", "cargo", "composer", "go", "npm", "npx", "pip", "pip3", "pnpm", "poetry", "uv",
    "venv", "yarn",
];

/// The settings of a project may stop at the first failure, and a file may not import before the fix.
pub const PYTEST: &str = "python -m pytest --rootdir=. --maxfail=0 --continue-on-collection-errors";

/// Programs to run in turn, each with its arguments.
pub(crate) type Commands = Vec<Vec<String>>;

/// How to run some test files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recipe {
    /// The project's folder, where the tests start. The root is empty.
    pub dir: String,
    /// The runner that `test` starts, if it is a known one.
    pub runner: Option<TestRunner>,
    /// The test command.
    pub test: Vec<String>,
    /// Ways to set the project up, to be tried in turn.
    pub setups: Vec<Commands>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Ecosystem {
    Python,
    Rust,
    Go,
    Node,
}

impl Ecosystem {
    /// The ecosystem whose runners can be pointed at `path`, a test file or a file with inline tests.
    fn of(path: &str) -> Option<Self> {
        let name = file_name(path);
        match name.rsplit_once('.')? {
            (stem, "py") => {
                (stem.starts_with("test") || stem.ends_with("_test") || stem.ends_with("_tests"))
                    .then_some(Self::Python)
            }
            (_, "rs") => Some(Self::Rust),
            (stem, "go") => stem.ends_with("_test").then_some(Self::Go),
            _ => node::is_runnable(path).then_some(Self::Node),
        }
    }

    fn manifests(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"],
            Self::Rust => &["Cargo.toml"],
            Self::Go => &["go.mod"],
            Self::Node => &["package.json"],
        }
    }

    /// The folder of the project that `path` belongs to.
    fn project<'a>(self, tree: &Tree<'_>, path: &'a str) -> Option<&'a str> {
        let is_project = |dir: &&str| match self {
            Self::Node => node::is_project(tree, dir),
            // A test folder may list its own requirements.
            Self::Python if file_name(dir).starts_with("test") => false,
            _ => self.manifests().iter().any(|name| tree.has(&join(dir, name))),
        };
        let needs_none = matches!(self, Self::Python | Self::Node);
        ancestors(path).find(is_project).or(needs_none.then_some(""))
    }
}

/// The test files to run for a change to the test files `changed`: those that a runner can be
/// pointed at, or else the ones nearest to the changed data or helpers.
pub fn runnable(tree: &Tree<'_>, changed: &[String]) -> Vec<String> {
    let runs = |path: &str| tree.has(path) && Ecosystem::of(path).is_some();
    let own: Vec<String> = changed.iter().filter(|path| runs(path)).cloned().collect();
    if !own.is_empty() {
        return own;
    }
    let in_folder = |dir: &str| {
        let files = tree.paths().filter(|path| ancestors(path).next() == Some(dir));
        let files = files.filter(|path| runs(path) && tree.is_test(path));
        Some(files.map(String::from).collect::<Vec<_>>()).filter(|files| !files.is_empty())
    };
    let nearest = changed.iter().find_map(|path| ancestors(path).find_map(in_folder));
    nearest.filter(|files| files.len() <= MAX_NEIGHBOURS).unwrap_or_default()
}

/// How to run `files`, or those of them that lie in the project which has most.
pub fn recipe(tree: &Tree<'_>, files: &[String]) -> Option<Recipe> {
    let mut projects = BTreeMap::<_, Vec<&str>>::new();
    for path in files {
        if let Some(ecosystem) = Ecosystem::of(path)
            && let Some(dir) = ecosystem.project(tree, path)
        {
            let inside = path[dir.len()..].trim_start_matches('/');
            projects.entry((ecosystem, dir)).or_default().push(inside);
        }
    }
    let ((ecosystem, dir), files) = projects.into_iter().max_by_key(|(_, files)| files.len())?;
    let recipe = match ecosystem {
        Ecosystem::Python => python::recipe(tree, dir, &files),
        Ecosystem::Rust => rust::recipe(tree, dir, &files),
        Ecosystem::Go => go::recipe(dir, &files),
        Ecosystem::Node => node::recipe(tree, dir, &files)?,
    };
    Some(Recipe { dir: dir.to_owned(), ..recipe })
}

/// The runner behind a command such as `npm test`, if the script is nothing but that runner.
pub(crate) fn runner(tree: &Tree<'_>, dir: &str, argv: &[String]) -> Option<TestRunner> {
    TestRunner::of(argv).map(|(runner, _)| runner).or_else(|| node::scripted(tree, dir, argv))
}

/// The sandbox's form of `commands`, with the variables that let tests in `dir` find what they
/// installed.
pub(crate) fn setup(base: &Template, dir: &str, commands: &[Vec<String>]) -> Setup {
    let tree = Tree::new(base);
    let words: Vec<&str> = commands.iter().flatten().flat_map(|word| word.split(' ')).collect();
    // pip is given the versions of a lock file on its command line, so only what it reads counts.
    let is_pip = words.contains(&python::INTERPRETER);
    let only_installs = commands.iter().all(|command| {
        let has = |names: &[&str]| {
            command
                .iter()
                .flat_map(|word| word.split(' '))
                .any(|word| names.contains(&file_name(word)))
        };
        has(INSTALLERS) && !has(&["run", "build", "generate"])
    });
    let is_key = |path: &&str| {
        let name = file_name(path);
        if !only_installs {
            true
        } else if is_pip {
            ["pyproject.toml", "setup.cfg", "setup.py"].iter().any(|own| *path == join(dir, own))
        } else {
            KEY_FILES.contains(&name) && !tree.is_test(path)
        }
    };
    let mut keys: Vec<String> = tree.paths().filter(is_key).map(String::from).collect();
    for word in &words {
        python::with_includes(&tree, word.trim_start_matches("./"), &mut keys);
    }
    let mut setup = Setup::new()
        .path("{env}/venv/bin")
        .env("CARGO_TARGET_DIR", "{checkout}/target")
        .env("CARGO_INCREMENTAL", "0")
        .env("CARGO_PROFILE_DEV_DEBUG", "0");
    for folder in ancestors(&join(dir, "package.json")) {
        setup = setup.path(format!("{{checkout}}/{}", join(folder, "node_modules/.bin")));
    }
    if words.iter().any(|word| word.starts_with("{env}/venv")) {
        // An editable install points at the checkout of the set-up, and a run's may lie elsewhere.
        let roots = python::import_roots(&tree, dir);
        let roots: Vec<_> = roots.iter().map(|root| format!("{{checkout}}/{root}")).collect();
        setup = setup.env("PYTHONPATH", roots.join(":"));
    }
    keys.iter().fold(commands.iter().fold(setup, Setup::command), Setup::key_file)
}

pub(crate) use python::import_roots;

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}

/// A set-up command that runs the line of shell `script` in the folder `dir`.
fn within(dir: &str, script: &str) -> Vec<String> {
    let dir = shlex::try_quote(dir).unwrap_or_default();
    let script = if dir == "''" { script.into() } else { format!("cd ./{dir} && {script}") };
    vec!["sh".into(), "-c".into(), script]
}

/// A path as an argument that no program takes for a flag.
fn argument(path: &str) -> String {
    if path.starts_with('-') { format!("./{path}") } else { path.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The folder, the test command and the last command of the first set-up, for the last file.
    #[track_caller]
    fn check(files: &[(&str, &str)], expected: [&str; 3]) {
        let template = files
            .iter()
            .fold(Template::default(), |tree, (path, text)| tree.with_file(path, text).unwrap());
        let tree = Tree::new(&template);
        let changed = [files[files.len() - 1].0.to_owned()];
        let Recipe { dir, test, setups, .. } = recipe(&tree, &runnable(&tree, &changed)).unwrap();
        let (test, setup) = (test.join(" "), setups[0].last().unwrap().join(" "));
        assert!(
            dir == expected[0] && test.ends_with(expected[1]) && setup.contains(expected[2]),
            "{dir}: {test}: {setup}"
        );
    }

    #[test]
    fn python_test_dependencies_are_found_wherever_they_are_declared() {
        let groups = "[project]\n[dependency-groups]\ntests = [{ include-group = 'a' }]\na = ['six']\ndev = ['ruff']";
        for (path, text, installed) in [
            ("pyproject.toml", groups, "--quiet -e ./ pytest six"),
            ("pyproject.toml", "project.optional-dependencies.test = []", "-e ./[test] pytest"),
            (
                "pyproject.toml",
                "tool.poetry.dev-dependencies = { six = '^1.2' }",
                "pytest six>=1.2,<2",
            ),
            ("pyproject.toml", "tool.hatch.envs.default.dependencies = ['six']", "pytest six"),
            ("uv.lock", "[[package]]\nname = 'pytest'\nversion = '8.1'", "--quiet pytest==8.1"),
            (
                "setup.py",
                "setup(tests_require=['a[b]', # 'c'\n 'six'], d=['e'])",
                "-e ./ a[b] pytest six",
            ),
            (
                "tox.ini",
                "[testenv]\ndeps =\n  six\n  py27: mock\n  --pre\ncommands = a",
                "--quiet pytest six",
            ),
            ("requirements/tests.txt", "six", "-r requirements/tests.txt pytest"),
        ] {
            check(
                &[(path, text), ("tests/test_a.py", "")],
                ["", "-errors tests/test_a.py", installed],
            );
        }
        check(
            &[("tests/test_a.py", "TestCase")],
            ["", "discover -s tests -p test_a.py", "--without-pip"],
        );
    }

    #[test]
    fn a_package_is_installed_from_its_workspace_and_tested_as_its_script_says() {
        let scripts = r#"{"scripts": {"test": "npm run lint && npm run unit", "lint": "eslint .",
            "unit": "cross-env TZ=UTC nyc mocha -r tsx --reporter dot test/**"}}"#;
        let files = [
            ("package.json", "{}"),
            ("pnpm-lock.yaml", "lockfileVersion: '6.0'"),
            ("a/package.json", scripts),
            ("a/test/b.ts", ""),
        ];
        check(
            &files,
            ["a", "env TZ=UTC mocha --exit -r tsx test/b.ts", "-c npx --yes pnpm@8 install"],
        );
        let files = [("package.json", r#"{"scripts": {"test": "ava"}}"#), ("a.test.js", "")];
        check(&files, ["", "npm test", "npm install"]);
    }

    #[test]
    fn commits_with_the_same_manifests_share_an_environment() {
        let edit = |tree: &Template, path: &str| tree.with_file(path, "# edited").unwrap();
        for (manifest, text, test) in [
            ("go.mod", "", "a_test.go"),
            ("Cargo.toml", "", "tests/a.rs"),
            ("package.json", r#"{"scripts": {"test": "jest"}}"#, "a.test.js"),
            ("setup.py", "", "test_a.py"),
        ] {
            let base = edit(&Template::default().with_file(manifest, text).unwrap(), test);
            let detected = &recipe(&Tree::new(&base), &[test.into()]).unwrap().setups[0];
            let is_shared = |commands: &Commands, path| {
                let other = edit(&base, path);
                setup(&base, "", commands).key(&base) == setup(&other, "", commands).key(&other)
            };
            assert!(is_shared(detected, "a.c") && !is_shared(detected, manifest), "{manifest}");
            assert!(!is_shared(&vec![words("npm run build")], "a.c"));
        }
    }

    #[test]
    fn changed_data_runs_the_tests_beside_it() {
        let files = [("go.mod", ""), ("p/a_test.go", ""), ("p/testdata/in.txt", "")];
        check(&files, ["", "-vet=off ./p", "go mod download"]);
        let files = [
            ("c/Cargo.toml", "package.name = 'c'"),
            ("c/tests/it/main.rs", ""),
            ("c/tests/it/a.rs", ""),
        ];
        check(&files, ["c", "--test=it", "cd ./c && cargo fetch"]);
    }
}
