//! How to prepare an environment.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Template, name};

/// Tools that would otherwise keep what they install in the home folder, which is not kept.
const TOOL_HOMES: [(&str, &str); 7] = [
    ("CARGO_HOME", "{env}/cargo"),
    ("COREPACK_HOME", "{env}/corepack"),
    ("GOCACHE", "{env}/go-cache"),
    ("GOMODCACHE", "{env}/go/pkg/mod"),
    ("GOPATH", "{env}/go"),
    ("GRADLE_USER_HOME", "{env}/gradle"),
    ("CTXLAB_ENV", "{env}"),
];

/// The commands that install a project's dependencies, and the files that their result depends on.
///
/// In arguments, variables and `PATH` folders, `{env}` stands for the environment's own folder and
/// `{checkout}` for the checkout. Both are kept: what the commands put in `{env}`, and the new
/// files that they leave in the checkout. Their edits to the template's files are not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Setup {
    pub(crate) commands: Vec<Vec<String>>,
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) path: Vec<String>,
    pub(crate) warm_up: Option<(String, Vec<String>)>,
    pub(crate) inherited: Option<&'static str>,
    key_files: BTreeSet<String>,
}

impl Setup {
    /// No commands yet. Each will get 30 minutes.
    pub fn new() -> Self {
        let variables = TOOL_HOMES.iter().map(|&(name, value)| (name.into(), value.into()));
        Self { variables: variables.collect(), ..Self::default() }
    }

    /// Adds a command. It runs in the checkout, with the network and with the user's settings for
    /// the package managers that it runs.
    pub fn command(mut self, argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.commands.push(argv.into_iter().map(Into::into).collect());
        self
    }

    /// Runs this last, in the folder `dir` of the checkout, to fill caches in `{env}`. It has no
    /// network and no settings, gets 15 seconds, and may fail. Its new files in the checkout are not kept.
    pub fn warm_up(self, dir: &str, argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { warm_up: Some((dir.into(), argv.into_iter().map(Into::into).collect())), ..self }
    }

    /// Starts with the checkout's top-level `folder` as the repository's last such set-up left it.
    /// That saves time if a build tool knows what in it is still of use. It must hold nothing of the
    /// repository's own code, since it reaches other commits.
    pub fn builds_on(self, folder: &'static str) -> Self {
        Self { inherited: Some(folder), ..self }
    }

    /// Names a manifest or a lock file. Templates in which these are equal share an environment.
    pub fn key_file(mut self, path: impl Into<String>) -> Self {
        self.key_files.insert(path.into());
        self
    }

    /// Sets a variable for set-up, and for every command in a checkout that has the environment.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Puts a folder on their `PATH`, after those added so far and before the machine's own.
    pub fn path(mut self, folder: impl Into<String>) -> Self {
        self.path.push(folder.into());
        self
    }

    /// A hash of the commands, the variables, and the key files as `template` has them.
    pub fn key(&self, template: &Template) -> String {
        let files = self.key_files.iter().map(|path| {
            let entry = name::of(path).ok().and_then(|name| template.entries().get(&name));
            (path, entry.map(|entry| &*entry.id))
        });
        let fields = serde_json::json!([
            ["commands", self.commands],
            ["variables", self.variables],
            ["files", files.collect::<Vec<_>>()],
        ]);
        blake3::hash(fields.to_string().as_bytes()).to_hex().to_string()
    }
}
