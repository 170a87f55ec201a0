//! OpenAI's Codex CLI.

use std::collections::BTreeMap;
use std::path::Path;

use ctxlab_models::wire::{Sent, items, read_usage, text};
use ctxlab_models::{Provider, Route, Variables};
use ctxlab_runner::{Error, Evidence, ModelSpec, ToolCall, UpstreamError};
use ctxlab_sandbox::Checkout;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::{Agent, AgentProfile, Launch, Project, Setting};
use crate::access::Access;
use crate::ending::relative;
use crate::report::{Printed, Report, State, ToolUse, blocks, status, time};
use crate::witness::tool_name;

/// Not `OPENAI_API_KEY`, which the tests of the repository may read.
const KEY: &str = "CTXLAB_PROXY_KEY";

pub(super) struct Codex;

impl Agent for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn profile(&self) -> Option<&'static AgentProfile> {
        Some(&AgentProfile {
            title: "Codex",
            cheap_model: None,
            prices: &[],
            program: "codex",
            package: "@openai/codex",
            helper: None,
            exported: "",
            managed_settings: "/etc/codex",
            file: "AGENTS.md",
            choices: &[
                &["AGENTS.override.md"],
                &["AGENTS.md"],
                &["CLAUDE.md", ".claude/CLAUDE.md"],
            ],
            borrows: &[],
            fallback: None,
            project: Project {
                paths: &[".agents", ".codex"],
                settings: &[".codex/config.toml"],
                servers: "/mcp_servers",
                untestable: &["/approval_policy", "/sandbox_mode", "/plugins"],
            },
            rules: &[],
            loads_any_name: false,
            // The default of its setting `project_doc_max_bytes`.
            max_bytes: 32 << 10,
            skills: ".agents/skills",
            reads_byte_order_mark: false,
            needs_unwanted_tools: false,
            reports_cost: false,
        })
    }

    fn access(&self, spec: &ModelSpec, _: Option<&str>, env: &Variables) -> Result<Access, Error> {
        Route::find(spec, Provider::OpenAi, Some("CODEX_API_KEY"), env).map(Access::Proxied)
    }

    fn launch(&self, setting: &Setting<'_>) -> Launch {
        let mut launch = Launch::default();
        launch.args(["exec", "--json", "--dangerously-bypass-approvals-and-sandbox"]);
        launch.args(setting.model.into_iter().flat_map(|model| ["--model", model]));
        launch.args.extend_from_slice(setting.args);

        let (url, key) = setting.proxy.unwrap_or_default();
        launch.env.insert(KEY, key.into());
        let mut config = json!({
            "model_provider": "ctxlab",
            "model_providers": { "ctxlab": {
                "name": "ctxlab", "base_url": format!("{url}/v1"), "env_key": KEY, "wire_api": "responses",
            } },
            "web_search": "disabled",
            "check_for_update_on_startup": false,
            "analytics": { "enabled": false },
            "features": { "apps": false, "plugins": false },
        });
        if setting.trusts_project {
            config["projects"][&*setting.checkout.to_string_lossy()] =
                json!({ "trust_level": "trusted" });
        }
        for server in setting.mcp {
            let entry = &mut config["mcp_servers"][&server.name];
            *entry = json!({
                "command": server.program,
                "args": server.args,
                "env": server.env,
                // Otherwise the first request does not wait for the server.
                "required": true,
                "default_tools_approval_mode": "approve",
                "startup_timeout_sec": server.timeout_s,
                "tool_timeout_sec": server.timeout_s,
            });
            if !server.tools.is_empty() {
                entry["enabled_tools"] = json!(server.tools);
            }
        }
        // Only a null has no form in TOML, and there is none.
        launch.files.insert(".codex/config.toml", toml::to_string(&config).unwrap_or_default());
        launch
    }

    fn recognises(&self, printed: &Printed) -> bool {
        printed.events.iter().any(|event| event["type"] == "thread.started")
    }

    fn read(&self, printed: &Printed, _: &ModelSpec) -> Report {
        read(&printed.events)
    }

    /// It prints neither times nor a subagent's calls, but keeps a log of each thread.
    fn recorded_calls(&self, checkout: &Checkout, _: &Path, _: &[ToolUse]) -> Vec<ToolUse> {
        let home = checkout.home();
        let logs = WalkDir::new(home.path().join(".codex/sessions")).follow_root_links(false);
        // A subagent's log may begin with a copy of its parent's.
        let mut calls = BTreeMap::new();
        for log in logs.sort_by_file_name().into_iter().flatten() {
            let path = log.path().strip_prefix(home.path()).unwrap_or(log.path());
            let Ok(Some(bytes)) = home.read(path) else { continue };
            for line in Printed::new(&relative(checkout, &bytes)).events {
                let (event, item) = (&line["payload"], &line["payload"]["item"]);
                if let Some(call) = tool_use(item).filter(|_| event["type"] == "item_completed") {
                    let began = time(&event["started_at_ms"]);
                    calls.entry(text(&item["id"]).to_owned()).or_insert(ToolUse { began, ..call });
                }
            }
        }
        calls.into_values().collect()
    }

    fn shell_call(&self, command: &str, sent: &Sent<'_>) -> ToolCall {
        let arguments = json!({ "cmd": command });
        let mut tools =
            sent.tools.iter().flat_map(|tool| items(&tool["tools"]).iter().chain([*tool]));
        // Its own models call every tool from a script.
        if tools.any(|tool| tool["name"] == "exec") {
            return ToolCall::new(
                "exec",
                json!(format!("text(await tools.exec_command({arguments}))")),
            );
        }
        ToolCall::new("exec_command", arguments)
    }

    /// It goes on without its tools, and exits with 0. Its other items of this type are warnings.
    fn defect<'a>(&self, printed: &'a Printed) -> Option<&'a str> {
        let errors = printed.events.iter().filter(|event| event["item"]["type"] == "error");
        errors.map(|event| said(&event["item"])).find(|said| said.contains("is unavailable"))
    }

    fn has_failed(&self, server: &str, _: &Printed, stderr: &str) -> bool {
        stderr.lines().any(|line| line.contains("required MCP server") && line.contains(server))
    }

    fn tool_prefix(&self, server: &str) -> String {
        format!("mcp__{}__", tool_name(server).replace('-', "_"))
    }
}

fn read(events: &[Value]) -> Report {
    let mut report = Report { state: State::Working, ..Report::default() };
    let mut open = BTreeMap::new();
    for event in events {
        let item = &event["item"];
        match (text(&event["type"]), text(&item["type"])) {
            ("turn.completed", _) => {
                *report.outcome.usage.get_or_insert_default() += read_usage(&event["usage"]);
                report.state = State::Done;
            }
            ("turn.failed", _) => {
                report.state = State::Failed(Evidence::of_report(said(&event["error"])));
            }
            ("error", _) => report.outcome.retried.push(UpstreamError::reported(said(event))),
            ("item.completed", "agent_message") => {
                report.outcome.answer = text(&item["text"]).into();
            }
            ("item.started", _) => {
                open.extend(tool_use(item).map(|call| (text(&item["id"]), call)));
            }
            ("item.completed", _) => {
                let Some(call) = tool_use(item) else { continue };
                // What it said before a call was commentary.
                report.outcome.answer.clear();
                report.uses.push(call);
                open.remove(text(&item["id"]));
            }
            _ => {}
        }
    }
    match events.last().filter(|_| matches!(report.state, State::Working)) {
        Some(last) if last["type"] == "error" => {
            report.state = State::Failed(Evidence::of_report(said(last)));
        }
        Some(_) if open.is_empty() => report.state = State::AwaitingReply,
        _ => {}
    }
    report.uses.extend(open.into_values().filter(|call| call.tool == "shell"));
    report
}

/// The call that an item stands for, as its output or its log has it.
fn tool_use(item: &Value) -> Option<ToolUse> {
    let error = item["status"] == "failed" || item["status"] == "declined";
    let mut call = ToolUse { error, ..ToolUse::default() };
    match text(&item["type"]) {
        "command_execution" | "CommandExecution" => {
            call.tool = "shell".into();
            call.arguments = json!({ "command": script(&item["command"]) });
            call.result = text(&item["aggregated_output"]).into();
            // It gives -1 for a command that was still running at the end.
            call.exit = status(&item["exit_code"]).filter(|&exit| exit >= 0);
            call.error &= item["exit_code"].is_null();
        }
        "file_change" | "FileChange" => {
            let listed = items(&item["changes"]).iter().map(|change| text(&change["path"]).into());
            let keyed = item["changes"].as_object().into_iter().flat_map(|all| all.keys().cloned());
            (call.tool, call.edited) = ("apply_patch".into(), listed.chain(keyed).collect());
        }
        "mcp_tool_call" | "McpToolCall" => {
            call.tool = format!("{}.{}", text(&item["server"]), text(&item["tool"]));
            call.arguments = item["arguments"].clone();
            call.result = blocks(&item["result"]["content"]);
        }
        _ => return None,
    }
    Some(call)
}

/// A command as the model wrote it, without the shell that was started for it.
fn script(command: &Value) -> String {
    let listed = || items(command).iter().map(|word| text(word).to_owned()).collect();
    let words: Vec<String> = command.as_str().and_then(shlex::split).unwrap_or_else(listed);
    match &words[..] {
        [_, option, script] if matches!(&**option, "-c" | "-lc") => script.clone(),
        _ => command.as_str().map_or_else(|| words.join(" "), str::to_owned),
    }
}

/// An error's message, without the request's id.
fn said(error: &Value) -> &str {
    let message = text(&error["message"]);
    message.split_once(", request id").map_or(message, |(said, _)| said)
}
