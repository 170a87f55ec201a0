//! Failures that come from something which the machine lacks, and which no patch is meant to bring.

use std::sync::LazyLock;

use ctxlab_sandbox::Template;
use ctxlab_suites::{Cause, TestRun, TestStatus};
use ctxlab_tasks::Task;
use regex::Regex;

/// How interpreters, shells and build tools name what is absent. A [`Cause`] has no such name, and
/// only the name tells whether a patch is meant to bring it.
static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xm) ^ cannot\ run\ `([^`]+)`
        | No\ module\ named\ '?([\w.]+)
        | Cannot\ find\ (?:module|package)\ ['"]([^'"]+)
        | cannot\ load\ such\ file\ --\ (\S+)
        | :\ ([^\s:]+):\ (?:command\ )?not\ found $
        | ^env:\ .([^'’]+).:\ No\ such\ file
        | ^\S*sh:\ (?:\d+:\ )?(?:cannot\ open\ )?(\S+):\ (?:No\ such\ file|Permission\ denied)
        | can't\ open\ file\ '([^']+)
        | file\ or\ directory\ not\ found:\ ([^\s:]+)
        | Start\ directory\ is\ not\ importable:\ '([^']+)
        | no\ required\ module\ provides\ package\ ([^\s;]+)
        | no\ matching\ package\ named\ `([^`]+) | no\ such\ command:\ `([^`]+)
        | error\ while\ loading\ shared\ libraries:\ ([^\s:]+)
        | ^error:\ (?:failed\ to\ (?:download|get)|could\ not\ find\ `Cargo\.toml`|linker\ .*\ not\ found|rustup\ could\ not)
        | ^FileNotFoundError:\ .*directory:\ '([\w-]+)'$ | spawn(?:Sync)?\ (\S+)\ ENOENT
        | "([^"]+)":\ executable\ file\ not\ found
        | Missing\ script: | No\ rule\ to\ make\ target | error:\ unrecognized\ arguments:
        | ^No\ tests?\ (?:files\ )?found | ^=*\ ?no\ tests\ ran | ^Ran\ 0\ tests"#;
    Regex::new(pattern).expect("a built-in pattern is valid")
});

/// The line of `run` that blames the machine for one of the `failed` tests, or for there being no
/// results. A missing thing that `is_owed` by the patch is not the machine's.
pub(super) fn cause(
    run: &TestRun,
    failed: &[&String],
    is_owed: impl Fn(&str) -> bool,
) -> Option<String> {
    let has = |status| run.tests(status).next().is_some();
    let has_results = has(TestStatus::Passed) || has(TestStatus::Failed);
    if !has_results && run.code == Some(0) && run.runner.is_none() {
        return None;
    }
    if !has_results && has(TestStatus::Skipped) && run.code == Some(0) {
        return Some("every test is skipped".into());
    }
    let messages = failed.iter().filter_map(|name| run.failure(name));
    let missing = |text: &str| {
        // A refused connection may be to the very server that is under test.
        let (cause, lines) = Cause::of(text);
        if cause == Cause::Network && !lines.to_lowercase().contains("refused") {
            return Some(lines);
        }
        let found = MISSING.captures_iter(text).find(|found| {
            found.iter().skip(1).flatten().next().is_none_or(|name| !is_owed(name.as_str()))
        })?;
        let start = text[..found.get_match().start()].rfind('\n').map_or(0, |at| at + 1);
        Some(text[start..].lines().next()?.trim().chars().take(300).collect::<String>())
    };
    shortage(run)
        .or_else(|| messages.chain((!has_results).then_some(&*run.output)).find_map(missing))
}

/// The lines of a failed `run` that say what the machine has run out of.
pub(super) fn shortage(run: &TestRun) -> Option<String> {
    let messages = run.failures().map(|name| run.failure(name).unwrap_or(&run.output));
    let has_crashed = !run.is_clean() && run.failures().next().is_none();
    let mut texts = messages.chain(has_crashed.then_some(&*run.output));
    texts.find_map(|text| {
        Some(Cause::of(text)).filter(|found| found.0 == Cause::Space).map(|found| found.1)
    })
}

/// Whether a patch may be meant to bring `name`: the task names it, or it is an absent part of one of
/// the repository's own packages.
pub(super) fn is_owed(name: &str, base: &Template, task: &Task) -> bool {
    let words = |text: &str| -> Vec<String> {
        let words = text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
        words.filter(|word| !word.is_empty()).map(String::from).collect()
    };
    let parts = words(name);
    let says = |text: &String| {
        !parts.is_empty() && words(text).windows(parts.len()).any(|own| own == parts)
    };
    let is_command = task.test.iter().flatten().any(|word| word.split("::").next() == Some(name));
    let is_own = name.starts_with('.')
        || name.split_once('.').is_some_and(|(package, _)| {
            base.paths().any(|path| path.split('/').any(|part| part == package))
        });
    // A question may well mention the runner, as in "make pytest pass".
    task.gold_files.iter().any(says) || !is_command && (is_own || says(&task.question))
}
