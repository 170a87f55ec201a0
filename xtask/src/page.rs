//! Hands a score table to the report.

use std::collections::BTreeSet;
use std::path::Path;

use ctxlab_experiment::ReportFormat;
use ctxlab_report::{Explained, Report};
use ctxlab_stats::{Gradings, RuleKind, Table};

/// With more classes than this, a class is taken to label a single task, and the report is not
/// divided by class.
const MOST_CLASSES: usize = 30;

/// Writes the report on the score table that was read from `source`.
pub(crate) fn write_scores(
    path: &Path,
    sources: &[std::path::PathBuf],
    notes: &[String],
    table: &Table,
    verdict: &Explained,
    gradings: Option<&Gradings<Explained>>,
) -> anyhow::Result<()> {
    let rule = &verdict.rule;
    let title = match (&rule.candidates[..], rule.defaults.join(" and ")) {
        _ if rule.kind == RuleKind::Oracle => "Is a router over these arms worth building?".into(),
        (candidates, defaults) => {
            let arm = if let [only] = candidates { only } else { "any arm" };
            match rule.kind {
                RuleKind::Saving => format!("Is {arm} cheaper than {defaults}, and no worse?"),
                RuleKind::BetterOrCheaper => format!("Is {arm} better or cheaper than {defaults}?"),
                _ => format!("Does {arm} beat {defaults}?"),
            }
        }
    };
    let mut report = Report::new(title, verdict.clone(), table);
    let names = sources.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy());
    let names = names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let [low, high] = table.scale();
    let tasks = ctxlab_words::count(verdict.tasks, "task");
    report.setup("Answered by", "Not known: the runs were made elsewhere.");
    report.setup("Tasks", format!("{tasks}, read from {names}."));
    report
        .setup("Score", format!("As the table gives it, from {low} to {high}. Higher is better."));
    for note in notes {
        report.limit(note);
    }
    report.limit(
        "Only the scores were seen, so nothing shows what each arm was given or how it was graded.",
    );

    let pooled = table.tasks().iter().filter(|task| task.pooled);
    let classes: BTreeSet<&str> = pooled.map(|task| task.class.as_str()).collect();
    if (2..=MOST_CLASSES).contains(&classes.len()) {
        for class in classes {
            let part = rule.judge(&table.filter(|task| task.class == class))?;
            report.slice("class", if class.is_empty() { "no class" } else { class }, part);
        }
    }
    if let Some(gradings) = gradings {
        report.gradings(gradings);
        for table in ctxlab_report::agreement_tables(gradings) {
            report.table(table);
        }
    }
    Ok(ctxlab_io::write_atomic(path, ReportFormat::of(path).render(&report)?.as_bytes())?)
}
