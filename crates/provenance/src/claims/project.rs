//! A project's files, as far as claims are judged by them.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::Path;
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::read::{Form, pieces};
use super::{Claim, ClaimKind, ClaimStatus, Need, Reason, Target};
use crate::roots::{file_name, folder};

type Reader<'a> = Box<dyn Fn(&str) -> Option<String> + 'a>;

/// The files of a project at one commit.
///
/// ```
/// use ctxlab_provenance::{ClaimStatus::*, Project};
///
/// let project = Project::new(["src/a.py", "Makefile"], |_| Some("test:\n".into()));
/// let claims = project.claims("AGENTS.md", "See `src/a.py` and `src/b.py`. Run `make lint`.");
/// assert_eq!(claims.iter().map(|it| it.status).collect::<Vec<_>>(), [Ok, Missing, Fails]);
/// ```
pub struct Project<'a> {
    pub(super) files: BTreeSet<String>,
    read: Reader<'a>,
    texts: RefCell<HashMap<String, Rc<str>>>,
    /// The files and folders, by their names with and without an extension.
    by_name: OnceCell<HashMap<String, Vec<String>>>,
    /// The rules of each `.gitignore`, from the root.
    ignored: OnceCell<Vec<Gitignore>>,
}

impl<'a> Project<'a> {
    /// `read` gives the text of one of `files`, or a link's target.
    pub fn new(
        files: impl IntoIterator<Item = impl Into<String>>,
        read: impl Fn(&str) -> Option<String> + 'a,
    ) -> Self {
        Self {
            files: files.into_iter().map(Into::into).collect(),
            read: Box::new(read),
            texts: RefCell::default(),
            by_name: OnceCell::new(),
            ignored: OnceCell::new(),
        }
    }

    /// The claims of the notes `text`, which are in `file`. A command against which the files say
    /// nothing is [not run](Reason::NotRun).
    pub fn claims(&self, file: &str, text: &str) -> Vec<Claim> {
        // Notes in an agent's own folder, such as `.claude`, speak for the folder around it.
        let parts = folder(file).split('/').take_while(|part| !part.starts_with('.'));
        let home = join("", &parts.collect::<Vec<_>>().join("/")).unwrap_or_default();
        let (mut claims, mut moved) = (Vec::<Claim>::new(), None::<(usize, Option<String>)>);
        for piece in pieces(text) {
            let mut claim = Claim {
                text: piece.text.clone(),
                kind: ClaimKind::Path,
                file: file.to_owned(),
                line: piece.line,
                status: ClaimStatus::Ok,
                reason: None,
                detail: None,
                dir: String::new(),
                exit: None,
                needs: Vec::new(),
            };
            let is_claim = if let Form::Command(block) = piece.form {
                // A block's `cd` holds for its later lines.
                moved.take_if(|(other, _)| Some(*other) != block);
                let dir = moved.take().map_or(Some(home.clone()), |(_, dir)| dir);
                let end = self.judge_command(&mut claim, dir, &home);
                if claim.reason == Some(Reason::NoPath) && piece.is_supposed() {
                    claim.settle(Some(Reason::Example), claim.detail.clone().as_deref());
                }
                moved = block.map(|block| (block, end));
                !super::commands::only_prepares(&claim.text)
            } else {
                self.judge_path(&mut claim, &piece, &[folder(file), &home, ""])
            };
            let mut in_line = claims.iter().rev().take_while(|other| other.line == claim.line);
            if is_claim && !in_line.any(|other| other.text == claim.text) {
                claims.push(claim);
            }
        }
        claims
    }

    /// Whether this commit has what a claim uses of another.
    pub fn meets(&self, need: &Need) -> bool {
        match &need.0 {
            Target::Path(path) => self.has(path),
            Target::Ending(ending) => self.has_ending(ending),
            Target::Script(script, dir) => script.is_defined_in(self, dir),
        }
    }

    /// The text of a file, which is empty if there is none.
    pub(super) fn text(&self, path: &str) -> Rc<str> {
        let read = || self.files.contains(path).then(|| (self.read)(path)).flatten();
        let mut texts = self.texts.borrow_mut();
        Rc::clone(texts.entry(path.into()).or_insert_with(|| read().unwrap_or_default().into()))
    }

    pub(super) fn is_folder(&self, path: &str) -> bool {
        let start = format!("{path}/");
        let first = self.files.range(start.clone()..).next();
        path.is_empty() || first.is_some_and(|first| first.starts_with(&start))
    }

    /// Whether there is a file or a folder at `path`, which may lead through one link.
    pub(super) fn has(&self, path: &str) -> bool {
        let is_there = |path: &str| self.files.contains(path) || self.is_folder(path);
        let mut above = path.match_indices('/').map(|(at, _)| path.split_at(at));
        is_there(path)
            || above.find(|(link, _)| self.files.contains(*link)).is_some_and(|(link, rest)| {
                join(folder(link), &format!("{}{rest}", self.text(link)))
                    .is_some_and(|it| is_there(&it))
            })
    }

    /// Whether any path ends in the names of `ending`, perhaps with an extension, as an import omits it.
    pub(super) fn has_ending(&self, ending: &str) -> bool {
        let by_name = self.by_name.get_or_init(|| {
            let folders = self.files.iter().flat_map(|file| ancestors(folder(file)));
            let stems = self.files.iter().filter_map(|file| {
                file.rsplit_once('.').filter(|(_, end)| !end.contains('/')).map(|(stem, _)| stem)
            });
            let all: BTreeSet<&str> =
                self.files.iter().map(String::as_str).chain(folders).chain(stems).collect();
            let mut by_name = HashMap::<String, Vec<String>>::new();
            for path in all {
                by_name.entry(file_name(path).into()).or_default().push(path.into());
            }
            by_name
        });
        let mut namesakes = by_name.get(file_name(ending)).into_iter().flatten();
        namesakes.any(|path| Path::new(path).ends_with(ending))
    }

    /// Whether git would not list a file or a folder at `path`, as in a build or a submodule.
    pub(super) fn is_ignored(&self, path: &str) -> bool {
        let rules = self.ignored.get_or_init(|| {
            let (mut all, modules) = (Vec::new(), self.text(".gitmodules"));
            let modules = modules.lines().filter_map(|line| line.trim().strip_prefix("path = "));
            // Tools make these folders, and some hide them from git by a file inside.
            let made = [".git", ".venv", "__pycache__", "node_modules", "venv"];
            all.extend(rules(modules.chain(made)));
            for file in self.files.iter().filter(|file| file_name(file) == ".gitignore") {
                // Notes seldom say which folder a build is in, so each rule is tried from the root.
                let text = self.text(file);
                let below =
                    |line: &str| format!("{}/{}", folder(file), line.trim_start_matches('/'));
                let own =
                    text.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', '!']));
                let own: Vec<String> = if folder(file).is_empty() {
                    text.lines().map(String::from).collect()
                } else {
                    let names = own.clone().filter(|line| line.contains(char::is_alphabetic));
                    own.map(below).chain(names.map(String::from)).collect()
                };
                all.extend(rules(own.iter().map(String::as_str)));
            }
            all
        });
        // A rule for a folder's contents, as in `logs/*`, leaves no folder to list either.
        let inside = format!("{path}/-");
        rules.iter().any(|rules| rules.matched_path_or_any_parents(&inside, false).is_ignore())
    }
}

impl fmt::Debug for Project<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Project({} files)", self.files.len())
    }
}

/// The matcher for these lines of a `.gitignore`. Git passes over a line that is no pattern, too.
fn rules<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    for line in lines {
        builder.add_line(None, line).ok();
    }
    builder.build().ok()
}

/// `dir` and the folders around it, up to the root.
pub(super) fn ancestors(dir: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(dir), |dir| (!dir.is_empty()).then(|| folder(dir)))
}

/// The path that `target` means in `dir`, unless it leaves the project.
pub(super) fn join(dir: &str, target: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in dir.split('/').chain(target.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    (!target.starts_with(['/', '~'])).then(|| parts.join("/"))
}
