//! A folder of immutable packs, each holding `MessagePack` data for a list of content keys.
//!
//! A pack is written atomically and never changed, so processes share a shelf without locks. One
//! that is damaged, foreign or of another version is passed over, and what it held is rebuilt.
//!
//! Layout: [`MAGIC`], the BLAKE3 hash of the rest, the number of keys (u32), the keys, the body.

use std::fs::{self, File};
use std::io::{Read as _, Write as _};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use rustc_hash::FxHashSet;

/// Ends in the format's version. Raise it when outlines, terms or any stored type change.
const MAGIC: &[u8; 16] = b"ctxlab-rank 0004";
const HASHED_FROM: usize = MAGIC.len() + blake3::OUT_LEN;
const KEYS_FROM: usize = HASHED_FROM + 4;

/// Past either bound, the packs that have gone unused the longest are removed.
const MAX_PACKS: usize = 512;
const MAX_BYTES: u64 = 2 << 30;
const MAX_IDLE: Duration = Duration::from_hours(30 * 24);

/// Names what a stored value was computed from.
pub(crate) type Key = [u8; 16];

#[derive(Debug)]
pub(crate) struct Shelf {
    /// `None` keeps nothing.
    pub(crate) dir: Option<PathBuf>,
}

/// A pack of which only the keys have been read.
#[derive(Debug)]
pub(crate) struct Pack {
    path: PathBuf,
    pub(crate) keys: Vec<Key>,
}

impl Shelf {
    /// Packs that together hold what there is of `wanted`, the most useful first. A pack is chosen
    /// only if at least `min_share` of it is wanted and not in an earlier one.
    pub(crate) fn cover(&self, mut wanted: FxHashSet<Key>, min_share: f32) -> Vec<Pack> {
        let useful = |pack: &Pack, wanted: &FxHashSet<Key>| {
            pack.keys.iter().filter(|key| wanted.contains(*key)).count()
        };
        let paths = self.dir.as_deref().map(files_in).unwrap_or_default();
        let packs = paths.into_par_iter().filter_map(Pack::open);
        // Lazy greedy set cover: a count only falls, so one that is still right is the largest.
        let mut queue: Vec<(usize, Pack)> =
            packs.map(|pack| (useful(&pack, &wanted), pack)).collect();
        let order = |(count, pack): &(usize, Pack)| (*count, usize::MAX - pack.keys.len());
        queue.sort_by_key(order);
        let mut chosen = Vec::new();
        while let Some((before, pack)) = queue.pop() {
            let count = if before == 0 { 0 } else { useful(&pack, &wanted) };
            if count == 0 || (count as f32) < min_share * pack.keys.len() as f32 {
                continue;
            }
            if count == before {
                for key in &pack.keys {
                    wanted.remove(key);
                }
                chosen.push(pack);
            } else {
                let entry = (count, pack);
                queue.insert(queue.partition_point(|other| order(other) < order(&entry)), entry);
            }
        }
        chosen
    }

    /// Stores a pack if it can: without a writable cache, the work is only done again next time.
    pub(crate) fn put(&self, keys: &[Key], body: impl serde::Serialize) {
        let Some(dir) = &self.dir else { return };
        let mut bytes = MAGIC.to_vec();
        bytes.resize(HASHED_FROM, 0);
        bytes.extend((keys.len() as u32).to_le_bytes());
        bytes.extend(keys.as_flattened());
        if rmp_serde::encode::write(&mut bytes, &body).is_ok() {
            let hash = blake3::hash(&bytes[HASHED_FROM..]);
            bytes[MAGIC.len()..HASHED_FROM].copy_from_slice(hash.as_bytes());
            let name = format!("{}.pack", &hash.to_hex()[..32]);
            // It is not synced to disk, which is slow: its hash shows if a crash has torn it.
            let write = || {
                fs::create_dir_all(dir)?;
                let mut file =
                    tempfile::Builder::new().make_in(dir, |path| File::create_new(path))?;
                file.write_all(&bytes)?;
                file.persist(dir.join(name)).map_err(|failed| failed.error)
            };
            if let Err(error) = write() {
                tracing::debug!("going on without the cache: {error}");
            }
        }
    }

    /// Bounds this shelf, and clears the idle packs of its neighbours. `in_use` packs are spared.
    pub(crate) fn prune(&self, in_use: usize) {
        let Some(dir) = &self.dir else { return };
        for shelf in dir.parent().map(files_in).unwrap_or_default() {
            let mut packs: Vec<_> = (files_in(&shelf).into_iter())
                .filter(|path| path.extension().is_some_and(|extension| extension == "pack"))
                .filter_map(|path| {
                    let metadata = path.metadata().ok()?;
                    let idle = metadata.modified().ok()?.elapsed().unwrap_or_default();
                    Some((idle, metadata.len(), path))
                })
                .collect();
            packs.sort();
            let mut total = 0;
            for (position, (idle, size, path)) in packs.into_iter().enumerate() {
                total += size;
                let is_spare = shelf == *dir && position >= in_use;
                if idle > MAX_IDLE || (is_spare && (position >= MAX_PACKS || total > MAX_BYTES)) {
                    let _ = fs::remove_file(path);
                }
            }
        }
    }
}

impl Pack {
    fn open(path: PathBuf) -> Option<Self> {
        path.extension().filter(|extension| *extension == "pack")?;
        let mut file = File::open(&path).ok()?;
        let mut head = [0; KEYS_FROM];
        file.read_exact(&mut head).ok().filter(|()| head.starts_with(MAGIC))?;
        let count = u32::from_le_bytes(*head.last_chunk()?) as usize;
        let fits = count.checked_mul(size_of::<Key>())? as u64 <= file.metadata().ok()?.len();
        let mut keys = fits.then(|| vec![Key::default(); count])?;
        file.read_exact(keys.as_flattened_mut()).ok()?;
        Some(Self { path, keys })
    }

    /// Checks the whole pack against its hash, and hands its body to `decode`.
    pub(crate) fn read<T>(&self, decode: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let bytes = fs::read(&self.path).ok()?;
        let is_intact = bytes.get(HASHED_FROM..).is_some_and(|hashed| {
            blake3::hash(hashed).as_bytes() == &bytes[MAGIC.len()..HASHED_FROM]
        });
        let body = bytes.get(KEYS_FROM + self.keys.as_flattened().len()..).filter(|_| is_intact);
        let value = body.and_then(decode);
        let _ = match value {
            Some(_) => (File::options().append(true).open(&self.path))
                .and_then(|file| file.set_modified(SystemTime::now())),
            None => fs::remove_file(&self.path),
        };
        value
    }
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
