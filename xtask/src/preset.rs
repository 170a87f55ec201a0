//! The presets' names and flags, which `init` and `experiment` share.

use std::path::PathBuf;

use anyhow::ensure;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use ctxlab_experiment::{Preset, PresetOptions};

use crate::error::hinted;

/// Reads a preset's name, and lists them all with their questions.
pub(crate) fn parser() -> impl TypedValueParser<Value = Preset> {
    let value = |preset: Preset| {
        let aliases = match preset {
            Preset::AgentsMd => &["agents", "agents.md", "notes"][..],
            Preset::Localisation => &["localization"],
            _ => &[],
        };
        PossibleValue::new(preset.name()).help(preset.question()).aliases(aliases)
    };
    PossibleValuesParser::new(Preset::all().map(value)).try_map(move |name| {
        Preset::all().find(|&preset| value(preset).matches(&name, true)).ok_or("no such preset")
    })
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
            let name = presets[0].name();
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
