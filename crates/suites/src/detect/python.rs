//! Python projects, whose test dependencies may be declared in any of a dozen places.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Commands, Recipe, TestRunner, Tree, ancestors, argument, file_name, join, words};
use crate::pattern;

pub(super) const INTERPRETER: &str = "{env}/venv/bin/python";
const TEST: &[&str] = &["test", "tests", "testing"];
const DEVELOPMENT: &[&str] = &["dev", "develop", "development"];

/// What pip is asked to install.
#[derive(Clone, Default, PartialEq, Eq)]
struct Needs {
    /// The project's own extras.
    extras: BTreeSet<String>,
    requirements: BTreeSet<String>,
    /// Requirements files, from the repository's root.
    files: BTreeSet<String>,
}

struct Project<'a> {
    tree: &'a Tree<'a>,
    dir: &'a str,
    pyproject: Value,
}

pub(super) fn recipe(tree: &Tree<'_>, dir: &str, files: &[&str]) -> Recipe {
    let project = Project { tree, dir, pyproject: tree.toml(&join(dir, "pyproject.toml")) };
    let mut for_tests = Needs::default();
    project.add_groups(TEST, &mut for_tests);
    project.add_tox(&mut for_tests);
    let mut for_development = for_tests.clone();
    project.add_groups(DEVELOPMENT, &mut for_development);

    let declared = for_development.files.iter().map(|path| tree.text(path));
    let manifests = ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt"];
    let is_pytest = declared
        .chain(manifests.map(|name| project.text(name)))
        .any(|text| text.contains("pytest"))
        || tree.below(dir).any(|path| ["conftest.py", "pytest.ini"].contains(&file_name(path)))
        || !files.iter().all(|path| project.text(path).contains("TestCase"));

    let first = if for_tests == Needs::default() { &for_development } else { &for_tests };
    let mut setups = vec![
        project.setup(first, true, is_pytest),
        project.setup(&for_development, true, is_pytest),
        project.setup(first, false, is_pytest),
    ];
    setups.dedup();
    let (runner, mut test) = if is_pytest {
        (TestRunner::Pytest, words(super::PYTEST))
    } else {
        (TestRunner::Unittest, words("python -m unittest"))
    };
    let folder = files.first().and_then(|path| ancestors(path).next()).unwrap_or_default();
    match files {
        // Outside a package, only discovery lets a test import the helpers beside it.
        [only]
            if !is_pytest && !folder.is_empty() && !project.has(&join(folder, "__init__.py")) =>
        {
            test.extend(
                ["discover", "-s", &argument(folder), "-p", file_name(only)].map(String::from),
            );
        }
        _ => test.extend(files.iter().copied().map(argument)),
    }
    Recipe { runner: Some(runner), test, setups, ..Recipe::default() }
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
pub(super) fn with_includes(tree: &Tree<'_>, path: &str, files: &mut Vec<String>) {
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

impl Project<'_> {
    fn has(&self, path: &str) -> bool {
        self.tree.has(&join(self.dir, path))
    }

    fn text(&self, path: &str) -> String {
        self.tree.text(&join(self.dir, path))
    }

    fn add_file(&self, path: &str, needs: &mut Needs) {
        needs.files.extend(self.has(path).then(|| join(self.dir, path)));
    }

    /// Adds the extras, groups and requirements files that are called one of `names`.
    fn add_groups(&self, names: &[&str], needs: &mut Needs) {
        let (tool, setup_cfg, setup_py) =
            (&self.pyproject["tool"], self.text("setup.cfg"), self.text("setup.py"));
        for &name in names {
            let is_extra = self.pyproject["project"]["optional-dependencies"][name].is_array()
                || tool["poetry"]["extras"][name].is_array()
                || !ini(&setup_cfg, "options.extras_require", name).is_empty()
                || setup_py.contains("extras_require")
                    && ['"', '\'']
                        .iter()
                        .any(|quote| setup_py.contains(&format!("{quote}{name}{quote}")));
            needs.extras.extend(is_extra.then(|| name.to_owned()));
            self.add_group(name, 0, needs);
            needs.requirements.extend(strings(&tool["pdm"]["dev-dependencies"][name]));
            needs.requirements.extend(poetry(&tool["poetry"]["group"][name]["dependencies"]));
            self.add_hatch(name, needs);
            for file in [
                "requirements/N.txt",
                "requirements-N.txt",
                "requirements_N.txt",
                "requirements.N.txt",
                "N-requirements.txt",
                "N_requirements.txt",
                "N/requirements.txt",
            ] {
                self.add_file(&file.replace('N', name), needs);
            }
        }
        if names == TEST {
            self.add_hatch("hatch-test", needs);
            needs.requirements.extend(ini(&setup_cfg, "options", "tests_require"));
            needs.requirements.extend(python_list(&setup_py, "tests_require"));
        } else {
            self.add_hatch("default", needs);
            needs.requirements.extend(strings(&tool["uv"]["dev-dependencies"]));
            needs.requirements.extend(poetry(&tool["poetry"]["dev-dependencies"]));
            let pipfile = self.tree.toml(&join(self.dir, "Pipfile"));
            needs
                .requirements
                .extend(["packages", "dev-packages"].iter().flat_map(|key| poetry(&pipfile[key])));
        }
    }

    /// Adds a dependency group of PEP 735.
    fn add_group(&self, name: &str, depth: usize, needs: &mut Needs) {
        let group = &self.pyproject["dependency-groups"][name];
        needs.requirements.extend(strings(group));
        let included = group.as_array().into_iter().flatten().filter(|_| depth < 4);
        for name in included.filter_map(|entry| entry["include-group"].as_str()) {
            self.add_group(name, depth + 1, needs);
        }
    }

    fn add_hatch(&self, name: &str, needs: &mut Needs) {
        let environment = &self.pyproject["tool"]["hatch"]["envs"][name];
        needs.extras.extend(strings(&environment["features"]));
        for key in ["dependencies", "extra-dependencies"] {
            needs.requirements.extend(strings(&environment[key]));
        }
    }

    /// Adds what tox installs in every environment.
    fn add_tox(&self, needs: &mut Needs) {
        let (tox_ini, tox_toml) =
            (self.text("tox.ini"), self.tree.toml(&join(self.dir, "tox.toml")));
        let setting = |key: &str| {
            let tables = [&self.pyproject["tool"]["tox"], &tox_toml];
            let in_toml = tables.into_iter().flat_map(|tox| strings(&tox["env_run_base"][key]));
            let lines = ini(&tox_ini, "testenv", key).into_iter().chain(in_toml);
            let lines = lines.map(|line| line.replace("{toxinidir}/", ""));
            // A line with a colon holds for some environments only, and braces need tox to fill them.
            lines.filter(|line| !line.contains([':', '{'])).collect::<Vec<_>>()
        };
        let names = |key: &str| words(&setting(key).join(" ").replace(',', " "));
        needs.extras.extend(names("extras").into_iter().filter(|name| !name.is_empty()));
        for name in names("dependency_groups") {
            self.add_group(&name, 0, needs);
        }
        for line in setting("deps") {
            match line.strip_prefix("-r") {
                Some(path) => self.add_file(path.trim(), needs),
                None => drop(needs.requirements.insert(line)),
            }
        }
    }

    /// Makes a virtual environment with `needs`. It has the project itself if that is `editable`
    /// and a package, and otherwise the project's dependencies.
    fn setup(&self, needs: &Needs, editable: bool, pytest: bool) -> Commands {
        let Needs { extras, mut requirements, mut files } = needs.clone();
        let (project, tool) = (&self.pyproject["project"], &self.pyproject["tool"]);
        let is_package = self.has("setup.py")
            || project.is_object()
            || self.pyproject["build-system"].is_object();
        let mut arguments = Vec::new();
        if editable && is_package {
            let extras = Vec::from_iter(extras).join(",");
            let extras = if extras.is_empty() { extras } else { format!("[{extras}]") };
            arguments.extend(["-e".into(), format!("./{}{extras}", self.dir)]);
        } else {
            requirements.extend(strings(&project["dependencies"]));
            requirements.extend(
                extras.iter().flat_map(|name| strings(&project["optional-dependencies"][name])),
            );
            requirements.extend(poetry(&tool["poetry"]["dependencies"]));
            requirements.extend(ini(&self.text("setup.cfg"), "options", "install_requires"));
            requirements.extend(python_list(&self.text("setup.py"), "install_requires"));
        }
        files.extend(self.has("requirements.txt").then(|| join(self.dir, "requirements.txt")));
        requirements.extend(pytest.then(|| "pytest".into()));
        // pip would read anything else as one of its own flags.
        requirements.retain(|line| line.starts_with(char::is_alphanumeric));
        arguments.extend(files.iter().flat_map(|path| ["-r".into(), argument(path)]));
        arguments.extend(self.pinned(requirements));
        if arguments.is_empty() {
            return vec![words("python3 -m venv --without-pip {env}/venv")];
        }
        let install = [words(&format!("{INTERPRETER} -m pip install --quiet")), arguments].concat();
        vec![words("python3 -m venv {env}/venv"), install]
    }

    /// `requirements` with the versions that a lock file gives them.
    fn pinned(&self, mut requirements: BTreeSet<String>) -> BTreeSet<String> {
        let name = |line: &str| {
            let end = line.find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
            line[..end.unwrap_or(line.len())].to_lowercase().replace(['_', '.'], "-")
        };
        let wanted: BTreeSet<String> =
            requirements.iter().filter(|line| !line.contains(';')).map(|line| name(line)).collect();
        let lock = ["uv.lock", "poetry.lock", "pdm.lock"].into_iter().find(|lock| self.has(lock));
        let lock = lock.map(|lock| self.tree.toml(&join(self.dir, lock))).unwrap_or_default();
        for wanted in wanted {
            let packages = lock["package"].as_array().into_iter().flatten();
            let same = packages
                .filter(|package| package["name"].as_str().map(name).as_ref() == Some(&wanted));
            // A lock file has several versions where they depend on the interpreter.
            if let [only] = same.collect::<Vec<_>>()[..]
                && only["source"]["editable"].is_null()
                && let Some(version) = only["version"].as_str()
            {
                requirements.remove(&wanted);
                requirements.insert(format!("{wanted}=={version}"));
            }
        }
        requirements
    }
}

fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from).collect()
}

/// A table of Poetry's or Pipenv's dependencies, as pip spells them.
fn poetry(table: &Value) -> Vec<String> {
    let requirement = |(name, value): (&String, &Value)| {
        let version = value.as_str().or(value["version"].as_str())?.trim();
        let extras = strings(&value["extras"]).join(",");
        let extras = if extras.is_empty() { extras } else { format!("[{extras}]") };
        let bound = match version.strip_prefix('^') {
            Some(least) => match least.split('.').next()?.parse::<u32>().ok()? {
                0 => format!(">={least},<1"),
                major => format!(">={least},<{}", major.saturating_add(1)),
            },
            None if version.contains('|') => String::new(),
            None if version.starts_with(['<', '>', '=', '!']) || version.starts_with("~=") => {
                version.into()
            }
            None if version.starts_with(|c: char| c.is_ascii_digit()) => format!("=={version}"),
            None => String::new(),
        };
        (name != "python" && value["optional"] != true).then(|| format!("{name}{extras}{bound}"))
    };
    table.as_object().into_iter().flatten().filter_map(requirement).collect()
}

/// The lines of the value of `key` in a `section` of an INI file.
fn ini(text: &str, section: &str, key: &str) -> Vec<String> {
    let header = format!("[{section}]");
    let lines = text.lines().skip_while(|line| line.trim() != header).skip(1);
    let mut lines = lines.take_while(|line| !line.starts_with('['));
    let first = lines.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix('='));
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '#']));
    let lines = first.into_iter().chain(rest).filter_map(|line| line.split('#').next());
    lines.map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect()
}

/// The strings of a list that is written out as `name = [...]` in Python.
fn python_list(source: &str, name: &str) -> Vec<String> {
    static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([^"\n]*)"|'([^'\n]*)'|#.*|\]"#));
    let list = source
        .split(name)
        .skip(1)
        .find_map(|rest| rest.trim_start_matches([' ', '=']).strip_prefix('['));
    let tokens =
        STRING.captures_iter(list.unwrap_or_default()).take_while(|found| &found[0] != "]");
    tokens.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str().to_owned())).collect()
}
