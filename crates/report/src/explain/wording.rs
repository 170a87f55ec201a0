//! The names that a verdict's sentences give to things.

use ctxlab_stats::{ByArm, Comparison};

/// The words in which a verdict's sentence names things. Without them it names arms and scores.
///
/// ```
/// let wording = ctxlab_report::Wording::default()
///     .subject("Claude Code")
///     .arm("notes", "AGENTS.md")
///     .arm("without", "")
///     .success("Bugs fixed", "fixes", "bugs");
/// // With AGENTS.md, Claude Code costs 21% less a task and fixes about as many bugs.
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wording {
    pub(super) subject: Option<String>,
    arms: ByArm<String>,
    success: Option<[String; 3]>,
    pub(super) supply: Supply,
}

/// Whether a study could have more tasks. A figure is how many tasks to ask for, for each one that
/// enters the decision.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Supply {
    /// Nothing is known of where the tasks came from.
    #[default]
    Unknown,
    /// The study stopped at its limit on tasks, and no more than so many exist.
    More(f64, usize),
    /// It has all the tasks of its file.
    WholeFile(f64),
    /// It has all the tasks that its history gives.
    WholeHistory,
}

impl Wording {
    /// Names who answers the tasks, such as "Claude Code".
    #[must_use]
    pub fn subject(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    /// Gives an arm a label, such as "AGENTS.md". A default whose label is empty goes unmentioned,
    /// which suits one that is only the absence of the candidate.
    #[must_use]
    pub fn arm(mut self, name: impl Into<String>, label: impl Into<String>) -> Self {
        self.arms.insert(name.into(), label.into());
        self
    }

    /// Says that the score, which has this `name`, is the share of `things` for which the subject
    /// does `verb`, such as "Bugs fixed", "fixes" and "bugs".
    #[must_use]
    pub fn success(self, name: &str, verb: &str, things: &str) -> Self {
        Self { success: Some([name, verb, things].map(String::from)), ..self }
    }

    /// Says whether there are more tasks, so that the next step is one that can be taken.
    #[must_use]
    pub fn supply(self, supply: Supply) -> Self {
        Self { supply, ..self }
    }

    pub(super) fn score_name(&self) -> String {
        self.success.as_ref().map_or("Success".into(), |[name, ..]| name.clone())
    }

    /// Such as "fixes more bugs" or "scores higher", from the two words that could stand there.
    pub(super) fn scores(&self, [many, high]: [&str; 2]) -> String {
        match &self.success {
            Some([_, verb, things]) => format!("{verb} {many} {things}"),
            None => format!("scores {high}"),
        }
    }

    pub(super) fn label(&self, arm: &str) -> String {
        self.arms
            .get(arm)
            .filter(|label| !label.is_empty())
            .cloned()
            .unwrap_or_else(|| format!("`{arm}`"))
    }

    /// The start of the sentence, which names the candidate and the default, up to the verb.
    pub(super) fn parties(&self, c: &Comparison) -> String {
        let (arm, baseline) = (self.label(&c.arm), self.label(&c.baseline));
        match (&self.subject, self.arms.get(&c.baseline).is_some_and(String::is_empty)) {
            (Some(subject), true) => format!("With {arm}, {subject}"),
            (Some(subject), false) => format!("With {arm} in place of {baseline}, {subject}"),
            (None, true) => arm,
            (None, false) => format!("Against {baseline}, {arm}"),
        }
    }
}
