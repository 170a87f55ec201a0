//! `init`: a commented spec for one of the usual questions.

use std::path::PathBuf;

use anyhow::ensure;
use ctxlab_experiment::{Preset, Spec};

use super::experiment::DEFAULT_SPEC;
use crate::error::hinted;
use crate::output::{Output, Status};
use crate::preset::{self, Blanks};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The question to ask
    #[arg(value_parser = preset::parser(), default_value = "map", ignore_case = true)]
    preset: Preset,
    /// The git repository to study
    #[arg(long, value_name = "PATH", default_value = ".")]
    repo: PathBuf,
    /// Who answers: claude-code, codex, opencode, copilot, anthropic:NAME, openai:NAME,
    /// ollama:NAME, command:PROGRAM ARGS or baseline
    #[arg(long, value_name = "M", default_value = "baseline")]
    model: String,
    #[command(flatten)]
    blanks: Blanks,
    /// Where to write the spec
    #[arg(long, value_name = "FILE", default_value = DEFAULT_SPEC)]
    out: PathBuf,
    /// Replace a file that is there
    #[arg(long)]
    force: bool,
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let out = args.out.display().to_string();
    ensure!(
        args.force || !args.out.exists(),
        hinted(
            format!("`{out}` exists"),
            "choose another file with --out, or replace it with --force"
        )
    );
    let mut options = args.blanks.options(args.preset)?;
    (options.repo, options.out) = (args.repo.clone(), args.out.clone());
    options.model.clone_from(&args.model);
    let text = args.preset.text(&options)?;
    let spec = Spec::parse(&out, &text)?;
    ctxlab_io::write_verbatim(&args.out, text.as_bytes())?;

    let named =
        if out == DEFAULT_SPEC { String::new() } else { format!(" {}", shlex::try_quote(&out)?) };
    let document =
        serde_json::json!({ "spec": out, "title": spec.title(), "arms": spec.arm_names() });
    output.result(&document, || {
        format!(
            "Wrote {out}: {}\nRead it and set the bar, then:\n  ctxlab doctor{named}\n  \
             ctxlab experiment{named} --dry-run\n  ctxlab experiment{named}\n",
            spec.title()
        )
    })?;
    Ok(Status::Done)
}
