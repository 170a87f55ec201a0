//! Paths as git has them: relative, with `/` between their parts, and not always UTF-8.

use std::borrow::Cow;
use std::path::Path;

use crate::{Error, Result, os};

pub(crate) type Name = Vec<u8>;

/// The name for `path`, which must stay inside the folder that it is relative to.
pub(crate) fn of(path: impl AsRef<Path>) -> Result<Name> {
    let bytes = os::bytes_of(path.as_ref());
    let parts: Vec<&[u8]> = split(&bytes).filter(|part| !matches!(*part, b"" | b".")).collect();
    let name = parts.join(&b'/');
    if path.as_ref().has_root() || !is_valid(&name) {
        return Err(Error::BadPath { path: text(&bytes).into_owned() });
    }
    Ok(name)
}

/// Whether git would check `name` out.
pub(crate) fn is_valid(name: &[u8]) -> bool {
    let is_reserved =
        |part: &[u8]| matches!(part, b"" | b"." | b"..") || part.eq_ignore_ascii_case(b".git");
    !name.contains(&0) && !split(name).any(is_reserved)
}

fn split(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.split(|&byte| byte == b'/')
}

pub(crate) fn text(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name)
}

/// `name` inside `folder`, where an empty folder is the top.
pub(crate) fn join(folder: &[u8], name: &[u8]) -> Name {
    if folder.is_empty() { name.to_vec() } else { [folder, b"/", name].concat() }
}

/// The folders above `name`, outermost first.
pub(crate) fn parents(name: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', name).map(|end| &name[..end])
}

pub(crate) fn last_part(name: &[u8]) -> &[u8] {
    &name[memchr::memrchr(b'/', name).map_or(0, |slash| slash + 1)..]
}

/// `name` as a C string literal, which git reads wherever a path may be quoted.
pub(crate) fn quote(name: &[u8]) -> String {
    let mut quoted = String::from('"');
    for &byte in name {
        if byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\') {
            quoted.push(byte.into());
        } else {
            quoted.push('\\');
            quoted.extend([byte >> 6, (byte >> 3) & 7, byte & 7].map(|n| char::from(b'0' + n)));
        }
    }
    quoted + "\""
}

/// The path that `text` holds, with or without git's quoting. `None` if the quoting is broken.
pub fn unquote(text: &str) -> Option<Vec<u8>> {
    let Some(quoted) = text.strip_prefix('"') else { return Some(text.into()) };
    let (mut bytes, mut name) = (quoted.bytes(), Name::new());
    loop {
        name.push(match bytes.next()? {
            b'"' => return Some(name),
            b'\\' => match bytes.next()? {
                first @ b'0'..=b'3' => {
                    let digits = [first, bytes.next()?, bytes.next()?];
                    u8::from_str_radix(str::from_utf8(&digits).ok()?, 8).ok()?
                }
                letter => {
                    b"abtnvfr".iter().zip(7..).find(|c| *c.0 == letter).map_or(letter, |c| c.1)
                }
            },
            byte => byte,
        });
    }
}
