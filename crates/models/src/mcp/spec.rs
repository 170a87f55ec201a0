//! What a user says about an MCP server.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An MCP server whose tools an arm offers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct McpSpec {
    /// The program and its arguments. It starts in a scratch checkout, whose path is `{checkout}`.
    pub command: Vec<String>,
    /// The address of a server that speaks streamable HTTP, in place of `command`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Headers for `url`. They are stored with the plan: write a key as `${VARIABLE}`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// The tools to offer. Default: all but those that the server declares as writing.
    pub tools: Vec<String>,
    /// More environment variables. They are stored with the plan: export keys instead.
    pub env: BTreeMap<String, String>,
    /// A call that must hit before the server is used. Default: one made up from the corpus.
    pub probe: Option<McpProbe>,
    /// Seconds allowed for starting, and for each call.
    pub timeout_s: f64,
}

/// A call with a known result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct McpProbe {
    /// The tool to call.
    pub tool: String,
    /// Its arguments.
    pub arguments: BTreeMap<String, Value>,
    /// Text that the result must contain.
    pub expect: String,
}

impl Default for McpSpec {
    fn default() -> Self {
        Self::new([""; 0])
    }
}

impl McpSpec {
    /// The server that `command` starts, with default settings.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let command = command.into_iter().map(Into::into).collect();
        let (url, headers, tools, env, probe) = Default::default();
        Self { command, url, headers, tools, env, probe, timeout_s: 120.0 }
    }

    pub(super) fn label(&self) -> String {
        let without_query = |url: &String| url.split('?').next().unwrap_or(url).to_owned();
        self.url.as_ref().map_or_else(|| self.command.join(" "), without_query)
    }
}
