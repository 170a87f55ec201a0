//! Lists the files of a commit, a work tree or a plain folder.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ctxlab_io::{Git, GitError};

use crate::entry::{self, Entries, Entry, Mode, Place, Spool};
use crate::folder::{Folder, Found};
use crate::name::{self, Name};
use crate::{Error, Result, Template, os};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\n";
/// The specification of Git LFS keeps pointers below this size.
const LFS_POINTER_LIMIT: u64 = 1024;

/// A path that checkouts of a [`Template`](crate::Template) lack, or have only a pointer for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Omission {
    pub(crate) path: String,
    pub(crate) reason: Reason,
}

/// Why there is an [`Omission`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// A submodule's commit is not on this machine.
    Submodule,
    /// The content of a Git LFS file is not on this machine.
    Lfs,
    /// The file is untracked, and looks like a secret.
    Secret,
    /// The file cannot be read, is over 1 GiB, or is missing from the repository's objects.
    Unreadable,
    /// Git refuses to check the path out.
    BadName,
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self.reason {
            Reason::Submodule => {
                "is a submodule that is not here (run `git submodule update --init --recursive`)"
            }
            Reason::Lfs => "is only a Git LFS pointer (run `git lfs fetch --all`)",
            Reason::Secret => "is untracked and looks like a secret (commit it if it is a fixture)",
            Reason::Unreadable => "cannot be read, or is larger than 1 GiB",
            Reason::BadName => "has a name that git does not check out",
        };
        write!(f, "`{}` {reason}", self.path.escape_debug())
    }
}

/// All that a template consists of.
#[derive(Clone, Debug, Default)]
pub(crate) struct Listing {
    pub(crate) entries: Entries,
    pub(crate) omissions: Vec<Omission>,
    /// The folders that the files came from, which no sandbox may show.
    pub(crate) origins: Vec<PathBuf>,
    pub(crate) history: Option<Arc<History>>,
    /// See [`Template::built_on`].
    pub(crate) basis: Option<Template>,
}

/// The commit that a listing was read from, or that its work tree was at.
#[derive(Debug)]
pub(crate) struct History {
    pub(crate) git: Git,
    commit: String,
    tag: OnceLock<Option<String>>,
}

impl History {
    fn new(dir: &Path, commit: String) -> Arc<Self> {
        Arc::new(Self { git: Git::new(dir), commit, tag: OnceLock::new() })
    }

    /// The nearest tag with a digit in it, at or before the commit.
    pub(crate) fn tag(&self) -> Option<&str> {
        let describe = ["describe", "--tags", "--abbrev=0", "--match=*[0-9]*", &self.commit];
        self.tag.get_or_init(|| self.git.text(&describe).ok()).as_deref()
    }
}

/// A repository, as seen from one folder of it.
struct Located {
    git: Arc<Git>,
    /// The git directory that all of its work trees share.
    common: PathBuf,
    own: PathBuf,
    /// The top of the work tree, unless the folder is in none.
    top: Option<PathBuf>,
    /// The folder's path from the top of the work tree. It is empty or ends in a slash.
    prefix: Name,
}

impl Located {
    fn new(dir: &Path) -> Result<Self, GitError> {
        let git = Git::new(dir);
        let facts = ["--git-common-dir", "--git-dir", "--is-inside-work-tree", "--show-prefix"];
        let reply = git.run(&[&["rev-parse"], &facts[..]].concat())?;
        let mut lines = reply.split(|&byte| byte == b'\n');
        let mut line = || lines.next().unwrap_or_default();
        let absolute = |line| dir.join(os::path_of(line)).canonicalize().unwrap_or(dir.to_owned());
        let (common, own) = (absolute(line()), absolute(line()));
        let (has_tree, prefix) = (line() == b"true", line().to_vec());
        let top = dir.ancestors().nth(name::parents(&prefix).count()).filter(|_| has_tree);
        Ok(Self { git: Arc::new(git), common, own, top: top.map(Path::to_owned), prefix })
    }

    /// The places where git may keep the submodule that is at `path` in `commit`.
    fn submodule_dirs(&self, commit: &str, path: &[u8]) -> Vec<PathBuf> {
        let path = [&self.prefix, path].concat();
        let modules = format!("{commit}:.gitmodules");
        let settings = self.git.run(&["config", "-z", "--blob", &modules, "--list"]);
        let settings = settings.unwrap_or_default();
        let ending = [b".path\n", &path[..]].concat();
        let mut names = settings
            .split(|&byte| byte == 0)
            .filter_map(|setting| setting.strip_prefix(b"submodule.")?.strip_suffix(&ending[..]));
        let module = names.find(|module| name::is_valid(module)).unwrap_or(&path);
        let kept =
            [&self.own, &self.common].map(|dir| dir.join("modules").join(os::path_of(module)));
        let checked_out = self.top.iter().map(|top| top.join(os::path_of(&path)));
        let checked_out = checked_out.filter(|dir| dir.join(".git").exists());
        checked_out.chain(kept.into_iter().filter(|dir| dir.join("HEAD").is_file())).collect()
    }
}

impl Listing {
    pub(crate) fn of_commit(dir: &Path, rev: &str) -> Result<Self> {
        let mut listing = Self::default();
        let repository = Located::new(&dir.canonicalize().map_err(Error::file("read", dir))?)?;
        let commit = repository.git.resolve(rev)?;
        listing.add_commit(&repository, &commit, b"")?;
        listing.history = Some(History::new(repository.git.dir(), commit));
        Ok(listing)
    }

    pub(crate) fn of_folder(dir: &Path) -> Result<Self> {
        let mut listing = Self::default();
        dir.read_dir().map_err(Error::file("read", dir))?;
        let dir = dir.canonicalize().map_err(Error::file("read", dir))?;
        listing.add_folder(&dir, b"", &Spool::new()?)?;
        listing.history = Git::new(&dir).resolve("HEAD").ok().map(|head| History::new(&dir, head));
        Ok(listing)
    }

    fn omit(&mut self, name: &[u8], reason: Reason) {
        self.omissions.push(Omission { path: name::text(name).into_owned(), reason });
    }

    fn add_origins(&mut self, repository: &Located) {
        let main_tree = repository.common.parent().filter(|_| repository.common.ends_with(".git"));
        let origins = [Some(&*repository.common), main_tree, repository.top.as_deref()];
        self.origins.extend(origins.into_iter().flatten().map(Path::to_owned));
    }

    fn add_commit(&mut self, repository: &Located, commit: &str, under: &[u8]) -> Result<()> {
        self.add_origins(repository);
        let mut entries = Entries::new();
        for (facts, path) in records(&repository.git.run(&["ls-tree", "-r", "-l", "-z", commit])?) {
            let [mode, _, id, size] = facts[..] else { continue };
            let name = name::join(under, path);
            match Mode::parse(mode) {
                _ if !name::is_valid(path) => self.omit(&name, Reason::BadName),
                Some(_) if size.parse::<u64>().is_err() => self.omit(&name, Reason::Unreadable),
                Some(mode) => drop(entries.insert(name, blob(repository, mode, id))),
                None => {
                    let dirs = repository.submodule_dirs(commit, path);
                    let mut modules = dirs.iter().filter_map(|dir| open_module(dir));
                    match modules.find(|module| module.git.resolve(id).is_ok()) {
                        Some(module) => self.add_commit(&module, id, &name)?,
                        None => self.omit(&name, Reason::Submodule),
                    }
                }
            }
        }
        self.add_with_lfs(repository, entries)
    }

    fn add_folder(&mut self, dir: &Path, under: &[u8], spool: &Arc<Spool>) -> Result<()> {
        let repository = match Located::new(dir) {
            Ok(bare) if bare.top.is_none() => {
                return self.add_commit(&bare, &bare.git.resolve("HEAD")?, under);
            }
            Ok(repository) => Some(repository),
            Err(GitError::NotARepository { .. }) => None,
            Err(error) => return Err(error.into()),
        };
        let mut paths = repository.as_ref().map(list_work_tree).transpose()?.unwrap_or_default();
        // If the enclosing repository ignores the whole folder, it is read as a plain folder.
        if paths.is_empty() && repository.as_ref().is_none_or(|found| !found.prefix.is_empty()) {
            paths = list_plain_folder(dir);
        }
        self.origins.push(dir.to_owned());
        let (folder, mut entries) = (Folder::at(dir), Entries::new());
        for (path, status) in paths {
            let name = name::join(under, &path);
            let inner = dir.join(os::path_of(&path));
            match (folder.find(&path), status) {
                _ if !name::is_valid(&path) => self.omit(&name, Reason::BadName),
                (Ok(Found::File(_, bytes)), Status::Untracked)
                    if ctxlab_corpus::is_secret(&name::text(&name), &bytes) =>
                {
                    self.omit(&name, Reason::Secret);
                }
                (Ok(Found::File(mode, bytes)), _) => {
                    entries.insert(name, spool.add(mode, &bytes)?);
                }
                (Ok(Found::Folder), _) if inner.join(".git").exists() => {
                    self.add_folder(&inner, &name, spool)?;
                }
                (Ok(_), Status::Submodule) => self.omit(&name, Reason::Submodule),
                (Ok(Found::Nothing), Status::Sparse(entry)) => drop(entries.insert(name, entry)),
                (Ok(_), _) => {}
                (Err(_), _) => self.omit(&name, Reason::Unreadable),
            }
        }
        let Some(repository) = repository else {
            self.entries.append(&mut entries);
            return Ok(());
        };
        self.add_origins(&repository);
        self.add_with_lfs(&repository, entries)
    }

    /// Adds `entries`, with the content of Git LFS in place of its pointers.
    fn add_with_lfs(&mut self, repository: &Located, mut entries: Entries) -> Result<()> {
        // The attributes of a sub-folder may be set above it.
        let mut may_use_lfs = !repository.prefix.is_empty();
        let attributes = entries.iter().filter(|(name, _)| name.ends_with(b".gitattributes"));
        entry::read_each(attributes, |_, _, bytes| {
            may_use_lfs |= memchr::memmem::find(bytes, b"filter=lfs").is_some();
            Ok(())
        })?;
        let mut pointers = Vec::new();
        entry::read_each(entries.iter().filter(|_| may_use_lfs), |name, mode, bytes| {
            pointers.extend(lfs_object(bytes).map(|id| (name.clone(), mode, id)));
            Ok(())
        })?;
        for (name, mode, id) in pointers {
            let objects = repository.common.join("lfs/objects");
            let path = objects.join(&id[..2]).join(&id[2..4]).join(&id);
            if path.is_file() {
                entries.insert(name, Entry { mode, id: id.into(), place: Place::Disk(path) });
            } else {
                self.omit(&name, Reason::Lfs);
            }
        }
        self.entries.append(&mut entries);
        Ok(())
    }
}

/// A submodule's repository, which may name a work tree that is gone.
fn open_module(dir: &Path) -> Option<Located> {
    Located::new(dir).ok().or_else(|| {
        let git = Arc::new(Git::new(dir).env("GIT_DIR", dir).env("GIT_WORK_TREE", dir));
        let (common, own) = (dir.to_owned(), dir.to_owned());
        dir.join("HEAD").is_file().then(|| Located { git, common, own, top: None, prefix: vec![] })
    })
}

fn blob(repository: &Located, mode: Mode, id: &str) -> Entry {
    Entry { mode, id: id.into(), place: Place::Blob(Arc::clone(&repository.git)) }
}

/// The fields before the tab, and the path after it, in each record of git's `-z` output.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = (Vec<&str>, &[u8])> {
    output.split(|&byte| byte == 0).filter_map(|record| {
        let (facts, path) = record.split_at(memchr::memchr(b'\t', record)?);
        Some((str::from_utf8(facts).ok()?.split_ascii_whitespace().collect(), &path[1..]))
    })
}

/// The hash that `bytes` point to, if they are a pointer of Git LFS.
fn lfs_object(bytes: &[u8]) -> Option<String> {
    let pointer =
        bytes.strip_prefix(LFS_POINTER).filter(|_| (bytes.len() as u64) < LFS_POINTER_LIMIT);
    let id =
        str::from_utf8(pointer?).ok()?.lines().find_map(|it| it.strip_prefix("oid sha256:"))?;
    (id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| id.to_owned())
}

enum Status {
    Tracked,
    Untracked,
    Submodule,
    /// Tracked, but left off the disk by a sparse checkout.
    Sparse(Entry),
}

fn list_work_tree(repository: &Located) -> Result<BTreeMap<Name, Status>> {
    let mut paths = BTreeMap::new();
    for (facts, path) in records(&repository.git.run(&["ls-files", "-z", "-t", "--stage"])?) {
        let [tag, mode, id, _] = facts[..] else { continue };
        let status = match Mode::parse(mode) {
            None => Status::Submodule,
            Some(mode) if tag == "S" => Status::Sparse(blob(repository, mode, id)),
            Some(_) => Status::Tracked,
        };
        paths.insert(path.to_vec(), status);
    }
    let others = repository.git.run(&["ls-files", "-z", "--others", "--exclude-standard"])?;
    for path in others.split(|&byte| byte == 0).filter(|path| !path.is_empty()) {
        // A repository inside this one is listed as its folder, with a slash.
        paths.insert(path.strip_suffix(b"/").unwrap_or(path).to_vec(), Status::Untracked);
    }
    Ok(paths)
}

fn list_plain_folder(dir: &Path) -> BTreeMap<Name, Status> {
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.standard_filters(false).git_ignore(true).require_git(false);
    walk.filter_entry(|found| found.file_name() != ".git");
    let files = walk.build().flatten().filter(|it| it.file_type().is_some_and(|it| !it.is_dir()));
    let names = files.filter_map(|file| Some(os::bytes_of(file.path().strip_prefix(dir).ok()?)));
    names.map(|name| (name, Status::Untracked)).collect()
}
