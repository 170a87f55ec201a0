//! A connected model: whoever answers, behind one type.

mod attempt;

use std::fmt;
use std::sync::Arc;

use crate::runtime::on_own_thread;
use crate::text::hash;
use crate::{
    Backend, Capabilities, Completion, Counter, End, Error, Evidence, Failure, Job, ModelSpec,
    Prompt,
};

/// Part of every key. Raise it when the loop's prompts or the baseline's ways change.
const LOOP_VERSION: &str = "1";

/// A model that has been reached. Cheap to clone, and usable from any thread.
#[derive(Clone)]
pub struct Model(Arc<Connected>);

struct Connected {
    spec: ModelSpec,
    backend: Arc<dyn Backend>,
    counter: Arc<Counter>,
    digest: Option<String>,
    fingerprint: String,
}

/// Options for connecting a [`Model`].
#[must_use = "there is no model until `connect`"]
pub struct ModelBuilder {
    spec: ModelSpec,
    counter: Arc<Counter>,
    backend: Option<Arc<dyn Backend>>,
}

impl ModelBuilder {
    /// Counts tokens where no server does, and checks those that a server reports.
    /// Default: one token per four bytes.
    pub fn counter(mut self, count: impl Fn(&str) -> usize + Send + Sync + 'static) -> Self {
        self.counter = Arc::new(move |text| count(text) as u64);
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

    /// Checks the spec, and that there is a back end.
    pub fn connect(self) -> Result<Model, Error> {
        let Self { spec, counter, backend } = self;
        spec.validate_settings()?;
        let backend = backend.ok_or_else(|| {
            let hint = "name a model as `ollama:NAME`, `openai:NAME` or `anthropic:NAME`; a program \
                        gets an agent from `ctxlab-agents`, or gives its own to `ModelBuilder::backend`";
            Error::setting(format!("`{}` names no model that is known here", spec.name), hint)
        })?;
        let digest = backend.digest();
        let settings = spec.identity().to_string();
        let parts = [LOOP_VERSION, &settings, digest.as_deref().unwrap_or("")];
        let fingerprint = hash(parts).to_hex().to_string();
        tracing::info!(model = %spec.name, ?digest, "connected");
        Ok(Model(Arc::new(Connected { spec, backend, counter, digest, fingerprint })))
    }
}

impl Model {
    /// Options for connecting.
    pub fn builder(spec: &ModelSpec) -> ModelBuilder {
        ModelBuilder {
            spec: spec.clone(),
            counter: Arc::new(crate::backend::by_bytes),
            backend: None,
        }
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

    /// Whether it has prices or reports its cost, as a limit on cost needs.
    pub fn is_priced(&self) -> bool {
        !self.spec().pricing().is_empty() || self.capabilities().reports_cost
    }

    /// The most runs in flight.
    pub fn concurrency(&self) -> usize {
        self.0.spec.concurrency.or_else(|| self.capabilities().concurrency).unwrap_or(1)
    }

    /// Asks one question, with no tools, retrying as the spec says.
    pub fn complete(&self, prompt: &Prompt) -> Result<Completion, Error> {
        let completion =
            on_own_thread(|| self.0.backend.complete(prompt, self.spec(), &*self.0.counter))??;
        self.canned(&completion.text).map_or(Ok(completion), |f| Err(Error::Completion(f)))
    }

    /// Finds a configured template in `answer`, whatever its letter case and line breaks.
    fn canned(&self, answer: &str) -> Option<Failure> {
        let plain =
            |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        let template = self.0.spec.canned.iter().find(|t| plain(answer).contains(&plain(t)))?;
        Some(Evidence::new(End::Canned, format!("the answer contains {template:?}")).into())
    }
}

impl Job {
    /// A hash of the labels, replicate, prompt, packet, tools and corpus, and of the model's
    /// digest and settings; also of the native context and the version, where there are any. A
    /// logged run is reused only under the same key.
    pub fn key(&self, model: &Model) -> String {
        let (replicate, corpus) = (self.replicate.to_string(), self.corpus.hash());
        let tools: Vec<String> = self.tools.iter().map(|t| t.definition().fingerprint()).collect();
        let parts = [
            self.task.as_str(),
            &self.arm,
            &replicate,
            &self.instructions,
            &self.question,
            &self.packet,
            &corpus,
            model.fingerprint(),
        ];
        let native = self.native.identity().map(|native| format!("native {native}"));
        let version = (!self.version.is_empty()).then(|| format!("version {}", self.version));
        let rest = tools.iter().chain(&native).chain(&version).map(String::as_str);
        hash(parts.into_iter().chain(rest)).to_hex()[..32].to_owned()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Model({})", self.name())
    }
}
