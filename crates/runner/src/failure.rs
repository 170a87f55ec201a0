//! Why a run has no answer, and whose doing that is.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// Why a run has no answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The kind of fault.
    pub kind: FailureKind,
    /// What happened, and what to do about it.
    pub message: String,
    /// Whose doing it was. Version 1 of the log does not say.
    #[serde(default, skip_serializing_if = "Cause::is_unknown")]
    pub cause: Cause,
}

/// Whose doing a failure was, which decides whether the run is graded or repeated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// It was not the arm's doing. The run is repeated and never scored.
    Outage,
    /// It was the arm's own doing. The run is graded on what it left, and never repeated.
    Arm,
    /// It could be either. The run is repeated, and a pass must survive the worst case for it.
    #[default]
    Unknown,
}

impl Cause {
    #[allow(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
    fn is_unknown(&self) -> bool {
        *self == Self::Unknown
    }
}

/// A provider's own words for an outage, which an agent would hardly use about its task.
const PROVIDERS_WORDS: [&str; 4] = [
    r"rate.?limit(.error| reached| exceeded)|too many requests|overloaded.error",
    r"usage limit reached|hit your \w* ?limit|insufficient.quota|credit balance",
    r"exceeded your .{0,20}quota|(invalid|incorrect|missing).(x.)?api.?key|api key not valid",
    r"api ?error:? (40[123]|429|50[023]|529)\b|api.?connection.?error|no space left on device",
];

/// Words for an outage that could also come from the task, such as from its tests' output.
const VAGUE_WORDS: [&str; 7] = [
    r"rate.?limit|usage limit|overloaded|at capacity|quota.exceeded|billing.error",
    r"authentication.?(error|failed)|failed to authenticate|unauthori[sz]ed|not logged in|/login",
    r"token (has )?expired|(http|status|status code|error code):? (40[123]|429|50[023]|529)\b",
    r"service.?unavailable|bad gateway|connection.?(error|refused)|econnrefused|enotfound",
    r"(could not|cannot|unable to|failed to) (connect|resolve host)|error sending request",
    r"stream disconnected|experiencing high demand|server_error",
    r"network is unreachable|failure in name resolution",
];

static PROVIDER_ERROR: LazyLock<Regex> = LazyLock::new(|| any_of(&PROVIDERS_WORDS));
static OUTAGE: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[&PROVIDERS_WORDS[..], &VAGUE_WORDS].concat()));

/// How the message of a [filtered](Failure::is_filtered) request begins.
const FILTERED: &str = "the provider's content filter stopped it";

/// A line that reports a failed request to a provider, whatever the reason.
static FAILED_REQUEST: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"api ?error:? [45]\d\d\b|api.?timeout.?error|request timed out"]));

/// Matches any of `phrases`, in any letter case.
fn any_of(phrases: &[&str]) -> Regex {
    Regex::new(&format!("(?i){}", phrases.join("|"))).expect("the pattern is a constant")
}

/// How servers say, in lower case, that a prompt is over the window.
pub const TOO_LONG: [&str; 19] = [
    "context length",
    "context_length",
    "context size",
    "context window",
    "maximum model length",
    "prompt is too long",
    "input is too long",
    "input too long",
    "maximum input length",
    "tokens exceed the configured limit",
    "`max_new_tokens` must be",
    "context limit",
    "exceeds the maximum number of tokens",
    "maximum prompt length",
    "prompt too long",
    "prompt token count of",
    "reduce the length of the messages",
    "exceeded model token limit",
    "range of input length",
];

/// Whether `text` tells of an outage, in words that it has not merely copied from `prompt`.
pub fn tells_of_outage(text: &str, prompt: &str) -> bool {
    says(&OUTAGE, text, prompt)
}

/// Whether `text` holds a provider's own words for an outage.
pub(crate) fn quotes_provider(text: &str, prompt: &str) -> bool {
    says(&PROVIDER_ERROR, text, prompt)
}

/// Whether `text` tells of a request to a provider that failed.
pub(crate) fn tells_of_failed_request(text: &str, prompt: &str) -> bool {
    says(&FAILED_REQUEST, text, prompt)
}

/// Whether `answer` is no more than one line that begins with a provider's error.
pub(crate) fn is_failed_request(answer: &str) -> bool {
    let answer = answer.trim();
    !answer.contains('\n') && FAILED_REQUEST.find(answer).is_some_and(|found| found.start() == 0)
}

fn says(words: &Regex, text: &str, prompt: &str) -> bool {
    let prompt = prompt.to_lowercase();
    words.find_iter(text).any(|found| !prompt.contains(&found.as_str().to_lowercase()))
}

impl Failure {
    /// A failure of this kind, whose cause is unknown.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), cause: Cause::Unknown }
    }

    /// Says whose doing it was.
    #[must_use]
    pub fn because(mut self, cause: Cause) -> Self {
        self.cause = cause;
        self
    }

    /// The run was told to stop, by a signal, the limit on cost or the caller. This is an outage.
    pub fn interrupted() -> Self {
        Self::new(FailureKind::Interrupted, "the run was stopped before its end")
            .because(Cause::Outage)
    }

    /// An agent used up its time, which is its own doing.
    pub fn timeout(seconds: f64) -> Self {
        Self::new(FailureKind::Timeout, format!("killed after `timeout_s` = {seconds}"))
            .because(Cause::Arm)
    }

    /// An agent's output ends before it says how the run went. The cause is unknown until
    /// [`Request::conclude`](crate::Request::conclude) sees how its program ended.
    pub fn unfinished() -> Self {
        Self::new(FailureKind::Agent, "it printed no `result`, and its output ends early")
    }

    /// A content filter refused the prompt or its reply.
    pub fn filtered(detail: impl fmt::Display) -> Self {
        Self::new(FailureKind::Server, format!("{FILTERED} ({detail})"))
    }

    /// Whether a content filter refused this one prompt or its reply. Other prompts may still pass.
    pub fn is_filtered(&self) -> bool {
        self.message.starts_with(FILTERED)
    }

    pub(crate) fn is_unfinished(&self) -> bool {
        *self == Self::unfinished()
    }

    /// Reads an error that an agent reported of its provider. A rate limit, a refused key or a
    /// server that is down is an outage, and an overflowed window is the arm's doing. The cause of
    /// anything else is unknown.
    pub fn from_report(message: impl Into<String>) -> Self {
        let message = message.into();
        let lower = message.to_lowercase();
        if TOO_LONG.iter().any(|phrase| lower.contains(phrase)) {
            Self::new(FailureKind::PromptTruncated, message).because(Cause::Arm)
        } else if tells_of_outage(&message, "") {
            Self::new(FailureKind::Agent, message).because(Cause::Outage)
        } else {
            Self::new(FailureKind::Agent, message)
        }
    }

    /// The message without its hint.
    pub fn problem(&self) -> String {
        split_hint(&self.message).0.to_owned()
    }

    /// The next step, where one is known.
    pub fn hint(&self) -> Option<String> {
        split_hint(&self.message).1.map(str::to_owned)
    }
}

/// The log stores a problem and its hint as one message.
pub(crate) fn split_hint(message: &str) -> (&str, Option<&str>) {
    message.rsplit_once("\nhint: ").map_or((message, None), |(problem, hint)| (problem, Some(hint)))
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind.name(), self.message)
    }
}

/// The kinds of fault. The first four are named as their guards are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FailureKind {
    /// The prompt did not fit the window, or the server cut it.
    PromptTruncated,
    /// Even without tools, the model gave a tool call or nothing.
    NoFinalAnswer,
    /// The answer is a fallback template.
    CannedOutput,
    /// A tool failed while in use.
    ToolBroken,
    /// No reply came in time.
    Timeout,
    /// The server kept returning errors or broken replies.
    Server,
    /// The external agent failed.
    Agent,
    /// The agent reached its limit on turns.
    TurnLimit,
    /// The run was stopped from outside.
    Interrupted,
}

impl FailureKind {
    /// The name that the log uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::PromptTruncated => "prompt-truncated",
            Self::NoFinalAnswer => "no-final-answer",
            Self::CannedOutput => "canned-output",
            Self::ToolBroken => "tool-broken",
            Self::Timeout => "timeout",
            Self::Server => "server",
            Self::Agent => "agent",
            Self::TurnLimit => "turn-limit",
            Self::Interrupted => "interrupted",
        }
    }
}
