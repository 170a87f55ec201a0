//! The commits behind a pin, latest first.
//!
//! Git takes longer to list them than the rest of a warm index takes to open. So the links between
//! commits are remembered, git is asked only about new ones, and the walk itself is done here.

use std::collections::BinaryHeap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ctxlab_corpus::Git;
use ctxlab_io::lock;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::store::{Key, Shelf, key};

/// How far back each repository is read, merges included.
const MAX_COMMITS: usize = 20_000;

#[derive(Debug, Serialize, Deserialize)]
struct Link {
    time: i64,
    parents: Vec<Arc<str>>,
}

type Links = FxHashMap<Arc<str>, Link>;

/// The links known so far, for each clone.
#[derive(Debug, Default)]
pub(super) struct Ancestry {
    clones: Mutex<FxHashMap<Key, Links>>,
}

impl Ancestry {
    /// `head` and its ancestors, less merges, and less first commits: those add every file.
    pub(super) fn list(
        &self,
        git: &Git,
        git_dir: &Path,
        head: &str,
        store: &Shelf,
    ) -> Result<Vec<Arc<str>>> {
        // Where a shallow clone is cut decides what its links are. A linked work tree is two deeper.
        let cuts = ["shallow", "../../shallow"]
            .map(|name| std::fs::read(git_dir.join(name)).unwrap_or_default());
        let clone = key(&[git_dir.as_os_str().as_encoded_bytes(), &cuts[0], &cuts[1]]);
        let pin = key(&[&clone, head.as_bytes()]);
        let remembered = lock(&self.clones).remove(&clone);
        let stored = || {
            let packs = store.cover([pin].into_iter().collect(), 0.0);
            packs.first()?.read(|body| rmp_serde::from_slice(body).ok())
        };
        let mut links: Links = remembered.or_else(stored).unwrap_or_default();
        let is_new = links.is_empty();
        let commits = walk(git, head, &mut links)?;
        if is_new {
            store.put(&[pin], &links);
            store.prune(1);
        }
        lock(&self.clones).insert(clone, links);
        Ok(commits)
    }
}

/// The order depends only on the commits, never on which links were known beforehand.
fn walk(git: &Git, head: &str, links: &mut Links) -> Result<Vec<Arc<str>>> {
    let mut batch = if links.is_empty() { MAX_COMMITS } else { 100 };
    let mut seen = FxHashSet::default();
    let mut queue = BinaryHeap::new();
    let mut commits = Vec::new();
    let mut next = vec![Arc::<str>::from(head)];
    for _ in 0..MAX_COMMITS {
        for id in next.drain(..).filter(|id| seen.insert(id.clone())) {
            if !links.contains_key(&id) {
                ask_git(git, &id, batch, links)?;
                batch = if batch < MAX_COMMITS { 2 * batch } else { 100 };
            }
            queue.extend(links.get(&id).map(|link| (link.time, id)));
        }
        let Some((_, id)) = queue.pop() else { break };
        next.extend_from_slice(&links[&id].parents);
        if next.len() == 1 {
            commits.push(id);
        }
    }
    Ok(commits)
}

fn ask_git(git: &Git, from: &str, count: usize, links: &mut Links) -> Result<()> {
    let limit = format!("--max-count={count}");
    let listing =
        git.text(&["rev-list", "--timestamp", "--parents", "--boundary", &limit, from, "--"]);
    for line in listing.map_err(Error::History)?.lines() {
        let mut fields = line.split(' ');
        let time = fields.next().and_then(|time| time.parse().ok()).unwrap_or_default();
        let Some(id) = fields.next().map(|id| id.trim_start_matches('-')) else { continue };
        links.insert(id.into(), Link { time, parents: fields.map(Arc::from).collect() });
    }
    Ok(())
}
