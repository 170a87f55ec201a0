//! The signals. Each measures a few features of every file, and a file's score is their weighted sum.

mod bm25;
mod companions;
mod mentions;
mod names;
mod past;
mod structure;
mod switches;

use std::sync::LazyLock;

pub use self::switches::Signals;
use crate::error::Result;
use crate::index::Index;
use crate::query::Query;

/// Each line is a feature and its weight. `benches/scripts/refit_ranker.py` writes the file.
const WEIGHTS: &str = include_str!("weights.txt");

/// What a file loses when nothing in the query matches it: more than any role or size can give.
pub(crate) const UNMATCHED: f32 = -100.0;

/// One feature's value for every file.
#[derive(Debug)]
pub(crate) struct Column {
    /// `signal.feature`.
    pub(crate) name: &'static str,
    pub(crate) weight: f32,
    pub(crate) values: Vec<f32>,
}

impl Column {
    pub(crate) fn signal(&self) -> &'static str {
        signal_of(self.name)
    }
}

fn signal_of(feature: &str) -> &str {
    feature.split('.').next().unwrap_or(feature)
}

/// Collects the features of the signals that are switched on.
#[derive(Debug)]
struct Features<'a> {
    signals: &'a Signals,
    columns: Vec<Column>,
    best_passages: Vec<Option<usize>>,
}

impl Features<'_> {
    fn add(&mut self, name: &'static str, values: Vec<f32>) {
        static PARSED: LazyLock<Vec<(&str, f32)>> = LazyLock::new(|| {
            let pairs = WEIGHTS.lines().filter_map(|line| line.split_once(' '));
            pairs.filter_map(|(name, weight)| Some((name, weight.trim().parse().ok()?))).collect()
        });
        if self.signals.is_on(signal_of(name)) {
            let weight =
                PARSED.iter().find(|(known, _)| *known == name).map_or(0.0, |&(_, weight)| weight);
            self.columns.push(Column { name, weight, values });
        }
    }

    /// Adds a feature as a share of the best file's, since its scale varies with the question.
    fn add_relative(&mut self, name: &'static str, mut values: Vec<f32>) {
        let best = values.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        for value in &mut values {
            *value /= best;
        }
        self.add(name, values);
    }

    /// Adds a count by its logarithm: the first hit says the most.
    fn add_damped(&mut self, name: &'static str, mut values: Vec<f32>) {
        for value in values.iter_mut().filter(|value| **value > 0.0) {
            *value = value.ln_1p();
        }
        self.add(name, values);
    }

    fn finish(self, matched: Vec<bool>) -> Measured {
        Measured { columns: self.columns, matched, best_passages: self.best_passages }
    }

    /// The plain sum of the named features that are there.
    fn sum(&self, names: &[&str], files: usize) -> Vec<f32> {
        let mut sum = vec![0.0; files];
        for column in self.columns.iter().filter(|column| names.contains(&column.name)) {
            for (total, value) in sum.iter_mut().zip(&column.values) {
                *total += value;
            }
        }
        sum
    }
}

/// What the signals found about each file.
#[derive(Debug)]
pub(crate) struct Measured {
    pub(crate) columns: Vec<Column>,
    /// Whether anything in the query matched it.
    pub(crate) matched: Vec<bool>,
    /// Which of its passages matches best. Empty without a query.
    pub(crate) best_passages: Vec<Option<usize>>,
}

pub(crate) fn measure(index: &Index, query: &Query, signals: &Signals) -> Result<Measured> {
    let start = || Features { signals, columns: Vec::new(), best_passages: Vec::new() };
    let (mut features, mut quoted, mut past) = (start(), start(), start());
    if query.words.is_empty() {
        // Only a map has no query, and it will ask how often each name is used.
        rayon::join(
            || structure::measure_without_query(index, &mut features),
            || index.symbols.users(),
        );
        return Ok(features.finish(vec![true; index.len()]));
    }
    index.prepare(signals)?;
    let text = index.text()?;
    let history = signals.history.then(|| index.history()).transpose()?;
    // The two halves take about as long as each other.
    let (scored, likeness) = rayon::join(
        || bm25::measure(index, text, query, &mut features),
        || {
            bm25::measure_phrases(index, text, query, &mut quoted);
            names::measure(index, query, &mut quoted);
            mentions::measure(index, query, &mut quoted);
            history.map(|history| past::measure(history, query, &mut past))
        },
    );
    scored?;
    features.columns.append(&mut quoted.columns);
    let is_matched = |file: usize| features.columns.iter().any(|column| column.values[file] > 0.0);
    let matched: Vec<bool> = (0..index.len()).map(is_matched).collect();
    features.columns.append(&mut past.columns);
    structure::measure(index, text, &mut features);
    let scores = scores(&features.columns, &matched);
    companions::measure(index, query, &scores, history.zip(likeness.as_deref()), &mut features);
    Ok(features.finish(matched))
}

/// Each file's weighted sum of `columns`.
pub(crate) fn scores(columns: &[Column], matched: &[bool]) -> Vec<f32> {
    let mut scores: Vec<f32> = matched.iter().map(|&is| if is { 0.0 } else { UNMATCHED }).collect();
    for column in columns {
        for (score, value) in scores.iter_mut().zip(&column.values) {
            *score += column.weight * value;
        }
    }
    scores
}

/// The positions of the `count` largest positive values, with them, largest first.
fn largest(values: impl Iterator<Item = (usize, f32)>, count: usize) -> Vec<(usize, f32)> {
    let mut found: Vec<(usize, f32)> = values.filter(|&(_, value)| value > 0.0).collect();
    let order = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    if found.len() > count {
        found.select_nth_unstable_by(count, order);
        found.truncate(count);
    }
    found.sort_unstable_by(order);
    found
}

/// The inverse document frequency of something that `found` of `total` documents have, in Lucene's
/// form, which is never negative.
fn idf(found: usize, total: usize) -> f32 {
    ((total as f32 + 1.0) / (found as f32 + 0.5)).ln()
}
