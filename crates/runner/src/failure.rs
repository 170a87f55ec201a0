//! The record of why a run has no answer, as the log stores it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a run has no answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The kind of fault.
    pub kind: FailureKind,
    /// What happened.
    pub message: String,
    /// The next step, where one is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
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

impl Failure {
    /// A failure of this kind, whose cause is unknown. Prefer to make one from
    /// [`Evidence`](crate::Evidence), which gives every back end's failures their causes alike.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, cause: Cause::Unknown }
    }

    /// Says whose doing it was.
    #[must_use]
    pub fn because(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    /// Adds the next step.
    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hint = ctxlab_words::hint_line(self.hint.as_ref());
        write!(f, "{}: {}{hint}", self.kind, self.message)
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
    /// A content filter stopped this one prompt or its reply. Other prompts may still pass.
    Filtered,
    /// The external agent failed.
    Agent,
    /// The agent reached its limit on turns.
    TurnLimit,
    /// The run was stopped from outside.
    Interrupted,
}

/// The name that the log uses.
impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
