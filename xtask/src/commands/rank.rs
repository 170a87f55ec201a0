//! `rank`: a repository's files in order for a question.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Read as _;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use ctxlab_corpus::{Corpus, CorpusBuilder};
use ctxlab_experiment::Rerank;
use ctxlab_ranker::{Coverage, Hit, MAX_QUERY_BYTES, Role, Signals};
use ctxlab_runner::{Model, ModelSpec, Usage};
use serde::Serialize;

use crate::error::hinted;
use crate::output::{self, Output, Status};
use crate::source;

const MAX_QUERY_FILE_BYTES: u64 = 64 << 20;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A folder, git repository or URL, as for `pack`; several are ranked together
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// Rank this commit instead of the files as they are
    #[arg(long)]
    rev: Option<String>,
    /// The question; without one, files are ranked by how central they are
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    query: Option<String>,
    /// Read the question from a file, or from stdin with `-`
    #[arg(long, value_name = "F", conflicts_with = "query")]
    query_file: Option<PathBuf>,
    /// How many files to show
    #[arg(long, value_name = "K", default_value = "20")]
    top: NonZeroUsize,
    /// Rank only the files that match a glob
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// Leave out the files that match a glob
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    #[command(flatten)]
    switches: Switches,
    /// Show each signal's share of each score
    #[arg(long)]
    explain: bool,
}

#[derive(Debug, clap::Args)]
pub(super) struct Switches {
    /// Switch signals off: content, definition, phrases, symbols, path, mentions, graph, role, history
    #[arg(long, value_name = "SIGNAL", value_delimiter = ',')]
    without: Vec<String>,
    /// Have this model order the ten best files, in one request for each question
    #[arg(long, value_name = "MODEL")]
    rerank: Option<String>,
    /// The most tokens in a request to rerank
    #[arg(long, value_name = "N", requires = "rerank", default_value_t = Rerank::BUDGET)]
    pub(super) rerank_budget: usize,
    /// The server of the model that reranks
    #[arg(long, value_name = "URL", requires = "rerank")]
    endpoint: Option<String>,
}

impl Switches {
    pub(super) fn model(&self) -> anyhow::Result<Option<Model>> {
        let Some(name) = &self.rerank else { return Ok(None) };
        let mut spec = ModelSpec::named(name);
        spec.endpoints.extend(self.endpoint.clone());
        Ok(Some(ctxlab_agents::builder(&spec, ".".as_ref())?.connect()?))
    }

    pub(super) fn signals(&self) -> anyhow::Result<Signals> {
        let mut names = self.without.iter().map(String::as_str);
        Ok(names.try_fold(Signals::default(), Signals::without)?)
    }
}

#[derive(Serialize)]
struct Document<'a> {
    files: Vec<Ranked<'a>>,
    /// How many files anything in the question matched.
    matched: usize,
    coverage: Coverage,
    /// How many files were not in the cache.
    parsed: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    rerank: Option<Rerank>,
}

#[derive(Serialize)]
struct Ranked<'a> {
    path: &'a str,
    score: f32,
    role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    signals: Option<BTreeMap<&'static str, f32>>,
    definitions: Vec<&'a ctxlab_syntax::Definition>,
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let signals = args.switches.signals()?;
    let query = query(args)?;
    let model = args.switches.model()?;
    anyhow::ensure!(
        model.is_none() || !query.trim().is_empty(),
        hinted("--rerank needs a question", "add --query or --query-file")
    );
    let corpus = corpus(args)?;
    let index = ctxlab_ranker::Index::open(&corpus, &ctxlab_ranker::Cache::user())?;
    let mut ranking = index.rank(&query, &signals)?;
    let rerank = model.map(|model| Rerank::run(&mut ranking, &model, args.switches.rerank_budget));
    let hits: Vec<Hit<'_>> = ranking.hits().take(args.top.get()).collect();
    let files = hits.iter().map(|&hit| Ranked {
        path: hit.path(),
        score: hit.score(),
        role: hit.role(),
        signals: args.explain.then(|| hit.shares().into_iter().collect()),
        definitions: hit.definitions(3),
    });
    let document = Document {
        files: files.collect(),
        matched: ranking.hits().filter(|hit| hit.is_match()).count(),
        coverage: index.coverage(),
        parsed: index.parsed_files(),
        rerank: rerank.transpose()?,
    };
    output.result(&document, || text(&hits, args.explain))?;
    let Coverage { files, with_grammar, with_symbols, definitions, .. } = document.coverage;
    if document.matched == 0 {
        output::note("warning: nothing in the question matches any file");
    }
    if let Some(Rerank { tokens: Usage { input, output, .. }, warning, .. }) = &document.rerank {
        output::warn(warning);
        output::note(format_args!("reranking took {input} input and {output} output tokens"));
    }
    if !output.is_json() {
        output::note(format_args!(
            "{} of {files} files; {definitions} symbols in {with_symbols} of the {with_grammar} that have a grammar",
            hits.len()
        ));
    }
    Ok(Status::Done)
}

fn query(args: &Args) -> anyhow::Result<String> {
    let query = match (&args.query, &args.query_file) {
        (Some(query), _) => query.clone(),
        (_, Some(path)) if path == Path::new("-") => {
            let mut bytes = Vec::new();
            std::io::stdin()
                .take(MAX_QUERY_FILE_BYTES)
                .read_to_end(&mut bytes)
                .context("cannot read stdin")?;
            ctxlab_io::decode(&bytes).context("stdin is not text")?.text.into_owned()
        }
        (_, Some(path)) => ctxlab_io::read_text(path, MAX_QUERY_FILE_BYTES)?,
        (None, None) => return Ok(String::new()),
    };
    if !query.contains(char::is_alphanumeric) {
        output::warn(["the question has no words, so files are ranked by how central they are"]);
    } else if query.len() > MAX_QUERY_BYTES {
        output::warn([format!("only the first {MAX_QUERY_BYTES} bytes of the question are used")]);
    }
    Ok(query)
}

fn corpus(args: &Args) -> anyhow::Result<Corpus> {
    let builder = source::builder(&args.paths, args.rev.as_deref(), &args.include, &args.exclude)?;
    let builder = builder.cache(source::hash_cache());
    // A question saved inside the folder would be its own best match.
    let corpus = args.query_file.iter().fold(builder, CorpusBuilder::output).open()?;
    output::warn(corpus.unmatched_globs());
    anyhow::ensure!(
        !corpus.files().is_empty(),
        hinted(
            format!("{}: no text files to rank", args.paths.join(", ")),
            "check the path, and any --include or --exclude"
        )
    );
    Ok(corpus)
}

fn text(hits: &[Hit<'_>], explain: bool) -> String {
    let mut text = String::new();
    for &hit in hits {
        let _ = writeln!(text, "{:>7.2}  {}", hit.score(), hit.path());
        if explain {
            let shares = hit.shares().into_iter().filter(|(_, share)| share.abs() >= 0.005);
            let shares: Vec<String> =
                shares.map(|(signal, share)| format!("{signal} {share:+.2}")).collect();
            let _ = writeln!(text, "           {}", shares.join(", "));
        }
        for line in hit.signature_lines(3, true) {
            let _ = writeln!(text, "           {}", line.replace(char::is_control, " "));
        }
    }
    text
}
