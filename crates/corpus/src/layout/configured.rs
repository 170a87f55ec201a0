//! The tests that only a project's configuration reveals.
//!
//! A configuration also names source, since test runners collect doctests and run linters. So a
//! pattern counts only if it leaves the product alone.

use std::collections::{BTreeSet, HashSet};

use globset::GlobBuilder;
use regex::bytes::Regex;

use super::names::{self, file_name, folder_of, stem_and_extension};
use super::runners::{self, OTHER_FILES, PYTEST_FILES, Pattern, Pytest};
use super::{FileKind, Layout, within};

type Read<'a> = &'a mut dyn FnMut(&str) -> Option<String>;

#[derive(Clone, Debug, Default)]
pub(super) struct ConfiguredTests {
    rules: Vec<Rule>,
    /// Modules of Python packages that a rule matches, but that define no test.
    modules: HashSet<String>,
}

/// A pattern, and the folder of the configuration that it comes from.
#[derive(Clone, Debug)]
struct Rule {
    folder: String,
    regex: Regex,
    /// Whether the pattern sees a path with a leading slash, as Jest's regular expressions do.
    is_rooted: bool,
}

impl Rule {
    fn new(folder: &str, pattern: &Pattern) -> Option<Self> {
        let regex = match pattern {
            Pattern::Regex(regex) => Regex::new(regex).ok(),
            Pattern::Glob(glob) => {
                let mut glob = GlobBuilder::new(glob);
                let glob = glob.literal_separator(true).empty_alternates(true).build();
                glob.ok().and_then(|glob| Regex::new(glob.regex()).ok())
            }
        };
        let is_rooted = matches!(pattern, Pattern::Regex(_));
        Some(Self { folder: folder.to_owned(), regex: regex?, is_rooted })
    }

    fn matches(&self, path: &str) -> bool {
        match path.strip_prefix(&self.folder) {
            Some(rest) if self.is_rooted => self.regex.is_match(format!("/{rest}").as_bytes()),
            rest => rest.is_some_and(|rest| self.regex.is_match(rest.as_bytes())),
        }
    }
}

/// A folder with a test configuration in it.
struct Project<'a> {
    folder: &'a str,
    /// All the files below the folder, sorted.
    paths: &'a [&'a str],
    by_convention: &'a Layout,
}

impl Project<'_> {
    fn has(&self, folder: &str, name: &str) -> bool {
        self.paths.binary_search(&[folder, name].concat().as_str()).is_ok()
    }

    fn read(&self, name: &str, read: Read<'_>) -> Option<String> {
        let text = self.has(self.folder, name).then(|| read(&[self.folder, name].concat()))??;
        Some(ctxlab_io::with_lf(text.trim_start_matches('\u{FEFF}')).into_owned())
    }

    /// The files that `rule` would take from the source.
    fn claimed(&self, rule: &Rule) -> impl Iterator<Item = &str> {
        self.paths.iter().copied().filter(|path| rule.matches(path) && self.is_source(path))
    }

    fn is_source(&self, path: &str) -> bool {
        self.by_convention.kind(path) == FileKind::Source
    }

    /// Whether `rule` would take any file in the places where products live, or all of the source.
    fn takes_product(&self, rule: &Rule) -> bool {
        let extensions: BTreeSet<_> =
            self.claimed(rule).map(|path| stem_and_extension(path).1).collect();
        let takes_any_name = |extension: &&str| {
            let matches = |place| rule.matches(&format!("{}{place}.{extension}", self.folder));
            ["lib", "src/lib", "lib/lib"].into_iter().any(matches)
        };
        extensions.iter().any(takes_any_name)
            || !self.paths.iter().any(|path| !rule.matches(path) && self.is_source(path))
    }

    fn rules(&self, patterns: &[Pattern]) -> Vec<Rule> {
        let rules = patterns.iter().filter_map(|pattern| Rule::new(self.folder, pattern));
        let spares_product = |rule: &Rule| {
            let takes_product = self.takes_product(rule);
            if takes_product {
                tracing::debug!(self.folder, %rule.regex, "ignoring a test pattern that names source");
            }
            !takes_product
        };
        rules.filter(spares_product).collect()
    }
}

impl ConfiguredTests {
    pub(super) fn read(paths: &[&str], by_convention: &Layout, read: Read<'_>) -> Self {
        let is_configuration = |path: &&&str| {
            let name = file_name(path);
            (OTHER_FILES.contains(&name) || PYTEST_FILES.iter().any(|(known, _)| *known == name))
                // The projects among fixtures, examples and vendored code have no say.
                && by_convention.kind(path) == FileKind::Config
        };
        let folders: BTreeSet<&str> =
            paths.iter().filter(is_configuration).map(|path| folder_of(path)).collect();
        let mut tests = Self::default();
        for folder in folders {
            let project =
                Project { folder, paths: within(paths, folder, |path| path), by_convention };
            let pytest = |file: (&str, &str)| Pytest::parse(file, &project.read(file.0, read)?);
            if let Some(pytest) = PYTEST_FILES.into_iter().find_map(pytest) {
                tests.add_pytest(&project, &pytest, read);
            }
            for name in OTHER_FILES {
                let Some(text) = project.read(name, read) else { continue };
                tests.rules.extend(project.rules(&runners::patterns(name, &text)));
            }
        }
        tests
    }

    pub(super) fn contains(&self, path: &str) -> bool {
        self.rules.iter().any(|rule| rule.matches(path)) && !self.modules.contains(path)
    }

    fn add_pytest(&mut self, project: &Project<'_>, pytest: &Pytest, read: Read<'_>) {
        for rule in project.rules(&pytest.patterns()) {
            if project.claimed(&rule).any(|path| file_name(path) == "__init__.py") {
                continue;
            }
            // `test*.py` also matches a package's `testing.py`, which the project ships.
            let is_module = |path: &&str| {
                project.has(folder_of(path), "__init__.py")
                    && read(path).is_some_and(|text| !defines_test(&text, &pytest.python_functions))
            };
            self.modules.extend(project.claimed(&rule).filter(is_module).map(Into::into));
            self.rules.push(rule);
        }
        let whole = |folder: &String| Pattern::Glob(runners::join(folder, "**"));
        for rule in project.rules(&pytest.testpaths.iter().map(whole).collect::<Vec<_>>()) {
            if self.is_mostly_tests(project, &rule) {
                self.modules.retain(|path| !rule.matches(path));
                self.rules.push(rule);
            }
        }
    }

    /// Whether most of the Python files that `rule` matches are tests by their names, and none is
    /// a module with its test beside it. Files in folders of tests do not count, since a package
    /// may hold more of those than it has modules.
    fn is_mostly_tests(&self, project: &Project<'_>, rule: &Rule) -> bool {
        let counts = |path: &&str| {
            let in_plain_folder = || project.is_source(&format!("{}module.py", folder_of(path)));
            matches!(stem_and_extension(path), (stem, "py") if stem != "__init__")
                && rule.matches(path)
                && in_plain_folder()
        };
        let (tests, others): (Vec<&str>, Vec<&str>) = (project.paths.iter().copied())
            .filter(counts)
            .partition(|path| names::is_test(path) || self.contains(path));
        let has_own_test = |path: &&str| {
            let (stem, _) = stem_and_extension(path);
            let names = [format!("test_{stem}.py"), format!("{stem}_test.py")];
            names.iter().any(|name| project.has(folder_of(path), name))
        };
        tests.len() > others.len() && !others.iter().any(has_own_test)
    }
}

/// Whether Python code defines a function that is named as `python_functions` asks.
fn defines_test(text: &str, python_functions: &[String]) -> bool {
    let prefixes = python_functions.iter().filter_map(|pattern| pattern.split('*').next());
    let prefixes: Vec<&str> = prefixes.chain(["test"]).collect();
    text.lines()
        .filter_map(|line| line.trim_start().trim_start_matches("async ").strip_prefix("def "))
        .any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
}
