//! Grades by a task's tests: before the first run, that they work, and then each run's patch.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use ctxlab_grader::{Readiness, Repair};
use ctxlab_io::Appender;
use ctxlab_runner::Run;
use ctxlab_sandbox::{Patch, Template};
use ctxlab_stats::Guard;
use ctxlab_tasks::Task;
use ctxlab_words::count;

use crate::checkouts::Site;
use crate::error::{Context as _, Error, Result};
use crate::evidence::some;
use crate::ledger::{Cell, Line};
use crate::observer::{Progress, Stage, Warning, Watch};
use crate::open::OpenStudy;
use crate::parallel::in_parallel;

/// Checks that the tests of `tasks` can run, before any of their runs is paid for. Broken tests are
/// an error if there are enough to void the experiment, and otherwise a warning.
pub(crate) fn check(study: &OpenStudy, tasks: &[&Task], watch: &Watch) -> Result<Vec<Warning>> {
    let has_agent = study.models.values().any(|model| model.capabilities().runs_program);
    let tasks: Vec<_> = tasks.iter().filter(|task| has_agent || task.test.is_some()).collect();
    let (tested, done) =
        (tasks.iter().filter(|task| task.test.is_some()).count(), AtomicUsize::new(0));
    let isolation = study.test_isolation();
    let try_one = |task: &&&Task| {
        let base = study.checkouts.base(&site(study, task)?)?;
        let omissions: Vec<String> = base.omissions().iter().map(ToString::to_string).collect();
        let mut readiness = Readiness::Ready;
        if task.test.is_some() {
            readiness = study.checkouts.sandbox(&isolation)?.1.check(&base, task)?;
            watch.progress(Progress::of(
                Stage::Checks,
                done.fetch_add(1, Ordering::Relaxed) + 1,
                tested,
            ));
        }
        Ok::<_, Error>((omissions, readiness))
    };
    let tried =
        in_parallel(&tasks, |task| try_one(task).with_context(|| format!("task `{}`", task.id)))?;

    let (mut omitted, mut passing, mut hanging, mut broken) =
        (BTreeSet::new(), Vec::new(), Vec::new(), Vec::new());
    for (task, (omissions, readiness)) in tasks.iter().zip(tried) {
        omitted.extend(omissions);
        match readiness {
            Readiness::AlreadyPasses => passing.push(format!("`{}`", task.id)),
            Readiness::Hangs => hanging.push(format!("`{}`", task.id)),
            Readiness::Broken { cause, .. } => broken.push((&task.id, cause)),
            _ => {}
        }
    }
    let mut warnings = Vec::new();
    for (items, problem, hint) in [
        (
            Vec::from_iter(omitted),
            "checkouts will lack",
            "if the agent or the tests need these, commit or fetch them",
        ),
        (
            passing,
            "the tests pass with no change on",
            "give those tasks tests that fail without the fix",
        ),
        (
            hanging,
            "the tests time out with no change on",
            "unless that is the fault to fix, raise `test_timeout_secs` under [grading]",
        ),
    ] {
        warnings.extend((!items.is_empty()).then(|| {
            Warning::new(format!("{problem}: {}", some(items.into_iter(), ", "))).hint(hint)
        }));
    }
    if let Some((id, cause)) = broken.first() {
        let problem =
            format!("the tests of {} cannot run; for `{id}`, {cause}", count(broken.len(), "task"));
        let hint = "install what the tests need, or correct the task's `test` and `setup`";
        if broken.len() as f64 > study.spec.rule.failure_limit * study.plan.run_order().len() as f64
        {
            return Err(Error::guard(Guard::TestsBroken, problem, hint));
        }
        warnings.push(Warning::new(problem).hint(hint));
    }
    Ok(warnings)
}

/// Tests each run's patch, and logs its line with the result. The order is seeded, so that a cold
/// cache favours no arm.
pub(super) fn grade(
    study: &OpenStudy,
    mut due: Vec<(Line, &Cell, &Run)>,
    log: &Appender,
    watch: &Watch,
) -> Result<()> {
    if due.is_empty() {
        return Ok(());
    }
    let (_, grader) = study.checkouts.sandbox(&study.test_isolation())?;
    let draw =
        |text: String| *blake3::hash(format!("{} {text}", study.spec.seed).as_bytes()).as_bytes();
    due.sort_by_cached_key(|(_, _, run)| {
        (draw(run.task.clone()), draw(format!("{} {} {}", run.task, run.arm, run.replicate)))
    });
    let (total, done) = (due.len(), AtomicUsize::new(0));
    let test = |(line, cell, run): &(Line, &Cell, &Run), is_last_try: bool| {
        let site = site(study, cell.task)?;
        let base = study.checkouts.base(&site)?;
        let repair = grader.grade(&base, cell.task, &patch(study, &site, &base, cell, run)?)?;
        if repair.score().is_none() && !is_last_try {
            return Ok(false);
        }
        tracing::debug!(run.task, run.arm, run.replicate, score = repair.score(), "tested");
        log.append(&with_repair(line.clone(), repair))?;
        watch.progress(Progress::of(Stage::Tests, done.fetch_add(1, Ordering::Relaxed) + 1, total));
        Ok::<_, Error>(true)
    };
    // If another patch has passed a task, its tests work, so a run whose tests looked broken had a
    // wrong patch.
    for is_last_try in [false, true] {
        let context = |cell: &Cell| format!("the test of task `{}`", cell.task.id);
        let mut settled =
            in_parallel(&due, |one| test(one, is_last_try).with_context(|| context(one.1)))?
                .into_iter();
        due.retain(|_| settled.next() == Some(false));
    }
    Ok(())
}

pub(super) fn site(study: &OpenStudy, task: &Task) -> Result<Site> {
    Ok(Site::of(task, &study.corpora.for_task(task)?, &study.corpora))
}

fn with_repair(mut line: Line, repair: Repair) -> Line {
    line.grade = line.grade.zip(repair.test_result()).map(|(grade, test)| grade.with_test(test));
    line.score = line.grade.as_ref().map(|grade| grade.score);
    line.repair = Some(repair.into());
    line
}

/// What `run` changed, as a patch to `base`. Its own patch is to its arm's checkout, which has other
/// notes than `base`, and a run of format 1 has only whole texts.
pub(super) fn patch(
    study: &OpenStudy,
    site: &Site,
    base: &Template,
    cell: &Cell,
    run: &Run,
) -> Result<Patch> {
    let Some(text) = &run.patch else {
        let edited = run.edits.iter().try_fold(base.clone(), |files, edit| match &edit.text {
            Some(text) => files.with_file(&edit.path, text),
            None => Ok(files.without(|path| path == edit.path)),
        })?;
        return Ok(base.diff(&edited)?);
    };
    let patch = Patch::new(text.as_str())?;
    let arm = study.spec.arms.iter().find(|arm| arm.name == cell.arm);
    let Some(arm) = arm.filter(|_| base.patched(&patch).is_err()) else { return Ok(patch) };
    let changes = arm.changes(study, &study.corpora.for_task(cell.task)?.visible)?;
    let own = study.checkouts.of_arm(site, &changes)?;
    // Edits to the arm's own notes are no part of a fix, and may be to a text that only this run had.
    let patch = patch.filter(|path| {
        changes.files.iter().all(|(added, _)| added != path)
            || cell.task.gold_files.iter().any(|gold| gold == path)
    });
    let (edited, paths) = (own.patched(&patch)?, patch.paths());
    let is_changed = |path: &str| paths.iter().any(|changed| changed == path);
    Ok(base.diff(&base.without(is_changed).with_files_of(&edited, is_changed))?)
}
