//! Anthropic's Claude Code.

use std::collections::{BTreeMap, HashMap};

use ctxlab_models::wire::{Sent, items, read_usage, text};
use ctxlab_models::{Provider, Route, Variables};
use ctxlab_runner::{
    Delivery, End, Error, Evidence, McpServer, ModelSpec, Prices, ToolCall, UpstreamError, Usage,
};
use serde_json::{Map, Value, json};

use super::{Agent, AgentProfile, Launch, Project, Setting, milliseconds};
use crate::access::Access;
use crate::cloud::{Cloud, MODELS, pick};
use crate::report::{Printed, Report, State, ToolUse, blocks, status_after, time};

/// The token that `claude setup-token` prints for a subscription.
const SUBSCRIPTION: &str = "CLAUDE_CODE_OAUTH_TOKEN";

const PRICES: [(&str, Prices); 3] = [
    ("haiku", Prices::new(1.0, 5.0)),
    ("sonnet", Prices::new(3.0, 15.0)),
    ("opus", Prices::new(5.0, 25.0)),
];

pub(super) struct ClaudeCode;

impl Agent for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    fn profile(&self) -> Option<&'static AgentProfile> {
        Some(&AgentProfile {
            title: "Claude Code",
            cheap_model: Some("haiku"),
            prices: &PRICES,
            program: "claude",
            package: "@anthropic-ai/claude-code",
            helper: None,
            exported: MODELS,
            managed_settings: "/etc/claude-code",
            file: "CLAUDE.md",
            choices: &[
                &["CLAUDE.md", ".claude/CLAUDE.md"],
                &["AGENTS.md"],
                &["AGENTS.override.md"],
            ],
            borrows: &["AGENTS.md"],
            fallback: None,
            project: Project {
                paths: &[".claude", ".mcp.json"],
                settings: &[".claude/settings.json", ".mcp.json"],
                servers: "/mcpServers",
                untestable: &["/permissions/allow", "/permissions/defaultMode", "/enabledPlugins"],
            },
            rules: &[".claude/rules"],
            loads_any_name: false,
            max_bytes: usize::MAX,
            skills: ".claude/skills",
            reads_byte_order_mark: true,
            needs_unwanted_tools: true,
            reports_cost: true,
        })
    }

    fn access(&self, spec: &ModelSpec, _: Option<&str>, env: &Variables) -> Result<Access, Error> {
        let all = env.clone().into_iter().chain(spec.env.clone()).collect();
        if let Some(cloud) = Cloud::chosen_by(&all) {
            let reason = format!("CLAUDE_CODE_USE_{}", cloud.name);
            return Access::direct(spec, &reason, cloud.variables(&all), None);
        }
        let route = Route::find(spec, Provider::Anthropic, None, env)?;
        // Anthropic's terms let no other program stand between a subscription and its servers.
        if route.key.is_none() && spec.api_key_env.is_none() && env.contains_key(SUBSCRIPTION) {
            let needed =
                pick(env, &format!("{SUBSCRIPTION} ANTHROPIC_BASE_URL ANTHROPIC_CUSTOM_HEADERS"));
            return Access::direct(
                spec,
                SUBSCRIPTION,
                needed,
                Some(route.upstreams[0].authority()),
            );
        }
        Ok(Access::Proxied(route))
    }

    fn launch(&self, setting: &Setting<'_>) -> Launch {
        let mut launch = Launch::default();
        launch.args(["--print", "--output-format", "stream-json", "--verbose"]);
        launch.args(["--dangerously-skip-permissions"]);
        launch.args((!setting.trusts_project).then_some("--strict-mcp-config"));
        launch.args(setting.model.into_iter().flat_map(|model| ["--model", model]));
        // Without IS_SANDBOX it refuses to skip permissions as root, which CI jobs often are.
        launch.switch_on(&["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "IS_SANDBOX"]);
        if let Some((url, key)) = setting.proxy {
            launch.env.insert("ANTHROPIC_BASE_URL", url.into());
            launch.env.insert("ANTHROPIC_API_KEY", key.into());
            // Some versions take any other address for a server that cannot defer tools.
            launch.env.insert("ENABLE_TOOL_SEARCH", "true".into());
        }
        // Its own credentials are kept from its shell, which runs this file first, and from servers.
        let mut hidden = Variables::new();
        if let Access::Direct { variables, .. } = setting.access {
            hidden.extend(variables.keys().map(|name| (name.clone(), String::new())));
            let names: Vec<&str> = hidden.keys().map(String::as_str).collect();
            launch.files.insert(".claude/env.sh", format!("unset {}\n", names.join(" ")));
            launch
                .env
                .insert("CLAUDE_ENV_FILE", format!("{}/.claude/env.sh", setting.home.display()));
            launch.args.extend(setting.max_turns.map(|turns| format!("--max-turns={turns}")));
        }

        // It would load these from every folder above the checkout.
        let names = ["AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", ".claude/**"];
        let above = setting.checkout.ancestors().skip(1);
        let excluded: Vec<_> = above.flat_map(|folder| names.map(|n| folder.join(n))).collect();
        let unwanted = setting.unwanted_tools.iter().map(String::as_str);
        let denied: Vec<&str> = ["WebFetch", "WebSearch"].into_iter().chain(unwanted).collect();
        let settings = json!({ "claudeMdExcludes": excluded, "permissions": { "deny": denied } });
        launch.files.insert(".claude/settings.json", settings.to_string());

        if let Some(longest) = setting.mcp.iter().map(|server| server.timeout_s).reduce(f64::max) {
            let entry = |server: &McpServer| {
                let McpServer { program, args, env, .. } = server;
                let env: BTreeMap<_, _> = hidden.iter().chain(env).collect();
                (server.name.clone(), json!({ "command": program, "args": args, "env": env }))
            };
            let servers: Map<String, Value> = setting.mcp.iter().map(entry).collect();
            launch.files.insert(".claude/mcp.json", json!({ "mcpServers": servers }).to_string());
            launch.args([&*format!("--mcp-config={}/.claude/mcp.json", setting.home.display())]);
            for limit in ["MCP_TIMEOUT", "MCP_TOOL_TIMEOUT"] {
                launch.env.insert(limit, milliseconds(longest).to_string());
            }
        }
        launch.args.extend_from_slice(setting.args);
        launch
    }

    fn recognises(&self, printed: &Printed) -> bool {
        printed.events.iter().any(|event| {
            event["subtype"].is_string() && (event["type"] == "result" || event["type"] == "system")
        })
    }

    fn read(&self, printed: &Printed, _: &ModelSpec) -> Report {
        read(&printed.events)
    }

    fn shell_call(&self, command: &str, _: &Sent<'_>) -> ToolCall {
        ToolCall::new("Bash", json!({ "command": command }))
    }

    fn has_failed(&self, server: &str, printed: &Printed, _: &str) -> bool {
        let start = printed.events.iter().find(|event| event["subtype"] == "init");
        let mut servers = start.into_iter().flat_map(|start| items(&start["mcp_servers"]));
        servers.any(|state| state["name"] == server && state["status"] == "failed")
    }

    fn lists_skill(&self, line: &str, skill: &str) -> bool {
        let rest = line.strip_prefix("- ").and_then(|line| line.strip_prefix(skill));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(": ") || rest.starts_with(" ("))
    }
}

fn read(events: &[Value]) -> Report {
    let mut report = Report { state: State::Working, ..Report::default() };
    let (mut replies, mut open, mut in_background) =
        (HashMap::new(), HashMap::new(), HashMap::new());
    let (mut so_far, mut subagents, mut main_loop) = <(Usage, Usage, Usage)>::default();
    let (mut streamed, mut stated) =
        (BTreeMap::<String, Usage>::new(), BTreeMap::<String, Usage>::new());
    let mut api_error = "";
    for event in events {
        let message = &event["message"];
        if event["type"] == "assistant" {
            // One reply is printed once per block, each time with its counts so far.
            let usage = read_usage(&message["usage"]);
            let counted: &mut Usage = replies.entry(text(&message["id"])).or_default();
            let added = usage.less(*counted);
            *counted += added;
            so_far += added;
            if event["parent_tool_use_id"].is_string() {
                subagents += added;
            }
            if let Some(model) = message["model"].as_str().filter(|_| added.total() > 0) {
                *streamed.entry(model.to_owned()).or_default() += added;
            }
            api_error = text(&event["error"]);
        }
        for block in items(&message["content"]) {
            if block["type"] == "tool_use" {
                let call = ToolUse::new(text(&block["name"]), block["input"].clone());
                open.insert(text(&block["id"]), report.uses.len());
                let (began, turn) = (time(&event["timestamp"]), Some(replies.len() as u32));
                report.uses.push(ToolUse { tokens: so_far.total(), began, turn, ..call });
            } else if let Some(at) = block["tool_use_id"].as_str().and_then(|id| open.remove(id)) {
                let is_running = event["tool_use_result"]["backgroundTaskId"].is_string();
                in_background.extend(is_running.then_some((text(&block["tool_use_id"]), at)));
                end(&mut report.uses[at], block, is_running);
            }
        }
        // A subagent in the background makes for a second result. `usage` is the main loop's since
        // the last result, whereas `modelUsage` and the cost are those of the whole run.
        if event["type"] == "result" {
            main_loop += read_usage(&event["usage"]);
            let models = event["modelUsage"].as_object().into_iter().flatten();
            stated.extend(models.map(|(name, of)| (name.clone(), read_usage(of))));
            report.outcome.reported_cost = event["total_cost_usd"].as_f64();
            report.outcome.answer = text(&event["result"]).into();
            for denial in items(&event["permission_denials"]) {
                let delivery: &mut Delivery = report.outcome.delivery.get_or_insert_default();
                delivery.denied.push(text(&denial["tool_name"]).into());
            }
            report.state = failure(event, api_error).map_or(State::Done, State::Failed);
        } else if event["subtype"] == "task_notification" {
            if let Some(at) = in_background.remove(text(&event["tool_use_id"])) {
                report.uses[at].exit = status_after("exit code ", text(&event["summary"]));
            }
        } else if event["subtype"] == "api_retry" {
            // It names the kind of error, and does not quote the provider.
            let status = event["error_status"].as_u64().and_then(|status| status.try_into().ok());
            report.outcome.retried.push(UpstreamError::refused(status, ""));
        }
    }
    match events.last() {
        Some(last) if last["subtype"] == "api_retry" => {
            let message = format!("it was waiting to retry a request: {}", text(&last["error"]));
            let mut evidence = Evidence::new(End::Error, message);
            evidence.upstream = report.outcome.retried.pop();
            report.state = State::Failed(evidence);
        }
        Some(last) if matches!(report.state, State::Working) && open.is_empty() => {
            let is_mid_reply = last["message"].get("stop_reason").is_some_and(Value::is_null);
            if last["type"] != "assistant" || is_mid_reply {
                report.state = State::AwaitingReply;
            }
        }
        _ => {}
    }
    main_loop += subagents;
    // `modelUsage` does not say for how long the cache was written.
    for (model, usage) in &mut stated {
        usage.cache_write_1h = streamed.get(model).map_or(0, |usage| usage.cache_write_1h);
    }
    // Each of the three can miss some tokens, and none counts any twice.
    let counts = [so_far, main_loop, stated.values().copied().sum()];
    report.outcome.usage = counts.into_iter().max_by_key(|u| u.total()).filter(|u| u.total() > 0);
    if let Some(usage) = &mut report.outcome.usage {
        usage.cache_write_1h = so_far.cache_write_1h.max(main_loop.cache_write_1h);
    }
    report.outcome.models = if stated.is_empty() { streamed } else { stated };
    report.outcome.calls = replies.len() as u32;
    report
}

/// Gives `call` its result. A command that fails is marked as an error, like one that was refused.
fn end(call: &mut ToolUse, result: &Value, is_running: bool) {
    (call.result, call.error) = (blocks(&result["content"]), result["is_error"] == true);
    if call.tool != "Bash" {
        return;
    }
    let (first, rest) = call.result.split_once('\n').unwrap_or((&call.result, ""));
    if is_running {
        call.result.clear();
    } else if !call.error {
        call.exit = Some(0);
    } else if let Some(exit) = status_after("Exit code ", first) {
        (call.exit, call.error, call.result) = (Some(exit), false, rest.to_owned());
    }
}

/// `api_error` is the kind of error that the last reply was marked with.
fn failure(result: &Value, api_error: &str) -> Option<Evidence> {
    let subtype = text(&result["subtype"]);
    if result["is_error"] != true && !subtype.starts_with("error") {
        return None;
    }
    let status = result["api_error_status"].as_u64().map(|status| format!("HTTP {status}"));
    let words = [subtype.trim_start_matches("success"), api_error, text(&result["result"])];
    let errors = items(&result["errors"]).iter().map(text);
    let words = status.as_deref().into_iter().chain(words).chain(errors);
    let mut evidence =
        Evidence::of_report(&words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "));
    match subtype {
        "error_max_turns" => evidence.end = End::TurnLimit,
        "error_max_budget_usd" => evidence.end = End::OwnLimit,
        _ => {}
    }
    Some(evidence)
}
