//! Where an experiment's files lie, and how its JSON documents are read and written.

use std::fs;
use std::path::{Path, PathBuf};

use ctxlab_words::Setting;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result, bail, ensure};

/// Holds the folders of experiments that were given none.
pub const DEFAULT_ROOT: &str = "ctxlab-out";

/// The size limit for a document. A plan of 100,000 tasks is far smaller.
const LARGEST_DOCUMENT: u64 = 1 << 30;

/// An experiment's folder.
#[derive(Clone, Debug)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Makes the folder, unless writing there would replace files that ctxlab did not write.
    pub(crate) fn create(&self) -> Result<()> {
        let is_ours = read_document::<Value>(&self.plan(), u32::MAX)
            .is_ok_and(|plan| plan["registered"].is_object());
        let written = [
            self.plan(),
            self.runs(),
            self.grades(),
            self.scores(),
            self.verdict(),
            self.report(),
            self.packets(),
            self.receipts(),
        ];
        if let Some(path) = written.iter().find(|path| has_content(path)).filter(|_| !is_ours) {
            bail!(
                format!(
                    "`{}` exists, and the folder has no plan of ctxlab's that it could belong to",
                    path.display()
                ),
                "choose a new folder",
                Setting::Out
            );
        }
        fs::create_dir_all(&self.0).map_err(|cause| {
            let problem = format!("cannot create `{}`: {cause}", self.0.display());
            Error::new(problem, "choose another folder").about(Setting::Out)
        })?;
        // Git is told to ignore the default folder, which also keeps results out of a work tree's
        // corpus.
        let ignore = Path::new(DEFAULT_ROOT).join(".gitignore");
        if self.0.starts_with(DEFAULT_ROOT) && !ignore.exists() {
            ctxlab_io::write_atomic(&ignore, b"*\n")?;
        }
        Ok(())
    }

    pub(crate) fn require_verdict(&self) -> Result<()> {
        ensure!(
            self.verdict().is_file(),
            format!("`{}` holds no verdict.json", self.0.display()),
            "finish the experiment by running it again"
        );
        Ok(())
    }

    pub(crate) fn has_runs(&self) -> bool {
        has_content(&self.runs())
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn plan(&self) -> PathBuf {
        self.0.join("plan.json")
    }

    pub(crate) fn packets(&self) -> PathBuf {
        self.0.join("packets")
    }

    pub(crate) fn runs(&self) -> PathBuf {
        self.0.join("runs.jsonl")
    }

    pub(crate) fn grades(&self) -> PathBuf {
        self.0.join("grades.jsonl")
    }

    pub(crate) fn scores(&self) -> PathBuf {
        self.0.join("scores.csv")
    }

    pub(crate) fn verdict(&self) -> PathBuf {
        self.0.join("verdict.json")
    }

    pub(crate) fn receipts(&self) -> PathBuf {
        self.0.join("receipts.json")
    }

    pub(crate) fn report(&self) -> PathBuf {
        self.0.join("report.html")
    }
}

fn has_content(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.len() > 0)
}

pub(crate) fn write_document(path: &Path, document: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(document)? + "\n";
    Ok(ctxlab_io::write_atomic(path, text.as_bytes())?)
}

/// Reads a JSON document whose `version` is at most `newest`.
pub(crate) fn read_document<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    let text = ctxlab_io::read_text(path, LARGEST_DOCUMENT)?;
    let damaged = |error: serde_json::Error| {
        Error::new(
            format!("{}:{}: {error}", path.display(), error.line()),
            "the file is damaged; restore it, or run the experiment \
             into a new folder",
        )
    };
    let stored = serde_json::from_str::<Value>(&text).map_err(damaged)?["version"].as_u64();
    match stored {
        Some(version) if version <= newest.into() => serde_json::from_str(&text).map_err(damaged),
        Some(version) => bail!(
            format!(
                "{}: format version {version} is newer than this ctxlab reads ({newest})",
                path.display()
            ),
            "upgrade ctxlab"
        ),
        None => bail!(
            format!("{}: no format version, so ctxlab did not write it", path.display()),
            "choose another folder"
        ),
    }
}

pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(Error::file("find", path))
}
