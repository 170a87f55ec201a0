//! The tools of MCP servers, over stdio or streamable HTTP.

mod http;
mod instance;
mod result;
mod server;
mod stdio;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use ctxlab_corpus::Corpus;
use ctxlab_runner::{Error, McpServer, Tool, program::Program};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::instance::Place;
use self::server::{Offer, Server};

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

    /// Finds the program, for an agent that will start the server itself and call it `name`.
    /// Relative paths in the command start from `base_dir`.
    pub fn resolve(&self, name: impl Into<String>, base_dir: &Path) -> Result<McpServer, Error> {
        let Place::Local(program) = self.place(base_dir)? else {
            return Err(Error::setting(
                format!("an agent cannot be given the hosted MCP server {}", self.label()),
                "give it a `command`, such as a bridge to that address with its host in the \
                 model's `allow_hosts`, or use an `anthropic:`, `openai:` or `ollama:` model",
            ));
        };
        let Program { path: program, arguments: args, digest, .. } = program;
        let Self { command, tools, env, timeout_s, .. } = self.clone();
        Ok(McpServer { name: name.into(), program, args, env, tools, timeout_s, command, digest })
    }

    fn label(&self) -> String {
        let without_query = |url: &String| url.split('?').next().unwrap_or(url).to_owned();
        self.url.as_ref().map_or_else(|| self.command.join(" "), without_query)
    }

    fn place(&self, base_dir: &Path) -> Result<Place, Error> {
        if !(0.01..=ctxlab_runner::MAX_SECONDS).contains(&self.timeout_s) {
            let hint = "give 0.01 to 604800 seconds";
            return Err(Error::setting("an MCP server's `timeout_s` is out of range", hint));
        }
        let is_hosted = self.url.is_some() || !self.headers.is_empty();
        if !is_hosted {
            return Program::new(&self.command, base_dir).map(Place::Local);
        }
        let Some(url) =
            self.url.as_ref().filter(|_| self.command.is_empty() && self.env.is_empty())
        else {
            let problem = "an MCP server mixes the settings of a program and of a hosted server";
            return Err(Error::setting(
                problem,
                "give `command` and `env`, or `url` and `headers`",
            ));
        };
        let parsed = reqwest::Url::parse(url).ok().filter(|url| !url.authority().contains('@'));
        let Some(url) = parsed.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            let problem = "an MCP server's `url` is no HTTP address, or holds a password";
            let hint = "write https://HOST/PATH, and give a key in `headers` as ${VARIABLE}";
            return Err(Error::setting(problem, hint));
        };
        Ok(Place::Hosted(url.to_string(), http::Client::new(url.as_str(), &self.headers)?))
    }

    /// Starts the server on a scratch checkout of `corpus`, and probes it. It stops when the last
    /// of its tools is dropped. Relative paths in the command start from `base_dir`.
    ///
    /// Unless every tool says that it only reads, each run has a server and a checkout to itself.
    pub fn start(&self, corpus: &Corpus, base_dir: &Path) -> Result<Vec<Arc<dyn Tool>>, Error> {
        Ok(self.serve(corpus, base_dir)?.tools())
    }

    fn serve(&self, corpus: &Corpus, base_dir: &Path) -> Result<Arc<Server>, Error> {
        Server::start(self, self.place(base_dir)?, corpus)
            .map_err(|problem| Error::ToolBroken { tool: self.label(), problem })
    }
}

/// The MCP servers of an experiment. Each is listed and probed once on a corpus, and is started
/// there again only for a run that needs it.
#[derive(Default)]
pub struct McpServers {
    /// By arm and spec: the hash of the latest corpus, and the server on it.
    latest: HashMap<String, (String, Arc<Server>)>,
    /// By arm and spec, and by the hash of a corpus.
    offers: HashMap<(String, String), Offer>,
}

impl McpServers {
    /// The tools of `arm`'s server on `corpus`, as [`McpSpec::start`] gives them.
    pub fn tools(
        &mut self,
        arm: &str,
        spec: &McpSpec,
        corpus: &Corpus,
        base_dir: &Path,
    ) -> Result<Vec<Arc<dyn Tool>>, Error> {
        let key = (json!([arm, spec]).to_string(), corpus.hash());
        let latest = self.latest.remove(&key.0).filter(|(hash, _)| *hash == key.1);
        let server = match (latest, self.offers.get(&key)) {
            (Some((_, server)), _) => server,
            (None, Some(offer)) => {
                Server::known(spec, spec.place(base_dir)?, corpus, offer.clone())
            }
            (None, None) => spec.serve(corpus, base_dir)?,
        };
        self.latest.insert(key.0.clone(), (key.1.clone(), Arc::clone(&server)));
        self.offers.entry(key).or_insert_with(|| server.offer().clone());
        Ok(server.tools())
    }
}
