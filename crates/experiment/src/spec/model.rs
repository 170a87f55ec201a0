//! Who answers under each arm.

use std::collections::BTreeMap;
use std::mem::discriminant;

use ctxlab_runner::{ModelKind, ModelSpec};
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};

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
    let named = ModelSpec::named(name);
    let is_same_back_end = match (named.kind(), common.kind()) {
        (ModelKind::Agent { name: a, .. }, ModelKind::Agent { name: b, .. }) => {
            a.eq_ignore_ascii_case(b)
        }
        (a, b) => discriminant(&a) == discriminant(&b),
    };
    keys.retain(|key, _| {
        (name == common.name || !OF_THE_MODEL.contains(&&**key))
            && (is_same_back_end || !OF_THE_BACK_END.contains(&&**key))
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
