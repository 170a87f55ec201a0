//! Following a field's mention of a file, within the roots.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ctxlab_io::lock;

use crate::citation::content_hash;
use crate::roots::{Place, Roots, file_name, folder};
use crate::{Cited, Found};

const MAX_CITED_BYTES: u64 = 256 << 20;

/// Text in a field that may name a file.
#[derive(Debug)]
pub(crate) struct Mention {
    pub(crate) target: String,
    /// If not, it counts only when the file exists.
    pub(crate) is_certain: bool,
}

impl Mention {
    pub(crate) fn certain(target: &str) -> Self {
        Self { target: target.to_owned(), is_certain: true }
    }
}

pub(crate) fn is_url(text: &str) -> bool {
    let is_scheme =
        |scheme: &str| scheme.bytes().all(|b| b.is_ascii_alphabetic() || b"+:".contains(&b));
    text.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
        && !text.contains(['\n', ' '])
}

/// Whether `text` ends in a file name with an extension, as `docs/pay.md#retries` does.
pub(crate) fn looks_like_path(text: &str) -> bool {
    let path = without_place(text);
    let is_extension = |extension: &str| {
        extension.len() <= 8
            && extension.starts_with(|c: char| c.is_ascii_alphabetic())
            && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    text.len() < 512
        && file_name(path).rsplit_once('.').is_some_and(|(_, extension)| is_extension(extension))
        && !path.contains(['\n', '*', '{', '$', ':'])
        // A space may lie in a path, but then so does a slash, and before it.
        && path.find(' ').is_none_or(|space| path[..space].contains('/'))
}

/// Without a `#section` or a `:line`.
pub(crate) fn without_place(target: &str) -> &str {
    let path = target.split('#').next().unwrap_or(target);
    let is_lines = |lines: &str| lines.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    path.rsplit_once(':').filter(|(_, lines)| is_lines(lines)).map_or(path, |(path, _)| path)
}

/// Hashes cited files, each once.
pub(crate) struct CitedFiles<'a> {
    roots: &'a Roots,
    hashes: Mutex<HashMap<PathBuf, Option<String>>>,
}

impl<'a> CitedFiles<'a> {
    pub(crate) fn new(roots: &'a Roots) -> Self {
        Self { roots, hashes: Mutex::default() }
    }

    /// Looks beside `source`, then from the root of its repository, which is what `/` means.
    pub(crate) fn follow(&self, source: &str, mention: Mention) -> Option<Cited> {
        let Mention { target, is_certain } = mention;
        if is_url(&target) {
            return Some(Cited { target, found: Found::Url, path: None, hash: None });
        }
        let (root, below) = self.roots.split(source)?;
        let written = without_place(&target).replace('\\', "/").replace("%20", " ");
        let from_root = || self.look(&root.dir.join(written.trim_start_matches('/')));
        let mut cited = if written.starts_with('/') {
            from_root()
        } else {
            self.look(&root.dir.join(folder(below)).join(&written))
        };
        if cited.found == Found::Absent && !written.starts_with("..") {
            cited = Some(from_root()).filter(|other| other.found != Found::Absent).unwrap_or(cited);
        }
        let is_itself = cited.path.as_deref() == Some(source);
        // A path that leads out is kept even on a guess: it must never pass for checked.
        let counts = is_certain || !matches!(cited.found, Found::Absent | Found::Folder);
        (counts && !is_itself).then_some(Cited { target, ..cited })
    }

    /// What is at the file `name` today.
    pub(crate) fn look_at(&self, name: &str) -> Option<Cited> {
        self.roots.split(name).map(|(root, below)| self.look(&root.dir.join(below)))
    }

    fn look(&self, path: &Path) -> Cited {
        let (found, hash) = match self.roots.follow(path) {
            Place::Outside => (Found::Outside, None),
            Place::Absent => (Found::Absent, None),
            Place::Inside(real) if real.is_dir() => (Found::Folder, None),
            Place::Inside(real) => match self.hash(real) {
                None => (Found::Unreadable, None),
                hash => (Found::File, hash),
            },
        };
        Cited { target: String::new(), found, path: self.roots.name_of(path), hash }
    }

    fn hash(&self, real: PathBuf) -> Option<String> {
        if let Some(known) = lock(&self.hashes).get(&real) {
            return known.clone();
        }
        let is_fit =
            real.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_CITED_BYTES);
        let bytes = if is_fit { std::fs::read(&real).ok() } else { None };
        let hash = bytes.map(|bytes| content_hash(&bytes));
        lock(&self.hashes).insert(real, hash.clone());
        hash
    }
}
