//! npm.

use super::{Commands, Manager, Project};

pub(super) struct Npm;

impl Manager for Npm {
    fn name(&self) -> &'static str {
        "npm"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[".npmrc", "npm-shrinkwrap.json", "package-lock.json", "package.json"]
    }

    fn owns(&self, project: &Project<'_>) -> bool {
        is_locked(project) || !project.package()["workspaces"].is_null()
    }

    fn levels(&self, project: &Project<'_>) -> Vec<Vec<Commands>> {
        if !project.has("package.json") {
            return vec![vec![Vec::new()]];
        }
        let installs = [
            "npm ci --no-audit",
            "npm install --no-audit",
            "npm install --no-audit --legacy-peer-deps",
        ];
        project.node_levels(None, &installs[usize::from(!is_locked(project))..], "--ignore-scripts")
    }
}

fn is_locked(project: &Project<'_>) -> bool {
    project.has("package-lock.json") || project.has("npm-shrinkwrap.json")
}
