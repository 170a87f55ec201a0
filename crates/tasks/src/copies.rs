//! Which tasks are one task twice: a copy under another id, or a fix and its backport.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::task::Task;
use crate::text::{fold, pattern};

/// What a backport adds to a message: a branch or the word itself before it, and a pull request's
/// number.
static BACKPORT_MARKS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(\s*(\[[^\]]*\]|backport\w*:?))+|\([^\s()]*[0-9]\)"));

/// Each task that repeats an earlier one, with the first that it repeats.
pub fn copies<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> Vec<(&'a Task, &'a Task)> {
    let (mut firsts, mut copies) = (HashMap::new(), Vec::new());
    for task in tasks {
        let prints = fingerprints(task).into_iter().enumerate();
        let keys: Vec<_> =
            prints.filter_map(|(kind, print)| Some((kind, &task.repo, print?))).collect();
        let first = keys.iter().find_map(|key| firsts.get(key).copied());
        copies.extend(first.map(|first| (task, first)));
        for key in keys {
            firsts.entry(key).or_insert(first.unwrap_or(task));
        }
    }
    copies
}

/// Two tasks of one repository are the same if they agree in any one of these.
fn fingerprints(task: &Task) -> [Option<String>; 3] {
    let Task { question, rubric, set, test, fail_to_pass, mutation, fix, fix_patch, .. } = task;
    let asked = if fix.is_some() {
        fold(&BACKPORT_MARKS.replace_all(question, ""))
    } else {
        fold(question)
    };
    let mut files = Vec::from_iter(&task.gold_files);
    files.sort();
    // A backport has other line numbers and context, but changes the same lines.
    let lines = fix_patch.iter().flat_map(|patch| patch.lines());
    let changed: String = lines.filter(|line| line.starts_with(['+', '-'])).collect();
    [
        Some(format!("{:?}", (asked, files, rubric, set, test, fail_to_pass, mutation))),
        fix.clone(),
        (!changed.is_empty()).then_some(changed),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn is_copy(first: Value, second: Value) -> bool {
        let tasks = [first, second].map(|mut fields| {
            fields["id"] = "t".into();
            serde_json::from_value::<Task>(fields).unwrap()
        });
        !copies(&tasks).is_empty()
    }

    #[test]
    fn a_copy_has_the_same_question_and_the_same_answer() {
        let task = |question, file| json!({ "question": question, "gold_files": [file] });
        assert!(is_copy(task("Where is tax added?", "a.py"), task("where is tax added", "a.py")));
        assert!(!is_copy(task("Fix the typo.", "a.py"), task("Fix the typo.", "b.py")));
        assert!(!is_copy(task("Where is f(1)?", "a.py"), task("Where is f(2)?", "a.py")));
    }

    #[test]
    fn a_backport_is_known_by_its_message_or_by_its_changed_lines() {
        let mined =
            |question, fix| json!({ "question": question, "fix": fix, "gold_files": ["a.py"] });
        let first = || mined("Round the tax (#12)", "1");
        assert!(is_copy(first(), mined("[2.x] Backport: Round the tax (#12) (GH-15)", "2")));
        assert!(is_copy(first(), mined("The total is a cent off", "1")));
        assert!(!is_copy(first(), mined("Round the total (#15)", "2")));

        let repair = |question, hunk| json!({ "question": question, "fix_patch": format!("--- a/a.py\n+++ b/a.py\n{hunk}") });
        let first = || repair("Tax is off", "@@ -1,2 +1,2 @@\n x\n-a\n+b\n");
        assert!(is_copy(first(), repair("A cent is lost", "@@ -7,2 +7,2 @@\n y\n-a\n+b\n")));
        assert!(!is_copy(first(), repair("A cent is lost", "@@ -1,2 +1,2 @@\n x\n-a\n+c\n")));
    }
}
