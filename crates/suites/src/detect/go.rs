//! Go modules.

use std::collections::BTreeSet;

use super::{Recipe, TestRunner, ancestors, words};

pub(super) fn recipe(dir: &str, files: &[&str]) -> Recipe {
    let packages: BTreeSet<&str> = files.iter().filter_map(|path| ancestors(path).next()).collect();
    // `go vet` grows stricter with each release, and would fail old commits whose tests pass.
    let mut test = words("go test -count=1 -vet=off");
    test.extend(packages.iter().map(|package| format!("./{package}")));
    Recipe::new(dir, Some(TestRunner::Go), test)
}
