//! Which candidates to try last, because a question would leave the most unsaid about them.

use std::collections::HashMap;
use std::path::Path;

use ctxlab_io::Git;

use crate::error::Result;
use crate::mine::history::{self, Changed};
use crate::task::Task;

/// Tests that grow by more bytes than this expect far more than a question's examples show.
const MAX_GROWTH: usize = 5000;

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
    let growth = |file: &Changed| size(&file.new_blob).saturating_sub(size(&file.old_blob));
    let growths: HashMap<String, usize> = (pairs.iter().zip(&changes))
        .map(|(&(fix, _), files)| (fix.to_owned(), files.iter().map(growth).sum()))
        .collect();
    candidates.sort_by_cached_key(|task| {
        let growth = task.fix.as_ref().and_then(|fix| growths.get(fix));
        (task.tier.as_ref().is_some_and(|tier| tier.ends_with("chore")), growth > Some(&MAX_GROWTH))
    });
    Ok(())
}
