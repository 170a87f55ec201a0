//! Tells an answer from a tool call that a model wrote as text, asked or unasked.

use std::sync::LazyLock;

use ctxlab_io::without_lone_surrogates;
use regex::Regex;
use serde_json::{Map, Value};

use crate::{ToolCall, ToolDefinition};

const NAME_KEYS: [&str; 5] = ["action", "tool", "tool_name", "function", "name"];
const ARGUMENT_KEYS: [&str; 6] =
    ["arguments", "parameters", "args", "input", "action_input", "tool_input"];

/// What a reply asks for.
#[derive(Debug, PartialEq)]
pub enum Action {
    /// A final answer.
    Answer(String),
    /// Calls of tools.
    Calls(Vec<ToolCall>),
    /// An attempt at a call or an action that cannot be read.
    Garbled,
    /// Nothing at all.
    Silence,
}

/// Asks for `schema` where no server enforces it.
pub fn in_words(schema: &Value) -> String {
    format!("Reply in JSON under this schema: {schema}")
}

/// Reads a reply that has no native calls. Whatever looks like a call is never an answer.
pub fn read(content: &str, tools: &[&ToolDefinition]) -> Action {
    static MARKUP: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let tags = [
            r"<(?:\w+[:|_])?(?:tool_calls?|function_calls)(?::\w+)?>|<dots_function_call>",
            r"<function[= ]|<(?:\w+:)?invoke |\[TOOL_CALLS\]|<｜(?:tool[▁_]call|[DG][SC]ML｜)",
            r"<\|(?:python_tag\||tool_call|START_ACTION\||action_start\||content_invoke_tool|open\|>tools)",
        ].join("|");
        let opening = r#"\A[\[\s]*\{\s*"(?:action|tool|tool_name|tool_calls|function|answer)"\s*:"#;
        let named = r#"\A[\[\s]*\{\s*["']name["']\s*:[^{]*["'](?:arguments|parameters)["']"#;
        Regex::new(&format!("(?:^|[^`])(?:{tags})|{opening}|{named}")).ok()
    });
    let bare = &*without_lone_surrogates(unfenced(content));
    if bare.is_empty() {
        return Action::Silence;
    }
    let whole = serde_json::from_str::<Value>(bare).ok();
    if let Some(answer) = whole.as_ref().and_then(final_answer) {
        // The wrapper may itself hold a call, or nothing.
        return read(answer, tools);
    }
    let mut calls = Vec::new();
    for value in objects(bare) {
        collect_calls(&value, tools, whole.is_some(), &mut calls);
    }
    let is_function_call = |tool: &&ToolDefinition| {
        let rest = bare.trim_start_matches('[').strip_prefix(tool.name.as_str());
        rest.is_some_and(|rest| rest.starts_with('(') && rest.trim_end_matches(']').ends_with(')'))
    };
    let is_other_answer = whole.is_some_and(|value| value.get("answer").is_some());
    if !calls.is_empty() {
        Action::Calls(calls)
    } else if !is_other_answer
        && (MARKUP.as_ref().is_some_and(|markup| markup.is_match(bare))
            || tools.iter().any(is_function_call))
    {
        Action::Garbled
    } else {
        Action::Answer(content.trim().to_owned())
    }
}

/// Closes an `{"answer": "…` that ran out of tokens, so that it counts as a cut answer in plain
/// text would. The cut may fall inside an escape, which is at most twelve characters.
pub fn mend(content: &str) -> String {
    let ends = content.char_indices().rev().take(12).map(|(at, _)| at);
    let mut closed =
        [content.len()].into_iter().chain(ends).map(|end| format!("{}\"}}", &content[..end]));
    let is_answer =
        |text: &String| serde_json::from_str(text).is_ok_and(|v| final_answer(&v).is_some());
    let is_whole = serde_json::from_str::<Value>(content).is_ok();
    closed.find(|text| !is_whole && is_answer(text)).unwrap_or_else(|| content.to_owned())
}

/// The text of `{"answer": …}`, if there is nothing else in it to grade.
fn final_answer(value: &Value) -> Option<&str> {
    let object = value.as_object()?;
    let plain = object.keys().all(|key| matches!(key.as_str(), "answer" | "action"));
    object.get("answer").filter(|_| plain)?.as_str()
}

fn unfenced(content: &str) -> &str {
    let content = content.trim();
    let fenced = content.strip_prefix("```").and_then(|rest| rest.split_once('\n'));
    fenced.map_or(content, |(_, body)| body.trim_end().trim_end_matches("```").trim())
}

/// The outermost JSON objects in prose. The tries are bounded, as each may scan to the end.
fn objects(text: &str) -> Vec<Value> {
    let (mut found, mut rest) = (Vec::new(), text);
    for _ in 0..256 {
        let Some(start) = rest.find('{') else { break };
        let mut stream = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let value = stream.next().and_then(Result::ok);
        rest = &rest[start + if value.is_some() { stream.byte_offset() } else { 1 }..];
        found.extend(value);
    }
    found
}

/// An unknown tool's name counts only when the reply is nothing but JSON (`alone`), since an
/// answer may quote any JSON from the code.
fn collect_calls(value: &Value, tools: &[&ToolDefinition], alone: bool, calls: &mut Vec<ToolCall>) {
    let Some(object) = value.as_object() else { return };
    let listed = object.get("tool_calls").and_then(Value::as_array).into_iter().flatten();
    let wrapped = ["function", "tool_call", "function_call"].map(|key| object.get(key));
    for inner in listed.chain(wrapped.into_iter().flatten()) {
        collect_calls(inner, tools, alone, calls);
    }
    let named = NAME_KEYS.iter().find_map(|key| Some((*key, object.get(*key)?.as_str()?)));
    let Some((key, name)) = named else { return };
    let known = tools.iter().any(|tool| tool.name == name);
    match ARGUMENT_KEYS.iter().find_map(|key| object.get(*key)) {
        Some(given) if known || alone => calls.push(ToolCall::new(name, arguments(given))),
        None if known && (alone || key != "name") => {
            let mut flat = object.clone();
            flat.remove(key);
            calls.push(ToolCall::new(name, flat.into()));
        }
        _ => {}
    }
}

/// Arguments as an object, where they were given as one or as its JSON text.
pub fn arguments(given: &Value) -> Value {
    match given {
        Value::Null => Map::new().into(),
        Value::String(text) if text.trim().is_empty() => Map::new().into(),
        Value::String(text) => {
            serde_json::from_str(&without_lone_surrogates(text)).unwrap_or_else(|_| given.clone())
        }
        _ => given.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn action(content: &str) -> Action {
        read(content, &[&ToolDefinition::query("search", "")])
    }

    #[test]
    fn a_call_written_as_text_is_run() {
        for content in [
            r#"{"action": "search", "arguments": {"query": "x"}}"#,
            r#"I will look. {"name": "search", "parameters": {"query": "x"}} One moment."#,
            "```json\n{\"tool\": \"search\", \"query\": \"x\"}\n```",
            r#"<tool_call>{"name": "search", "arguments": "{\"query\": \"x\"}"}</tool_call>"#,
            r#"[TOOL_CALLS][{"name": "search", "arguments": {"query": "x"}}]"#,
            r#"{"tool_calls": [{"function": {"name": "search", "arguments": {"query": "x"}}}]}"#,
            r#"{"answer": "{\"name\": \"search\", \"arguments\": {\"query\": \"x\"}}"}"#,
        ] {
            let call = ToolCall::new("search", json!({ "query": "x" }));
            assert_eq!(action(content), Action::Calls(vec![call]), "{content}");
        }
        assert!(matches!(action(r#"{"name": "grep", "arguments": {}}"#), Action::Calls(_)));
    }

    #[test]
    fn a_broken_call_is_sent_back() {
        for content in [
            r#"{"action": "search", "arguments": {"query": "x"#,
            r#"{"answer": "it is in"#,
            "{'name': 'search', 'arguments': {'query': 'x'}}",
            "Looking.\n<function=search><parameter=query>x</parameter></function>",
            r#"search(query="x")"#,
            r#"<｜DSML｜function_calls><｜DSML｜invoke name="read">a.py"#,
            "<minimax:tool_call>read a.py</minimax:tool_call>",
            r#"<atem:invoke name="read">a.py</atem:invoke>"#,
            r#"<|START_ACTION|>[{"tool_name": "read", "parameters": {"path": "a.py"#,
        ] {
            assert_eq!(action(content), Action::Garbled, "{content}");
        }
        assert_eq!(action(r#"{"answer": " "}"#), Action::Silence);
    }

    #[test]
    fn an_answer_that_ran_out_of_tokens_is_kept_and_a_call_is_not() {
        for cut in [r#"{"answer": "a.py"#, r#"{"answer": "a.py\u00"#, r#"{"answer": "a.py" "#] {
            assert_eq!(action(&mend(cut)), Action::Answer("a.py".into()), "{cut}");
        }
        assert_eq!(action(&mend(r#"{"action": "search", "arguments": "x"#)), Action::Garbled);
    }

    #[test]
    fn an_answer_may_quote_json_and_markup() {
        for content in [
            r#"package.json has {"name": "search", "version": "1.0"}."#,
            r#"The default is {"name": "build", "args": ["--fast"]} in tasks.json."#,
            "parser.py looks for `<tool_call>` tags.",
            "search() in a.py does it.",
            r#"{"answer": "yes", "files": ["a.py"]}"#,
        ] {
            assert_eq!(action(content), Action::Answer(content.into()));
        }
        assert_eq!(action(r#"{"answer": "a.py"}"#), Action::Answer("a.py".into()));
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..Default::default()
        })]
        #[test]
        fn a_call_in_any_prose_is_never_the_answer(
            before in r#"(é|\{|\}|"| |\n|`|<think>x</think>|word){0,8}"#,
            after in r#"(é|\{|\}|"| |\n|`|word){0,8}"#,
        ) {
            let content = format!(r#"a{before} {{"name":"search","arguments":{{}}}} {after}"#);
            proptest::prop_assert!(matches!(action(&content), Action::Calls(_)));
            proptest::prop_assert!(crate::thinking::split(&content).0.contains("search"));
        }
    }
}
