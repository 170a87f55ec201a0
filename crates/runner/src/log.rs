//! The run log: one line per attempt, only ever appended to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ctxlab_io::{Appender, read_lines};
use serde::Deserialize;

use crate::budget::Samples;
use crate::outline::Outline;
use crate::{Cause, Error, FailureKind, Job, Model, Run, Spending, Status, Usage};

type Id = [u8; 16];

/// An open `runs.jsonl`. While it is open, a second process is refused.
///
/// Every attempt is a line, failed ones too, so that totals cover all that was spent. Of the
/// lines for one task × arm × replicate, the last stands. Memory is a few dozen bytes a run.
#[derive(Debug)]
pub struct RunLog {
    pub(crate) appender: Arc<Appender>,
    standing: HashMap<Id, Standing>,
    /// By arm.
    pub(crate) spent: HashMap<String, Spending>,
    /// By arm: the attempts that ended by themselves.
    pub(crate) samples: HashMap<String, Samples>,
}

/// One line of the log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// The line's number, for [`RunLog::read_at`].
    pub line: usize,
    /// Whether this is the run that counts for its task × arm × replicate. It is graded if it
    /// [is a result](Run::is_result).
    pub stands: bool,
    /// It stands, and an earlier attempt under the same key failed for an unknown cause. It may
    /// therefore be a second draw.
    pub after_unknown: bool,
    /// What it used. A standing attempt includes the earlier ones under the same key,
    /// except those that an outage ended: they say nothing of what the arm costs.
    pub spent: Spending,
    /// What the line holds, but for the transcript.
    pub run: Run,
}

/// A line that was ignored, or whose figures were ignored. It stays in the file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flaw {
    /// The line's number.
    pub line: usize,
    /// What is wrong with it, and what was done.
    pub problem: String,
}

#[derive(Debug)]
struct Standing {
    key: Id,
    /// The model's name and digest.
    model: Id,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Result,
    Outage,
    /// It failed for an unknown cause, or was set aside with a streak of failures.
    Doubtful,
    Withdrawn,
}

impl RunLog {
    /// Opens or creates the log, and drops a last line that a crash tore. Other damaged lines are
    /// passed over: see [`Scan::flaws`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let appender = Arc::new(Appender::open(path.as_ref())?);
        let (standing, spent, samples) = Default::default();
        let mut log = Self { appender, standing, spent, samples };
        each_usable(path.as_ref(), |_, run| log.note(run))?;
        Ok(log)
    }

    /// The tokens of every attempt in the log, except those that were reused.
    pub fn spent(&self) -> Usage {
        self.spent.values().map(|arm| arm.usage).sum()
    }

    /// What each arm's attempts have used.
    pub fn spent_by_arm(&self) -> impl Iterator<Item = (&str, &Spending)> {
        self.spent.iter().map(|(arm, spent)| (arm.as_str(), spent))
    }

    /// Whether the log has no run.
    pub fn is_empty(&self) -> bool {
        self.standing.is_empty()
    }

    /// Adds a run that was made elsewhere, such as in a shard.
    pub fn append(&mut self, run: &Run) -> Result<(), Error> {
        self.appender.append(run)?;
        self.note(run);
        Ok(())
    }

    /// Reads a log for grading: each cell's history is followed, and no damaged line is an error.
    pub fn scan(path: impl AsRef<Path>) -> Result<Scan, Error> {
        let mut cells = HashMap::<Id, History>::new();
        let note = |line, run: &Run| cells.entry(cell_of(run)).or_default().note(line, run);
        let flaws = each_usable(path.as_ref(), note)?;
        let last = cells.values().map(|history| history.line).max().unwrap_or(0);
        let standing = cells.into_values().filter(|history| history.key.is_some());
        let standing = standing.map(|history| (history.line, history)).collect();
        Ok(Scan { path: path.as_ref().to_owned(), standing, last, flaws })
    }

    /// Streams the standing run of each task × arm × replicate, answered or failed, in the
    /// order in which they ended. That order varies: sort what you derive from them.
    pub fn read(
        path: impl AsRef<Path>,
    ) -> Result<impl Iterator<Item = Result<Run, Error>> + Send + 'static, Error> {
        let standing: Vec<_> = Self::scan(&path)?.standing.into_keys().collect();
        Ok(Self::read_at(path.as_ref(), standing)?.map(|line| line.map(|(_, run)| run)))
    }

    /// Streams the runs on these lines of a [scanned](Self::scan) log, in the log's order, each with the number of its line.
    pub fn read_at<L: IntoIterator<Item = usize>>(
        path: &Path,
        numbers: L,
    ) -> Result<impl Iterator<Item = Result<(usize, Run), Error>> + Send + use<L>, Error> {
        Ok(read_lines(path)?.only(numbers).map(|line| Ok(line?)))
    }

    /// As [`read_at`](Self::read_at), but faster: the transcripts are left empty.
    pub fn skim_at<L: IntoIterator<Item = usize>>(
        path: &Path,
        numbers: L,
    ) -> Result<impl Iterator<Item = Result<(usize, Run), Error>> + Send + use<L>, Error> {
        let lines = read_lines(path)?.only(numbers);
        Ok(lines.map(|line| Ok(line.map(|(number, Outline(run))| (number, run))?)))
    }

    /// Whether the log has a current run, answered or failed, for this task × arm × replicate.
    pub fn holds(&self, task: &str, arm: &str, replicate: u32) -> bool {
        let standing = self.standing.get(&cell(task, arm, replicate));
        standing.is_some_and(|run| run.state != State::Withdrawn)
    }

    /// Whether the log has a result for `job` on `model`. A run of other inputs is withdrawn, so
    /// that it cannot be scored even if the experiment stops before replacing it.
    pub fn review(&mut self, job: &Job, model: &Model) -> Result<bool, Error> {
        let key = job.key(model);
        let standing = self.standing.get(&cell(&job.task, &job.arm, job.replicate));
        if standing.is_some_and(|run| run.state != State::Withdrawn && run.key != id([&*key])) {
            tracing::debug!(?job, "withdrawing a run of other inputs");
            self.append(&Run { status: Status::Withdrawn, ..model.begin(job, &key) })?;
        }
        Ok(self.lookup(job, &key) == Some(State::Result))
    }

    /// What the log holds for `job` under this very key.
    pub(crate) fn lookup(&self, job: &Job, key: &str) -> Option<State> {
        let standing = self.standing.get(&cell(&job.task, &job.arm, job.replicate));
        standing.filter(|run| run.key == id([key])).map(|run| run.state)
    }

    /// Whether the log has a current result of this model, which shows that it can work.
    pub(crate) fn has_result_of(&self, model: &Model) -> bool {
        let model = id([model.name(), model.digest().unwrap_or("")]);
        self.standing.values().any(|run| run.state == State::Result && run.model == model)
    }

    /// Takes account of a line that is in the file.
    pub(crate) fn note(&mut self, run: &Run) {
        let spent = Spending::of(run);
        if run.reused_from.is_none() {
            *self.spent.entry(run.arm.clone()).or_default() += &spent;
        }
        let was_stopped =
            run.failure.as_ref().is_some_and(|it| it.kind == FailureKind::Interrupted);
        let has_spent = spent.usage.total() > 0 || spent.reported_cost.is_some();
        if has_spent && !was_stopped && run.cause() != Some(Cause::Outage) {
            self.samples.entry(run.arm.clone()).or_default().add(&spent);
        }
        let state = match run.cause() {
            _ if run.status == Status::Withdrawn => State::Withdrawn,
            _ if run.is_result() => State::Result,
            Some(Cause::Outage) if run.revises.is_none() => State::Outage,
            _ => State::Doubtful,
        };
        let model = id([&*run.model, run.digest.as_deref().unwrap_or("")]);
        self.standing.insert(cell_of(run), Standing { key: id([&*run.key]), model, state });
    }
}

/// A log that has been read once, by [`RunLog::scan`].
#[derive(Debug)]
pub struct Scan {
    path: PathBuf,
    /// By the number of the standing line.
    standing: HashMap<usize, History>,
    /// Any line after this one was added since.
    last: usize,
    flaws: Vec<Flaw>,
}

impl Scan {
    /// The lines that were passed over, or whose figures were.
    pub fn flaws(&self) -> &[Flaw] {
        &self.flaws
    }

    /// Streams every attempt that can be read, superseded ones too, without its transcript.
    pub fn attempts(
        &self,
    ) -> Result<impl Iterator<Item = Result<Attempt, Error>> + Send + use<'_>, Error> {
        let attempt = |(line, Outline(mut run)): (usize, Outline)| {
            run.drop_absurd_figures();
            let spent = Spending::of(&run);
            let mut attempt = Attempt { line, stands: false, after_unknown: false, spent, run };
            if let Some(history) = self.standing.get(&line) {
                let itself = u32::from(attempt.run.cause() == Some(Cause::Unknown));
                attempt.stands = true;
                attempt.after_unknown = history.unknown > itself;
                attempt.spent.clone_from(&history.earlier);
                attempt.spent += &history.latest;
            }
            attempt
        };
        let lines = read_lines(&self.path)?.filter(|line| match line {
            Ok((line, _)) => *line <= self.last,
            Err(error) => !matches!(error, ctxlab_io::Error::Invalid { .. }),
        });
        Ok(lines.map(move |line| Ok(attempt(line?))))
    }
}

/// The latest attempts at one task × arm × replicate that share a key.
#[derive(Debug, Default)]
struct History {
    line: usize,
    /// `None` once they are withdrawn.
    key: Option<Id>,
    /// How many failed for an unknown cause.
    unknown: u32,
    /// What the attempts before the latest used, without those that an outage ended.
    earlier: Spending,
    /// The latest attempt is kept apart, since a later line may give it another cause.
    latest: Spending,
    is_latest_outage: bool,
}

impl History {
    fn note(&mut self, line: usize, run: &Run) {
        let key = (run.status != Status::Withdrawn).then(|| id([&*run.key]));
        if key != self.key {
            *self = Self { key, ..Self::default() };
        }
        self.line = line;
        if run.revises.is_none() {
            let before = std::mem::replace(&mut self.latest, Spending::of(run));
            if !self.is_latest_outage {
                self.earlier += &before;
            }
        }
        self.is_latest_outage = run.cause() == Some(Cause::Outage);
        self.unknown += u32::from(run.cause() == Some(Cause::Unknown));
        self.unknown = self.unknown.saturating_sub(u32::from(run.revises == Some(Cause::Unknown)));
    }
}

fn id<'a>(parts: impl IntoIterator<Item = &'a str>) -> Id {
    let hash = crate::text::hash(parts);
    std::array::from_fn(|at| hash.as_bytes()[at])
}

fn cell(task: &str, arm: &str, replicate: u32) -> Id {
    id([task, arm, &replicate.to_string()])
}

fn cell_of(run: &Run) -> Id {
    cell(&run.task, &run.arm, run.replicate)
}

/// Calls `each` with every run that can be read, and returns what was wrong with the other lines.
/// Only a line of a newer version is an error, since passing over it would repeat a paid run.
fn each_usable(path: &Path, mut each: impl FnMut(usize, &Run)) -> Result<Vec<Flaw>, Error> {
    let mut flaws = Vec::new();
    for line in read_lines::<Outline>(path)? {
        match line {
            Ok((line, Outline(mut run))) => {
                known_version(path, line, run.version)?;
                if run.drop_absurd_figures() {
                    let problem = "its tokens, cost or time cannot be true, and are not counted";
                    flaws.push(Flaw { line, problem: problem.into() });
                }
                each(line, &run);
            }
            Err(ctxlab_io::Error::Invalid { line: Some(line), problem, .. }) => {
                flaws.push(Flaw { line, problem: format!("{problem}; the line is passed over") });
            }
            Err(error) => return Err(error.into()),
        }
    }
    let flawed = read_lines::<Versioned>(path)?.only(flaws.iter().map(|flaw| flaw.line));
    for (line, Versioned { version }) in flawed.flatten() {
        known_version(path, line, version)?;
    }
    Ok(flaws)
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

fn known_version(path: &Path, line: usize, version: u32) -> Result<(), Error> {
    if version <= Run::VERSION {
        return Ok(());
    }
    let problem = format!("the run has version {version}, newer than {}", Run::VERSION);
    Err(ctxlab_io::Error::invalid(path.display(), line, problem, "upgrade ctxlab").into())
}
