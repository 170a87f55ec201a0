//! Which commits become tasks, and the funnel that accounts for the rest.

use std::collections::BTreeMap;
use std::fmt;

use ctxlab_words::count;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which commits become tasks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Filters {
    /// The most source files that a fix may change. Default: 3, or 10 for repair tasks.
    pub max_files: Option<usize>,
    /// The most lines of code that a fix may add and remove. Default: 120, or 600 for repair tasks.
    pub max_lines: Option<usize>,
    /// The fewest words of a question, not counting those like "fix", "bug" and "the".
    /// Default: four; two if that leaves under 30 tasks, and one if that leaves under 10.
    /// For repair tasks it is one, since their tests say more.
    pub min_words: Option<usize>,
    /// Take only commits whose message says that they fix something. Default: true, but false for
    /// repair tasks.
    pub fixes_only: Option<bool>,
    /// Take only fixes whose question is an issue from the export.
    pub issues_only: bool,
    /// What to do with a question that names a gold file.
    pub leaks: Leaks,
    /// With fewer tasks than this, mine again with wider filters: any small change, a question of
    /// one word or more, and file names redacted. Zero never widens.
    /// Default: 1, or 12 in an experiment.
    pub widen_below: Option<usize>,
    /// Ask every question at this commit and take fixes after it, so that one index serves all.
    /// Without it, each task sits at its fix's parent.
    pub freeze: Option<String>,
    /// Globs that every gold file must match, if there are any.
    pub include: Vec<String>,
    /// Globs that no gold file may match.
    pub exclude: Vec<String>,
}

impl Filters {
    /// These filters with the sizes and the kinds of change that localisation tasks have by default.
    #[must_use]
    pub fn for_localisation(self) -> Self {
        self.with_defaults(3, 120, true)
    }

    /// Tests prove a repair task, so it needs neither a small change nor a telling message.
    pub(super) fn for_repairs(self) -> Self {
        let min_words = self.min_words.or(Some(1));
        Self { min_words, leaks: Leaks::Keep, ..self.with_defaults(10, 600, false) }
    }

    fn with_defaults(self, files: usize, lines: usize, fixes_only: bool) -> Self {
        Self {
            max_files: self.max_files.or(Some(files)),
            max_lines: self.max_lines.or(Some(lines)),
            fixes_only: self.fixes_only.or(Some(fixes_only)),
            ..self
        }
    }

    pub(super) fn words(&self) -> usize {
        self.min_words.unwrap_or(4)
    }

    pub(super) fn widened(&self) -> Self {
        let leaks = if self.leaks == Leaks::Drop { Leaks::Redact } else { self.leaks };
        Self {
            fixes_only: Some(false),
            min_words: Some(self.words().min(1)),
            leaks,
            ..self.clone()
        }
    }
}

/// What to do with a mined question that names a gold file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Leaks {
    /// Leave the task out.
    #[default]
    Drop,
    /// Put `[…]` for the name.
    Redact,
    /// Keep it as it is. An experiment flags it and leaves it out of the headline.
    Keep,
}

/// Why a commit is no task, in the order in which the filters apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's `Display` text documents it")]
pub enum Dropped {
    Root,
    Merge,
    Bot,
    Revert,
    Reverted,
    VersionBump,
    Formatting,
    Chore,
    IssueAfterFix,
    NoIssue,
    NotAFix,
    Vague,
    Duplicate,
    SameChange,
    PartOfMerge,
    NoSource,
    NewFile,
    TooManyFiles,
    Excluded,
    Unreadable,
    TooManyLines,
    AfterFreeze,
    AnswerInQuestion,
    Unusable,
    OverLimit,
    NoTests,
    NoRunner,
    Unfair,
    FixInReach,
    SetupFailed,
    TestsDoNotRun,
    FailsAfterFix,
    PassesBeforeFix,
    Flaky,
    NotTried,
}

impl Dropped {
    pub(super) fn when(self, applies: bool) -> Result<(), Self> {
        if applies { Err(self) } else { Ok(()) }
    }
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Root => "no parent",
            Self::Merge => "merge, read by its commits",
            Self::Bot => "by a bot",
            Self::Revert => "revert",
            Self::Reverted => "reverted later",
            Self::VersionBump => "version bump",
            Self::Formatting => "formatting or comments only",
            Self::Chore => "chore",
            Self::IssueAfterFix => "issue written after the fix",
            Self::NoIssue => "no issue",
            Self::NotAFix => "not a fix",
            Self::Vague => "question too vague",
            Self::Duplicate => "same question as an earlier fix",
            Self::SameChange => "same change as an earlier commit",
            Self::PartOfMerge => "part of a merge that is a task",
            Self::NoSource => "no source file changed",
            Self::NewFile => "adds a source file",
            Self::TooManyFiles => "too many files",
            Self::Excluded => "outside the globs",
            Self::Unreadable => "file missing from the clone or not text",
            Self::TooManyLines => "too many lines",
            Self::AfterFreeze => "code is newer than the freeze",
            Self::AnswerInQuestion => "question names a gold file",
            Self::Unusable => "gold is not in the corpus, or the fix shows there",
            Self::OverLimit => "past the limit",
            Self::NoTests => "changes no test",
            Self::NoRunner => "no known test runner",
            Self::Unfair => "tests need too much that the question lacks",
            Self::FixInReach => "an agent could copy the fix",
            Self::SetupFailed => "set-up failed",
            Self::TestsDoNotRun => "tests do not run",
            Self::FailsAfterFix => "tests fail after the fix",
            Self::PassesBeforeFix => "tests pass before the fix",
            Self::Flaky => "tests are flaky",
            Self::NotTried => "not tried, since newer fixes' tests did not run",
        })
    }
}

/// Where a history's commits went. Each is counted once: `kept` and `dropped` add up to `commits`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Funnel {
    /// The commits that were read.
    pub commits: usize,
    /// How many each filter dropped.
    pub dropped: BTreeMap<Dropped, usize>,
    /// The commits that became tasks.
    pub kept: usize,
    /// Whether the filters were widened because they gave too few tasks.
    pub widened: bool,
    /// Whether the clone's history is cut short.
    pub shallow: bool,
}

const DEEPEN: &str = "this is a shallow clone: deepen it with `git fetch --unshallow`, or with `fetch-depth: 0` in a GitHub workflow";

pub(super) const REFETCH: &str = "mining reads old versions of files: in a partial clone, get them with `git fetch --refetch --no-filter`";

impl Funnel {
    pub(super) fn count(&mut self, reason: Dropped) {
        *self.dropped.entry(reason).or_default() += 1;
    }

    /// The three filters that dropped most, for an error's one line.
    pub(crate) fn losses(&self) -> String {
        let mut losses: Vec<_> = self.dropped.iter().collect();
        losses.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let losses: Vec<_> =
            losses.iter().take(3).map(|(why, count)| format!("{why}: {count}")).collect();
        if losses.is_empty() { String::new() } else { format!(" ({})", losses.join("; ")) }
    }

    /// Whether more fixes could not be read than could, as in a clone without old blobs.
    fn is_partial(&self) -> bool {
        self.dropped.get(&Dropped::Unreadable).is_some_and(|&lost| lost > self.kept)
    }

    pub(crate) fn advice(&self) -> &'static str {
        if self.shallow {
            DEEPEN
        } else if self.is_partial() {
            REFETCH
        } else if self.dropped.keys().any(|&why| why >= Dropped::NoTests) {
            "a repair task comes from a fix that brought a test; with no such history, plant some with `ctxlab tasks plant`"
        } else {
            "tasks come from commits that change a few source files and say why; with no such history, plant some with `ctxlab tasks plant`, or write them in a file"
        }
    }
}

/// A table with a line for each filter that dropped anything, and notes below it.
impl fmt::Display for Funnel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", count(self.kept, "task"), count(self.commits, "commit"))?;
        for (reason, dropped) in &self.dropped {
            write!(f, "\n{dropped:>8}  {reason}")?;
        }
        if self.widened && self.dropped.keys().any(|&why| why >= Dropped::NoTests) {
            write!(f, "\nnote: there were few fixes with tests, so other small changes count too")?;
        } else if self.widened {
            write!(
                f,
                "\nnote: there were few fixes, so any small change counts, with file names redacted"
            )?;
        }
        if self.shallow {
            write!(f, "\nnote: {DEEPEN}")?;
        }
        if self.is_partial() {
            write!(f, "\nnote: {REFETCH}")?;
        }
        Ok(())
    }
}
