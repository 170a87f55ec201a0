//! An agent's program, as it is found on this machine.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ctxlab_io::{Process, Scratch};
use ctxlab_runner::{Error, ModelSpec, Program};
use ctxlab_sandbox::search_path;

use crate::{AgentProfile, ending};

/// The time allowed for printing a version, or for getting as far as a first request.
pub(crate) const START_TIMEOUT: Duration = Duration::from_mins(2);

/// The agent's program with the spec's arguments. Its digest is the version that it prints.
pub(crate) fn find(spec: &ModelSpec, profile: &AgentProfile) -> Result<Program, Error> {
    let hint = format!("install it with `npm install --global {}`", profile.package);
    let path = on_path(spec, profile.program, hint)?;
    if let Some((helper, name)) = profile.helper {
        on_path(spec, helper, format!("install {name}, which the agent cannot download here"))?;
    }
    let (digest, files) = (version(spec, &path)?, vec![path.clone()]);
    Ok(Program { path, arguments: spec.args.clone(), files, digest })
}

fn on_path(spec: &ModelSpec, program: &str, hint: String) -> Result<PathBuf, Error> {
    let found = which::which_in(program, Some(search_path()), ".")
        .ok()
        .and_then(|path| std::path::absolute(path).ok());
    found.ok_or_else(|| Error::unavailable(&spec.name, format!("`{program}` is not on PATH"), hint))
}

/// Asks the program for its version, with a home folder that it may fill.
fn version(spec: &ModelSpec, program: &Path) -> Result<String, Error> {
    let home = Scratch::new()?;
    let mut command = std::process::Command::new(program);
    command.arg("--version").current_dir(home.path()).env_clear().env("HOME", home.path());
    command.env("PATH", search_path());
    let finished = Process::new(command).timeout(START_TIMEOUT).max_output(4096).run()?;
    let printed = String::from_utf8_lossy(&finished.stdout);
    let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
    let version = printed.split_whitespace().find(is_version).filter(|_| finished.success());
    version.map(str::to_owned).ok_or_else(|| {
        let said = ending::last_words(&finished);
        let problem = format!("`{} --version` gave no version: {said}", program.display());
        Error::unavailable(&spec.name, problem, "install the agent again, with its install script")
    })
}
