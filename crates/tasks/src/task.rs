//! The task: a question with checkable truth.

mod repair;

use std::fmt;

use ctxlab_corpus::{Corpus, File};
use ctxlab_suites::TestRunner;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::item::Item;
use crate::lenient;

/// A question with checkable truth: gold files, rubric facts, a set, or a test command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Task {
    /// Unique among the tasks of an experiment.
    #[serde(deserialize_with = "lenient::label")]
    pub id: String,
    /// The repository that the question is about. Without one, it is about the whole corpus.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// The commit at which the question is asked. Without one, the corpus's own pin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rev: Option<String>,
    /// All that the model is told.
    pub question: String,
    /// The files that a right answer names.
    #[serde(default, deserialize_with = "lenient::list")]
    pub gold_files: Vec<String>,
    /// A kind to report by. Tasks of the class `control` never enter a decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// A difficulty to report by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "lenient::optional_label")]
    pub tier: Option<String>,
    /// Whether the task may be tuned against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Split>,
    /// The commit that answered the question, which must not be visible from `rev`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// Where the question came from, such as `commit`, `issue 12` or `planted`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// What a good run reads, beyond `gold_files`: files, globs, sections or symbols.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::list")]
    pub gold: Vec<Item>,
    /// What looks relevant and is not. Opening one is a wrong read.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::list")]
    pub confusables: Vec<Item>,
    /// Look-alike names of which only one is right.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub negative_pairs: Vec<NegativePair>,
    /// The facts that a right answer states.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rubric: Vec<Fact>,
    /// Claims known to be false. They are counted as unsupported, apart from the score.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wrong: Vec<Fact>,
    /// The truth of a sweep: "which of these…".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set: Option<Set>,
    /// A program and its arguments, which succeeds once the task is done. No shell reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<Vec<String>>,
    /// Context written for this task, which a `curated` arm hands over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub curated: Option<String>,
    /// The fault planted on top of `rev`. Tools see it; packets and indexes do not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutation: Option<Mutation>,
    /// The tests that fail before the task is done, and must pass after it. With named tests, the
    /// exit status of `test` is only compared with the fix's.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::list")]
    pub fail_to_pass: Vec<String>,
    /// The tests that pass before the task is done, and must still pass after it.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::list")]
    pub pass_to_pass: Vec<String>,
    /// The hidden tests, as a patch. It is applied for grading, and the model never sees it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_patch: Option<String>,
    /// A patch that does the task. Grading runs it to show that the tests can pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix_patch: Option<String>,
    /// Commands that install what the tests need, each a program and its arguments. Without any, they
    /// are detected for a task that has a `test_runner`.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "lenient::commands"
    )]
    pub setup: Option<Vec<Vec<String>>>,
    /// The commit at which `setup` runs, so that tasks share its environment. Without one, it is any
    /// commit with the same manifests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup_rev: Option<String>,
    /// The runner that `test` starts. Without one, it is told from the command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_runner: Option<TestRunner>,
    /// The folder in which `test` starts. Without one, the repository's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_dir: Option<String>,
}

impl Task {
    /// A task with no truth yet.
    pub fn new(id: impl Into<String>, question: impl Into<String>) -> Self {
        Self { id: id.into(), question: question.into(), ..Self::default() }
    }

    /// Whether the task can be answered with no context, and so stays out of decisions.
    pub fn is_control(&self) -> bool {
        self.class.as_deref().is_some_and(|class| class.eq_ignore_ascii_case("control"))
    }

    /// Whether there is anything to grade an answer against.
    pub fn has_truth(&self) -> bool {
        !(self.gold_items().is_empty() && self.rubric.is_empty())
            || self.set.is_some()
            || self.test.is_some()
    }

    /// Everything that a good run reads: `gold_files`, `gold`, and the right side of each pair.
    pub fn gold_items(&self) -> Vec<Item> {
        let files = self.gold_files.iter().cloned().map(Item::File);
        let pairs = self.negative_pairs.iter().map(|pair| pair.right.clone());
        distinct(files.chain(self.gold.iter().cloned()).chain(pairs))
    }

    /// Everything that misleads: `confusables`, and the wrong side of each pair.
    pub fn confusable_items(&self) -> Vec<Item> {
        let pairs = self.negative_pairs.iter().map(|pair| pair.wrong.clone());
        distinct(self.confusables.iter().cloned().chain(pairs))
    }

    /// The file at `path`, which among several repositories may be relative to the task's own.
    pub fn file<'a>(&self, corpus: &'a Corpus, path: &str) -> Option<&'a File> {
        let in_repo = self.repo.as_ref().filter(|_| corpus.repos().len() > 1);
        in_repo.and_then(|repo| corpus.get(&format!("{repo}/{path}"))).or_else(|| corpus.get(path))
    }

    /// What the task's tools see: `corpus`, with the planted fault if there is one.
    pub fn planted(&self, corpus: &Corpus) -> Result<Corpus> {
        let Some(mutation) = &self.mutation else { return Ok(corpus.clone()) };
        if let Some(file) = self.file(corpus, &mutation.path)
            && let Some(text) = mutation.apply(&corpus.read(file)?)
        {
            return Ok(corpus.with_file(file.path(), &text));
        }
        Err(self.misfit(mutation))
    }

    fn misfit(&self, mutation: &Mutation) -> crate::Error {
        let problem =
            format!("the fault of task `{}` does not fit this version of the file", self.id);
        let hint = "pin the corpus to the task's `rev`, or plant the task again";
        ctxlab_io::Error::invalid(&mutation.path, None, problem, hint).into()
    }
}

fn distinct(items: impl Iterator<Item = Item>) -> Vec<Item> {
    let mut seen = std::collections::HashSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

/// A statement that code can find in an answer: every phrase of `all`, and one of `any`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Fact {
    /// The fact in words, for judges and readers.
    pub text: String,
    /// Phrases that must all be stated.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::list")]
    pub all: Vec<String>,
    /// Phrases of which one must be stated.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::list")]
    pub any: Vec<String>,
    /// Phrases of which one earns half the credit.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::list")]
    pub partial: Vec<String>,
}

impl Fact {
    /// A fact with no phrases yet.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Sets the phrases that must all be stated.
    #[must_use]
    pub fn all(self, phrases: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { all: strings(phrases), ..self }
    }

    /// Sets the phrases of which one must be stated.
    #[must_use]
    pub fn any(self, phrases: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { any: strings(phrases), ..self }
    }

    /// Sets the phrases that earn half the credit.
    #[must_use]
    pub fn partial(self, phrases: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { partial: strings(phrases), ..self }
    }
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

/// The truth of a sweep: which names, out of which.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Set {
    /// The names that a right answer gives.
    pub expected: Vec<String>,
    /// Every name that an answer could give. If empty, the corpus's repositories.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub universe: Vec<String>,
}

impl Set {
    /// The `expected` names out of `universe`.
    pub fn new(
        expected: impl IntoIterator<Item = impl Into<String>>,
        universe: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self { expected: strings(expected), universe: strings(universe) }
    }
}

/// Two look-alike names: the one that the task is about, and the one that is taken for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NegativePair {
    /// Counts as gold.
    pub right: Item,
    /// Counts as a confusable.
    pub wrong: Item,
}

impl NegativePair {
    /// Pairs the `right` item with its `wrong` look-alike.
    pub fn new(right: Item, wrong: Item) -> Self {
        Self { right, wrong }
    }
}

/// One replacement in one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Mutation {
    /// The file, as the corpus spells it.
    pub path: String,
    /// Where `before` starts in the file's text, in bytes.
    pub offset: usize,
    /// The text that is replaced.
    pub before: String,
    /// What replaces it.
    pub after: String,
}

impl Mutation {
    /// Replaces `before`, found at byte `offset` of `path`, by `after`.
    pub fn new(
        path: impl Into<String>,
        offset: usize,
        before: impl Into<String>,
        after: impl Into<String>,
    ) -> Self {
        Self { path: path.into(), offset, before: before.into(), after: after.into() }
    }

    /// The mutated text, or `None` if `text` does not hold `before` at `offset`.
    pub(crate) fn apply(&self, text: &str) -> Option<String> {
        let (head, rest) = text.split_at_checked(self.offset)?;
        Some([head, &self.after, rest.strip_prefix(self.before.as_str())?].concat())
    }
}

/// What a task may be used for. Results are reported for each split apart.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Split {
    /// Free to tune against.
    Tuning,
    /// Looked at as seldom as possible; each look is counted.
    #[serde(alias = "held_out", alias = "heldout")]
    HeldOut,
    /// From a repository that was added after tuning.
    Later,
}

impl Split {
    /// The name in files and reports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tuning => "tuning",
            Self::HeldOut => "held-out",
            Self::Later => "later",
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
