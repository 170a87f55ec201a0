//! A connected model: whoever answers, behind one type.

mod attempt;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::action;
use crate::error::Fault;
use crate::external::Agent;
use crate::runtime::{panicked, wait};
use crate::server::{Request, Server};
use crate::spec::Named;
use crate::{Backend, Error, Failure, FailureKind, Message, ModelSpec, Role, Usage};

/// Part of every key. Raise it when the loop's prompts or the baseline's ways change.
const LOOP_VERSION: &str = "1";

type Counter = Arc<dyn Fn(&str) -> usize + Send + Sync>;

/// A model that has been reached. Cheap to clone, and usable from any thread.
#[derive(Clone)]
pub struct Model(Arc<Connected>);

struct Connected {
    spec: ModelSpec,
    kind: Kind,
    counter: Counter,
    digest: Option<String>,
    fingerprint: String,
}

enum Kind {
    Baseline,
    Server(Box<Server>),
    External(Arc<dyn Backend>),
}

/// Options for connecting a [`Model`].
#[must_use = "nothing is contacted until `connect`"]
pub struct ModelBuilder {
    spec: ModelSpec,
    counter: Counter,
    base_dir: PathBuf,
    backend: Option<Arc<dyn Backend>>,
}

impl ModelBuilder {
    /// Counts tokens where no server does, and checks those that a server reports.
    /// Default: one token per four bytes.
    pub fn counter(mut self, count: impl Fn(&str) -> usize + Send + Sync + 'static) -> Self {
        self.counter = Arc::new(count);
        self
    }

    /// The folder that a command's relative paths start from. Default: the current one.
    pub fn base_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.base_dir = dir.into();
        self
    }

    /// Has `backend` answer every job. The spec's name is then only a label, and may be any.
    pub fn backend(self, backend: impl Backend + 'static) -> Self {
        self.shared_backend(Arc::new(backend))
    }

    /// As [`backend`](Self::backend), for a back end that is shared, or whose type is chosen at run
    /// time.
    pub fn shared_backend(mut self, backend: Arc<dyn Backend>) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Checks the spec, and that every endpoint has the model or that the program exists.
    pub fn connect(self) -> Result<Model, Error> {
        let Self { spec, counter, base_dir, backend } = self;
        let kind = match backend {
            Some(backend) => spec.validate_settings().map(|()| Kind::External(backend))?,
            None => Kind::named_by(&spec, &base_dir)?,
        };
        let digest = match &kind {
            Kind::Baseline => None,
            Kind::Server(server) => server.digest().map(str::to_owned),
            Kind::External(backend) => backend.digest(),
        };
        let settings = spec.identity().to_string();
        let parts = [LOOP_VERSION, &settings, digest.as_deref().unwrap_or("")];
        let fingerprint = crate::job::hash(parts).to_hex().to_string();
        tracing::info!(model = %spec.name, ?digest, "connected");
        Ok(Model(Arc::new(Connected { spec, kind, counter, digest, fingerprint })))
    }
}

impl Kind {
    fn named_by(spec: &ModelSpec, base_dir: &Path) -> Result<Self, Error> {
        spec.validate()?;
        match spec.backend()? {
            Named::Baseline => Ok(Self::Baseline),
            Named::Command(line) => Ok(Self::External(Arc::new(Agent::new(line, spec, base_dir)?))),
            Named::Anthropic(_) | Named::Ollama(_) | Named::OpenAi(_) => {
                Ok(Self::Server(Box::new(wait(Server::connect(spec.clone()))??)))
            }
            Named::Agent(agent, _) => Err(Error::setting(
                format!("`{agent}` has no back end here"),
                "give `ModelBuilder::backend` one from `ctxlab-agents`, or use `command:PROGRAM`",
            )),
        }
    }
}

/// A seed that every server takes: some read it as a signed number of 32 bits.
pub(crate) fn sendable(seed: u32) -> u32 {
    seed & 0x7fff_ffff
}

impl Model {
    /// Connects with default options. A model that cannot be reached is an error.
    pub fn connect(spec: &ModelSpec) -> Result<Self, Error> {
        Self::builder(spec).connect()
    }

    /// Options for connecting.
    pub fn builder(spec: &ModelSpec) -> ModelBuilder {
        let counter = Arc::new(|text: &str| text.len().div_ceil(4));
        ModelBuilder { spec: spec.clone(), counter, base_dir: ".".into(), backend: None }
    }

    /// The spec that it was made from.
    pub fn spec(&self) -> &ModelSpec {
        &self.0.spec
    }

    /// Its name in the spec.
    pub fn name(&self) -> &str {
        &self.0.spec.name
    }

    /// Ollama's digest of the model, a hash of an agent's program and scripts, or a back end's own.
    pub fn digest(&self) -> Option<&str> {
        self.0.digest.as_deref()
    }

    /// A hash of the digest and of the settings that shape an answer.
    pub fn fingerprint(&self) -> &str {
        &self.0.fingerprint
    }

    /// The context window in tokens, where it is known.
    pub fn window(&self) -> Option<u64> {
        match &self.0.kind {
            Kind::Server(server) => server.window(),
            _ => self.0.spec.window,
        }
    }

    /// How a run would fail if its prompt began with this many tokens; `None` if they fit.
    pub fn overflow(&self, tokens: u64) -> Option<Failure> {
        let Kind::Server(server) = &self.0.kind else { return None };
        match crate::window::Gauge::new(tokens, self.spec()).before(server.window()) {
            Err(Fault::Run(failure)) => Some(failure),
            _ => None,
        }
    }

    /// The optional request fields that its server has refused so far, and that are now left out.
    pub fn dropped_fields(&self) -> Vec<String> {
        match &self.0.kind {
            Kind::Server(server) => server.dropped_fields(),
            _ => Vec::new(),
        }
    }

    /// Whether this is the deterministic searcher, and no model at all.
    pub fn is_baseline(&self) -> bool {
        matches!(self.0.kind, Kind::Baseline)
    }

    /// Whether this is an agent or another [`Backend`], which brings its own tools.
    pub fn is_external(&self) -> bool {
        matches!(self.0.kind, Kind::External(_))
    }

    /// The most runs in flight.
    pub fn concurrency(&self) -> usize {
        self.0.spec.concurrency.unwrap_or_else(|| match &self.0.kind {
            Kind::Baseline => std::thread::available_parallelism().map_or(1, usize::from),
            Kind::Server(server) => server.default_concurrency(),
            Kind::External(_) => 1,
        })
    }

    /// Asks one question, with no tools, retrying as the spec says.
    pub fn complete(&self, prompt: &Prompt) -> Result<Completion, Error> {
        let (model, prompt) = (self.clone(), prompt.clone());
        let seed = sendable(prompt.seed.unwrap_or(self.0.spec.seed));
        let completed = wait(async move {
            match &model.0.kind {
                Kind::Baseline => Err(Fault::Fatal(Error::setting(
                    "`baseline` is a searcher, and cannot write free text",
                    "name a model: `ollama:NAME`, `openai:NAME`, `anthropic:NAME` or `command:PROGRAM`",
                ))),
                Kind::Server(server) => model.ask(server, &prompt, seed).await,
                Kind::External(backend) => {
                    let (backend, model) = (Arc::clone(backend), model.clone());
                    let asked = move || model.ask_backend(&*backend, &prompt.as_text());
                    let ended = tokio::task::spawn_blocking(asked).await;
                    ended.unwrap_or_else(|_| Err(Fault::Fatal(panicked())))
                }
            }
        })?;
        let completion = completed.map_err(|fault| match fault {
            Fault::Fatal(error) => error,
            Fault::Run(failure) => Error::Completion(failure),
            Fault::NoNativeTools => {
                Error::Completion(Failure::new(FailureKind::Server, "tools were refused"))
            }
        })?;
        self.canned(&completion.text).map_or(Ok(completion), |f| Err(Error::Completion(f)))
    }

    async fn ask(&self, server: &Server, prompt: &Prompt, seed: u32) -> Result<Completion, Fault> {
        let system = prompt.system.iter().map(|text| Message::new(Role::System, text));
        let messages: Vec<_> = system.chain([Message::new(Role::User, &prompt.user)]).collect();
        let size = messages.iter().map(|message| self.count(&message.content)).sum();
        let gauge = crate::window::Gauge::new(size, self.spec());
        gauge.before(server.window())?;
        let schema = prompt.schema.as_ref();
        let lane = server.lane();
        let request = Request { messages: &messages, schema, seed, lane, ..Request::default() };
        let mut reply = server.chat(&request).await?;
        gauge.after(&mut reply, server).await?;
        reply.unfiltered()?;
        let usage = reply.usage_or(size, self.count(&reply.message.content));
        let text = reply.message.content;
        Ok(Completion { text, usage })
    }

    pub(crate) fn count(&self, text: &str) -> u64 {
        (self.0.counter)(text) as u64
    }

    fn ask_backend(&self, backend: &dyn Backend, prompt: &str) -> Result<Completion, Fault> {
        let outcome = backend.complete(prompt, self.spec()).map_err(Fault::Fatal)?;
        let usage = outcome.usage.filter(|usage| usage.is_plausible());
        let usage = usage.unwrap_or_else(|| self.estimate(prompt, &outcome.answer));
        let (text, _) = crate::thinking::split(&outcome.answer);
        outcome.failure.map_or(Ok(Completion { text, usage }), |failure| Err(Fault::Run(failure)))
    }

    /// The least that an agent can have used, where it says nothing.
    fn estimate(&self, prompt: &str, answer: &str) -> Usage {
        Usage { partial: true, ..Usage::estimate(self.count(prompt), self.count(answer)) }
    }

    /// Whether its runs can report their cost, so that a limit on cost needs no prices.
    pub fn reports_cost(&self) -> bool {
        matches!(&self.0.kind, Kind::External(backend) if backend.reports_cost())
    }

    /// Finds a configured template in `answer`, whatever its letter case and line breaks.
    fn canned(&self, answer: &str) -> Option<Failure> {
        let plain =
            |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        let template = self.0.spec.canned.iter().find(|t| plain(answer).contains(&plain(t)))?;
        Some(Failure::new(FailureKind::CannedOutput, format!("the answer contains {template:?}")))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Model({})", self.name())
    }
}

/// One question for [`Model::complete`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Prompt {
    system: Option<String>,
    user: String,
    schema: Option<Value>,
    seed: Option<u32>,
}

impl Prompt {
    /// A prompt of one user message.
    pub fn new(user: impl Into<String>) -> Self {
        Self { system: None, user: user.into(), schema: None, seed: None }
    }

    /// Puts a system message first.
    pub fn system(mut self, system: impl Into<String>) -> Self {
        self.system = Some(system.into());
        self
    }

    /// Asks for JSON under this schema. Not every server enforces it: parse with care.
    pub fn schema(mut self, schema: Value) -> Self {
        self.schema = Some(schema);
        self
    }

    /// Replaces the spec's seed, so that a repeated question is a fresh draw.
    pub fn seed(mut self, seed: u32) -> Self {
        self.seed = Some(seed);
        self
    }

    fn as_text(&self) -> String {
        let schema = self.schema.as_ref().map(action::in_words);
        let parts = self.system.iter().chain([&self.user]).chain(&schema);
        parts.map(String::as_str).collect::<Vec<_>>().join("\n\n")
    }
}

/// The reply to a [`Prompt`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Completion {
    /// The reply, without thinking.
    pub text: String,
    /// Its tokens.
    pub usage: Usage,
}
