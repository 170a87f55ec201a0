//! Was it right? An [`AnswerKey`] grades an answer against a task's truth, and [`Landmarks`]
//! measure the path that led to it. A [`RepairGrader`] grades a patch by the task's tests.
//! A [`Pass`] asks a [`Judge`] instead, and [`Visibility`] and
//! [`HedgingBias`] check how far such a judge can be trusted.
//!
//! This crate must not know which arm an answer came from.
//!
//! ```
//! use ctxlab_grader::{AnswerKey, GradeOptions, PathIndex};
//!
//! let index = PathIndex::new(["src/money.py", "src/cart.py", "legacy/money.py"]);
//! let mut task = ctxlab_tasks::Task::new("rounding", "Totals are a cent off. Where?");
//! task.gold_files = vec!["src/money.py".into(), "src/cart.py".into()];
//!
//! let key = AnswerKey::new(&task, &index, &GradeOptions::default())?;
//! let grade = key.grade(r"See `.\src\cart.py:41`, and money.py.");
//! assert_eq!(grade.score, 0.5);
//! assert_eq!(grade.ambiguous, ["money.py"]);
//! # Ok::<(), ctxlab_grader::Error>(())
//! ```

mod audit;
mod average;
mod blind;
mod error;
mod facts;
mod grade;
mod history;
mod judge;
mod key;
mod options;
mod paths;
mod prose;
mod repair;
mod sheet;
mod sweep;
mod trajectory;

pub use audit::{HedgingBias, MarkerWord, Visibility};
pub use blind::Submission;
pub use error::Error;
pub use facts::{Credit, stated_facts};
pub use grade::{Grade, Overlap, TestResult};
pub use history::{Signal, TaskHistory, Trend};
pub use judge::{Judge, JudgeError, JudgePrompt, Judgement, Pass, same_family};
pub use key::AnswerKey;
pub use options::{FileMeasure, GradeOptions, Weights};
pub use paths::PathIndex;
pub use repair::{PatchSize, Readiness, Repair, RepairGrader, RepairOutcome};
pub use sheet::{read_sheet, write_sheet};
pub use trajectory::{Landmarks, Reach, Step, Trajectory, TrajectorySummary};
