//! Failures that come from something which the machine lacks, and which no patch is meant to bring.

use std::sync::LazyLock;

use ctxlab_sandbox::Template;
use ctxlab_suites::{TestRun, TestStatus};
use ctxlab_tasks::Task;
use regex::Regex;

/// How interpreters, shells and build tools say that something is absent. A group is its name.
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
        | dial\ tcp | Missing\ script: | No\ rule\ to\ make\ target | error:\ unrecognized\ arguments:
        | ^No\ tests?\ (?:files\ )?found | ^=*\ ?no\ tests\ ran | ^Ran\ 0\ tests"#;
    Regex::new(pattern).expect("a built-in pattern is valid")
});

/// The line of `run` that says what is missing, if no test gave a result of its own, and if the
/// missing thing is neither a part of the repository nor something that the task asks for.
pub(super) fn cause(run: &TestRun, base: &Template, task: &Task) -> Option<String> {
    let has = |status| run.tests(status).next().is_some();
    if has(TestStatus::Passed)
        || has(TestStatus::Failed)
        || run.code == Some(0) && run.runner.is_none()
    {
        return None;
    }
    if has(TestStatus::Skipped) && run.code == Some(0) {
        return Some("every test is skipped".into());
    }
    let found = MISSING.captures_iter(&run.output).find(|found| {
        found.iter().skip(1).flatten().next().is_none_or(|name| !is_owed(name.as_str(), base, task))
    })?;
    let start = run.output[..found.get_match().start()].rfind('\n').map_or(0, |at| at + 1);
    let line = run.output[start..].lines().next().unwrap_or_default().trim();
    Some(line.chars().take(300).collect())
}

/// Whether a patch may be meant to bring `name`: the task names it, or it is an absent part of one of
/// the repository's own packages.
fn is_owed(name: &str, base: &Template, task: &Task) -> bool {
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
