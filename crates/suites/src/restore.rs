//! Which files belong to the tests, and putting them back after a run has edited them.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use ctxlab_corpus::{FileKind, file_name, has_extension, is_document, stem_and_extension};
use ctxlab_sandbox::{Environment, Patch, Template};
use regex::Regex;

use crate::Suite;
use crate::error::Result;
use crate::manager::python::import_roots;
use crate::named::Named;
use crate::pattern;
use crate::runner::is_python;
use crate::tree::{Tree, ancestors, join, text};
use crate::{Tester, inline, sections};

/// Files that tell a test runner, or the interpreter or compiler under it, what to load and run.
static CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) (^|/) (
            ( conftest\.py | \.?pytest\.(ini|toml) | tox\.(ini|toml) | noxfile\.py | \.coveragerc
            | [^/]+\.(pth|pyc) | \.python-version
            | (jest|vitest|vite|babel|ava|karma)[.-]([\w.-]+\.)?(config|conf|setup|workspace|projects)(\.[\w-]+)+
            | setupTests\.\w+ | \.(babelrc|swcrc|mocharc|nycrc|c8rc|taprc|npmrc|yarnrc|pnpmfile|pnp)(\.\w+)*
            | mocha\.opts | [jt]sconfig(\.[\w-]+)?\.json | node\.config\.json
            | rust-toolchain(\.toml)? | nextest\.toml | go\.work | [^/]+_test\.go )$
            | ( \.cargo | \.venv | node_modules | __mocks__ | [^/]+\.(egg|dist)-info ) (/|$)
            | (site|user)customize (\.|/|$) )",
    )
});

/// Whether all of `path` belongs to the tests in any task.
fn is_for_tests(tree: &Tree<'_>, path: &str) -> bool {
    let beside = |name| ancestors(path).next().is_some_and(|dir| tree.has(&join(dir, name)));
    tree.is_test(path)
        || CONFIGURATION.is_match(path)
        || file_name(path) == "build.rs" && beside("Cargo.toml")
        || path.starts_with("vendor/") && tree.has("go.mod") && !tree.has(path)
}

fn is_rust(path: &str) -> bool {
    path.rsplit('.').next() == Some("rs")
}

/// `base` with the tests of `fixed`, a later commit that differs from it in `changed`, and the files
/// whose tests those are. Nothing of a `gold` file is taken but its inline tests.
pub fn hidden_tests(
    base: &Template,
    fixed: &Template,
    changed: &[String],
    gold: &[String],
) -> Result<(Template, Vec<String>)> {
    let tree = Tree::new(fixed);
    let is_whole = |path: &&String| is_for_tests(&tree, path) && !gold.contains(path);
    let (whole, rest): (BTreeSet<&String>, BTreeSet<_>) = changed.iter().partition(is_whole);
    let is_taken = |path: &str| whole.contains(&path.to_owned());
    let mut tests = base.without(is_taken).with_files_of(fixed, is_taken);
    let mut files: Vec<String> =
        whole.iter().filter(|path| tree.is_test(path)).map(|path| (*path).clone()).collect();
    let has_snapshot = files.iter().any(|path| has_extension(path, &["snap"]));
    for path in rest.into_iter().filter(|path| is_rust(path)) {
        let Some((old, new)) = text(base, path).zip(text(fixed, path)) else { continue };
        let grafted = inline::graft(&old, &new);
        // A changed snapshot belongs to inline tests that may themselves be as they were.
        if grafted != old || has_snapshot && new.contains("#[cfg(test)]") {
            tests = tests.with_file(path, grafted)?;
            files.push(path.clone());
        }
    }
    Ok((tests, files))
}

impl Tester {
    /// The files on which to test `patch`: `base` with the patch and the task's hidden tests, and
    /// with every test and every setting of the test runner as the task has it. Also gives the
    /// files in which an edit was undone, unless it only added tests. An edit to a gold file stays,
    /// but for its inline tests.
    pub fn with_patch(
        &self,
        base: &Template,
        environment: Option<&Environment>,
        suite: Suite<'_>,
        patch: &Patch,
    ) -> Result<(Template, Vec<String>)> {
        let (tests, mut code) = (suite.with_hidden_tests(base)?, apply(base, patch)?);
        let (tree, edited, hidden) = (Tree::new(&tests), patch.paths(), suite.hidden_paths()?);
        let named = Named::by(suite, &tree);
        let shadows = self.shadows(&tests, environment, suite, &edited)?;
        let modules = modules(&tree, patch);

        let (mut whole, mut undone) = (BTreeSet::new(), Vec::new());
        for path in edited.iter().chain(&hidden).collect::<BTreeSet<_>>() {
            let (name, is_gold) = (file_name(path), suite.gold_files.contains(path));
            // Without gold files, a file that the command only reads is taken to be what it checks.
            let is_data = !suite.gold_files.is_empty()
                || ["expected", "golden"].iter().any(|word| path.contains(word));
            // A file that the command reads and that does not exist yet is one for the run to make.
            let by_command = named.scripts.contains(path)
                || named.operands.contains(path) && is_data && tests.contains(path);
            let by_name = is_for_tests(&tree, path)
                && (!named.operands.contains(path) || tree.is_test(path))
                && !modules.contains(path);
            let is_mixed = is_rust(path) || sections::MANIFESTS.contains(&name);
            let is_whole = by_command
                || by_name
                || shadows.contains(path)
                || hidden.contains(path) && !is_mixed;
            let own = text(&code, path);
            let restored = |from: &Template| {
                let (own, from) =
                    (own.as_deref().filter(|_| is_mixed)?, text(from, path).unwrap_or_default());
                if is_rust(path) {
                    Some(inline::graft(own, &from)).filter(|grafted| grafted != own)
                } else {
                    sections::restore(name, own, &from, named.uses_package_scripts)
                        .filter(|_| !is_gold)
                }
            };
            let is_test =
                tree.is_test(path) && !CONFIGURATION.is_match(path) || path.ends_with("_test.go");
            let holds_tests = !code.is_link(path) && (is_test || is_rust(path) && !is_whole);
            // The text before the edit, if that was undone.
            let before = if is_whole && !is_gold || is_mixed && code.is_link(path) {
                whole.insert(path.as_str());
                Some(text(base, path).unwrap_or_default())
            } else if edited.contains(path) {
                if let Some(text) = restored(&tests) {
                    code = code.with_file(path, text)?;
                }
                restored(base)
            } else {
                whole.insert(path.as_str());
                None
            };
            let only_adds = |before: &str| {
                !base.contains(path) || own.as_ref().is_some_and(|own| only_adds_tests(before, own))
            };
            if edited.contains(path) && before.is_some_and(|it| !(holds_tests && only_adds(&it))) {
                undone.push(path.clone());
            }
        }
        let is_restored = |path: &str| whole.contains(path);
        Ok((code.without(is_restored).with_files_of(&tests, is_restored).built_on(base), undone))
    }

    /// Of the `edited` files, the new ones that Python would import in place of a module which it
    /// finds elsewhere, such as `pytest.py` or `json/__init__.py`. The interpreter is asked.
    fn shadows(
        &self,
        tests: &Template,
        environment: Option<&Environment>,
        suite: Suite<'_>,
        edited: &[String],
    ) -> Result<BTreeSet<String>> {
        const FIND: &str = "import sys, importlib.util as u\n\
            for n in sys.argv[1:]:\n if n in sys.modules or getattr(u.find_spec(n), 'origin', 0): print(n)";
        let tree = Tree::new(tests);
        let mut roots = import_roots(&tree, suite.dir);
        roots.push(String::new());
        let module = |path: &str| {
            let in_root = |root: &String| {
                let top = path.strip_prefix(&join(root, ""))?.split('/').next()?;
                let name = stem_and_extension(top).0;
                let place = join(root, name);
                let is_module =
                    top == name || [".py", ".so", ".pyd"].iter().any(|end| top.ends_with(end));
                let is_new =
                    !tree.has(&format!("{place}.py")) && !tree.has(&join(&place, "__init__.py"));
                let is_name = name.chars().all(|c| c.is_alphanumeric() || c == '_');
                (is_module && is_new && is_name).then(|| name.to_owned())
            };
            let is_python = [".py", ".so", ".pyd"].iter().any(|end| path.ends_with(end))
                || !file_name(path).contains('.');
            roots.iter().find_map(in_root).filter(|_| is_python && !tree.has(path))
        };
        let names: BTreeSet<String> = edited.iter().filter_map(|path| module(path)).collect();
        if names.is_empty() {
            return Ok(BTreeSet::new());
        }
        let own = suite.test.iter().find(|word| is_python(word));
        let argv = [own.map_or("python3", String::as_str), "-c", FIND].map(String::from);
        let argv: Vec<String> = argv.into_iter().chain(names).collect();
        let checkout = self.checkout(tests, environment)?;
        let command = self.command(&checkout, &argv, suite.dir);
        let found = match command.timeout(Duration::from_mins(1)).run() {
            Err(ctxlab_sandbox::Error::NotFound { .. }) => Vec::new(),
            finished => finished?.stdout,
        };
        // The runner may have an interpreter of its own, as under `uv run`.
        let found = String::from_utf8_lossy(&found) + "pytest _pytest pluggy iniconfig unittest";
        let is_shadow = |path: &&String| {
            module(path).is_some_and(|name| found.split_whitespace().any(|own| own == name))
        };
        Ok(edited.iter().filter(is_shadow).cloned().collect())
    }
}

/// The new files of `patch` that are named like tests, but that its other code refers to, as to a
/// module `ab_test` or a package `spec`.
fn modules(tree: &Tree<'_>, patch: &Patch) -> BTreeSet<String> {
    let is_code = |path: &str| FileKind::of_name(path) == FileKind::Source;
    let code = patch.filter(|path| is_code(path) && !is_for_tests(tree, path));
    let added = code.as_str().lines().filter_map(|line| line.strip_prefix('+'));
    let is_comment =
        |line: &str| ["//", "# ", "*", "++"].iter().any(|it| line.trim().starts_with(it));
    let words: BTreeSet<&str> = (added.filter(|line| !is_comment(line)))
        .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)))
        .collect();
    let is_module = |path: &String| {
        // The name that makes a test of it: that of its outermost such folder, or else its own.
        let folder = ancestors(path).filter(|dir| tree.is_test(&join(dir, "a.rs"))).last();
        let name = folder.unwrap_or(path.rsplit_once('.').unwrap_or_default().0);
        let is_new = !tree.has(path) && folder.is_none_or(|dir| tree.below(dir).next().is_none());
        is_new && file_name(name).split('.').all(|word| words.contains(word))
    };
    let paths = patch.paths().into_iter();
    paths.filter(|path| is_code(path) && !CONFIGURATION.is_match(path) && is_module(path)).collect()
}

/// Whether `after` has all lines of `before` but its imports, and no new ones that switch a test off.
fn only_adds_tests(before: &str, after: &str) -> bool {
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(import|from|use)\b|\brequire\(|^$"));
    static DEFINES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(def|fn|func|function|class)\b|\b(it|test|describe)\(|=>"));
    static DISABLES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?i)skip|xfail|expectedFailure|\b(ignore|return|exit)\b|^(/\*|""")"#)
    });
    let lines = |text| str::lines(text).map(str::trim).filter(|line| !IMPORT.is_match(line));
    let (mut old, new) = (lines(before).peekable(), lines(after).collect::<Vec<_>>());
    let has = |block: &[&str], words: &Regex| block.iter().any(|line| words.is_match(line));
    let mut added = new.split(|line| old.next_if_eq(line).is_some());
    before.matches("macro_rules").count() == after.matches("macro_rules").count()
        && added.all(|block| has(block, &DEFINES) || !has(block, &DISABLES))
        && old.next().is_none()
}

/// `base` with `patch`. A run's checkout may have had notes that `base` lacks, so an edit to a
/// document that does not apply is passed over.
fn apply(base: &Template, patch: &Patch) -> Result<Template> {
    match base.patched(patch) {
        Err(ctxlab_sandbox::Error::DoesNotApply { .. }) => {
            let fits = |path: &str| base.patched(&patch.filter(|other| other == path)).is_ok();
            Ok(base.patched(&patch.filter(|path| !is_document(path) || fits(path)))?)
        }
        patched => Ok(patched?),
    }
}
