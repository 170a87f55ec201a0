//! What a proxy saw of one run.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::time::{Duration, Instant};

use ctxlab_models::wire::{Format, Sent};
use ctxlab_runner::Usage;

/// What passed through a [`Proxy`](super::Proxy). It never holds the credential.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Record {
    /// The tokens of every reply, whole or not, by the model that gave it.
    pub models: BTreeMap<String, Usage>,
    /// The replies that arrived whole.
    pub calls: u32,
    /// The latest fault of the upstream, unless a whole reply followed it.
    pub trouble: Option<Trouble>,
    /// Why the proxy asked for the run to be stopped.
    pub stop: Option<Stop>,
    /// The hosts and features that the proxy refused.
    pub refused: BTreeSet<String>,
    pub(crate) shown: Shown,
    /// The first request that offered tools. Agents make small requests without them, for titles.
    pub(crate) opening: Option<Opening>,
    /// The requests that offered tools and did not fail.
    pub(super) turns: u32,
    /// How many faults came in a row, and when the first of those requests began.
    pub(super) streak: Option<(u32, Instant)>,
    /// The time spent on faults that passed.
    pub(crate) lost: Duration,
    /// The longest wait for a reply that never began.
    pub(crate) silence: Duration,
}

impl Record {
    /// The tokens of all models together.
    pub fn usage(&self) -> Usage {
        self.models.values().fold(Usage::default(), |mut sum, usage| {
            sum += *usage;
            sum
        })
    }
}

/// The distinct texts and tool names in a run's requests.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shown {
    pub(crate) context: HashSet<String>,
    pub(crate) results: HashSet<String>,
    pub(crate) written: HashSet<String>,
    pub(crate) tools: HashSet<String>,
    /// The context of the first request, before the model could have had a say in it.
    pub(crate) first: Option<String>,
}

impl Shown {
    pub(crate) fn add(&mut self, sent: &Sent<'_>) {
        fn keep<'a>(kept: &mut HashSet<String>, texts: impl Iterator<Item = &'a str>) {
            for text in texts {
                if !kept.contains(text) {
                    kept.insert(text.to_owned());
                }
            }
        }
        keep(&mut self.context, sent.context.iter().copied());
        keep(&mut self.results, sent.results.iter().copied());
        keep(&mut self.written, sent.written.iter().copied());
        if self.first.is_none() && !sent.tools.is_empty() {
            self.first = Some(sent.context.join("\n"));
        }
        keep(&mut self.tools, sent.tool_names());
    }
}

/// The request with which an agent starts its work.
#[derive(Clone, Debug)]
pub(crate) struct Opening {
    pub(crate) api: Format,
    pub(crate) model: String,
    /// The tools' definitions, in JSON.
    pub(crate) tools: String,
}

impl Opening {
    pub(super) fn of(api: Format, sent: &Sent<'_>) -> Self {
        let tools = sent.tools.iter().map(ToString::to_string).collect();
        Self { api, model: sent.model.to_owned(), tools }
    }
}

/// Why a request got no whole reply from the upstream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trouble {
    /// The HTTP status of a refusal. A failed connection and a broken stream have none.
    pub status: Option<u16>,
    /// What the upstream or the network said.
    pub message: String,
}

impl Trouble {
    pub(super) fn new(status: Option<u16>, message: &str) -> Self {
        let words = message.split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        Self { status, message: line.chars().take(400).collect() }
    }

    /// Whether the request itself was at fault, for instance by being too long.
    pub(crate) fn is_bad_request(&self) -> bool {
        const CODES: [&str; 3] =
            ["context_length_exceeded", "invalid_prompt", "invalid_request_error"];
        match self.status {
            Some(status) => matches!(status, 400 | 413 | 422),
            None => CODES.iter().any(|code| self.message.starts_with(code)),
        }
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "HTTP {status}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// Why a proxy asked for its run to be stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The caller's limit on spending was reached.
    Spending,
    /// The agent asked for more turns than it may have.
    Turns,
    /// The upstream rejected the key, or kept failing.
    Outage,
    /// A proxy without an upstream has seen the agent's opening request.
    Rehearsed,
}
