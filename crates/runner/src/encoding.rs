//! Edited text, written back as its file was stored.

use std::collections::HashMap;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// `text` with the encoding and byte order mark of `old`. A line that `old` has keeps its very
/// bytes, since decoding loses stray bytes and the choice between two codes for one character.
pub(crate) fn like(old: &[u8], text: &str) -> Vec<u8> {
    let name = ctxlab_io::decode(old).map(|decoded| decoded.encoding);
    let encoding = name.and_then(|name| Encoding::for_label(name.as_bytes())).unwrap_or(UTF_8);
    let (mark, body) = old.split_at(Encoding::for_bom(old).map_or(0, |(_, length)| length));
    let mut bytes = mark.to_vec();
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let order = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        bytes.extend(text.encode_utf16().flat_map(order));
        return bytes;
    }
    let lines = body.split_inclusive(|&byte| byte == b'\n').filter(|line| !line.is_ascii());
    let stored: HashMap<_, _> =
        lines.map(|line| (encoding.decode_without_bom_handling(line).0, line)).collect();
    for line in text.split_inclusive('\n') {
        match stored.get(line) {
            Some(line) => bytes.extend_from_slice(line),
            None => bytes.extend_from_slice(&encoding.encode(line).0),
        }
    }
    bytes
}
