//! Bun.

use super::{Commands, Manager, Project, node};

pub(super) struct Bun;

impl Manager for Bun {
    fn name(&self) -> &'static str {
        "bun"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[".npmrc", "bun.lock", "bun.lockb", "bunfig.toml", "package.json"]
    }

    fn owns(&self, project: &Project<'_>) -> bool {
        let runs_bun = |script: &str| script.starts_with("bun ");
        project.uses("bun", &["bun.lock", "bun.lockb"])
            || project.package()["scripts"]["test"].as_str().is_some_and(runs_bun)
                && project.root.is_empty()
    }

    fn levels(&self, project: &Project<'_>) -> Vec<Vec<Commands>> {
        let tool = node::tool(&format!("bun@{}", project.pinned("bun").as_deref().unwrap_or("1")));
        let tool = format!("bun --version >/dev/null 2>&1 || {tool}");
        let installs = ["bun install --frozen-lockfile", "bun install"];
        project.node_levels(Some(&tool), &installs, "--ignore-scripts")
    }
}
