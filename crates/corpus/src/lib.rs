//! What text exists? A [`Corpus`] is one or more pinned repositories, in which every file is
//! either included as text or [`Omitted`] for a [`Reason`]. A [`Layout`] tells its source from its
//! tests and other files.
//!
//! This crate must not know what is asked about the text, or how much of it fits anywhere.
//!
//! ```
//! use ctxlab_corpus::{Corpus, Reason, Source};
//!
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("main.py"), "print('hi')\n")?;
//! std::fs::write(folder.path().join(".env"), "TOKEN=1\n")?;
//!
//! let corpus = Corpus::builder().source(Source::folder(folder.path())).open()?;
//! assert_eq!(&*corpus.read(&corpus.files()[0])?, "print('hi')\n");
//! assert_eq!(corpus.omitted()[0].reason, Reason::Secret);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attributes;
mod blobs;
mod builder;
mod commit;
mod contents;
mod corpus;
mod crates;
mod error;
mod file;
mod folder;
mod globs;
mod layout;
mod names;
mod remote;
mod rules;
mod secrets;
mod source;
mod unchanged;
mod unmatched;

pub use builder::CorpusBuilder;
pub use corpus::{Corpus, Repo};
pub use ctxlab_io::Git;
pub use error::{Error, Result};
pub use file::{File, Omitted, Reason};
pub use globs::Globs;
pub use layout::{FileKind, Layout, file_name, has_extension, is_document, stem_and_extension};
pub use secrets::is_secret;
pub use source::Source;
