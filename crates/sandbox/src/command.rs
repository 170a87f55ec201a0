//! A foreign program, ready to run in a checkout.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fmt};

use ctxlab_io::{Finished, Process, secrets};

use crate::isolation::{self, Access, Launch};
use crate::sandbox::absolute;
use crate::toolchains::TOOLCHAINS;
use crate::{Checkout, Error, Isolation, Result, name};

/// At least this much output is always read, because it tells whether the sandbox itself started.
const LEAST_OUTPUT: usize = 1 << 20;

type Condition = Box<dyn FnMut(&[u8]) -> bool + Send + Sync>;

/// A program to run in a [`Checkout`]. By default it has no input, no time limit, no network but
/// its own loopback, and none of this process's variables except those that locate toolchains.
#[must_use = "nothing starts until `run`"]
pub struct Command<'a> {
    checkout: &'a Checkout,
    argv: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    /// Default variables, which the environment and the caller can override.
    pub(crate) settings: Vec<(OsString, OsString)>,
    pub(crate) access: Access,
    inherits: bool,
    has_keys: bool,
    dir: Option<PathBuf>,
    stdin: Option<Vec<u8>>,
    timeout: Duration,
    max_output: usize,
    conditions: Vec<Condition>,
}

impl<'a> Command<'a> {
    pub(crate) fn new(checkout: &'a Checkout, argv: Vec<OsString>) -> Self {
        Self {
            checkout,
            argv,
            variables: Vec::new(),
            settings: Vec::new(),
            access: Access::default(),
            inherits: false,
            has_keys: false,
            dir: None,
            stdin: None,
            timeout: Duration::MAX,
            max_output: 64 << 20,
            conditions: Vec::new(),
        }
    }

    /// Appends arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.argv.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Passes on this process's variables, except those that hold a credential. Under
    /// [`Isolation::None`] the program then also has the user's own home and temporary folder.
    pub fn inherit_env_without_keys(self) -> Self {
        Self { inherits: true, ..self }
    }

    /// As [`Self::inherit_env_without_keys`], but with the keys.
    pub fn inherit_env(self) -> Self {
        Self { inherits: true, has_keys: true, ..self }
    }

    /// Starts the program in this folder of the checkout instead of at its top.
    pub fn current_dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir = Some(dir.as_ref().to_owned()).filter(|dir| dir.iter().any(|part| part != "."));
        self
    }

    /// Feeds these bytes to the program, which need not read them.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(bytes.into());
        self
    }

    /// Kills the program after this long. Its output so far is kept.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Keeps the first `bytes` of each output, instead of 64 MiB.
    pub fn max_output(mut self, bytes: usize) -> Self {
        self.max_output = bytes;
        self
    }

    /// Kills the program once `flag` is set. Its output so far is kept.
    pub fn cancel(self, flag: Arc<AtomicBool>) -> Self {
        self.stop_when(move |_| flag.load(Ordering::SeqCst))
    }

    /// Kills the program once `condition` holds for its standard output so far.
    pub fn stop_when(
        mut self,
        condition: impl FnMut(&[u8]) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.conditions.push(Box::new(condition));
        self
    }

    /// Shows a file or folder of this machine at its own path, even if it lies in a hidden folder.
    /// A program comes with its installation, such as its `node_modules` or virtual environment.
    pub fn read_only(mut self, path: impl AsRef<Path>) -> Self {
        self.access.read_only.push(absolute(path.as_ref()));
        self
    }

    /// Gives the program this machine's network, with all that listens on its loopback.
    pub fn online(mut self) -> Self {
        self.access.is_online = true;
        self
    }

    /// Has package managers give up on an absent network at once, and not after minutes.
    pub fn without_retries(self) -> Self {
        let names =
            ["CARGO_NET_RETRY", "PIP_RETRIES", "UV_HTTP_RETRIES", "npm_config_fetch_retries"];
        names.into_iter().fold(self, |command, name| command.env(name, "0"))
    }

    /// Opens a port that the program reaches at the listener's own address, and whose connections
    /// the caller accepts. Under bubblewrap nothing outside the sandbox can reach that port, and the
    /// program still has no other network. Call [`Self::online`] first or not at all.
    pub fn listen(&mut self) -> Result<TcpListener> {
        isolation::listen(self.checkout.sandbox.isolation(), &mut self.access)
    }

    /// Runs the program to its end, and ends all that it started. A program that fails is a
    /// [`Finished`], and one that cannot be started is [`Error::NotFound`].
    pub fn run(mut self) -> Result<Finished> {
        let (checkout, tree) = (self.checkout, self.checkout.tree());
        let mut dir = tree.inside().to_owned();
        tree.check()?;
        tree.mark_used();
        if let Some(inner) = &self.dir {
            dir.push(crate::os::path_of(&name::of(inner)?));
        }
        if self.argv.is_empty() {
            return Err(Error::NotFound {
                program: String::new(),
                cause: "the command is empty".into(),
            });
        }
        let (variables, path) = self.environment(&dir);
        let mut conditions = std::mem::take(&mut self.conditions);
        let (timeout, max_output) = (self.timeout, self.max_output);
        let (argv, access, stdin) = (self.argv, self.access, self.stdin);
        let launch = Launch { checkout, argv, dir, variables, path, stdin, access };
        let mut finished = isolation::run(launch, |process: Process| {
            let process = process.timeout(timeout).max_output(max_output.max(LEAST_OUTPUT));
            process.stop_when(move |stdout| conditions.iter_mut().any(|holds| holds(stdout))).run()
        })?;
        finished.truncated |= finished.stdout.len() > max_output;
        finished.stdout.truncate(max_output);
        finished.stderr.truncate(max_output);
        Ok(finished)
    }

    /// The program's variables, and the folders that go in front of its `PATH`.
    fn environment(&self, dir: &Path) -> (BTreeMap<OsString, OsString>, Vec<PathBuf>) {
        let (checkout, isolation) = (self.checkout, self.checkout.sandbox.isolation());
        let mut variables = BTreeMap::new();
        let mut set = |name: &str, value: &Path| variables.insert(name.into(), value.into());
        set("HOME", checkout.home().inside());
        set("TMPDIR", checkout.tmp().inside());
        set("PWD", dir);
        set("GIT_CEILING_DIRECTORIES", checkout.tree().inside().parent().unwrap_or(dir));
        let is_wrapped = matches!(isolation, Isolation::Wrapper(_));
        let is_users_own = self.inherits && *isolation == Isolation::None;
        let mut all: BTreeMap<OsString, OsString> = BTreeMap::new();
        if self.inherits {
            all.extend(env::vars_os().filter(|(name, value)| {
                let is_withheld = !self.has_keys && is_key(name, value);
                let name = name.to_string_lossy();
                !is_withheld
                    && name != "OLDPWD"
                    && (is_users_own || !name.starts_with("XDG_"))
                    && !(is_wrapped && name == "PATH")
            }));
            // When ctxlab runs inside a git hook, git's variables point to the user's own
            // repository.
            let mut probe = std::process::Command::new("git");
            ctxlab_io::forget_repository(&mut probe);
            all.retain(|name, _| probe.get_envs().all(|(forgotten, _)| forgotten != name));
        } else {
            let locale =
                if cfg!(target_os = "macos") && !is_wrapped { "en_US.UTF-8" } else { "C.UTF-8" };
            let fixed =
                [("LANG", locale), ("TERM", "dumb"), ("USER", "ctxlab"), ("LOGNAME", "ctxlab")];
            all.extend(fixed.map(|(name, value)| (name.into(), value.into())));
        }
        if is_users_own {
            variables.retain(|name: &OsString, _| name != "HOME" && name != "TMPDIR");
        } else if !is_wrapped {
            all.extend(TOOLCHAINS.variables.iter().cloned());
            all.insert("PATH".into(), crate::toolchains::search_path());
        }
        all.extend(self.settings.iter().cloned());
        all.append(&mut variables);
        let mut path = Vec::new();
        if let Some(setup) = &checkout.setup {
            all.extend(
                setup.variables.iter().map(|it| (it.0.into(), checkout.expand(it.1).into())),
            );
            path.extend(
                setup.path.iter().map(|it| checkout.tree().inside().join(checkout.expand(it))),
            );
        }
        all.extend(self.variables.iter().cloned());
        (all, path)
    }
}

/// Whether a variable holds a credential.
pub(crate) fn is_key(name: &OsStr, value: &OsStr) -> bool {
    // Git fails if it has the count of its settings, and lacks one of their names.
    let name = name.to_string_lossy();
    !name.starts_with("GIT_CONFIG_KEY_") && secrets::is_credential(&name, &value.to_string_lossy())
}

impl fmt::Debug for Command<'_> {
    /// Variables are left out, since they may hold keys.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command").field("argv", &self.argv).finish_non_exhaustive()
    }
}
