//! The paths and commands that an agent's notes cite, and what a project's files say of each.

mod commands;
mod paths;
mod project;
mod read;
mod scripts;

use serde::{Deserialize, Serialize};

pub use self::project::Project;
use self::scripts::Script;

/// A path or a command that notes give.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Claim {
    /// As it is written.
    pub text: String,
    /// What it is.
    pub kind: ClaimKind,
    /// The file of notes.
    pub file: String,
    /// Its line there, from 1.
    pub line: usize,
    /// Whether it holds.
    pub status: ClaimStatus,
    /// Why it is not known to hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The name, or the line of output, that the reason is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The folder in which a command runs. The root is empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub dir: String,
    /// The exit status of a command that ran to its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<i32>,
    /// What it uses of the project that it was read in.
    #[serde(skip)]
    pub needs: Vec<Need>,
}

/// What a [`Claim`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClaimKind {
    /// A file or a folder.
    Path,
    /// A line of shell.
    Command,
}

/// Whether a [`Claim`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClaimStatus {
    /// The path exists, or the command does its job, which may be to report failing tests.
    Ok,
    /// The path does not exist.
    Missing,
    /// The command cannot work in this project.
    Fails,
    /// Neither was shown.
    Untried,
}

/// Why a [`Claim`] is not known to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// The path, or one that the command needs, does not exist.
    NoPath,
    /// No manifest defines the command's script.
    NoScript,
    /// Its program is one that projects install, and this project does not know of it.
    NoProgram,
    /// Its program refuses its arguments.
    Refused,
    /// The reader is to fill something in.
    Placeholder,
    /// It names a file that is not there, as an example or as one to write.
    Example,
    /// It names a file that git ignores or that the project's code makes.
    Generated,
    /// It installs, publishes or talks to a service.
    Remote,
    /// It starts a server or a watcher.
    Endless,
    /// It is meant for another folder than its notes'.
    Elsewhere,
    /// The command has not been run.
    NotRun,
    /// It was still running at the time limit.
    Slow,
    /// It tried to reach the network.
    Network,
    /// The sandbox lacks a program, a module or a build that it needs.
    NotInstalled,
}

/// A path or a script that a project has, and that another of its commits may lack.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need(Target);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    /// A path from the root.
    Path(String),
    /// The end of a path.
    Ending(String),
    /// A script, and the folder that defines it.
    Script(Script, String),
}

impl Need {
    /// The path, or the script's name.
    pub fn name(&self) -> &str {
        match &self.0 {
            Target::Path(name) | Target::Ending(name) => name,
            Target::Script(script, _) => &script.name,
        }
    }
}

impl Claim {
    /// Records why it is not known to hold or, with no `reason`, that it holds.
    pub fn settle(&mut self, reason: Option<Reason>, detail: Option<&str>) {
        self.status = match reason {
            None => ClaimStatus::Ok,
            Some(Reason::NoPath) if self.kind == ClaimKind::Path => ClaimStatus::Missing,
            Some(Reason::NoPath | Reason::NoScript | Reason::NoProgram | Reason::Refused) => {
                ClaimStatus::Fails
            }
            Some(_) => ClaimStatus::Untried,
        };
        (self.reason, self.detail) = (reason, detail.map(String::from));
    }

    /// Whether it is shown to be wrong.
    pub fn is_stale(&self) -> bool {
        matches!(self.status, ClaimStatus::Missing | ClaimStatus::Fails)
    }

    /// Whether it is a command of the project's, and not one of git or of the shell's utilities.
    pub fn is_project_command(&self) -> bool {
        self.kind == ClaimKind::Command && !commands::is_general(&self.text)
    }
}

/// Whether `word` is one of the `words`, which spaces separate.
fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// Compiles a pattern that is written in this module.
fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a built-in pattern is valid")
}
