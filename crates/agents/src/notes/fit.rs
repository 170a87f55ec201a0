//! Whether notes fit a task's commit, which is older than they are.

use std::collections::BTreeSet;

use ctxlab_runner::Error;
use ctxlab_sandbox::Template;

use super::markdown::mentions;
use super::paths::{folder, is_agent_file, join};
use super::{Notes, Tree};

/// Notes are stale at a commit that lacks more than one in this many of the things that they name. Long
/// notes name some that few tasks need.
const TOLERATED: usize = 5;

/// The words that come before a script's name, and the files at the root that define such scripts.
const RUNNERS: [&str; 7] = ["just", "make", "pnpm", "poe", "run", "task", "yarn"];
const MANIFESTS: [&str; 6] =
    ["Justfile", "Makefile", "Taskfile.yml", "justfile", "package.json", "pyproject.toml"];

/// The paths and scripts that notes name, and that exist where the notes do.
#[derive(Clone, Debug, Default)]
pub struct Reliance {
    paths: BTreeSet<String>,
    scripts: BTreeSet<String>,
}

impl Reliance {
    /// Adds what the agent is told of `source` as it starts. Pages do not count, since every task gets them.
    pub fn add(&mut self, notes: &Notes, source: &Template) -> Result<(), Error> {
        let mut named = Self::default();
        for part in &notes.at_start {
            let places = |word| [folder(&part.source), ""].map(|folder| join(folder, word));
            named.paths.extend(mentions(&part.text).flat_map(places).flatten());
            let words: Vec<&str> = part.text.split([' ', '`', '\n']).collect();
            let calls =
                words.windows(2).filter(|pair| RUNNERS.contains(&pair[0]) && !pair[1].is_empty());
            named.scripts.extend(calls.map(|pair| pair[1].to_owned()));
        }
        named.paths.retain(|path| {
            !is_agent_file(path) && !notes.pages.contains_key(path) && !notes.sources.contains(path)
        });
        let absent = named.lacking_in(source)?;
        self.paths.extend(&named.paths - &absent.paths);
        self.scripts.extend(&named.scripts - &absent.scripts);
        Ok(())
    }

    /// Whether the notes name nothing that a commit could lack.
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.scripts.is_empty()
    }

    /// What `task` lacks, if that makes the notes stale there; otherwise nothing.
    pub fn stale_in(&self, task: &Template) -> Result<Vec<String>, Error> {
        let Self { paths, scripts } = self.lacking_in(task)?;
        let lacking: Vec<_> = paths.into_iter().chain(scripts).collect();
        let is_stale = lacking.len() * TOLERATED > self.paths.len() + self.scripts.len();
        Ok(if is_stale { lacking } else { Vec::new() })
    }

    fn lacking_in(&self, files: &Template) -> Result<Self, Error> {
        let read = |path: &str| Ok(files.read(path)?);
        let tree = Tree { paths: files.paths().map(Into::into).collect(), read: &read };
        let mut lacking = self.clone();
        lacking
            .paths
            .retain(|path| !tree.paths.contains(path) && tree.below(path).next().is_none());
        for manifest in MANIFESTS.iter().filter(|_| !self.scripts.is_empty()) {
            let text = String::from_utf8_lossy(&read(manifest)?.unwrap_or_default()).into_owned();
            lacking.scripts.retain(|name| !text.lines().any(|line| defines(line, name)));
        }
        Ok(lacking)
    }
}

/// Whether `line` is the key, the target or the table of this name.
fn defines(line: &str, name: &str) -> bool {
    let is_key = |text: &str| {
        text.trim_start()
            .strip_prefix(name)
            .is_some_and(|rest| rest.trim_start().starts_with([':', '=']))
    };
    is_key(line)
        || line.contains(&format!("\"{name}\":"))
        || line.trim_end().ends_with(&format!(".{name}]"))
}
