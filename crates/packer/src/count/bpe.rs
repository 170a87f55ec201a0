//! Counts o200k and cl100k tokens. Code repeats its words, so each piece is encoded only once.
//!
//! The library's own `count` gives the same numbers, but makes `pack` on django take 1.8 times the
//! processor time. Its splitting with our cache of pieces still takes 1.4 times.

use std::sync::{Mutex, MutexGuard};

use bpe_openai::Tokenizer;
use rustc_hash::FxHashMap;

use super::split::{Vocabulary, piece_end};

/// Bounds on what one thread remembers, about 15 MB in all.
const MAX_SHORT_PIECES: usize = 220_000;
const MAX_LONG_PIECES: usize = 100_000;
const MAX_PIECE_BYTES: usize = 96;

pub(super) struct Bpe {
    vocabulary: Vocabulary,
    /// One for each thread that has counted at the same time as another.
    idle: Mutex<Vec<PieceCache>>,
}

impl std::fmt::Debug for Bpe {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.vocabulary.fmt(formatter)
    }
}

#[derive(Default)]
struct PieceCache {
    /// Pieces under 16 bytes, packed with their length so that a look-up follows no pointer.
    short: FxHashMap<(u64, u64), u8>,
    long: FxHashMap<Box<[u8]>, u8>,
}

impl Bpe {
    pub(super) fn new(vocabulary: Vocabulary) -> Self {
        Self { vocabulary, idle: Mutex::default() }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<PieceCache>> {
        ctxlab_io::lock(&self.idle)
    }

    pub(super) fn count(&self, text: &str) -> usize {
        let library = match self.vocabulary {
            Vocabulary::O200k => bpe_openai::o200k_base(),
            Vocabulary::Cl100k => bpe_openai::cl100k_base(),
        };
        let mut memo = self.idle().pop().unwrap_or_default();
        let bytes = text.as_bytes();
        let (mut start, mut tokens) = (0, 0);
        while start < bytes.len() {
            let end = piece_end(self.vocabulary, bytes, start).unwrap_or_else(|| {
                library.split(&text[start..]).next().map_or(text.len(), |piece| start + piece.len())
            });
            tokens += memo.count(library, &bytes[start..], end - start);
            start = end;
        }
        self.idle().push(memo);
        tokens
    }
}

impl PieceCache {
    /// The tokens in the first `length` bytes of `rest`.
    #[inline]
    fn count(&mut self, library: &Tokenizer, rest: &[u8], length: usize) -> usize {
        let piece = &rest[..length];
        let encode = || library.bpe.count(piece);
        if length == 1 {
            1
        } else if length < 16 {
            let key = pack(rest, length);
            if let Some(&tokens) = self.short.get(&key) {
                return tokens.into();
            }
            if self.short.len() == MAX_SHORT_PIECES {
                self.short.clear();
            }
            usize::from(*self.short.entry(key).or_insert(encode() as u8))
        } else if length <= MAX_PIECE_BYTES {
            if let Some(&tokens) = self.long.get(piece) {
                return tokens.into();
            }
            if self.long.len() == MAX_LONG_PIECES {
                self.long.clear();
            }
            usize::from(*self.long.entry(piece.into()).or_insert(encode() as u8))
        } else {
            encode()
        }
    }
}

#[inline]
fn pack(rest: &[u8], length: usize) -> (u64, u64) {
    // Loading a fixed width and masking it is much faster than copying `length` bytes.
    let window = rest.first_chunk::<16>().copied().unwrap_or_else(|| {
        let mut window = [0; 16];
        window[..rest.len()].copy_from_slice(rest);
        window
    });
    let piece = u128::from_le_bytes(window) & ((1 << (8 * length)) - 1);
    (piece as u64, (piece >> 64) as u64 | (length as u64) << 56)
}
