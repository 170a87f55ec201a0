//! Paths as people type them in tasks.

use ctxlab_corpus::{FileKind, has_extension, stem_and_extension};
pub(crate) use ctxlab_corpus::{file_name, is_document};

/// With code and documents, the endings that make a dotted word a file's name.
const OTHER: &[&str] = &[
    "cfg",
    "conf",
    "css",
    "csv",
    "gradle",
    "graphql",
    "html",
    "ini",
    "json",
    "kts",
    "lock",
    "properties",
    "proto",
    "scss",
    "toml",
    "xml",
    "yaml",
    "yml",
];

/// One spelling for a path that a person typed: forward slashes, and no leading `./`.
pub(crate) fn normalise(path: &str) -> String {
    path.trim().replace('\\', "/").trim_start_matches("./").to_owned()
}

pub(crate) fn is_code(path: &str) -> bool {
    FileKind::of_name(path) == FileKind::Source
}

/// Tells `money.md` and `src/money` from `Repo.resolve`.
pub(crate) fn looks_like_file(text: &str) -> bool {
    text.contains(['/', '\\'])
        || text.starts_with('.')
        || is_code(text)
        || is_document(text)
        || has_extension(text, OTHER)
}

/// The file's name up to its first dot.
pub(crate) fn stem(path: &str) -> &str {
    stem_and_extension(path).0
}
