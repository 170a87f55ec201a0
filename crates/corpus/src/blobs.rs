//! Reads blobs from a git object store, and remembers what it found in each.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::thread;

use ctxlab_io::{Objects, lock};

use crate::file::{Refusal, Scanned};
use crate::rules::Rules;
use crate::{Error, Git, Reason, Result};

/// Fewer blobs than this do not repay another process.
const BLOBS_PER_PROCESS: usize = 128;

#[derive(Debug)]
pub(crate) struct Blobs {
    pub(crate) git: Git,
    seen: Mutex<HashMap<Arc<str>, Scanned>>,
    idle: Mutex<Vec<Objects>>,
}

impl Blobs {
    pub(crate) fn new(git: Git) -> Self {
        Self { git, seen: Mutex::default(), idle: Mutex::default() }
    }

    /// What each of `names` holds, reading only those not seen before.
    pub(crate) fn scan(&self, names: &[Arc<str>], rules: &Rules) -> Result<Vec<Scanned>> {
        let mut unseen: Vec<&Arc<str>> = {
            let seen = lock(&self.seen);
            names.iter().filter(|name| !seen.contains_key(*name)).collect()
        };
        // In order of their names, which are hashes, large blobs spread evenly over the shares.
        unseen.sort_unstable();
        unseen.dedup();
        let share = unseen.len().div_ceil(rayon::current_num_threads()).max(BLOBS_PER_PROCESS);
        thread::scope(|scope| {
            let workers: Vec<_> = unseen
                .chunks(share)
                .map(|names| scope.spawn(move || self.scan_share(names, rules)))
                .collect();
            workers.into_iter().try_for_each(|worker| {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })?;
        let seen = lock(&self.seen);
        Ok(names.iter().map(|name| seen[name].clone()).collect())
    }

    fn scan_share(&self, names: &[&Arc<str>], rules: &Rules) -> Result<()> {
        let keep = |name: &&Arc<str>, blob: Option<(&[u8], u64)>| {
            let scanned = match blob {
                Some((bytes, size)) => rules.scan(bytes, size),
                None => Err(Refusal(Reason::Unreadable, Some(MISSING.to_owned()))),
            };
            lock(&self.seen).insert(Arc::clone(name), scanned);
        };
        Ok(self.git.read_objects(names, |size| rules.wanted(size), keep)?)
    }

    /// One blob's bytes, from a process that stays for the next request.
    pub(crate) fn read(&self, name: &str) -> Result<Vec<u8>> {
        let idle = lock(&self.idle).pop();
        let mut objects = idle.map_or_else(|| self.git.objects(), Ok)?;
        let bytes = objects.read(name)?;
        lock(&self.idle).push(objects);
        let missing = || io::Error::other(format!("{name} is {MISSING}"));
        bytes.ok_or_else(missing).map_err(Error::io(self.git.dir()))
    }
}

const MISSING: &str = "missing from the object store";
