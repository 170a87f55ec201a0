//! The guards that a packet must pass before anyone relies on it.

use ctxlab_corpus::{Corpus, Globs, Reason};

use crate::packet::FileState;
use crate::{Kind, Packet, Result};

const MAKE_ROOM: &str = "raise the budget, or include fewer files";

/// A guard that fired.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{guard}: {problem}\nhint: {hint}")]
#[non_exhaustive]
pub struct Violation {
    /// `packet-empty`, `packet-incomplete` or `pin-mismatch`.
    pub guard: &'static str,
    /// What is wrong.
    pub problem: String,
    /// What to do about it.
    pub hint: &'static str,
}

/// What is demanded of a packet. That it is not empty is always demanded.
#[derive(Clone, Debug, Default)]
pub struct Checks {
    /// Demands that the budget cut nothing, and that no text was unreadable or too large.
    pub require_full: bool,
    /// Globs that must each match a file, and match none that was cut or lost.
    pub files: Vec<String>,
    /// Demands that the corpus, a single repository, be the commit that this revision means.
    pub commit: Option<String>,
}

impl Checks {
    /// The first guard that `packet` fails. An error means that a check could not be made.
    pub fn violation(&self, packet: &Packet) -> Result<Option<Violation>> {
        let pin = self.commit.as_ref().map(|rev| mispinned(&packet.corpus, rev)).transpose()?;
        let mut violation = pin
            .flatten()
            .or_else(|| self.require_full.then(|| incomplete(packet)).flatten())
            .or_else(|| empty(packet));
        for glob in &self.files {
            violation = violation.or(absent(packet, glob)?);
        }
        Ok(violation)
    }
}

fn empty(packet: &Packet) -> Option<Violation> {
    let (problem, hint) = packet.parts.iter().find_map(|part| {
        if part.kind != Kind::Text && packet.corpus.files().is_empty() {
            let others = packet.corpus.omitted().len();
            let problem = format!("no text file matched ({others} other entries did)");
            Some((problem, "check the path and the globs, and that git does not ignore the files"))
        } else if part.shown > 0 || (part.kind == Kind::Hits && part.total == 0) {
            // A search that finds nothing has given its true result.
            None
        } else if part.truncated {
            let problem = format!("the {} holds 0 of {} {}", part.kind, part.total, part.counted);
            Some((problem, "raise the budget, or exclude the first file if it is large"))
        } else {
            Some((format!("`{}` is blank", part.title), "check where its content comes from"))
        }
    })?;
    Some(Violation { guard: "packet-empty", problem, hint })
}

fn incomplete(packet: &Packet) -> Option<Violation> {
    let guard = "packet-incomplete";
    if let Some(part) = packet.parts.iter().find(|part| part.truncated) {
        let mut files = packet.corpus.files().iter().zip(&packet.states);
        let first = files.find(|(_, state)| **state == FileState::OverBudget);
        let first =
            first.map(|(file, _)| format!("; {} does not", file.path())).unwrap_or_default();
        let problem = format!("only {} of {} {} fit{first}", part.shown, part.total, part.counted);
        return Some(Violation { guard, problem, hint: MAKE_ROOM });
    }
    let uses_corpus = packet.parts.iter().any(|part| part.kind != Kind::Text);
    let lost =
        packet.corpus.omitted().iter().find(|entry| uses_corpus && entry.reason.loses_text())?;
    let detail = lost.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
    let hint = match lost.reason {
        Reason::TooLarge => "exclude it, or raise the limit on file size",
        _ => "restore it or exclude it",
    };
    let problem = format!("{} is {}{detail}", lost.path, lost.reason);
    Some(Violation { guard, problem, hint })
}

fn absent(packet: &Packet, glob: &str) -> Result<Option<Violation>> {
    let globs = Globs::new([glob])?;
    let files = packet.corpus.files().iter().zip(&packet.states);
    let files: Vec<_> = files.filter(|(f, _)| globs.matches(f.path(), f.repo_path())).collect();
    let omitted = packet.corpus.omitted().iter().find(|entry| {
        (files.is_empty() || entry.reason.loses_text())
            && globs.matches(&entry.path, entry.repo_path())
    });
    let missing = files.iter().find(|(_, state)| **state != FileState::Included);
    let (problem, hint) = if let Some((file, _)) = missing {
        (format!("{} is not in the packet", file.path()), MAKE_ROOM)
    } else if let Some(entry) = omitted {
        (format!("{} is omitted as {}", entry.path, entry.reason), "expect only readable text")
    } else if files.is_empty() {
        ("no file matches it".to_owned(), "check its spelling, the revision and the include globs")
    } else {
        return Ok(None);
    };
    let problem = format!("`{glob}` is expected, but {problem}");
    Ok(Some(Violation { guard: "packet-empty", problem, hint }))
}

fn mispinned(corpus: &Corpus, rev: &str) -> Result<Option<Violation>> {
    let [repo] = corpus.repos() else { return Err(ctxlab_corpus::Error::NotOneRepository.into()) };
    let name = repo.name();
    let problem = if let (Some(found), Some(git)) = (repo.commit(), repo.git()) {
        let expected = git.resolve(rev).unwrap_or_else(|_| rev.to_owned());
        if found != expected {
            format!("{name} is at {found}, not at {expected}")
        } else if repo.root().is_some() && corpus.at(found)?.hash() != corpus.hash() {
            format!("the files of {name} differ from its commit {expected}")
        } else {
            return Ok(None);
        }
    } else {
        format!("{name} is at no commit, not at {rev}")
    };
    let hint = "read that commit as the revision";
    Ok(Some(Violation { guard: "pin-mismatch", problem, hint }))
}
