//! Prepares a suite's environment, and the commands that run in it.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ctxlab_sandbox::{Checkout, Command, Environment, Isolation, Sandbox, Template};

use crate::tree::Tree;
use crate::{Error, Result, Suite, detect};

const MAX_OUTPUT: usize = 64 << 20;

/// Runs tasks' tests in a sandbox. It may be used from several threads.
#[derive(Clone, Debug)]
#[must_use]
pub struct Tester {
    pub(crate) sandbox: Sandbox,
    stop: Arc<AtomicBool>,
    /// By a set-up's key, why it failed.
    failures: Arc<Mutex<HashMap<String, Failure>>>,
}

/// Locked while the set-up is tried, so that it fails only once.
type Failure = Arc<Mutex<Option<String>>>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Tester {
    /// A tester that works in `sandbox`. Without isolation, tests get the caller's variables, less any keys.
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, stop: Arc::default(), failures: Arc::default() }
    }

    /// Once `flag` is set, running tests are killed, and calls fail as interrupted.
    pub fn stop(self, flag: Arc<AtomicBool>) -> Self {
        Self { stop: flag, ..self }
    }

    /// Prepares what the tests of `suite` need in `base`, or finds it in the cache. A task with no
    /// set-up has no environment. A set-up that fails is an [`Error::SetupFailed`], and this tester
    /// does not try it again.
    pub fn environment(&self, base: &Template, suite: Suite<'_>) -> Result<Option<Environment>> {
        use ctxlab_sandbox::Error::{NotFound, Setup};
        let mut first_failure = None;
        for commands in setups(base, suite)?.iter().filter(|commands| !commands.is_empty()) {
            let setup = detect::setup(base, suite.dir, commands);
            let slot = Arc::clone(lock(&self.failures).entry(setup.key(base)).or_default());
            let mut failure = lock(&slot);
            if failure.is_none() {
                match self.sandbox.prepare(base, &setup) {
                    Err(error @ (Setup { .. } | NotFound { .. })) => {
                        *failure = Some(error.problem());
                    }
                    environment => return Ok(Some(environment?)),
                }
            }
            first_failure = first_failure.or(failure.clone());
        }
        first_failure.map_or(Ok(None), |problem| Err(Error::SetupFailed { problem }))
    }

    /// A name that tasks share if their tests run with the same program in the same environment.
    pub fn environment_key(base: &Template, suite: Suite<'_>) -> String {
        let setup = detect::setup(base, suite.dir, suite.setup.unwrap_or_default());
        format!("{} {:?}", setup.key(base), suite.test.iter().next())
    }

    /// A fresh checkout of `tree`, for [`Self::run_in`].
    pub fn checkout(&self, tree: &Template, environment: Option<&Environment>) -> Result<Checkout> {
        Ok(self.sandbox.checkout(tree, environment)?)
    }

    /// How its tests are isolated.
    pub fn isolation(&self) -> &Isolation {
        self.sandbox.isolation()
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
            .env("CARGO_TARGET_DIR", checkout.tree().inside().join("target"))
            // Python trusts its bytecode while a file keeps its size and its second, as a mutant may.
            .env("PYTHONDONTWRITEBYTECODE", "1");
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

/// The ways to set `suite` up: its own, or else those that its runner's manifests suggest.
fn setups(base: &Template, suite: Suite<'_>) -> Result<Vec<detect::Commands>> {
    if suite.setup.is_some() || suite.runner.is_none() {
        return Ok(Vec::from_iter(suite.setup.map(<[_]>::to_vec)));
    }
    let tree = suite.with_hidden_tests(base)?;
    let tree = Tree::new(&tree);
    let mut files = detect::runnable(&tree, &suite.hidden_paths()?);
    if files.is_empty() {
        files = tree.below(suite.dir).filter(|path| tree.is_test(path)).map(String::from).collect();
    }
    Ok(detect::recipe(&tree, &files).map(|recipe| recipe.setups).unwrap_or_default())
}
