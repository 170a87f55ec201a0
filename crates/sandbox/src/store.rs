//! Moves what set-up made into the cache, without the credentials that it was lent.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use ctxlab_io::secrets;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::name::{self, Name};
use crate::{Checkout, Error, Folder, Isolation, Result, cache, changes, copy, entry, os};

/// A folder with more files or bytes than this is mounted as an overlay instead of being copied.
const COPY_LIMIT: (usize, u64) = (200, 8 << 20);

/// Describes a cached environment, whose folder is laid out like a checkout's root.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The folder `env`, and each outermost path that set-up added under `checkout`.
    pub(crate) parts: Vec<Product>,
    /// Where set-up ran, if checkouts are not shown at one fixed path.
    pub(crate) root: Name,
    /// The files and links that mention `root`.
    pub(crate) mentions: Vec<Name>,
    /// What its links lead to elsewhere on the machine, such as a virtual environment's Python.
    toolchains: BTreeSet<Name>,
}

impl Manifest {
    pub(crate) fn has_its_toolchains(&self) -> bool {
        self.toolchains.iter().all(|path| os::path_of(path).exists())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Product {
    pub(crate) name: Name,
    pub(crate) is_large: bool,
}

/// The folder `env` and each outermost path that is new in the checkout, from the checkout's root.
pub(crate) fn products(checkout: &Checkout) -> Result<Vec<Name>> {
    checkout.env.check()?;
    checkout.tree().check()?;
    let base = checkout.template.entries();
    let (mut names, mut pending) = (vec![b"env".to_vec()], vec![Name::new()]);
    while let Some(folder) = pending.pop() {
        for (name, metadata) in changes::list(checkout.tree(), &folder)? {
            if metadata.is_dir() && entry::below(base, &name).next().is_some() {
                pending.push(name);
            } else if name::is_valid(&name)
                && !base.contains_key(&name)
                // Python's bytecode would show one commit's sources to the checkouts of others.
                && name::last_part(&name) != b"__pycache__"
                && (metadata.is_dir() || metadata.is_file() || metadata.is_symlink())
            {
                names.push(name::join(b"checkout", &name));
            }
        }
    }
    Ok(names)
}

/// Overwrites every known secret in the product `name`: in contents, links and names alike. Package
/// managers copy their addresses into lock files, metadata and logs, so all of it is searched.
pub(crate) fn blank_secrets(checkout: &Checkout, name: &[u8]) -> Result<()> {
    let top = checkout.root.path().join(os::path_of(name));
    let walk = WalkDir::new(&top).follow_root_links(false).contents_first(true).sort_by_file_name();
    for found in walk {
        let found = found.map_err(|error| Error::file("read", &top)(error.into()))?;
        let (path, kind) = (found.path(), found.file_type());
        let blank = || -> io::Result<()> {
            if (kind.is_file() || kind.is_symlink())
                && let Cow::Owned(bytes) = secrets::blank(&copy::content(path)?)
            {
                copy::rewrite(path, &bytes)?;
            }
            match secrets::blank(found.file_name().as_encoded_bytes()) {
                Cow::Owned(name) => fs::rename(path, path.with_file_name(os::path_of(&name))),
                Cow::Borrowed(_) => Ok(()),
            }
        };
        blank().map_err(Error::file("take a credential out of", path))?;
    }
    Ok(())
}

/// Moves those of `products` that are still in `checkout` to `dir`.
pub(crate) fn keep(checkout: &Checkout, products: Vec<Name>, dir: &Path) -> Result<Manifest> {
    let is_relocated = *checkout.sandbox.isolation() != Isolation::Auto;
    let root = if is_relocated { os::bytes_of(checkout.root.path()) } else { Name::new() };
    let mut manifest =
        Manifest { parts: Vec::new(), root, mentions: Vec::new(), toolchains: BTreeSet::new() };
    let (shared, source) = (checkout.sandbox.cache_for("shared"), Folder::at(checkout.root.path()));
    fs::create_dir_all(&shared).map_err(Error::file("create", &shared))?;
    for name in products {
        if source.metadata(&name)?.is_none() {
            continue;
        }
        let stored = dir.join(os::path_of(&name));
        copy::transfer(&source.join(&name), &stored)?;
        let mut size = (0, 0);
        let walk = WalkDir::new(&stored).follow_root_links(false).sort_by_file_name();
        for found in walk.into_iter().flatten() {
            let (path, Ok(metadata)) = (found.path(), found.metadata()) else { continue };
            size = (size.0 + 1, size.1 + metadata.len());
            if !metadata.is_file() && !metadata.is_symlink() {
                continue;
            }
            let bytes = copy::content(path).map_err(Error::file("read", path))?;
            if is_relocated && memchr::memmem::find(&bytes, &manifest.root).is_some() {
                manifest.mentions.extend(path.strip_prefix(dir).ok().map(os::bytes_of));
            }
            if metadata.is_symlink() {
                let target = os::path_of(&bytes);
                if target.is_absolute() && !target.starts_with(source.path()) && target.exists() {
                    manifest.toolchains.insert(bytes);
                }
            // Python's bytecode holds the time of its source, which must therefore keep it.
            } else if path.extension().is_none_or(|extension| extension != "py") {
                // A file that cannot be shared only takes more space.
                let _ = cache::share(&shared, path, &metadata, &bytes);
            }
        }
        let is_large = size.0 > 1 && (size.0 > COPY_LIMIT.0 || size.1 > COPY_LIMIT.1);
        manifest.parts.push(Product { name, is_large });
    }
    Ok(manifest)
}
