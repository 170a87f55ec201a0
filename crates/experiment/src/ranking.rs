//! Where the ranker meets the other stages: a map for the packer, and a tool for the runner.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::Instant;

use ctxlab_corpus::Corpus;
use ctxlab_packer::MapEntry;
use ctxlab_ranker::{Cache, Hit, Index, Ranking, Reranked, Reranker, Signals};
use ctxlab_runner::{Model, Prompt, Tool, ToolDefinition, ToolError, ToolOutput, Usage, Workspace};
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{Error, Result};

/// Opens an index through the user's cache. Open a repository's commits in order: each then
/// shares nearly everything with the one before.
pub(crate) fn open(corpus: &Corpus) -> Result<Index> {
    static CACHE: LazyLock<Cache> = LazyLock::new(Cache::user);
    Ok(Index::open(corpus, &CACHE)?)
}

/// As [`open`], but keeps the last few, for the arms and tasks that use one corpus.
fn shared(corpus: &Corpus) -> Result<Arc<Index>> {
    const KEPT: usize = 4;
    static RECENT: Mutex<Vec<(String, Arc<Index>)>> = Mutex::new(Vec::new());
    let recent = || ctxlab_io::lock(&RECENT);
    // Two commits can have the same files and different histories.
    let pins: Vec<_> = corpus.repos().iter().map(|repo| (repo.name(), repo.commit())).collect();
    let key = format!("{} {pins:?}", corpus.hash());
    if let Some((_, index)) = recent().iter().find(|(known, _)| *known == key) {
        return Ok(index.clone());
    }
    let index = Arc::new(open(corpus)?);
    let mut recent = recent();
    recent.truncate(KEPT - 1);
    recent.insert(0, (key, index.clone()));
    Ok(index)
}

/// The ranker's map of `corpus` for `query`, in the form that the packer takes. Files that cannot
/// fit in `budget` may be listed without their signatures.
pub fn map_entries(
    corpus: &Corpus,
    query: Option<&str>,
    budget: Option<usize>,
) -> Result<Vec<MapEntry>> {
    // A line takes at least one unit of any budget.
    ranked_entries(
        corpus,
        query.unwrap_or_default(),
        &Signals::default(),
        budget.unwrap_or(usize::MAX),
    )
}

/// Every file in map order, with the signature lines that stand for it.
///
/// Every repository gets a turn, and the leading files get the most lines. The map can therefore be
/// cut anywhere and still cover all repositories.
pub(crate) fn ranked_entries(
    corpus: &Corpus,
    query: &str,
    signals: &Signals,
    lines: usize,
) -> Result<Vec<MapEntry>> {
    Ok(entries(&shared(corpus)?.rank(query, signals)?, lines))
}

/// The same after `model` has ordered the leading files, in a request of at most `budget` tokens.
pub(crate) fn reranked_entries(
    corpus: &Corpus,
    query: &str,
    signals: &Signals,
    model: &Model,
    budget: usize,
) -> Result<(Vec<MapEntry>, Rerank)> {
    let index = shared(corpus)?;
    let mut ranking = index.rank(query, signals)?;
    let outcome = Rerank::run(&mut ranking, model, budget)?;
    Ok((entries(&ranking, usize::MAX), outcome))
}

fn entries(ranking: &Ranking<'_>, lines: usize) -> Vec<MapEntry> {
    ranking.map(lines).into_iter().map(|(path, lines)| MapEntry::new(path, lines)).collect()
}

/// What it cost to have a model rerank, and whether that worked.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Rerank {
    /// The tokens of the request and its reply.
    pub tokens: Usage,
    /// Why the ranker's own order was kept.
    pub warning: Option<String>,
    /// The model should have replied, and did not.
    #[serde(skip)]
    pub(crate) unanswered: bool,
    #[serde(skip)]
    pub(crate) seconds: f64,
}

impl Rerank {
    /// The default size of a request, in tokens. With its reply, it fits a window of 4,096.
    pub const BUDGET: usize = 3000;

    /// Has `model` order the leading files of `ranking`, in one request of `budget` tokens.
    ///
    /// A request that fails keeps the order, with a warning. A model that cannot be used at all
    /// is an error.
    pub fn run(ranking: &mut Ranking<'_>, model: &Model, budget: usize) -> Result<Self> {
        let window = model.window().map_or(usize::MAX, |window| window as usize / 4 * 3);
        let mut asker = Asker { model, spent: Self::default() };
        let outcome = ranking.rerank(&mut asker, budget.min(window))?;
        let mut spent = asker.spent;
        spent.unanswered = spent.warning.is_some() || outcome == Reranked::BudgetTooSmall;
        spent.warning = spent.warning.or_else(|| outcome.warning());
        Ok(spent)
    }
}

struct Asker<'a> {
    model: &'a Model,
    spent: Rerank,
}

impl Reranker for Asker<'_> {
    type Error = Error;

    fn reply(&mut self, prompt: &str, paths: &[&str]) -> Result<String> {
        let files = json!({"type": "array", "items": {"type": "string", "enum": paths}, "minItems": 1, "maxItems": 5});
        let schema = json!({"type": "object", "properties": {"files": files}, "required": ["files"], "additionalProperties": false});
        let started = Instant::now();
        let completion = self.model.complete(&Prompt::new(prompt).schema(schema));
        self.spent.seconds += started.elapsed().as_secs_f64();
        match completion {
            Ok(completion) => {
                self.spent.tokens += completion.usage;
                Ok(completion.text)
            }
            Err(ctxlab_runner::Error::Completion(failure)) => {
                // A provider charges for reading a prompt whose reply it then withholds.
                if failure.kind == ctxlab_runner::FailureKind::Filtered {
                    self.spent.tokens.input += self.count(prompt) as u64;
                    self.spent.tokens.estimated = true;
                }
                self.spent.warning = Some(format!(
                    "the request to rerank failed, so the ranker's own order is kept: {failure}"
                ));
                Ok(String::new())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Code takes more tokens than prose, and the model's own tokenizer is not known.
    fn count(&self, text: &str) -> usize {
        text.len().div_ceil(3)
    }
}

/// The `search_index` tool: the ranker, asked in the model's own words.
pub(crate) struct SearchIndex {
    definition: ToolDefinition,
    signals: Signals,
    /// What is indexed. A planted fault and a run's edits are not in it, as with a real index.
    corpus: Corpus,
    /// Held while an index opens, so that runs which start together open it once.
    opening: Mutex<()>,
}

impl SearchIndex {
    const RESULTS: usize = 10;

    pub(crate) fn new(corpus: Corpus, signals: &Signals) -> Self {
        let description = "Rank the files for a question, identifiers or an error message. \
            Gives the best files, with the line numbers of their most relevant definitions.";
        let definition =
            ToolDefinition::query("search_index", description).with_version(signals.fingerprint());
        Self { definition, signals: signals.clone(), corpus, opening: Mutex::new(()) }
    }

    fn index(&self) -> Result<Arc<Index>, ToolError> {
        let _turn = self.opening.lock();
        let index = shared(&self.corpus).map_err(broken)?;
        index.prepare(&self.signals).map_err(broken)?;
        Ok(index)
    }
}

fn broken(error: impl Into<Error>) -> ToolError {
    ToolError::Broken(error.into().to_string())
}

impl Tool for SearchIndex {
    fn definition(&self) -> &ToolDefinition {
        &self.definition
    }

    fn call(&self, arguments: &Value, _: &mut Workspace) -> Result<ToolOutput, ToolError> {
        let query = (arguments["query"]
            .as_str()
            .filter(|query| query.contains(char::is_alphanumeric)))
        .ok_or_else(|| ToolError::Usage("give `query`, the words to search for".to_owned()))?;
        let index = self.index()?;
        let ranking = index.rank(query, &self.signals).map_err(broken)?;
        let shown = ranking.hits().take(Self::RESULTS).take_while(|hit| hit.is_match());
        Ok(ToolOutput::new(ranking.listing(Self::RESULTS)).offering(shown.map(Hit::path)))
    }

    /// Checks that the tool finds a file by its own name. Every signal except history is switched
    /// on for this check, because an arm may have switched off the ones that would find the file.
    fn probe(&self, corpus: &Corpus) -> Result<(), ToolError> {
        let index = self.index()?;
        let has_word = |path: &str| {
            path.as_bytes().windows(2).any(|pair| pair.iter().all(u8::is_ascii_alphabetic))
        };
        let Some(file) = corpus.files().iter().find(|file| has_word(file.repo_path())) else {
            return Ok(());
        };
        let signals = Signals::default().without("history").map_err(broken)?;
        let ranking = index.rank(file.repo_path(), &signals).map_err(broken)?;
        if ranking.hits().any(|hit| hit.is_match() && hit.path() == file.path()) {
            Ok(())
        } else {
            Err(ToolError::Broken(format!("the index does not find `{}` by its name", file.path())))
        }
    }
}
