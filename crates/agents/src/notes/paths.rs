//! Which paths instruct or configure a coding agent.

/// The instruction files that a folder can have, for the agents that ctxlab starts.
pub(super) const INSTRUCTIONS: [&str; 5] =
    ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
/// Claude Code loads every Markdown file below this folder.
pub(super) const RULES: &str = ".claude/rules";

/// The instruction files of agents that run as `command:`.
const OTHER_INSTRUCTIONS: [&str; 8] = [
    ".clinerules",
    ".cursor/rules",
    ".cursorrules",
    ".github/copilot-instructions.md",
    ".github/instructions",
    ".windsurf/rules",
    ".windsurfrules",
    "GEMINI.md",
];
const CONFIGURATION: [&str; 12] = [
    ".agents",
    ".aider.conf.yml",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".github/skills",
    ".mcp.json",
    ".opencode",
    ".windsurf",
    "opencode.json",
    "opencode.jsonc",
];

/// Documents that belong to the project, and describe the code of their own commit.
const PROJECT_DOCUMENTS: [&str; 9] = [
    "changelog",
    "changes",
    "contributing",
    "history",
    "license",
    "news",
    "readme",
    "release",
    "requirements",
];

/// Whether `path` instructs or configures a coding agent, or lies in a folder that does. No arm's
/// checkout starts with such a file.
///
/// Letter case counts except at the root, since `docs/agents.md` is an ordinary page.
///
/// ```
/// assert!(ctxlab_agents::is_agent_file("web/.claude/rules/style.md"));
/// assert!(!ctxlab_agents::is_agent_file("docs/agents.md"));
/// ```
pub fn is_agent_file(path: &str) -> bool {
    is_instructions(path) || CONFIGURATION.iter().any(|name| contains(path, name))
}

/// Whether some agent loads `path` as instructions.
pub(super) fn is_instructions(path: &str) -> bool {
    let mut names = INSTRUCTIONS.iter().chain(&OTHER_INSTRUCTIONS).chain([&RULES]);
    names.any(|name| path.eq_ignore_ascii_case(name) || contains(path, name))
}

/// Whether `name` is a run of whole components of `path`.
pub(super) fn contains(path: &str, name: &str) -> bool {
    path.match_indices(name).any(|(at, _)| {
        let (before, after) = (&path[..at], &path[at + name.len()..]);
        (before.is_empty() || before.ends_with('/')) && (after.is_empty() || after.starts_with('/'))
    })
}

/// Whether a file that notes import or name is more notes, and not code or a project's document.
pub(super) fn is_prose(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_text = ["adoc", "markdown", "md", "mdc", "mdx", "rst", "txt"].contains(&extension);
    let is_projects =
        name == "cmakelists.txt" || PROJECT_DOCUMENTS.iter().any(|start| name.starts_with(start));
    is_instructions(path) || is_text && (is_agent_file(path) || !is_projects)
}

/// The folder of `path` with its final slash; empty at the root.
pub(super) fn folder(path: &str) -> &str {
    path.rfind('/').map_or("", |slash| &path[..=slash])
}

/// The path that `target` means in `folder`, unless it leaves the repository.
pub(super) fn join(folder: &str, target: &str) -> Option<String> {
    if target.starts_with(['/', '~']) {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(target.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// `path` as a file in `folder` would name it.
pub(super) fn relative(folder: &str, path: &str) -> String {
    path.strip_prefix(folder).map_or_else(
        || format!("{}{path}", "../".repeat(folder.matches('/').count())),
        str::to_owned,
    )
}
