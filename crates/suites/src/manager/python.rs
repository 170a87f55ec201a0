//! What the package managers for Python share. Each installs into `{env}/venv`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Commands, Project, quoted, shell};
use crate::pattern;
use crate::tree::{Tree, ancestors, join};

pub(super) const TEST: &[&str] = &["test", "tests", "testing"];
/// With the linters and type checkers, which notes tell an agent to run.
pub(super) const DEVELOPMENT: &[&str] =
    &["dev", "develop", "development", "lint", "linters", "linting", "typing"];

impl Project<'_> {
    pub(super) fn pyproject(&self) -> Value {
        self.tree.toml(&join(self.root, "pyproject.toml"))
    }

    /// Installs uv unless the machine has it. It makes the virtual environment for every manager,
    /// since it finds a Python that the project allows.
    pub(super) fn get_uv(&self) -> Vec<String> {
        let pyproject = self.pyproject();
        let version = pyproject["tool"]["uv"]["required-version"].as_str().unwrap_or_default();
        let exactly = if version.starts_with(char::is_numeric) { "==" } else { "" };
        let uv = quoted(&format!("uv{exactly}{version}"));
        // In the checkout, a version manager's `python3` may be one that is not installed.
        shell(&format!(
            "uv --version >/dev/null 2>&1 || {{ cd \"{{env}}\" && python3 -m venv \"$TMPDIR/uv\" && \
             \"$TMPDIR/uv/bin/pip\" install --quiet --no-compile --target tools {uv}; }}"
        ))
    }

    /// uv's flag for any Python that the project allows.
    pub(super) fn any_python(&self) -> String {
        let pyproject = self.pyproject();
        let poetry = pyproject["tool"]["poetry"]["dependencies"]["python"].as_str();
        let poetry = poetry.filter(|it| !it.contains('|')).map(|it| match it.strip_prefix('~') {
            Some(minor) if !minor.starts_with('=') => minor.to_owned(),
            _ => it.replace('^', ">="),
        });
        let allowed = pyproject["project"]["requires-python"].as_str().map(String::from).or(poetry);
        format!("--python={}", quoted(allowed.as_deref().filter(|it| *it != "*").unwrap_or("3")))
    }

    /// Installs from `lock` with the line `install`. `tool` is the name and the requirement of the
    /// program that does so, unless that is uv.
    pub(super) fn locked_setup(
        &self,
        tool: Option<(&str, &str)>,
        install: &str,
        lock: &str,
    ) -> Commands {
        let mut commands = vec![self.get_uv()];
        if let Some((name, requirement)) = tool {
            commands.push(shell(&format!(
                "{name} --version >/dev/null 2>&1 || {{ cd \"{{env}}\" && uv venv tools/{name}.venv && \
                 uv pip install --python tools/{name}.venv {} && mkdir -p tools/bin && \
                 ln -s ../{name}.venv/bin/{name} tools/bin; }}",
                quoted(requirement)
            )));
            commands.push(self.shell(&format!("uv venv {} \"{{env}}/venv\"", self.any_python())));
        }
        commands.push(self.shell(install));
        if self.needs_pytest && !lock.contains("name = \"pytest\"\n") {
            commands.push(shell("uv pip install --python \"{env}/venv\" pytest"));
        }
        commands
    }
}

/// `flag` for each of the groups or extras in `table` that is for tests or for development.
pub(super) fn for_tests(flag: &str, table: &Value) -> Vec<String> {
    let all = table.as_object().into_iter().flatten();
    let wanted = all.filter(|(name, needs)| {
        let is_pytest = |need: &str| {
            need.split(|c: char| !c.is_alphanumeric() && c != '-').next() == Some("pytest")
        };
        [TEST, DEVELOPMENT].concat().contains(&name.as_str())
            || needs.as_array().into_iter().flatten().filter_map(Value::as_str).any(is_pytest)
    });
    wanted.map(|(name, _)| format!("{flag}={}", quoted(name))).collect()
}

/// The folders from which the modules of the project in `dir` are imported.
pub(crate) fn import_roots(tree: &Tree<'_>, dir: &str) -> Vec<String> {
    let holds_modules = |root: &String| {
        !tree.has(&join(root, "__init__.py"))
            && tree.below(root).any(|path| path.rsplit('.').next() == Some("py"))
    };
    let inner = ["src", "lib", "python"].map(|name| join(dir, name));
    inner.into_iter().filter(holds_modules).chain([dir.to_owned()]).collect()
}

/// Adds `path` to `files` if it exists, with the requirements files that it includes.
pub(crate) fn with_includes(tree: &Tree<'_>, path: &str, files: &mut Vec<String>) {
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^-[rc] *(\S+)"));
    if !tree.has(path) || files.iter().any(|known| known == path) {
        return;
    }
    files.push(path.to_owned());
    for found in INCLUDE.captures_iter(&tree.text(path)) {
        let folder = ancestors(path).nth(found[1].matches("../").count()).unwrap_or_default();
        with_includes(tree, &join(folder, found[1].trim_start_matches(['.', '/'])), files);
    }
}
