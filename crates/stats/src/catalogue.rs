//! The catalogue of guards, and what one experiment found for each.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What happens when a guard fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GuardAction {
    /// The experiment stops, and gives no verdict.
    Abort,
    /// The run or grade is attempted again, and the faulty one is never scored.
    Fail,
    /// The result stands, with the finding beside it.
    Flag,
    /// The verdict is invalid: the experiment did not test what its plan says.
    Invalidate,
    /// The tasks concerned are left out of the decision.
    LeaveOut,
}

macro_rules! catalogue {
    ($($guard:ident $name:literal $action:ident $catches:literal)*) => {
        /// A mechanical check against one way in which an experiment misleads its author.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Guard {
            $(#[doc = $catches] #[serde(rename = $name)] $guard,)*
        }

        impl Guard {
            /// Every guard, in the order in which reports list them.
            pub const ALL: &'static [Self] = &[$(Self::$guard),*];

            /// The stable name, as in errors and `verdict.json`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$guard => $name,)* }
            }

            /// What happens when it fires.
            pub fn action(self) -> GuardAction {
                match self { $(Self::$guard => GuardAction::$action,)* }
            }

            /// One sentence on the fault that it catches.
            pub fn catches(self) -> &'static str {
                match self { $(Self::$guard => $catches,)* }
            }
        }
    };
}

catalogue! {
    PacketIncomplete "packet-incomplete" Abort "A packet that had to be whole was cut to fit its budget."
    PacketEmpty "packet-empty" Abort "A packet holds no files, or lacks one that the spec expects."
    PinMismatch "pin-mismatch" Abort "An index and the tasks belong to different commits."
    PlanChanged "plan-changed" Abort "The plan was edited after runs had begun, so the rule could be fitted to the results."
    SameTreatment "same-treatment" Abort "Two arms give the model the very same input, and were not declared an A/A pair."
    UnequalDose "unequal-dose" Flag "Arms differ over twofold in packet size, or in tools that nobody declared, so amount could pass for quality."
    CutoffLuck "cutoff-luck" Flag "The place where a packet happened to be cut decides how many gold files it names."
    AnswerInPacket "answer-in-packet" Flag "A packet states a fact that the rubric rewards, so copying is enough."
    AnswerInQuestion "answer-in-question" LeaveOut "A question names its own gold file, so no context is needed."
    NotesStale "notes-stale" LeaveOut "A task's commit lacks paths or scripts that today's notes rely on, so they mislead the agent there."
    CommandsBroken "commands-broken" Abort "The notes' commands cannot work in the agent's sandbox, so the arm that follows them would be punished."
    FutureVisible "future-visible" Abort "The agent could reach the fix that it is asked to find."
    HeldOutReused "held-out-reused" Flag "The held-out split has been evaluated before, and may have shaped later choices."
    PromptTruncated "prompt-truncated" Fail "A prompt exceeds the model's window, so the model would answer from part of it."
    NoFinalAnswer "no-final-answer" Flag "A run ended on a tool call, with no answer to grade."
    CannedOutput "canned-output" Fail "The back end returns stock text, whatever the task."
    ToolBroken "tool-broken" Fail "A tool failed, in a way that could be read as having found nothing."
    FailedRuns "failed-runs" Flag "Runs failed even when rerun, which can favour the arm with the shorter prompts."
    StaleReuse "stale-reuse" Fail "A stored run came from another packet, prompt, model, setting or tool than the plan now has."
    JudgeUnparsed "judge-unparsed" Fail "A judge replied without a verdict that can be read."
    ArmVisible "arm-visible" Flag "The wording of the answers reveals their arm, so a judge is not blind."
    JudgeNoise "judge-noise" Flag "Judges disagree with each other, or with themselves on a second pass."
    HedgePenalty "hedge-penalty" Flag "Between two wrong answers, a judge leans to the one that sounds surer."
    InsideNoise "inside-noise" Flag "A difference is no larger than what repeating the same arm produces."
    OracleLuck "oracle-luck" Flag "Picking the best arm in hindsight gains about as much when the arms' labels are shuffled."
    CommonToken "common-token" Flag "An overlap between question and path rests on words found all over the corpus."
    NotDelivered "not-delivered" Invalidate "An arm's context never reached the model, so the arm did not get its treatment."
    ControlContaminated "control-contaminated" Invalidate "Context reached the model under an arm that was meant to lack it."
    TestsEdited "tests-edited" Flag "An agent changed the tests that grade it, which could pass for a fix."
    TestsBroken "tests-broken" LeaveOut "A task's tests cannot run, so every arm would fail it whatever it did."
    CopiedTask "copied-task" LeaveOut "A task repeats another, so one result would count as several."
    FixInReach "fix-in-reach" LeaveOut "An agent could read the fix in its notes, its checkout or its environment."
}

impl Guard {
    /// The check was made, and found nothing.
    pub fn passed(self, detail: impl Into<String>) -> Finding {
        self.check(false, detail)
    }

    /// The check found its fault.
    pub fn fired(self, detail: impl Into<String>) -> Finding {
        self.check(true, detail)
    }

    /// The check was made; `detail` says what was seen either way.
    pub fn check(self, fired: bool, detail: impl Into<String>) -> Finding {
        let status = if fired { GuardStatus::Fired } else { GuardStatus::Passed };
        Finding { name: self, status, detail: detail.into() }
    }

    /// The check found `problems`, which are sentences, or else passed with the detail `clean`.
    pub fn unless(
        self,
        problems: impl IntoIterator<Item = String>,
        clean: impl Into<String>,
    ) -> Finding {
        let problems = Vec::from_iter(problems);
        if problems.is_empty() { self.passed(clean) } else { self.fired(problems.join(" ")) }
    }

    /// There was nothing to check; `detail` says why.
    pub fn not_applicable(self, detail: impl Into<String>) -> Finding {
        Finding { name: self, status: GuardStatus::NotApplicable, detail: detail.into() }
    }
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How a guard came out, ordered by how much it matters to a reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GuardStatus {
    /// There was nothing to check.
    NotApplicable,
    /// Checked, and clean.
    Passed,
    /// Checked, and the fault is there.
    Fired,
}

impl fmt::Display for GuardStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NotApplicable => "not applicable",
            Self::Passed => "passed",
            Self::Fired => "fired",
        })
    }
}

/// What one guard found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The guard.
    pub name: Guard,
    /// How it came out.
    pub status: GuardStatus,
    /// What was seen, in a sentence; may be empty.
    #[serde(default)]
    pub detail: String,
}

/// Exactly one finding per guard, in catalogue order. A guard that nobody recorded is not
/// applicable: it never passes by default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Finding>")]
pub struct Guards(Vec<Finding>);

impl Guards {
    /// Adds a finding. Fired outranks passed, which outranks not applicable; findings of equal
    /// rank have their details joined.
    pub fn record(&mut self, finding: Finding) {
        let held = &mut self.0[finding.name as usize];
        if finding.status > held.status || (finding.status == held.status && held.detail.is_empty())
        {
            *held = finding;
        } else if finding.status == held.status && finding.detail != held.detail {
            held.detail = format!("{} {}", held.detail, finding.detail);
        }
    }

    /// The finding for one guard.
    pub fn get(&self, guard: Guard) -> &Finding {
        &self.0[guard as usize]
    }

    /// Every finding.
    pub fn all(&self) -> &[Finding] {
        &self.0
    }

    /// The findings that have `status`.
    pub fn with_status(&self, status: GuardStatus) -> impl Iterator<Item = &Finding> {
        self.0.iter().filter(move |finding| finding.status == status)
    }

    /// The fired findings that no verdict can stand beside: those that invalidate, and those that
    /// should have aborted. `plan-changed` is not among them, since in a verdict it records an
    /// amendment that the user asked for.
    pub fn voiding(&self) -> impl Iterator<Item = &Finding> {
        self.with_status(GuardStatus::Fired).filter(|finding| {
            matches!(finding.name.action(), GuardAction::Invalidate | GuardAction::Abort)
                && finding.name != Guard::PlanChanged
        })
    }
}

impl Default for Guards {
    fn default() -> Self {
        Self(Guard::ALL.iter().map(|guard| guard.not_applicable("")).collect())
    }
}

impl From<Vec<Finding>> for Guards {
    fn from(findings: Vec<Finding>) -> Self {
        let mut guards = Self::default();
        for finding in findings {
            guards.record(finding);
        }
        guards
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fired_guard_stays_fired_and_gathers_its_details() {
        let guard = Guard::ToolBroken;
        let guards = Guards::from(vec![
            guard.passed("Probed."),
            guard.fired("`search` failed."),
            guard.passed("Probed again."),
            guard.fired("`search` failed."),
            guard.fired("`read` failed."),
        ]);
        assert_eq!(guards.get(guard), &guard.fired("`search` failed. `read` failed."));
    }

    #[test]
    fn only_some_fired_guards_void_a_verdict() {
        let guards = Guards::from(vec![
            Guard::NotDelivered.fired(""),
            Guard::ControlContaminated.passed(""),
            Guard::FutureVisible.fired(""),
            Guard::PlanChanged.fired(""),
            Guard::UnequalDose.fired(""),
        ]);
        let voiding: Vec<Guard> = guards.voiding().map(|finding| finding.name).collect();
        assert_eq!(voiding, [Guard::FutureVisible, Guard::NotDelivered]);
    }

    #[test]
    fn every_guard_is_stored_whether_recorded_or_not() {
        let guards = Guards::from(vec![Guard::PacketEmpty.passed("Fine.")]);
        let json = serde_json::to_value(&guards).unwrap();
        assert_eq!(json.as_array().unwrap().len(), Guard::ALL.len());
        assert_eq!(json[0]["status"], "not-applicable");
        let second = r#"{"name":"packet-empty","status":"passed","detail":"Fine."}"#;
        assert_eq!(json[1], serde_json::from_str::<serde_json::Value>(second).unwrap());
        assert_eq!(serde_json::from_value::<Guards>(json).unwrap(), guards);
    }
}
