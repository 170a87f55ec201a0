//! Reading and writing files of tasks.

mod json;
mod record;
mod sheet;
mod swebench;

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::paths;
use crate::task::Task;
use crate::text::fold;

pub(crate) use json::objects;

/// The newest version of task files. Only a task that needs it is written in it, since a reader of
/// version 1 would run its command without its hidden tests.
const FORMAT: u64 = 2;
/// All of SWE-bench, with its patches, is a third of this.
pub(crate) const MAX_BYTES: u64 = 1 << 30;

/// Reads tasks from TOML (`[[task]]`), JSON, JSON Lines or CSV. Records with the fields of a
/// SWE-bench instance become tasks whose gold is the files that their patch changes.
pub fn load(path: &Path) -> Result<Vec<Task>> {
    parse(&path.display().to_string(), &ctxlab_io::read_text(path, MAX_BYTES)?)
}

/// Like [`load`], but a SWE-bench instance also keeps its patches and the names of its tests. See
/// [`Task::into_repair`].
pub fn import(path: &Path) -> Result<Vec<Task>> {
    read(&path.display().to_string(), &ctxlab_io::read_text(path, MAX_BYTES)?, Instances::Whole)
}

/// How much of a SWE-bench instance is read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Instances {
    GoldOnly,
    Whole,
}

/// Like [`load`], for text in memory. `name` is what errors call it; its extension picks the
/// format, and without a known one the text does.
pub fn parse(name: &str, text: &str) -> Result<Vec<Task>> {
    read(name, text, Instances::GoldOnly)
}

fn read(name: &str, text: &str, instances: Instances) -> Result<Vec<Task>> {
    let text = text.trim_start_matches('\u{feff}');
    let extension = name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    let numbered = match extension.as_str() {
        _ if text.trim().is_empty() => Vec::new(),
        "toml" => from_toml(name, text)?,
        "json" | "jsonl" | "ndjson" => from_json(name, text, instances)?,
        "csv" | "tsv" => sheet::read(name, text, instances)?,
        _ if text.lines().any(|line| line.trim() == "[[task]]") => from_toml(name, text)?,
        _ if text.trim_start().starts_with(['{', '[']) => from_json(name, text, instances)?,
        _ => sheet::read(name, text, instances)?,
    };
    if numbered.is_empty() {
        let hint = "write one with an `id`, a `question` and `gold_files`, or mine some with `ctxlab tasks mine`";
        return Err(ctxlab_io::Error::invalid(name, None, "it holds no tasks", hint).into());
    }
    let mut lines = HashMap::new();
    let mut tasks = Vec::with_capacity(numbered.len());
    for (line, mut task) in numbered {
        tidy(&mut task)
            .map_err(|(problem, hint)| ctxlab_io::Error::invalid(name, line, problem, hint))?;
        if let Some(first) = lines.insert(task.id.clone(), line) {
            return Err(Error::DuplicateTask { name: name.to_owned(), line, first, id: task.id });
        }
        tasks.push(task);
    }
    Ok(tasks)
}

/// The tasks as JSON Lines, each line with the format's version.
pub fn to_json_lines(tasks: &[Task]) -> String {
    #[derive(Serialize)]
    struct Line<'a> {
        #[serde(flatten)]
        task: &'a Task,
        format: u64,
    }
    // A task holds only strings, numbers and lists, which always serialise.
    let lines = tasks.iter().filter_map(|task| {
        let format = if task.has_own_tests() { FORMAT } else { 1 };
        serde_json::to_string(&Line { task, format }).ok()
    });
    lines.map(|line| line + "\n").collect()
}

/// What is wrong with a record, and what to do about it.
type Problem = (String, String);

fn problem(what: impl Into<String>, hint: impl Into<String>) -> Problem {
    (what.into(), hint.into())
}

fn check_format(format: u64) -> Result<(), Problem> {
    if format > FORMAT {
        let what =
            format!("task format {format} is newer than format {FORMAT}, which this version reads");
        return Err(problem(what, "upgrade ctxlab"));
    }
    Ok(())
}

fn from_toml(name: &str, text: &str) -> Result<Vec<(usize, Task)>> {
    #[derive(Deserialize)]
    struct Version {
        #[serde(default)]
        format: u64,
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        #[serde(default, rename = "format")]
        _format: u64,
        #[serde(default, alias = "tasks")]
        task: Vec<toml::Spanned<Task>>,
    }
    // The spans count bytes of the text as the parser sees it.
    let text = ctxlab_io::with_lf(text);
    // First the version alone, since a newer format may have keys that this one refuses.
    check_format(ctxlab_io::from_toml::<Version>(name, &text)?.format)
        .map_err(|(problem, hint)| ctxlab_io::Error::invalid(name, None, problem, hint))?;
    let lines = ctxlab_io::LineIndex::new(&text);
    let tasks = ctxlab_io::from_toml::<File>(name, &text)?.task.into_iter();
    Ok(tasks.map(|task| (lines.line(task.span().start), task.into_inner())).collect())
}

fn from_json(name: &str, text: &str, instances: Instances) -> Result<Vec<(usize, Task)>> {
    let mut tasks = Vec::new();
    objects(name, text, "tasks", |line, object| {
        tasks.push((line, record::task(object, instances)?));
        Ok(())
    })?;
    Ok(tasks)
}

/// Gives each field its one spelling, and refuses what could never be asked.
fn tidy(task: &mut Task) -> Result<(), Problem> {
    task.id = task.id.trim().to_owned();
    if task.id.is_empty() {
        return Err(problem("a task has an empty `id`", "give each task a name of its own"));
    }
    if task.question.trim().is_empty() {
        return Err(problem(format!("task `{}` has an empty `question`", task.id), "write one"));
    }
    if task.test.as_ref().is_some_and(Vec::is_empty) {
        let hint = r#"give a program and its arguments, such as ["cargo", "test"]"#;
        return Err(problem(format!("task `{}` has an empty `test`", task.id), hint));
    }
    for (key, patch) in [("test_patch", &mut task.test_patch), ("fix_patch", &mut task.fix_patch)] {
        patch.take_if(|patch| patch.trim().is_empty());
        if let Some(Err(error)) =
            patch.as_deref().filter(|_| task.test.is_some()).map(ctxlab_sandbox::Patch::new)
        {
            let what = format!("the `{key}` of task `{}`: {}", task.id, error.problem());
            return Err(problem(what, error.hint().unwrap_or_default()));
        }
    }
    let dir =
        task.test_dir.as_deref().map(|dir| paths::normalise(dir).trim_end_matches('/').to_owned());
    task.test_dir = dir.filter(|dir| !["", "."].contains(&dir.as_str()));
    if task.suite().dir.starts_with('/') || task.suite().dir.split('/').any(|part| part == "..") {
        let what = format!("the `test_dir` of task `{}` leaves the repository", task.id);
        return Err(problem(what, "give a folder relative to the repository's root"));
    }
    for label in [&mut task.repo, &mut task.rev, &mut task.class, &mut task.tier, &mut task.fix] {
        *label = label.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(Into::into);
    }
    if task.class.as_deref().is_some_and(|class| ["control", "controls"].contains(&&*fold(class))) {
        task.class = Some("control".into());
    }
    let mut seen = std::collections::HashSet::new();
    let gold = task.gold_files.iter().map(|path| paths::normalise(path));
    task.gold_files = gold.filter(|path| !path.is_empty() && seen.insert(path.clone())).collect();
    Ok(())
}
