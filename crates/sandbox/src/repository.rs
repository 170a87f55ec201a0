//! Repositories that only this crate has written to. Outside the sandbox, git runs only in these
//! and in the user's own repository. It gets their files through a pipe, so that no attribute or
//! filter applies.

use std::fs;
use std::io::{BufWriter, Write as _};
use std::path::Path;
use std::process::Stdio;

use ctxlab_io::{Git, GitError, Scratch};

use crate::entry::{self, Entries, Entry, Mode, Place};
use crate::error::last_lines;
use crate::{Error, Patch, Result, name, patch, source};

/// Makes `dir` a bare repository that has one parentless commit for each of `branches`.
pub(crate) fn create(dir: &Path, branches: &[(&str, &Entries)]) -> Result<Git> {
    let failed = Error::file("write", dir);
    for folder in ["objects/pack", "refs/heads"] {
        fs::create_dir_all(dir.join(folder)).map_err(&failed)?;
    }
    fs::write(dir.join("HEAD"), "ref: refs/heads/main\n").map_err(&failed)?;
    let git = Git::new(dir).isolated();
    import(&git, branches, "").map(|()| git)
}

/// Replaces the commit of `main` in `dir` by one that has `new` in place of `old`, and no parent.
pub(crate) fn amend(dir: &Path, old: &Entries, new: &Entries) -> Result<()> {
    let git = Git::new(dir).isolated();
    let mut start = format!("M 040000 {} \"\"\n", git.text(&["rev-parse", "main^{tree}"])?);
    start.extend(old.keys().flat_map(|name| ["D ".into(), name::quote(name), "\n".into()]));
    import(&git, &[("main", new)], &start)
}

/// Commits each of `branches`. `start` has the commands for `git fast-import` that come before its files.
fn import(git: &Git, branches: &[(&str, &Entries)], start: &str) -> Result<()> {
    let dir = git.dir();
    let failed = Error::file("write", dir);
    let mut command = git.command();
    // These packs are short-lived, so speed matters more than size.
    command.args(["-c", "core.compression=0", "-c", "fastimport.unpackLimit=0"]);
    command.args(["-c", "core.fsync=none", "-c", "core.protectNTFS=false"]);
    command.args(["fast-import", "--quiet", "--force", "--depth=0", "--done"]);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut importer = command.spawn().map_err(Error::file("run git in", dir))?;
    let mut stream = BufWriter::with_capacity(1 << 16, importer.stdin.take().expect("it is piped"));
    let sent = branches.iter().try_for_each(|(branch, entries)| {
        let author = "committer ctxlab <ctxlab@localhost> 946684800 +0000";
        write!(stream, "commit refs/heads/{branch}\n{author}\ndata 15\nInitial commit\n{start}")
            .map_err(&failed)?;
        entry::read_each(*entries, |name, mode, bytes| {
            let (mode, name) = (mode.octal(), name::quote(name));
            let header = writeln!(stream, "M {mode} inline {name}\ndata {}", bytes.len());
            header.and_then(|()| stream.write_all(bytes)).map_err(&failed)
        })
    });
    let sent = sent.and_then(|()| writeln!(stream, "done").map_err(&failed));
    let is_cut_off = stream.flush().is_err();
    drop(stream);
    let output = importer.wait_with_output().map_err(&failed)?;
    if !output.status.success() && (sent.is_ok() || is_cut_off) {
        return Err(failed(std::io::Error::other(last_lines(&output.stderr))));
    }
    sent
}

/// The patch that turns `before` into `after`.
pub(crate) fn diff(before: &Entries, after: &Entries) -> Result<Patch> {
    if before.is_empty() && after.is_empty() {
        return Ok(Patch::default());
    }
    let scratch = Scratch::new()?;
    let git = create(scratch.path(), &[("before", before), ("after", after)])?;
    let diff = |settings: &[&str]| {
        let mut args = settings.to_vec();
        args.extend(["-c", "core.quotePath=true", "diff-tree", "-r", "-p"]);
        args.extend(["--binary", "--full-index", "--no-renames", "before", "after", "--"]);
        git.run(&args)
    };
    let bytes = diff(&[])?;
    if str::from_utf8(&bytes).is_ok() {
        return Patch::new(bytes);
    }
    // A patch is stored as text, so a file in another encoding goes into it as a binary one.
    let as_binary = diff(&["-c", "diff.default.binary=true"])?;
    let sections = patch::sections(&bytes).zip(patch::sections(&as_binary));
    let sections = sections.map(|(text, binary)| str::from_utf8(text).map_or(binary, |_| text));
    Patch::new(sections.collect::<Vec<_>>().concat())
}

/// What `patch` makes of `before`.
pub(crate) fn apply(before: &Entries, patch: &Patch) -> Result<Entries> {
    let mut after = Entries::new();
    if patch.is_empty() {
        return Ok(after);
    }
    let scratch = Scratch::new()?;
    let git = create(scratch.path(), &[("main", before)])?;
    git.run(&["-c", "core.protectNTFS=false", "read-tree", "main"])?;
    let args = ["-c", "core.protectNTFS=false", "apply", "--cached", "--whitespace=nowarn"];
    git.feed(&args, patch.as_str()).map_err(|error| match error {
        GitError::Failed { message, .. } => {
            Error::DoesNotApply { message: last_lines(message.replace("error: ", "").as_bytes()) }
        }
        error => error.into(),
    })?;
    let place = Place::Blob(git.clone().into());
    let listing = git.run(&["ls-files", "-z", "--stage"])?;
    let blobs = source::records(&listing).filter_map(|(facts, name)| {
        let [mode, id, _] = facts[..] else { return None };
        Some((
            name.to_vec(),
            Entry { mode: Mode::parse(mode)?, id: id.into(), place: place.clone() },
        ))
    });
    entry::read_each(&blobs.collect::<Entries>(), |name, mode, bytes| {
        after.insert(name.clone(), Entry::new(mode, bytes));
        Ok(())
    })?;
    Ok(after)
}
