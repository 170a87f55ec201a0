//! Cuts a file into passages, one for each definition, and turns them into tantivy documents.

use ctxlab_corpus::FileKind;
use ctxlab_syntax::{Definition, Kind};
use tantivy::TantivyDocument;

use super::Field;
use crate::role::Role;
use crate::terms::{Phrases, each_word};

/// Only this much of a file is searched.
pub(super) const MAX_INDEXED_BYTES: usize = 2 << 20;
const MAX_PASSAGE_LINES: u32 = 100;

/// The number of terms in each [`Field`] of a run of lines that is one tantivy document.
/// A file's passages cover it without overlap.
pub(super) type Passage = [u32; Field::COUNT];

pub(super) struct Analysed {
    pub(super) passages: Vec<(Passage, TantivyDocument)>,
    /// The hashes of its phrases, for code only.
    pub(super) phrases: Vec<u64>,
}

pub(super) fn analyse(path: &str, text: &str, definitions: &[Definition]) -> Analysed {
    let mut rest = &text[..text.floor_char_boundary(MAX_INDEXED_BYTES)];
    let is_code = Role::of(FileKind::of_name(path)) == Role::Source;
    let mut analysed = Analysed { passages: Vec::new(), phrases: Vec::new() };
    let mut phrases = Phrases::default();
    let mut starts = passage_starts(definitions).skip(1);
    let mut definitions = definitions.iter().peekable();
    let mut start_line = 1;
    loop {
        let next_line = starts.next().unwrap_or(u32::MAX);
        let last =
            memchr::memchr_iter(b'\n', rest.as_bytes()).nth((next_line - start_line - 1) as usize);
        let (body, after) = rest.split_at(last.map_or(rest.len(), |newline| newline + 1));

        let mut fields: [String; Field::COUNT] = Default::default();
        let mut lengths = [0; Field::COUNT];
        let mut add = |field: Field, text: &str| {
            each_word(text, |_, _, terms| {
                fields[field as usize] += &terms.spaced;
                lengths[field as usize] += terms.count;
                if is_code && field == Field::Content {
                    analysed.phrases.extend(phrases.push(terms).into_iter().flatten());
                }
            });
        };
        add(Field::Content, body);
        while let Some(definition) = definitions.next_if(|found| found.start_line < next_line) {
            add(Field::Names, &definition.name);
        }
        if start_line == 1 {
            add(Field::Path, path);
        }
        let mut document = TantivyDocument::default();
        for (field, terms) in Field::ALL.into_iter().zip(fields) {
            document.add_text(field.id(), terms);
        }
        analysed.passages.push((lengths, document));
        if after.is_empty() {
            return analysed;
        }
        (rest, start_line) = (after, next_line);
    }
}

/// The first line of each passage, without end.
pub(crate) fn passage_starts(definitions: &[Definition]) -> impl Iterator<Item = u32> + use<> {
    let mut boundaries = boundaries(definitions).into_iter().peekable();
    std::iter::successors(Some(1), move |&start| {
        while boundaries.next_if(|&line| line <= start).is_some() {}
        Some(boundaries.peek().map_or(u32::MAX, |&line| line).min(start + MAX_PASSAGE_LINES))
    })
}

/// The lines where a passage must start: each type, heading and outermost function. What follows a
/// function, up to the next of these, stays with it unless it is long.
fn boundaries(definitions: &[Definition]) -> Vec<u32> {
    let mut lines = Vec::new();
    let mut inside_until = 0;
    for definition in definitions {
        if definition.start_line <= inside_until {
            continue;
        }
        match definition.kind {
            Kind::Function | Kind::Method => inside_until = definition.end_line,
            Kind::Type | Kind::Heading => {}
            _ => continue,
        }
        lines.push(definition.start_line);
    }
    lines
}
