//! Commented specs for the usual questions.

use ctxlab_words::Setting;
use std::path::{Path, PathBuf};

use super::Spec;
use ctxlab_corpus::Git;
use ctxlab_runner::{ModelKind, ModelSpec};
use serde_json::Value;

use crate::error::{Error, Result, bail};

/// Where coding agents look for standing notes.
pub(crate) const NOTES_FILES: [&str; 5] =
    ["AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md", ".cursorrules"];

const HEADER: &str = "\
# A ctxlab experiment. `ctxlab doctor` checks it, and `ctxlab experiment` runs it.
# For help in an editor, run `ctxlab schema > ctxlab.schema.json` and make this the first line:
#   #:schema ./ctxlab.schema.json

version = 1
";

/// What fills the blanks of a [`Preset`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PresetOptions {
    /// The git repository to study. Default: the current folder.
    pub repo: PathBuf,
    /// Who answers. Default: `baseline`.
    pub model: String,
    /// The notes to test. Default: the repository's `AGENTS.md`, `CLAUDE.md` or the like.
    pub notes: Option<String>,
    /// The command that starts the MCP server to test. Default: the one in `.mcp.json`.
    pub server: Option<String>,
    /// The folder of the skill to test. Default: every skill that the repository has.
    pub skill: Option<PathBuf>,
    /// The cheaper model to test.
    pub cheap: Option<String>,
    /// The revision that a change is compared with. Default: the branch that it would be merged into.
    pub base: Option<String>,
    /// Where the spec will be kept, since its paths are relative to that. Default: `ctxlab.toml`.
    pub out: PathBuf,
}

impl Default for PresetOptions {
    fn default() -> Self {
        Self {
            repo: ".".into(),
            model: "baseline".into(),
            notes: None,
            server: None,
            skill: None,
            cheap: None,
            base: None,
            out: "ctxlab.toml".into(),
        }
    }
}

/// Declares each preset once: its variant, its name, which is that of its file, and its question.
macro_rules! presets {
    ($($variant:ident $name:literal $question:literal,)*) => {
        /// One of the usual questions.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Preset {
            $(#[doc = $question] $variant,)*
        }

        /// In the variants' order. The texts have `{{blanks}}` for [`PresetOptions::fill`].
        const PRESETS: &[(Preset, &str, &str, &str)] = &[
            $((Preset::$variant, $name, $question, include_str!(concat!("../../presets/", $name, ".toml"))),)*
        ];
    };
}

presets! {
    Map "map" "Is a map better than a listing?",
    AgentsMd "agents-md" "Does my AGENTS.md help?",
    Mcp "mcp" "Does this MCP server beat grep?",
    Router "router" "Is a router worth building?",
    Localisation "localisation" "Does an index find the file, or does the model remember it?",
    Skill "skill" "Does this skill help?",
    Sections "sections" "Which sections of my notes earn their tokens?",
    Change "change" "Does this change to the notes do harm? For a pull request",
    CheaperModel "cheaper-model" "Is a cheaper model good enough?",
}

impl Preset {
    /// The text of its spec, with comments that explain each choice.
    pub fn text(self, options: &PresetOptions) -> Result<String> {
        if let Err(error) = Git::new(&options.repo).resolve("HEAD") {
            let (repo, cause) = (options.repo.display(), Error::from(error));
            bail!(
                format!("`{repo}` is no git repository with a commit ({})", cause.problem()),
                "run this in your repository, or name it",
                Setting::Repo
            );
        }
        Ok(HEADER.to_owned() + &options.fill(PRESETS[self as usize].3)?)
    }

    /// Its spec, for the repository's `HEAD`. Paths in it are relative to the current folder.
    pub fn spec(self, options: &PresetOptions) -> Result<Spec> {
        let name = self.name();
        let options = PresetOptions { out: PresetOptions::default().out, ..options.clone() };
        let spec = Spec::parse(&format!("the preset `{name}`"), &self.text(&options)?)?;
        Ok(Spec { preset: Some(name), ..spec.with_repo(options.repo) })
    }

    /// Every preset.
    pub fn all() -> impl Iterator<Item = Self> {
        PRESETS.iter().map(|preset| preset.0)
    }

    /// Its name, such as `agents-md`.
    pub fn name(self) -> &'static str {
        PRESETS[self as usize].1
    }

    /// What it asks.
    pub fn question(self) -> &'static str {
        PRESETS[self as usize].2
    }
}

impl PresetOptions {
    /// Fills each blank with a TOML value, in one pass, so that braces in a value stay as they are.
    fn fill(&self, template: &str) -> Result<String> {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let mut parts = template.split("{{");
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (blank, rest) = part.split_once("}}").unwrap_or_default();
            text += &match blank {
                "common" => self.fill(include_str!("../../presets/common.toml").trim_end())?,
                "repo" => quoted(&self.seen_from_spec(&self.repo)?),
                "model" => quoted(&self.model),
                "agents" => self.fill(include_str!("../../presets/agents.toml").trim_end())?,
                "rule" => include_str!("../../presets/rule.toml").trim_end().to_owned(),
                "concurrency" if self.is_for_agent() => {
                    "\nconcurrency = 4  # runs at a time".to_owned()
                }
                "sequential" if !ModelSpec::named(&self.model).capabilities().is_searcher => {
                    "\nsequential = true  # stop once the advice is settled, or judge what the money bought".to_owned()
                }
                "concurrency" | "sequential" => String::new(),
                "notes" => self.notes_keys(&["HEAD"])?,
                "notes_at_either" if self.notes.is_none() && self.is_for_agent() => {
                    "\nkind = \"config\"".to_owned()
                }
                "notes_at_either" => self.notes_keys(&["HEAD", &self.base_rev()?])?,
                "base" => quoted(&self.base_rev()?),
                "cheap" => quoted(&self.cheap_model()),
                "skills" => toml::Value::from(self.skills()?).to_string(),
                "server" => toml::Value::from(self.server_command()?).to_string(),
                _ => unreachable!("a preset has the unknown blank `{blank}`"),
            };
            text += rest;
        }
        Ok(text)
    }

    /// `path` relative to the spec's folder, so that the two can move together.
    fn seen_from_spec(&self, path: &Path) -> Result<String> {
        let real = |path: &Path| path.canonicalize().map_err(Error::file("open", path));
        let folder = Path::new(".").join(&self.out).with_file_name("");
        std::fs::create_dir_all(&folder).map_err(Error::file("create", &folder))?;
        let (folder, path) = (real(&folder)?, real(path)?);
        // A path that shares only the root with the spec reads better in full.
        let near = folder.ancestors().enumerate().filter(|(_, above)| above.parent().is_some());
        let relative = near.into_iter().find_map(|(levels, above)| {
            let below = path.strip_prefix(above).ok()?;
            Some(std::iter::repeat_n("..".as_ref(), levels).chain(below).collect::<PathBuf>())
        });
        let path = relative.unwrap_or(path);
        let text = path.to_str().ok_or_else(|| {
            Error::new(
                format!("`{}` is not UTF-8, which a spec must be", path.display()),
                "rename it",
            )
        })?;
        Ok(if text.is_empty() { "." } else { text }.to_owned())
    }

    fn is_for_agent(&self) -> bool {
        ModelSpec::named(&self.model).capabilities().is_managed
    }

    fn has_at(&self, rev: &str, path: &str) -> bool {
        Git::new(&self.repo).run(&["cat-file", "-e", &format!("{rev}:./{path}")]).is_ok()
    }

    /// The lines that make an arm one of notes. A coding agent gets all the instruction files that
    /// it would load. Otherwise, committed notes go by their path in the repository, and any others
    /// by their path from the spec.
    fn notes_keys(&self, revs: &[&str]) -> Result<String> {
        let kind = "\nkind = \"notes\"";
        let file = |path: &str| Ok(format!("{kind}\nfile = {}", toml::Value::from(path)));
        let notes_among = |command: &[&str]| -> Vec<String> {
            let listed = Git::new(&self.repo).run(command).unwrap_or_default();
            let is_notes = |path: &&str| {
                ctxlab_agents::is_agent_file(path)
                    && ctxlab_syntax::is_markdown(path)
                    && !path.contains("/skills/")
            };
            String::from_utf8_lossy(&listed)
                .split('\0')
                .filter(is_notes)
                .map(str::to_owned)
                .collect()
        };
        let is_loaded =
            |rev: &&str| !notes_among(&["ls-tree", "-rz", "--name-only", rev]).is_empty();
        if self.notes.is_none() && self.is_for_agent() && revs.iter().any(is_loaded) {
            return Ok(kind.to_owned());
        }
        // Any other model gets one file, which for a change should be one that has changed.
        if let ([head, base], None) = (revs, &self.notes) {
            let changed = notes_among(&[
                "diff",
                "-z",
                "--name-only",
                "--no-renames",
                "--relative",
                base,
                head,
                "--",
            ]);
            if let Some(path) = changed.iter().min_by_key(|path| path.matches('/').count()) {
                return file(path);
            }
        }
        let names = self.notes.as_deref().map_or(NOTES_FILES.to_vec(), |name| vec![name]);
        for name in &names {
            if revs.iter().any(|rev| self.has_at(rev, name)) {
                return file(name);
            }
            let is_meant = |file: &&PathBuf| {
                file.is_file() && (self.notes.is_some() || file.starts_with(&self.repo))
            };
            if let Some(found) = [self.repo.join(name), name.into()]
                .iter()
                .find(is_meant)
                .filter(|_| revs.len() == 1)
            {
                return file(&self.seen_from_spec(found)?);
            }
        }
        // If neither revision has notes, the arms are equal and the check ends at once.
        if revs.len() > 1 {
            return Ok(kind.to_owned());
        }
        bail!(
            format!("`{}` has no {}", self.repo.display(), names.join(" or ")),
            "name the notes to test",
            Setting::Notes
        )
    }

    /// A branch is followed back to where the change left it, so that later work on it is no part
    /// of the comparison. On that branch itself, the change is the last commit.
    fn base_rev(&self) -> Result<String> {
        let git = Git::new(&self.repo);
        if let Some(base) = &self.base {
            git.resolve(base)?;
            return Ok(base.clone());
        }
        let head = git.resolve("HEAD")?;
        let fork = |branch: &&str| {
            git.text(&["merge-base", branch, "HEAD"]).ok().map(|commit| commit.trim().to_owned())
        };
        let fork =
            ["origin/HEAD", "origin/main", "origin/master", "main", "master"].iter().find_map(fork);
        let base = fork.filter(|fork| *fork != head).or_else(|| git.resolve("HEAD~1").ok());
        base.ok_or_else(|| {
            Error::new(
                "there is no earlier commit to compare with",
                "fetch the history, and name the base",
            )
            .about(Setting::Base)
        })
    }

    fn cheap_model(&self) -> String {
        let model = ModelSpec::named(&self.model);
        let cheap = ctxlab_agents::profile(&model).and_then(|profile| profile.cheap_model);
        let usual = match model.kind() {
            ModelKind::Agent { name, .. } => format!("{name}:{}", cheap.unwrap_or("CHEAPER-MODEL")),
            _ => "openai:CHEAPER-MODEL".to_owned(),
        };
        self.cheap.clone().unwrap_or(usual)
    }

    fn skills(&self) -> Result<Vec<String>> {
        let own = |place: &str| {
            let entries = self.repo.join(place).read_dir().into_iter().flatten().flatten();
            let mut found: Vec<_> = entries
                .map(|entry| entry.path())
                .filter(|dir| dir.join("SKILL.md").is_file())
                .collect();
            found.sort();
            (!found.is_empty()).then_some(found)
        };
        let usual = || {
            [
                ".claude/skills",
                ".agents/skills",
                ".codex/skills",
                ".opencode/skills",
                ".github/skills",
            ]
            .into_iter()
            .find_map(own)
        };
        let Some(found) = self.skill.clone().map(|dir| vec![dir]).or_else(usual) else {
            bail!(
                format!("`{}` has no skills", self.repo.display()),
                "name the folder that holds the SKILL.md",
                Setting::Skill
            );
        };
        found.iter().map(|dir| self.seen_from_spec(dir)).collect()
    }

    fn server_command(&self) -> Result<Vec<String>> {
        let words = self.server.as_deref().map_or_else(|| self.configured_server(), shlex::split);
        words.filter(|words| !words.is_empty()).ok_or_else(|| {
            Error::new(
                "this preset needs the command that starts the server, with any quotes closed",
                "give the whole command as one text",
            )
            .about(Setting::Server)
        })
    }

    /// The command of the repository's one MCP server, if it needs no variables.
    fn configured_server(&self) -> Option<Vec<String>> {
        let text = ctxlab_io::read_text(&self.repo.join(".mcp.json"), super::LARGEST_SPEC).ok()?;
        let configuration: Value = serde_json::from_str(&text).ok()?;
        let servers = configuration["mcpServers"].as_object().filter(|all| all.len() == 1)?;
        let server = servers
            .values()
            .find(|server| server["env"].as_object().is_none_or(serde_json::Map::is_empty))?;
        let words =
            [&server["command"]].into_iter().chain(server["args"].as_array().into_iter().flatten());
        words.map(|word| word.as_str().map(str::to_owned)).collect()
    }
}
