//! The crate through its public interface, with a back end that lives in memory.

mod advice;
mod budgets;
mod failures;
mod plans;
mod reranks;
mod reuse;
mod seals;
mod study;
mod support;
