//! The complete files that agents and tests work on. Packets are made from a corpus, which holds
//! only text.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ctxlab_corpus::{Git, Globs, Repo};
use ctxlab_grader::RepairGrader;
use ctxlab_io::lock;
use ctxlab_sandbox::{Checkout, Isolation, Patch, Sandbox, Template};
use ctxlab_tasks::Task;

use crate::corpora::{Corpora, TaskCorpus};
use crate::error::{Error, Result};
use crate::spec::Spec;

/// How many file trees are cached for the runs and tests in flight.
const KEPT: usize = 16;

/// Where one task's files come from.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    task: Task,
    /// Its repository; `None` for all, side by side.
    position: Option<usize>,
    /// What ctxlab wrote there.
    own: Vec<String>,
}

impl Site {
    pub(crate) fn of(task: &Task, code: &TaskCorpus, corpora: &Corpora) -> Self {
        let position = corpora.position_of(&code.indexed);
        Self { task: task.clone(), position, own: code.own.clone() }
    }
}

/// How one arm's files differ from the task's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    /// Globs of the files that it lacks.
    pub(crate) hidden: Vec<String>,
    /// Whether it also lacks every file that instructs or configures an agent.
    pub(crate) hides_agent_files: bool,
    /// Files that it gets where the task's commit has none.
    pub(crate) pages: Vec<(String, Vec<u8>)>,
    /// Files that it gets in any case.
    pub(crate) files: Vec<(String, Vec<u8>)>,
    /// Where its set-up comes from. A file that is as it is there keeps its mode, or stays a link.
    pub(crate) originals: Template,
}

/// Makes checkouts, from any thread. Nothing is read or checked until one is asked for.
pub(crate) struct Checkouts {
    repos: Vec<Repo>,
    include: Globs,
    exclude: Globs,
    /// The spec, the task file and the results.
    outputs: Vec<PathBuf>,
    test_timeout: Duration,
    stop: Arc<AtomicBool>,
    /// A work tree is read once, so that every run sees the same files.
    work_trees: Mutex<Vec<(usize, Template)>>,
    commits: Mutex<Vec<((usize, String), Template)>>,
    sandboxes: Mutex<Vec<(Sandbox, Arc<RepairGrader>)>>,
}

impl Checkouts {
    pub(crate) fn new(
        spec: &Spec,
        corpora: &Corpora,
        outputs: Vec<PathBuf>,
        stop: Arc<AtomicBool>,
    ) -> Result<Self> {
        Ok(Self {
            repos: corpora.repos().cloned().collect(),
            include: Globs::new(corpora.globs(&spec.corpus.include))?,
            exclude: Globs::new(corpora.globs(&spec.corpus.exclude))?,
            outputs,
            test_timeout: Duration::from_secs(spec.grading.test_timeout_secs),
            stop,
            work_trees: Mutex::default(),
            commits: Mutex::default(),
            sandboxes: Mutex::default(),
        })
    }

    /// The sandbox of this isolation, and the grader that runs tests in it.
    pub(crate) fn sandbox(&self, isolation: &Isolation) -> Result<(Sandbox, Arc<RepairGrader>)> {
        let mut known = lock(&self.sandboxes);
        if let Some(found) = known.iter().find(|(sandbox, _)| sandbox.isolation() == isolation) {
            return Ok(found.clone());
        }
        let sandbox = self.outputs.iter().fold(Sandbox::new(isolation.clone())?, Sandbox::hide);
        let grader =
            RepairGrader::new(sandbox.clone(), self.test_timeout).stop(Arc::clone(&self.stop));
        Ok(known.push_mut((sandbox, Arc::new(grader))).clone())
    }

    /// One repository or all, at `rev` or else at their pins.
    pub(crate) fn tree(&self, position: Option<usize>, rev: Option<&str>) -> Result<Template> {
        let Some(at) = position else {
            let part = |(at, repo): (usize, &Repo)| {
                Ok((repo.name().to_owned(), self.tree(Some(at), rev)?))
            };
            let parts = self.repos.iter().enumerate().map(part).collect::<Result<Vec<_>>>()?;
            return Ok(Template::side_by_side(parts)?);
        };
        let repo = &self.repos[at];
        if let (Some(root), None) = (repo.root(), rev) {
            return remembered(&self.work_trees, at, usize::MAX, || {
                Ok(self.without_outputs(&Template::folder(root)?, root))
            });
        }
        let (Some(dir), Some(rev)) = (repo.git().map(Git::dir), rev.or(repo.commit())) else {
            let problem = format!("`{}` has no history, and so no revision", repo.name());
            return Err(Error::new(problem, "give a git repository, or remove `rev`"));
        };
        remembered(&self.commits, (at, rev.to_owned()), KEPT, || {
            Ok(self.without_outputs(&Template::commit(dir, rev)?, dir))
        })
    }

    fn without_outputs(&self, files: &Template, dir: &Path) -> Template {
        let real: Vec<_> = self.outputs.iter().flat_map(|output| output.canonicalize()).collect();
        let inside = real.iter().filter_map(|output| output.strip_prefix(dir).ok());
        // An output folder that contains the whole repository is not hidden, since no file would be
        // left.
        let inside: Vec<_> = inside.filter(|output| !output.as_os_str().is_empty()).collect();
        files.without(|path| inside.iter().any(|output| Path::new(path).starts_with(output)))
    }

    /// What a task's tests run on: its commit, with its planted fault.
    pub(crate) fn base(&self, site: &Site) -> Result<Template> {
        let files = self.tree(site.position, site.task.rev.as_deref())?;
        let is_own = |path: &str| site.own.iter().any(|own| Path::new(path).starts_with(own));
        Ok(site.task.planted_in(&files.without(is_own))?)
    }

    /// The task's own fix: its patch, or else what its fix's commit changed, if the clone has that.
    pub(crate) fn fix(&self, site: &Site) -> Option<Patch> {
        if let Some(patch) = &site.task.fix_patch {
            return Patch::new(patch.as_str()).ok();
        }
        let fix = site.task.fix.as_ref()?;
        let [parent, fixed] =
            [&format!("{fix}^"), fix].map(|rev| self.tree(site.position, Some(rev)));
        parent.ok()?.diff(&fixed.ok()?).ok()
    }

    /// What an agent works on under one arm.
    pub(crate) fn of_arm(&self, site: &Site, changes: &Changes) -> Result<Template> {
        let (base, hidden) = (self.base(site)?, Globs::new(&changes.hidden)?);
        let mut files = base.without(|path| {
            let in_repo = path.split_once('/').filter(|_| site.position.is_none());
            let matches =
                |globs: &Globs| globs.matches(path, in_repo.map_or(path, |(_, rest)| rest));
            matches(&hidden)
                || matches(&self.exclude)
                || !(self.include.is_empty() || matches(&self.include))
                || (changes.hides_agent_files && ctxlab_agents::is_agent_file(path))
        });
        let pages = changes.pages.iter().filter(|(path, _)| !base.contains(path));
        for (path, bytes) in pages.chain(&changes.files) {
            let original = &changes.originals;
            files = if original.contains(path) && original.read(path)?.as_ref() == Some(bytes) {
                files.with_files_of(original, |other| other == path)
            } else {
                files.with_file(path, bytes)?
            };
        }
        Ok(files)
    }

    /// A fresh checkout for one run, with the task's environment if it has one.
    pub(crate) fn make(
        &self,
        site: &Site,
        changes: &Changes,
        isolation: &Isolation,
    ) -> Result<Checkout> {
        let (sandbox, grader) = self.sandbox(isolation)?;
        let files = self.of_arm(site, changes)?;
        if site.task.test.is_none() {
            return Ok(sandbox.checkout(&files, None)?);
        }
        let mut task = site.task.clone();
        task.fix_patch = self.fix(site).map(String::from);
        let (tester, environment) = grader.prepare(&self.base(site)?, &task)?;
        Ok(tester.checkout(&files, environment.as_ref()).map_err(ctxlab_tasks::Error::from)?)
    }
}

/// The tree called `key`, from the last `most` that were read, or else from `read`.
fn remembered<K: PartialEq>(
    known: &Mutex<Vec<(K, Template)>>,
    key: K,
    most: usize,
    read: impl FnOnce() -> Result<Template>,
) -> Result<Template> {
    let mut known = lock(known);
    if let Some((_, files)) = known.iter().find(|(other, _)| *other == key) {
        return Ok(files.clone());
    }
    let files = read()?;
    known.truncate(most - 1);
    known.insert(0, (key, files.clone()));
    Ok(files)
}

/// How tests are isolated: as the spec says, or else in a sandbox wherever a coding agent or
/// `hidden_tests` are involved. A test command that the user wrote runs as it would for them.
pub(crate) fn test_isolation<'a>(
    models: impl IntoIterator<Item = &'a ctxlab_runner::ModelSpec> + Clone,
    hidden_tests: bool,
) -> Isolation {
    let stated = models.clone().into_iter().find_map(|model| model.sandbox.clone());
    let is_new = hidden_tests || models.into_iter().any(|model| model.capabilities().is_managed);
    stated.unwrap_or(if is_new { Isolation::Auto } else { Isolation::None })
}
