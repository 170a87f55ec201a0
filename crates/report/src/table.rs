//! A titled table of figures that the caller has already put into words.

use ctxlab_stats::{Gradings, Verdict};
use serde::{Deserialize, Serialize};

use crate::format;

/// A table for the report, such as tool calls or cost per arm. Columns of numbers align right.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TextTable {
    /// Its heading.
    pub title: String,
    /// How to read it, in a sentence; may be empty.
    pub note: String,
    /// The names of its columns.
    pub header: Vec<String>,
    /// Its rows; the first cell names the row.
    pub rows: Vec<Vec<String>>,
}

impl TextTable {
    /// A table without rows. One that stays so is not shown.
    pub fn new(
        title: impl Into<String>,
        header: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let header = header.into_iter().map(Into::into).collect();
        Self { title: title.into(), note: String::new(), header, rows: Vec::new() }
    }

    /// How far each two gradings of the same runs agree.
    pub fn agreement(gradings: &Gradings) -> Self {
        let header = ["Gradings", "Runs", "Same score", "Mean gap", "κ", "Weighted κ"];
        let mut table = Self::new("Agreement between gradings", header)
            .note("Cohen's κ is 1 for full agreement and 0 for chance; the weights are quadratic.");
        for pair in &gradings.pairs {
            table.push([
                format!("{} and {}", pair.first, pair.second),
                format::whole(pair.agreement.runs as f64),
                format!("{:.0}%", pair.agreement.exact * 100.0),
                format::score(pair.agreement.mean_absolute_difference),
                format::or_absent(pair.agreement.kappa, format::score),
                format::or_absent(pair.agreement.kappa_quadratic, format::score),
            ]);
        }
        table
    }

    /// What each arm spends, as multiples of what its baseline spends.
    pub fn ratios(verdict: &Verdict) -> Self {
        crate::cost::ratio_table(verdict)
    }

    /// What each section does, in a verdict on parts.
    pub fn parts(verdict: &Verdict) -> Self {
        crate::summary::part_table(verdict)
    }

    /// Says how to read the table.
    #[must_use]
    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    /// Adds a row.
    pub fn push(&mut self, row: impl IntoIterator<Item = impl Into<String>>) {
        self.rows.push(row.into_iter().map(Into::into).collect());
    }

    /// Adds a column, unless none of its cells has a value.
    pub(crate) fn push_column(&mut self, name: &str, cells: impl Iterator<Item = Option<String>>) {
        let cells: Vec<_> = cells.collect();
        if cells.iter().any(Option::is_some) {
            self.header.push(name.to_owned());
            self.rows.resize(cells.len(), Vec::new());
            for (row, cell) in self.rows.iter_mut().zip(cells) {
                row.push(format::or_absent(cell, |cell| cell));
            }
        }
    }

    /// For each column, whether it holds words rather than numbers.
    pub(crate) fn wordy_columns(&self) -> Vec<bool> {
        let is_wordy = |cell: &String| cell.starts_with(|c: char| c.is_alphabetic() || c == '`');
        let wordy = |column| self.rows.iter().filter_map(|row| row.get(column)).any(is_wordy);
        (0..self.header.len()).map(|column| column == 0 || wordy(column)).collect()
    }
}
