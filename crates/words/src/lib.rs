//! How are messages worded? Counts take their plurals from here, and errors their `hint:` lines.
//!
//! This crate must have no dependencies, so that every other crate can use it.
//!
//! ```
//! use ctxlab_words::count;
//!
//! assert_eq!([0, 1, 2].map(|number| count(number, "task")), ["0 tasks", "1 task", "2 tasks"]);
//! ```

use std::fmt::Display;

/// `noun` in the form that follows `number`. The noun's plural must end in a plain `s`.
pub fn plural(number: usize, noun: &str) -> String {
    format!("{noun}{}", if number == 1 { "" } else { "s" })
}

/// `number` and then its noun, as in `1 task` and `2 tasks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {}", plural(number, noun))
}

/// Money with its sign: in cents, or to two significant digits if that is finer.
///
/// ```
/// let shown = [40.0, 0.714, 0.0714, 0.000_714, 0.0, -1.5].map(ctxlab_words::dollars);
/// assert_eq!(shown, ["$40.00", "$0.71", "$0.071", "$0.00071", "$0.00", "-$1.50"]);
/// ```
pub fn dollars(amount: f64) -> String {
    let (sign, size) = (if amount < 0.0 { "-" } else { "" }, amount.abs());
    let decimals = if size > 0.0 { (1.0 - size.log10().floor()).clamp(2.0, 8.0) } else { 2.0 };
    format!("{sign}${size:.*}", decimals as usize)
}

/// What ends the message of an error with this hint. It is empty if there is no hint.
pub fn hint_line(hint: Option<impl Display>) -> String {
    hint.map(|hint| format!("\nhint: {hint}")).unwrap_or_default()
}

/// The message of an error without the [`hint_line`] that it ends with.
pub fn without_hint(error: &impl Display, hint: Option<impl Display>) -> String {
    let message = error.to_string();
    message.strip_suffix(&hint_line(hint)).unwrap_or(&message).to_owned()
}

/// A choice of the caller's that a hint is about. A library's hint names no flag, and a program that
/// has one for the setting adds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// The folder for the results.
    Out,
    /// The reason for changing a plan that has runs.
    Amend,
    /// The part of a plan to run.
    Shard,
    /// Whether shards may be missing from a merge.
    Partial,
    /// The name of a grading.
    GradingName,
    /// Who answers.
    Model,
    /// The model's prices.
    Prices,
    /// The prices of the cheaper model.
    CheapPrices,
    /// The limit on tokens.
    MaxTokens,
    /// The limit on money.
    MaxCost,
    /// Whether to reuse no run of another folder.
    Fresh,
    /// The repository to study.
    Repo,
    /// The file of tasks.
    Tasks,
    /// The notes to test.
    Notes,
    /// The revision that a change is compared with.
    Base,
    /// The skill to test.
    Skill,
    /// The MCP server to test.
    Server,
    /// The mining of repair tasks, with its set-up and test commands.
    RepairMining,
    /// The set-up and test commands of a mining.
    TestCommands,
    /// The one commit at which all tasks are mined.
    Freeze,
    /// Which of several scores to judge.
    Score,
    /// The lowest and highest score possible.
    Scale,
    /// Whether equal ids mean the same task.
    PairById,
    /// The name that a table gives to one of its columns.
    Column,
}
