//! How a project's tests are run, read from its manifests.

mod go;
mod node;
mod python;
mod rust;

use std::collections::BTreeMap;

use ctxlab_corpus::file_name;

use crate::TestRunner;
use crate::manager::{Installation, Project};
use crate::tree::{Tree, ancestors, join};

/// The most test files that are run for a fix that changed only their data.
const MAX_NEIGHBOURS: usize = 40;

/// The settings of a project may stop at the first failure, and a file may not import before the fix.
pub const PYTEST: &str = "python -m pytest --rootdir=. --maxfail=0 --continue-on-collection-errors";

/// How to run some test files.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recipe {
    /// The project's folder, where the tests start. The root is empty.
    pub dir: String,
    /// The runner that `test` starts, if it is a known one.
    pub runner: Option<TestRunner>,
    /// The test command.
    pub test: Vec<String>,
}

impl Recipe {
    /// Runs `test` in the folder `dir`.
    pub fn new(dir: &str, runner: Option<TestRunner>, test: Vec<String>) -> Self {
        Self { dir: dir.to_owned(), runner, test }
    }

    /// How to install this detected recipe's project at any commit, unless `tree` lacks its folder.
    pub fn installation(&self, tree: &Tree<'_>) -> Option<Installation> {
        let ecosystem = match self.runner {
            Some(TestRunner::Pytest | TestRunner::Unittest) => Ecosystem::Python,
            Some(TestRunner::Cargo) => Ecosystem::Rust,
            Some(TestRunner::Go) => Ecosystem::Go,
            _ => Ecosystem::Node,
        };
        tree.below(&self.dir).next()?;
        let (dir, needs_pytest) = (&self.dir, self.runner == Some(TestRunner::Pytest));
        Project { tree, dir, root: dir, needs_pytest }.installation(ecosystem)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ecosystem {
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

    pub(crate) fn manifests(self) -> &'static [&'static str] {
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

/// The ways to run `files`, or those of them that lie in the project which has most. Each is for the
/// case that the tests do not run with the one before.
pub fn recipes(tree: &Tree<'_>, files: &[String]) -> Vec<Recipe> {
    let mut projects = BTreeMap::<_, Vec<&str>>::new();
    for path in files {
        if let Some(ecosystem) = Ecosystem::of(path)
            && let Some(dir) = ecosystem.project(tree, path)
        {
            let inside = path[dir.len()..].trim_start_matches('/');
            projects.entry((ecosystem, dir)).or_default().push(inside);
        }
    }
    let Some(((ecosystem, dir), files)) = projects.into_iter().max_by_key(|(_, files)| files.len())
    else {
        return Vec::new();
    };
    match ecosystem {
        Ecosystem::Python => vec![python::recipe(tree, dir, &files)],
        Ecosystem::Rust => rust::recipes(tree, dir, &files),
        Ecosystem::Go => vec![go::recipe(dir, &files)],
        Ecosystem::Node => {
            let mut recipes = node::recipes(tree, dir, &files);
            // A package's settings may only work from the root of its workspace. Trying that is
            // quicker than a build, so it comes second.
            if let Some(root) =
                ancestors(dir).find(|root| *root != dir && node::is_project(tree, root))
            {
                let files: Vec<_> = files
                    .iter()
                    .map(|file| join(dir[root.len()..].trim_start_matches('/'), file))
                    .collect();
                let files: Vec<&str> = files.iter().map(String::as_str).collect();
                let at = recipes.len().min(1);
                recipes.splice(at..at, node::recipes(tree, root, &files).into_iter().take(1));
            }
            recipes
        }
    }
}

/// The runner behind a command such as `npm test`, if the script is nothing but that runner.
pub(crate) fn runner(tree: &Tree<'_>, dir: &str, argv: &[String]) -> Option<TestRunner> {
    TestRunner::of(argv).map(|(runner, _)| runner).or_else(|| node::scripted(tree, dir, argv))
}

pub(crate) fn words(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}

/// A path as an argument that no program takes for a flag.
pub(crate) fn argument(path: &str) -> String {
    if path.starts_with('-') { format!("./{path}") } else { path.to_owned() }
}
