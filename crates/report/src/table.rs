//! A titled table of figures that the caller has already put into words.

use serde::{Deserialize, Serialize};

use crate::format;

/// A table for the report, such as tool calls or cost per arm. Columns of numbers align right.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextTable {
    /// Its heading.
    pub title: String,
    /// How to read it, in a sentence; may be empty.
    pub note: String,
    /// The header, then the body. The first cell names a row.
    pub rows: Vec<Vec<String>>,
}

impl TextTable {
    /// A table without rows. One that stays so is not shown.
    pub fn new(
        title: impl Into<String>,
        header: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let header = header.into_iter().map(Into::into).collect();
        Self { title: title.into(), note: String::new(), rows: vec![header] }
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

    /// Whether it has no rows below its header.
    pub fn is_empty(&self) -> bool {
        self.rows.len() < 2
    }

    /// Adds a column, unless none of its cells has a value.
    pub(crate) fn push_column(&mut self, name: &str, cells: impl Iterator<Item = Option<String>>) {
        let cells: Vec<_> = cells.collect();
        if cells.iter().any(Option::is_some) {
            self.rows.resize(cells.len() + 1, Vec::new());
            self.rows[0].push(name.to_owned());
            for (row, cell) in self.rows[1..].iter_mut().zip(cells) {
                row.push(format::or_absent(cell, |cell| cell));
            }
        }
    }

    /// For each column, whether it holds words rather than numbers.
    pub(crate) fn wordy_columns(&self) -> Vec<bool> {
        let is_wordy = |cell: &String| cell.starts_with(|c: char| c.is_alphabetic() || c == '`');
        let wordy =
            |column| self.rows.iter().skip(1).filter_map(|row| row.get(column)).any(is_wordy);
        (0..self.rows.first().map_or(0, Vec::len))
            .map(|column| column == 0 || wordy(column))
            .collect()
    }
}
