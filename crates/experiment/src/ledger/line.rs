//! A line of `grades.jsonl`.

use std::path::Path;

use ctxlab_grader::{Grade, GradeOptions, Judgement, Repair, Trajectory};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Cell, CellId};
use crate::checks::CheckSpec;
use crate::error::{Result, ensure};
use crate::folder::Folder;
use crate::limits::Bill;

const VERSION: u32 = 1;

/// Who graded, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    Mechanical,
    Rubric,
    Pairwise,
    Sheet,
    Check,
}

/// What all lines of one grading share.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Grader {
    pub(crate) kind: Kind,
    /// The grading's name without its pass.
    pub(crate) name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<String>,
    /// A hash of the rules, or of the judge's weights and settings.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) fingerprint: String,
}

impl Grader {
    /// The grading by code under `options`.
    pub(crate) fn mechanical(name: &str, options: &GradeOptions) -> Result<Self> {
        let fingerprint = blake3::hash(&serde_json::to_vec(options)?).to_hex()[..16].to_owned();
        Ok(Self { kind: Kind::Mechanical, name: name.to_owned(), model: None, fingerprint })
    }
}

/// One line of the log. Of the lines for one grading and run, the last stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Line {
    version: u32,
    /// The release that made the grade.
    #[serde(default)]
    ctxlab: String,
    pub(crate) grading: String,
    pub(crate) grader: Grader,
    task: String,
    arm: String,
    replicate: u32,
    /// What was graded: see [`Cell::stamp`](super::Cell::stamp).
    pub(crate) stamp: String,
    /// In a pairwise grading, the stamp of the other run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) against: Option<String>,
    /// `None` if the grader gave none.
    pub(crate) score: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) grade: Option<Grade>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trajectory: Option<Trajectory>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) judgement: Option<Judgement>,
    /// The optional request fields that the judge's server had refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) dropped: Vec<String>,
    /// What the judge has spent since the line before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) spent: Option<Bill>,
    /// What the task's tests said. Broken tests leave the line without a score.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repair: Option<Box<Repair>>,
    /// The check that this line adds to the folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) check: Option<Box<CheckSpec>>,
}

impl Line {
    pub(crate) fn new(grading: &str, grader: &Grader, cell: &Cell, score: Option<f64>) -> Self {
        Self {
            version: VERSION,
            ctxlab: env!("CARGO_PKG_VERSION").to_owned(),
            grading: grading.to_owned(),
            grader: grader.clone(),
            task: cell.task.id.clone(),
            arm: cell.arm.to_owned(),
            replicate: cell.replicate,
            stamp: cell.stamp.clone(),
            against: None,
            score,
            grade: None,
            trajectory: None,
            judgement: None,
            dropped: Vec::new(),
            spent: None,
            repair: None,
            check: None,
        }
    }

    pub(super) fn cell(&self) -> CellId {
        (self.task.clone(), self.arm.clone(), self.replicate)
    }

    /// Streams the log, which need not exist yet.
    pub(crate) fn all(folder: &Folder) -> Result<impl Iterator<Item = Result<Self>> + use<>> {
        let path = folder.grades();
        let lines = path.exists().then(|| readable_lines::<Stored>(&path)).transpose()?;
        let check = move |line: Result<(usize, Stored)>| {
            let (number, Stored { version, line }) = line?;
            ensure!(
                version <= VERSION,
                format!("{}:{number}: the grade's version is newer than {VERSION}", path.display()),
                "upgrade ctxlab"
            );
            Ok(line.filter(|line| line.score.is_none_or(|score| (0.0..=1.0).contains(&score))))
        };
        Ok(lines.into_iter().flatten().filter_map(move |line| check(line).transpose()))
    }
}

/// A line of any version, which need not be a [`Line`].
#[derive(Deserialize)]
#[serde(try_from = "Box<RawValue>")]
struct Stored {
    version: u32,
    line: Option<Line>,
}

impl TryFrom<Box<RawValue>> for Stored {
    type Error = serde_json::Error;

    fn try_from(json: Box<RawValue>) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        Ok(match serde_json::from_str::<Line>(json.get()) {
            Ok(line) => Self { version: line.version, line: Some(line) },
            Err(_) => {
                Self { version: serde_json::from_str::<Versioned>(json.get())?.version, line: None }
            }
        })
    }
}

/// A log's lines with their line numbers. A damaged line is skipped, and its run or grade is made
/// again.
pub(crate) fn readable_lines<T: DeserializeOwned + Send>(
    path: &Path,
) -> Result<impl Iterator<Item = Result<(usize, T)>> + use<T>> {
    let lines = ctxlab_io::read_lines(path)?.filter(|line| match line {
        Err(error @ ctxlab_io::Error::Invalid { .. }) => {
            tracing::warn!("skipped: {}", error.problem());
            false
        }
        _ => true,
    });
    Ok(lines.map(|line| Ok(line?)))
}
