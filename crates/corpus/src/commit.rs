//! The files of a commit, read from the object store with no checkout.

use std::borrow::Cow;
use std::sync::Arc;

use crate::attributes::{self, Attributes, Marked};
use crate::blobs::Blobs;
use crate::file::{Entries, Origin, Place, Refusal};
use crate::rules::Rules;
use crate::{Reason, Result};

pub(crate) const SUBMODULE_MODE: &str = "160000";
pub(crate) const FILE_MODE: &str = "100644";
pub(crate) const SYMLINK_MODE: &str = "120000";
pub(crate) const EXECUTABLE_MODE: &str = "100755";

/// Adds the entries of `commit` as repository number `repo`, their paths after `prefix`.
pub(crate) fn scan(
    blobs: &Blobs,
    commit: &str,
    (repo, prefix): (usize, &str),
    rules: &Rules,
    entries: &mut Entries,
) -> Result<()> {
    let listing = blobs.git.run(&["ls-tree", "-r", "-z", commit])?;
    let (mut pending, mut names) = (Vec::new(), Vec::new());
    let own = rules.outputs_under(blobs.git.dir());
    let attributes = if rules.options.is_by_content {
        Attributes::default()
    } else {
        attributes(blobs, commit, &listing)
    };
    for record in listing.split(|&byte| byte == 0) {
        // "mode type object<TAB>path"
        let record = String::from_utf8_lossy(record);
        let Some((facts, repo_path)) = record.split_once('\t') else { continue };
        let path = [prefix, repo_path].concat();
        if !rules.matches(&path, repo_path) {
            continue;
        }
        let mode = facts.split(' ').next().unwrap_or_default();
        let name: Arc<str> = facts.rsplit(' ').next().unwrap_or_default().into();
        let mut place = Place::new(repo, prefix, Origin::Blob(Arc::clone(&name)));
        place.executable = mode == EXECUTABLE_MODE;
        let marked = attributes.of(repo_path);
        let verdict = rules.check_name(repo_path, &own).and(match mode {
            _ if matches!(record, Cow::Owned(_)) => Err(Reason::BadName.into()),
            SUBMODULE_MODE => Err(Reason::Submodule.into()),
            SYMLINK_MODE => Err(Reason::Symlink.into()),
            _ => marked.check(),
        });
        if let Err(refusal) = verdict {
            entries.push(path, place, Err(refusal));
        } else {
            pending.push((path, place, marked));
            names.push(name);
        }
    }
    let scanned = names.iter().zip(blobs.scan(&names, rules)?);
    for ((path, place, marked), (name, mut scanned)) in pending.into_iter().zip(scanned) {
        if marked == Marked::Text && matches!(scanned, Err(Refusal(Reason::Binary, _))) {
            let bytes = blobs.read(name)?;
            scanned = rules.scan_marked(&bytes, bytes.len() as u64);
        }
        entries.push(path, place, scanned);
    }
    Ok(())
}

fn attributes(blobs: &Blobs, commit: &str, listing: &[u8]) -> Attributes {
    let folders = listing.split(|&byte| byte == 0).filter_map(|record| {
        let record = record.strip_suffix(attributes::FILE.as_bytes())?;
        let (_, folder) = std::str::from_utf8(record).ok()?.split_once('\t')?;
        (folder.is_empty() || folder.ends_with('/')).then_some(folder)
    });
    Attributes::read(blobs.git.dir(), folders, |_, path| {
        blobs.read(&format!("{commit}:{path}")).ok()
    })
}
