//! Who answers under each arm.

use std::collections::BTreeMap;

use ctxlab_runner::ModelSpec;
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};

/// The prefix in the name of a back end that the caller supplies.
pub(crate) const CUSTOM: &str = "custom:";

/// The settings that belong to one model. An arm that names another model does not inherit them.
const OF_THE_MODEL: [&str; 2] = ["prices", "window"];
/// The settings that belong to one kind of server or agent. An arm that names another kind does not
/// inherit them.
const OF_THE_BACK_END: [&str; 9] = [
    "endpoints",
    "api_key_env",
    "extra",
    "omit",
    "args",
    "env",
    "output",
    "protocol",
    "native_notes",
];

/// The keys of `[model]` that an arm overrides.
pub(crate) type Overrides = Map<String, Value>;

/// Each arm's model, by the arm's name.
pub(crate) type Models = BTreeMap<String, ModelSpec>;

/// `common`, with the keys of `overrides`.
pub(super) fn merged(common: &ModelSpec, overrides: &Overrides) -> Result<ModelSpec> {
    let Value::Object(mut keys) = json!(common) else { return Ok(common.clone()) };
    let name = overrides.get("name").and_then(Value::as_str).unwrap_or(&common.name);
    let kind = |name: &str| name.split(':').next().map(|kind| kind.trim().to_lowercase());
    keys.retain(|key, _| {
        (name == common.name || !OF_THE_MODEL.contains(&&**key))
            && (kind(name) == kind(&common.name) || !OF_THE_BACK_END.contains(&&**key))
    });
    keys.extend(overrides.clone());
    serde_json::from_value(keys.into())
        .map_err(|cause| Error::new(cause.to_string(), "give it the keys that [model] takes"))
}

/// The overrides that the plan hashes, which are those that can change an answer. They include an
/// arm's own time limit.
pub(super) fn registered(model: &ModelSpec, overrides: &Overrides) -> Overrides {
    let (given, kept) = (json!(model), json!(model.treatment()));
    let mut overrides = overrides.clone();
    overrides.retain(|key, _| key == "timeout_s" || given[key] == kept[key]);
    overrides
}

pub(super) fn check(model: &ModelSpec) -> Result<()> {
    Ok(if model.name.starts_with(CUSTOM) { model.validate_settings() } else { model.validate() }?)
}

/// Whether it works with tools of its own, of which ctxlab knows only what it reports.
pub(crate) fn is_agent(model: &ModelSpec) -> bool {
    model.is_external() || model.name.starts_with(CUSTOM)
}

/// Whether its context goes where the agent itself looks for it, and not into the prompt.
pub(crate) fn is_native(model: &ModelSpec) -> bool {
    model.agent().is_some() || model.native_notes
}
