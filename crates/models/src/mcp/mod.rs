//! The tools of MCP servers, over stdio or streamable HTTP.

mod hosted;
mod instance;
mod result;
mod server;
mod spec;
mod stdio;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use ctxlab_corpus::Corpus;
use ctxlab_runner::{Error, McpServer, Program, Tool};
use serde_json::json;

use self::hosted::Hosted;
use self::instance::Place;
use self::server::{Offer, Server};
pub use self::spec::{McpProbe, McpSpec};

impl McpSpec {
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
        Hosted::new(url, &self.headers).map(Place::Hosted)
    }

    /// Starts the server on a scratch checkout of `corpus`, and probes it. It stops when the last
    /// of its tools is dropped. Relative paths in the command start from `base_dir`.
    ///
    /// Unless every tool says that it only reads, each run has a server and a checkout to itself.
    pub fn start(&self, corpus: &Corpus, base_dir: &Path) -> Result<Vec<Arc<dyn Tool>>, Error> {
        McpServers::default().tools("", self, corpus, base_dir)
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
            (None, None) => Server::start(spec, spec.place(base_dir)?, corpus)
                .map_err(|problem| Error::ToolBroken { tool: spec.label(), problem })?,
        };
        self.latest.insert(key.0.clone(), (key.1.clone(), Arc::clone(&server)));
        self.offers.entry(key).or_insert_with(|| server.offer().clone());
        Ok(server.tools())
    }
}
