//! The verdict: the registered rule applied to the folder's grades, with every stage's evidence.

mod headline;
mod scope;
mod scores;
mod slices;
mod wording;

use std::path::{Path, PathBuf};

use ctxlab_report::{Explained, TextTable};
use ctxlab_stats::{Advice, Gradings, Guards, Reason, Table};
use serde::{Deserialize, Serialize};

use crate::checks::Coverage;
use crate::earlier::{self, RULES};
use crate::error::{Error, Result};
use crate::evidence::Doubt;
use crate::findings::{self, Figures};
use crate::folder::{Folder, read_document, write_document};
use crate::ledger::Ledger;
use crate::packets::Packets;
use crate::plan::Plan;

use self::headline::{Headline, Judge, void_by};
pub(crate) use self::scope::Scope;
pub use self::slices::Slice;

/// What an experiment found: `verdict.json`. The file holds no time and no path, so the same
/// folder always gives the same bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub(crate) version: u32,
    /// The question.
    pub title: String,
    /// Who answered.
    pub model: String,
    /// The hash of the plan.
    pub plan_hash: String,
    /// Runs made, failed ones too.
    pub runs: usize,
    /// Runs that ended on an answer.
    pub answered: usize,
    /// Runs in the whole plan, over all shards.
    pub planned_runs: usize,
    /// Whether the plan ran to its end, or to where its sequential rule settled it.
    pub complete: bool,
    /// Runs that an outage or the limit on cost ended, and that running the experiment again repeats.
    pub outages: usize,
    /// The headline: the mechanical grading, without the tasks that a guard leaves out.
    #[serde(flatten)]
    pub stats: Explained,
    /// Why it differs from the verdict that an earlier release reached on this folder, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correction: Option<String>,
    /// What each guard found.
    pub guards: Guards,
    pub(crate) doubts: Vec<Doubt>,
    /// The rule applied to parts of the tasks. None of these decides.
    pub slices: Vec<Slice>,
    /// The headline's tasks under each grading, if there are several.
    pub gradings: Option<Gradings<Explained>>,
    /// Sentences on what the experiment cannot show.
    pub limits: Vec<String>,
    /// The report's tables.
    pub sections: Vec<TextTable>,
    /// Each stage's own figures.
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(skip)]
    folder: PathBuf,
}

/// The numbers of tasks in [`Plan::run_order`] after which to ask whether the verdict is already
/// settled. The plan's last task is not among them. A shard has none, since it sees only its own runs.
/// After a stop on money, only that stop is judged again.
pub(crate) fn early_looks(plan: &Plan) -> Vec<usize> {
    let (rule, order) = (&plan.spec().rule, plan.run_order());
    if !rule.sequential || plan.shard.is_some() {
        return Vec::new();
    }
    let doubts = findings::doubts(plan);
    let scope = Scope::new(plan, &doubts);
    let counted: Vec<usize> =
        (1..).zip(&order).filter(|(_, task)| scope.counts(task)).map(|(run, _)| run).collect();
    let looks = plan.stops.last().map_or_else(|| rule.looks(counted.len()), |&stop| vec![stop]);
    looks.into_iter().filter(|&look| look < counted.len()).map(|look| counted[look - 1]).collect()
}

/// Whether a sequential rule ends the experiment with the runs so far.
pub(crate) fn is_settled(ledger: &Ledger, looks_for_harm: bool) -> Result<bool> {
    let (plan, doubts) = (ledger.plan, findings::doubts(ledger.plan));
    let scope = &Scope::new(plan, &doubts);
    let checks = &ledger.check_runs(|task| scope.counts(task))?;
    let judge = Judge { plan, scope, design: None, checks, has_stopped: false };
    let Headline { complete, stats, .. } = judge.headline(&tables(ledger)?[0].1, &[])?;
    let may_harm =
        stats.advice == Advice::NotWorthIt || stats.reasons.contains(&Reason::NeededRule);
    Ok(complete && !(looks_for_harm && may_harm))
}

/// Each grading's table, with every arm of the plan whether or not it has a run yet.
fn tables(ledger: &Ledger) -> Result<Vec<(String, Table)>> {
    let arms = ledger.plan.spec().arm_names();
    let tables = ledger.tables()?.into_iter();
    Ok(tables.map(|(name, table)| (name, table.with_arms(&arms))).collect())
}

/// The verdict that the folder's files give.
pub(crate) fn reach(ledger: &mut Ledger) -> Result<Verdict> {
    let plan = ledger.plan;
    let (all, mut figures) = findings::gather(ledger)?;
    let mut guards = Guards::from(all.findings);
    let voids: Vec<_> = guards.voiding().map(void_by).chain(all.voids).collect();

    let tables = tables(ledger)?;
    let table = &tables[0].1;
    let scope = Scope::new(plan, &all.doubts);
    let index =
        plan.spec().sectioned_arm().map(|_| Packets::load_index(ledger.folder)).transpose()?;
    let sections = index.and_then(|index| index.sections);
    let design = sections.as_ref().map(|sections| sections.design(plan)).transpose()?;
    let mut checks = ledger.check_runs(|task| scope.counts(task))?;
    for check in &mut checks {
        let quoted = plan.sourcing.notes.quote(check.info.source.as_ref());
        check.part = sections.as_ref().and_then(|sections| sections.holding(&quoted));
    }
    let judge =
        Judge { plan, scope: &scope, design: design.as_ref(), checks: &checks, has_stopped: true };
    let headline = judge.headline(table, &voids)?;
    // A study of sections has one arm, and so no comparison to break down.
    let (slices, gradings) = match design {
        Some(_) => (Vec::new(), None),
        None => (
            slices::of(&judge, &headline, &all.doubts, table)?,
            slices::gradings(&judge, &headline, &tables)?,
        ),
    };
    let Headline { mut stats, complete, .. } = headline;
    figures.coverage = coverage(plan, &stats);
    stats.notes.extend(figures.coverage.map(|it| ctxlab_report::unchecked(it.unchecked, it.lines)));
    figures.cost.align_with(&stats);
    stats.findings.iter().for_each(|finding| guards.record(finding.clone()));
    let unfinished = (!complete).then(|| {
        format!(
            "The experiment is unfinished, so its figures rest on runs of {} of the {}.",
            table.tasks().len(),
            ctxlab_words::count(plan.tasks().len(), "task")
        )
    });
    let limits =
        [Vec::from_iter(unfinished), stats.caveats().to_vec(), all.limits, all.design_limits];
    Ok(Verdict {
        version: RULES,
        title: plan.spec().title.clone(),
        model: plan.model_names(),
        plan_hash: plan.hash.clone(),
        runs: table.rows().count(),
        planned_runs: plan.planned_runs(),
        complete,
        correction: earlier::correction(ledger.folder, &plan.hash, &stats),
        stats,
        guards,
        doubts: all.doubts,
        slices,
        gradings,
        limits: limits.concat(),
        sections: all.sections,
        figures,
        folder: ledger.folder.path().to_owned(),
        outages: (ledger.tally.endings.failed.iter())
            .filter_map(|((_, kind, cause), runs)| {
                let was_stopped = *kind == ctxlab_runner::FailureKind::Interrupted;
                (was_stopped || *cause == ctxlab_runner::Cause::Outage).then_some(runs)
            })
            .sum(),
        answered: ledger.tally.endings.answered.values().sum(),
    })
}

/// How much of the notes the checks speak for, in an experiment that has checks or looked for some.
fn coverage(plan: &Plan, stats: &Explained) -> Option<Coverage> {
    let (notes, is_asked) =
        (&plan.sourcing.notes, plan.spec().check_commands || !stats.checks.is_empty());
    let sources = stats.checks.iter().filter_map(|check| check.info.source.as_ref());
    (is_asked && !notes.is_empty()).then(|| notes.coverage(sources))
}

impl Verdict {
    /// Writes `scores.csv` and `verdict.json`.
    pub(crate) fn save(&self, ledger: &Ledger) -> Result<()> {
        ctxlab_io::write_atomic(&ledger.folder.scores(), &self.scores_csv(ledger)?)?;
        write_document(&ledger.folder.verdict(), self)
    }

    /// `scores.csv`, pooled so that `gate` and `compare` find the headline's figures in it.
    pub(crate) fn scores_csv(&self, ledger: &Ledger) -> Result<Vec<u8>> {
        let scope = Scope::new(ledger.plan, &self.doubts);
        scores::to_csv(&ledger.tables()?, &scope.left_out)
            .map_err(Error::file("write", &ledger.folder.scores()))
    }

    pub(crate) fn load(folder: &Folder) -> Result<Self> {
        folder.require_verdict()?;
        Ok(Self { folder: folder.path().to_owned(), ..read_document(&folder.verdict(), RULES)? })
    }

    /// The folder that holds the experiment.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The page to forward, in that folder.
    pub fn report(&self) -> PathBuf {
        Folder::at(&self.folder).report()
    }
}
