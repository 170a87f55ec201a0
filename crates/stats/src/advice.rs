//! The one word that a verdict leads with, the reasons for it, and the words that scripts read.

use serde::{Deserialize, Serialize};

/// What to do about a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Advice {
    /// It passed the rule.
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

/// Whether the bar was met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleOutcome {
    /// It was.
    Pass,
    /// It was not.
    Fail,
    /// The data cannot tell.
    Inconclusive,
}

/// Whether the advice is [`Advice::Adopt`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// It is.
    Fund,
    /// It is anything else.
    Stop,
}

impl Advice {
    /// The advice as scripts read it. An oracle's outcome is about its lead in hindsight alone, so
    /// it can pass where no router is adopted.
    pub(crate) fn for_scripts(self, reasons: &[Reason]) -> (RuleOutcome, Decision) {
        match (self, reasons) {
            (Self::Adopt, _) => (RuleOutcome::Pass, Decision::Fund),
            (_, [Reason::Luck | Reason::HeldOutRuledOut]) => (RuleOutcome::Pass, Decision::Stop),
            (Self::NotWorthIt | Self::Harmful, _) => (RuleOutcome::Fail, Decision::Stop),
            (Self::Undecided | Self::Invalid, _) => (RuleOutcome::Inconclusive, Decision::Stop),
        }
    }
}

/// Something that a candidate must show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    /// It scores higher, by the bar.
    Gain,
    /// Its gain takes no more tokens than the cost limit allows.
    TokenLimit,
    /// It loses less than the margin.
    Margin,
    /// It spends less, by the rule's saving.
    Saving,
    /// Its saving holds for each solved task too, and so does not come from giving up.
    SavingPerSolved,
}

/// How a [`Condition`] is not met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shortfall {
    /// The whole interval falls short.
    RuledOut,
    /// The estimate falls short, but not the whole interval.
    EstimateShort,
    /// The estimate is enough, but the interval is not.
    MayBeChance,
    /// The rest of a sequential plan could well take the estimate back under its threshold.
    TooEarly,
}

/// Why a verdict has its advice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// The gain is shown, within the cost limit.
    Better,
    /// The saving is shown, within the margin.
    Cheaper,
    /// A loss in score is shown.
    Worse,
    /// This condition is not met.
    Unmet(Condition, Shortfall),
    /// The gain lies in the registered band.
    InBand,
    /// Identical runs differ by as much.
    InsideNoise,
    /// The tasks are too few for an interval.
    NoInterval,
    /// The scored runs alone would settle it, but the missing ones could change that.
    MissingRuns,
    /// This default has this mean score, which no arm could beat by the bar.
    Ceiling(String, f64),
    /// This default has this mean score, so an arm that solved nothing would be within the margin.
    Floor(String, f64),
    /// So many scored runs lack the measure of a saving. 0 stands for all of an arm's.
    Unmeasured(usize),
    /// The oracle's lead in hindsight may be [luck](crate::Gate::luck).
    Luck,
    /// The oracle leads in hindsight, but held-out replicates rule out a gain of the bar.
    HeldOutRuledOut,
    /// This is the advice that follows from that on each [part](crate::Verdict::parts).
    Parts(Advice),
    /// The other reasons speak against the notes, but the agent [needs](crate::Verdict::needed) a rule of them.
    NeededRule,
    /// There is no arm to set against a default.
    NoCandidate,
    /// The arms have no scored task in common.
    NoSharedTask,
    /// Every task is a control.
    OnlyControls,
    /// No run has a score.
    NoScores,
    /// Failed runs are over the limit: those of this arm, or else of all arms together.
    TooManyFailures(Option<String>),
    /// Every score is the lowest possible.
    AllAtFloor,
    /// A sequential plan has not yet reached enough of its repositories.
    TooFewRepos,
    /// A sequential plan does not look before it has this many tasks.
    NextLook(usize),
    /// The caller knows that some of the plan's runs are still to be made.
    Unfinished,
    /// The caller knows that the experiment did not test what its plan says.
    Invalidated,
}

impl Reason {
    pub(crate) fn advice(&self) -> Advice {
        match self {
            Self::Better | Self::Cheaper => Advice::Adopt,
            Self::Worse => Advice::Harmful,
            Self::Unmet(_, Shortfall::RuledOut) | Self::HeldOutRuledOut => Advice::NotWorthIt,
            Self::Parts(advice) => *advice,
            Self::Unmet(..)
            | Self::InBand
            | Self::InsideNoise
            | Self::NoInterval
            | Self::MissingRuns
            | Self::Luck
            | Self::NeededRule
            | Self::TooFewRepos
            | Self::NextLook(_)
            | Self::Unfinished => Advice::Undecided,
            _ => Advice::Invalid,
        }
    }
}
