//! The paths that a text names, and what it says beside each. No format is assumed beyond this:
//! a path comes before what is said of it, and a name indented under a folder is in that folder.

use std::collections::HashMap;

use super::terms::{Term, rarity};

#[derive(Debug)]
pub(super) struct Mention {
    pub(super) path: String,
    /// The rest of its line and the lines up to the next path, in lower case.
    beside: String,
}

/// The paths of `text` in order, once each.
pub(super) fn mentions(text: &str) -> Vec<Mention> {
    let mut found: Vec<Mention> = Vec::new();
    let mut positions = HashMap::new();
    let mut folders: Vec<(usize, String)> = Vec::new();
    let mut current = Vec::new();
    for line in text.lines() {
        let body = line.trim_start_matches(|c: char| c.is_whitespace() || "│├└─".contains(c));
        let indent = line[..line.len() - body.len()].chars().count();
        let body = body.trim_start_matches(['-', '*', ' ']);
        let first = path_words(body).next().filter(|word| body.starts_with(word)).unwrap_or("");
        while folders.last().is_some_and(|(depth, _)| *depth >= indent) && !body.is_empty() {
            folders.pop();
        }
        let folder = folders.last().map_or("", |(_, folder)| folder.as_str());
        let within = |name: &str| {
            if name.starts_with(folder) { name.to_owned() } else { format!("{folder}{name}") }
        };
        if first.ends_with('/') && first.contains(char::is_alphanumeric) {
            folders.push((indent, within(first)));
            current.clear();
            continue;
        }
        // An indented `a.b` is more often code than a file, unless it stands in a folder.
        let is_path = |word: &&str| {
            let stands_alone = indent == 0 || !folder.is_empty() || body == *word;
            has_extension(word) && (word.contains('/') || stands_alone)
        };
        let paths: Vec<String> = path_words(body).filter(is_path).take(200).map(within).collect();
        if !paths.is_empty() {
            current.clear();
        }
        for path in paths {
            current.push(*positions.entry(path.clone()).or_insert_with(|| {
                found.push(Mention { path, beside: String::new() });
                found.len() - 1
            }));
        }
        // Paths that share a line say nothing of each other.
        let said = path_words(body).filter(|word| !is_path(word)).collect::<Vec<_>>().join(" ");
        let said = said.to_lowercase() + "\n";
        for &at in &current {
            found[at].beside += &said;
        }
    }
    found
}

fn has_extension(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(stem, extension)| {
        let is_short = (1..=5).contains(&extension.len()) && !stem.is_empty() && word.len() > 3;
        let is_plain = extension.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
        let is_address = stem.starts_with("//");
        is_short && is_plain && !is_address && extension.starts_with(char::is_alphabetic)
    })
}

/// How strongly a text recommends each of its paths: by naming it early, and beside words of the
/// question that the rest of the text lacks. Each is worth about 1 at most.
pub(super) fn recommendations<'a>(all: &[&'a Mention], terms: &[Term]) -> Vec<(&'a str, f64)> {
    let paths: Vec<String> = all.iter().map(|mention| mention.path.to_lowercase()).collect();
    let mut relevance = vec![0.0; all.len()];
    for term in terms {
        let closeness = |(mention, path): (&&Mention, &String)| {
            let beside = if mention.beside.contains(&term.text) { 0.7 } else { 0.0 };
            if path.contains(&term.text) { 1.0 } else { beside }
        };
        let closeness: Vec<f64> = all.iter().zip(&paths).map(closeness).collect();
        let having = closeness.iter().filter(|&&close| close > 0.0).count();
        let weight = term.weight() * rarity(having, all.len());
        relevance.iter_mut().zip(closeness).for_each(|(sum, close)| *sum += weight * close);
    }
    // The best of several weak matches stays weak.
    let strong = terms.iter().map(Term::weight).chain(relevance.clone()).fold(0.1, f64::max);
    // The alphabet is no recommendation.
    let rising = all.windows(2).filter(|pair| pair[0].path <= pair[1].path).count();
    let is_alphabetical = all.len() > 5 && rising * 5 >= (all.len() - 1) * 4;
    // To be the one path named says more than to be the first of a hundred.
    let first = if is_alphabetical { 0.0 } else { 1.0 + 1.0 / all.len().max(1) as f64 };
    let early = |rank: usize| first / (1.0 + rank as f64 / 2.0);
    let scored = all.iter().zip(relevance).enumerate();
    scored.map(|(rank, (found, sum))| (found.path.as_str(), early(rank) + sum / strong)).collect()
}

/// The runs of characters in `text` that could be paths.
pub(super) fn path_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_alphanumeric() || "/._-+@".contains(c)))
        .map(|word| word.trim_end_matches('.').trim_start_matches("./"))
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_in_lists_trees_and_prose() {
        for text in [
            "src/a.rs\nsrc/io/b.rs\n",
            "src/\n  a.rs\n  io/\n    b.rs\n",
            "<file path=\"src/a.rs\">\n    self.value += 1\n<file path=\"src/io/b.rs\">",
            "Try `src/a.rs`, e.g. first, then src/io/b.rs. See https://example.org/x.html",
        ] {
            let paths: Vec<_> = mentions(text).into_iter().map(|found| found.path).collect();
            assert_eq!(paths, ["src/a.rs", "src/io/b.rs"], "{text}");
        }
    }
}
