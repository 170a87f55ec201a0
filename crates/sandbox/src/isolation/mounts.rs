//! Decides which of this machine's paths a sandbox shows.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// A longer chain of links is taken for a loop.
const MOST_LINKS: usize = 40;

/// What the sandbox has at a path and below it. If two rules name one path, the variant that is
/// declared later wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rule {
    /// Shown read-only, unless it lies in a folder that is [`Rule::Secret`].
    Toolchain,
    /// Shown read-only.
    Readable,
    Writable,
    /// The folder is hidden, except for the toolchains in it. The home folder has this rule.
    Private,
    /// Not shown, and neither are the toolchains in it.
    Secret,
}

/// The rules, keyed by canonical path, and the symbolic links that lead to the visible paths.
#[derive(Clone, Debug, Default)]
pub(super) struct Mounts {
    rules: BTreeMap<PathBuf, Rule>,
    links: BTreeMap<PathBuf, PathBuf>,
}

impl Mounts {
    /// Adds a rule, unless nothing is at `path`.
    pub(super) fn add(&mut self, path: impl AsRef<Path>, rule: Rule) {
        let mut links = Vec::new();
        let Some(real) = resolve(path.as_ref(), &mut links) else { return };
        if real.parent().is_none() {
            return;
        }
        if rule < Rule::Private {
            self.links.extend(links);
        }
        self.rules.entry(real).and_modify(|old| *old = rule.max(*old)).or_insert(rule);
    }

    /// Bubblewrap's arguments. The file `empty` stands in for hidden files.
    pub(super) fn arguments(&self, empty: &Path) -> Vec<OsString> {
        let mut arguments: Vec<OsString> = Vec::new();
        let mut applied: BTreeMap<&Path, Rule> = BTreeMap::new();
        let around = |applied: &BTreeMap<&Path, Rule>, path: &Path| {
            path.ancestors().skip(1).find_map(|folder| applied.get(folder).copied())
        };
        // A folder sorts before all that is in it.
        for (path, &rule) in &self.rules {
            let outer = around(&applied, path);
            let is_shown = outer.is_some_and(|outer| outer < Rule::Private);
            let mount: &[&Path] = match rule {
                Rule::Toolchain | Rule::Private if outer == Some(Rule::Secret) => continue,
                Rule::Toolchain | Rule::Readable if is_shown => continue,
                Rule::Toolchain | Rule::Readable => &["--ro-bind-try".as_ref(), path, path],
                Rule::Writable => &["--bind".as_ref(), path, path],
                Rule::Private | Rule::Secret if !is_shown => &[],
                _ if path.is_dir() => &["--tmpfs".as_ref(), path],
                _ => &["--ro-bind".as_ref(), empty, path],
            };
            arguments.extend(mount.iter().map(Into::into));
            applied.insert(path, rule);
        }
        for (link, target) in &self.links {
            if around(&applied, link).is_none_or(|outer| outer >= Rule::Private) {
                arguments.extend(["--symlink".into(), target.into(), link.into()]);
            }
        }
        arguments
    }
}

/// `path` without links, if it exists. The links on the way are added to `links`.
fn resolve(path: &Path, links: &mut Vec<(PathBuf, PathBuf)>) -> Option<PathBuf> {
    let mut real = PathBuf::from("/");
    for part in path.components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            Component::Normal(name) if real.join(name).symlink_metadata().ok()?.is_symlink() => {
                let target = fs::read_link(real.join(name)).ok()?;
                links.push((real.join(name), target.clone()));
                if links.len() > MOST_LINKS {
                    return None;
                }
                real = resolve(&real.join(target), links)?;
            }
            Component::Normal(name) => real.push(name),
            _ => {}
        }
    }
    // The sandbox has its own versions of these folders.
    (!real.starts_with("/proc") && !real.starts_with("/dev")).then_some(real)
}
