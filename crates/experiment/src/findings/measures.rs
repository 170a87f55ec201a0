//! What each arm's grades say beyond the score: what it claimed, and how it got there.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_grader::{Grade, TrajectorySummary};
use ctxlab_report::TextTable;
use ctxlab_stats::ByArm;
use serde::{Deserialize, Serialize};

use crate::evidence::{Evidence, figure, some};
use crate::ledger::Ledger;

/// Means over an arm's answers. The first three are over the tasks that have gold files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claims {
    hit: Option<f64>,
    precision: Option<f64>,
    recall: Option<f64>,
    unsupported: Option<f64>,
    nonexistent: Option<f64>,
    missed: Option<f64>,
    over_cap: Option<f64>,
}

impl Claims {
    fn of(grades: &[&Grade]) -> Self {
        let mean = |value: fn(&Grade) -> Option<f64>| {
            let values: Vec<f64> = grades.iter().filter_map(|grade| value(grade)).collect();
            (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
        };
        Self {
            hit: mean(|grade| Some(f64::from(grade.files.as_ref()?.hit))),
            precision: mean(|grade| Some(grade.files.as_ref()?.precision)),
            recall: mean(|grade| Some(grade.files.as_ref()?.recall)),
            unsupported: mean(|grade| Some(grade.unsupported.len() as f64)),
            nonexistent: mean(|grade| Some(grade.nonexistent.len() as f64)),
            missed: mean(|grade| Some(grade.missed.len() as f64)),
            over_cap: mean(|grade| Some(f64::from(grade.over_cap > 0))),
        }
    }

    fn cells(&self) -> [String; 7] {
        let Self { hit, precision, recall, unsupported, nonexistent, missed, over_cap } = *self;
        [hit, precision, recall, unsupported, nonexistent, missed, over_cap].map(|v| figure(v, 2))
    }
}

fn path_cells(path: &TrajectorySummary) -> [String; 7] {
    let never = |value: Option<f64>, decimals| match value {
        None if path.never_reached > 0 => "never".to_owned(),
        _ => figure(value, decimals),
    };
    [
        format!("{} of {}", path.never_reached, path.never_reached + path.reached),
        never(path.calls_to_gold, 1),
        never(path.tokens_to_gold, 0),
        figure(path.recall, 2),
        figure(path.wrong_reads, 2),
        figure(path.score_per_1k_tokens, 3),
        figure(path.score_per_call, 3),
    ]
}

pub(super) fn add(
    ledger: &Ledger,
    evidence: &mut Evidence,
) -> (ByArm<Claims>, ByArm<TrajectorySummary>) {
    let (mut claims, mut paths) = (BTreeMap::new(), BTreeMap::new());
    let header = "Arm|Hit|Precision|Recall|Unsupported|Invented paths|Missed|Over the cap";
    let mut claim_table = TextTable::new("What the answers claimed", header.split('|')).note(
        "Means per answer, controls aside. Hit, precision and recall are of the files named. \
         Unsupported claims and missed evidence are counted apart from the score.",
    );
    let header = "Arm|Never reached|Calls to gold|Tokens to gold|Gold read|\
                  Wrong reads|Score per 1,000 tokens|Score per call";
    let mut path_table = TextTable::new("How the runs got there", header.split('|'));
    for arm in ledger.plan.spec().arm_names() {
        let cells = ledger.cells.iter().filter(|cell| cell.arm == arm && !cell.task.is_control());
        let runs: Vec<_> = cells.filter_map(|c| Some((c.graded.as_ref()?, c.tokens))).collect();
        let claimed = Claims::of(&runs.iter().map(|((grade, _), _)| grade).collect::<Vec<_>>());
        let path = TrajectorySummary::of(
            runs.iter().map(|&((grade, path), tokens)| (path, grade.score, tokens)),
        );
        claim_table.push([arm.to_owned()].into_iter().chain(claimed.cells()));
        path_table.push([arm.to_owned()].into_iter().chain(path_cells(&path)));
        claims.insert(arm.to_owned(), claimed);
        paths.insert(arm.to_owned(), path);
    }
    evidence.show(claim_table);
    let graded = || ledger.cells.iter().filter_map(|cell| Some((cell, cell.graded.as_ref()?)));
    let is_unknown = ledger.plan.models.values().all(|model| !model.capabilities().uses_job_tools)
        && graded().all(|(_, (_, path))| path.calls == 0);
    if is_unknown {
        let limit = "The agent reported no tool calls, so how it got to its answers is unknown.";
        evidence.limits.push(limit.into());
    } else {
        let note = "A run reaches gold when it reads a file that the answer needs or, in a repair \
                    task, edits one. Calls and tokens to gold are means over the runs that reached \
                    it. A wrong read opens a file that the task marks as misleading, or lists a \
                    folder that holds no gold. The last two columns divide the total score of the \
                    scored runs, controls aside, by their total tokens or tool calls.";
        evidence.show(path_table.note(note));
    }
    let unearned: BTreeSet<&str> = graded()
        .filter(|(cell, (grade, _))| {
            !cell.edited && grade.test.as_ref().is_some_and(|test| test.passed)
        })
        .map(|(cell, _)| cell.task.id.as_str())
        .collect();
    evidence.limits.extend((!unearned.is_empty()).then(|| {
        let tasks = some(unearned.iter().map(|id| format!("`{id}`")), ", ");
        format!(
            "Some tests pass with no edit at all, so doing nothing scores on their tasks: {tasks}."
        )
    }));
    (claims, paths)
}
