//! What to read, and how records join: `facts.toml`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;

/// Where facts come from. With only `repos`, the common layouts are found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The folders to read. With several, a file is called `folder-name/path`.
    pub repos: Vec<PathBuf>,
    /// Globs of files and folders that are not sources.
    pub exclude: Vec<String>,
    /// Whether to find the common layouts as well as the named sources.
    pub discover: bool,
    /// Whether to go on past a source that cannot be parsed.
    pub skip_unreadable: bool,
    /// Fields whose lists mean something else in another order. Other lists are sets.
    pub ordered: Vec<String>,
    /// Named sources. The first rule that matches a file applies.
    pub source: Vec<SourceRule>,
}

/// How to read the files that match a glob.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SourceRule {
    /// The glob.
    pub path: String,
    /// The files' format, where their names do not show it.
    pub format: Option<Format>,
    /// The kind of subject that the records describe. Records join on kind and key.
    pub kind: Option<String>,
    /// In a catalogue, the field that names a record.
    pub key: Option<String>,
    /// In a catalogue, the dotted path to the records.
    pub records: Option<String>,
    /// Fields that name other subjects, each with the kind that it names.
    pub links: BTreeMap<String, String>,
    /// Fields that name files.
    pub cites: Vec<String>,
    /// Fields to call by another name, so that they line up with other sources.
    pub rename: BTreeMap<String, String>,
}

/// A kind of source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// Backstage entity descriptors.
    Backstage,
    /// A catalogue in JSON or JSON Lines.
    Json,
    /// A catalogue in YAML.
    Yaml,
    /// A catalogue in TOML.
    Toml,
    /// A catalogue with a row per record.
    Csv,
    /// A decision record in Markdown or reStructuredText: front matter, MADR or Nygard.
    Decision,
    /// `Cargo.toml`.
    Cargo,
    /// `package.json`.
    Npm,
    /// `CODEOWNERS`, GitHub's or GitLab's.
    Codeowners,
}

/// The name in the config. Fact ids are made from it, so it must never change.
impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            repos: vec![PathBuf::from(".")],
            exclude: Vec::new(),
            discover: true,
            skip_unreadable: false,
            ordered: Vec::new(),
            source: Vec::new(),
        }
    }
}

impl Config {
    /// Finds the common layouts in these folders.
    pub fn new(repos: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { repos: repos.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Reads a `facts.toml`. Its `repos` are relative to its own folder.
    pub fn load(path: &Path) -> Result<Self> {
        let text = ctxlab_io::read_text(path, 1 << 20)?;
        let mut config: Self = ctxlab_io::from_toml(&path.display().to_string(), &text)?;
        for repo in &mut config.repos {
            *repo = path.parent().unwrap_or(Path::new(".")).join(&*repo);
        }
        Ok(config)
    }
}
