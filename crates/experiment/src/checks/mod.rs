//! `[[check]]`: a rule of the notes, as a test of what a run did. No check reads what the agent said.

mod commands;
mod draft;
mod lines;

use std::collections::BTreeSet;
use std::path::Path;

use ctxlab_corpus::Globs;
use ctxlab_sandbox::Patch;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::draft::Draft;
pub use self::lines::Coverage;
pub(crate) use self::lines::{NoteLines, excerpt};
use crate::error::{Context as _, Error, Result, bail, ensure};
use crate::native::Context;
use crate::plan::Sourcing;
use crate::spec::{LARGEST_TEXT, Strings};

/// A rule that each run follows or breaks. It takes one of `ran`, `never_ran`, `never_adds`,
/// `changes`, `never_changes` and `passes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CheckSpec {
    /// What results call it.
    pub(crate) name: String,
    /// A regular expression that one of the agent's shell commands must match.
    #[serde(skip_serializing_if = "Option::is_none")]
    ran: Option<String>,
    /// A regular expression that none of them may match.
    #[serde(skip_serializing_if = "Option::is_none")]
    never_ran: Option<String>,
    /// A regular expression that no line which the patch adds may match.
    #[serde(skip_serializing_if = "Option::is_none")]
    never_adds: Option<String>,
    /// Globs, of which the patch must touch one.
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Strings>,
    /// Globs that the patch must not touch.
    #[serde(skip_serializing_if = "Option::is_none")]
    never_changes: Option<Strings>,
    /// A command that must succeed on the patched checkout. It counts only on tasks whose real fix
    /// passes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    passes: Option<Strings>,
    /// Globs. Only the runs whose patch touches one of them count.
    #[serde(skip_serializing_if = "Option::is_none")]
    when: Option<Strings>,
    /// Where the notes state the rule, as `AGENTS.md:14` or `AGENTS.md:14-16`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<String>,
}

/// A check that is ready to be applied.
pub(crate) struct Matcher {
    pub(crate) subject: Subject,
    /// Whether a match follows the rule, and does not break it.
    is_wanted: bool,
    when: Option<Globs>,
}

/// What a check looks at, and what it looks for there.
pub(crate) enum Subject {
    Commands(Regex),
    AddedLines(Regex),
    Paths(Globs),
    /// This program's exit status on the patched checkout.
    Exit(Vec<String>),
}

/// What a run or a real fix did.
pub(crate) struct Work<'a> {
    commands: Vec<&'a str>,
    paths: Vec<String>,
    patches: Vec<Patch>,
}

impl<'a> Work<'a> {
    pub(crate) fn of_run(run: &'a ctxlab_runner::Run) -> Self {
        let mut work = Self::of_patches(&run.patch);
        work.paths.extend(run.edits.iter().map(|edit| edit.path.clone()));
        Self { commands: run.commands().collect(), ..work }
    }

    /// What the team itself did about `task`, tests included, if that is known.
    pub(crate) fn of_fix(task: &ctxlab_tasks::Task) -> Option<Self> {
        let fix = task.fix_patch.as_ref().filter(|_| task.mutation.is_none())?;
        Some(Self::of_patches(task.test_patch.iter().chain([fix])))
    }

    fn of_patches<'t>(texts: impl IntoIterator<Item = &'t String>) -> Self {
        let patches: Vec<_> = texts.into_iter().flat_map(|text| Patch::new(&**text)).collect();
        let paths = patches.iter().flat_map(Patch::paths).collect();
        Self { commands: Vec::new(), paths, patches }
    }

    fn touches(&self, globs: &Globs) -> bool {
        self.paths.iter().any(|path| globs.is_match(path))
    }
}

impl Matcher {
    pub(crate) fn applies_to(&self, work: &Work) -> bool {
        self.when.as_ref().is_none_or(|globs| work.touches(globs))
    }

    /// Whether `work` follows the rule; `None` if it takes a command to tell.
    pub(crate) fn is_followed_by(&self, work: &Work) -> Option<bool> {
        let is_found = match &self.subject {
            Subject::Commands(pattern) => {
                work.commands.iter().any(|command| commands::is_match(pattern, command))
            }
            Subject::AddedLines(pattern) => {
                work.patches.iter().flat_map(Patch::added_lines).any(|line| pattern.is_match(line))
            }
            Subject::Paths(globs) => work.touches(globs),
            Subject::Exit(_) => return None,
        };
        Some(is_found == self.is_wanted)
    }
}

impl CheckSpec {
    /// The checks of a TOML file, which may be a whole spec.
    pub(crate) fn load(path: &Path) -> Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct File {
            #[serde(default)]
            check: Vec<CheckSpec>,
        }
        let name = path.display().to_string();
        let File { check } =
            ctxlab_io::from_toml(&name, &ctxlab_io::read_text(path, LARGEST_TEXT)?)?;
        ensure!(
            !check.is_empty(),
            format!("`{name}` has no checks"),
            "give each a `[[check]]` table"
        );
        Self::validate(&check).context(&name)?;
        Ok(check)
    }

    pub(crate) fn validate(checks: &[Self]) -> Result<()> {
        let mut names = BTreeSet::new();
        for check @ Self { name, source, .. } in checks {
            let mut words = source.iter().chain([name]);
            ensure!(
                words.all(|text| !text.trim().is_empty() && !text.contains(char::is_control)),
                format!("the check {name:?} needs a `name` of one line, and so does any `source`"),
                "write them as `name = \"lint\"` and `source = \"AGENTS.md:14\"`"
            );
            ensure!(
                names.insert(name),
                format!("two checks are named `{name}`"),
                "rename one of them"
            );
            check.matcher().with_context(|| format!("check `{name}`"))?;
        }
        Ok(())
    }

    pub(crate) fn matcher(&self) -> Result<Matcher> {
        let given = [
            self.ran.as_deref().map(|text| (regex(text).map(Subject::Commands), true)),
            self.never_ran.as_deref().map(|text| (regex(text).map(Subject::Commands), false)),
            self.never_adds.as_deref().map(|text| (regex(text).map(Subject::AddedLines), false)),
            self.changes.as_ref().map(|list| (globs(list).map(Subject::Paths), true)),
            self.never_changes.as_ref().map(|list| (globs(list).map(Subject::Paths), false)),
            self.passes.as_ref().map(|command| (argv(command).map(Subject::Exit), true)),
        ];
        let given: Vec<_> = given.into_iter().flatten().collect();
        let Ok([(subject, is_wanted)]) = <[_; 1]>::try_from(given) else {
            bail!(
                "it must test exactly one thing",
                "give one of `ran`, `never_ran`, `never_adds`, `changes`, `never_changes` and `passes`"
            );
        };
        Ok(Matcher {
            subject: subject?,
            is_wanted,
            when: self.when.as_ref().map(globs).transpose()?,
        })
    }
}

/// The spec's checks, and those for the notes' working commands. The notes that checks may cite, now or
/// afterwards, go into `sourcing`.
pub(crate) fn plan(
    context: &Context,
    position: Option<usize>,
    sourcing: &mut Sourcing,
) -> Result<Vec<CheckSpec>> {
    let mut checks = context.spec.checks.clone();
    if !checks.is_empty() || context.models.values().any(|it| it.capabilities().runs_program) {
        sourcing.notes = NoteLines::of(context, position)?;
    }
    let working = sourcing.working_commands().filter(|_| context.spec.check_commands);
    commands::add_for_commands(
        &mut checks,
        working.map(|it| (&*it.text, format!("{}:{}", it.file, it.line))),
    );
    Ok(checks)
}

fn regex(pattern: &str) -> Result<Regex> {
    let hint = r"write it in 'single quotes', with a `\` before a literal `(`, `[` or `.`";
    // In double quotes, TOML reads `\b` as a backspace, which would never match.
    ensure!(
        !pattern.trim().is_empty() && !pattern.contains('\u{8}'),
        format!("{pattern:?} is no regular expression that could tell runs apart"),
        hint
    );
    Regex::new(pattern).map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::new(format!("`{pattern}` is no regular expression: {cause}"), hint)
    })
}

fn globs(list: &Strings) -> Result<Globs> {
    let list = list.as_slice();
    ensure!(
        !list.is_empty() && list.iter().all(|glob| !glob.trim().is_empty()),
        "a list of globs is empty",
        "give paths such as `[\"CHANGELOG.md\", \"src/**\"]`"
    );
    Ok(Globs::lists(list)?)
}

/// A line is for the shell, as a command in the notes is.
fn argv(command: &Strings) -> Result<Vec<String>> {
    match (command, command.argv()) {
        (_, None) => bail!("`passes` names no program", "give a command, with any quotes closed"),
        (Strings::One(line), _) => Ok(vec!["sh".into(), "-c".into(), line.clone()]),
        (_, Some(argv)) => Ok(argv),
    }
}
