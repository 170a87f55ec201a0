//! The trait behind which any program or library can answer jobs.

use std::collections::BTreeMap;
use std::sync::Arc;

use ctxlab_corpus::Corpus;
use ctxlab_sandbox::Checkout;

use crate::{
    Cause, Completion, Delivery, Edit, Error, Failure, Job, Message, Meter, Model, ModelSpec,
    Native, Prompt, Step, Tool, Usage,
};

/// Something that answers a whole job by itself. A closure will do.
///
/// ```
/// use ctxlab_runner::{Model, ModelSpec, Outcome, Request};
///
/// let echo = |request: &Request| Ok(Outcome::answered(request.question()));
/// let model = Model::builder(&ModelSpec::named("echo")).backend(echo).connect()?;
/// assert_eq!(model.complete(&ctxlab_runner::Prompt::new("Hello"))?.text, "Hello");
/// # Ok::<(), ctxlab_runner::Error>(())
/// ```
pub trait Backend: Send + Sync {
    /// Makes one attempt, on a thread of its own. A run that fails is an [`Outcome`]; an error
    /// means that no other run could succeed either, and halts the driver.
    fn answer(&self, request: &Request<'_>) -> Result<Outcome, Error>;

    /// Whatever changes its answers beside the spec, such as its version. It is part of each key.
    fn digest(&self) -> Option<String> {
        None
    }

    /// What it can do. Default: that of an agent which brings its own tools and reports no cost.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// How a run would fail if its prompt began with this many tokens; `None` if they fit.
    fn overflow(&self, _tokens: u64) -> Option<Failure> {
        None
    }

    /// The optional request fields that its server has refused so far, and that are now left out.
    fn dropped_fields(&self) -> Vec<String> {
        Vec::new()
    }

    /// Answers one question that is about no code, as a judge does.
    fn complete(&self, prompt: &Prompt, model: &Model) -> Result<Completion, Error> {
        let (prompt, empty) = (prompt.as_text(), Corpus::from_memory(&[("empty", &[])]));
        let job = Job::new("", "", &*prompt, empty).instructions("");
        let outcome = self.answer(&Request::new(&job, model.spec(), Meter::default()))?;
        let usage = outcome.usage.filter(|usage| usage.is_plausible());
        let usage = usage.unwrap_or_else(|| model.estimate(&prompt, &outcome.answer));
        let (text, _) = crate::thinking::split(&outcome.answer);
        outcome.failure.map_or(Ok(Completion { text, usage }), |f| Err(Error::Completion(f)))
    }
}

/// What a [`Backend`] can do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// Its runs can report their cost, so that a limit on cost needs no prices.
    pub reports_cost: bool,
    /// It calls the job's [tools](Request::tools) and has none of its own. Its [`Outcome`] is
    /// logged as it is, and its edits become the run's patch.
    pub uses_job_tools: bool,
    /// It is a deterministic searcher, and no model at all.
    pub is_searcher: bool,
    /// The runs in flight, unless the spec says. Default: 1.
    pub concurrency: Option<usize>,
    /// The context window in tokens, where it knows better than the spec.
    pub window: Option<u64>,
}

impl<F: Fn(&Request<'_>) -> Result<Outcome, Error> + Send + Sync> Backend for F {
    fn answer(&self, request: &Request<'_>) -> Result<Outcome, Error> {
        self(request)
    }
}

/// A job, as a [`Backend`] sees it.
#[derive(Debug)]
pub struct Request<'a> {
    job: &'a Job,
    spec: &'a ModelSpec,
    meter: Meter,
    /// The model whose counter counts tokens.
    pub(crate) model: Option<&'a Model>,
}

impl<'a> Request<'a> {
    /// The driver makes these; so may a test of a back end.
    pub fn new(job: &'a Job, spec: &'a ModelSpec, meter: Meter) -> Self {
        Self { job, spec, meter, model: None }
    }

    /// The task's id. It is a label, which no model should see.
    pub fn task(&self) -> &str {
        &self.job.task
    }

    /// The arm's name. It is a label too.
    pub fn arm(&self) -> &str {
        &self.job.arm
    }

    /// Which repeat this is.
    pub fn replicate(&self) -> u32 {
        self.job.replicate
    }

    /// The spec's seed plus the replicate.
    pub fn seed(&self) -> u32 {
        self.spec.seed.wrapping_add(self.job.replicate)
    }

    /// The instructions that open the prompt.
    pub fn instructions(&self) -> &str {
        &self.job.instructions
    }

    /// The arm's context; empty if it has none.
    pub fn packet(&self) -> &str {
        &self.job.packet
    }

    /// What is asked.
    pub fn question(&self) -> &str {
        &self.job.question
    }

    /// The instructions, the packet and the question as one text.
    pub fn prompt(&self) -> String {
        let preamble = self.job.preamble(self.packet());
        let gap = if preamble.is_empty() { "" } else { "\n\n" };
        format!("{preamble}{gap}{}\n", self.question())
    }

    /// The instructions, followed by `packet` if the arm has one.
    pub fn preamble(&self, packet: &str) -> String {
        self.job.preamble(packet)
    }

    /// The tools on offer, for a back end that [uses them](Capabilities::uses_job_tools).
    pub fn tools(&self) -> &[Arc<dyn Tool>] {
        &self.job.tools
    }

    /// The tokens of `text`, by the [model's counter](crate::ModelBuilder::counter).
    pub fn count(&self, text: &str) -> u64 {
        self.model.map_or(text.len().div_ceil(4) as u64, |model| model.count(text))
    }

    /// The code, as text.
    pub fn corpus(&self) -> &Corpus {
        &self.job.corpus
    }

    /// A fresh checkout to work in: the [job's own](Job::checkout), or else one of the corpus under
    /// the spec's isolation.
    pub fn checkout(&self) -> Result<Checkout, Error> {
        self.meter.untimed(|| crate::checkout::of(self.job, self.spec))
    }

    /// The context that an agent gets through its own configuration.
    pub fn native(&self) -> &Native {
        &self.job.native
    }

    /// The model's settings.
    pub fn spec(&self) -> &ModelSpec {
        self.spec
    }

    /// Where to report tokens as they are used, and to learn that the run must stop.
    pub fn meter(&self) -> &Meter {
        &self.meter
    }
}

/// What one attempt left, whether or not it failed. Its fields become those of the
/// [`Run`](crate::Run).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The final answer or, beside a failure, whatever there is of one.
    pub answer: String,
    /// Why the attempt did not end well.
    pub failure: Option<Failure>,
    /// All its tokens. Default: those that the [`Meter`] counted, or else an estimate from the
    /// prompt and the answer.
    pub usage: Option<Usage>,
    /// The same tokens by model, where that is known.
    pub models: BTreeMap<String, Usage>,
    /// What the agent says that it cost.
    pub reported_cost: Option<f64>,
    /// Replies received from the model.
    pub calls: u32,
    /// Each tool call, in order.
    pub steps: Vec<Step>,
    /// The conversation. Default: the prompt and the answer.
    pub transcript: Vec<Message>,
    /// The text files that it changed.
    pub edits: Vec<Edit>,
    /// All its changes, as a git patch.
    pub patch: Option<String>,
    /// What is known of whether its context arrived.
    pub delivery: Option<Delivery>,
    /// The seed that was sent.
    pub seed: Option<u32>,
    /// Optional fields that its requests went without, because the server refused them.
    pub dropped: Vec<String>,
    /// The model had to be asked once more, without tools, to get this answer.
    pub forced: bool,
    /// The answer reached the limit on output tokens.
    pub cut: bool,
    /// Requests that failed and were sent again.
    pub retries: u32,
    /// Whether a request was sent again after a failure of unknown cause.
    pub redrawn: bool,
}

impl Outcome {
    /// An attempt that gave this answer.
    pub fn answered(answer: impl Into<String>) -> Self {
        Self { answer: answer.into(), ..Self::default() }
    }

    /// An attempt that failed, and has left nothing so far.
    pub fn failed(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }

    /// Sets its tokens.
    #[must_use]
    pub fn with_usage(mut self, usage: Usage) -> Self {
        self.usage = Some(usage);
        self
    }

    pub(crate) fn is_outage(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.cause == Cause::Outage)
    }
}
