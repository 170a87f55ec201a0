//! Cargo.

use super::{Commands, Manager, Project, quoted, shell};
use crate::tree::{ancestors, join};

/// Empties the repository's own code in set-up's checkout, so that only dependencies are compiled.
/// That is faster, and leaves nothing of one commit's code for the checkouts of others. What
/// dependencies have generated in an inherited build is theirs, and stays whole.
const EMPTY: &str = r#"find . -path ./target -prune -o -name '*.rs' -type f -not -path '*/vendor/*' -print | while read -r file; do echo '#![allow(warnings, missing_docs, unused)] fn main() {}' > "$file"; done"#;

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

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::EMPTY;

    #[test]
    fn only_the_repositorys_own_code_is_emptied() {
        let root = tempfile::tempdir().unwrap();
        let files =
            ["src/lib.rs", "src/target/x.rs", "vendor/a/lib.rs", "target/debug/build/out/a.rs"];
        for file in files.map(|file| root.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "whole").unwrap();
        }
        let status = Command::new("sh").args(["-c", EMPTY]).current_dir(&root).status().unwrap();
        assert!(status.success());
        let is_whole = |file| fs::read(root.path().join(file)).unwrap() == b"whole";
        assert_eq!(files.map(is_whole), [false, false, true, true]);
    }
}
