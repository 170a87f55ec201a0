//! What set-up left behind, kept in the cache and handed to each checkout.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::entry;
use crate::error::last_lines;
use crate::name::{self, Name};
use crate::settings::Settings;
use crate::{
    Checkout, Error, Isolation, Result, Sandbox, Setup, Template, changes, copy, isolation, os,
};

/// The version of the cache's layout. It is part of each environment's name.
const VERSION: u32 = 1;
const MANIFEST: &str = "manifest.json";
/// A folder with more files or bytes than this is mounted as an overlay instead of being copied.
const COPY_LIMIT: (usize, u64) = (200, 8 << 20);
/// The number of overlays is limited, because every command mounts each of them and set-up can add
/// hundreds of folders to a workspace.
const MOST_OVERLAYS: usize = 32;
/// An environment that nobody has asked for in this long is removed.
const SHELF_LIFE: Duration = Duration::from_hours(30 * 24);

/// The result of a [`Setup`], from [`Sandbox::prepare`]. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Environment(Arc<Stored>);

#[derive(Debug)]
struct Stored {
    dir: PathBuf,
    setup: Setup,
    manifest: Manifest,
}

/// Describes a cached environment, whose folder is laid out like a checkout's root.
#[derive(Debug, Serialize, Deserialize)]
struct Manifest {
    /// The folder `env`, and each outermost path that set-up added under `checkout`.
    parts: Vec<Product>,
    /// Where set-up ran, if checkouts are not shown at one fixed path.
    root: Name,
    /// The files and links that mention `root`.
    mentions: Vec<Name>,
    /// What its links lead to elsewhere on the machine, such as a virtual environment's Python.
    #[serde(default)]
    toolchains: BTreeSet<Name>,
}

impl Manifest {
    fn has_its_toolchains(&self) -> bool {
        self.toolchains.iter().all(|path| os::path_of(path).exists())
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Product {
    name: Name,
    is_large: bool,
}

/// A folder of the cache that a checkout sees through an overlay file system.
#[derive(Clone, Debug)]
pub(crate) struct Overlay {
    pub(crate) lower: PathBuf,
    /// The checkout's own folder for what is written there.
    pub(crate) upper: PathBuf,
    /// The mount point, relative to the checkout's root.
    pub(crate) name: Name,
}

impl Environment {
    pub(crate) fn prepare(sandbox: &Sandbox, template: &Template, setup: &Setup) -> Result<Self> {
        let cache = sandbox.cache_for("environments");
        let dir = cache.join(&cache_key(sandbox, template, setup)[..32]);
        let stored =
            |manifest| Self(Arc::new(Stored { dir: dir.clone(), setup: setup.clone(), manifest }));
        let load = || serde_json::from_slice(&fs::read(dir.join(MANIFEST)).ok()?).ok();
        let lock =
            fs::create_dir_all(&cache).and_then(|()| File::create(dir.with_extension("lock")));
        let _lock = lock.and_then(|it| it.lock().map(|()| it)).map_err(|cause| {
            let problem = format!("cannot keep environments here: {cause}");
            ctxlab_io::Error::invalid(
                cache.display(),
                None,
                problem,
                "set CTXLAB_CACHE to a folder that you can write to",
            )
        })?;
        if let Some(manifest) = load().filter(Manifest::has_its_toolchains) {
            return Ok(stored(manifest));
        }
        tracing::info!(dir = %dir.display(), "preparing an environment");
        let mut checkout = sandbox.checkout(template, None)?;
        checkout.setup = Some(setup.clone());
        run(&checkout, setup)?;
        discard(&dir).map_err(Error::file("remove", &dir))?;
        prune(&cache);
        let manifest = store(&checkout, &dir)?;
        // The manifest is written last, so an environment that has one is complete.
        let json = serde_json::to_vec(&manifest).expect("it has only lists and numbers");
        ctxlab_io::write_atomic(&dir.join(MANIFEST), &json)?;
        Ok(stored(manifest))
    }

    pub(crate) fn setup(&self) -> &Setup {
        &self.0.setup
    }

    /// The outermost paths that set-up added to the checkout.
    pub(crate) fn products(&self) -> Vec<Name> {
        let parts = self.0.manifest.parts.iter();
        parts.filter_map(|part| Some(part.name.strip_prefix(b"checkout/")?.to_vec())).collect()
    }

    /// Gives `checkout` its copy, and returns the overlays that its commands must mount.
    pub(crate) fn install(&self, checkout: &Checkout) -> Result<Vec<Overlay>> {
        let Stored { dir, manifest, .. } = &*self.0;
        let (root, base) = (crate::Folder::at(checkout.root.path()), checkout.template.entries());
        let mut overlays = Vec::new();
        for Product { name, is_large } in &manifest.parts {
            let product = name.strip_prefix(b"checkout/").unwrap_or_default();
            // The template's own files win, and nothing is written through its links.
            if name::parents(product).chain([product]).any(|path| base.contains_key(path)) {
                continue;
            }
            let (from, to) = (dir.join(os::path_of(name)), root.join(name));
            let is_mounted = *is_large
                && overlays.len() < MOST_OVERLAYS
                && entry::below(base, product).next().is_none()
                && *checkout.sandbox.isolation() == Isolation::Auto
                && isolation::has_overlays(dir);
            let folder = if is_mounted { &to } else { to.parent().unwrap_or(&to) };
            fs::create_dir_all(folder).map_err(Error::file("create", folder))?;
            if is_mounted {
                let upper = root.path().join(format!("overlays/{}", overlays.len()));
                fs::create_dir_all(&upper).map_err(Error::file("create", &upper))?;
                overlays.push(Overlay { lower: from, upper, name: name.clone() });
            } else {
                copy::merge(&from, &to)?;
            }
        }
        let new_root = os::bytes_of(root.path());
        for name in manifest.mentions.iter().filter(|_| new_root.len() == manifest.root.len()) {
            if root.metadata(name)?.is_some_and(|found| !found.is_dir()) {
                let path = root.join(name);
                let moved = copy::relocate(&path, &manifest.root, &new_root);
                moved.map_err(Error::file("write", &path))?;
            }
        }
        Ok(overlays)
    }
}

/// The set-up's key, and what else on this machine decides whether its result can be used again.
fn cache_key(sandbox: &Sandbox, template: &Template, setup: &Setup) -> String {
    let programs = setup.commands.iter().filter_map(|argv| {
        let program = which::which_global(argv.first()?).ok()?.canonicalize().ok()?;
        Some(format!("{} {}", program.display(), program.metadata().ok()?.len()))
    });
    let temporary = std::env::temp_dir().canonicalize().unwrap_or_default();
    let is_relocated = *sandbox.isolation() != Isolation::Auto;
    let fields = serde_json::json!([
        ["version", VERSION],
        ["setup", setup.key(template)],
        ["isolation", sandbox.isolation()],
        ["programs", programs.collect::<Vec<_>>()],
        ["root length", is_relocated.then_some(temporary.as_os_str().len())],
    ]);
    blake3::hash(fields.to_string().as_bytes()).to_hex().to_string()
}

/// Removes an environment. The manifest goes first, so that a partial one is never used.
fn discard(dir: &Path) -> std::io::Result<()> {
    copy::remove(&dir.join(MANIFEST)).and_then(|()| copy::remove(dir))
}

/// Removes the environments that have been unused for too long. The lock file's modification time
/// records the last use.
fn prune(cache: &Path) {
    for lock in fs::read_dir(cache).into_iter().flatten().flatten().map(|found| found.path()) {
        let age =
            lock.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if lock.extension().is_some_and(|extension| extension == "lock")
            && age.is_some_and(|age| age > SHELF_LIFE)
            && let Ok(file) = File::open(&lock)
            && file.try_lock().is_ok()
        {
            let _ = discard(&lock.with_extension(""));
        }
    }
}

fn run(checkout: &Checkout, setup: &Setup) -> Result<()> {
    let settings = Settings::lend_to(checkout)?;
    for argv in &setup.commands {
        let command = checkout.command(argv.iter().map(|word| checkout.expand(word)));
        let finished = settings.apply(command).online().timeout(setup.timeout).run()?;
        tracing::debug!(?argv, code = finished.code, elapsed = ?finished.elapsed, "ran set-up");
        if !finished.success() {
            let ending = match finished.code {
                Some(code) => format!("failed with status {code}"),
                None if finished.timed_out => format!("took over {} s", setup.timeout.as_secs()),
                None => "was killed".into(),
            };
            let output = [last_lines(&finished.stdout), last_lines(&finished.stderr)].join("\n");
            return Err(Error::Setup {
                command: argv.join(" "),
                ending,
                output: output.trim().into(),
            });
        }
    }
    settings.take_back(checkout)
}

/// Moves what set-up made from `checkout` to `dir`.
fn store(checkout: &Checkout, dir: &Path) -> Result<Manifest> {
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
    let is_relocated = *checkout.sandbox.isolation() != Isolation::Auto;
    let root = if is_relocated { os::bytes_of(checkout.root.path()) } else { Name::new() };
    let mut manifest =
        Manifest { parts: Vec::new(), root, mentions: Vec::new(), toolchains: BTreeSet::new() };
    for name in names {
        let stored = dir.join(os::path_of(&name));
        copy::transfer(&checkout.root.path().join(os::path_of(&name)), &stored)?;
        let mut size = (0, 0);
        for found in WalkDir::new(&stored).follow_root_links(false).into_iter().flatten() {
            size = (size.0 + 1, size.1 + found.metadata().map_or(0, |metadata| metadata.len()));
            if found.path_is_symlink()
                && let Ok(target) = fs::read_link(found.path())
                && target.is_absolute()
                && !target.starts_with(checkout.root.path())
                && target.exists()
            {
                manifest.toolchains.insert(os::bytes_of(&target));
            }
            if is_relocated && (found.file_type().is_file() || found.file_type().is_symlink()) {
                let bytes =
                    copy::content(found.path()).map_err(Error::file("read", found.path()))?;
                let mentions = memchr::memmem::find(&bytes, &manifest.root).is_some();
                let inner = found.path().strip_prefix(dir).ok().filter(|_| mentions);
                manifest.mentions.extend(inner.map(os::bytes_of));
            }
        }
        let is_large = size.0 > 1 && (size.0 > COPY_LIMIT.0 || size.1 > COPY_LIMIT.1);
        manifest.parts.push(Product { name, is_large });
    }
    Ok(manifest)
}
