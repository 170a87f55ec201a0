//! Grades by models, which are shown no more than a [`Submission`].

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::Path;

use ctxlab_grader::{JudgeError, JudgePrompt, Judgement, Pass, Submission};
use ctxlab_io::Appender;
use ctxlab_runner::{FailureKind, Model, ModelBuilder, Prompt};

use crate::error::{Context as _, Error, Result, ensure};
use crate::folder::Folder;
use crate::ledger::{Grader, Kind, Ledger, Line, Subject, has_criteria};
use crate::limits::{Bill, Limits, Metered};
use crate::observer::{Progress, Stage, Warning, Watch};
use crate::spec::{JudgeMode, JudgeSpec};

/// Judges that have been reached.
pub(crate) struct Panel(Vec<(JudgeSpec, Model)>);

impl Panel {
    /// `base` is where a `command:` judge's relative paths start.
    pub(crate) fn connect(specs: &[JudgeSpec], base: &Path) -> Result<Self> {
        let mut names = HashSet::new();
        let connect = |spec: &JudgeSpec| {
            let name = spec.name();
            let context = || format!("judge `{name}`");
            spec.check().with_context(context)?;
            ensure!(
                names.insert(name.clone()),
                format!("two judges are named `{name}`"),
                "name one otherwise, or ask for two passes"
            );
            let model = ctxlab_agents::builder(&spec.model, base).and_then(ModelBuilder::connect);
            Ok((spec.clone(), model.with_context(context)?))
        };
        specs.iter().map(connect).collect::<Result<_>>().map(Self)
    }

    /// Refuses, before anything is spent, a limit on cost that a judge could not be held to.
    pub(crate) fn check_prices(&self, limits: Limits) -> Result<()> {
        for (spec, model) in self.0.iter().filter(|_| limits.cost.is_some()) {
            ensure!(
                model.is_priced(),
                format!("a limit on cost needs prices, and the judge `{}` has none", spec.name()),
                "give it `model.prices = { input = …, output = … }` per million tokens, which may be 0"
            );
        }
        Ok(())
    }

    /// What any judges have spent in `folder`. These judges' tokens are taken at today's prices.
    pub(crate) fn spent(&self, folder: &Folder) -> Result<Bill> {
        let bill = |line: Line| {
            let spent = line.spent.unwrap_or_default();
            let own =
                self.0.iter().find(|(_, model)| model.fingerprint() == line.grader.fingerprint);
            own.map_or(spent, |(_, model)| Bill::of(model, spent.tokens, spent.cost))
        };
        Line::all(folder)?.map(|line| line.map(bill)).sum()
    }

    /// Makes each judge's passes as far as `left` allows, leaving out what they have graded before. What a judge gave
    /// before it failed or was interrupted is kept, in the log and in `ledger`.
    pub(crate) fn judge(&self, ledger: &mut Ledger, left: Limits, watch: &Watch) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let log = Appender::open(&ledger.folder.grades())?;
        ledger.load_answers(|_, cell| has_criteria(cell.task))?;
        let judged = self.passes(ledger, &log, left, watch);
        log.sync()?;
        ledger.read_grades()?;
        watch.proceed(ledger.folder.path()).and(judged)
    }

    fn passes(
        &self,
        ledger: &Ledger,
        log: &Appender,
        mut left: Limits,
        watch: &Watch,
    ) -> Result<()> {
        for (spec, model) in &self.0 {
            let grader = Grader {
                kind: if spec.mode == JudgeMode::Rubric { Kind::Rubric } else { Kind::Pairwise },
                name: spec.name(),
                model: Some(model.name().to_owned()),
                fingerprint: model.fingerprint().to_owned(),
            };
            ledger.check_name(&grader)?;
            let metered = Metered::new(model, left);
            let passed = (1..=spec.passes)
                .try_for_each(|number| pass(ledger, &metered, &grader, number, log, watch));
            // A judgement that was cut short has been paid for too. Without a stamp, it grades nothing.
            if let Some((spent, cell)) = metered.take_bill().zip(ledger.cells.first()) {
                let mut line = Line::new(&grader.name, &grader, cell, None);
                (line.stamp, line.spent) = (String::new(), Some(spent));
                log.append(&line)?;
            }
            if metered.has_refused() {
                let problem = format!("judge `{}` stopped at the spending limit", grader.name);
                watch.warn(&Warning::new(problem).hint("run again with a higher limit to resume"));
                break;
            }
            passed.with_context(|| format!("judge `{}`", grader.name))?;
            left = metered.left();
        }
        Ok(())
    }
}

/// The answers that can be shown, with the positions of their cells.
pub(super) fn submissions<'a>(ledger: &'a Ledger) -> Vec<(usize, Submission<'a>)> {
    let gradable = ledger.cells.iter().enumerate().filter(|(_, cell)| has_criteria(cell.task));
    gradable.filter_map(|(at, cell)| Some((at, cell.submission()?))).collect()
}

fn pass(
    ledger: &Ledger,
    metered: &Metered,
    grader: &Grader,
    number: u32,
    log: &Appender,
    watch: &Watch,
) -> Result<()> {
    let (name, model) = (format!("{} #{number}", grader.name), metered.model);
    let earlier =
        ledger.gradings.iter().find(|grading| grading.name == name && grading.grader == *grader);
    let is_due = |key| earlier.is_none_or(|grading| !grading.verdicts.contains_key(&key));
    let judge = |prompt: &JudgePrompt| -> Result<String, JudgeError> {
        if watch.is_stopped() {
            return Err("interrupted".into());
        }
        ask(metered, prompt)
    };
    let threads = NonZeroUsize::new(model.concurrency()).unwrap_or(NonZeroUsize::MIN);
    let pass = Pass::new(&judge, number).threads(threads);
    let mut done = 0;
    let mut keep = |(cell, other): Subject, judgement: Judgement, total: usize| {
        let mut line = Line::new(&name, grader, &ledger.cells[cell], judgement.score);
        line.against = other.map(|other| ledger.cells[other].stamp.clone());
        line.judgement = Some(judgement);
        (line.dropped, line.spent) = (model.dropped_fields(), metered.take_bill());
        done += 1;
        watch.progress(Progress::of(Stage::Judgements, done, total));
        Ok::<_, Error>(log.append(&line)?)
    };

    let answers = submissions(ledger);
    if grader.kind == Kind::Rubric {
        let due = answers.into_iter().map(|(at, answer)| ((at, None), answer));
        let (keys, due): (Vec<_>, Vec<_>) = due.filter(|(key, _)| is_due(*key)).unzip();
        pass.by_rubric(&due, |at, judgement| keep(keys[at], judgement, keys.len()))
    } else {
        let due = pairs(ledger, answers).into_iter();
        let (keys, due): (Vec<_>, Vec<_>) = due.filter(|(key, _)| is_due(*key)).unzip();
        pass.by_pairs(&due, |at, judgement| keep(keys[at], judgement, keys.len()))
    }
}

/// Every two answers of one task and replicate.
fn pairs<'a>(
    ledger: &Ledger,
    mut answers: Vec<(usize, Submission<'a>)>,
) -> Vec<(Subject, [Submission<'a>; 2])> {
    let round = |at: usize| (&ledger.cells[at].task.id, ledger.cells[at].replicate);
    answers.sort_by_key(|&(at, _)| round(at));
    let mut pairs = Vec::new();
    for rivals in answers.chunk_by(|a, b| round(a.0) == round(b.0)) {
        for (index, (at, one)) in rivals.iter().enumerate() {
            let later = rivals[index + 1..].iter();
            pairs.extend(later.map(|(to, other)| ((*at, Some(*to)), [one.clone(), other.clone()])));
        }
    }
    pairs
}

/// An error that concerns only one prompt counts as a reply without a verdict, so that one overlong
/// answer does not stop the whole pass.
fn ask(metered: &Metered, prompt: &JudgePrompt) -> Result<String, JudgeError> {
    let request = Prompt::new(&prompt.user)
        .system(&prompt.system)
        .schema(prompt.schema.clone())
        .seed(metered.model.spec().seed.wrapping_add(prompt.seed));
    match metered.complete(&request).ok_or("the spending limit was reached")? {
        Ok(completion) => Ok(completion.text),
        Err(ctxlab_runner::Error::Completion(failure))
            if matches!(
                failure.kind,
                FailureKind::PromptTruncated
                    | FailureKind::NoFinalAnswer
                    | FailureKind::CannedOutput
                    | FailureKind::Filtered
            ) =>
        {
            Ok(format!("[no reply: {}]", failure.kind))
        }
        Err(error) => Err(error.into()),
    }
}
