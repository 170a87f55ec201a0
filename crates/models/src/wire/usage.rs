//! The token counts in a provider's reply.

use ctxlab_runner::Usage;
use serde_json::{Map, Value};

/// Counts that a reply has outside any `usage` object, and their names inside one. Ollama has no such
/// object, and llama.cpp reports its cache only among its timings.
const APART: [(&str, &str); 4] = [
    ("/prompt_eval_count", "prompt_tokens"),
    ("/eval_count", "completion_tokens"),
    ("/prompt_eval_cached_count", "cached_tokens"),
    ("/timings/cache_n", "cached_tokens"),
];

/// The latest value of each count in a reply. A stream may spread them over several events.
#[derive(Debug, Default)]
pub(crate) struct Counts(Map<String, Value>);

impl Counts {
    /// The tokens of a whole reply.
    pub(crate) fn of(reply: &Value) -> Usage {
        let mut counts = Self::default();
        counts.note(reply);
        counts.usage()
    }

    /// Takes the counts in a reply or an event, and says whether its `usage` had any.
    pub(crate) fn note(&mut self, reply: &Value) -> bool {
        let places = [&reply["usage"], &reply["choices"][0]["usage"], &reply["x_groq"]["usage"]];
        let listed = places.into_iter().find_map(Value::as_object).into_iter().flatten();
        let given = listed.filter(|(_, value)| !value.is_null() && **value != 0);
        let given: Vec<_> = given.map(|(name, value)| (name.clone(), value.clone())).collect();
        let has_any = !given.is_empty();
        let apart = APART.map(|(place, name)| Some((name.into(), reply.pointer(place)?.clone())));
        self.0.extend(given.into_iter().chain(apart.into_iter().flatten()));
        has_any
    }

    pub(crate) fn usage(self) -> Usage {
        read_usage(&self.0.into())
    }
}

/// Reads the `usage` object of a reply in the Messages, Responses or chat completions API, or the
/// counts that Claude Code and Codex print.
///
/// Anthropic counts cache reads and writes apart from the other input, and the rest as parts of
/// it. Gemini and Grok leave thinking out of the output, and bill it as output.
pub fn read_usage(counts: &Value) -> Usage {
    let most = |places: &[&str]| {
        places.iter().filter_map(|place| counts.pointer(place)?.as_u64()).max().unwrap_or(0)
    };
    let mut usage = Usage {
        input: most(&["/prompt_tokens", "/input_tokens", "/inputTokens"]),
        output: most(&["/completion_tokens", "/output_tokens", "/outputTokens"]),
        cached: most(&[
            "/prompt_tokens_details/cached_tokens",
            "/input_tokens_details/cached_tokens",
            "/cache_read_input_tokens",
            "/cacheReadInputTokens",
            "/cached_input_tokens",
            "/prompt_cache_hit_tokens",
            "/cached_tokens",
            "/num_cached_tokens",
        ]),
        cache_write: most(&[
            "/prompt_tokens_details/cache_write_tokens",
            "/prompt_tokens_details/cache_creation_tokens",
            "/input_tokens_details/cache_write_tokens",
            "/cache_creation_input_tokens",
            "/cacheCreationInputTokens",
            "/cache_write_input_tokens",
        ]),
        cache_write_1h: most(&[
            "/cache_creation/ephemeral_1h_input_tokens",
            "/prompt_tokens_details/cache_creation_token_details/ephemeral_1h_input_tokens",
        ]),
        reasoning: most(&[
            "/completion_tokens_details/reasoning_tokens",
            "/output_tokens_details/reasoning_tokens",
            "/output_tokens_details/thinking_tokens",
            "/reasoning_output_tokens",
            "/reasoning_tokens",
        ]),
        ..Usage::default()
    };
    let (total, cache) = (most(&["/total_tokens"]), usage.cached.saturating_add(usage.cache_write));
    let is_messages = counts["prompt_tokens"].is_null()
        && most(&["/cache_read_input_tokens", "/cache_creation_input_tokens"]) > 0
        || counts["inputTokens"].is_u64();
    if is_messages || cache > usage.input || total == usage.total().saturating_add(cache) {
        usage.input = usage.input.saturating_add(cache);
    }
    let unlisted = if usage.input > 0 { total.saturating_sub(usage.total()) } else { 0 };
    if unlisted > 0 {
        usage.output += unlisted;
        usage.reasoning = usage.reasoning.max(unlisted);
    } else if usage.reasoning > usage.output {
        usage.output = usage.output.saturating_add(usage.reasoning);
    }
    usage
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_for_an_hour_outlast_a_later_event_and_have_their_own_price() {
        let mut counts = Counts::default();
        counts.note(&serde_json::json!({ "usage": {
            "cache_creation_input_tokens": 3_000_000, "cache_read_input_tokens": 10_000_000,
            "cache_creation": { "ephemeral_1h_input_tokens": 1_000_000 },
        } }));
        counts
            .note(&serde_json::json!({ "usage": { "output_tokens": 9, "cache_creation": null } }));
        let cost = ctxlab_runner::Prices::new(4.0, 0.0).cost(counts.usage());
        assert!((cost - (8.0 + 2.0 * 5.0 + 10.0 * 0.4)).abs() < 1e-9, "{cost}");
    }

    #[test]
    fn every_provider_s_counts_are_read() {
        let chat =
            |more: &str| format!(r#"{{"prompt_tokens": 100, "completion_tokens": 10, {more}}}"#);
        let messages = r#"{"input_tokens": 90, "output_tokens": 10, "cache_read_input_tokens": 7,
            "cache_creation_input_tokens": 3}"#;
        for (counts, expected) in [
            (chat(r#""total_tokens": 110, "reasoning_tokens": 4"#), [100, 10, 0, 0, 4]),
            (chat(r#""total_tokens": 150"#), [100, 50, 0, 0, 40]),
            (chat(r#""completion_tokens_details": {"reasoning_tokens": 40}"#), [100, 50, 0, 0, 40]),
            (chat(r#""prompt_cache_hit_tokens": 64"#), [100, 10, 64, 0, 0]),
            (
                chat(r#""total_tokens": 110, "cache_creation_input_tokens": 64"#),
                [100, 10, 0, 64, 0],
            ),
            (chat(r#""total_tokens": 174, "cache_read_input_tokens": 64"#), [164, 10, 64, 0, 0]),
            (messages.to_owned(), [100, 10, 7, 3, 0]),
            (r#"{"inputTokens": 93, "cacheReadInputTokens": 7}"#.into(), [100, 0, 7, 0, 0]),
            (r#"{"input_tokens": 100, "cached_input_tokens": 7}"#.into(), [100, 0, 7, 0, 0]),
        ] {
            let Usage { input, output, cached, cache_write, reasoning, .. } =
                read_usage(&serde_json::from_str(&counts).unwrap());
            assert_eq!([input, output, cached, cache_write, reasoning], expected, "{counts}");
        }
    }
}
