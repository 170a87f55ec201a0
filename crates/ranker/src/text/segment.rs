//! An immutable tantivy index over a batch of files, and its form in the cache.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ctxlab_corpus::Corpus;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};
use tantivy::directory::RamDirectory;
use tantivy::schema::{IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{Directory as _, IndexSettings, InvertedIndexReader, SegmentReader, Term};

use super::Field;
use super::document::{Passage, analyse};
use crate::error::{Error, Result};
use crate::store::{Key, Shelf};
use crate::symbols::Symbols;

/// A phrase entry is the phrase's hash, with a file's position in its low bits.
const FILE_BITS: u32 = 16;
pub(super) const MAX_FILES: usize = 1 << FILE_BITS;

pub(crate) struct Segment {
    pub(super) keys: Vec<Key>,
    /// For each file. Tantivy numbers its documents in this order.
    pub(super) passages: Vec<Vec<Passage>>,
    /// Sorted big-endian entries. A table of hashes builds far faster than tantivy's positions.
    phrases: Vec<u8>,
    fields: Vec<Arc<InvertedIndexReader>>,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    passages: Vec<Vec<Passage>>,
    #[serde(borrow)]
    phrases: &'a Bytes,
    tantivy_files: Vec<(PathBuf, ByteBuf)>,
}

impl std::fmt::Debug for Segment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Segment of {} files", self.keys.len())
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
        let directory = RamDirectory::create();
        let settings =
            IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
        let mut writer = (tantivy::Index::builder().schema(schema()).settings(settings))
            .single_segment_index_writer(directory.clone(), 16 << 20)
            .map_err(Error::text)?;
        let (mut passages, mut phrases) = (Vec::new(), Vec::new());
        for (number, &(position, _)) in (0..).zip(batch) {
            let file = &corpus.files()[position];
            let analysed =
                analyse(file.repo_path(), &corpus.read(file)?, symbols.definitions_of(position));
            phrases.extend(
                analysed.phrases.iter().map(|hash| hash >> FILE_BITS << FILE_BITS | number),
            );
            passages.push(analysed.passages.iter().map(|(passage, _)| *passage).collect());
            for (_, document) in analysed.passages {
                writer.add_document(document).map_err(Error::text)?;
            }
        }
        phrases.sort_unstable();
        phrases.dedup();
        let phrases: Vec<[u8; 8]> = phrases.into_iter().map(u64::to_be_bytes).collect();
        let mut names = writer.finalize().map_err(Error::text)?.directory().list_managed_files();
        names.insert(Path::new("meta.json").to_owned());
        let read =
            |name: PathBuf| Some((name.clone(), ByteBuf::from(directory.atomic_read(&name).ok()?)));
        let tantivy_files = names.into_iter().filter_map(read).collect();
        let stored =
            Stored { passages, phrases: Bytes::new(phrases.as_flattened()), tantivy_files };
        let keys: Vec<Key> = batch.iter().map(|&(_, key)| key).collect();
        shelf.put(&keys, &stored);
        Self::open(keys, stored).map_err(Error::text)
    }

    pub(super) fn decode(keys: &[Key], body: &[u8]) -> Option<Self> {
        let stored: Stored<'_> = rmp_serde::from_slice(body).ok()?;
        (stored.passages.len() == keys.len()).then(|| Self::open(keys.to_vec(), stored).ok())?
    }

    fn open(keys: Vec<Key>, stored: Stored<'_>) -> tantivy::Result<Self> {
        let directory = RamDirectory::create();
        for (name, bytes) in stored.tantivy_files {
            directory.atomic_write(&name, &bytes)?;
        }
        let mut fields = Vec::new();
        for segment in tantivy::Index::open(directory)?.searchable_segments()? {
            let reader = SegmentReader::open(&segment)?;
            for field in Field::ALL {
                fields.push(reader.inverted_index(field.id())?);
            }
        }
        Ok(Self { keys, passages: stored.passages, phrases: stored.phrases.to_vec(), fields })
    }

    /// Calls `visit` with each document that has `term`, and how often.
    pub(super) fn postings(&self, term: &Term, mut visit: impl FnMut(u32, u32)) -> Result<()> {
        let Some(field) = self.fields.get(term.field().field_id() as usize) else { return Ok(()) };
        let blocks = field.read_block_postings(term, IndexRecordOption::WithFreqs);
        let Some(mut blocks) = blocks.map_err(Error::text)? else { return Ok(()) };
        while !blocks.docs().is_empty() {
            for (&document, &count) in blocks.docs().iter().zip(blocks.freqs()) {
                visit(document, count);
            }
            blocks.advance();
        }
        Ok(())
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

/// Documents arrive as terms already, and their lengths are kept exactly, beside the index.
fn schema() -> Schema {
    let indexing = TextFieldIndexing::default()
        .set_tokenizer("whitespace")
        .set_fieldnorms(false)
        .set_index_option(IndexRecordOption::WithFreqs);
    let mut schema = Schema::builder();
    for field in Field::ALL {
        schema.add_text_field(
            &format!("{field:?}"),
            TextOptions::default().set_indexing_options(indexing.clone()),
        );
    }
    schema.build()
}
