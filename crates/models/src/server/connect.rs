//! Reaching a model's servers, and asking each what it knows of the model.

use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use ctxlab_runner::{Error, Message, ModelSpec, Protocol, Role, UpstreamKind};
use ollama_rs::models::ModelInfo;
use serde_json::{Value, json};

use super::http::Endpoint;
use super::request::Request;
use super::shape::Shape;
use super::throttle::Throttle;
use super::{Facts, Server, ollama};
use crate::route::{Provider, Route, variables};
use crate::wire::items;

impl Server {
    pub(crate) async fn connect(
        spec: ModelSpec,
        api: Provider,
        model: &str,
    ) -> Result<Self, Error> {
        let env = variables();
        // `openai:` names an API, and not the company.
        if api == Provider::OpenAi
            && spec.endpoints.is_empty()
            && !env.contains_key("OPENAI_BASE_URL")
        {
            let hint =
                "set OPENAI_BASE_URL or the model's `endpoints`, as in http://localhost:8000/v1";
            return Err(Error::unavailable(&spec.name, "no base URL was given", hint));
        }
        let route = Route::find(&spec, api, None, &env)?;
        route.check_key(&spec.name)?;
        let timeout = std::time::Duration::from_secs_f64(spec.timeout());
        let endpoints = route.upstreams.iter().map(|to| Endpoint::new(to, timeout));
        let endpoints = endpoints.collect::<Result<_, _>>()?;
        let mut server = Self {
            route,
            model: model.to_owned(),
            shape: Mutex::new(Shape::new(&spec)),
            native: AtomicBool::new(spec.protocol != Protocol::Json),
            in_thought: AtomicBool::new(false),
            spec,
            endpoints,
            next_lane: AtomicUsize::new(0),
            facts: Facts::default(),
            served_window: OnceLock::new(),
            proven: tokio::sync::Mutex::new(0),
            sample: tokio::sync::OnceCell::new(),
            throttle: Throttle::default(),
        };
        for (position, endpoint) in server.endpoints.iter().enumerate() {
            let facts = match api {
                Provider::Anthropic => server.inspect_anthropic(endpoint).await?,
                Provider::Ollama => server.inspect_ollama(endpoint).await?,
                _ => server.inspect_openai(endpoint).await?,
            };
            if position > 0 && facts != server.facts {
                let (first, endpoint) = (&server.endpoints[0].upstream, &endpoint.upstream);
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

    async fn inspect_anthropic(&self, endpoint: &Endpoint) -> Result<Facts, Error> {
        let about = self.look_up(endpoint, &format!("/models/{}", self.model)).await?;
        if about["id"].is_string() {
            let window = about["max_input_tokens"].as_u64().filter(|&tokens| tokens > 0);
            return Ok(Facts { window, ..Facts::default() });
        }
        self.try_out(endpoint, &[]).await
    }

    async fn inspect_openai(&self, endpoint: &Endpoint) -> Result<Facts, Error> {
        let list = self.look_up(endpoint, "/models").await?;
        let (models, tagged) = (items(&list["data"]), format!("{}:latest", self.model));
        if let Some(entry) = models.iter().find(|m| m["id"] == *self.model || m["id"] == *tagged) {
            // vLLM states its window here.
            return Ok(Facts { window: entry["max_model_len"].as_u64(), ..Facts::default() });
        }
        let names: Vec<_> = models.iter().filter_map(|m| m["id"].as_str()).take(20).collect();
        self.try_out(endpoint, &names).await
    }

    async fn inspect_ollama(&self, endpoint: &Endpoint) -> Result<Facts, Error> {
        let model = &self.model;
        let tags = endpoint.get(ollama::TAGS).await;
        let tags = tags.map_err(|error| self.refusal(endpoint, &error))?;
        let Some(listed) = ollama::entry(&tags, model) else {
            let others = items(&tags["models"]).iter();
            let others: Vec<_> =
                others.filter_map(|entry| entry["name"].as_str()).take(20).collect();
            let others = if others.is_empty() { "none".into() } else { others.join(", ") };
            let problem = format!("{} does not have it (its models: {others})", endpoint.upstream);
            return Err(self.unavailable(problem, format!("run `ollama pull {model}`")));
        };
        // Proxies and older servers say less; the first request then finds out about tools.
        let shown = endpoint.post(ollama::SHOW, &json!({ "model": model })).await;
        let info = shown.ok().and_then(|shown| serde_json::from_value::<ModelInfo>(shown).ok());
        let (details, abilities) = info.map(|i| (i.model_info, i.capabilities)).unwrap_or_default();
        let lengths = details.iter().filter(|(key, _)| key.ends_with(".context_length"));
        let own = lengths.filter_map(|(_, tokens)| tokens.as_u64()).max().unwrap_or(u64::MAX);
        if let Some(asked) = self.spec.window.filter(|&asked| asked > own) {
            let problem = format!(
                "its window is {own} tokens, and Ollama would silently cut {asked} to that"
            );
            return Err(self.unavailable(problem, format!("set `window = {own}` or less")));
        }
        Ok(Facts {
            digest: listed["digest"].as_str().map(str::to_owned),
            window: Some(self.spec.window.unwrap_or(own.min(ollama::DEFAULT_WINDOW))),
            lacks_tools: !abilities.is_empty()
                && !abilities.iter().any(|ability| ability == "tools"),
        })
    }

    /// What the server has at `path`; null if it has nothing there.
    async fn look_up(&self, endpoint: &Endpoint, path: &str) -> Result<Value, Error> {
        match endpoint.get(path).await {
            Err(error)
                if matches!(error.kind(), UpstreamKind::Unreachable | UpstreamKind::TimedOut) =>
            {
                Err(self.refusal(endpoint, &error))
            }
            found => Ok(found.unwrap_or_default()),
        }
    }

    /// Some servers list no models, or answer to any name, so only a request can tell.
    async fn try_out(&self, endpoint: &Endpoint, listed: &[&str]) -> Result<Facts, Error> {
        let messages = [Message::new(Role::User, "Say OK.")];
        let request = Request { messages: &messages, ..Request::default() };
        let shape = Shape { limit: 1, ..Shape::new(&self.spec) };
        match self.send(endpoint, &request, &shape).await {
            Err(mut error) if matches!(error.status(), 300..=399 | 401..=405) => {
                if !listed.is_empty() {
                    let said = ctxlab_runner::text::excerpt(&error.said, 200);
                    error.upstream.message = format!("{said} (its models: {})", listed.join(", "));
                }
                Err(self.refusal(endpoint, &error))
            }
            Err(error) if error.is_bad_key() => Err(self.refusal(endpoint, &error)),
            _ => Ok(Facts::default()),
        }
    }
}
