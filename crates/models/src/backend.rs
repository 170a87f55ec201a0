//! The built-in back ends: the searcher, and a model behind a server.

use ctxlab_runner::{
    Backend, Capabilities, Completion, Counter, Error, Failure, Message, Model, ModelBuilder,
    ModelKind, ModelSpec, Outcome, Prompt, Request, Role, Usage, wait,
};

use crate::baseline::Baseline;
use crate::fault::Fault;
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
    Ok(match spec.kind() {
        ModelKind::Baseline => spec.validate().map(|()| builder.backend(Searcher))?,
        ModelKind::Anthropic(_) | ModelKind::Ollama(_) | ModelKind::OpenAi(_) => {
            spec.validate()?;
            builder.backend(Served(wait(Server::connect(spec.clone()))??))
        }
        _ => builder,
    })
}

/// Holds the conversation, and again if the server turns out to have no native tool calls.
fn converse<'a>(
    request: &Request<'_>,
    speaker: impl Fn() -> Speaker<'a>,
) -> Result<Outcome, Error> {
    let mut outcome = Outcome::default().with_usage(Usage::default());
    let mut result = wait(Session::new(request, speaker(), &mut outcome).converse())?;
    if matches!(result, Err(Fault::NoNativeTools)) {
        result = wait(Session::new(request, speaker(), &mut outcome).converse())?;
    }
    outcome.failure = result.err().map(Fault::into_failure).transpose()?;
    Ok(outcome)
}

struct Searcher;

impl Backend for Searcher {
    /// The searcher gets what a model would read, and no label or corpus.
    fn answer(&self, request: &Request<'_>) -> Result<Outcome, Error> {
        let tools: Vec<_> = request.tools().iter().map(|tool| tool.definition()).collect();
        let baseline = || Baseline::new(request.question(), request.packet(), &tools);
        converse(request, || Speaker::Baseline(Box::new(baseline())))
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

struct Served(Server);

impl Served {
    async fn ask(&self, prompt: &Prompt, counter: &Counter) -> Result<Completion, Fault> {
        let server = &self.0;
        let system = prompt.system.iter().map(|text| Message::new(Role::System, text));
        let messages: Vec<_> = system.chain([Message::new(Role::User, &prompt.user)]).collect();
        let size = messages.iter().map(|message| counter(&message.content)).sum();
        let gauge = Gauge::new(size, &server.spec);
        gauge.before(server.window())?;
        let request = server::Request {
            messages: &messages,
            schema: prompt.schema.as_ref(),
            seed: sendable(prompt.seed.unwrap_or(server.spec.seed)),
            lane: server.lane(),
            ..server::Request::default()
        };
        let mut reply = server.chat(&request).await?;
        gauge.after(&mut reply, server).await?;
        reply.unfiltered()?;
        let usage = reply.usage_or(size, counter(&reply.message.content));
        Ok(Completion { text: reply.message.content, usage, reported_cost: None })
    }
}

impl Backend for Served {
    fn answer(&self, request: &Request<'_>) -> Result<Outcome, Error> {
        converse(request, || Speaker::Server(&self.0, self.0.lane()))
    }

    fn digest(&self) -> Option<String> {
        self.0.digest().map(str::to_owned)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            uses_job_tools: true,
            concurrency: Some(self.0.default_concurrency()),
            window: self.0.window(),
            ..Capabilities::default()
        }
    }

    fn overflow(&self, tokens: u64) -> Option<Failure> {
        Gauge::new(tokens, &self.0.spec).before(self.0.window()).err()?.into_failure().ok()
    }

    fn dropped_fields(&self) -> Vec<String> {
        self.0.dropped_fields()
    }

    fn complete(
        &self,
        prompt: &Prompt,
        _: &ModelSpec,
        counter: &Counter,
    ) -> Result<Completion, Error> {
        wait(self.ask(prompt, counter))?
            .or_else(|fault| Err(Error::Completion(fault.into_failure()?)))
    }
}
