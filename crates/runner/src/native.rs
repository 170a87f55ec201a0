//! Context that reaches an agent through its own configuration, and the record of its arrival.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What an agent is to be given beside its prompt and checkout, and how to tell that it was.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Native {
    /// MCP servers, which the agent starts itself.
    pub mcp: Vec<McpServer>,
    /// Skills.
    pub skills: Vec<Skill>,
    /// If the agent is to load the set-up in its checkout, the MCP servers that this names.
    pub project_servers: Option<Vec<String>>,
    /// Texts that must appear in the agent's requests to its model.
    pub expect: Vec<Mark>,
    /// Texts that must not.
    pub forbid: Vec<Mark>,
}

impl Native {
    /// Its part of a run's key, if it has one. Marks are left out: they shape no answer, and an
    /// edit to one arm's notes should not repeat the control's runs.
    pub(crate) fn identity(&self) -> Option<String> {
        let server = |server: &McpServer| {
            json!([server.name, server.command, server.digest, server.env, server.tools])
        };
        let skill = |skill: &Skill| {
            let files = skill.files.iter();
            let files = files.map(|(path, bytes)| json!([path, blake3::hash(bytes).to_string()]));
            json!([skill.name, files.collect::<Value>()])
        };
        let mcp: Value = self.mcp.iter().map(server).collect();
        let skills: Value = self.skills.iter().map(skill).collect();
        (!self.mcp.is_empty() || !self.skills.is_empty()).then(|| json!([mcp, skills]).to_string())
    }
}

/// An MCP server whose program has been found.
#[derive(Clone, Debug, PartialEq)]
pub struct McpServer {
    /// Its name in the agent's configuration.
    pub name: String,
    /// The program's absolute path.
    pub program: PathBuf,
    /// Its arguments, with scripts as absolute paths and `{checkout}` still to be replaced.
    pub args: Vec<String>,
    /// More environment variables.
    pub env: BTreeMap<String, String>,
    /// The tools to offer; empty for all.
    pub tools: Vec<String>,
    /// Seconds allowed for starting, and for each call.
    pub timeout_s: f64,
    /// The command as the spec has it, which is the same on every machine.
    pub command: Vec<String>,
    /// A hash of its program and scripts.
    pub digest: String,
}

/// A folder with a `SKILL.md`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skill {
    /// The folder's name.
    pub name: String,
    /// Its files, by their paths within it.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Skill {
    /// A skill of these files.
    pub fn new(name: impl Into<String>, files: BTreeMap<String, Vec<u8>>) -> Self {
        Self { name: name.into(), files }
    }
}

/// A text by which a piece of context can be recognised in a request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mark {
    /// What a [`Delivery`] calls it, such as `AGENTS.md`.
    pub name: String,
    /// The text to look for.
    pub text: String,
}

impl Mark {
    /// The mark `text` of the context called `name`.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }
}

/// Whether a run's context reached its model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Delivery {
    /// The requests to the model were seen. If not, delivery is unproven, and the rest is only what
    /// the agent said.
    pub proven: bool,
    /// What was expected and seen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<String>,
    /// What was expected and not seen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// What was forbidden and seen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leaked: Vec<String>,
    /// The tools whose calls were denied.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
    /// The servers of the checkout's own set-up whose tools were not offered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unavailable: Vec<String>,
    /// How often each tool or skill was used.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub uses: BTreeMap<String, u32>,
}
