//! Bare copies of remote repositories, kept in the user's cache.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use ctxlab_io::GitError;

use crate::{Error, Git, Result};

/// The cached copy of `url`, brought up to date unless `rev` is a commit that it has already.
pub(crate) fn fetch(url: &str, rev: &str) -> Result<PathBuf> {
    let failed = |error| match error {
        GitError::Failed { message, .. } => Error::Fetch {
            url: without_password(url),
            message: message.replace(url, &without_password(url)),
        },
        other => other.into(),
    };
    let cache = ctxlab_io::cache_dir().join("git");
    let cache = std::path::absolute(&cache).map_err(Error::io(&cache))?;
    let copy = cache.join(&blake3::hash(url.as_bytes()).to_hex()[..32]);
    let git = Git::new(&copy);
    let is_commit = matches!(rev.len(), 40 | 64) && rev.bytes().all(|b| b.is_ascii_hexdigit());
    if !copy.is_dir() {
        tracing::info!(url = without_password(url), "cloning");
        fs::create_dir_all(&cache).map_err(Error::io(&cache))?;
        // Cloned aside and then renamed, so that no other process sees half a repository.
        let aside = tempfile::tempdir_in(&cache).map_err(Error::io(&cache))?;
        let clone = aside.path().join("clone");
        let mut args = ["clone", "--bare", "-q", "--", url].map(OsStr::new).to_vec();
        args.push(clone.as_os_str());
        Git::new(&cache).run(&args).map_err(failed)?;
        // The cache may be saved, and the address may hold a password.
        Git::new(&clone).run(&["config", "remote.origin.url", &without_password(url)])?;
        if let Err(error) = fs::rename(&clone, &copy)
            && !copy.is_dir()
        {
            return Err(Error::io(&copy)(error));
        }
    } else if !is_commit || git.resolve(rev).is_err() {
        tracing::info!(url = without_password(url), "fetching");
        let refs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        git.run(&["fetch", "-q", "--prune", "--", url, refs[0], refs[1]]).map_err(failed)?;
    }
    if is_commit && git.resolve(rev).is_err() {
        // A commit on no branch, such as a pull request's.
        git.run(&["fetch", "-q", "--", url, rev]).map_err(failed)?;
    }
    Ok(copy)
}

/// `url` without the credentials that it may carry, fit for messages.
fn without_password(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    authority
        .rfind('@')
        .map_or_else(|| url.to_owned(), |at| format!("{scheme}://{}", &rest[at + 1..]))
}
