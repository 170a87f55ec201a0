//! Runs a program under bubblewrap.

use std::io::{Read as _, Seek as _};
use std::os::fd::AsRawFd as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use ctxlab_io::{Finished, Process};
use walkdir::WalkDir;

use super::Launch;
use super::mounts::{Mounts, Rule};
use super::namespace::{self, Namespaces};
use crate::error::last_lines;
use crate::settings::MANAGERS;
use crate::{Error, Result, os, toolchains};

/// Programs run as this user and group. Some agents refuse to work unattended as root.
const ID: &str = "1000";

/// The system's files that may hold credentials though all can read them, and `/etc/profile`,
/// which would give a login shell another `PATH`.
const SYSTEM_SECRETS: [&str; 3] = ["/etc/environment", "/etc/gitconfig", "/etc/profile"];
const HOME_SECRETS: [&str; 7] =
    [".aws", ".cargo/credentials", ".cargo/credentials.toml", ".gnupg", ".kube", ".netrc", ".ssh"];

/// The rules that are the same for every command.
static MACHINE: LazyLock<Mounts> = LazyLock::new(|| {
    let mut mounts = Mounts::default();
    toolchains::NEEDED.iter().for_each(|path| mounts.add(path, Rule::Toolchain));
    for place in ["/home", "/mnt", "/opt", "/root", "/run", "/srv", "/tmp", "/var", "/var/tmp"] {
        mounts.add(place, Rule::Private);
    }
    mounts.add(env::temp_dir(), Rule::Private);
    if let Some(home) = env::home_dir() {
        // Other users' files stay hidden even if a rule shows a folder above the home folder.
        home.ancestors().filter(|it| !is_system(it)).for_each(|it| mounts.add(it, Rule::Private));
        for name in [".cache", ".cargo", ".config", ".local", ".local/share"] {
            mounts.add(home.join(name), Rule::Private);
        }
        for name in HOME_SECRETS {
            mounts.add(home.join(name), Rule::Secret);
        }
    }
    for path in SYSTEM_SECRETS {
        mounts.add(path, Rule::Secret);
    }
    // A sandbox that root starts owns root's files, so it could read what other users cannot.
    let mut walk = WalkDir::new("/etc").into_iter();
    while let Some(found) = walk.next() {
        let Ok(found) = found else { continue };
        if found.metadata().is_ok_and(|metadata| os::permissions(&metadata) & 0o004 == 0) {
            mounts.add(found.path(), Rule::Secret);
            if found.file_type().is_dir() {
                walk.skip_current_dir();
            }
        }
    }
    mounts
});

/// The settings for package managers that lie among the system's and the toolchains' files.
static SETTINGS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let roots = toolchains::NEEDED.iter().map(PathBuf::as_path).chain([Path::new("/")]);
    let names = MANAGERS.iter().flat_map(|manager| manager.shared_files);
    let files = roots.flat_map(|root| names.clone().map(|file| root.join(file)));
    files.filter(|file| file.is_file()).collect()
});

fn is_system(path: &Path) -> bool {
    ["/usr", "/usr/local", "/bin", "/sbin", "/etc"].iter().any(|system| path == Path::new(system))
}

/// A command for bubblewrap, which ends with the thread that starts it.
pub(super) fn command() -> Result<Command> {
    let missing = |_| Error::NoIsolation {
        reason: "bubblewrap (`bwrap`) is not on the PATH".into(),
        remedy: "install the package `bubblewrap`",
    };
    let mut command = Command::new(which::which("bwrap").map_err(missing)?);
    command.args(["--die-with-parent", "--unshare-user"]).current_dir("/");
    Ok(command)
}

pub(super) fn run(
    mut launch: Launch,
    finish: impl FnOnce(Process) -> ctxlab_io::Result<Finished>,
) -> Result<Finished> {
    let (checkout, root) = (launch.checkout, launch.checkout.root.path());
    let failed = Error::file("write in", root);
    let mut command = command()?;
    command.args(["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]);
    command.args(["--new-session", "--cap-drop", "ALL", "--uid", ID, "--gid", ID]);
    command.args(["--hostname", "localhost", "--proc", "/proc", "--dev", "/dev"]);
    command.args(["--tmpfs", "/tmp", "--tmpfs", "/var/tmp"]);
    let network = launch.access.network.take();
    if network.is_none() && !launch.access.is_online {
        command.arg("--unshare-net");
    }
    fs::write(root.join("empty"), "").map_err(&failed)?;
    command.args(mounts(&launch).arguments(&root.join("empty")));
    let home = checkout.home().inside().display();
    let accounts = [
        ("passwd", format!("root:x:0:0::/root:/bin/sh\nctxlab:x:{ID}:{ID}::{home}:{}\n", shell())),
        ("group", format!("root:x:0:\nctxlab:x:{ID}:\n")),
    ];
    for (name, text) in accounts {
        let system = Path::new("/etc").join(name);
        if system.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
            fs::write(root.join(name), text).map_err(&failed)?;
            command.arg("--ro-bind").arg(root.join(name)).arg(system);
        }
    }
    for folder in checkout.folders() {
        command.arg("--bind").arg(folder.path()).arg(folder.inside());
    }
    // Bubblewrap reports an exit code here only if the program was really started.
    let mut status = tempfile::tempfile_in(root).map_err(&failed)?;
    command.arg("--json-status-fd").arg(status.as_raw_fd().to_string());
    command.arg("--chdir").arg(&launch.dir).arg("--").args(&launch.argv);
    namespace::pass_on(&mut command, &status);
    let has_network = network.is_some();
    if has_network || !checkout.overlays.is_empty() {
        let overlays = namespace::overlays(root, &checkout.overlays).map_err(&failed)?;
        network.map_or_else(Namespaces::new, Ok)?.enter(&mut command, has_network, overlays);
    }
    // `run` returns only when the program has ended, so this thread outlives it.
    let finished = finish(launch.process(command)).map_err(|error| match error {
        ctxlab_io::Error::Spawn { cause, .. } => Error::NotStarted { output: cause.to_string() },
        error => error.into(),
    })?;
    let mut report = String::new();
    status.rewind().and_then(|()| status.read_to_string(&mut report)).map_err(&failed)?;
    if finished.code.is_none() || report.contains("\"exit-code\"") {
        return Ok(finished);
    }
    let output = last_lines(&finished.stderr);
    Err(if output.starts_with("bwrap: execvp ") || output.starts_with("bwrap: Can't chdir") {
        launch.not_found(output.rsplit(": ").next().unwrap_or_default())
    } else {
        Error::NotStarted { output }
    })
}

fn shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }
}

fn mounts(launch: &Launch) -> Mounts {
    let (mut mounts, access) = (MACHINE.clone(), &launch.access);
    let mut add = |paths: &[PathBuf], rule| paths.iter().for_each(|path| mounts.add(path, rule));
    let program = Path::new(&launch.argv[0]);
    if program.is_absolute() && program.is_file() {
        add(&toolchains::needed_by(program), Rule::Toolchain);
    }
    if access.is_online {
        // It is often a link into `/run`.
        add(&["/etc/resolv.conf".into()], Rule::Toolchain);
    }
    add(&access.named, Rule::Toolchain);
    for path in &access.read_only {
        for needed in toolchains::needed_by(path) {
            // Any other installation in a hidden folder could be a part of the source itself.
            let is_packages =
                needed.ends_with("node_modules") || needed.join("pyvenv.cfg").exists();
            let rule =
                if is_packages || needed == *path { Rule::Readable } else { Rule::Toolchain };
            add(&[needed], rule);
        }
    }
    add(&access.writable, Rule::Writable);
    for file in SETTINGS.iter() {
        let is_lent = access.shared_settings.iter().any(|name| file.ends_with(name));
        add(std::slice::from_ref(file), if is_lent { Rule::Readable } else { Rule::Secret });
    }
    // A home that is itself a repository, or holds the results, still holds the toolchains.
    let home = env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default();
    for path in launch.checkout.hidden() {
        let holds_home = path.canonicalize().is_ok_and(|path| home.starts_with(path));
        add(&[path], if holds_home { Rule::Private } else { Rule::Secret });
    }
    mounts
}
