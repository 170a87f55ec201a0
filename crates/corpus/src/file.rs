//! The entries of a corpus: text files, and everything else with its reason.

use std::fmt;
use std::sync::Arc;

/// Where an entry's bytes are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Memory,
    Disk,
    /// A git object, by its hexadecimal name.
    Blob(Arc<str>),
}

/// An entry's place in its repository.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) repo: usize,
    /// Length of the `repo/` that starts the path in a corpus of several repositories.
    pub(crate) prefix: usize,
    pub(crate) origin: Origin,
    pub(crate) executable: bool,
}

impl Place {
    pub(crate) fn new(repo: usize, prefix: &str, origin: Origin) -> Self {
        Self { repo, prefix: prefix.len(), origin, executable: false }
    }
}

/// What reading a text file found.
#[derive(Clone, Debug)]
pub(crate) struct Content {
    pub(crate) id: [u8; 32],
    pub(crate) size: u64,
    pub(crate) encoding: &'static str,
    /// Kept while the corpus's memory allowance lasts.
    pub(crate) text: Option<Arc<str>>,
}

/// Why a file was left out, with particulars where there are any.
#[derive(Clone, Debug)]
pub(crate) struct Refusal(pub(crate) Reason, pub(crate) Option<String>);

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self(reason, None)
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        Self(Reason::Unreadable, Some(error.to_string()))
    }
}

/// The outcome of reading one file.
pub(crate) type Scanned = Result<Content, Refusal>;

/// A text file. [`Corpus::read`](crate::Corpus::read) gives its text.
#[derive(Clone, Debug)]
pub struct File {
    pub(crate) path: Arc<str>,
    pub(crate) place: Place,
    pub(crate) content: Content,
}

impl File {
    /// The path with `/` separators: inside the repository, or `repo/path` when there are several.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The index of its repository in [`Corpus::repos`](crate::Corpus::repos).
    pub fn repo(&self) -> usize {
        self.place.repo
    }

    /// The path inside its repository.
    pub fn repo_path(&self) -> &str {
        &self.path[self.place.prefix..]
    }

    /// Its size in bytes, as stored.
    pub fn size(&self) -> u64 {
        self.content.size
    }

    /// The BLAKE3 hash of its bytes, the same from a folder as from a commit.
    pub fn id(&self) -> [u8; 32] {
        self.content.id
    }

    /// The encoding that it was decoded from.
    pub fn encoding(&self) -> &'static str {
        self.content.encoding
    }
}

/// An entry that matched the corpus's globs but is not among its text files.
#[derive(Clone, Debug)]
pub struct Omitted {
    /// Spelt as [`File::path`] is.
    pub path: String,
    /// Why it was left out.
    pub reason: Reason,
    /// Particulars, such as the error that reading it gave.
    pub detail: Option<String>,
    pub(crate) place: Place,
}

impl Omitted {
    /// The index of its repository in [`Corpus::repos`](crate::Corpus::repos).
    pub fn repo(&self) -> usize {
        self.place.repo
    }

    /// The path inside its repository.
    pub fn repo_path(&self) -> &str {
        &self.path[self.place.prefix..]
    }
}

/// Why an entry was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// Not text in any encoding that is recognised.
    Binary,
    /// Text over the size limit.
    TooLarge,
    /// Credentials, by its name or its content.
    Secret,
    /// A symbolic link, which is never followed.
    Symlink,
    /// A submodule, or another repository nested in this one.
    Submodule,
    /// A socket, pipe or device.
    Special,
    /// Reading it failed, or it vanished.
    Unreadable,
    /// Its path is not Unicode, or would leave the repository.
    BadName,
    /// Written by the program that opened the corpus.
    OwnOutput,
}

impl Reason {
    /// The stable name that manifests use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Binary => "binary",
            Self::TooLarge => "too-large",
            Self::Secret => "secret",
            Self::Symlink => "symlink",
            Self::Submodule => "submodule",
            Self::Special => "special",
            Self::Unreadable => "unreadable",
            Self::BadName => "bad-name",
            Self::OwnOutput => "own-output",
        }
    }

    /// Whether text that belongs in the corpus may be missing from it for this reason.
    pub fn loses_text(self) -> bool {
        matches!(self, Self::TooLarge | Self::Unreadable | Self::BadName)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// The entries found so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entries {
    pub(crate) files: Vec<File>,
    pub(crate) omitted: Vec<Omitted>,
}

impl Entries {
    pub(crate) fn push(&mut self, path: String, place: Place, scanned: Scanned) {
        match scanned {
            Ok(content) => self.files.push(File { path: path.into(), place, content }),
            Err(Refusal(reason, detail)) => {
                self.omitted.push(Omitted { path, reason, detail, place });
            }
        }
    }

    /// Drops the entries for whose path and path inside the repository `gone` holds.
    pub(crate) fn remove(&mut self, gone: impl Fn(&str, &str) -> bool) {
        self.files.retain(|file| !gone(file.path(), file.repo_path()));
        self.omitted.retain(|entry| !gone(&entry.path, entry.repo_path()));
    }

    /// Uses the strings of the `known` files where they are the same, so that many commits take little
    /// memory. Both are in order of path.
    pub(crate) fn share_names(&mut self, known: &[File]) {
        let mut known = known.iter().peekable();
        for file in &mut self.files {
            while known.next_if(|other| other.path < file.path).is_some() {}
            let Some(twin) = known.next_if(|other| other.path == file.path) else { continue };
            file.path = Arc::clone(&twin.path);
            if twin.place.origin == file.place.origin {
                file.place.origin = twin.place.origin.clone();
            }
        }
    }

    pub(crate) fn sort(&mut self) {
        self.files.sort_by(|a, b| a.path.cmp(&b.path));
        self.omitted.sort_by(|a, b| a.path.cmp(&b.path));
    }
}
