//! What does the reader see? A [`Report`] turns a verdict into one self-contained page, or into
//! Markdown for a pull request. [`Explained`] is a verdict with its sentences.
//!
//! This crate must not know how runs were made or graded: it is handed plain data, opens no files
//! and decides nothing. Whatever text it is given stays text.
//!
//! ```
//! use ctxlab_report::{Report, Run};
//! use ctxlab_stats::{Guard, Row, Rule, Table};
//!
//! let scores = Table::from_rows([
//!     Row::new("parser", "listing", 1, Some(0.0)),
//!     Row::new("parser", "map", 1, Some(1.0)),
//! ])?;
//! let verdict = Rule::lift(["listing"], 0.1).judge(&scores)?;
//!
//! let mut report = Report::new("Is a <map> better?", &verdict, &scores);
//! report.finding(Guard::PacketEmpty.passed("Both packets hold files."));
//! report.run(Run::new("parser", "map", 1).answer("src/parse.rs"));
//!
//! assert!(report.html()?.contains("<h1>Is a &lt;map&gt; better?</h1>"));
//! assert!(report.markdown().contains("**Undecided.**"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod effect;
mod explain;
mod format;
mod heat;
mod html;
mod markdown;
mod measure;
mod overview;
mod plot;
mod report;
mod run;
mod scale;
mod store;
mod table;
mod tables;
mod terms;
mod why;

pub use explain::rules::unchecked;
pub use explain::{Explained, Line, Lines, Supply, Wording, disagreement};
pub use format::{percent, whole};
pub use html::Error;
pub use report::{Report, Topic};
pub use run::Run;
pub use scale::Scale;
pub use table::TextTable;
pub use tables::{agreement_tables, main_tables};
pub use why::{FailedCommand, Replacement, Why};
