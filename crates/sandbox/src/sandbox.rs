//! The maker of environments and checkouts.

use std::path::{Path, PathBuf};

use crate::{Checkout, Environment, Isolation, Result, Setup, Template};

const LIMIT: &str = "CTXLAB_CACHE_GB";

/// Makes checkouts whose programs run under one [`Isolation`]. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Sandbox {
    isolation: Isolation,
    cache: PathBuf,
    pub(crate) cache_limit: u64,
    hidden: Vec<PathBuf>,
    /// Files of environments and toolchains, and the text to show in their place.
    pub(crate) masks: Vec<(PathBuf, std::sync::Arc<str>)>,
}

impl Sandbox {
    /// Fails if `isolation` does not work on this machine.
    pub fn new(isolation: Isolation) -> Result<Self> {
        isolation.check()?;
        let sandbox = Self::unchecked(isolation);
        let Some(given) = std::env::var(LIMIT).ok().filter(|it| !it.is_empty()) else {
            return Ok(sandbox);
        };
        let gigabytes =
            given.parse::<f64>().ok().filter(|number| *number >= 0.0).ok_or_else(|| {
                let problem = format!("`{given}` is not a number of gigabytes");
                ctxlab_io::Error::invalid(LIMIT, None, problem, "give one such as 20")
            })?;
        Ok(sandbox.cache_limit((gigabytes * 1e9) as u64))
    }

    pub(crate) fn unchecked(isolation: Isolation) -> Self {
        let cache = absolute(&ctxlab_io::cache_dir());
        Self { isolation, cache, cache_limit: 8_000_000_000, hidden: Vec::new(), masks: Vec::new() }
    }

    /// Keeps a file or folder out of sight, even if it lies among the toolchains. The templates'
    /// sources, the cache and other checkouts are hidden without being named.
    #[must_use]
    pub fn hide(mut self, path: impl AsRef<Path>) -> Self {
        self.hidden.push(absolute(path.as_ref()));
        self
    }

    /// Uses this folder in place of ctxlab's cache folder.
    #[must_use]
    pub fn cache(mut self, dir: impl AsRef<Path>) -> Self {
        self.hidden.push(std::mem::replace(&mut self.cache, absolute(dir.as_ref())));
        self
    }

    /// Keeps environments and downloads within this many bytes, apart from those in use. The default
    /// is the gigabytes in `CTXLAB_CACHE_GB`, or 8.
    #[must_use]
    pub fn cache_limit(self, bytes: u64) -> Self {
        Self { cache_limit: bytes, ..self }
    }

    /// How its programs are isolated.
    pub fn isolation(&self) -> &Isolation {
        &self.isolation
    }

    /// Runs `setup` in a checkout of `template`, unless the cache has an environment for the same
    /// key. Callers that want the same one wait for the first. A failure is not cached.
    ///
    /// What set-up builds from the template's sources reaches every checkout that gets the
    /// environment. Prepare it from a template that holds nothing that those must not see.
    pub fn prepare(&self, template: &Template, setup: &Setup) -> Result<Environment> {
        Environment::prepare(self, template, setup)
    }

    /// A fresh checkout of `template`, with a private copy of an environment that a sandbox of the
    /// same isolation prepared.
    pub fn checkout(
        &self,
        template: &Template,
        environment: Option<&Environment>,
    ) -> Result<Checkout> {
        Checkout::new(self, template, environment)
    }

    pub(crate) fn cache_for(&self, kind: &str) -> PathBuf {
        self.cache.join("sandbox").join(kind)
    }

    pub(crate) fn hidden(&self) -> impl Iterator<Item = PathBuf> {
        let masked =
            self.masks.iter().map(|(path, _)| path).filter(|it| !it.starts_with(&self.cache));
        self.hidden.iter().chain([&self.cache]).chain(masked).cloned()
    }
}

pub(crate) fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}
