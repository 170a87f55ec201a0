//! The full-text index of a corpus: cached segments, seen through the files that are live in it.
//!
//! A segment may also hold files of other commits. Tantivy's own scorer would count those in its
//! statistics, so only its postings are used, and every statistic is taken over the live files.

mod document;
mod segment;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use ctxlab_corpus::Corpus;
use ctxlab_io::lock;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub(crate) use self::document::passage_starts;
use self::document::{MAX_INDEXED_BYTES, Passage};
pub(crate) use self::segment::Segment;
use crate::cache::Cache;
use crate::error::Result;
use crate::store::{Key, key};
use crate::symbols::Symbols;

/// The text in one new segment, which bounds the memory of building it.
const BATCH_BYTES: Range<usize> = 1 << 20..8 << 20;
/// How many small segments may pile up, since each slows every query, before some are rebuilt.
const SPARE_SEGMENTS: usize = 12;
/// Stands for a file that a segment has and the corpus does not.
const ABSENT: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Content,
    Names,
    Path,
}

impl Field {
    pub(crate) const COUNT: usize = 3;
    const ALL: [Self; Self::COUNT] = [Self::Content, Self::Names, Self::Path];

    fn id(self) -> tantivy::schema::Field {
        tantivy::schema::Field::from_field_id(self as u32)
    }
}

/// A segment, with its files and documents numbered as in the corpus, or [`ABSENT`].
#[derive(Debug)]
struct View {
    segment: Arc<Segment>,
    files: Vec<u32>,
    passages: Vec<u32>,
}

#[derive(Debug)]
pub(crate) struct Text {
    views: Vec<View>,
    /// For every file's passages, in the corpus's order: the file, and the length against the mean.
    passages: Vec<(u32, f32)>,
    /// Where each file's passages start, and where the last ends.
    starts: Vec<u32>,
    /// For each field, each file's length against the mean.
    lengths: [Vec<f32>; Field::COUNT],
    /// The logarithm of the number of terms in each file.
    pub(crate) log_lengths: Vec<f32>,
}

impl Text {
    pub(crate) fn open(corpus: &Corpus, symbols: &Symbols, cache: &Cache) -> Result<Self> {
        let started = Instant::now();
        let files = corpus.files();
        let keys: Vec<Key> = (files.par_iter())
            .map(|file| key(&[&file.id(), file.path().as_bytes(), file.repo_path().as_bytes()]))
            .collect();
        let positions: FxHashMap<Key, usize> = keys.iter().copied().zip(0..).collect();
        let size = |position: usize| (files[position].size() as usize).min(MAX_INDEXED_BYTES) + 200;
        let total: usize = (0..files.len()).map(size).sum();
        let shelf = cache.shelf(corpus, "text");

        let mut packs = shelf.cover(keys.iter().copied().collect(), 0.4);
        let needed = total
            .div_ceil(BATCH_BYTES.end)
            .max(total.div_ceil(BATCH_BYTES.start).min(rayon::current_num_threads()));
        if packs.len() > 2 * needed + SPARE_SEGMENTS {
            packs.truncate(2 * needed + SPARE_SEGMENTS / 4);
        }
        let loaded = lock(&cache.segments).clone();
        let mut segments: Vec<Arc<Segment>> = (packs.par_iter())
            .filter_map(|pack| {
                let known = loaded.iter().find(|segment| segment.keys == pack.keys).cloned();
                known.or_else(|| pack.read(|body| Segment::decode(&pack.keys, body)).map(Arc::new))
            })
            .collect();

        let mut is_indexed = vec![false; files.len()];
        for position in
            segments.iter().flat_map(|segment| &segment.keys).filter_map(|key| positions.get(key))
        {
            is_indexed[*position] = true;
        }
        let missing: Vec<(usize, Key)> =
            keys.into_iter().enumerate().filter(|&(at, _)| !is_indexed[at]).collect();
        if !missing.is_empty() {
            let build = |batch| Segment::build(corpus, symbols, batch, &shelf).map(Arc::new);
            let batches = batches(&missing, size).into_par_iter().with_max_len(1);
            segments.extend(batches.map(build).collect::<Result<Vec<_>>>()?);
            shelf.prune(segments.len());
        }
        lock(&cache.segments).clone_from(&segments);
        let (indexed, elapsed) = (missing.len(), started.elapsed());
        tracing::debug!(files = files.len(), indexed, ?elapsed, "opened the full-text index");
        Ok(Self::join(&segments, positions))
    }

    /// Gives each live file to the first segment that has it.
    fn join(segments: &[Arc<Segment>], mut positions: FxHashMap<Key, usize>) -> Self {
        let mut by_file: Vec<&[Passage]> = vec![&[]; positions.len()];
        let mut views = Vec::new();
        for segment in segments {
            let claim = |(key, passages)| {
                positions.remove(key).map_or(ABSENT, |position| {
                    by_file[position] = Vec::as_slice(passages);
                    position as u32
                })
            };
            let files = segment.keys.iter().zip(&segment.passages).map(claim).collect();
            views.push(View { segment: segment.clone(), files, passages: Vec::new() });
        }
        let (mut starts, mut owners) = (vec![0], Vec::new());
        for (file, passages) in (0..).zip(&by_file) {
            owners.extend(passages.iter().map(|_| file));
            starts.push(owners.len() as u32);
        }
        for view in &mut views {
            for (&file, passages) in view.files.iter().zip(&view.segment.passages) {
                let number =
                    |offset| if file == ABSENT { ABSENT } else { starts[file as usize] + offset };
                view.passages.extend((0..passages.len() as u32).map(number));
            }
        }
        let totals = Field::ALL.map(|field| -> Vec<u32> {
            let total =
                |passages: &&[Passage]| passages.iter().map(|found| found[field as usize]).sum();
            by_file.iter().map(total).collect()
        });
        let content: Vec<u32> =
            by_file.concat().iter().map(|found| found[Field::Content as usize]).collect();
        Self {
            views,
            passages: owners.into_iter().zip(against_mean(&content)).collect(),
            starts,
            lengths: totals.each_ref().map(|lengths| against_mean(lengths)),
            log_lengths: totals[Field::Content as usize]
                .iter()
                .map(|&length| (length as f32).ln_1p())
                .collect(),
        }
    }

    pub(crate) fn passage_count(&self) -> usize {
        self.passages.len()
    }

    pub(crate) fn relative_lengths(&self, field: Field) -> &[f32] {
        &self.lengths[field as usize]
    }

    pub(crate) fn relative_passage_length(&self, passage: u32) -> f32 {
        self.passages[passage as usize].1
    }

    /// Fills `files` with each file among [`Self::postings`], and its total count.
    pub(crate) fn sum_by_file(&self, postings: &[(u32, u32)], files: &mut Vec<(u32, u32)>) {
        files.clear();
        for &(passage, count) in postings {
            let (file, _) = self.passages[passage as usize];
            match files.last_mut() {
                Some((last, total)) if *last == file => *total += count,
                _ => files.push((file, count)),
            }
        }
    }

    pub(crate) fn passages_of(&self, file: usize) -> Range<usize> {
        self.starts[file] as usize..self.starts[file + 1] as usize
    }

    /// Fills `found` with each live passage that has `term`, and how often. A file's are adjacent.
    pub(crate) fn postings(
        &self,
        field: Field,
        term: &str,
        found: &mut Vec<(u32, u32)>,
    ) -> Result<()> {
        let term = tantivy::Term::from_field_text(field.id(), term);
        found.clear();
        for view in &self.views {
            view.segment.postings(&term, |document, count| {
                match view.passages.get(document as usize) {
                    None | Some(&ABSENT) => {}
                    Some(&passage) => found.push((passage, count)),
                }
            })?;
        }
        Ok(())
    }

    /// Fills `found` with the live files that have a phrase.
    pub(crate) fn with_phrase(&self, hash: u64, found: &mut Vec<usize>) {
        found.clear();
        for view in &self.views {
            let files = view.segment.with_phrase(hash).filter_map(|at| view.files.get(at));
            found.extend(files.filter(|&&file| file != ABSENT).map(|&file| file as usize));
        }
    }
}

/// Each length as a multiple of the mean of those that are not empty.
pub(crate) fn against_mean(lengths: &[u32]) -> Vec<f32> {
    let total: u64 = lengths.iter().copied().map(u64::from).sum();
    let mean =
        total.max(1) as f32 / lengths.iter().filter(|&&length| length > 0).count().max(1) as f32;
    lengths.iter().map(|&length| length as f32 / mean).collect()
}

/// Cuts `files` into batches of about equal size, as many for each thread.
fn batches(files: &[(usize, Key)], size: impl Fn(usize) -> usize) -> Vec<&[(usize, Key)]> {
    let total: usize = files.iter().map(|&(position, _)| size(position)).sum();
    let count = total.div_ceil(BATCH_BYTES.end).next_multiple_of(rayon::current_num_threads());
    let target = total.div_ceil(count).max(BATCH_BYTES.start);
    let (mut batches, mut start, mut bytes) = (Vec::new(), 0, 0);
    for (at, &(position, _)) in files.iter().enumerate() {
        bytes += size(position);
        if bytes >= target || at + 1 - start == segment::MAX_FILES || at + 1 == files.len() {
            batches.push(&files[start..=at]);
            (start, bytes) = (at + 1, 0);
        }
    }
    batches
}
