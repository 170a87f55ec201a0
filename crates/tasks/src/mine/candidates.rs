//! The filters that need only messages, and so cost no look at a tree.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::Purpose;
use super::filters::{Dropped, Filters};
use super::history::{Commit, merges_of};
use super::issues::Tracker;
use super::message;
use crate::text::fold;

/// A commit whose message makes a question.
pub(super) struct Candidate {
    pub(super) position: usize,
    pub(super) question: String,
    pub(super) issue: Option<u64>,
}

/// For each commit in turn, its question or why it has none.
pub(super) fn read(
    commits: &[Commit],
    filters: &Filters,
    issues: &Tracker,
    purpose: Purpose,
) -> Vec<Result<Candidate, Dropped>> {
    let reverts = commits.iter().filter(|commit| message::is_revert(&commit.message));
    let reverted: HashSet<&str> =
        reverts.flat_map(|commit| message::reverted(&commit.message)).collect();
    let was_reverted = |position: usize| {
        let Commit { id, message, .. } = &commits[position];
        id.get(..7).is_some_and(|id| reverted.contains(id))
            || reverted.contains(message::subject(message))
    };
    let mut all: Vec<_> = (0..commits.len())
        .into_par_iter()
        .map(|position| {
            let reverted = was_reverted(position) || merges_of(commits, position).any(was_reverted);
            candidate(position, &commits[position], reverted, filters, issues, purpose)
        })
        .collect();
    drop_repeats(commits, &mut all);
    all
}

fn candidate(
    position: usize,
    commit: &Commit,
    reverted: bool,
    filters: &Filters,
    issues: &Tracker,
    purpose: Purpose,
) -> Result<Candidate, Dropped> {
    let issue = issues.closed_by(commit);
    let words = message::own_words(&commit.message);
    let subject = message::subject(words);
    Dropped::Root.when(commit.parents.is_empty())?;
    Dropped::Merge.when(commit.parents.len() > 1 && words.is_empty() && issue.is_none())?;
    // Who made a change, and what they called it, says nothing against one that tests will prove.
    let is_unproven = purpose == Purpose::Localisation;
    Dropped::Bot.when(is_unproven && message::is_bot(&commit.author))?;
    Dropped::Revert.when(message::is_revert(words))?;
    Dropped::Reverted.when(reverted)?;
    Dropped::VersionBump.when(is_unproven && message::is_version_bump(subject))?;
    Dropped::Formatting.when(is_unproven && message::is_formatting(subject))?;
    Dropped::Chore.when(is_unproven && message::is_chore(subject))?;
    let question = if let Some(issue) = issue {
        // An issue written once the fix exists is often written from it.
        Dropped::IssueAfterFix.when(issue.created > commit.time)?;
        issue.text.clone()
    } else {
        Dropped::NoIssue.when(filters.issues_only)?;
        Dropped::NotAFix.when(filters.fixes_only == Some(true) && !message::is_fix(words))?;
        message::question(words)
    };
    Dropped::Vague.when(message::is_vague(&question, filters.words()))?;
    Ok(Candidate { position, question, issue: issue.map(|issue| issue.number) })
}

/// Of fixes that ask one question, keeps the oldest: a later one's history holds the answer. A
/// merge stands for its commits when it asks what they do, or when it adds up several of them.
fn drop_repeats(commits: &[Commit], all: &mut [Result<Candidate, Dropped>]) {
    let mut first = HashMap::<String, usize>::new();
    for position in (0..all.len()).rev() {
        let Ok(candidate) = &all[position] else { continue };
        if let [only] = commits[position].merged[..]
            && candidate.issue.is_none()
            && all[only].is_ok()
        {
            all[position] = Err(Dropped::Merge);
            continue;
        }
        let earlier = first.entry(fold(&candidate.question)).or_insert(position);
        if *earlier != position && !merges_of(commits, *earlier).any(|merge| merge == position) {
            all[position] = Err(Dropped::Duplicate);
        }
    }
}
