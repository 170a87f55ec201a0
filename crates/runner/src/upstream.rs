//! Why a request to a model got no whole reply, read from the many ways in which that is worded.
//!
//! These are the only lists of providers' phrases. They serve the built-in clients, the proxy, what
//! agents print and what other harnesses store.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use self::Sign::{Blank, Sure, Vague};
use self::UpstreamKind::{
    BadKey, Disconnected, Filtered, Forbidden, NoCredit, Other, TokenLimit, TooLarge, TooLong,
    Unavailable,
};
use crate::text;

/// A request that got no whole reply.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UpstreamError {
    /// What went wrong, by its status and its words.
    pub kind: UpstreamKind,
    /// The HTTP status of a refusal, where it is known.
    pub status: Option<u16>,
    /// What the provider or the network said, on one line.
    pub message: String,
}

/// The kinds of [`UpstreamError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UpstreamKind {
    /// No connection could be made.
    Unreachable,
    /// The provider is down or busy, or limits the account's requests.
    Unavailable,
    /// The key was refused.
    BadKey,
    /// Status 403, which is given to a key without access, and by firewalls to what a request holds.
    Forbidden,
    /// The account's money has run out.
    NoCredit,
    /// A rate limit that counts tokens, or that does not say what it counts.
    TokenLimit,
    /// A connection failed, and the report does not say whether a reply had begun.
    Disconnected,
    /// The prompt is over the model's window.
    TooLong,
    /// This one request has more tokens than the account may use in a minute.
    TooLarge,
    /// A content filter stopped this prompt or its reply.
    Filtered,
    /// No reply came in time.
    TimedOut,
    /// Any other error, or a reply that broke off.
    Other,
}

/// How surely a phrase in a program's output tells of a failed request.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    /// They are a provider's own words, which an agent would hardly use about its task.
    Sure,
    /// They could also come from the task, such as from its tests' output.
    Vague,
    /// They mean something only in what is known to be an error.
    Blank,
}

const FAILED_REQUEST: &str =
    r"api ?(call )?error:? [45]\d\d\b|api.?(connection|timeout).?error|request timed out";

const PHRASES: &[(UpstreamKind, Sign, &str)] = &[
    (TooLong, Blank, r"context[ _]length|context (size|window|limit)"),
    (TooLong, Blank, r"(prompt|input) (is )?too long|maximum (model|input|prompt) length"),
    (TooLong, Blank, r"tokens exceed the configured limit|`max_new_tokens` must be"),
    (TooLong, Blank, r"exceeds the maximum number of tokens|prompt token count of"),
    (TooLong, Blank, r"reduce the length of the messages|exceeded model token limit"),
    (TooLong, Blank, r"range of input length"),
    (TooLarge, Blank, r"request too large"),
    (Filtered, Blank, r"flagged|moderation|content_(filter|policy)|guardrail"),
    (Filtered, Blank, r"data_inspection_failed"),
    (BadKey, Sure, r"(valid|incorrect|missing).(x.)?api.?key|api key not valid"),
    (NoCredit, Sure, r"insufficient.(quota|balance|credits)|credit balance"),
    (NoCredit, Sure, r"specified api usage limits"),
    (TokenLimit, Sure, r"rate.?limit(.?error| reached| exceeded)|too many requests"),
    (TokenLimit, Sure, r"exceeded your .{0,20}quota"),
    (TokenLimit, Vague, r"rate.?limit|quota.exceeded"),
    (Unavailable, Sure, r"overloaded.?error|usage limit reached|hit your \w* ?limit"),
    (Unavailable, Sure, r"no space left on device"),
    (Unavailable, Vague, r"usage limit|overloaded|at capacity|experiencing high demand"),
    (Unavailable, Vague, r"billing.error|authentication.?(error|failed)|failed to authenticate"),
    (Unavailable, Vague, r"unauthori[sz]ed|not logged in|/login|token (has )?expired"),
    (Unavailable, Vague, r"service.?unavailable|bad gateway|conn(ection.?)?refused|\benotfound"),
    (Unavailable, Vague, r"resolve host|network is unreachable|failure in name resolution"),
    (Disconnected, Vague, r"connection.?error|(could not|cannot|unable to|failed to) connect"),
    (Disconnected, Vague, r"error sending request"),
    (Other, Vague, r"(http|status|status code|error code):? (40[123]|429|5\d\d)\b"),
    (Other, Vague, r"stream (disconnected|idle)|server_error|api error: \w"),
    (Other, Sure, FAILED_REQUEST),
];

static PATTERNS: LazyLock<Vec<(UpstreamKind, Sign, Regex)>> = LazyLock::new(|| {
    PHRASES.iter().map(|&(kind, sign, words)| (kind, sign, pattern(words))).collect()
});

/// How a client quotes a status. The standard phrase after it is the client's, and not the
/// provider's.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    let lead = r"(?:api ?(?:call )?error|http|status|status.?code|error code)[:= ]+";
    pattern(&format!(r"{lead}([45]\d\d)\b(?: bad gateway:| too many requests)?"))
});

static WHOLE_ANSWER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        "^({FAILED_REQUEST}|api (call )?error: |(your )?credit balance is too low).*$"
    ))
});

fn pattern(phrases: &str) -> Regex {
    Regex::new(&format!("(?i){phrases}")).expect("the pattern is a constant")
}

impl UpstreamError {
    /// An error whose kind the client saw for itself, such as a connection that was refused.
    pub fn new(kind: UpstreamKind, message: &str) -> Self {
        let message = ctxlab_io::secrets::remove(message);
        let words = message.split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        Self { kind, status: None, message: text::excerpt(&line, 400) }
    }

    /// A provider's refusal. An error inside a successful reply has no status.
    pub fn refused(status: Option<u16>, message: &str) -> Self {
        Self { status, ..Self::new(kind_of(status, message), message) }
    }

    /// An error as an agent or another harness retells it, with any status among its words.
    pub fn reported(report: &str) -> Self {
        let found = STATUS.captures(report);
        let status = found.as_ref().and_then(|found| found[1].parse().ok());
        let said = found.map_or(report, |found| &report[found.get_match().end()..]);
        Self::new(kind_of(status, said), report)
    }

    /// The error, if `answer` is no more than one line that begins with a provider's error.
    pub fn in_answer(answer: &str) -> Option<Self> {
        WHOLE_ANSWER.is_match(answer.trim()).then(|| Self::reported(answer))
    }

    /// The last line of `output` that has a provider's own words, unless they are from `prompt`.
    pub(crate) fn quoted_in(output: &str, prompt: &str) -> Option<Self> {
        output.lines().rfind(|line| says(Sure, line, prompt)).map(Self::reported)
    }

    /// Whether `output` has words that may tell of a failed request, and are not from `prompt`.
    pub(crate) fn is_hinted_in(output: &str, prompt: &str) -> bool {
        says(Vague, output, prompt)
    }
}

fn says(sign: Sign, text: &str, prompt: &str) -> bool {
    let patterns = PATTERNS.iter().filter(|(_, own, _)| *own == sign);
    let mut found = patterns.flat_map(|(.., pattern)| pattern.find_iter(text));
    found.any(|found| !prompt.to_lowercase().contains(&found.as_str().to_lowercase()))
}

fn kind_of(status: Option<u16>, message: &str) -> UpstreamKind {
    let words = &*message.to_lowercase();
    let has =
        |kind| PATTERNS.iter().any(|(own, _, pattern)| *own == kind && pattern.is_match(words));
    let limit = || {
        let is_unexplained = !words.contains(char::is_alphabetic);
        let may_count_tokens = is_unexplained || words.contains("token");
        if may_count_tokens { TokenLimit } else { Unavailable }
    };
    // Alibaba gives the usual code for a lack of credit to a limit per minute.
    let is_per_minute = words.contains("#token-limit") || words.contains("allocated quota");
    match status.filter(|status| *status >= 300) {
        status if has(TooLong) && !matches!(status, Some(429 | 529)) => TooLong,
        None | Some(400 | 403 | 451) if has(Filtered) => Filtered,
        _ if has(TooLarge) => TooLarge,
        Some(401) => BadKey,
        // Gemini refuses a key under status 400.
        _ if has(BadKey) => BadKey,
        Some(402) => NoCredit,
        _ if has(NoCredit) && !is_per_minute => NoCredit,
        Some(403) => Forbidden,
        Some(429) => limit(),
        Some(503 | 529) => Unavailable,
        // Gateways give status 502 to any error of their provider's, so only its words tell.
        None | Some(500 | 502) if has(TokenLimit) => limit(),
        None | Some(500 | 502) if has(Unavailable) => Unavailable,
        None | Some(500 | 502) if has(Disconnected) => Disconnected,
        _ => Other,
    }
}

impl fmt::Display for UpstreamError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "HTTP {status}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
