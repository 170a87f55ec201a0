//! Bytes to text, whatever editor saved them.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use crate::{Error, Result};

/// How many bytes a guess looks at.
const SAMPLE: usize = 16 * 1024;

/// Git calls a file binary if it has a NUL among this many first bytes.
const GIT_SAMPLE: usize = 8000;

/// Text, and the encoding it was stored in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decoded<'a> {
    /// The text without its byte order mark. Line ends are as they were.
    pub text: Cow<'a, str>,
    /// The WHATWG name: `UTF-8`, `UTF-16LE`, `Shift_JIS`, `windows-1252` and so on.
    pub encoding: &'static str,
}

/// Decodes a file's bytes, or returns `None` if they are binary. Valid UTF-8 is borrowed.
pub fn decode(bytes: &[u8]) -> Option<Decoded<'_>> {
    let first_nul = memchr::memchr(0, bytes);
    // Git ignores a NUL after the first 8,000 bytes. Here only valid UTF-8 may have one, since a
    // PDF can start with pages of ASCII too.
    if first_nul.is_none_or(|at| at >= GIT_SAMPLE)
        && let Ok(text) = std::str::from_utf8(bytes)
    {
        let text = Cow::Borrowed(text.strip_prefix('\u{feff}').unwrap_or(text));
        return Some(Decoded { text, encoding: UTF_8.name() });
    }
    let (encoding, body) = if let Some((encoding, mark)) = Encoding::for_bom(bytes) {
        (encoding, &bytes[mark..])
    } else if first_nul.is_some() {
        return None;
    } else {
        (guess(bytes), bytes)
    };
    let (text, _) = encoding.decode_without_bom_handling(body);
    let is_binary = text.contains('\0') || (matches!(text, Cow::Owned(_)) && is_noise(&text));
    (!is_binary).then(|| Decoded { text, encoding: encoding.name() })
}

/// Reads and [decodes](decode) a file of at most `max_bytes`. Pipes work too.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let failed = |cause| Error::file("read", path, cause);
    let too_large = || {
        let problem = format!("the file is larger than the limit of {max_bytes} bytes");
        let hint = "check that it is the right file, or split it";
        Error::invalid(path.display(), None, problem, hint)
    };
    let file = File::open(path).map_err(failed)?;
    let size = file.metadata().map_err(failed)?.len();
    if size > max_bytes {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() as u64 > max_bytes {
        return Err(too_large());
    }
    match decode(&bytes).map(|decoded| decoded.text) {
        None => Err(not_text(path, &bytes)),
        Some(Cow::Owned(text)) => Ok(text),
        Some(Cow::Borrowed(text)) => {
            // Already UTF-8: keep the buffer rather than copy a large file.
            let mark = bytes.len() - text.len();
            bytes.drain(..mark);
            String::from_utf8(bytes).map_err(|error| not_text(path, error.as_bytes()))
        }
    }
}

fn not_text(path: &Path, bytes: &[u8]) -> Error {
    let (problem, hint) = match bytes {
        [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
            ("this is a workbook or an archive, not text", "export it as CSV, or unpack it")
        }
        [b'P', b'A', b'R', b'1', ..] | [b'A', b'R', b'R', b'O', b'W', b'1', ..] => (
            "this is a Parquet or Arrow file, not text",
            "convert it to JSON Lines, as with pandas' `to_json(orient=\"records\", lines=True)`",
        ),
        [0x1F, 0x8B, ..] => ("this file is compressed", "unpack it with gunzip"),
        _ => ("this is a binary file, not text", "save it as UTF-8"),
    };
    Error::invalid(path.display(), None, problem, hint)
}

/// The encoding of bytes that have no byte order mark and are not valid UTF-8.
fn guess(bytes: &[u8]) -> &'static Encoding {
    let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], end == bytes.len());
    detector.guess(None, Utf8Detection::Allow)
}

/// Any bytes decode in some code page, so control characters are what gives binary data away.
fn is_noise(text: &str) -> bool {
    let (mut seen, mut odd) = (0, 0);
    for c in text.chars().take(SAMPLE) {
        seen += 1;
        odd += usize::from(c.is_control() && !c.is_whitespace() && !matches!(c, '\x1A' | '\x1B'));
    }
    odd * 32 > seen
}

/// `text` with each CRLF, and each CR that stands alone, as a line feed.
pub fn with_lf(text: &str) -> Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

/// Turns byte offsets into lines, which end at line feeds.
#[derive(Debug)]
pub struct LineIndex(Vec<usize>);

impl LineIndex {
    /// Finds the line ends of `text`.
    pub fn new(text: &str) -> Self {
        Self(memchr::memchr_iter(b'\n', text.as_bytes()).collect())
    }

    /// The line, counted from 1, that holds the byte at `offset`.
    pub fn line(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|&end| end < offset)
    }
}

/// How many lines end in `bytes`, by LF, CRLF or a lone CR.
pub(crate) fn line_ends(bytes: &[u8]) -> usize {
    memchr::memchr2_iter(b'\n', b'\r', bytes)
        .filter(|&at| bytes[at] == b'\n' || bytes.get(at + 1) != Some(&b'\n'))
        .count()
}
