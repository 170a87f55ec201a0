//! The spec's repositories, and the corpus that each task sees.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use ctxlab_corpus::{Corpus, CorpusBuilder, File, Globs, Repo, Source};
use ctxlab_tasks::Task;
use serde::{Deserialize, Serialize};

use crate::earlier::Format;
use crate::error::{Context as _, Error, Result, bail};
use crate::own_files::{self, OwnFiles};
use crate::spec::{CorpusSpec, RepoSpec};

/// The tasks' commits are kept in memory up to this many files in all, since each stage asks for them.
const MOST_KEPT_FILES: usize = 1_000_000;

/// What a repository was when the plan was made. A work tree is pinned by the corpus's hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub(crate) name: String,
    pub(crate) commit: Option<String>,
    pub(crate) version: Option<String>,
}

/// One task's view of the code.
#[derive(Clone, Debug)]
pub(crate) struct TaskCorpus {
    /// What packets and indexes are built from.
    pub(crate) indexed: Corpus,
    /// What tools, agents and tests see: the same, with the task's planted fault if it has one.
    pub(crate) visible: Corpus,
    /// The files and folders that ctxlab wrote, which were taken out of both.
    pub(crate) own: Vec<String>,
}

/// A corpus, and the paths that were taken out of it.
type Read = (Corpus, Vec<String>);
/// The position of a repository, and a revision of it.
type Commit = (Option<usize>, String);

struct Member {
    source: Source,
    repo: Repo,
    /// Whether the spec pins the repository to a commit. `HEAD` does not count as a pin.
    stated: bool,
    alone: OnceLock<Read>,
}

/// The repositories, each read only once a task asks for it.
pub(crate) struct Corpora {
    builder: CorpusBuilder,
    members: Vec<Member>,
    whole: OnceLock<Read>,
    /// The revisions that arms take their notes from.
    revisions: Mutex<HashMap<String, Corpus>>,
    /// The tasks' commits by repository, and how many files they have in all.
    commits: Mutex<(HashMap<Commit, Read>, usize)>,
    own_files: OwnFiles,
    spec: CorpusSpec,
    format: Format,
}

impl Corpora {
    /// Fetches the repositories, at `pins` if there are any. `own_files` hold the experiment's truth or results, and
    /// are kept out of every corpus.
    pub(crate) fn open(
        spec: &CorpusSpec,
        pins: &[Pin],
        base: &Path,
        own_files: impl IntoIterator<Item = PathBuf>,
    ) -> Result<Self> {
        let builder = own_files.into_iter().fold(Corpus::builder(), CorpusBuilder::output);
        let member = |(at, repo): (usize, &RepoSpec)| -> Result<Member> {
            let rev = pins.get(at).map_or(&repo.rev, |pin| &pin.commit).clone();
            let source = RepoSpec { rev, ..repo.clone() }.source(base)?;
            let stated = repo.rev.as_deref().is_some_and(|rev| rev != "HEAD");
            Ok(Member { repo: source.resolve()?, source, stated, alone: OnceLock::new() })
        };
        let members = spec.repos.iter().enumerate().map(member).collect::<Result<_>>()?;
        Ok(Self {
            builder,
            members,
            whole: OnceLock::new(),
            revisions: Mutex::default(),
            commits: Mutex::default(),
            own_files: OwnFiles::default(),
            spec: spec.clone(),
            format: Format::NEWEST,
        })
    }

    /// Reads the repositories as a plan of this format did, so that its runs keep their keys.
    pub(crate) fn under(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// The single globs in a spec's `lists`.
    pub(crate) fn globs(&self, lists: &[String]) -> Vec<String> {
        Globs::split(&self.lists(lists).collect::<Vec<_>>())
    }

    fn lists(&self, lists: &[String]) -> impl Iterator<Item = String> {
        lists.iter().map(|list| self.format.glob_list(list))
    }

    /// The repositories, in the spec's order.
    pub(crate) fn repos(&self) -> impl Iterator<Item = &Repo> {
        self.members.iter().map(|member| &member.repo)
    }

    /// The commit that the spec itself pins repository number `index` to.
    pub(crate) fn stated_rev(&self, index: usize) -> Option<&str> {
        self.members.get(index).filter(|member| member.stated)?.repo.commit()
    }

    pub(crate) fn pins(&self) -> Vec<Pin> {
        let pin = |repo: &Repo| Pin {
            name: repo.name().to_owned(),
            commit: repo.commit().filter(|_| repo.root().is_none()).map(str::to_owned),
            version: repo.version().map(str::to_owned),
        };
        self.repos().map(pin).collect()
    }

    /// All repositories together, at their pins.
    pub(crate) fn whole(&self) -> Result<Corpus> {
        Ok(self.read(&self.whole, &self.members)?.0)
    }

    /// The same at `rev`, if one is given.
    pub(crate) fn whole_at(&self, rev: Option<&str>) -> Result<Corpus> {
        let Some(rev) = rev else { return self.whole() };
        let mut known = ctxlab_io::lock(&self.revisions);
        if !known.contains_key(rev) {
            known.insert(rev.to_owned(), self.whole()?.at(rev)?);
        }
        Ok(known[rev].clone())
    }

    /// The task's view of the code. A task that names a repository or a commit sees only that, and
    /// any other task sees all the repositories.
    pub(crate) fn for_task(&self, task: &Task) -> Result<TaskCorpus> {
        let context = || format!("task `{}`", task.id);
        let position = self.position(task).with_context(context)?;
        let mut read = match position {
            Some(index) if self.members.len() > 1 => {
                self.read(&self.members[index].alone, &self.members[index..=index])?
            }
            _ => self.read(&self.whole, &self.members)?,
        };
        if let Some(rev) = &task.rev {
            read = self.at(read, (position, rev.clone())).with_context(context)?;
        }
        let (indexed, own) = read;
        Ok(TaskCorpus { visible: task.planted(&indexed)?, indexed, own })
    }

    /// What was read of a repository at its pin, as it is at `commit`.
    fn at(&self, (pinned, mut own): Read, commit: Commit) -> Result<Read> {
        if let Some(known) = ctxlab_io::lock(&self.commits).0.get(&commit) {
            return Ok(known.clone());
        }
        let mut corpus = pinned.at(&commit.1)?;
        if !self.format.chooses_files_by_content() {
            let more;
            (corpus, more) = self.without_own_files(corpus)?;
            own.extend(more);
        }
        // The stages go through the tasks in turn, so the first commits are as good to keep as any.
        let (known, files) = &mut *ctxlab_io::lock(&self.commits);
        *files += corpus.files().len() + corpus.omitted().len();
        if *files <= MOST_KEPT_FILES {
            known.insert(commit, (corpus.clone(), own.clone()));
        }
        Ok((corpus, own))
    }

    /// The position of the only repository; `None` if there are several.
    pub(crate) fn sole(&self) -> Option<usize> {
        (self.members.len() == 1).then_some(0)
    }

    /// The repository that `corpus` was read from; `None` if it holds several.
    pub(crate) fn position_of(&self, corpus: &Corpus) -> Option<usize> {
        let [only] = corpus.repos() else { return None };
        self.repos().position(|repo| repo.name() == only.name())
    }

    /// Which of the spec's repositories `task` is about; `None` if it is about all of several.
    pub(crate) fn position(&self, task: &Task) -> Result<Option<usize>> {
        let names: Vec<&str> = self.repos().map(Repo::name).collect();
        let wanted = match (&task.repo, &task.rev) {
            _ if names.len() == 1 => return Ok(Some(0)),
            (None, None) => return Ok(None),
            (None, Some(_)) => {
                bail!(
                    "it has a `rev` but no `repo`",
                    format!("give it one of: {}", names.join(", "))
                )
            }
            (Some(repo), _) => repo.as_str(),
        };
        // Public task sets say `owner/name` where a clone's folder says `name`.
        let short = wanted.rsplit('/').next().unwrap_or(wanted);
        let found = [wanted, short].iter().find_map(|name| names.iter().position(|n| n == name));
        found.map(Some).ok_or_else(|| {
            Error::new(
                format!("its repository `{wanted}` is not in the corpus"),
                format!("add it to `corpus.repos`, which has: {}", names.join(", ")),
            )
        })
    }

    fn read(&self, slot: &OnceLock<Read>, members: &[Member]) -> Result<Read> {
        if let Some(corpus) = slot.get() {
            return Ok(corpus.clone());
        }
        let sources = members.iter().map(|member| member.source.clone());
        let builder = self.builder.clone().by_content(self.format.chooses_files_by_content());
        let builder = self.lists(&self.spec.include).fold(builder, CorpusBuilder::include);
        let builder = self.lists(&self.spec.exclude).fold(builder, CorpusBuilder::exclude);
        let corpus = sources.fold(builder, CorpusBuilder::source).open()?;
        let corpus = self.without_own_files(corpus)?;
        Ok(slot.get_or_init(|| corpus).clone())
    }

    fn without_own_files(&self, corpus: Corpus) -> Result<Read> {
        let files = (!self.format.chooses_files_by_content())
            .then(|| self.own_files.among(&corpus))
            .transpose()?;
        let paths: Vec<_> =
            own_files::experiments(&corpus).chain(files.into_iter().flatten()).collect();
        let globs: Vec<String> = paths.iter().map(|path| exactly(path)).collect();
        Ok((if globs.is_empty() { corpus } else { corpus.without(globs)? }, paths))
    }
}

/// A glob that matches this path from the root, and no other.
pub(crate) fn exactly(path: &str) -> String {
    let literal = |c: char| if "*?[]{}".contains(c) { format!("[{c}]") } else { c.to_string() };
    format!("/{}", path.chars().map(literal).collect::<String>())
}

/// A repository's notes: where they are, and the file that holds them, which a link may lead to.
pub(crate) struct Kept<'a> {
    pub(crate) path: &'a str,
    pub(crate) repo_path: &'a str,
    pub(crate) file: &'a File,
}

pub(crate) fn kept_notes<'a>(whole: &'a Corpus, name: &str) -> Vec<Kept<'a>> {
    let files = whole.files().iter().map(|file| (file.path(), file.repo_path()));
    let others = whole.omitted().iter().map(|entry| (&*entry.path, entry.repo_path()));
    let named = files.chain(others).filter(|&(path, repo_path)| path == name || repo_path == name);
    named
        .filter_map(|(path, repo_path)| Some(Kept { path, repo_path, file: whole.follow(path)? }))
        .collect()
}
