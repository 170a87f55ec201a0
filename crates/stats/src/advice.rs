//! The one word that a verdict leads with, and the ways to overrule it.

use serde::{Deserialize, Serialize};

use crate::notes::{NO_ROOM, SAME_SCORE};
use crate::sentence::percent;
use crate::{Change, Decision, Interval, Outcome, Verdict};

/// What to do about a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Advice {
    /// It passed the rule. Nothing else is funded.
    Adopt,
    /// What the rule asks for is ruled out, and no harm is shown.
    NotWorthIt,
    /// It is shown to score lower.
    Harmful,
    /// There is too little evidence.
    Undecided,
    /// The experiment cannot answer its question.
    Invalid,
}

impl Advice {
    /// Whether a check that asks only for no harm passes: the experiment is valid, and shows none.
    pub fn is_not_harmful(self) -> bool {
        !matches!(self, Self::Harmful | Self::Invalid)
    }

    pub(crate) fn decision(self) -> Decision {
        if self == Self::Adopt { Decision::Fund } else { Decision::Stop }
    }
}

impl Verdict {
    /// The advice in capitals, then its sentence.
    pub fn headline(&self) -> String {
        format!("{}: {}", self.advice.to_string().to_uppercase(), self.sentence)
    }

    /// Whether a check that asks only for no harm passes: the experiment is valid, and no candidate
    /// is shown to be harmful.
    pub fn is_not_harmful(&self) -> bool {
        self.advice.is_not_harmful() && self.harmful.is_empty()
    }

    /// A sentence on each [harmful](Self::harmful) candidate that the verdict's own sentence is not
    /// about.
    pub fn other_harms(&self) -> Vec<String> {
        let others = self.harmful.iter().filter(|&arm| Some(arm) != self.candidate.as_ref());
        let sentence = |arm: &String| {
            let losses =
                self.comparisons.iter().filter(|c| &c.arm == arm && c.change == Change::Worse);
            let c = losses.min_by(|a, b| a.diff.total_cmp(&b.diff))?;
            let (Interval { low, high }, level) = (c.deciding?, percent(self.level()));
            Some(format!(
                "`{arm}` is harmful: it scores lower than `{}` ({:+.3}, {level} interval {low:+.3} \
                 to {high:+.3}); drop or rework it.",
                c.baseline, c.diff
            ))
        };
        others.filter_map(sentence).collect()
    }

    /// Keeps the figures, but says that the experiment cannot answer its question. The sentence
    /// becomes `cause; remedy.`
    pub fn invalidate(&mut self, cause: &str, remedy: &str) {
        let [cause, remedy] = [cause, remedy].map(|part| part.trim().trim_end_matches('.'));
        self.overrule(Advice::Invalid, format!("{cause}; {remedy}."));
    }

    /// Keeps the figures, but draws no conclusion from them yet. `sentence` says why, and what to
    /// do next.
    pub fn withhold(&mut self, sentence: &str) {
        self.overrule(Advice::Undecided, sentence.to_owned());
    }

    fn overrule(&mut self, advice: Advice, sentence: String) {
        (self.advice, self.outcome, self.decision) =
            (advice, Outcome::Inconclusive, Decision::Stop);
        (self.tasks_needed, self.cost_needed) = (None, None);
        self.harmful.clear();
        self.parts.iter_mut().for_each(|part| part.advice = advice);
        self.reason.clone_from(&sentence);
        self.sentence = sentence;
    }
}

/// Gives a version 1 verdict the advice that follows from its figures. Its decision stands.
pub(crate) fn derive(verdict: &mut Verdict) {
    let Verdict { failures, candidate, reason, .. } = &*verdict;
    let mut own = verdict.comparisons.iter().filter(|c| Some(&c.arm) == candidate.as_ref());
    let note = |words: &str| verdict.notes.iter().find(|note| note.contains(words));
    let unanswerable = note(&format!("is 0, {SAME_SCORE}")).or_else(|| note(NO_ROOM));
    let is_broken = failures.failed == failures.runs || reason.ends_with("%; rerun them.");
    let (advice, sentence) = match (verdict.outcome, unanswerable) {
        _ if verdict.decision == Decision::Fund => (Advice::Adopt, reason),
        _ if is_broken => (Advice::Invalid, reason),
        (Outcome::Fail, _) if own.any(|c| c.word() == Change::Worse) => (Advice::Harmful, reason),
        (_, Some(note)) => (Advice::Invalid, note),
        (Outcome::Fail, None) => (Advice::NotWorthIt, reason),
        (_, None) => (Advice::Undecided, reason),
    };
    (verdict.advice, verdict.sentence) = (advice, sentence.clone());
}
