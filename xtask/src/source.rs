//! What a user may write to name a repository.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use ctxlab_corpus::{Corpus, CorpusBuilder, Source};
use ctxlab_tasks::Task;

use crate::error::hinted;

/// Reads `[NAME=]PLACE`, where the place is a path, a git URL or `crate:name@version`.
///
/// A path means the folder as it is, unless there is a `rev` or the repository is bare. A URL with
/// no `rev` means `HEAD`. `PLACE#REV` gives one repository a revision of its own.
pub(crate) fn parse(text: &str, rev: Option<&str>) -> anyhow::Result<Source> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.@".contains(c))
    };
    if !Path::new(text).exists() {
        if let Some((name, place)) = text.split_once('=').filter(|(name, _)| is_name(name)) {
            return Ok(parse(place, rev)?.named(name));
        }
        if let Some((place, own_rev)) = text.rsplit_once('#')
            && (Path::new(place).exists() || is_url(place))
        {
            return parse(place, Some(own_rev));
        }
        if let Some(spec) = text.strip_prefix("crate:") {
            let (name, version) = spec.split_once('@').with_context(|| {
                hinted(format!("`{text}` has no version"), format!("write `crate:{spec}@1.2.3`"))
            })?;
            if let Some(rev) = rev {
                bail!(hinted(
                    format!("a crate has no revision `{rev}`"),
                    "its version pins it; leave the revision out"
                ));
            }
            return Ok(Source::krate(name, version));
        }
        if is_url(text) {
            return Ok(Source::url(text, rev.unwrap_or("HEAD")));
        }
    }
    Ok(rev.map_or_else(|| Source::folder(text), |rev| Source::git(text, rev)))
}

/// Starts a corpus of the [places](parse) that a user named, with `--include` and `--exclude`.
pub(crate) fn builder(
    places: &[String],
    rev: Option<&str>,
    include: &[String],
    exclude: &[String],
) -> anyhow::Result<CorpusBuilder> {
    let builder = include.iter().fold(Corpus::builder(), CorpusBuilder::include);
    let builder = exclude.iter().fold(builder, CorpusBuilder::exclude);
    places.iter().try_fold(builder, |builder, place| Ok(builder.source(parse(place, rev)?)))
}

/// Finds a task's repository. It is `owner/name` inside the `--repos` folder, bare or not, or else
/// that folder itself.
pub(crate) fn of_task(task: &Task, repos: &Path) -> anyhow::Result<PathBuf> {
    let name = task.repo.as_deref().unwrap_or(".");
    let is_repository = repos.join(".git").exists() || repos.join("HEAD").is_file();
    let nested =
        [repos.join(name), repos.join(format!("{name}.git"))].into_iter().find(|dir| dir.is_dir());
    // In a repository, a folder that has the repository's name is usually its package.
    let nested =
        nested.filter(|dir| !is_repository || name.contains('/') || dir.join(".git").exists());
    nested.or_else(|| is_repository.then(|| repos.to_owned())).with_context(|| {
        hinted(
            format!("no repository at {}", repos.join(name).display()),
            format!("clone `{name}` there, bare or not"),
        )
    })
}

/// Whether `text` is `scheme://…` or, as scp writes it, `user@host:path`.
fn is_url(text: &str) -> bool {
    text.split_once(':').is_some_and(|(start, rest)| {
        !start.contains(['/', '\\']) && (rest.starts_with("//") || start.contains('@'))
    })
}

/// The folder that remembers the hashes of files which have not changed.
pub(crate) fn hash_cache() -> std::path::PathBuf {
    ctxlab_io::cache_dir().join("hashes")
}
