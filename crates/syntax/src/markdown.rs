//! Markdown headings, each as a definition that spans its section.

use ctxlab_markdown::{Block, Markdown};

use crate::outline::{Definition, Kind, one_line};

pub(crate) fn headings(text: &str) -> Vec<Definition> {
    let mut found: Vec<Definition> = Vec::new();
    // The sections not yet ended, as (level, position in `found`).
    let mut open: Vec<(usize, usize)> = Vec::new();
    let end_line = text.lines().count() as u32;
    for (start_line, (_, block)) in (1..).zip(Markdown::parse(text).lines()) {
        let Block::Heading { level, title } = block else { continue };
        while let Some((_, ended)) = open.pop_if(|(outer, _)| *outer >= level) {
            found[ended].end_line = start_line - 1;
        }
        let name = one_line(title);
        let parent = open.last().map(|&(_, outer)| found[outer].name.clone());
        let signature = one_line(&format!("{} {name}", "#".repeat(level)));
        open.push((level, found.len()));
        let kind = Kind::Heading;
        found.push(Definition { name, parent, kind, signature, start_line, end_line });
    }
    found
}
