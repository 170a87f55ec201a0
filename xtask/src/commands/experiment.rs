//! `experiment`: from a spec, or a bare path to a repository, to a verdict.

use std::path::{Path, PathBuf};

use ctxlab_corpus::Git;
use ctxlab_experiment::{Preset, RunOptions, Spec, Study};
use ctxlab_runner::Shard;

use crate::output::{Output, Status};
use crate::preset::{self, Blanks};
use crate::progress::Stderr;
use crate::verdict::{self, Required};

pub(super) const DEFAULT_SPEC: &str = "ctxlab.toml";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    subject: Subject,
    /// The experiment's folder; running into it again resumes [default: under ctxlab-out/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run only part I of N; `ctxlab merge` joins the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Build the packets and estimate power and cost; run nothing and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Exit 1 unless the verdict is this
    #[arg(long, value_name = "DECISION")]
    require: Option<Required>,
    /// Accept a change to a plan that has runs; the report shows it beside the earlier verdict
    #[arg(long, value_name = "REASON")]
    amend: Option<String>,
    /// Go on to this many tasks after an undecided verdict, keeping its runs
    #[arg(long, value_name = "TASKS")]
    extend: Option<usize>,
    /// Pay for the control again, although a recent experiment has the same runs
    #[arg(long)]
    fresh: bool,
    /// Start no run once this many tokens are spent; a higher limit resumes
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Stop, also runs in flight, once this much is spent, by the spec's prices or the agent's reports
    #[arg(long, value_name = "AMOUNT", value_parser = amount)]
    max_cost: Option<f64>,
}

/// Which experiment the user means.
#[derive(Clone, Debug, clap::Args)]
pub(super) struct Subject {
    /// The spec [default: ctxlab.toml, or else a built-in one on the repository]
    spec: Option<PathBuf>,
    /// Ask one of the usual questions about the repository, with no spec
    #[arg(long, value_parser = preset::parser(), value_name = "NAME", ignore_case = true, conflicts_with = "spec")]
    preset: Option<Preset>,
    /// Use the tasks of this file, in place of the spec's or the mined ones
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
    /// Take at most this many tasks, which are found sooner and can show less
    #[arg(long, value_name = "TASKS", value_parser = clap::value_parser!(u32).range(2..))]
    limit: Option<u32>,
    /// Study this git repository, on tasks mined from its history unless SPEC gives others
    #[arg(long, value_name = "PATH")]
    repo: Option<PathBuf>,
    /// Who answers: claude-code, codex, opencode or copilot, each with an optional :MODEL;
    /// anthropic:NAME, openai:NAME, ollama:NAME, command:PROGRAM ARGS or baseline
    #[arg(long, value_name = "M")]
    pub(super) model: Option<String>,
    /// The model's prices per million tokens, as input=1.25,output=10,cached=0.125; also cache_write
    #[arg(long, value_name = "LIST")]
    #[allow(clippy::doc_markdown, reason = "this is the flag's help")]
    prices: Option<String>,
    /// For cheaper-model: the prices of the --cheap model
    #[arg(long, value_name = "LIST")]
    cheap_prices: Option<String>,
    #[command(flatten)]
    blanks: Blanks,
}

fn amount(text: &str) -> Result<f64, &'static str> {
    let number =
        text.trim().trim_start_matches('$').parse().ok().filter(|amount: &f64| *amount >= 0.0);
    number.ok_or("give a number of dollars, such as 2.50")
}

impl Subject {
    /// The spec, with the flags applied.
    pub(super) fn spec(&self) -> anyhow::Result<Spec> {
        let mut options = self.blanks.options(self.preset)?;
        options.repo = self.repo.clone().unwrap_or(options.repo);
        options.model = self.model.clone().unwrap_or(options.model);
        let is_bare = !Path::new(DEFAULT_SPEC).exists() && Git::new(".").resolve("HEAD").is_ok();
        let mut spec = match (self.preset, &self.spec) {
            (Some(preset), _) => preset.spec(&options)?,
            (_, Some(dir)) if dir.is_dir() => anyhow::bail!(crate::error::hinted(
                format!("`{}` is a folder, and no spec", dir.display()),
                format!("to study it as a repository, give --repo {}", dir.display())
            )),
            (_, Some(file)) => Spec::load(file)?,
            _ if self.repo.is_some() || is_bare => Spec::built_in()?.with_repo(options.repo),
            _ => Spec::load(DEFAULT_SPEC)?,
        };
        if let Some(tasks) = &self.tasks {
            spec = spec.with_tasks(tasks)?;
        }
        if let Some(tasks) = self.limit {
            spec = spec.with_limit(tasks as usize);
        }
        if let Some(model) = &self.model {
            spec = spec.with_model(model);
        }
        if let Some(prices) = &self.prices {
            spec = spec.with_prices(prices.parse()?);
        }
        if let Some(prices) = &self.cheap_prices {
            anyhow::ensure!(
                self.preset == Some(Preset::CheaperModel),
                crate::error::hinted(
                    "--cheap-prices is for --preset cheaper-model",
                    "in a spec, give the arm `model.prices`"
                )
            );
            spec = spec.with_arm_prices(prices.parse()?);
        }
        if let Some(repo) = &self.repo {
            spec = spec.with_repo(repo);
        }
        Ok(spec)
    }
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let spec = args.subject.spec()?;
    let is_check = spec.is_for_pull_request();
    let mut study = Study::new(spec);
    if is_check && study.has_nothing_to_compare()? {
        let untested = study.untested()?;
        let mut document = serde_json::json!({ "unchanged": true });
        let mut lines =
            vec!["The agent gets the same at both revisions, so no run is made.".to_owned()];
        if !untested.is_empty() {
            document["untested"] = untested.clone().into();
            lines.extend(untested);
        }
        output.result(&document, || lines.join("\n") + "\n")?;
        return Ok(Status::Done);
    }
    if let Some(out) = &args.out {
        study = study.out(out);
    }
    if let Some(shard) = args.shard {
        study = study.shard(shard);
    }
    if let Some(tasks) = args.extend {
        study = study.extend(tasks);
    }
    if args.dry_run {
        let forecast = study.forecast(&mut Stderr::default())?;
        crate::forecast::print(&forecast, output)?;
        return Ok(Status::Done);
    }
    let mut options = RunOptions::default();
    options.amend.clone_from(&args.amend);
    (options.max_tokens, options.max_cost) = (args.max_tokens, args.max_cost);
    (options.index, options.fresh) = (Some(ctxlab_io::cache_dir().join("folders")), args.fresh);
    options.stop = ctxlab_runner::on_interrupt()?;
    let required = args.require.or(is_check.then_some(Required::NotHarmful));
    options.looks_for_harm = matches!(required, Some(Required::NotHarmful));
    verdict::print(&study.run(&options, &mut Stderr::default())?, required, output)
}
