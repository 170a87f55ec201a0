//! An export of issues and pull requests, and the way from a commit to the issue that it closed.

use std::collections::{BTreeMap, HashMap, HashSet};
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
    /// By the `owner/name` in the records' URLs. Records without a URL are under the empty name.
    trackers: BTreeMap<String, Tracker>,
}

/// The issues and pull requests of one repository.
#[derive(Clone, Debug, Default)]
pub(super) struct Tracker {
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
    "export with `gh issue list --state all --limit 10000 --json number,url,title,body,createdAt`";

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
                let url = ["html_url", "url"].iter().find_map(|key| record.get(*key)?.as_str());
                let home = url.and_then(repository).map(slug).unwrap_or_default();
                (issues.trackers.entry(home).or_default())
                    .add(&record)
                    .map_err(|key| (format!("a record has no valid `{key}`"), EXPORT.into()))
            })?;
        }
        Ok(issues)
    }

    /// The records that belong to `git`'s repository, which is called `name`.
    pub(super) fn of(&self, git: &Git, name: &str) -> Tracker {
        if self.trackers.is_empty() {
            return Tracker::default();
        }
        let remotes = remotes(git);
        let mut tracker = self.trackers.get("").cloned().unwrap_or_default();
        if let Some((home, own)) = self.home(&remotes, name) {
            tracker.join(own);
            tracker.homes.insert(home.clone());
        } else {
            tracker.homes.extend(if remotes.is_empty() { vec![slug(name)] } else { remotes });
        }
        tracker
    }

    /// Which of the repositories that the records name is this one: a remote, or else one of the
    /// same name, as a fork has. Without remotes, nothing speaks against a sole repository.
    fn home(&self, remotes: &[String], name: &str) -> Option<(&String, &Tracker)> {
        let named = || self.trackers.iter().filter(|(home, _)| !home.is_empty());
        let bare = |slug: &str| slug.rsplit('/').next().map(str::to_lowercase);
        let mut names = remotes.iter().map(String::as_str).chain([name]);
        (remotes.iter().find_map(|remote| self.trackers.get_key_value(remote)))
            .or_else(|| names.find_map(|name| named().find(|(home, _)| bare(home) == bare(name))))
            .or_else(|| named().next().filter(|_| remotes.is_empty() && named().count() == 1))
    }
}

impl Tracker {
    fn join(&mut self, other: &Self) {
        self.by_number.extend(other.by_number.clone());
        self.pulls.extend(other.pulls.clone());
        for (pull, closed) in &other.closes {
            self.closes.entry(*pull).or_default().extend(closed.iter().cloned());
        }
    }

    /// Adds a record, or names the key that it lacks.
    fn add(&mut self, record: &Map<String, Value>) -> Result<(), &'static str> {
        static TEMPLATE_NOTES: LazyLock<Regex> = LazyLock::new(|| pattern("(?s)<!--.*?-->"));
        let text = |key: &str| record.get(key).and_then(Value::as_str);
        // A pull request may close another repository's issue, so each reference keeps its address.
        let references = |key: &str| {
            let listed = record.get(key).and_then(Value::as_array).into_iter().flatten();
            listed.filter_map(|reference| {
                let address = reference["url"].as_str().and_then(repository).map(str::to_owned);
                Some((reference["number"].as_u64()?, address))
            })
        };
        let number = record.get("number").and_then(Value::as_u64).ok_or("number")?;
        let body = text("body").unwrap_or_default();
        if PULL_KEYS.iter().any(|key| record.contains_key(*key))
            || text("url").is_some_and(|url| url.contains("/pull/"))
            || text("state") == Some("MERGED")
        {
            let title = text("title").unwrap_or_default();
            let said = message::closed_issues(title).chain(message::closed_issues(body));
            self.closes
                .entry(number)
                .or_default()
                .extend(references("closingIssuesReferences").chain(said));
            let commit = record.get("mergeCommit").and_then(|commit| commit["oid"].as_str());
            self.pulls
                .extend(commit.or(text("merge_commit_sha")).map(|id| (id.to_owned(), number)));
            return Ok(());
        }
        for (pull, address) in references("closedByPullRequestsReferences") {
            self.closes.entry(pull).or_default().push((number, address));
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

/// The `owner/name` of each hosted remote, with `origin` first.
fn remotes(git: &Git) -> Vec<String> {
    let listed = git.text(&["config", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
    let mut hosted: Vec<&str> =
        listed.lines().filter(|line| line.contains(':') && !line.contains("file:")).collect();
    hosted.sort_by_key(|line| !line.starts_with("remote.origin."));
    hosted.into_iter().map(slug).collect()
}

/// The repository's part of a URL such as `…/owner/name/issues/7`.
fn repository(url: &str) -> Option<&str> {
    url.rsplitn(3, '/').nth(2)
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
        issues.trackers.insert(String::new(), Tracker::default());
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

    #[test]
    fn a_repository_gets_only_its_own_records() {
        let scratch = ctxlab_io::Scratch::new().unwrap();
        let git = Git::new(scratch.path()).isolated();
        git.run(&["init", "-q"]).unwrap();
        let records = ["us/app", "us/docs"].map(|home| {
            let url = format!("https://example.com/{home}/issues/7");
            serde_json::json!({ "number": 7, "url": url, "title": home, "createdAt": "2020-01-01T00:00:00Z" })
        });
        let export = scratch.path().join("issues.json");
        std::fs::write(&export, Value::from(&records[..]).to_string()).unwrap();
        let issues = Issues::load([export]).unwrap();
        let seventh = |remote: &str, home: &str| {
            let url = format!("https://example.com/{home}.git");
            git.run(&["config", &format!("remote.{remote}.url"), &url]).unwrap();
            let tracker = issues.of(&git, "clone");
            (
                tracker.by_number.get(&7).map(|issue| issue.text.clone()),
                tracker.is_home("other/lib"),
            )
        };
        assert_eq!(seventh("origin", "us/billing"), (None, false));
        assert_eq!(seventh("origin", "fork/app"), (Some("us/app".into()), false));
        assert_eq!(seventh("upstream", "other/lib"), (Some("us/app".into()), false));
        assert_eq!(seventh("origin", "us/docs"), (Some("us/docs".into()), false));
    }
}
