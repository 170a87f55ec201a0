//! What checks add to the grades: those that come afterwards, and the results of their commands.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ctxlab_io::Appender;
use ctxlab_runner::Run;
use ctxlab_sandbox::Template;
use ctxlab_suites::Suite;

use super::repairs::{patch, site};
use crate::checks::{CheckSpec, Subject, Work};
use crate::error::{Context as _, Result, ensure};
use crate::ledger::{CHECK, Cell, Grader, Ledger, Line};
use crate::observer::{Progress, Stage, Watch};
use crate::open::OpenStudy;
use crate::parallel::in_parallel;

/// Adds the checks in `file` that the plan lacks. One replaces an added check of the same name.
pub(crate) fn add_checks(ledger: &mut Ledger, file: &Path) -> Result<()> {
    let (mut checks, planned) = (CheckSpec::load(file)?, &ledger.plan.spec().checks);
    checks.retain(|check| !planned.contains(check));
    for CheckSpec { name, .. } in &checks {
        ensure!(
            planned.iter().all(|check| check.name != *name),
            format!("the plan has another check named `{name}`"),
            "give the new one a name of its own"
        );
    }
    let log = Appender::open(&ledger.folder.grades())?;
    for check in checks {
        // Without a stamp, a line grades no run.
        let mut line = Line::new("added check", &Grader::of_command(&[]), &ledger.cells[0], None);
        (line.stamp, line.check) = (String::new(), Some(check.into()));
        log.append(&line)?;
    }
    log.sync()?;
    ledger.read_grades()
}

/// A check's command, and the runs of one task that lack its result.
pub(crate) struct Due {
    argv: Vec<String>,
    runs: Vec<(usize, Run)>,
}

/// The commands that checks have yet to run. Where a task's tests are broken, they wait.
pub(crate) fn due_commands(ledger: &Ledger) -> Result<Vec<Due>> {
    let mut due = Vec::new();
    for (_, matcher) in ledger.checks()? {
        let Subject::Exit(argv) = &matcher.subject else { continue };
        let lacks = |_, cell: &Cell| {
            cell.is_result && !cell.is_ungraded() && ledger.checked.exit(argv, cell).is_none()
        };
        let mut runs =
            ctxlab_io::secrets::unmasked(ledger.outlines(lacks)?.collect::<Result<Vec<_>>>()?)?;
        runs.retain(|(_, run)| matcher.applies_to(&Work::of_run(run)));
        runs.sort_unstable_by_key(|&(at, _)| at);
        let tasks = runs.chunk_by(|a, b| a.1.task == b.1.task);
        due.extend(tasks.map(|runs| Due { argv: argv.clone(), runs: runs.to_vec() }));
    }
    Ok(due)
}

/// Runs those commands, each on a fresh checkout in its task's environment.
pub(super) fn run_commands(study: &OpenStudy, ledger: &mut Ledger, watch: &Watch) -> Result<()> {
    let due = due_commands(ledger)?;
    if due.is_empty() {
        return Ok(());
    }
    let (log, done) = (Appender::open(&study.folder.grades())?, AtomicUsize::new(0));
    in_parallel(&due, |one| {
        let context = || format!("a check's command on task `{}`", one.runs[0].1.task);
        run_on_task(study, ledger, one, &log).with_context(context)?;
        let done = done.fetch_add(1, Ordering::Relaxed) + 1;
        watch.progress(Progress::of(Stage::Tests, done, due.len()));
        Ok(())
    })?;
    log.sync()?;
    ledger.read_grades()
}

fn run_on_task(study: &OpenStudy, ledger: &Ledger, due: &Due, log: &Appender) -> Result<()> {
    let task = ledger.cells[due.runs[0].0].task;
    let site = site(study, task)?;
    let base = study.checkouts.base(&site)?;
    let (tester, environment) =
        study.checkouts.sandbox(&study.test_isolation())?.1.prepare(&base, task)?;
    let passes = |files: &Template| -> Result<bool> {
        let limit = Duration::from_secs(study.spec.grading.test_timeout_secs);
        let run = tester.run(
            files,
            environment.as_ref(),
            Suite { test: &due.argv, ..Suite::default() },
            limit,
        );
        Ok(run.map_err(ctxlab_tasks::Error::from)?.code == Some(0))
    };
    // Where no fix is known, the untouched checkout has to show that the command can pass.
    let fixed = match study.checkouts.fix(&site) {
        Some(fix) => {
            base.patched(&fix).ok().map(|it| task.suite().with_hidden_tests(&it).unwrap_or(it))
        }
        None => Some(base.clone()),
    };
    let counts = fixed.as_ref().map_or(Ok(false), passes)?;
    for (at, run) in &due.runs {
        let cell = &ledger.cells[*at];
        let result = || passes(&base.patched(&patch(study, &site, &base, cell, run)?)?);
        let score = counts.then(result).transpose()?.map(f64::from);
        log.append(&Line::new(CHECK, &Grader::of_command(&due.argv), cell, score))?;
    }
    Ok(())
}
