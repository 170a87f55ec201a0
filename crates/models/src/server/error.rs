//! Why a request has no usable reply, from the many ways in which servers say it.

use std::sync::LazyLock;
use std::time::Duration;

use ctxlab_io::secrets;
use ctxlab_runner::{UpstreamError, UpstreamKind, text};
use regex::Regex;
use reqwest::header::{HeaderMap, RETRY_AFTER};

use crate::wire::{error_in, error_object, parse};

/// A request that got no usable reply.
#[derive(Debug, thiserror::Error)]
#[error("{upstream}")]
pub struct RequestError {
    /// The error as evidence for the runner.
    pub upstream: UpstreamError,
    /// The wait that the server asks for.
    pub retry_after: Option<Duration>,
    /// More of what a server said than the evidence keeps.
    pub(super) said: String,
    /// The size of the whole body.
    pub(super) bytes: usize,
}

impl RequestError {
    fn new(kind: UpstreamKind, message: &str) -> Self {
        let upstream = UpstreamError::new(kind, message);
        Self { upstream, retry_after: None, said: String::new(), bytes: 0 }
    }

    /// The reply ended early, or is not what the API promises.
    pub(super) fn broken(problem: &str) -> Self {
        Self::new(UpstreamKind::Other, problem)
    }

    /// The refusal that a reply is. An error under a successful status takes the status that its own
    /// code names, as some gateways ask.
    pub fn of_reply(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let parsed = parse(body.as_bytes()).unwrap_or_default();
        let code = error_object(&parsed)
            .and_then(|error| error["code"].to_string().trim_matches('"').parse().ok());
        let status =
            code.filter(|code| status < 300 && (400..600).contains(code)).unwrap_or(status);
        let said = error_in(&parsed).unwrap_or_else(|| body.to_owned()).replace('\n', " ");
        let said = text::excerpt(&secrets::remove(&said), 4000);
        let retry_after = delay_in_headers(headers).or_else(|| delay_in_body(body));
        Self {
            upstream: UpstreamError::refused(Some(status), &said),
            retry_after,
            said,
            bytes: body.len(),
        }
    }

    pub(super) fn status(&self) -> u16 {
        self.upstream.status.unwrap_or(0)
    }

    pub(super) fn kind(&self) -> UpstreamKind {
        self.upstream.kind
    }

    pub(super) fn mentions(&self, phrases: &[&str]) -> bool {
        let words = self.said.to_lowercase();
        phrases.iter().any(|phrase| words.contains(phrase))
    }

    /// Whether the server asks for fewer requests: a rate limit, or Anthropic's overload.
    pub(super) fn is_limit(&self) -> bool {
        matches!(self.status(), 429 | 529)
    }

    pub(super) fn is_bad_key(&self) -> bool {
        matches!(self.kind(), UpstreamKind::BadKey | UpstreamKind::Forbidden)
    }

    /// Whether the model wrote a tool call that the server could not read.
    pub(super) fn is_garbled_call(&self) -> bool {
        self.mentions(&[
            "error parsing tool call",
            "failed to parse tool call",
            "xml syntax error",
            "tool_use_failed",
            "tool call validation failed",
            "output that could not be parsed",
            "malformed_function_call",
        ])
    }
}

impl From<reqwest::Error> for RequestError {
    fn from(error: reqwest::Error) -> Self {
        // The outer causes repeat the URL, which may hold a password.
        let causes = std::iter::successors(std::error::Error::source(&error), |e| e.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        if error.is_connect() {
            Self::new(UpstreamKind::Unreachable, &format!("cannot connect: {cause}"))
        } else if error.is_timeout() {
            Self::new(UpstreamKind::TimedOut, "no reply in time")
        } else {
            Self::broken(&format!("the reply broke off: {cause}"))
        }
    }
}

/// `Retry-After` is a number of seconds or a date (RFC 9110, section 10.2.3). Some servers also
/// give milliseconds in a header of their own.
pub(crate) fn delay_in_headers(headers: &HeaderMap) -> Option<Duration> {
    let value = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name| value(name)?.parse::<f64>().ok();
    let seconds = number("retry-after-ms").map(|ms| ms / 1e3).or(number(RETRY_AFTER.as_str()));
    if let Some(seconds) = seconds {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value("retry-after")?);
    date.ok()?.duration_since(jiff::Timestamp::now()).try_into().ok()
}

/// Reads Google's `retryDelay`, or words such as "try again in 1m2.5s" or "retry after 6 seconds".
fn delay_in_body(body: &str) -> Option<Duration> {
    static DELAY: LazyLock<Regex> = LazyLock::new(|| {
        let lead = r#"(?:retry.?delay\\?"\s*:\s*\\?"|(?:try again|retry) (?:in|after) )"#;
        let length = r"(?:[0-9.]+ ?(?:ms|milliseconds?|minutes?|seconds?|[hms]))+";
        Regex::new(&format!(r#"(?i){lead}({length})|retry_after(?:_seconds)?"\s*:\s*([0-9.]+)"#))
            .expect("the pattern is a constant")
    });
    let found = DELAY.captures(body)?;
    let length =
        found.get(1).map_or_else(|| format!("{}s", &found[2]), |l| l.as_str().to_lowercase());
    length.parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delay_is_read_from_the_headers_or_the_body() {
        let header = |name: &'static str, value: &str| {
            let mut headers = HeaderMap::new();
            headers.insert(name, value.parse().unwrap());
            delay_in_headers(&headers).map(|delay| delay.as_secs_f64())
        };
        assert_eq!(header("retry-after", "2"), Some(2.0));
        assert_eq!(header("retry-after-ms", "250"), Some(0.25));
        assert_eq!(header("retry-after", "-1"), None);
        assert_eq!(header("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), None);
        assert!(header("retry-after", "Fri, 31 Dec 9700 23:59:59 GMT") > Some(60.0));
        for (body, seconds) in [
            (r#"{"details": [{"retryDelay": "34s"}]}"#, Some(34.0)),
            ("Please try again in 1m2.5s. Need more?", Some(62.5)),
            ("Please try again in 250ms.", Some(0.25)),
            ("Please try again in 50.597142857s. Visit", Some(50.597_142_857)),
            ("model: gemini\\nPlease retry in 55.5s.", Some(55.5)),
            ("Please try again in 1h2m3s.", Some(3723.0)),
            ("Please retry after 6 seconds.", Some(6.0)),
            (r#"{"retry_after": 3}"#, Some(3.0)),
            ("Please try again in a while.", None),
        ] {
            assert_eq!(delay_in_body(body).map(|delay| delay.as_secs_f64()), seconds, "{body}");
        }
    }
}
