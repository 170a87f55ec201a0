//! `grade`: further gradings of stored runs, and the verdict under each.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use clap::ArgGroup;
use ctxlab_experiment::{GradingAudit, JudgeMode, JudgeSpec, Regrade, Results, Verdict};
use ctxlab_grader::{FileMeasure, TrajectorySummary};
use ctxlab_runner::ModelSpec;
use ctxlab_stats::{Advice, ByArm, Comparison, Decision, Finding, Guard, RuleOutcome};
use serde::Serialize;

use crate::error::hinted;
use crate::output::{Output, Status, figure, table};
use crate::progress::Stderr;

const GUARDS: [Guard; 4] =
    [Guard::JudgeUnparsed, Guard::JudgeNoise, Guard::HedgePenalty, Guard::ArmVisible];

#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("named").args(["judge", "import"])))]
pub(crate) struct Args {
    /// The experiment's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Have this model judge the answers: ollama:NAME, openai:NAME, anthropic:NAME or
    /// command:PROGRAM ARGS (repeatable)
    #[arg(long, value_name = "M")]
    judge: Vec<String>,
    /// How often each judge grades everything; two or more measure its noise
    #[arg(long, value_name = "N", default_value_t = 1, requires = "judge")]
    passes: u32,
    /// Compare the arms' answers two at a time, in both orders, instead of by rubric
    #[arg(long, requires = "judge")]
    pairwise: bool,
    /// The judges' base URL [default: `OLLAMA_HOST` or `OPENAI_BASE_URL`]
    #[arg(long, value_name = "URL", requires = "judge")]
    endpoint: Option<String>,
    /// The judges' sampling temperature
    #[arg(long, value_name = "T", default_value_t = 0.0, requires = "judge")]
    temperature: f64,
    /// Write a blind CSV sheet for people to grade, and do nothing else
    #[arg(long, value_name = "FILE", conflicts_with_all = ["named", "checks", "measure", "max_paths"])]
    export: Option<PathBuf>,
    /// Keep a filled sheet's scores as a grading
    #[arg(long, value_name = "FILE")]
    import: Option<PathBuf>,
    /// What to call the new grading [default: the model's name, or the sheet's]
    #[arg(long, requires = "named")]
    name: Option<String>,
    /// Add the `[[check]]` tables of this TOML file, marked as added afterwards
    #[arg(long, value_name = "FILE")]
    checks: Option<PathBuf>,
    /// Also grade by code with this measure of the files named: recall, precision, f1, hit or all
    #[arg(long, value_parser = measure)]
    measure: Option<FileMeasure>,
    /// Also grade by code with this cap on the paths that count
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_paths: Option<u32>,
}

fn measure(text: &str) -> Result<FileMeasure, serde_json::Error> {
    serde_json::from_value(text.to_lowercase().into())
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let results = Results::at(&args.folder);
    if let Some(path) = &args.export {
        let answers = results.export_sheet(path)?;
        output.result(&serde_json::json!({ "sheet": path, "answers": answers }), || {
            format!(
                "Wrote {answers} answers to {}. Score each from 0 to 1, then use --import.\n",
                path.display()
            )
        })?;
        return Ok(Status::Done);
    }

    let mut options = Regrade::default();
    options.judges = args.judges()?;
    (options.measure, options.max_paths) = (args.measure, args.max_paths.map(|cap| cap as usize));
    options.checks.clone_from(&args.checks);
    options.stop = ctxlab_runner::on_interrupt()?;
    if let Some(path) = &args.import {
        let stem = path.file_stem().map(|stem| stem.to_string_lossy().into_owned());
        let name =
            args.name.clone().or(stem).context(hinted("the sheet has no name", "use --name"))?;
        options.sheet = Some((path.clone(), name));
    }
    let verdict = results.regrade(&options, &mut Stderr::default())?;
    let report = Report::of(&verdict);
    let text = || match args.checks {
        Some(_) => crate::summary::verdict(&verdict.stats, verdict.gradings.as_ref()),
        None => report.text(&verdict),
    };
    output.result(&report, text)?;
    Ok(Status::Done)
}

impl Args {
    fn judges(&self) -> anyhow::Result<Vec<JudgeSpec>> {
        ensure!(
            self.name.is_none() || self.judge.len() < 2,
            hinted(
                format!("--name names one grading, and there are {} judges", self.judge.len()),
                "run them one at a time"
            )
        );
        let judge = |name: &String| {
            let mut judge = JudgeSpec::default();
            judge.model = ModelSpec::named(name);
            judge.model.endpoints.extend(self.endpoint.clone());
            judge.model.temperature = self.temperature;
            judge.mode = if self.pairwise { JudgeMode::Pairwise } else { JudgeMode::Rubric };
            (judge.name, judge.passes) = (self.name.clone(), self.passes);
            judge
        };
        Ok(self.judge.iter().map(judge).collect())
    }
}

#[derive(Serialize)]
struct Report<'a> {
    /// The verdict under the registered grading, which is the only one that decides.
    advice: Advice,
    outcome: RuleOutcome,
    decision: Decision,
    same_advice: bool,
    same_decision: bool,
    gradings: Vec<Row<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    checks: &'a [ctxlab_stats::CheckResult],
    guards: Vec<&'a Finding>,
    audit: &'a GradingAudit,
    trajectory: &'a ByArm<TrajectorySummary>,
}

/// The verdict under one grading.
#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    advice: Advice,
    outcome: RuleOutcome,
    decision: Decision,
    arm_means: &'a ByArm,
    comparisons: &'a [Comparison],
}

impl<'a> Report<'a> {
    fn of(verdict: &'a Verdict) -> Self {
        let row = |name, verdict: &'a ctxlab_stats::Verdict| Row {
            name,
            advice: verdict.advice,
            outcome: verdict.outcome,
            decision: verdict.decision,
            arm_means: &verdict.arm_means,
            comparisons: &verdict.comparisons,
        };
        let others = verdict.gradings.iter().flat_map(|all| all.gradings.iter().skip(1));
        let others = others.map(|grading| row(&grading.name, &grading.verdict));
        let gradings: Vec<_> =
            [row("mechanical", &verdict.stats)].into_iter().chain(others).collect();
        Self {
            advice: verdict.stats.advice,
            same_advice: gradings.iter().all(|row| row.advice == verdict.stats.advice),
            outcome: verdict.stats.outcome,
            decision: verdict.stats.decision,
            same_decision: gradings.iter().all(|row| row.decision == verdict.stats.decision),
            gradings,
            checks: &verdict.stats.checks,
            guards: GUARDS.iter().map(|&guard| verdict.guards.get(guard)).collect(),
            audit: &verdict.figures.grading_audit,
            trajectory: &verdict.figures.trajectory,
        }
    }

    fn text(&self, verdict: &Verdict) -> String {
        let arms: BTreeSet<_> = self.gradings.iter().flat_map(|row| row.arm_means.keys()).collect();
        let header = ["Grading"].into_iter().chain(arms.iter().map(|arm| arm.as_str()));
        let mut rows = vec![header.chain(["Advice"]).map(String::from).collect()];
        for Row { name, advice, arm_means, .. } in &self.gradings {
            let means = arms.iter().map(|&arm| figure(arm_means.get(arm).copied()));
            rows.push(
                [(*name).to_owned()].into_iter().chain(means).chain([advice.to_string()]).collect(),
            );
        }
        let mut text = table(&rows);
        for section in self.audit.tables() {
            let _ = write!(text, "\n{}\n{}", section.title, table(&section.rows));
        }
        text.push('\n');
        for Finding { name, status, detail, .. } in &self.guards {
            let _ = writeln!(text, "{name}: {status}. {detail}");
        }
        for limit in self.audit.caveats(&verdict.model) {
            let _ = writeln!(text, "{limit}");
        }
        let _ = writeln!(text, "\nThe mechanical grading decides: {}.", self.advice);
        text
    }
}
