//! One run's private files.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::changes::{Changes, Stamps};
use crate::environment::Overlay;
use crate::temporary::Temporary;
use crate::{
    Command, Environment, Error, Folder, Isolation, Patch, Result, Sandbox, Setup, Template, base,
    entry, os,
};

/// Where bubblewrap shows every checkout's folders, so that paths in an environment stay valid.
const FIXED_ROOT: &str = "/ctxlab";

/// A template's files as a git repository of their own, with a copy of an environment, an empty
/// home and a temporary folder. All of it is removed on drop.
#[derive(Debug)]
pub struct Checkout {
    pub(crate) sandbox: Sandbox,
    pub(crate) template: Template,
    /// The set-up whose variables commands get.
    pub(crate) setup: Option<Setup>,
    pub(crate) env: Folder,
    pub(crate) overlays: Vec<Overlay>,
    pub(crate) root: Temporary,
    /// Keeps the folders behind `overlays` in the cache.
    environment: Option<Environment>,
    stamps: Stamps,
    tree: Folder,
    home: Folder,
    tmp: Folder,
}

impl Checkout {
    pub(crate) fn new(
        sandbox: &Sandbox,
        template: &Template,
        environment: Option<&Environment>,
    ) -> Result<Self> {
        let started = Instant::now();
        let root = Temporary::for_checkout()?;
        let is_fixed = *sandbox.isolation() == Isolation::Auto;
        let inside = if is_fixed { Path::new(FIXED_ROOT) } else { root.path() }.to_owned();
        let folder = |name: &str| {
            let path = root.path().join(name);
            fs::create_dir(&path).map_err(Error::file("create", &path))?;
            Ok::<_, Error>(Folder::new(path, inside.join(name)))
        };
        let tree = folder("checkout")?;
        base::check_out(template, &sandbox.cache_for("repositories"), tree.path())?;
        let mut checkout = Self {
            sandbox: sandbox.clone(),
            template: template.clone(),
            setup: environment.map(|environment| environment.setup().clone()),
            overlays: Vec::new(),
            environment: environment.cloned(),
            stamps: Stamps::take(&tree, template.entries()),
            tree,
            env: folder("env")?,
            home: folder("home")?,
            tmp: folder("tmp")?,
            root,
        };
        if let Some(environment) = environment {
            checkout.overlays = environment.install(&checkout)?;
            environment.apply_masks(&checkout)?;
        }
        tracing::debug!(path = %checkout.path().display(), elapsed = ?started.elapsed(), "checked out");
        Ok(checkout)
    }

    /// Where the files are on this machine. Do not run git there once a foreign program has run:
    /// that program could have written git's settings, which can name any command.
    pub fn path(&self) -> &Path {
        self.tree.path()
    }

    /// The template's files, where commands start.
    pub fn tree(&self) -> &Folder {
        &self.tree
    }

    /// The home folder of commands, which starts empty.
    pub fn home(&self) -> &Folder {
        &self.home
    }

    /// The temporary folder of commands, for files that are no part of the patch.
    pub fn tmp(&self) -> &Folder {
        &self.tmp
    }

    /// A program with its arguments, to run here. A checkout runs one command at a time.
    pub fn command(&self, argv: impl IntoIterator<Item = impl Into<OsString>>) -> Command<'_> {
        Command::new(self, argv.into_iter().map(Into::into).collect())
    }

    /// Puts the files of `template` in place of those that it was made from. What programs have built
    /// stays, and so does git's history.
    pub fn change_to(mut self, template: &Template) -> Result<Self> {
        for name in self.template.only_beside(template).keys() {
            if !template.entries().contains_key(name) {
                self.tree.remove(os::path_of(name))?;
            }
        }
        let new = template.only_beside(&self.template);
        entry::read_each(&new, |name, mode, bytes| self.tree.put(name, mode, bytes))?;
        self.template = template.clone();
        self.stamps = Stamps::take(&self.tree, template.entries());
        Ok(self)
    }

    /// All that differs from the template, whatever a program did to `.git`. It leaves out what the
    /// environment brought, caches such as `__pycache__`, and the new files that git ignores.
    pub fn diff(&self) -> Result<Patch> {
        let base = self.template.entries();
        let products = self.environment.as_ref().map(Environment::products).unwrap_or_default();
        Changes::find(&self.tree, base, &self.stamps, &products)?.into_patch(&self.tree, base)
    }

    /// `text` with the placeholders of a [`Setup`] filled in.
    pub(crate) fn expand(&self, text: &str) -> String {
        text.replace("{env}", &self.env.inside().to_string_lossy())
            .replace("{checkout}", &self.tree.inside().to_string_lossy())
    }

    pub(crate) fn folders(&self) -> [&Folder; 4] {
        [&self.tree, &self.env, &self.home, &self.tmp]
    }

    /// The folders of this machine that the checkout's programs must not see.
    pub(crate) fn hidden(&self) -> Vec<PathBuf> {
        self.sandbox.hidden().chain(self.template.origins().iter().cloned()).collect()
    }
}
