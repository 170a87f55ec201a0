//! What an agent's output says of its run, in terms that all agents share.

use ctxlab_corpus::Corpus;
use ctxlab_models::wire::{count, items, text};
use ctxlab_runner::text::{files_named, without_escapes};
use ctxlab_runner::{Evidence, Opened, Outcome, Step};
use serde_json::Value;

/// Shell commands that show a file's text, as opposed to naming files.
const VIEWERS: [&str; 6] = ["cat", "head", "tail", "sed", "nl", "bat"];

/// An agent's standard output so far, without a terminal's colours.
pub(crate) struct Printed {
    pub(crate) text: String,
    /// The JSON in it: one document, the items of one list, or those of its lines that are JSON.
    pub(crate) events: Vec<Value>,
}

impl Printed {
    pub(crate) fn new(stdout: &str) -> Self {
        let text = without_escapes(stdout).into_owned();
        let json = ctxlab_io::without_lone_surrogates(&text);
        let events = match serde_json::from_str(&json) {
            Ok(Value::Array(events)) => events,
            Ok(event) => vec![event],
            Err(_) => json.lines().filter_map(|line| serde_json::from_str(line).ok()).collect(),
        };
        Self { text, events }
    }
}

/// What was read from an agent's output.
#[derive(Debug, Default)]
pub(crate) struct Report {
    /// Without its steps and its failure.
    pub(crate) outcome: Outcome,
    pub(crate) uses: Vec<ToolUse>,
    pub(crate) state: State,
}

/// Where an agent's output leaves its run.
#[derive(Debug, Default)]
pub(crate) enum State {
    /// It ended well, or the format does not say.
    #[default]
    Done,
    /// The output ends early.
    Working,
    /// The output ends early, at a point where the agent waits for its model.
    AwaitingReply,
    /// It reported a failure.
    Failed(Evidence),
}

/// One tool call, in the agent's own terms.
#[derive(Debug, Default)]
pub(crate) struct ToolUse {
    pub(crate) tool: String,
    pub(crate) arguments: Value,
    pub(crate) result: String,
    pub(crate) edited: Vec<String>,
    pub(crate) tokens: u64,
    pub(crate) error: bool,
}

impl Report {
    /// The outcome, with the files that each step offered, opened or edited.
    pub(crate) fn into_outcome(self, corpus: &Corpus) -> (Outcome, State) {
        let mut outcome = self.outcome;
        outcome.steps = self.uses.iter().map(|call| call.step(corpus)).collect();
        outcome.answer = without_escapes(&outcome.answer).into_owned();
        (outcome, self.state)
    }
}

impl ToolUse {
    /// A call of a shell, or of any tool. Those named `read`, `edit` and `write` are understood.
    pub(crate) fn new(tool: &str, arguments: Value) -> Self {
        let mut call = Self { tool: tool.into(), arguments, ..Self::default() };
        if matches!(&*tool.to_lowercase(), "edit" | "multiedit" | "write") {
            call.edited.push(call.file().into());
        }
        call
    }

    fn file(&self) -> &str {
        self.arguments["file_path"].as_str().unwrap_or(text(&self.arguments["filePath"]))
    }

    fn step(&self, corpus: &Corpus) -> Step {
        let mut step = Step::default();
        (step.tool, step.tokens, step.error) = (self.tool.clone(), self.tokens, self.error);
        // An edit's arguments hold whole files, which the run's edits hold already.
        if self.edited.is_empty() {
            step.arguments = self.arguments.clone();
        }
        if self.error {
            return step;
        }
        step.edited.clone_from(&self.edited);
        let command = text(&self.arguments["command"]);
        let views = command.split([' ', '\'', '"']).any(|word| VIEWERS.contains(&word));
        let mut opened = if views { files_named(command, corpus) } else { Vec::new() };
        let mut lines = None;
        if self.tool.eq_ignore_ascii_case("read") {
            opened = files_named(self.file(), corpus);
            let first = count(&self.arguments["offset"]).max(1) as u32;
            let more = (count(&self.arguments["limit"]) as u32).checked_sub(1);
            lines = more.map(|more| (first, first.saturating_add(more)));
        }
        if opened.is_empty() && step.edited.is_empty() {
            step.offered = files_named(&without_escapes(&self.result), corpus);
            step.offered.truncate(200);
        }
        step.opened = opened.into_iter().map(|path| Opened::new(path, lines)).collect();
        step
    }
}

/// Content that is a text, or a list of blocks of text.
pub(crate) fn blocks(content: &Value) -> String {
    let parts = items(content).iter().map(|block| text(&block["text"]));
    parts.chain(content.as_str()).collect::<Vec<_>>().join("\n")
}
