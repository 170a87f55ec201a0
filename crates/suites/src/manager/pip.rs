//! Python projects without a lock file, whose dependencies may be declared in any of a dozen places.
//! `uv pip` installs them, or else pip.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use ctxlab_corpus::file_name;
use regex::Regex;
use serde_json::Value;

use super::python::{DEVELOPMENT, TEST};
use super::{Commands, Manager, Project};
use crate::detect::{argument, words};
use crate::pattern;
use crate::tree::{ancestors, join};

pub(super) struct Pip;

impl Manager for Pip {
    fn name(&self) -> &'static str {
        "pip"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["Pipfile", "pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "tox.toml"]
    }

    fn levels(&self, project: &Project<'_>) -> Vec<Vec<Commands>> {
        let declared = Declared { project: *project, pyproject: project.pyproject() };
        let mut for_tests = Needs::default();
        declared.add_groups(TEST, &mut for_tests);
        declared.add_tox(&mut for_tests);
        let mut all = for_tests.clone();
        declared.add_groups(DEVELOPMENT, &mut all);
        let choices = [(&all, true), (&for_tests, true), (&all, false), (&for_tests, false)];
        let installs = choices.map(|(needs, editable)| declared.installs(needs, editable, false));
        if installs[0].is_empty() {
            return vec![vec![vec![words("python3 -m venv --without-pip {env}/venv")]]];
        }
        let setup = |start: Commands, installer: &str, installs: &Commands| {
            let each =
                installs.iter().map(|arguments| [&words(installer), &arguments[..]].concat());
            start.into_iter().chain(each).collect()
        };
        let with_uv = choices[..2].iter().map(|&(needs, editable)| {
            let venv = vec![project.get_uv(), project.shell("uv venv \"{env}/venv\"")];
            let installs = declared.installs(needs, editable, true);
            setup(venv, "uv pip install --quiet --python {env}/venv", &installs)
        });
        let with_pip = installs.iter().map(|installs| {
            let venv = vec![words("python3 -m venv {env}/venv")];
            setup(venv, "{env}/venv/bin/python -m pip install --quiet --no-compile", installs)
        });
        // Old code may import pip or setuptools, which only pip's own environments start with.
        vec![with_uv.chain(with_pip.clone()).collect(), with_pip.collect()]
    }
}

/// `setup` without the releases after `date`, if it is one of `uv pip`. It fails on an index that gives
/// no dates.
pub(super) fn dated(setup: &Commands, date: &str) -> Option<Commands> {
    let mut dated = setup.clone();
    for command in dated.iter_mut().filter(|it| it.starts_with(&words("uv pip install"))) {
        command.push(format!("--exclude-newer={date}"));
    }
    (dated != *setup).then_some(dated)
}

/// What pip is asked to install.
#[derive(Clone, Default, PartialEq, Eq)]
struct Needs {
    /// The project's own extras.
    extras: BTreeSet<String>,
    requirements: BTreeSet<String>,
    /// Requirements files, from the repository's root.
    files: BTreeSet<String>,
}

struct Declared<'a> {
    project: Project<'a>,
    pyproject: Value,
}

impl Declared<'_> {
    fn add_file(&self, path: &str, needs: &mut Needs) {
        needs.files.extend(self.project.has(path).then(|| join(self.project.dir, path)));
    }

    /// Adds the extras, groups and requirements files that are called one of `names`.
    fn add_groups(&self, names: &[&str], needs: &mut Needs) {
        let (tool, setup_cfg, setup_py) = (
            &self.pyproject["tool"],
            self.project.text("setup.cfg"),
            self.project.text("setup.py"),
        );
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
            let pipfile = self.project.tree.toml(&join(self.project.dir, "Pipfile"));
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
        let (tox_ini, tox_toml) = (
            self.project.text("tox.ini"),
            self.project.tree.toml(&join(self.project.dir, "tox.toml")),
        );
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

    /// The arguments of each installation for `needs`. They include the project itself if that is
    /// `editable` and a package, and otherwise the project's dependencies.
    fn installs(&self, needs: &Needs, editable: bool, is_uv: bool) -> Commands {
        let (Needs { extras, mut requirements, mut files }, own) = (needs.clone(), self.project);
        let (project, tool) = (&self.pyproject["project"], &self.pyproject["tool"]);
        let is_package = own.has("setup.py")
            || project.is_object()
            || self.pyproject["build-system"].is_object();
        let mut direct = strings(&project["dependencies"]);
        direct.extend(
            extras.iter().flat_map(|name| strings(&project["optional-dependencies"][name])),
        );
        let mut arguments = Vec::new();
        if editable && is_package {
            let extras = Vec::from_iter(extras).join(",");
            let extras = if extras.is_empty() { extras } else { format!("[{extras}]") };
            arguments.extend(["-e".into(), format!("./{}{extras}", own.dir)]);
        } else {
            requirements.extend(direct.iter().cloned());
            requirements.extend(poetry(&tool["poetry"]["dependencies"]));
            requirements.extend(ini(&own.text("setup.cfg"), "options", "install_requires"));
            requirements.extend(python_list(&own.text("setup.py"), "install_requires"));
        }
        files.extend(own.has("requirements.txt").then(|| join(own.dir, "requirements.txt")));
        requirements.extend(own.needs_pytest.then(|| "pytest".into()));
        // pip would read anything else as one of its own flags.
        requirements.retain(|line| line.starts_with(char::is_alphanumeric));
        // uv follows the sources itself for what a build declares, so it is spared a package that
        // nothing names, such as an optional extension that takes minutes to compile.
        direct.extend(requirements.iter().cloned());
        direct.extend(files.iter().map(|path| own.tree.text(path)));
        let named = normal(&direct.join("\n"));
        let members = self.members(|name| !is_uv || named.contains(name));
        arguments.extend(members.into_iter().flat_map(|dir| ["-e".into(), format!("./{dir}")]));
        // Once one requirement has a hash, pip wants one for all that it installs at the same time.
        let (hashed, plain): (Vec<_>, _) =
            files.iter().partition(|path| own.tree.text(path).contains("--hash="));
        let read = |path: &String| vec!["-r".to_owned(), argument(path)];
        arguments.extend(plain.into_iter().flat_map(read).chain(requirements));
        hashed.into_iter().map(read).chain(Some(arguments).filter(|it| !it.is_empty())).collect()
    }

    /// The folders of the repository's other packages that `[tool.uv.sources]` names here, above or
    /// in those packages. By its name alone, each would be looked up in the public index.
    fn members(&self, is_needed: impl Fn(&str) -> bool) -> BTreeSet<&str> {
        let Project { tree, dir, .. } = self.project;
        let sources = |dir: &str| -> Vec<String> {
            let pyproject = tree.toml(&join(dir, "pyproject.toml"));
            let all = pyproject["tool"]["uv"]["sources"].as_object().into_iter().flatten();
            let local =
                all.filter(|(_, source)| source["workspace"] == true || source["path"].is_string());
            local.map(|(name, _)| normal(name)).collect()
        };
        let mut wanted: Vec<String> = ancestors(&join(dir, "file")).flat_map(sources).collect();
        wanted.retain(|name| is_needed(name));
        let manifests =
            tree.paths().filter(|path| !wanted.is_empty() && file_name(path) == "pyproject.toml");
        let packages: BTreeMap<String, &str> = manifests
            .filter_map(|path| {
                Some((
                    normal(tree.toml(path)["project"]["name"].as_str()?),
                    ancestors(path).next()?,
                ))
            })
            .collect();
        let mut members = BTreeSet::new();
        while let Some(name) = wanted.pop() {
            if let Some(member) =
                packages.get(&name).filter(|it| **it != dir && members.insert(**it))
            {
                wanted.extend(sources(member));
            }
        }
        members
    }
}

/// A package's name as indexes compare it.
fn normal(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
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
