//! Cargo.

use super::{Commands, Manager, Project, quoted, shell};
use crate::tree::{ancestors, join};

/// Empties the repository's own code in set-up's checkout, so that only dependencies are compiled.
/// That is faster, and leaves nothing of one commit's code for the checkouts of others.
const EMPTY: &str = r#"find . -name '*.rs' -type f -not -path '*/vendor/*' | while read -r file; do echo '#![allow(warnings, missing_docs, unused)] fn main() {}' > "$file"; done"#;

pub(super) struct Cargo;

impl Manager for Cargo {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["Cargo.lock", "Cargo.toml"]
    }

    fn pins(&self, project: &Project<'_>) -> Option<(String, &'static str)> {
        let manifest = join(project.dir, "Cargo.toml");
        let mut locks = ancestors(&manifest).map(|dir| join(dir, "Cargo.lock"));
        let lock = locks.find(|path| project.tree.has(path))?;
        Some((lock, "^(checksum|source) = "))
    }

    fn builds_in(&self, line: &str) -> Option<&'static str> {
        line.contains(EMPTY).then_some("target")
    }

    fn levels(&self, project: &Project<'_>) -> Vec<Vec<Commands>> {
        let install = "cargo fetch && { cargo test --no-run || true; }";
        vec![vec![vec![shell(&format!("{EMPTY}; cd ./{} && {install}", quoted(project.dir)))]]]
    }
}
