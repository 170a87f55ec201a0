//! What set-up left behind, kept in the cache and handed to each checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::cache::{self, Lease, MANIFEST, Turn};
use crate::error::last_lines;
use crate::lineage::Lineage;
use crate::name::{self, Name};
use crate::settings::Settings;
use crate::store::{self, Manifest, Product};
use crate::{
    Checkout, Error, Isolation, Result, Sandbox, Setup, Template, copy, entry, isolation, os,
};

/// The version of the cache's layout. It is part of each environment's name.
const VERSION: u32 = 2;
const TIME_LIMIT: Duration = Duration::from_mins(30);
const WARM_UP: Duration = Duration::from_secs(15);
/// The number of overlays is limited, because every command mounts each of them and set-up can add
/// hundreds of folders to a workspace.
const MOST_OVERLAYS: usize = 32;

/// The result of a [`Setup`], from [`Sandbox::prepare`]. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Environment(Arc<Stored>);

#[derive(Debug)]
struct Stored {
    lease: Lease,
    setup: Setup,
    manifest: Manifest,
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
        let name = &cache_key(sandbox, template, setup)[..32];
        let lease = Lease::take(sandbox.cache_for("environments").join(name))?;
        let dir = lease.dir();
        // Whoever wants the same environment waits here for the first to make it.
        let _turn = Turn::wait(dir)?;
        let load = || serde_json::from_slice(&fs::read(dir.join(MANIFEST)).ok()?).ok();
        let manifest = match load().filter(Manifest::has_its_toolchains) {
            Some(manifest) => manifest,
            None => Self::make(sandbox, template, setup, dir)
                .inspect_err(|_| drop(cache::discard(dir)))?,
        };
        Ok(Self(Arc::new(Stored { lease, setup: setup.clone(), manifest })))
    }

    fn make(sandbox: &Sandbox, template: &Template, setup: &Setup, dir: &Path) -> Result<Manifest> {
        tracing::info!(dir = %dir.display(), "preparing an environment");
        let mut checkout = sandbox.checkout(template, None)?;
        checkout.setup = Some(setup.clone());
        let lineage = Lineage::of(sandbox, template, setup)?;
        lineage.iter().try_for_each(|lineage| lineage.inherit(&checkout))?;
        let had_credentials = run(&checkout, setup)?;
        let products = store::products(&checkout)?;
        if had_credentials {
            products.iter().try_for_each(|name| store::blank_secrets(&checkout, name))?;
        }
        warm_up(&checkout, setup)?;
        cache::discard(dir).map_err(Error::file("remove", dir))?;
        let manifest = store::keep(&checkout, products, dir)?;
        // The manifest is written last, so an environment that has one is complete.
        let json = serde_json::to_vec(&manifest).expect("it has only lists and numbers");
        ctxlab_io::write_atomic(&dir.join(MANIFEST), &json)?;
        lineage.into_iter().try_for_each(|lineage| lineage.pass_on(dir))?;
        cache::trim(sandbox);
        Ok(manifest)
    }

    pub(crate) fn dir(&self) -> &Path {
        self.0.lease.dir()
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
        let (dir, manifest) = (self.0.lease.dir(), &self.0.manifest);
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

/// Runs the commands of `setup`, and tells whether any of them was lent a credential.
fn run(checkout: &Checkout, setup: &Setup) -> Result<bool> {
    let mut had_credentials = false;
    for argv in &setup.commands {
        let settings = Settings::lend(checkout, argv)?;
        let command = checkout.command(argv.iter().map(|word| checkout.expand(word)));
        let finished = settings.apply(command).online().timeout(TIME_LIMIT).run()?;
        tracing::debug!(?argv, code = finished.code, elapsed = ?finished.elapsed, "ran set-up");
        if !finished.success() {
            let ending = match finished.code {
                Some(code) => format!("failed with status {code}"),
                None if finished.timed_out => format!("took over {} s", TIME_LIMIT.as_secs()),
                None => "was killed".into(),
            };
            let output = [last_lines(&finished.stdout), last_lines(&finished.stderr)].join("\n");
            return Err(Error::Setup {
                command: argv.join(" "),
                ending,
                output: output.trim().into(),
            });
        }
        had_credentials |= settings.has_credentials;
        settings.take_back(checkout)?;
    }
    Ok(had_credentials)
}

/// A warm-up only saves time later, so it makes no difference how it ends.
fn warm_up(checkout: &Checkout, setup: &Setup) -> Result<()> {
    let Some((dir, argv)) = &setup.warm_up else { return Ok(()) };
    let command = checkout.command(argv.iter().map(|word| checkout.expand(word)));
    match command.current_dir(dir).timeout(WARM_UP).run() {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        _ => Ok(()),
    }
}
