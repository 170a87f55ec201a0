//! Regressions planted in code that no model has seen, each reported by someone who saw only its
//! symptom.

mod mutate;
mod sanitise;
mod scratch;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::time::Duration;

use ctxlab_corpus::{Corpus, File, FileKind, Globs};
use ctxlab_sandbox::{Isolation, Sandbox, Template};
use ctxlab_suites::{TestRun, Tester};
use ctxlab_syntax::has_syntax_error;
use serde::Serialize;

pub(crate) use sanitise::Sanitiser;
pub use sanitise::Symptom;

use crate::error::{Error, Result};
use crate::leak::redact;
use crate::task::{Mutation, Task};
use mutate::SyntaxPlanter;
use scratch::MutantTester;

/// Why a [`Planter`] or a [`Reporter`] could not do its job. It ends the planting.
pub type AgentError = Box<dyn std::error::Error + Send + Sync>;

/// The file in which a [`Planter`] is asked to plant.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TargetFile<'a> {
    /// Its path in the corpus.
    pub path: &'a str,
    /// Its text.
    pub text: &'a str,
    /// The most faults that will be tried.
    pub wanted: usize,
    /// For whatever the planter leaves to chance.
    pub seed: u64,
}

/// Thinks of faults. It sees one file, and never a ticket.
pub trait Planter {
    /// Faults for the file, best first. They are tried until the tests catch one.
    fn propose(&self, target: &TargetFile<'_>) -> Result<Vec<Mutation>, AgentError>;
}

/// Writes the ticket. It is handed a [`Symptom`] and nothing else, and only the sanitiser can make
/// one:
///
/// ```compile_fail
/// let leak = ctxlab_tasks::Symptom("it is in money.py".into());
/// ```
pub trait Reporter {
    /// The ticket of a user who has seen `symptom`.
    fn report(&self, symptom: &Symptom) -> Result<String, AgentError>;
}

/// The reporter that needs no model: its ticket quotes the symptom.
struct Verbatim;

impl Reporter for Verbatim {
    fn report(&self, symptom: &Symptom) -> Result<String, AgentError> {
        Ok(format!("Something that used to work now fails. This is all that we saw:\n\n{symptom}"))
    }
}

/// What became of one proposed fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's `Display` text documents it")]
pub enum FaultResult {
    Kept,
    Invalid,
    Survived,
    NotBuilt,
    Hung,
    NoSymptom,
    SameSymptom,
}

impl fmt::Display for FaultResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kept => "kept",
            Self::Invalid => "not a change that parses",
            Self::Survived => "not caught by the tests",
            Self::NotBuilt => "did not compile",
            Self::Hung => "hung, and was killed",
            Self::NoSymptom => "left nothing to report",
            Self::SameSymptom => "showed as an earlier fault did",
        })
    }
}

/// The tasks of a planting, and what became of every fault that was tried.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Planted {
    /// Each in another file.
    pub tasks: Vec<Task>,
    /// How many faults met each fate.
    pub fates: BTreeMap<FaultResult, usize>,
    /// The source files that could have taken a fault.
    pub files: usize,
    /// What ended the planting early. The tasks found until then are good.
    pub stopped: Option<Error>,
}

/// Plants faults in a scratch copy of a corpus, and keeps those that its tests catch.
pub struct Planting<'a> {
    /// What to plant in.
    pub corpus: &'a Corpus,
    /// The program that runs the tests, and its arguments.
    pub test: Vec<String>,
    /// Runs once in the scratch copy before any test, as `npm ci` does. It may be empty.
    pub setup: Vec<String>,
    /// Planting stops at this many tasks.
    pub count: usize,
    /// The most faults to try in one file.
    pub tries: usize,
    /// Picks the order of files and faults.
    pub seed: u64,
    /// When to kill a mutant's tests. The default is five seconds plus three times what the
    /// unchanged code took.
    pub timeout: Option<Duration>,
    /// If there are any, only the source files that match take a fault.
    pub targets: Globs,
    /// Who thinks of the faults. The default goes by syntax tree.
    pub planter: Option<&'a dyn Planter>,
    /// Who writes the tickets. The default quotes the symptom.
    pub reporter: Option<&'a dyn Reporter>,
    /// Where to test, and the files to check out, which must hold the corpus. The default is the
    /// corpus's own files, with no isolation.
    pub checkout: Option<(Sandbox, Template)>,
    /// Makes tasks that are graded by the tests, with the set-up and the tests that each fault fails.
    pub repair: bool,
}

impl<'a> Planting<'a> {
    /// Ten faults, with eight tries in each file. `test` is a program and its arguments.
    pub fn new(corpus: &'a Corpus, test: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            corpus,
            test: test.into_iter().map(Into::into).collect(),
            setup: Vec::new(),
            count: 10,
            tries: 8,
            seed: 0,
            timeout: None,
            targets: Globs::default(),
            planter: None,
            reporter: None,
            checkout: None,
            repair: false,
        }
    }

    /// Plants, and tells `progress` of each fault's path and fate.
    pub fn run(&self, mut progress: impl FnMut(&str, FaultResult)) -> Result<Planted> {
        let layouts = self.corpus.layouts();
        let is_target = |file: &&File| {
            layouts[file.repo()].kind(file.repo_path()) == FileKind::Source
                && (self.targets.is_empty() || self.targets.matches(file.path(), file.repo_path()))
        };
        let mut files: Vec<&File> = self.corpus.files().iter().filter(is_target).collect();
        files.sort_by_cached_key(|file| draw(self.seed, file.path()));
        let mut planted = Planted { files: files.len(), ..Planted::default() };
        if files.is_empty() {
            return Ok(planted);
        }
        let scratch = self.scratch()?;
        let sanitiser = Sanitiser::new(self.corpus, scratch.passing_output())?;
        let mut trial = Trial { planting: self, scratch, sanitiser, symptoms: HashSet::new() };
        for file in files {
            if planted.tasks.len() >= self.count {
                break;
            }
            let tally = |fate| {
                *planted.fates.entry(fate).or_default() += 1;
                progress(file.path(), fate);
            };
            match trial.plant_in(file, tally) {
                Ok(task) => planted.tasks.extend(task),
                Err(error) if planted.tasks.is_empty() => return Err(error),
                Err(error) => {
                    planted.stopped = Some(error);
                    break;
                }
            }
        }
        Ok(planted)
    }

    fn scratch(&self) -> Result<MutantTester> {
        let (sandbox, files) = match self.checkout.clone() {
            Some(given) => given,
            None => (Sandbox::new(Isolation::None)?, Template::corpus(self.corpus)?),
        };
        let setup = Vec::from_iter(Some(self.setup.clone()).filter(|words| !words.is_empty()));
        let tests = Task { test: Some(self.test.clone()), setup: Some(setup), ..Task::default() };
        MutantTester::prepare(Tester::new(sandbox), files, tests, self.timeout)
    }

    fn task(&self, file: &File, mutation: Mutation, ticket: &str) -> Task {
        let repo = &self.corpus.repos()[file.repo()];
        let gold_files = vec![file.path().to_owned()];
        // The id shows in logs and prompts' file names, so it must not hint at the file.
        let key = draw(0, &format!("{} {} {}", mutation.path, mutation.offset, mutation.after));
        let id = format!("{}-planted-{:010x}", repo.name().replace('/', "__"), key >> 24);
        let mut task = Task::new(id, redact(ticket.trim(), &gold_files));
        if self.corpus.repos().len() == 1 {
            task.repo = Some(repo.name().to_owned());
            task.rev = repo.commit().filter(|_| repo.root().is_none()).map(Into::into);
        }
        task.gold_files = gold_files;
        task.origin = Some("planted".into());
        task.mutation = Some(mutation);
        task
    }
}

/// A planting under way.
struct Trial<'a> {
    planting: &'a Planting<'a>,
    scratch: MutantTester,
    sanitiser: Sanitiser,
    symptoms: HashSet<Symptom>,
}

/// A fault that the tests caught.
struct Caught {
    symptom: Symptom,
    mutant: String,
    /// The tests with the fault, and then without it.
    runs: [TestRun; 2],
}

impl Trial<'_> {
    fn plant_in(
        &mut self,
        file: &File,
        mut tally: impl FnMut(FaultResult),
    ) -> Result<Option<Task>> {
        let Planting { corpus, planter, reporter, tries, seed, .. } = self.planting;
        let text = corpus.read(file)?;
        // Writing a decoded file back would change more of it than the fault.
        if blake3::hash(text.as_bytes()) != file.id() {
            return Ok(None);
        }
        let target = TargetFile { path: file.path(), text: &text, wanted: *tries, seed: *seed };
        let proposals = planter.unwrap_or(&SyntaxPlanter).propose(&target).map_err(Error::Agent)?;
        for mutation in proposals.into_iter().take(*tries) {
            let Caught { symptom, mutant, runs } = match self.test(&mutation, file.path(), &text)? {
                Ok(caught) => caught,
                Err(fate) => {
                    tally(fate);
                    continue;
                }
            };
            let ticket = reporter.unwrap_or(&Verbatim).report(&symptom).map_err(Error::Agent)?;
            if ticket.trim().is_empty() {
                tally(FaultResult::NoSymptom);
                continue;
            }
            tally(FaultResult::Kept);
            let mut task = self.planting.task(file, mutation, &ticket);
            if self.planting.repair {
                task = self.scratch.repair(task, file.path(), &mutant, &runs)?;
            }
            return Ok(Some(task));
        }
        Ok(None)
    }

    fn test(
        &mut self,
        mutation: &Mutation,
        path: &str,
        text: &str,
    ) -> Result<Result<Caught, FaultResult>> {
        let mutant = mutation.apply(text).filter(|mutant| {
            mutation.path == path
                && mutant != text
                && (!has_syntax_error(path, mutant) || has_syntax_error(path, text))
        });
        let Some(mutant) = mutant else { return Ok(Err(FaultResult::Invalid)) };
        let failing = match self.scratch.test_with(path, &mutant, text)? {
            Ok(run) => run,
            Err(fate) => return Ok(Err(fate)),
        };
        let Some(symptom) = self.sanitiser.symptom(&failing.output, &mutant) else {
            return Ok(Err(FaultResult::NoSymptom));
        };
        if !self.symptoms.insert(symptom.clone()) {
            return Ok(Err(FaultResult::SameSymptom));
        }
        // Only if the tests pass again without the fault was it the fault that failed them.
        let runs = [failing, self.scratch.confirm_passing()?];
        Ok(Ok(Caught { symptom, mutant, runs }))
    }
}

/// A seeded number for `key` that is the same on every platform and in every version.
fn draw(seed: u64, key: &str) -> u64 {
    let hash = blake3::Hasher::new().update(&seed.to_le_bytes()).update(key.as_bytes()).finalize();
    hash.as_bytes()[..8].iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
