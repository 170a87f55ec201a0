//! Anthropic's Claude Code.

use ctxlab_corpus::Corpus;
use ctxlab_models::{Provider, Variables, wire};
use ctxlab_runner::{AgentOutput, Error, McpServer, ModelSpec, Outcome, read_agent_output};
use serde_json::{Map, Value, json};

use super::{Agent, Habits, Launch, Setting, milliseconds};
use crate::access::Access;
use crate::witness::tool_name;

/// The switches of the cloud providers, whose requests are signed or have a format of their own.
const CLOUDS: [&str; 3] =
    ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_VERTEX"];
/// How the names of the variables that configure those providers begin.
const CLOUD_VARIABLES: [&str; 8] = [
    "ANTHROPIC_",
    "AWS_",
    "CLAUDE_CODE_SKIP_",
    "CLAUDE_CODE_USE_",
    "CLOUD_ML_",
    "GCLOUD_",
    "GOOGLE_",
    "VERTEX_",
];
/// The token that `claude setup-token` prints for a subscription.
const SUBSCRIPTION: &str = "CLAUDE_CODE_OAUTH_TOKEN";

pub(super) struct ClaudeCode;

impl Agent for ClaudeCode {
    fn habits(&self) -> &'static Habits {
        &Habits {
            name: "claude-code",
            program: "claude",
            package: "@anthropic-ai/claude-code",
            helper: None,
            file: "CLAUDE.md",
            choices: &[
                &["CLAUDE.md", ".claude/CLAUDE.md"],
                &["AGENTS.md"],
                &["AGENTS.override.md"],
            ],
            loads_rules: true,
            max_bytes: usize::MAX,
            skills: ".claude/skills",
            needs_unwanted_tools: true,
            reports_cost: true,
        }
    }

    fn access(&self, spec: &ModelSpec, _: Option<&str>, env: &Variables) -> Result<Access, Error> {
        let is_on = |name: &&str| {
            let value = spec.env.get(*name).or(env.get(*name));
            value.is_some_and(|value| !["0", "false"].contains(&value.as_str()))
        };
        if let Some(cloud) = CLOUDS.into_iter().find(is_on) {
            let is_needed =
                |name: &str| CLOUD_VARIABLES.iter().any(|start| name.starts_with(start));
            return Access::direct(spec, cloud, env, is_needed, None);
        }
        let access = Access::proxied(spec, Provider::Anthropic, None, env)?;
        // Anthropic's terms let no other program stand between a subscription and its servers.
        if !access.has_key() && spec.api_key_env.is_none() && env.contains_key(SUBSCRIPTION) {
            let is_needed = |name: &str| [SUBSCRIPTION, "ANTHROPIC_BASE_URL"].contains(&name);
            return Access::direct(spec, SUBSCRIPTION, env, is_needed, access.host());
        }
        Ok(access)
    }

    fn launch(&self, setting: &Setting<'_>) -> Launch {
        let mut launch = Launch::default();
        launch.args(["--print", "--output-format", "stream-json", "--verbose"]);
        launch.args(["--dangerously-skip-permissions", "--strict-mcp-config"]);
        launch.args(setting.model.into_iter().flat_map(|model| ["--model", model]));
        // Without IS_SANDBOX it refuses to skip permissions as root, which CI jobs often are.
        launch.switch_on(&["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "IS_SANDBOX"]);
        if let Some((url, key)) = setting.proxy {
            launch.env.insert("ANTHROPIC_BASE_URL", url.into());
            launch.env.insert("ANTHROPIC_API_KEY", key.into());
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

    fn read(&self, stdout: &str, corpus: &Corpus) -> Outcome {
        read_agent_output(stdout, AgentOutput::Claude, corpus)
    }

    fn tool_prefix(&self, server: &str) -> String {
        format!("mcp__{}__", tool_name(server))
    }

    fn has_failed(&self, server: &str, stdout: &str, _: &str) -> bool {
        let mut events = stdout.lines().filter_map(|line| wire::parse(line.as_bytes()));
        let start = events.find(|event| event["subtype"] == "init").unwrap_or_default();
        let mut servers = wire::items(&start["mcp_servers"]).iter();
        servers.any(|state| state["name"] == server && state["status"] == "failed")
    }

    fn lists_skill(&self, line: &str, skill: &str) -> bool {
        let rest = line.strip_prefix("- ").and_then(|line| line.strip_prefix(skill));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(": ") || rest.starts_with(" ("))
    }
}
