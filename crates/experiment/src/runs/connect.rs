//! Reaches each arm's model.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use ctxlab_packer::Counter;
use ctxlab_runner::{Backend, Model, ModelKind, ModelSpec};
use ctxlab_stats::Measure;
use ctxlab_words::Setting;

use crate::error::{Context as _, Error, Result, bail, ensure};
use crate::packets;
use crate::spec::{Models, Spec};

/// The caller's own back ends, by the name that a spec gives them.
pub(crate) type Backends = BTreeMap<String, Arc<dyn Backend>>;

/// Each arm's model, by the arm's name. Arms with the same settings share one.
#[derive(Default)]
pub(crate) struct Connected {
    pub(crate) answering: BTreeMap<String, Model>,
    reranking: BTreeMap<String, Model>,
}

impl Connected {
    pub(crate) fn to(given: &Spec, base: &Path, backends: &Backends) -> Result<Self> {
        Self::to_models(given, &given.models()?, base, backends)
    }

    pub(crate) fn to_models(
        given: &Spec,
        models: &Models,
        base: &Path,
        backends: &Backends,
    ) -> Result<Self> {
        let (counter, mut all) = (packets::counter(given, base)?, Self::default());
        for (arm, spec) in models {
            let known = all.answering.values().find(|model| model.spec() == spec).cloned();
            let model =
                match known.map_or_else(|| connect(spec, base, Some(&counter), backends), Ok) {
                    model if *spec == given.model => model?,
                    model => model.with_context(|| format!("arm `{arm}`"))?,
                };
            check_arm(given, arm, spec)?;
            all.answering.insert(arm.clone(), model);
        }
        for arm in &given.arms {
            let Some(spec) = &arm.rerank else { continue };
            let model = connect(spec, base, Some(&counter), backends)
                .with_context(|| format!("arm `{}`: `rerank`", arm.name))?;
            all.reranking.insert(arm.name.clone(), model);
        }
        Ok(all)
    }

    pub(crate) fn reranker(&self, arm: &str) -> Option<&Model> {
        self.reranking.get(arm)
    }

    pub(crate) fn of(&self, arm: &str) -> &Model {
        &self.answering[arm]
    }

    /// Refuses, before anything is spent, a limit or a rule in money that some arm could not be held to.
    pub(crate) fn check_prices(&self, spec: &Spec, has_limit: bool) -> Result<()> {
        let has_prices = |model: &Model| !model.spec().pricing().is_empty();
        let reports = |model: &Model| model.capabilities().reports_cost;
        let is_partly_priced = self.answering.values().any(has_prices);
        let by_cost = spec.rule.kind.weighs_saving()
            && spec.rule.measure.map_or(is_partly_priced, |measure| measure == Measure::Cost);
        // Arms are compared by one source, so a report serves a rule only if every arm makes one.
        let needs_prices = by_cost && !self.answering.values().all(reports);
        let without = || self.answering.values().filter(|model| !has_prices(model));
        let reranker = self.reranking.values().find(|model| model.spec().prices.is_none());
        let unpriced = without().find(|model| !reports(model)).or(reranker);
        let Some(unpriced) = unpriced.or(without().find(|_| needs_prices)) else { return Ok(()) };
        let (what, instead) = match (has_limit, by_cost) {
            (true, _) if !reports(unpriced) || !by_cost => ("a limit on cost", "limit tokens"),
            (_, true) => ("a rule on cost", "set `measure = \"tokens\"` under [rule]"),
            _ => return Ok(()),
        };
        let (how, setting) = match (spec.preset, unpriced.name() == spec.model.name) {
            _ if reranker.is_some_and(|model| std::ptr::eq(model, unpriced)) => {
                ("give its arm `rerank.prices = { input = …, output = …, cached = … }`", None)
            }
            (_, true) => ("give its prices", Some(Setting::Prices)),
            (Some(_), _) => ("give its prices", Some(Setting::CheapPrices)),
            (None, _) => {
                ("give its arm `model.prices = { input = …, output = …, cached = … }`", None)
            }
        };
        let why = if reports(unpriced) {
            ", which it needs to be compared with a model that"
        } else {
            " and"
        };
        let error = Error::new(
            format!("{what} needs prices, and `{}` has none{why} reports no cost", unpriced.name()),
            format!("{how}, per million tokens, or {instead}"),
        );
        Err(setting
            .into_iter()
            .chain(has_limit.then_some(Setting::MaxTokens))
            .fold(error, Error::about))
    }

    /// Each model once.
    pub(crate) fn distinct(&self) -> Vec<&Model> {
        let mut distinct: Vec<&Model> = Vec::new();
        for model in self.answering.values() {
            distinct
                .extend(distinct.iter().all(|known| known.spec() != model.spec()).then_some(model));
        }
        distinct
    }
}

pub(crate) fn connect(
    spec: &ModelSpec,
    base: &Path,
    counter: Option<&Counter>,
    backends: &Backends,
) -> Result<Model> {
    let mut builder = ctxlab_agents::builder(spec, base)?;
    if let Some(counter) = counter.cloned() {
        builder =
            builder.counter(move |text| counter.count(text).unwrap_or(text.len().div_ceil(4)));
    }
    if let ModelKind::Custom(name) = spec.kind() {
        let backend = backends.get(name).ok_or_else(|| {
            let hint = "a program supplies it with `Study::backend`; or name another model";
            Error::new(format!("there is no back end `{}`", spec.name), hint)
        })?;
        builder = builder.shared_backend(Arc::clone(backend));
    }
    Ok(builder.connect()?)
}

/// Refuses an arm that sets something which would never reach its model.
fn check_arm(spec: &Spec, name: &str, model: &ModelSpec) -> Result<()> {
    let Some(arm) = spec.arms.iter().find(|arm| arm.name == name) else { return Ok(()) };
    let native = format!(
        "name one of {}, or set `native_notes = true` for a `command:` agent",
        ctxlab_agents::names()
    );
    if model.capabilities().loads_notes {
        ensure!(
            !arm.has_other_tools(),
            format!("arm `{name}`: a coding agent brings its own tools"),
            "remove `tools`"
        );
    } else if !arm.skills.is_empty() {
        bail!(format!("arm `{name}`: `{}` cannot be given skills", model.name), native);
    } else if !model.capabilities().uses_job_tools && (!arm.mcp.is_empty() || arm.tools.is_some()) {
        bail!(
            format!(
                "arm `{name}`: an external agent brings its own tools, so `tools` and `mcp` would not reach it"
            ),
            format!("give the arm the agent's own configuration file with `add`; or {native}")
        );
    }
    Ok(())
}
