//! What particular providers ask of a request, and how they answer.

use std::sync::{Arc, Mutex};

use ctxlab_runner::{
    Cause, FailureKind, Prices, Prompt, Tool, ToolDefinition, ToolError, ToolOutput, Usage,
    Workspace,
};
use serde_json::{Value, json};

use crate::mock::{Mock, Reply, Request};
use crate::{Log, assert_error, assert_failed, job, jobs, run, served};

fn document(status: u16, body: &Value) -> Reply {
    Reply::Http(status, "", body.to_string())
}

fn anthropic(content: &Value, ending: &str) -> Reply {
    let usage = json!({
        "input_tokens": 100, "output_tokens": 10,
        "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 400,
    });
    document(200, &json!({ "content": content, "stop_reason": ending, "usage": usage }))
}

#[test]
fn anthropic_gets_its_signed_thinking_back_and_its_cache_is_priced() {
    let turn = json!([
        { "type": "thinking", "thinking": "src/ui.py?", "signature": "c2ln" },
        { "type": "redacted_thinking", "data": "AAAA" },
        { "type": "tool_use", "id": "toolu_1", "name": "list", "input": {} },
    ]);
    let called = turn.clone();
    let mock = Mock::start(move |request| match request.number {
        0 => Reply::error(529, "Overloaded"),
        1 => Reply::error(400, "`temperature` is deprecated for this model."),
        2 => {
            assert!(request.messages()[0]["content"][0]["cache_control"].is_object());
            anthropic(&called, "tool_use")
        }
        _ => anthropic(&json!([{ "type": "text", "text": "src/net.py" }]), "end_turn"),
    });
    let mut spec = served("anthropic", &mock);
    (spec.max_turns, spec.prices) = (Some(1), Some(Prices::new(10.0, 50.0)));
    spec.api_key_env = Some("CARGO_PKG_NAME".into());
    let run = run(&spec, job("t"));
    assert_eq!((&*run.answer, &*run.transcript[2].thinking), ("src/net.py", "src/ui.py?"));
    assert_eq!((run.seed, run.retries, &run.dropped[..]), (None, 1, &["temperature".into()][..]));
    let Usage { input, cached, cache_write, .. } = run.usage;
    assert_eq!((input, cached, cache_write), (3000, 2000, 800));
    assert!((spec.pricing().prices.unwrap().cost(run.usage) - 0.015).abs() < 1e-9);

    let sent = mock.latest();
    assert!(
        sent.headers.contains("x-api-key: ctxlab-models") && sent.headers.contains("2023-06-01")
    );
    assert!(sent.has_tools() && sent.body["tool_choice"]["type"] == "none");
    assert!(sent.body["system"][0]["cache_control"].is_object());
    assert_eq!(sent.messages()[1]["content"], turn);
    let results = &sent.messages()[2]["content"];
    assert!(results[0]["tool_use_id"] == "toolu_1" && results[1]["type"] == "text");
}

#[test]
fn a_refused_field_is_dropped_once_and_recorded() {
    let mock = Mock::start(|request| {
        let has = |field| request.body.get(field).is_some();
        match ["seed", "temperature", "max_tokens"].into_iter().find(|field| has(*field)) {
            Some(field) => document(
                400,
                &json!([{ "error": { "message": format!("Unsupported: '{field}'") } }]),
            ),
            None => Reply::say(request.question()),
        }
    });
    let log = Log::new();
    assert_eq!(log.drive(&served("openai", &mock), jobs(3)).unwrap().answered, 3);
    assert_eq!((mock.count(), &mock.latest().body["max_completion_tokens"]), (6, &json!(1024)));
    assert!(
        log.runs().iter().all(|run| run.dropped == ["seed", "temperature"] && run.seed.is_none())
    );

    let mut spec = served("openai", &mock);
    spec.omit = ["seed", "temperature", "max_tokens"].map(Into::into).into();
    assert!(run(&spec, job("t")).dropped.is_empty() && mock.count() == 7);
    spec.omit.remove(0);
    spec.extra.insert("seed".into(), 1.into());
    assert_failed(&run(&spec, job("t")), FailureKind::Server, "seed");
}

#[test]
fn an_error_that_only_mentions_a_field_drops_nothing() {
    let mock = Mock::start(|request| match request.question() {
        "t0" => Reply::error(400, "cannot read the input `seed`"),
        question => Reply::say(question),
    });
    assert_eq!(Log::new().drive(&served("openai", &mock), jobs(2)).unwrap().failed, 1);
    assert_eq!(mock.latest().body["seed"], 0);
}

#[test]
fn a_refused_schema_is_given_in_words() {
    let mock = Mock::start(|request| match request.body.get("response_format") {
        Some(_) => Reply::error(400, "Request contains an invalid argument."),
        None => Reply::say("{}"),
    });
    let model = ctxlab_models::connect(&served("openai", &mock)).unwrap();
    for _ in 0..2 {
        model.complete(&Prompt::new("Grade.").schema(json!({ "required": ["why"] }))).unwrap();
    }
    assert!(mock.count() == 3 && mock.latest().question().ends_with(r#"{"required":["why"]}"#));
}

#[test]
fn an_assistant_s_turn_goes_back_as_it_came_unless_that_is_refused() {
    let turn = json!({
        "role": "assistant", "content": "<think>hm</think>", "reasoning_content": "why",
        "tool_calls": [{
            "id": "a", "type": "function", "function": { "name": "list", "arguments": "{ }" },
            "extra_content": { "google": { "thought_signature": "c2ln" } },
        }],
    });
    for is_strict in [false, true] {
        let came = turn.clone();
        let mock = Mock::start(move |request| match request.messages().get(2) {
            None => Reply::Message(came.clone(), None),
            Some(sent) if is_strict && sent.get("reasoning_content").is_some() => {
                Reply::error(400, "messages.2: property 'reasoning_content' is unsupported")
            }
            Some(_) => Reply::say("a.py"),
        });
        let run = run(&served("openai", &mock), job("t"));
        assert!(run.is_answered());
        assert_eq!(mock.latest().messages()[2] == turn, !is_strict);
        assert_eq!(run.dropped == ["messages.reasoning_content"], is_strict);
    }
}

#[test]
fn the_last_turn_has_no_tool_history_and_keeps_the_results() {
    let mock = Mock::start(|request| {
        if request.has_tools() { Reply::call("list", &json!({})) } else { Reply::say("a.py") }
    });
    let mut spec = served("openai", &mock);
    spec.max_turns = Some(2);
    assert!(run(&spec, job("t")).is_answered());
    let sent = mock.latest();
    assert_eq!((sent.messages().len(), sent.question().matches("README.md").count()), (2, 2));
}

#[test]
fn the_limit_on_a_reply_shrinks_to_fit_the_window() {
    let start = "This model's maximum context length is 4096 tokens. However, you requested";
    for (rest, limit) in [
        ("4820 tokens (3796 in the messages, 1024 in the completion).", 300),
        ("1024 output tokens and your prompt contains at least 3073 input tokens.", 256),
    ] {
        let mock = Mock::start(move |request| match request.body["max_tokens"].as_u64() {
            Some(301..) => Reply::error(400, &format!("{start} {rest}")),
            _ => Reply::say("a.py"),
        });
        assert!(run(&served("openai", &mock), job("t")).is_answered());
        assert_eq!(mock.latest().body["max_tokens"], limit);
    }
}

#[test]
fn azure_gets_its_version_and_its_header() {
    let mock = Mock::start(|_| Reply::say("a.py"));
    let mut spec = served("openai", &mock);
    let path = "/openai/deployments/m/chat/completions?api-version=2024-10-21";
    (spec.endpoints, spec.api_key_env) = (vec![mock.url() + path], Some("CARGO_PKG_NAME".into()));
    assert!(run(&spec, job("t")).is_answered());
    let headers = mock.latest().headers;
    assert!(headers.contains(path) && headers.contains("\napi-key: ctxlab-models"), "{headers}");
    spec.endpoints[0] += "&key=hunter2";
    assert!(!ctxlab_models::connect(&spec).unwrap_err().to_string().contains("hunter2"));
}

struct Named(ToolDefinition);

impl Tool for Named {
    fn definition(&self) -> &ToolDefinition {
        &self.0
    }

    fn call(&self, _: &Value, _: &mut Workspace) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::new(&self.0.name))
    }

    fn probe(&self, _: &ctxlab_corpus::Corpus) -> Result<(), ToolError> {
        Ok(())
    }
}

#[test]
fn tools_get_names_that_providers_take_and_are_logged_under_their_own() {
    let mock = Mock::start(|request| match request.turn() {
        0 => Reply::call("code_find_2", &json!({})),
        _ => Reply::say("a.py"),
    });
    let tool = |name: &str| Arc::new(Named(ToolDefinition::query(name, ""))) as Arc<dyn Tool>;
    let tools = ["code.find", "code_find", "3d/é", &"x".repeat(70)].map(tool);
    let run = run(&served("openai", &mock), job("t").tools(tools));
    assert_eq!((&*run.steps[0].tool, &*run.transcript[3].content), ("code.find", "code.find"));
    let sent = mock.latest().body;
    let names = [4, 5, 6, 7].map(|at| sent["tools"][at]["function"]["name"].as_str().unwrap());
    assert_eq!(names, ["code_find_2", "code_find", "_3d__", &"x".repeat(64)]);
}

#[test]
fn a_filtered_reply_or_prompt_fails_one_run_and_no_more() {
    let choice =
        json!({ "message": { "content": "src/net.py" }, "finish_reason": "content_filter" });
    let usage = json!({ "prompt_tokens": 90, "completion_tokens": 7 });
    let flagged = json!({ "code": 403, "message": "No.", "metadata": { "reasons": ["violence"] } });
    let mock = Mock::start(move |request| match request.question() {
        "t0" => document(200, &json!({ "choices": [choice], "usage": usage })),
        "t1" => document(403, &json!({ "error": flagged })),
        question => Reply::say(question),
    });
    let log = Log::new();
    assert_eq!(log.drive(&served("openai", &mock), jobs(3)).unwrap().answered, 1);
    let runs = log.runs();
    assert_failed(&runs[0], FailureKind::Filtered, "content filter");
    assert_failed(&runs[1], FailureKind::Filtered, "violence");
    assert_eq!((runs[0].usage.total(), runs[1].cause()), (97, Some(Cause::Unknown)));
}

#[test]
fn a_gateway_s_errors_keep_their_code_and_cause() {
    let metadata = json!({ "raw": "the GPU fell off", "provider_name": "Acme" });
    let error = json!({ "code": 502, "message": "Provider returned error", "metadata": metadata });
    let mock = Mock::start(move |request| match request.question() {
        "broken" => document(200, &json!({ "error": error })),
        _ if request.has_tools() => Reply::error(404, "No endpoints found that support tool use."),
        _ => Reply::say(r#"{"answer": "a.py"}"#),
    });
    let mut spec = served("openai", &mock);
    spec.retries = 0;
    let broken = run(&spec, job("broken"));
    assert_failed(&broken, FailureKind::Server, "502: Provider returned error [Acme]: the GPU");
    assert_eq!((broken.cause(), &*run(&spec, job("t")).answer), (Some(Cause::Unknown), "a.py"));
}

#[test]
fn a_rate_limit_is_waited_out_beyond_the_retries() {
    let mock = Mock::start(|request| match request.number {
        0..3 => Reply::error(429, "Please try again in 10ms."),
        _ => Reply::say("a.py"),
    });
    let mut spec = served("openai", &mock);
    spec.retries = 1;
    let run = run(&spec, job("t"));
    assert_eq!((&*run.answer, run.retries), ("a.py", 3));
}

#[test]
fn a_passing_fault_is_retried_however_a_provider_words_it() {
    let message = json!({ "role": "assistant", "content": "Let me look" });
    let quota = json!({ "code": "insufficient_quota", "message": "See error-code#token-limit" });
    for (status, body) in [
        (200, json!({ "choices": [{ "message": message, "finish_reason": "network_error" }] })),
        (429, json!({ "error": quota })),
    ] {
        let mock = Mock::start(move |request| {
            if request.number == 0 { document(status, &body) } else { Reply::say("a.py") }
        });
        assert_eq!(run(&served("openai", &mock), job("t")).answer, "a.py");
    }
}

#[test]
fn each_provider_s_words_for_a_full_window_are_known() {
    for words in [
        "This model's maximum prompt length is 131072 but the request contains 136973 tokens.",
        "Please reduce the length of the messages or completion.",
        "Your request exceeded model token limit: 262144",
        "Range of input length should be [1, 129024]",
    ] {
        let mock = Mock::start(move |_| Reply::error(400, words));
        let run = run(&served("openai", &mock), job("t"));
        assert_failed(&run, FailureKind::PromptTruncated, words);
    }
}

#[test]
fn minimax_s_error_under_status_200_keeps_its_cause() {
    let body =
        json!({ "base_resp": { "status_code": 1008, "status_msg": "insufficient balance" } });
    let mock = Mock::start(move |_| document(200, &body));
    let stopped = Log::new().drive(&served("openai", &mock), vec![job("t")]);
    assert_error(stopped, "insufficient balance");
}

#[test]
fn a_call_that_ollama_cannot_parse_goes_back_for_repair() {
    let mock = Mock::start(|request| match request.question() {
        "t" => Reply::error(500, "error parsing tool call: raw='{\"pattern\": \"context size\"}]'"),
        _ => Reply::say("a.py"),
    });
    let run = run(&served("ollama", &mock), job("t"));
    assert_eq!((&*run.answer, run.forced, mock.count()), ("a.py", false, 2));
}

#[test]
fn what_the_model_wrote_in_a_garbled_call_is_counted() {
    let mock = Mock::start(|request| match request.number {
        0 => Reply::error(502, &format!("Tool call validation failed: {}", "word".repeat(3000))),
        _ => Reply::say("a.py"),
    });
    let run = run(&served("openai", &mock), job("t"));
    assert!(run.calls == 2 && run.usage.estimated && run.usage.output > 3000, "{:?}", run.usage);
}

#[test]
fn a_limit_on_tokens_that_stops_a_grown_run_is_no_outage() {
    for (turn, cause) in [(0, Cause::Outage), (1, Cause::Unknown)] {
        let mock = Mock::start(move |request| {
            if request.turn() == turn {
                return Reply::error(429, "over 30,000 input tokens per minute");
            }
            Reply::call("list", &json!({}))
        });
        let mut spec = served("openai", &mock);
        spec.retries = 0;
        assert_eq!(run(&spec, job("t")).cause(), Some(cause));
    }
}

#[test]
fn a_gateway_s_502_is_an_outage_only_if_its_words_say_so() {
    for (words, is_redrawn) in [("Bad gateway", false), ("Provider returned error", true)] {
        let mock = Mock::start(move |request| {
            if request.number == 0 { Reply::error(502, words) } else { Reply::say("a.py") }
        });
        assert_eq!(run(&served("openai", &mock), job("t")).redrawn, is_redrawn, "{words}");
    }
}

#[test]
fn a_count_of_only_the_uncached_tokens_is_no_cut_prompt() {
    let cache = Mutex::new(String::new());
    let mock = Mock::start(move |request: &Request| {
        let (text, mut cache) = (request.text(), cache.lock().unwrap());
        let shared = text.bytes().zip(cache.bytes()).take_while(|(a, b)| a == b).count();
        *cache = text;
        Reply::say(request.question()).having_read((cache.len() - shared) / 4 + 1)
    });
    let log = Log::new();
    let long = |job: ctxlab_runner::Job| job.packet("word ".repeat(4000));
    log.drive(&served("ollama", &mock), jobs(2).into_iter().map(long).collect()).unwrap();
    let run = log.runs().remove(1);
    assert!(run.is_answered() && run.usage.cached > 5000 && run.usage.estimated, "{:?}", run.usage);
}

#[test]
fn half_a_surrogate_pair_and_ollama_s_cached_count_are_read() {
    let body = r#"{"message": {"content": "a.py \ud83d"}, "prompt_eval_count": 150,
        "prompt_eval_cached_count": 100, "eval_count": 3}"#;
    let mock = Mock::start(|_| Reply::Http(200, "", body.into()));
    let run = run(&served("ollama", &mock), job("t"));
    assert_eq!((&*run.answer, run.usage), ("a.py \u{fffd}", Usage::new(150, 3, 100)));
}

#[test]
fn a_keyword_that_gemini_does_not_know_leaves_the_tools_schemas() {
    let mock = Mock::start(|request| {
        let has_it = request.body["tools"].to_string().contains("\"required\"");
        let words = "Invalid JSON payload received. Unknown name \"required\" at \
            'tools[0].function_declarations[1].parameters': Cannot find field.";
        if has_it { Reply::error(400, words) } else { Reply::say("a.py") }
    });
    let run = run(&served("openai", &mock), job("t"));
    assert!(run.is_answered() && run.dropped == ["tools.*.required"], "{run:?}");
    assert!(mock.latest().body["tools"].to_string().contains("properties"));
}

#[test]
fn a_request_that_is_over_a_minute_s_quota_is_not_waited_for() {
    let words = "Request too large for m on tokens per min (TPM): Limit 30000, Requested 45000.";
    let mock = Mock::start(move |_| Reply::error(429, words));
    let run = run(&served("openai", &mock), job("t"));
    assert!(run.cause() == Some(Cause::Unknown) && mock.count() <= 2);
}

#[test]
fn a_bad_key_or_a_spent_budget_under_status_400_stops_the_experiment() {
    for (words, hint) in [
        ("API key not valid. Please pass a valid API key.", "a valid key"),
        ("You have reached your specified API usage limits.", "quota"),
    ] {
        let mock = Mock::start(move |_| Reply::error(400, words));
        let error = Log::new().drive(&served("openai", &mock), jobs(3)).unwrap_err().to_string();
        assert!(error.contains(hint) && mock.count() == 1, "{error}");
    }
}

#[test]
fn a_cut_reply_is_thinking_where_the_template_opens_the_thinking() {
    for (first, is_answer) in [("b.py?</think>a.py", false), ("a.py", true)] {
        let mock = Mock::start(move |request| {
            let (content, ending) =
                if request.number == 0 { (first, "stop") } else { ("Maybe b.py", "length") };
            let choice = json!({ "message": { "content": content }, "finish_reason": ending });
            document(200, &json!({ "choices": [choice] }))
        });
        let log = Log::new();
        log.drive(&served("openai", &mock), jobs(2)).unwrap();
        assert_eq!(log.runs()[1].answer == "Maybe b.py", is_answer);
    }
}

#[test]
fn a_call_that_anthropic_says_to_discard_is_neither_run_nor_sent_back() {
    let mock = Mock::start(|request| match request.number {
        0 => anthropic(
            &json!([{ "type": "tool_use", "id": "toolu_1", "name": "list", "input": {} }]),
            "schema_enforcement_failed",
        ),
        _ => anthropic(&json!([{ "type": "text", "text": "a.py" }]), "end_turn"),
    });
    let run = run(&served("anthropic", &mock), job("t"));
    assert!(run.is_answered() && run.steps.is_empty() && run.usage.input == 3000);
    assert!(!mock.latest().body.to_string().contains("toolu_1"));
}
