//! Checks on the grading itself. They see groups of answers, and are not told which arm a group is.

mod hedging;
mod visibility;

pub use self::hedging::HedgingBias;
pub use self::visibility::{MarkerWord, Visibility};
