//! How do bytes get in and out unharmed? Files as people really save them ([`decode`], [`Sheet`]),
//! writes that lose nothing ([`AtomicFile`], [`Appender`]), and processes that end on time
//! ([`Process`], [`Scratch`], [`Git`]). No credential leaves with them ([`secrets`]).
//!
//! This crate must not know what a task, an arm or a score is.
//!
//! ```
//! let saved = "Results, week 3\r\n\r\nTask ID;Score\r\nt1;0,5\r\n";
//! let sheet = ctxlab_io::Sheet::parse("scores.csv", saved, &[&["task_id"], &["score"]])?;
//! let score = sheet.column(&["score"]).unwrap();
//! let row = sheet.rows().next().unwrap()?;
//! assert_eq!((row.line(), row.number(score)?), (4, Some(0.5)));
//! # Ok::<(), ctxlab_io::Error>(())
//! ```

mod atomic;
mod error;
mod git;
mod json;
mod lines;
mod log;
mod memo;
mod process;
mod scratch;
pub mod secrets;
#[cfg(feature = "toml")]
mod settings;
mod sheet;
mod suggest;
mod text;
mod version;

pub use atomic::{AtomicFile, cache_dir, write_atomic, write_verbatim};
pub use error::{Error, Result};
pub use git::{Git, GitError, Objects};
pub use json::without_lone_surrogates;
pub use lines::{Lines, read_lines};
pub use log::Appender;
pub use memo::{Memo, content_key};
pub use process::{Finished, Process, lock};
pub use scratch::{Scratch, forget_repository};
#[cfg(feature = "toml")]
pub use settings::from_toml;
pub use sheet::{Row, Sheet, SheetWriter};
pub use suggest::nearest;
pub use text::{Decoded, LineIndex, decode, read_text, with_lf};
pub use version::known_version;
