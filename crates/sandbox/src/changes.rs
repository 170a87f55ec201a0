//! Finds what changed in a checkout without asking its `.git`, which a program may have rewritten.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::entry::{self, Entries, Entry};
use crate::folder::{Folder, Found, mode_of};
use crate::name::{self, Name};
use crate::{Error, Patch, Result, os, repository};

const MOST_FILES: usize = 50_000;
const MOST_BYTES: usize = 512 << 20;

/// New folders with these names are left out of a patch, whatever `.gitignore` says. So are folders
/// with a `CACHEDIR.TAG`, which cargo, pytest, mypy and ruff write, or a `pyvenv.cfg`.
const CACHES: [&[u8]; 2] = [b"__pycache__", b"node_modules"];
const CACHE_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// When each file of a fresh checkout last changed.
#[derive(Debug, Default)]
pub(crate) struct Stamps(HashMap<Name, (i128, u64)>);

impl Stamps {
    pub(crate) fn take(tree: &Folder, base: &Entries) -> Self {
        let stamp =
            |name: &Name| Some((name.clone(), stamp(&tree.join(name).symlink_metadata().ok()?)));
        let mut stamps: HashMap<_, _> = base.keys().filter_map(stamp).collect();
        // A file that was written in the clock's current tick could change again without getting a
        // new timestamp.
        let latest = stamps.values().map(|stamp| stamp.0).max();
        stamps.retain(|_, stamp| Some(stamp.0) != latest);
        Self(stamps)
    }
}

fn stamp(metadata: &Metadata) -> (i128, u64) {
    (os::changed_at(metadata), metadata.len())
}

/// How a checkout differs from its base.
#[derive(Default)]
pub(crate) struct Changes {
    /// The base's files that were touched or deleted.
    suspects: BTreeSet<Name>,
    added: Vec<Name>,
}

/// The `.gitignore` files of the folders that a walk is in, outermost first.
#[derive(Clone, Default)]
struct Rules(Vec<std::rc::Rc<Gitignore>>);

impl Rules {
    fn with(&self, folder: &[u8], file: Option<&[u8]>) -> Self {
        let mut rules = self.clone();
        if let Some(file) = file {
            let mut builder = GitignoreBuilder::new(Path::new("/").join(os::path_of(folder)));
            for line in String::from_utf8_lossy(file).trim_start_matches('\u{feff}').lines() {
                // A pattern that cannot be read matches nothing, as in git.
                let _ = builder.add_line(None, line);
            }
            rules.0.extend(builder.build().ok().map(Into::into));
        }
        rules
    }

    fn ignores(&self, name: &[u8], is_folder: bool) -> bool {
        let path = Path::new("/").join(os::path_of(name));
        let mut verdicts = self.0.iter().rev().map(|rules| rules.matched(&path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

impl Changes {
    /// Walks `tree`. New files at or below `products` came from the environment, and do not count
    /// as changes.
    ///
    /// A new file is ignored only if both the base's rules and the checkout's own say so. A program
    /// can therefore neither hide a file by editing `.gitignore`, nor lose one that it un-ignored.
    pub(crate) fn find(
        tree: &Folder,
        base: &Entries,
        stamps: &Stamps,
        products: &[Name],
    ) -> Result<Self> {
        tree.check()?;
        // In a sandbox the folder itself is a mount point, so removing it only empties it.
        if !base.is_empty() && list(tree, b"")?.is_empty() {
            return Err(Error::Removed);
        }
        let mut base_rules = HashMap::new();
        let rule_files = base.iter().filter(|(name, _)| name::last_part(name) == b".gitignore");
        entry::read_each(rule_files, |name, _, bytes| {
            base_rules.insert(name, bytes.to_vec());
            Ok(())
        })?;
        let mut changes = Self { suspects: base.keys().cloned().collect(), ..Self::default() };
        let mut pending = vec![(Name::new(), [Rules::default(), Rules::default()], [false; 3])];
        while let Some((folder, [old, new], [was_ignored, is_ignored, is_product])) = pending.pop()
        {
            let rule_file = name::join(&folder, b".gitignore");
            let old = old.with(&folder, base_rules.get(&rule_file).map(Vec::as_slice));
            let listed = list(tree, &folder)?;
            let has_rules = listed.iter().any(|(name, _)| *name == rule_file);
            let own_rules = has_rules.then(|| tree.read(os::path_of(&rule_file)).ok().flatten());
            let new = new.with(&folder, own_rules.flatten().as_deref());
            for (name, metadata) in listed {
                if !metadata.is_dir() && base.contains_key(&name) {
                    if stamps.0.get(&name) == Some(&stamp(&metadata)) {
                        changes.suspects.remove(&name);
                    }
                    continue;
                }
                let is_folder = metadata.is_dir();
                let is_product = is_product || products.contains(&name);
                let was_ignored = was_ignored || old.ignores(&name, is_folder);
                let is_ignored = is_ignored || new.ignores(&name, is_folder);
                let is_known = is_folder && entry::below(base, &name).next().is_some();
                let is_left_out = is_product
                    || (was_ignored && is_ignored)
                    || (is_folder && is_cache(tree, &name));
                if !name::is_valid(&name) || (is_left_out && !is_known) {
                    continue;
                }
                if is_folder {
                    let state = [was_ignored, is_ignored, is_product];
                    pending.push((name, [old.clone(), new.clone()], state));
                } else if mode_of(&metadata).is_some() {
                    changes.added.push(name);
                }
            }
            if changes.added.len() > MOST_FILES {
                return Err(Error::TooLarge { excess: "there are over 50,000 new files".into() });
            }
        }
        Ok(changes)
    }

    pub(crate) fn into_patch(self, tree: &Folder, base: &Entries) -> Result<Patch> {
        let (mut before, mut after, mut total) = (Entries::new(), Entries::new(), 0);
        let mut keep = |name: &Name, found| {
            let Found::File(mode, bytes) = found else { return Ok(()) };
            total += bytes.len();
            if total > MOST_BYTES {
                return Err(too_large(name));
            }
            after.insert(name.clone(), Entry::new(mode, &bytes));
            Ok(())
        };
        entry::read_each(self.suspects.iter().map(|it| (it, &base[it])), |name, mode, bytes| {
            match read(tree, name, bytes.len())? {
                Found::File(now, content) if now == mode && content == bytes => Ok(()),
                found => {
                    before.insert(name.clone(), base[name].clone());
                    keep(name, found)
                }
            }
        })?;
        self.added.iter().try_for_each(|name| keep(name, read(tree, name, 0)?))?;
        repository::diff(&before, &after)
    }
}

fn too_large(name: &[u8]) -> Error {
    let name = name::text(name);
    let excess = format!("with `{}`, the changed files are over 512 MiB", name.escape_debug());
    Error::TooLarge { excess }
}

/// Reads what is at `name`. A file over the size limit is accepted only if it has the same size as
/// the base's file.
fn read(tree: &Folder, name: &[u8], base_size: usize) -> Result<Found> {
    if let Some(metadata) = tree.metadata(name)?.filter(Metadata::is_file) {
        if metadata.len() > MOST_BYTES as u64 && metadata.len() != base_size as u64 {
            return Err(too_large(name));
        }
        allow(&tree.join(name), &metadata, 0o400);
    }
    tree.find(name)
}

/// Gives the owner back the permissions `bits`, which a program may have taken away.
fn allow(path: &Path, metadata: &Metadata, bits: u32) {
    if os::permissions(metadata) & bits != bits {
        let _ = os::set_permissions(path, os::permissions(metadata) | bits);
    }
}

/// What is directly in `folder`.
pub(crate) fn list(tree: &Folder, folder: &[u8]) -> Result<Vec<(Name, Metadata)>> {
    let path = tree.join(folder);
    let failed = Error::file("read", &path);
    allow(&path, &path.symlink_metadata().map_err(&failed)?, 0o700);
    let listed = fs::read_dir(&path).map_err(&failed)?.map(|found| {
        let found = found?;
        Ok((name::join(folder, &os::bytes_of(found.file_name().as_ref())), found.metadata()?))
    });
    listed.collect::<Result<_, _>>().map_err(&failed)
}

fn is_cache(tree: &Folder, folder: &[u8]) -> bool {
    CACHES.contains(&name::last_part(folder))
        || CACHE_MARKERS.iter().any(|marker| tree.join(folder).join(marker).is_file())
}
