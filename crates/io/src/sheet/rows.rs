//! Streaming the rows, each with the line it starts on.

use csv::StringRecord;

use super::number::{self, Evidence, Refusal};
use super::{Sheet, clean, reader};
use crate::text::line_ends;
use crate::{Error, Result};

/// The iterator of [`Sheet::rows`].
pub(super) struct Rows<'a> {
    sheet: &'a Sheet<'a>,
    reader: csv::Reader<&'a [u8]>,
    record: StringRecord,
    /// Where the last record's content ended, and on which line.
    offset: usize,
    line: usize,
    first_width: Option<usize>,
}

/// One row of a [`Sheet`].
#[derive(Clone, Debug)]
pub struct Row<'a> {
    sheet: &'a Sheet<'a>,
    record: StringRecord,
    line: usize,
}

impl<'a> Rows<'a> {
    pub(super) fn new(sheet: &'a Sheet<'a>) -> Self {
        let reader = reader(sheet.body, sheet.header.delimiter);
        let line = sheet.header.line + 1;
        Self { sheet, reader, record: StringRecord::new(), offset: 0, line, first_width: None }
    }

    /// Moves past the record just read, and returns its first line and its source. The CSV
    /// parser's own count misses blank lines and lone CRs.
    fn advance(&mut self) -> (usize, &'a [u8]) {
        let span = &self.sheet.body.as_bytes()[self.offset..self.reader.position().byte() as usize];
        let is_content = |byte: &u8| !matches!(byte, b'\r' | b'\n');
        let start = span.iter().position(is_content).unwrap_or(0);
        let end = span.iter().rposition(is_content).map_or(0, |last| last + 1);
        let first = self.line + if span[..start] == *b"\n" { 1 } else { line_ends(&span[..start]) };
        self.offset += end;
        self.line = first + line_ends(&span[start..end]);
        (first, &span[start..end])
    }

    fn is_filler(&self) -> bool {
        let names = &self.sheet.header.names;
        let cells = || self.record.iter().map(clean);
        let is_comment = || {
            let is_markup = |cell: &str| cell.starts_with('#') || cell == "```";
            names.len() > 1 && self.record.len() == 1 && cells().all(is_markup)
        };
        cells().all(str::is_empty) || is_comment() || cells().take(names.len()).eq(names)
    }

    /// Cells beyond the header mean that one was split, and every later one has shifted.
    fn has_spilled(&mut self) -> bool {
        let (record, header) = (&self.record, &self.sheet.header);
        let usual = *self.first_width.get_or_insert(record.len());
        if record.len() <= header.names.len() {
            return false;
        }
        // An unquoted `0,5` can also push an empty last cell over the edge.
        let is_digits = |cell: &str| !cell.is_empty() && cell.bytes().all(|b| b.is_ascii_digit());
        let may_be_split = header.delimiter == b','
            && record.len() != usual
            && record.iter().zip(record.iter().skip(1)).any(|(a, b)| is_digits(a) && is_digits(b));
        may_be_split || record.iter().skip(header.names.len()).any(|cell| !clean(cell).is_empty())
    }
}

impl<'a> Iterator for Rows<'a> {
    type Item = Result<Row<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let sheet = self.sheet;
        loop {
            // Reading valid UTF-8 from memory, with rows of any width, cannot fail.
            if !self.reader.read_record(&mut self.record).ok()? {
                return None;
            }
            let (line, source) = self.advance();
            let may_have_run_on =
                self.line > line || sheet.body[self.offset..].trim_start().is_empty();
            if may_have_run_on && !quotes_close(source, sheet.header.delimiter) {
                let hint = "close the quote, and write a quote inside a cell as \"\"";
                return Some(Err(Error::invalid(&sheet.name, line, "a quote is not closed", hint)));
            }
            if self.is_filler() {
                continue;
            }
            if self.has_spilled() {
                let (cells, columns) = (self.record.len(), sheet.header.names.len());
                let problem = format!("the row has {cells} cells, but the header names {columns}");
                let mark = char::from(sheet.header.delimiter).escape_default();
                let hint =
                    format!("put cells that contain `{mark}` in quotes, or name every column");
                return Some(Err(Error::invalid(&sheet.name, line, problem, hint)));
            }
            return Some(Ok(Row { sheet, record: self.record.clone(), line }));
        }
    }
}

/// Whether each quoted cell ends where a cell ends. The CSV parser never complains: it lets a
/// stray quote swallow the rows below.
fn quotes_close(record: &[u8], delimiter: u8) -> bool {
    let mut bytes = record.iter().copied().peekable();
    let mut at_cell_start = true;
    while let Some(byte) = bytes.next() {
        if at_cell_start && byte == b'"' {
            loop {
                match bytes.next() {
                    None => return false,
                    Some(b'"') if bytes.next_if_eq(&b'"').is_none() => break,
                    Some(_) => {}
                }
            }
            while bytes.next_if_eq(&b' ').is_some() {}
            if bytes.peek().is_some_and(|&next| next != delimiter) {
                return false;
            }
        }
        at_cell_start = byte == delimiter;
    }
    true
}

impl Row<'_> {
    /// The line the row starts on, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The cell without surrounding space; empty if the row ends before it.
    pub fn get(&self, column: usize) -> &str {
        self.record.get(column).map_or("", clean)
    }

    /// The cell as a finite number, or `None` if it is empty, `NA`, `N/A`, `NaN`, `null`, `None`
    /// or a dash. Decimal commas and grouped thousands are read. A cell such as `1,234` follows the
    /// sheet's other numbers, and is an error if they do not settle it.
    pub fn number(&self, column: usize) -> Result<Option<f64>> {
        let (sheet, cell) = (self.sheet, self.get(column));
        let evidence = || match sheet.marks.get(column) {
            Some(known) => *known.get_or_init(|| Evidence::gather(sheet, column)),
            None => Evidence::Nothing,
        };
        number::read(cell, evidence).map_err(|refusal| {
            let (problem, hint) = match refusal {
                Refusal::Ambiguous => (
                    "could be a decimal or a number of thousands",
                    "use one decimal mark throughout, and no thousands separators",
                ),
                Refusal::NotANumber => {
                    ("is not a number", "write a plain number such as 0.5, or leave the cell empty")
                }
            };
            let name = sheet.header.names.get(column).map_or("", String::as_str);
            let cell: String = cell.chars().take(60).collect();
            self.error(format!("`{cell}` in column `{name}` {problem}"), hint)
        })
    }

    /// An error that points at this row.
    pub fn error(&self, problem: impl Into<String>, hint: impl Into<String>) -> Error {
        Error::invalid(&self.sheet.name, self.line, problem, hint)
    }
}
