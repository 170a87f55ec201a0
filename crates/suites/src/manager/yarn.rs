//! Yarn, both the first version and the later ones.

use super::{Commands, Manager, Project, node};

pub(super) struct Yarn;

impl Manager for Yarn {
    fn name(&self) -> &'static str {
        "yarn"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[".npmrc", ".yarnrc.yml", "package.json", "yarn.lock"]
    }

    fn owns(&self, project: &Project<'_>) -> bool {
        project.uses("yarn", &["yarn.lock"])
    }

    fn levels(&self, project: &Project<'_>) -> Vec<Vec<Commands>> {
        let of_lock = if project.text("yarn.lock").contains("\n__metadata:") { "4" } else { "1" };
        let version = project.pinned("yarn").unwrap_or(of_lock.into());
        if version.split('.').next() == Some("1") {
            let installs = [
                "yarn install --ignore-engines --frozen-lockfile",
                "yarn install --ignore-engines",
            ];
            project.node_levels(
                Some(&node::tool(&format!("yarn@{version}"))),
                &installs,
                "--ignore-scripts",
            )
        } else {
            let tool = node::tool(&format!("@yarnpkg/cli-dist@{version}"));
            let installs = ["yarn install --immutable", "yarn install --no-immutable"];
            project.node_levels(Some(&tool), &installs, "--mode=skip-build")
        }
    }

    /// Test runners are started from `node_modules`, which Plug'n'Play does not write.
    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("YARN_NODE_LINKER", "node-modules")]
    }
}
