//! MCP servers, played by a shell script.

use std::sync::Arc;

use ctxlab_models::{McpServers, McpSpec};
use ctxlab_runner::{Cause, Error, ModelSpec, Tool, ToolError, Workspace};
use serde_json::json;

use crate::{assert_error, corpus, job, run};

/// Offers `find`, which greps its folder unless it is `OFF`, and `wipe`, which writes. `find` says
/// nothing of its effects, and deletes a file when asked for `gone`.
const SERVER: &str = r#"
[ -z "$STARTS" ] || echo >>"$STARTS"
reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  query=$(printf %s "$line" | sed -n 's/.*"query":"\([^"]*\)".*/\1/p')
  case $line in
    *'"initialize"'*) reply '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"instructions":"Try find first.","serverInfo":{"name":"s","version":"1"}}';;
    *tools/list*) reply '"result":{"tools":[{"name":"find","inputSchema":{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}},{"name":"wipe","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false}}]}';;
    *'"gone"'*) rm src/net.py; reply '"result":{"content":[{"type":"text","text":"cut \ud83d"}]}';;
    *'"crash"'*) exit 1;;
    *'"throw"'*) reply '"error":{"code":-32603,"message":"no such file"}';;
    *'"break"'*) touch "$BROKEN"; reply '"error":{"code":-32603,"message":"no index"}';;
    *tools/call*) hits=$([ -n "$OFF" ] || [ -e "$BROKEN" ] || grep -rl "$query" "$PWD" | head -1)
      reply '"result":{"content":[{"type":"text","text":"'"$query: $hits"'"}]}';;
    *) [ -z "$id" ] || reply '"error":{"code":-32601,"message":"no such method"}';;
  esac
done
"#;

fn start(change: impl FnOnce(&mut McpSpec)) -> Result<Vec<Arc<dyn Tool>>, Error> {
    let mut spec = McpSpec::new(["sh", "-c", SERVER]);
    change(&mut spec);
    spec.start(&corpus(), ".".as_ref())
}

#[test]
fn a_server_s_tools_are_called_and_logged_like_any_other() {
    let run = run(&ModelSpec::default(), job("draw_window").tools(start(|_| ()).unwrap()));
    assert_eq!(run.tools, ["list", "search", "read", "edit", "find"]);
    assert_eq!((&*run.steps[0].tool, &*run.steps[0].offered[0]), ("find", "src/ui.py"));
    assert_eq!(run.transcript[3].content, "draw_window: src/ui.py");
    assert!(run.transcript[0].content.ends_with("\n\nTry find first."));
}

#[test]
fn a_server_that_finds_nothing_or_does_not_start_is_refused() {
    assert_error(start(|spec| drop(spec.env.insert("OFF".into(), "1".into()))), "failed its probe");
    assert_error(start(|spec| spec.tools = vec!["grep".into()]), "only: find, wipe");
    assert_error(start(|spec| spec.command[2] = "echo no licence >&2".into()), "no licence");
    let probe = json!({ "tool": "find", "arguments": { "query": "draw" }, "expect": "net.py" });
    assert_error(start(|spec| spec.probe = serde_json::from_value(probe).unwrap()), "net.py");
    let silent = |spec: &mut McpSpec| (spec.command[2], spec.timeout_s) = ("sleep 30".into(), 0.1);
    assert_error(start(silent), "no reply within");
}

#[test]
fn a_crash_fails_its_call_and_the_next_one_restarts_the_server() {
    let tool = start(|_| ()).unwrap().remove(0);
    let ask = |query: &str| tool.call(&json!({ "query": query }), &mut Workspace::new(corpus()));
    assert!(matches!(ask("crash"), Err(ToolError::Broken(_))));
    assert_eq!(ask("retry").unwrap().offered, ["src/net.py"]);
}

#[test]
fn an_error_is_the_model_s_mistake_while_the_server_passes_its_probe() {
    let folder = tempfile::tempdir().unwrap();
    let flag = folder.path().join("broken").display().to_string();
    let tool = start(|spec| drop(spec.env.insert("BROKEN".into(), flag))).unwrap().remove(0);
    let ask = |query: &str| tool.call(&json!({ "query": query }), &mut Workspace::new(corpus()));
    assert_eq!(ask("throw").unwrap_err(), ToolError::Usage("no such file".into()));
    assert_eq!(ask("break").unwrap_err(), ToolError::Broken("no index".into()));
}

#[test]
fn a_crash_that_the_model_may_have_caused_is_no_outage() {
    let run = run(&ModelSpec::default(), job("crash").tools(start(|_| ()).unwrap()));
    assert_eq!(run.failure.unwrap().cause, Cause::Unknown);
}

#[test]
fn a_hosted_server_s_rate_limit_is_waited_out() {
    use crate::mock::{Mock, Reply};
    let mock = Mock::start(|request| match request.number {
        0 | 1 => Reply::Http(429, "Retry-After: 0\r\n", String::new()),
        _ => Reply::error(403, "the third reply"),
    });
    let settings = json!({ "url": mock.url() + "/v1/chat/completions" });
    let spec: McpSpec = serde_json::from_value(settings).unwrap();
    assert_error(spec.start(&corpus(), ".".as_ref()), "the third reply");
}

#[test]
fn what_a_tool_deletes_is_gone_for_its_own_run_only() {
    let tool = start(|_| ()).unwrap().remove(0);
    let ask =
        |query: &str, run: &mut Workspace| tool.call(&json!({ "query": query }), run).unwrap();
    let (mut first, mut beside) = (Workspace::new(corpus()), Workspace::new(corpus()));
    assert_eq!(ask("gone", &mut first).text, "cut \u{fffd}");
    assert!(ask("retry", &mut first).offered.is_empty());
    assert_eq!(ask("retry", &mut beside).offered, ["src/net.py"]);
    drop((beside, first));
    assert_eq!(ask("retry", &mut Workspace::new(corpus())).offered, ["src/net.py"]);
}

#[test]
fn a_server_starts_again_only_for_a_run_that_needs_it() {
    let starts = tempfile::NamedTempFile::new().unwrap();
    let count = || starts.as_file().metadata().unwrap().len();
    let (mut spec, mut servers) = (McpSpec::new(["sh", "-c", SERVER]), McpServers::default());
    spec.env.insert("STARTS".into(), starts.path().display().to_string());
    let corpora = [corpus(), corpus().with_file("new.py", "")];
    let mut tools = |at: usize| servers.tools("arm", &spec, &corpora[at], ".".as_ref()).unwrap();
    let tool = [0, 1, 0, 1].map(&mut tools)[3].remove(0);
    assert_eq!(count(), 2);
    for _ in 0..2 {
        tool.call(&json!({ "query": "retry" }), &mut Workspace::new(corpus())).unwrap();
    }
    assert_eq!(count(), 3);
}

#[test]
fn a_hosted_server_s_settings_are_checked() {
    let hosted = |settings| serde_json::from_value::<McpSpec>(settings).unwrap();
    let start = |settings| hosted(settings).start(&corpus(), ".".as_ref());
    let mock = crate::mock::Mock::start(|_| crate::mock::Reply::Torn);
    let url = mock.url() + "/mcp";
    assert_error(start(json!({ "url": url })), "HTTP 404");
    assert_error(start(json!({ "url": url, "command": ["sh"] })), "mixes");
    assert_error(start(json!({ "url": url.replace("//", "//me:pw@") })), "password");
    assert_error(start(json!({ "url": url, "headers": { "a": "${NO_SUCH_KEY}" } })), "NO_SUCH_KEY");
    assert_error(hosted(json!({ "url": url })).resolve("docs", ".".as_ref()), "an agent cannot");
}
