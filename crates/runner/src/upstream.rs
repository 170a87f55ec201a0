//! Why a request to a model got no whole reply, read from the many ways in which that is worded.
//!
//! These are the only lists of providers' phrases. They serve the built-in clients, the proxy, what
//! agents print and what other harnesses store.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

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

const TOO_LONG: [&str; 5] = [
    r"context[ _]length|context (size|window|limit)|maximum (model|input|prompt) length",
    r"(prompt|input) (is )?too long|tokens exceed the configured limit",
    r"`max_new_tokens` must be|exceeds the maximum number of tokens",
    r"prompt token count of|reduce the length of the messages",
    r"exceeded model token limit|range of input length",
];
const FILTERED: &str =
    r"flagged|moderation|content_filter|content_policy|guardrail|data_inspection_failed";

// A provider's own words, which an agent would hardly use about its task.
const BAD_KEY: &str = r"(valid|incorrect|missing).(x.)?api.?key|api key not valid";
const NO_CREDIT: &str =
    r"insufficient.(quota|balance|credits)|credit balance|specified api usage limits";
const LIMITED: &str =
    r"rate.?limit(.?error| reached| exceeded)|too many requests|exceeded your .{0,20}quota";
const UNAVAILABLE: &str =
    r"overloaded.?error|usage limit reached|hit your \w* ?limit|no space left on device";
const FAILED_REQUEST: &str =
    r"api ?(call )?error:? [45]\d\d\b|api.?(connection|timeout).?error|request timed out";

// Words that could also come from the task, such as from its tests' output.
const VAGUELY_LIMITED: &str = r"rate.?limit|quota.exceeded";
const VAGUELY_UNAVAILABLE: [&str; 4] = [
    r"usage limit|overloaded|at capacity|experiencing high demand|billing.error",
    r"authentication.?(error|failed)|failed to authenticate|unauthori[sz]ed|not logged in|/login",
    r"token (has )?expired|service.?unavailable|bad gateway|connection.?refused|econnrefused",
    r"enotfound|resolve host|network is unreachable|failure in name resolution",
];
const VAGUELY_DISCONNECTED: &str =
    r"connection.?error|(could not|cannot|unable to|failed to) connect|error sending request";
const VAGUELY_FAILED: &str = concat!(
    r"(http|status|status code|error code):? (40[123]|429|5\d\d)\b",
    r"|stream (disconnected|idle)|server_error|api error: \w",
);

/// How a client quotes a status. The standard phrase after it is the client's, and not the
/// provider's.
const STATUS: &str = concat!(
    r"(?:api ?(?:call )?error|http|status|status.?code|error code)[:= ]+([45]\d\d)\b",
    r"(?: bad gateway:| too many requests)?",
);

struct Phrases {
    too_long: Regex,
    filtered: Regex,
    bad_key: Regex,
    no_credit: Regex,
    limited: Regex,
    unavailable: Regex,
    disconnected: Regex,
    quoted: Regex,
    vague: Regex,
    whole_answer: Regex,
    status: Regex,
}

static PHRASES: LazyLock<Phrases> = LazyLock::new(|| {
    let any_of = |phrases: &[&str]| {
        Regex::new(&format!("(?i){}", phrases.join("|"))).expect("the pattern is a constant")
    };
    let unavailable = &VAGUELY_UNAVAILABLE.join("|");
    let quoted = &[BAD_KEY, NO_CREDIT, LIMITED, UNAVAILABLE, FAILED_REQUEST].join("|");
    Phrases {
        too_long: any_of(&TOO_LONG),
        filtered: any_of(&[FILTERED]),
        bad_key: any_of(&[BAD_KEY]),
        no_credit: any_of(&[NO_CREDIT]),
        limited: any_of(&[LIMITED, VAGUELY_LIMITED]),
        unavailable: any_of(&[UNAVAILABLE, unavailable]),
        disconnected: any_of(&[VAGUELY_DISCONNECTED]),
        quoted: any_of(&[quoted]),
        vague: any_of(&[VAGUELY_LIMITED, unavailable, VAGUELY_DISCONNECTED, VAGUELY_FAILED]),
        whole_answer: any_of(&[&format!(
            r"^(?:{FAILED_REQUEST}|api (call )?error: |(your )?credit balance is too low).*$"
        )]),
        status: any_of(&[STATUS]),
    }
});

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
        let found = PHRASES.status.captures(report);
        let status = found.as_ref().and_then(|found| found[1].parse().ok());
        let said = found.map_or(report, |found| &report[found.get_match().end()..]);
        Self::new(kind_of(status, said), report)
    }

    /// The error, if `answer` is no more than one line that begins with a provider's error.
    pub fn in_answer(answer: &str) -> Option<Self> {
        PHRASES.whole_answer.is_match(answer.trim()).then(|| Self::reported(answer))
    }

    /// The last line of `output` that has a provider's own words, unless they are from `prompt`.
    pub(crate) fn quoted_in(output: &str, prompt: &str) -> Option<Self> {
        output.lines().rfind(|line| says(&PHRASES.quoted, line, prompt)).map(Self::reported)
    }

    /// Whether `output` has words that may tell of a failed request, and are not from `prompt`.
    pub(crate) fn is_hinted_in(output: &str, prompt: &str) -> bool {
        says(&PHRASES.vague, output, prompt)
    }
}

fn says(phrases: &Regex, text: &str, prompt: &str) -> bool {
    phrases
        .find_iter(text)
        .any(|found| !prompt.to_lowercase().contains(&found.as_str().to_lowercase()))
}

fn kind_of(status: Option<u16>, message: &str) -> UpstreamKind {
    let (phrases, words) = (&*PHRASES, &*message.to_lowercase());
    let limit = || {
        let is_unexplained = !words.contains(char::is_alphabetic);
        let may_count_tokens = is_unexplained || words.contains("token");
        if may_count_tokens { UpstreamKind::TokenLimit } else { UpstreamKind::Unavailable }
    };
    // Alibaba gives the usual code for a lack of credit to a limit per minute.
    let is_per_minute = words.contains("#token-limit") || words.contains("allocated quota");
    match status.filter(|status| *status >= 300) {
        status if phrases.too_long.is_match(words) && !matches!(status, Some(429 | 529)) => {
            UpstreamKind::TooLong
        }
        None | Some(400 | 403 | 451) if phrases.filtered.is_match(words) => UpstreamKind::Filtered,
        _ if words.contains("request too large") => UpstreamKind::TooLarge,
        Some(401) => UpstreamKind::BadKey,
        // Gemini refuses a key under status 400.
        _ if phrases.bad_key.is_match(words) => UpstreamKind::BadKey,
        Some(402) => UpstreamKind::NoCredit,
        _ if phrases.no_credit.is_match(words) && !is_per_minute => UpstreamKind::NoCredit,
        Some(403) => UpstreamKind::Forbidden,
        Some(429) => limit(),
        Some(503 | 529) => UpstreamKind::Unavailable,
        // Gateways give status 502 to any error of their provider's, so only its words tell.
        None | Some(500 | 502) if phrases.limited.is_match(words) => limit(),
        None | Some(500 | 502) if phrases.unavailable.is_match(words) => UpstreamKind::Unavailable,
        None | Some(500 | 502) if phrases.disconnected.is_match(words) => {
            UpstreamKind::Disconnected
        }
        _ => UpstreamKind::Other,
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
