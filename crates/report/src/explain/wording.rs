//! The figures with which a verdict's sentence opens.

use ctxlab_stats::{Advice, ByArm, Change, Comparison, Gate, Interval, Measure, Ratio, Verdict};

use crate::format::percent;

/// The words in which a verdict's sentence names things. Without them it names arms and scores.
///
/// ```
/// let wording = ctxlab_report::Wording::default()
///     .subject("Claude Code")
///     .arm("notes", "AGENTS.md")
///     .arm("without", "")
///     .success("fixes", "bugs");
/// // With AGENTS.md, Claude Code costs 21% less a task (…) and fixes about as many bugs (…)
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wording {
    subject: Option<String>,
    arms: ByArm<String>,
    success: Option<[String; 2]>,
    pub(super) supply: Supply,
}

/// Whether a study could have more tasks. A figure is how many tasks to ask for, for each one that
/// enters the decision.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Supply {
    /// Nothing is known of where the tasks came from.
    #[default]
    Unknown,
    /// The study stopped at its limit on tasks.
    More(f64),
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

    /// Says that a score from 0 to 1 is the share of `things` for which the subject does `verb`,
    /// such as "fixes" and "bugs". Scores are then given in percent.
    #[must_use]
    pub fn success(self, verb: impl Into<String>, things: impl Into<String>) -> Self {
        Self { success: Some([verb.into(), things.into()]), ..self }
    }

    /// Says whether there are more tasks, so that the next step is one that can be taken.
    #[must_use]
    pub fn supply(self, supply: Supply) -> Self {
        Self { supply, ..self }
    }

    /// A difference in score, in points if scores are shares.
    pub(super) fn amount(&self, diff: f64) -> String {
        if self.success.is_some() {
            format!("{:+.0} points", 100.0 * diff)
        } else {
            format!("{diff:+.3}")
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
    fn score(&self, verdict: &Verdict, c: &Comparison, is_level: bool) -> String {
        let theirs = c.baseline_mean;
        let (ours, level) = (theirs + c.diff, percent(verdict.level()));
        let Some([verb, things]) = &self.success else {
            let difference = difference(verdict, c.diff, c.deciding);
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

    /// The figures that the advice turns on, if there are any.
    pub(super) fn figures(&self, verdict: &Verdict) -> Option<String> {
        if let Some(gate) = &verdict.gate {
            return router(verdict, gate);
        }
        let (c, measure) = (verdict.deciding()?, verdict.deciding_measure());
        let is_saving = verdict.advice == Advice::Adopt && c.change != Change::Better;
        let (parties, score) = (self.parties(c), self.score(verdict, c, is_saving));
        let matters = match verdict.advice {
            Advice::Adopt => true,
            Advice::Harmful => false,
            _ => verdict.rule.kind.weighs_saving() || verdict.is_stopped_by_tokens(),
        };
        Some(match c.ratios.of(measure).filter(|ratio| matters && ratio.unmeasured == 0) {
            Some(ratio) if is_saving => {
                format!("{parties} {} and {score}", spending(measure, ratio))
            }
            Some(ratio) => format!("{parties} {score} and {}", spending(measure, ratio)),
            None => format!("{parties} {score}"),
        })
    }
}

/// A difference in score, with the interval that decides.
pub(super) fn difference(verdict: &Verdict, diff: f64, interval: Option<Interval>) -> String {
    let interval = interval.map(|Interval { low, high }| {
        format!(", {} interval {low:+.3} to {high:+.3}", percent(verdict.level()))
    });
    format!("{diff:+.3}{}", interval.unwrap_or_default())
}

fn router(verdict: &Verdict, gate: &Gate) -> Option<String> {
    let default = verdict.baseline.as_ref()?;
    let held_out = gate.held_out.get(default).map(|&gain| {
        let gain = difference(verdict, gain, gate.held_out_interval.get(default).copied());
        format!(" (on held-out replicates {gain})")
    });
    let matters = verdict.advice == Advice::Adopt || verdict.is_stopped_by_tokens();
    let tokens = gate.tokens.as_ref().filter(|_| matters);
    let tokens = tokens.map(|ratio| format!(" and {}", spending(Measure::Tokens, ratio)));
    let [held_out, tokens] = [held_out, tokens].map(Option::unwrap_or_default);
    Some(format!(
        "The oracle leads `{default}` by {:.3}{held_out}{tokens}",
        gate.lead.get(default)?
    ))
}

/// From this ratio on, a multiple is easier to read than a percentage.
const MULTIPLE: f64 = 3.0;

/// Such as "costs 21% less a task (14% to 27%)".
fn spending(measure: Measure, ratio: &Ratio) -> String {
    let (verb, less, noun, same) = match measure {
        Measure::Cost => ("costs", "less", "a task", "as much a task"),
        Measure::Seconds => ("takes", "less", "time", "as long"),
        _ => ("uses", "fewer", "tokens", "as many tokens"),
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
