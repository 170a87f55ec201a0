//! How the caller follows the work, and stops it.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ctxlab_words::Setting;

use crate::error::{Error, Result};

/// Hears how the work goes. `()` is an observer that ignores everything.
pub trait Observer: Send {
    /// A stage has begun, advanced or ended.
    fn progress(&mut self, progress: &Progress) {
        let _ = progress;
    }

    /// Something is amiss, and the work goes on.
    fn warning(&mut self, warning: &Warning) {
        let _ = warning;
    }
}

impl Observer for () {}

/// A stage that can take long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Running the tests of past fixes, to find those that make repair tasks.
    Mining,
    /// Checking that each task's tests can run.
    Checks,
    /// Installing the project, to try the commands in its notes.
    Installation,
    /// Trying those commands.
    Commands,
    /// Building each task's packets.
    Packets,
    /// Putting the tasks to the model.
    Runs,
    /// Running the tests on what each run left.
    Tests,
    /// Asking a judge.
    Judgements,
}

/// How far a stage has come. The stage has ended when `done` reaches `total`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The stage.
    pub stage: Stage,
    /// Its steps that are done.
    pub done: usize,
    /// All its steps.
    pub total: usize,
    /// In mining, the changes that came with tests. It is known before anything is installed.
    pub candidates: usize,
    /// In mining, whether dependencies are being installed.
    pub is_installing: bool,
    /// In mining, how long the rest will take at the pace so far.
    pub left: Duration,
    /// Runs that failed.
    pub failed: usize,
    /// The tokens of all runs in the folder.
    pub tokens: u64,
    /// What they cost, where that is known.
    pub cost: Option<f64>,
    /// What all the plan's runs will cost at that rate, once a few have been made.
    pub projected_cost: Option<f64>,
}

impl Progress {
    pub(crate) fn of(stage: Stage, done: usize, total: usize) -> Self {
        Self {
            stage,
            done,
            total,
            candidates: 0,
            is_installing: false,
            left: Duration::ZERO,
            failed: 0,
            tokens: 0,
            cost: None,
            projected_cost: None,
        }
    }
}

/// Something that the user should know, and that stops nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// What is amiss.
    pub problem: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// The settings that the hint is about.
    pub settings: Vec<Setting>,
}

impl Warning {
    pub(crate) fn new(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), hint: None, settings: Vec::new() }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Says that the hint is about `setting`.
    pub(crate) fn about(mut self, setting: Setting) -> Self {
        self.settings.push(setting);
        self
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)?;
        f.write_str(&ctxlab_words::hint_line(self.hint.as_ref()))
    }
}

/// The caller's observer and stop flag, in a form that threads can share.
pub(crate) struct Watch<'a> {
    observer: Mutex<&'a mut dyn Observer>,
    pub(crate) stop: Arc<AtomicBool>,
}

impl<'a> Watch<'a> {
    pub(crate) fn new(observer: &'a mut dyn Observer, stop: Arc<AtomicBool>) -> Self {
        Self { observer: Mutex::new(observer), stop }
    }

    pub(crate) fn progress(&self, progress: Progress) {
        self.observer.lock().unwrap_or_else(PoisonError::into_inner).progress(&progress);
    }

    pub(crate) fn warn(&self, warning: &Warning) {
        self.observer.lock().unwrap_or_else(PoisonError::into_inner).warning(warning);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::SeqCst)
    }

    /// Fails once the caller has asked to stop the work on `folder`.
    pub(crate) fn proceed(&self, folder: &Path) -> Result<()> {
        if self.is_stopped() { Err(Error::interrupted(folder)) } else { Ok(()) }
    }

    /// Reports any error that follows a stop as the interruption itself, because a stop kills the
    /// programs in flight and so causes errors.
    pub(crate) fn explain<T>(&self, folder: &Path, result: Result<T>) -> Result<T> {
        result.or_else(|error| self.proceed(folder).and(Err(error)))
    }
}
