//! Model servers: what Ollama, Anthropic and OpenAI-compatible ones have in common.

mod anthropic;
mod connect;
mod error;
mod history;
mod http;
mod ollama;
mod openai;
mod reply;
mod request;
mod retry;
mod shape;
mod throttle;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use ctxlab_runner::{Error, Message, ModelSpec, Protocol, Role, UpstreamKind};

pub use self::error::RequestError;
pub(crate) use self::error::delay_in_headers;
use self::http::Endpoint;
pub use self::http::ping;
pub(crate) use self::reply::{Finish, Reply};
pub(crate) use self::request::{Request, sendable};
pub(crate) use self::retry::LIMIT_PATIENCE;
use self::shape::Shape;
pub use self::throttle::{Slot, Throttle};
use crate::route::{Provider, Route};

/// What a server counted for one prompt of our choosing, sent twice.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) first: u64,
    /// The second count was far lower, so the server leaves out what it had in its cache.
    pub(crate) omits_cached: bool,
}

/// What a server says of a model when asked.
#[derive(Default, PartialEq)]
pub(crate) struct Facts {
    pub(crate) digest: Option<String>,
    window: Option<u64>,
    lacks_tools: bool,
}

pub(crate) struct Server {
    pub(crate) spec: ModelSpec,
    /// The server's own name for the model.
    model: String,
    pub(crate) route: Route,
    endpoints: Vec<Endpoint>,
    next_lane: AtomicUsize,
    pub(crate) facts: Facts,
    /// The window that Ollama chose for itself behind `/v1`, where we cannot set it.
    served_window: OnceLock<Option<u64>>,
    /// The most tokens that the server has been shown to read without a cut.
    proven: tokio::sync::Mutex<u64>,
    sample: tokio::sync::OnceCell<Option<Sample>>,
    native: AtomicBool,
    /// Whether the chat template opens the model's thinking in the prompt.
    in_thought: AtomicBool,
    pub(crate) shape: Mutex<Shape>,
    throttle: Throttle,
}

impl Server {
    pub(crate) fn window(&self) -> Option<u64> {
        let served = self.served_window.get().copied().flatten();
        [self.spec.window, self.facts.window, served].into_iter().flatten().min()
    }

    pub(crate) fn has_native_tools(&self) -> bool {
        self.native.load(Ordering::Relaxed)
    }

    /// The endpoint for the next conversation. The endpoints take turns.
    pub(crate) fn lane(&self) -> usize {
        self.next_lane.fetch_add(1, Ordering::Relaxed) % self.endpoints.len()
    }

    /// Whether a request that went without the `dropped` fields had a seed.
    pub(crate) fn sends_seed(&self, dropped: &[String]) -> bool {
        let mut absent = dropped.iter().chain(&self.spec.omit);
        self.route.provider != Provider::Anthropic && !absent.any(|field| field.ends_with("seed"))
    }

    /// Sends one request. A schema that the server does not take is put to the model in words.
    async fn send(
        &self,
        endpoint: &Endpoint,
        request: &Request<'_>,
        shape: &Shape,
    ) -> Result<Reply, RequestError> {
        let (mut request, mut messages) = (*request, Vec::new());
        let is_refused = !shape.sends(&self.spec, shape::schema_field(self.route.provider));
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
        let (spec, model) = (&self.spec, &*self.model);
        let (path, body) = match self.route.provider {
            Provider::Anthropic => ("/messages", anthropic::body(model, spec, &request, shape)),
            Provider::Ollama => {
                (ollama::CHAT, ollama::body(model, spec, self.window(), &request, shape))
            }
            _ => ("/chat/completions", openai::body(model, spec, &request, shape)),
        };
        let reply = endpoint.post(path, &body).await?;
        if reply["system_fingerprint"] == "fp_ollama" && self.served_window.get().is_none() {
            // Behind `/v1` Ollama cuts prompts to a window of its own choosing, which it states here.
            let loaded = endpoint.get(ollama::LOADED).await.unwrap_or_default();
            let window = ollama::entry(&loaded, model).and_then(|m| m["context_length"].as_u64());
            let _ = self.served_window.set(window);
        }
        Reply::parse(&reply)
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

    /// Whether the server stops reading at about `tokens`. It is sent a longer test prompt, unless an
    /// earlier one has settled that. A server that refuses the prompt does not cut it.
    pub(crate) async fn cuts_at(&self, tokens: u64) -> bool {
        let (mut proven, more) = (self.proven.lock().await, tokens + tokens / 20);
        if *proven < more {
            let filler =
                format!("{}{}", rand::random::<u32>(), " word".repeat(tokens as usize * 3 / 2));
            let messages = [Message::new(Role::User, filler)];
            let request = Request { messages: &messages, ..Request::default() };
            let shape = Shape { limit: 16, ..ctxlab_io::lock(&self.shape).clone() };
            let reply = self.send(&self.endpoints[0], &request, &shape).await;
            *proven = reply.ok().and_then(|reply| reply.read()).unwrap_or(u64::MAX);
        }
        *proven < more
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
    fn refusal(&self, endpoint: &Endpoint, error: &RequestError) -> Error {
        let hint = match self.route.provider {
            _ if error.is_bad_key() => self.route.key_hint(),
            _ if error.kind() == UpstreamKind::NoCredit || error.status() == 429 => {
                "check the account's credit and quota".into()
            }
            Provider::Ollama => {
                "start it with `ollama serve`, or set OLLAMA_HOST or the model's `endpoints`".into()
            }
            provider => format!(
                "check the model's name, and the base URL in `endpoints` or {}",
                provider.address_variable()
            ),
        };
        self.unavailable(format!("{}: {error}", endpoint.upstream), hint)
    }
}
