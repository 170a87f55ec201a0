//! An export of issues and pull requests, and the way from a commit to the issue that it closed.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use ctxlab_io::Git;
use regex::Regex;
use serde_json::{Map, Value};

use super::history::Commit;
use super::message::{self, Reference};
use crate::error::Result;
use crate::load;
use crate::text::pattern;

/// Issues and pull requests, as GitHub's `gh issue list --json`, `gh pr list --json` or `gh api`
/// prints them.
#[derive(Clone, Debug, Default)]
pub struct Issues {
    by_number: HashMap<u64, Issue>,
    /// The issues that each pull request closes.
    closes: HashMap<u64, Vec<Reference>>,
    /// The pull request that each commit merged.
    pulls: HashMap<String, u64>,
    /// What this repository is known as: `owner/name` or, failing that, `name`.
    homes: HashSet<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Issue {
    pub(super) number: u64,
    pub(super) text: String,
    /// In seconds since 1970.
    pub(super) created: i64,
}

/// Keys that only a pull request has, in the spellings of `gh` and of the REST API.
const PULL_KEYS: &[&str] = &[
    "mergeCommit",
    "mergedAt",
    "headRefName",
    "closingIssuesReferences",
    "pull_request",
    "merge_commit_sha",
];
const EXPORT: &str =
    "export with `gh issue list --state all --limit 10000 --json number,title,body,createdAt`";

impl Issues {
    /// Reads one or more exports. Issues and pull requests may share a file.
    pub fn load(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut issues = Self::default();
        for path in paths {
            let text = ctxlab_io::read_text(path.as_ref(), load::MAX_BYTES)?;
            let name = path.as_ref().display().to_string();
            // What a failed `gh` leaves behind a redirection. With no issues it prints `[]`.
            if text.trim().is_empty() {
                return Err(
                    ctxlab_io::Error::invalid(name, None, "the export is empty", EXPORT).into()
                );
            }
            load::objects(&name, &text, "items", |_, record| {
                issues
                    .add(&record)
                    .map_err(|key| (format!("a record has no valid `{key}`"), EXPORT.into()))
            })?;
        }
        Ok(issues)
    }

    /// Adds a record, or names the key that it lacks.
    fn add(&mut self, record: &Map<String, Value>) -> Result<(), &'static str> {
        static TEMPLATE_NOTES: LazyLock<Regex> = LazyLock::new(|| pattern("(?s)<!--.*?-->"));
        let text = |key: &str| record.get(key).and_then(Value::as_str);
        let numbers = |key: &str| {
            let references = record.get(key).and_then(Value::as_array).into_iter().flatten();
            let is_here = |reference: &&Value| match (text("url"), reference["url"].as_str()) {
                // ".../owner/name/pull/7" may close ".../other/project/issues/3".
                (Some(own), Some(other)) => {
                    own.rsplitn(3, '/').last() == other.rsplitn(3, '/').last()
                }
                _ => true,
            };
            references.filter(is_here).filter_map(|reference| reference["number"].as_u64())
        };
        let number = record.get("number").and_then(Value::as_u64).ok_or("number")?;
        let address = text("html_url").or(text("url")).and_then(|url| url.rsplitn(3, '/').nth(2));
        self.homes.extend(address.map(slug));
        let body = text("body").unwrap_or_default();
        if PULL_KEYS.iter().any(|key| record.contains_key(*key))
            || text("url").is_some_and(|url| url.contains("/pull/"))
            || text("state") == Some("MERGED")
        {
            let title = text("title").unwrap_or_default();
            let said = message::closed_issues(title).chain(message::closed_issues(body));
            self.closes.entry(number).or_default().extend(
                numbers("closingIssuesReferences").map(|number| (number, None)).chain(said),
            );
            let commit = record.get("mergeCommit").and_then(|commit| commit["oid"].as_str());
            self.pulls
                .extend(commit.or(text("merge_commit_sha")).map(|id| (id.to_owned(), number)));
            return Ok(());
        }
        for pull in numbers("closedByPullRequestsReferences") {
            self.closes.entry(pull).or_default().push((number, None));
        }
        let created = text("createdAt").or(text("created_at"));
        let created: jiff::Timestamp =
            created.and_then(|time| time.parse().ok()).ok_or("createdAt")?;
        let body = TEMPLATE_NOTES.replace_all(body, "").replace('\r', "");
        let text = format!("{}\n\n{}", text("title").ok_or("title")?.trim(), body.trim());
        let issue = Issue { number, text: text.trim().to_owned(), created: created.as_second() };
        self.by_number.insert(number, issue);
        Ok(())
    }

    /// Ties these issues to `git`'s repository. Its remotes say which URLs are its own; with none,
    /// and no URL in the export, its name does.
    pub(super) fn of(&self, git: &Git, name: &str) -> Self {
        let mut issues = self.clone();
        if !self.by_number.is_empty() {
            let remotes = git.text(&["config", "--get-regexp", r"^remote\..*\.url$"]);
            let remotes = remotes.unwrap_or_default();
            let hosted =
                remotes.lines().filter(|line| line.contains(':') && !line.contains("file:"));
            issues.homes.extend(hosted.map(slug));
        }
        if issues.homes.is_empty() {
            issues.homes.insert(slug(name));
        }
        issues
    }

    fn is_home(&self, address: &str) -> bool {
        let slug = slug(address);
        self.homes.contains(&slug)
            || slug.split_once('/').is_some_and(|(_, name)| self.homes.contains(name))
    }

    /// The oldest issue that `commit` closes, by its own word or by its pull request's.
    pub(super) fn closed_by(&self, commit: &Commit) -> Option<&Issue> {
        if self.by_number.is_empty() {
            return None;
        }
        let pull =
            self.pulls.get(&commit.id).copied().or_else(|| message::pull_request(&commit.message));
        let by_pull = pull.and_then(|pull| self.closes.get(&pull)).into_iter().flatten().cloned();
        // Issues and pull requests share their numbers, and some projects end a subject with the issue's.
        let numbers = message::closed_issues(&commit.message).chain(by_pull);
        let numbers =
            numbers.filter(|(_, address)| address.as_deref().is_none_or(|a| self.is_home(a)));
        let numbers = numbers.map(|(number, _)| number).chain(pull);
        numbers.filter_map(|number| self.by_number.get(&number)).min_by_key(|issue| issue.created)
    }
}

/// The `owner/name` that ends a repository's address, in lower case.
fn slug(address: &str) -> String {
    let path = address.trim_end_matches(['/', '-']).trim_end_matches(".git").to_lowercase();
    let parts: Vec<&str> = path.split(['/', ':']).collect();
    parts[parts.len().saturating_sub(2)..].join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issue_s_url_counts_only_if_it_is_this_repository_s() {
        let scratch = ctxlab_io::Scratch::new().unwrap();
        let git = Git::new(scratch.path()).isolated();
        git.run(&["init", "-q"]).unwrap();
        let mut issues = Issues::default();
        issues.by_number.insert(7, Issue { number: 7, text: String::new(), created: 0 });
        let homes = || {
            let issues = issues.of(&git, "app");
            ["us/App/-", "other/app", "other/lib"].map(|path| {
                let message = format!("Fixes https://example.com/{path}/issues/7");
                issues.is_home(&message::closed_issues(&message).next().unwrap().1.unwrap())
            })
        };
        assert_eq!(homes(), [true, true, false]);
        git.run(&["remote", "add", "origin", "git@example.com:us/app.git"]).unwrap();
        assert_eq!(homes(), [true, false, false]);
    }
}
