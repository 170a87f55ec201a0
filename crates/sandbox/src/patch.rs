//! Changes to files, as a git patch.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::name::{self, Name};
use crate::{Error, Result};

const MOST_BYTES: usize = 64 << 20;
const GIT_HEADER: &str = "diff --git ";

/// Changes to files, in the format of `git diff --binary`. It is serialised as that text.
///
/// The patches that this crate makes are UTF-8 whatever the files are: other names are quoted, and
/// other contents are binary hunks. A renamed file is one that was deleted and one that was added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Patch {
    text: String,
    files: Vec<FilePatch>,
}

/// The part of a patch that is about one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct FilePatch {
    span: Range<usize>,
    /// The file's name, or its two names if it was renamed or copied.
    names: Vec<Name>,
    added: usize,
    removed: usize,
}

impl Patch {
    /// Reads a git patch or a unified diff of at most 64 MiB, whose paths start with a folder such
    /// as `a/` and `b/`.
    pub fn new(text: impl Into<Vec<u8>>) -> Result<Self> {
        let bytes = text.into();
        if bytes.len() > MOST_BYTES {
            return Err(Error::TooLarge { excess: "the patch is larger than 64 MiB".into() });
        }
        let mut text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            bad(valid, "it is not UTF-8")
        })?;
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        // Git refuses a patch that lost its last line feed on its way through a form or a table.
        if !text.ends_with('\n') {
            text.push('\n');
        }
        Ok(Self { files: parse(&text)?, text })
    }

    /// The patch as git reads it.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The paths that it touches, in order. Bytes that are not UTF-8 are replaced.
    pub fn paths(&self) -> Vec<String> {
        let mut paths: Vec<_> = self.names().map(|name| name::text(name).into_owned()).collect();
        paths.sort();
        paths.dedup();
        paths
    }

    /// How many lines it adds. Binary hunks have none.
    pub fn added(&self) -> usize {
        self.files.iter().map(|file| file.added).sum()
    }

    /// The text of those lines.
    pub fn added_lines(&self) -> impl Iterator<Item = &str> {
        let files = self.files.iter().map(|file| self.text[file.span.clone()].lines());
        let hunks = files.flat_map(|lines| lines.skip_while(|line| !line.starts_with("@@ -")));
        hunks.filter_map(|line| line.strip_prefix('+'))
    }

    /// How many lines it removes. Binary hunks have none.
    pub fn removed(&self) -> usize {
        self.files.iter().map(|file| file.removed).sum()
    }

    /// The changes to the `wanted` paths alone. A rename stays only if both of its paths do.
    #[must_use]
    pub fn filter(&self, wanted: impl Fn(&str) -> bool) -> Self {
        let mut kept = Self::default();
        for file in &self.files {
            if file.names.iter().all(|name| wanted(&name::text(name))) {
                let start = kept.text.len();
                kept.text.push_str(&self.text[file.span.clone()]);
                kept.files.push(FilePatch { span: start..kept.text.len(), ..file.clone() });
            }
        }
        kept
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &Name> {
        self.files.iter().flat_map(|file| &file.names)
    }
}

impl TryFrom<String> for Patch {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::new(text)
    }
}

impl From<Patch> for String {
    fn from(patch: Patch) -> Self {
        patch.text
    }
}

/// Cuts git's own output into one piece for each file.
pub(crate) fn sections(patch: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = memchr::memmem::find_iter(patch, b"\ndiff --git ").map(|at| at + 1);
    ends.chain([patch.len()]).scan(0, |start, end| Some(&patch[std::mem::replace(start, end)..end]))
}

/// An error that gives the number of the line after the text `before`.
fn bad(before: &[u8], problem: &'static str) -> Error {
    Error::BadPatch { line: memchr::memchr_iter(b'\n', before).count() + 1, problem }
}

fn parse(text: &str) -> Result<Vec<FilePatch>> {
    let mut files: Vec<FilePatch> = Vec::new();
    // The old and new lines that the current hunk still has, and whether a header is being read.
    let (mut pending, mut in_header) = ((0, 0), false);
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let start = end;
        end += line.len();
        let failed = |problem| bad(&text.as_bytes()[..start], problem);
        let line = line.trim_end_matches(['\n', '\r']);
        let opens_diff = || line.starts_with("--- ") && text[end..].starts_with("+++ ");
        if pending == (0, 0) && (line.starts_with(GIT_HEADER) || (!in_header && opens_diff())) {
            files.push(FilePatch { span: start..end, ..FilePatch::default() });
            in_header = true;
        }
        let Some(file) = files.last_mut() else { continue };
        file.span.end = end;
        if pending != (0, 0) {
            pending = file.count(line, pending).ok_or_else(|| failed("the hunk ends early"))?;
        } else if line.starts_with("@@ -") {
            pending = hunk_size(line).ok_or_else(|| failed("the hunk's header is malformed"))?;
            in_header = false;
        } else if in_header
            && let Some(name) = header_name(line).filter(|name| !file.names.contains(name))
        {
            if !name::is_valid(&name) {
                return Err(failed("the path leads out of the checkout"));
            }
            file.names.push(name);
        }
    }
    if pending != (0, 0) {
        Err(bad(text.as_bytes(), "the hunk ends early"))
    } else if let Some(file) = files.iter().find(|file| file.names.is_empty()) {
        Err(bad(&text.as_bytes()[..file.span.start], "the header names no file"))
    } else if files.is_empty() {
        Err(bad(b"", "no diff of a file follows"))
    } else {
        Ok(files)
    }
}

impl FilePatch {
    /// Counts a line of a hunk, and returns how many old and new lines are left after it.
    fn count(&mut self, line: &str, (old, new): (usize, usize)) -> Option<(usize, usize)> {
        match line.bytes().next() {
            Some(b'+') => {
                self.added += 1;
                Some((old, new.checked_sub(1)?))
            }
            Some(b'-') => {
                self.removed += 1;
                Some((old.checked_sub(1)?, new))
            }
            Some(b' ') | None => Some((old.checked_sub(1)?, new.checked_sub(1)?)),
            Some(b'\\') => Some((old, new)),
            Some(_) => None,
        }
    }
}

/// The numbers of old and new lines in `@@ -1,2 +1,3 @@`.
fn hunk_size(header: &str) -> Option<(usize, usize)> {
    let mut ranges = header.split(' ').skip(1);
    let mut size = || ranges.next()?.split_once(',').map_or(Some(1), |(_, n)| n.parse().ok());
    Some((size()?, size()?))
}

/// The file that a line of a header names, if it names one beyond doubt.
fn header_name(line: &str) -> Option<Name> {
    let without_top = |text: &str| {
        let name = name::unquote(text)?;
        Some(name[memchr::memchr(b'/', &name).map_or(0, |slash| slash + 1)..].to_vec())
    };
    if let Some(both) = line.strip_prefix(GIT_HEADER) {
        // Names may hold spaces. Two that differ are given again on lines of their own.
        let (old, new) = both.split_at_checked(both.len() / 2)?;
        let (old, new) = (without_top(old)?, without_top(new.strip_prefix(' ')?)?);
        (old == new).then_some(new)
    } else if let Some(rest) = line.strip_prefix("--- ").or(line.strip_prefix("+++ ")) {
        rest.split('\t').next().filter(|path| *path != "/dev/null").and_then(without_top)
    } else {
        let moves = ["rename from ", "rename to ", "copy from ", "copy to "];
        moves.iter().find_map(|word| line.strip_prefix(word)).and_then(name::unquote)
    }
}
