//! What `facts` prints for people. `--json` gives the same data, with nothing shortened.

use std::path::Path;

use ctxlab_provenance::{About, Disagreement, Fact, Facts, Finding, Receipt, Report};
use ctxlab_words::count;
use serde_json::Value;

use super::By;

/// The most items that are shown of one list.
const SHOWN: usize = 40;
/// The most characters that are shown of one value.
const WIDTH: usize = 100;

/// Links or citations that lead nowhere, each with its fact.
type LooseEnds<'a> = [(&'a Fact, &'a str)];

pub(super) fn built(facts: &Facts, file: &Path, links: &LooseEnds, cites: &LooseEnds) -> String {
    let listed = |label: &str, ends: &LooseEnds| {
        let line = |&(fact, to)| format!("{label:11} {} → {to}  {}", title(fact), place(fact));
        ends.iter().map(line).collect()
    };
    let disagreements =
        facts.disagreements().map(|Disagreement { subject, property, facts, .. }| {
            let side = |fact: &Fact| format!("{} ({})", brief(&fact.value), place(fact));
            let sides: Vec<_> = facts.iter().map(side).collect();
            format!("disagree    {subject} {property}: {}", sides.join(" / "))
        });
    let lists = [disagreements.collect(), listed("unresolved", links), listed("no file", cites)];
    let mut lines = lists.map(capped).concat();
    let all = count(facts.all().len(), "fact");
    let subjects = count(facts.subjects().count(), "subject");
    let sources = count(facts.sources().len(), "file");
    lines.push(format!("{}: {all} about {subjects}, from {sources}", file.display()));
    finish(&lines)
}

pub(super) fn about(about: &About<'_>) -> String {
    let mut lines = Vec::new();
    for receipts in about.facts.chunk_by(|a, b| a.fact.subject == b.fact.subject) {
        lines.push(receipts[0].fact.subject.clone());
        let width =
            receipts.iter().map(|r| r.fact.property.chars().count()).max().unwrap_or(0).min(32);
        for Receipt { fact, .. } in receipts {
            let disputed = about.disagreements.iter().any(|found| found.facts.contains(fact));
            let unresolved = fact.links.iter().filter(|link| link.unresolved);
            let marks = unresolved.map(|link| format!("  [unresolved: {}]", link.to));
            let marks: String =
                marks.chain(disputed.then(|| "  [sources disagree]".into())).collect();
            let (id, property, value) = (&fact.id, &fact.property, brief(&fact.value));
            lines.push(format!("  {id}  {property:width$}  {value}{marks}  ({})", place(fact)));
        }
    }
    if about.facts.is_empty() {
        lines.push("no source describes it, so these links are unresolved".to_owned());
    } else if !about.referenced_by.is_empty() {
        lines.push("referenced by".to_owned());
    }
    let row = |Receipt { fact, .. }: &Receipt<'_>| {
        format!("  {}  {}  ({})", fact.id, title(fact), place(fact))
    };
    lines.extend(capped(about.referenced_by.iter().map(row).collect()));
    finish(&lines)
}

pub(super) fn receipt(receipt: &Receipt<'_>) -> String {
    let fact = receipt.fact;
    let commit = match (receipt.commit, receipt.uncommitted) {
        (Some(commit), false) => commit.to_owned(),
        (Some(commit), true) => format!("{commit}, with uncommitted changes to the source"),
        (None, _) => "none".to_owned(),
    };
    let mut rows = vec![
        ("id", fact.id.clone()),
        ("subject", fact.subject.clone()),
        ("property", fact.property.clone()),
        ("value", plain(&fact.value)),
        ("source", place(fact)),
        ("record", fact.record.clone()),
        ("field", fact.field.clone()),
        ("hash", fact.hash.clone()),
        ("commit", commit),
    ];
    for link in &fact.links {
        let mark = if link.unresolved { " (unresolved)" } else { "" };
        rows.push(("links to", format!("{}{mark}", link.to)));
    }
    for cited in &fact.cites {
        let found =
            cited.hash.clone().unwrap_or_else(|| format!("{:?}", cited.found).to_lowercase());
        rows.push(("cites", format!("{} ({found})", cited.path.as_ref().unwrap_or(&cited.target))));
    }
    finish(&rows.iter().map(|(label, text)| format!("{label:9} {text}")).collect::<Vec<_>>())
}

pub(super) fn report(report: &Report, by: By) -> String {
    let (drifted, unchecked): (Vec<_>, Vec<_>) =
        report.findings.iter().partition(|found| found.drift);
    // A deleted record is one event, however many fields it had.
    let is_one_event = |a: &&Finding, b: &&Finding| {
        a.new.is_none() && (&a.source, &a.record, &a.reason) == (&b.source, &b.record, &b.reason)
    };
    let moved =
        report.moved.iter().map(|moved| format!("moved         {} → {}", moved.from, moved.to));
    let uncovered = report.not_covered.iter().map(|new| {
        let fields = if new.new_record { "(new record)".to_owned() } else { new.fields.join(", ") };
        format!("not covered   {} {fields}  {}:{}", new.subject, new.source, new.line)
    });
    let unreadable = report.unreadable.iter().map(|reason| format!("unreadable    {reason}"));
    let lists = [
        unchecked.chunk_by(is_one_event).map(event).collect(),
        moved.collect(),
        uncovered.collect(),
        unreadable.collect(),
        drifted.chunk_by(is_one_event).map(event).collect(),
    ];
    let mut lines = lists.map(capped).concat();
    let (counts, unit) = (report.counts, if by == By::Record { "records" } else { "facts" });
    lines.push(format!(
        "{}: {} {unit} fresh, {} stale, {} missing, {} unverifiable",
        if report.drift { "drift" } else { "no drift" },
        counts.fresh,
        counts.stale,
        counts.missing,
        counts.unverifiable,
    ));
    finish(&lines)
}

fn event(findings: &[&Finding]) -> String {
    let Finding { state, subject, source, line, reason, old, new, .. } = findings[0];
    let fields = if findings.len() > 1 {
        &format!("({} fields)", findings.len())
    } else {
        &findings[0].field
    };
    let what = new.as_ref().map_or_else(|| reason.clone(), |new| change(&plain(old), &plain(new)));
    format!("{state:13} {subject} {fields}: {what}  {source}:{line}")
}

/// Shows both values, starting shortly before their first difference.
fn change(old: &str, new: &str) -> String {
    let shared = old.chars().zip(new.chars()).take_while(|(a, b)| a == b).count();
    let skip = if shared > WIDTH / 2 { shared - WIDTH / 4 } else { 0 };
    format!("{} → {}", excerpt(old, skip), excerpt(new, skip))
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) if !text.is_empty() => text.clone(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(plain).collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

fn brief(value: &Value) -> String {
    excerpt(&plain(value), 0)
}

fn excerpt(text: &str, skip: usize) -> String {
    let dots = |is_cut| if is_cut { "…" } else { "" };
    let part: String = text.chars().skip(skip).take(WIDTH).collect();
    format!("{}{part}{}", dots(skip > 0), dots(text.chars().count() > skip + WIDTH))
}

fn title(fact: &Fact) -> String {
    format!("{} {}", fact.subject, fact.property)
}

fn place(fact: &Fact) -> String {
    format!("{}:{}", fact.source, fact.line)
}

fn capped(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > SHOWN {
        let more = lines.split_off(SHOWN).len();
        lines.push(format!("… and {more} more like these; --json lists all"));
    }
    lines
}

/// A source's text must not break a line, or steer the terminal.
fn finish(lines: &[String]) -> String {
    lines.iter().map(|line| line.replace(char::is_control, " ") + "\n").collect()
}
