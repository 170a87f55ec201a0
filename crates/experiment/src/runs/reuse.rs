//! Takes a control's runs from another folder, in place of paying for them again.
//!
//! A control's job that another folder has run waits until the other arms have run its task today.
//! If they answered, and were served the model that the lender was, the lender's attempts are copied
//! into the log. Otherwise the job is run. So the choice never depends on the result that is lent, and
//! a model that has changed or a machine that has broken since cannot count against one arm alone.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use ctxlab_runner::{Job, Run, RunLog};
use ctxlab_stats::{Measure, RuleKind};
use ctxlab_tasks::Task;
use ctxlab_words::Setting;
use serde_json::json;

use super::lenders::{self, Others};
use super::{Connected, RunOptions};
use crate::checkouts::Site;
use crate::error::Result;
use crate::observer::{Warning, Watch};
use crate::open::OpenStudy;
use crate::spec::ArmSpec;

/// A task, an arm and a replicate.
type CellId = (String, String, u32);

/// Decides which of a study's jobs are run, and which are taken from other folders.
pub(crate) struct Reuse<'a, 'w> {
    pub(super) study: &'a OpenStudy,
    pub(super) models: &'a Connected,
    pub(super) watch: &'a Watch<'w>,
    /// The arms whose runs are lent and borrowed.
    controls: Vec<&'a ArmSpec>,
    others: Others,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// For each cell of the log, the models that served it; `None` if it did not answer.
    held: HashMap<CellId, Option<BTreeSet<String>>>,
    /// By the spec's name for a model: what served its latest answer in this folder.
    latest: HashMap<String, BTreeSet<String>>,
    /// By task and arm.
    conditions: HashMap<(String, String), String>,
    waiting: Vec<Offer>,
    accepted: Vec<Offer>,
    declined: HashSet<CellId>,
    /// The lenders whose model is no longer served.
    outdated: HashSet<usize>,
    said: HashSet<String>,
}

impl State {
    /// How the partners of `offer` ended, if all have.
    fn partners(&self, offer: &Offer) -> Option<Vec<&Option<BTreeSet<String>>>> {
        let (task, _, replicate) = offer.job.labels();
        let ended = |arm: &String| self.held.get(&(task.to_owned(), arm.clone(), replicate));
        offer.partners.iter().map(ended).collect()
    }
}

/// A job, and where another folder has its attempts.
struct Offer {
    job: Job,
    lender: usize,
    lines: Vec<usize>,
    /// The arms that are run today on its task.
    partners: Vec<String>,
}

fn cell_of(job: &Job) -> CellId {
    let (task, arm, replicate) = job.labels();
    (task.to_owned(), arm.to_owned(), replicate)
}

impl<'a, 'w> Reuse<'a, 'w> {
    pub(crate) fn open(
        study: &'a OpenStudy,
        models: &'a Connected,
        options: &RunOptions,
        watch: &'a Watch<'w>,
    ) -> Result<Self> {
        let (spec, rule) = (&study.spec, &study.spec.rule);
        // Only a control is reused. A candidate's runs are remembered because they did well.
        let is_control = |arm: &&ArmSpec| {
            rule.defaults.contains(&arm.name)
                && !rule.candidates.contains(&arm.name)
                && rule.kind != RuleKind::Oracle
                && !arm.sections
                && arm.rerank.is_none()
                && !models.of(&arm.name).capabilities().uses_job_tools
        };
        let (controls, others, state) = Default::default();
        let mut reuse = Self { study, models, watch, controls, others, state };
        let Some(index) = &options.index else { return Ok(reuse) };
        reuse.controls = spec.arms.iter().filter(is_control).collect();
        if reuse.controls.is_empty() {
            return Ok(reuse);
        }
        lenders::register(index, &study.folder);
        if !options.fresh && rule.measure != Some(Measure::Seconds) {
            reuse.others = Others::read(index, &study.plan, &study.folder);
        }
        if !reuse.others.lenders.is_empty() {
            for attempt in RunLog::scan(study.folder.runs())?.attempts()? {
                Some(attempt?).filter(|it| it.stands).inspect(|it| reuse.observe(&it.run));
            }
        }
        Ok(reuse)
    }

    /// The jobs to run, of those that `make` gives for `tasks`. A job that has waited in vain comes
    /// before the next task's.
    pub(super) fn feed<'t>(
        &'t self,
        tasks: &'t [&'t Task],
        make: impl Fn(&Task) -> Result<Vec<Job>> + 't,
    ) -> impl Iterator<Item = Result<Job>> + 't {
        let mut tasks = tasks.iter();
        let next = move || {
            let mut jobs: Vec<_> = self.decide().into_iter().map(Ok).collect();
            match tasks.next().map(|task| self.admit(task, make(task)?)) {
                Some(Ok(more)) => jobs.extend(more.into_iter().map(Ok)),
                Some(Err(error)) => jobs.push(Err(error)),
                None if jobs.is_empty() => return None,
                None => {}
            }
            Some(jobs)
        };
        std::iter::from_fn(next).flatten()
    }

    /// How many jobs have been saved since the last [`settle`](Self::settle).
    pub(super) fn spared(&self) -> usize {
        let state = self.state.borrow();
        state.accepted.len()
            + state.waiting.iter().filter_map(|offer| state.partners(offer)).count()
    }

    /// Takes note of a line of the log.
    pub(super) fn observe(&self, run: &Run) {
        if self.others.lenders.is_empty() {
            return;
        }
        let served: Option<BTreeSet<_>> =
            run.is_answered().then(|| run.models.keys().cloned().collect());
        let mut state = self.state.borrow_mut();
        if let Some(served) = served.as_ref().filter(|_| run.reused_from.is_none()) {
            state.latest.insert(self.model_name(&run.arm).to_owned(), served.clone());
        }
        state.held.insert((run.task.clone(), run.arm.clone(), run.replicate), served);
    }

    /// Copies the runs that were accepted into `log`, and says whether that leaves jobs to be run.
    pub(super) fn settle(&self, log: &mut RunLog) -> Result<bool> {
        let mut has_more = !self.decide().is_empty();
        self.state.borrow_mut().waiting.clear();
        let accepted = std::mem::take(&mut self.state.borrow_mut().accepted);
        for (at, lender) in self.others.lenders.iter().enumerate() {
            let own = || accepted.iter().filter(|offer| offer.lender == at);
            let keys: HashSet<_> =
                own().map(|offer| offer.job.key(self.models.of(offer.job.arm()))).collect();
            if keys.is_empty() {
                continue;
            }
            let lines: Vec<_> = own().flat_map(|offer| offer.lines.iter().copied()).collect();
            let name = lender.folder.path().file_name().unwrap_or_default().to_string_lossy();
            let mut results = HashSet::new();
            // The folder may have been deleted or replaced since it was read.
            let runs =
                RunLog::read_at(&lender.folder.runs(), lines).into_iter().flatten().flatten();
            for (_, mut run) in runs.filter(|(_, run)| keys.contains(&run.key)) {
                run.reused_from = Some(name.to_string());
                log.append(&run)?;
                self.observe(&run);
                results.remove(&run.key);
                results.extend(run.is_result().then_some(run.key));
            }
            has_more |= results.len() < keys.len();
        }
        self.state.borrow_mut().declined.extend(accepted.iter().map(|offer| cell_of(&offer.job)));
        Ok(has_more)
    }

    /// Marks the controls among one task's `jobs`, and holds back those that another folder has run.
    fn admit(&self, task: &Task, jobs: Vec<Job>) -> Result<Vec<Job>> {
        let key = |job: &Job| job.key(self.models.of(job.arm()));
        let is_repeated = |job: &Job| {
            self.study.spec.rule.candidates.iter().any(|arm| arm == job.arm())
                && self.others.made.contains(&key(job))
        };
        let is_repetition = !self.others.lenders.is_empty() && jobs.iter().any(is_repeated);
        let (mut due, mut offers) = (Vec::new(), Vec::new());
        for job in jobs {
            let Some(arm) = self.controls.iter().find(|arm| arm.name == job.arm()) else {
                due.push(job);
                continue;
            };
            let conditions = self.conditions(task, arm)?;
            let job = job.conditions(&conditions);
            match self.find(&job, &(key(&job), conditions)) {
                Some((lender, lines)) if !is_repetition => {
                    let (arm, dir) =
                        (&arm.name, self.others.lenders[lender].folder.path().display());
                    let problem = format!(
                        "`{arm}` reuses its runs in `{dir}`, if the same model is still served"
                    );
                    self.say(
                        &Warning::new(problem)
                            .hint("to pay for new ones, ask for fresh runs")
                            .about(Setting::Fresh),
                    );
                    offers.push(Offer { job, lender, lines, partners: Vec::new() });
                }
                Some(_) => {
                    self.say(&Warning::new(
                        "another folder has tested this very candidate, so its control is run again too, to make the two results independent",
                    ));
                    due.push(job);
                }
                None => due.push(job),
            }
        }
        for offer in &mut offers {
            let round = due.iter().filter(|job| job.labels().2 == offer.job.labels().2);
            offer.partners = round.map(|job| job.arm().to_owned()).collect();
        }
        self.state.borrow_mut().waiting.extend(offers);
        Ok(due)
    }

    /// The newest lender that has run `job`, and its lines there.
    fn find(&self, job: &Job, wanted: &(String, String)) -> Option<(usize, Vec<usize>)> {
        let (state, cell) = (self.state.borrow(), cell_of(job));
        if state.held.contains_key(&cell) || state.declined.contains(&cell) {
            return None;
        }
        let mut lenders = self.others.lenders.iter().enumerate();
        lenders.find_map(|(at, lender)| {
            Some((at, lender.lines.get(wanted).filter(|_| !state.outdated.contains(&at))?.clone()))
        })
    }

    /// Accepts or declines each offer whose partners have ended, and returns the jobs of the declined.
    fn decide(&self) -> Vec<Job> {
        let (waiting, mut due) = (std::mem::take(&mut self.state.borrow_mut().waiting), Vec::new());
        for offer in waiting {
            let is_accepted = self.accepts(&offer);
            let mut state = self.state.borrow_mut();
            match is_accepted {
                None => state.waiting.push(offer),
                Some(true) => state.accepted.push(offer),
                Some(false) => {
                    state.declined.insert(cell_of(&offer.job));
                    due.push(offer.job);
                }
            }
        }
        due
    }

    /// `None` until all the partners of `offer` have ended.
    fn accepts(&self, offer: &Offer) -> Option<bool> {
        let lender = &self.others.lenders[offer.lender];
        let (state, model) = (self.state.borrow(), self.model_name(offer.job.arm()));
        let partners = state.partners(offer)?;
        if state.outdated.contains(&offer.lender) || partners.iter().any(|it| it.is_none()) {
            return Some(false);
        }
        let alike =
            offer.partners.iter().zip(partners).filter(|(arm, _)| self.model_name(arm) == model);
        let mut today: Vec<_> = alike.filter_map(|(_, served)| served.as_ref()).collect();
        if today.is_empty() {
            // No other arm has this model, so one of the control's own runs must show what is served.
            today.extend(state.latest.get(model));
        }
        let Some(other) = today.iter().find(|served| !lender.served.is_subset(served)) else {
            return Some(!today.is_empty());
        };
        if other.is_empty() {
            return Some(false);
        }
        let [then, now] =
            [&lender.served, *other].map(|all| Vec::from_iter(all.clone()).join(", "));
        drop(state);
        self.state.borrow_mut().outdated.insert(offer.lender);
        self.say(&Warning::new(format!(
            "no more runs are reused from `{}`, since they were served {then} and today's {now}",
            lender.folder.path().display()
        )));
        Some(false)
    }

    /// A hash of what a run's key leaves out, and two folders may differ in: the release, the
    /// time-out, the files that are no text, and the task's environment.
    fn conditions(&self, task: &Task, arm: &ArmSpec) -> Result<String> {
        let (study, id) = (self.study, (task.id.clone(), arm.name.clone()));
        if let Some(known) = self.state.borrow().conditions.get(&id) {
            return Ok(known.clone());
        }
        let (model, mut files) = (&study.models[&arm.name], None);
        if model.capabilities().runs_program {
            let code = study.corpora.for_task(task)?;
            let site = Site::of(task, &code, &study.corpora);
            let checkout = study.checkouts.of_arm(&site, &arm.changes(study, &code.visible)?)?;
            files = Some(checkout.fingerprint());
        }
        let environment = (&task.rev, &task.test, &task.test_dir, &task.setup, &task.setup_rev);
        let all = json!([env!("CARGO_PKG_VERSION"), model.timeout(), files, environment]);
        let hash = blake3::hash(all.to_string().as_bytes()).to_hex()[..32].to_owned();
        Ok(self.state.borrow_mut().conditions.entry(id).or_insert(hash).clone())
    }

    fn model_name(&self, arm: &str) -> &'a str {
        &self.study.plan.model(arm).name
    }

    /// Gives each warning once.
    fn say(&self, warning: &Warning) {
        if self.state.borrow_mut().said.insert(warning.problem.clone()) {
            self.watch.warn(warning);
        }
    }
}
