//! Values on disk, keyed by what they were computed from. This module does not know their types.

mod records;
mod shelf;

pub(crate) use ctxlab_io::content_key as key;

pub(crate) use self::records::Records;
pub(crate) use self::shelf::{Key, Shelf};
