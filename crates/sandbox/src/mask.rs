//! The files that programs can read beside a template's, and keeping single ones from them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use walkdir::WalkDir;

use crate::entry::Mode;
use crate::{Checkout, Environment, Folder, Isolation, Result, Sandbox, folder, os, toolchains};

/// System folders that are not listed: they hold no code, or every package that was ever installed.
const UNLISTED: [&str; 6] =
    ["/etc", "/gnu/store", "/nix/store", "/snap", "/sys/devices/system/cpu", "/sys/fs/cgroup"];

/// The toolchains' files, by the part of their names before the first dot.
static BY_STEM: LazyLock<HashMap<String, Vec<PathBuf>>> = LazyLock::new(|| {
    let roots =
        toolchains::NEEDED.iter().filter(|root| !UNLISTED.map(Path::new).contains(&root.as_path()));
    let mut roots: Vec<PathBuf> = roots.flat_map(|root| root.canonicalize()).collect();
    roots.sort();
    roots.dedup_by(|inner, outer| inner.starts_with(outer));
    let mut index = HashMap::<String, Vec<PathBuf>>::new();
    for path in roots.iter().filter(|root| root.parent().is_some()).flat_map(|root| files_in(root))
    {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.split('.').next().unwrap_or_default().to_owned();
        index.entry(stem).or_default().push(path);
    }
    index
});

fn files_in(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(dir).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

impl Sandbox {
    /// Every file of `environment`, as it lies in the cache. Under [`Isolation::Auto`] also the
    /// toolchains' files whose names start with one of `stems` and a dot: all would be gigabytes.
    pub fn readable(&self, environment: Option<&Environment>, stems: &[&str]) -> Vec<PathBuf> {
        let stems = stems.iter().filter(|_| *self.isolation() == Isolation::Auto);
        let toolchains = stems.filter_map(|stem| BY_STEM.get(*stem)).flatten();
        let shown = toolchains.filter(|path| !self.hidden().any(|dir| path.starts_with(dir)));
        let own = environment.into_iter().flat_map(|environment| files_in(environment.dir()));
        own.chain(shown.cloned()).collect()
    }

    /// Has checkouts show `text` in place of one of the [readable](Self::readable) files. A
    /// toolchain's file is shown empty.
    #[must_use]
    pub fn mask(mut self, path: &Path, text: &str) -> Self {
        self.masks.push((path.to_owned(), text.into()));
        self
    }
}

impl Environment {
    /// Where one of its files lies in the checkout, or else in the folder `env`.
    pub fn relative<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let inside = path.strip_prefix(self.dir()).ok()?;
        Some(inside.strip_prefix("checkout").unwrap_or(inside))
    }

    /// Writes the sandbox's masks over the files that `checkout` got from this environment.
    pub(crate) fn apply_masks(&self, checkout: &Checkout) -> Result<()> {
        for (path, text) in &checkout.sandbox.masks {
            let Ok(name) = path.strip_prefix(self.dir()).map(os::bytes_of) else { continue };
            let own = name.strip_prefix(b"checkout/");
            if own.is_none_or(|own| !checkout.template.entries().contains_key(own)) {
                let mode = path.metadata().ok().and_then(|metadata| folder::mode_of(&metadata));
                let in_overlay = checkout.overlays.iter().find_map(|overlay| {
                    Some((&*overlay.upper, name.strip_prefix(&*overlay.name)?.strip_prefix(b"/")?))
                });
                let (dir, name) = in_overlay.unwrap_or((checkout.root.path(), &name));
                Folder::at(dir).put(name, mode.unwrap_or(Mode::File), text.as_bytes())?;
            }
        }
        Ok(())
    }
}
