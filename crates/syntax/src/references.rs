//! The names that a file uses: which identifiers count, and the tally of them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::outline::Reference;

#[derive(Default)]
pub(crate) struct References<'a> {
    found: Vec<Reference>,
    /// Each name's position in `found`.
    positions: FxHashMap<&'a str, usize>,
}

impl<'a> References<'a> {
    /// Counts one use of `name`. Only its first use is asked for its `line`.
    pub(crate) fn add(&mut self, name: &'a str, line: impl FnOnce() -> u32, imported: bool) {
        let position = *self.positions.entry(name).or_insert_with(|| {
            self.found.push(Reference { name: name.to_owned(), line: line(), count: 0, imported });
            self.found.len() - 1
        });
        self.found[position].count += 1;
        self.found[position].imported |= imported;
    }

    pub(crate) fn finish(self) -> Vec<Reference> {
        self.found
    }
}

/// Whether the identifier at `place` is a call, a type, a constant or a decorator. Those can be
/// defined in another file, while other names are mostly local.
pub(crate) fn looks_used(text: &str, place: Range<usize>) -> bool {
    let bytes = text.as_bytes();
    let after = bytes.get(place.end..).unwrap_or_default();
    bytes.get(place.start).is_some_and(u8::is_ascii_uppercase)
        || matches!(after, [b'(', ..] | [b':', b':', ..] | [b'!', b'(' | b'[', ..])
        || bytes.get(..place.start).is_some_and(|before| before.ends_with(b"@"))
}
