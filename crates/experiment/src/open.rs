//! A spec with its repositories opened, its tasks found and its plan hashed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ctxlab_corpus::Source;
use ctxlab_runner::{Pricing, Shard};
use ctxlab_sandbox::Isolation;
use ctxlab_stats::{Finding, Guard, Measure};

use crate::checkouts::{Checkouts, test_isolation};
use crate::corpora::{Corpora, Pin, kept_notes};
use crate::error::{Error, Result, bail};
use crate::folder::{DEFAULT_ROOT, Folder, Format};
use crate::inputs;
use crate::native::{Context, Memo};
use crate::observer::Watch;
use crate::plan::{Hashes, Local, Plan, Registered};
use crate::spec::{Models, RepoSpec, Spec, is_native};
use crate::tasks::{self, Gatherer};
use crate::verdict::Verdict;

pub(crate) struct OpenStudy {
    /// The spec as the user gave it, with the endpoints and time-outs that the plan leaves out.
    pub(crate) spec: Spec,
    /// Each arm's model, also with its endpoints and time-outs.
    pub(crate) models: Models,
    pub(crate) corpora: Corpora,
    pub(crate) checkouts: Arc<Checkouts>,
    notes: Memo,
    /// Kept for the whole study, so that each MCP server starts only once for both checking old
    /// runs and making new ones.
    pub(crate) servers: Mutex<ctxlab_models::McpServers>,
    pub(crate) plan: Plan,
    pub(crate) folder: Folder,
    /// The plan under which the folder already has runs.
    pub(crate) earlier: Option<Plan>,
}

impl OpenStudy {
    /// Reads, fetches and hashes; writes nothing and calls no model.
    pub(crate) fn open(
        spec: &Spec,
        out: Option<&Path>,
        shard: Option<Shard>,
        watch: &Watch,
    ) -> Result<Self> {
        let (mut spec, local) = resolve(spec)?;
        let models = spec.models()?;
        let corpora = open_corpora(&spec, &local, out)?;
        let repos = corpora.pins();
        let folder =
            out.map_or_else(|| default_folder(&spec, &local, &repos, shard), Path::to_owned);
        let folder = Folder::at(folder);
        // A plan that cannot be read is reported when the new one is registered.
        let earlier = Plan::load(&folder).ok().filter(|_| folder.has_runs());
        let format = earlier.as_ref().map_or(Format::NEWEST, |plan| plan.version);
        let corpora = corpora.under(format);
        if format == Format::V1 && !spec.names_candidates {
            // A plan of format 1 was hashed with `none` among its candidates.
            spec.rule.candidates.clear();
            spec.rule = spec.rule.resolve_as(&spec.arm_names(), format.into())?;
        }

        let outputs = outputs(&spec, &local, Some(folder.path()));
        let checkouts =
            Arc::new(Checkouts::new(&spec, &corpora, outputs, Arc::clone(&watch.stop))?);
        // The inputs are hashed before the slow mining, so that a fault in them is reported at
        // once.
        let (mut inputs, scripts) = match format {
            Format::V1 => (Hashes::new(), Hashes::new()),
            Format::V2 => (
                inputs::of_arms(&spec, &models, &local.base, &corpora)?,
                inputs::of_agent(&spec.model, &local.base),
            ),
        };
        // A file that has appeared only since the first run is one that the agent itself writes.
        let was_there = |(path, _): &(String, String)| {
            earlier.as_ref().is_none_or(|plan| plan.registered.inputs.contains_key(path))
        };
        inputs.extend(models.values().flat_map(inputs::settings_of).filter(was_there));
        warn_of_unmatched_globs(&spec, &corpora, watch);
        let (tasks, sourcing) = match &earlier {
            Some(plan) if tasks::are_as_mined(plan, &spec, &corpora) => {
                (plan.tasks().to_vec(), plan.sourcing.clone())
            }
            _ => Gatherer {
                spec: &spec.tasks,
                models: &models,
                base: &local.base,
                corpora: &corpora,
                checkouts: &checkouts,
                watch,
            }
            .gather()?,
        };
        let unpinned = tasks.iter().any(|task| task.rev.is_none());
        let corpus = unpinned.then(|| corpora.whole()).transpose()?.map(|corpus| corpus.hash());
        let decides_by_cost = spec.rule.kind.weighs_saving()
            && spec.rule.measure.is_none_or(|measure| measure == Measure::Cost);
        let mut prices = if decides_by_cost { local.arm_prices.clone() } else { BTreeMap::new() };
        for arm in spec.arms.iter().filter(|_| decides_by_cost) {
            let own = arm
                .rerank
                .iter()
                .map(ctxlab_runner::ModelSpec::pricing)
                .filter(|own| !own.is_empty());
            prices.extend(own.map(|own| (format!("the reranker of {}", arm.name), own)));
        }
        if let Some(earlier) = earlier.as_ref().filter(|_| spec.rule.extends.is_empty()) {
            spec.rule.extends =
                looks_before(earlier, &folder, tasks.len() * spec.replicates as usize);
        }
        let registered =
            Registered { spec: spec.registered(), repos, corpus, tasks, inputs, scripts, prices };
        let mut plan = Plan::new(format, registered, sourcing, local, shard)?;
        plan.sourcing.held_out_seen_by = tasks::earlier_looks(&plan)?;
        tracing::info!(plan = plan.hash, tasks = plan.tasks().len(), "planned");
        Ok(Self {
            spec,
            models,
            corpora,
            checkouts,
            notes: Memo::default(),
            servers: Mutex::default(),
            plan,
            folder,
            earlier,
        })
    }

    /// The study that `folder` holds, with its repositories as they were pinned then.
    pub(crate) fn reopen(folder: Folder, watch: &Watch) -> Result<Self> {
        let plan = Plan::load(&folder)?;
        let mut spec = plan.spec().clone();
        for (repo, pin) in spec.corpus.repos.iter_mut().zip(&plan.registered.repos) {
            repo.rev.clone_from(&pin.commit);
        }
        let corpora = open_corpora(&spec, &plan.local, Some(folder.path()))?.under(plan.version);
        let outputs = outputs(&spec, &plan.local, Some(folder.path()));
        let checkouts = Checkouts::new(&spec, &corpora, outputs, Arc::clone(&watch.stop))?.into();
        Ok(Self {
            spec,
            models: plan.models.clone(),
            checkouts,
            notes: Memo::default(),
            servers: Mutex::default(),
            corpora,
            plan,
            folder,
            earlier: None,
        })
    }

    /// Whether the plan differs from that of the folder's runs only by having more tasks.
    pub(crate) fn only_adds_tasks(&self) -> bool {
        self.earlier.as_ref().is_some_and(|earlier| {
            let (mut shorter, before) = (self.plan.clone(), earlier.spec());
            let Registered { spec, tasks, .. } = &mut shorter.registered;
            tasks.retain(|task| earlier.tasks().contains(task));
            spec.tasks.limit = before.tasks.limit;
            spec.rule.extends.clone_from(&before.rule.extends);
            earlier.changes_to(&shorter).is_empty()
        })
    }

    /// Whether the folder's verdict found an arm without its treatment, and the plan has changed
    /// only in the arms and the model's settings.
    pub(crate) fn only_mends_delivery(&self) -> bool {
        let is_undelivered = |finding: &Finding| {
            matches!(finding.name, Guard::NotDelivered | Guard::ControlContaminated)
        };
        self.earlier.as_ref().is_some_and(|earlier| {
            let mut unmended = self.plan.clone();
            let Registered { spec, inputs, .. } = &mut unmended.registered;
            spec.arms.clone_from(&earlier.spec().arms);
            let name = spec.model.name.clone();
            spec.model.clone_from(&earlier.spec().model);
            spec.model.name = name;
            inputs.clone_from(&earlier.registered.inputs);
            earlier.changes_to(&unmended).is_empty()
                && Verdict::load(&self.folder).is_ok_and(|verdict| {
                    verdict.plan_hash == earlier.hash
                        && verdict.guards.voiding().any(is_undelivered)
                })
        })
    }

    pub(crate) fn context(&self) -> Context<'_> {
        let Self { spec, models, checkouts, notes, .. } = self;
        Context { spec, models, checkouts, base: self.base(), memo: notes }
    }

    pub(crate) fn test_isolation(&self) -> Isolation {
        let has_hidden_tests = self
            .plan
            .tasks()
            .iter()
            .any(|task| !task.fail_to_pass.is_empty() && task.test.is_some());
        test_isolation(self.models.values(), has_hidden_tests)
    }

    /// The folder that the spec's paths are relative to.
    pub(crate) fn base(&self) -> &Path {
        &self.plan.local.base
    }
}

/// The task counts at which the folder has been judged. Adding runs because a verdict was not the
/// one hoped for is a further look, and the rule must allow for it.
fn looks_before(earlier: &Plan, folder: &Folder, runs_per_arm: usize) -> Vec<usize> {
    let mut looks = earlier.spec().rule.extends.clone();
    let has_grown = runs_per_arm > earlier.tasks().len() * earlier.spec().replicates as usize;
    if has_grown && folder.verdict().exists() {
        looks.push(earlier.tasks().len().max(looks.last().map_or(0, |last| last + 1)));
    }
    looks
}

/// The spec with its corpus and model settled, and where its paths lead.
pub(crate) fn resolve(given: &Spec) -> Result<(Spec, Local)> {
    let mut spec = given.clone();
    let here = RepoSpec { path: Some(".".into()), ..RepoSpec::default() };
    if let Some(repo) = &spec.repo {
        require_history(repo)?;
        spec.corpus.repos = vec![RepoSpec { rev: Some("HEAD".into()), ..here }];
    } else if spec.corpus.repos.is_empty() {
        spec.corpus.repos = vec![here];
    }
    if spec.model.is_baseline() {
        spec.model.name = "baseline".into();
    }

    let arm_prices = spec.models()?.into_iter().map(|(arm, model)| (arm, model.pricing()));
    let mut arm_prices: BTreeMap<_, _> = arm_prices.collect();
    if arm_prices.values().all(Pricing::is_empty) {
        arm_prices.clear();
    }
    let file = spec.file.as_deref().map(absolute).transpose()?;
    let folder = file.as_deref().and_then(Path::parent).unwrap_or(Path::new("."));
    let local = Local {
        base: absolute(
            &spec.base.as_ref().map_or_else(|| folder.to_owned(), |base| folder.join(base)),
        )?,
        spec: file,
        repo: spec.repo.as_deref().map(absolute).transpose()?,
        prices: spec.model.pricing().prices,
        arm_prices,
        timeout_s: Some(spec.model.timeout_s),
    };
    Ok((spec, local))
}

pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(Error::file("find", path))
}

/// Checks that `repo` has a commit. The corpus's own error would mention a revision, which a user
/// of `--repo` never gave.
fn require_history(repo: &Path) -> Result<()> {
    let shown = repo.display();
    match Source::git(repo, "HEAD").resolve() {
        Err(ctxlab_corpus::Error::NotARepository { .. }) => bail!(
            format!("`{shown}` is not a git repository, and tasks come from a history"),
            "give a clone, or write a spec with this folder in `corpus.repos` and your own \
             `tasks.file`"
        ),
        Err(ctxlab_corpus::Error::UnknownRevision { .. }) => bail!(
            format!("`{shown}` has no commits, so no history to take tasks from"),
            "give a clone with its history, or write a spec with your own `tasks.file`"
        ),
        other => Ok(other.map(drop)?),
    }
}

fn warn_of_unmatched_globs(spec: &Spec, corpora: &Corpora, watch: &Watch) {
    let withheld: std::collections::BTreeSet<_> =
        spec.arms.iter().flat_map(|arm| &arm.withhold).cloned().collect();
    let given = [
        ("include", &spec.corpus.include[..]),
        ("exclude", &spec.corpus.exclude),
        ("tasks' include", &spec.tasks.filters.include),
        ("tasks' exclude", &spec.tasks.filters.exclude),
        ("withhold", &Vec::from_iter(withheld)),
    ];
    for warning in
        ctxlab_corpus::Globs::unmatched(&corpora.repos().cloned().collect::<Vec<_>>(), &given)
    {
        watch.warn(&crate::Warning::new(warning));
    }
}

pub(crate) fn open_corpora(spec: &Spec, local: &Local, out: Option<&Path>) -> Result<Corpora> {
    Corpora::open(
        &spec.corpus,
        local.repo.as_ref().unwrap_or(&local.base),
        outputs(spec, local, out),
    )
}

/// The files and folders that hold the experiment's truth or its results.
fn outputs(spec: &Spec, local: &Local, out: Option<&Path>) -> Vec<PathBuf> {
    let tasks = spec.tasks.file.as_ref().map(|file| local.base.join(file));
    let own = [local.spec.clone(), tasks, out.map(Path::to_owned), Some(DEFAULT_ROOT.into())];
    own.into_iter().flatten().collect()
}

/// Whether every arm would get the same notes. This mines nothing, and so is quick.
pub(crate) fn have_same_notes(given: &Spec) -> Result<bool> {
    let (spec, local) = resolve(given)?;
    let (models, corpora) = (spec.models()?, open_corpora(&spec, &local, None)?);
    let checkouts = Checkouts::new(&spec, &corpora, Vec::new(), Arc::default())?;
    let (base, memo) = (&*local.base, &Memo::default());
    let context = Context { spec: &spec, models: &models, checkouts: &checkouts, base, memo };
    let mut all = BTreeSet::new();
    for arm in &spec.arms {
        let Some(name) = arm.notes_file().filter(|_| arm.rev.is_some()) else { return Ok(false) };
        let mut files = BTreeMap::new();
        if is_native(&models[&arm.name]) {
            let notes = context.notes(arm, (corpora.repos().count() == 1).then_some(0))?;
            files.extend(notes.files().clone().into_iter().chain(notes.pages().clone()));
        } else {
            let whole = corpora.whole_at(arm.rev.as_deref())?;
            for kept in kept_notes(&whole, name) {
                files.insert(kept.path.to_owned(), whole.read(kept.file)?.as_bytes().to_vec());
            }
        }
        all.insert(files);
    }
    Ok(all.len() == 1)
}

/// The default folder is named after the spec, the commit, the model and the shard. The same
/// command therefore finds it again, and a different command gets another folder.
fn default_folder(spec: &Spec, local: &Local, pins: &[Pin], shard: Option<Shard>) -> PathBuf {
    let mut parts: Vec<String> = Vec::new();
    let stem = local.spec.as_deref().and_then(Path::file_stem);
    parts.extend(spec.preset.map(str::to_owned));
    parts.extend(stem.map(|stem| stem.to_string_lossy().into_owned()));
    if let (Some(_), [pin]) = (&local.repo, pins) {
        parts.push(pin.name.clone());
        parts.extend(pin.commit.iter().map(|commit| commit.chars().take(8).collect()));
    }
    parts.push(spec.model.name.chars().take(40).collect());
    parts.extend(shard.map(|shard| format!("shard-{}-of-{}", shard.index(), shard.count())));
    let plain = |c: char| if c.is_alphanumeric() || c == '_' { c } else { '-' };
    Path::new(DEFAULT_ROOT).join(parts.join("-").chars().map(plain).collect::<String>())
}
