//! What an agent's output says of its run, in terms that all agents share.

use std::time::{Duration, SystemTime};

use ctxlab_corpus::Corpus;
use ctxlab_io::secrets;
use ctxlab_models::wire::{count, items, text};
use ctxlab_runner::text::{files_named, tail, without_escapes};
use ctxlab_runner::{Evidence, Opened, Outcome, Step};
use serde_json::Value;

/// Shell commands that show a file's text, as opposed to naming files.
const VIEWERS: [&str; 6] = ["cat", "head", "tail", "sed", "nl", "bat"];
/// How much of the end of a command's output is kept.
const OUTPUT_BYTES: usize = 600;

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
    /// It was refused, or its tool broke. A command that ran is no error, whatever its `exit`.
    pub(crate) error: bool,
    pub(crate) exit: Option<i32>,
    pub(crate) began: Option<SystemTime>,
    pub(crate) turn: Option<u32>,
}

impl Report {
    /// Puts the calls from the agent's own records in place of those that it printed. The records
    /// lack a command during which it was killed.
    pub(crate) fn prefer(&mut self, mut recorded: Vec<ToolUse>) {
        if !recorded.is_empty() {
            self.uses.retain(|call| {
                call.arguments["command"].is_string()
                    && recorded.iter().all(|other| other.arguments != call.arguments)
            });
            recorded.sort_by_key(|call| (call.began.is_none(), call.began));
            self.uses.splice(..0, recorded);
        }
    }

    /// The outcome, with the files that each step offered, opened or edited.
    pub(crate) fn into_outcome(self, corpus: &Corpus) -> (Outcome, State) {
        let mut outcome = self.outcome;
        outcome.steps = self.uses.iter().map(|call| call.step(corpus)).collect();
        outcome.answer = without_escapes(&outcome.answer).into_owned();
        (outcome, self.state)
    }
}

impl ToolUse {
    /// A call of a shell, or of any tool. Those named `read`, `view`, `edit` and `write` are understood.
    pub(crate) fn new(tool: &str, arguments: Value) -> Self {
        let mut call = Self { tool: tool.into(), arguments, ..Self::default() };
        if matches!(&*tool.to_lowercase(), "edit" | "multiedit" | "write") {
            call.edited.push(call.file().into());
        }
        call
    }

    fn file(&self) -> &str {
        let keys = ["file_path", "filePath", "path"];
        keys.iter().find_map(|key| self.arguments[key].as_str()).unwrap_or("")
    }

    fn step(&self, corpus: &Corpus) -> Step {
        let mut step = Step::default();
        (step.tool, step.tokens, step.error) = (self.tool.clone(), self.tokens, self.error);
        (step.turn, step.exit) = (self.turn, self.exit);
        // An edit's arguments hold whole files, which the run's edits hold already.
        if self.edited.is_empty() {
            step.arguments = self.arguments.clone();
        }
        if step.command().is_some() {
            let output = without_escapes(&self.result);
            step.output = tail(secrets::remove_tokens(&output).as_bytes(), OUTPUT_BYTES);
        }
        if self.error {
            return step;
        }
        // Only a file outside the checkout, such as a scratch script, still has its whole path.
        step.edited.extend(self.edited.iter().filter(|path| !path.starts_with('/')).cloned());
        let command = text(&self.arguments["command"]);
        let views = command.split([' ', '\'', '"']).any(|word| VIEWERS.contains(&word));
        let mut opened = if views { files_named(command, corpus) } else { Vec::new() };
        let mut lines = None;
        if self.tool == "view" {
            opened = files_named(self.file(), corpus);
            let line = |at| self.arguments["view_range"][at].as_u64().map(|line| line as u32);
            lines = line(0).map(|first| (first, line(1).unwrap_or(u32::MAX)));
        } else if self.tool.eq_ignore_ascii_case("read") {
            opened = files_named(self.file(), corpus);
            let first = count(&self.arguments["offset"]).max(1) as u32;
            let more = (count(&self.arguments["limit"]) as u32).checked_sub(1);
            lines = more.map(|more| (first, first.saturating_add(more)));
        }
        if opened.is_empty() && self.edited.is_empty() {
            step.offered = files_named(&without_escapes(&self.result), corpus);
            step.offered.truncate(200);
        }
        step.opened = opened.into_iter().map(|path| Opened::new(path, lines)).collect();
        step
    }
}

/// A time in RFC 3339 form, or in milliseconds since 1970.
pub(crate) fn time(value: &Value) -> Option<SystemTime> {
    let written = || text(value).parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok();
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(value.as_u64().or_else(written)?))
}

/// An exit status, if the value is one.
pub(crate) fn status(value: &Value) -> Option<i32> {
    value.as_i64()?.try_into().ok()
}

/// The exit status that follows the last `words` in a sentence.
pub(crate) fn status_after(words: &str, sentence: &str) -> Option<i32> {
    sentence.rsplit_once(words)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Content that is a text, or a list of blocks of text.
pub(crate) fn blocks(content: &Value) -> String {
    let parts = items(content).iter().map(|block| text(&block["text"]));
    parts.chain(content.as_str()).collect::<Vec<_>>().join("\n")
}
