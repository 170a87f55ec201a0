//! `init`: a commented spec for one of the usual questions.

use std::path::PathBuf;

use anyhow::ensure;
use ctxlab_experiment::{Draft, Preset, Spec, Study};
use ctxlab_words::count;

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
    /// Have the model draft checks from the notes' rules, in one request, for you to review
    #[arg(long)]
    draft_checks: bool,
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
    let draft = || anyhow::Ok(Study::new(args.preset.spec(&options)?).draft_checks()?);
    let draft = args.draft_checks.then(draft).transpose()?;
    let text = text + draft.as_ref().map_or("", |draft| &draft.toml);
    ctxlab_io::write_verbatim(&args.out, text.as_bytes())?;

    let named =
        if out == DEFAULT_SPEC { String::new() } else { format!(" {}", shlex::try_quote(&out)?) };
    let mut document =
        serde_json::json!({ "spec": out, "title": spec.title(), "arms": spec.arm_names() });
    if let Some(draft) = &draft {
        document["draft"] = serde_json::to_value(draft)?;
    }
    output.result(&document, || {
        format!(
            "Wrote {out}: {}\n{}Read it and set the bar, then:\n  ctxlab doctor{named}\n  \
             ctxlab experiment{named} --dry-run\n  ctxlab experiment{named}\n",
            spec.title(),
            draft.as_ref().map(drafted).unwrap_or_default()
        )
    })?;
    Ok(Status::Done)
}

fn drafted(&Draft { checks, dropped, coverage, .. }: &Draft) -> String {
    format!(
        "It ends with {} that the model drafted, for you to review. Drafts that did not parse or cited \
         no line, and were dropped: {dropped}.\n{}\n",
        count(checks, "check"),
        ctxlab_report::unchecked(coverage.unchecked, coverage.lines)
    )
}
