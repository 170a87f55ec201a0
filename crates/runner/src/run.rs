//! The record of one run, as the log stores it.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Cause, Delivery, Failure};

/// Far above what any one run uses. A figure beyond these is a fault in whatever reported it.
const MAX_TOKENS: u64 = 2_000_000_000;
const MAX_COST: f64 = 1e6;
const MAX_SECONDS: f64 = 1e9;

/// One attempt at a task × arm × replicate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The format's version: [`Run::VERSION`].
    pub version: u32,
    /// The task's id.
    pub task: String,
    /// The arm's name.
    pub arm: String,
    /// Which repeat this is.
    pub replicate: u32,
    /// A hash of everything that could change the answer: see [`Job::key`](crate::Job::key).
    pub key: String,
    /// The hash of the plan under which it ran.
    #[serde(default)]
    pub plan: String,
    /// For a control, a hash of what else must be the same for another folder to reuse it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<String>,
    /// The name of the folder that made it, if this one only reused it and paid nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<String>,
    /// The model's name.
    pub model: String,
    /// The model's digest, where its server or program gives one.
    pub digest: Option<String>,
    /// The seed that was sent. Servers need not honour it.
    pub seed: Option<u32>,
    /// Optional fields that its requests went without, because the server refused them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<String>,
    /// How it ended.
    pub status: Status,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The final answer, without thinking. A failed run keeps one only if it is a result.
    pub answer: String,
    /// The model had to be asked once more, without tools, to get this answer.
    #[serde(default)]
    pub forced: bool,
    /// The answer reached the limit on output tokens.
    #[serde(default)]
    pub cut: bool,
    /// Tokens over all calls.
    pub usage: Usage,
    /// The same tokens by model, where an agent or its proxy says.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<String, Usage>,
    /// What the agent says that it cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reported_cost: Option<f64>,
    /// Replies received from the model.
    pub calls: u32,
    /// Requests that failed and were sent again.
    #[serde(default)]
    pub retries: u32,
    /// Whether a request was sent again after a failure of unknown cause, which may have been the
    /// model's own doing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redrawn: bool,
    /// When it began, in RFC 3339 form.
    pub started: String,
    /// How long it took, without the making of its checkout or waiting for its server to take a request.
    pub seconds: f64,
    /// The tools on offer.
    #[serde(default)]
    pub tools: Vec<String>,
    /// Each tool call, in order.
    #[serde(default)]
    pub steps: Vec<Step>,
    /// The files as the run left them, where they differ from the corpus.
    #[serde(default)]
    pub edits: Vec<Edit>,
    /// All its changes, as a git patch against the job's checkout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    /// What is known of whether an agent's context arrived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
    /// This line is no new attempt. It gives another cause to an earlier failure, which had this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revises: Option<Cause>,
    /// The conversation. The packet is stored apart, and stands here as `[packet]`.
    #[serde(default)]
    pub transcript: Vec<Message>,
}

impl Run {
    /// The version that this crate writes, and the newest that it reads.
    pub const VERSION: u32 = 2;

    /// Whether it ended on an answer.
    pub fn is_answered(&self) -> bool {
        self.status == Status::Answered
    }

    /// Whether it is graded and never repeated: it was answered, or failed by the arm's own doing.
    pub fn is_result(&self) -> bool {
        self.is_answered() || self.cause() == Some(Cause::Arm)
    }

    /// Whose doing its failure was; `None` if it did not fail.
    pub fn cause(&self) -> Option<Cause> {
        let cause = self.failure.as_ref().map(|failure| failure.cause);
        (self.status == Status::Failed).then(|| cause.unwrap_or_default())
    }

    /// Each shell command that its agent and subagents ran, whole and in order.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        // An error without its reason is from a log that also marks a failed command so.
        let ran = self.steps.iter().filter(|step| !step.error || step.output.is_empty());
        ran.filter_map(Step::command)
    }

    pub(crate) fn fail(&mut self, failure: Failure) {
        self.status = Status::Failed;
        self.failure = Some(failure);
        if !self.is_result() {
            self.answer.clear();
        }
    }

    /// Forgets tokens, a cost or a time that cannot be true, and says whether there were any. The
    /// rest of the run is kept, since repeating it would be a second draw.
    pub(crate) fn drop_absurd_figures(&mut self) -> bool {
        let tokens = !self.models.values().chain([&self.usage]).all(|usage| usage.is_plausible());
        let cost = self.reported_cost.take_if(|cost| !(0.0..=MAX_COST).contains(cost)).is_some();
        let time = !(0.0..=MAX_SECONDS).contains(&self.seconds);
        if tokens {
            self.usage = Usage { partial: true, ..Usage::estimate(0, 0) };
            self.models.clear();
            self.steps.iter_mut().for_each(|step| step.tokens = 0);
        }
        if time {
            self.seconds = 0.0;
        }
        tokens || cost || time
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// It has an answer to grade.
    Answered,
    /// The run has no answer. Its [`Cause`] decides whether it is graded or repeated.
    #[default]
    Failed,
    /// Not an attempt: this line sets the earlier ones aside, because their inputs have changed.
    Withdrawn,
}

/// Token counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Prompt tokens, with those read from or written to a cache.
    pub input: u64,
    /// Reply tokens.
    pub output: u64,
    /// The part of `input` that the server read from its cache.
    pub cached: u64,
    /// The part of `input` that the server wrote to its cache.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour, at a higher price.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_write_1h: u64,
    /// The part of `output` that was thinking.
    #[serde(skip_serializing_if = "is_zero")]
    pub reasoning: u64,
    /// Some of these were counted here, because nobody reported them.
    pub estimated: bool,
    /// An external agent reported nothing, so only its prompt and answer were counted. Such
    /// counts say nothing of which arm costs more.
    pub partial: bool,
}

#[allow(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Usage {
    /// Counts that a server reported.
    pub fn new(input: u64, output: u64, cached: u64) -> Self {
        Self { input, output, cached, ..Self::default() }
    }

    /// Counts of our own, where nobody reported any.
    pub fn estimate(input: u64, output: u64) -> Self {
        Self { input, output, estimated: true, ..Self::default() }
    }

    /// Input and output together.
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// Whether one run could have used this much.
    pub fn is_plausible(self) -> bool {
        self.total().max(self.cached).max(self.cache_write).max(self.reasoning) <= MAX_TOKENS
    }

    /// What is left without `part`.
    #[must_use]
    pub fn less(self, part: Self) -> Self {
        Self {
            input: self.input.saturating_sub(part.input),
            output: self.output.saturating_sub(part.output),
            cached: self.cached.saturating_sub(part.cached),
            cache_write: self.cache_write.saturating_sub(part.cache_write),
            cache_write_1h: self.cache_write_1h.saturating_sub(part.cache_write_1h),
            reasoning: self.reasoning.saturating_sub(part.reasoning),
            ..self
        }
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cached = self.cached.saturating_add(other.cached);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.cache_write_1h = self.cache_write_1h.saturating_add(other.cache_write_1h);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
        self.estimated = self.estimated || other.estimated;
        self.partial = self.partial || other.partial;
    }
}

/// One tool call and the files that it touched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    /// The tool's name.
    pub tool: String,
    /// Its arguments.
    pub arguments: Value,
    /// Files that the result named, in the order shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub offered: Vec<String>,
    /// Files whose text the result showed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opened: Vec<Opened>,
    /// Files that it changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edited: Vec<String>,
    /// The folder that it listed; empty for the root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listed: Option<String>,
    /// The run's input and output tokens up to this call.
    pub tokens: u64,
    /// The call was refused, and the model was told why.
    pub error: bool,
    /// The reply that asked for it, counted from 1, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<u32>,
    /// The exit status of a command that was seen to end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit: Option<i32>,
    /// The end of a command's output, or why the command was refused.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
}

impl Step {
    /// A call of the shell.
    pub fn shell(command: &str) -> Self {
        let arguments = serde_json::json!({ "command": command });
        Self { tool: "shell".into(), arguments, ..Self::default() }
    }

    /// The command, if this is a call of an agent's shell.
    pub fn command(&self) -> Option<&str> {
        let is_shell = ["bash", "shell"].iter().any(|name| self.tool.eq_ignore_ascii_case(name));
        self.arguments["command"].as_str().filter(|_| is_shell)
    }
}

/// A part of a file that was shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Opened {
    /// The file.
    pub path: String,
    /// The first and last line, counted from 1, where known.
    pub lines: Option<(u32, u32)>,
}

impl Opened {
    /// These lines of `path`.
    pub fn new(path: impl Into<String>, lines: Option<(u32, u32)>) -> Self {
        Self { path: path.into(), lines }
    }
}

/// A file that a run changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edit {
    /// The file.
    pub path: String,
    /// Its whole new text, or `None` if it was deleted.
    pub text: Option<String>,
    /// Whether it may be executed; `None` if the run could not change that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executable: Option<bool>,
}

impl Edit {
    /// The file `path` with this new text, or deleted.
    pub fn new(path: impl Into<String>, text: Option<String>) -> Self {
        Self { path: path.into(), text, executable: None }
    }
}

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// Who speaks.
    pub role: Role,
    /// What they say.
    pub content: String,
    /// The model's thinking: stored, and never graded.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub thinking: String,
    /// The tools that the model calls or, in a tool's message, the one call that it answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// An assistant's message as its server sent it, while the conversation lasts.
    #[serde(skip)]
    pub as_received: Value,
}

impl Message {
    /// A message with no thinking and no calls.
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        let (thinking, calls, as_received) = Default::default();
        Self { role, content: content.into(), thinking, calls, as_received }
    }
}

/// Who speaks in a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Role {
    /// The instructions and the packet.
    System,
    /// The question, or a word from the loop.
    User,
    /// The model.
    Assistant,
    /// A tool's result.
    Tool,
}

/// A model's request to use a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments; a string where the model wrote something that is not JSON.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub arguments: Value,
}

impl ToolCall {
    /// A call with no id yet.
    pub fn new(name: impl Into<String>, arguments: Value) -> Self {
        Self { id: String::new(), name: name.into(), arguments }
    }
}
