//! What was seen of an attempt that did not end well, and the one function that says whose doing
//! that was.
//!
//! A failure is an outage only if nothing that the run did can have brought it about. An outage is
//! repeated and forgotten, so calling anything else one gives a second chance to just the runs that
//! were lost.

use crate::{Cause, Failure, FailureKind, UpstreamError, UpstreamKind};

/// `EX_TEMPFAIL` in `sysexits.h`: the status by which a program asks to be run again later.
const TEMPORARY_FAILURE: i32 = 75;
/// Shells, sandboxes and containers report signal N as status 128 + N.
const SIGNALLED: std::ops::RangeInclusive<i32> = 129..=192;
/// A run that lost more than this share of its time to its provider may have failed for that reason.
const MOST_WAITING: f64 = 0.1;

/// What a back end saw of an attempt that did not end well. It becomes a [`Failure`] with `into`.
///
/// ```
/// use ctxlab_runner::{Cause, Evidence, UpstreamError};
///
/// let limit = UpstreamError::refused(Some(429), "Over 30,000 input tokens per minute");
/// assert_eq!(Evidence::of_request(limit.clone()).cause(), Cause::Outage);
/// // Only the runs that have grown long may be stopped by it.
/// assert_eq!(Evidence::of_request(limit).after_work(true).cause(), Cause::Unknown);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Evidence {
    /// What ended the attempt.
    pub end: End,
    /// What happened, in words for the user. No cause is read from them.
    pub message: String,
    /// The error of its last request, unless a whole reply followed.
    pub upstream: Option<UpstreamError>,
    /// How far it had come.
    pub work: Work,
    /// The share of its time that went on failed requests, or on a provider that had gone silent.
    pub waited: f64,
    /// A provider's error that a program quoted at the end of its output.
    quoted: Option<UpstreamError>,
    /// Whether that output has vaguer words for a failed request.
    is_hinted: bool,
}

/// What ended an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum End {
    /// It was told to stop: by a signal to ctxlab, the limit on cost or the caller.
    Interrupted,
    /// The limit on cost stopped it after it had spent more than was set aside for it.
    Overspent,
    /// A request was seen to fail for good.
    Request,
    /// An agent reported an error, or its output ends early.
    Error,
    /// Its program exited with this status, which is not 0.
    Exit(i32),
    /// A signal that ctxlab did not send killed its program.
    Signal,
    /// It ran out of time.
    TimeLimit,
    /// It ran out of turns.
    TurnLimit,
    /// It reached a limit of its own, such as an agent's budget for one run.
    OwnLimit,
    /// It gave a tool call or nothing in place of an answer.
    NoAnswer,
    /// It removed its checkout or its answer, or left an answer that is too long to keep.
    Unreadable,
    /// Its prompt does not fit the window.
    WindowFull,
    /// The server counted far fewer tokens than were sent.
    PromptCut,
    /// A tool failed while in use.
    ToolBroken,
    /// Its answer is a fallback template.
    Canned,
}

/// How far an attempt had come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// It is known to have sent no request.
    NoRequest,
    /// There is no sign of a reply from its model.
    NoReply,
    /// It had a reply, called a tool or changed a file.
    Begun,
}

impl Evidence {
    /// An attempt that ended so, with no sign of work.
    pub fn new(end: End, message: impl Into<String>) -> Self {
        let (message, work) = (message.into(), Work::NoReply);
        Self { end, message, upstream: None, work, waited: 0.0, quoted: None, is_hinted: false }
    }

    /// An attempt that was told to stop.
    pub fn interrupted() -> Self {
        Self::new(End::Interrupted, "the run was stopped before its end")
    }

    /// An attempt that ended because a request failed for good.
    pub fn of_request(error: UpstreamError) -> Self {
        let message = error.to_string();
        Self { upstream: Some(error), ..Self::new(End::Request, message) }
    }

    /// An attempt that ended on an error which an agent or a harness put in these words.
    pub fn of_report(report: &str) -> Self {
        Self { end: End::Error, ..Self::of_request(UpstreamError::reported(report)) }
    }

    /// Says whether its work had begun.
    pub fn after_work(self, has_begun: bool) -> Self {
        Self { work: if has_begun { Work::Begun } else { self.work }, ..self }
    }

    /// Adds the end of what its program printed. Words that are also in `prompt` count for nothing.
    pub fn with_output(self, output: &str, prompt: &str) -> Self {
        let quoted = UpstreamError::quoted_in(output, prompt);
        Self { quoted, is_hinted: UpstreamError::is_hinted_in(output, prompt), ..self }
    }

    /// Whose doing the failure was.
    pub fn cause(&self) -> Cause {
        use UpstreamKind::{
            BadKey, Disconnected, Forbidden, NoCredit, TokenLimit, TooLong, Unavailable,
            Unreachable,
        };
        // Before its first reply, a run has had no say in what is sent.
        let after_work = |cause| if self.work == Work::Begun { cause } else { Cause::Outage };
        let of_error = |error: &UpstreamError| match error.kind {
            Unreachable | Unavailable | BadKey | NoCredit => Cause::Outage,
            TokenLimit | Disconnected | Forbidden => after_work(Cause::Unknown),
            TooLong => after_work(Cause::Arm),
            // A broken reply or another error may come from what the run made the model write.
            _ => Cause::Unknown,
        };
        match (self.end, self.upstream.as_ref().map(of_error)) {
            (End::Interrupted | End::Exit(TEMPORARY_FAILURE), _) => Cause::Outage,
            (End::TurnLimit | End::OwnLimit | End::NoAnswer | End::Unreadable, _) => Cause::Arm,
            (End::WindowFull, _) => after_work(Cause::Arm),
            // The conversation may have outgrown the window, or the server may miscount.
            (End::PromptCut, _) => after_work(Cause::Unknown),
            // The model's own arguments may have crashed the tool, and a run that would not end may
            // have used up the limit.
            (End::ToolBroken | End::Canned | End::Overspent, _) => Cause::Unknown,
            _ if self.work == Work::NoRequest => Cause::Outage,
            // The signal may be that of a crash, or come from a machine that is out of memory.
            (End::Signal, _) => Cause::Unknown,
            (End::Exit(status), _) if SIGNALLED.contains(&status) => Cause::Unknown,
            // It might have run out of time without the outage too.
            (End::TimeLimit, Some(Cause::Outage)) => after_work(Cause::Unknown),
            (_, Some(cause)) => cause,
            // An agent at work may print a provider's words for reasons of its own.
            (End::Exit(_), None) if self.quoted.as_ref().map(of_error) == Some(Cause::Outage) => {
                after_work(Cause::Unknown)
            }
            _ if self.quoted.is_some() || self.is_hinted => Cause::Unknown,
            (End::Exit(_) | End::TimeLimit, None) if self.waited <= MOST_WAITING => Cause::Arm,
            _ => Cause::Unknown,
        }
    }

    fn kind(&self) -> FailureKind {
        match (self.end, self.upstream.as_ref().map(|error| error.kind)) {
            (End::Interrupted | End::Overspent, _) => FailureKind::Interrupted,
            (End::TurnLimit, _) => FailureKind::TurnLimit,
            (End::NoAnswer, _) => FailureKind::NoFinalAnswer,
            (End::ToolBroken, _) => FailureKind::ToolBroken,
            (End::Canned, _) => FailureKind::CannedOutput,
            (End::TimeLimit, _) | (_, Some(UpstreamKind::TimedOut)) => FailureKind::Timeout,
            (End::WindowFull | End::PromptCut, _) | (_, Some(UpstreamKind::TooLong)) => {
                FailureKind::PromptTruncated
            }
            (End::Request, Some(UpstreamKind::Filtered)) => FailureKind::Filtered,
            (End::Request, _) => FailureKind::Server,
            _ => FailureKind::Agent,
        }
    }
}

impl From<Evidence> for Failure {
    fn from(evidence: Evidence) -> Self {
        let (kind, cause) = (evidence.kind(), evidence.cause());
        Self::new(kind, evidence.message).because(cause)
    }
}
