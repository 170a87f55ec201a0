//! The second stage: a model reads the question and the leading files' best definitions, and puts
//! those files in a better order.
//!
//! One request holds every file, as in Sun et al., "Is `ChatGPT` Good at Search?" (2023). Our change:
//! the model answers with paths, which a stray number in a bad reply cannot pass for.

use std::fmt::Write as _;

use ctxlab_corpus::File;

use crate::error::Result;
use crate::query::Query;
use crate::ranking::{Hit, Ranking};

/// How many of the leading files the model sees.
const CANDIDATES: usize = 10;
const SIGNATURES: usize = 6;
const MAX_LINE_BYTES: usize = 200;

const TASK: &str = "Which of the files below must change to resolve this issue?";
const FORM: &str = "Reply with only JSON, {\"files\": [\"path\", ...]}: up to five of the paths \
    above, the most likely first.";

/// A model that answers one request.
pub trait Reranker {
    /// What stops the work, such as a server that cannot be reached.
    type Error: From<crate::Error>;

    /// The model's reply to `prompt`, which asks for `{"files": […]}` with some of `paths`.
    fn reply(&mut self, prompt: &str, paths: &[&str]) -> Result<String, Self::Error>;

    /// The size of `text` in tokens. The default is one token for every four bytes.
    fn count(&self, text: &str) -> usize {
        text.len().div_ceil(4)
    }
}

/// What came of [`Ranking::rerank`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reranked {
    /// The files that the model named now lead, in its order.
    Reordered,
    /// Fewer than two files match the question, so the model was not asked.
    NothingToOrder,
    /// The budget cannot hold the paths and the start of the question, so the model was not asked.
    BudgetTooSmall,
    /// The reply, of which this is the start, named none of the files.
    BadReply(String),
}

impl Reranked {
    /// Why the order was kept, when the user should hear of it.
    pub fn warning(&self) -> Option<String> {
        let cause = match self {
            Self::Reordered | Self::NothingToOrder => return None,
            Self::BudgetTooSmall => "the budget is too small for a request to rerank".to_owned(),
            Self::BadReply(start) => {
                format!("the model's reply names none of the files: {start:?}")
            }
        };
        Some(format!("{cause}; the ranker's own order is kept"))
    }
}

impl Ranking<'_> {
    /// Has a model order the ten leading files, in one request of at most `budget` tokens.
    ///
    /// The files that it names come first, and the others keep their order. Scores do not change.
    pub fn rerank<R: Reranker>(
        &mut self,
        model: &mut R,
        budget: usize,
    ) -> Result<Reranked, R::Error> {
        let matches = self.hits().take_while(|hit| hit.is_match());
        let leaders: Vec<Hit<'_>> = matches.take(CANDIDATES).collect();
        if leaders.len() < 2 || self.query.words.is_empty() {
            return Ok(Reranked::NothingToOrder);
        }
        let Some(prompt) = prompt(&self.query, &leaders, budget, &|text| model.count(text))? else {
            return Ok(Reranked::BudgetTooSmall);
        };
        let paths: Vec<&str> = leaders.iter().map(|hit| hit.path()).collect();
        let reply = model.reply(&prompt, &paths)?;
        // Some encoders of JSON escape slashes.
        let list = list_in(&reply).unwrap_or_else(|| reply.clone()).replace("\\/", "/");
        let place = |file: &File| paths.iter().position(|path| *path == file.path());
        let chosen: Vec<_> =
            self.index.corpus.named_in(&list).into_iter().filter_map(place).collect();
        if chosen.is_empty() {
            return Ok(Reranked::BadReply(reply.trim().chars().take(80).collect()));
        }
        self.promote(&chosen);
        Ok(Reranked::Reordered)
    }
}

/// The question gets up to a third of what the paths leave, and the files share the rest.
fn prompt(
    query: &Query,
    leaders: &[Hit<'_>],
    budget: usize,
    count: &dyn Fn(&str) -> usize,
) -> Result<Option<String>> {
    let heading = |hit: &Hit<'_>| format!("\nFile: {}\n", hit.path());
    let frame = |question: &str, files: &str| {
        format!("{TASK}\n\n<issue>\n{question}\n</issue>\n{files}\n{FORM}")
    };
    let headings: String = leaders.iter().map(heading).collect();
    let room = budget.saturating_sub(count(&frame("", &headings)));
    let question = start_of(&query.text, room / 3, count);
    if question.is_empty() {
        return Ok(None);
    }
    let mut room = room - count(question);
    let mut files = String::new();
    for (place, hit) in leaders.iter().enumerate() {
        let excerpt = excerpt(*hit)?;
        let start = start_of(&excerpt, room / (leaders.len() - place), count);
        let lines = start.trim_end_matches(|letter| letter != '\n');
        room = room.saturating_sub(count(lines));
        files += &heading(hit);
        files += lines;
    }
    Ok(Some(frame(question, &files)))
}

/// A file's best signatures, then the text of the passage that matches best.
fn excerpt(hit: Hit<'_>) -> Result<String> {
    let signatures = hit.signature_lines(SIGNATURES, false);
    let passage = hit.best_passage()?;
    let divider = (!signatures.is_empty() && !passage.is_empty()).then_some("...");
    let lines = signatures.iter().map(String::as_str).chain(divider).chain(passage.lines());
    let mut text = String::new();
    for line in lines.filter(|line| !line.trim().is_empty()) {
        let _ = writeln!(text, "  {}", line[..line.floor_char_boundary(MAX_LINE_BYTES)].trim_end());
    }
    Ok(text)
}

/// The longest start of `text` that has at most `tokens`.
fn start_of<'a>(text: &'a str, tokens: usize, count: &dyn Fn(&str) -> usize) -> &'a str {
    let ends: Vec<usize> = text.char_indices().map(|(at, letter)| at + letter.len_utf8()).collect();
    let fitting = ends.partition_point(|&end| count(&text[..end]) <= tokens);
    &text[..ends[..fitting].last().copied().unwrap_or(0)]
}

/// The last list of `files` in `reply`, with a path on each line, or as it came if it is not whole.
/// The words around such a list often name files only to rule them out.
fn list_in(reply: &str) -> Option<String> {
    const KEY: &str = "\"files\"";
    let value = |(at, _)| reply[at + KEY.len()..].trim_start().strip_prefix(':');
    let rest = reply.rmatch_indices(KEY).find_map(value)?;
    let list = serde_json::Deserializer::from_str(rest).into_iter::<Vec<String>>().next()?;
    Some(list.map_or_else(|_| rest.to_owned(), |paths| paths.join("\n")))
}
