//! The package managers that install a project. Each is a [`Manager`] in a file of its own.

mod bun;
mod cargo;
mod go;
mod node;
mod npm;
mod pdm;
mod pip;
mod pnpm;
mod poetry;
pub(crate) mod python;
mod uv;
mod yarn;

use ctxlab_corpus::file_name;

use crate::detect::Ecosystem;
use crate::tree::{Tree, ancestors, join};

/// Programs to run in turn, each with its arguments.
pub type Commands = Vec<Vec<String>>;

/// If several own one folder, the first wins. The last of an ecosystem takes a project that none owns.
pub(crate) const ALL: &[(Ecosystem, &dyn Manager)] = &[
    (Ecosystem::Python, &uv::Uv),
    (Ecosystem::Python, &poetry::Poetry),
    (Ecosystem::Python, &pdm::Pdm),
    (Ecosystem::Python, &pip::Pip),
    (Ecosystem::Node, &bun::Bun),
    (Ecosystem::Node, &pnpm::Pnpm),
    (Ecosystem::Node, &yarn::Yarn),
    (Ecosystem::Node, &npm::Npm),
    (Ecosystem::Rust, &cargo::Cargo),
    (Ecosystem::Go, &go::Go),
];

/// How one package manager is recognised and run.
pub(crate) trait Manager: Sync {
    /// Its program.
    fn name(&self) -> &'static str;

    /// The names of the files that decide what it installs.
    fn manifests(&self) -> &'static [&'static str];

    /// Whether it installs the project from `project.root`, as when its lock file is there.
    fn owns(&self, _project: &Project<'_>) -> bool {
        false
    }

    /// The [levels](Installation::levels) of set-up. A program that the machine may lack is installed
    /// under `{env}/tools`, where tests and agents find it too.
    fn levels(&self, project: &Project<'_>) -> Vec<Vec<Commands>>;

    /// See [`Installation::pins`].
    fn pins(&self, _project: &Project<'_>) -> Option<(String, &'static str)> {
        None
    }

    /// The folder in which the set-up `line` builds dependencies and nothing else, if it is this
    /// manager's own. Later environments [start with it](ctxlab_sandbox::Setup::builds_on).
    fn builds_in(&self, _line: &str) -> Option<&'static str> {
        None
    }

    /// The variables with which it later uses what it installed, without the network.
    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }
}

/// A project at one commit.
#[derive(Clone, Copy)]
pub(crate) struct Project<'a> {
    pub(crate) tree: &'a Tree<'a>,
    /// The folder whose tests are run.
    pub(crate) dir: &'a str,
    /// The folder that it is installed from: `dir`, or the root of its workspace.
    pub(crate) root: &'a str,
    /// Whether the tests need pytest, which the project may not declare.
    pub(crate) needs_pytest: bool,
}

/// The ways to install a project at one commit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Installation {
    /// The package manager.
    pub manager: &'static str,
    /// The files that decide what it installs.
    pub manifests: Vec<String>,
    /// If tests run only with the very versions that their own commit locks, the lock file and a
    /// pattern for its lines that pin them. A newer environment then serves a task only if it has them all.
    pub pins: Option<(String, &'static str)>,
    /// Each level installs more than the one before, for tests that do not run in that. Within a
    /// level, each set-up is for the case that the one before fails.
    pub levels: Vec<Vec<Commands>>,
}

impl Installation {
    /// Prefers the releases that existed on `date`, where no lock file chooses them.
    #[must_use]
    pub fn as_of(mut self, date: &str) -> Self {
        if let Some(setups) = self.levels.first_mut() {
            setups.splice(..0, setups.first().and_then(|first| pip::dated(first, date)));
        }
        self
    }
}

impl Project<'_> {
    /// Installs with the manager that owns the nearest folder at or above the project.
    pub(crate) fn installation(self, ecosystem: Ecosystem) -> Option<Installation> {
        let mut managers = ALL.iter().filter(|it| it.0 == ecosystem).map(|it| it.1);
        let inside = join(self.dir, "file");
        let owner = ancestors(&inside).find_map(|root| {
            let project = Project { root, ..self };
            Some((managers.clone().find(|manager| manager.owns(&project))?, project))
        });
        let (manager, project) = owner.or_else(|| Some((managers.next_back()?, self)))?;
        let mut levels = manager.levels(&project);
        levels.iter_mut().for_each(Vec::dedup);
        levels.dedup();
        let is_manifest = |name: &str| manager.manifests().contains(&name);
        let manifests = inputs(self.tree, is_manifest, levels.iter().flatten().flatten());
        Some(Installation {
            manager: manager.name(),
            manifests,
            pins: manager.pins(&project),
            levels,
        })
    }

    /// The way from the root to the project's folder.
    fn inside(&self) -> &str {
        self.dir[self.root.len()..].trim_start_matches('/')
    }

    fn has(&self, name: &str) -> bool {
        self.tree.has(&join(self.root, name))
    }

    fn text(&self, name: &str) -> String {
        self.tree.text(&join(self.root, name))
    }

    /// A command that runs a line of shell in the root.
    fn shell(&self, line: &str) -> Vec<String> {
        if self.root.is_empty() {
            return shell(line);
        }
        shell(&format!("cd ./{} && {line}", quoted(self.root)))
    }
}

/// The manifests outside the tests, and the files that `commands` name.
pub(crate) fn inputs<'a>(
    tree: &Tree<'_>,
    is_manifest: impl Fn(&str) -> bool,
    commands: impl IntoIterator<Item = &'a Vec<String>>,
) -> Vec<String> {
    let manifests = tree.paths().filter(|path| is_manifest(file_name(path)) && !tree.is_test(path));
    let mut files = manifests.map(String::from).collect();
    for word in commands.into_iter().flatten().flat_map(|word| word.split(' ')) {
        python::with_includes(tree, word.trim_start_matches("./"), &mut files);
    }
    files
}

fn shell(line: &str) -> Vec<String> {
    vec!["sh".into(), "-c".into(), line.into()]
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
