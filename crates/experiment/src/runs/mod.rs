//! Runs: each task × arm × replicate that the log lacks, put to the model.

mod connect;
mod jobs;
mod lenders;
mod reuse;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ctxlab_runner::{Attempt, Driver, Run, RunLog, Spending, Status};
use ctxlab_stats::Guard;
use ctxlab_tasks::Task;
use ctxlab_words::{Setting, dollars};

pub(crate) use self::connect::{Backends, Connected, connect};
use self::jobs::Jobs;
pub(crate) use self::reuse::Reuse;

use crate::error::{Error, Result};
use crate::findings::UNREPORTED;
use crate::ledger::delivery_faults;
use crate::limits::{Bill, Limits};
use crate::observer::{Progress, Stage, Warning};
use crate::open::OpenStudy;
use crate::packets::{self, Packets};

/// The runs after which the cost of the whole plan is projected.
const FEW_RUNS: usize = 4;

/// How to run a study. Both limits count all that the folder has spent, on runs, rerankers and judges.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// Accepts a change to a plan that has runs, for this reason. The report shows it.
    pub amend: Option<String>,
    /// Nothing starts that is expected to go beyond this many tokens.
    pub max_tokens: Option<u64>,
    /// The same in dollars. Runs in flight are stopped if they reach it nonetheless.
    pub max_cost: Option<f64>,
    /// A folder in which studies list themselves, so that a later one can reuse an earlier one's
    /// controls. Without it, no run is reused or lent.
    pub index: Option<PathBuf>,
    /// Reuse no run of another folder.
    pub fresh: bool,
    /// A sequential rule goes on after `not-worth-it`, since more tasks may show harm.
    pub looks_for_harm: bool,
    /// Setting this stops the work, which can be resumed.
    pub stop: Arc<AtomicBool>,
}

/// Why [`execute`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Finished,
    /// A limit on spending was reached, or an arm did not get its treatment.
    Stopped,
}

/// Runs or reuses what `log` lacks of `tasks`.
pub(crate) fn execute(
    reuse: &Reuse,
    tasks: &[&Task],
    packets: &Packets,
    log: &mut RunLog,
    limits: Limits,
) -> Result<Ending> {
    loop {
        let ending = drive(reuse, tasks, packets, log, limits);
        let has_more = reuse.settle(log)?;
        if !has_more || !matches!(ending, Ok(Ending::Finished)) {
            return ending;
        }
    }
}

fn drive(
    reuse: &Reuse,
    tasks: &[&Task],
    packets: &Packets,
    log: &mut RunLog,
    limits: Limits,
) -> Result<Ending> {
    let &Reuse { study, models, watch, .. } = reuse;
    let maker = Jobs::new(study, packets)?;
    let jobs = reuse.feed(tasks, |task| maker.of(task));
    let done = |runs: &ctxlab_runner::Progress| runs.done() + reuse.spared();
    let total = tasks.len() * study.plan.runs_per_task();
    let planned = study.plan.run_order().len() * study.plan.runs_per_task();
    let projected = |runs: &ctxlab_runner::Progress| {
        let paid_share = runs.done() as f64 / done(runs).max(1) as f64;
        Some(
            runs.cost?
                + runs.cost_per_run? * paid_share * planned.saturating_sub(done(runs)) as f64,
        )
    };
    // A sequential rule gives its verdict on the tasks that the money buys.
    let mut has_warned = study.spec.rule.sequential;
    let show = |runs: &ctxlab_runner::Progress| {
        let is_telling = (FEW_RUNS..planned).contains(&done(runs));
        let projected_cost = projected(runs).filter(|_| is_telling);
        watch.progress(Progress {
            failed: runs.failed,
            tokens: runs.spent.total(),
            cost: runs.cost,
            projected_cost,
            ..Progress::of(Stage::Runs, done(runs), total)
        });
        let short = projected_cost.zip(limits.cost).filter(|(cost, limit)| cost > limit);
        if let Some((cost, limit)) = short.filter(|_| !std::mem::replace(&mut has_warned, true)) {
            let [cost, limit] = [cost, limit].map(dollars);
            let problem = format!(
                "at this rate the plan's runs cost about {cost}, and the limit leaves them {limit}"
            );
            let hint =
                "raise the limit or plan fewer tasks, since an unfinished plan gives no advice";
            watch.warn(&Warning::new(problem).hint(hint).about(Setting::MaxCost));
        }
    };
    let first = models.of(&study.spec.arms[0].name);
    let others = models.answering.iter().filter(|(_, model)| model.spec() != first.spec());
    let progress = others
        .fold(Driver::new(first, log), |driver, (arm, model)| driver.arm_model(arm, model))
        .plan(&study.plan.hash)
        .max_tokens(limits.tokens)
        .max_cost(limits.cost)
        .stop(Arc::clone(&watch.stop))
        .progress(show)
        .inspect(|run| {
            reuse.observe(run);
            match delivery_faults(run, &study.plan).next() {
                Some(_) => ControlFlow::Break(()),
                None => ControlFlow::Continue(()),
            }
        })
        .run(jobs)?;
    if progress.failed > 0 {
        // Whoever is watching should not have to open the log to learn why.
        let is_current = |run: &Run| run.plan == study.plan.hash;
        let mut runs = RunLog::read(study.folder.runs())?.flatten().filter(is_current);
        let failure = runs.find_map(|run| run.failure).map(|failure| failure.to_string());
        let failure = failure.unwrap_or_default();
        watch
            .warn(&Warning::new(format!("failed runs: {}; the first: {failure}", progress.failed)));
    }
    if progress.cut > 0 {
        let problem = format!("{} of {} answers were cut short", progress.cut, progress.answered);
        watch.warn(&Warning::new(problem).hint("raise the model's `max_output_tokens`"));
    }
    if progress.spent.partial {
        watch.warn(&Warning::new(format!("{UNREPORTED} So the cost limit was not checked.")));
    }
    watch.proceed(study.folder.path())?;
    if progress.ending == ctxlab_runner::Ending::Finished {
        return Ok(Ending::Finished);
    }
    if progress.ending == ctxlab_runner::Ending::Halted {
        watch.warn(&Warning::new(
            "stopped before spending more, since an arm did not get its treatment",
        ));
        return Ok(Ending::Stopped);
    }
    let (done, tokens) = (done(&progress), progress.spent.total());
    let problem =
        format!("stopped at the spending limit, after {done} of {total} runs and {tokens} tokens");
    let whole = projected(&progress)
        .map(|cost| format!("; all the runs should cost about {}", dollars(cost)));
    let hint = format!("run again with a higher limit to resume{}", whole.unwrap_or_default());
    watch.warn(&Warning::new(problem).hint(hint));
    Ok(Ending::Stopped)
}

/// What all the runs in `log` have spent. An arm that the plan no longer has is priced as its first.
pub(crate) fn spent(log: &RunLog, models: &Connected) -> Bill {
    let bill = |(arm, spent): (&str, &Spending)| {
        let model = models.answering.get(arm).or(models.answering.values().next());
        let cost = model.and_then(|model| model.spec().pricing().cost(spent, spent));
        Bill { tokens: spent.usage, cost: cost.map(|cost| cost.amount) }
    };
    log.spent_by_arm().map(bill).sum()
}

/// Refuses an experiment, before anything is spent, if so many prompts exceed the model's window
/// that it could reach no verdict.
pub(crate) fn check_fit(study: &OpenStudy, packets: &Packets, models: &Connected) -> Result<()> {
    if models.answering.values().all(|model| model.window().is_none()) {
        return Ok(());
    }
    let (counter, tasks) = (packets::counter(&study.spec, study.base())?, study.plan.run_order());
    let questions = tasks.iter().map(|task| counter.count(&task.question));
    let questions = questions.collect::<Result<Vec<_>, _>>()?;
    let mut worst = None;
    for arm in study.spec.arm_names() {
        let sizes = tasks.iter().zip(&questions);
        let sizes = sizes.map(|(task, asked)| (asked + packets.get(&task.id, arm).tokens) as u64);
        let over: Vec<u64> =
            sizes.filter(|&size| models.of(arm).overflow(size).is_some()).collect();
        if over.len() as f64 > tasks.len() as f64 * study.spec.rule.failure_limit {
            worst = worst.max(over.iter().max().map(|&size| (size, arm, over.len())));
        }
    }
    let Some((size, arm, count)) = worst else { return Ok(()) };
    let Some(failure) = models.of(arm).overflow(size) else { return Ok(()) };
    let (finding, hint) = (failure.message, failure.hint.unwrap_or_default());
    let all = tasks.len();
    let problem = format!("under `{arm}`, {count} of {all} tasks cannot fit; at worst, {finding}");
    Err(Error::guard(Guard::PromptTruncated, problem, hint))
}

/// Makes the checks that precede the first run, and sends no prompt.
pub(crate) fn probe(study: &OpenStudy, packets: &Packets, models: &Connected) -> Result<()> {
    check_fit(study, packets, models)?;
    let maker = Jobs::new(study, packets)?;
    for task in study.plan.run_order().into_iter().take(1) {
        maker.of(task)?.iter().try_for_each(ctxlab_runner::Job::probe)?;
    }
    Ok(())
}

/// Withdraws the runs that did not get their treatment, so that they are made again now that the
/// cause may be gone. If it is not, the first of them stops the experiment once more.
pub(crate) fn withdraw_undelivered(study: &OpenStudy, log: &mut RunLog) -> Result<()> {
    if log.is_empty() || study.models.values().all(|model| model.capabilities().uses_job_tools) {
        return Ok(());
    }
    for attempt in RunLog::scan(study.folder.runs())?.attempts()? {
        let Attempt { stands, run, .. } = attempt?;
        if stands && delivery_faults(&run, &study.plan).next().is_some() {
            let mut line = Run::default();
            (line.task, line.arm, line.replicate, line.key) =
                (run.task, run.arm, run.replicate, run.key);
            (line.version, line.status, line.delivery) =
                (Run::VERSION, Status::Withdrawn, run.delivery);
            log.append(&line)?;
        }
    }
    Ok(())
}

/// Withdraws the logged runs whose inputs have changed, so that no stop can leave one standing.
pub(crate) fn withdraw_stale(
    study: &OpenStudy,
    packets: &Packets,
    models: &Connected,
    log: &mut RunLog,
) -> Result<()> {
    let maker = Jobs::new(study, packets)?;
    for task in study.plan.run_order() {
        let is_held = |arm: &str| (1..=study.spec.replicates).any(|n| log.holds(&task.id, arm, n));
        if study.spec.arm_names().into_iter().any(is_held) {
            for job in maker.of(task)? {
                log.review(&job, models.of(job.arm()))?;
            }
        }
    }
    Ok(())
}
