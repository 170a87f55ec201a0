//! The recipe for a checkout.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ctxlab_corpus::Corpus;
use ctxlab_io::Scratch;

use crate::entry::{self, Entries, Entry, Mode, Spool};
use crate::source::Listing;
use crate::{Folder, Omission, Patch, Result, name, repository};

/// The files that a checkout starts with. They become its only commit, so git shows a program
/// neither what was taken out of the template nor anything from the source's history.
///
/// A template is cheap to clone and never changes: each method that edits it returns another.
#[derive(Clone, Default)]
pub struct Template(Arc<Listing>);

impl Template {
    /// A commit of the repository at `dir`, which may be bare. A folder inside a work tree means
    /// only that folder. Submodules and Git LFS content are included where this machine has them.
    pub fn commit(dir: impl AsRef<Path>, rev: &str) -> Result<Self> {
        Ok(Self(Arc::new(Listing::of_commit(dir.as_ref(), rev)?)))
    }

    /// A work tree or a plain folder as it stands now, less what git ignores. Later edits to it do
    /// not show. A bare repository means its `HEAD`.
    /// Untracked files that look like secrets are left out.
    pub fn folder(dir: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(Arc::new(Listing::of_folder(dir.as_ref())?)))
    }

    /// What `corpus` shows, and nothing that it withholds. See [`Corpus::contents`].
    pub fn corpus(corpus: &Corpus) -> Result<Self> {
        let (mut listing, spool) = (Listing::default(), Spool::new()?);
        for file in corpus.contents() {
            let (path, mode, bytes) = file?;
            let entry = spool.add(Mode::parse(mode).unwrap_or(Mode::File), &bytes)?;
            entry::insert(&mut listing.entries, name::of(path)?, entry);
        }
        Ok(Self(Arc::new(listing)))
    }

    /// The files alone, with no repository, for a program of the user's own that needs no sandbox.
    pub fn unpack(&self) -> Result<Scratch> {
        let scratch = Scratch::new()?;
        let folder = Folder::at(scratch.path());
        entry::read_each(self.entries(), |name, mode, bytes| folder.put(name, mode, bytes))?;
        Ok(scratch)
    }

    /// Another commit of the repository that this template was read from, if that has it.
    pub fn at(&self, rev: &str) -> Result<Option<Self>> {
        let history = self.0.history.as_ref().filter(|it| it.git.resolve(rev).is_ok());
        history.map(|history| Self::commit(history.git.dir(), rev)).transpose()
    }

    /// Several templates, each in the folder that its prefix names. An empty prefix is the top.
    pub fn side_by_side(parts: impl IntoIterator<Item = (impl AsRef<str>, Self)>) -> Result<Self> {
        let mut whole = Listing::default();
        for (prefix, part) in parts {
            let prefix = prefix.as_ref();
            let prefix = if prefix.is_empty() { Vec::new() } else { name::of(prefix)? };
            for (name, entry) in part.entries() {
                entry::insert(&mut whole.entries, name::join(&prefix, name), entry.clone());
            }
            whole.omissions.extend(part.omissions().iter().map(|omission| Omission {
                path: name::text(&name::join(&prefix, omission.path.as_bytes())).into_owned(),
                ..*omission
            }));
            whole.origins.extend_from_slice(part.origins());
        }
        Ok(Self(Arc::new(whole)))
    }

    /// This template after `patch`.
    pub fn patched(&self, patch: &Patch) -> Result<Self> {
        let before = entry::pick(self.entries(), patch.names());
        let after = repository::apply(&before, patch)?;
        Ok(self.edited(|listing| {
            listing.entries.retain(|name, _| !before.contains_key(name));
            for (name, entry) in after {
                entry::insert(&mut listing.entries, name, entry);
            }
        }))
    }

    /// This template with a file added or replaced. A file that was executable stays so.
    pub fn with_file(&self, path: &str, bytes: impl AsRef<[u8]>) -> Result<Self> {
        let name = name::of(path)?;
        let mode = self.entries().get(&name).map(|old| old.mode).filter(|old| *old != Mode::Link);
        let entry = Entry::new(mode.unwrap_or(Mode::File), bytes.as_ref());
        Ok(self.edited(|listing| entry::insert(&mut listing.entries, name, entry)))
    }

    /// This template with the `wanted` files and links of `other` added or replaced.
    #[must_use]
    pub fn with_files_of(&self, other: &Self, wanted: impl Fn(&str) -> bool) -> Self {
        self.edited(|listing| {
            for (name, entry) in other.entries().iter().filter(|it| wanted(&name::text(it.0))) {
                entry::insert(&mut listing.entries, name.clone(), entry.clone());
            }
            listing.origins.extend_from_slice(other.origins());
        })
    }

    /// This template without the files whose paths are `hidden`.
    #[must_use]
    pub fn without(&self, hidden: impl Fn(&str) -> bool) -> Self {
        self.edited(|listing| {
            listing.entries.retain(|name, _| !hidden(&name::text(name)));
            listing.omissions.retain(|omission| !hidden(&omission.path));
        })
    }

    /// The same files, checked out faster since git stores only how they differ from `basis`. A program
    /// can then dig the files of `basis` out of `.git`, so this is for tests and never for an agent.
    /// Any further edit undoes it.
    #[must_use]
    pub fn built_on(&self, basis: &Self) -> Self {
        self.edited(|listing| listing.basis = Some(basis.clone()))
    }

    /// A hash of every file's path, mode and content. It depends on no time and on no place on
    /// this machine. A commit and a work tree that hold the same files have different ones.
    pub fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for (name, entry) in self.entries() {
            hasher
                .update(&[entry.mode.octal().as_bytes(), entry.id.as_bytes(), name, b""].join(&0));
        }
        hasher.finalize().to_hex().to_string()
    }

    /// What the source has and checkouts will lack.
    pub fn omissions(&self) -> &[Omission] {
        &self.0.omissions
    }

    /// The paths of all files and links, in order. Bytes that are not UTF-8 are replaced.
    pub fn paths(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.entries().keys().map(|name| name::text(name))
    }

    /// Whether there is a file or a link at `path`.
    pub fn contains(&self, path: &str) -> bool {
        self.entries().contains_key(path.as_bytes())
    }

    /// Whether there is a link at `path`.
    pub fn is_link(&self, path: &str) -> bool {
        self.entries().get(path.as_bytes()).is_some_and(|entry| entry.mode == Mode::Link)
    }

    /// The bytes of the file at `path`. For a link they are its target's name.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.entries().get(path.as_bytes()).map(Entry::read).transpose()
    }

    /// Gives `each` the path and the bytes of every file, in no fixed order.
    pub fn read_each(&self, mut each: impl FnMut(&str, &[u8])) -> Result<()> {
        entry::read_each(self.entries(), |name, _, bytes| {
            each(&name::text(name), bytes);
            Ok(())
        })
    }

    /// The patch that turns this template into `later`.
    pub fn diff(&self, later: &Self) -> Result<Patch> {
        repository::diff(&self.only_beside(later), &later.only_beside(self))
    }

    /// The entries that `other` lacks, or has in another form.
    pub(crate) fn only_beside(&self, other: &Self) -> Entries {
        let entries = self.entries().iter().filter(|(name, entry)| {
            !other.entries().get(*name).is_some_and(|twin| twin.is_same(entry))
        });
        entries.map(|(name, entry)| (name.clone(), entry.clone())).collect()
    }

    pub(crate) fn entries(&self) -> &Entries {
        &self.0.entries
    }

    /// The template whose repository this one's is made from.
    pub(crate) fn basis(&self) -> &Self {
        self.0.basis.as_ref().unwrap_or(self)
    }

    pub(crate) fn tag(&self) -> Option<&str> {
        self.0.history.as_ref()?.tag()
    }

    pub(crate) fn origins(&self) -> &[PathBuf] {
        &self.0.origins
    }

    fn edited(&self, edit: impl FnOnce(&mut Listing)) -> Self {
        let mut listing = Listing { basis: None, ..Listing::clone(&self.0) };
        edit(&mut listing);
        Self(Arc::new(listing))
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Template({} files from {:?})", self.entries().len(), self.origins())
    }
}
