//! Errors as the user reads them: what is wrong, and a hint about what to do next.

use std::error::Error;
use std::fmt;

use ctxlab_words::{Setting, without_hint};

/// A problem that a command finds itself. It prints as the problem alone.
#[derive(Debug)]
pub(crate) struct Hinted {
    problem: String,
    hint: String,
}

/// An error for `bail!` or `ensure!`, or the context of another error.
pub(crate) fn hinted(problem: impl Into<String>, hint: impl Into<String>) -> Hinted {
    Hinted { problem: problem.into(), hint: hint.into() }
}

impl fmt::Display for Hinted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)
    }
}

impl Error for Hinted {}

/// An error and its causes on one line, and the outermost hint among them.
pub(crate) fn explain(error: &anyhow::Error) -> (String, Option<String>) {
    let mut problem = String::new();
    let mut hint = error.downcast_ref::<Hinted>().map(|own| own.hint.clone());
    for cause in error.chain() {
        let of_library = library_hint(cause);
        let text = without_hint(&cause, of_library.as_ref());
        if !problem.contains(&text) {
            problem += if problem.is_empty() { "" } else { ": " };
            problem += &text;
        }
        hint = hint.or(of_library.map(|hint| with_flags(&hint, library_settings(cause))));
    }
    (problem, hint)
}

fn library_hint(cause: &(dyn Error + 'static)) -> Option<String> {
    macro_rules! first_of {
        ($($error:ty),*) => {
            None$(.or_else(|| cause.downcast_ref::<$error>()?.hint().map(String::from)))*
        };
    }
    first_of!(
        ctxlab_corpus::Error,
        ctxlab_experiment::Error,
        ctxlab_grader::Error,
        ctxlab_io::Error,
        ctxlab_io::GitError,
        ctxlab_packer::Error,
        ctxlab_ranker::Error,
        ctxlab_runner::Error,
        ctxlab_sandbox::Error,
        ctxlab_scores::Error,
        ctxlab_server::Error,
        ctxlab_stats::Error,
        ctxlab_tasks::Error
    )
}

fn library_settings<'a>(cause: &'a (dyn Error + 'static)) -> &'a [Setting] {
    (cause.downcast_ref().map(ctxlab_experiment::Error::settings))
        .or_else(|| cause.downcast_ref().map(ctxlab_scores::Error::settings))
        .or_else(|| cause.downcast_ref().map(ctxlab_tasks::Error::settings))
        .unwrap_or_default()
}

/// A library's hint, followed by the flags for the settings that it is about.
pub(crate) fn with_flags(hint: &str, settings: &[Setting]) -> String {
    let flags: Vec<_> = settings.iter().copied().map(flag).collect();
    if flags.is_empty() { hint.to_owned() } else { format!("{hint} ({})", flags.join("; ")) }
}

fn flag(setting: Setting) -> &'static str {
    match setting {
        Setting::Out => "--out DIR",
        Setting::Amend => "--amend REASON",
        Setting::Shard => "--shard I/N",
        Setting::Partial => "--partial",
        Setting::GradingName => "--name NAME",
        Setting::Model => "--model M",
        Setting::Prices => "--prices input=…,output=…,cached=…",
        Setting::CheapPrices => "--cheap-prices input=…,output=…,cached=…",
        Setting::MaxTokens => "--max-tokens N",
        Setting::MaxCost => "--max-cost AMOUNT",
        Setting::Fresh => "--fresh",
        Setting::Repo => "--repo PATH",
        Setting::Tasks => "--tasks FILE",
        Setting::Notes => "--notes FILE",
        Setting::Base => "--base REV",
        Setting::Skill => "--skill DIR",
        Setting::Server => "--server \"my-server --stdio\"",
        Setting::RepairMining => "ctxlab tasks mine . --repair -v, with --setup and --test",
        Setting::Score => "--score COL",
        Setting::Scale => "--scale LO,HI",
        Setting::Column => "--column ROLE=NAME",
        Setting::PairById => "--pair-by-id",
        Setting::TestCommands => "--setup COMMAND; --test COMMAND",
        Setting::Freeze => "ctxlab tasks mine --freeze",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_looks_like_a_hint_stays_in_the_problem() {
        let library = ctxlab_io::Error::invalid("a\nhint: b", None, "it is empty", "fill it");
        let error = anyhow::Error::new(library);
        assert_eq!(explain(&error), ("a\nhint: b: it is empty".into(), Some("fill it".into())));

        let error = error.context(hinted("no pilot", "run one"));
        let problem = "no pilot: a\nhint: b: it is empty".into();
        assert_eq!(explain(&error), (problem, Some("run one".into())));
    }
}
