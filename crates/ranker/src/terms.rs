//! From text to words, and from words to the terms that are searched.

use std::cell::RefCell;
use std::hash::Hasher as _;

use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::{FxHashMap, FxHasher};

/// Longer runs of letters are hashes or encoded data.
const MAX_WORD_BYTES: usize = 80;
const MAX_REMEMBERED_WORDS: usize = 200_000;

/// A hash of a name or term. It is stored, so a cache's shelves are named after it too.
pub(crate) fn hash(text: &str) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write(text.as_bytes());
    hasher.finish()
}

/// The identifiers and words of `text`, each with its offset. In scripts that put no spaces
/// between words, each character is one.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_unspaced = |letter: char| ('\u{2e80}'..'\u{a000}').contains(&letter);
    let mut at = 0;
    std::iter::from_fn(move || {
        let mut start = at;
        while let Some(&byte) = text.as_bytes().get(at) {
            if byte.is_ascii_alphanumeric() || byte == b'_' {
                at += 1;
                continue;
            }
            let letter = if byte.is_ascii() { ' ' } else { text[at..].chars().next()? };
            let is_letter = !byte.is_ascii() && letter.is_alphanumeric();
            if at > start && (!is_letter || is_unspaced(letter)) {
                break;
            }
            at += letter.len_utf8();
            if !is_letter {
                start = at;
            } else if is_unspaced(letter) {
                break;
            }
        }
        (at > start).then(|| (start, &text[start..at]))
    })
    .filter(|(_, word)| word.len() <= MAX_WORD_BYTES)
}

/// A word's terms: the whole word, then its parts if it has several, in lower case and stemmed.
#[derive(Debug)]
pub(crate) struct Terms {
    /// Each term followed by a space.
    pub(crate) spaced: Box<str>,
    pub(crate) count: u32,
    /// The hash of the whole word's term.
    whole: u64,
}

impl Terms {
    fn of(word: &str) -> Self {
        let stemmer = Stemmer::create(Algorithm::English);
        let parts = parts(word);
        let whole = parts.concat();
        let several = if parts.len() > 1 { parts.as_slice() } else { &[] };
        let (mut spaced, mut count) = (String::new(), 0);
        for term in std::iter::once(&whole).chain(several).filter(|term| term.len() > 1) {
            // Every ending that the stemmer knows is of ASCII letters.
            let may_change = term.ends_with(|last: char| last.is_ascii_alphabetic());
            spaced.push_str(&if may_change { stemmer.stem(term) } else { term.into() });
            spaced.push(' ');
            count += 1;
        }
        let whole = hash(spaced.split_ascii_whitespace().next().unwrap_or(&whole));
        Self { spaced: spaced.into(), count, whole }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.spaced.split_ascii_whitespace()
    }
}

/// Calls `visit` with each word's offset, text and terms. Stemming is slow, so words are remembered.
pub(crate) fn each_word<'a>(text: &'a str, mut visit: impl FnMut(usize, &'a str, &Terms)) {
    thread_local!(static KNOWN: RefCell<FxHashMap<u64, Terms>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        for (offset, word) in words(text) {
            let key = hash(word);
            if let Some(terms) = known.get(&key) {
                visit(offset, word, terms);
            } else {
                if known.len() >= MAX_REMEMBERED_WORDS {
                    known.clear();
                }
                visit(offset, word, known.entry(key).or_insert(Terms::of(word)));
            }
        }
    });
}

/// Splits at underscores and changes of case: `parseHTTPDate_v2` is `parse http date v2`.
fn parts(word: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for piece in word.split('_').filter(|piece| !piece.is_empty()) {
        let mut letters = piece.char_indices().peekable();
        let (mut start, mut before) = (0, ' ');
        while let Some((at, letter)) = letters.next() {
            let starts_word = letters.peek().is_some_and(|(_, next)| next.is_lowercase());
            if at > 0 && letter.is_uppercase() && (before.is_lowercase() || starts_word) {
                parts.push(piece[start..at].to_lowercase());
                start = at;
            }
            before = letter;
        }
        parts.push(piece[start..].to_lowercase());
    }
    parts
}

/// Turns a stream of words into hashes of each two and three in a row.
#[derive(Debug, Default)]
pub(crate) struct Phrases {
    previous: Option<u64>,
    pair: Option<u64>,
}

impl Phrases {
    /// The pair and the triple that end in this word.
    pub(crate) fn push(&mut self, word: &Terms) -> [Option<u64>; 2] {
        let extend =
            |start: u64| (start.rotate_left(23) ^ word.whole).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let triple = self.pair.map(extend);
        self.pair = self.previous.replace(word.whole).map(extend);
        [self.pair, triple]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        let mut found = String::new();
        each_word(text, |_, _, terms| found += &terms.spaced);
        assert_eq!(found.trim_end(), expected);
    }

    #[test]
    fn identifiers_are_kept_whole_and_split() {
        check("parseHTTPDate(x)", "parsehttpd pars http date");
        check("__parse_http_date", "parsehttpd pars http date");
        check("Parsing parsed", "pars pars");
    }

    #[test]
    fn other_scripts_are_words_too() {
        check("größe—ab日本語cd", "größe ab 日 本 語 cd");
    }
}
