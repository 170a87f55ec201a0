//! Which of this machine's files and variables its compilers and interpreters need.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

/// The operating system's own programs, libraries and settings.
pub(crate) const SYSTEM: &[&str] = &[
    "/bin",
    "/etc",
    "/gnu/store",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/sbin",
    "/snap",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/usr",
];

/// Variables that name a toolchain's folder, and where in the home folder that is otherwise.
const ROOTS: &[(&str, Option<&str>)] = &[
    ("ASDF_DATA_DIR", Some(".asdf")),
    ("DOTNET_ROOT", None),
    ("GOROOT", None),
    ("JAVA_HOME", None),
    ("MISE_DATA_DIR", Some(".local/share/mise")),
    ("PYENV_ROOT", Some(".pyenv")),
    ("RBENV_ROOT", Some(".rbenv")),
    ("RUSTUP_HOME", Some(".rustup")),
    ("UV_PYTHON_INSTALL_DIR", Some(".local/share/uv/python")),
    ("VOLTA_HOME", Some(".volta")),
    ("CURL_CA_BUNDLE", None),
    ("NODE_EXTRA_CA_CERTS", None),
    ("REQUESTS_CA_BUNDLE", None),
    ("SSL_CERT_DIR", None),
    ("SSL_CERT_FILE", None),
];

/// The version managers whose shims read settings in the home folder: the variable of each one's root,
/// the folder of shims in it, and its program.
const SHIMS: [(&str, &str, &str); 3] = [
    ("ASDF_DATA_DIR", "shims", "asdf"),
    ("MISE_DATA_DIR", "shims", "mise"),
    ("VOLTA_HOME", "bin", "volta"),
];

/// Variables that choose among a manager's toolchains, or that Windows programs cannot do without.
const CHOICES: &[&str] =
    &["GOTOOLCHAIN", "PATHEXT", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "SYSTEMROOT"];

/// The folder above a `bin` is an installation if it has one of these.
const INSTALLATION_MARKERS: &[&str] = &[
    "codex-package.json",
    "conda-meta",
    "installs",
    "libexec",
    "pkg/tool",
    "pyvenv.cfg",
    "versions",
];

/// The toolchains that this process's environment leads to.
pub(crate) struct Toolchains {
    /// The absolute folders of `PATH`.
    pub(crate) path: Vec<PathBuf>,
    pub(crate) variables: Vec<(OsString, OsString)>,
    roots: Vec<PathBuf>,
}

pub(crate) static TOOLCHAINS: LazyLock<Toolchains> = LazyLock::new(|| {
    let path = env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    let path = env::split_paths(&path).filter(|dir| dir.is_absolute()).collect();
    let mut found = Toolchains { path, variables: Vec::new(), roots: Vec::new() };
    let home = env::home_dir().unwrap_or_default();
    for (name, default) in ROOTS {
        let root = env::var_os(name).map(PathBuf::from).or(default.map(|it| home.join(it)));
        if let Some(root) = root.filter(|root| root.is_absolute() && root.exists()) {
            found.variables.push((name.into(), root.clone().into()));
            if let Some((_, shims, manager)) = SHIMS.iter().find(|(root, ..)| root == name) {
                found.replace_shims(&root.join(shims), |name| ask(manager, name));
            }
            found.roots.push(root);
        }
    }
    // Programs that `pip install --user` made import from beside their folder.
    if found.path.contains(&home.join(".local/bin")) {
        found.variables.push(("PYTHONUSERBASE".into(), home.join(".local").into()));
        found.roots.push(home.join(".local/lib"));
    }
    found.variables.extend(CHOICES.iter().filter_map(|it| Some((it.into(), env::var_os(it)?))));
    found
});

/// `PATH` as a sandbox has it, with the real programs in place of a version manager's shims.
pub fn search_path() -> OsString {
    env::join_paths(&TOOLCHAINS.path).unwrap_or_default()
}

/// The program that a version manager would start for `name`; an empty path if it does not say.
fn ask(manager: &str, name: &OsStr) -> PathBuf {
    let asked = std::process::Command::new(manager).arg("which").arg(name).output();
    let printed = asked.ok().and_then(|asked| String::from_utf8(asked.stdout).ok());
    printed.unwrap_or_default().trim().into()
}

impl Toolchains {
    /// Puts the folders of the programs that `which` names in place of `shims`. Without its
    /// settings a shim fails, or starts another version.
    fn replace_shims(&mut self, shims: &Path, which: impl Fn(&OsStr) -> PathBuf) {
        let Some(at) = self.path.iter().position(|folder| folder == shims) else { return };
        let names = fs::read_dir(shims).into_iter().flatten().flatten();
        let mut real = Vec::<PathBuf>::new();
        for name in names.map(|shim| shim.file_name()).collect::<BTreeSet<_>>() {
            if real.iter().all(|folder| !folder.join(&name).exists()) {
                let program = which(&name);
                // The system's own version is found later on `PATH`. Here its folder would come
                // before the versions that were chosen of other programs.
                let is_new = |folder: &&Path| self.path.iter().all(|known| known != folder);
                let folder = program.parent().filter(is_new).filter(|_| program.is_file());
                real.extend(folder.map(Path::to_owned));
            }
        }
        if !real.is_empty() {
            self.path.splice(at..=at, real);
        }
    }

    /// `PATH`, followed by each Python that pyenv or uv has installed, for a tool that chooses one.
    pub(crate) fn path_with_every_python(&self) -> OsString {
        let folders = self.variables.iter().filter_map(|(name, root)| match name.to_str()? {
            "PYENV_ROOT" => Some(Path::new(root).join("versions")),
            "UV_PYTHON_INSTALL_DIR" => Some(root.into()),
            _ => None,
        });
        let pythons = folders.flat_map(fs::read_dir).flatten().flatten();
        let pythons: BTreeSet<_> = pythons.map(|python| python.path().join("bin")).collect();
        env::join_paths(self.path.iter().chain(&pythons)).unwrap_or_default()
    }
}

/// Every path that a sandbox shows so that the programs on `PATH` work.
pub(crate) static NEEDED: LazyLock<BTreeSet<PathBuf>> = LazyLock::new(|| {
    let mut needed: BTreeSet<PathBuf> = SYSTEM.iter().map(PathBuf::from).collect();
    needed.extend(TOOLCHAINS.roots.iter().cloned());
    let folders: BTreeSet<_> = TOOLCHAINS.path.iter().flat_map(|it| it.canonicalize()).collect();
    for folder in &folders {
        needed.extend(installation(folder));
        for program in fs::read_dir(folder).into_iter().flatten().flatten() {
            let is_link = program.file_type().is_ok_and(|kind| kind.is_symlink());
            let target = is_link.then(|| program.path().canonicalize().ok()).flatten();
            if target
                .is_some_and(|it| it.is_file() && !SYSTEM.iter().any(|dir| it.starts_with(dir)))
            {
                needed.extend(needed_by(&program.path()));
            }
        }
    }
    needed.extend(TOOLCHAINS.path.iter().cloned());
    needed
});

/// `program` and the installation that it belongs to, on either side of a link.
pub(crate) fn needed_by(program: &Path) -> Vec<PathBuf> {
    let mut needed = vec![program.to_owned()];
    if let Some(target) = program.canonicalize().ok().filter(|target| target.is_file()) {
        needed
            .extend([program, &target].iter().filter_map(|it| it.parent()).flat_map(installation));
    }
    needed
}

/// The package folder or installation that a folder of programs is part of, with the Python that
/// it was made from if it is a virtual environment.
fn installation(folder: &Path) -> Vec<PathBuf> {
    if let Some(packages) = folder.ancestors().filter(|it| it.ends_with("node_modules")).last() {
        return vec![packages.to_owned()];
    }
    let is_bin = ["bin", "condabin", "sbin", "shims"].iter().any(|name| folder.ends_with(name));
    let Some(prefix) = folder.parent().filter(|it| is_bin && !it.ends_with(".local")) else {
        return Vec::new();
    };
    let has = |name: &str| prefix.join(name).exists();
    // A project can also have `bin` and `lib` folders, and must not be taken for an installation.
    if !INSTALLATION_MARKERS.iter().copied().any(has) && (!has("lib") || has(".git")) {
        return Vec::new();
    }
    let mut needed = vec![prefix.to_owned()];
    if let (true, Ok(python)) = (has("pyvenv.cfg"), folder.join("python").canonicalize())
        && let Some(base) = python.ancestors().nth(2).filter(|base| base.join("lib").is_dir())
    {
        needed.extend([folder.join("python"), base.to_owned()]);
    }
    needed
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_shim_of_the_system_s_version_does_not_shadow_a_chosen_one() {
        let root = tempfile::tempdir().unwrap();
        let [shims, system, chosen] = ["shims", "system", "chosen"].map(|it| root.path().join(it));
        for file in ["shims/awk", "shims/node", "system/awk", "system/node", "chosen/node"] {
            let file = root.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let path = vec![shims.clone(), system.clone()];
        let mut found = Toolchains { path, variables: Vec::new(), roots: Vec::new() };
        found.replace_shims(&shims, |name| {
            if name == "node" { &chosen } else { &system }.join(name)
        });
        assert_eq!(found.path, [chosen, system]);
    }
}
