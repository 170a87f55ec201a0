//! A verdict as text for the terminal.

use ctxlab_report::{Explained, TextTable};
use ctxlab_stats::{Gradings, GuardStatus, Verdict};

use crate::output::table;

/// The advice, the figures, and the guards that fired.
pub(crate) fn verdict(verdict: &Explained, others: Option<&Gradings<Explained>>) -> String {
    let fired = verdict.findings.iter().filter(|finding| finding.status == GuardStatus::Fired);
    let guards = fired.map(|finding| format!("guard {}: {}", finding.name, finding.detail));
    paragraphs([
        advice(verdict, others),
        figures(verdict),
        paragraphs(others.into_iter().flat_map(ctxlab_report::agreement_tables).map(noted)),
        remarks(verdict, others),
        lines(guards),
    ])
}

/// The headline, any other candidate that is harmful, and what weakens the advice.
pub(crate) fn advice(verdict: &Explained, gradings: Option<&Gradings<Explained>>) -> String {
    let weakening = gradings.and_then(ctxlab_report::disagreement).into_iter();
    let weakening = weakening.chain(verdict.caveats().iter().cloned());
    let known = verdict.known.iter().map(|line| format!("  {line}"));
    lines(
        [verdict.headline()].into_iter().chain(known).chain(verdict.other_harms()).chain(weakening),
    )
}

/// Arm means, differences, sections and ratios, as tables.
pub(crate) fn figures(verdict: &Verdict) -> String {
    let arms: Vec<&str> = verdict.failures.arms.keys().map(String::as_str).collect();
    paragraphs(ctxlab_report::main_tables(verdict, &arms).map(noted))
}

pub(crate) fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| line + "\n").collect()
}

/// Joins the parts that hold anything.
pub(crate) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join("\n")
}

/// A table of the report's with its note; nothing if it has no rows.
fn noted(mut figures: TextTable) -> String {
    if figures.is_empty() {
        return String::new();
    }
    figures.rows[0].iter_mut().for_each(|title| *title = title.to_lowercase());
    table(&figures.rows) + &lines(Some(figures.note).filter(|note| !note.is_empty()))
}

/// The notes that weaken nothing.
pub(crate) fn remarks(verdict: &Explained, gradings: Option<&Gradings<Explained>>) -> String {
    let agreement = (gradings.filter(|all| all.same_advice))
        .map(|all| format!("The advice is the same under all {} gradings.", all.gradings.len()));
    lines(verdict.remarks().iter().cloned().chain(agreement))
}
