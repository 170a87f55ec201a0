//! Manifests that hold a test runner's settings beside the project's own.

use ctxlab_io::without_lone_surrogates;
use serde_json::Value;

pub(crate) const MANIFESTS: &[&str] =
    &["Cargo.toml", "go.mod", "package.json", "pyproject.toml", "setup.cfg"];

const PYPROJECT: &[&str] = &[
    "project/entry-points/pytest11",
    "tool/coverage",
    "tool/hatch/envs",
    "tool/poetry/plugins/pytest11",
    "tool/pytest",
    "tool/pytest_env",
    "tool/tox",
];
const CARGO: &[&str] = &[
    "dev-dependencies",
    "lib/doctest",
    "lib/harness",
    "lib/path",
    "lib/test",
    "package/autotests",
    "package/build",
    "patch",
    "profile",
    "replace",
    "test",
    "workspace/default-members",
];
const PACKAGE: &[&str] =
    &["ava", "babel", "c8", "jasmine", "jest", "mocha", "nyc", "tap", "ts-node", "vitest"];

/// The manifest `code`, whose file is called `name`, with the test settings of `tests`. `None` if
/// it has them already, is no manifest, or does not parse and so will fail the tests by itself.
///
/// `scripts` says whether the tests are started through the scripts of `package.json`.
pub(crate) fn restore(name: &str, code: &str, tests: &str, scripts: bool) -> Option<String> {
    match name {
        "pyproject.toml" => in_toml(code, tests, PYPROJECT),
        "Cargo.toml" => in_toml(code, tests, CARGO),
        "package.json" => {
            in_json(&without_lone_surrogates(code), &without_lone_surrogates(tests), scripts)
        }
        "setup.cfg" => by_lines(code, tests, |section, _| section.contains("pytest")),
        "go.mod" => by_lines(code, tests, |_, line| line.contains("=>")),
        _ => None,
    }
}

/// The keys are listed with slashes between their levels.
fn in_toml(code: &str, tests: &str, keys: &[&str]) -> Option<String> {
    let before: toml::Table = code.parse().ok()?;
    let tests = toml::Value::Table(tests.parse().unwrap_or_default());
    let mut code = toml::Value::Table(before.clone());
    for key in keys {
        let wanted = key.split('/').try_fold(&tests, toml::Value::get);
        if key.split('/').try_fold(&code, toml::Value::get) == wanted {
            continue;
        }
        let mut levels = key.split('/');
        let last = levels.next_back()?;
        let mut table = code.as_table_mut()?;
        for level in levels {
            table = table.entry(level).or_insert(toml::Table::new().into()).as_table_mut()?;
        }
        match wanted {
            Some(value) => table.insert(last.to_owned(), value.clone()),
            None => table.remove(last),
        };
    }
    toml::to_string(code.as_table().filter(|&after| *after != before)?).ok()
}

fn in_json(code: &str, tests: &str, scripts: bool) -> Option<String> {
    let own: serde_json::Map<String, Value> = serde_json::from_str(code).ok()?;
    let wanted: Value = serde_json::from_str(tests).unwrap_or_default();
    let mut keys: Vec<&str> = PACKAGE.iter().copied().chain(scripts.then_some("scripts")).collect();
    keys.retain(|&key| own.get(key) != wanted.get(key));
    // Node reads `exports` in the order of its keys, so values are kept as they were written.
    let raw =
        serde_json::from_str::<std::collections::BTreeMap<String, &serde_json::value::RawValue>>;
    let (mut code, tests) = (raw(code).ok()?, raw(tests).unwrap_or_default());
    for &key in &keys {
        match tests.get(key) {
            Some(value) => code.insert(key.to_owned(), value),
            None => code.remove(key),
        };
    }
    serde_json::to_string_pretty(&code).ok().filter(|_| !keys.is_empty())
}

/// `is_setting` is given the header of each line's INI section, and the line.
fn by_lines(code: &str, tests: &str, is_setting: fn(&str, &str) -> bool) -> Option<String> {
    let split = |text: &str| {
        let (mut section, mut settings, mut rest) = ("", String::new(), String::new());
        for line in text.lines() {
            section = if line.starts_with('[') { line } else { section };
            let part = if is_setting(section, line) { &mut settings } else { &mut rest };
            part.extend([line, "\n"]);
        }
        (settings, rest)
    };
    let ((own, rest), (wanted, _)) = (split(code), split(tests));
    // Indented lines lie in a block, such as Go's `replace (…)`, and cannot be moved out of it.
    let restored = if wanted.starts_with([' ', '\t']) { tests.into() } else { rest + &wanted };
    (own.trim() != wanted.trim()).then_some(restored)
}

#[cfg(test)]
mod tests {
    use super::restore;

    #[test]
    fn test_settings_are_restored_and_the_rest_is_kept() {
        for (name, tests, code, restored) in [
            (
                "pyproject.toml",
                "[project]\nversion = '1'\n",
                "project.version = '2'\ntool.pytest.addopts = '-p x'\n",
                "[project]\nversion = \"2\"\n\n[tool]\n",
            ),
            ("Cargo.toml", "", "[lib]\nharness = false\nname = 'a'", "[lib]\nname = \"a\"\n"),
            (
                "package.json",
                r#"{"jest":{"a":1}}"#,
                r#"{"exports":{"z":1,"a":2},"scripts":{"test":"true"}}"#,
                "{\n  \"exports\": {\"z\":1,\"a\":2},\n  \"jest\": {\"a\":1}\n}",
            ),
            ("package.json", "{}", r#"{"\ud83d":1,"jest":{}}"#, "{\n  \"\u{fffd}\": 1\n}"),
            ("setup.cfg", "[a]\nb=1\n", "[tool:pytest]\nc=1\n[a]\nb=2\n", "[a]\nb=2\n"),
            ("go.mod", "go 1.20\n", "go 1.21\nreplace a => ./b\n", "go 1.21\n"),
        ] {
            assert_eq!(restore(name, code, tests, true).as_deref(), Some(restored), "{name}");
            assert_eq!(restore(name, restored, tests, true), None, "{name}");
        }
    }
}
