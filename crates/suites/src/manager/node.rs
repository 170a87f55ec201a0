//! What the package managers for JavaScript share.

use serde_json::Value;

use super::{Commands, Project};
use crate::tree::join;

impl Project<'_> {
    pub(super) fn package(&self) -> Value {
        self.tree.json(&join(self.root, "package.json"))
    }

    /// The version of `manager` that the package asks for.
    pub(super) fn pinned(&self, manager: &str) -> Option<String> {
        let package = self.package();
        let (name, version) =
            package["packageManager"].as_str()?.split('+').next()?.split_once('@')?;
        let is_version =
            version.bytes().all(|it| it.is_ascii_alphanumeric() || b".-".contains(&it));
        (name == manager && is_version).then(|| version.to_owned())
    }

    /// Whether the package asks for `manager`, or else asks for none and has one of `files`.
    pub(super) fn uses(&self, manager: &str, files: &[&str]) -> bool {
        match self.package()["packageManager"].as_str() {
            Some(named) => named.split('@').next() == Some(manager),
            None => files.iter().any(|name| self.has(name)),
        }
    }

    /// Runs `tool` and then one of `installs`. The first level passes `no_scripts`, because install
    /// scripts download browsers and write git hooks, and few tests need them.
    pub(super) fn node_levels(
        &self,
        tool: Option<&str>,
        installs: &[&str],
        no_scripts: &str,
    ) -> Vec<Vec<Commands>> {
        let setup = |install: &str, flag: &str| {
            let install = self.shell(format!("{install} {flag}").trim_end());
            tool.map(super::shell).into_iter().chain([install]).collect()
        };
        [no_scripts, ""].map(|flag| installs.iter().map(|it| setup(it, flag)).collect()).into()
    }
}

/// A line of shell that installs a package's programs from npm.
pub(super) fn tool(package: &str) -> String {
    format!(r#"npm install --prefix "{{env}}/tools" --no-save --no-audit {package}"#)
}
