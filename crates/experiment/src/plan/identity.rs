//! What a plan's hash covers, written out field by field.
//!
//! The fields of format 1 are named here, and are always written. Any other field is written only
//! where it differs from its default. So a new setting changes no stored plan's hash, and yet a
//! setting that is in use can never lie outside the plan.

use ctxlab_grader::GradeOptions;
use ctxlab_models::McpSpec;
use ctxlab_ranker::Signals;
use ctxlab_runner::ModelSpec;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::Registered;
use crate::spec::{ArmSpec, JudgeSpec, RepoSpec, Spec, TasksSpec};

const SPEC: &str =
    "version title replicates seed instructions corpus tasks model packet arm rule grading judge";
const REPO: &str = "path url crate rev name";
const TASKS: &str = "file limit issues filters splits only localisation";
const FILTERS: &str = "max_files max_lines min_words fixes_only issues_only leaks widen_below \
    freeze include exclude";
const ARM: &str = "name kind text file command budget signals require_full expect_file cites \
    built_at instructions hide_repo tools mcp withhold add same_as";
const SIGNALS: &str = "content definition phrases symbols path mentions graph role history";
const RULE: &str = "kind candidates defaults bar band band_against cost_limit failure_limit \
    confidence aa_pair guess tie_order sequential draws seed";

pub(super) fn of(registered: &Registered) -> Value {
    let Registered { spec, repos, corpus, tasks, inputs, scripts, prices } = registered;
    let repos: Vec<_> = (repos.iter())
        .map(|pin| json!({ "name": pin.name, "commit": pin.commit, "version": pin.version }))
        .collect();
    // A task is a stored format of its own, which leaves out the keys that it does not use.
    let mut written =
        json!({ "spec": whole(spec), "repos": repos, "corpus": corpus, "tasks": tasks });
    for (key, hashes) in [("inputs", inputs), ("scripts", scripts)] {
        if !hashes.is_empty() {
            written[key] = json!(hashes);
        }
    }
    if !prices.is_empty() {
        written["prices"] = json!(prices);
    }
    written
}

pub(super) fn serialize<S: Serializer>(registered: &Registered, to: S) -> Result<S::Ok, S::Error> {
    of(registered).serialize(to)
}

pub(super) fn read_spec<'de, D: Deserializer<'de>>(from: D) -> Result<Spec, D::Error> {
    let mut written = Value::deserialize(from)?;
    written.get_mut("model").into_iter().for_each(ModelSpec::restore);
    Spec::deserialize(written).map_err(serde::de::Error::custom)
}

/// The fields of `value` that `names` lists, and any others that differ from their defaults.
fn fields<T: Serialize + Default>(value: &T, names: &str) -> Value {
    let (mut written, default) = (json!(value), json!(T::default()));
    if let Some(all) = written.as_object_mut() {
        all.retain(|key, value| names.split(' ').any(|name| name == key) || default[key] != *value);
    }
    written
}

fn whole(spec: &Spec) -> Value {
    let mut written = fields(spec, SPEC);
    written["corpus"] = fields(&spec.corpus, "repos include exclude");
    written["corpus"]["repos"] =
        spec.corpus.repos.iter().map(|r: &RepoSpec| fields(r, REPO)).collect();
    written["tasks"] = tasks(&spec.tasks);
    written["model"] = spec.model.identity();
    written["packet"] = fields(&spec.packet, "budget unit framing");
    written["arm"] = spec.arms.iter().map(arm).collect();
    written["rule"] = fields(&spec.rule, RULE);
    written["grading"] = grading(&spec.grading);
    written["judge"] = spec.judges.iter().map(judge).collect();
    written
}

fn tasks(spec: &TasksSpec) -> Value {
    let mut written = fields(spec, TASKS);
    written["filters"] = fields(&spec.filters, FILTERS);
    written["splits"] = fields(&spec.splits, "held_out_percent later");
    written
}

fn arm(spec: &ArmSpec) -> Value {
    let server = |server: &McpSpec| fields(server, "command tools env probe timeout_s");
    let mut written = fields(spec, ARM);
    written["signals"] = fields::<Signals>(&spec.signals, SIGNALS);
    written["mcp"] = spec.mcp.iter().map(server).collect();
    if let Some(model) = &spec.rerank {
        written["rerank"] = model.identity();
    }
    written
}

fn grading(options: &GradeOptions) -> Value {
    let mut written = fields(options, "max_paths measure weights test_timeout_secs");
    written["weights"] = fields(&options.weights, "files facts set");
    written
}

fn judge(spec: &JudgeSpec) -> Value {
    let mut written = fields(spec, "model name mode passes");
    written["model"] = spec.model.identity();
    written
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default, Serialize)]
    struct Grown {
        old: u32,
        new: u32,
    }

    #[test]
    fn a_new_field_is_written_only_when_it_is_in_use() {
        assert_eq!(fields(&Grown::default(), "old"), json!({ "old": 0 }));
        assert_eq!(fields(&Grown { old: 0, new: 1 }, "old"), json!({ "old": 0, "new": 1 }));
    }
}
