//! Grades by code. This is where a run loses its arm: the grader gets the answer and the steps.

use std::collections::HashMap;

use super::{checks, repairs};
use ctxlab_corpus::Corpus;
use ctxlab_grader::{AnswerKey, GradeOptions, Landmarks, PathIndex, Step, Trajectory};
use ctxlab_io::Appender;
use ctxlab_runner::Run;
use ctxlab_sandbox::Patch;
use ctxlab_tasks::{Item, Span, Task};
use rayon::prelude::*;

use crate::error::{Result, ensure};
use crate::ledger::{Cell, Grader, Ledger, Line};
use crate::observer::Watch;
use crate::open::OpenStudy;
use crate::spec::MECHANICAL;

/// Runs held in memory at once.
const BATCH: usize = 4096;

/// Grades under the registered rules each standing run that has no grade yet, and runs the commands
/// of the checks.
pub(crate) fn grade(study: &OpenStudy, ledger: &mut Ledger, watch: &Watch) -> Result<()> {
    grade_as(study, ledger, MECHANICAL, &study.plan.spec().grading, watch)?;
    checks::run_commands(study, ledger, watch)
}

/// Grades under `options` each standing run that the grading `name` lacks.
pub(crate) fn grade_as(
    study: &OpenStudy,
    ledger: &mut Ledger,
    name: &str,
    options: &GradeOptions,
    watch: &Watch,
) -> Result<()> {
    let grader = Grader::mechanical(name, options)?;
    let log = Appender::open(&study.folder.grades())?;
    let done = ledger.gradings.iter().find(|grading| grading.grader == grader);
    let is_done = |at| done.is_some_and(|grading| grading.verdicts.contains_key(&(at, None)));
    let mut due = ledger
        .outlines(|at, cell| {
            if name == MECHANICAL { cell.is_ungraded() } else { cell.is_result && !is_done(at) }
        })?
        .peekable();
    if due.peek().is_none() {
        return Ok(());
    }
    let mut marker = Marker { study, options, grader: &grader, indexes: HashMap::new() };
    while due.peek().is_some() {
        // The log masks secrets, and a run is graded as it was made.
        let mut batch =
            ctxlab_io::secrets::unmasked(due.by_ref().take(BATCH).collect::<Result<Vec<_>>>()?)?;
        batch.sort_unstable_by_key(|&(at, _)| at);
        let batch: Vec<_> = batch.into_iter().map(|(at, run)| (&ledger.cells[at], run)).collect();
        marker.mark(&batch, &log, watch)?;
    }
    log.sync()?;
    ledger.read_grades()
}

struct Marker<'a> {
    study: &'a OpenStudy,
    options: &'a GradeOptions,
    grader: &'a Grader,
    /// By repository, for the tasks that have no commit of their own.
    indexes: HashMap<Option<String>, PathIndex>,
}

impl Marker<'_> {
    fn mark(&mut self, batch: &[(&Cell, Run)], log: &Appender, watch: &Watch) -> Result<()> {
        let tasks: Vec<_> = batch.chunk_by(|a, b| a.1.task == b.1.task).collect();
        for task in tasks.iter().map(|runs| runs[0].0.task).filter(|task| task.rev.is_none()) {
            if !self.indexes.contains_key(&task.repo) {
                self.check_corpus()?;
                let corpus = self.study.corpora.for_task(task)?.indexed;
                self.indexes.insert(task.repo.clone(), index(&corpus));
            }
        }
        let lines: Vec<Vec<Line>> =
            tasks.par_iter().map(|runs| self.read(runs)).collect::<Result<_>>()?;
        let mut tested = Vec::new();
        for (line, (cell, run)) in lines.into_iter().flatten().zip(batch) {
            match cell.task.test {
                Some(_) => tested.push((line, *cell, run)),
                None => log.append(&line)?,
            }
        }
        repairs::grade(self.study, tested, log, watch)
    }

    /// A work tree may have moved on since the runs.
    fn check_corpus(&self) -> Result<()> {
        if let (true, Some(hash)) = (self.indexes.is_empty(), &self.study.plan.registered.corpus) {
            ensure!(
                self.study.corpora.whole()?.hash() == *hash,
                "the corpus has changed since these runs were made",
                "restore it as it was, or run the experiment into a new folder"
            );
        }
        Ok(())
    }

    /// Grades the runs of one task.
    fn read(&self, runs: &[(&Cell, Run)]) -> Result<Vec<Line>> {
        let task = runs[0].0.task;
        let corpus = self.study.corpora.for_task(task)?.visible;
        let own = task.rev.is_some().then(|| index(&corpus));
        let paths = own.as_ref().unwrap_or_else(|| &self.indexes[&task.repo]);
        let key = AnswerKey::new(task, paths, self.options)?;
        let landmarks = landmarks(task, &corpus)?;
        let line = |(cell, run): &(&Cell, Run)| {
            let grade = key.grade(&run.answer);
            let steps = steps(run);
            // If an agent reports no tool calls, its trajectory is unknown. That differs from
            // having reached none of the gold files.
            let is_unknown =
                steps.is_empty() && !self.study.plan.model(cell.arm).capabilities().uses_job_tools;
            let path = if is_unknown { Trajectory::default() } else { landmarks.trace(&steps) };
            let mut line = Line::new(&self.grader.name, self.grader, cell, Some(grade.score));
            (line.grade, line.trajectory) = (Some(grade), Some(path));
            line
        };
        Ok(runs.par_iter().map(line).collect())
    }
}

/// Files that were left out, such as binaries, exist all the same.
fn index(corpus: &Corpus) -> PathIndex {
    let omitted = corpus.omitted().iter().map(|omitted| &*omitted.path);
    PathIndex::new(corpus.files().iter().map(ctxlab_corpus::File::path).chain(omitted))
        .with_repos(corpus.repos().iter().map(ctxlab_corpus::Repo::name))
}

fn landmarks(task: &Task, corpus: &Corpus) -> Result<Landmarks> {
    let spans = |item: &Item| -> Result<Vec<Span>> {
        let mut spans = item.resolve(corpus)?;
        // A gold file may be one that the run has to create.
        if let (true, Item::File(path)) = (spans.is_empty(), item) {
            spans.push(Span::new(path, None));
        }
        Ok(spans)
    };
    let all = |items: Vec<Item>| items.iter().map(spans).collect::<Result<Vec<_>>>();
    let landmarks = Landmarks::new(all(task.gold_items())?, all(task.confusable_items())?.concat());
    Ok(landmarks.needs_edit(task.test.is_some()))
}

/// The run's calls. Where its files were not watched, an edit through the shell shows only in the
/// patch, so it is put down to the last command that names its file, or else to the last call.
fn steps(run: &Run) -> Vec<Step> {
    let mut steps: Vec<_> = run.steps.iter().map(step).collect();
    let patch = run.patch.as_deref().and_then(|text| Patch::new(text).ok());
    let patched = patch.iter().flat_map(Patch::paths);
    for path in patched.chain(run.edits.iter().map(|edit| edit.path.clone())) {
        let names_it = |call: &ctxlab_runner::Step| {
            call.arguments["command"].as_str().is_some_and(|command| command.contains(&path))
        };
        let at = run.steps.iter().rposition(names_it).or(steps.len().checked_sub(1));
        if let Some(at) = at.filter(|_| steps.iter().all(|step| !step.edited.contains(&path))) {
            steps[at].edited.push(path);
        }
    }
    steps
}

fn step(call: &ctxlab_runner::Step) -> Step {
    let mut step = Step::new(call.tokens);
    let lines = |(first, last)| first..=last;
    step.opened = call.opened.iter().map(|o| Span::new(&o.path, o.lines.map(lines))).collect();
    step.offered.clone_from(&call.offered);
    step.edited.clone_from(&call.edited);
    step.listed.clone_from(&call.listed);
    step.turn = call.turn;
    step
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_edit_through_the_shell_is_put_down_to_its_command() {
        let mut run = Run::default();
        for command in ["cat a.py", "sed -i s/1/2/ a.py", "make format"] {
            let arguments = json!({ "command": command });
            run.steps.push(ctxlab_runner::Step { arguments, ..Default::default() });
        }
        let diff = |path| {
            format!(
                "diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-1\n+2\n"
            )
        };
        run.patch = Some(diff("a.py") + &diff("b.py"));
        let edited: Vec<_> = steps(&run).into_iter().map(|step| step.edited.concat()).collect();
        assert_eq!(edited, ["", "a.py", "b.py"]);
    }
}
