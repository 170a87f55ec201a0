//! An agent's program, as it is found on this machine.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ctxlab_io::{Process, Scratch};
use ctxlab_runner::{Error, ModelSpec, Program};
use ctxlab_sandbox::search_path;

use crate::{AgentProfile, ending};

/// The time allowed for printing a version, or for getting as far as a first request.
pub(crate) const START_TIMEOUT: Duration = Duration::from_mins(2);

/// Where the agent's program is.
pub(crate) fn locate(spec: &ModelSpec, profile: &AgentProfile) -> Result<PathBuf, Error> {
    let hint = format!("install it with `npm install --global {}`", profile.package);
    let path = on_path(spec, profile.program, hint)?;
    if let Some((helper, name)) = profile.helper {
        on_path(spec, helper, format!("install {name}, which the agent cannot download here"))?;
    }
    Ok(path)
}

/// The program at `path` with the spec's arguments. Its digest is the version that it prints when it
/// has these `variables`.
pub(crate) fn identify(
    spec: &ModelSpec,
    path: PathBuf,
    variables: &[(&str, &str)],
) -> Result<Program, Error> {
    let (digest, files) = (version(spec, &path, variables)?, vec![path.clone()]);
    Ok(Program { path, arguments: spec.args.clone(), files, digest })
}

fn on_path(spec: &ModelSpec, program: &str, hint: String) -> Result<PathBuf, Error> {
    let found = which::which_in(program, Some(search_path()), ".")
        .ok()
        .and_then(|path| std::path::absolute(path).ok());
    found.ok_or_else(|| Error::unavailable(&spec.name, format!("`{program}` is not on PATH"), hint))
}

/// Asks the program for its version, with a home folder that it may fill.
fn version(spec: &ModelSpec, program: &Path, variables: &[(&str, &str)]) -> Result<String, Error> {
    let home = Scratch::new()?;
    let mut command = std::process::Command::new(program);
    command.arg("--version").current_dir(home.path()).env_clear().env("HOME", home.path());
    command.env("PATH", search_path()).envs(variables.iter().copied());
    let finished = Process::new(command).timeout(START_TIMEOUT).max_output(4096).run()?;
    let printed = String::from_utf8_lossy(&finished.stdout);
    let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
    let version = printed.split_whitespace().find(is_version).filter(|_| finished.success());
    version.map(|it| it.trim_end_matches('.').to_owned()).ok_or_else(|| {
        let said = ending::last_words(&finished);
        let problem = format!("`{} --version` gave no version: {said}", program.display());
        Error::unavailable(&spec.name, problem, "install the agent again, with its install script")
    })
}
