//! A connected model: whoever answers, behind one type.

mod attempt;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::external::Agent;
use crate::runtime::on_own_thread;
use crate::{Backend, Capabilities, Error, Failure, FailureKind, ModelSpec, Named, Usage, action};

/// Part of every key. Raise it when the loop's prompts or the baseline's ways change.
const LOOP_VERSION: &str = "1";

type Counter = Arc<dyn Fn(&str) -> usize + Send + Sync>;

/// A model that has been reached. Cheap to clone, and usable from any thread.
#[derive(Clone)]
pub struct Model(Arc<Connected>);

struct Connected {
    spec: ModelSpec,
    backend: Arc<dyn Backend>,
    counter: Counter,
    digest: Option<String>,
    fingerprint: String,
}

/// Options for connecting a [`Model`].
#[must_use = "there is no model until `connect`"]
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

    /// Checks the spec, and that a `command:` agent's program exists.
    pub fn connect(self) -> Result<Model, Error> {
        let Self { spec, counter, base_dir, backend } = self;
        let backend = match backend {
            Some(backend) => spec.validate_settings().map(|()| backend)?,
            None => named_by(&spec, &base_dir)?,
        };
        let digest = backend.digest();
        let settings = spec.identity().to_string();
        let parts = [LOOP_VERSION, &settings, digest.as_deref().unwrap_or("")];
        let fingerprint = crate::job::hash(parts).to_hex().to_string();
        tracing::info!(model = %spec.name, ?digest, "connected");
        Ok(Model(Arc::new(Connected { spec, backend, counter, digest, fingerprint })))
    }
}

fn named_by(spec: &ModelSpec, base_dir: &Path) -> Result<Arc<dyn Backend>, Error> {
    spec.validate()?;
    match spec.backend()? {
        Named::Command(line) => Ok(Arc::new(Agent::new(line, spec, base_dir)?)),
        _ => Err(Error::setting(
            format!("`{}` has no back end here", spec.name),
            "give `ModelBuilder::backend` one, or connect it with `ctxlab-models` or `ctxlab-agents`",
        )),
    }
}

impl Model {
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

    /// What its back end can do.
    pub fn capabilities(&self) -> Capabilities {
        self.0.backend.capabilities()
    }

    /// The context window in tokens, where it is known.
    pub fn window(&self) -> Option<u64> {
        self.capabilities().window.or(self.0.spec.window)
    }

    /// How a run would fail if its prompt began with this many tokens; `None` if they fit.
    pub fn overflow(&self, tokens: u64) -> Option<Failure> {
        self.0.backend.overflow(tokens)
    }

    /// The optional request fields that its server has refused so far, and that are now left out.
    pub fn dropped_fields(&self) -> Vec<String> {
        self.0.backend.dropped_fields()
    }

    /// Whether this is the deterministic searcher, and no model at all.
    pub fn is_baseline(&self) -> bool {
        self.capabilities().is_searcher
    }

    /// Whether this is an agent or another [`Backend`] that brings its own tools.
    pub fn is_external(&self) -> bool {
        !self.capabilities().uses_job_tools
    }

    /// Whether its runs can report their cost, so that a limit on cost needs no prices.
    pub fn reports_cost(&self) -> bool {
        self.capabilities().reports_cost
    }

    /// The most runs in flight.
    pub fn concurrency(&self) -> usize {
        self.0.spec.concurrency.or_else(|| self.capabilities().concurrency).unwrap_or(1)
    }

    /// Asks one question, with no tools, retrying as the spec says.
    pub fn complete(&self, prompt: &Prompt) -> Result<Completion, Error> {
        let completion = on_own_thread(|| self.0.backend.complete(prompt, self))??;
        self.canned(&completion.text).map_or(Ok(completion), |f| Err(Error::Completion(f)))
    }

    /// The tokens of `text`, by its [counter](ModelBuilder::counter).
    pub fn count(&self, text: &str) -> u64 {
        (self.0.counter)(text) as u64
    }

    /// The least that an agent can have used, where it says nothing.
    pub(crate) fn estimate(&self, prompt: &str, answer: &str) -> Usage {
        Usage { partial: true, ..Usage::estimate(self.count(prompt), self.count(answer)) }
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
#[non_exhaustive]
pub struct Prompt {
    /// The system message.
    pub system: Option<String>,
    /// The user's message.
    pub user: String,
    /// The schema of the reply.
    pub schema: Option<Value>,
    /// The seed, where it is not the spec's.
    pub seed: Option<u32>,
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

    pub(crate) fn as_text(&self) -> String {
        let schema = self.schema.as_ref().map(action::in_words);
        let parts = self.system.iter().chain([&self.user]).chain(&schema);
        parts.map(String::as_str).collect::<Vec<_>>().join("\n\n")
    }
}

/// The reply to a [`Prompt`].
#[derive(Clone, Debug)]
pub struct Completion {
    /// The reply, without thinking.
    pub text: String,
    /// Its tokens.
    pub usage: Usage,
}
