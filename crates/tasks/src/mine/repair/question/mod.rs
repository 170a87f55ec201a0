//! A repair task's question. It says what is wrong or wanted, and gives the names that the hidden
//! tests need. Where and how to change the code is for the agent to find.

mod behaviour;
mod change;
mod needs;
mod symptoms;
mod ticket;

use std::path::Path;

use ctxlab_io::Git;

use self::behaviour::Internals;
use self::change::Change;
pub(super) use self::symptoms::Failures;
pub(super) use self::ticket::Tickets;
use super::validate::Rejected;
use crate::error::Result;
use crate::mine::{Dropped, message};
use crate::task::Task;
use crate::text::{fold, patterns};

/// With more new names and texts than this, the question would dictate the change.
const MAX_NEEDS: usize = 12;
/// With more new lines than this, a change log has had a release's notes and not one entry.
const MAX_ENTRY_LINES: usize = 20;
/// The fewest telling words of a finished question.
const MIN_WORDS: usize = 4;

patterns! {
    /// A change log, or a file in a folder of changesets or news fragments.
    LOG = r"(?i)(^|/)\.?(change(s|sets?|logs?)|history|news(fragments)?|release.?notes)(\.d)?(\.\w+|/.+)?$";
    /// A reference in Sphinx's markup.
    ROLE = r"[:{](issue|pr|user|ghsa)[:}]`[^`]*`";
    /// A line about a release, in Markdown or any other markup.
    RELEASE = r"(?mi)^(#|version |unreleased|released |[-=~^]{3}).*";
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

    /// Why no question could be fair, which is known before any test has run.
    pub(super) fn unfairness(&self) -> Option<Rejected> {
        let needs = self.needs(&self.task.question);
        (needs.len() > MAX_NEEDS).then(|| Rejected::new(Dropped::Unfair, needs.join("\n")))
    }

    /// The question, unless too little is known to ask one.
    pub(super) fn question(
        &self,
        failures: &Failures,
        tickets: Option<&Tickets>,
        cache: &Path,
    ) -> Result<Option<String>> {
        let mut question = self.task.question.clone();
        if self.task.origin.as_deref() == Some("commit") {
            question = self.request(failures)?;
            if message::is_vague(&question, MIN_WORDS) {
                return Ok(None);
            }
            if let Some(tickets) = tickets {
                question = tickets.write(question, cache)?;
            }
        }
        let needs = self.needs(&question);
        if !needs.is_empty() {
            question += "\n\nThe tests rely on these, which the code does not have yet:";
            question.extend(needs.iter().flat_map(|line| ["\n- ", line]));
        }
        Ok(Some(question))
    }

    /// What the commit's message, its change log and its failing tests say of behaviour.
    fn request(&self, failures: &Failures) -> Result<String> {
        let fix = self.task.fix.as_deref().unwrap_or_default();
        let log = self.git.text(&["rev-list", "-n1", "--format=%B", fix, "--"])?.replace('\r', "");
        let words = message::own_words(log.split_once('\n').unwrap_or_default().1);
        let is_documented = |name: &str| self.has(name, &["*.md", "*.mdx", "*.rst", "*.adoc"]);
        let internals = Internals::new(&self.change, &is_documented);
        let mut parts = vec![behaviour::title(words, &internals)];
        let body = words.split_once('\n').unwrap_or_default().1;
        for text in [body, &self.change_log_entry()] {
            let told = fold(&parts.concat());
            let new = behaviour::paragraphs(text, &internals).into_iter();
            parts.extend(new.filter(|paragraph| !told.contains(&fold(paragraph))));
        }
        parts.extend(symptoms::list(failures, &self.change, &internals));
        Ok(parts.join("\n\n"))
    }

    /// What the commit added to a change log, or wrote in a changeset or a news fragment.
    fn change_log_entry(&self) -> String {
        let logs = self.change.others.iter().filter(|(path, _)| LOG.is_match(path));
        let entry: String =
            logs.map(|(_, added)| ctxlab_markdown::front_matter(added, "---").1).collect();
        let entry = ROLE.replace_all(&RELEASE.replace_all(&entry, ""), "#0").into_owned();
        if entry.trim().lines().count() > MAX_ENTRY_LINES { String::new() } else { entry }
    }

    fn needs(&self, question: &str) -> Vec<String> {
        needs::beyond(question, &self.change, |words| self.has(words, &[]))
    }

    /// Whether the task's commit has `words` in a file that matches one of `globs`, or in any.
    fn has(&self, words: &str, globs: &[&str]) -> bool {
        let rev = self.task.rev.as_deref().unwrap_or_default();
        self.git.run(&[&["grep", "-qIFw", "-e", words, rev, "--"], globs].concat()).is_ok()
    }
}
