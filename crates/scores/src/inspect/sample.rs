//! One epoch of one sample: its scores, how it ended and what it spent.

use std::collections::BTreeMap;

use ctxlab_runner::{Cause, End, Evidence, UpstreamError};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::json;
use crate::run::{Ending, Run, Score, Spent, TaskText, excerpt, total};

#[derive(Deserialize)]
pub(super) struct Sample {
    id: Value,
    epoch: u32,
    #[serde(default)]
    input: Value,
    #[serde(default)]
    target: Value,
    scores: Option<BTreeMap<String, Scored>>,
    output: Option<Output>,
    #[serde(default)]
    model_usage: BTreeMap<String, Usage>,
    #[serde(default)]
    events: Vec<Event>,
    working_time: Option<f64>,
    total_time: Option<f64>,
    error: Option<Failure>,
    error_retries: Option<Vec<Failure>>,
    limit: Option<Limit>,
    invalidation: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Scored {
    value: Value,
    reason: Option<String>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

#[derive(Deserialize)]
struct Limit {
    r#type: String,
}

/// The kinds of event give these keys different types.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "event")]
    kind: String,
    r#type: Value,
    model: Value,
    cache: Value,
    error: Value,
    output: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Output {
    completion: Option<String>,
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    input_tokens: f64,
    output_tokens: f64,
    total_tokens: f64,
    input_tokens_cache_read: Option<f64>,
    input_tokens_cache_write: Option<f64>,
    total_cost: Option<f64>,
}

impl Usage {
    /// All tokens. `input_tokens` leaves out those read from or written to the provider's cache.
    fn tokens(&self) -> f64 {
        let cached = [self.input_tokens_cache_read, self.input_tokens_cache_write];
        let parts = self.input_tokens + self.output_tokens + cached.iter().flatten().sum::<f64>();
        parts.max(self.total_tokens)
    }
}

impl Failure {
    /// Whether a second attempt after it is a fair draw.
    fn is_outage(&self) -> bool {
        let evidence = if self.message.starts_with("CancelledError") {
            Evidence::interrupted()
        } else {
            Evidence::of_report(&self.message).after_work(true)
        };
        evidence.cause() == Cause::Outage
    }

    /// The exception's name, where the message has one. A `RetryError` names the last one in it.
    fn name(&self) -> String {
        let raised = self.message.rsplit(" raised ").next().unwrap_or_default();
        excerpt(raised.split(['(', '>']).next().unwrap_or_default())
    }
}

impl Sample {
    pub(super) fn into_run(self) -> Run {
        let end = match (&self.error, &self.limit) {
            (Some(error), _) => Ending::Error(error.name()),
            _ if self.invalidation.is_some() => Ending::Error("invalidated".to_owned()),
            (_, Some(limit)) if limit.r#type == "operator" => {
                Ending::Error("stopped by the operator".to_owned())
            }
            (_, Some(limit)) => Ending::of(&self.evidence(limit)),
            (None, None) => {
                let answer = self.output.as_ref().and_then(|output| output.completion.as_deref());
                Ending::of_answer(answer.unwrap_or_default())
            }
        };
        // The last error counts too, for a later log that tries this sample again.
        let mut failures = self.error_retries.iter().flatten().chain(&self.error);
        Run {
            id: json::text(&self.id),
            epoch: self.epoch,
            wording: Some(TaskText {
                question: question(&self.input),
                answer: json::text(&self.target),
            }),
            scores: self.scores(),
            end,
            retried: failures.any(|failure| !failure.is_outage()),
            spent: self.spent(),
        }
    }

    /// What shows whether the sample reached `limit` by itself, or in waiting for its provider.
    fn evidence(&self, limit: &Limit) -> Evidence {
        let is_time = matches!(&*limit.r#type, "time" | "working");
        let end = if is_time { End::TimeLimit } else { End::OwnLimit };
        let mut evidence = Evidence::new(end, format!("{} limit", limit.r#type)).after_work(true);
        let last = self.events[..self.scoring()].iter().rfind(|event| event.kind == "model");
        evidence.upstream = last.and_then(|call| call.error.as_str()).map(UpstreamError::reported);
        // The working time leaves out failed requests, and waits for a rate limit or a connection.
        if let (Some(working), Some(total), "time") =
            (self.working_time, self.total_time, &*limit.r#type)
        {
            evidence.waited = 1.0 - working / total;
        }
        evidence
    }

    /// The position of the first event after the solver's.
    fn scoring(&self) -> usize {
        let scorers =
            self.events.iter().rposition(|e| e.kind == "span_begin" && e.r#type == "scorers");
        scorers.unwrap_or(self.events.len())
    }

    /// A score for each scorer, or for each key of one that gives a dictionary.
    fn scores(&self) -> BTreeMap<String, Score> {
        let mut scores = BTreeMap::new();
        for (scorer, Scored { value, reason }) in self.scores.iter().flatten() {
            let has_failed = matches!(reason.as_deref(), Some("grader_failed" | "scoring_failed"));
            let read = |value| if has_failed { Score::Missing } else { score(value) };
            match value.as_object() {
                Some(keys) => {
                    scores.extend(keys.iter().map(|(key, v)| (format!("{scorer}.{key}"), read(v))));
                }
                None => scores.extend([(scorer.clone(), read(value))]),
            }
        }
        scores
    }

    /// What the solver spent. `model_usage` also counts the calls of model-graded scorers.
    fn spent(&self) -> Spent {
        let (solving, scoring) = self.events.split_at(self.scoring());
        if solving.iter().any(|event| event.cache == "read") {
            return Spent { is_replayed: true, ..Spent::default() };
        }
        let mut models: BTreeMap<&str, (f64, Option<f64>)> = (self.model_usage.iter())
            .map(|(model, usage)| (model.as_str(), (usage.tokens(), usage.total_cost)))
            .collect();
        for call in scoring.iter().filter(|event| event.kind == "model" && event.cache != "read") {
            let output = call.output.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok());
            if let Some(Output { usage: Some(usage), .. }) = output
                && let Some((tokens, cost)) = call.model.as_str().and_then(|m| models.get_mut(m))
            {
                *tokens -= usage.tokens();
                *cost = cost.map(|cost| (cost - usage.total_cost.unwrap_or(0.0)).max(0.0));
            }
        }
        models.retain(|_, (tokens, _)| *tokens > 0.0);
        Spent {
            tokens: total(models.values().map(|&(tokens, _)| Some(tokens))),
            cost: total(models.values().map(|&(_, cost)| cost)),
            seconds: self.working_time.or(self.total_time).map(|seconds| seconds.max(0.0)),
            is_replayed: false,
        }
    }
}

/// Follows Inspect's `value_to_float`, except that what it cannot convert does not become 0.
fn score(value: &Value) -> Score {
    let number = match value {
        Value::Null => return Score::Missing,
        Value::Bool(is_right) => Some(f64::from(*is_right)),
        Value::String(text) => match (text.as_str(), text.to_lowercase().as_str()) {
            ("C", _) | (_, "yes" | "true") => Some(1.0),
            ("P", _) => Some(0.5),
            ("I" | "N", _) | (_, "no" | "false") => Some(0.0),
            _ => text.trim().parse().ok().filter(|number: &f64| number.is_finite()),
        },
        other => other.as_f64(),
    };
    number.map_or_else(|| Score::Other(excerpt(&json::text(value))), Score::Number)
}

/// The text of what the user asks. Messages also have ids, which differ from log to log.
fn question(input: &Value) -> String {
    match input {
        Value::Array(items) => {
            let asked = items.iter().filter(|item| item["role"] != "system");
            asked.map(question).collect::<Vec<_>>().join("\n")
        }
        Value::Object(item) => {
            item.get("content").or(item.get("text")).map(question).unwrap_or_default()
        }
        text => json::text(text),
    }
}
