//! The report on an experiment's folder.

mod runs;
mod setup;
mod steps;

use std::path::Path;

use ctxlab_report::{Report, Topic};
use ctxlab_stats::Table;

use crate::error::Result;
use crate::evidence::{DELIVERY, PACKETS, SPENDING, TOOL_CALLS};
use crate::findings::NO_MODEL;
use crate::ledger::Ledger;
use crate::verdict::{Scope, Slice, Verdict};

/// The form of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReportFormat {
    /// One page that needs no other file.
    Html,
    /// A summary for a pull request.
    Markdown,
}

impl ReportFormat {
    /// What a file of this name should hold.
    pub fn of(path: &Path) -> Self {
        let ends_in = |ending| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
        if ends_in("md") || ends_in("markdown") { Self::Markdown } else { Self::Html }
    }

    /// Any report, in this form.
    pub fn render(self, report: &Report<'_>) -> Result<String> {
        Ok(match self {
            Self::Html => report.html()?,
            Self::Markdown => report.markdown(),
        })
    }
}

/// The report as text. It depends on the folder's files alone.
pub(crate) fn of_experiment(
    ledger: &Ledger,
    verdict: &Verdict,
    format: ReportFormat,
) -> Result<String> {
    let plan = ledger.plan;
    let scope = Scope::new(plan, &verdict.doubts);
    let scores = {
        let registered = ledger.table(&ledger.gradings[0])?;
        let rows = registered.rows();
        Table::from_rows(
            rows.map(|row| row.pooled(row.pooled && !scope.left_out.contains_key(row.task))),
        )?
        .with_arms(&plan.spec().arm_names())
    };

    let mut report = Report::new(&verdict.title, verdict.stats.clone(), &scores);
    report.registered(&plan.hash).arm_order(&plan.spec().arm_names());
    setup::describe(&mut report, plan, &scope, verdict);
    report.fact("Date", plan.created.split('T').next().unwrap_or_default());
    if plan.models.values().any(|model| model.capabilities().is_searcher) {
        report.notice(NO_MODEL);
    }
    if let Some(correction) = &verdict.correction {
        report.notice(correction);
    }
    report.guards(verdict.guards.clone());
    for limit in &verdict.limits {
        report.limit(limit);
    }
    for Slice { by, part, verdict: sliced } in &verdict.slices {
        let is_doubt = verdict.doubts.iter().any(|doubt| doubt.guard.name() == by);
        let part = if is_doubt { format!("{part} its tasks") } else { part.clone() };
        report.slice(by, part, (**sliced).clone());
    }
    if let Some(gradings) = &verdict.gradings {
        report.gradings(gradings);
    }
    let (leading, others): (Vec<_>, Vec<_>) =
        verdict.sections.iter().partition(|section| section.title == DELIVERY);
    for section in leading.into_iter().chain(others) {
        let topic = match &*section.title {
            SPENDING => Topic::Cost,
            DELIVERY | PACKETS | TOOL_CALLS => Topic::Delivery,
            _ => Topic::Other,
        };
        report.table_on(topic, section.clone());
    }
    report.why(&verdict.figures.why);
    if format == ReportFormat::Html {
        runs::add(&mut report, ledger)?;
    }
    format.render(&report)
}
