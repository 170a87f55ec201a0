//! The report as GitHub-flavoured Markdown, for a pull request.

use ctxlab_stats::GuardStatus;

use crate::explain::{Line, Lines};
use crate::overview::{self, Arm, Caveat};
use crate::report::Report;
use crate::table::TextTable;
use crate::{format, tables, terms};

impl Report<'_> {
    /// The advice and its evidence as GitHub-flavoured Markdown, without the runs.
    pub fn markdown(&self) -> String {
        render(self)
    }
}

fn render(report: &Report<'_>) -> String {
    let verdict = &report.verdict;
    let rule = if report.plan_hash.is_some() { "Registered rule" } else { "Rule" };
    let facts = report.all_facts().into_iter().map(|(label, value)| format!("{label}: {value}"));
    let mut blocks = vec![
        format!("## {}", escape(&report.title)),
        // The marker lets a corpus leave the report out.
        "<!-- ctxlab report -->".to_owned(),
        format!("**{}.** {}", format::advice(verdict.advice), prose(&verdict.reason)),
    ];
    blocks.extend(verdict.other_harms().iter().map(|harm| prose(harm)));
    blocks.extend(first_screen(report));
    blocks.push(format!("**{rule}.** {}", prose(&terms::rule_sentences(verdict).join(" "))));
    let main = tables::main_tables(verdict, &report.arms)
        .into_iter()
        .chain([tables::ratio_table(verdict)]);
    for figures in main.filter(|table| !table.is_empty()) {
        blocks.extend([table(&figures), prose(&figures.note)]);
    }
    blocks.push(list(verdict.remarks().iter().cloned()));

    let tally = [GuardStatus::Fired, GuardStatus::Passed, GuardStatus::NotApplicable]
        .map(|status| format!("{} {status}", report.guards.with_status(status).count()));
    blocks.push(format!("**Guards:** {}.", tally.join(", ")));
    blocks.push("**What this cannot show**".to_owned());
    blocks.push(list(terms::limits(report).into_iter()));

    let mut guards = TextTable::new("Every guard", ["Guard", "Status", "Detail"]);
    for finding in report.guards.all() {
        guards.push([finding.name.to_string(), finding.status.to_string(), finding.detail.clone()]);
    }
    let slices = report.slices.iter().map(|slices| tables::slice_table(report, slices));
    blocks.push("<details><summary>Definitions, breakdowns and every guard</summary>".to_owned());
    blocks.push(terms(terms::definitions(verdict)));
    let others = report.tables.iter().map(|(_, table)| table.clone());
    let tests = Some(tables::test_table(verdict)).filter(|tests| !tests.is_empty());
    for more in slices.chain(others).chain(tests).chain([guards]) {
        blocks.extend([format!("#### {}", escape(&more.title)), prose(&more.note), table(&more)]);
    }
    blocks.push("</details>".to_owned());
    blocks.push(escape(&facts.collect::<Vec<_>>().join(" · ")));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

/// What the page has on its first screen, below the advice.
fn first_screen(report: &Report<'_>) -> Vec<String> {
    let caveat = |Caveat { guard, text, .. }| {
        let guard = guard.map(|guard| format!(" (`{guard}`)"));
        format!("> {}{}", prose(&text), guard.unwrap_or_default())
    };
    let caveats: Vec<_> = overview::caveats(report).into_iter().map(caveat).collect();
    let mut blocks = Vec::new();
    for Lines { subject, lines, .. } in overview::lines(report) {
        let line = |Line { label, finding, figures, .. }| {
            (
                label,
                if figures.is_empty() {
                    finding
                } else {
                    format!("{finding}, {figures}").replace(", (", " (")
                },
            )
        };
        blocks.extend([prose(&subject) + ":", terms(lines.into_iter().map(line))]);
    }
    blocks
        .extend([format!("**Next:** {}", prose(&report.verdict.next_step)), caveats.join("\n>\n")]);
    let arms = overview::arms(report).into_iter().map(|Arm { name, role, words }| {
        format!("`{name}` ({role}){}{words}", if words.is_empty() { "" } else { ": " })
    });
    blocks.extend(["**What was compared**".to_owned(), list(arms)]);
    let setup = report.setup.iter();
    blocks.extend(setup.map(|(label, words)| format!("**{}:** {}", escape(label), prose(words))));
    blocks
}

/// A list in which each item starts with a term in bold.
fn terms(terms: impl IntoIterator<Item = (String, String)>) -> String {
    let item =
        |(term, words): (String, String)| format!("- **{}:** {}", escape(&term), prose(&words));
    terms.into_iter().map(item).collect::<Vec<_>>().join("\n")
}

fn list(sentences: impl Iterator<Item = String>) -> String {
    sentences.map(|sentence| format!("- {}", prose(&sentence))).collect::<Vec<_>>().join("\n")
}

fn table(table: &TextTable) -> String {
    if table.is_empty() {
        return String::new();
    }
    // A pipe ends a cell even inside a code span.
    let line = |cells: &Vec<String>| {
        let cells: Vec<_> = cells.iter().map(|cell| prose(cell).replace('|', "\\|")).collect();
        format!("| {} |", cells.join(" | "))
    };
    let rules = table.wordy_columns().into_iter().map(|wordy| if wordy { "---|" } else { "--:|" });
    let head = [line(&table.rows[0]), format!("|{}", rules.collect::<String>())];
    head.into_iter().chain(table.rows[1..].iter().map(line)).collect::<Vec<_>>().join("\n")
}

/// A sentence whose backticks stay code spans, and whose other text is inert.
fn prose(sentence: &str) -> String {
    let part = |(text, is_code): (&str, bool)| {
        if is_code { format!("`{}`", text.replace(['\n', '\r'], " ")) } else { escape(text) }
    };
    format::spans(sentence).into_iter().map(part).collect()
}

/// Text on one line that makes no markup, link, formula or mention.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '#' | '~' | '$' => {
                escaped.extend(['\\', c]);
            }
            // GitHub finds mentions after unescaping, so a word joiner has to part them.
            '@' => escaped.push_str("@&#8288;"),
            '\n' | '\r' => escaped.push(' '),
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_makes_no_markup() {
        assert_eq!(prose("`a_b` *c*\n# [d](https://e)"), r"`a_b` \*c\* \# \[d\](https\://e)");
        assert_eq!(prose("one ` <img> @team"), r"one \` \<img\> @&#8288;team");
    }

    #[test]
    fn a_pipe_stays_in_its_cell() {
        let mut cells = TextTable::new("", ["Arm", "Score"]);
        cells.push(["a|b `c|d`", "0.5"]);
        assert_eq!(table(&cells), "| Arm | Score |\n|---|--:|\n| a\\|b `c\\|d` | 0.5 |");
    }
}
