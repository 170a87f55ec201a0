//! The last stage of whatever adds to a folder: its verdict, its report and its seal.

use crate::earlier;
use crate::error::Result;
use crate::folder::absolute;
use crate::ledger::Ledger;
use crate::packets::Packets;
use crate::page::{self, ReportFormat};
use crate::receipts;
use crate::spec::Spec;
use crate::verdict::{self, Verdict};

/// Writes `scores.csv`, `verdict.json`, `report.html` and the receipts from what the folder holds.
///
/// If `spec` is given, it supplies the settings that the plan leaves out, such as endpoints.
pub(crate) fn conclude(mut ledger: Ledger, spec: Option<&Spec>) -> Result<Verdict> {
    earlier::keep_verdict(ledger.folder)?;
    let verdict = verdict::reach(&mut ledger)?;
    verdict.save(&ledger)?;
    let page = page::of_experiment(&ledger, &verdict, ReportFormat::Html)?;
    ctxlab_io::write_atomic(&ledger.folder.report(), page.as_bytes())?;
    let (plan, dir) = (ledger.plan, absolute(ledger.folder.path())?);
    if plan.spec().pull_request {
        let summary = page::of_experiment(&ledger, &verdict, ReportFormat::Markdown)?;
        ctxlab_io::write_atomic(&dir.join("summary.md"), summary.as_bytes())?;
    }
    if plan.spec().sectioned_arm().is_some()
        && verdict.complete
        && let Some(sections) = Packets::load_index(ledger.folder)?.sections
    {
        for (name, text) in
            sections.outputs(&verdict.stats, spec.unwrap_or(plan.spec()), plan, &dir)?
        {
            if spec.is_some() || !dir.join(&name).exists() {
                ctxlab_io::write_atomic(&dir.join(name), text.as_bytes())?;
            }
        }
    }
    receipts::seal(ledger.plan, ledger.folder)?;
    tracing::info!(folder = %ledger.folder.path().display(), "sealed");
    Ok(verdict)
}
