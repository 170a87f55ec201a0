//! uv, with a lock file. It installs the members of its workspace from the checkout.

use std::collections::BTreeSet;

use super::{Commands, Manager, Project, python, quoted};

const SYNC: &str = r#"UV_PROJECT_ENVIRONMENT="{env}/venv" uv sync --frozen"#;

pub(super) struct Uv;

impl Manager for Uv {
    fn name(&self) -> &'static str {
        "uv"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[".python-version", "pyproject.toml", "uv.lock", "uv.toml"]
    }

    fn owns(&self, project: &Project<'_>) -> bool {
        let member = project.inside();
        let lists = |kind| project.text("uv.lock").contains(&format!("{kind} = \"{member}\""));
        project.has("uv.lock") && (member.is_empty() || lists("editable") || lists("virtual"))
    }

    fn levels(&self, project: &Project<'_>) -> Vec<Vec<Commands>> {
        let (pyproject, lock) = (project.pyproject(), project.text("uv.lock"));
        let own = Project { root: project.dir, ..*project }.pyproject();
        let (mut groups, mut extras) = (BTreeSet::new(), BTreeSet::new());
        groups.extend((project.dir != project.root).then(|| "--all-packages".to_owned()));
        for manifest in [&pyproject, &own] {
            groups.extend(python::for_tests("--group", &manifest["dependency-groups"]));
            extras.extend(python::for_tests(
                "--extra",
                &manifest["project"]["optional-dependencies"],
            ));
        }
        // Set-up has no credentials for git hosts, and the pinned Python may be out of reach.
        let from_git =
            lock.split("[[package]]\nname = \"").filter(|it| it.contains("\nsource = { git = "));
        let from_git = from_git.filter_map(|package| package.split('"').next());
        let mut reduced: Vec<_> =
            from_git.map(|name| format!("--no-install-package={}", quoted(name))).collect();
        reduced.extend(project.has(".python-version").then(|| project.any_python()));
        let level = |extras: &BTreeSet<String>| {
            let setup = |more: &[String]| {
                let flags = groups.iter().chain(extras).chain(more).map(String::as_str);
                let line = std::iter::once(SYNC).chain(flags).collect::<Vec<_>>().join(" ");
                project.locked_setup(None, &line, &lock)
            };
            vec![setup(&[]), setup(&reduced)]
        };
        let has_extras = own["project"]["optional-dependencies"].is_object();
        let all = has_extras.then(|| level(&["--all-extras".into()].into()));
        std::iter::once(level(&extras)).chain(all).collect()
    }

    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("UV_LINK_MODE", "copy"), ("UV_PYTHON_INSTALL_DIR", "{env}/python")]
    }
}
