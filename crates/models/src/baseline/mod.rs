//! The `baseline` agent: a simple, deterministic searcher in place of a model.
//!
//! It sees only what a model would: the question, the packet, and the text of tool results. It
//! takes four turns: look around, search, read, answer. Files are ranked by how well searches
//! match them, plus how strongly the packet points at them, whatever kind of packet it is.

mod mentions;
mod notes;
mod terms;

use ctxlab_runner::{Message, Role, ToolCall, ToolDefinition, text};
use serde_json::json;

use self::mentions::{Mention, mentions, path_words, recommendations};
use self::notes::Notes;
use self::terms::{Term, rarity, terms, words};

const SEARCHES: usize = 6;
/// Of those searches, how many may be for names that only the packet gives.
const HINTS: usize = 2;
/// In bytes: a paragraph.
const SHORT_PACKET: usize = 600;
const NAME_SEARCHES: usize = 2;
const QUERY_TOOLS: usize = 2;
const READS: usize = 4;
const LINES_READ: usize = 60;

/// Why a call was made.
enum Purpose {
    Root,
    Query,
    Search(usize),
    Names,
    Read(String),
}

#[derive(Clone, Copy)]
enum Stage {
    Look,
    Search,
    Read,
    Answer,
}

pub(crate) struct Baseline {
    question: String,
    remarks: String,
    terms: Vec<Term>,
    /// The texts that point at files: the question, the packet, and other tools' results.
    advice: Vec<Vec<Mention>>,
    tools: Vec<String>,
    /// Other tools that take a query, each with its argument's name.
    query_tools: Vec<(String, &'static str)>,
    stage: Stage,
    pending: Vec<Purpose>,
    notes: Notes,
    /// The folder of the one repository that the question names, with its slash; or empty.
    scope: String,
    /// The question asks which of several repositories do something.
    across: bool,
}

impl Baseline {
    pub(crate) fn new(question: &str, packet: &str, tools: &[&ToolDefinition]) -> Self {
        let mut terms = terms(question);
        let remarks = remarks(packet, &terms);
        let hints = hints(&remarks, &terms);
        terms.retain(|term| hints.iter().all(|hint| hint.text != term.text));
        let place = terms.iter().take_while(|term| term.is_code).count().min(SEARCHES - HINTS);
        terms.splice(place..place, hints);
        let query_tools = tools.iter().filter_map(|t| Some((t.name.clone(), query_argument(t)?)));
        let plain_tools = tools.iter().filter(|tool| query_argument(tool).is_none());
        Self {
            question: question.to_owned(),
            terms,
            advice: vec![mentions(question), mentions(packet)],
            tools: plain_tools.map(|tool| tool.name.clone()).collect(),
            query_tools: query_tools.take(QUERY_TOOLS).collect(),
            stage: Stage::Look,
            pending: Vec::new(),
            notes: Notes::new(question, &remarks),
            remarks,
            scope: String::new(),
            across: false,
        }
    }

    /// The next message: calls, or the answer once the work is done or this is the `last` turn.
    pub(crate) fn reply(&mut self, conversation: &[Message], last: bool) -> Message {
        let results = conversation.iter().rev().filter(|message| message.role == Role::Tool);
        let pending = std::mem::take(&mut self.pending);
        let mut results: Vec<_> = pending.into_iter().rev().zip(results).collect();
        while let Some((purpose, result)) = results.pop() {
            self.learn(purpose, &result.content);
        }
        loop {
            let (planned, next) = match self.stage {
                Stage::Look => (self.look(), Stage::Search),
                Stage::Search => (self.search(), Stage::Read),
                Stage::Read => (self.read(), Stage::Answer),
                Stage::Answer => return Message::new(Role::Assistant, self.answer()),
            };
            self.stage = next;
            let possible = planned.into_iter().filter(|(purpose, call)| {
                matches!(purpose, Purpose::Query) || self.tools.contains(&call.name)
            });
            let (pending, calls): (Vec<_>, Vec<_>) = possible.unzip();
            if !calls.is_empty() && !last {
                self.pending = pending;
                return Message { calls, ..Message::new(Role::Assistant, "") };
            }
        }
    }

    fn look(&self) -> Vec<(Purpose, ToolCall)> {
        let query = text::prefix(&self.question, 2000);
        let queries = self.query_tools.iter().map(|&(ref tool, argument)| {
            (Purpose::Query, ToolCall::new(tool, json!({ argument: query })))
        });
        queries.chain([(Purpose::Root, ToolCall::new("list", json!({})))]).collect()
    }

    fn search(&self) -> Vec<(Purpose, ToolCall)> {
        let contents = self.terms.iter().enumerate().take(SEARCHES).map(|(position, term)| {
            let arguments = json!({ "pattern": term.pattern(), "path": self.scope });
            (Purpose::Search(position), ToolCall::new("search", arguments))
        });
        let names = self.terms.iter().filter(|term| !self.across && !term.text.contains(' '));
        let names = names.take(NAME_SEARCHES).map(|term| {
            let glob = format!("{}**/*{}*.*", self.scope, term.text);
            (Purpose::Names, ToolCall::new("list", json!({ "path": glob })))
        });
        contents.chain(names).collect()
    }

    /// Weighs the advice, now that searches have shown which words are rare, and opens the best.
    fn read(&mut self) -> Vec<(Purpose, ToolCall)> {
        for advice in &self.advice {
            let in_scope = |m: &&Mention| m.path.starts_with(&self.scope) || !m.path.contains('/');
            let advice: Vec<&Mention> = advice.iter().filter(in_scope).collect();
            for (path, strength) in recommendations(&advice, &self.terms) {
                if strength > 0.05 {
                    self.notes.recommend(path, strength);
                }
            }
        }
        let mut ranking = self.notes.ranking(&self.terms);
        // A bare name that no listing showed is as likely to be `os.path` as a file.
        ranking.retain(|(_, path, note)| note.exists || path.contains('/'));
        let open = ranking.into_iter().take(READS).map(|(_, path, note)| {
            let line = note.best_lines(&self.terms).first().map_or(1, |line| line.1);
            let start = line.saturating_sub(LINES_READ / 4).max(1);
            let arguments = json!({ "path": path, "start": start, "end": start + LINES_READ - 1 });
            (Purpose::Read(path.to_owned()), ToolCall::new("read", arguments))
        });
        open.collect()
    }

    fn answer(&self) -> String {
        if self.across {
            self.notes.answer_across(&self.terms)
        } else {
            self.notes.answer(&self.terms, !self.tools.iter().any(|tool| tool == "read"))
        }
    }

    fn learn(&mut self, purpose: Purpose, result: &str) {
        if result.starts_with("error: ") {
            return;
        }
        let (head, body) = result.split_once('\n').unwrap_or((result, ""));
        let lines = body.lines().filter(|line| !line.starts_with("[cut: "));
        match purpose {
            Purpose::Root if head.ends_with("repositories:") => {
                let repos = lines.filter_map(|line| line.split_once("/ ("));
                self.orient(&repos.map(|(name, _)| name).collect::<Vec<_>>());
            }
            Purpose::Root | Purpose::Names => {
                for path in lines.filter(|line| !line.ends_with(" files)")) {
                    self.notes.seen(path);
                }
            }
            Purpose::Query => self.advice.push(mentions(result)),
            Purpose::Read(path) => self.notes.seen(&path).lines.extend(lines.filter_map(numbered)),
            Purpose::Search(term) => {
                if let Some((having, all)) = part_of(head) {
                    self.terms[term].rarity = if having == 0 { 0.0 } else { rarity(having, all) };
                }
                let mut path = "";
                for line in lines {
                    if let Some(quoted) = line.strip_prefix("  ") {
                        self.notes.seen(path).lines.extend(numbered(quoted));
                    } else if let Some((name, counts)) = line.rsplit_once(" (") {
                        path = name;
                        let count = part_of(counts).map_or(1.0, |(_, all)| all as f64);
                        self.notes.seen(path).hits.insert(term, count / (count + 1.5));
                    }
                }
            }
        }
    }

    /// Decides, among several repositories, whether the question is about all or one.
    fn orient(&mut self, repos: &[&str]) {
        const PLURALS: [&str; 6] =
            ["repositories", "repos", "crates", "projects", "packages", "libraries"];
        let lower = self.question.to_lowercase();
        let named_in = |text: &str| {
            let is_named = |repo: &&str| path_words(text).any(|w| w.eq_ignore_ascii_case(repo));
            Some(repos.iter().copied().filter(is_named).collect::<Vec<_>>())
                .filter(|all| !all.is_empty())
        };
        let named = named_in(&lower).or_else(|| named_in(&self.remarks)).unwrap_or_default();
        self.across = words(&lower).any(|word| PLURALS.contains(&word))
            || lower.contains("each repo")
            || lower.contains("every repo");
        if let ([repo], false) = (&named[..], self.across) {
            self.scope = format!("{repo}/");
            self.terms.retain(|term| !repo.to_lowercase().starts_with(&term.text));
        }
    }
}

/// Reads `12: text`.
fn numbered(line: &str) -> Option<(usize, String)> {
    let (number, text) = line.split_once(": ")?;
    Some((number.parse().ok()?, text.to_owned()))
}

/// Reads `3 of 40 things`.
fn part_of(text: &str) -> Option<(usize, usize)> {
    let mut numbers = text.split(' ').filter_map(|word| word.parse().ok());
    numbers.next().zip(numbers.next())
}

/// The part of a packet that is read as advice on this question: all of a short packet, and of a
/// long one the sentences that share several words with the question.
fn remarks(packet: &str, asked: &[Term]) -> String {
    if packet.len() <= SHORT_PACKET {
        return packet.to_owned();
    }
    let is_apt = |line: &&str| {
        let lower = line.to_lowercase();
        asked.iter().filter(|term| lower.contains(&term.text)).count() >= 3
    };
    packet
        .lines()
        .filter(|line| line.contains('`'))
        .filter(is_apt)
        .take(3)
        .collect::<Vec<_>>()
        .join("\n")
}

/// The first names in `remarks` that the question lacks. Paths are weighed elsewhere.
fn hints(remarks: &str, asked: &[Term]) -> Vec<Term> {
    let prose =
        remarks.split_whitespace().filter(|word| !word.contains('/') && mentions(word).is_empty());
    let named = terms(&prose.collect::<Vec<_>>().join(" ")).into_iter().filter(|term| term.is_code);
    let new =
        named.filter(|term| !asked.iter().any(|known| known.is_code && known.text == term.text));
    new.take(HINTS).map(|term| Term { stress: 1.5, ..term }).collect()
}

/// The argument of a tool that needs a query in words and nothing else.
fn query_argument(tool: &ToolDefinition) -> Option<&'static str> {
    let required = tool.parameters["required"].as_array().map_or(&[][..], Vec::as_slice);
    ["query", "question", "q"].into_iter().find(|name| {
        let is_text = tool.parameters["properties"][name]["type"] == "string";
        is_text && required.iter().all(|needed| needed == name)
    })
}
