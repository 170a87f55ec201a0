//! Registering a plan in its folder. Once runs exist there, another plan needs an amendment.

use std::collections::HashMap;

use ctxlab_runner::Shard;
use ctxlab_stats::{Finding, Guard};
use ctxlab_words::Setting;

use crate::earlier::StoredVerdict;
use crate::error::{Error, Result, ensure};
use crate::folder::Folder;
use crate::plan::{Amendment, Plan, Registered, now};

/// What the caller has said about changing a plan that has runs.
#[derive(Clone, Copy)]
pub(crate) struct Consent<'a> {
    /// Accepts any change, for this reason.
    pub(crate) reason: Option<&'a str>,
    /// Accepts more tasks.
    pub(crate) is_extension: bool,
}

/// Writes `plan` into `folder`, and records any change as an amendment.
pub(crate) fn register(plan: &mut Plan, folder: &Folder, consent: Consent) -> Result<()> {
    if !folder.has_runs() {
        return plan.save(folder);
    }
    let (earlier, dir) = (Plan::load(folder)?, folder.path().display());
    let part = |shard: Option<Shard>| shard.map_or("every task".into(), |s| format!("shard {s}"));
    ensure!(
        earlier.shard == plan.shard,
        format!("`{dir}` holds the runs of {}, not of {}", part(earlier.shard), part(plan.shard)),
        "give each shard its own folder, and join them with `ctxlab merge`",
        Setting::Out
    );
    let changes = earlier.changes_to(plan);
    plan.created.clone_from(&earlier.created);
    plan.amendments.clone_from(&earlier.amendments);
    plan.stops.clone_from(&earlier.stops);
    let stop = stop(&earlier, folder);
    plan.stops.extend(stop.filter(|tasks| earlier.stops.last() < Some(tasks)));
    // An extension makes looks of its own.
    plan.stops.retain(|stop| plan.registered.spec.rule.extends.last() < Some(stop));
    if changes.is_empty() {
        return plan.resume(earlier, folder);
    }
    let Some(reason) = reason(&earlier, plan, folder, consent) else {
        let problem = format!("`{dir}` holds runs of another plan: {}", changes.join("; "));
        let hint = "undo the change, use a new folder, or record it as an amendment";
        return Err(Error::guard(Guard::PlanChanged, problem, hint)
            .about(Setting::Out)
            .about(Setting::Amend));
    };
    let truths: HashMap<_, _> = plan.truths().collect();
    let edited = earlier.truths().filter(|(id, truth)| truths.get(id) != Some(truth));
    let truths = edited.map(|(id, truth)| (id.to_owned(), truth.to_string())).collect();
    plan.amendments.push(Amendment {
        date: now(),
        reason: reason.to_owned(),
        changes,
        verdict: ending(&earlier, folder).map(|verdict| verdict.past),
        replaced: earlier.hash,
        truths: Some(truths),
    });
    plan.save(folder)
}

/// Why `plan` may replace `earlier`, if it may. A change needs no reason from the caller if it cannot
/// serve to keep some runs and replace others by their results.
pub(crate) fn reason<'a>(
    earlier: &Plan,
    plan: &Plan,
    folder: &Folder,
    consent: Consent<'a>,
) -> Option<&'a str> {
    let before = &earlier.registered;
    let is_undone_by = |undo: &dyn Fn(&mut Registered)| {
        let mut undone = plan.clone();
        undo(&mut undone.registered);
        earlier.changes_to(&undone).is_empty()
    };
    let shorten = |Registered { spec, tasks, .. }: &mut Registered| {
        tasks.retain(|task| before.tasks.contains(task));
        spec.tasks.limit = before.spec.tasks.limit;
        spec.rule.extends.clone_from(&before.spec.rule.extends);
    };
    let unmend = |Registered { spec, inputs, .. }: &mut Registered| {
        spec.arms.clone_from(&before.spec.arms);
        spec.model.name = std::mem::replace(&mut spec.model, before.spec.model.clone()).name;
        inputs.clone_from(&before.inputs);
    };
    let has_prices = !plan.registered.prices.is_empty();
    if consent.reason.is_some() {
        consent.reason
    } else if has_prices
        && is_undone_by(&|own| own.prices.clone_from(&before.prices))
        && is_unfinished(earlier, folder)
    {
        Some("prices were given before the experiment had finished")
    } else if consent.is_extension && is_undone_by(&shorten) {
        Some("the study was extended by more tasks")
    } else if is_undone_by(&unmend) && was_undelivered(earlier, folder) {
        Some("an arm did not get its treatment, and was mended")
    } else if is_undone_by(&|own| own.scripts.clone_from(&before.scripts)) {
        // A changed script replaces the runs of every arm.
        Some("the agent's scripts were edited")
    } else {
        None
    }
}

/// The folder's verdict, if it is of `plan`.
fn ending(plan: &Plan, folder: &Folder) -> Option<StoredVerdict> {
    StoredVerdict::of(folder).filter(|verdict| verdict.past.plan_hash == plan.hash)
}

/// The tasks that the folder's verdict rests on, if the work had stopped before the end of `plan`.
fn stop(plan: &Plan, folder: &Folder) -> Option<usize> {
    let StoredVerdict { past, sequential, .. } = ending(plan, folder)?;
    let is_judged = past.advice.as_deref() != Some("invalid");
    sequential.filter(|look| is_judged && look.is_stop()).map(|look| look.tasks)
}

/// Whether runs of `plan` are still to be made in `folder`, or so many failed that they must be repeated.
pub(crate) fn is_unfinished(plan: &Plan, folder: &Folder) -> bool {
    ending(plan, folder).is_none_or(
        |StoredVerdict { complete, runs, answered, past, outages, .. }| {
            let has_ended = complete || runs >= plan.run_order().len() * plan.runs_per_task();
            !has_ended
                || (past.advice.as_deref() == Some("undecided") && outages > 0)
                || (past.advice.as_deref() == Some("invalid")
                    && answered.is_some_and(|answered| answered < runs))
        },
    )
}

/// Whether the verdict of `plan` found an arm without its treatment.
fn was_undelivered(plan: &Plan, folder: &Folder) -> bool {
    let is_undelivered = |finding: &Finding| {
        matches!(finding.name, Guard::NotDelivered | Guard::ControlContaminated)
    };
    ending(plan, folder).is_some_and(|ending| ending.guards.voiding().any(is_undelivered))
}
