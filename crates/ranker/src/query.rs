//! A question, read once into the forms that the signals need.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_markdown::{Block, Markdown};

use crate::terms::{Phrases, each_word};

/// Only this much of a question is read.
pub const MAX_QUERY_BYTES: usize = 32 << 10;
const MAX_TITLE_BYTES: usize = 300;

/// How a term or word occurs in the question.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Occurrence {
    pub(crate) count: u32,
    /// In the first line.
    pub(crate) in_title: bool,
    /// Written as code: quoted in backticks, called, dotted, or cased like an identifier.
    pub(crate) as_code: bool,
    /// On a line of sentences, as opposed to a snippet or a log.
    pub(crate) in_prose: bool,
    /// How many words in, it is first used.
    first: usize,
}

impl Occurrence {
    /// Repeats count, but less and less.
    pub(crate) fn weight(self) -> f32 {
        1.0 + (self.count as f32).ln()
    }

    /// A report opens with the fault, and ends with versions and logs.
    pub(crate) fn early(self) -> f32 {
        self.weight() / (1.0 + self.first as f32 / 40.0)
    }

    pub(crate) fn title(self) -> f32 {
        f32::from(self.in_title)
    }

    pub(crate) fn code(self) -> f32 {
        self.weight() * f32::from(self.as_code)
    }

    pub(crate) fn prose(self) -> f32 {
        self.weight() * f32::from(self.in_prose)
    }

    /// Code that the writer talks about, rather than only pastes.
    pub(crate) fn inline_code(self) -> f32 {
        self.code() * f32::from(self.in_prose)
    }

    fn add(&mut self, other: Self) {
        if self.count == 0 {
            self.first = other.first;
        }
        self.count += other.count;
        self.in_title |= other.in_title;
        self.as_code |= other.as_code;
        self.in_prose |= other.in_prose;
    }
}

/// The maps are ordered so that scores are always summed in one order.
#[derive(Debug, Default)]
pub(crate) struct Query {
    pub(crate) text: String,
    pub(crate) terms: BTreeMap<String, Occurrence>,
    /// Words exactly as written.
    pub(crate) words: BTreeMap<String, Occurrence>,
    /// Hashes of each two, and each three, words in a row.
    pub(crate) pairs: BTreeSet<u64>,
    pub(crate) triples: BTreeSet<u64>,
    /// Both words of each `a.b`, `a::b` and `a#b`.
    pub(crate) qualified: BTreeSet<(String, String)>,
}

impl Query {
    pub(crate) fn new(text: &str) -> Self {
        let text = without_comments(&as_shown(text));
        let text = text[..text.floor_char_boundary(MAX_QUERY_BYTES)].trim();
        let mut query = Self { text: text.to_owned(), ..Self::default() };
        let mut phrases = Phrases::default();
        let mut seen = 0;
        for (number, (line, block)) in Markdown::parse(text).lines().enumerate() {
            let in_prose = !matches!(block, Block::Fence | Block::Code) && is_prose(line);
            let mut previous = None;
            each_word(line, |offset, word, terms| {
                let in_title = number == 0 && offset < MAX_TITLE_BYTES;
                let as_code = is_code(&line[..offset], word, &line[offset + word.len()..]);
                seen += 1;
                let usage = Occurrence { count: 1, in_title, as_code, in_prose, first: seen };
                query.words.entry(word.to_owned()).or_default().add(usage);
                for term in terms.iter() {
                    query.terms.entry(term.to_owned()).or_default().add(usage);
                }
                let [pair, triple] = phrases.push(terms);
                query.pairs.extend(pair);
                query.triples.extend(triple);
                if let Some((end, parent)) = previous.replace((offset + word.len(), word))
                    && matches!(&line[end..offset], "." | "::" | "#")
                {
                    query.qualified.insert((parent.to_owned(), word.to_owned()));
                }
            });
        }
        query
    }
}

/// The text as a reader sees it: any line ends, and no byte-order mark or terminal colours.
fn as_shown(text: &str) -> String {
    let text = ctxlab_io::with_lf(text.trim_start_matches('\u{feff}'));
    let is_parameter = |letter: char| letter.is_ascii_digit() || letter == ';';
    let mut pieces = text.split("\u{1b}[");
    let first = pieces.next();
    let rest = pieces
        .map(|piece| piece.trim_start_matches(is_parameter).strip_prefix('m').unwrap_or(piece));
    first.into_iter().chain(rest).collect()
}

/// Issue templates leave their instructions in HTML comments, which the reader never sees.
/// A question that is nothing but a comment is a search for it.
fn without_comments(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    while let Some((before, (_, after))) = rest
        .split_once("<!--")
        .and_then(|(before, inside)| Some((before, inside.split_once("-->")?)))
    {
        kept += before;
        rest = after;
    }
    kept += rest;
    if kept.trim().is_empty() { text.to_owned() } else { kept }
}

fn is_prose(line: &str) -> bool {
    let is_plain =
        |word: &&str| word.trim_end_matches([',', '.', ':', '?']).chars().all(char::is_alphabetic);
    let words = line.split_whitespace();
    2 * words.clone().filter(is_plain).count() > words.count()
}

fn is_code(before: &str, word: &str, after: &str) -> bool {
    let joins = |text: Option<&str>| text.is_some_and(|text| text.starts_with(char::is_alphabetic));
    word.contains('_')
        || word.chars().skip(1).any(char::is_uppercase)
        || before.ends_with(['`', '.', '@'])
        || before.ends_with("::")
        || after.starts_with(['`', '('])
        || joins(after.strip_prefix('.'))
        || joins(after.strip_prefix("::"))
}
