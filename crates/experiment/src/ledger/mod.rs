//! The standing runs, joined to their grades. A cell is one task, arm and replicate, and its
//! standing run is the last one that the log has for it.

mod checks;
mod line;
mod prices;
mod reused;
mod tally;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use ctxlab_grader::{Grade, Repair, Submission, Trajectory};
use ctxlab_runner::{Attempt, Run, RunLog, Usage};
use ctxlab_stats::{Row, Table};
use ctxlab_tasks::Task;
use ctxlab_words::Setting;

use self::checks::Checked;
pub(crate) use self::line::{Grader, Kind, Line, readable_lines};
pub(crate) use self::prices::PriceList;
use self::reused::Reused;
pub(crate) use self::tally::{Delivered, Endings, Tally, ToolUse, delivery_faults};
use crate::error::{Result, ensure};
use crate::folder::Folder;
use crate::packets::Packets;
use crate::plan::Plan;
use crate::spec::MECHANICAL;

/// The grading under which the results of checks' commands are stored.
pub(crate) const CHECK: &str = "check command";

/// A standing run, without its transcript.
pub(crate) struct Cell<'a> {
    pub(crate) task: &'a Task,
    pub(crate) arm: &'a str,
    pub(crate) replicate: u32,
    /// Where the run log has the rest.
    line: usize,
    /// A hash of the run's key and result and of the task's truth, so that a grade never outlives
    /// what it was a grade of.
    pub(crate) stamp: String,
    /// It is to be graded: it has an answer, or it failed by its own doing.
    pub(crate) is_result: bool,
    /// An earlier attempt failed for an unknown cause, so this may be a second draw.
    retried: bool,
    /// Whether one of its requests was sent again after a failure of unknown cause.
    redrawn: bool,
    /// Whether this run replaced one that was graded and is no longer in the log.
    pub(crate) replaced: bool,
    /// Its arm has a reranker, which gave no reply for this task. It counts as a missing run.
    untreated: bool,
    pub(crate) reused: Option<Reused>,
    pub(crate) edited: bool,
    /// A tool named or showed one of the task's gold files.
    pub(crate) met_gold: bool,
    /// Tokens, cost and seconds cover all its attempts, except earlier ones that an outage ended.
    pub(crate) tokens: u64,
    cost: Option<f64>,
    seconds: Option<f64>,
    /// `tokens` is only a part of the cost: an external agent reported none.
    pub(crate) partial: bool,
    /// ctxlab counted `tokens` itself.
    estimated: bool,
    has_input: bool,
    /// The run's answer, which is present only after [`Ledger::load_answers`].
    pub(crate) answer: Option<String>,
    /// The run's grade under the registered rules.
    pub(crate) graded: Option<(Grade, Trajectory)>,
    /// The result of its task's tests under the registered rules.
    pub(crate) repair: Option<Box<Repair>>,
}

impl<'a> Cell<'a> {
    /// Whether it counts as missing: it lacked its treatment, or another day's clock ended it.
    fn is_set_aside(&self) -> bool {
        self.untreated || self.reused.is_some_and(|it| it.timed_out)
    }

    fn new(task: &'a Task, stamp: String, arm: &'a str, attempt: &Attempt) -> Self {
        let run = &attempt.run;
        let mut shown = (run.steps.iter())
            .flat_map(|step| step.offered.iter().chain(step.opened.iter().map(|file| &file.path)));
        Self {
            task,
            arm,
            replicate: run.replicate,
            line: attempt.line,
            stamp,
            is_result: run.is_result(),
            retried: attempt.after_unknown,
            redrawn: run.redrawn,
            replaced: false,
            untreated: false,
            reused: Reused::of(run),
            edited: !run.edits.is_empty()
                || run.patch.as_ref().is_some_and(|patch| !patch.is_empty()),
            met_gold: shown.any(|path| task.gold_files.contains(path)),
            tokens: attempt.spent.usage.total(),
            cost: None,
            seconds: Some(attempt.spent.seconds),
            partial: attempt.spent.usage.partial,
            estimated: attempt.spent.usage.estimated,
            has_input: attempt.spent.usage.input > 0,
            answer: None,
            graded: None,
            repair: None,
        }
    }

    /// In real use every run would need its own reranking, so each is charged for one.
    fn add_reranking(&mut self, packets: &Packets) {
        let packet = packets.find(&self.task.id, self.arm);
        let Some(spent) = packet.and_then(|packet| packet.rerank.as_ref()) else { return };
        self.untreated = spent.unanswered;
        self.tokens += spent.tokens.total();
        self.seconds = self.seconds.map(|own| own + spent.seconds);
        self.cost = self.cost.zip(spent.cost).map(|(own, more)| own + more);
    }

    /// Whether it lacks its grade under the registered rules. Tests that were broken, or that the
    /// first release ran without restoring them, are run again.
    pub(crate) fn is_ungraded(&self) -> bool {
        self.is_result
            && (self.graded.is_none() || (self.task.test.is_some() && self.repair.is_none()))
    }

    pub(crate) fn submission(&self) -> Option<Submission<'_>> {
        Some(Submission::new(&self.stamp, self.task, self.answer.as_deref()?))
    }
}

/// The [stamp](Cell::stamp) of `run`, as a run of the task that `truth` is the hash of.
fn stamp_of(run: &Run, truth: &blake3::Hash) -> String {
    let result = (&run.key, &run.answer, &run.edits, run.steps.len(), run.usage.total());
    let mut stamp = blake3::Hasher::new_keyed(truth.as_bytes());
    serde_json::to_writer(&mut stamp, &result).expect("texts and numbers are written to a hasher");
    stamp.update(run.patch.as_deref().unwrap_or_default().as_bytes());
    stamp.finalize().to_hex()[..32].to_owned()
}

/// A task, an arm and a replicate.
type CellId = (String, String, u32);

type Runs = Box<dyn Iterator<Item = Result<(usize, Run)>>>;

/// What a judge's verdict is about: the position of a cell and, in a pairwise grading, that of the
/// other cell.
pub(crate) type Subject = (usize, Option<usize>);

/// One grader's pass over the runs.
pub(crate) struct Grading {
    pub(crate) name: String,
    pub(crate) grader: Grader,
    pub(crate) verdicts: BTreeMap<Subject, Option<f64>>,
    /// The optional request fields that its judge went without.
    pub(crate) dropped: BTreeSet<String>,
}

impl Grading {
    /// Whether it has anything to show. The registered grading is shown even if it has not.
    pub(crate) fn is_shown(&self) -> bool {
        self.name == MECHANICAL || self.verdicts.values().any(Option::is_some)
    }

    /// Whether it should have a score for an answer to `task`.
    pub(crate) fn covers(&self, task: &Task) -> bool {
        self.grader.kind == Kind::Mechanical || has_criteria(task)
    }

    /// The score of each of `cells` cells. A pairwise grading gives the share of its pairs won.
    pub(crate) fn scores(&self, cells: usize) -> Vec<Option<f64>> {
        let mut sums = vec![(0.0, 0_u32); cells];
        for (&(cell, other), score) in &self.verdicts {
            let Some(score) = *score else { continue };
            for (at, score) in [(cell, score)].into_iter().chain(other.map(|at| (at, 1.0 - score)))
            {
                sums[at] = (sums[at].0 + score, sums[at].1 + 1);
            }
        }
        sums.into_iter().map(|(sum, count)| (count > 0).then(|| sum / f64::from(count))).collect()
    }
}

/// The standing runs and all their grades, in an order that does not depend on the logs'.
///
/// A command reads the logs into one ledger, and its stages share that.
pub(crate) struct Ledger<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) folder: &'a Folder,
    /// By task, arm and replicate.
    pub(crate) cells: Vec<Cell<'a>>,
    /// The registered mechanical grading, then the others by name.
    pub(crate) gradings: Vec<Grading>,
    pub(crate) tally: Tally,
    pub(crate) checked: Checked,
    /// The stamps of runs that the log itself sets aside, and of runs whose task was amended.
    outdated: HashSet<String>,
}

impl<'a> Ledger<'a> {
    /// The log may also hold runs of arms, tasks and replicates that an amendment dropped. They
    /// get no cell.
    pub(crate) fn read(plan: &'a Plan, folder: &'a Folder) -> Result<Self> {
        let truths = plan.truths().zip(plan.tasks());
        let tasks: HashMap<_, _> = truths.map(|((id, truth), task)| (id, (task, truth))).collect();
        let (arms, replicates) = (plan.spec().arm_names(), 1..=plan.spec().replicates);
        let (mut cells, mut spending, mut tally) = (Vec::new(), Vec::new(), Tally::default());
        let (mut superseded, mut outdated) =
            (HashMap::<CellId, Vec<String>>::new(), HashSet::new());
        let scan = RunLog::scan(folder.runs())?;
        for attempt in scan.attempts()? {
            let attempt = attempt?;
            let run = &attempt.run;
            let arm = arms
                .iter()
                .find(|&&arm| arm == run.arm)
                .filter(|_| replicates.contains(&run.replicate));
            let planned = tasks.get(&*run.task).zip(arm);
            tally.add(plan, run, attempt.stands && planned.is_some());
            let Some((&(task, truth), arm)) = planned else { continue };
            let (id, stamp) =
                ((run.task.clone(), run.arm.clone(), run.replicate), stamp_of(run, &truth));
            let former = plan.former_truths(&task.id).map(|truth| stamp_of(run, &truth));
            if !run.is_result() {
                outdated.extend(superseded.remove(&id).into_iter().flatten());
            }
            if attempt.stands {
                outdated.extend(former);
                cells.push(Cell::new(task, stamp, arm, &attempt));
                spending.push(attempt.spent);
            } else {
                superseded.entry(id).or_default().extend(former.chain([stamp]));
            }
        }
        tally.flaws = scan.flaws().to_vec();
        let prices = PriceList::new(plan, &tally.spending);
        for (cell, spent) in cells.iter_mut().zip(&spending) {
            cell.cost = prices.cost(cell.arm, spent).map(|cost| cost.amount);
        }
        reused::allow_for_days(&mut cells, &spending, plan);
        doubt_counts(&mut cells, plan);
        if plan.spec().arms.iter().any(|arm| arm.rerank.is_some()) {
            let packets = Packets::load_index(folder)?;
            for (arm, spent) in packets.rerankings() {
                let (tokens, cost) =
                    tally.reranking.entry(arm.clone()).or_insert((Usage::default(), Some(0.0)));
                *tokens += spent.tokens;
                *cost = cost.zip(spent.cost).map(|(sum, more)| sum + more);
            }
            for cell in &mut cells {
                cell.add_reranking(&packets);
            }
        }
        cells.sort_unstable_by_key(|cell| (&cell.task.id, cell.arm, cell.replicate));
        cells.shrink_to_fit();
        let (gradings, checked) = Default::default();
        let mut ledger = Self { plan, folder, cells, gradings, tally, checked, outdated };
        ledger.read_grades()?;
        Ok(ledger)
    }

    /// Reads `grades.jsonl`, again if lines have been added.
    pub(crate) fn read_grades(&mut self) -> Result<()> {
        let registered = Grader::mechanical(MECHANICAL, &self.plan.spec().grading)?;
        let empty = |name: &str, grader: &Grader| Grading {
            name: name.to_owned(),
            grader: grader.clone(),
            verdicts: BTreeMap::new(),
            dropped: BTreeSet::new(),
        };
        let mut first = empty(MECHANICAL, &registered);
        let mut others = BTreeMap::new();
        let (stamps, mut graded): (Vec<_>, Vec<_>) = self
            .cells
            .iter_mut()
            .map(|cell| (cell.stamp.as_str(), (&mut cell.graded, &mut cell.repair)))
            .unzip();
        let positions: HashMap<&str, usize> = stamps.into_iter().zip(0..).collect();
        let mut replaced = Vec::new();
        self.tally.judging.clear();
        for line in Line::all(self.folder)? {
            let line = line?;
            if line.grader.kind == Kind::Check {
                self.checked.record(line);
                continue;
            }
            self.tally.judging.extend(line.spent);
            if line.grading == MECHANICAL
                && !positions.contains_key(line.stamp.as_str())
                && !self.outdated.contains(&line.stamp)
            {
                replaced.push(line.cell());
            }
            let position = |stamp: &String| positions.get(stamp.as_str()).copied();
            let against = line.against.as_ref().map_or(Some(None), |s| position(s).map(Some));
            let (Some(at), Some(against)) = (position(&line.stamp), against) else { continue };
            if line.grading != MECHANICAL {
                // A grading's name refers to the last grader that used it. The grader can change,
                // because an amendment can change the mechanical rules, and a judge that gave no
                // scores can be replaced.
                others.retain(|_, other: &mut Grading| {
                    other.grader.name != line.grader.name || other.grader == line.grader
                });
                let entry = others.entry(line.grading.clone());
                let grading = entry.or_insert_with(|| empty(&line.grading, &line.grader));
                grading.verdicts.insert((at, against), line.score);
                grading.dropped.extend(line.dropped);
            } else if line.grader == registered {
                first.verdicts.insert((at, None), line.score);
                (*graded[at].0, *graded[at].1) = (line.grade.zip(line.trajectory), line.repair);
            }
        }
        self.gradings = [first].into_iter().chain(others.into_values()).collect();
        self.doubt_replaced(replaced);
        self.doubt_redrawn();
        Ok(())
    }

    /// Sending a request again gives the model a second chance, as repeating a run does. A flaky
    /// server affects all arms alike, so such runs are doubted only in an arm that has more of them
    /// than chance explains.
    fn doubt_redrawn(&mut self) {
        let mut counts = BTreeMap::<&str, (u32, u32)>::new();
        for cell in &self.cells {
            let (redrawn, runs) = counts.entry(cell.arm).or_default();
            (*redrawn, *runs) = (*redrawn + u32::from(cell.redrawn), *runs + 1);
        }
        for cell in self.cells.iter_mut().filter(|cell| cell.redrawn) {
            cell.retried |= counts.values().any(|&other| is_lopsided(counts[cell.arm], other));
        }
    }

    /// A grade whose run no longer stands, for no reason that the log or an amendment gives, is of a
    /// run that was deleted, damaged or edited. The run that replaced it had a second chance, and is
    /// doubted.
    fn doubt_replaced(&mut self, replaced: Vec<CellId>) {
        if self.plan.amendments.iter().any(|amendment| amendment.truths.is_none()) {
            // Such an amendment may have edited any task.
            return;
        }
        for (task, arm, replicate) in replaced {
            let key = (&task, &*arm, replicate);
            if let Ok(at) = self
                .cells
                .binary_search_by_key(&key, |cell| (&cell.task.id, cell.arm, cell.replicate))
            {
                (self.cells[at].retried, self.cells[at].replaced) = (true, true);
            }
        }
    }

    /// Streams the runs of the cells that `wanted` picks, each with its position, in the log's order.
    pub(crate) fn runs(&self, wanted: impl Fn(usize, &Cell) -> bool) -> Result<Runs> {
        self.stream(wanted, RunLog::read_at)
    }

    /// The same without their transcripts.
    pub(crate) fn outlines(&self, wanted: impl Fn(usize, &Cell) -> bool) -> Result<Runs> {
        self.stream(wanted, RunLog::skim_at)
    }

    fn stream<I: Iterator<Item = Result<(usize, Run), ctxlab_runner::Error>> + 'static>(
        &self,
        wanted: impl Fn(usize, &Cell) -> bool,
        read: fn(&Path, Vec<usize>) -> Result<I, ctxlab_runner::Error>,
    ) -> Result<Runs> {
        let picked = self.cells.iter().enumerate().filter(|&(at, cell)| wanted(at, cell));
        let positions: HashMap<usize, usize> = picked.map(|(at, cell)| (cell.line, at)).collect();
        let runs = read(&self.folder.runs(), positions.keys().copied().collect())?;
        Ok(Box::new(runs.map(move |run| Ok(run.map(|(line, run)| (positions[&line], run))?))))
    }

    /// Holds the answers of the cells that `wanted` picks by position, and no others.
    pub(crate) fn load_answers(&mut self, wanted: impl Fn(usize, &Cell) -> bool) -> Result<()> {
        self.cells.iter_mut().for_each(|cell| cell.answer = None);
        for run in self.outlines(|at, cell| cell.is_result && wanted(at, cell))? {
            let (at, run) = run?;
            self.cells[at].answer = Some(run.answer);
        }
        Ok(())
    }

    /// What the judges that grade by rubric last replied, by grading and position.
    pub(crate) fn replies(&self) -> Result<HashMap<(String, usize), String>> {
        let mut replies = HashMap::new();
        if self.gradings.iter().all(|grading| grading.grader.kind != Kind::Rubric) {
            return Ok(replies);
        }
        let positions: HashMap<_, _> = self.cells.iter().map(|cell| &cell.stamp).zip(0..).collect();
        for line in Line::all(self.folder)? {
            let Line { grading, grader, stamp, judgement, .. } = line?;
            let reply = judgement.and_then(|judgement| judgement.reason());
            if let (Kind::Rubric, Some(&at), Some(reply)) =
                (grader.kind, positions.get(&stamp), reply)
            {
                replies.insert((grading, at), reply);
            }
        }
        Ok(replies)
    }

    /// Refuses a name under which another grader's scores are stored.
    pub(crate) fn check_name(&self, grader: &Grader) -> Result<()> {
        let mut namesakes = self.gradings.iter().filter(|g| g.grader.name == grader.name);
        ensure!(
            namesakes.all(|grading| grading.grader == *grader || !grading.is_shown()),
            format!(
                "the grading `{}` exists, and came from another grader, model or settings",
                grader.name
            ),
            "give this grading or its judge another name",
            Setting::GradingName
        );
        Ok(())
    }

    /// Whether no judge and no sheet has graded anything.
    pub(crate) fn is_only_mechanical(&self) -> bool {
        self.gradings.iter().all(|grading| grading.grader.kind == Kind::Mechanical)
    }

    /// The scores of each grading that has any, the registered mechanical one first.
    pub(crate) fn tables(&self) -> Result<Vec<(String, Table)>> {
        let shown = self.gradings.iter().filter(|grading| grading.is_shown());
        shown.map(|grading| Ok((grading.name.clone(), self.table(grading)?))).collect()
    }

    /// A failed or ungraded run has no score. A judge's table leaves out tasks it cannot grade.
    pub(crate) fn table(&self, grading: &Grading) -> Result<Table> {
        let mut table = Table::builder().scale(0.0, 1.0);
        for (cell, score) in self.cells.iter().zip(grading.scores(self.cells.len())) {
            if score.is_some() || grading.covers(cell.task) {
                // A run that failed before it spent anything would lower its arm's means.
                let has_started = cell.is_result || cell.tokens > 0;
                let is_counted = has_started && !cell.partial;
                let score = score.filter(|_| !cell.is_set_aside());
                let row = Row::new(&cell.task.id, cell.arm, cell.replicate, score)
                    .tokens(is_counted.then_some(cell.tokens as f64))
                    .cost(cell.cost.filter(|_| is_counted))
                    .billed(cell.reused.and_then(|it| it.billed).filter(|_| is_counted))
                    // The searcher's time says nothing, and would make its verdict differ from run to run.
                    .seconds(cell.seconds.filter(|_| {
                        has_started && !self.plan.model(cell.arm).capabilities().is_searcher
                    }))
                    .retried(cell.retried)
                    .repo(cell.task.repo.as_deref().unwrap_or(""))
                    .class(cell.task.class.as_deref().unwrap_or(""))
                    .pooled(!cell.task.is_control());
                table.push(row)?;
            }
        }
        Ok(table.build()?)
    }
}

/// Detects that a server or an agent counted prompt tokens for only some runs, which would make the
/// other runs look cheap.
fn doubt_counts(cells: &mut [Cell], plan: &Plan) {
    let is_counted = |cell: &Cell| {
        cell.has_input && (!cell.estimated || plan.model(cell.arm).capabilities().is_managed)
    };
    let counted: HashSet<&str> = cells
        .iter()
        .filter(|cell| is_counted(cell))
        .map(|cell| &*plan.model(cell.arm).name)
        .collect();
    for cell in cells
        .iter_mut()
        .filter(|cell| cell.is_result && counted.contains(&*plan.model(cell.arm).name))
    {
        cell.partial |= !is_counted(cell);
    }
}

/// Whether an answer's text can be graded: a task with only a test has nothing to read for.
pub(crate) fn has_criteria(task: &Task) -> bool {
    !Submission::new("", task, "").criteria().is_empty()
}

/// Whether the first arm has more of the two arms' events than its share of their runs, by over 1.7
/// standard deviations of the binomial. Each pair is a count of events and one of runs.
fn is_lopsided((events, runs): (u32, u32), (other_events, other_runs): (u32, u32)) -> bool {
    let share = f64::from(runs) / f64::from(runs + other_runs);
    let expected = f64::from(events + other_events) * share;
    f64::from(events) > expected + 1.7 * (expected * (1.0 - share)).sqrt()
}

#[cfg(test)]
mod tests {
    #[test]
    fn second_draws_are_doubted_only_where_one_arm_has_most_of_them() {
        assert!(super::is_lopsided((3, 30), (0, 30)) && super::is_lopsided((20, 30), (8, 30)));
        assert!(!super::is_lopsided((2, 30), (0, 30)) && !super::is_lopsided((9, 30), (9, 30)));
        assert!(!super::is_lopsided((0, 30), (9, 30)) && !super::is_lopsided((9, 90), (3, 30)));
    }
}
