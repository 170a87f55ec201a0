//! Python projects, under pytest or unittest.

use super::{Recipe, TestRunner, Tree, ancestors, argument, file_name, join, words};

pub(super) fn recipe(tree: &Tree<'_>, dir: &str, files: &[&str]) -> Recipe {
    let text = |path: &str| tree.text(&join(dir, path));
    let declares = |path: &&str| {
        let inside = path[dir.len()..].trim_start_matches('/');
        ["Pipfile", "pyproject.toml", "setup.cfg", "setup.py", "tox.ini"].contains(&inside)
            || inside.contains("requirements") && inside.matches('/').count() < 2
    };
    let is_pytest =
        tree.below(dir).any(|path| ["conftest.py", "pytest.ini"].contains(&file_name(path)))
            || tree.below(dir).filter(declares).any(|path| tree.text(path).contains("pytest"))
            || !files.iter().all(|path| text(path).contains("TestCase"));
    let (runner, mut test) = if is_pytest {
        (TestRunner::Pytest, words(super::PYTEST))
    } else {
        (TestRunner::Unittest, words("python -m unittest"))
    };
    let folder = files.first().and_then(|path| ancestors(path).next()).unwrap_or_default();
    match files {
        // Outside a package, only discovery lets a test import the helpers beside it.
        [only]
            if !is_pytest
                && !folder.is_empty()
                && !tree.has(&join(dir, &join(folder, "__init__.py"))) =>
        {
            test.extend(
                ["discover", "-s", &argument(folder), "-p", file_name(only)].map(String::from),
            );
        }
        _ => test.extend(files.iter().copied().map(argument)),
    }
    Recipe::new(dir, Some(runner), test)
}
