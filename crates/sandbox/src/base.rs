//! Writes a template out as a repository with one commit, through a cache of such repositories.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

use ctxlab_io::{Git, secrets};
use walkdir::WalkDir;

use crate::entry::Place;
use crate::temporary::Temporary;
use crate::{Error, Result, Template, copy, repository};

/// The cache drops its least recently used repositories beyond either limit.
const MOST_BYTES: u64 = 2 << 30;
const MOST_REPOSITORIES: usize = 256;

const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tprotectNTFS = false
[user]\n\tname = ctxlab\n\temail = ctxlab@localhost\n[gc]\n\tauto = 0\n";
/// Overrides the template's own attributes, so that the files are the commit's bytes.
const ATTRIBUTES: &str = "* -text -eol -filter -ident -working-tree-encoding\n";

/// Fills the empty folder `tree` with the files of `template` and their `.git`.
pub(crate) fn check_out(template: &Template, cache: &Path, tree: &Path) -> Result<()> {
    let git_dir = tree.join(".git");
    let failed = Error::file("write", &git_dir);
    let basis = template.basis();
    let is_copied = !has_added_secret(basis)
        && match copy_repository(basis, cache, &git_dir) {
            // The cache only saves time, so the work goes on without it if it is read-only or full.
            Err(Error::Io(error)) => {
                tracing::debug!(%error, "checking out without the cache");
                copy::remove(&git_dir).map_err(&failed)?;
                false
            }
            copied => copied.map(|()| true)?,
        };
    if !is_copied {
        repository::create(&git_dir, &[("main", template.entries())])?;
    } else if !std::ptr::eq(basis, template) {
        repository::amend(&git_dir, &basis.only_beside(template), &template.only_beside(basis))?;
    }
    fs::write(git_dir.join("config"), CONFIG).map_err(&failed)?;
    fs::create_dir(git_dir.join("info")).map_err(&failed)?;
    fs::write(git_dir.join("info/attributes"), ATTRIBUTES).map_err(&failed)?;
    let args = ["-c", "checkout.workers=0", "-c", "core.fsync=none", "read-tree", "--reset", "-u"];
    Git::new(tree).isolated().run(&[&args[..], &["HEAD"]].concat())?;
    // Tools such as setuptools-scm take the project's version from the nearest tag.
    if let Some(tag) = template.tag() {
        Git::new(tree).isolated().run(&["update-ref", &format!("refs/tags/{tag}"), "HEAD"])?;
    }
    Ok(())
}

/// Whether a patch or an arm put a secret into `template`. CI saves the cache, so it must not get it.
fn has_added_secret(template: &Template) -> bool {
    let mut places = template.entries().values().map(|entry| &entry.place);
    places.any(|place| matches!(place, Place::Memory(bytes) if secrets::is_in(bytes)))
}

fn copy_repository(template: &Template, cache: &Path, to: &Path) -> Result<()> {
    let failed = Error::file("write", cache);
    fs::create_dir_all(cache).map_err(&failed)?;
    // Readers share this lock, and whoever removes repositories takes it alone.
    let lock = File::create(cache.with_extension("lock")).map_err(&failed)?;
    lock.lock_shared().map_err(&failed)?;
    let stored = cache.join(template.fingerprint());
    let is_new = !is_whole(&stored);
    if is_new {
        let aside = Temporary::new(cache)?;
        repository::create(aside.path(), &[("main", template.entries())])?;
        // Another run may have stored the same repository meanwhile.
        if fs::rename(aside.path(), &stored).is_err() && !is_whole(&stored) {
            copy::remove(&stored)
                .and_then(|()| fs::rename(aside.path(), &stored))
                .map_err(&failed)?;
        }
    }
    let _ = File::open(&stored).and_then(|folder| folder.set_modified(SystemTime::now()));
    copy::merge(&stored, to)?;
    if is_new && lock.unlock().is_ok() && lock.try_lock().is_ok() {
        prune(cache);
    }
    Ok(())
}

fn is_whole(repository: &Path) -> bool {
    repository.join("refs/heads/main").is_file()
}

fn prune(cache: &Path) {
    let mut stored: Vec<_> = fs::read_dir(cache).into_iter().flatten().flatten().collect();
    stored.sort_by_cached_key(|it| Reverse(it.metadata().and_then(|it| it.modified()).ok()));
    let mut bytes = 0;
    for (newer, repository) in stored.iter().enumerate() {
        let packs = WalkDir::new(repository.path().join("objects/pack")).into_iter().flatten();
        bytes += packs.filter_map(|pack| Some(pack.metadata().ok()?.len())).sum::<u64>();
        if newer >= MOST_REPOSITORIES || (newer > 0 && bytes > MOST_BYTES) {
            // The branch is removed first, so that a partly removed repository is never used.
            let _ = fs::remove_file(repository.path().join("refs/heads/main"));
            let _ = copy::remove(&repository.path());
        }
    }
}
