//! Rules out most files as copies of a fix, without splitting them into statements.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use memchr::memmem::Finder;

/// The words of a fix's new code. A copy holds over a quarter of that code, and so all the words of
/// that much of it.
#[derive(Debug)]
pub(crate) struct Sieve {
    words: Vec<Finder<'static>>,
    /// Each piece's length, and the positions of its words, the longest word first.
    pieces: Vec<(usize, Vec<usize>)>,
}

impl Sieve {
    pub(crate) fn new(code: &HashSet<String>) -> Self {
        let (mut words, mut positions, mut pieces) = (Vec::new(), HashMap::new(), Vec::new());
        for piece in code {
            let mut own: Vec<_> = piece.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
            own.sort_by_key(|word| Reverse(word.len()));
            let own = own.into_iter().map(|word| {
                *positions.entry(word).or_insert_with(|| {
                    words.push(Finder::new(word).into_owned());
                    words.len() - 1
                })
            });
            pieces.push((piece.len(), own.collect()));
        }
        Self { words, pieces }
    }

    /// Whether `bytes` could hold over a quarter of the code.
    pub(crate) fn admits(&self, bytes: &[u8]) -> bool {
        let all: usize = self.pieces.iter().map(|(length, _)| length).sum();
        let (mut known, mut possible) = (vec![None; self.words.len()], all);
        for (length, words) in &self.pieces {
            let is_there = |&at: &usize| {
                *known[at].get_or_insert_with(|| self.words[at].find(bytes).is_some())
            };
            if !words.iter().all(is_there) {
                possible -= length;
            }
            if 4 * possible <= all {
                return false;
            }
        }
        all > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_needs_every_word_of_enough_of_the_code() {
        let sieve = Sieve::new(&["total=sum(items)".into(), "return total+levy".into()].into());
        assert!(sieve.admits(br#""x\ntotal = sum( items )""#));
        assert!(!sieve.admits(b"return sum(items)"));
        assert!(!Sieve::new(&HashSet::new()).admits(b"anything"));
    }
}
