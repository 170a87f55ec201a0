//! Which of a file's definitions stand for it in a map.

use ctxlab_syntax::{Definition, Kind};

use crate::index::Index;
use crate::query::Query;
use crate::terms::each_word;

impl Index {
    /// The numbered signature of each definition in the file at `path`, with members indented under
    /// their types; `None` if the corpus has no such text file.
    pub fn outline(&self, path: &str) -> Option<Vec<String>> {
        Some(lines(self.symbols.definitions_of(self.corpus.position(path)?), true))
    }
}

/// Those that the query names or whose text matches it best come first, then those that other
/// files use, then the large and outermost. A member brings its type.
pub(crate) fn choose<'a>(
    index: &'a Index,
    file: usize,
    query: &Query,
    best_line: Option<u32>,
    limit: usize,
) -> Vec<&'a Definition> {
    let definitions = index.symbols.definitions_of(file);
    let best = best_line.and_then(|line| {
        let holds = |found: &Definition| (found.start_line..=found.end_line).contains(&line);
        definitions.iter().rposition(holds)
    });
    let worth = |(position, definition): (usize, &Definition)| {
        let matches =
            relevance(definition, query) + if best == Some(position) { 12.0 } else { 0.0 };
        (
            matches + prominence(definition, index.symbols.users_per_definition(&definition.name)),
            position,
        )
    };
    let mut order: Vec<(f32, usize)> =
        definitions.iter().enumerate().map(worth).filter(|&(worth, _)| worth > 0.0).collect();
    order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let mut chosen = Vec::new();
    for (_, position) in order {
        if chosen.len() >= limit {
            break;
        }
        let is_parent = |outer: &Definition| {
            outer.kind == Kind::Type && Some(&outer.name) == definitions[position].parent.as_ref()
        };
        let parent = definitions[..position].iter().rposition(is_parent);
        for position in [position].into_iter().chain(parent) {
            if chosen.len() < limit && !chosen.contains(&position) {
                chosen.push(position);
            }
        }
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|position| &definitions[position]).collect()
}

/// The signatures of `definitions`, with members indented under their types.
pub(crate) fn lines<'a>(
    definitions: impl IntoIterator<Item = &'a Definition>,
    numbered: bool,
) -> Vec<String> {
    let mut outer: Vec<&String> = Vec::new();
    let lines = definitions.into_iter().map(|definition| {
        while outer.pop_if(|name| Some(*name) != definition.parent.as_ref()).is_some() {}
        let indent = "  ".repeat(outer.len());
        outer.push(&definition.name);
        let number = if numbered { format!("{}: ", definition.start_line) } else { String::new() };
        indent + &number + &definition.signature
    });
    lines.collect()
}

fn relevance(definition: &Definition, query: &Query) -> f32 {
    if query.words.is_empty() {
        return 0.0;
    }
    let (mut shared, mut total) = (0.0, 1.0);
    each_word(&definition.name, |_, _, terms| {
        for usage in terms.iter().map(|term| query.terms.get(term)) {
            shared += usage.map_or(0.0, |usage| 1.0 + 0.5 * usage.title());
            total += 1.0;
        }
    });
    let is_named = query.words.get(&definition.name).is_some_and(|usage| usage.as_code);
    10.0 * shared / total + if is_named { 10.0 } else { 0.0 }
}

fn prominence(definition: &Definition, users: f32) -> f32 {
    let Definition { name, parent, kind, start_line, end_line, .. } = definition;
    let (by_kind, by_use) = match kind {
        Kind::Type => (3.0, 1.0),
        Kind::Function if parent.is_none() => (2.5, 1.0),
        // A use of a member's bare name may well mean another type's.
        Kind::Method | Kind::Macro | Kind::Heading => (1.5, 0.5),
        Kind::Field => (-4.0, 0.0),
        _ => (0.6, 0.5),
    };
    let is_aside =
        name.starts_with('_') || name.starts_with("test") || parent.as_deref() == Some("tests");
    let lines = end_line.saturating_sub(*start_line) + 1;
    by_kind + by_use * users.ln_1p() + 0.4 * (lines as f32).ln() - if is_aside { 1.4 } else { 0.0 }
}
