//! What differs from one agent to the next.

mod aider;
mod claude;
mod codex;
mod command;
mod copilot;
mod opencode;

use std::collections::BTreeMap;
use std::path::Path;

use ctxlab_models::wire::Sent;
use ctxlab_models::{Provider, Variables};
use ctxlab_runner::{Error, McpServer, ModelKind, ModelSpec, Prices, Program, ToolCall};
use ctxlab_sandbox::Checkout;
use serde_json::json;

use crate::access::Access;
use crate::installation;
use crate::report::{Printed, Report, ToolUse};
use crate::witness::tool_name;

/// The registry. An agent is known to all of ctxlab once it is listed here.
const ALL: &[&dyn Agent] = &[
    &claude::ClaudeCode,
    &codex::Codex,
    &opencode::OpenCode,
    &copilot::Copilot,
    // The user's own program.
    &command::Command,
];

/// The agent that `spec` names, and what follows its name: a model, or a command line.
pub(crate) fn named(spec: &ModelSpec) -> Option<(&'static dyn Agent, Option<&str>)> {
    let (name, rest) = match spec.kind() {
        ModelKind::Agent { name, model } if !name.eq_ignore_ascii_case("command") => (name, model),
        ModelKind::Command(line) => (command::Command.name(), Some(line)),
        _ => return None,
    };
    Some((*ALL.iter().find(|agent| agent.name().eq_ignore_ascii_case(name))?, rest))
}

/// The facts about the coding agent that `spec` names, if it names one.
pub fn profile(spec: &ModelSpec) -> Option<&'static AgentProfile> {
    named(spec)?.0.profile()
}

/// The facts about every coding agent.
pub(crate) fn profiles() -> impl Iterator<Item = &'static AgentProfile> {
    ALL.iter().filter_map(|agent| agent.profile())
}

/// The coding agents' names, each in backticks, for a hint.
pub fn names() -> String {
    let known = ALL.iter().filter(|agent| agent.profile().is_some());
    known.map(|agent| format!("`{}`", agent.name())).collect::<Vec<_>>().join(", ")
}

/// Checks all of `spec` without contacting anything, and with it the names of its agent and of its
/// `output`.
pub fn validate(spec: &ModelSpec) -> Result<(), Error> {
    if spec.capabilities().is_managed && named(spec).is_none() {
        let others = "`baseline`, `ollama:NAME`, `openai:NAME`, `anthropic:NAME` or \
                      `command:PROGRAM ARGS`";
        let hint = format!("use {}, {others}", names());
        return Err(Error::setting(format!("`{}` names no model", spec.name), hint));
    }
    command::check_output(spec)?;
    spec.validate()
}

/// One agent: how it is found, configured and started, and how its output is read.
pub(crate) trait Agent: Send + Sync {
    /// Its name in a spec.
    fn name(&self) -> &'static str;

    /// Its fixed facts; `None` for a program of which nothing is known.
    fn profile(&self) -> Option<&'static AgentProfile>;

    /// Finds its program on this machine. Paths in the spec start from `base`.
    fn find(&self, spec: &ModelSpec, _base: &Path) -> Result<Program, Error> {
        let unknown = || Error::Runtime(format!("`{}` has no program", self.name()));
        let path = installation::locate(spec, self.profile().ok_or_else(unknown)?)?;
        installation::identify(spec, path, &[])
    }

    /// How it reaches `model`, according to the spec and the user's variables.
    fn access(
        &self,
        spec: &ModelSpec,
        model: Option<&str>,
        env: &Variables,
    ) -> Result<Access, Error>;

    /// The arguments, variables and files for one unattended run that reads its prompt from
    /// standard input. A coding agent must have no tool that reaches the network through the provider.
    fn launch(&self, setting: &Setting<'_>) -> Launch;

    /// Whether this is its output, as from a `command:` that runs it.
    fn recognises(&self, printed: &Printed) -> bool;

    /// Reads the answer, the steps and any failure from its output, which may end early.
    fn read(&self, printed: &Printed, spec: &ModelSpec) -> Report;

    /// The calls in the records that it has left in `checkout`, if those have more than the ones that
    /// it `printed`: a subagent's, or the times at which they began.
    fn recorded_calls(&self, _: &Checkout, _program: &Path, _printed: &[ToolUse]) -> Vec<ToolUse> {
        Vec::new()
    }

    /// How the names of an MCP server's tools begin in its requests.
    fn tool_prefix(&self, server: &str) -> String {
        format!("mcp__{}__", tool_name(server))
    }

    /// The call with which a model that was `sent` these tools runs `command` in its shell.
    fn shell_call(&self, command: &str, _sent: &Sent<'_>) -> ToolCall {
        ToolCall::new("bash", json!({ "command": command, "description": "Check the shell" }))
    }

    /// What its output says is wrong with its installation, so that no run could use its tools.
    fn defect<'a>(&self, _printed: &'a Printed) -> Option<&'a str> {
        None
    }

    /// Whether its output says that an MCP server did not start. This is read when there is no
    /// request to look at.
    fn has_failed(&self, _server: &str, _printed: &Printed, _stderr: &str) -> bool {
        false
    }

    /// Whether this line of a request offers the skill.
    fn lists_skill(&self, line: &str, skill: &str) -> bool {
        line.contains(&format!("/{skill}/SKILL.md"))
    }
}

/// The fixed facts about a coding agent.
#[derive(Debug)]
#[allow(clippy::struct_excessive_bools, reason = "the facts are independent")]
pub struct AgentProfile {
    /// Its name in a sentence.
    pub title: &'static str,
    /// A model that it knows, and that costs less than its default.
    pub cheap_model: Option<&'static str>,
    /// The list prices of its models, cheapest first, by a word of their names. They serve only a
    /// forecast.
    pub(crate) prices: &'static [(&'static str, Prices)],
    /// Whether it loads a skill whose page starts with a byte order mark.
    pub reads_byte_order_mark: bool,
    /// Its program, which is also the name of its output's format.
    pub(crate) program: &'static str,
    /// Its package on npm.
    pub(crate) package: &'static str,
    /// A program that it would download if `PATH` lacked it, and that program's usual name.
    pub(crate) helper: Option<(&'static str, &'static str)>,
    /// The exported variables that choose its models and their features. See [`pick`](crate::cloud::pick).
    pub(crate) exported: &'static str,
    /// The folder of the settings that an administrator imposes on it.
    pub managed_settings: &'static str,
    /// The instruction file that it loads in each folder.
    pub(crate) file: &'static str,
    /// The sources of that file in a repository. The first set that has a member there is taken.
    pub(crate) choices: &'static [&'static [&'static str]],
    /// Those of the other agents' files among them that it would also take by itself.
    pub(crate) borrows: &'static [&'static str],
    /// An ordinary page that it loads in any folder without notes. An agent that has none takes
    /// another agent's files only where it has no file of its own above them.
    pub(crate) fallback: Option<&'static str>,
    /// What else it loads from a repository.
    pub(crate) project: Project,
    /// The folders from which it loads every page.
    pub(crate) rules: &'static [&'static str],
    /// Whether it loads other agents' instruction files even where it has its own.
    pub(crate) loads_any_name: bool,
    /// How much of the file it loads.
    pub(crate) max_bytes: usize,
    /// Where it finds skills in the home folder.
    pub(crate) skills: &'static str,
    /// Whether limiting a server's tools takes a list of the tools to deny.
    pub(crate) needs_unwanted_tools: bool,
    /// Whether it reports the cost of the whole run, subagents included.
    pub(crate) reports_cost: bool,
}

/// An agent's set-up in a repository, beside its notes. A setting is named by a JSON pointer.
#[derive(Debug)]
pub(crate) struct Project {
    /// The files and folders that it loads.
    pub(crate) paths: &'static [&'static str],
    /// Those that hold settings, in TOML or in JSON with comments.
    pub(crate) settings: &'static [&'static str],
    /// The table of its MCP servers.
    pub(crate) servers: &'static str,
    /// The settings that need a person or the network.
    pub(crate) untestable: &'static [&'static str],
}

impl AgentProfile {
    /// The lowest and the highest list price that `model` may have, if any are known.
    pub fn list_prices(&self, model: &str) -> Option<[Prices; 2]> {
        let own = self.prices.iter().find(|(word, _)| model.contains(word));
        Some([own.or(self.prices.first())?.1, own.or(self.prices.last())?.1])
    }

    /// Globs of what it would load from a task's commit, beside the [files of any agent](crate::is_agent_file).
    pub fn also_loads(&self) -> impl Iterator<Item = String> {
        let own = self.project.paths.iter().filter(|path| !crate::is_agent_file(path));
        let own = own.flat_map(|path| [(*path).to_owned(), format!("{path}/**")]);
        own.chain(self.fallback.map(String::from))
    }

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
    pub(crate) tmp: &'a Path,
    pub(crate) seed: u32,
    /// The limit on turns, for an agent whose requests no proxy counts.
    pub(crate) max_turns: Option<u32>,
    /// With names that are fit for tools, and with `{checkout}` replaced.
    pub(crate) mcp: &'a [McpServer],
    /// Whether it is to trust the set-up in its checkout.
    pub(crate) trusts_project: bool,
    /// The full names of the servers' tools that the arm does not offer.
    pub(crate) unwanted_tools: &'a [String],
    /// The arguments that the user gave it.
    pub(crate) args: &'a [String],
    /// The variables that the user gave it, which override those of its launch.
    pub(crate) env: &'a Variables,
}

/// What an agent is started with.
#[derive(Debug, Default)]
pub(crate) struct Launch {
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<&'static str, String>,
    /// Files for its home folder.
    pub(crate) files: BTreeMap<&'static str, String>,
    /// The file in its temporary folder that takes the prompt, in place of standard input.
    pub(crate) prompt_file: Option<&'static str>,
    /// The file there that it leaves its answer in, in place of standard output.
    pub(crate) answer_file: Option<&'static str>,
}

impl Launch {
    fn args<'a>(&mut self, args: impl IntoIterator<Item = &'a str>) {
        self.args.extend(args.into_iter().map(str::to_owned));
    }

    fn switch_on(&mut self, variables: &[&'static str]) {
        self.env.extend(variables.iter().map(|&name| (name, "1".to_owned())));
    }
}

/// The provider for an agent that takes either: Anthropic, unless only OpenAI's variables are set.
fn usual_provider(env: &Variables) -> Provider {
    let is_set_up = |provider: Provider| {
        let mut names = provider.keys().iter().copied().chain([provider.address_variable()]);
        names.any(|name| env.contains_key(name))
    };
    let only_openai = is_set_up(Provider::OpenAi) && !is_set_up(Provider::Anthropic);
    if only_openai { Provider::OpenAi } else { Provider::Anthropic }
}

fn milliseconds(seconds: f64) -> u64 {
    (seconds * 1e3) as u64
}
