//! Errors as the user reads them: what is wrong, and a hint about what to do next.

use std::error::Error;
use std::fmt;

use ctxlab_words::without_hint;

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
        hint = hint.or(of_library);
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
