//! CSV as people save it.

mod header;
mod number;
mod rows;
mod writer;

use std::sync::OnceLock;

pub use rows::Row;
pub use writer::SheetWriter;

use crate::Result;
use header::Header;

/// A table in CSV text, found below any title and split by commas, semicolons, tabs or bars.
#[derive(Debug)]
pub struct Sheet<'a> {
    name: String,
    header: Header,
    /// The text below the header.
    body: &'a str,
    /// For each column, what the sheet shows of its decimal mark; looked up only on need.
    marks: Vec<OnceLock<number::Evidence>>,
}

impl<'a> Sheet<'a> {
    /// Finds the header: the first line with a column for each list of aliases in `required`.
    /// `name` is what errors call the file.
    pub fn parse(name: &str, text: &'a str, required: &[&[&str]]) -> Result<Self> {
        // Old DOS tools end a file with Ctrl-Z.
        let text = text.trim_start_matches('\u{FEFF}').trim_end_matches('\x1A');
        let (header, body) = header::find(name, text, required)?;
        let marks = vec![OnceLock::new(); header.names.len()];
        Ok(Self { name: name.to_owned(), header, body, marks })
    }

    /// The column of the first alias that the header has. Letter case, spaces, `_`, `-` and `.`
    /// are ignored, so `task_id` finds `Task ID`.
    pub fn column(&self, aliases: &[&str]) -> Option<usize> {
        self.header.column(aliases)
    }

    /// The columns' names as written.
    pub fn headers(&self) -> &[String] {
        &self.header.names
    }

    /// The header's line, counted from 1.
    pub fn header_line(&self) -> usize {
        self.header.line
    }

    /// The rows below the header. Blank rows, `#` comments and repeats of the header are skipped.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row<'_>>> {
        rows::Rows::new(self)
    }
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes())
}

/// A cell without its padding, or the guard that [`SheetWriter`] puts before a formula.
fn clean(cell: &str) -> &str {
    if let [first, .., last] | [first @ last] = cell.as_bytes()
        && first.is_ascii_alphanumeric()
        && last.is_ascii_graphic()
    {
        return cell;
    }
    let mut text =
        cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{FEFF}' | '\u{200B}'));
    if cell.starts_with(' ') {
        // In `"a", "b"` the space hides the second pair of quotes from the CSV parser.
        text = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text);
    }
    text.strip_prefix('\'').filter(|rest| writer::is_formula(rest)).unwrap_or(text)
}
