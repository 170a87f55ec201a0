//! A repair task's question. It says what is wrong or wanted, and gives the names that the hidden
//! tests need. Where and how to change the code is for the agent to find.

mod behaviour;
mod cases;
mod change;
mod internals;
mod needs;
mod order;
mod source;
mod symptoms;
mod ticket;

use std::path::Path;

use ctxlab_io::Git;

use self::change::Change;
use self::internals::{Internals, MARK};
use self::needs::Needs;
pub(super) use self::order::put_in_order;
pub(super) use self::symptoms::Failures;
use self::symptoms::Symptoms;
pub(super) use self::ticket::Tickets;
use super::validate::Rejected;
use crate::error::Result;
use crate::mine::Dropped;
use crate::mine::message::{self, ChangeKind};
use crate::task::Task;
use crate::text::{fold, patterns};

/// With more new definitions than this, or more lines to quote, the question would dictate the change.
const MAX_NEEDS: usize = 12;
/// With more failing cases than this, a question could not tell of them all.
const MAX_CASES: usize = 24;
/// With more new lines than this, a change log has had a release's notes and not one entry.
const MAX_ENTRY_LINES: usize = 20;
/// The fewest telling words of a finished question.
const MIN_WORDS: usize = 4;
/// Where users read of a name. Notes for agents and change logs speak of internals too.
const MANUAL: &[&str] = &[
    "*.md",
    "*.mdx",
    "*.rst",
    "*.adoc",
    ":!*AGENTS.md",
    ":!*CLAUDE.md",
    ":!.*",
    ":(exclude,icase)*change*",
];
/// Where a package says what it exports.
const ENTRY_POINTS: &[&str] = &["*__init__.py", "*index.[jt]s", "*.d.ts", "*lib.rs"];

patterns! {
    /// A change log, or a file in a folder of changesets or news fragments.
    LOG = r"(?i)(^|/)\.?(change(s|sets?|logs?)|history|news(fragments)?|release.?notes)(\.d)?(\.\w+|/.+)?$";
    /// A reference in Sphinx's markup.
    ROLE = r"[:{](issue|pr|user|ghsa)[:}]`[^`]*`";
    /// A line about a release, in Markdown or any other markup, or a link's definition.
    RELEASE = r"(?mi)^(#|version |unreleased|released |[-=~^]{3}|\[.+\]: ).*";
}

/// Writes the question of one candidate.
pub(super) struct Asker<'a> {
    git: Git,
    task: &'a Task,
    change: Change,
}

impl<'a> Asker<'a> {
    /// `task` has its patches, and the question that mining took from its issue or its message.
    pub(super) fn new(repo: &Path, task: &'a Task) -> Result<Self> {
        Ok(Self { git: Git::new(repo), task, change: Change::of(repo, task)? })
    }

    /// Why no question could be fair, if that is known before any test has run.
    pub(super) fn unfairness(&self) -> Option<Rejected> {
        let definitions = needs::definitions(&self.change);
        // Tests that reach for a new private name accept only this one way to make the change.
        let private =
            definitions.iter().find(|(_, name)| name.starts_with('_') && !name.ends_with("__"));
        let private = private.map(|(line, _)| Rejected::new(Dropped::Unfair, line));
        private.or_else(|| too_many(&definitions.into_keys().collect::<Vec<_>>()))
    }

    /// The question, or why no fair one can be asked.
    pub(super) fn question(
        &self,
        failures: &Failures,
        tickets: Option<&Tickets>,
        cache: &Path,
    ) -> Result<Result<String, Rejected>> {
        if let Some(rejected) = self.unfairness() {
            return Ok(Err(rejected));
        }
        let symptoms = Symptoms::new(&self.change, failures);
        let needs = Needs::new(&self.change, symptoms.deciding_lines());
        let definitions: Vec<_> = needs::definitions(&self.change).into_keys().collect();
        let is_documented = |name: &str| self.has(name, MANUAL);
        let is_exported = |name: &str| self.has(name, ENTRY_POINTS);
        let internals =
            Internals::new(&self.change, &definitions.join(" "), &is_documented, is_exported);
        let mut question = self.task.question.clone();
        if self.task.origin.as_deref() == Some("commit") {
            if symptoms.count() > MAX_CASES {
                let detail = format!("{} cases fail before it", symptoms.count());
                return Ok(Err(Rejected::new(Dropped::Unfair, detail)));
            }
            let prose = self.prose(&internals, symptoms.are_all_shown(&needs, &internals))?;
            let cases = symptoms.paragraphs(&needs, &internals);
            question = [&*prose, &cases].concat().join("\n\n");
            if message::is_vague(&question, MIN_WORDS) {
                return Ok(Err(Dropped::Vague.into()));
            }
            if let Some(tickets) = tickets {
                // A ticket may lose or garble what the tests expect, so the cases stay as they are.
                question = [vec![tickets.write(question, cache)?], cases].concat().join("\n\n");
            }
        }
        let lines = needs.beyond(&question, |line| internals.without_places(line));
        if let Some(rejected) = too_many(&lines) {
            return Ok(Err(rejected));
        }
        for (lead, items) in [
            ("The tests rely on these, which the code does not have yet:", definitions),
            ("The tests expect the names and the wording in these lines:", lines),
        ] {
            if !items.is_empty() {
                question.extend(["\n\n", lead, "\n- ", &items.join("\n- ")]);
            }
        }
        if question.contains(MARK) {
            question.extend(["\n\n", MARK, " stands for a name that was left out."]);
        }
        Ok(Ok(question))
    }

    /// What the commit's message and its change log say of behaviour.
    fn prose(&self, internals: &Internals<'_>, is_shown: bool) -> Result<Vec<String>> {
        let fix = self.task.fix.as_deref().unwrap_or_default();
        let log = self.git.text(&["rev-list", "-n1", "--format=%B", fix, "--"])?.replace('\r', "");
        let words = message::own_words(log.split_once('\n').unwrap_or_default().1);
        let mut parts = Vec::from_iter(behaviour::title(words, internals));
        // Once examples show the whole fault, more prose could only add its cause or its cure.
        if is_shown && ChangeKind::of(words) != ChangeKind::Feature {
            return Ok(parts);
        }
        let body = behaviour::body(words.split_once('\n').unwrap_or_default().1, internals);
        for paragraph in
            body.into_iter().chain(behaviour::entry(&self.change_log_entry(), internals))
        {
            if !fold(&parts.join(" ")).contains(&fold(&paragraph)) {
                parts.push(paragraph);
            }
        }
        Ok(parts)
    }

    /// What the commit added to a change log, or wrote in a changeset or a news fragment.
    fn change_log_entry(&self) -> String {
        let logs = self.change.others.iter().filter(|file| LOG.is_match(&file.path));
        let added = logs.map(|file| file.added().flat_map(|line| [line, "\n"]).collect::<String>());
        let entry: String = added
            .map(|it| ctxlab_markdown::front_matter(it.trim_start(), "---").1.to_owned())
            .collect();
        let entry = ROLE.replace_all(&RELEASE.replace_all(&entry, ""), "#0").into_owned();
        let lines = entry.lines().filter(|line| !line.trim().is_empty());
        if lines.count() > MAX_ENTRY_LINES { String::new() } else { entry }
    }

    /// Whether the task's commit has `words` in a file that `globs` choose.
    fn has(&self, words: &str, globs: &[&str]) -> bool {
        let rev = self.task.rev.as_deref().unwrap_or_default();
        self.git.run(&[&["grep", "-qIFw", "-e", words, rev, "--"], globs].concat()).is_ok()
    }
}

fn too_many(needs: &[String]) -> Option<Rejected> {
    (needs.len() > MAX_NEEDS).then(|| Rejected::new(Dropped::Unfair, needs.join("\n")))
}
