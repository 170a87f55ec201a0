//! What a proxy saw of one run.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::{Duration, Instant};

use ctxlab_models::wire::{Format, Sent};
use ctxlab_runner::{UpstreamError, UpstreamKind, Usage};

use crate::timeline::Reply;

/// What passed through a [`Proxy`](super::Proxy). It never holds the credential.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Record {
    /// The tokens of every reply, whole or not, by the model that gave it.
    pub models: BTreeMap<String, Usage>,
    /// The replies that arrived whole.
    pub calls: u32,
    /// The latest fault of the upstream, unless a whole reply followed it.
    pub error: Option<UpstreamError>,
    /// The faults of turns after which a whole reply came.
    pub retried: Vec<UpstreamError>,
    /// Why the proxy asked for the run to be stopped.
    pub stop: Option<Stop>,
    /// The hosts and features that the proxy refused.
    pub refused: BTreeSet<String>,
    pub(crate) shown: Shown,
    pub(crate) replies: Vec<Reply>,
    /// The first request that offered tools. Agents make small requests without them, for titles.
    pub(crate) opening: Option<Opening>,
    /// The requests that offered tools and did not fail.
    pub(crate) turns: u32,
    /// Whether the latest of those requests to end got an error in place of a whole reply.
    pub(crate) has_lost_last_turn: bool,
    /// The faults of turns since the last whole reply.
    pub(super) unanswered: Vec<UpstreamError>,
    /// How many faults came in a row, and when the first of those requests began.
    pub(super) streak: Option<(u32, Instant)>,
    /// The time spent on faults that passed.
    pub(crate) lost: Duration,
    /// The longest silence of the upstream that ended only when the agent left.
    pub(super) silence: Duration,
    /// The longest silence before or within a whole reply, which shows what is usual.
    pub(super) pause: Duration,
}

impl Record {
    /// The tokens of all models together.
    pub fn usage(&self) -> Usage {
        self.models.values().copied().sum()
    }

    /// The time that the run lost to the upstream's faults and silences.
    pub(crate) fn waited(&self) -> Duration {
        self.lost + self.silence.saturating_sub(self.pause)
    }

    /// The error with which the upstream would refuse every other run too.
    pub(crate) fn lasting_error(&self) -> Option<&UpstreamError> {
        self.error.as_ref().filter(|error| {
            is_about_account(error) || self.calls == 0 && matches!(error.status, Some(403 | 404))
        })
    }
}

/// Whether the key or its credit was refused.
pub(super) fn is_about_account(error: &UpstreamError) -> bool {
    matches!(error.kind, UpstreamKind::BadKey | UpstreamKind::NoCredit)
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
        let owned = |text: &&str| (*text).to_owned();
        self.context.extend(sent.context.iter().map(owned));
        self.results.extend(sent.results.iter().map(owned));
        self.written.extend(sent.written.iter().map(owned));
        if self.first.is_none() && !sent.tools.is_empty() {
            self.first = Some(sent.context.join("\n"));
        }
        self.tools.extend(sent.tool_names().map(str::to_owned));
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
    DryRun,
}
