//! What differs from one coding agent to the next.

mod claude;
mod codex;
mod opencode;

use std::collections::BTreeMap;
use std::path::Path;

use ctxlab_corpus::Corpus;
use ctxlab_models::Variables;
use ctxlab_runner::{Error, McpServer, ModelSpec, Outcome};

use crate::access::Access;

pub(crate) const ALL: [&dyn Agent; 3] = [&claude::ClaudeCode, &codex::Codex, &opencode::OpenCode];

/// The agent that `spec` names, and the model after its name.
pub(crate) fn named(spec: &ModelSpec) -> Option<(&'static dyn Agent, Option<&str>)> {
    let (name, model) = spec.agent()?;
    Some((ALL.into_iter().find(|agent| agent.habits().name == name)?, model))
}

/// One coding agent: how it is configured and started, and how its output is read.
pub(crate) trait Agent: Send + Sync {
    /// Its names, and the files that it loads.
    fn habits(&self) -> &'static Habits;

    /// How it reaches `model`, according to the spec and the user's variables.
    fn access(
        &self,
        spec: &ModelSpec,
        model: Option<&str>,
        env: &Variables,
    ) -> Result<Access, Error>;

    /// The arguments, variables and files for one unattended run that reads its prompt from
    /// standard input. The run must have no tool that reaches the network through the provider.
    fn launch(&self, setting: &Setting<'_>) -> Launch;

    /// Reads the answer, the steps and any failure from its output, which may end early.
    fn read(&self, stdout: &str, corpus: &Corpus) -> Outcome;

    /// How the names of an MCP server's tools begin in its requests.
    fn tool_prefix(&self, server: &str) -> String;

    /// Whether its output says that an MCP server did not start. This is read when there is no
    /// request to look at.
    fn has_failed(&self, _server: &str, _stdout: &str, _stderr: &str) -> bool {
        false
    }

    /// Whether this line of a request offers the skill.
    fn lists_skill(&self, line: &str, skill: &str) -> bool {
        line.contains(&format!("/{skill}/SKILL.md"))
    }
}

/// The fixed facts about an agent.
pub(crate) struct Habits {
    /// Its name in a spec.
    pub(crate) name: &'static str,
    pub(crate) program: &'static str,
    /// Its package on npm.
    pub(crate) package: &'static str,
    /// A program that it would download if `PATH` lacked it, and that program's usual name.
    pub(crate) helper: Option<(&'static str, &'static str)>,
    /// The instruction file that it loads in each folder.
    pub(crate) file: &'static str,
    /// The sources of that file in a repository. The first set that has a member there is taken.
    pub(crate) choices: &'static [&'static [&'static str]],
    /// Whether it loads `.claude/rules`.
    pub(crate) loads_rules: bool,
    /// How much of the file it loads.
    pub(crate) max_bytes: usize,
    /// Where it finds skills in the home folder.
    pub(crate) skills: &'static str,
    /// Whether limiting a server's tools takes a list of the tools to deny.
    pub(crate) needs_unwanted_tools: bool,
    /// Whether it reports the cost of the whole run, subagents included.
    pub(crate) reports_cost: bool,
}

impl Habits {
    /// Whether `path` is written for this agent, and not a fallback.
    pub(crate) fn is_own(&self, path: &str) -> bool {
        let stem = self.file.trim_end_matches("md");
        path.rsplit('/').next().is_some_and(|name| name.to_uppercase().starts_with(stem))
    }
}

/// The circumstances of one run. Paths are as the agent sees them.
pub(crate) struct Setting<'a> {
    pub(crate) model: Option<&'a str>,
    pub(crate) access: &'a Access,
    /// The proxy's address, without `/v1`, and its dummy key; `None` if the agent goes direct.
    pub(crate) proxy: Option<(&'a str, &'a str)>,
    pub(crate) checkout: &'a Path,
    pub(crate) home: &'a Path,
    /// With names that are fit for tools, and with `{checkout}` replaced.
    pub(crate) mcp: &'a [McpServer],
    /// The full names of the servers' tools that the arm does not offer.
    pub(crate) unwanted_tools: &'a [String],
    /// The spec's further arguments.
    pub(crate) args: &'a [String],
}

/// What an agent is started with.
#[derive(Debug, Default)]
pub(crate) struct Launch {
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<&'static str, String>,
    /// Files for its home folder.
    pub(crate) files: BTreeMap<&'static str, String>,
}

impl Launch {
    fn args<'a>(&mut self, args: impl IntoIterator<Item = &'a str>) {
        self.args.extend(args.into_iter().map(str::to_owned));
    }

    fn switch_on(&mut self, variables: &[&'static str]) {
        self.env.extend(variables.iter().map(|&name| (name, "1".to_owned())));
    }
}

fn milliseconds(seconds: f64) -> u64 {
    (seconds * 1e3) as u64
}
