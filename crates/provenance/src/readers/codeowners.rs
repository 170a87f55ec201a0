//! `CODEOWNERS`. The last matching rule wins, within each of GitLab's sections.
//!
//! A file is read as GitLab's if it lies in `.gitlab`, or has a section or an exclusion.

use std::collections::{BTreeMap, BTreeSet};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde_json::{Value, json};

use super::{Field, Record};
use crate::roots::{file_name, folder};
use crate::{Error, Result};

/// The folder that a CODEOWNERS file governs, and its rank among the places where one may lie.
pub(crate) fn home(name: &str) -> (&str, u8) {
    let parent = folder(name);
    match file_name(parent) {
        ".github" => (folder(parent), 0),
        "docs" => (folder(parent), 2),
        ".gitlab" => (folder(parent), 3),
        _ => (parent, 1),
    }
}

struct Entry {
    section: String,
    pattern: String,
    owners: BTreeSet<String>,
    line: usize,
}

pub(crate) struct Owners {
    /// Empty, or ending in a slash.
    prefix: String,
    entries: Vec<Entry>,
    globs: GlobSet,
    /// For each glob, the position of its entry.
    sources: Vec<usize>,
}

impl Owners {
    pub(crate) fn parse(name: &str, text: &str) -> Result<Self> {
        let (mut entries, mut globs) = (Vec::new(), GlobSetBuilder::new());
        let (mut section, mut defaults) = (String::new(), BTreeSet::new());
        let is_gitlabs = |line: &str| line.starts_with('!') || section_heading(line).is_some();
        let is_gitlab = match file_name(folder(name)) {
            ".gitlab" => true,
            ".github" => false,
            _ => text.lines().map(str::trim).any(is_gitlabs),
        };
        let mut sources = Vec::new();
        for (source, line) in text.lines().map(str::trim).zip(1..) {
            if let Some((title, rest)) = section_heading(source) {
                (section, defaults) = (format!("[{}] ", title.to_lowercase()), owners(rest));
            } else if !source.is_empty() && !source.starts_with('#') {
                let (pattern, rest) = split_pattern(source);
                let is_exclusion = pattern.starts_with('!');
                if is_exclusion && !is_gitlab {
                    // GitHub passes over a line that it cannot read.
                    continue;
                }
                for glob in as_globs(pattern.trim_start_matches('!'), is_gitlab) {
                    let mut glob = GlobBuilder::new(&glob);
                    // Brackets that make no range, as in `[user-id]`, still match themselves.
                    if let Ok(glob) = glob.literal_separator(true).backslash_escape(true).build() {
                        globs.add(glob);
                        sources.push(entries.len());
                    }
                }
                let owners = Some(owners(rest)).filter(|named| !named.is_empty());
                let owners = owners.unwrap_or_else(|| defaults.clone());
                let owners = if is_exclusion { BTreeSet::new() } else { owners };
                let (section, pattern) = (section.clone(), pattern.to_owned());
                entries.push(Entry { section, pattern, owners, line });
            }
        }
        let prefix = match home(name).0 {
            "" => String::new(),
            home => format!("{home}/"),
        };
        let globs = globs.build().map_err(|cause| {
            let hint = "correct the patterns, or exclude the file";
            Error::invalid(name, None, cause.to_string(), hint)
        })?;
        Ok(Self { prefix, entries, globs, sources })
    }

    /// A record for each rule. One that a later rule overrides says so, since moving a line can
    /// change who owns a path without changing any line.
    pub(super) fn records(&self) -> Vec<Record> {
        let record = |entry: &Entry| {
            let sample = entry.pattern.trim_start_matches(['!', '/']).replace(['*', '?'], "\u{1}");
            let sample = if entry.pattern.ends_with('/') { sample + "\u{1}" } else { sample };
            let value = match self.winners(&sample).get(entry.section.as_str()) {
                Some(last)
                    if (last.line > entry.line || last.pattern.starts_with('!'))
                        && last.owners != entry.owners =>
                {
                    json!({ "overridden_by": last.pattern, "written": entry.owners })
                }
                _ => json!(entry.owners),
            };
            let subject =
                format!("path:{}{}", self.prefix, entry.pattern.trim_start_matches(['!', '/']));
            let key = format!("{}{}{}", entry.section, self.prefix, entry.pattern);
            Record { key, subject, fields: vec![Field::new("codeowners", entry.line, value)] }
        };
        self.entries.iter().map(record).collect()
    }

    /// How long a part of `name` this file governs; `None` if it lies elsewhere.
    pub(crate) fn reach(&self, name: &str) -> Option<usize> {
        name.starts_with(&self.prefix).then_some(self.prefix.len())
    }

    /// Who owns the file `name`, as a record about the subject that it declares.
    pub(crate) fn record_for(&self, name: &str, subject: &str) -> Option<Record> {
        let winners = self.winners(name.strip_prefix(&self.prefix)?);
        let line = winners.values().map(|entry| entry.line).max()?;
        let owners: BTreeSet<&str> =
            winners.values().flat_map(|e| &e.owners).map(|o| &**o).collect();
        let fields = vec![Field::new("codeowners", line, Value::from_iter(owners))];
        Some(Record::new(subject.to_owned(), fields))
    }

    fn winners(&self, path: &str) -> BTreeMap<&str, &Entry> {
        let matching =
            self.globs.matches(path).into_iter().map(|glob| &self.entries[self.sources[glob]]);
        let mut winners = BTreeMap::<&str, &Entry>::new();
        for entry in matching {
            // No later rule takes back an exclusion.
            if winners.get(&*entry.section).is_none_or(|winner| !winner.pattern.starts_with('!')) {
                winners.insert(&entry.section, entry);
            }
        }
        winners
    }
}

/// `[Title]`, `^[Title]` or `[Title][2]`, and what follows it.
fn section_heading(line: &str) -> Option<(&str, &str)> {
    let (title, rest) = line.trim_start_matches('^').strip_prefix('[')?.split_once(']')?;
    let rest =
        rest.strip_prefix('[').and_then(|r| r.split_once(']')).map_or(rest, |(_, rest)| rest);
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then_some((title, rest))
}

fn split_pattern(line: &str) -> (&str, &str) {
    let mut gaps = line.match_indices(char::is_whitespace).map(|(at, _)| at);
    line.split_at(gaps.find(|&at| !line[..at].ends_with('\\')).unwrap_or(line.len()))
}

/// The handles and addresses before any comment. Other words name nobody.
fn owners(text: &str) -> BTreeSet<String> {
    text.split_whitespace()
        .take_while(|word| !word.starts_with('#'))
        .filter(|word| word.contains('@'))
        .map(str::to_lowercase)
        .collect()
}

/// As in `.gitignore`, except that `docs/*` does not reach into folders, and brackets match
/// themselves. For GitLab they are also ranges, and only a leading `/` ties a path to the root,
/// and only a final `/` reaches into a folder.
fn as_globs(pattern: &str, is_gitlab: bool) -> Vec<String> {
    let is_tied = if is_gitlab {
        pattern.starts_with('/')
    } else {
        pattern.trim_end_matches('/').contains('/')
    };
    let depth = if is_tied { "" } else { "**/" };
    let escaped = |text: &str, marks: &str| {
        let escape = |text: String, c| {
            text.replace(&format!("\\{c}"), &format!("{c}")).replace(c, &format!("\\{c}"))
        };
        marks.chars().fold(text.to_owned(), escape)
    };
    let ranged = escaped(&format!("{depth}{}", pattern.trim_matches('/')), "{}");
    let paths =
        [Some(escaped(&ranged, "[]")), (is_gitlab && ranged.contains('[')).then_some(ranged)];
    let reaches_in = if is_gitlab { pattern.ends_with('/') } else { !pattern.ends_with("/*") };
    let with_below = |path: String| {
        let below = if pattern == "/" { "**".to_owned() } else { format!("{path}/**") };
        [(!pattern.ends_with('/')).then_some(path), reaches_in.then_some(below)]
    };
    paths.into_iter().flatten().flat_map(with_below).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(name: &str, text: &str, expected: &[(&str, &str)]) {
        let rules = Owners::parse(name, text).unwrap();
        for (path, owner) in expected {
            let winners = rules.winners(path);
            let owners: String = winners.values().flat_map(|e| &e.owners).cloned().collect();
            assert_eq!(owners, *owner, "{path}");
        }
    }

    #[test]
    fn brackets_match_themselves() {
        let text = "* @all\n/app/[id]/ @a\n/app/[user-id]/ @b\n/app/\\[x\\]/ @c\n";
        let paths = ["app/[id]/p", "app/[user-id]/p", "app/[x]/p", "app/i/p"];
        check(
            "CODEOWNERS",
            text,
            &paths.into_iter().zip(["@a", "@b", "@c", "@all"]).collect::<Vec<_>>(),
        );
    }

    #[test]
    fn each_host_s_patterns_have_its_meaning() {
        let text = "* @all\n!*.lock\nlib/a.py @a\n/x.lock @x\n";
        check("CODEOWNERS", text, &[("deep/lib/a.py", "@a"), ("x.lock", ""), ("y", "@all")]);
        check(".github/CODEOWNERS", text, &[("deep/lib/a.py", "@all"), ("x.lock", "@x")]);
        let text = "* @all\n/pay @a and words\n/tax/ @b\n";
        check(".gitlab/CODEOWNERS", text, &[("pay/x", "@all"), ("pay", "@a"), ("tax/x/y", "@b")]);
        check(".github/CODEOWNERS", text, &[("pay/x", "@a")]);
        check("CODEOWNERS", "* @all\n!a.rb\n[Ruby] @ruby\n*.rb\n", &[("a.rb", "@ruby")]);
    }
}
