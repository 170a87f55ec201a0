//! The file of `promptfoo eval -o FILE.json`. The rows are promptfoo's `EvaluateResult`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ctxlab_runner::UpstreamError;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::run::{ArmRuns, Ending, Harness, Run, Score, Spent, TaskText, excerpt};
use crate::{Error, Result, json};

const VERSION: u32 = 3;
/// The `failureReason` of a row that got no answer or no grade. A failed assertion is 1.
const ERROR: u8 = 2;

#[derive(Deserialize)]
struct File {
    results: Summary,
}

#[derive(Deserialize)]
#[serde(expecting = "the `results` object of `promptfoo eval -o FILE.json`")]
struct Summary {
    version: Option<u32>,
    results: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    provider: Labelled,
    #[serde(default)]
    prompt: Labelled,
    /// The column of promptfoo's table: one provider with one prompt.
    #[serde(default)]
    prompt_idx: usize,
    #[serde(default)]
    test_idx: usize,
    #[serde(default)]
    test_case: Test,
    #[serde(default)]
    vars: BTreeMap<String, Value>,
    score: Option<f64>,
    success: Option<bool>,
    #[serde(default)]
    named_scores: BTreeMap<String, Option<f64>>,
    failure_reason: Option<u8>,
    error: Option<String>,
    grading_result: Option<Grading>,
    response: Option<Response>,
    cost: Option<f64>,
    latency_ms: Option<f64>,
}

#[derive(Default, Deserialize)]
struct Labelled {
    id: Option<String>,
    label: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Test {
    description: Option<String>,
    vars: Option<BTreeMap<String, Value>>,
    assert: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Grading {
    metadata: Value,
    reason: Value,
    component_results: Option<Vec<Option<Self>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Response {
    output: Value,
    cached: Option<bool>,
    token_usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Usage {
    total: Option<f64>,
    prompt: Option<f64>,
    completion: Option<f64>,
    cached: Option<f64>,
}

pub(crate) fn read(path: &Path, text: &str) -> Result<Vec<ArmRuns>> {
    let Summary { version, results: mut rows } = json::parse::<File>(path.display(), text)?.results;
    json::check_version(path, version, VERSION)?;
    if rows.is_empty() {
        return Err(Error::at(path, "the file has no results", "run `promptfoo eval` again"));
    }
    rows.sort_by_key(|row| (row.prompt_idx, row.test_idx));

    let mut described = BTreeMap::<&str, BTreeSet<String>>::new();
    let mut prompts = BTreeMap::new();
    for row in &rows {
        described.entry(row.description()).or_default().insert(row.digest());
        let number = prompts.len() + 1;
        prompts.entry(row.prompt.name()).or_insert(number);
    }
    let mut columns = BTreeMap::<(usize, String), Vec<Run>>::new();
    for row in &rows {
        let mut arm = row.provider.name().to_owned();
        if prompts.len() > 1 {
            let label = row.prompt.name();
            arm = format!("{arm}/{}", prompt_name(label, prompts[label]));
        }
        // `testIdx` is only a position, and every repeat has its own.
        let id = match row.description() {
            "" => format!("{} #{}", excerpt(&row.wording().question), row.digest()),
            shared if described[shared].len() > 1 => format!("{shared} #{}", row.digest()),
            own => own.to_owned(),
        };
        columns.entry((row.prompt_idx, arm)).or_default().push(row.run(id));
    }
    let part = |((_, arm), runs)| ArmRuns::new(Harness::Promptfoo, path, arm, runs);
    Ok(columns.into_iter().map(part).collect())
}

/// A prompt without a label is labelled by its text, after `FILE: ` if it came from a file.
fn prompt_name(label: &str, number: usize) -> String {
    let is_name = |text: &&str| (1..=60).contains(&text.len()) && !text.contains(['{', '\n']);
    let file = label.split_once(": ").map(|(file, _)| file).filter(|file| file.contains('.'));
    let name = file.into_iter().chain([label]).find(is_name);
    name.map_or_else(|| format!("prompt-{number}"), String::from)
}

/// A judge's address and keys are no part of the test.
fn forget_judges(assertions: &mut Value) {
    for assertion in
        assertions.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut)
    {
        assertion.remove("provider");
        assertion.get_mut("assert").into_iter().for_each(forget_judges);
    }
}

impl Labelled {
    fn name(&self) -> &str {
        self.label.iter().chain(&self.id).find(|name| !name.is_empty()).map_or("", String::as_str)
    }
}

impl Grading {
    /// promptfoo fails an assertion whose judge gave no usable reply.
    fn has_failed(&self) -> bool {
        self.metadata["graderError"] == true
            || self.reason.as_str().and_then(UpstreamError::in_answer).is_some()
            || self.component_results.iter().flatten().flatten().any(Self::has_failed)
    }
}

impl Row {
    /// The test's description, unless it is the position that promptfoo gives a CSV file's rows.
    fn description(&self) -> &str {
        self.test_case.description.as_deref().filter(|d| !d.starts_with("Row #")).unwrap_or("")
    }

    fn wording(&self) -> TaskText {
        let vars = self.test_case.vars.as_ref().unwrap_or(&self.vars);
        // Names such as `__repeatIndex` are promptfoo's own.
        let own: BTreeMap<_, _> = vars.iter().filter(|(name, _)| !name.starts_with("__")).collect();
        let mut assertions = self.test_case.assert.clone();
        forget_judges(&mut assertions);
        TaskText { question: json::text(&json!(own)), answer: json::text(&assertions) }
    }

    fn digest(&self) -> String {
        let TaskText { question, answer } = self.wording();
        blake3::hash((question + &answer).as_bytes()).to_hex()[..12].to_owned()
    }

    fn run(&self, id: String) -> Run {
        // `error` also holds the reason why an assertion failed.
        let is_ungraded = self.error.is_some() && self.grading_result.is_none();
        let end =
            if self.failure_reason.map_or(is_ungraded, |r| r == ERROR || r == 0 && is_ungraded) {
                Ending::Error(excerpt(self.error.as_deref().unwrap_or("error")))
            } else if self.grading_result.as_ref().is_some_and(Grading::has_failed) {
                Ending::Error("the judge failed".to_owned())
            } else {
                let answer = self.response.as_ref().and_then(|response| response.output.as_str());
                Ending::of_answer(answer.unwrap_or_default())
            };
        let named = self.named_scores.iter().map(|(name, score)| (name.as_str(), *score));
        let scores = named
            .chain([("score", self.score), ("success", self.success.map(f64::from))])
            .map(|(name, score)| (name.to_owned(), score.map_or(Score::Missing, Score::Number)))
            .collect();
        let wording = Some(self.wording());
        Run { id, wording, scores, end, spent: self.spent(), ..Run::default() }
    }

    /// The response's own usage leaves out the judges'. A cached one took no time, and its cost may
    /// be given as 0, though neither is true of the provider.
    fn spent(&self) -> Spent {
        let is_replayed = self.response.as_ref().and_then(|r| r.cached).unwrap_or(false);
        let usage = self.response.as_ref().and_then(|response| response.token_usage.as_ref());
        let tokens = usage.and_then(|usage| {
            let parts = usage.prompt.unwrap_or(0.0) + usage.completion.unwrap_or(0.0);
            let counts = [usage.total, Some(parts), usage.cached.filter(|_| is_replayed)];
            counts.into_iter().flatten().find(|&count| count > 0.0)
        });
        Spent {
            tokens,
            cost: self.cost,
            seconds: self.latency_ms.filter(|_| !is_replayed).map(|ms| ms / 1000.0),
            is_replayed,
        }
    }
}
