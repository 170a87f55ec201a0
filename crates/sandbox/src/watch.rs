//! Notices which files change while a program runs.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;

use crate::name::{self, Name};
use crate::{Checkout, os};

/// Looks at the folders that a checkout began with. It reads no file and changes nothing, so it may
/// be used while a command runs.
#[derive(Debug)]
pub struct Watch {
    root: PathBuf,
    folders: BTreeSet<Name>,
    /// When each entry last changed, and its size. A folder has neither.
    seen: HashMap<Name, Option<(i128, u64)>>,
}

impl Checkout {
    /// Begins to watch its files.
    pub fn watch(&self) -> Watch {
        let names = self.template.entries().keys();
        let folders = names.flat_map(|name| name::parents(name)).chain([&b""[..]]);
        let folders = folders.collect::<BTreeSet<_>>().into_iter().map(Name::from).collect();
        let mut watch = Watch { root: self.path().to_owned(), folders, seen: HashMap::new() };
        watch.look();
        watch
    }
}

impl Watch {
    /// The paths that were written, made or removed since the last look. A new folder stands for
    /// all that is in it.
    pub fn look(&mut self) -> Vec<String> {
        let (mut before, mut changed) = (std::mem::take(&mut self.seen), Vec::new());
        for folder in &self.folders {
            let entries = fs::read_dir(self.root.join(os::path_of(folder)));
            for entry in entries.into_iter().flatten().flatten() {
                let name = name::join(folder, &os::bytes_of(entry.file_name().as_ref()));
                let file = entry.metadata().ok().filter(|found| !found.is_dir());
                let stamp = file.map(|file| (os::changed_at(&file), file.len()));
                if before.remove(&name) != Some(stamp) {
                    changed.push(name::text(&name).into_owned());
                }
                self.seen.insert(name, stamp);
            }
        }
        changed.extend(before.keys().map(|name| name::text(name).into_owned()));
        changed
    }
}
