//! A user's command line, made ready to run in a scratch checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ctxlab_io::Scratch;

use crate::Error;

const SCRIPT_EXTENSIONS: [&str; 9] = ["sh", "bash", "py", "js", "mjs", "cjs", "ts", "rb", "pl"];

/// A program that has been found, with its arguments.
#[derive(Clone, Debug)]
pub struct Program {
    /// Its absolute path.
    pub path: PathBuf,
    /// Its arguments, with scripts as absolute paths.
    pub arguments: Vec<String>,
    /// What a sandbox must show: the program, the files among its arguments, and any folder of its own.
    pub files: Vec<PathBuf>,
    /// A hash of the program and of the files among its arguments.
    pub digest: String,
}

impl Program {
    /// Finds the program. Since it will run elsewhere, its script and any argument that starts
    /// with `./` or `../` are taken from `base`, or else the current folder. Every other path
    /// means the checkout's file.
    pub fn new(words: &[String], base: &Path) -> Result<Self, Error> {
        let Some((name, arguments)) = words.split_first() else {
            return Err(Error::setting("a command is empty", "give a program and its arguments"));
        };
        let base = if base.as_os_str().is_empty() { Path::new(".") } else { base };
        let local = |word: &str| {
            let found = [base.join(word), word.into()].into_iter().find(|path| path.is_file());
            std::path::absolute(found?).ok()
        };
        let on_path = || std::path::absolute(which::which(name).ok()?).ok();
        let path = if name.contains(['/', '\\']) { local(name) } else { on_path() };
        let path = path.ok_or_else(|| {
            let hint = "install it on PATH, or give its path, as in ./agent.sh";
            Error::setting(format!("the program `{name}` was not found"), hint)
        })?;
        let (mut hasher, mut files) = (blake3::Hasher::new(), Vec::new());
        let mut note = |file: &Path| {
            files.push(file.to_owned());
            // A program may be executable without being readable; its name is in the key anyway.
            let _ = fs::File::open(file).and_then(|file| hasher.update_reader(file).map(|_| ()));
        };
        note(&path);
        let script = arguments.iter().position(|word| !word.starts_with('-'));
        let resolve = |(position, word): (usize, &String)| {
            let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
            let is_script = Some(position) == script && SCRIPT_EXTENSIONS.contains(&extension);
            let is_ours = is_script || word.starts_with("./") || word.starts_with("../");
            let file = is_ours.then(|| local(word)).flatten().inspect(|file| note(file));
            file.map_or_else(|| word.clone(), |file| file.display().to_string())
        };
        let arguments = arguments.iter().enumerate().map(resolve).collect();
        Ok(Self { path, arguments, files, digest: hasher.finalize().to_hex().to_string() })
    }

    /// The command, to run in `checkout`.
    pub fn command(&self, checkout: &Scratch) -> Command {
        let mut command = checkout.command(&self.path);
        let root = checkout.path().to_string_lossy();
        command.args(self.arguments.iter().map(|word| word.replace("{checkout}", &root)));
        command
    }
}
