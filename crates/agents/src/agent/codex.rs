//! OpenAI's Codex CLI.

use ctxlab_corpus::Corpus;
use ctxlab_models::{Provider, Variables};
use ctxlab_runner::{AgentOutput, Error, ModelSpec, Outcome, read_agent_output};
use serde_json::json;

use super::{Agent, Habits, Launch, Setting};
use crate::access::Access;
use crate::witness::tool_name;

/// Not `OPENAI_API_KEY`, which the tests of the repository may read.
const KEY: &str = "CTXLAB_PROXY_KEY";

pub(super) struct Codex;

impl Agent for Codex {
    fn habits(&self) -> &'static Habits {
        &Habits {
            name: "codex",
            program: "codex",
            package: "@openai/codex",
            helper: None,
            file: "AGENTS.md",
            choices: &[
                &["AGENTS.override.md"],
                &["AGENTS.md"],
                &["CLAUDE.md", ".claude/CLAUDE.md"],
            ],
            loads_rules: false,
            // The default of its setting `project_doc_max_bytes`.
            max_bytes: 32 << 10,
            skills: ".agents/skills",
            needs_unwanted_tools: false,
            reports_cost: false,
        }
    }

    fn access(&self, spec: &ModelSpec, _: Option<&str>, env: &Variables) -> Result<Access, Error> {
        Access::proxied(spec, Provider::OpenAi, Some("CODEX_API_KEY"), env)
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

    fn read(&self, stdout: &str, corpus: &Corpus) -> Outcome {
        read_agent_output(stdout, AgentOutput::Codex, corpus)
    }

    fn has_failed(&self, server: &str, _: &str, stderr: &str) -> bool {
        stderr.lines().any(|line| line.contains("required MCP server") && line.contains(server))
    }

    fn tool_prefix(&self, server: &str) -> String {
        format!("mcp__{}__", tool_name(server).replace('-', "_"))
    }
}
