//! What is asked? A [`Task`] is a question with checkable truth: mined from history by a [`Miner`],
//! read from a file by [`load`], or made by planting a fault.
//!
//! This crate must not know which context a model gets, or how an answer is graded.
//!
//! ```
//! let sheet = "id,question,gold_files\n\
//!              a,Totals are a cent off,shop/money.py\n\
//!              b,cart.py forgets the coupon,shop/cart.py\n";
//! let tasks = ctxlab_tasks::parse("tasks.csv", sheet)?;
//!
//! assert!(ctxlab_tasks::answer_in_question(&tasks[0]).is_empty());
//! assert_eq!(ctxlab_tasks::answer_in_question(&tasks[1])[0].quote, "cart.py");
//! # Ok::<(), ctxlab_tasks::Error>(())
//! ```

#[cfg(feature = "syntax")]
mod check;
mod copies;
mod error;
mod future;
mod item;
mod leak;
mod lenient;
mod load;
mod mine;
mod paths;
#[cfg(feature = "syntax")]
mod plant;
#[cfg(feature = "syntax")]
mod resolve;
mod split;
mod task;
mod text;

#[cfg(feature = "syntax")]
pub use check::{Flaw, FlawKind, check_in_corpus, check_questions};
pub use copies::copies;
pub use error::{Error, Result};
pub use future::future_visible;
pub use item::{Item, Span};
pub use leak::{Leak, answer_in_question, hide_repository};
pub use load::{import, load, parse, to_json_lines};
pub use mine::{Dropped, Filters, Funnel, Issues, Leaks, Mined, Miner};
#[cfg(feature = "syntax")]
pub use mine::{Progress, RepairMiner, Step};
#[cfg(feature = "syntax")]
pub use plant::{
    AgentError, FaultResult, Planted, Planter, Planting, Reporter, Symptom, TargetFile,
};
pub use split::{HeldOutLedger, Splits};
pub use task::{Fact, Mutation, NegativePair, Set, Split, Task};
