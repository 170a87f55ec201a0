//! The page's bulky texts: each stored once, compressed, and addressed by number.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};

/// Text in one chunk. Opening a cell inflates whole chunks, so they stay small.
const CHUNK_BYTES: usize = 256 << 10;
/// Encoded size past which packets and steps are left out, so that the page can still be mailed.
pub(crate) const ROOM_FOR_TEXTS: usize = 16 << 20;
/// The same for answers and grades, which matter more.
pub(crate) const ROOM_FOR_RUNS: usize = 20 << 20;

/// A compressed JSON array of texts, and the number of its first.
pub(crate) type Chunk = (usize, String);

#[derive(Clone, Debug, Default)]
pub(crate) struct Store {
    numbers: HashMap<blake3::Hash, usize>,
    pending: Vec<String>,
    pending_bytes: usize,
    sealed: Vec<Chunk>,
    sealed_bytes: usize,
    left_out: usize,
}

impl Store {
    pub(crate) fn add(&mut self, text: &str) -> usize {
        let next = self.numbers.len();
        let number = *self.numbers.entry(blake3::hash(text.as_bytes())).or_insert(next);
        if number == next {
            self.pending.push(text.to_owned());
            self.pending_bytes += text.len();
            if self.pending_bytes >= CHUNK_BYTES {
                self.seal();
            }
        }
        number
    }

    /// Adds a text that the page can do without, unless it is new and `room` is used up.
    pub(crate) fn add_within(&mut self, room: usize, text: &str) -> Option<usize> {
        if self.sealed_bytes < room {
            return Some(self.add(text));
        }
        let number = self.numbers.get(&blake3::hash(text.as_bytes())).copied();
        self.left_out += usize::from(number.is_none());
        number
    }

    /// How many texts found no room.
    pub(crate) fn left_out(&self) -> usize {
        self.left_out
    }

    pub(crate) fn into_chunks(mut self) -> Vec<Chunk> {
        if !self.pending.is_empty() {
            self.seal();
        }
        self.sealed
    }

    fn seal(&mut self) {
        let first = self.numbers.len() - self.pending.len();
        let json = serde_json::Value::from(std::mem::take(&mut self.pending)).to_string();
        // Once they are compressed, no writer could find a secret in them.
        let json = ctxlab_io::secrets::remove_tokens(&json);
        let zlib = miniz_oxide::deflate::compress_to_vec_zlib(json.as_bytes(), 3);
        let encoded = BASE64_STANDARD.encode(zlib);
        self.pending_bytes = 0;
        self.sealed_bytes += encoded.len();
        self.sealed.push((first, encoded));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inflate((first, encoded): &Chunk) -> (usize, Vec<String>) {
        let zlib = BASE64_STANDARD.decode(encoded).unwrap();
        let json = miniz_oxide::inflate::decompress_to_vec_zlib(&zlib).unwrap();
        (*first, serde_json::from_slice(&json).unwrap())
    }

    #[test]
    fn a_text_is_stored_once_and_numbered_across_chunks() {
        let big = "x".repeat(CHUNK_BYTES);
        let mut store = Store::default();
        assert_eq!(["a", &big, "a", "é\0", &big].map(|text| store.add(text)), [0, 1, 0, 2, 1]);
        let chunks: Vec<_> = store.into_chunks().iter().map(inflate).collect();
        assert_eq!(chunks, [(0, vec!["a".into(), big]), (2, vec!["é\0".into()])]);
    }

    #[test]
    fn past_the_budget_only_new_optional_texts_are_left_out() {
        let mut store = Store::default();
        store.add("known");
        store.sealed_bytes = 100;
        assert_eq!(store.add_within(100, "known"), Some(0));
        assert_eq!(store.add_within(100, "new"), None);
        assert_eq!(store.add("needed"), 1);
        assert_eq!(store.left_out(), 1);
    }
}
