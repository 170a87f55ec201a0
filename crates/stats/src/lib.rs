//! How sure are we? A [`Rule`] turns a [`Table`] of scores into a [`Verdict`], which leads
//! with one word of [`Advice`].
//!
//! This crate opens no files and must not know what an arm is or how a run was graded. A verdict
//! gives its [`Reason`]s as types, which `ctxlab-report` puts into words. Results do not depend on
//! the order of rows or the number of threads. [`Power`] sizes a plan before it runs, [`Agreement`]
//! compares gradings, and [`Guard`] lists the ways to be fooled.
//!
//! ```
//! use ctxlab_stats::{Advice, Decision, Row, Rule, Table};
//!
//! let mut table = Table::builder();
//! for n in 0..40 {
//!     let task = format!("task-{n}");
//!     table.push(Row::new(&task, "listing", 1, Some(f64::from(n < 16))))?;
//!     table.push(Row::new(&task, "map", 1, Some(f64::from(n < 28))))?;
//! }
//! let verdict = Rule::lift(["listing"], 0.1).judge(&table.build()?)?;
//!
//! assert_eq!((verdict.comparisons[0].wins, verdict.comparisons[0].losses), (12, 0));
//! assert_eq!((verdict.advice, verdict.decision), (Advice::Adopt, Decision::Fund));
//! # Ok::<(), ctxlab_stats::Error>(())
//! ```

mod advice;
mod agreement;
mod binary;
mod budget;
mod builder;
mod catalogue;
mod caveat;
mod checks;
mod decide;
mod draws;
mod error;
mod failures;
mod interval;
mod judge;
mod math;
mod missing;
mod noise;
mod oracle;
mod paired;
mod parts;
mod power;
mod rates;
mod ratio;
mod repriced;
mod rule;
mod sample;
mod sequential;
mod significance;
mod table;
mod verdict;

pub use advice::{Advice, Condition, Decision, Reason, RuleOutcome, Shortfall};
pub use agreement::{Agreement, Grading, GradingPair, Gradings};
pub use budget::{Pilot, Split};
pub use builder::TableBuilder;
pub use catalogue::{Finding, Guard, GuardAction, GuardStatus, Guards};
pub use caveat::Caveat;
pub use checks::{CheckFinding, CheckInfo, CheckResult, CheckRuns};
pub use error::Error;
pub use interval::Interval;
pub use judge::Judging;
pub use parts::{Design, Part};
pub use power::Power;
pub use ratio::{Ratio, Ratios};
pub use rule::{Measure, Rule, RuleKind, Scope};
pub use significance::binomial_tail;
pub use table::{Row, Table, TaskInfo};
pub use verdict::{
    ArmFailures, ByArm, Change, Comparison, Failures, Gate, Guess, Histogram, LeftOut, Look, Luck,
    Noise, NoiseSource, Null, Test, Verdict,
};
