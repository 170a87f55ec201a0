//! The checkouts and commands in which tests run.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ctxlab_sandbox::{Checkout, Command, Environment, Isolation, Sandbox, Template};

use crate::Result;
use crate::environment::Failures;
use crate::pieces::Library;

const MAX_OUTPUT: usize = 64 << 20;

/// Runs tasks' tests in a sandbox. It may be used from several threads.
#[derive(Clone, Debug)]
#[must_use]
pub struct Tester {
    pub(crate) sandbox: Sandbox,
    stop: Arc<AtomicBool>,
    pub(crate) failures: Arc<Failures>,
    pub(crate) library: Arc<Library>,
}

impl Tester {
    /// A tester that works in `sandbox`. Without isolation, tests get the caller's variables, less any keys.
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, stop: Arc::default(), failures: Arc::default(), library: Arc::default() }
    }

    /// Once `flag` is set, running tests are killed, and calls fail as interrupted.
    pub fn stop(self, flag: Arc<AtomicBool>) -> Self {
        Self { stop: flag, ..self }
    }

    /// A fresh checkout of `tree`, for [`Self::run_in`].
    pub fn checkout(&self, tree: &Template, environment: Option<&Environment>) -> Result<Checkout> {
        Ok(self.sandbox.checkout(tree, environment)?)
    }

    /// How its tests are isolated.
    pub fn isolation(&self) -> &Isolation {
        self.sandbox.isolation()
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.load(std::sync::atomic::Ordering::SeqCst)
    }

    pub(crate) fn command<'a>(
        &self,
        checkout: &'a Checkout,
        argv: &[String],
        dir: &str,
    ) -> Command<'a> {
        let mut command = (checkout.command(argv).cancel(Arc::clone(&self.stop)))
            .max_output(MAX_OUTPUT)
            .env("NO_COLOR", "1")
            .env("RUST_BACKTRACE", "0")
            .env("CARGO_TERM_COLOR", "never")
            // The user's own setting would have the build write into their folders.
            .env("CARGO_TARGET_DIR", checkout.tree().inside().join("target"));
        if !dir.is_empty() {
            command = command.current_dir(dir);
        }
        if *self.isolation() == Isolation::None {
            command.inherit_env_without_keys()
        } else {
            command
        }
    }
}
