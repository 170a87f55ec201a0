//! Model servers: what Ollama, Anthropic and OpenAI-compatible ones have in common.

mod anthropic;
mod error;
mod history;
mod http;
mod ollama;
mod openai;
mod reply;
mod retry;
mod shape;
mod throttle;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use ctxlab_runner::{Error, Message, ModelSpec, Named, Protocol, Role, ToolDefinition};
use serde_json::Value;

use self::error::RequestError;
pub(crate) use self::error::delay_in_headers;
use self::http::Http;
pub(crate) use self::http::{client, variable_value};
pub(crate) use self::reply::{Finish, Reply};
pub(crate) use self::retry::LIMIT_PATIENCE;
use self::shape::Shape;
use self::throttle::Throttle;

#[derive(Clone, Copy, Default)]
pub(crate) struct Request<'a> {
    pub(crate) messages: &'a [Message],
    pub(crate) tools: &'a [&'a ToolDefinition],
    /// The model may not call the tools any more. Each API has its own way to say so.
    pub(crate) is_last: bool,
    pub(crate) schema: Option<&'a Value>,
    pub(crate) seed: u32,
    /// The endpoint to try first.
    pub(crate) lane: usize,
}

/// A seed that every server takes: some read it as a signed number of 32 bits.
pub(crate) fn sendable(seed: u32) -> u32 {
    seed & 0x7fff_ffff
}

#[derive(Clone, Copy, PartialEq)]
enum Api {
    Anthropic,
    Ollama,
    OpenAi,
}

impl Api {
    /// The fields that we send, and that a run can do without.
    fn optional_fields(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["temperature", "cache_control"],
            Self::Ollama => &[],
            Self::OpenAi => &["seed", "temperature"],
        }
    }

    /// The field that holds a reply to a schema.
    fn schema_field(self) -> &'static str {
        match self {
            Self::Anthropic => "output_config",
            Self::Ollama => "format",
            Self::OpenAi => "response_format",
        }
    }
}

/// What a server counted for one prompt of our choosing, sent twice.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) first: u64,
    /// The second count was far lower, so the server leaves out what it had in its cache.
    pub(crate) omits_cached: bool,
}

/// What a server says of a model when asked.
#[derive(Default, PartialEq)]
struct Facts {
    digest: Option<String>,
    window: Option<u64>,
    lacks_tools: bool,
}

pub(crate) struct Server {
    api: Api,
    pub(crate) spec: ModelSpec,
    /// The server's own name for the model.
    model: String,
    http: Http,
    endpoints: Vec<String>,
    next_lane: AtomicUsize,
    facts: Facts,
    /// The window that Ollama chose for itself behind `/v1`, where we cannot set it.
    served_window: OnceLock<Option<u64>>,
    sample: tokio::sync::OnceCell<Option<Sample>>,
    native: AtomicBool,
    /// Whether the chat template opens the model's thinking in the prompt.
    in_thought: AtomicBool,
    shape: Mutex<Shape>,
    throttle: Throttle,
}

impl Server {
    pub(crate) async fn connect(spec: ModelSpec) -> Result<Self, Error> {
        let (api, model, endpoints) = match spec.backend()? {
            Named::Anthropic(name) => (Api::Anthropic, name, anthropic::endpoints(&spec)?),
            Named::Ollama(name) => (Api::Ollama, name, ollama::endpoints(&spec)?),
            Named::OpenAi(name) => (Api::OpenAi, name, openai::endpoints(&spec)?),
            _ => return Err(Error::setting("this model has no server", "check its name")),
        };
        let mut server = Self {
            http: Http::new(&spec, &endpoints, api)?,
            model: model.to_owned(),
            shape: Mutex::new(Shape::new(&spec)),
            native: AtomicBool::new(spec.protocol != Protocol::Json),
            in_thought: AtomicBool::new(false),
            api,
            spec,
            endpoints,
            next_lane: AtomicUsize::new(0),
            facts: Facts::default(),
            served_window: OnceLock::new(),
            sample: tokio::sync::OnceCell::new(),
            throttle: Throttle::default(),
        };
        for (position, endpoint) in server.endpoints.iter().enumerate() {
            let facts = match api {
                Api::Anthropic => anthropic::inspect(&server, endpoint).await?,
                Api::Ollama => ollama::inspect(&server, endpoint).await?,
                Api::OpenAi => openai::inspect(&server, endpoint).await?,
            };
            if position > 0 && facts != server.facts {
                let first = &server.endpoints[0];
                let problem =
                    format!("its digest or window differs between {first} and {endpoint}");
                return Err(server.unavailable(problem, "serve one build of it at every endpoint"));
            }
            server.facts = facts;
        }
        if server.facts.lacks_tools {
            server.give_up_native_tools()?;
        }
        Ok(server)
    }

    pub(crate) fn digest(&self) -> Option<&str> {
        self.facts.digest.as_deref()
    }

    pub(crate) fn window(&self) -> Option<u64> {
        let served = self.served_window.get().copied().flatten();
        [self.spec.window, self.facts.window, served].into_iter().flatten().min()
    }

    pub(crate) fn has_native_tools(&self) -> bool {
        self.native.load(Ordering::Relaxed)
    }

    pub(crate) fn default_concurrency(&self) -> usize {
        self.endpoints.len() * if self.api == Api::Ollama { 1 } else { 4 }
    }

    /// The endpoint for the next conversation. The endpoints take turns.
    pub(crate) fn lane(&self) -> usize {
        self.next_lane.fetch_add(1, Ordering::Relaxed) % self.endpoints.len()
    }

    /// The optional fields that the server has refused so far.
    pub(crate) fn dropped_fields(&self) -> Vec<String> {
        ctxlab_runner::lock(&self.shape).dropped.iter().cloned().collect()
    }

    /// Whether a request that went without the `dropped` fields had a seed.
    pub(crate) fn sends_seed(&self, dropped: &[String]) -> bool {
        let mut absent = dropped.iter().chain(&self.spec.omit);
        self.api != Api::Anthropic && !absent.any(|field| field.ends_with("seed"))
    }

    /// Sends one request. A schema that the server does not take is put to the model in words.
    async fn send(
        &self,
        endpoint: &str,
        request: &Request<'_>,
        shape: &Shape,
    ) -> Result<Reply, RequestError> {
        let (mut request, mut messages) = (*request, Vec::new());
        let is_refused = !shape.sends(&self.spec, self.api.schema_field());
        if let Some(schema) = request.schema.take_if(|_| is_refused) {
            messages.extend_from_slice(request.messages);
            // A tool loop has explained its actions already.
            if !request.is_last
                && messages.iter().all(|m| !m.content.contains(crate::protocol::MANUAL))
            {
                messages.push(Message::new(Role::User, ctxlab_runner::action::in_words(schema)));
            }
            request.messages = &messages;
        }
        match self.api {
            Api::Anthropic => anthropic::chat(self, endpoint, &request, shape).await,
            Api::Ollama => ollama::chat(self, endpoint, &request, shape).await,
            Api::OpenAi => openai::chat(self, endpoint, &request, shape).await,
        }
    }

    /// What the server has at `path`; null if it has nothing there.
    async fn look_up(&self, endpoint: &str, path: &str) -> Result<Value, Error> {
        match self.http.get(endpoint, path).await {
            Err(error @ (RequestError::Unreachable(_) | RequestError::TimedOut)) => {
                Err(self.refusal(endpoint, &error))
            }
            found => Ok(found.unwrap_or_default()),
        }
    }

    /// Some servers list no models, or answer to any name, so only a request can tell.
    async fn try_out(&self, endpoint: &str, listed: &[&str]) -> Result<Facts, Error> {
        let messages = [Message::new(Role::User, "Say OK.")];
        let request = Request { messages: &messages, ..Request::default() };
        let shape = Shape { limit: 1, ..Shape::new(&self.spec) };
        match self.send(endpoint, &request, &shape).await {
            Err(mut error @ RequestError::Refused { status: 300..=399 | 401..=405, .. }) => {
                if let (RequestError::Refused { message, .. }, [_, ..]) = (&mut error, listed) {
                    let said = ctxlab_runner::text::excerpt(message, 200);
                    *message = format!("{said} (its models: {})", listed.join(", "));
                }
                Err(self.refusal(endpoint, &error))
            }
            Err(error) if error.is_bad_key() => Err(self.refusal(endpoint, &error)),
            _ => Ok(Facts::default()),
        }
    }

    /// Sends a test prompt, once, to learn whether low counts come from the way the server counts
    /// and not from a cut prompt. If the window is unknown, counts are the only sign of a cut, so
    /// they are not put down to the cache.
    pub(crate) async fn sample(&self) -> Option<Sample> {
        let take = || async {
            // The number keeps the first request out of the cache.
            let filler = format!("{} {}\nSay OK.", rand::random::<u32>(), "word ".repeat(300));
            let messages = [Message::new(Role::User, filler)];
            let request = Request { messages: &messages, ..Request::default() };
            let first = self.chat(&request).await.ok()?.read()?;
            let omits_cached = self.window().is_some()
                && self.chat(&request).await.is_ok_and(|again| again.read() < Some(first / 2));
            Some(Sample { first, omits_cached })
        };
        *self.sample.get_or_init(take).await
    }

    /// Whether a sample has shown that the server counts only the tokens that were not cached.
    pub(crate) fn omits_cached(&self) -> bool {
        self.sample.get().copied().flatten().is_some_and(|sample| sample.omits_cached)
    }

    fn give_up_native_tools(&self) -> Result<(), Error> {
        if self.spec.protocol == Protocol::Native {
            return Err(
                self.unavailable("it has no native tool calls", "set `protocol = \"auto\"`")
            );
        }
        self.native.store(false, Ordering::Relaxed);
        Ok(())
    }

    fn unavailable(&self, problem: impl Into<String>, hint: impl Into<String>) -> Error {
        Error::unavailable(&self.spec.name, problem, hint)
    }

    /// The error for an endpoint that does not serve us, with the likeliest remedy.
    fn refusal(&self, endpoint: &str, error: &RequestError) -> Error {
        let hint = match (error, self.api) {
            _ if error.is_bad_key() => match &self.http.variable {
                Some(variable) => format!("put a valid key in {variable}"),
                None => "name the variable that holds a valid key in `api_key_env`".into(),
            },
            _ if matches!(error.status(), 402 | 429) || error.mentions(&["usage limits"]) => {
                "check the account's quota".into()
            }
            _ if error.mentions(&["credit balance"]) => "add credit to the account".into(),
            (_, Api::Anthropic) => {
                "check the model's name, and the base URL in `endpoints` or ANTHROPIC_BASE_URL"
                    .into()
            }
            (_, Api::Ollama) => {
                "start it with `ollama serve`, or set OLLAMA_HOST or the model's `endpoints`".into()
            }
            (_, Api::OpenAi) => "check the server, the model's name, and the base URL in \
                `endpoints` or OPENAI_BASE_URL, which usually ends in /v1"
                .into(),
        };
        self.unavailable(format!("{endpoint}: {error}"), hint)
    }
}
