//! What happened? A [`Driver`] puts [`Job`]s to a [`Model`] and appends each [`Run`] to a
//! [`RunLog`], from which an interrupted experiment resumes.
//!
//! Whatever answers is a [`Backend`]: a model from `ctxlab-models`, a coding agent from
//! `ctxlab-agents`, or a closure. A run that was cut, canned or broken is recorded as failed, with a
//! [`Cause`] that decides whether it is graded or repeated. Back ends report [`Evidence`], and
//! [`Evidence::cause`] judges it.
//! The interface blocks; the work runs on a tokio runtime of the crate's own.
//!
//! This crate must not know a task's truth, or what an arm's name means.
//!
//! ```
//! use ctxlab_corpus::Corpus;
//! use ctxlab_runner::{Driver, Error, Job, Model, ModelSpec, Outcome, Request, RunLog};
//!
//! let files = [("src/net.py", "def retry_upload(): ..."), ("src/ui.py", "def draw(): ...")];
//! let corpus = Corpus::from_memory(&[("app", &files)]);
//! let job = Job::new("t1", "none", "Where is `retry_upload` defined?", corpus);
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("runs.jsonl");
//! let first = |request: &Request| Ok(Outcome::answered(request.corpus().files()[0].path()));
//! let model = Model::builder(&ModelSpec::named("first")).backend(first).connect()?;
//! Driver::new(&model, &mut RunLog::open(&path)?).run([Ok::<_, Error>(job)])?;
//!
//! let runs = RunLog::read(&path)?.collect::<Result<Vec<_>, _>>()?;
//! assert!(runs[0].answer.starts_with("src/net.py"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod action;
mod backend;
mod budget;
mod capabilities;
mod checkout;
mod driver;
mod encoding;
mod error;
mod evidence;
mod failure;
mod job;
mod log;
mod meter;
mod model;
mod native;
mod outline;
mod program;
mod prompt;
mod run;
mod runtime;
mod spec;
mod spending;
pub mod text;
pub mod thinking;
mod tool;
mod upstream;

pub use backend::{Backend, Counter, Outcome, Request};
pub use budget::Ending;
pub use capabilities::Capabilities;
pub use driver::{Driver, Progress};
pub use error::Error;
pub use evidence::{End, Evidence, Work};
pub use failure::{Cause, Failure, FailureKind};
pub use job::{Job, Shard, counterbalance};
pub use log::{Attempt, Flaw, RunLog, Scan};
pub use meter::Meter;
pub use model::{Model, ModelBuilder};
pub use native::{Delivery, Mark, McpServer, Native, Skill};
pub use program::Program;
pub use prompt::{Completion, Prompt};
pub use run::{Edit, Message, Opened, Role, Run, Status, Step, ToolCall, Usage};
pub use runtime::{on_interrupt, wait};
pub use spec::{MAX_SECONDS, ModelKind, ModelSpec, Protocol};
pub use spending::{Cost, CostSource, Prices, Pricing, Spending};
pub use text::hash;
pub use tool::{Tool, ToolDefinition, ToolError, ToolOutput, Workspace};
pub use upstream::{UpstreamError, UpstreamKind};
