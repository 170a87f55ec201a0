//! A Harbor job: a folder for each trial, whose `result.json` is Harbor's `TrialResult`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ctxlab_io::read_text;
use ctxlab_runner::{End, Evidence};
use ctxlab_words::count;
use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::run::{ArmRuns, Ending, Harness, Run, Score, Spent, TaskText, excerpt, total};
use crate::source::entries;
use crate::{Error, MAX_BYTES, Result, json};

const VERSION: u32 = 1;
const RESULT: &str = "result.json";
/// What ended a trial, by the exceptions that keep their reward in
/// `harbor/models/trial/error_policy.py`. After any other, the reward says nothing of the agent.
const ENDS: [(&str, End); 8] = [
    ("AgentSafetyRefusalError", End::NoAnswer),
    ("AgentTimeoutError", End::TimeLimit),
    ("ContentPolicyViolationError", End::NoAnswer),
    ("ContextLengthExceededError", End::WindowFull),
    ("ContextWindowExceededError", End::WindowFull),
    ("NonZeroAgentExitCodeError", End::Exit(1)),
    ("OutputLengthExceededError", End::OwnLimit),
    ("OutputTokenExceededError", End::OwnLimit),
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    n_total_trials: usize,
    stats: Value,
}

#[derive(Deserialize)]
struct Trial {
    schema_version: Option<u32>,
    task_name: String,
    #[serde(rename = "trial_name")]
    name: String,
    #[serde(default)]
    task_checksum: String,
    source: Option<String>,
    #[serde(default)]
    config: Value,
    agent_info: Agent,
    agent_result: Option<Usage>,
    agent_execution: Option<Timing>,
    exception_info: Option<Exception>,
    verifier_result: Option<Verified>,
    reward_valid: Option<bool>,
    step_results: Option<Vec<Step>>,
}

#[derive(Deserialize)]
struct Step {
    agent_result: Option<Usage>,
    agent_execution: Option<Timing>,
    exception_info: Option<Exception>,
}

#[derive(Deserialize)]
struct Agent {
    name: String,
    model_info: Option<Model>,
}

#[derive(Deserialize)]
struct Model {
    name: String,
    provider: Option<String>,
}

#[derive(Deserialize)]
struct Usage {
    /// These include the cached ones.
    n_input_tokens: Option<f64>,
    n_output_tokens: Option<f64>,
    cost_usd: Option<f64>,
}

#[derive(Deserialize)]
struct Timing {
    started_at: Option<String>,
    finished_at: Option<String>,
}

#[derive(Deserialize)]
struct Exception {
    exception_type: String,
    exception_message: Option<String>,
}

#[derive(Deserialize)]
struct Verified {
    rewards: Option<BTreeMap<String, Option<f64>>>,
}

fn load<T: DeserializeOwned>(path: &Path) -> Result<T> {
    json::parse(path.display(), &read_text(path, MAX_BYTES)?)
}

/// Whether the folders in `folder` are trials. A job has a `result.json` too, without a trial's name.
pub(crate) fn is_job(folder: &Path) -> Result<bool> {
    #[derive(Deserialize)]
    struct Shape {
        trial_name: Option<IgnoredAny>,
    }
    let first = entries(folder)?.into_iter().map(|trial| trial.join(RESULT)).find(|r| r.is_file());
    first.map_or(Ok(false), |result| Ok(load::<Shape>(&result)?.trial_name.is_some()))
}

pub(crate) fn read(job: &Path) -> Result<Vec<ArmRuns>> {
    let mut trials = Vec::new();
    for result in entries(job)?.iter().map(|trial| trial.join(RESULT)).filter(|r| r.is_file()) {
        let trial: Trial = load(&result)?;
        json::check_version(&result, trial.schema_version, VERSION)?;
        trials.push(trial);
    }
    let mut sources = BTreeMap::<&str, BTreeSet<_>>::new();
    let mut agents = BTreeMap::<_, Vec<&Trial>>::new();
    for trial in &trials {
        sources.entry(&trial.task_name).or_default().insert(&trial.source);
        let key = (trial.model(), &trial.agent_info.name, trial.settings());
        agents.entry(key).or_default().push(trial);
    }
    let is_ambiguous = sources.values().any(|sources| sources.len() > 1);
    let id = |trial: &Trial| match &trial.source {
        Some(source) if is_ambiguous => format!("{source}/{}", trial.task_name),
        _ => trial.task_name.clone(),
    };
    let mut parts = Vec::new();
    for ((model, agent, _), own) in &agents {
        let mut runs: Vec<Run> = own.iter().map(|trial| trial.run(id(trial))).collect();
        // An agent may exit as if all were well without ever having reached its model.
        if runs.iter().any(|run| run.spent.tokens > Some(0.0)) {
            let is_idle =
                |run: &&mut Run| run.end == Ending::Normal && run.spent.tokens == Some(0.0);
            runs.iter_mut()
                .filter(is_idle)
                .for_each(|run| run.end = Ending::Error("no tokens".into()));
        }
        let mut part = ArmRuns::new(Harness::Harbor, job, model.clone(), runs);
        part.agent.clone_from(agent);
        let twins = agents.keys().filter(|key| (&key.0, key.1) == (model, *agent));
        if twins.count() > 1 {
            let is_twin = |other: &&ArmRuns| (&other.arm, &other.agent) == (model, *agent);
            let number = parts.iter().filter(is_twin).count() + 1;
            let [model, trial] = [model, &own[0].name].map(|name| excerpt(name));
            part.notes.push(format!("`{model}#{number}` has the settings of the trial {trial}."));
        }
        parts.push(part);
    }
    let Some(first) = parts.first_mut() else {
        let hint = "give the job's folder, with a folder in it for each trial";
        return Err(Error::at(job, "the job has no finished trials", hint));
    };
    first.notes.extend(notes(job, trials.len())?);
    Ok(parts)
}

/// What only the job's own result tells.
fn notes(folder: &Path, finished: usize) -> Result<Vec<String>> {
    let path = folder.join(RESULT);
    let job: Job = if path.is_file() { load(&path)? } else { Job::default() };
    let (name, mut notes) = (folder.display(), Vec::new());
    if finished < job.n_total_trials {
        notes.push(format!("{name} has results for {finished} of {} trials.", job.n_total_trials));
    }
    if let Some(retries @ 1..) = job.stats["n_retries"].as_u64() {
        notes.push(format!(
            "Harbor discarded {} in {name} and tried again. It does not record which, so the \
             verdict cannot allow for them.",
            count(retries as usize, "failed attempt")
        ));
    }
    Ok(notes)
}

impl Trial {
    fn model(&self) -> String {
        match &self.agent_info.model_info {
            Some(Model { name, provider: Some(provider) }) => format!("{provider}/{name}"),
            Some(Model { name, .. }) => name.clone(),
            None => self.agent_info.name.clone(),
        }
    }

    /// The settings that can distinguish two agents of one job with the same name and model.
    fn settings(&self) -> String {
        let keys = ["kwargs", "env", "skills", "mcp_servers", "import_path", "base_url"];
        json::text(&json!(keys.map(|key| &self.config["agent"][key])))
    }

    fn run(&self, id: String) -> Run {
        let rewards = self.verifier_result.iter().flat_map(|verified| &verified.rewards).flatten();
        let scores = rewards
            .map(|(name, reward)| (name.clone(), reward.map_or(Score::Missing, Score::Number)))
            .collect::<BTreeMap<_, _>>();
        let steps = || self.step_results.iter().flatten();
        let exceptions = (self.exception_info.iter())
            .chain(steps().filter_map(|step| step.exception_info.as_ref()));
        let endings = exceptions.map(|exception| exception.ending(self.reward_valid));
        let is_valid = !scores.is_empty() && self.reward_valid != Some(false);
        let end = match endings.min_by_key(|ending| !matches!(ending, Ending::Error(_))) {
            Some(Ending::Limit(label)) if !is_valid => Ending::Error(label),
            None if !is_valid => Ending::Error("no reward".into()),
            ending => ending.unwrap_or_default(),
        };
        // A trial of several steps has its usage and time in the steps.
        let usages: Vec<&Usage> = match &self.agent_result {
            Some(usage) => vec![usage],
            None => steps().filter_map(|step| step.agent_result.as_ref()).collect(),
        };
        let timings: Vec<&Timing> = match &self.agent_execution {
            Some(timing) => vec![timing],
            None => steps().filter_map(|step| step.agent_execution.as_ref()).collect(),
        };
        let spent = Spent {
            tokens: total(usages.iter().flat_map(|u| [u.n_input_tokens, u.n_output_tokens])),
            cost: total(usages.iter().map(|usage| usage.cost_usd)),
            seconds: total(timings.into_iter().map(Timing::seconds)),
            is_replayed: false,
        };
        let wording =
            Some(TaskText { question: self.task_checksum.clone(), answer: String::new() });
        Run { id, wording, scores, end, spent, ..Run::default() }
    }
}

impl Exception {
    /// Harbor keeps the reward after any exit of the agent, even one on a provider's error.
    fn ending(&self, reward_valid: Option<bool>) -> Ending {
        let known = ENDS.iter().find(|(name, _)| *name == self.exception_type).map(|(_, end)| *end);
        let unknown = if reward_valid == Some(true) { End::OwnLimit } else { End::Error };
        let mut evidence = Evidence::new(known.unwrap_or(unknown), &self.exception_type);
        // The message is `Command failed (exit N): COMMAND`, which holds the task, and the output.
        let message = self.exception_message.as_deref().unwrap_or_default();
        let (command, output) = message.rsplit_once("\nstdout: ").unwrap_or(("", message));
        let status =
            message.strip_prefix("Command failed (exit ").and_then(|it| it.split_once(')'));
        match status.and_then(|(status, _)| status.parse().ok()) {
            // Python reports signal N as status -N.
            Some(..0) if known == Some(End::Exit(1)) => evidence.end = End::Signal,
            Some(status) if known == Some(End::Exit(1)) => evidence.end = End::Exit(status),
            _ => {}
        }
        Ending::of(&evidence.with_output(output, command).after_work(true))
    }
}

impl Timing {
    fn seconds(&self) -> Option<f64> {
        let time = |text: &str| -> Option<Timestamp> {
            let local = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
            text.parse().ok().or_else(local)
        };
        let span =
            time(self.finished_at.as_ref()?)?.duration_since(time(self.started_at.as_ref()?)?);
        Some(span.as_secs_f64()).filter(|&seconds| seconds >= 0.0)
    }
}
