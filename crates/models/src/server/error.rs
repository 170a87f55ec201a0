//! Why a request has no usable reply, from the many ways in which servers say it.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use ctxlab_io::secrets;
use ctxlab_runner::{UpstreamError, UpstreamKind, text};
use regex::Regex;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;

use crate::wire::{error_in, error_object};

#[derive(Debug)]
pub(super) enum RequestError {
    Unreachable(String),
    TimedOut,
    /// The reply ended early, or is not what the API promises.
    Broken(String),
    /// An error status, or an error object under any status.
    Refused {
        status: u16,
        message: String,
        retry_after: Option<Duration>,
        /// The size of the whole body.
        bytes: usize,
    },
}

impl RequestError {
    /// The refusal in a reply, if it is one. An error under a successful status takes the status
    /// that its own code names, as some gateways ask.
    pub(super) fn in_reply(
        status: u16,
        headers: &HeaderMap,
        body: &str,
        parsed: &Value,
    ) -> Option<Self> {
        let (error, is_success) = (error_object(parsed), (200..300).contains(&status));
        if is_success && error.is_none() {
            return None;
        }
        let code = error.and_then(|error| error["code"].to_string().trim_matches('"').parse().ok());
        let status = code.filter(|code| is_success && (400..600).contains(code)).unwrap_or(status);
        let message = error_in(parsed).unwrap_or_else(|| body.to_owned()).replace('\n', " ");
        let retry_after = delay_in_headers(headers).or_else(|| delay_in_body(body));
        let (message, bytes) = (text::excerpt(&secrets::remove(&message), 4000), body.len());
        Some(Self::Refused { status, message, retry_after, bytes })
    }

    pub(super) fn status(&self) -> u16 {
        if let Self::Refused { status, .. } = self { *status } else { 0 }
    }

    /// The error as evidence for the runner.
    pub(super) fn upstream(&self) -> UpstreamError {
        let kind = match self {
            Self::Unreachable(_) => UpstreamKind::Unreachable,
            Self::TimedOut => UpstreamKind::TimedOut,
            Self::Broken(_) => UpstreamKind::Other,
            Self::Refused { status, message, .. } => {
                return UpstreamError::refused(Some(*status), message);
            }
        };
        UpstreamError::new(kind, &self.to_string())
    }

    pub(super) fn kind(&self) -> UpstreamKind {
        self.upstream().kind
    }

    /// What the server said, in lower case.
    pub(super) fn words(&self) -> String {
        if let Self::Refused { message, .. } = self {
            message.to_lowercase()
        } else {
            String::new()
        }
    }

    pub(super) fn mentions(&self, phrases: &[&str]) -> bool {
        let words = self.words();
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

impl fmt::Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable(cause) => write!(f, "cannot connect: {cause}"),
            Self::TimedOut => f.write_str("no reply in time"),
            Self::Broken(problem) => f.write_str(problem),
            Self::Refused { status, message, .. } => {
                write!(f, "HTTP {status}: {}", text::excerpt(message, 400))
            }
        }
    }
}

impl From<reqwest::Error> for RequestError {
    fn from(error: reqwest::Error) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        if error.is_connect() {
            Self::Unreachable(cause)
        } else if error.is_timeout() {
            Self::TimedOut
        } else {
            Self::Broken(format!("the reply ended early: {cause}"))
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
