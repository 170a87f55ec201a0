//! How is this project installed and tested? A [`Recipe`] is read from its manifests, and a
//! [`Tester`] runs a [`Suite`] in a sandbox and gives a [`TestRun`].
//!
//! This crate must not know what a task asks, or how a run is scored.
//!
//! ```
//! use ctxlab_sandbox::Template;
//! use ctxlab_suites::{TestRunner, Tree, recipes};
//!
//! let files = Template::default().with_file("shop/go.mod", "module shop\n")?;
//! let files = files.with_file("shop/cart_test.go", "package shop\n")?;
//! let tree = Tree::new(&files);
//! let recipe = &recipes(&tree, &["shop/cart_test.go".into()])[0];
//! assert_eq!((&*recipe.dir, recipe.runner), ("shop", Some(TestRunner::Go)));
//! assert_eq!(recipe.installation(&tree).unwrap().manager, "go");
//! # Ok::<(), ctxlab_sandbox::Error>(())
//! ```

mod cause;
mod detect;
mod environment;
mod error;
mod inline;
mod manager;
mod named;
mod pieces;
mod reach;
mod report;
mod restore;
mod run;
mod runner;
mod sections;
mod sieve;
mod suite;
mod tester;
mod tree;
mod trial;
mod wider;

pub use cause::Cause;
pub use detect::{PYTEST, Recipe, recipes, runnable};
pub use error::{Error, Result, SetupFailure};
pub use manager::{Commands, Installation};
pub use reach::Fix;
pub use report::TestStatus;
pub use restore::hidden_tests;
pub use run::TestRun;
pub use runner::TestRunner;
pub use suite::Suite;
pub use tester::Tester;
pub use tree::{Tree, text};
pub use trial::Tried;

/// Compiles a pattern that is written in this crate.
fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a built-in pattern is valid")
}
