//! The parts of an instruction file's Markdown that agents treat specially.

use std::ops::Range;

use ctxlab_markdown::Markdown;

/// Splits a text into its YAML front matter, which may be empty, and the rest.
pub(crate) fn front_matter(text: &str) -> (&str, &str) {
    ctxlab_markdown::front_matter(text, "---")
}

/// The lines that every agent passes on. Claude Code drops front matter and most comments.
pub(super) fn visible_lines(text: &str) -> Vec<&str> {
    let (matter, body) = front_matter(text);
    let shown = Markdown::parse(text).without_comments().split_off(matter.len());
    let mut pieces = Vec::new();
    for (line, shown) in body.split('\n').zip(shown.split('\n')) {
        // Of a line with a comment, the longest stretch without it is kept.
        let stretches = line.split("<!--").flat_map(|part| part.split("-->")).map(str::trim);
        let kept = stretches.filter(|part| shown.contains(part)).max_by_key(|part| part.len());
        pieces.extend(kept.filter(|piece| piece.chars().any(char::is_alphanumeric)));
    }
    pieces
}

/// Each `@path` outside code and comments: where it stands, and the path without any `#fragment`.
/// As in Claude Code, it follows white space, and a space in the path is written `\ `.
pub(super) fn imports(text: &str) -> Vec<(Range<usize>, String)> {
    let prose = Markdown::parse(text).prose();
    let import = |(at, _): (usize, &str)| {
        let before = prose[..at].trim_end_matches(['*', '_']);
        before.chars().next_back().is_none_or(char::is_whitespace).then_some(())?;
        let rest = &prose[at + 1..];
        let is_end = |&(i, c): &(usize, char)| c.is_whitespace() && !rest[..i].ends_with('\\');
        let word = &rest[..rest.char_indices().find(is_end).map_or(rest.len(), |(i, _)| i)];
        let word = word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*', '_']);
        let path = word.split('#').next().filter(|path| !path.is_empty())?;
        Some((at..at + 1 + word.len(), path.replace("\\ ", " ")))
    };
    prose.match_indices('@').filter_map(import).collect()
}

/// The words that could be paths, whether they stand in links, in code or in a sentence.
pub(super) fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "()[]<>`'\"*,;:#@|".contains(c));
    words.map(|word| word.trim_end_matches('.')).filter(|word| word.contains(['.', '/']))
}
