//! What a cell of the heat map opens: one run's packet, steps, answer, patch and grades.

use serde::Serialize;
use serde_json::json;

use crate::format::{self, clip};
use crate::scale::Scale;
use crate::store::{ROOM_FOR_RUNS, ROOM_FOR_TEXTS, Store};

const PACKET_BYTES: usize = 256 << 10;
pub(crate) const PATCH_BYTES: usize = 64 << 10;
pub(crate) const TEXT_BYTES: usize = 16 << 10;
const TITLE_CHARS: usize = 160;

/// What one run was given and did. Its score and tokens come from the report's score table.
#[derive(Clone, Debug, Default)]
pub struct Run<'a> {
    pub(crate) task: &'a str,
    pub(crate) arm: &'a str,
    pub(crate) replicate: u32,
    packet: Option<&'a str>,
    answer: Option<&'a str>,
    /// Why the run has no answer.
    pub failure: Option<&'a str>,
    /// What the run changed, as a git patch. An empty one says that it changed nothing.
    pub patch: Option<&'a str>,
    /// The tests that failed after the run.
    pub failed_tests: &'a [String],
    /// What the tests printed.
    pub test_output: &'a str,
    facts: Vec<[String; 2]>,
    steps: Vec<(String, String)>,
    grades: Vec<(String, Option<f64>, String)>,
}

impl<'a> Run<'a> {
    /// The run behind one row of the score table.
    pub fn new(task: &'a str, arm: &'a str, replicate: u32) -> Self {
        Self { task, arm, replicate, ..Self::default() }
    }

    /// Sets the context that the arm handed over. Equal packets are stored once.
    #[must_use]
    pub fn packet(self, text: &'a str) -> Self {
        Self { packet: Some(text), ..self }
    }

    /// Sets the final answer.
    #[must_use]
    pub fn answer(self, text: &'a str) -> Self {
        Self { answer: Some(text), ..self }
    }

    /// Adds a short fact about the run, such as which notes reached its model.
    #[must_use]
    pub fn fact(mut self, label: &str, value: &str) -> Self {
        self.facts.push([label.to_owned(), clip(value, TEXT_BYTES).into_owned()]);
        self
    }

    /// Adds a step: a line such as "Read src/lib.rs", which unfolds to `text` if there is any.
    #[must_use]
    pub fn step(mut self, title: &str, text: &str) -> Self {
        let mut line: String = title.chars().take(TITLE_CHARS).collect();
        let mut text = clip(text, TEXT_BYTES).into_owned();
        if line.len() < title.len() {
            line.push('…');
            text = format!("{}\n\n{text}", clip(title, TEXT_BYTES));
        }
        self.steps.push((line, text));
        self
    }

    /// Adds what one grading made of the run; `None` if it left the run ungraded.
    #[must_use]
    pub fn grade(mut self, grading: &str, score: Option<f64>, reason: &str) -> Self {
        self.grades.push((grading.to_owned(), score, clip(reason, TEXT_BYTES).into_owned()));
        self
    }

    /// Moves the run into `store`, and returns its number there if there was room.
    pub(crate) fn store(self, store: &mut Store, scale: Scale) -> Option<usize> {
        let packet = self.packet.map(|text| Folded {
            title: format::count(text.chars().count(), "character"),
            text: store.add_within(ROOM_FOR_TEXTS, &clip(text, PACKET_BYTES)),
        });
        let mut keep = |text: &str| store.add_within(ROOM_FOR_TEXTS, text);
        let patch = self.patch.map(|text| json!({ "text": keep(&clip(text, PATCH_BYTES)) }));
        let test_output = (!self.test_output.is_empty()).then(|| Folded {
            title: "What the tests printed".into(),
            text: keep(&clip(self.test_output, TEXT_BYTES)),
        });
        let steps = self.steps.into_iter().map(|(title, text)| {
            if text.is_empty() { json!(title) } else { json!(Folded { title, text: keep(&text) }) }
        });
        let grades = self.grades.into_iter().map(|(grading, score, reason)| {
            [grading, score.map_or_else(|| "ungraded".into(), |score| scale.mean(score)), reason]
        });
        let json = json!({
            "packet": packet,
            "patch": patch,
            "failed_tests": self.failed_tests,
            "test_output": test_output,
            "facts": self.facts,
            "answer": self.answer.map(|text| clip(text, TEXT_BYTES)),
            "failure": self.failure.map(|text| clip(text, TEXT_BYTES)),
            "steps": steps.collect::<Vec<_>>(),
            "grades": grades.collect::<Vec<_>>(),
        });
        store.add_within(ROOM_FOR_RUNS, &json.to_string())
    }
}

/// A line that unfolds to a stored text, if there was room for it.
#[derive(Serialize)]
struct Folded {
    title: String,
    text: Option<usize>,
}
