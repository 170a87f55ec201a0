//! pnpm.

use super::{Commands, Manager, Project, node, quoted};

pub(super) struct Pnpm;

impl Manager for Pnpm {
    fn name(&self) -> &'static str {
        "pnpm"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[".npmrc", "package.json", "pnpm-lock.yaml", "pnpm-workspace.yaml"]
    }

    fn owns(&self, project: &Project<'_>) -> bool {
        project.uses("pnpm", &["pnpm-lock.yaml", "pnpm-workspace.yaml"])
    }

    fn levels(&self, project: &Project<'_>) -> Vec<Vec<Commands>> {
        let lock = project.text("pnpm-lock.yaml");
        let of_lock = match lock.chars().find(char::is_ascii_digit) {
            Some('5') => "7",
            Some('6') => "8",
            _ => "10",
        };
        let version = project.pinned("pnpm").unwrap_or(of_lock.into());
        // pnpm may need a newer Node than the project does. Its makers' larger package brings its own.
        let [small, large] = ["pnpm", "@pnpm/exe"].map(|it| node::tool(&format!("{it}@{version}")));
        let tool = format!("{small} && pnpm --version || {large}");
        let installs = ["pnpm install --frozen-lockfile", "pnpm install --no-frozen-lockfile"];
        let mut levels = project.node_levels(Some(&tool), &installs, "--ignore-scripts");
        // A workspace's other packages, such as its web site, often make most of its size.
        if project.dir != project.root {
            let own = quoted(&format!("{{./{}}}...", project.inside()));
            let only = installs.map(|install| format!("{install} --filter . --filter {own}"));
            let only = project.node_levels(
                Some(&tool),
                &only.each_ref().map(String::as_str),
                "--ignore-scripts",
            );
            levels.splice(..0, only.into_iter().take(1));
        }
        levels
    }

    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("pnpm_config_verify_deps_before_run", "false")]
    }
}
