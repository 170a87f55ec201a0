//! Decides which runs of different files had the same task.
//!
//! Inspect numbers the samples that have no id, so equal ids alone would pair two datasets, or two
//! shuffles of one, by position.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_words::{Setting, count};

use crate::run::{ArmRuns, TaskText, excerpt};
use crate::{Error, Result};

/// Gives each run an id that is the same for one task in all `parts`, and for no other task.
pub(crate) fn pair(parts: &mut [ArmRuns], pair_by_id: bool) -> Result<Option<String>> {
    let mut note = None;
    if pair_by_id {
        check_one_suite_each(parts)?;
        for part in &mut *parts {
            part.suite.clear();
        }
    } else {
        join_suites(parts);
        note = check_wordings(parts)?;
    }
    let has_several = parts.iter().any(|part| part.suite != parts[0].suite);
    for part in parts {
        if !has_several {
            part.suite.clear();
            continue;
        }
        for run in &mut part.runs {
            run.id = format!("{}/{}", part.suite, run.id);
        }
    }
    Ok(note)
}

fn wordings(part: &ArmRuns) -> impl Iterator<Item = (&str, &TaskText)> {
    part.runs.iter().filter_map(|run| Some((run.id.as_str(), run.wording.as_ref()?)))
}

/// Whether the two have one answer, and one question at most adds context around the other.
fn agree(a: &TaskText, b: &TaskText) -> bool {
    let holds = |outer: &str, inner: &str| {
        let is_edge = |next: Option<char>| !next.is_some_and(char::is_alphanumeric);
        let mut places = outer.match_indices(inner).filter(|_| !inner.is_empty());
        places.any(|(at, _)| {
            is_edge(outer[..at].chars().next_back())
                && is_edge(outer[at + inner.len()..].chars().next())
        })
    };
    a == b
        || a.answer == b.answer
            && (holds(&a.question, &b.question) || holds(&b.question, &a.question))
}

/// Two Inspect tasks over the same samples, such as `plain` and `with_notes`, become one suite.
fn join_suites(parts: &mut [ArmRuns]) {
    let mut suites = BTreeMap::<&str, BTreeMap<&str, &TaskText>>::new();
    for part in &*parts {
        suites.entry(&part.suite).or_default().extend(wordings(part));
    }
    let mut renamed = BTreeMap::<String, String>::new();
    for (&suite, own) in &suites {
        let is_twin = |theirs: &BTreeMap<&str, &TaskText>| {
            let mut shared = own.iter().filter_map(|(id, a)| Some((a, theirs.get(id)?))).peekable();
            shared.peek().is_some() && shared.all(|(a, b)| agree(a, b))
        };
        let twin = suites.range(..suite).find(|(_, theirs)| is_twin(theirs));
        let name = twin.map_or(suite, |(&twin, _)| &renamed[twin]).to_owned();
        renamed.insert(suite.to_owned(), name);
    }
    for part in parts {
        part.suite.clone_from(&renamed[&part.suite]);
    }
}

/// Refuses an id that stands for two tasks, and counts the tasks that were only reworded.
fn check_wordings(parts: &[ArmRuns]) -> Result<Option<String>> {
    let (mut seen, mut reworded) = (BTreeMap::new(), BTreeSet::new());
    for part in parts {
        for (id, wording) in wordings(part) {
            let (first, file) = *seen.entry((&part.suite, id)).or_insert((wording, &part.file));
            if first == wording {
                continue;
            }
            let is_named = !id.bytes().all(|byte| byte.is_ascii_digit());
            // Shuffled choices change the answer's letter and leave the question.
            let is_same = agree(first, wording)
                || first.question == wording.question
                || is_named && first.answer == wording.answer;
            if !is_same {
                let problem =
                    format!("`{}` is a different task here and in {}", excerpt(id), file.display());
                let hint = "compare runs of one dataset, with ids that do not depend on its order; \
                            if these are the same task, pair them by id";
                return Err(Error::at(&part.file, problem, hint).about(Setting::PairById));
            }
            reworded.insert((&part.suite, id));
        }
    }
    Ok(reworded.first().map(|(_, id)| {
        let (tasks, id) = (count(reworded.len(), "task"), excerpt(id));
        format!("The files differ in the content of {tasks}, such as `{id}`. The ids pair them.")
    }))
}

/// With ids alone, two suites in one arm would pass for replicates of each other.
fn check_one_suite_each(parts: &[ArmRuns]) -> Result<()> {
    let mut suites = BTreeMap::new();
    for part in parts.iter().filter(|part| part.given_name.is_some()) {
        if *suites.entry(&part.given_name).or_insert(&part.suite) != &part.suite {
            let problem = "this arm has several Inspect tasks, whose ids may collide";
            return Err(
                Error::at(&part.file, problem, "do not pair by id").about(Setting::PairById)
            );
        }
    }
    Ok(())
}
