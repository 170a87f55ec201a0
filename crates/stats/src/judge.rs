//! Applies a rule to a table: chooses the runs to analyse, and gathers the verdict.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::{CheckRuns, Checks};
use crate::decide::Ruling;
use crate::interval::MIN_CLUSTERS;
use crate::paired::Analysis;
use crate::table::{Cell, Cells, Run};
use crate::{
    Advice, ByArm, Caveat, Comparison, Condition, Design, Error, Failures, Gate, Interval, LeftOut,
    Look, Measure, Part, Reason, Rule, RuleKind, Scope, Table, Verdict, caveat, failures, math,
    oracle, parts,
};

/// Up to so many tasks, with at least so many replicates on average, are also compared as fixed.
const FEW_TASKS: usize = 20;
const MANY_REPLICATES: usize = 5;

impl Rule {
    /// Judges a finished experiment.
    ///
    /// Only a rule that does not fit the table is an error. Too little data gives a verdict
    /// that says what is lacking.
    pub fn judge(&self, table: &Table) -> Result<Verdict, Error> {
        self.judging(table).verdict()
    }

    /// Prepares to judge `table`, with more options than [`judge`](Self::judge) has.
    pub fn judging<'a>(&'a self, table: &'a Table) -> Judging<'a> {
        Judging {
            rule: self,
            table,
            planned: 0,
            stops: &[],
            repos: 0,
            design: None,
            checks: Checks::default(),
        }
    }
}

/// A rule and a table, with the options for reaching a [`Verdict`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Judging<'a> {
    rule: &'a Rule,
    table: &'a Table,
    planned: usize,
    stops: &'a [usize],
    repos: usize,
    design: Option<&'a Design>,
    checks: Checks<'a>,
}

/// The estimates that a rule's question calls for.
#[derive(Default)]
struct Estimates {
    comparisons: Vec<Comparison>,
    gate: Option<Gate>,
    parts: Vec<Part>,
}

impl<'a> Judging<'a> {
    /// Says that the table holds the first tasks of a plan that has `tasks` tasks in `repos`
    /// repositories, controls aside.
    ///
    /// Under the sequential rule, [`Look::settled`] then says whether to stop; it can be true only
    /// at one of the [looks](Rule::looks). Under any other rule this changes nothing.
    pub fn planned(self, tasks: usize, repos: usize) -> Self {
        Self { planned: tasks, repos, ..self }
    }

    /// Gives the task counts, in rising order, at which a sequential plan stopped for a reason that is
    /// not its scores, such as a lack of money. Each is a look, and the first gets most of the error
    /// rate. Give the present count too, if the work has stopped now.
    pub fn stops(self, stops: &'a [usize]) -> Self {
        Self { stops, ..self }
    }

    /// Judges the [parts](Verdict::parts) of one arm's context, whose runs followed `design`. That
    /// arm is the rule's first default. Each part is judged as an arm is under `better-or-cheaper`.
    pub fn parts(self, design: &'a Design) -> Self {
        Self { design: Some(design), ..self }
    }

    /// Also gives each check its [finding](Verdict::checks). The arms `with_notes` have the notes whose rules
    /// are checked. A sequential plan then goes on while a finding is within reach.
    pub fn checks(self, all: &'a [CheckRuns<'a>], with_notes: &'a [&'a str]) -> Self {
        Self { checks: Checks { all, with_notes }, ..self }
    }

    /// Applies the rule.
    pub fn verdict(self) -> Result<Verdict, Error> {
        let table = self.table;
        let (pooled, controls): (Vec<Run>, Vec<Run>) =
            table.runs.iter().partition(|run| table.tasks[run.task].pooled);
        let tasks = table.tasks.iter().filter(|task| task.pooled).count();
        let attempted = table.cells(&pooled);
        let has_costs = table.runs.iter().any(|run| run.cost > Some(0.0));
        let measure = self.rule.measure.unwrap_or(Measure::usual(has_costs));
        let mut rule = self.rule.resolve(table.arms())?;
        rule.measure = rule.kind.weighs_saving().then_some(measure);
        let strays = if self.rule.candidates.is_empty() {
            strays(&mut rule, &attempted)
        } else {
            Vec::new()
        };
        let look = rule.sequential.then(|| rule.look(tasks, self.planned.max(tasks), self.stops));

        let runs = analysed_runs(table, &rule, &pooled);
        let cells = table.cells(&runs);
        let spread = Interval::spanning(runs.iter().filter_map(|run| run.score));
        let constant = spread.filter(|all| all.high - all.low <= math::TIE);
        let part_count = self.design.map_or(0, |design| design.parts.len());
        let analysis = Analysis {
            table,
            rule: &rule,
            measure,
            parts: part_count,
            cells: &cells,
            runs: &runs,
            pooled: &pooled,
            attempted: &attempted,
            rates: rule.rates(look.as_ref(), part_count),
            early: look.as_ref().filter(|look| look.is_early()),
        };
        let failures = failures::count(&analysis);
        let (Estimates { comparisons, gate, parts }, rulings) = self.estimate(&analysis)?;
        let harmful = rulings.iter().filter(|ruling| ruling.advice == Advice::Harmful);
        let harmful = harmful.filter_map(|ruling| ruling.candidate.clone()).collect();
        let Ruling { advice, reasons, candidate, baseline, tasks_needed } =
            rulings.into_iter().next().unwrap_or(Ruling::of(Reason::NoCandidate));
        let obstacle = self.obstacle(&analysis, &failures, look.as_ref(), candidate.as_ref());
        // If every run has the same score, more tasks of this kind would not show a gain either.
        let tasks_needed =
            tasks_needed.filter(|_| constant.is_none() || tasks < 2 || rule.kind.weighs_saving());

        let shared = shared_tasks(table, &rule, &cells);
        let on_shared = |value: fn(&Cell) -> Option<f64>| {
            means(&cells, |cell| value(cell).filter(|_| shared[cell.task]))
        };
        let (outcome, decision) = advice.for_scripts(&reasons);
        let mut verdict = Verdict {
            advice,
            reasons,
            caveats: strays,
            stats_version: Verdict::VERSION,
            outcome,
            decision,
            candidate,
            baseline,
            harmful,
            tasks_needed,
            replicates_needed: None,
            cost_needed: tasks_needed.and_then(|needed| cost_of_more(&pooled, tasks, needed)),
            scale: table.scale,
            repos: pooled_repos(table),
            tasks: shared.iter().filter(|&&shared| shared).count(),
            arm_means: on_shared(|cell| cell.mean),
            arm_tokens: on_shared(|cell| cell.tokens),
            arm_costs: on_shared(|cell| cell.cost),
            arm_seconds: on_shared(|cell| cell.seconds),
            class_means: class_means(table, &cells, &shared),
            control_means: means(&table.cells(&controls), |cell| cell.mean),
            noise: None,
            left_out: left_out(table, &runs, &shared, failures.runs - failures.failed),
            sequential: look.clone(),
            parts,
            checks: Vec::new(),
            comparisons,
            on_these_tasks: on_these_tasks(&analysis),
            gate,
            failures,
            rule: rule.clone(),
        };
        if let Some(reason) = obstacle {
            verdict.overrule(reason);
        }
        let noises = verdict.decisive().filter_map(|comparison| comparison.noise.as_ref());
        verdict.noise = noises.max_by(|a, b| a.band.total_cmp(&b.band)).cloned();
        verdict.replicates_needed = replicates_needed(&analysis, &verdict);
        verdict.tasks_needed.take_if(|_| rule.scope == Scope::TheseTasks);
        if let Some(look) = &mut verdict.sequential {
            look.settled = look.tasks == look.planned
                || !matches!(verdict.advice, Advice::Undecided | Advice::Invalid);
        }
        let constant = constant.map(|all| Caveat::SameScore(all.low));
        verdict.caveats.extend(constant.into_iter().chain(caveat::of(&analysis, &verdict)));
        self.checks.judge(&mut verdict, self.design);
        Ok(verdict)
    }

    /// The estimates, and the rulings on them. The first ruling leads.
    fn estimate(&self, analysis: &Analysis<'_>) -> Result<(Estimates, Vec<Ruling>), Error> {
        if let Some(design) = self.design {
            let (parts, ruling) = parts::analyse(analysis, design)?;
            return Ok((Estimates { parts, ..Estimates::default() }, vec![ruling]));
        }
        let scored = analysis.comparisons();
        let mut comparisons = scored.clone();
        analysis.allow_for_missing(&mut comparisons);
        // A router's options may each be worse than a default, and still be worth choosing from.
        let (gate, rulings) = if analysis.rule.kind == RuleKind::Oracle {
            let gate = oracle::gate(analysis);
            let ruling = analysis.router(gate.as_ref());
            (gate, vec![ruling])
        } else {
            (None, analysis.rulings(&comparisons, &scored))
        };
        Ok((Estimates { comparisons, gate, parts: Vec::new() }, rulings))
    }

    /// Why no conclusion can be drawn, whatever the differences are.
    fn obstacle(
        &self,
        analysis: &Analysis<'_>,
        failures: &Failures,
        look: Option<&Look>,
        candidate: Option<&String>,
    ) -> Option<Reason> {
        (analysis.pooled.is_empty().then_some(Reason::OnlyControls))
            .or_else(|| failures::over_limit(analysis.rule, failures, candidate))
            .or_else(|| (failures.failed == failures.runs).then_some(Reason::NoScores))
            .or_else(|| too_early(look?, self.repos, self.table))
            .or_else(|| is_all_at_floor(analysis).then_some(Reason::AllAtFloor))
    }
}

fn on_these_tasks(analysis: &Analysis<'_>) -> Vec<Comparison> {
    let (rule, cells) = (analysis.rule, analysis.cells.values().map(Vec::len));
    let applies = rule.scope == Scope::SimilarTasks
        && rule.kind != RuleKind::Oracle
        && cells.clone().all(|tasks| tasks <= FEW_TASKS)
        && analysis.runs.len() >= MANY_REPLICATES * cells.sum::<usize>();
    let fixed = Analysis { rule: &Rule { scope: Scope::TheseTasks, ..rule.clone() }, ..*analysis };
    let mut comparisons = if applies { fixed.comparisons() } else { Vec::new() };
    fixed.allow_for_missing(&mut comparisons);
    comparisons
}

/// Takes out of the candidates each arm that has at most half the tasks of the fullest. Such an arm,
/// often a misspelt name, could show nothing, but would narrow the tasks that all arms share.
fn strays(rule: &mut Rule, attempted: &Cells<'_>) -> Vec<Caveat> {
    let tasks = |arm: &String| attempted[arm.as_str()].len();
    let most = rule.candidates.iter().map(tasks).max().unwrap_or(0);
    let strays = rule.candidates.extract_if(.., |arm| most > 0 && 2 * tasks(arm) <= most);
    strays.map(|arm| Caveat::StrayArm(arm.clone(), tasks(&arm))).collect()
}

fn is_all_at_floor(analysis: &Analysis<'_>) -> bool {
    let Analysis { table, rule, attempted, .. } = *analysis;
    let cells =
        rule.defaults.iter().chain(&rule.candidates).flat_map(|arm| &attempted[arm.as_str()]);
    let highest = cells.filter_map(|cell| cell.mean).reduce(f64::max);
    table.is_bounded && highest.is_some_and(|highest| highest <= table.scale[0] + math::TIE)
}

/// The replicates that would shrink the variance as far as the tasks needed would. They shrink only
/// the part that is due to reruns, which under the default scope is measured for scores alone.
fn replicates_needed(analysis: &Analysis<'_>, verdict: &Verdict) -> Option<usize> {
    let c = verdict.deciding()?;
    let have = analysis.pooled.len() as f64 / analysis.attempted.values().flatten().count() as f64;
    let share = match (verdict.rule.scope, &verdict.reasons[..]) {
        (Scope::TheseTasks, [Reason::NoInterval]) => return Some(2),
        (Scope::TheseTasks, _) => 1.0,
        (_, [Reason::Unmet(Condition::Gain | Condition::Margin, _)]) => {
            c.noise.as_ref()?.replicate_share
        }
        _ => return None,
    };
    let left = c.tasks as f64 / verdict.tasks_needed? as f64 - (1.0 - share);
    (left > math::TIE).then(|| (have * share / left).ceil() as usize)
}

/// What it would cost to go from `tasks` to `needed`, if every scored run has a cost.
fn cost_of_more(pooled: &[Run], tasks: usize, needed: usize) -> Option<f64> {
    let costs = pooled.iter().map(|run| run.cost.or(run.score.is_none().then_some(0.0)));
    let spent: f64 = costs.sum::<Option<f64>>()?;
    (spent > 0.0).then(|| spent / tasks as f64 * needed.saturating_sub(tasks) as f64)
}

/// `lift` pairs task means. The oracle also needs every arm on the same replicates.
fn analysed_runs(table: &Table, rule: &Rule, pooled: &[Run]) -> Vec<Run> {
    if rule.kind != RuleKind::Oracle {
        return pooled.to_vec();
    }
    let arms = oracle::arms(table, rule);
    let by_task = pooled.chunk_by(|a, b| a.task == b.task);
    by_task.flat_map(|runs| oracle::complete_replicates(runs, &arms)).collect()
}

fn pooled_repos(table: &Table) -> usize {
    let pooled = table.tasks.iter().filter(|task| task.pooled);
    pooled.map(|task| &task.repo).collect::<BTreeSet<_>>().len()
}

/// Why the sequential rule may not decide yet, whatever the scores.
fn too_early(look: &Look, planned_repos: usize, table: &Table) -> Option<Reason> {
    if look.is_early() && planned_repos >= MIN_CLUSTERS && pooled_repos(table) < MIN_CLUSTERS {
        return Some(Reason::TooFewRepos);
    }
    let next = look.looks.iter().find(|&&tasks| tasks >= look.tasks)?;
    (*next != look.tasks).then_some(Reason::NextLook(*next))
}

/// For each task, whether it has a score under every arm of the rule that has any.
fn shared_tasks(table: &Table, rule: &Rule, cells: &Cells<'_>) -> Vec<bool> {
    let (mut scored, mut arms) = (vec![0; table.tasks.len()], 0);
    for name in rule.defaults.iter().chain(&rule.candidates) {
        let with_score = || cells[name.as_str()].iter().filter(|cell| cell.mean.is_some());
        with_score().for_each(|cell| scored[cell.task] += 1);
        arms += usize::from(with_score().next().is_some());
    }
    scored.into_iter().map(|scored| scored > 0 && scored == arms).collect()
}

fn means(cells: &Cells<'_>, value: impl Fn(&Cell) -> Option<f64>) -> ByArm {
    (cells.iter())
        .filter_map(|(&arm, cells)| {
            Some((arm.to_owned(), math::mean(cells.iter().filter_map(&value))?))
        })
        .collect()
}

fn class_means(table: &Table, cells: &Cells<'_>, shared: &[bool]) -> BTreeMap<String, ByArm> {
    let mut classes = BTreeMap::<&str, Cells<'_>>::new();
    for (&arm, cells) in cells {
        for cell in cells.iter().filter(|cell| shared[cell.task]) {
            let class = &table.tasks[cell.task].class;
            if !class.is_empty() {
                classes.entry(class).or_default().entry(arm).or_default().push(*cell);
            }
        }
    }
    (classes.into_iter())
        .map(|(class, cells)| (class.to_owned(), means(&cells, |cell| cell.mean)))
        .collect()
}

fn left_out(table: &Table, runs: &[Run], shared: &[bool], scored: usize) -> LeftOut {
    let unpaired = table.tasks.iter().zip(shared).filter(|&(task, shared)| task.pooled && !shared);
    let is_uneven = |runs: &[Run]| {
        let scored = |cell: &[Run]| cell.iter().filter(|run| run.score.is_some()).count();
        let mut counts = runs.chunk_by(|a, b| a.arm == b.arm).map(scored).filter(|&n| n > 0);
        counts.next().is_some_and(|first| counts.any(|other| other != first))
    };
    LeftOut {
        uneven: runs.chunk_by(|a, b| a.task == b.task).filter(|runs| is_uneven(runs)).count(),
        controls: table.tasks.iter().filter(|task| !task.pooled).count(),
        tasks: unpaired.map(|(task, _)| task.id.clone()).collect(),
        runs: scored - runs.iter().filter(|run| run.score.is_some() && shared[run.task]).count(),
    }
}
