//! A verdict as text for the terminal.

use ctxlab_report::{Explained, Line, Lines, TextTable};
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

/// The first screen: the advice, its lines, the next step, and what weakens it.
pub(crate) fn advice(verdict: &Explained, gradings: Option<&Gradings<Explained>>) -> String {
    let weakening = gradings.and_then(ctxlab_report::disagreement).into_iter();
    let weakening = weakening.chain(verdict.caveats().iter().cloned());
    let known = if verdict.is_judged() { verdict.lines() } else { Vec::new() };
    let head = [verdict.headline()].into_iter().chain(verdict.other_harms());
    let next = format!("Next: {}", verdict.next_step);
    lines(head.chain(aligned(&known, verdict)).chain([next]).chain(weakening))
}

/// The lines in three columns, under their subjects unless the headline names the only one.
fn aligned(all: &[Lines], verdict: &Verdict) -> Vec<String> {
    let width = |cell: fn(&Line) -> &String| {
        let cells = all.iter().flat_map(|own| &own.lines).map(cell);
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let (labels, findings) = (width(|line| &line.label), width(|line| &line.finding));
    let has_subjects = all.len() > 1 || !verdict.parts.is_empty();
    let mut text = Vec::new();
    for Lines { subject, lines, .. } in all {
        text.extend(has_subjects.then(|| format!("{subject}:")));
        text.extend(lines.iter().map(|Line { label, finding, figures, .. }| {
            format!("  {label:labels$}   {finding:findings$}   {figures}").trim_end().to_owned()
        }));
    }
    text
}

/// Arm means, differences and sections, as tables.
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
