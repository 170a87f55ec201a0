//! Text helpers that the back ends share.

use std::borrow::Cow;
use std::sync::LazyLock;

use ctxlab_corpus::Corpus;
use regex::Regex;

/// The longest start of `text` within `bytes`.
pub fn prefix(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// `text` trimmed, and shortened with an ellipsis if it is over `bytes`.
pub fn excerpt(text: &str, bytes: usize) -> String {
    let text = text.trim();
    if text.len() <= bytes { text.to_owned() } else { format!("{}…", prefix(text, bytes)) }
}

/// The last `bytes` of a program's output, where it says why it failed.
pub fn tail(output: &[u8], bytes: usize) -> String {
    let text = String::from_utf8_lossy(output);
    let text = ctxlab_io::secrets::remove(&text);
    text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..].trim().to_owned()
}

/// `text` without a terminal's colours, cursor moves and links (ECMA-48, sections 5.4 and 5.6).
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])";
        Regex::new(pattern).expect("the pattern is a constant")
    });
    ESCAPE.replace_all(text, "")
}

/// The last part of `path`.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The files of `corpus` that someone else's `text` names, in order and once each.
pub fn files_named(text: &str, corpus: &Corpus) -> Vec<String> {
    corpus.named_in(text).into_iter().map(|file| file.path().to_owned()).collect()
}

/// An error with its causes on one line.
pub fn chain(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// Hashes a list of texts so that no two lists share an input.
pub fn hash<'a>(parts: impl IntoIterator<Item = &'a str>) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
    }
    hasher.finalize()
}
