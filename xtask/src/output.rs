//! What a command prints and how it exits: data on stdout, messages on stderr.
//!
//! Text from agents, servers, tasks and file names passes through here, and is made [`harmless`].

use std::fmt::{Display, Write as _};
use std::io::{self, Write as _};
use std::process::ExitCode;

use anyhow::Context as _;
use ctxlab_experiment::ErrorKind;
use ctxlab_io::secrets;
use ctxlab_stats::Guard;
use serde::Serialize;

use crate::error::explain;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Done = 0,
    /// A check that the user asked for failed.
    CheckFailed = 1,
    BadInput = 2,
    /// Stopped by Ctrl-C: 128 + SIGINT, as shells expect.
    Interrupted = 130,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

/// The user's choice between text and JSON.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Output {
    json: bool,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        Self { json }
    }

    pub(crate) fn is_json(self) -> bool {
        self.json
    }

    /// Prints a command's one result: `document` under `--json`, else `text()`.
    pub(crate) fn result(
        self,
        document: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> anyhow::Result<()> {
        if self.json {
            stdout(secrets::remove(&(serde_json::to_string_pretty(document)? + "\n")).as_bytes())
        } else {
            stdout(harmless(&text()).as_bytes())
        }
    }

    /// Reports an error, and says how to exit.
    pub(crate) fn fail(self, error: &anyhow::Error) -> Status {
        let kind = error.downcast_ref().map(ctxlab_experiment::Error::kind);
        if let Some(ErrorKind::Interrupted(folder)) = kind {
            note(error);
            let document = serde_json::json!({ "interrupted": true, "folder": folder });
            let _ = self.result(&document, String::new);
            return Status::Interrupted;
        }
        let (problem, hint) = explain(error);
        note(format_args!("error: {problem}"));
        if let Some(hint) = &hint {
            note(format_args!("hint: {hint}"));
        }
        let finding = match kind {
            Some(ErrorKind::Guard(finding)) => Some(finding),
            _ => None,
        };
        let document =
            serde_json::json!({ "error": problem, "hint": hint, "guards": finding.as_slice() });
        // The error is on stderr already, so a stdout that cannot be written loses nothing.
        let _ = self.result(&document, String::new);
        match finding.map(|finding| finding.name) {
            // A packet that fails its check exits as it does under `pack`.
            Some(Guard::PacketIncomplete | Guard::PacketEmpty) => Status::CheckFailed,
            _ => Status::BadInput,
        }
    }
}

/// Writes to stdout. It is not an error if the reader has closed the pipe, as `head` does.
pub(crate) fn stdout(bytes: &[u8]) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to stdout"),
    }
}

/// Prints a line on stderr.
pub(crate) fn note(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", harmless(&message.to_string()));
}

/// Stderr for the log, which writes each event whole.
pub(crate) struct Log;

impl io::Write for Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(harmless(&String::from_utf8_lossy(event)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `text` without secrets, and with each character that would steer a terminal, or reorder its line,
/// written as an escape such as `\u001b`. Line ends and tabs stay. JSON and TOML read these escapes as
/// the same text.
fn harmless(text: &str) -> String {
    let text = secrets::remove(text);
    let steers = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut shown = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        if steers(c) && !text[at..].starts_with("\r\n") {
            let _ = write!(shown, "\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Prints each of `warnings` on stderr.
pub(crate) fn warn(warnings: impl IntoIterator<Item = impl Display>) {
    for warning in warnings {
        note(format_args!("warning: {warning}"));
    }
}

/// A figure for a table; one that does not exist is a dash, never 0.
pub(crate) fn figure(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| format!("{value:.2}"))
}

/// Aligns rows into columns two spaces apart: the first to the left, the rest to the right.
pub(crate) fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
            let _ = match column {
                0 => write!(line, "{cell:<width$}"),
                _ => write!(line, "  {cell:>width$}"),
            };
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}
