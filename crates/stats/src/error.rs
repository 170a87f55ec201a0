//! What can be wrong with a table or a rule.

use ctxlab_words::hint_line;

/// A table or rule that cannot be analysed. Each message ends with a `hint:` line.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Two rows describe the same run.
    #[error("task `{task}` under arm `{arm}` repeats line {first}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    Duplicate {
        /// The run's task.
        task: String,
        /// The run's arm.
        arm: String,
        /// The line of the first row.
        first: u64,
        /// The line of the second.
        line: u64,
    },
    /// Two rows disagree about their task.
    #[error("task `{task}` has `{field}` {value:?}, but {earlier:?} on line {first}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    Conflict {
        /// The task.
        task: String,
        /// The field that differs.
        field: &'static str,
        /// Its value in this row.
        value: String,
        /// Its value in the task's first row.
        earlier: String,
        /// The line of the task's first row.
        first: u64,
        /// The line of the row that differs.
        line: u64,
    },
    /// A score is not on the table's scale.
    #[error("score {score} is outside the scale {low} to {high}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    OutOfScale {
        /// The score.
        score: f64,
        /// The lowest score allowed.
        low: f64,
        /// The highest.
        high: f64,
        /// The row's line.
        line: u64,
    },
    /// A row lacks a name, or holds a number that cannot be meant.
    #[error("{problem}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    BadRow {
        /// What is wrong.
        problem: &'static str,
        /// The row's line.
        line: u64,
    },
    /// The rule names an arm that does not exist.
    #[error("there is no arm `{arm}`{}", hint_line(self.hint()))]
    #[non_exhaustive]
    UnknownArm {
        /// The name that was given.
        arm: String,
        /// The arms that exist.
        arms: Vec<String>,
    },
    /// A setting is out of range.
    #[error("`{name}` is not valid{}", hint_line(self.hint()))]
    #[non_exhaustive]
    Setting {
        /// The setting's name.
        name: &'static str,
        /// What to give instead.
        hint: &'static str,
    },
}

impl Error {
    /// The line of the row at fault, where a row is. See [`Row::line`](crate::Row::line).
    pub fn line(&self) -> Option<u64> {
        match self {
            Self::Duplicate { line, .. }
            | Self::Conflict { line, .. }
            | Self::OutOfScale { line, .. }
            | Self::BadRow { line, .. } => Some(*line),
            Self::UnknownArm { .. } | Self::Setting { .. } => None,
        }
    }

    /// The next step: what follows `hint:` in the message.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Duplicate { .. } => {
                "remove one of the rows, or tell them apart in a `replicate` column".into()
            }
            Self::Conflict { field, .. } => format!(
                "give all rows of a task the same `{field}`, and different tasks different ids"
            ),
            Self::OutOfScale { .. } => {
                "correct it, leave it empty if the run failed, or state the scale".into()
            }
            Self::BadRow { .. } => "correct or remove the row".into(),
            Self::UnknownArm { arms, .. } => format!("the arms are: {}", arms.join(", ")),
            Self::Setting { hint, .. } => (*hint).into(),
        })
    }

    pub(crate) fn unless(valid: bool, name: &'static str, hint: &'static str) -> Result<(), Self> {
        if valid { Ok(()) } else { Err(Self::Setting { name, hint }) }
    }

    pub(crate) fn check_confidence(confidence: f64) -> Result<(), Self> {
        let hint = "give a share from 0.5 to 0.9999, such as 0.95";
        Self::unless((0.5..=0.9999).contains(&confidence), "confidence", hint)
    }
}
