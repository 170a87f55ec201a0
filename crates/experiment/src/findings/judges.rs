//! How far the gradings can be trusted: the four guards on judges, and their agreement.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ctxlab_grader::{HedgingBias, Visibility, same_family};
use ctxlab_report::TextTable;
use ctxlab_stats::{Agreement, Finding, Guard, Table, binomial_tail};
use ctxlab_tasks::Task;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::evidence::{Evidence, figure};
use crate::ledger::{Grading, Kind, Ledger};
use crate::plan::Plan;

/// The chance that a guard which tests for a bias fires without one.
const ALPHA: f64 = 0.05;
/// The least κ of a judge with itself, and with another judge.
const LEAST_OWN_KAPPA: f64 = 0.6;
const LEAST_CROSS_KAPPA: f64 = 0.4;
/// `arm-visible` reads no more than this, so that a huge experiment need not fit in memory.
const TASKS_PER_CLASS: usize = 200;
const REPLICATES: u32 = 3;
/// The class of tasks that have none.
const ALL_TASKS: &str = "all";

fn class(task: &Task) -> &str {
    task.class.as_deref().unwrap_or(ALL_TASKS)
}

/// Loads the answers that the guards read: a sample, and all that a judge or a sheet graded.
fn load_answers(ledger: &mut Ledger) -> Result<()> {
    if ledger.is_only_mechanical() {
        return Ok(());
    }
    let mut counts = BTreeMap::<_, usize>::new();
    let mut order = ledger.plan.run_order();
    order.retain(|task| {
        let count = counts.entry(class(task)).or_default();
        *count += 1;
        *count <= TASKS_PER_CLASS
    });
    let sample: HashSet<&str> = order.iter().map(|task| task.id.as_str()).collect();
    let judged: HashSet<usize> = (ledger.gradings.iter())
        .filter(|grading| grading.grader.kind != Kind::Mechanical)
        .flat_map(|grading| grading.verdicts.keys())
        .flat_map(|&(at, other)| other.into_iter().chain([at]))
        .collect();
    ledger.load_answers(|at, cell| {
        judged.contains(&at) || (cell.replicate <= REPLICATES && sample.contains(&*cell.task.id))
    })
}

/// How far the gradings agree with each other, and with themselves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GradingAudit {
    gradings: Vec<Counts>,
    agreement: Vec<Pair>,
    ranges: Vec<Range>,
}

impl GradingAudit {
    /// Tables of the agreement between gradings, and of each judge's range over its passes.
    pub fn tables(&self) -> impl Iterator<Item = TextTable> + use<> {
        [agreement_table(&self.agreement), range_table(&self.ranges)]
            .into_iter()
            .filter(|table| !table.is_empty())
    }

    /// A sentence for each judge that is of the same family as `answerer`.
    pub fn caveats(&self, answerer: &str) -> Vec<String> {
        let kin = self.gradings.iter().filter(|grading| grading.same_family);
        let mut judges: Vec<_> = kin.filter_map(|grading| grading.model.as_ref()).collect();
        judges.dedup();
        let caveat = |judge| {
            format!(
                "The judge {judge} is of the same family as {answerer}, and may favour its answers."
            )
        };
        judges.into_iter().map(caveat).collect()
    }
}

/// A grading, summed up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Counts {
    name: String,
    kind: Kind,
    model: Option<String>,
    /// Answers, or pairs of them, with and without a verdict.
    graded: usize,
    unparsed: usize,
    same_family: bool,
}

/// A grading with its scores.
struct Summary<'a> {
    counts: Counts,
    grading: &'a Grading,
    table: Table,
}

impl Summary<'_> {
    fn is_model(&self) -> bool {
        self.counts.model.is_some()
    }

    /// The mean over the tasks that enter the decision.
    fn mean(&self, arm: &str) -> Option<f64> {
        let tasks = self.table.tasks().iter().filter(|task| task.pooled);
        let means: Vec<f64> = tasks.filter_map(|task| self.table.mean(&task.id, arm)).collect();
        (!means.is_empty()).then(|| means.iter().sum::<f64>() / means.len() as f64)
    }
}

/// Agreement between two gradings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Pair {
    first: String,
    second: String,
    /// Two passes of one judge.
    own: bool,
    /// Two different models.
    cross: bool,
    #[serde(flatten)]
    agreement: Agreement,
}

/// The lowest and highest mean of one arm over one judge's passes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Range {
    judge: String,
    arm: String,
    passes: usize,
    low: f64,
    high: f64,
}

pub(super) fn add(ledger: &mut Ledger, evidence: &mut Evidence) -> Result<GradingAudit> {
    load_answers(ledger)?;
    let ledger = &*ledger;
    let answerer = &ledger.plan.model_names();
    let mut gradings = Vec::new();
    for grading in &ledger.gradings {
        let (model, graded) =
            (grading.grader.model.as_deref(), grading.verdicts.values().flatten().count());
        let counts = Counts {
            name: grading.name.clone(),
            kind: grading.grader.kind,
            model: model.map(str::to_owned),
            graded,
            unparsed: grading.verdicts.len() - graded,
            same_family: model.is_some_and(|judge| {
                ledger.plan.models.values().any(|own| same_family(judge, &own.name))
            }),
        };
        gradings.push(Summary { counts, grading, table: ledger.table(grading)? });
    }
    let (pairs, ranges) = (pairs(&gradings), ranges(&gradings, ledger.plan));
    evidence.findings.extend([
        unparsed(&gradings),
        noise(&gradings, &pairs, &ranges, ledger.plan.spec().rule.bar),
        hedge_penalty(ledger),
        arm_visible(ledger),
    ]);
    let gradings = gradings.into_iter().map(|summary| summary.counts).collect();
    let audit = GradingAudit { gradings, agreement: pairs, ranges };
    evidence.limits.extend(audit.caveats(answerer));
    let dropped: BTreeSet<_> = (ledger.gradings.iter())
        .flat_map(|grading| grading.dropped.iter().map(|field| (&grading.grader.name, field)))
        .collect();
    evidence.limits.extend(dropped.into_iter().map(|(judge, field)| {
        format!("The server of the judge `{judge}` refused `{field}`, so it graded without it.")
    }));
    evidence.sections.extend(audit.tables());
    Ok(audit)
}

/// A share of pairs won and a share of criteria met are not on one scale, and are not compared.
fn pairs(gradings: &[Summary]) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for (at, first) in gradings.iter().enumerate() {
        for second in &gradings[at + 1..] {
            if (first.counts.kind == Kind::Pairwise) == (second.counts.kind == Kind::Pairwise)
                && let Some(agreement) = Agreement::of_tables(&first.table, &second.table)
            {
                let own = first.grading.grader == second.grading.grader;
                let cross = !own && first.is_model() && second.is_model();
                let [first, second] = [first, second].map(|one| one.counts.name.clone());
                pairs.push(Pair { first, second, own, cross, agreement });
            }
        }
    }
    pairs
}

fn ranges(gradings: &[Summary], plan: &Plan) -> Vec<Range> {
    let mut judges = BTreeMap::<&str, Vec<_>>::new();
    for pass in gradings.iter().filter(|grading| grading.is_model()) {
        judges.entry(&pass.grading.grader.name).or_default().push(pass);
    }
    let mut ranges = Vec::new();
    for (judge, passes) in judges {
        for arm in plan.spec().arm_names() {
            let mut means: Vec<f64> = passes.iter().filter_map(|pass| pass.mean(arm)).collect();
            means.sort_by(f64::total_cmp);
            if let [low, .., high] = means[..] {
                ranges.push(Range {
                    judge: judge.into(),
                    arm: arm.into(),
                    passes: means.len(),
                    low,
                    high,
                });
            }
        }
    }
    ranges
}

fn unparsed(gradings: &[Summary]) -> Finding {
    let judges: Vec<_> = gradings
        .iter()
        .filter(|grading| grading.is_model())
        .map(|grading| &grading.counts)
        .collect();
    if judges.is_empty() {
        return Guard::JudgeUnparsed.not_applicable("No model judged the answers.");
    }
    let problem = |judge: &&Counts| {
        (judge.unparsed > 0).then(|| {
            format!(
                "{} of {} judgements by `{}` had no readable verdict after three tries, and stay \
                 ungraded.",
                judge.unparsed,
                judge.unparsed + judge.graded,
                judge.name
            )
        })
    };
    let verdicts: usize = judges.iter().map(|judge| judge.graded).sum();
    let problems: Vec<_> = judges.iter().filter_map(problem).collect();
    Guard::JudgeUnparsed.unless(problems, format!("All {verdicts} judgements had a verdict."))
}

fn noise(gradings: &[Summary], pairs: &[Pair], ranges: &[Range], bar: f64) -> Finding {
    if !pairs.iter().any(|pair| pair.own || pair.cross) {
        return Guard::JudgeNoise.not_applicable(if gradings.iter().any(Summary::is_model) {
            "No two passes or judges can be compared, so the judge's noise is unmeasured."
        } else {
            "No model judged the answers."
        });
    }
    let mut problems = Vec::new();
    let widest = ranges.iter().max_by(|a, b| (a.high - a.low).total_cmp(&(b.high - b.low)));
    if let Some(Range { judge, arm, low, high, .. }) = widest.filter(|r| r.high - r.low > bar / 2.0)
    {
        problems.push(format!(
            "The same answers of `{arm}` scored from {low:.2} to {high:.2} over the passes of \
             `{judge}`, which is a gap of more than half the bar."
        ));
    }
    let mut clean = vec![widest.map_or("Each judge made one pass.".to_owned(), |range| {
        format!("No arm's mean moved by over {:.2} between passes.", range.high - range.low)
    })];
    for (own, least, whom) in
        [(true, LEAST_OWN_KAPPA, "a judge with itself"), (false, LEAST_CROSS_KAPPA, "two judges")]
    {
        let lowest = (pairs.iter().filter(|pair| if own { pair.own } else { pair.cross }))
            .filter_map(|pair| Some((pair.agreement.kappa_quadratic?, pair)))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((kappa, Pair { first, second, .. })) = lowest {
            let side = if kappa < least { &mut problems } else { &mut clean };
            side.push(format!(
                "The agreement (κ) of {whom} is as low as {kappa:.2}, where {least} is wanted \
                 (`{first}` and `{second}`)."
            ));
        }
    }
    Guard::JudgeNoise.unless(problems, clean.join(" "))
}

/// A one-sided sign test over tasks for each judge or sheet, on the mean of its passes.
fn hedge_penalty(ledger: &Ledger) -> Finding {
    let mut judges = BTreeMap::<&str, Vec<_>>::new();
    for grading in ledger.gradings.iter().filter(|g| g.grader.kind != Kind::Mechanical) {
        let scored = ledger.cells.iter().zip(grading.scores(ledger.cells.len()));
        judges.entry(&grading.grader.name).or_default().extend(scored.filter_map(
            |(cell, score)| {
                Some((
                    &*cell.task.id,
                    cell.answer.as_deref()?,
                    cell.graded.as_ref()?.0.score,
                    score?,
                ))
            },
        ));
    }
    if judges.is_empty() {
        return Guard::HedgePenalty.not_applicable("Only code graded the answers.");
    }
    let alpha = ALPHA / judges.len() as f64;
    let (mut problems, mut most) = (Vec::new(), 0);
    for (judge, answers) in judges {
        let HedgingBias { confident, hedged, even, .. } = HedgingBias::of(answers);
        let p = binomial_tail(confident, confident + hedged, 0.5);
        most = most.max(confident + hedged + even);
        if p <= alpha {
            problems.push(format!(
                "On {confident} tasks `{judge}` preferred the surer of two equally wrong answers, and \
                 on {hedged} the more cautious (p = {p:.3}). The advice rests on no judge."
            ));
        }
    }
    if problems.is_empty() && binomial_tail(most, most, 0.5) > alpha {
        return Guard::HedgePenalty.not_applicable(format!(
            "Too few tasks ({most}) have a hedged and a confident answer that are equally wrong."
        ));
    }
    let clean = format!("No judge favoured confident wrong answers, on up to {most} tasks.");
    Guard::HedgePenalty.unless(problems, clean)
}

fn arm_visible<'a>(ledger: &'a Ledger) -> Finding {
    if ledger.is_only_mechanical() {
        return Guard::ArmVisible
            .not_applicable("Only code graded the answers, and it cannot see the arm.");
    }
    let arms = ledger.plan.spec().arm_names();
    let mut classes = BTreeMap::<&str, Vec<_>>::new();
    for cell in &ledger.cells {
        if let (Some(answer), Some(group)) =
            (&cell.answer, arms.iter().position(|a| *a == cell.arm))
        {
            classes.entry(class(cell.task)).or_default().push((&*cell.task.id, group, &**answer));
        }
    }
    let measure = |classes: &BTreeMap<&'a str, Vec<_>>| {
        let seen = classes.iter().map(|(&class, all)| Some((class, Visibility::of(all.clone())?)));
        let mut seen: Vec<_> = seen.flatten().collect();
        let alpha = ALPHA / seen.len() as f64;
        seen.retain(|(_, seen)| seen.least_p <= alpha);
        seen
    };
    let mut measured = measure(&classes);
    if measured.is_empty() {
        // Classes that are each too small may be enough together.
        measured = measure(&[(ALL_TASKS, classes.into_values().flatten().collect())].into());
    }
    if measured.is_empty() {
        return Guard::ArmVisible.not_applicable("Too few tasks to tell a good guess from luck.");
    }
    let problem = |(class, seen): &(&str, Visibility)| {
        let tells =
            seen.tells.iter().map(|tell| format!("\"{}\" ({})", tell.word, arms[tell.group]));
        let words = tells.collect::<Vec<_>>().join(", ");
        format!(
            "{:.0}% of the answers in class `{class}` give their arm away, against {:.0}% by \
             chance (p = {:.3}), through {}.",
            100.0 * seen.accuracy,
            100.0 * seen.chance,
            seen.p,
            if words.is_empty() { "no one word" } else { &words },
        )
    };
    let visible = measured.iter().filter(|(_, seen)| seen.p <= ALPHA / measured.len() as f64);
    let mut problems: Vec<_> = visible.map(problem).collect();
    if !problems.is_empty() {
        problems
            .push("A judge could tell the arms apart, but the advice rests on no judge.".into());
    }
    let tasks: usize = measured.iter().map(|(_, seen)| seen.tasks).sum();
    let clean = format!("On {tasks} tasks, the arm could not be guessed better than by chance.");
    Guard::ArmVisible.unless(problems, clean)
}

fn agreement_table(pairs: &[Pair]) -> TextTable {
    let header = ["Grading", "With", "Between", "Runs", "κ", "Equal", "Mean difference"];
    let mut table = TextTable::new("Agreement between gradings", header);
    for Pair { first, second, own, cross, agreement } in pairs {
        let between = match (own, cross) {
            (true, _) => "own passes",
            (_, true) => "two judges",
            _ => "",
        };
        let Agreement { runs, exact, mean_absolute_difference, kappa_quadratic, .. } = *agreement;
        let names = [first, second, between, &runs.to_string()].map(String::from);
        let figures = [kappa_quadratic, Some(exact), Some(mean_absolute_difference)];
        table.push(names.into_iter().chain(figures.map(|value| figure(value, 2))));
    }
    table.note(
        "Cohen's κ with quadratic weights; it is undefined where both give one score throughout. \
         A judge's κ with itself is the most that its κ with another can be expected to reach.",
    )
}

fn range_table(ranges: &[Range]) -> TextTable {
    let mut table = TextTable::new("Ranges over passes", ["Judge", "Arm", "Passes", "Mean score"]);
    for Range { judge, arm, passes, low, high } in ranges {
        table.push([judge, arm, &passes.to_string(), &format!("{low:.2} to {high:.2}")]);
    }
    table.note(
        "Each arm's lowest and highest mean over a judge's passes. Quote the range, not one pass.",
    )
}
