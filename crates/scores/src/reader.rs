//! The crate's main types.

use std::path::PathBuf;

use ctxlab_stats::Table;

use crate::results::Results;
use crate::source::{self, Source};
use crate::{Error, Result, sheet};

/// Says which results to read, and how.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reader {
    paths: Vec<(Option<String>, PathBuf)>,
    scale: Option<[f64; 2]>,
    pair_by_id: bool,
    layout: sheet::Layout,
}

impl Reader {
    /// A reader with no paths yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file or folder, whose arms are named after their models, providers or files.
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.paths.push((None, path.into()));
        self
    }

    /// Adds a file or folder as the arm `name`. Paths with one name are pooled as replicates.
    pub fn named(mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.paths.push((Some(name.into()), path.into()));
        self
    }

    /// States the lowest and highest score possible.
    pub fn scale(self, scale: impl Into<Option<[f64; 2]>>) -> Self {
        Self { scale: scale.into(), ..self }
    }

    /// Takes equal ids for the same task, even where the files word it differently.
    pub fn pair_by_id(self, pair_by_id: bool) -> Self {
        Self { pair_by_id, ..self }
    }

    /// Says that a CSV table has the column `role`, such as `arm`, under another `name`.
    pub fn column(mut self, role: impl Into<String>, name: impl Into<String>) -> Self {
        self.layout.columns.push((role.into(), name.into()));
        self
    }

    /// Keeps only the rows of a CSV table that have `value` in the column `name`. Several values for
    /// one column are alternatives.
    pub fn only(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.layout.only.entry(name.into()).or_default().push(value.into());
        self
    }

    /// Reads every path, pairs the tasks and names the arms.
    pub fn read(&self) -> Result<Scores> {
        let scores = |content| Ok(Scores { content, scale: self.scale });
        let mut parts = Vec::new();
        for (argument, (name, path)) in self.paths.iter().enumerate() {
            match source::open(path)? {
                Source::Sheet { name: file, text } if self.paths.len() == 1 && name.is_none() => {
                    return scores(Content::Sheet {
                        name: file,
                        text,
                        layout: self.layout.clone(),
                    });
                }
                Source::Sheet { .. } => {
                    let problem = "a CSV table names its own arms, and is read alone";
                    return Err(Error::at(path, problem, "put the rows of all arms in one table"));
                }
                Source::Runs(_) if self.layout != sheet::Layout::default() => {
                    let problem = "only a CSV table has columns to rename or to choose rows by";
                    return Err(Error::at(path, problem, "read these results as they are"));
                }
                Source::Runs(found) => parts.extend(found.into_iter().map(|mut part| {
                    part.given.clone_from(path);
                    part.argument = argument;
                    part.given_name.clone_from(name);
                    part
                })),
            }
        }
        scores(Content::Results(Results::join(parts, self.pair_by_id)?))
    }
}

/// The runs that a [`Reader`] found, with every score that they have.
#[derive(Debug)]
pub struct Scores {
    content: Content,
    scale: Option<[f64; 2]>,
}

#[derive(Debug)]
enum Content {
    Sheet { name: String, text: String, layout: sheet::Layout },
    Results(Results),
}

impl Scores {
    /// The table of the column, scorer, metric or reward called `score`.
    ///
    /// Without a name, a CSV table and promptfoo give their `score`, and Inspect and Harbor give
    /// their only one. If they have several, the error lists them.
    pub fn table(&self, score: Option<&str>) -> Result<Table> {
        match &self.content {
            Content::Sheet { name, text, layout } => {
                sheet::parse(name, text, score, layout, self.scale)
            }
            Content::Results(results) => results.table(score, self.scale),
        }
    }

    /// Sentences on what a reader of the verdict should know, such as why runs have no score.
    pub fn notes(&self) -> &[String] {
        match &self.content {
            Content::Sheet { .. } => &[],
            Content::Results(results) => &results.notes,
        }
    }
}
