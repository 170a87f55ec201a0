//! What is asked: reads or mines the tasks, and refuses those that cannot be graded fairly.

mod mining;
pub(crate) mod reach;

use std::collections::BTreeSet;
use std::path::Path;

use ctxlab_corpus::Repo;
use ctxlab_ranker::Signals;
use ctxlab_stats::Guard;
use ctxlab_tasks::{Filters, Flaw, FlawKind, HeldOutLedger, Splits, Task};
use ctxlab_words::Setting;

use crate::checkouts::Checkouts;
use crate::claims::fit::Reliance;
use crate::corpora::Corpora;
use crate::error::{Context as _, Error, Result, bail, ensure};
use crate::evidence::some;
use crate::native::Context;
use crate::observer::{Warning, Watch};
use crate::plan::{Plan, Ranks, Sourcing};
use crate::spec::{Models, Repair, Spec, TasksSpec};

/// Finds an experiment's tasks.
pub(crate) struct Gatherer<'a, 'w> {
    pub(crate) spec: &'a TasksSpec,
    pub(crate) models: &'a Models,
    /// The folder that the spec's paths are relative to.
    pub(crate) base: &'a Path,
    pub(crate) corpora: &'a Corpora,
    pub(crate) checkouts: &'a Checkouts,
    pub(crate) watch: &'a Watch<'w>,
    /// The repair tasks that the folder has runs of, which mining is to keep.
    pub(crate) stored: &'a [Task],
    /// What the arms' notes rely on in each repository.
    pub(crate) reliance: Vec<Reliance>,
}

impl Gatherer<'_, '_> {
    /// Reads or mines the tasks, and refuses any whose truth is not there or whose fix can be seen.
    pub(crate) fn gather(&self, context: &Context<'_>) -> Result<(Vec<Task>, Sourcing)> {
        let &Self { spec, base, corpora, .. } = self;
        spec.check(corpora)?;
        let mut sourcing = Sourcing::default();
        let mut tasks = match &spec.file {
            Some(file) => read(spec, &base.join(file), corpora)?,
            None => self.mine(&mut sourcing, context)?,
        };
        if spec.splits != Splits::default() {
            spec.splits.assign(&mut tasks);
        }
        for task in &tasks {
            let Some(fix) = &task.fix else { continue };
            // A fix that the clone does not have could not be looked for.
            let is_known = |repo: &Repo| repo.git().is_some_and(|git| git.resolve(fix).is_ok());
            sourcing.fixes_checked +=
                usize::from(spec.file.is_none() || corpora.repos().any(is_known));
        }
        if spec.localisation {
            sourcing.ranks = ranks(&tasks, corpora)?;
        }
        Ok((tasks, sourcing))
    }

    /// Records the tasks that the notes do not fit, and removes them so that none is paid for. The
    /// `settled` ones have runs and stay, as do all if too few would be left for a verdict.
    pub(crate) fn leave_out_stale(
        &self,
        tasks: &mut Vec<Task>,
        settled: &[Task],
        sourcing: &mut Sourcing,
    ) -> Result<()> {
        for task in &*tasks {
            sourcing.stale.insert(task.id.clone(), self.stale(task)?);
        }
        sourcing.stale.retain(|_, lacking| !lacking.is_empty());
        let fits = |task: &Task| !sourcing.stale.contains_key(&task.id);
        if tasks.iter().filter(|task| fits(task)).count() >= 2 {
            tasks.retain(|task| fits(task) || settled.contains(task));
        }
        Ok(())
    }

    fn stale(&self, task: &Task) -> Result<Vec<String>> {
        match (self.corpora.position(task)?, &task.rev) {
            (Some(at), Some(rev)) if !self.reliance[at].is_empty() => {
                Ok(self.reliance[at].stale_in(&self.checkouts.tree(Some(at), Some(rev))?))
            }
            _ => Ok(Vec::new()),
        }
    }
}

/// Whether `plan` holds the tasks that were mined from these very histories, under these settings.
/// A resumed folder then keeps them, even where a later release would mine others.
pub(crate) fn are_as_mined(plan: &Plan, spec: &Spec, corpora: &Corpora) -> bool {
    is_of_same_history(plan, spec, corpora)
        && plan.spec().tasks.limit == spec.tasks.limit
        // An export of issues may have changed, and only mining again would show it.
        && (spec.tasks.issues.is_empty() || !plan.version.hashes_inputs())
}

/// The repair tasks of `plan`, if only more or fewer are wanted. Their questions and set-ups would
/// come out otherwise from another release, or on another day.
pub(crate) fn stored_repairs<'a>(plan: &'a Plan, spec: &Spec, corpora: &Corpora) -> &'a [Task] {
    let are_repairs = plan.tasks().iter().all(|task| task.test.is_some());
    if are_repairs && is_of_same_history(plan, spec, corpora) { plan.tasks() } else { &[] }
}

fn is_of_same_history(plan: &Plan, spec: &Spec, corpora: &Corpora) -> bool {
    let heads = plan.sourcing.mined.iter().map(|mined| (&*mined.repo, Some(&*mined.head)));
    let then = TasksSpec { limit: spec.tasks.limit, ..plan.spec().tasks.clone() };
    (&then, &plan.spec().corpus) == (&spec.tasks, &spec.corpus)
        && heads.eq(corpora.repos().map(|repo| (repo.name(), repo.commit())))
}

/// A warning if the plan's file or histories gave fewer tasks than its limit asks for.
pub(crate) fn shortfall(plan: &Plan) -> Option<Warning> {
    let spec = &plan.spec().tasks;
    let (wanted, found) =
        (spec.limit?.saturating_mul(plan.sourcing.mined.len().max(1)), plan.tasks().len());
    let (source, hint) = match &spec.file {
        Some(file) => (format!("`{}` has", file.display()), "add tasks at the end of that file"),
        None => {
            ("the history gives".into(), "give further tasks in a file, or study more repositories")
        }
    };
    let problem =
        format!("the study was to be extended to {wanted} tasks, but {source} only {found}");
    (found < wanted).then(|| Warning::new(problem).hint(hint))
}

impl TasksSpec {
    fn check(&self, corpora: &Corpora) -> Result<()> {
        ensure!(self.limit != Some(0), "[tasks]: `limit` is 0", "give 1 or more, or leave it out");
        ensure!(
            self.splits.held_out_percent <= 100,
            "[tasks.splits]: `held_out_percent` is over 100",
            "give 0 to 100"
        );
        let is_mining = !self.issues.is_empty()
            || self.filters.clone().for_localisation() != Filters::default().for_localisation();
        ensure!(
            !(self.file.is_some() && is_mining),
            "[tasks]: `issues` and `filters` are for mining, and `file` is given",
            "remove one or the other"
        );
        ensure!(
            (self.test.is_none() && self.setup.is_empty())
                || (self.file.is_none() && self.repair != Repair::Fixed(false)),
            "[tasks]: `test` and `setup` are for mining repair tasks",
            "set `repair = true` and remove `file`, or give each task its own `test`"
        );
        ensure!(
            corpora.repos().count() == 1 || self.issues.is_empty() && self.filters.freeze.is_none(),
            "[tasks]: `issues` and `freeze` belong to one repository, and the corpus has several",
            "run `ctxlab tasks mine` on each, and join the results into one `file`"
        );
        Ok(())
    }

    fn selects(&self, task: &Task) -> bool {
        (self.only.is_empty() || self.only.contains(&self.splits.of(task)))
            && !self.except.contains(&task.id)
    }
}

/// Reads a file of tasks, and refuses one with nothing to grade against: it would score 0 under every arm.
fn load_tasks(file: &Path) -> Result<Vec<Task>> {
    let tasks = ctxlab_tasks::load(file)?;
    if let Some(task) = tasks.iter().find(|task| !task.has_truth()) {
        bail!(
            format!(
                "{}: task `{}` has nothing to grade an answer against",
                file.display(),
                task.id
            ),
            "give it `gold_files`, a `rubric`, a `set` or a `test`; unknown keys and columns are passed over"
        );
    }
    Ok(tasks)
}

fn read(spec: &TasksSpec, file: &Path, corpora: &Corpora) -> Result<Vec<Task>> {
    let mut all = load_tasks(file)?;
    if spec.repair == Repair::Fixed(true) {
        all = ctxlab_tasks::import(file)?.into_iter().map(Task::into_repair).collect();
    }
    ensure!(
        all.iter().any(|task| !spec.except.contains(&task.id)),
        format!("{}: `except` leaves out every task", file.display()),
        "add tasks that no earlier study has used"
    );
    let selected = all.into_iter().filter(|task| spec.selects(task));
    let tasks: Vec<Task> = selected.take(spec.limit.unwrap_or(usize::MAX)).collect();
    ensure!(
        !tasks.is_empty(),
        format!("{}: no task is in a split that `only` names", file.display()),
        "set `held_out_percent` under [tasks.splits], or remove `only`"
    );
    let mut flaws = Vec::new();
    for task in &tasks {
        check_pin(task, corpora)?;
        flaws.extend(ctxlab_tasks::check_in_corpus(task, &corpora.for_task(task)?.indexed)?);
    }
    if let Some(Flaw { task, detail, .. }) =
        flaws.iter().find(|flaw| flaw.kind == FlawKind::FutureVisible)
    {
        let hint = "give the task a `rev` before its fix, such as the fix's parent";
        return Err(Error::guard(Guard::FutureVisible, format!("task `{task}`: {detail}"), hint));
    }
    if !flaws.is_empty() {
        bail!(
            format!("{}: {}", file.display(), some(flaws.iter().map(ToString::to_string), "; ")),
            "correct the tasks or the corpus; `ctxlab tasks check` lists every flaw"
        );
    }
    Ok(tasks)
}

/// A task's commit must exist, and be the spec's where the spec names one.
fn check_pin(task: &Task, corpora: &Corpora) -> Result<()> {
    let Some(rev) = &task.rev else { return Ok(()) };
    let position = corpora.position(task).with_context(|| format!("task `{}`", task.id))?;
    let Some((index, repo)) = position.and_then(|index| corpora.repos().enumerate().nth(index))
    else {
        return Ok(());
    };
    let (id, name) = (&task.id, repo.name());
    let mismatch = |problem, hint| Error::guard(Guard::PinMismatch, problem, hint);
    match (
        repo.git().and_then(|git| git.resolve(rev).ok()),
        corpora.stated_rev(index),
    ) {
        (None, _) => Err(mismatch(
            format!("task `{id}` is at {rev}, which `{name}` does not have"),
            "fetch that commit (`git fetch --unshallow` in a shallow clone), or correct the task's `rev`",
        )),
        (Some(commit), Some(pin)) if commit != pin => Err(mismatch(
            format!("task `{id}` is at {commit}, and the spec pins `{name}` to {pin}"),
            "remove the repository's `rev`, so that each task is run at its own, or mine them all at one commit",
        ).about(Setting::Freeze)),
        _ => Ok(()),
    }
}

fn ledger() -> HeldOutLedger {
    HeldOutLedger::new(&ctxlab_io::cache_dir())
}

/// The plans that have seen any of this one's held-out tasks.
pub(crate) fn earlier_looks(plan: &Plan) -> Result<BTreeSet<String>> {
    Ok(ledger().plans(plan.tasks())?)
}

/// Records that this plan has seen its held-out tasks.
pub(crate) fn record_use(plan: &Plan) -> Result<()> {
    Ok(ledger().record(&plan.hash, plan.tasks())?)
}

fn ranks(tasks: &[Task], corpora: &Corpora) -> Result<Ranks> {
    let mut ranks = Ranks::new();
    for task in tasks.iter().filter(|task| !task.gold_files.is_empty()) {
        let corpus = corpora.for_task(task)?.indexed;
        let index = crate::ranking::open(&corpus)?;
        let ranking = index.rank(&task.question, &Signals::default())?;
        let places = task.gold_files.iter().filter_map(|path| ranking.place(path));
        ranks.extend(places.min().map(|place| (task.id.clone(), place)));
    }
    Ok(ranks)
}
