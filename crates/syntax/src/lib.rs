//! What does a file define and use? [`outline`] reads definitions, signatures and references from
//! thirteen languages, and headings from Markdown. [`mutations`] lists the small
//! mistakes that could be made in it.
//!
//! This crate sees one file at a time. It must not know the rest of the repository, or any task.
//! Each language is a Cargo feature; `all`, the default, turns on every one.
//!
//! ```
//! let outline = ctxlab_syntax::outline("guide.md", "# Setup\n## Linux\nRun it.\n");
//! let linux = &outline.definitions[1];
//! assert_eq!((linux.parent.as_deref(), linux.start_line, linux.end_line), (Some("Setup"), 2, 3));
//! ```

mod language;
mod markdown;
mod mutations;
mod outline;
mod rules;
mod walk;

pub use language::Language;
pub use mutations::{Mutation, has_syntax_error, mutations};
pub use outline::{Definition, Kind, Outline, Reference, is_markdown, outline};
