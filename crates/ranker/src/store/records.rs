//! One value per key, taken from memory, else from a shelf, else computed.

use std::sync::{Arc, Mutex};

use ctxlab_io::lock;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::{ByteBuf, Bytes};

use super::shelf::{Key, Shelf};
use crate::error::Result;

/// When values are spread over more packs than this, all but the largest few are joined.
const MAX_SPREAD: usize = 16;

/// Remembers the values of the latest request, which a neighbouring commit nearly repeats.
#[derive(Debug)]
pub(crate) struct Records<T> {
    latest: Mutex<FxHashMap<Key, Arc<T>>>,
}

impl<T> Default for Records<T> {
    fn default() -> Self {
        Self { latest: Mutex::default() }
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync> Records<T> {
    /// The value of each key, and how many had to be computed. `compute` gets the positions of
    /// those keys, and returns their values in that order.
    pub(crate) fn get(
        &self,
        store: &Shelf,
        keys: &[Key],
        compute: impl FnOnce(&[usize]) -> Result<Vec<T>>,
    ) -> Result<(Vec<Arc<T>>, usize)> {
        let mut found: FxHashMap<Key, Arc<T>> = {
            let latest = lock(&self.latest);
            keys.iter().filter_map(|key| Some((*key, latest.get(key)?.clone()))).collect()
        };
        let mut wanted: FxHashSet<Key> =
            keys.iter().filter(|key| !found.contains_key(*key)).copied().collect();
        let packs = if wanted.is_empty() { Vec::new() } else { store.cover(wanted.clone(), 0.0) };
        let mut to_store = Vec::new();
        for (position, pack) in packs.iter().enumerate() {
            let values = pack.read(|body| decode(&pack.keys, body, &wanted));
            for (key, value) in values.unwrap_or_default() {
                wanted.remove(&key);
                found.insert(key, value);
                if packs.len() > MAX_SPREAD && position >= MAX_SPREAD / 4 {
                    to_store.push(key);
                }
            }
        }
        let missing: Vec<usize> = (0..keys.len()).filter(|&at| wanted.remove(&keys[at])).collect();
        if !missing.is_empty() {
            for (&position, value) in missing.iter().zip(compute(&missing)?) {
                found.insert(keys[position], Arc::new(value));
                to_store.push(keys[position]);
            }
        }
        if !to_store.is_empty() {
            let encode = |key| rmp_serde::to_vec(&*found[key]).map(ByteBuf::from).ok();
            if let Some(body) = to_store.par_iter().map(encode).collect::<Option<Vec<_>>>() {
                store.put(&to_store, body);
                store.prune(packs.len() + 1);
            }
        }
        let values = keys.iter().map(|key| found[key].clone()).collect();
        *lock(&self.latest) = found;
        Ok((values, missing.len()))
    }
}

fn decode<T: DeserializeOwned + Send + Sync>(
    keys: &[Key],
    body: &[u8],
    wanted: &FxHashSet<Key>,
) -> Option<Vec<(Key, Arc<T>)>> {
    let records: Vec<&Bytes> = rmp_serde::from_slice(body).ok()?;
    (keys.par_iter().zip(records))
        .filter(|(key, _)| wanted.contains(*key))
        .map(|(key, record)| Some((*key, Arc::new(rmp_serde::from_slice(record).ok()?))))
        .collect()
}
