//! From a record of JSON or a row of CSV, whose keys people and other tools chose, to a task.

use serde_json::{Map, Value};

use super::{Instances, Problem, check_format, problem, swebench};
use crate::task::Task;

pub(super) const ID: &[&str] = &["id", "task_id", "instance_id", "task", "name"];
pub(super) const QUESTION: &[&str] = &["question", "problem_statement", "prompt", "query"];

/// Each key of a task, before the other names that it goes by.
const KEYS: &[&[&str]] = &[
    ID,
    QUESTION,
    &["repo", "repository"],
    &["rev", "base_commit", "revision"],
    &["gold_files", "gold_file", "golden_files"],
    &["class", "task_class"],
    &["tier", "difficulty"],
    &["split"],
    &["fix"],
    &["origin"],
    &["gold", "golden"],
    &["confusables", "confusable"],
    &["negative_pairs"],
    &["rubric"],
    &["wrong"],
    &["set"],
    &["test"],
    &["curated"],
    &["mutation"],
    &["fail_to_pass"],
    &["pass_to_pass"],
    &["test_patch"],
    &["fix_patch"],
    &["setup"],
    &["setup_rev"],
    &["test_runner"],
    &["test_dir"],
];
/// How many of the last [`KEYS`] say how a task's tests are run.
const TEST_KEYS: usize = 8;

/// `Gold files`, `gold-files` and `goldFiles` are one key.
pub(super) fn squash(key: &str) -> String {
    key.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase()
}

/// The task's own name for `key`, if it has one.
pub(super) fn known(key: &str) -> Option<&'static str> {
    let key = squash(key);
    KEYS.iter().find(|names| names.iter().any(|name| squash(name) == key)).map(|names| names[0])
}

/// Exports carry keys of their own, so an unknown key is passed over unless it looks misspelt.
pub(super) fn task(record: Map<String, Value>, instances: Instances) -> Result<Task, Problem> {
    let given = record.into_iter().filter(|(_, value)| !value.is_null());
    let mut given: Map<String, Value> = given.map(|(key, value)| (squash(&key), value)).collect();
    check_format(given.get("format").and_then(Value::as_u64).unwrap_or_default())?;
    let mut fields = Map::new();
    // In a record that is not about tests, a key such as `setup` is the export's own.
    let has = |key: &str| given.contains_key(key);
    let is_whole = instances == Instances::Whole || !has("patch");
    let has_tests = has("test") || is_whole && (has("failtopass") || has("testpatch"));
    let keys = &KEYS[..KEYS.len() - if has_tests { 0 } else { TEST_KEYS }];
    for names in keys {
        if let Some(value) = names.iter().find_map(|name| given.remove(&squash(name))) {
            fields.insert(names[0].to_owned(), value);
        }
    }
    for key in ["fail_to_pass", "pass_to_pass", "gold_files", "gold", "confusables"] {
        if let Some(text) =
            fields.get(key).and_then(Value::as_str).filter(|it| swebench::is_list(it))
        {
            let hint = r#"write it as a list of JSON, such as ["a", "b"]"#;
            let list = swebench::list(text)
                .ok_or_else(|| problem(format!("`{key}` is a broken list"), hint))?;
            fields.insert(key.into(), list.into());
        }
    }
    let absent = || keys.iter().map(|names| names[0]).filter(|key| !fields.contains_key(*key));
    for key in given.keys().filter(|key| key.len() > 5) {
        let alike = absent().filter(|name| squash(name).len().abs_diff(key.len()) <= 1);
        let alike = alike.filter(|name| name[..1] == key[..key.floor_char_boundary(1)]);
        if let Some(meant) = ctxlab_io::nearest(key, alike) {
            return Err((format!("unknown key `{key}`"), format!("did you mean `{meant}`?")));
        }
    }
    if let Some(key) = ["id", "question"].into_iter().find(|key| !fields.contains_key(*key)) {
        let hint = "give each task an `id` and a `question`";
        return Err(problem(format!("a task has no `{key}`"), hint));
    }
    let patch = given.get("patch").and_then(Value::as_str);
    if let Some(split) = fields.get("split").and_then(Value::as_str) {
        let split = split.trim().to_lowercase().replace(' ', "-");
        // A public set's own `train` and `test` are not splits of ours.
        match patch {
            Some(_) => fields.remove("split"),
            None => fields.insert("split".into(), split.into()),
        };
    }
    let mut task: Task =
        serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| {
            let key = error.path().iter().next().map_or("task".into(), ToString::to_string);
            let hint = format!("correct `{key}`; `ctxlab schema` gives each key's type");
            problem(format!("`{key}`: {}", error.inner()), hint)
        })?;
    if has_tests && is_whole && task.fix_patch.is_none() {
        task.fix_patch = patch.map(String::from);
    }
    if let Some(patch) = patch.filter(|_| task.gold_files.is_empty()) {
        task.gold_files = swebench::changed_files(patch);
        task.origin.get_or_insert_with(|| "swe-bench".into());
        if task.gold_files.is_empty() {
            let what = format!("the `patch` of `{}` changes no file", task.id);
            return Err(problem(what, "give the fix as a unified diff, or list `gold_files`"));
        }
    }
    Ok(task)
}
