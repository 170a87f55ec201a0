//! Lets one repository's environments build on each other, so that a dependency is compiled once.

use std::fs;
use std::path::{Path, PathBuf};

use crate::cache::{self, Lease, MANIFEST, Turn};
use crate::{Checkout, Isolation, Result, Sandbox, Setup, Template, copy, os};

/// A folder over this size is not passed on, since it keeps what no later environment needs.
const MAX_BYTES: u64 = 2 << 30;

/// The environments that pass on one folder. While this value lives, no other of them is made.
pub(crate) struct Lineage {
    folder: &'static str,
    /// Holds the name of the last one.
    last: PathBuf,
    _turn: Turn,
}

impl Lineage {
    /// Waits for the turn of `setup`, if it [builds on](Setup::builds_on) a folder. A build is only of
    /// use at the path where it was made, which only our own isolation fixes.
    pub(crate) fn of(
        sandbox: &Sandbox,
        template: &Template,
        setup: &Setup,
    ) -> Result<Option<Self>> {
        let origins: Vec<_> = template.origins().iter().map(|path| os::bytes_of(path)).collect();
        let is_fixed = *sandbox.isolation() == Isolation::Auto;
        let Some(folder) = setup.inherited.filter(|_| is_fixed && !origins.is_empty()) else {
            return Ok(None);
        };
        let name = blake3::hash(serde_json::json!([origins, folder]).to_string().as_bytes());
        let last = sandbox.cache_for("environments").join(format!("{name}.last"));
        Ok(Some(Self { folder, _turn: Turn::wait(&last)?, last }))
    }

    /// Copies the last environment's folder into `checkout`, if that environment is still there.
    pub(crate) fn inherit(&self, checkout: &Checkout) -> Result<()> {
        let Ok(name) = fs::read(&self.last) else { return Ok(()) };
        let lease = Lease::take(self.last.with_file_name(os::path_of(&name)))?;
        let from = lease.dir().join("checkout").join(self.folder);
        if lease.dir().join(MANIFEST).exists() && from.exists() && cache::bytes(&from) <= MAX_BYTES
        {
            copy::merge(&from, &checkout.path().join(self.folder))?;
        }
        Ok(())
    }

    /// Makes the environment in `dir` the last one.
    pub(crate) fn pass_on(self, dir: &Path) -> Result<()> {
        let name = dir.file_name().unwrap_or_default();
        Ok(ctxlab_io::write_atomic(&self.last, name.as_encoded_bytes())?)
    }
}
