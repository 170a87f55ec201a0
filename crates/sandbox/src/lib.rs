//! Where does foreign code run? A [`Template`] says which files there are, a [`Setup`] says how to
//! install what they need, and a [`Sandbox`] turns both into a private [`Checkout`]. Programs run
//! there as a [`Command`], and what they changed comes back as a [`Patch`].
//!
//! This crate must not know what a task, an arm or a model is.
//!
//! ```
//! use ctxlab_sandbox::{Isolation, Sandbox, Template};
//!
//! # let cache = tempfile::tempdir().unwrap();
//! let template = Template::default().with_file("price.txt", "2\n")?;
//! let sandbox = Sandbox::new(Isolation::None)?.cache(cache.path());
//! let checkout = sandbox.checkout(&template, None)?;
//! checkout.command(["sh", "-c", "echo 3 > price.txt"]).run()?;
//! let edited = template.patched(&checkout.diff()?)?;
//! assert_eq!(edited.read("price.txt")?.unwrap(), b"3\n");
//! # Ok::<(), ctxlab_sandbox::Error>(())
//! ```

mod base;
mod cache;
mod changes;
mod checkout;
mod command;
mod copy;
mod entry;
mod environment;
mod error;
mod folder;
mod isolation;
mod lineage;
mod mask;
mod name;
mod os;
mod patch;
mod repository;
mod sandbox;
mod settings;
mod setup;
mod source;
mod store;
mod template;
mod temporary;
mod toolchains;
mod watch;

pub use checkout::Checkout;
pub use command::Command;
pub use environment::Environment;
pub use error::{Error, Result};
pub use folder::Folder;
pub use isolation::Isolation;
pub use name::unquote;
pub use patch::Patch;
pub use sandbox::Sandbox;
pub use setup::Setup;
pub use source::Omission;
pub use template::Template;
pub use toolchains::search_path;
pub use watch::Watch;
