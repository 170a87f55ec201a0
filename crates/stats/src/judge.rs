//! Applies a rule to a table: chooses the runs to analyse, and gathers the verdict.

use std::collections::{BTreeMap, BTreeSet};

use crate::decide::{self, Ruling};
use crate::interval::{MIN_CLUSTERS, Swing};
use crate::notes::notes;
use crate::paired::Analysis;
use crate::table::{Cell, Cells, Run};
use crate::{
    Advice, ByArm, Comparison, Design, Error, Failures, Gate, Interval, LeftOut, Look, Measure,
    Outcome, Part, Rule, RuleKind, Table, Verdict, Wording, advice, guards, math, oracle, parts,
    sentence,
};

impl Rule {
    /// Judges a finished experiment.
    ///
    /// Only a rule that does not fit the table is an error. Too little data is an inconclusive
    /// verdict that says what is lacking.
    pub fn judge(&self, table: &Table) -> Result<Verdict, Error> {
        self.judging(table).verdict()
    }

    /// Judges the first tasks of a plan: see [`Judging::planned`].
    pub fn judge_planned(
        &self,
        table: &Table,
        planned: usize,
        repos: usize,
    ) -> Result<Verdict, Error> {
        self.judging(table).planned(planned, repos).verdict()
    }

    /// Prepares to judge `table`, with more options than [`judge`](Self::judge) has.
    pub fn judging<'a>(&'a self, table: &'a Table) -> Judging<'a> {
        Judging {
            rule: self,
            table,
            planned: 0,
            repos: 0,
            version: Verdict::VERSION,
            wording: None,
            design: None,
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
    repos: usize,
    version: u32,
    wording: Option<&'a Wording>,
    design: Option<&'a Design>,
}

struct Findings {
    comparisons: Vec<Comparison>,
    gate: Option<Gate>,
    parts: Vec<Part>,
    ruling: Ruling,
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

    /// Decides as that [version](Verdict::VERSION) did, to check a verdict that it stored.
    pub fn version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    /// Gives the words for the verdict's sentence.
    pub fn wording(self, wording: &'a Wording) -> Self {
        Self { wording: Some(wording), ..self }
    }

    /// Judges the [parts](Verdict::parts) of one arm's context, whose runs followed `design`. That
    /// arm is the rule's first default. The rule gives the bar, the saving and the margin.
    pub fn parts(self, design: &'a Design) -> Self {
        Self { design: Some(design), ..self }
    }

    /// Applies the rule.
    pub fn verdict(self) -> Result<Verdict, Error> {
        let Self { table, version, .. } = self;
        let rule = self.resolved()?;
        let (pooled, controls): (Vec<Run>, Vec<Run>) =
            table.runs.iter().partition(|run| table.tasks[run.task].pooled);
        let tasks = table.tasks.iter().filter(|task| task.pooled).count();
        let planned = self.planned.max(tasks);
        let looks = rule.looks(planned);
        let look = rule.sequential.then_some(Look { tasks, planned, looks, settled: false });

        let attempted = table.cells(&pooled);
        let runs = analysed_runs(table, &rule, &pooled);
        let cells = table.cells(&runs);
        let spread = Interval::spanning(runs.iter().filter_map(|run| run.score));
        let range =
            spread.map(|scores| scores.high - scores.low).filter(|&range| range > math::TIE);
        let scale = table.scale[1] - table.scale[0];
        let analysis = Analysis {
            table,
            rule: &rule,
            version,
            cells: &cells,
            pooled: &pooled,
            attempted: &attempted,
            swing: Swing { seen: range.unwrap_or(scale), scale },
            alpha: rule.deciding_alpha(look.as_ref(), version),
            early: look.as_ref().filter(|look| look.is_early()),
        };
        let failures = guards::failures(&analysis);
        let Findings { comparisons, gate, parts, ruling } = self.findings(&analysis, &runs)?;
        let obstacle = self.obstacle(&analysis, &failures, look.as_ref(), &ruling);
        // A router's options may each be worse than a default, and still be worth choosing from.
        let may_harm = obstacle.is_none() && rule.kind != RuleKind::Oracle;
        let harmful = if may_harm { decide::harmful(&analysis, &comparisons) } else { Vec::new() };
        let mut ruling = obstacle.unwrap_or(ruling);
        // If every run has the same score, more tasks of this kind would not show a gain either.
        ruling.tasks_needed = (ruling.tasks_needed)
            .filter(|_| range.is_some() || tasks < 2 || rule.kind.weighs_saving());

        let shared = shared_tasks(table, &rule, &cells);
        let on_shared = |value: fn(&Cell) -> Option<f64>| {
            means(&cells, |cell| value(cell).filter(|_| shared[cell.task]))
        };
        let is_other = |arm: &String| version > 1 && ruling.candidate.iter().any(|own| own != arm);
        let deciding: Vec<_> =
            comparisons.iter().filter(|c| rule.decides(c) && !is_other(&c.arm)).collect();
        let noises = deciding.iter().filter_map(|comparison| comparison.noise.as_ref());
        let mut verdict = Verdict {
            advice: ruling.advice,
            sentence: String::new(),
            stats_version: version,
            outcome: ruling.outcome,
            decision: ruling.advice.decision(),
            reason: ruling.reason(),
            candidate: ruling.candidate.clone(),
            baseline: ruling.baseline.clone().filter(|_| version > 1),
            harmful,
            tasks_needed: ruling.tasks_needed,
            cost_needed: ruling
                .tasks_needed
                .and_then(|needed| cost_of_more(&pooled, tasks, needed)),
            tasks: shared.iter().filter(|&&shared| shared).count(),
            arm_means: on_shared(|cell| cell.mean),
            arm_tokens: on_shared(|cell| cell.tokens),
            arm_costs: on_shared(|cell| cell.cost),
            arm_seconds: on_shared(|cell| cell.seconds),
            class_means: class_means(table, &cells, &shared),
            control_means: means(&table.cells(&controls), |cell| cell.mean),
            noise: noises.max_by(|a, b| a.band.total_cmp(&b.band)).cloned(),
            left_out: left_out(table, &runs, &shared, failures.runs - failures.failed),
            sequential: look.map(|look| Look {
                settled: !look.is_early() || ruling.outcome != Outcome::Inconclusive,
                ..look
            }),
            findings: vec![
                guards::inside_noise(&rule, &deciding),
                guards::oracle_luck(&rule, gate.as_ref()),
                guards::failed_runs(&failures),
            ],
            notes: Vec::new(),
            parts,
            comparisons,
            gate,
            failures,
            rule,
        };
        let constant = spread.filter(|_| range.is_none()).map(|scores| scores.low);
        verdict.notes = notes(table, &verdict, constant);
        Ok(self.advised(verdict, &ruling))
    }

    /// The estimates that the rule's question calls for, and the ruling on them.
    fn findings(&self, analysis: &Analysis<'_>, runs: &[Run]) -> Result<Findings, Error> {
        if let Some(design) = self.design {
            let parts = parts::analyse(analysis, design, self.measure())?;
            let ruling = parts::overall(analysis, &parts);
            return Ok(Findings { comparisons: Vec::new(), gate: None, parts, ruling });
        }
        let scored = analysis.comparisons();
        let mut comparisons = scored.clone();
        analysis.allow_for_missing(&mut comparisons);
        let (gate, ruling) = if analysis.rule.kind == RuleKind::Oracle {
            let gate = oracle::gate(analysis, runs);
            let ruling = decide::oracle(analysis, gate.as_ref(), &comparisons);
            (gate, ruling)
        } else {
            let if_complete = decide::best(analysis, &scored);
            (None, decide::best(analysis, &comparisons).beside(&if_complete, &comparisons))
        };
        Ok(Findings { comparisons, gate, parts: Vec::new(), ruling })
    }

    fn measure(&self) -> Measure {
        let has_costs = self.table.runs.iter().any(|run| run.cost > Some(0.0));
        self.rule.measure.unwrap_or(if has_costs { Measure::Cost } else { Measure::Tokens })
    }

    /// The rule with all that it left open filled in.
    fn resolved(&self) -> Result<Rule, Error> {
        let is_known = (1..=Verdict::VERSION).contains(&self.version);
        Error::unless(is_known, "stats_version", "upgrade ctxlab to judge by this version")?;
        let mut rule = self.rule.resolve_as(self.table.arms(), self.version)?;
        if rule.kind.weighs_saving() {
            Error::unless(self.version > 1, "kind", "version 1 has only `lift` and `oracle`")?;
            rule.measure = Some(self.measure());
        }
        Ok(rule)
    }

    /// Why no conclusion can be drawn, whatever the differences are.
    fn obstacle(
        &self,
        analysis: &Analysis<'_>,
        failures: &Failures,
        look: Option<&Look>,
        ruling: &Ruling,
    ) -> Option<Ruling> {
        let Analysis { table, rule, .. } = *analysis;
        let candidate = ruling.candidate.as_ref();
        let obstacle = if analysis.pooled.is_empty() {
            let cause = "The table has no task that is not a control";
            Ruling::invalid(cause, "add runs of tasks that count toward the decision")
        } else if let Some(cause) = guards::over_failure_limit(rule, failures, candidate) {
            Ruling::invalid(
                format!("{cause}; rerun them"),
                "mend what made them fail, then rerun them",
            )
            .found(cause)
        } else if self.version > 1 && failures.failed == failures.runs {
            Ruling::invalid("No run has a score", "mend what made them fail, then rerun them")
        } else if let Some(reason) = look.and_then(|look| too_early(look, self.repos, table)) {
            Ruling::open(reason, None).step("run more of the plan")
        } else if self.version > 1 && is_all_at_floor(analysis) {
            Ruling::invalid(
                format!(
                    "Every score is {}, the lowest possible, which cannot tell the arms apart",
                    table.scale[0]
                ),
                "check that a right answer would score, then use easier tasks or a stronger model",
            )
        } else {
            return None;
        };
        Some(Ruling { candidate: candidate.filter(|_| self.version > 1).cloned(), ..obstacle })
    }

    fn advised(&self, mut verdict: Verdict, ruling: &Ruling) -> Verdict {
        if self.version == 1 {
            advice::derive(&mut verdict);
            return verdict;
        }
        if verdict.advice == Advice::Invalid {
            verdict.parts.iter_mut().for_each(|part| part.advice = Advice::Invalid);
        }
        let plain = Wording::default();
        verdict.sentence = sentence::of(&verdict, ruling, self.wording.unwrap_or(&plain));
        verdict
    }
}

fn is_all_at_floor(analysis: &Analysis<'_>) -> bool {
    let Analysis { table, rule, attempted, .. } = *analysis;
    let cells =
        rule.defaults.iter().chain(&rule.candidates).flat_map(|arm| &attempted[arm.as_str()]);
    let highest = cells.filter_map(|cell| cell.mean).reduce(f64::max);
    table.is_bounded && highest.is_some_and(|highest| highest <= table.scale[0] + math::TIE)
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

pub(crate) fn pooled_repos(table: &Table) -> usize {
    let pooled = table.tasks.iter().filter(|task| task.pooled);
    pooled.map(|task| &task.repo).collect::<BTreeSet<_>>().len()
}

/// Why the sequential rule may not decide yet, whatever the scores.
fn too_early(look: &Look, planned_repos: usize, table: &Table) -> Option<String> {
    if look.is_early() && planned_repos >= MIN_CLUSTERS && pooled_repos(table) < MIN_CLUSTERS {
        return Some("The tasks so far come from too few repositories to cluster by".to_owned());
    }
    let next = look.looks.iter().find(|&&tasks| tasks >= look.tasks)?;
    (*next != look.tasks).then(|| {
        format!("The sequential rule does not look at {} tasks, but next at {next}", look.tasks)
    })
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
    LeftOut {
        controls: table.tasks.iter().filter(|task| !task.pooled).count(),
        tasks: unpaired.map(|(task, _)| task.id.clone()).collect(),
        runs: scored - runs.iter().filter(|run| run.score.is_some() && shared[run.task]).count(),
    }
}
