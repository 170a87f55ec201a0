//! A file of a template: its mode, and where its bytes are kept.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read as _, Seek as _, SeekFrom, Write as _};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use ctxlab_io::Git;

use crate::name::{self, Name};
use crate::{Error, Result};

pub(crate) type Entries = BTreeMap<Name, Entry>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    File,
    Executable,
    Link,
}

impl Mode {
    /// The mode that git writes as `octal`. A submodule has none.
    pub(crate) fn parse(octal: &str) -> Option<Self> {
        [Self::File, Self::Executable, Self::Link].into_iter().find(|mode| mode.octal() == octal)
    }

    pub(crate) fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) mode: Mode,
    /// A hash of the bytes. Equal bytes from different kinds of place have different ones.
    pub(crate) id: Arc<str>,
    pub(crate) place: Place,
}

#[derive(Clone, Debug)]
pub(crate) enum Place {
    /// The blob `id` of a repository.
    Blob(Arc<Git>),
    Memory(Arc<[u8]>),
    Spool {
        spool: Arc<Spool>,
        offset: u64,
        length: usize,
    },
    /// A file that never changes, such as an object of Git LFS.
    Disk(PathBuf),
}

impl Entry {
    pub(crate) fn new(mode: Mode, bytes: &[u8]) -> Self {
        Self { mode, id: hash(bytes), place: Place::Memory(bytes.into()) }
    }

    /// Whether both are known to have the same mode and bytes.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.mode == other.mode && self.id == other.id
    }

    pub(crate) fn read(&self) -> Result<Vec<u8>> {
        match &self.place {
            Place::Blob(git) => git.objects()?.read(&self.id)?.ok_or_else(|| lost(git, &self.id)),
            Place::Memory(bytes) => Ok(bytes.to_vec()),
            Place::Spool { spool, offset, length } => spool.read(*offset, *length),
            Place::Disk(path) => fs::read(path).map_err(Error::file("read", path)),
        }
    }
}

fn hash(bytes: &[u8]) -> Arc<str> {
    blake3::hash(bytes).to_hex().as_str().into()
}

fn lost(git: &Git, id: &str) -> Error {
    let (problem, hint) = (format!("the object {id} is gone"), "fetch the commit again");
    ctxlab_io::Error::invalid(git.dir().display(), None, problem, hint).into()
}

/// An unnamed temporary file that keeps a work tree's files as they were when it was read.
#[derive(Debug)]
pub(crate) struct Spool(Mutex<File>);

impl Spool {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let file = tempfile::tempfile().map_err(Error::file("write in", &std::env::temp_dir()))?;
        Ok(Arc::new(Self(Mutex::new(file))))
    }

    pub(crate) fn add(self: &Arc<Self>, mode: Mode, bytes: &[u8]) -> Result<Entry> {
        let mut file = ctxlab_io::lock(&self.0);
        let offset =
            file.seek(SeekFrom::End(0)).and_then(|end| file.write_all(bytes).map(|()| end));
        let offset = offset.map_err(Error::file("write in", &std::env::temp_dir()))?;
        let place = Place::Spool { spool: Arc::clone(self), offset, length: bytes.len() };
        Ok(Entry { mode, id: hash(bytes), place })
    }

    fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut file = ctxlab_io::lock(&self.0);
        let mut bytes = vec![0; length];
        let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes));
        read.map_err(Error::file("read in", &std::env::temp_dir()))?;
        Ok(bytes)
    }
}

/// Gives `each` the bytes of every entry, in no fixed order, with one git process a repository.
pub(crate) fn read_each<'a>(
    entries: impl IntoIterator<Item = (&'a Name, &'a Entry)>,
    mut each: impl FnMut(&'a Name, Mode, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut repositories = BTreeMap::new();
    for (name, entry) in entries {
        if let Place::Blob(git) = &entry.place {
            repositories.entry(git.dir()).or_insert((git, Vec::new())).1.push((name, entry));
        } else {
            each(name, entry.mode, &entry.read()?)?;
        }
    }
    for (git, blobs) in repositories.into_values() {
        let ids: Vec<&str> = blobs.iter().map(|(_, entry)| &*entry.id).collect();
        let (mut blobs, mut outcome) = (blobs.iter(), Ok(()));
        git.read_objects(
            &ids,
            |size| size,
            |id, object| {
                if let (Some((name, entry)), true) = (blobs.next(), outcome.is_ok()) {
                    let object = object.ok_or_else(|| lost(git, id));
                    outcome = object.and_then(|(bytes, _)| each(name, entry.mode, bytes));
                }
            },
        )?;
        outcome?;
    }
    Ok(())
}

/// The entries inside the folder `name`, at any depth.
pub(crate) fn below<'a>(
    entries: &'a Entries,
    name: &[u8],
) -> impl Iterator<Item = (&'a Name, &'a Entry)> + use<'a> {
    // `0` follows `/` in ASCII, so the range ends right after the folder's last entry.
    entries.range([name, b"/"].concat()..[name, b"0"].concat())
}

/// Adds `entry`, in place of any folder of that name and any file where it needs a folder.
pub(crate) fn insert(entries: &mut Entries, name: Name, entry: Entry) {
    let inner: Vec<Name> = below(entries, &name).map(|(inner, _)| inner.clone()).collect();
    for displaced in name::parents(&name).chain(inner.iter().map(Vec::as_slice)) {
        entries.remove(displaced);
    }
    entries.insert(name, entry);
}

/// The entries that have these names.
pub(crate) fn pick<'a>(entries: &Entries, names: impl IntoIterator<Item = &'a Name>) -> Entries {
    names.into_iter().filter_map(|name| Some((name.clone(), entries.get(name)?.clone()))).collect()
}
