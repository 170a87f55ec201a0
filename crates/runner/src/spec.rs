//! What a user says about the model.

use std::collections::BTreeMap;

use ctxlab_sandbox::Isolation;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Capabilities, Error, Prices, Pricing};

/// Who answers, and how it is called.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ModelSpec {
    /// `baseline`, `ollama:NAME`, `openai:NAME`, `anthropic:NAME`, `command:PROGRAM ARGS`, or the
    /// name of a coding agent with an optional `:MODEL`.
    pub name: String,
    /// Base URLs that all serve this model. Default: `OLLAMA_HOST`, `OPENAI_BASE_URL` or
    /// `ANTHROPIC_BASE_URL`.
    pub endpoints: Vec<String>,
    /// The environment variable that holds the key. Default: `OPENAI_API_KEY` or `ANTHROPIC_API_KEY`.
    pub api_key_env: Option<String>,
    /// The context window in tokens. Default for `ollama:`: the model's own, up to 16,384.
    pub window: Option<u64>,
    /// Sampling temperature.
    pub temperature: f64,
    /// The seed of replicate 0; later replicates count up from it. Recorded, not trusted.
    pub seed: u32,
    /// Replies that may call tools. After them a model is asked once more, without tools, and a
    /// coding agent is stopped. Default: 8 for a model, and no limit for a coding agent.
    pub max_turns: Option<u32>,
    /// The longest reply, in tokens.
    pub max_output_tokens: u32,
    /// How the model calls tools.
    pub protocol: Protocol,
    /// How to read what a `command:` agent prints: `auto`, `text`, or the name of the program
    /// whose format it has.
    pub output: String,
    /// More fields for each request's body, such as `reasoning_effort` or `think`.
    pub extra: BTreeMap<String, Value>,
    /// Fields to leave out of each request's body, such as `seed` or `options.seed`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omit: Vec<String>,
    /// Fallback texts of your server or agent. An answer that contains one is a failed run.
    pub canned: Vec<String>,
    /// Halt when this many different tasks in a row get one identical answer; 0 never halts.
    pub same_answer_limit: u32,
    /// Fail a run when the server counts far fewer prompt tokens than were sent.
    pub check_token_counts: bool,
    /// Seconds allowed for one request, or for one run of an agent. Default: 600, or 1,800 for an agent.
    pub timeout_s: Option<f64>,
    /// Runs in flight. Default: 1 per Ollama endpoint, 4 per other endpoint, 1 for a command.
    pub concurrency: Option<usize>,
    /// Further attempts at a failed request, with back-off.
    pub retries: u32,
    /// Further attempts at a run, from its start, after a failure that was not its own doing.
    pub reruns: u32,
    /// Seconds to wait for a server that has gone away before halting.
    pub reconnect_s: f64,
    /// What tokens cost. Without prices, cost is given in tokens only.
    pub prices: Option<Prices>,
    /// Prices for the models that an agent uses, by their names or the starts of their names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub model_prices: BTreeMap<String, Prices>,
    /// More arguments for an agent's program.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// More environment variables for an agent. They are stored with the plan: export keys instead.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// How an agent is isolated. Default: `auto` for a named agent, and `none` for `command:`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Isolation>,
    /// Hosts that an agent in a sandbox may reach, beside its model's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_hosts: Vec<String>,
    /// A `command:` agent loads instruction files itself, so notes go into its checkout and not
    /// into its prompt.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub native_notes: bool,
    /// A coding agent is not given the exported variables that choose its model, as in earlier releases.
    #[serde(skip)]
    pub ignores_exported: bool,
}

impl Default for ModelSpec {
    fn default() -> Self {
        Self {
            name: "baseline".into(),
            endpoints: Vec::new(),
            api_key_env: None,
            window: None,
            temperature: 0.0,
            seed: 0,
            max_turns: None,
            max_output_tokens: 1024,
            protocol: Protocol::Auto,
            output: "auto".into(),
            extra: BTreeMap::new(),
            omit: Vec::new(),
            canned: Vec::new(),
            same_answer_limit: 5,
            check_token_counts: true,
            timeout_s: None,
            ignores_exported: false,
            concurrency: None,
            retries: 4,
            reruns: 1,
            reconnect_s: 60.0,
            prices: None,
            model_prices: BTreeMap::new(),
            args: Vec::new(),
            env: BTreeMap::new(),
            sandbox: None,
            allow_hosts: Vec::new(),
            native_notes: false,
        }
    }
}

/// The turns of the built-in tool loop. An identity has this number wherever the spec sets none.
const TURNS: u32 = 8;
/// The key by which an identity tells a coding agent's limit of [`TURNS`] from no limit.
const LIMITS_TURNS: &str = "limits_turns";

/// A week: far above real use, and far below what a `Duration` holds.
pub const MAX_SECONDS: f64 = 604_800.0;

impl ModelSpec {
    /// The named model with default settings.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// `timeout_s`, or its default for this model.
    pub fn timeout(&self) -> f64 {
        self.timeout_s.unwrap_or(if self.capabilities().runs_program { 1800.0 } else { 600.0 })
    }

    /// The settings that shape an answer, with the rest at their defaults. Moving to another
    /// server or correcting a price changes no experiment.
    #[must_use]
    pub fn treatment(&self) -> Self {
        Self {
            name: self.name.clone(),
            window: self.window,
            temperature: self.temperature,
            seed: self.seed,
            max_turns: self.max_turns,
            max_output_tokens: self.max_output_tokens,
            protocol: self.protocol,
            output: self.output.clone(),
            extra: self.extra.clone(),
            omit: self.omit.clone(),
            canned: self.canned.clone(),
            args: self.args.clone(),
            env: self.env.clone(),
            sandbox: self.sandbox.clone(),
            allow_hosts: self.allow_hosts.clone(),
            native_notes: self.native_notes,
            ..Self::default()
        }
    }

    /// The treatment as it is hashed, in each run's key and in the plan.
    ///
    /// It is written out so that no new field or default can change a stored hash. The constants
    /// are what version 1 hashed for the settings that shape no answer. A newer setting appears
    /// only where it is used. The order of the fields is part of a run's key.
    pub fn identity(&self) -> Value {
        let mut identity = json!({
            "name": self.name,
            "endpoints": [],
            "api_key_env": null,
            "window": self.window,
            "temperature": self.temperature,
            "seed": self.seed,
            "max_turns": self.turns(),
            "max_output_tokens": self.max_output_tokens,
            "protocol": self.protocol,
            "output": self.output,
            "extra": self.extra,
            "canned": self.canned,
            "same_answer_limit": 5,
            "check_token_counts": true,
            "timeout_s": 600.0,
            "concurrency": null,
            "retries": 4,
            "reruns": 1,
            "reconnect_s": 60.0,
            "prices": null,
        });
        let newer = [
            ("args", !self.args.is_empty(), json!(self.args)),
            ("env", !self.env.is_empty(), json!(self.env)),
            ("sandbox", self.sandbox.is_some(), json!(self.sandbox)),
            ("allow_hosts", !self.allow_hosts.is_empty(), json!(self.allow_hosts)),
            ("native_notes", self.native_notes, json!(true)),
            ("omit", !self.omit.is_empty(), json!(self.omit)),
            (
                LIMITS_TURNS,
                self.max_turns == Some(TURNS) && self.capabilities().is_managed,
                json!(true),
            ),
        ];
        for (key, _, value) in newer.into_iter().filter(|(_, is_used, _)| *is_used) {
            identity[key] = value;
        }
        identity
    }

    /// Turns an [`identity`](Self::identity) into JSON that reads as the spec which it was made of.
    pub fn restore(identity: &mut Value) {
        let Some(keys) = identity.as_object_mut() else { return };
        keys.shift_remove("timeout_s");
        if keys.shift_remove(LIMITS_TURNS).is_none() && keys.get("max_turns") == Some(&json!(TURNS))
        {
            keys.shift_remove("max_turns");
        }
    }

    /// The replies that may call tools in the built-in tool loop.
    pub fn turns(&self) -> u32 {
        self.max_turns.unwrap_or(TURNS)
    }

    /// `sandbox`, or its default for this model.
    pub fn isolation(&self) -> Isolation {
        let default =
            if self.capabilities().is_managed { Isolation::Auto } else { Isolation::None };
        self.sandbox.clone().unwrap_or(default)
    }

    /// Its prices. Those for the cache of `anthropic:` are written out, as stored plans have them.
    pub fn pricing(&self) -> Pricing {
        let mut prices = self.prices;
        if let (Some(prices), ModelKind::Anthropic(_)) = (&mut prices, self.kind()) {
            prices.cached.get_or_insert(prices.input * 0.1);
            prices.cache_write.get_or_insert(prices.input * 1.25);
        }
        Pricing { prices, model_prices: self.model_prices.clone() }
    }

    /// Checks each setting's range, and that it suits the kind of model, without contacting anything.
    pub fn validate(&self) -> Result<(), Error> {
        if matches!(self.kind(), ModelKind::Custom(_)) {
            return self.validate_settings();
        }
        let runs_program = self.capabilities().runs_program;
        let for_agents = [
            ("args", !self.args.is_empty()),
            ("env", !self.env.is_empty()),
            ("allow_hosts", !self.allow_hosts.is_empty()),
            ("native_notes", self.native_notes),
            ("model_prices", !self.model_prices.is_empty()),
        ];
        if let Some((key, _)) = for_agents.iter().find(|(_, set)| *set && !runs_program) {
            let problem = format!("`{key}` is for agents, and `{}` is none", self.name);
            return Err(Error::setting(problem, format!("remove `{key}`")));
        }
        if runs_program && !self.omit.is_empty() {
            let problem = format!("`omit` cannot change the requests that `{}` sends", self.name);
            return Err(Error::setting(problem, "remove `omit`"));
        }
        self.validate_settings()
    }

    /// Checks each setting's range, whatever the name: a back end of the caller's own may have any.
    pub(crate) fn validate_settings(&self) -> Result<(), Error> {
        let is_variable = |name: &String| !name.is_empty() && !name.contains(['=', '\0']);
        let checks = [
            ("temperature", "from 0 to 2", (0.0..=2.0).contains(&self.temperature)),
            ("timeout_s", "from 0.01 to 604800", (0.01..=MAX_SECONDS).contains(&self.timeout())),
            ("reconnect_s", "from 0 to 604800", (0.0..=MAX_SECONDS).contains(&self.reconnect_s)),
            ("max_turns", "from 1 to 1000", (1..=1000).contains(&self.turns())),
            ("max_output_tokens", "at least 1", self.max_output_tokens > 0),
            ("window", "at least 256", self.window.is_none_or(|tokens| tokens >= 256)),
            ("retries", "at most 100", self.retries <= 100),
            ("reruns", "at most 100", self.reruns <= 100),
            ("same_answer_limit", "0, or at least 2", self.same_answer_limit != 1),
            ("prices", "zero or more", self.prices.iter().all(Prices::are_valid)),
            ("model_prices", "zero or more", self.model_prices.values().all(Prices::are_valid)),
            ("env", "keyed by names of variables", self.env.keys().all(is_variable)),
            (
                "canned",
                "texts that are not blank",
                self.canned.iter().all(|t| !t.trim().is_empty()),
            ),
            (
                "concurrency",
                "from 1 to 512",
                self.concurrency.is_none_or(|runs| (1..=512).contains(&runs)),
            ),
        ];
        match checks.iter().find(|(_, _, holds)| !holds) {
            Some((key, range, _)) => Err(Error::setting(
                format!("the model's `{key}` is out of range"),
                format!("`{key}` must be {range}"),
            )),
            None => Ok(()),
        }
    }

    /// Its name, taken apart. Nothing else reads the name.
    pub fn kind(&self) -> ModelKind<'_> {
        let (name, rest) = self.name.split_once(':').unwrap_or((&self.name, ""));
        let (name, rest) = (name.trim(), Some(rest.trim()).filter(|rest| !rest.is_empty()));
        match (name.to_ascii_lowercase().as_str(), rest) {
            ("baseline", None) => ModelKind::Baseline,
            ("anthropic", Some(model)) => ModelKind::Anthropic(model),
            ("ollama", Some(model)) => ModelKind::Ollama(model),
            ("openai", Some(model)) => ModelKind::OpenAi(model),
            ("command", Some(line)) => ModelKind::Command(line),
            ("custom", Some(name)) => ModelKind::Custom(name),
            (_, model) => ModelKind::Agent { name, model },
        }
    }

    /// What its back end can do, as far as that is known without reaching it.
    pub fn capabilities(&self) -> Capabilities {
        let kind = self.kind();
        let is_managed = matches!(kind, ModelKind::Agent { .. });
        let runs_program = is_managed || matches!(kind, ModelKind::Command(_));
        Capabilities {
            uses_job_tools: !runs_program && !matches!(kind, ModelKind::Custom(_)),
            is_searcher: kind == ModelKind::Baseline,
            runs_program,
            loads_notes: is_managed || self.native_notes,
            is_managed,
            ..Capabilities::default()
        }
    }
}

/// A model's name, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelKind<'a> {
    /// `baseline`.
    Baseline,
    /// `anthropic:NAME`.
    Anthropic(&'a str),
    /// `ollama:NAME`.
    Ollama(&'a str),
    /// `openai:NAME`.
    OpenAi(&'a str),
    /// `command:PROGRAM ARGS`.
    Command(&'a str),
    /// `custom:NAME`, a back end that the caller supplies.
    Custom(&'a str),
    /// Any other name, which `ctxlab-agents` looks up among the coding agents.
    Agent {
        /// The agent.
        name: &'a str,
        /// The model after it.
        model: Option<&'a str>,
    },
}

/// How a model calls tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Protocol {
    /// Native calls where the server has them for this model, else JSON actions.
    #[default]
    Auto,
    /// The server's own tool calls.
    Native,
    /// Each reply is one JSON action, held to a schema.
    Json,
}
