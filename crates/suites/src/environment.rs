//! Prepares a suite's environment, and decides which commits share one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ctxlab_corpus::file_name;
use ctxlab_io::lock;
use ctxlab_sandbox::{Environment, Setup, Template};

use crate::manager::{self, Commands, python};
use crate::tree::{Tree, ancestors, join};
use crate::{Cause, Error, Result, SetupFailure, Suite, TestRunner, Tester, detect};

/// A set-up that failed through the machine's fault is tried again after this long.
const RETRY_AFTER: Duration = Duration::from_mins(5);
/// Programs beside the [managers](manager::ALL) that only install, and the files that they read.
const OTHER_INSTALLERS: &[&str] = &["bundle", "composer", "npx", "pip3", "venv"];
const OTHER_MANIFESTS: &[&str] =
    &["Gemfile", "Gemfile.lock", "Pipfile.lock", "composer.json", "composer.lock"];
/// The scripts of a package that run when it is installed.
const INSTALL_SCRIPTS: &[&str] = &["install", "postinstall", "preinstall", "prepare", "prepublish"];

/// By a set-up's key, how and when it failed. A slot is locked while its set-up is tried.
pub(crate) type Failures = Mutex<HashMap<String, Arc<Mutex<Option<(SetupFailure, Instant)>>>>>;

impl Tester {
    /// Prepares what the tests of `suite` need in `base`, or finds it in the cache. A task with no
    /// set-up has no environment. A set-up that fails is an [`Error::SetupFailed`].
    pub fn environment(&self, base: &Template, suite: Suite<'_>) -> Result<Option<Environment>> {
        // A clone that lacks the commit, as a shallow one may, installs from the task's own.
        let pinned = suite.setup_rev.map(|rev| base.at(rev)).transpose()?.flatten();
        let (files, mut first_failure) = (pinned.as_ref().unwrap_or(base), None);
        for commands in setups(base, suite)?.iter().filter(|commands| !commands.is_empty()) {
            let setup = setup(
                files,
                Suite { setup_rev: pinned.as_ref().and(suite.setup_rev), ..suite },
                commands,
            );
            let slot = Arc::clone(lock(&self.failures).entry(setup.key(files)).or_default());
            let mut known = lock(&slot);
            known
                .take_if(|(failure, at)| failure.cause.is_machines() && at.elapsed() > RETRY_AFTER);
            if known.is_none() {
                match self.sandbox.prepare(files, &setup) {
                    Ok(environment) => return Ok(Some(environment)),
                    Err(error) => *known = Some((failure(error)?, Instant::now())),
                }
            }
            first_failure = first_failure.or(known.clone());
        }
        first_failure.map_or(Ok(None), |(failure, _)| Err(Error::SetupFailed(failure)))
    }

    /// A name that tasks share if their tests run with the same program in the same environment.
    pub fn environment_key(base: &Template, suite: Suite<'_>) -> String {
        let environment = match suite.setup_rev {
            Some(rev) => format!("{rev} {:?}", suite.setup),
            None => setup(base, suite, suite.setup.unwrap_or_default()).key(base),
        };
        format!("{environment} {:?}", suite.test.first())
    }
}

/// `error` as the failure of a set-up command, unless it is the sandbox's own.
fn failure(error: ctxlab_sandbox::Error) -> Result<SetupFailure> {
    match &error {
        ctxlab_sandbox::Error::Setup { command, ending, output, .. } => {
            let (cause, excerpt) = Cause::of(output);
            Ok(SetupFailure {
                problem: format!("the set-up command `{command}` {ending}:\n{excerpt}"),
                cause,
            })
        }
        ctxlab_sandbox::Error::NotFound { .. } => {
            Ok(SetupFailure { problem: error.problem(), cause: Cause::Program })
        }
        _ => Err(error.into()),
    }
}

/// The ways to set `suite` up: its own, or else those that its runner's manifests suggest.
fn setups(base: &Template, suite: Suite<'_>) -> Result<Vec<Commands>> {
    if suite.setup.is_some() || suite.runner.is_none() {
        return Ok(Vec::from_iter(suite.setup.map(<[_]>::to_vec)));
    }
    let tree = suite.with_hidden_tests(base)?;
    let tree = Tree::new(&tree);
    let mut files = detect::runnable(&tree, &suite.hidden_paths()?);
    if files.is_empty() {
        files = tree.below(suite.dir).filter(|path| tree.is_test(path)).map(String::from).collect();
    }
    let recipes = detect::recipes(&tree, &files);
    let installation = recipes.first().and_then(|recipe| recipe.installation(&tree));
    Ok(installation.and_then(|it| it.levels.into_iter().next()).unwrap_or_default())
}

/// The sandbox's form of `commands`, with the variables that let tests and agents find what they
/// installed.
fn setup(files: &Template, suite: Suite<'_>, commands: &[Vec<String>]) -> Setup {
    let (tree, text) = (Tree::new(files), commands.concat().join(" "));
    let mut setup = (commands.iter().fold(Setup::new(), Setup::command))
        .path("{env}/venv/bin")
        .path("{env}/tools/bin")
        .path("{env}/tools/node_modules/.bin")
        .env("CARGO_TARGET_DIR", "{checkout}/target")
        .env("CARGO_PROFILE_DEV_DEBUG", "0");
    for folder in ancestors(&join(suite.dir, "package.json")) {
        setup = setup.path(format!("{{checkout}}/{}", join(folder, "node_modules/.bin")));
    }
    setup =
        manager::ALL.iter().filter_map(|it| it.1.builds_in(&text)).fold(setup, Setup::builds_on);
    let runs = |name: &str| text.contains("{env}/") && text.split(' ').any(|word| word == name);
    for (name, value) in
        manager::ALL.iter().filter(|it| runs(it.1.name())).flat_map(|it| it.1.variables())
    {
        setup = setup.env(*name, *value);
    }
    if text.contains("{env}/venv") {
        // An editable install points at the checkout of the set-up, and a run's may lie elsewhere.
        let roots = python::import_roots(&tree, suite.dir);
        let roots: Vec<_> = roots.iter().map(|root| format!("{{checkout}}/{root}")).collect();
        // With these, `uv run`, `poetry run` and `pdm run` use the environment as it is.
        setup = (setup.env("PYTHONPATH", roots.join(":")).env("VIRTUAL_ENV", "{env}/venv"))
            .env("UV_PROJECT_ENVIRONMENT", "{env}/venv")
            .env("UV_NO_SYNC", "1");
        if suite.runner == Some(TestRunner::Pytest) {
            // This compiles the dependencies that tests import once, and not in every checkout.
            let collect = "python -m pytest --collect-only --quiet -p no:cacheprovider";
            setup = setup.warm_up(suite.dir, detect::words(collect));
        }
    }
    if suite.setup_rev.is_some() || !commands.iter().all(|it| only_installs(&tree, it)) {
        return tree.paths().fold(setup, Setup::key_file);
    }
    let is_manifest = |name: &str| {
        OTHER_MANIFESTS.contains(&name)
            || manager::ALL.iter().any(|it| it.1.manifests().contains(&name))
    };
    manager::inputs(&tree, is_manifest, commands).into_iter().fold(setup, Setup::key_file)
}

/// Whether what `command` makes depends on manifests alone. Otherwise it may hold one commit's code,
/// and must serve no other.
fn only_installs(tree: &Tree<'_>, command: &[String]) -> bool {
    let words: Vec<&str> = command.iter().flat_map(|word| word.split(' ')).collect();
    let has = |names: &[&str]| {
        words.iter().any(|word| names.contains(&file_name(word.trim_matches('"'))))
    };
    let is_folder = |word: &str| {
        word.starts_with('.') || tree.below(word.trim_end_matches('/')).next().is_some()
    };
    let operands = words.windows(2).skip_while(|pair| pair[0] != "install");
    let copies_package = has(&["pip", "pip3"])
        && operands.into_iter().any(|pair| {
            !["-c", "-e", "-r", "--editable", "--target"].contains(&pair[0])
                && !pair[1].is_empty()
                && is_folder(pair[1])
        });
    let has_scripts = |path: &str| {
        let scripts = &tree.json(path)["scripts"];
        INSTALL_SCRIPTS.iter().any(|name| scripts[name].is_string())
    };
    let runs_scripts = has(&["bun", "npm", "npx", "pnpm", "yarn"])
        && !has(&["--ignore-scripts", "--mode=skip-build", "--no-save"])
        && tree.paths().filter(|path| file_name(path) == "package.json").any(has_scripts);
    (has(OTHER_INSTALLERS) || manager::ALL.iter().any(|it| has(&[it.1.name()])))
        && !(has(&["run", "build", "generate", "--no-editable"]) || copies_package || runs_scripts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commits_share_an_environment_only_if_it_cannot_hold_their_code() {
        let base =
            Template::default().with_file("package.json", r#"{"scripts": {"prepare": "tsc"}}"#);
        let base = base.unwrap().with_file("lib/setup.py", "").unwrap();
        let is_shared = |line: &str, path: &str| {
            let key = |files: &Template| {
                setup(files, Suite::default(), &[detect::words(line)]).key(files)
            };
            key(&base) == key(&base.with_file(path, "edited").unwrap())
        };
        for line in
            ["npm ci --ignore-scripts", "pip install -e ./lib six", "cargo fetch", "uv sync"]
        {
            assert!(is_shared(line, "code") && !is_shared(line, "lib/setup.py"), "{line}");
        }
        for line in ["npm ci", "npm run build", "pip install .", "pip install six lib", "make"] {
            assert!(!is_shared(line, "code"), "{line}");
        }
    }
}
