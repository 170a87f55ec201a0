//! Where a repository comes from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ctxlab_io::GitError;

use crate::blobs::Blobs;
use crate::{Error, Git, Repo, Result, crates, remote};

/// One repository to put in a corpus.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    kind: Kind,
    name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    Folder(PathBuf),
    Git { path: PathBuf, rev: String },
    Url { url: String, rev: String },
    Crate { name: String, version: String },
}

impl Source {
    /// A folder as it is now, less what git ignores. A bare repository means its `HEAD`.
    pub fn folder(path: impl AsRef<Path>) -> Self {
        Self { kind: Kind::Folder(path.as_ref().to_owned()), name: None }
    }

    /// A commit of the repository at `path`. A folder inside a work tree means only that folder.
    pub fn git(path: impl AsRef<Path>, rev: impl Into<String>) -> Self {
        Self { kind: Kind::Git { path: path.as_ref().to_owned(), rev: rev.into() }, name: None }
    }

    /// A commit of a remote repository, which is cloned into the user's cache folder.
    pub fn url(url: impl Into<String>, rev: impl Into<String>) -> Self {
        Self { kind: Kind::Url { url: url.into(), rev: rev.into() }, name: None }
    }

    /// An exact version of a published crate.
    pub fn krate(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { kind: Kind::Crate { name: name.into(), version: version.into() }, name: None }
    }

    /// Names the repository, which is otherwise called after its folder, URL or crate.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Fetches the source if it is remote, and pins it without reading any file.
    ///
    /// [`Repo::git_dir`] then gives a URL's history.
    pub fn resolve(&self) -> Result<Repo> {
        let mut repo = match &self.kind {
            Kind::Folder(path) => open_folder(path)?,
            Kind::Git { path, rev } => open_commit(path, rev)?,
            Kind::Url { url, rev } => {
                let name = url.trim_end_matches('/').trim_end_matches("/.git");
                let name = name.rsplit(['/', ':', '\\']).next().unwrap_or(url);
                let repo = open_commit(&remote::fetch(url, rev)?, rev)?;
                Repo { name: name.trim_end_matches(".git").to_owned(), ..repo }
            }
            Kind::Crate { name, version } => Repo {
                root: Some(existing(&crates::fetch(name, version)?)?),
                version: Some(version.clone()),
                ..Repo::called(name)
            },
        };
        if let Some(name) = &self.name {
            repo.name.clone_from(name);
        }
        Ok(repo)
    }
}

fn existing(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Err(Error::NotAFolder { path: path.to_owned() });
    }
    path.canonicalize().map_err(Error::io(path))
}

fn folder_name(root: &Path) -> String {
    let name = root.iter().rev().find(|part| *part != ".git").unwrap_or_default();
    let name = name.to_string_lossy();
    match name.trim_end_matches(".git") {
        "" | "/" | "\\" => "root".to_owned(),
        name => name.to_owned(),
    }
}

/// The git directory of the repository around the folder, and whether the folder is in a work tree.
fn locate(git: &Git) -> Result<Option<(PathBuf, bool)>, GitError> {
    match git.text(&["rev-parse", "--is-inside-work-tree", "--absolute-git-dir"]) {
        Ok(text) => Ok(text.split_once('\n').map(|(inside, dir)| (dir.into(), inside == "true"))),
        Err(GitError::NotARepository { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

fn open_folder(path: &Path) -> Result<Repo> {
    let root = existing(path)?;
    let git = Git::new(&root);
    let found = match locate(&git) {
        Err(GitError::NotInstalled { .. })
            if !root.ancestors().any(|dir| dir.join(".git").exists()) =>
        {
            None
        }
        found => found?,
    };
    let mut repo = Repo::called(&folder_name(&root));
    if let Some((git_dir, in_work_tree)) = found {
        if !in_work_tree {
            return open_commit(path, "HEAD");
        }
        repo.commit = git.resolve("HEAD").ok();
        repo.git_dir = Some(git_dir);
        repo.blobs = Some(Arc::new(Blobs::new(git)));
    }
    Ok(Repo { root: Some(root), ..repo })
}

fn open_commit(path: &Path, rev: &str) -> Result<Repo> {
    let root = existing(path)?;
    let git = Git::new(&root);
    let (git_dir, _) =
        locate(&git)?.ok_or_else(|| Error::NotARepository { path: path.to_owned() })?;
    Ok(Repo {
        commit: Some(git.resolve(rev)?),
        git_dir: Some(git_dir),
        blobs: Some(Arc::new(Blobs::new(git))),
        ..Repo::called(&folder_name(&root))
    })
}
