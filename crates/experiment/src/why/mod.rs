//! The commands that failed in each arm, and what its agent ran next that worked.

mod command;

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_grader::TrajectorySummary;
use ctxlab_report::{FailedCommand, Replacement, Why};
use ctxlab_runner::{Run, Step};
use ctxlab_stats::ByArm;

use self::command::Command;

/// The failed commands that a verdict keeps for each arm, beside those with a lesson.
const KEPT: usize = 10;

/// The commands of every arm's runs. The order in which runs are added makes no difference.
#[derive(Default)]
pub(crate) struct CommandTally(BTreeMap<String, Arm>);

#[derive(Default)]
struct Arm {
    runs: usize,
    commands: usize,
    failed: usize,
    failures: BTreeMap<String, Failure>,
}

#[derive(Default)]
struct Failure {
    runs: usize,
    /// The runs in which it said each line.
    said: BTreeMap<String, usize>,
    /// The tasks on which each other command worked in its place.
    instead: BTreeMap<String, BTreeSet<String>>,
}

impl CommandTally {
    pub(crate) fn add(&mut self, run: &Run) {
        let (arm, commands) = (self.0.entry(run.arm.clone()).or_default(), commands(&run.steps));
        arm.runs += 1;
        arm.commands += commands.len();
        let mut seen = BTreeSet::new();
        for (at, command) in commands.iter().enumerate() {
            let Some(said) = command.complaint() else { continue };
            arm.failed += 1;
            if !seen.insert(&command.name) {
                continue;
            }
            let failure = arm.failures.entry(command.name.clone()).or_default();
            failure.runs += 1;
            *failure.said.entry(said).or_default() += 1;
            if let Some(instead) = replacement(command, &commands[at + 1..]) {
                failure.instead.entry(instead).or_default().insert(run.task.clone());
            }
        }
    }

    /// The figures of each arm that ran a command or made an edit.
    pub(crate) fn by_arm(&self, paths: &ByArm<TrajectorySummary>) -> ByArm<Why> {
        let why = |(name, arm): (&String, &Arm)| {
            let mut failures: Vec<_> = arm.failures.iter().map(summary).collect();
            failures.sort_by_key(|failure| std::cmp::Reverse(failure.runs));
            let ranked = failures.into_iter().enumerate();
            let kept = ranked.filter(|(rank, failure)| *rank < KEPT || failure.lesson().is_some());
            let path = paths.get(name)?;
            let why = Why {
                runs: arm.runs,
                commands: arm.commands,
                failed: arm.failed,
                turns_to_edit: path.turns_to_edit,
                tokens_to_edit: path.tokens_to_edit,
                failures: kept.map(|(_, failure)| failure).collect(),
            };
            (why.commands > 0 || why.tokens_to_edit.is_some()).then(|| (name.clone(), why))
        };
        self.0.iter().filter_map(why).collect()
    }
}

fn summary((command, failure): (&String, &Failure)) -> FailedCommand {
    let said = failure.said.iter().max_by_key(|(_, runs)| **runs);
    let instead = failure.instead.iter().max_by_key(|(_, tasks)| tasks.len());
    FailedCommand {
        command: command.clone(),
        runs: failure.runs,
        said: said.map(|(line, _)| line.clone()).unwrap_or_default(),
        instead: instead.map(|(it, tasks)| Replacement { command: it.clone(), tasks: tasks.len() }),
    }
}

/// The commands among `steps` that did some work and are known to have ended.
fn commands(steps: &[Step]) -> Vec<Command<'_>> {
    let mut edits = 0;
    let read = |step| {
        let step: &Step = step;
        edits += usize::from(!step.edited.is_empty());
        Command::read(step, edits)
    };
    steps.iter().filter_map(read).collect()
}

/// The command among the `later` ones that did the job of `failed`. It must have been tried before
/// the next edit, since otherwise the edit may be what made the difference. It need not have passed
/// at once, for tests pass only after the fix.
fn replacement(failed: &Command<'_>, later: &[Command<'_>]) -> Option<String> {
    let mut tried = later.iter().take_while(|next| next.edits == failed.edits);
    let has_worked = |name: &str| later.iter().any(|it| it.name == name && it.has_worked());
    if has_worked(&failed.name) {
        return tried.filter(|next| next.has_worked()).find_map(|next| next.amends(failed));
    }
    let found = tried.find(|next| next.stands_for(failed) && has_worked(&next.name));
    found.map(|next| next.name.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MISSING: &str = "bash: line 1: it: command not found";

    /// A run of commands, each with its status and output. `edit` stands for an edit.
    fn run(task: &str, commands: &[(&str, i32, &str)]) -> Run {
        let step = |&(command, exit, output): &(&str, i32, &str)| {
            let edited = Vec::from_iter((command == "edit").then(|| "a.py".to_owned()));
            Step { exit: Some(exit), output: output.into(), edited, ..Step::shell(command) }
        };
        let mut run = Run::default();
        (run.task, run.steps) = (task.into(), commands.iter().map(step).collect());
        run
    }

    fn why(runs: &[Run]) -> Why {
        let mut tally = CommandTally::default();
        for run in runs {
            tally.add(run);
        }
        tally.by_arm(&[(String::new(), TrajectorySummary::default())].into())[""].clone()
    }

    /// What worked in place of the first command, which must have failed.
    #[track_caller]
    fn instead(commands: &[(&str, i32, &str)]) -> String {
        let (run, mut failures) = (run("t", commands), why(&[run("t", commands)]).failures);
        failures.retain(|it| it.command == Command::read(&run.steps[0], 0).unwrap().name);
        failures.remove(0).instead.map(|it| it.command).unwrap_or_default()
    }

    #[test]
    fn a_command_that_does_the_same_job_replaces_one_that_failed() {
        let (edit, pytest) = (("edit", 0, ""), "python3 -m pytest");
        let missing = ("pytest -q tests/a.py", 127, MISSING);
        let found = [missing, ("which pytest", 1, ""), (pytest, 1, ""), edit, (pytest, 0, "")];
        assert_eq!(instead(&found), pytest);
        assert_eq!(instead(&[("pytest 2>&1 | tail", 0, MISSING), (pytest, 0, "")]), pytest);
        assert_eq!(instead(&[missing, ("python -m unittest", 0, "")]), "python -m unittest");
        assert_eq!(instead(&[("python -c 'x'", 127, ""), ("python3 -c 'x'", 0, "")]), "python3 -c");
        let offline = [("cargo test a_b", 101, "dns error"), ("cargo test --offline a_b", 0, "")];
        assert_eq!(instead(&offline), "cargo test --offline");
    }

    #[test]
    fn a_fix_another_job_or_a_narrower_test_replaces_nothing() {
        let (edit, red) = (("edit", 0, ""), ("pytest", 1, "1 failed"));
        for later in [
            &[edit, ("pytest", 0, "")][..],
            &[edit, ("python -m pytest", 0, "")],
            &[("python -m pytest", 1, ""), edit, ("python -m pytest", 0, ""), ("pytest", 0, "")],
            &[("pytest tests/other.py", 0, "")],
            &[("pytest --collect-only", 0, "")],
            &[("python test_scratch.py", 0, "")],
            &[("python -m pytest", 1, "")],
        ] {
            assert_eq!(instead(&[&[red], later].concat()), "", "{later:?}");
        }
        assert_eq!(instead(&[("ruff check", 127, MISSING), ("pytest", 0, "")]), "");
    }

    #[test]
    fn a_lesson_takes_two_tasks_and_runs_are_counted_once() {
        let failed = ("make lint", 2, "Entering\nmake: Error 2\nLeaving");
        let commands = [failed, failed, ("ls", 2, ""), ("npm run lint", 0, "")];
        let once = why(&[run("a", &commands), run("a", &commands)]);
        assert_eq!((once.commands, once.failed, once.failures[0].runs), (6, 4, 2));
        assert_eq!((&*once.failures[0].said, once.failures[0].lesson()), ("make: Error 2", None));
        let twice = why(&[run("a", &commands), run("b", &commands)]);
        assert_eq!(twice.failures[0].lesson().unwrap().command, "npm run lint");
    }
}
