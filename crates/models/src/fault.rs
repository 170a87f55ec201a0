//! Why a request to a model gave no reply.

use ctxlab_runner::{Cause, Error, Failure, FailureKind};

/// Either this run fails, or all would.
#[derive(Debug)]
pub(crate) enum Fault {
    Run(Failure),
    Fatal(Error),
    /// The server has no native tool calls for this model; the run restarts with JSON actions.
    NoNativeTools,
}

impl Fault {
    pub(crate) fn run(kind: FailureKind, cause: Cause, message: impl Into<String>) -> Self {
        Self::Run(Failure::new(kind, message).because(cause))
    }

    /// The failure of this run, or the error that would stop every other too.
    pub(crate) fn into_failure(self) -> Result<Failure, Error> {
        match self {
            Self::Run(failure) => Ok(failure),
            Self::Fatal(error) => Err(error),
            Self::NoNativeTools => {
                Ok(Failure::new(FailureKind::Server, "tools were refused").because(Cause::Outage))
            }
        }
    }
}
