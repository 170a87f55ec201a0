//! Small things done to text in several places.

use std::ops::Range;

use regex::Regex;

/// Compiles a pattern that is written in this crate.
pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a built-in pattern is valid")
}

/// Declares patterns that are compiled on first use.
macro_rules! patterns {
    ($($(#[$doc:meta])* $visibility:vis $name:ident = $source:literal;)*) => {$(
        $(#[$doc])*
        $visibility static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::text::pattern($source));
    )*};
}
pub(crate) use patterns;

/// Whether `c` can be part of an identifier. Scripts without spaces may touch a name.
fn joins(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Where `needle` stands in `text`, other than inside a longer word.
pub(crate) fn whole_matches<'a>(
    text: &'a str,
    needle: &'a str,
) -> impl Iterator<Item = Range<usize>> + 'a {
    text.match_indices(needle).map(|(at, found)| at..at + found.len()).filter(|range| {
        !(range.is_empty()
            || text[..range.start].ends_with(joins)
            || text[range.end..].starts_with(joins))
    })
}

/// Whether `text` has `words`, other than inside a longer word.
#[cfg(feature = "syntax")]
pub(crate) fn has(text: &str, words: &str) -> bool {
    whole_matches(text, words).next().is_some()
}

/// Whether `name` is made of several words, as `TreeBuilder` and `tree_builder` are. Such a name
/// is code; a plain word may just be language.
pub(crate) fn is_compound(name: &str) -> bool {
    let name = name.trim_matches('_').as_bytes();
    name.contains(&b'_')
        || name.windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        || name.windows(3).any(|three| {
            three[..2].iter().all(u8::is_ascii_uppercase) && three[2].is_ascii_lowercase()
        }) && name.len() > 5
}

/// The words of `text` in lower case, so that two spellings of one question compare equal.
pub(crate) fn fold(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}
