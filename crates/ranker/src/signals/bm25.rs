//! BM25 over whole files, single definitions, defined names and paths, and over phrases.
//!
//! Robertson and Zaragoza, "The Probabilistic Relevance Framework: BM25 and Beyond" (2009),
//! section 3.4. Our change: each feature weighs the question's terms in its own way, by how and
//! where the question uses them.

use super::{Features, idf};
use crate::error::Result;
use crate::index::Index;
use crate::query::{Occurrence, Query};
use crate::role::Role;
use crate::text::{Field, Text};

/// BM25's two parameters: how long repeats keep counting, and how much length is held against them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Curve {
    pub(super) k1: f32,
    pub(super) b: f32,
}

impl Curve {
    const USUAL: Self = Self { k1: 1.2, b: 0.75 };
    /// Rewards a file that is about a term over one that only has it.
    const DENSE: Self = Self { k1: 5.0, b: 0.6 };
    const PASSAGE: Self = Self { k1: 1.2, b: 0.6 };
    const PHRASE: Self = Self { k1: 1.2, b: 0.4 };

    pub(super) fn at(self, count: f32, relative_length: f32) -> f32 {
        count * (self.k1 + 1.0) / (count + self.k1 * (1.0 - self.b + self.b * relative_length))
    }
}

/// A feature's name, its weight for a term of the question, and its curve.
type Recipe = (&'static str, fn(Occurrence) -> f32, Curve);

const CONTENT: &[Recipe] = &[
    ("content.all", Occurrence::early, Curve::USUAL),
    ("content.title", Occurrence::title, Curve::USUAL),
    ("content.title_dense", Occurrence::title, Curve::DENSE),
    ("content.inline_code", Occurrence::inline_code, Curve::USUAL),
];
const NAMES: &[Recipe] = &[
    ("symbols.all", Occurrence::weight, Curve::DENSE),
    ("symbols.title", Occurrence::title, Curve::DENSE),
    ("symbols.inline_code", Occurrence::inline_code, Curve::USUAL),
];
const PATH: &[Recipe] = &[
    ("path.all", Occurrence::weight, Curve::USUAL),
    ("path.prose", Occurrence::prose, Curve::USUAL),
];
/// Summed by passage; a file gets its best passage's score.
const PASSAGES: [&str; 3] = ["definition.all", "definition.title", "definition.code"];

pub(super) fn measure(
    index: &Index,
    text: &Text,
    query: &Query,
    features: &mut Features<'_>,
) -> Result<()> {
    let mut by_passage = vec![[0.0; PASSAGES.len()]; text.passage_count()];
    let mut postings = Vec::new();
    let mut files = Vec::new();
    for (field, recipes) in [(Field::Content, CONTENT), (Field::Names, NAMES), (Field::Path, PATH)]
    {
        let lengths = text.relative_lengths(field);
        let mut columns = vec![vec![0.0; index.len()]; recipes.len()];
        for (term, &usage) in &query.terms {
            text.postings(field, term, &mut postings)?;
            if field == Field::Content {
                add_to_passages(text, &postings, usage, &mut by_passage);
            }
            text.sum_by_file(&postings, &mut files);
            let rarity = idf(files.len(), index.len());
            for (column, (_, emphasis, curve)) in columns.iter_mut().zip(recipes) {
                let weight = rarity * emphasis(usage);
                if weight > 0.0 {
                    for &(file, count) in &files {
                        column[file as usize] +=
                            weight * curve.at(count as f32, lengths[file as usize]);
                    }
                }
            }
        }
        for (column, (name, ..)) in columns.into_iter().zip(recipes) {
            features.add_relative(name, column);
        }
    }
    for (at, name) in PASSAGES.into_iter().enumerate() {
        let best = |file| {
            by_passage[text.passages_of(file)].iter().map(|sums| sums[at]).fold(0.0, f32::max)
        };
        features.add_relative(name, (0..index.len()).map(best).collect());
    }
    let best_of = |file| {
        let scores = by_passage[text.passages_of(file)].iter().map(|sums| sums[0]).enumerate();
        let best = scores.reduce(|best, next| if next.1 > best.1 { next } else { best });
        best.filter(|&(_, score)| score > 0.0).map(|(passage, _)| passage)
    };
    features.best_passages = (0..index.len()).map(best_of).collect();
    Ok(())
}

fn add_to_passages(text: &Text, postings: &[(u32, u32)], usage: Occurrence, sums: &mut [[f32; 3]]) {
    let rarity = idf(postings.len(), text.passage_count());
    let weights = [usage.early(), usage.title(), usage.code()].map(|weight| weight * rarity);
    for &(passage, count) in postings {
        let score = Curve::PASSAGE.at(count as f32, text.relative_passage_length(passage));
        for (sum, weight) in sums[passage as usize].iter_mut().zip(weights) {
            *sum += weight * score;
        }
    }
}

/// Pairs of words sharpen a topic. A triple that few source files have is likely a quotation.
pub(super) fn measure_phrases(
    index: &Index,
    text: &Text,
    query: &Query,
    features: &mut Features<'_>,
) {
    let lengths = text.relative_lengths(Field::Content);
    let is_source = |file: usize| f32::from(index.symbols.roles[file] == Role::Source);
    let (mut pairs, mut triples) = (vec![0.0; index.len()], vec![0.0_f32; index.len()]);
    let mut files = Vec::new();
    for &pair in &query.pairs {
        text.with_phrase(pair, &mut files);
        let rarity = idf(files.len(), index.len());
        for &file in &files {
            pairs[file] += rarity * Curve::PHRASE.at(1.0, lengths[file]);
        }
    }
    for &triple in &query.triples {
        text.with_phrase(triple, &mut files);
        let sources: f32 = files.iter().map(|&file| is_source(file)).sum();
        for &file in &files {
            triples[file] += is_source(file) / sources.max(1.0);
        }
    }
    features.add_relative("phrases.pairs", pairs);
    features.add_damped("phrases.triples", triples);
}
