//! Building facts from small repositories, and checking them after edits.

mod checking;
mod claims;
mod never_fresh;
mod reading;

use std::fs;
use std::path::PathBuf;

use ctxlab_provenance::{Config, Facts, Result};

struct Repo(tempfile::TempDir);

impl Repo {
    fn new(files: &[(&str, &str)]) -> Self {
        let repo = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            repo.write(name, text);
        }
        repo
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        self.write(to, "");
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn build(&self) -> Result<Facts> {
        let file = self.path("facts.toml");
        Facts::build(&if file.exists() {
            Config::load(&file)?
        } else {
            Config::new([self.0.path()])
        })
    }
}

fn entity(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "apiVersion: backstage.io/v1alpha1\nkind: {kind}\nmetadata:\n  name: {name}\nspec:\n  {spec}\n"
    )
}
