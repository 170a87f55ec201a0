//! `search`: grep over the corpus.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::fmt::Write as _;
use std::sync::Mutex;

use ctxlab_corpus::{Corpus, File};
use ctxlab_io::lock;
use ctxlab_runner::{ToolError, ToolOutput, Workspace, text};
use rayon::prelude::*;
use regex::{Regex, RegexBuilder};
use serde_json::{Value, json};

use super::{Builtin, ROOM, Scope};

const FILES_SHOWN: usize = 40;
const LINES_SHOWN: usize = 20;
const LINE_BYTES: usize = 120;
const MAX_PATTERN_BYTES: usize = 1000;
/// The arms of one task often search for the same things.
const REMEMBERED: usize = 64;

type Recent = Mutex<VecDeque<(blake3::Hash, ToolOutput)>>;

pub(super) fn tool() -> Builtin {
    let about = "Find the lines that match a regular expression, ignoring case, in all files \
        or those under path.";
    let definition =
        super::define("search", about, &[("pattern", "string"), ("path", "string")], 1);
    let recent = Recent::default();
    Builtin {
        definition,
        call: Box::new(move |arguments, workspace| call(arguments, workspace, &recent)),
        ask: |path, word| json!({ "pattern": word, "path": path }),
        shows: |output, path| output.offered == [path],
    }
}

fn call(
    arguments: &Value,
    workspace: &Workspace,
    recent: &Recent,
) -> Result<ToolOutput, ToolError> {
    let pattern = super::text(arguments, &["pattern", "query", "regex"])?;
    let (path, corpus) = (super::path(arguments)?, workspace.corpus());
    let key = ctxlab_runner::hash([pattern, &path, &corpus.hash()]);
    if let Some((_, output)) = lock(recent).iter().find(|(known, _)| *known == key) {
        return Ok(output.clone());
    }
    let output = search(&compile(pattern)?, &Scope::new(&path, corpus)?.files(corpus), corpus)?;
    let mut recent = lock(recent);
    recent.truncate(REMEMBERED - 1);
    recent.push_front((key, output.clone()));
    Ok(output)
}

/// A pattern that is no regular expression, such as `open(`, is taken literally.
fn compile(pattern: &str) -> Result<Regex, ToolError> {
    if pattern.is_empty() || pattern.len() > MAX_PATTERN_BYTES {
        return Err(ToolError::Usage(format!("a pattern has 1 to {MAX_PATTERN_BYTES} bytes")));
    }
    let build = |pattern: &str| {
        RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).crlf(true).build()
    };
    let compiled = build(pattern).or_else(|_| build(&regex::escape(pattern)));
    compiled.map_err(|error| ToolError::Usage(error.to_string()))
}

/// The offset of the first match in each matching line.
fn matches<'a>(pattern: &'a Regex, content: &'a str) -> impl Iterator<Item = usize> + 'a {
    let mut from = 0;
    std::iter::from_fn(move || {
        let at = (from < content.len()).then(|| pattern.find_at(content, from))??.start();
        from = content[at..].find('\n').map_or(content.len(), |end| at + end + 1);
        Some(at)
    })
}

fn search(pattern: &Regex, files: &[&File], corpus: &Corpus) -> Result<ToolOutput, ToolError> {
    let read = |file: &File| corpus.read(file).map_err(|error| ToolError::broken(&error));
    let count = |file: &&File| Ok(matches(pattern, &read(file)?).count());
    let counts: Result<Vec<_>, ToolError> = files.par_iter().with_min_len(64).map(count).collect();
    let mut hits: Vec<_> = files.iter().zip(counts?).filter(|(_, lines)| *lines > 0).collect();
    hits.sort_by_key(|(_, lines)| Reverse(*lines));
    // Repositories take turns, so that a cut cannot hide one behind a wordier one.
    let mut turns = HashMap::new();
    let mut turn = |file: &File| *turns.entry(file.repo()).and_modify(|n| *n += 1).or_insert(0);
    let mut hits: Vec<_> = hits.into_iter().map(|hit| (turn(hit.0), hit)).collect();
    hits.sort_by_key(|(turn, _)| *turn);

    let mut output = ToolOutput::new(format!("{} of {} files match.\n", hits.len(), files.len()));
    let lines_each = (LINES_SHOWN / hits.len().max(1)).max(1);
    for (shown, (_, (file, lines))) in hits.iter().enumerate() {
        if shown == FILES_SHOWN || output.text.len() > ROOM {
            let _ = write!(output.text, "[cut: {shown} of {} files shown]", hits.len());
            break;
        }
        let quoted = if shown < LINES_SHOWN { lines_each.min(*lines) } else { 0 };
        let _ = writeln!(output.text, "{} ({quoted} of {lines} lines)", file.path());
        output.offered.push(file.path().to_owned());
        let content = read(file)?;
        for at in matches(pattern, &content).take(quoted) {
            let number = content[..at].matches('\n').count() + 1;
            let _ = writeln!(output.text, "  {number}: {}", around(&content, at));
        }
    }
    Ok(output)
}

/// The line that holds offset `at`; of a long line, the part from just before `at`.
fn around(content: &str, at: usize) -> String {
    let start = content[..at].rfind('\n').map_or(0, |end| end + 1);
    let from = start.max(content.floor_char_boundary(at.saturating_sub(LINE_BYTES * 2 / 3)));
    let line = text::excerpt(content[from..].lines().next().unwrap_or(""), LINE_BYTES);
    if from > start { format!("…{line}") } else { line }
}
