//! Between a job and the sandbox: a checkout for the run, and the changes that the run left in it.

use std::fs::Metadata;

use ctxlab_corpus::Corpus;
use ctxlab_sandbox::{Checkout, Isolation, Sandbox, Template};

use crate::{Edit, Error, Job, ModelSpec, encoding};

/// Edits are stored whole in the run log. What is beyond these limits is only in the patch.
const MAX_EDITS: usize = 1000;
const MAX_EDIT_BYTES: usize = 4 << 20;

/// A fresh checkout for `job`: its own if it has one, and else one of its corpus.
pub(crate) fn of(job: &Job, isolation: Isolation) -> Result<Checkout, Error> {
    match &job.checkout {
        Some(make) => make(),
        None => Ok(Sandbox::new(isolation)?.checkout(&Template::corpus(&job.corpus)?, None)?),
    }
}

/// The text files among `paths`, as they are now. New hidden files, where agents keep their own
/// state, are no edits.
pub(crate) fn edits(
    checkout: &Checkout,
    mut paths: Vec<String>,
    corpus: &Corpus,
) -> Result<Vec<Edit>, ctxlab_sandbox::Error> {
    let is_new = |path: &String| corpus.get(path).is_none();
    paths.retain(|path| !(is_new(path) && path.starts_with('.')));
    paths.sort_by_key(is_new);
    paths.truncate(MAX_EDITS);
    paths.sort_unstable();
    let mut edits = Vec::new();
    for path in paths {
        let Ok(found) = checkout.path().join(&path).symlink_metadata() else {
            edits.push(Edit::new(path, None));
            continue;
        };
        let bytes = checkout.tree().read(&path)?.filter(|bytes| bytes.len() <= MAX_EDIT_BYTES);
        if let Some(decoded) = bytes.as_deref().and_then(ctxlab_io::decode) {
            let text = Some(decoded.text.into_owned());
            edits.push(Edit { path, text, executable: is_executable(&found) });
        }
    }
    Ok(edits)
}

/// The patch for what the `edit` tool did, with each file in the encoding that it had.
pub(crate) fn patch(job: &Job, spec: &ModelSpec, edits: &[Edit]) -> Result<String, Error> {
    let checkout = of(job, spec.isolation())?;
    for Edit { path, text, .. } in edits {
        let old = checkout.tree().read(path)?.unwrap_or_default();
        checkout.tree().write(path, encoding::like(&old, text.as_deref().unwrap_or("")))?;
    }
    Ok(checkout.diff()?.as_str().to_owned())
}

#[cfg(unix)]
#[allow(clippy::unnecessary_wraps, reason = "other platforms have no such bit")]
fn is_executable(file: &Metadata) -> Option<bool> {
    Some(std::os::unix::fs::MetadataExt::mode(file) & 0o100 != 0)
}

#[cfg(not(unix))]
fn is_executable(_: &Metadata) -> Option<bool> {
    None
}
