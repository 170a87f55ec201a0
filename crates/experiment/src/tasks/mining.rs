//! Tasks from the repositories' histories.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ctxlab_corpus::{Git, Repo};
use ctxlab_tasks::{Issues, Miner, RepairMiner, Step, Task};

use super::{Gatherer, reach};
use crate::checkouts::test_isolation;
use crate::error::{Error, Result, ensure};
use crate::native::Context;
use crate::observer::{Progress, Stage, Warning};
use crate::plan::{Mined, Sourcing};
use crate::spec::{Repair, Strings};

/// If a history has fewer fixes than this, other small changes are mined too.
const FEW: usize = 12;

/// What each repository gave, or the miner's own error, after which other tasks may still be found.
type Found = Result<Vec<ctxlab_tasks::Mined>, Box<ctxlab_tasks::Error>>;

impl Gatherer<'_, '_> {
    pub(super) fn mine(&self, sourcing: &mut Sourcing, context: &Context<'_>) -> Result<Vec<Task>> {
        let repairs = match self.spec.repair {
            Repair::Fixed(repairs) => repairs,
            Repair::Auto(_) => self.models.values().all(|model| model.capabilities().loads_notes),
        };
        let mut all = self.mine_suitable(repairs, sourcing, context)?;
        if let (Err(error), Repair::Auto(_), true) = (&all, self.spec.repair, repairs)
            && let ctxlab_tasks::Error::CannotRunTests { .. }
            | ctxlab_tasks::Error::TooLittleHistory { .. } = **error
        {
            let problem = error.problem();
            let why = problem
                .lines()
                .next()
                .and_then(|line| line.split_once(": "))
                .map_or(&*problem, |(_, why)| why);
            sourcing.fallback = Some(format!(
                "The tasks ask for the files to change, and not for the fix, because no repair tasks \
                 could be made ({}). Mining repair tasks on their own shows what stops them.",
                why.trim_end_matches(['.', ':'])
            ));
            all = self.mine_suitable(false, sourcing, context)?;
        }
        let mut tasks = Vec::new();
        for (repo, found) in self.corpora.repos().zip(all.map_err(|error| *error)?) {
            tasks.extend(found.tasks.into_iter().map(|mut task| {
                task.class =
                    Some(if task.test.is_some() { "repair" } else { "localisation" }.into());
                let size = if task.gold_files.len() == 1 { "one file" } else { "several files" };
                task.tier.get_or_insert_with(|| size.into());
                task
            }));
            let (head, filters, funnel) = (found.head, found.filters, found.funnel);
            sourcing.mined.push(Mined { repo: repo.name().to_owned(), head, filters, funnel });
        }
        Ok(tasks)
    }

    /// Passes over the changes that the notes do not fit or give away, so that others take their place.
    /// If too few are left it mines any, and the verdict says why they settle nothing.
    fn mine_suitable(
        &self,
        repairs: bool,
        sourcing: &mut Sourcing,
        context: &Context<'_>,
    ) -> Result<Found> {
        let (mut unfit, mut in_reach) = (BTreeSet::new(), BTreeMap::new());
        let found = self.mine_all(repairs, |task| {
            if !self.stale(task)?.is_empty() {
                unfit.insert(task.id.clone());
            } else if repairs && let Some(place) = reach::search(task, context, self.corpora)? {
                in_reach.insert(task.id.clone(), place);
            } else {
                return Ok(true);
            }
            Ok(false)
        })?;
        if found.is_err() && unfit.len() + in_reach.len() > 0 && !self.watch.is_stopped() {
            return self.mine_all(repairs, |_| Ok(true));
        }
        (sourcing.unfit, sourcing.in_reach) = (unfit.len(), in_reach);
        Ok(found)
    }

    /// Mines every repository.
    fn mine_all(
        &self,
        repairs: bool,
        mut fits: impl FnMut(&Task) -> Result<bool>,
    ) -> Result<Found> {
        let issues = Issues::load(self.spec.issues.iter().map(|file| self.base.join(file)))?;
        let mut all = Vec::new();
        for repo in self.corpora.repos() {
            let (miner, mut failure) = (self.miner(repo)?.issues(issues.clone()), None);
            let is_usable = |task: &Task| {
                let flaws = || {
                    Ok::<_, Error>(ctxlab_tasks::check_in_corpus(
                        task,
                        &self.corpora.for_task(task)?.indexed,
                    )?)
                };
                failure.is_none()
                    && self.spec.selects(task)
                    && fits(task).map_err(|error| failure = Some(error)) == Ok(true)
                    && flaws()
                        .map_err(|error| failure = Some(error))
                        .is_ok_and(|flaws| flaws.is_empty())
            };
            let found = if repairs {
                let candidates = Cell::new(0);
                let at = |kept, wanted| Progress {
                    candidates: candidates.get(),
                    ..Progress::of(Stage::Mining, kept, wanted)
                };
                let show = |found: &ctxlab_tasks::Progress| {
                    tracing::debug!("{found}");
                    match &found.step {
                        Step::Found { candidates: count } => candidates.set(*count),
                        Step::Blocked { problem, hint } => {
                            self.watch.warn(&Warning::new(problem).hint(*hint));
                        }
                        _ => {}
                    }
                    self.watch.progress(Progress {
                        is_installing: matches!(found.step, Step::Installing { .. }),
                        left: found.left,
                        ..at(found.kept, found.wanted)
                    });
                };
                let stored =
                    self.stored.iter().filter(|it| it.repo.as_deref() == Some(repo.name()));
                self.repair_miner(miner)?
                    .keeping(stored.cloned())
                    .mine_where(is_usable, show)
                    .inspect(|found| {
                        // The history may have run out before the limit, which also ends the stage.
                        let kept = found.tasks.len();
                        if kept < self.spec.mining_limit() {
                            self.watch.progress(at(kept, kept));
                        }
                    })
            } else {
                miner.mine_where(is_usable)
            };
            match failure.map_or(Ok(found), Err)? {
                Ok(found) => all.push(found),
                Err(error) => return Ok(Err(error.into())),
            }
        }
        Ok(Ok(all))
    }

    fn miner(&self, repo: &Repo) -> Result<Miner> {
        ensure!(
            repo.version().is_none(),
            format!("the crate `{}` has no history to mine", repo.name()),
            "give tasks with `file` under [tasks]"
        );
        let mut filters = self.spec.filters.clone();
        filters.widen_below.get_or_insert(FEW);
        Ok(Miner::new(repo.git().map(Git::dir).or(repo.root()).unwrap_or(self.base))
            .name(repo.name())
            .rev(repo.commit().unwrap_or("HEAD"))
            .filters(filters)
            .limit(self.spec.mining_limit())
            // An interval needs at least two tasks.
            .at_least(if self.corpora.repos().count() == 1 { 2 } else { 1 }))
    }

    fn repair_miner(&self, miner: Miner) -> Result<RepairMiner> {
        let argv = |command: &Strings| {
            let hint = "write it as a list of words, such as [\"make\", \"test\"]";
            command.argv().ok_or_else(|| {
                Error::new("[tasks]: a command is empty, or leaves a quote open", hint)
            })
        };
        let (sandbox, _) = self.checkouts.sandbox(&test_isolation(self.models.values(), true))?;
        let mut miner = RepairMiner::new(miner, sandbox).stop(Arc::clone(&self.watch.stop));
        if let Some(command) = &self.spec.test {
            miner = miner.test(argv(command)?);
        }
        self.spec.setup.iter().try_fold(miner, |miner, command| Ok(miner.setup(argv(command)?)))
    }
}
