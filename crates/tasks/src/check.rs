//! What is wrong with a set of tasks, found before anything is spent on them.

use std::collections::HashMap;
use std::fmt;

use ctxlab_corpus::Corpus;
use serde::Serialize;

use crate::copies::copies;
use crate::error::Result;
use crate::future::future_visible;
use crate::item::{Item, Span};
use crate::leak::answer_in_question;
use crate::paths::file_name;
use crate::task::Task;
use crate::text::fold;

/// Something wrong with one task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Flaw {
    /// The task's id.
    pub task: String,
    /// What sort of flaw it is.
    pub kind: FlawKind,
    /// What was found, in a sentence.
    pub detail: String,
}

/// The sorts of [`Flaw`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FlawKind {
    /// A gold file or a golden item does not exist.
    MissingGold,
    /// A confusable item does not exist.
    MissingConfusable,
    /// The truth disagrees with itself.
    Contradiction,
    /// There is nothing to grade an answer against.
    NoTruth,
    /// An earlier task asks the same, or has the same fix.
    Duplicate,
    /// The question gives the answer away.
    AnswerInQuestion,
    /// The fix can be seen from the task's commit.
    FutureVisible,
    /// The task's commit is not in the repository, or its planted fault does not apply there.
    PinMismatch,
    /// No patch could pass the task's tests, or they time out with no change.
    TestsBroken,
    /// The task's tests pass with no change.
    AlreadyPasses,
}

/// The stable name, which is also the guard's where there is one.
impl fmt::Display for FlawKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Flaw {
    /// A flaw of `task`.
    pub fn new(task: &Task, kind: FlawKind, detail: impl Into<String>) -> Self {
        Self { task: task.id.clone(), kind, detail: detail.into() }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}: {}", self.task, self.kind, self.detail)
    }
}

/// The flaws that show without a corpus: duplicates, leaks, and truth that is absent or at odds.
pub fn check_questions(tasks: &[Task]) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let copied: HashMap<_, _> =
        copies(tasks).into_iter().map(|(copy, first)| (&copy.id, first)).collect();
    let mut questions = HashMap::new();
    for (position, task) in tasks.iter().enumerate() {
        let mut flag = |kind, detail: String| flaws.push(Flaw::new(task, kind, detail));
        let asked = *questions.entry((&task.repo, fold(&task.question))).or_insert(position);
        if asked != position {
            flag(FlawKind::Duplicate, format!("it asks what `{}` asks", tasks[asked].id));
        } else if let Some(first) = copied.get(&task.id) {
            flag(FlawKind::Duplicate, format!("it has the same fix as `{}`", first.id));
        }
        if !task.has_truth() {
            flag(FlawKind::NoTruth, "it has no gold, rubric, set or test".into());
        }
        for leak in answer_in_question(task) {
            let detail = format!("`{}` gives away `{}`", leak.quote, leak.truth);
            flag(FlawKind::AnswerInQuestion, detail);
        }
        if let Some(set) = task.set.as_ref().filter(|set| !set.universe.is_empty()) {
            for name in set.expected.iter().filter(|name| !set.universe.contains(name)) {
                let detail = format!("`{name}` is expected, but not in the universe");
                flag(FlawKind::Contradiction, detail);
            }
        }
    }
    flaws
}

/// The flaws of `task` in `corpus`, which must be at the task's commit.
pub fn check_in_corpus(task: &Task, corpus: &Corpus) -> Result<Vec<Flaw>> {
    let mut flaws = Vec::new();
    let mut flag = |kind, detail: String| flaws.push(Flaw::new(task, kind, detail));
    let place = match corpus.repos() {
        [repo] if repo.root().is_none() => repo.commit().map(|commit| format!("at {commit:.12}")),
        _ => None,
    };
    let place = place.unwrap_or_else(|| "in the corpus".into());
    let mut golden = Vec::new();
    for item in task.gold_items() {
        let spans = match &item {
            // An answer is matched against these, so a path must be whole.
            Item::File(path) if task.gold_files.contains(path) => task
                .file(corpus, path)
                .map(|file| Span::new(file.path(), None))
                .into_iter()
                .collect(),
            _ => item.resolve(corpus)?,
        };
        if spans.is_empty() {
            flag(FlawKind::MissingGold, absence(&item, &place, corpus));
        }
        golden.extend(spans);
    }
    for item in task.confusable_items() {
        let spans = item.resolve(corpus)?;
        if spans.is_empty() {
            flag(FlawKind::MissingConfusable, absence(&item, &place, corpus));
        } else if spans.iter().all(|span| golden.contains(span)) {
            flag(FlawKind::Contradiction, format!("`{item}` is both gold and confusable"));
        }
    }
    if let Some(how) = future_visible(task, corpus)? {
        flag(FlawKind::FutureVisible, how);
    }
    if task.planted(corpus).is_err() {
        flag(FlawKind::PinMismatch, format!("its planted fault does not apply {place}"));
    }
    Ok(flaws)
}

/// Says that `item` is not there, and what may have been meant.
fn absence(item: &Item, place: &str, corpus: &Corpus) -> String {
    let path = item.path().filter(|path| corpus.get(path).is_none());
    if let Some(omitted) = corpus.omitted().iter().find(|omitted| Some(&*omitted.path) == path) {
        return format!("`{item}` is left out of the corpus ({})", omitted.reason);
    }
    let paths = || corpus.files().iter().map(ctxlab_corpus::File::path);
    let meant = path.filter(|_| matches!(item, Item::File(_))).and_then(|path| {
        let same_name =
            paths().filter(|other| file_name(other).eq_ignore_ascii_case(file_name(path)));
        ctxlab_io::nearest(path, same_name).or_else(|| ctxlab_io::nearest(path, paths()))
    });
    let suggestion = meant.map(|meant| format!(" (did you mean `{meant}`?)")).unwrap_or_default();
    format!("`{item}` does not exist {place}{suggestion}")
}
