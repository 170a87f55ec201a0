//! Which rules of the notes the agent needs, from whether each run followed them.
//!
//! A check can get one of three findings, each by an exact one-sided test: the sign-flip test on
//! the tasks' differences, or the binomial test of a share. The checks divide the error rate equally.
//! Up to two of a check's findings can be false at once, so each gets half of that check's part. A run
//! without a trusted result counts against every finding.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::draws::Draws;
use crate::sequential::FIRST_LOOK;
use crate::significance::{binomial_tail, sign_flip};
use crate::{Advice, ByArm, Design, Look, Reason, Row, Rule, Scope, Verdict, math};

/// A rule is followed anyway above this share of the runs without the notes.
const USUALLY: f64 = 0.7;
/// A rule is ignored below this share of the runs with them.
const SELDOM: f64 = 0.5;
/// A finding with a p-value up to this is within reach, and a sequential plan goes on for it.
const PROMISING: f64 = 0.1;
/// The share of the error rate for work that ends before a sequential plan's first look. So few
/// tasks show a finding only if nearly all agree, so looking at them again adds few errors.
const FEW_TASKS_SHARE: f64 = 0.5;

/// What is shown about a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckFinding {
    /// It is followed more often with the notes.
    Needed,
    /// No gain is shown, and it is followed in over 70% of the runs without them.
    FollowedAnyway,
    /// It is followed in under half of the runs with them.
    Ignored,
    /// None of those is shown.
    Unclear,
}

/// What the caller knows about a check.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckInfo {
    /// Its name.
    pub name: String,
    /// Where the notes state its rule.
    pub source: Option<String>,
    /// Whether it was chosen after the runs were made. It then changes no other check's finding.
    pub added_afterwards: bool,
    /// How many of the tasks' real fixes keep its rule, and to how many the rule applies.
    pub real_fixes: Option<[usize; 2]>,
}

/// One check's results, run by run.
#[derive(Clone, Debug, Default)]
pub struct CheckRuns<'a> {
    /// The check.
    pub info: CheckInfo,
    /// In a study of parts, the part that states its rule.
    pub part: Option<usize>,
    /// A score of 1 for each run that followed the rule, and 0 for each that broke it. A run to which
    /// the rule does not apply has no row.
    pub runs: Vec<Row<'a>>,
}

/// A check with its finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// The check.
    #[serde(flatten)]
    pub info: CheckInfo,
    /// What is shown.
    pub finding: CheckFinding,
    /// The share of each arm's runs that followed the rule, among those to which it applies. In a study
    /// of parts the arms are `with` and `without` the rule's part.
    pub followed: ByArm,
    /// The tasks on which the rule applied to any run.
    pub tasks: usize,
    /// Whether the rule is needed, and it is the candidate that breaks it more often than the default.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost: bool,
}

impl Verdict {
    /// The checks whose rules the agent is shown to need.
    pub fn needed(&self) -> impl Iterator<Item = &CheckInfo> {
        let needed = self.checks.iter().filter(|check| check.finding == CheckFinding::Needed);
        needed.map(|check| &check.info)
    }

    /// Withdraws the findings, unless `reason` is only a stop that they have allowed for.
    pub(crate) fn overrule_checks(&mut self, reason: &Reason) {
        if *reason != Reason::Unfinished || !self.sequential.as_ref().is_some_and(has_few_tasks) {
            for check in &mut self.checks {
                (check.finding, check.lost) = (CheckFinding::Unclear, false);
            }
        }
    }
}

/// The checks of one experiment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Checks<'a> {
    pub(crate) all: &'a [CheckRuns<'a>],
    /// The arms that have notes.
    pub(crate) with_notes: &'a [&'a str],
}

impl Checks<'_> {
    /// Adds the findings to `verdict`, which then advises against no notes that have a needed rule.
    pub(crate) fn judge(self, verdict: &mut Verdict, design: Option<&Design>) {
        let rule = verdict.rule.clone();
        let arms = if design.is_some() { ["with", "without"] } else { self.arms(verdict, &rule) };
        // Of two versions of the notes, either may be the one that has a rule.
        let sides = if arms.iter().all(|arm| self.with_notes.contains(arm)) { 2 } else { 1 };
        let (look, mut drops_notes) = (verdict.sequential.clone(), false);
        let level_among = |checks: usize| {
            // The scores choose which two arms are compared, so every pair takes a part.
            let pairs = rule.candidates.len().max(1) * rule.defaults.len() * sides;
            let rate = rule.error_rate() / (checks * pairs) as f64;
            match &look {
                Some(look) if has_few_tasks(look) => FEW_TASKS_SHARE * rate / 2.0,
                Some(look) if !look.looks.contains(&look.tasks) => 0.0,
                look => rule.rate_at(look.as_ref(), rate) / 2.0,
            }
        };
        let planned = self.all.iter().filter(|check| !check.info.added_afterwards).count();

        for check in self.all {
            let is_added = check.info.added_afterwards;
            let level = level_among(if is_added { self.all.len() } else { planned });
            let runs = check.by_arm(design);
            let followed = shares(&runs);
            let is_reversed = sides == 2 && followed.get(arms[1]) > followed.get(arms[0]);
            let [with, without] = if is_reversed { [arms[1], arms[0]] } else { arms };
            let claims = claims(&rule, &runs, [with, without]);
            let first_at = |level| claims.iter().find(|(_, p)| *p <= level).map(|claim| claim.0);
            if let Some(look) = verdict.sequential.as_mut().filter(|look| look.is_early()) {
                look.settled &= is_added || first_at(PROMISING) == first_at(level);
            }
            let finding = first_at(level).unwrap_or(CheckFinding::Unclear);
            drops_notes |= finding == CheckFinding::Needed
                && match (verdict.advice, &verdict.candidate) {
                    (Advice::NotWorthIt, arm) => arm.as_ref().is_none_or(|arm| arm == with),
                    (Advice::Adopt, Some(arm)) => arm == without,
                    _ => false,
                };
            verdict.checks.push(CheckResult {
                info: check.info.clone(),
                finding,
                followed,
                tasks: scores_by(&runs, |run| run.task).len(),
                lost: finding == CheckFinding::Needed
                    && design.is_none()
                    && rule.candidates.iter().any(|arm| arm == without),
            });
        }

        if drops_notes && verdict.gate.is_none() {
            verdict.advice = Advice::Undecided;
            verdict.reasons.insert(0, Reason::NeededRule);
            (verdict.outcome, verdict.decision) = verdict.advice.for_scripts(&verdict.reasons);
        }
    }

    /// The arm with the notes and the arm without. Where the notes do not tell them apart, they are
    /// the candidate and the default that the advice is about.
    fn arms<'r>(self, verdict: &Verdict, rule: &'r Rule) -> [&'r str; 2] {
        let among = |arms: &'r [String], chosen: &Option<String>| {
            let chosen = arms.iter().find(|&arm| Some(arm) == chosen.as_ref());
            chosen.or(arms.first()).map_or("", String::as_str)
        };
        let candidate = among(&rule.candidates, &verdict.candidate);
        let default = among(&rule.defaults, &verdict.baseline);
        let others = rule.candidates.iter().map(String::as_str);
        let mut all = [candidate, default].into_iter().chain(others);
        match all.find(|arm| self.with_notes.contains(arm)) {
            Some(arm) if arm == default => [default, candidate],
            arm => [arm.unwrap_or(candidate), default],
        }
    }
}

impl<'a> CheckRuns<'a> {
    /// The runs in a fixed order. Under a design, each one's arm says whether it had the rule.
    fn by_arm(&self, design: Option<&Design>) -> Vec<Row<'a>> {
        let mut runs = self.runs.clone();
        for run in &mut runs {
            if let Some(has) = design.and_then(|design| design.present(run.task, run.replicate)) {
                let lacks_it = self.part.is_some_and(|part| has.get(part) == Some(&false));
                run.arm = if lacks_it { "without" } else { "with" };
            }
        }
        runs.sort_by_key(|run| (run.task, run.arm, run.replicate));
        runs
    }
}

fn has_few_tasks(look: &Look) -> bool {
    look.tasks < FIRST_LOOK.min(look.planned)
}

fn scores_by<'a>(runs: &[Row<'a>], key: fn(&Row<'a>) -> &'a str) -> BTreeMap<&'a str, Vec<f64>> {
    let mut scores = BTreeMap::<_, Vec<_>>::new();
    for (run, score) in runs.iter().filter_map(|run| Some((run, run.score?))) {
        scores.entry(key(run)).or_default().push(score);
    }
    scores
}

fn shares(runs: &[Row<'_>]) -> ByArm {
    let arms = scores_by(runs, |run| run.arm).into_iter();
    arms.filter_map(|(arm, scores)| Some((arm.to_owned(), math::mean(scores)?))).collect()
}

/// Each finding with its p-value, in order of precedence.
fn claims(rule: &Rule, runs: &[Row<'_>], [with, without]: [&str; 2]) -> [(CheckFinding, f64); 3] {
    // An arm's share in each unit of the sample, with `fill` for a missing run.
    let sample = |arm: &str, fill: f64| -> BTreeMap<_, f64> {
        let mut units = BTreeMap::<_, Vec<f64>>::new();
        for run in runs.iter().filter(|run| run.arm == arm) {
            let unit = (run.task, (rule.scope == Scope::TheseTasks).then_some(run.replicate));
            units.entry(unit).or_default().push(run.score.filter(|_| !run.retried).unwrap_or(fill));
        }
        units.into_iter().filter_map(|(unit, own)| Some((unit, math::mean(own)?))).collect()
    };
    // No shares from 0 to 1 vary more than those of single runs, which the binomial describes. Between
    // whole numbers its tail is interpolated on a logarithmic scale.
    let over = |share: f64, values: Vec<f64>| {
        let sum = values.iter().sum::<f64>();
        let [below, above] =
            [sum.floor(), sum.ceil()].map(|hits| binomial_tail(hits as usize, values.len(), share));
        below.powf(1.0 - sum.fract()) * above.powf(sum.fract())
    };
    let theirs = sample(without, 1.0);
    let ours = sample(with, 0.0).into_iter();
    let gains: Vec<f64> = ours.filter_map(|(unit, own)| Some(own - theirs.get(&unit)?)).collect();
    let is_gain = gains.iter().sum::<f64>() > math::TIE;
    let gain = if is_gain { sign_flip(&gains, Draws::of(rule)).0 / 2.0 } else { 1.0 };
    let broken = sample(with, 1.0).into_values().map(|share| 1.0 - share).collect();
    // A p-value can round to 0, which must not pass at a look that has no error rate to spend.
    [
        (CheckFinding::Needed, gain),
        (CheckFinding::Ignored, over(1.0 - SELDOM, broken)),
        (CheckFinding::FollowedAnyway, over(USUALLY, sample(without, 0.0).into_values().collect())),
    ]
    .map(|(finding, p)| (finding, p.max(f64::MIN_POSITIVE)))
}
