//! Inspect's logs. The fields are those of `EvalLog` in `inspect_ai/log/_log.py`.

mod archive;
mod sample;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ctxlab_words::count;
use serde::Deserialize;
use serde_json::Value;

use crate::run::{ArmRuns, Ending, Harness, Run, excerpt};
use crate::{Error, Result, json};
use archive::Archive;
use sample::Sample;

const VERSION: u32 = 2;
/// The most runs that an unfinished log may have planned.
const MAX_PLANNED: usize = 10_000_000;

#[derive(Deserialize)]
struct Log {
    version: Option<u32>,
    status: Option<String>,
    eval: Spec,
    samples: Option<Vec<Sample>>,
}

#[derive(Deserialize)]
struct Spec {
    task: String,
    model: String,
    task_id: Option<String>,
    created: Option<String>,
    #[serde(default)]
    dataset: Dataset,
    #[serde(default)]
    config: Config,
}

#[derive(Default, Deserialize)]
struct Dataset {
    sample_ids: Option<Vec<Value>>,
}

#[derive(Default, Deserialize)]
struct Config {
    epochs: Option<u32>,
}

pub(crate) fn read_json(path: &Path, text: &str) -> Result<ArmRuns> {
    let mut log: Log = json::parse(path.display(), text)?;
    let runs = log.samples.take().into_iter().flatten().map(Sample::into_run).collect();
    part(path, log, runs)
}

pub(crate) fn read_archive(path: &Path) -> Result<ArmRuns> {
    let mut archive = Archive::open(path)?;
    let names = archive.names();
    // The header is written last, so the log of a running or killed evaluation lacks it.
    let header = ["header.json", "_journal/start.json"].into_iter().find(|n| names.contains(*n));
    let header = header.ok_or_else(|| {
        Error::at(path, "the archive has no `header.json`", "give a log that Inspect wrote")
    })?;
    let log = archive.parse(header)?;
    // `summaries.json` would be quicker, but it lacks the causes of retries and the judges' tokens.
    let samples = names.iter().filter(|name| name.starts_with("samples/") && !name.ends_with('/'));
    let runs = samples.map(|name| archive.parse(name).map(Sample::into_run));
    part(path, log, runs.collect::<Result<_>>()?)
}

fn part(path: &Path, log: Log, runs: Vec<Run>) -> Result<ArmRuns> {
    json::check_version(path, log.version, VERSION)?;
    let Spec { task, model, task_id, created, dataset, config } = log.eval;
    // A sample that was logged again replaces its earlier record.
    let mut runs: BTreeMap<_, _> =
        runs.into_iter().map(|run| ((run.id.clone(), run.epoch), run)).collect();
    let mut notes = Vec::new();
    let status = excerpt(log.status.as_deref().unwrap_or("started"));
    if status != "success" {
        let (ids, epochs) = (dataset.sample_ids.unwrap_or_default(), config.epochs.unwrap_or(1));
        if ids.len().saturating_mul(epochs as usize) > MAX_PLANNED {
            let problem = format!("the log planned more runs than the limit of {MAX_PLANNED}");
            return Err(Error::at(path, problem, "check that it is the right file"));
        }
        let logged = runs.len();
        for (id, epoch) in ids.iter().flat_map(|id| (1..=epochs).map(|n| (json::text(id), n))) {
            let end = Ending::Error("never run".to_owned());
            runs.entry((id.clone(), epoch)).or_insert(Run { id, epoch, end, ..Run::default() });
        }
        let lacking = count(runs.len() - logged, "planned run");
        notes.push(format!("{} has the status `{status}`, and lacks {lacking}.", path.display()));
    }
    if runs.is_empty() {
        let hint = "run the evaluation again, without --no-log-samples";
        return Err(Error::at(path, "the log has no samples", hint));
    }
    let began = created.and_then(|created| created.parse().ok());
    let attempt = task_id.filter(|id| !id.is_empty()).zip(began);
    let part = ArmRuns::new(Harness::Inspect, path, model, runs.into_values().collect());
    Ok(ArmRuns { suite: task, attempt, notes, ..part })
}

/// Drops each log that `inspect eval-retry` or `eval-set` went on from. The later log repeats the
/// finished samples, and does not say which of the others had failed before.
pub(crate) fn keep_last_attempts(parts: &mut Vec<ArmRuns>) {
    let follows = |later: &ArmRuns, earlier: &ArmRuns| {
        let attempts = later.attempt.as_ref().zip(earlier.attempt.as_ref());
        attempts.is_some_and(|(a, b)| a.0 == b.0 && a.1 > b.1)
            && (&later.arm, &later.given_name) == (&earlier.arm, &earlier.given_name)
            && earlier.runs.iter().any(|run| matches!(run.end, Ending::Error(_)))
    };
    let mut index = 0;
    while index < parts.len() {
        let Some(next) = parts.iter().position(|later| follows(later, &parts[index])) else {
            index += 1;
            continue;
        };
        let earlier = parts.remove(index);
        let later = &mut parts[next - usize::from(next > index)];
        let doubtful: BTreeSet<_> =
            earlier.runs.iter().filter(|run| run.retried).map(|run| (&run.id, run.epoch)).collect();
        for run in &mut later.runs {
            run.retried |= doubtful.contains(&(&run.id, run.epoch));
        }
        let [old, new] = [&earlier.file, &later.file].map(|file| file.display());
        later.notes.push(format!("{old} is replaced by its retry, {new}."));
    }
}
