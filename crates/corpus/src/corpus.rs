//! An open corpus, and the views derived from one.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::blobs::Blobs;
use crate::file::{Content, Entries, Origin, Place};
use crate::rules::Rules;
use crate::{CorpusBuilder, Error, File, Git, Globs, Omitted, Result, commit, names};

/// One repository of a corpus, and what it is pinned to.
#[derive(Clone, Debug)]
pub struct Repo {
    pub(crate) name: String,
    pub(crate) commit: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) git_dir: Option<PathBuf>,
    pub(crate) root: Option<PathBuf>,
    pub(crate) blobs: Option<Arc<Blobs>>,
}

impl Repo {
    pub(crate) fn called(name: &str) -> Self {
        let name = name.to_owned();
        Self { name, commit: None, version: None, git_dir: None, root: None, blobs: None }
    }

    /// Its name, which starts its files' paths when the corpus has several repositories.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The commit that was read or, for a work tree, its `HEAD`, which the files may differ from.
    pub fn commit(&self) -> Option<&str> {
        self.commit.as_deref()
    }

    /// The version, if it is a crate.
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// The git directory that holds its history.
    pub fn git_dir(&self) -> Option<&Path> {
        self.git_dir.as_deref()
    }

    /// Git, run from the source's own folder, which may be a subfolder of a work tree.
    pub fn git(&self) -> Option<&Git> {
        self.blobs.as_ref().map(|blobs| &blobs.git)
    }

    /// The folder that its files were read from; `None` for a commit.
    pub fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }
}

/// What starts the paths of repository number `index`.
pub(crate) fn prefix(repos: &[Repo], index: usize) -> String {
    if repos.len() > 1 { format!("{}/", repos[index].name) } else { String::new() }
}

/// A change made to a view, kept so that it carries over to other commits.
#[derive(Clone, Debug)]
pub(crate) enum Edit {
    Hide(Globs),
    Add(File),
}

impl Edit {
    fn apply(&self, entries: &mut Entries) {
        match self {
            Self::Hide(globs) => entries.remove(|path, repo_path| globs.matches(path, repo_path)),
            Self::Add(file) => {
                entries.remove(|path, _| path == file.path());
                entries.files.push(file.clone());
            }
        }
    }
}

/// The text files of one or more pinned repositories. Clones share everything.
#[derive(Clone)]
pub struct Corpus(Arc<Inner>);

struct Inner {
    repos: Vec<Repo>,
    entries: Entries,
    rules: Arc<Rules>,
    edits: Vec<Edit>,
    hash: OnceLock<String>,
    odd_paths: OnceLock<Vec<usize>>,
}

impl std::fmt::Debug for Corpus {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<_> = self.repos().iter().map(Repo::name).collect();
        write!(formatter, "Corpus({} files of {names:?})", self.files().len())
    }
}

impl Corpus {
    /// Starts a corpus with no sources.
    pub fn builder() -> CorpusBuilder {
        CorpusBuilder::default()
    }

    /// A corpus of exactly these `(repository, [(path, text)])`, with nothing omitted.
    pub fn from_memory(repositories: &[(&str, &[(&str, &str)])]) -> Self {
        let mut repos: Vec<Repo> =
            repositories.iter().map(|(name, _)| Repo::called(name)).collect();
        if repos.is_empty() {
            // A file that is added later needs a repository to belong to.
            repos.push(Repo::called(""));
        }
        let mut entries = Entries::default();
        for (index, (_, files)) in repositories.iter().enumerate() {
            let prefix = prefix(&repos, index);
            let file = |(path, text): &(&str, &str)| {
                in_memory(&[&prefix, *path].concat(), (index, &prefix), text)
            };
            entries.files.extend(files.iter().map(file));
        }
        entries.sort();
        entries.files.dedup_by(|a, b| a.path == b.path);
        Self::new(repos, entries, Arc::default(), Vec::new())
    }

    pub(crate) fn new(
        repos: Vec<Repo>,
        mut entries: Entries,
        rules: Arc<Rules>,
        edits: Vec<Edit>,
    ) -> Self {
        entries.sort();
        let (hash, odd_paths) = Default::default();
        Self(Arc::new(Inner { repos, entries, rules, edits, hash, odd_paths }))
    }

    /// The repositories, in the order given.
    pub fn repos(&self) -> &[Repo] {
        &self.0.repos
    }

    /// The text files, in byte order of path.
    pub fn files(&self) -> &[File] {
        &self.0.entries.files
    }

    /// Everything else that matched, in byte order of path.
    pub fn omitted(&self) -> &[Omitted] {
        &self.0.entries.omitted
    }

    /// The text file at `path`.
    pub fn get(&self, path: &str) -> Option<&File> {
        self.position(path).map(|index| &self.files()[index])
    }

    /// The index in [`Self::files`] of the text file at `path`.
    pub fn position(&self, path: &str) -> Option<usize> {
        self.files().binary_search_by(|file| file.path().cmp(path)).ok()
    }

    /// The corpus's identity: a BLAKE3 hash, in hexadecimal, of each text file's path and bytes.
    pub fn hash(&self) -> String {
        let compute = || {
            let mut hasher = blake3::Hasher::new();
            for file in self.files() {
                hasher.update(file.path.as_bytes()).update(&[0]).update(&file.content.id);
            }
            hasher.finalize().to_string()
        };
        self.0.hash.get_or_init(compute).clone()
    }

    /// A file's text as it was when the corpus was opened; never newer text.
    pub fn read(&self, file: &File) -> Result<Arc<str>> {
        if let Some(text) = &file.content.text {
            return Ok(Arc::clone(text));
        }
        let bytes = self.read_unchanged(file)?;
        let decoded = ctxlab_io::decode(&bytes);
        let changed = || Error::Changed { path: file.path().to_owned() };
        Ok(decoded.ok_or_else(changed)?.text.as_ref().into())
    }

    pub(crate) fn read_unchanged(&self, file: &File) -> Result<Vec<u8>> {
        let bytes = match &file.content.text {
            // Plain UTF-8 is the same decoded as stored.
            Some(text) if blake3::hash(text.as_bytes()) == file.content.id => {
                return Ok(text.as_bytes().to_vec());
            }
            _ => self.bytes(&file.place, file.repo_path())?,
        };
        if blake3::hash(&bytes) == file.content.id {
            Ok(bytes)
        } else {
            Err(Error::Changed { path: file.path().to_owned() })
        }
    }

    pub(crate) fn bytes(&self, place: &Place, repo_path: &str) -> Result<Vec<u8>> {
        match (&place.origin, self.repos().get(place.repo)) {
            (Origin::Blob(name), Some(Repo { blobs: Some(blobs), .. })) => blobs.read(name),
            (Origin::Disk, Some(Repo { root: Some(root), .. })) => {
                let path = root.join(repo_path);
                std::fs::read(&path).map_err(Error::io(&path))
            }
            _ => Err(Error::Outside { path: repo_path.to_owned() }),
        }
    }

    /// The same git repository at another commit, reading only the blobs not seen before.
    ///
    /// Globs, limits and the changes of [`Self::without`] and [`Self::with_file`] carry over.
    pub fn at(&self, rev: &str) -> Result<Self> {
        let [repo @ Repo { blobs: Some(blobs), .. }] = self.repos() else {
            return Err(Error::NotOneRepository);
        };
        let commit = blobs.git.resolve(rev)?;
        let mut entries = Entries::default();
        commit::scan(blobs, &commit, (0, ""), &self.0.rules, &mut entries)?;
        entries.share_names(self.files());
        for edit in &self.0.edits {
            edit.apply(&mut entries);
        }
        let repo = Repo { commit: Some(commit), root: None, ..repo.clone() };
        Ok(Self::new(vec![repo], entries, Arc::clone(&self.0.rules), self.0.edits.clone()))
    }

    /// A view in which whatever matches `globs` does not exist, not even as omitted.
    pub fn without(&self, globs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        Ok(self.edited(Edit::Hide(Globs::new(globs)?)))
    }

    /// A view with `text` at `path`, added or in place of what was there.
    ///
    /// Among several repositories, a path that starts with none of their names is put in the first.
    #[must_use]
    pub fn with_file(&self, path: &str, text: &str) -> Self {
        let prefixes = (0..self.repos().len()).map(|index| (index, prefix(self.repos(), index)));
        let named = prefixes.clone().find(|(_, prefix)| path.starts_with(prefix));
        let (index, prefix) = named.or_else(|| prefixes.clone().next()).unwrap_or_default();
        let path = [&prefix, path.strip_prefix(&prefix).unwrap_or(path)].concat();
        let file = in_memory(&path, (index, &prefix), text);
        self.edited(Edit::Add(file))
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.0.rules
    }

    /// The positions of the files whose paths are more than one word.
    pub(crate) fn odd_paths(&self) -> &[usize] {
        let files = self.files().iter().enumerate();
        let odd = files.filter(|(_, file)| names::is_odd(file.path())).map(|(index, _)| index);
        self.0.odd_paths.get_or_init(|| odd.collect())
    }

    fn edited(&self, edit: Edit) -> Self {
        let mut entries = self.0.entries.clone();
        edit.apply(&mut entries);
        let edits = self.0.edits.iter().cloned().chain([edit]).collect();
        Self::new(self.0.repos.clone(), entries, Arc::clone(&self.0.rules), edits)
    }
}

fn in_memory(path: &str, (repo, prefix): (usize, &str), text: &str) -> File {
    let content = Content {
        id: blake3::hash(text.as_bytes()).into(),
        size: text.len() as u64,
        encoding: "UTF-8",
        text: Some(text.into()),
    };
    File { path: path.into(), place: Place::new(repo, prefix, Origin::Memory), content }
}
