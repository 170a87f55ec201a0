//! Why a request to a model gave no reply.

use ctxlab_runner::{Error, Evidence, Failure, UpstreamError, UpstreamKind};

/// Either this run fails, or all would.
#[derive(Debug)]
pub(crate) enum Fault {
    Run(Failure),
    Fatal(Error),
    /// The server has no native tool calls for this model; the run restarts with JSON actions.
    NoNativeTools,
}

impl From<Evidence> for Fault {
    fn from(evidence: Evidence) -> Self {
        Self::Run(evidence.into())
    }
}

impl Fault {
    /// The failure of this run, or the error that would stop every other too.
    pub(crate) fn into_failure(self) -> Result<Failure, Error> {
        match self {
            Self::Run(failure) => Ok(failure),
            Self::Fatal(error) => Err(error),
            Self::NoNativeTools => {
                let refusal = UpstreamError::new(UpstreamKind::Unavailable, "tools were refused");
                Ok(Evidence::of_request(refusal).into())
            }
        }
    }
}
