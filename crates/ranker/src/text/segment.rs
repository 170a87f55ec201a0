//! An immutable inverted index over a batch of files, which is searched in its stored form.

use ctxlab_corpus::Corpus;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Field;
use super::document::{Passage, analyse};
use crate::error::Result;
use crate::store::{Key, Shelf};
use crate::symbols::Symbols;

/// A phrase entry is the phrase's hash, with a file's position in its low bits.
const FILE_BITS: u32 = 16;
pub(super) const MAX_FILES: usize = 1 << FILE_BITS;

/// A term's key (8 bytes) and the end of its postings (4 bytes).
const TERM_BYTES: usize = 12;

/// Its numbers are stored as bytes, so that reading it from the cache decodes next to nothing.
#[derive(Serialize, Deserialize)]
pub(crate) struct Segment {
    #[serde(skip)]
    pub(super) keys: Vec<Key>,
    /// For each file. Postings number the passages in this order.
    pub(super) passages: Vec<Vec<Passage>>,
    /// Entries of [`TERM_BYTES`], sorted by key.
    #[serde(with = "serde_bytes")]
    terms: Vec<u8>,
    /// Pairs of LEB128 numbers: the gap to the previous passage, and how often the term occurs.
    #[serde(with = "serde_bytes")]
    postings: Vec<u8>,
    /// Sorted entries of 8 bytes. A table of hashes builds far faster than one of positions.
    #[serde(with = "serde_bytes")]
    phrases: Vec<u8>,
}

impl std::fmt::Debug for Segment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Segment of {} files", self.keys.len())
    }
}

/// The postings of a segment that is being built.
#[derive(Default)]
pub(super) struct Postings {
    /// For each term's key, the position of its latest entry.
    latest: FxHashMap<u64, u32>,
    entries: Vec<Entry>,
    /// The position of the current passage's first entry.
    passage_start: u32,
    passage: u32,
    terms: Vec<u64>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// A position in [`Postings::terms`].
    term: u32,
    passage: u32,
    count: u32,
}

impl Postings {
    /// Counts the term with this hash in the current passage.
    pub(super) fn add(&mut self, field: Field, hash: u64) {
        let (key, next) = (field.key(hash), self.entries.len() as u32);
        let latest = self.latest.entry(key).or_insert(next);
        let term = if *latest == next {
            self.terms.push(key);
            self.terms.len() as u32 - 1
        } else if *latest >= self.passage_start {
            return self.entries[*latest as usize].count += 1;
        } else {
            self.entries[*latest as usize].term
        };
        *latest = next;
        self.entries.push(Entry { term, passage: self.passage, count: 1 });
    }

    pub(super) fn end_passage(&mut self) {
        (self.passage, self.passage_start) = (self.passage + 1, self.entries.len() as u32);
    }

    /// The bytes of [`Segment::terms`] and [`Segment::postings`].
    fn encode(self) -> (Vec<u8>, Vec<u8>) {
        // A counting sort by term, which keeps each term's passages in order.
        let mut starts = vec![0; self.terms.len() + 1];
        for entry in &self.entries {
            starts[entry.term as usize] += 1;
        }
        for term in 1..starts.len() {
            starts[term] += starts[term - 1];
        }
        let mut sorted = vec![(0, 0); self.entries.len()];
        for entry in self.entries.iter().rev() {
            starts[entry.term as usize] -= 1;
            sorted[starts[entry.term as usize]] = (entry.passage, entry.count);
        }
        let mut keys: Vec<(u64, usize)> = self.terms.into_iter().zip(0..).collect();
        keys.sort_unstable();
        let (mut terms, mut postings) = (Vec::new(), Vec::new());
        for (key, term) in keys {
            let mut previous = 0;
            for &(passage, count) in &sorted[starts[term]..starts[term + 1]] {
                write_number(&mut postings, passage - previous);
                write_number(&mut postings, count);
                previous = passage;
            }
            terms.extend(key.to_be_bytes());
            terms.extend((postings.len() as u32).to_be_bytes());
        }
        (terms, postings)
    }
}

impl Segment {
    /// Indexes the corpus's files at the positions in `batch`, and puts the result on `shelf`.
    pub(super) fn build(
        corpus: &Corpus,
        symbols: &Symbols,
        batch: &[(usize, Key)],
        shelf: &Shelf,
    ) -> Result<Self> {
        let (mut passages, mut postings, mut phrases) =
            (Vec::new(), Postings::default(), Vec::new());
        for (number, &(position, _)) in (0..).zip(batch) {
            let (file, definitions) = (&corpus.files()[position], symbols.definitions_of(position));
            let analysed =
                analyse(file.repo_path(), &corpus.read(file)?, definitions, &mut postings);
            phrases.extend(
                analysed.phrases.iter().map(|hash| hash >> FILE_BITS << FILE_BITS | number),
            );
            passages.push(analysed.passages);
        }
        phrases.sort_unstable();
        phrases.dedup();
        let phrases = phrases.into_iter().map(u64::to_be_bytes).collect::<Vec<_>>();
        let (terms, postings) = postings.encode();
        let keys = batch.iter().map(|&(_, key)| key).collect();
        let segment = Self { keys, passages, terms, postings, phrases: phrases.into_flattened() };
        shelf.put(&segment.keys, &segment);
        Ok(segment)
    }

    pub(super) fn decode(keys: &[Key], body: &[u8]) -> Option<Self> {
        let mut segment: Self = rmp_serde::from_slice(body).ok()?;
        segment.keys = keys.to_vec();
        (segment.passages.len() == keys.len()).then_some(segment)
    }

    /// Each passage that has the term with this key, and how often.
    pub(super) fn postings(&self, key: u64) -> impl Iterator<Item = (u32, u32)> {
        let (terms, _) = self.terms.as_chunks::<TERM_BYTES>();
        let end = |at: usize| terms[at].last_chunk().map_or(0, |end| u32::from_be_bytes(*end));
        let found = terms.binary_search_by(|term| term[..8].cmp(&key.to_be_bytes())).ok();
        let range = found.map(|at| at.checked_sub(1).map_or(0, end) as usize..end(at) as usize);
        let mut bytes = range.and_then(|range| self.postings.get(range)).unwrap_or_default();
        let mut passage = 0_u32;
        std::iter::from_fn(move || {
            passage = passage.checked_add(read_number(&mut bytes)?)?;
            Some((passage, read_number(&mut bytes)?))
        })
    }

    /// The positions of the files that have a phrase.
    pub(super) fn with_phrase(&self, hash: u64) -> impl Iterator<Item = usize> {
        let (entries, _) = self.phrases.as_chunks();
        let wanted = hash >> FILE_BITS;
        let first =
            entries.partition_point(|entry| u64::from_be_bytes(*entry) >> FILE_BITS < wanted);
        (entries[first..].iter().map(|entry| u64::from_be_bytes(*entry)))
            .take_while(move |entry| entry >> FILE_BITS == wanted)
            .map(|entry| entry as usize % MAX_FILES)
    }
}

fn write_number(bytes: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn read_number(bytes: &mut &[u8]) -> Option<u32> {
    let mut number = 0;
    for shift in (0..u32::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    Some(number)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            cases: 30,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        /// Each use is a term, how often it is repeated, and how many passages end after it.
        #[test]
        fn stored_postings_equal_a_plain_count(
            uses in prop::collection::vec((0..6_u64, 1..200_u32, prop_oneof![0..2_u32, 100..300_u32]), 0..30),
        ) {
            let (mut built, mut counted) = (Postings::default(), BTreeMap::new());
            for (term, times, ends) in uses {
                *counted.entry((term, built.passage)).or_insert(0) += times;
                (0..times).for_each(|_| built.add(Field::Content, term));
                (0..ends).for_each(|_| built.end_passage());
            }
            let (terms, postings) = built.encode();
            let segment = Segment { keys: vec![], passages: vec![], terms, postings, phrases: vec![] };
            let found = (0..7).flat_map(|term| {
                let postings = segment.postings(Field::Content.key(term));
                postings.map(move |(passage, count)| ((term, passage), count))
            });
            prop_assert_eq!(found.collect::<Vec<_>>(), Vec::from_iter(counted));
        }
    }
}
