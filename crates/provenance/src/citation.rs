//! A receipt on one file.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Whether a receipt still holds, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// The source says what it said.
    Fresh,
    /// It cannot be checked: a URL, a link out of the root, or a source that does not parse.
    Unverifiable,
    /// The source says something else now.
    Stale,
    /// The source, or its part, is gone.
    Missing,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A cited file and what it held. Its encoding and line ends may change; nothing else may.
///
/// The caller reads the file, so it can come from a folder, a commit or anywhere else.
///
/// ```
/// use ctxlab_provenance::{Citation, State};
///
/// let citation = Citation::new("docs/pay.md", "Retry twice.\n");
/// assert_eq!(citation.check(Some("Retry twice.\r\n")), State::Fresh);
/// assert_eq!(citation.check(Some("Never retry.\n")), State::Stale);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Citation {
    /// The file, in the caller's spelling.
    pub path: String,
    /// The hash of its content.
    pub hash: String,
}

impl Citation {
    /// A receipt for `path`, which holds `content` today.
    pub fn new(path: impl Into<String>, content: impl AsRef<[u8]>) -> Self {
        Self { path: path.into(), hash: content_hash(content.as_ref()) }
    }

    /// Judges the file's present content; `None` if the file is gone.
    pub fn check(&self, content: Option<impl AsRef<[u8]>>) -> State {
        match content {
            None => State::Missing,
            Some(content) if content_hash(content.as_ref()) == self.hash => State::Fresh,
            Some(_) => State::Stale,
        }
    }
}

/// 128 bits of BLAKE3: ample against accidents, and short enough to keep a line readable.
pub(crate) fn short_hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

/// The hash of a file's text with LF line ends, or of its bytes where decoding would lose some.
pub(crate) fn content_hash(bytes: &[u8]) -> String {
    match ctxlab_io::decode(bytes) {
        Some(decoded) if !decoded.text.contains('\u{FFFD}') || str::from_utf8(bytes).is_ok() => {
            short_hash(ctxlab_io::with_lf(&decoded.text).as_bytes())
        }
        _ => short_hash(bytes),
    }
}
