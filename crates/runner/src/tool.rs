//! What a tool is, and the scratch copy of the corpus that it works on.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use ctxlab_corpus::Corpus;
use serde_json::{Value, json};

use crate::{Edit, Opened, text};

/// Something that a model can call. Calls may block: they run on threads of their own.
pub trait Tool: Send + Sync {
    /// What the model is told.
    fn definition(&self) -> &ToolDefinition;

    /// Runs one call.
    fn call(&self, arguments: &Value, workspace: &mut Workspace) -> Result<ToolOutput, ToolError>;

    /// Makes a call that must hit, before the first run on `corpus`. A tool that is silently
    /// off would otherwise look like a tool that does not help.
    fn probe(&self, corpus: &Corpus) -> Result<(), ToolError>;

    /// How to use it, for the system prompt. Tools of one server share a text, which is given once.
    /// It is not in a run's key unless the definition's version or the job's covers it.
    fn instructions(&self) -> Option<&str> {
        None
    }
}

/// `tool`, under a name that none of `others` has.
pub(crate) fn beside(tool: Arc<dyn Tool>, others: &[Arc<dyn Tool>]) -> Arc<dyn Tool> {
    let is_taken = |name: &str| others.iter().any(|other| other.definition().name == name);
    if !is_taken(&tool.definition().name) {
        return tool;
    }
    let (mut definition, mut number) = (tool.definition().clone(), 1);
    while is_taken(&definition.name) {
        number += 1;
        definition.name = format!("{}_{number}", tool.definition().name);
    }
    Arc::new(Renamed { definition, tool })
}

struct Renamed {
    definition: ToolDefinition,
    tool: Arc<dyn Tool>,
}

impl Tool for Renamed {
    fn definition(&self) -> &ToolDefinition {
        &self.definition
    }

    fn call(&self, arguments: &Value, workspace: &mut Workspace) -> Result<ToolOutput, ToolError> {
        self.tool.call(arguments, workspace)
    }

    fn probe(&self, corpus: &Corpus) -> Result<(), ToolError> {
        self.tool.probe(corpus)
    }

    fn instructions(&self) -> Option<&str> {
        self.tool.instructions()
    }
}

/// A tool's name, description and arguments.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolDefinition {
    /// The name that calls use.
    pub name: String,
    /// What it does, for the model.
    pub description: String,
    /// The JSON schema of its arguments.
    pub parameters: Value,
    /// Whatever else changes its results, such as a version or a setting. Hidden from the
    /// model, but part of each run's key.
    pub version: String,
}

impl ToolDefinition {
    /// A tool whose arguments follow the JSON schema `parameters`.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        let (name, description) = (name.into(), description.into());
        Self { name, description, parameters, version: String::new() }
    }

    /// A tool with one text argument, `query`.
    pub fn query(name: impl Into<String>, description: impl Into<String>) -> Self {
        let properties = json!({ "query": { "type": "string" } });
        let schema = json!({ "type": "object", "properties": properties, "required": ["query"] });
        Self::new(name, description, schema)
    }

    /// Sets the version.
    #[must_use]
    pub fn with_version(mut self, version: impl Into<String>) -> Self {
        self.version = version.into();
        self
    }

    /// A hash of all four fields.
    pub fn fingerprint(&self) -> String {
        let parameters = self.parameters.to_string();
        let parts = [&self.name, &self.description, &parameters, &self.version];
        crate::text::hash(parts.map(String::as_str)).to_hex().to_string()
    }
}

/// A tool's result: the text for the model, and the files that it touched for the log.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolOutput {
    /// What the model reads. The loop cuts it at [`ToolOutput::MAX_BYTES`], and says so.
    pub text: String,
    /// Files that the text names, in the order shown.
    pub offered: Vec<String>,
    /// Files whose content it shows.
    pub opened: Vec<Opened>,
    /// Files that the call changed.
    pub edited: Vec<String>,
    /// The folder that it lists.
    pub listed: Option<String>,
}

impl ToolOutput {
    /// The most that any tool, built in or not, can put before the model in one call.
    pub const MAX_BYTES: usize = 6000;

    /// A result that touches no file.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Records the files that the text names.
    #[must_use]
    pub fn offering(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.offered.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Cuts the text to the common bound. A file whose name was cut off was not offered.
    #[must_use]
    pub fn bounded(mut self) -> Self {
        if self.text.len() > Self::MAX_BYTES {
            let kept = text::prefix(&self.text, Self::MAX_BYTES - 80);
            let kept = kept.rsplit_once('\n').map_or(kept, |(lines, _)| lines);
            self.offered.retain(|path| kept.contains(path));
            self.text = format!("{kept}\n[cut: {} of {} bytes shown]", kept.len(), self.text.len());
        }
        self
    }
}

/// Why a call gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ToolError {
    /// The model's mistake. It is told, and may try again.
    #[error("{0}")]
    Usage(String),
    /// The tool's own fault. The run fails.
    #[error("{0}")]
    Broken(String),
}

impl ToolError {
    /// The tool's own fault, with its causes.
    pub fn broken(error: &dyn std::error::Error) -> Self {
        Self::Broken(crate::text::chain(error))
    }
}

/// One run's view of the corpus. Edits stay in memory and end with the run.
#[derive(Clone)]
pub struct Workspace {
    original: Corpus,
    corpus: Corpus,
    edits: BTreeMap<String, String>,
    /// What tools keep until the run ends, such as an MCP server that the run has to itself.
    pub held: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Workspace {
    /// An unedited view.
    pub fn new(corpus: Corpus) -> Self {
        Self { original: corpus.clone(), corpus, edits: BTreeMap::new(), held: Vec::new() }
    }

    /// The corpus with this run's edits.
    pub fn corpus(&self) -> &Corpus {
        &self.corpus
    }

    /// The text of a file, or an error that names the files which the model may have meant.
    pub fn read(&self, path: &str) -> Result<Arc<str>, ToolError> {
        let Some(file) = self.corpus.get(path) else {
            let name = text::file_name(path);
            let paths = self.corpus.files().iter().map(ctxlab_corpus::File::path);
            let alike: Vec<&str> = paths.filter(|p| text::file_name(p) == name).take(3).collect();
            return Err(ToolError::Usage(if alike.is_empty() {
                format!("there is no file `{path}`")
            } else {
                format!("there is no file `{path}`; files of that name: {}", alike.join(", "))
            }));
        };
        self.corpus.read(file).map_err(|error| ToolError::broken(&error))
    }

    /// The encoding that the file is stored in; `None` if the run created it.
    pub fn encoding(&self, path: &str) -> Option<&'static str> {
        self.original.get(path).map(ctxlab_corpus::File::encoding)
    }

    /// Replaces or creates a file.
    pub fn write(&mut self, path: &str, text: String) {
        self.corpus = self.corpus.with_file(path, &text);
        self.edits.insert(path.to_owned(), text);
    }

    /// The files that were written.
    pub fn edits(&self) -> Vec<Edit> {
        let edit = |(path, text): (&String, &String)| Edit {
            path: path.clone(),
            text: Some(text.clone()),
            executable: None,
        };
        self.edits.iter().map(edit).collect()
    }
}
