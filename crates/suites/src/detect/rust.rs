//! Cargo packages and workspaces.

use std::collections::BTreeSet;

use super::{Recipe, TestRunner, Tree, file_name, join, within, words};

pub(super) fn recipe(tree: &Tree<'_>, dir: &str, files: &[&str]) -> Recipe {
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
    let mut test = words("cargo test --offline --no-fail-fast");
    test.extend(flags.into_iter().chain(features));

    // Dependencies are built once. The repository's own packages are cleaned away, because Cargo
    // judges them by modification time, and would take the set-up's build for a later commit's.
    let manifests = tree.paths().filter(|path| file_name(path) == "Cargo.toml");
    let own: BTreeSet<String> = (manifests.map(|path| tree.toml(path)))
        .filter_map(|manifest| {
            Some(shlex::try_quote(manifest["package"]["name"].as_str()?).ok()?.into())
        })
        .collect();
    let script = format!(
        "cargo fetch && {{ cargo test --no-run; for own in {}; do cargo clean -p $own; done; true; }}",
        Vec::from_iter(own).join(" ")
    );
    let setups = vec![vec![within(dir, &script)]];
    Recipe { runner: Some(TestRunner::Cargo), test, setups, ..Recipe::default() }
}
