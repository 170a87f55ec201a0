//! Which stage next? A [`Study`] runs the experiment that a [`Spec`] describes, and returns its
//! [`Verdict`]. [`Results`] opens the folder that it leaves, and [`merge`] joins shards.
//!
//! The stages are corpus → tasks → packets → runs → grades → verdict → report. Each leaves its
//! result in the experiment's folder, and the verdict is a function of that folder alone. That is
//! what lets [`merge`] and [`Results`] work without running anything.
//!
//! This crate must not know terminals, flags or exit codes. It reports progress and warnings to an
//! [`Observer`], and each [`Error`] carries its next step as a [`hint`](Error::hint).
//!
//! ```
//! use ctxlab_experiment::{Results, RunOptions, Spec, Study};
//!
//! let dir = tempfile::tempdir()?;
//! let write = |name: &str, text: &str| std::fs::write(dir.path().join(name), text);
//! write("tax.py", "def add_tax(total): ...")?;
//! write("tasks.jsonl", r#"{"id": "t", "question": "Who adds tax?", "gold_files": ["tax.py"]}"#)?;
//! write("ctxlab.toml", "tasks.file = 'tasks.jsonl'\narm = [{ name = 'none' }, { name = 'listing' }]")?;
//!
//! let study = Study::new(Spec::load(dir.path().join("ctxlab.toml"))?).out(dir.path().join("out"));
//! let verdict = study.run(&RunOptions::default(), &mut ())?;
//!
//! assert_eq!(verdict.runs, 2);
//! assert!(Results::at(verdict.folder()).verify(&Default::default())?.ok);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod amend;
mod check;
mod checkouts;
mod checks;
mod claims;
mod conclude;
mod corpora;
mod earlier;
mod error;
mod estimate;
mod evidence;
mod findings;
mod folder;
mod forecast;
mod grades;
mod history;
mod inputs;
mod ledger;
mod limits;
mod merge;
mod native;
mod observer;
mod open;
mod own_files;
mod packets;
mod page;
mod parallel;
mod plan;
mod ranking;
mod receipts;
mod rerank;
mod results;
mod resume;
mod runs;
mod same_notes;
mod sections;
mod shell;
mod spec;
mod study;
mod tasks;
mod verdict;
mod verify;
mod why;

pub use check::{Check, Health};
pub use checks::{Coverage, Draft};
pub use claims::{NotesReview, SectionSize};
pub use error::{Error, ErrorKind};
pub use estimate::Estimate;
pub use findings::{ArmCost, Cost, Figures, GradingAudit};
pub use folder::DEFAULT_ROOT;
pub use forecast::{Forecast, PacketTokens, Reach};
pub use history::{History, Series};
pub use limits::Bill;
pub use merge::merge;
pub use observer::{Observer, Progress, Stage, Warning};
pub use page::ReportFormat;
pub use ranking::{Rerank, map_entries};
pub use receipts::{Link, LinkState};
pub use results::{Regrade, Results};
pub use runs::RunOptions;
pub use spec::{JudgeMode, JudgeSpec, Preset, PresetOptions, Spec};
pub use study::Study;
pub use verdict::{Slice, Verdict};
pub use verify::{Audit, VerifyOptions};
