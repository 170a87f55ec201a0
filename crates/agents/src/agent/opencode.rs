//! OpenCode, which names a model `PROVIDER/MODEL`.

use std::path::Path;

use ctxlab_models::wire::{count, items, text};
use ctxlab_models::{Provider, Route, Variables};
use ctxlab_runner::{Error, Evidence, ModelSpec, Usage};
use ctxlab_sandbox::Checkout;
use serde_json::{Value, json};

use super::{Agent, AgentProfile, Launch, Project, Setting, milliseconds};
use crate::access::Access;
use crate::ending::relative;
use crate::installation::START_TIMEOUT;
use crate::report::{Printed, Report, State, ToolUse, status, time};
use crate::witness::tool_name;

/// How it words a call that its permissions stopped.
const DENIALS: [&str; 2] = ["rejected permission", "a rule which prevents you"];

pub(super) struct OpenCode;

impl Agent for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn profile(&self) -> Option<&'static AgentProfile> {
        Some(&AgentProfile {
            title: "OpenCode",
            cheap_model: None,
            prices: &[],
            program: "opencode",
            package: "opencode-ai",
            helper: Some(("rg", "ripgrep")),
            exported: "",
            managed_settings: "/etc/opencode",
            file: "AGENTS.md",
            choices: &[
                &["AGENTS.md"],
                &["CLAUDE.md", ".claude/CLAUDE.md"],
                &["AGENTS.override.md"],
            ],
            borrows: &["CLAUDE.md", "CONTEXT.md"],
            fallback: Some("CONTEXT.md"),
            project: Project {
                paths: &[
                    ".agents/skills",
                    ".claude/skills",
                    ".opencode",
                    "opencode.json",
                    "opencode.jsonc",
                ],
                settings: &[
                    ".opencode/opencode.json",
                    ".opencode/opencode.jsonc",
                    "opencode.json",
                    "opencode.jsonc",
                ],
                servers: "/mcp",
                untestable: &["/plugin"],
            },
            rules: &[],
            loads_any_name: false,
            max_bytes: usize::MAX,
            skills: ".config/opencode/skills",
            reads_byte_order_mark: true,
            needs_unwanted_tools: false,
            reports_cost: false,
        })
    }

    fn access(
        &self,
        spec: &ModelSpec,
        model: Option<&str>,
        env: &Variables,
    ) -> Result<Access, Error> {
        let provider = match model.map(|model| model.split_once('/')) {
            None => super::usual_provider(env),
            Some(Some(("anthropic", _))) => Provider::Anthropic,
            Some(Some(("openai", _))) => Provider::OpenAi,
            Some(Some(("ollama", _))) => Provider::Ollama,
            Some(Some((other, _))) => {
                let key = format!("{}_API_KEY", other.to_uppercase().replace('-', "_"));
                return Route::find(spec, Provider::Compatible, Some(&key), env)
                    .map(Access::Proxied);
            }
            Some(None) => {
                let hint = "write opencode:PROVIDER/MODEL, as in opencode:ollama/qwen3";
                return Err(Error::setting(format!("`{}` names no provider", spec.name), hint));
            }
        };
        Route::find(spec, provider, None, env).map(Access::Proxied)
    }

    fn launch(&self, setting: &Setting<'_>) -> Launch {
        let mut launch = Launch::default();
        // With a title it makes no request to invent one.
        launch.args(["run", "--format", "json", "--title", "task"]);
        launch.args.extend_from_slice(setting.args);
        launch.switch_on(&[
            "OPENCODE_DISABLE_AUTOUPDATE",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS",
            "OPENCODE_DISABLE_LSP_DOWNLOAD",
            "OPENCODE_DISABLE_MODELS_FETCH",
        ]);

        let (url, key) = setting.proxy.unwrap_or_default();
        let mut provider = json!({ "options": { "baseURL": format!("{url}/v1"), "apiKey": key } });
        let id = match setting.access.provider() {
            Some(Provider::Anthropic) => "anthropic",
            Some(Provider::OpenAi) => "openai",
            _ => {
                provider["npm"] = json!("@ai-sdk/openai-compatible");
                "ctxlab"
            }
        };
        // The last rule that matches a tool decides. Keys are written in sorted order, in which a
        // pattern comes before the names that it matches.
        let mut config = json!({
            "enabled_providers": [id],
            "permission": { "*": "allow", "codesearch": "deny", "webfetch": "deny", "websearch": "deny" },
            "share": "disabled",
            "snapshot": false,
        });
        if let Some((_, model)) = setting.model.and_then(|model| model.split_once('/')) {
            provider["models"][model] = json!({});
            config["model"] = json!(format!("{id}/{model}"));
        }
        config["provider"][id] = provider;
        for server in setting.mcp {
            let program = json!(server.program);
            let command = std::iter::once(program).chain(server.args.iter().map(|arg| json!(arg)));
            config["mcp"][&server.name] = json!({
                "type": "local",
                "command": command.collect::<Value>(),
                "environment": server.env,
                "timeout": milliseconds(server.timeout_s),
            });
            let prefix = self.tool_prefix(&server.name);
            for tool in &server.tools {
                config["permission"][format!("{prefix}*")] = json!("deny");
                config["permission"][format!("{prefix}{}", tool_name(tool))] = json!("allow");
            }
        }
        launch.files.insert(".config/opencode/opencode.json", config.to_string());
        launch
    }

    fn recognises(&self, printed: &Printed) -> bool {
        printed
            .events
            .iter()
            .any(|event| event["sessionID"].is_string() && event["type"].is_string())
    }

    fn read(&self, printed: &Printed, _: &ModelSpec) -> Report {
        let mut report = Report { state: State::Working, ..Report::default() };
        let Report { outcome, uses, state } = &mut report;
        let (mut usage, mut cost) = (Usage::default(), 0.0);
        for event in &printed.events {
            let part = &event["part"];
            match text(&event["type"]) {
                // What it said before a further step was commentary.
                "step_start" => outcome.answer.clear(),
                "text" => outcome.answer += text(&part["text"]),
                "tool_use" => {
                    let (tokens, turn) = (usage.total(), Some(outcome.calls + 1));
                    let call = ToolUse { tokens, turn, ..tool_use(part) };
                    if DENIALS.iter().any(|words| text(&part["state"]["error"]).contains(words)) {
                        outcome.delivery.get_or_insert_default().denied.push(call.tool.clone());
                    }
                    uses.push(call);
                }
                "step_finish" => {
                    usage += tokens(&part["tokens"]);
                    cost += part["cost"].as_f64().unwrap_or(0.0);
                    (outcome.calls, *state) = (outcome.calls + 1, State::Done);
                }
                "error" => {
                    let error = &event["error"];
                    let name = match error["data"]["statusCode"].as_u64() {
                        Some(status) => format!("HTTP {status}"),
                        None => text(&error["name"]).to_owned(),
                    };
                    let said = format!("{name}: {}", text(&error["data"]["message"]));
                    *state = State::Failed(Evidence::of_report(&said));
                }
                _ => {}
            }
        }
        // It gives a model whose prices it does not know a cost of 0.
        outcome.reported_cost = Some(cost).filter(|cost| *cost > 0.0);
        outcome.usage = Some(usage).filter(|usage| usage.total() > 0);
        report
    }

    /// It prints no call of a subagent, but its database has them all.
    fn recorded_calls(&self, checkout: &Checkout, program: &Path, own: &[ToolUse]) -> Vec<ToolUse> {
        if own.iter().all(|call| call.tool != "task") {
            return Vec::new();
        }
        let query = "select data from part where json_extract(data, '$.type') = 'tool'";
        let command = checkout.command([program]).args(["db", "--pure", "--format=json", query]);
        let Ok(finished) = command.timeout(START_TIMEOUT).run() else { return Vec::new() };
        let rows = Printed::new(&relative(checkout, &finished.stdout)).events;
        let parts = rows.iter().filter_map(|row| serde_json::from_str(text(&row["data"])).ok());
        parts.map(|part| tool_use(&part)).collect()
    }

    fn tool_prefix(&self, server: &str) -> String {
        format!("{}_", tool_name(server))
    }
}

fn tool_use(part: &Value) -> ToolUse {
    let (tool, state) = (text(&part["tool"]), &part["state"]);
    let mut call = ToolUse::new(tool, state["input"].clone());
    call.result = state["output"].as_str().unwrap_or(text(&state["error"])).into();
    (call.exit, call.began) = (status(&state["metadata"]["exit"]), time(&state["time"]["start"]));
    call.error = state["status"] == "error" || tool == "invalid";
    if tool == "apply_patch" {
        let files = items(&state["metadata"]["files"]).iter();
        call.edited = files.map(|file| text(&file["relativePath"]).to_owned()).collect();
    }
    call
}

/// It counts cached input and reasoning apart from the other input and output.
fn tokens(tokens: &Value) -> Usage {
    let (cached, written) = (count(&tokens["cache"]["read"]), count(&tokens["cache"]["write"]));
    let input = count(&tokens["input"]).saturating_add(cached).saturating_add(written);
    Usage::new(input, count(&tokens["output"]).saturating_add(count(&tokens["reasoning"])), cached)
}
