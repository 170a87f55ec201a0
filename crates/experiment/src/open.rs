//! A spec with its repositories opened, its tasks found and its plan hashed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use ctxlab_runner::Shard;
use ctxlab_sandbox::Isolation;
use ctxlab_stats::Measure;

use crate::checkouts::{Checkouts, test_isolation};
use crate::claims::{commands, fit::Reliance};
use crate::corpora::Corpora;
use crate::earlier::Format;
use crate::error::Result;
use crate::folder::Folder;
use crate::inputs;
use crate::native::{Context, Memo};
use crate::observer::Watch;
use crate::plan::{Hashes, Local, Plan, Registered};
use crate::spec::{Models, Spec};
use crate::tasks::{self, Gatherer};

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
        (mut spec, local): (Spec, Local),
        corpora: Corpora,
        (folder, earlier): (Folder, Option<Plan>),
        shard: Option<Shard>,
        watch: &Watch,
    ) -> Result<Self> {
        let repos = corpora.pins();
        let format = earlier.as_ref().map_or(Format::NEWEST, |plan| plan.version);
        let corpora = corpora.under(format);
        let models = format.restore_defaults(&mut spec)?;
        let local = Local { timeout_s: Some(spec.model.timeout()), ..local };

        let outputs = local.outputs(&spec, Some(folder.path()));
        let checkouts =
            Arc::new(Checkouts::new(&spec, &corpora, outputs, Arc::clone(&watch.stop))?);
        // The inputs are hashed before the slow mining, so that a fault in them is reported at
        // once.
        let (mut inputs, mut scripts) = (Hashes::new(), Hashes::new());
        if format.hashes_inputs() {
            inputs = inputs::of_arms(&spec, &models, &local.base, &corpora)?;
            scripts = inputs::of_agent(&spec.model, &local.base);
        }
        if let Some(earlier) = earlier.as_ref().filter(|_| !local.moved_to.is_empty()) {
            // A revision such as `HEAD` has moved too, and still has the same notes.
            let revs = spec.arms.iter().filter_map(|arm| arm.rev.as_ref());
            inputs.extend(revs.filter_map(|rev| {
                Some((rev.clone(), earlier.registered.inputs.get(rev)?.clone()))
            }));
        }
        // A file that has appeared only since the first run is one that the agent itself writes.
        let was_there = |(path, _): &(String, String)| {
            earlier.as_ref().is_none_or(|plan| plan.registered.inputs.contains_key(path))
        };
        inputs.extend(models.values().flat_map(inputs::settings_of).filter(was_there));
        warn_of_unmatched_globs(&spec, &corpora, watch);
        let (base, notes) = (&*local.base, Memo::default());
        let context = Context {
            spec: &spec,
            models: &models,
            checkouts: &checkouts,
            base,
            memo: &notes,
            format,
        };
        let reliance =
            (0..repos.len()).map(|at| Reliance::of(&context, at)).collect::<Result<_>>()?;
        let gatherer = Gatherer {
            spec: &spec.tasks,
            models: &models,
            base,
            corpora: &corpora,
            checkouts: &checkouts,
            watch,
            stored: (earlier.as_ref())
                .map_or(&[], |plan| tasks::stored_repairs(plan, &spec, &corpora)),
            reliance,
        };
        let (mut tasks, mut sourcing) = match &earlier {
            Some(plan) if tasks::are_as_mined(plan, &spec, &corpora) => {
                (plan.tasks().to_vec(), plan.sourcing.clone())
            }
            _ => gatherer.gather(&context)?,
        };
        let has_same_arms = |plan: &&Plan| {
            let Registered { spec: before, repos: pins, inputs: hashes, .. } = &plan.registered;
            (&before.arms, pins, hashes) == (&spec.registered().arms, &repos, &inputs)
        };
        let same = earlier.as_ref().filter(has_same_arms);
        let settled = same.map(Plan::tasks).unwrap_or_default();
        sourcing.in_reach.extend(tasks::reach::leave_out(&mut tasks, settled, &context, &corpora)?);
        gatherer.leave_out_stale(&mut tasks, settled, &mut sourcing)?;
        sourcing.commands = match same {
            Some(plan) => plan.sourcing.commands.clone(),
            None => commands::try_all(&tasks, &sourcing, &context, &corpora, watch)?,
        };
        spec.checks = crate::checks::plan(&context, corpora.sole(), &mut sourcing)?;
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
            notes,
            servers: Mutex::default(),
            plan,
            folder,
            earlier,
        })
    }

    /// The study that `folder` holds, with its repositories as they were pinned then.
    pub(crate) fn reopen(folder: Folder, watch: &Watch) -> Result<Self> {
        let plan = Plan::load(&folder)?;
        let spec = plan.spec().clone();
        let corpora = plan
            .local
            .corpora(&spec, Some(folder.path()), &plan.registered.repos)?
            .under(plan.version);
        let outputs = plan.local.outputs(&spec, Some(folder.path()));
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

    pub(crate) fn context(&self) -> Context<'_> {
        let Self { spec, models, checkouts, notes, .. } = self;
        Context {
            spec,
            models,
            checkouts,
            base: self.base(),
            memo: notes,
            format: self.plan.version,
        }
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

fn warn_of_unmatched_globs(spec: &Spec, corpora: &Corpora, watch: &Watch) {
    let withheld: BTreeSet<_> = spec.arms.iter().flat_map(|arm| &arm.withhold).cloned().collect();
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
