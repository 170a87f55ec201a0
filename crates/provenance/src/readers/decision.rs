//! Decision records: YAML front matter, MADR's `* Status: ...` lines, and Nygard's sections,
//! in Markdown or reStructuredText.

use std::path::Path;
use std::sync::LazyLock;

use ctxlab_markdown::{Block, Markdown};
use regex::Regex;

use super::{Field, Record, fields_of, snake, strings};
use crate::cite::{Mention, is_url, looks_like_path};
use crate::roots::{folder, slashed, stem_and_extension, without_dots};
use crate::{Error, Result, tree};

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// `* Status: accepted`, `**Status:** accepted` or `| Status | accepted |`.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:[-*+|] *?)??[*_]*([A-Za-z][A-Za-z -]{1,24}?)[*_]* *(?::[*_]* |\|) *(.+?)[ |]*$")
});
/// A link's target, inline or as a reference, or text in backticks.
static TARGET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\]\(<?([^)\s>]+)|\]: +<?([^\s>]+)|`([^`\s]+)`"));
static NUMBERED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(?:adr|superseded by|supersedes)[-_ ]?([0-9]+)\b"));

/// What underlines a heading in reStructuredText.
const RST_RULES: &str = "=-#*~^+\"";

/// Labels that count as fields without a bullet or bold type.
const LABELS: [&str; 6] = ["status", "date", "deciders", "owner", "supersedes", "superseded_by"];

/// What other records may call the decision in the file `name`. The scan turns these into subjects.
pub(crate) fn aliases(name: &str) -> Vec<String> {
    let (stem, _) = stem_and_extension(name);
    let digits = stem.trim_start_matches("adr").trim_start_matches(['-', '_']);
    let digits = digits.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    [Some(format!("decision:{name}")), by_number(name, digits)].into_iter().flatten().collect()
}

fn by_number(neighbour: &str, digits: &str) -> Option<String> {
    Some(format!("decision:{}/#{}", folder(neighbour), digits.parse::<u64>().ok()?))
}

pub(super) fn read(name: &str, text: &str) -> Result<Record> {
    let (mut fields, start) = front_matter(name, text)?;
    let (stem, extension) = stem_and_extension(name);
    let mut body = Body::default();
    if extension == "rst" {
        body.read(restructured(text.lines().skip(start)), start, RST_RULES);
    } else {
        body.read(Markdown::parse(text).lines().skip(start), start, "=-");
    }
    fields.append(&mut body.fields);
    fields.iter_mut().for_each(link_subjects);
    // A section headed "Services" is prose, not a list of names.
    fields.append(&mut body.sections);
    for field in &mut fields {
        if let ("status", Some(status)) = (field.property.as_str(), field.value.as_str()) {
            // Bold type is layout. Elsewhere a star may be code, so it stays.
            field.value = status.replace('*', "").into();
        }
        follow_mentions(name, field);
    }
    Ok(Record::new(format!("decision:{stem}"), fields))
}

/// Its fields, and how many lines it takes.
fn front_matter(name: &str, text: &str) -> Result<(Vec<Field>, usize)> {
    let Some(fence @ ("---" | "+++")) = text.lines().next().map(str::trim_end) else {
        return Ok((Vec::new(), 0));
    };
    let lines: Vec<&str> = ctxlab_markdown::front_matter(text, fence).0.lines().collect();
    let [_, inside @ .., _] = &lines[..] else {
        let hint = format!("end it with `{fence}`");
        return Err(Error::invalid(name, 1, "the front matter is not closed", hint));
    };
    let text = format!("\n{}\n", inside.join("\n"));
    let documents =
        if fence == "---" { tree::yaml(name, &text)? } else { vec![tree::toml(name, &text)?] };
    let mut fields: Vec<Field> = documents.iter().flat_map(fields_of).collect();
    for field in &mut fields {
        field.name.insert_str(0, "front_matter.");
    }
    Ok((fields, lines.len()))
}

/// The character of a line that only repeats one of `marks`, as under a heading.
fn rule(line: &str, marks: &str) -> Option<char> {
    let line = line.trim();
    marks.chars().find(|&mark| line.len() >= 3 && line.chars().all(|c| c == mark))
}

/// The lines of reStructuredText, which ranks its underlines in the order they first appear.
fn restructured<'a>(
    lines: impl Iterator<Item = &'a str>,
) -> impl Iterator<Item = (&'a str, Block<'a>)> {
    let (mut lines, mut marks) = (lines.peekable(), Vec::new());
    std::iter::from_fn(move || {
        let title = lines.next()?;
        let is_text = !title.trim().is_empty() && rule(title, RST_RULES).is_none();
        let Some(mark) = lines.peek().and_then(|next| rule(next, RST_RULES)).filter(|_| is_text)
        else {
            return Some((title, Block::Text));
        };
        let level = 1 + marks.iter().take_while(|&&earlier| earlier != mark).count();
        marks.extend((level > marks.len()).then_some(mark));
        Some((title, Block::Heading { level, title }))
    })
}

#[derive(Default)]
struct Body {
    /// The title and the labelled lines.
    fields: Vec<Field>,
    sections: Vec<Field>,
    /// The name, line and text so far of the section being read.
    open: Option<(String, usize, String)>,
    is_past_preamble: bool,
}

impl Body {
    /// Reads the lines that follow line `start`. Those that only repeat one of `rules` are layout.
    fn read<'a>(
        &mut self,
        lines: impl Iterator<Item = (&'a str, Block<'a>)>,
        start: usize,
        rules: &str,
    ) {
        for ((text, block), line) in lines.zip(start + 1..) {
            match block {
                // In code, line ends and indentation matter.
                Block::Fence | Block::Code => self.section(line).extend(["\n", text.trim_end()]),
                Block::Heading { level: level @ (1 | 2), title } => {
                    self.heading(level, title, line);
                }
                Block::Underline => {}
                _ if rule(text, rules).is_some() => {}
                _ => self.prose(text.trim(), line),
            }
        }
        self.close();
    }

    fn heading(&mut self, level: usize, title: &str, line: usize) {
        self.close();
        let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
        if level == 1
            && !self.is_past_preamble
            && !self.fields.iter().any(|field| field.name == "title")
        {
            self.fields.push(Field::new("title", line, title.into()));
        } else {
            self.is_past_preamble = true;
            self.open = Some((snake(title.trim_matches(['*', ':'])), line, String::new()));
        }
    }

    fn prose(&mut self, text: &str, line: usize) {
        if !self.is_past_preamble
            && let Some((_, [label, value])) = LABELLED.captures(text).map(|found| found.extract())
            && (text.starts_with(['-', '*', '+', '_', '|'])
                || LABELS.contains(&snake(label).as_str()))
        {
            self.fields.push(Field::new(snake(label), line, value.into()));
            return;
        }
        // Rewrapping and another bullet character are layout.
        for (at, word) in text.split_whitespace().enumerate() {
            let word = if at == 0 && matches!(word, "*" | "+") { "-" } else { word };
            self.section(line).extend([" ", word]);
        }
    }

    fn section(&mut self, line: usize) -> &mut String {
        &mut self.open.get_or_insert_with(|| ("summary".to_owned(), line, String::new())).2
    }

    fn close(&mut self) {
        if let Some((name, line, text)) = self.open.take() {
            self.sections.push(Field::new(name, line, text.trim().into()));
        }
    }
}

fn link_subjects(field: &mut Field) {
    match field.property.as_str() {
        "owner" | "team" => field.link("group"),
        "service" | "services" | "component" | "components" | "affects" | "applies_to" => {
            field.link("component");
        }
        _ => {}
    }
}

/// Links to other decisions, and files that the text names.
fn follow_mentions(name: &str, field: &mut Field) {
    let is_relation = matches!(field.property.as_str(), "supersedes" | "superseded_by" | "amends");
    let names_decisions = is_relation || field.property == "status";
    for text in strings(&field.value) {
        let targets = TARGET.captures_iter(text).map(|found| found.extract::<1>().1[0]);
        let targets = targets.chain(is_relation.then_some(text));
        let before = field.links.len();
        for target in targets.filter(|target| !is_url(target) && looks_like_path(target)) {
            let path = target.split('#').next().unwrap_or(target);
            if names_decisions && stem_and_extension(path).1 == "md" {
                let path = without_dots(&Path::new(folder(name)).join(path));
                field.links.push(format!("decision:{}", slashed(&path)));
            } else {
                field.cites.push(Mention { target: target.to_owned(), is_certain: false });
            }
        }
        if names_decisions && field.links.len() == before {
            let numbers = NUMBERED.captures_iter(text).map(|found| found.extract::<1>().1[0]);
            let numbers = numbers.chain(is_relation.then_some(text));
            field.links.extend(numbers.filter_map(|digits| by_number(name, digits)));
            if is_relation && field.links.len() == before && !text.is_empty() {
                field.links.push(format!("decision:{}", text.to_lowercase()));
            }
        }
    }
}
