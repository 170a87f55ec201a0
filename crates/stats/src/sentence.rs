//! The one plain sentence that follows a verdict's advice.

use ctxlab_words::count;

use crate::decide::{Opening, Ruling};
use crate::{Advice, ByArm, Change, Comparison, Interval, Measure, Ratio, Verdict};

/// The words in which a verdict's sentence names things. Without them it names arms and scores.
///
/// ```
/// let wording = ctxlab_stats::Wording::default()
///     .subject("Claude Code")
///     .arm("notes", "AGENTS.md")
///     .arm("without", "")
///     .success("fixes", "bugs");
/// // With AGENTS.md, Claude Code costs 21% less a task (…) and fixes about as many bugs (…)
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wording {
    subject: Option<String>,
    arms: ByArm<String>,
    success: Option<[String; 2]>,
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

    /// Says that a score from 0 to 1 is the share of `things` for which the subject does `verb`,
    /// such as "fixes" and "bugs". Scores are then given in percent.
    #[must_use]
    pub fn success(self, verb: impl Into<String>, things: impl Into<String>) -> Self {
        Self { success: Some([verb.into(), things.into()]), ..self }
    }

    fn label(&self, arm: &str) -> String {
        self.arms
            .get(arm)
            .filter(|label| !label.is_empty())
            .cloned()
            .unwrap_or_else(|| format!("`{arm}`"))
    }

    /// The start of the sentence, which names the candidate and the default, up to the verb.
    fn parties(&self, c: &Comparison) -> String {
        let (arm, baseline) = (self.label(&c.arm), self.label(&c.baseline));
        match (&self.subject, self.arms.get(&c.baseline).is_some_and(String::is_empty)) {
            (Some(subject), true) => format!("With {arm}, {subject}"),
            (Some(subject), false) => format!("With {arm} in place of {baseline}, {subject}"),
            (None, true) => arm,
            (None, false) => format!("Against {baseline}, {arm}"),
        }
    }

    /// `is_level` says that the rule has found the scores close enough.
    fn score(&self, c: &Comparison, level: f64, is_level: bool) -> String {
        let theirs = c.baseline_mean.unwrap_or_default();
        let (ours, level) = (theirs + c.diff, percent(level));
        let Some([verb, things]) = &self.success else {
            let interval = c.deciding.map(|Interval { low, high }| {
                format!(", {level} interval {low:+.3} to {high:+.3}")
            });
            let difference = format!("{:+.3}{}", c.diff, interval.unwrap_or_default());
            let word = match c.change {
                Change::Better => "higher",
                Change::Worse => "lower",
                _ if is_level => "about the same",
                _ => return format!("scores {ours:.3} against {theirs:.3} ({difference})"),
            };
            return format!("scores {word} ({ours:.3} against {theirs:.3}; {difference})");
        };
        let [ours, theirs] = [ours, theirs].map(|share| format!("{:.0}%", 100.0 * share));
        let interval = c.deciding.map_or("no interval".to_owned(), |Interval { low, high }| {
            format!("{level} interval {:+.1} to {:+.1} points", 100.0 * low, 100.0 * high)
        });
        let word = match c.change {
            Change::Better => "more",
            Change::Worse => "fewer",
            _ if is_level => "about as many",
            _ => return format!("{verb} {ours} of {things} against {theirs} ({interval})"),
        };
        format!("{verb} {word} {things} ({ours} against {theirs}; {interval})")
    }
}

/// A share as a percentage with at most two decimals.
pub(crate) fn percent(share: f64) -> String {
    format!("{}%", (share * 1e4).round() / 100.0)
}

/// Money to two decimals, or to two significant digits if it is less than 0.1.
fn money(amount: f64) -> String {
    let decimals = (1.0 - amount.log10().floor()).clamp(2.0, 8.0) as usize;
    format!("{amount:.decimals$}")
}

/// From this ratio on, a multiple is easier to read than a percentage.
const MULTIPLE: f64 = 3.0;

/// Such as "costs 21% less a task (14% to 27%)".
fn spending(measure: Measure, ratio: &Ratio) -> String {
    let (verb, less, noun, same) = match measure {
        Measure::Cost => ("costs", "less", "a task", "as much a task"),
        Measure::Tokens => ("uses", "fewer", "tokens", "as many tokens"),
        Measure::Seconds => ("takes", "less", "time", "as long"),
    };
    let size = |ratio: f64| format!("{:.0}%", 100.0 * (ratio - 1.0).abs());
    let range = match ratio.shown_interval() {
        None => "too uncertain to rely on".to_owned(),
        Some(Interval { low, high }) if high >= MULTIPLE => {
            format!("{low:.1} to {high:.1} times")
        }
        Some(Interval { low, high }) if high < 1.0 => format!("{} to {}", size(high), size(low)),
        Some(Interval { low, high }) if low > 1.0 => format!("{} to {}", size(low), size(high)),
        Some(Interval { low, high }) => format!("{} {less} to {} more", size(low), size(high)),
    };
    let amount = match ratio.estimate {
        ratio if (ratio - 1.0).abs() < 0.005 => format!("about {same}"),
        ratio if ratio >= MULTIPLE => format!("{ratio:.1} times {same}"),
        ratio if ratio < 1.0 => format!("{} {less} {noun}", size(ratio)),
        ratio => format!("{} more {noun}", size(ratio)),
    };
    format!("{verb} {amount} ({range})")
}

fn figures(verdict: &Verdict, c: &Comparison, wording: &Wording) -> String {
    let is_saving = verdict.advice == Advice::Adopt && c.change != Change::Better;
    let (parties, score) = (wording.parties(c), wording.score(c, verdict.level(), is_saving));
    let measure = verdict.measure();
    match c.ratios.of(measure).filter(|ratio| ratio.unmeasured == 0).map(|r| spending(measure, r)) {
        Some(spending) if is_saving => format!("{parties} {spending} and {score}"),
        Some(spending)
            if verdict.advice != Advice::Harmful
                && (verdict.advice == Advice::Adopt || verdict.rule.kind.weighs_saving()) =>
        {
            format!("{parties} {score} and {spending}")
        }
        _ => format!("{parties} {score}"),
    }
}

pub(crate) fn of(verdict: &Verdict, ruling: &Ruling, wording: &Wording) -> String {
    let opening = match (&ruling.opening, verdict.deciding()) {
        (Opening::Figures(remark), Some(c)) if remark.is_empty() => figures(verdict, c, wording),
        (Opening::Figures(remark), Some(c)) => {
            format!("{}, {remark}", figures(verdict, c, wording))
        }
        (Opening::Figures(_), None) => ruling.reason.clone(),
        (Opening::Words(words), _) => words.clone(),
    };
    let settling = verdict.tasks_needed.map(|tasks| {
        let cost =
            verdict.cost_needed.map(|cost| format!(", at a further cost of about {}", money(cost)));
        format!("about {} in all would settle it{}", count(tasks, "task"), cost.unwrap_or_default())
    });
    let thing = verdict.candidate.as_deref().map_or("it".to_owned(), |arm| wording.label(arm));
    let step = match (ruling.step.clone(), settling, verdict.advice) {
        (Some(step), Some(settling), _) => format!("{step}, and {settling}"),
        (Some(step), None, _) | (None, Some(step), _) => step,
        (None, None, Advice::Adopt) => format!("adopt {thing}"),
        (None, None, Advice::NotWorthIt) => format!("do without {thing}"),
        (None, None, Advice::Harmful) => format!("drop or rework {thing}"),
        (None, None, _) if verdict.sequential.as_ref().is_some_and(|look| !look.settled) => {
            "run more of the plan".to_owned()
        }
        (None, None, _) => "add tasks on which the arms can differ".to_owned(),
    };
    format!("{opening}; {step}.")
}
