//! A cache file of small values, each under the hash of all that it was computed from.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::lock;

/// Raise it when the layout changes, or what any caller stores.
const CONTEXT: &str = concat!("ctxlab memo 1 ", env!("CARGO_PKG_VERSION"));
/// How many entries that were not asked for are kept when the file is written again.
const SPARE: usize = 20_000;

type Key = [u8; 16];

/// Remembers values of `N` bytes from one process to the next. Threads may share it.
///
/// A file that is missing, damaged or of another version counts as empty, and one that cannot be
/// written is no error. The file is written when the memo is dropped, if it has gained a value.
#[derive(Debug)]
pub struct Memo<const N: usize> {
    path: PathBuf,
    stored: HashMap<Key, [u8; N]>,
    /// The entries that were asked for or added.
    used: Mutex<Vec<(Key, [u8; N])>>,
}

impl<const N: usize> Memo<N> {
    /// Reads the file at `path`, which is a checksum followed by keys and values in turn.
    pub fn open(path: PathBuf) -> Self {
        let bytes = std::fs::read(&path).unwrap_or_default();
        let intact = bytes.split_first_chunk().filter(|(sum, body)| **sum == key(&[body]));
        let entries = intact.map_or(&[][..], |(_, body)| body).chunks_exact(size_of::<Key>() + N);
        let mut stored = HashMap::with_capacity(entries.len());
        stored.extend(
            entries.filter_map(|entry| Some((*entry.first_chunk()?, *entry.last_chunk()?))),
        );
        Self { path, stored, used: Mutex::default() }
    }

    /// The value that the file has for `inputs`.
    pub fn get(&self, inputs: &[&[u8]]) -> Option<[u8; N]> {
        let key = key(inputs);
        self.stored.get(&key).copied().inspect(|&value| lock(&self.used).push((key, value)))
    }

    /// Adds the value of `inputs`, for later processes.
    pub fn insert(&self, inputs: &[&[u8]], value: [u8; N]) {
        lock(&self.used).push((key(inputs), value));
    }
}

impl<const N: usize> Drop for Memo<N> {
    fn drop(&mut self) {
        let mut used = lock(&self.used);
        if used.iter().all(|(key, _)| self.stored.contains_key(key)) {
            return;
        }
        let used: HashMap<Key, [u8; N]> = used.drain(..).collect();
        let spare = self.stored.iter().filter(|(key, _)| !used.contains_key(*key)).take(SPARE);
        let entries = used.iter().chain(spare).flat_map(|(key, value)| [&key[..], value]);
        let body = entries.collect::<Vec<_>>().concat();
        if let Err(error) = crate::write_atomic(&self.path, &[&key(&[&body])[..], &body].concat()) {
            tracing::debug!("going on without the cache: {error}");
        }
    }
}

fn key(inputs: &[&[u8]]) -> Key {
    content_key(&[&[CONTEXT.as_bytes()], inputs].concat())
}

/// The name under which a cache keeps a value that was computed from `inputs`.
pub fn content_key(inputs: &[&[u8]]) -> [u8; 16] {
    let mut hasher = blake3::Hasher::new();
    for input in inputs {
        hasher.update(&(input.len() as u64).to_le_bytes()).update(input);
    }
    let mut key = Key::default();
    key.copy_from_slice(&hasher.finalize().as_bytes()[..size_of::<Key>()]);
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_outlive_the_memo_unless_the_file_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/memo");
        Memo::open(path.clone()).insert(&[b"a", b"b"], [1]);
        Memo::open(path.clone()).insert(&[b"ab"], [2]);
        let memo = Memo::open(path.clone());
        let found = [memo.get(&[b"a", b"b"]), memo.get(&[b"ab"]), memo.get(&[b"a"])];
        assert_eq!(found, [Some([1]), Some([2]), None]);

        let mut bytes = std::fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() += 1;
        std::fs::write(&path, bytes).unwrap();
        let memo = Memo::<1>::open(path);
        assert_eq!([memo.get(&[b"a", b"b"]), memo.get(&[b"ab"])], [None, None]);
    }
}
