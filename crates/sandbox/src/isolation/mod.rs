//! The ways to keep a program from the rest of the machine.

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespace;
mod remedy;
mod wrapper;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;
use std::{env, fmt};

use ctxlab_io::{Finished, Process};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[cfg(target_os = "linux")]
pub(crate) use self::namespace::has_overlays;
use crate::error::last_lines;
use crate::temporary::Temporary;
use crate::{Checkout, Error, Result, Sandbox, Template};

/// How foreign programs are kept from the rest of the machine. It is written as `"auto"`, as
/// `"none"`, or as the list of a wrapper's words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isolation {
    /// Bubblewrap, which only Linux has.
    #[default]
    Auto,
    /// Programs get a private checkout, but have all of the user's access.
    None,
    /// A command such as `docker run`, which is given `/bin/sh` and a script as its last arguments.
    /// It must pass its input on, and show the folder `{root}` at that same path.
    ///
    /// The other placeholders are `{network}` (`none` or `host`), `{uid}` and `{gid}`. A word with
    /// `{read}` or `{write}` in it is repeated for each further path that the program needs.
    Wrapper(Vec<String>),
}

impl Isolation {
    /// Runs a trivial program this way, and gives [`Error::NoIsolation`] if that fails.
    pub(crate) fn check(&self) -> Result<()> {
        static WORKING: Mutex<Vec<Isolation>> = Mutex::new(Vec::new());
        let mut working = ctxlab_io::lock(&WORKING);
        if *self == Self::None || working.contains(self) {
            return Ok(());
        }
        let cache = Temporary::new(&env::temp_dir())?;
        let sandbox = Sandbox::unchecked(self.clone()).cache(cache.path());
        let checkout = sandbox.checkout(&Template::default(), None)?;
        // The pause detects a wrapper that closes its input. The time limit is long enough for a
        // wrapper to pull a container image.
        let pause = if *self == Self::Auto { "" } else { "sleep 0.1 && " };
        let command = checkout.command(["/bin/sh", "-c", &format!("{pause}: > written")]);
        let reason = match command.timeout(Duration::from_mins(10)).run() {
            Ok(finished) if finished.success() && checkout.tree().read("written")?.is_some() => {
                working.push(self.clone());
                return Ok(());
            }
            Ok(finished) => format!(
                "a trivial program failed under `{self}`; a wrapper must pass its input on and \
                 mount `{{root}}` writable. {}",
                last_lines(&finished.stderr)
            ),
            Err(Error::NotStarted { output }) => output,
            Err(error @ Error::NotFound { .. }) => error.problem(),
            Err(error) => return Err(error),
        };
        let remedy =
            if *self == Self::Auto { remedy::for_bubblewrap(&reason) } else { "mend the wrapper" };
        Err(Error::NoIsolation { reason: reason.trim().to_owned(), remedy })
    }
}

impl fmt::Display for Isolation {
    /// `auto`, `none`, or the wrapper's program.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::None => "none",
            Self::Wrapper(argv) => argv.first().map_or("", String::as_str),
        })
    }
}

impl Serialize for Isolation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Wrapper(argv) => argv.serialize(serializer),
            word => serializer.collect_str(word),
        }
    }
}

impl<'de> Deserialize<'de> for Isolation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Word(String),
            Words(Vec<String>),
        }
        match Written::deserialize(deserializer) {
            Ok(Written::Word(word)) if word.eq_ignore_ascii_case("auto") => Ok(Self::Auto),
            Ok(Written::Word(word)) if word.eq_ignore_ascii_case("none") => Ok(Self::None),
            Ok(Written::Words(argv)) if !argv.is_empty() => Ok(Self::Wrapper(argv)),
            _ => Err(de::Error::custom(
                "`sandbox` must be \"auto\", \"none\", or a command as a list of words, such as \
                 [\"docker\", \"run\", ...]",
            )),
        }
    }
}

impl JsonSchema for Isolation {
    fn schema_name() -> Cow<'static, str> {
        "Isolation".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "How agents and tests are isolated: `auto` (bubblewrap), `none`, or a wrapper command such as `[\"docker\", \"run\", ...]`.",
            "anyOf": [
                { "type": "string", "enum": ["auto", "none"] },
                { "type": "array", "items": { "type": "string" }, "minItems": 1 },
            ],
        })
    }
}

/// What a program may reach beyond its checkout and the toolchains.
#[derive(Debug, Default)]
pub(crate) struct Access {
    /// Paths that the caller wants shown.
    pub(crate) read_only: Vec<PathBuf>,
    /// Paths that are shown unless they lie in a hidden folder.
    pub(crate) named: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
    /// Which of the system's settings for package managers it sees. They may hold passwords.
    pub(crate) shared_settings: Vec<&'static str>,
    pub(crate) is_online: bool,
    /// Whether the caller listens for it on this machine's own loopback.
    needs_loopback: bool,
    /// The network that the caller listens in.
    #[cfg(target_os = "linux")]
    network: Option<namespace::Namespaces>,
}

/// A command with all of its defaults filled in.
pub(crate) struct Launch<'a> {
    pub(crate) checkout: &'a Checkout,
    pub(crate) argv: Vec<OsString>,
    /// Where it starts, as it sees that folder.
    pub(crate) dir: PathBuf,
    pub(crate) variables: BTreeMap<OsString, OsString>,
    /// The folders that go in front of its `PATH`.
    pub(crate) path: Vec<PathBuf>,
    pub(crate) stdin: Option<Vec<u8>>,
    pub(crate) access: Access,
}

impl Launch<'_> {
    /// `command` as a process with the launch's variables and input.
    fn process(&mut self, mut command: std::process::Command) -> Process {
        command.env_clear().envs(&self.variables);
        if !self.path.is_empty() {
            let rest = self.variables.get(&OsString::from("PATH")).into_iter();
            let folders = self.path.iter().cloned().chain(rest.flat_map(env::split_paths));
            command.env("PATH", env::join_paths(folders).unwrap_or_default());
        }
        match self.stdin.take() {
            Some(bytes) => Process::new(command).stdin(bytes),
            None => Process::new(command),
        }
    }

    fn not_found(&self, cause: impl fmt::Display) -> Error {
        let program = self.argv[0].to_string_lossy().into_owned();
        Error::NotFound { program, cause: cause.to_string() }
    }
}

/// Starts `launch` under its checkout's isolation. `finish` sets the limits and runs the process.
pub(crate) fn run(
    mut launch: Launch,
    finish: impl FnOnce(Process) -> ctxlab_io::Result<Finished>,
) -> Result<Finished> {
    match launch.checkout.sandbox.isolation() {
        #[cfg(target_os = "linux")]
        Isolation::Auto => bubblewrap::run(launch, finish),
        #[cfg(not(target_os = "linux"))]
        Isolation::Auto => Err(Error::NoIsolation {
            reason: "bubblewrap needs Linux".into(),
            remedy: "install ctxlab and the agent in a Linux virtual machine, such as Lima's or WSL 2",
        }),
        Isolation::Wrapper(words) => wrapper::run(words, &launch, finish),
        Isolation::None => {
            let program = Path::new(&launch.argv[0]);
            // Platforms differ on what a relative program is relative to.
            let is_path = program.components().count() > 1;
            let program = if is_path { launch.dir.join(program) } else { program.into() };
            let mut command = std::process::Command::new(program);
            command.args(&launch.argv[1..]).current_dir(&launch.dir);
            finish(launch.process(command)).map_err(|error| match error {
                ctxlab_io::Error::Spawn { cause, .. } => launch.not_found(cause),
                error => error.into(),
            })
        }
    }
}

/// A listener on the loopback that a program with this `access` will have.
pub(crate) fn listen(isolation: &Isolation, access: &mut Access) -> Result<TcpListener> {
    #[cfg(target_os = "linux")]
    if *isolation == Isolation::Auto && !access.is_online {
        let network = access.network.take().map_or_else(namespace::Namespaces::new, Ok)?;
        return access.network.insert(network).listen();
    }
    access.needs_loopback = matches!(isolation, Isolation::Wrapper(_));
    let address = (Ipv4Addr::LOCALHOST, 0);
    TcpListener::bind(address).map_err(Error::file("listen on", Path::new("127.0.0.1")))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn has_overlays(_: &Path) -> bool {
    false
}
