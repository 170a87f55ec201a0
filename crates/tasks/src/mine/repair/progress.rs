//! How far a mining has come.

use std::fmt;
use std::time::Duration;

use ctxlab_words::count;

use crate::mine::Dropped;

/// One report of a mining under way.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What has just happened, or is happening.
    pub step: Step,
    /// The number of tasks so far.
    pub kept: usize,
    /// The number at which mining stops.
    pub wanted: usize,
    /// How long the rest will take at the pace so far, which starts as that of a usual project.
    pub left: Duration,
}

/// What a mining is doing.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Step {
    /// This many commits passed the filters. Nothing has been installed for them yet.
    Found { candidates: usize },
    /// A package manager has been running for this long.
    Installing { manager: &'static str, elapsed: Duration },
    /// A fix that came with tests became this task, unless it was dropped.
    Validated { task: String, dropped: Option<Dropped> },
    /// No fix's tests have run yet, for this reason and with this next step. Mining goes on.
    Blocked { problem: String, hint: &'static str },
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}/{}] ", self.kept, self.wanted)?;
        match &self.step {
            Step::Found { candidates } => {
                return write!(f, "{} to try", count(*candidates, "candidate"));
            }
            Step::Blocked { problem, hint } => {
                return write!(f, "{problem}{}", ctxlab_words::hint_line(Some(hint)));
            }
            Step::Installing { manager, elapsed } => {
                write!(f, "installing dependencies with {manager}, {} s so far", elapsed.as_secs())
            }
            Step::Validated { task, dropped: Some(why) } => write!(f, "{task}: {why}"),
            Step::Validated { task, dropped: None } => write!(f, "{task}: kept"),
        }?;
        match self.left.as_secs().div_ceil(60) {
            0 => Ok(()),
            minutes => write!(f, " (about {minutes} min left)"),
        }
    }
}
