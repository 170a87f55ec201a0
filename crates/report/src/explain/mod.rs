//! Puts a verdict into words.

mod findings;
mod lines;
mod notes;
pub(crate) mod rules;
mod sections;
mod sentence;
mod undecided;
mod wording;

use std::borrow::Borrow;
use std::ops::Deref;

use ctxlab_stats::{Advice, Change, Finding, Gradings, Reason, Scope, Verdict};
use serde::{Deserialize, Serialize};

pub use self::lines::{Line, Lines};
pub use self::wording::{Supply, Wording};

/// A [`Verdict`] with its words. It dereferences to the verdict, and its JSON has the keys of both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explained {
    /// What was found and the next step, in one sentence.
    pub sentence: String,
    /// What was found, in a short sentence. The [lines](Self::lines) have its figures.
    pub reason: String,
    /// The next step, with which the sentence ends.
    pub next_step: String,
    /// What the score measures, such as "Bugs fixed".
    #[serde(default)]
    pub score_name: String,
    #[serde(flatten)]
    verdict: Verdict,
    /// The guards `inside-noise`, `oracle-luck` and `failed-runs`.
    pub findings: Vec<Finding>,
    /// Sentences that qualify the result: its [caveats](Self::caveats), then the remarks.
    pub notes: Vec<String>,
}

impl Explained {
    /// Explains `verdict`, naming things as `wording` does.
    pub fn new(verdict: Verdict, wording: &Wording) -> Self {
        let (mut finding, step) = rules::advice(&verdict, wording, sentence::of(&verdict, wording));
        let mut explained = Self {
            sentence: String::new(),
            reason: String::new(),
            next_step: String::new(),
            score_name: wording.score_name(),
            findings: findings::of(&verdict),
            notes: notes::caveats(&verdict).chain(notes::remarks(&verdict)).collect(),
            verdict,
        };
        if explained.rule.scope == Scope::TheseTasks && explained.is_judged() {
            finding = format!("{finding} (this holds for {} only)", explained.these_tasks());
        }
        explained.say(&finding, &step);
        explained
    }

    fn say(&mut self, finding: &str, step: &str) {
        let [finding, step] = [finding, step].map(|part| part.trim().trim_end_matches('.'));
        (self.reason, self.next_step) = (format!("{finding}."), format!("{step}."));
        self.sentence = format!("{finding}; {step}.");
    }

    /// Keeps the figures, but draws no conclusion from them, for a `reason` that only the caller
    /// knows of. The sentence becomes `cause; remedy.`
    pub fn overrule(&mut self, reason: Reason, cause: &str, remedy: &str) {
        self.verdict.overrule(reason);
        self.say(cause, remedy);
    }

    /// The advice in capitals, then what was found.
    pub fn headline(&self) -> String {
        format!("{}: {}", self.advice.to_string().to_uppercase(), self.reason)
    }

    /// A sentence on each harmful candidate that the verdict's own sentence is not about.
    pub fn other_harms(&self) -> Vec<String> {
        let others = self.harmful.iter().filter(|&arm| Some(arm) != self.candidate.as_ref());
        let sentence = |arm: &String| {
            let losses =
                self.comparisons.iter().filter(|c| &c.arm == arm && c.change == Change::Worse);
            let baseline = &losses.min_by(|a, b| a.diff.total_cmp(&b.diff))?.baseline;
            Some(format!(
                "`{arm}` is harmful: it scores lower than `{baseline}`, so drop or rework it."
            ))
        };
        others.filter_map(sentence).collect()
    }

    /// The notes that weaken the advice, and so belong beside it. An invalid experiment has no
    /// advice to weaken.
    pub fn caveats(&self) -> &[String] {
        let weakening = if self.advice == Advice::Invalid { 0 } else { self.verdict.caveats.len() };
        self.notes.get(..weakening).unwrap_or_default()
    }

    /// The other notes.
    pub fn remarks(&self) -> &[String] {
        &self.notes[self.caveats().len()..]
    }
}

/// A sentence that gives the advice under each grading, unless they all agree.
pub fn disagreement(gradings: &Gradings<impl Borrow<Verdict>>) -> Option<String> {
    let each = gradings.gradings.iter();
    let each = each.map(|one| format!("{} under `{}`", one.verdict.borrow().advice, one.name));
    let each = each.collect::<Vec<_>>().join(", ");
    (!gradings.same_advice).then(|| format!("The advice depends on the grading: {each}."))
}

impl Deref for Explained {
    type Target = Verdict;

    fn deref(&self) -> &Verdict {
        &self.verdict
    }
}

impl Borrow<Verdict> for Explained {
    fn borrow(&self) -> &Verdict {
        self
    }
}

impl From<Verdict> for Explained {
    fn from(verdict: Verdict) -> Self {
        Self::new(verdict, &Wording::default())
    }
}

impl From<&Verdict> for Explained {
    fn from(verdict: &Verdict) -> Self {
        verdict.clone().into()
    }
}
