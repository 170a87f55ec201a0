//! The guards against tasks that leak, and how the tasks were found.

use ctxlab_report::TextTable;
use ctxlab_stats::{Finding, Guard};
use ctxlab_tasks::{Split, Task};
use ctxlab_words::count;

use crate::evidence::{Doubt, Evidence, some};
use crate::plan::{Mined, Plan};

/// The tasks that their own questions put in doubt, which is known before any run.
pub(crate) fn doubts(plan: &Plan) -> Vec<Doubt> {
    let mut evidence = Evidence::default();
    leave_out(plan, &mut evidence);
    evidence.doubts
}

/// Returns which evaluation of the held-out tasks this is, if the plan has any.
pub(super) fn add(plan: &Plan, evidence: &mut Evidence) -> Option<usize> {
    leave_out(plan, evidence);
    crate::claims::commands::add(plan, evidence);
    evidence.findings.push(future_visible(plan));
    let evaluation = held_out_reused(plan, evidence);
    evidence.limits.extend(plan.sourcing.fallback.clone());
    for history in &plan.sourcing.mined {
        history.describe(evidence);
    }
    if plan.tasks().iter().any(|task| task.origin.as_deref() == Some("commit")) {
        evidence.design_limits.push(
            "Questions mined from commit messages were written by someone who knew the fix, so they are closer to the code than a user's report would be.".into(),
        );
    }
    evaluation
}

fn stale_notes(plan: &Plan, evidence: &mut Evidence) {
    let (guard, stale, unfit) = (Guard::NotesStale, &plan.sourcing.stale, plan.sourcing.unfit);
    evidence.limits.extend((unfit > 0).then(|| {
        format!(
            "Mining passed over {}, where the code lacks what the notes rely on.",
            ctxlab_words::count(unfit, "older change")
        )
    }));
    if stale.is_empty() {
        let has_notes = plan.spec().arms.iter().any(|arm| arm.notes_file().is_some())
            && plan.version.places_notes_exactly();
        return evidence.findings.push(if has_notes {
            guard.passed("No task's commit lacks much of what the notes name.")
        } else {
            guard.not_applicable("No notes were checked against the tasks' commits.")
        });
    }
    let lacking: std::collections::BTreeSet<_> =
        stale.values().flatten().map(|name| format!("`{name}`")).collect();
    let cause = format!(
        "The notes rely on what is not there in {} ({})",
        count(stale.len(), "task"),
        some(lacking.into_iter(), ", ")
    );
    evidence.findings.push(guard.fired(format!("{cause}. Such tasks are left out.")));
    let planned = plan.tasks().iter().map(|task| task.id.clone());
    let tasks: Vec<_> = planned.filter(|id| stale.contains_key(id)).collect();
    evidence.doubts.extend((!tasks.is_empty()).then_some(Doubt { guard, tasks, left_out: true }));
    let remedy =
        "no run was made; give tasks at newer commits, or test the notes of an older revision";
    evidence
        .voids
        .extend(plan.is_too_stale().then(|| crate::evidence::InvalidReason::new(cause, remedy)));
}

fn leave_out(plan: &Plan, evidence: &mut Evidence) {
    let tasks = plan.tasks();
    stale_notes(plan, evidence);
    answer_in_question(tasks, evidence);
    // A copy of a task that does not count is not counted twice.
    let counts =
        |task: &&Task| !task.is_control() && ctxlab_tasks::answer_in_question(task).is_empty();
    let (guard, copies) = (Guard::CopiedTask, ctxlab_tasks::copies(tasks.iter().filter(counts)));
    if copies.is_empty() {
        return evidence.findings.push(guard.passed("No task repeats another."));
    }
    let named = copies.iter().map(|(copy, first)| format!("`{}` repeats `{}`", copy.id, first.id));
    evidence.findings.push(guard.fired(format!(
        "{} of {} tasks are duplicates, and are left out of the decision: {}.",
        copies.len(),
        tasks.len(),
        some(named, ", ")
    )));
    let tasks = copies.iter().map(|(copy, _)| copy.id.clone()).collect();
    evidence.doubts.push(Doubt { guard, tasks, left_out: true });
}

fn answer_in_question(tasks: &[Task], evidence: &mut Evidence) {
    let guard = Guard::AnswerInQuestion;
    let leaks = tasks.iter().filter_map(|task| {
        Some((task, ctxlab_tasks::answer_in_question(task).into_iter().next()?))
    });
    let (ids, quotes): (Vec<String>, Vec<String>) = leaks
        .map(|(task, leak)| (task.id.clone(), format!("`{}` says `{}`", task.id, leak.quote)))
        .unzip();
    if ids.is_empty() {
        let has_answers =
            tasks.iter().any(|task| !(task.gold_files.is_empty() && task.rubric.is_empty()));
        evidence.findings.push(if has_answers {
            guard.passed("No question names its gold file or states a fact of its rubric.")
        } else {
            guard.not_applicable("No task has gold files or a rubric.")
        });
        return;
    }
    evidence.findings.push(guard.fired(format!(
        "{} of {} questions give their answer away, and are left out of the decision: {}.",
        ids.len(),
        tasks.len(),
        some(quotes.into_iter(), ", ")
    )));
    evidence.doubts.push(Doubt { guard, tasks: ids, left_out: true });
}

/// A plan with a visible fix is never made, so all that is left to say is what was checked.
fn future_visible(plan: &Plan) -> Finding {
    match plan.sourcing.fixes_checked {
        0 => Guard::FutureVisible.not_applicable("No task names a fix that its repository has."),
        checked => Guard::FutureVisible.passed(format!(
            "For {checked} of {} tasks the fix is known, and is in neither the files nor the history that runs see.",
            plan.tasks().len()
        )),
    }
}

fn held_out_reused(plan: &Plan, evidence: &mut Evidence) -> Option<usize> {
    let guard = Guard::HeldOutReused;
    if !plan.tasks().iter().any(|task| task.split == Some(Split::HeldOut)) {
        evidence.findings.push(guard.not_applicable("No held-out task is run."));
        return None;
    }
    let earlier = plan.sourcing.held_out_seen_by.iter().filter(|hash| **hash != plan.hash).count();
    evidence.findings.push(if earlier == 0 {
        guard.passed("This is evaluation 1 of the held-out tasks.")
    } else {
        guard.fired(format!(
            "{} ran the held-out tasks before, so this plan may have been tuned to them.",
            count(earlier, "other plan")
        ))
    });
    Some(earlier + 1)
}

impl Mined {
    fn describe(&self, evidence: &mut Evidence) {
        let Self { repo, head, funnel, .. } = self;
        let mut table = TextTable::new(format!("Tasks mined from {repo}"), ["Commits", "Count"]).note(format!(
            "The history of {head:.12}. Each commit counts under the first filter that dropped it."
        ));
        table.push(["read".into(), funnel.commits.to_string()]);
        for (why, commits) in &funnel.dropped {
            table.push([format!("dropped: {why}"), commits.to_string()]);
        }
        table.push(["kept as tasks".into(), funnel.kept.to_string()]);
        evidence.show(table);
        if funnel.widened {
            evidence.limits.push(format!("`{repo}` has few fixes, so any small change became a task, with file names redacted."));
        }
        if funnel.shallow {
            evidence.limits.push(format!(
                "`{repo}` is a shallow clone; `git fetch --unshallow` would give more tasks."
            ));
        }
    }
}
