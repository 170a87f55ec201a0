//! Cargo packages and workspaces.

use std::collections::BTreeSet;

use super::{Recipe, TestRunner, Tree, join, words};

/// The touched targets with the features that they require, and then with all.
pub(super) fn recipes(tree: &Tree<'_>, dir: &str, files: &[&str]) -> Vec<Recipe> {
    let manifest = tree.toml(&join(dir, "Cargo.toml"));
    let has = |path: &str| tree.has(&join(dir, path));
    let declared = manifest["test"].as_array().cloned().unwrap_or_default();
    let (mut flags, mut features) = (BTreeSet::new(), BTreeSet::new());
    for &path in files {
        let by_path = declared.iter().find(|target| target["path"] == path);
        let by_place = path.strip_prefix("tests/").and_then(|rest| match rest.split_once('/') {
            Some((folder, _)) => has(&format!("tests/{folder}/main.rs")).then_some(folder),
            None => rest.strip_suffix(".rs"),
        });
        let by_name = declared.iter().find(|target| target["name"].as_str() == by_place);
        if let Some(target) = by_path.or(by_name) {
            flags.extend(target["name"].as_str().map(|name| format!("--test={name}")));
            let required = target["required-features"].as_array().into_iter().flatten();
            features
                .extend(required.filter_map(|name| Some(format!("--features={}", name.as_str()?))));
        } else if let Some(name) = by_place.filter(|_| manifest["package"]["autotests"] != false) {
            flags.insert(format!("--test={name}"));
        } else if path.starts_with("tests/") {
            flags.insert("--tests".into());
        } else {
            let has_library = has("src/lib.rs") || manifest["lib"].is_object();
            flags.extend(has_library.then(|| "--lib".into()));
            flags.extend(
                (!has_library || has("src/main.rs") || path.starts_with("src/bin/"))
                    .then(|| "--bins".into()),
            );
        }
    }
    let recipe = |features: BTreeSet<String>| {
        let mut test = words("cargo test --offline --no-fail-fast");
        test.extend(flags.iter().cloned().chain(features));
        Recipe::new(dir, Some(TestRunner::Cargo), test)
    };
    let is_optional = |dependency: &serde_json::Value| dependency["optional"] == true;
    let has_features = manifest["features"].is_object()
        || manifest["dependencies"].as_object().is_some_and(|all| all.values().any(is_optional));
    let all = has_features.then(|| ["--all-features".to_owned()].into());
    [features].into_iter().chain(all).map(recipe).collect()
}
