//! The lines of the notes, which checks cite as their sources.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use ctxlab_markdown::{Block, Markdown};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::native::Context;

/// The files of the notes under test, as they are written, by path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct NoteLines(BTreeMap<String, String>);

/// How much of the notes the checks speak for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The lines that say something: all but headings, comments and blank lines.
    pub lines: usize,
    /// Those that no check has as its source.
    pub unchecked: usize,
}

impl NoteLines {
    /// The notes of the first candidate that has any, or else of the first such arm.
    pub(crate) fn of(context: &Context, position: Option<usize>) -> Result<Self> {
        let arms = context.spec.arms.iter().filter(|arm| arm.notes_file().is_some());
        let arm = arms.min_by_key(|arm| !context.spec.rule.candidates.contains(&arm.name));
        let notes = arm.map(|arm| context.notes(arm, position)).transpose()?.unwrap_or_default();
        Ok(Self(notes.written().map(|(file, text)| (file.to_owned(), text.to_owned())).collect()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each line that says something, with its file and number.
    pub(super) fn all(&self) -> Vec<(&str, usize, &str)> {
        let mut all = Vec::new();
        for (file, text) in &self.0 {
            let visible = Markdown::parse(text).without_comments();
            let lines = Markdown::parse(text).lines().zip(visible.lines()).zip(1..);
            all.extend(lines.filter_map(|(((line, block), visible), number)| {
                let is_said = matches!(block, Block::Text | Block::Code)
                    && visible.contains(char::is_alphanumeric);
                is_said.then_some((file.as_str(), number, line))
            }));
        }
        all
    }

    /// Those of them that `source` names, as `FILE:LINE` or `FILE:FIRST-LAST`.
    fn cited(&self, source: &str) -> Vec<(&str, usize, &str)> {
        let place = source.rsplit_once(':').and_then(|(file, lines)| {
            let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
            let [first, last] = [first, last].map(|number| number.trim().parse::<usize>().ok());
            Some((file.trim().trim_start_matches("./"), first?..=last?))
        });
        let Some((wanted, numbers)) = place else { return Vec::new() };
        let mut lines = self.all();
        lines.retain(|(file, number, _)| {
            file.eq_ignore_ascii_case(wanted) && numbers.contains(number)
        });
        lines
    }

    /// The text of the lines that `source` names.
    pub(crate) fn quote(&self, source: Option<&String>) -> Vec<&str> {
        let lines = source.into_iter().flat_map(|source| self.cited(source));
        lines.map(|(_, _, line)| line.trim()).collect()
    }

    pub(crate) fn coverage<'a>(&self, sources: impl Iterator<Item = &'a String>) -> Coverage {
        let cited: BTreeSet<_> = sources.flat_map(|source| self.cited(source)).collect();
        let lines = self.all().len();
        Coverage { lines, unchecked: lines - cited.len() }
    }
}

/// The `quoted` lines of `text`, with what it takes to read them: the rest of their paragraph, item or
/// code, their heading, and a line that leads to them with a colon.
pub(crate) fn excerpt(text: &str, quoted: &[&str]) -> String {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*(?:[-*+]|\d+[.)])\s").expect("a built-in pattern is valid")
    });
    let (mut pieces, mut has_ended) = (Vec::<(bool, String)>::new(), true);
    for (whole, (line, block)) in text.split_inclusive('\n').zip(Markdown::parse(text).lines()) {
        let (is_heading, is_blank) =
            (matches!(block, Block::Heading { .. }), line.trim().is_empty());
        let starts =
            is_heading || (block == Block::Text && !is_blank && (has_ended || ITEM.is_match(line)));
        match pieces.last_mut() {
            Some((_, piece)) if !starts => piece.push_str(whole),
            _ => pieces.push((is_heading, whole.to_owned())),
        }
        has_ended = is_blank || block != Block::Text;
    }
    let (mut kept, mut heading, mut lead) = (BTreeSet::new(), None, None);
    for (at, (is_heading, piece)) in pieces.iter().enumerate() {
        if *is_heading {
            (heading, lead) = (Some(at), None);
        }
        if piece.lines().any(|line| quoted.contains(&line.trim())) {
            kept.extend([heading, lead, Some(at)].into_iter().flatten());
        }
        lead = piece.trim_end().trim_end_matches('*').ends_with(':').then_some(at).or(lead);
    }
    kept.into_iter().map(|at| &*pieces[at].1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTES: &str = "## Style\r\nBe kind.\r\n\r\nNever:\r\n- shout\r\n- edit `gen/`,\r\n  which is made\r\n\r\n\
                         <!-- a\r\nb -->\r\n### Lint\r\nRun\r\n```sh\r\nmake lint\r\n```\r\nThanks.\r\n";

    #[test]
    fn lines_are_counted_without_headings_comments_and_fences() {
        let notes = NoteLines([("AGENTS.md".into(), NOTES.into())].into());
        let sources = ["./agents.md:6-7", "AGENTS.md:6", "AGENTS.md:1", "AGENTS.md:99", "the wiki"]
            .map(String::from);
        assert_eq!(notes.coverage(sources.iter()), Coverage { lines: 8, unchecked: 6 });
        assert_eq!(notes.quote(sources.first()), ["- edit `gen/`,", "which is made"]);
    }

    #[test]
    fn an_excerpt_keeps_what_gives_a_line_its_meaning() {
        let excerpt = |line| excerpt(NOTES, &[line]).replace('\r', "");
        assert_eq!(
            excerpt("- edit `gen/`,"),
            "## Style\nNever:\n- edit `gen/`,\n  which is made\n\n"
        );
        assert_eq!(excerpt("make lint"), "### Lint\nRun\n```sh\nmake lint\n```\n");
        assert_eq!(excerpt("Elsewhere."), "");
    }
}
