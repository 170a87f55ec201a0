//! The localisation study: who found the file, who invented one, and why the rest was missed.

use std::collections::{BTreeMap, HashMap};

use ctxlab_report::TextTable;
use ctxlab_tasks::Task;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::evidence::{Evidence, figure};
use crate::ledger::Ledger;
use crate::packets::Packets;

/// Past this many arms, each is paired only with the first.
const ALL_PAIRS: usize = 6;

/// The study's figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Localisation {
    tasks: usize,
    arms: Vec<Tally>,
    pairs: Vec<Pair>,
    /// The share of tasks on which the ranker alone has a gold file among so many.
    ranker_hit: BTreeMap<String, Option<f64>>,
}

/// Counts over one arm's answers. The hits and the two kinds of miss add up to the answers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tally {
    arm: String,
    answers: usize,
    hits: usize,
    never_offered: usize,
    offered_and_ignored: usize,
    cited_paths: usize,
    nonexistent_paths: usize,
    /// By task, the hits and the answers among its replicates.
    #[serde(skip)]
    by_task: BTreeMap<String, (usize, usize)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Pair {
    arm: String,
    against: String,
    wins: usize,
    losses: usize,
    ties: usize,
    p: f64,
}

/// Nothing, unless the spec asks for the study.
pub(super) fn add(ledger: &Ledger, evidence: &mut Evidence) -> Result<Option<Localisation>> {
    let plan = ledger.plan;
    if !plan.spec().tasks.localisation {
        return Ok(None);
    }
    let ranks = &plan.sourcing.ranks;
    // As in the headline, neither a control nor a question that names its file counts.
    let counts = |task: &&Task| {
        !(task.gold_files.is_empty() || task.is_control())
            && ctxlab_tasks::answer_in_question(task).is_empty()
    };
    let tasks: HashMap<&str, &Task> =
        plan.run_order().into_iter().filter(counts).map(|task| (&*task.id, task)).collect();
    let packets = Packets::load_index(ledger.folder)?;
    let mut arms: Vec<Tally> = plan
        .spec()
        .arm_names()
        .into_iter()
        .map(|arm| Tally { arm: arm.into(), ..Tally::default() })
        .collect();
    for cell in ledger.cells.iter().filter(|cell| tasks.contains_key(&*cell.task.id)) {
        let packet = packets.find(&cell.task.id, cell.arm);
        let was_offered = cell.met_gold || packet.is_some_and(|packet| packet.gold_named > 0);
        let tally = arms.iter_mut().find(|tally| tally.arm == cell.arm);
        let (Some(tally), Some((grade, _))) = (tally, &cell.graded) else { continue };
        let Some(files) = &grade.files else { continue };
        tally.answers += 1;
        *match (files.hit, was_offered) {
            (true, _) => &mut tally.hits,
            (false, true) => &mut tally.offered_and_ignored,
            (false, false) => &mut tally.never_offered,
        } += 1;
        tally.cited_paths += files.named.len() + grade.ambiguous.len() + grade.over_cap;
        tally.nonexistent_paths += grade.nonexistent.len();
        let (hits, answers) = tally.by_task.entry(cell.task.id.clone()).or_default();
        (*hits, *answers) = (*hits + usize::from(files.hit), *answers + 1);
    }

    let firsts = arms.iter().enumerate().take(if arms.len() > ALL_PAIRS { 1 } else { ALL_PAIRS });
    let pairs: Vec<Pair> = firsts
        .flat_map(|(at, arm)| arms[at + 1..].iter().map(|other| arm.against(other)))
        .collect();
    let within = |top: usize| {
        let found = tasks.keys().filter(|id| ranks.get(**id).is_some_and(|&place| place <= top));
        (!tasks.is_empty()).then(|| found.count() as f64 / tasks.len() as f64)
    };
    let ranker: BTreeMap<usize, Option<f64>> =
        [1, 3, 5, 10].into_iter().map(|top| (top, within(top))).collect();

    evidence.sections.extend([arms_section(&arms, &ranker), pairs_section(&pairs)]);
    let ranker_hit = ranker.into_iter().map(|(top, rate)| (top.to_string(), rate)).collect();
    Ok(Some(Localisation { tasks: tasks.len(), arms, pairs, ranker_hit }))
}

impl Tally {
    fn against(&self, other: &Self) -> Pair {
        let (mut wins, mut losses, mut ties) = (0, 0, 0);
        for (task, (hits, answers)) in &self.by_task {
            let Some((other_hits, other_answers)) = other.by_task.get(task) else { continue };
            *match (hits * other_answers).cmp(&(other_hits * answers)) {
                std::cmp::Ordering::Greater => &mut wins,
                std::cmp::Ordering::Less => &mut losses,
                std::cmp::Ordering::Equal => &mut ties,
            } += 1;
        }
        let p = (2.0 * ctxlab_stats::binomial_tail(wins.max(losses), wins + losses, 0.5)).min(1.0);
        Pair { arm: self.arm.clone(), against: other.arm.clone(), wins, losses, ties, p }
    }
}

fn arms_section(arms: &[Tally], ranker: &BTreeMap<usize, Option<f64>>) -> TextTable {
    let header = [
        "Arm",
        "Hit rate",
        "Hits",
        "Never offered",
        "Offered and ignored",
        "Paths that do not exist",
    ];
    let mut table = TextTable::new("Localisation: hits and misses", header);
    for tally in arms {
        table.push([
            tally.arm.clone(),
            figure((tally.answers > 0).then(|| tally.hits as f64 / tally.answers as f64), 2),
            format!("{} of {}", tally.hits, tally.answers),
            tally.never_offered.to_string(),
            tally.offered_and_ignored.to_string(),
            format!("{} of {}", tally.nonexistent_paths, tally.cited_paths),
        ]);
    }
    for (top, rate) in ranker {
        table.push([
            &format!("the ranker alone, top {top}"),
            &*figure(*rate, 2),
            "-",
            "-",
            "-",
            "-",
        ]);
    }
    table.note(
        "A hit names a gold file. A miss that no packet or tool had offered is the index's; one \
         that was offered and ignored is the model's. A hit with no index and the repository's name \
         hidden is memory or luck.",
    )
}

fn pairs_section(pairs: &[Pair]) -> TextTable {
    let mut table =
        TextTable::new("Localisation: paired by task", ["Pair", "Wins", "Losses", "Ties", "p"]);
    for Pair { arm, against, wins, losses, ties, p } in pairs {
        let p = if *p < 0.001 { "< 0.001".into() } else { format!("{p:.3}") };
        let [wins, losses, ties] = [wins, losses, ties].map(usize::to_string);
        table.push([format!("{arm} against {against}"), wins, losses, ties, p]);
    }
    table.note(
        "An arm wins a task if more of its replicates hit. p is the exact two-sided sign test, not \
         adjusted for the number of pairs.",
    )
}
