//! An experiment that is ready to be checked, forecast or run.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use ctxlab_runner::{Backend, RunLog, Shard};
use ctxlab_tasks::Task;

use crate::amend::{self, Consent};
use crate::check::{self, Check};
use crate::checks::Draft;
use crate::conclude::conclude;
use crate::error::Result;
use crate::folder::DEFAULT_ROOT;
use crate::forecast::{self, Forecast};
use crate::grades::{self, Panel};
use crate::ledger::Ledger;
use crate::limits::Limits;
use crate::observer::{Observer, Watch};
use crate::open::OpenStudy;
use crate::packets::{self, Packets};
use crate::plan::Local;
use crate::runs::{self, Backends, Connected, Ending, RunOptions};
use crate::spec::Spec;
use crate::verdict::{self, Verdict};
use crate::{receipts, rerank, resume, same_notes, tasks};

/// A [`Spec`], and the folder that its results go to.
#[derive(Clone)]
#[must_use = "nothing happens until `check`, `forecast` or `run`"]
pub struct Study {
    spec: Spec,
    out: Option<PathBuf>,
    shard: Option<Shard>,
    backends: Backends,
    is_extension: bool,
}

impl Study {
    /// The whole of `spec`, in a folder under [`DEFAULT_ROOT`](crate::DEFAULT_ROOT) that is named
    /// after the spec, the commit and the model.
    pub fn new(spec: Spec) -> Self {
        Self { spec, out: None, shard: None, backends: Backends::new(), is_extension: false }
    }

    /// Chooses the folder. Running into it again resumes, at the commits that it began with.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }

    /// Runs only this part of the tasks. [`merge`](crate::merge) joins the parts.
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard: Some(shard), ..self }
    }

    /// Takes up to this many tasks, in a folder whose verdict was undecided. The runs so far are
    /// kept, and the rule becomes stricter, so that the second look adds no false pass.
    pub fn extend(self, tasks: usize) -> Self {
        Self { spec: self.spec.with_limit(tasks), is_extension: true, ..self }
    }

    /// Supplies the back end that the spec names as `custom:NAME`.
    pub fn backend(mut self, name: impl Into<String>, backend: impl Backend + 'static) -> Self {
        self.backends.insert(name.into(), Arc::new(backend));
        self
    }

    /// Whether every arm takes its notes from a revision, and all get the same files. There is
    /// then nothing to compare. This is quick, and needs no model.
    pub fn has_nothing_to_compare(&self) -> Result<bool> {
        same_notes::have_same_notes(&self.spec)
    }

    /// Sentences on what differs between the arms' revisions, or is in their settings, and cannot be tested.
    pub fn untested(&self) -> Result<Vec<String>> {
        same_notes::untested(&self.spec)
    }

    /// Checks everything that could stop the experiment, and writes nothing in its folder. A
    /// server or a coding agent is sent one tiny request.
    pub fn check(&self, observer: &mut dyn Observer) -> Vec<Check> {
        let watch = Watch::new(observer, Arc::default());
        check::all(&self.spec, || self.open(None, &watch), &self.backends, &watch)
    }

    /// Asks the model, in one request, to draft checks from the notes.
    pub fn draft_checks(&self) -> Result<Draft> {
        Draft::ask(&self.spec, &self.backends)
    }

    /// Builds the packets, and estimates cost and power. It writes nothing in the folder.
    pub fn forecast(&self, observer: &mut dyn Observer) -> Result<Forecast> {
        let watch = Watch::new(observer, Arc::default());
        let study = self.open(None, &watch)?;
        forecast::of(&study, &build_packets(&study, &watch)?)
    }

    /// Runs whatever the folder does not hold yet, and reaches the verdict.
    pub fn run(&self, options: &RunOptions, observer: &mut dyn Observer) -> Result<Verdict> {
        let watch = Watch::new(observer, Arc::clone(&options.stop));
        // Mining can take minutes, so a model that cannot be reached is found out before it.
        let (spec, local) = Local::resolve(&self.spec)?;
        let mut models = Connected::to(&spec, &local.base, &self.backends)?;
        models.check_prices(&spec, options.max_cost.is_some())?;
        let study = watch.explain(
            self.out.as_deref().unwrap_or(DEFAULT_ROOT.as_ref()),
            self.open(options.amend.as_deref(), &watch),
        )?;
        if study.models != spec.models()? {
            // The folder's format gives a setting another meaning.
            models = Connected::to_models(&study.spec, &study.models, &local.base, &self.backends)?;
        }
        let folder = study.folder.clone();
        watch.explain(folder.path(), conduct(study, &models, options, self.is_extension, &watch))
    }

    fn open(&self, reason: Option<&str>, watch: &Watch) -> Result<OpenStudy> {
        let consent = Consent { reason, is_extension: self.is_extension };
        let study = resume::open(&self.spec, self.out.as_deref(), self.shard, consent, watch)?;
        if self.is_extension {
            tasks::shortfall(&study.plan).inspect(|warning| watch.warn(warning));
        }
        Ok(study)
    }
}

impl fmt::Debug for Study {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Study")
            .field("spec", &self.spec)
            .field("out", &self.out)
            .finish_non_exhaustive()
    }
}

fn build_packets(study: &OpenStudy, watch: &Watch) -> Result<Packets> {
    crate::claims::commands::check(&study.plan)?.inspect(|warning| watch.warn(warning));
    let packets = packets::build(study, watch)?;
    packets::warnings(study, &packets)?.iter().for_each(|warning| watch.warn(warning));
    Ok(packets)
}

fn conduct(
    mut study: OpenStudy,
    models: &Connected,
    options: &RunOptions,
    is_extension: bool,
    watch: &Watch,
) -> Result<Verdict> {
    // Whatever can refuse the study does so before anything is written or paid for.
    let panel = Panel::connect(&study.spec.judges, study.base())?;
    let limits = Limits { tokens: options.max_tokens, cost: options.max_cost };
    panel.check_prices(limits)?;
    let mut packets = build_packets(&study, watch)?;
    let unreranked = rerank::restore(&study, &mut packets, models);
    runs::check_fit(&study, &packets, models)?;

    study.folder.create()?;
    // The log holds the folder's lock, so it is opened before anything else is written.
    let mut log = RunLog::open(study.folder.runs())?;
    let consent = Consent { reason: options.amend.as_deref(), is_extension };
    amend::register(&mut study.plan, &study.folder, consent)?;
    receipts::set_aside_unsealed_grades(&study.folder)?.inspect(|warning| watch.warn(warning));
    runs::withdraw_stale(&study, &packets, models, &mut log)?;
    runs::withdraw_undelivered(&study, &mut log)?;
    packets.save(&study.plan, &study.folder)?;
    tasks::record_use(&study.plan)?;

    let mut order = study.plan.run_order();
    order.retain(|_| !study.plan.is_too_stale());
    let is_held =
        |task: &Task, arm: &str| (1..=study.spec.replicates).all(|n| log.holds(&task.id, arm, n));
    let mut unpaid = order.clone();
    unpaid.retain(|task| !study.spec.arm_names().into_iter().all(|arm| is_held(task, arm)));
    grades::check(&study, &unpaid, watch)?.iter().for_each(|warning| watch.warn(warning));

    let judged = panel.spent(&study.folder)?;
    if !unreranked.is_empty() {
        let left = limits.less(judged).less(runs::spent(&log, models));
        let asked = rerank::ask(&study, &mut packets, unreranked, left, watch);
        runs::withdraw_stale(&study, &packets, models, &mut log)?;
        asked?;
    }
    let left = limits.less(judged).less(packets.reranking_bill());

    let reuse = runs::Reuse::open(&study, models, options, watch)?;
    let mut looks = verdict::early_looks(&study.plan).into_iter();
    let mut ledger = loop {
        let due = &order[..looks.next().unwrap_or(usize::MAX).min(order.len())];
        let ending = runs::execute(&reuse, due, &packets, &mut log, left)?;
        let mut ledger = Ledger::read(&study.plan, &study.folder)?;
        grades::grade(&study, &mut ledger, watch)?;
        if ending == Ending::Stopped
            || due.len() == order.len()
            || verdict::is_settled(&ledger, options.looks_for_harm)?
        {
            break ledger;
        }
    };
    let judged = panel.judge(&mut ledger, left.less(runs::spent(&log, models)), watch);
    // What a judge gave before it failed is in the log, and the receipts must cover it.
    judged.and(conclude(ledger, Some(&study.spec)))
}
