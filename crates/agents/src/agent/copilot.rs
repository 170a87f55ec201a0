//! GitHub's Copilot CLI, in the offline mode in which it takes the user's own provider.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ctxlab_models::wire::{items, text};
use ctxlab_models::{Provider, Route, Variables};
use ctxlab_runner::{Error, Evidence, ModelSpec, Program};
use serde_json::{Value, json};

use super::{Agent, AgentProfile, Launch, Project, Setting, milliseconds};
use crate::access::Access;
use crate::installation;
use crate::report::{Printed, Report, State, ToolUse, status_after, time};
use crate::witness::tool_name;

const ADDRESS: &str = "COPILOT_PROVIDER_BASE_URL";
const MODEL: &str = "COPILOT_MODEL";
/// It unpacks 235 MB into the folder that this names, and else into each run's home.
const UNPACKED: &str = "COPILOT_PKG_CACHE_HOME";

const PROFILE: AgentProfile = AgentProfile {
    title: "Copilot CLI",
    cheap_model: None,
    prices: &[],
    program: "copilot",
    package: "@github/copilot",
    helper: None,
    exported: "COPILOT_MODEL COPILOT_PROVIDER_MAX_ COPILOT_PROVIDER_WIRE_API",
    managed_settings: "/etc/github-copilot",
    file: "AGENTS.md",
    choices: &[
        &[".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md"],
        &[".claude/CLAUDE.md"],
        &["AGENTS.override.md"],
    ],
    borrows: &[".github/copilot-instructions.md", "CLAUDE.md", "GEMINI.md"],
    fallback: None,
    project: Project {
        paths: &[
            ".agents/skills",
            ".claude",
            ".github/agents",
            ".github/copilot",
            ".github/hooks",
            ".github/mcp.json",
            ".github/skills",
            ".mcp.json",
        ],
        settings: &[".github/copilot/settings.json", ".github/mcp.json", ".mcp.json"],
        servers: "/mcpServers",
        untestable: &["/enabledPlugins"],
    },
    rules: &[".claude/rules", ".github/instructions"],
    loads_any_name: true,
    max_bytes: usize::MAX,
    skills: ".copilot/skills",
    reads_byte_order_mark: true,
    needs_unwanted_tools: false,
    reports_cost: false,
};

pub(super) struct Copilot;

impl Agent for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn profile(&self) -> Option<&'static AgentProfile> {
        Some(&PROFILE)
    }

    fn find(&self, spec: &ModelSpec, _: &Path) -> Result<Program, Error> {
        let path = installation::locate(spec, &PROFILE)?;
        let path = behind_loader(&path).unwrap_or(path);
        let folder = unpacked();
        let variables = [(UNPACKED, &*folder.to_string_lossy()), ("COPILOT_AUTO_UPDATE", "false")];
        let mut program = installation::identify(spec, path, &variables)?;
        program.files.push(folder);
        Ok(program)
    }

    /// Its own variables come first. Without them, the model's name says whose it is.
    fn access(
        &self,
        spec: &ModelSpec,
        model: Option<&str>,
        env: &Variables,
    ) -> Result<Access, Error> {
        let Some(address) = env.get(ADDRESS) else {
            let provider = match model.or(spec.env.get(MODEL).or(env.get(MODEL)).map(|it| &**it)) {
                Some(model) if model.starts_with("claude") => Provider::Anthropic,
                Some(_) => Provider::OpenAi,
                None => super::usual_provider(env),
            };
            return Route::find(spec, provider, None, env).map(Access::Proxied);
        };
        let provider = match env.get("COPILOT_PROVIDER_TYPE").map(String::as_str) {
            None | Some("openai") => Provider::OpenAi,
            Some("anthropic") => Provider::Anthropic,
            Some(other) => {
                let problem = format!("COPILOT_PROVIDER_TYPE is `{other}`, which is not supported");
                let hint = format!("unset {ADDRESS}, and give the address in OPENAI_BASE_URL");
                return Err(Error::setting(problem, hint));
            }
        };
        // The keys of Anthropic and OpenAI do not belong at this address.
        let mut own = crate::cloud::pick(env, "COPILOT_PROVIDER_");
        own.extend(crate::cloud::pick(env, spec.api_key_env.as_deref().unwrap_or("")));
        own.insert(provider.address_variable().into(), address.clone());
        let keys = ["COPILOT_PROVIDER_BEARER_TOKEN", "COPILOT_PROVIDER_API_KEY"];
        let key = keys.into_iter().find(|name| own.contains_key(*name));
        Route::find(spec, provider, key, &own).map(Access::Proxied)
    }

    fn launch(&self, setting: &Setting<'_>) -> Launch {
        let mut launch = Launch::default();
        launch.args(["--allow-all", "--no-ask-user", "--no-auto-update", "--output-format=json"]);

        // It has no model of its own for another provider.
        let is_anthropic = setting.access.provider() == Some(Provider::Anthropic);
        let usual = if is_anthropic { "claude-sonnet-4.6" } else { "gpt-5.4" };
        let model = setting.model.or(setting.env.get(MODEL).map(String::as_str)).unwrap_or(usual);
        launch.args(["--model", model]);
        if is_anthropic && model.starts_with("claude") {
            // It knows a model's limits by `claude-sonnet-4.6`, and Anthropic wants `claude-sonnet-4-6`.
            let is_digit = |part: &str| part.len() == 1 && part.parse::<u8>().is_ok();
            let dashed = model.rsplit_once('-').filter(|(_, minor)| is_digit(minor));
            let dashed = dashed.filter(|(rest, _)| rest.rsplit('-').next().is_some_and(is_digit));
            let known = dashed.map_or(model.into(), |(rest, minor)| format!("{rest}.{minor}"));
            launch.env.insert("COPILOT_PROVIDER_MODEL_ID", known);
            launch.env.insert("COPILOT_PROVIDER_WIRE_MODEL", model.replace('.', "-"));
        }
        launch.args.extend_from_slice(setting.args);

        let (url, key) = setting.proxy.unwrap_or_default();
        let (kind, path) = if is_anthropic { ("anthropic", "") } else { ("openai", "/v1") };
        let version = model.strip_prefix("gpt-").and_then(|rest| rest.chars().next()?.to_digit(10));
        let api = if version >= Some(5) { "responses" } else { "completions" };
        let variables = [
            (ADDRESS, &*format!("{url}{path}")),
            ("COPILOT_PROVIDER_API_KEY", key),
            ("COPILOT_PROVIDER_TYPE", kind),
            ("COPILOT_PROVIDER_WIRE_API", api),
            // This also takes away its tools for the web and for GitHub.
            ("COPILOT_OFFLINE", "true"),
            // Only this spelling has it load the hooks and servers of its checkout.
            ("COPILOT_ALLOW_ALL", if setting.trusts_project { "true" } else { "1" }),
            (UNPACKED, &*unpacked().to_string_lossy()),
        ]
        .map(|(name, value)| (name, value.to_owned()));
        launch.env.extend(variables);

        let mut config = json!({ "mcpServers": {} });
        for server in setting.mcp {
            config["mcpServers"][&server.name] = json!({
                "type": "local",
                "command": server.program,
                "args": server.args,
                "env": server.env,
                "tools": if server.tools.is_empty() { json!(["*"]) } else { json!(server.tools) },
                "timeout": milliseconds(server.timeout_s),
            });
        }
        launch.files.insert(".copilot/mcp-config.json", config.to_string());
        launch
    }

    fn recognises(&self, printed: &Printed) -> bool {
        printed.events.iter().any(|event| event["type"] == "user.message")
    }

    fn read(&self, printed: &Printed, _: &ModelSpec) -> Report {
        read(&printed.events)
    }

    fn tool_prefix(&self, server: &str) -> String {
        format!("{}-", tool_name(server))
    }

    fn has_failed(&self, server: &str, printed: &Printed, _: &str) -> bool {
        let mut states = printed.events.iter().map(|event| &event["data"]);
        states.any(|state| state["serverName"] == server && state["status"] == "failed")
    }

    fn lists_skill(&self, line: &str, skill: &str) -> bool {
        line == format!("<name>{skill}</name>")
    }
}

fn unpacked() -> PathBuf {
    let folder = ctxlab_io::cache_dir().join("copilot");
    std::path::absolute(&folder).unwrap_or(folder)
}

/// The program that npm's loader starts. The loader reports that program's death by a signal as an
/// ordinary failure.
fn behind_loader(path: &Path) -> Option<PathBuf> {
    let loader = path.canonicalize().ok().filter(|it| it.ends_with("npm-loader.js"))?;
    let package = loader.parent()?;
    let scopes = [package.join("node_modules/@github"), package.parent()?.to_owned()];
    let packages = scopes.iter().flat_map(std::fs::read_dir).flatten().flatten();
    let mut programs = packages.map(|it| it.path().join("copilot")).filter(|it| it.is_file());
    // With builds for two C libraries, only the loader knows which one fits.
    programs.next().filter(|_| programs.next().is_none())
}

fn read(events: &[Value]) -> Report {
    let mut report = Report { state: State::Working, ..Report::default() };
    let Report { outcome, uses, state } = &mut report;
    let (mut open, mut shells, mut error) = (HashMap::new(), HashMap::new(), None);
    for event in events {
        let (data, is_main) = (&event["data"], event["agentId"].is_null());
        match text(&event["type"]) {
            "assistant.message" => {
                outcome.calls += 1;
                if is_main {
                    // What it says beside a call is commentary.
                    let is_answer = items(&data["toolRequests"]).is_empty();
                    outcome.answer = if is_answer { text(&data["content"]) } else { "" }.into();
                }
            }
            "tool.execution_start" => {
                let call = ToolUse::new(text(&data["toolName"]), data["arguments"].clone());
                open.insert(text(&data["toolCallId"]), uses.len());
                let (began, turn) = (time(&event["timestamp"]), Some(outcome.calls));
                uses.push(ToolUse { began, turn, ..call });
            }
            "tool.execution_complete" => {
                let Some(at) = open.remove(text(&data["toolCallId"])) else { continue };
                let call = &mut uses[at];
                let said = data["result"]["content"].as_str();
                let said = said.unwrap_or(text(&data["error"]["message"]));
                (call.result, call.error) = (said.into(), data["success"] == false);
                let edits = items(&data["fileEdits"]).iter();
                call.edited = edits.map(|edit| text(&edit["path"]).into()).collect();
                if data["error"]["code"] == "denied" {
                    outcome.delivery.get_or_insert_default().denied.push(call.tool.clone());
                }
                // A command that outlasts its call ends in the result of a later `read_bash`.
                let (output, note) = said.rsplit_once('<').unwrap_or_default();
                let Some((_, shell)) = note.split_once("shellId: ") else { continue };
                let shell = shell.split([' ', '>']).next().unwrap_or(shell);
                if call.tool == "bash" {
                    shells.insert(shell, at);
                }
                if let Some((&at, exit)) = shells.get(shell).zip(status_after("exit code ", note)) {
                    (uses[at].exit, uses[at].result) = (Some(exit), output.into());
                }
            }
            "session.error" if is_main => error = Some(data),
            "result" if event["exitCode"] == 0 => *state = State::Done,
            "result" => {
                let error = error.unwrap_or(&Value::Null);
                let status = error["statusCode"].as_u64().map(|status| format!("HTTP {status}: "));
                let said = format!("{}{}", status.unwrap_or_default(), text(&error["message"]));
                *state = State::Failed(Evidence::of_report(&said));
            }
            _ => {}
        }
    }
    if matches!(state, State::Working) && open.is_empty() {
        *state = State::AwaitingReply;
    }
    report
}
