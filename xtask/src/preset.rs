//! The presets' names and flags, which `init` and `experiment` share.

use std::path::PathBuf;

use anyhow::ensure;
use clap::ValueEnum as _;
use ctxlab_experiment::PresetOptions;

use crate::error::hinted;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Preset {
    /// Is a map better than a listing?
    #[default]
    Map,
    /// Does my AGENTS.md help?
    #[value(aliases = ["agents", "agents.md", "notes"])]
    AgentsMd,
    /// Does this MCP server beat grep?
    Mcp,
    /// Is a router worth building?
    Router,
    /// Does an index find the file, or does the model remember it?
    #[value(alias = "localization")]
    Localisation,
    /// Does this skill help?
    Skill,
    /// Which sections of my notes earn their tokens?
    Sections,
    /// Does this change to the notes do harm? For a pull request
    Change,
    /// Is a cheaper model good enough?
    CheaperModel,
}

impl From<Preset> for ctxlab_experiment::Preset {
    fn from(preset: Preset) -> Self {
        match preset {
            Preset::Map => Self::Map,
            Preset::AgentsMd => Self::AgentsMd,
            Preset::Mcp => Self::Mcp,
            Preset::Router => Self::Router,
            Preset::Localisation => Self::Localisation,
            Preset::Skill => Self::Skill,
            Preset::Sections => Self::Sections,
            Preset::Change => Self::Change,
            Preset::CheaperModel => Self::CheaperModel,
        }
    }
}

/// What a preset is about.
#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Blanks {
    /// For agents-md, sections and change: the notes [default: AGENTS.md, CLAUDE.md or the like]
    #[arg(long, value_name = "FILE")]
    notes: Option<String>,
    /// For mcp: the command that starts the server, quoted as one argument [default: from .mcp.json]
    #[arg(long, value_name = "COMMAND")]
    server: Option<String>,
    /// For skill: the folder with the SKILL.md [default: the repository's skills]
    #[arg(long, value_name = "DIR")]
    skill: Option<PathBuf>,
    /// For cheaper-model: the model to compare with --model
    #[arg(long, value_name = "M")]
    cheap: Option<String>,
    /// For change: the revision to compare HEAD with [default: where it left the main branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
}

impl Blanks {
    /// Refuses a flag that `preset` has no use for.
    pub(crate) fn options(
        &self,
        preset: impl Into<Option<Preset>>,
    ) -> anyhow::Result<PresetOptions> {
        let (preset, Self { notes, server, skill, cheap, base }) = (preset.into(), self.clone());
        for (flag, is_given, presets) in [
            ("--notes", notes.is_some(), &[Preset::AgentsMd, Preset::Sections, Preset::Change][..]),
            ("--server", server.is_some(), &[Preset::Mcp]),
            ("--skill", skill.is_some(), &[Preset::Skill]),
            ("--cheap", cheap.is_some(), &[Preset::CheaperModel]),
            ("--base", base.is_some(), &[Preset::Change]),
        ] {
            let name = presets[0]
                .to_possible_value()
                .map(|value| value.get_name().to_owned())
                .unwrap_or_default();
            ensure!(
                !is_given || preset.is_some_and(|preset| presets.contains(&preset)),
                hinted(
                    format!("this preset has no use for {flag}"),
                    format!(
                        "run `ctxlab init {name} {flag} …`, or \
                 `ctxlab experiment --preset {name} {flag} …`"
                    )
                )
            );
        }
        let mut options = PresetOptions::default();
        (options.notes, options.server, options.skill) = (notes, server, skill);
        (options.cheap, options.base) = (cheap, base);
        Ok(options)
    }
}
