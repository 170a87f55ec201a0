//! What `gate` and `compare` share: their flags, and the way from files to a printed verdict.

use std::path::{Path, PathBuf};

use ctxlab_report::Explained;
use ctxlab_scores::Reader;
use ctxlab_stats::{Gradings, Rule, Table, Verdict};
use serde::Serialize;

use crate::error::hinted;
use crate::output::{Output, Status, note};
use crate::summary;
use crate::verdict::Required;

/// Converts a default bar to the table's own units. Otherwise a gain of one point on a scale of 100
/// would clear a bar of 0.1.
pub(crate) fn share_of_scale(share: f64, table: &Table) -> f64 {
    let [low, high] = table.scale();
    (share * (high - low) * 1e6).round() / 1e6
}

/// Reads `LO,HI`.
pub(crate) fn range(text: &str) -> Result<[f64; 2], String> {
    let ends = text
        .split_once(',')
        .and_then(|(low, high)| Some([low.trim().parse::<f64>().ok()?, high.trim().parse().ok()?]));
    ends.filter(|[low, high]| low <= high && (high - low).is_finite())
        .ok_or_else(|| "give two numbers, the lower first, such as 0.1,0.2".to_owned())
}

/// The names that a CSV table gives to its columns.
#[derive(Debug, clap::Args)]
pub(crate) struct Columns {
    /// Read a CSV table's column NAME as ROLE, as in arm=scenario; may be repeated
    #[arg(long, value_name = "ROLE=NAME", value_parser = assignment)]
    column: Vec<(String, String)>,
    /// Read only a CSV table's rows that have VALUE in the column NAME; may be repeated
    #[arg(long = "where", value_name = "NAME=VALUE", value_parser = assignment)]
    only: Vec<(String, String)>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (role, name) = text.split_once('=').ok_or("join two words with `=`, as in arm=scenario")?;
    Ok((role.trim().to_owned(), name.trim().to_owned()))
}

impl Columns {
    pub(crate) fn reader(&self) -> Reader {
        let reader = self
            .column
            .iter()
            .fold(Reader::new(), |reader, (role, name)| reader.column(role, name));
        self.only.iter().fold(reader, |reader, (name, value)| reader.only(name, value))
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct TableArgs {
    /// A CSV file with a row per run: `task_id`, `arm`, a score, and optionally `replicate`,
    /// `tokens`, `cost`, `seconds`, `retried`, `repo`, `task_class` and `pooled`
    ///
    /// Or the results of another harness, as many as there are: Inspect logs (`.eval`, `.json`, or
    /// folders of them), promptfoo's JSON or Harbor job folders. Arms are named after the model,
    /// the provider or the file; `NAME=PATH` names one yourself
    #[arg(value_name = "RESULTS", required = true)]
    paths: Vec<PathBuf>,
    /// The column, scorer, metric or reward to judge; an empty or NA cell is a failed run
    /// [default: score, or the only one that Inspect or Harbor has]
    #[arg(long, value_name = "COL")]
    score: Option<String>,
    #[command(flatten)]
    names: Columns,
    /// Take equal ids for the same task, even where the files word it differently
    #[arg(long)]
    pair_by_id: bool,
    /// Columns with other gradings of the same runs: shows how far they agree
    #[arg(long, value_name = "COL,..", value_delimiter = ',')]
    other_scores: Vec<String>,
    /// The lowest and highest score possible [default: 0,1 if half the scores lie there]
    #[arg(long, value_name = "LO,HI", value_parser = range, allow_hyphen_values = true)]
    scale: Option<[f64; 2]>,
    /// The arms under test [default: all others]
    #[arg(long, value_name = "ARM,..", value_delimiter = ',')]
    candidates: Vec<String>,
    /// A gain in this range is too close to call
    #[arg(long, value_name = "LO,HI", value_parser = range, allow_hyphen_values = true)]
    band: Option<[f64; 2]>,
    /// The default that the band is measured against [default: the hardest to beat]
    #[arg(long, value_name = "ARM", requires = "band")]
    band_against: Option<String>,
    /// The most tokens allowed, as a multiple of the cheaper default's
    #[arg(long, value_name = "X", default_value_t = Rule::default().cost_limit)]
    cost_limit: f64,
    /// A larger share of failed runs makes the verdict invalid
    #[arg(long, value_name = "SHARE", default_value_t = Rule::default().failure_limit)]
    failure_limit: f64,
    /// The confidence of intervals
    #[arg(long, value_name = "SHARE", default_value_t = Rule::default().confidence)]
    confidence: f64,
    /// Two arms that got the same treatment, to measure noise
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    aa_pair: Vec<String>,
    /// The task counts at which this study was judged before more tasks were added
    #[arg(long, value_name = "N,..", value_delimiter = ',')]
    extends: Vec<usize>,
    /// Draws for each shuffle or bootstrap
    #[arg(long, value_name = "N", default_value_t = Rule::default().draws)]
    draws: usize,
    /// The seed of those draws
    #[arg(long, value_name = "N", default_value_t = Rule::default().seed)]
    seed: u64,
    /// Also write the verdict as a self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Exit with status 1 unless the verdict is this
    #[arg(long, value_name = "VERDICT")]
    require: Option<Required>,
}

/// What `gate` and `compare` print.
#[derive(Serialize)]
struct Document<'a, T> {
    #[serde(flatten)]
    verdict: &'a Explained,
    #[serde(flatten)]
    headline: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    agreement: Option<&'a Gradings<Explained>>,
    #[serde(skip_serializing_if = "<[String]>::is_empty")]
    #[serde(rename = "source_notes")]
    notes: &'a [String],
}

/// The score tables that were read from the paths.
pub(crate) struct Read {
    /// A table for each grading, the deciding one first.
    tables: Vec<Table>,
    notes: Vec<String>,
}

impl Read {
    pub(crate) fn deciding(&self) -> &Table {
        &self.tables[0]
    }
}

/// Adds `PATH` or `NAME=PATH` to `reader`. A path that exists is never split.
fn add(reader: Reader, path: &Path) -> Reader {
    match path.to_str().and_then(|text| text.split_once('=')) {
        Some((name, rest)) if !name.is_empty() && !path.exists() => reader.named(name, rest),
        _ => reader.path(path),
    }
}

impl TableArgs {
    pub(crate) fn read(&self) -> anyhow::Result<Read> {
        let reader = self.names.reader().scale(self.scale).pair_by_id(self.pair_by_id);
        let scores = self.paths.iter().fold(reader, |reader, path| add(reader, path)).read()?;
        for sentence in scores.notes() {
            note(format_args!("note: {sentence}"));
        }
        let tables = self.columns().map(|score| scores.table(score)).collect::<Result<_, _>>()?;
        Ok(Read { tables, notes: scores.notes().to_vec() })
    }

    fn columns(&self) -> impl Iterator<Item = Option<&str>> {
        let others = self.other_scores.iter().map(|score| Some(score.as_str()));
        std::iter::once(self.score.as_deref()).chain(others)
    }

    /// Judges what was read by `rule` with these flags, and prints the verdict with the keys of `headline`.
    pub(crate) fn judge<T: Serialize>(
        &self,
        Read { tables, notes }: &Read,
        rule: Rule,
        headline: impl FnOnce(&Verdict) -> T,
        output: Output,
    ) -> anyhow::Result<Status> {
        let names = self.columns().map(|score| score.unwrap_or("score"));
        let named: Vec<(&str, &Table)> = names.zip(tables).collect();
        let rule = self.complete(rule)?;
        let gradings = Gradings::of(&named, |table| rule.judge(table).map(Explained::from))?;
        let verdict = &gradings.gradings[0].verdict;
        let agreement = (tables.len() > 1).then_some(&gradings);
        if let Some(html) = &self.html {
            crate::page::write_scores(html, &self.paths, notes, &tables[0], verdict, agreement)?;
        }
        output
            .result(&Document { headline: headline(verdict), verdict, agreement, notes }, || {
                summary::verdict(verdict, agreement)
            })?;
        Ok(Required::status(self.require, verdict))
    }

    fn complete(&self, mut rule: Rule) -> anyhow::Result<Rule> {
        rule.aa_pair = match &self.aa_pair[..] {
            [] => None,
            [first, second] => Some([first.clone(), second.clone()]),
            _ => anyhow::bail!(hinted("--aa-pair takes two arms", "give them as A,B")),
        };
        rule.candidates.clone_from(&self.candidates);
        rule.band = self.band;
        rule.band_against.clone_from(&self.band_against);
        rule.cost_limit = self.cost_limit;
        rule.failure_limit = self.failure_limit;
        rule.confidence = self.confidence;
        rule.extends.clone_from(&self.extends);
        rule.draws = self.draws;
        rule.seed = self.seed;
        Ok(rule)
    }
}
