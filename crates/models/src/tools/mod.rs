//! The built-in tools. They reach files only through the corpus, never through the file system.

mod edit;
mod list;
mod read;
mod search;

use std::sync::Arc;

use ctxlab_corpus::{Corpus, File, Globs};
use ctxlab_runner::{Tool, ToolDefinition, ToolError, ToolOutput, Workspace};
use serde_json::{Value, json};

/// Where a built-in tool stops adding to its output, leaving room to declare the cut.
const ROOM: usize = 4000;

/// The built-in tool `list`, `search`, `read` or `edit`. Share one between jobs: `search`
/// remembers its latest results.
pub fn builtin(name: &str) -> Option<Arc<dyn Tool>> {
    let tools = [list::tool(), search::tool(), read::tool(), edit::tool()];
    Some(Arc::new(tools.into_iter().find(|tool| tool.definition.name == name)?))
}

type Call = dyn Fn(&Value, &mut Workspace) -> Result<ToolOutput, ToolError> + Send + Sync;

struct Builtin {
    definition: ToolDefinition,
    call: Box<Call>,
    /// The arguments of its probe, made of a real file and a word in it.
    ask: fn(&str, &str) -> Value,
    /// Whether the probe's result shows that file.
    shows: fn(&ToolOutput, &str) -> bool,
}

impl Tool for Builtin {
    fn definition(&self) -> &ToolDefinition {
        &self.definition
    }

    fn call(&self, arguments: &Value, workspace: &mut Workspace) -> Result<ToolOutput, ToolError> {
        (self.call)(arguments, workspace)
    }

    fn probe(&self, corpus: &Corpus) -> Result<(), ToolError> {
        let (path, word) = known_hit(corpus)?;
        let output = self.call(&(self.ask)(path, &word), &mut Workspace::new(corpus.clone()))?;
        let missed = || ToolError::Broken(format!("it missed `{word}` in `{path}`"));
        (self.shows)(&output, path).then_some(()).ok_or_else(missed)
    }
}

/// A definition whose arguments are `(name, type)`, the first `required` of them required.
fn define(name: &str, about: &str, arguments: &[(&str, &str)], required: usize) -> ToolDefinition {
    let typed = arguments.iter().map(|(name, kind)| ((*name).to_owned(), json!({ "type": kind })));
    let required: Vec<_> = arguments[..required].iter().map(|(name, _)| name).collect();
    let properties: serde_json::Map<_, _> = typed.collect();
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    ToolDefinition::new(name, about, schema)
}

/// A text argument, under its own name or one that models use for it.
fn text<'a>(arguments: &'a Value, names: &[&str]) -> Result<&'a str, ToolError> {
    let found = names.iter().find_map(|name| arguments[name].as_str());
    found.ok_or_else(|| ToolError::Usage(format!("the text argument `{}` is missing", names[0])))
}

/// A number argument, which models also give in quotes.
fn number(arguments: &Value, name: &str) -> Option<usize> {
    let value = &arguments[name];
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).map(|number| number as usize)
}

/// The `path` argument as the corpus spells it; empty for the root.
fn path(arguments: &Value) -> Result<String, ToolError> {
    let given = text(arguments, &["path", "file", "file_path", "folder"]).unwrap_or("");
    let parts = given.trim().split(['/', '\\']).filter(|part| !matches!(*part, "" | "."));
    let parts: Vec<&str> = parts.collect();
    if parts.contains(&"..") {
        return Err(ToolError::Usage("paths start at the root of the code, without `..`".into()));
    }
    Ok(parts.join("/"))
}

/// A path argument that selects files: a file, a folder or a glob.
enum Scope {
    /// What paths start with: nothing, or a folder and its slash.
    Folder(String),
    File(String),
    /// In lower case, as the paths that it is matched against.
    Glob(Globs),
}

impl Scope {
    fn new(path: &str, corpus: &Corpus) -> Result<Self, ToolError> {
        let folder = if path.is_empty() { String::new() } else { format!("{path}/") };
        if corpus.get(path).is_some() {
            Ok(Self::File(path.to_owned()))
        } else if path.is_empty() || corpus.files().iter().any(|f| f.path().starts_with(&folder)) {
            Ok(Self::Folder(folder))
        } else if path.contains(['*', '?', '[', '{']) && path.len() < 1000 {
            let globs = Globs::new([path.to_lowercase()]);
            globs.map(Self::Glob).map_err(|error| ToolError::Usage(error.to_string()))
        } else {
            Err(ToolError::Usage(format!("there is no file or folder `{path}`")))
        }
    }

    fn files<'a>(&self, corpus: &'a Corpus) -> Vec<&'a File> {
        let selected = |file: &&File| match self {
            Self::Folder(folder) => file.path().starts_with(folder),
            Self::File(path) => file.path() == path,
            Self::Glob(globs) => globs.is_match(&file.path().to_lowercase()),
        };
        corpus.files().iter().filter(selected).collect()
    }
}

/// A file of the corpus, and the longest word near its start.
pub(crate) fn known_hit(corpus: &Corpus) -> Result<(&str, String), ToolError> {
    let files = corpus.files();
    let is_plain = |file: &&File| !file.path().contains('\\') && file.path().trim() == file.path();
    // From the middle, where the files are more often code than settings.
    for file in files[files.len() / 2..].iter().chain(files).filter(is_plain) {
        let content = corpus.read(file).map_err(|error| ToolError::broken(&error))?;
        let words =
            ctxlab_runner::text::prefix(&content, 4000).split(|c: char| !c.is_alphanumeric());
        if let Some(word) = words.filter(|w| (1..=40).contains(&w.len())).max_by_key(|w| w.len()) {
            return Ok((file.path(), word.to_owned()));
        }
    }
    Err(ToolError::Broken("the corpus has no text".into()))
}
