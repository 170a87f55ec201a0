//! Registering a plan in its folder. Once runs exist there, another plan needs an amendment.

use ctxlab_runner::Shard;
use ctxlab_stats::{Finding, Guard, Guards};
use ctxlab_words::Setting;
use serde::Deserialize;

use crate::error::{Error, Result, ensure};
use crate::folder::{Folder, read_document};
use crate::plan::{Amendment, PastVerdict, Plan, Registered, now};

/// Writes `plan` into `folder`, with any change recorded under the caller's `reason`.
pub(crate) fn register(
    plan: &mut Plan,
    folder: &Folder,
    reason: Option<&str>,
    is_extension: bool,
) -> Result<()> {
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
    if changes.is_empty() {
        return plan.resume(earlier, folder);
    }
    let Some(reason) = reason.or_else(|| evident_reason(&earlier, plan, folder, is_extension))
    else {
        let problem = format!("`{dir}` holds runs of another plan: {}", changes.join("; "));
        let hint = "undo the change, use a new folder, or record it as an amendment";
        return Err(Error::guard(Guard::PlanChanged, problem, hint)
            .about(Setting::Out)
            .about(Setting::Amend));
    };
    let verdict = read_document::<PastVerdict>(&folder.verdict(), u32::MAX).ok();
    plan.amendments.push(Amendment {
        date: now(),
        reason: reason.to_owned(),
        changes,
        verdict: verdict.filter(|verdict| verdict.plan_hash == earlier.hash),
        replaced: earlier.hash,
    });
    plan.save(folder)
}

/// The reason for a change that needs none from the caller, because it cannot serve to keep some
/// runs and replace others by their results.
fn evident_reason(
    earlier: &Plan,
    plan: &Plan,
    folder: &Folder,
    is_extension: bool,
) -> Option<&'static str> {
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
    if is_extension && is_undone_by(&shorten) {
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

/// Whether the verdict of `plan` found an arm without its treatment.
fn was_undelivered(plan: &Plan, folder: &Folder) -> bool {
    #[derive(Deserialize)]
    struct Stored {
        plan_hash: String,
        guards: Guards,
    }
    let is_undelivered = |finding: &Finding| {
        matches!(finding.name, Guard::NotDelivered | Guard::ControlContaminated)
    };
    read_document::<Stored>(&folder.verdict(), u32::MAX).is_ok_and(|stored| {
        stored.plan_hash == plan.hash && stored.guards.voiding().any(is_undelivered)
    })
}
