//! The built-in back ends: the searcher, and a model behind a server.

use ctxlab_io::lock;
use ctxlab_runner::{
    Backend, Capabilities, Cause, Completion, Counter, Error, Failure, Message, Model,
    ModelBuilder, ModelKind, ModelSpec, Outcome, Prompt, Request, Role, wait,
};

use crate::baseline::Baseline;
use crate::route::Provider;
use crate::server::{self, Server, sendable};
use crate::session::{Session, Speaker};
use crate::window::Gauge;

/// Connects with default options. A model that cannot be reached is an error.
pub fn connect(spec: &ModelSpec) -> Result<Model, Error> {
    builder(spec)?.connect()
}

/// [`Model::builder`], with its back end set if `spec` names `baseline` or a model behind a server.
/// Every endpoint of such a model must have it.
pub fn builder(spec: &ModelSpec) -> Result<ModelBuilder, Error> {
    let builder = Model::builder(spec);
    let (provider, model) = match spec.kind() {
        ModelKind::Anthropic(model) => (Provider::Anthropic, model),
        ModelKind::Ollama(model) => (Provider::Ollama, model),
        ModelKind::OpenAi(model) => (Provider::OpenAi, model),
        ModelKind::Baseline => return spec.validate().map(|()| builder.backend(Searcher)),
        _ => return Ok(builder),
    };
    spec.validate()?;
    Ok(builder.backend(wait(Server::connect(spec.clone(), provider, model))??))
}

/// Holds one conversation, which adds to what `outcome` has spent.
fn converse(request: &Request, speaker: Speaker, mut outcome: Outcome) -> Result<Outcome, Error> {
    outcome.usage.get_or_insert_default();
    outcome.failure = match wait(Session::new(request, speaker, &mut outcome).converse())? {
        Err(Error::Completion(failure)) => Some(failure),
        ended => ended.map(|()| None)?,
    };
    Ok(outcome)
}

struct Searcher;

impl Backend for Searcher {
    /// The searcher gets what a model would read, and no label or corpus.
    fn answer(&self, request: &Request<'_>) -> Result<Outcome, Error> {
        let tools: Vec<_> = request.tools().iter().map(|tool| tool.definition()).collect();
        let baseline = Baseline::new(request.question(), request.packet(), &tools);
        converse(request, Speaker::Baseline(Box::new(baseline)), Outcome::default())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            uses_job_tools: true,
            is_searcher: true,
            concurrency: std::thread::available_parallelism().ok().map(usize::from),
            ..Capabilities::default()
        }
    }

    fn complete(&self, _: &Prompt, _: &ModelSpec, _: &Counter) -> Result<Completion, Error> {
        Err(Error::setting(
            "`baseline` is a searcher, and cannot write free text",
            "name a model: `ollama:NAME`, `openai:NAME`, `anthropic:NAME` or `command:PROGRAM`",
        ))
    }
}

impl Backend for Server {
    fn answer(&self, request: &Request<'_>) -> Result<Outcome, Error> {
        let (was_native, speaker) =
            (self.has_native_tools(), || Speaker::Server(self, self.lane()));
        let outcome = converse(request, speaker(), Outcome::default())?;
        // A server that turns out to have no native tool calls is asked again, for JSON actions.
        let is_outage = outcome.failure.as_ref().is_some_and(|it| it.cause == Cause::Outage);
        if is_outage && was_native && !self.has_native_tools() {
            return converse(request, speaker(), outcome);
        }
        Ok(outcome)
    }

    fn digest(&self) -> Option<String> {
        self.facts.digest.clone()
    }

    fn capabilities(&self) -> Capabilities {
        let each = if self.route.provider == Provider::Ollama { 1 } else { 4 };
        let concurrency = Some(each * self.route.upstreams.len());
        Capabilities { concurrency, window: self.window(), ..self.spec.capabilities() }
    }

    fn overflow(&self, tokens: u64) -> Option<Failure> {
        let error = Gauge::new(tokens, &self.spec).before(self.window()).err()?;
        if let Error::Completion(failure) = error { Some(failure) } else { None }
    }

    fn dropped_fields(&self) -> Vec<String> {
        lock(&self.shape).dropped.iter().cloned().collect()
    }

    fn complete(
        &self,
        prompt: &Prompt,
        spec: &ModelSpec,
        counter: &Counter,
    ) -> Result<Completion, Error> {
        let system = prompt.system.iter().map(|text| Message::new(Role::System, text));
        let messages: Vec<_> = system.chain([Message::new(Role::User, &prompt.user)]).collect();
        let size = messages.iter().map(|message| counter(&message.content)).sum();
        let gauge = Gauge::new(size, spec);
        gauge.before(self.window())?;
        let request = server::Request {
            messages: &messages,
            schema: prompt.schema.as_ref(),
            seed: sendable(prompt.seed.unwrap_or(spec.seed)),
            lane: self.lane(),
            ..server::Request::default()
        };
        let mut reply = wait(self.chat(&request))??;
        wait(gauge.after(&mut reply, self))??;
        reply.unfiltered()?;
        let usage = reply.usage_or(size, counter(&reply.message.content));
        Ok(Completion { text: reply.message.content, usage, reported_cost: None })
    }
}
