//! The trait behind which any program or library can answer jobs.

use std::collections::BTreeMap;
use std::sync::Arc;

use ctxlab_corpus::Corpus;
use ctxlab_sandbox::{Checkout, Isolation};

use crate::{
    Capabilities, Completion, Delivery, Edit, Error, Failure, Job, Message, Meter, ModelSpec,
    Native, Prompt, Step, Tool, UpstreamError, Usage,
};

/// Counts the tokens of a text.
pub type Counter = dyn Fn(&str) -> u64 + Send + Sync;

pub(crate) fn by_bytes(text: &str) -> u64 {
    text.len().div_ceil(4) as u64
}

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
    fn complete(
        &self,
        prompt: &Prompt,
        spec: &ModelSpec,
        counter: &Counter,
    ) -> Result<Completion, Error> {
        let (prompt, empty) = (prompt.as_text(), Corpus::from_memory(&[("empty", &[])]));
        let job = Job::new("", "", &*prompt, empty).instructions("");
        let request = Request { counter, ..Request::new(&job, spec, Meter::default()) };
        let outcome = self.answer(&request)?;
        let usage = outcome.usage.filter(|usage| usage.is_plausible());
        let usage = usage.unwrap_or_else(|| request.estimate(&outcome.answer));
        let (text, _) = crate::thinking::split(&outcome.answer);
        let completion = Completion { text, usage, reported_cost: outcome.reported_cost };
        outcome.failure.map_or(Ok(completion), |f| Err(Error::Completion(f)))
    }
}

impl<F: Fn(&Request<'_>) -> Result<Outcome, Error> + Send + Sync> Backend for F {
    fn answer(&self, request: &Request<'_>) -> Result<Outcome, Error> {
        self(request)
    }
}

/// A job, as a [`Backend`] sees it.
pub struct Request<'a> {
    job: &'a Job,
    spec: &'a ModelSpec,
    meter: Meter,
    pub(crate) counter: &'a Counter,
}

impl<'a> Request<'a> {
    /// The driver makes these; so may a test of a back end.
    pub fn new(job: &'a Job, spec: &'a ModelSpec, meter: Meter) -> Self {
        Self { job, spec, meter, counter: &by_bytes }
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
        (self.counter)(text)
    }

    /// The least that an agent can have used, where it says nothing.
    pub(crate) fn estimate(&self, answer: &str) -> Usage {
        Usage { partial: true, ..Usage::estimate(self.count(&self.prompt()), self.count(answer)) }
    }

    /// The code, as text.
    pub fn corpus(&self) -> &Corpus {
        &self.job.corpus
    }

    /// A fresh checkout to work in: the [job's own](Job::checkout), or else one of the corpus under
    /// the spec's `sandbox`.
    pub fn checkout(&self) -> Result<Checkout, Error> {
        self.checkout_under(self.spec.sandbox.clone().unwrap_or(Isolation::None))
    }

    /// As [`checkout`](Self::checkout), for a back end with a default isolation of its own.
    pub fn checkout_under(&self, isolation: Isolation) -> Result<Checkout, Error> {
        self.meter.untimed(|| crate::checkout::of(self.job, isolation))
    }

    /// Gives `outcome` the changes in `checkout` to the paths that `keep` accepts, as its patch and
    /// its edits.
    pub fn add_changes(
        &self,
        outcome: &mut Outcome,
        checkout: &Checkout,
        keep: impl Fn(&str) -> bool,
    ) -> Result<(), ctxlab_sandbox::Error> {
        let patch = checkout.diff()?.filter(&keep);
        outcome.edits = crate::checkout::edits(checkout, patch.paths(), self.corpus())?;
        outcome.patch = (!patch.is_empty()).then(|| patch.as_str().to_owned());
        Ok(())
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
    /// Why the attempt did not end well. Make it from [`Evidence`](crate::Evidence).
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
    /// The errors of the requests that were sent again.
    pub retried: Vec<UpstreamError>,
}

impl Outcome {
    /// An attempt that gave this answer.
    pub fn answered(answer: impl Into<String>) -> Self {
        Self { answer: answer.into(), ..Self::default() }
    }

    /// An attempt that failed, and has left nothing so far.
    pub fn failed(failure: impl Into<Failure>) -> Self {
        Self { failure: Some(failure.into()), ..Self::default() }
    }

    /// Sets its tokens.
    #[must_use]
    pub fn with_usage(mut self, usage: Usage) -> Self {
        self.usage = Some(usage);
        self
    }
}
