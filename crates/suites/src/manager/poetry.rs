//! Poetry, with a lock file.

use super::{Commands, Manager, Project, python};

pub(super) struct Poetry;

impl Manager for Poetry {
    fn name(&self) -> &'static str {
        "poetry"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["poetry.lock", "poetry.toml", "pyproject.toml"]
    }

    fn owns(&self, project: &Project<'_>) -> bool {
        project.dir == project.root && project.has("poetry.lock")
    }

    fn levels(&self, project: &Project<'_>) -> Vec<Vec<Commands>> {
        let (pyproject, lock) = (project.pyproject(), project.text("poetry.lock"));
        // The last 1.x reads the lock files of all before it, which need an older Python, or an
        // index with more than PyPI's simple interface.
        let signed =
            lock.lines().next().and_then(|line| line.split_once("by Poetry ")?.1.split(' ').next());
        let tool = match signed.filter(|version| version.contains('.') && !version.contains("dev"))
        {
            Some(version) if !version.starts_with("1.") => format!("poetry=={version}"),
            None if lock.contains("lock-version = \"2.1\"") => "poetry".into(),
            _ => "poetry<2".into(),
        };
        let (own, optional) =
            (&pyproject["tool"]["poetry"], &pyproject["project"]["optional-dependencies"]);
        let groups = python::for_tests("--with", &own["group"]).join(" ");
        let level = |extras: &str| {
            let install = format!("poetry install --no-interaction {groups} {extras}");
            let lines =
                [install.trim_end().to_owned(), format!("poetry lock && {}", install.trim_end())];
            lines.map(|line| project.locked_setup(Some(("poetry", &tool)), &line, &lock)).into()
        };
        let extras = [optional, &own["extras"]].map(|table| python::for_tests("--extras", table));
        let has_extras = optional.is_object() || own["extras"].is_object();
        let all = has_extras.then(|| level("--all-extras"));
        std::iter::once(level(&extras.concat().join(" "))).chain(all).collect()
    }
}
