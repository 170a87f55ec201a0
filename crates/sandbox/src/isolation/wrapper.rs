//! Runs a program through the user's own command, such as `docker run`.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use ctxlab_io::{Finished, Process};

use super::Launch;
use crate::command::is_key;
use crate::error::last_lines;
use crate::toolchains::SYSTEM;
use crate::{Error, Folder, Result, os};

/// The script writes one of these to its standard error before the program can write anything.
const STARTED: &str = "ctxlab: started\n";
const NOT_FOUND: &str = "ctxlab: not found\n";

pub(super) fn run(
    words: &[String],
    launch: &Launch,
    finish: impl FnOnce(Process) -> ctxlab_io::Result<Finished>,
) -> Result<Finished> {
    let root = Folder::at(launch.checkout.root.path());
    root.write("input", launch.stdin.as_deref().unwrap_or_default())?;
    root.write("command.sh", script(launch, &root.path().join("input")))?;
    let metadata = root.path().metadata().map_err(Error::file("read", root.path()))?;
    let words = expand(words, launch, os::owner(&metadata));
    let mut command = Command::new(words.first().map_or("", String::as_str));
    command.args(words.iter().skip(1)).arg("/bin/sh").arg(root.path().join("command.sh"));
    // A wrapper may pass its own variables on, so it has only the keys that its words name.
    for (name, value) in std::env::vars_os() {
        let is_named = words.iter().any(|word| word.contains(&*name.to_string_lossy()));
        if is_key(&name, &value) && !is_named {
            command.env_remove(name);
        }
    }
    let mut finished = finish(Process::new(command).hold_stdin()).map_err(|error| match error {
        ctxlab_io::Error::Spawn { .. } => Error::NotStarted { output: error.problem() },
        error => error.into(),
    })?;
    let find = |line: &str| memchr::memmem::find(&finished.stderr, line.as_bytes());
    if let Some(start) = find(STARTED) {
        finished.stderr.drain(..start + STARTED.len());
    } else if find(NOT_FOUND).is_some() {
        return Err(launch.not_found("the wrapper has no such program"));
    } else if !finished.timed_out && !finished.cancelled {
        let output = format!("the wrapper ran no script. {}", last_lines(&finished.stderr));
        return Err(Error::NotStarted { output });
    }
    Ok(finished)
}

fn expand(words: &[String], launch: &Launch, (uid, gid): (u32, u32)) -> Vec<String> {
    let access = &launch.access;
    let network = if access.is_online || access.needs_loopback { "host" } else { "none" };
    // Settings may name a folder such as `/usr`, which must not cover the container's own.
    let (mut readable, hidden) = (access.read_only.clone(), launch.checkout.hidden());
    let home = std::env::home_dir().unwrap_or_default();
    let named = access.named.iter().filter(|path| {
        (path.is_file() || !SYSTEM.iter().any(|system| path.starts_with(system)))
            && !home.starts_with(path)
            && !launch.checkout.root.path().starts_with(path)
            && !hidden.iter().any(|it| it.starts_with(path) || path.starts_with(it))
    });
    readable.extend(named.cloned());
    readable.retain(|path| !access.writable.contains(path));
    readable.sort();
    readable.dedup();
    let expanded = words.iter().flat_map(|word| {
        let word = word.replace("{network}", network);
        let word = word.replace("{uid}", &uid.to_string()).replace("{gid}", &gid.to_string());
        let word = word.replace("{root}", &launch.checkout.root.path().to_string_lossy());
        let lists = [("{read}", &readable), ("{write}", &access.writable)];
        match lists.iter().find(|(placeholder, _)| word.contains(placeholder)) {
            Some((placeholder, paths)) => paths
                .iter()
                .map(|path| word.replace(placeholder, &path.to_string_lossy()))
                .collect(),
            None => vec![word],
        }
    });
    expanded.collect()
}

/// The script that the wrapper runs. Killing a container's client does not end the container, but
/// it does end the container's input, so the script kills its processes when that input ends.
fn script(launch: &Launch, input: &Path) -> Vec<u8> {
    let mut script = [b"cd ", &quote(&launch.dir)[..], b" || exit\n"].concat();
    let is_word = |name: &&str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    for (name, value) in &launch.variables {
        if let Some(name) = name.to_str().filter(is_word) {
            script.extend([b"export ", name.as_bytes(), b"=", &quote(value), b"\n"].concat());
        }
    }
    for folder in launch.path.iter().rev() {
        script.extend([b"export PATH=", &quote(folder)[..], b":\"$PATH\"\n"].concat());
    }
    script.extend(b"set --");
    script.extend(launch.argv.iter().flat_map(|word| [b" ", &quote(word)[..]].concat()));
    script.extend([b"\nexec 3<&0 <", &quote(input)[..], b"\n"].concat());
    let rest = format!(
        r#"command -v "$1" >/dev/null || {{ printf '{NOT_FOUND}' >&2; exit 127; }}
printf '{STARTED}' >&2
(read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
(exec "$@") 3<&-
status=$?
kill $! 2>/dev/null
exit $status
"#
    );
    [script, rest.into_bytes()].concat()
}

fn quote(word: impl AsRef<OsStr>) -> Vec<u8> {
    let bytes = word.as_ref().as_encoded_bytes();
    let parts: Vec<&[u8]> = bytes.split(|&byte| byte == b'\'').collect();
    [b"'", &parts.join(&b"'\\''"[..])[..], b"'"].concat()
}
