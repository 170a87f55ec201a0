//! An experiment's verdict on one screen.

use std::path::Path;

use ctxlab_experiment::{Slice, Verdict};
use ctxlab_stats::{Advice, Guard, GuardStatus};
use serde::Serialize;

use crate::output::{Output, Status, note, table};
use crate::summary;

const MOST_SLICES: usize = 10;
/// Longer findings are cut here; the report has them whole.
const WIDTH: usize = 150;

/// What `--require` asks of a verdict.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Required {
    /// The advice is `adopt`
    Fund,
    /// No candidate is shown to be harmful or to lose a needed rule, and the experiment is valid and finished
    NotHarmful,
}

impl Required {
    /// How to exit after `verdict`.
    pub(crate) fn status(required: Option<Self>, verdict: &ctxlab_stats::Verdict) -> Status {
        let is_met = required.is_none_or(|required| match required {
            Self::Fund => verdict.advice == Advice::Adopt,
            Self::NotHarmful => verdict.is_not_harmful(),
        });
        if is_met { Status::Done } else { Status::CheckFailed }
    }
}

/// Prints the verdict, and says how to exit.
pub(crate) fn print(
    verdict: &Verdict,
    required: Option<Required>,
    output: Output,
) -> anyhow::Result<Status> {
    #[derive(Serialize)]
    struct Document<'a> {
        folder: std::borrow::Cow<'a, str>,
        #[serde(flatten)]
        verdict: &'a Verdict,
    }
    let document = Document { folder: Path::to_string_lossy(verdict.folder()), verdict };
    output.result(&document, || text(verdict))?;
    if verdict.answered == 0 && verdict.stats.advice == Advice::Invalid {
        note(format_args!("error: {}", verdict.stats.sentence));
        return Ok(Status::BadInput);
    }
    // Runs that are still missing may be the ones that would show harm.
    let is_open = verdict.outages > 0 && verdict.stats.advice == Advice::Undecided;
    if required.is_some() && (!verdict.complete || is_open) {
        note("error: the experiment did not finish, so the check does not pass");
        note("hint: finish it by running the same command again, or by merging all of its shards");
        return Ok(Status::CheckFailed);
    }
    for check in verdict.stats.checks.iter().filter(|check| check.lost && required.is_some()) {
        note(format_args!("error: the candidate breaks the rule `{}` more often", check.info.name));
    }
    Ok(Required::status(required, &verdict.stats))
}

fn text(verdict: &Verdict) -> String {
    let gradings = verdict.gradings.as_ref();
    summary::paragraphs([
        summary::advice(&verdict.stats, gradings) + &summary::lines(verdict.correction.clone()),
        heading(verdict),
        summary::figures(&verdict.stats),
        slices(verdict),
        summary::remarks(&verdict.stats, gradings),
        guards(verdict),
        files(verdict),
    ])
}

/// The lines that name the report and the other files that the experiment wrote.
fn files(verdict: &Verdict) -> String {
    let mut others = vec![("Summary", "summary.md")];
    if !verdict.stats.parts.iter().all(ctxlab_stats::Part::is_kept) {
        others.push(("Trimmed notes", "trimmed"));
        others.push(("To confirm them, run `ctxlab experiment` on", "confirm.toml"));
    }
    let others = others.into_iter().map(|(label, name)| (label, verdict.folder().join(name)));
    let all =
        [("Report", verdict.report())].into_iter().chain(others.filter(|(_, path)| path.exists()));
    summary::lines(all.map(|(label, path)| format!("{label}: {}", path.display())))
}

fn heading(verdict: &Verdict) -> String {
    let Verdict { title, model, runs, planned_runs, plan_hash, .. } = verdict;
    let caveat = if ctxlab_runner::ModelSpec::named(model).capabilities().is_searcher {
        " (a simple searcher, not a model)"
    } else {
        ""
    };
    let of_plan = if runs < planned_runs { format!(" of {planned_runs}") } else { String::new() };
    let reused = match verdict.figures.reused.values().sum() {
        0_usize => String::new(),
        reused => format!(" ({reused} reused from an earlier experiment)"),
    };
    format!(
        "{title}\nAnswered by {model}{caveat}: {runs}{of_plan} runs{reused}, plan {plan_hash:.12}\n"
    )
}

/// A table of each arm's mean score within each class, tier or split.
fn slices(verdict: &Verdict) -> String {
    let (arms, scale) =
        (|| verdict.stats.arm_means.keys(), ctxlab_report::Scale::of(&verdict.stats));
    let row = |Slice { by, part, verdict, .. }: &Slice| {
        let is_doubt = Guard::ALL.iter().any(|guard| guard.name() == by);
        let name = if is_doubt { format!("{part} {by}") } else { format!("{by} {part}") };
        let mean = |arm| verdict.arm_means.get(arm).map_or("-".into(), |&mean| scale.mean(mean));
        [name, verdict.tasks.to_string()].into_iter().chain(arms().map(mean)).collect()
    };
    let mut rows =
        vec![["mean".into(), "tasks".into()].into_iter().chain(arms().cloned()).collect()];
    rows.extend(verdict.slices.iter().take(MOST_SLICES).map(row));
    match verdict.slices.len() {
        0 => String::new(),
        1..=MOST_SLICES => table(&rows),
        all => format!("{}… and {} more in the report\n", table(&rows), all - MOST_SLICES),
    }
}

fn guards(verdict: &Verdict) -> String {
    let [passed, fired, idle] =
        [GuardStatus::Passed, GuardStatus::Fired, GuardStatus::NotApplicable]
            .map(|status| verdict.guards.with_status(status).count());
    let counts = format!("Guards: {passed} passed, {fired} fired, {idle} not applicable");
    let findings = verdict.guards.with_status(GuardStatus::Fired).map(|finding| {
        let line = format!("  {}: {}", finding.name, finding.detail.replace('\n', " "));
        if line.chars().count() > WIDTH { format!("{line:.WIDTH$}…") } else { line }
    });
    summary::lines(std::iter::once(counts).chain(findings))
}
