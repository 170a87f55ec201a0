//! Which candidates to try last, because a question would leave much unsaid or their tests are slow.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use ctxlab_io::Git;

use crate::error::Result;
use crate::mine::history::{self, Changed};
use crate::task::Task;

/// Tests that grow by more bytes than this expect far more than a question's examples show.
const MAX_GROWTH: usize = 5000;
/// Files of more tests than this take minutes to run, in mining and again for every patch.
const MAX_SIZE: usize = 500_000;

/// Moves the `candidates` with that many tests behind the others. Chores stay last of all.
pub(in crate::mine::repair) fn put_in_order(
    repo: &Path,
    head: &str,
    candidates: &mut [Task],
) -> Result<()> {
    let git = Git::new(repo).env("GIT_NO_LAZY_FETCH", "1");
    let layout = history::layout(&git, head)?;
    let pairs: Vec<_> =
        candidates.iter().filter_map(|it| it.fix.as_deref().zip(it.rev.as_deref())).collect();
    let mut changes = history::changes(&git, &pairs)?;
    for files in &mut changes {
        files.retain(|file| layout.is_test(&file.path));
    }
    let blobs = changes.iter().flatten().flat_map(|file| [&file.old_blob, &file.new_blob]);
    let blobs: String = blobs.flatten().flat_map(|blob| [blob, "\n"]).collect();
    let sizes = git.feed(&["cat-file", "--batch-check=%(objectname) %(objectsize)"], blobs)?;
    let sizes = String::from_utf8_lossy(&sizes);
    let sizes: HashMap<&str, &str> =
        sizes.lines().filter_map(|line| line.split_once(' ')).collect();
    let size = |blob: &Option<String>| -> usize {
        blob.as_deref().and_then(|blob| sizes.get(blob)?.parse().ok()).unwrap_or(0)
    };
    let is_large = |files: &[Changed]| {
        let growth = |file: &Changed| size(&file.new_blob).saturating_sub(size(&file.old_blob));
        files.iter().map(growth).sum::<usize>() > MAX_GROWTH
            || files.iter().map(|file| size(&file.new_blob)).sum::<usize>() > MAX_SIZE
    };
    let large: HashSet<String> = (pairs.iter().zip(&changes))
        .filter(|(_, files)| is_large(files))
        .map(|(&(fix, _), _)| fix.to_owned())
        .collect();
    candidates.sort_by_cached_key(|task| {
        let is_chore = task.tier.as_ref().is_some_and(|tier| tier.ends_with("chore"));
        (is_chore, task.fix.as_ref().is_some_and(|fix| large.contains(fix)))
    });
    Ok(())
}
