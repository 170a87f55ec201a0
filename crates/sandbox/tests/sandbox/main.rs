//! The crate through its public API. The tests that need bubblewrap are ignored by default, and
//! have `isolated` in their names; `.ci/steps/50-sandbox.sh` runs them.

#![cfg(unix)]

mod commands;
mod credentials;
mod environments;
#[cfg(target_os = "linux")]
mod isolated;
mod patches;
mod templates;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ctxlab_sandbox::{Checkout, Isolation, Sandbox, Template};

/// A folder for a test's repositories and its cache.
struct World(tempfile::TempDir);

impl World {
    fn new() -> Self {
        let world = Self(tempfile::tempdir().unwrap());
        fs::create_dir(world.path("repo")).unwrap();
        world
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    /// Runs `script` in the folder `repo`, where `save` commits everything.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let prelude = "set -e; save() { git init -q; git add -A; git commit -qm \"${1:-save}\"; }";
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{prelude}\n{script}")]).current_dir(self.path("repo"));
        shell.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "t@t");
        }
        ctxlab_io::forget_repository(&mut shell);
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn head(&self) -> Template {
        Template::commit(self.path("repo"), "HEAD").unwrap()
    }

    fn sandbox(&self, isolation: Isolation) -> Sandbox {
        Sandbox::new(isolation).unwrap().cache(self.path("cache"))
    }

    fn checkout(&self, template: &Template) -> Checkout {
        self.sandbox(Isolation::None).checkout(template, None).unwrap()
    }
}

/// The output of `script`, which must succeed.
#[track_caller]
fn sh(checkout: &Checkout, script: &str) -> String {
    let finished = checkout.command(["sh", "-ec", script]).run().unwrap();
    assert!(finished.success(), "{script}: {}", String::from_utf8_lossy(&finished.stderr));
    String::from_utf8_lossy(&finished.stdout).into_owned()
}

fn paths(template: &Template) -> Vec<String> {
    template.paths().map(Into::into).collect()
}

/// Every file and link under `dir` but for `.git`, with its kind and its bytes.
fn snapshot(dir: &Path) -> Vec<(PathBuf, &'static str, Vec<u8>)> {
    use std::os::unix::{ffi::OsStringExt as _, fs::PermissionsExt as _};
    let walk = walkdir::WalkDir::new(dir).sort_by_file_name().into_iter();
    let found = walk.filter_entry(|it| it.file_name() != ".git").map(Result::unwrap);
    let files = found.filter(|it| !it.file_type().is_dir()).map(|file| {
        let name = file.path().strip_prefix(dir).unwrap().to_owned();
        if let Ok(target) = fs::read_link(file.path()) {
            return (name, "link", target.into_os_string().into_vec());
        }
        let is_program = file.metadata().unwrap().permissions().mode() & 0o100 != 0;
        (name, if is_program { "program" } else { "file" }, fs::read(file.path()).unwrap())
    });
    files.collect()
}

/// A wrapper that, like a container, starts the script with none of the caller's variables.
fn wrapper() -> Isolation {
    let words = ["env", "-i", "PATH=/usr/local/bin:/usr/bin:/bin", "NET={network}", "READ={read}"];
    Isolation::Wrapper(words.map(Into::into).into())
}
