//! Go modules.

use std::collections::BTreeSet;

use super::{Recipe, TestRunner, ancestors, within, words};

pub(super) fn recipe(dir: &str, files: &[&str]) -> Recipe {
    let packages: BTreeSet<&str> = files.iter().filter_map(|path| ancestors(path).next()).collect();
    // `go vet` grows stricter with each release, and would fail old commits whose tests pass.
    let mut test = words("go test -count=1 -vet=off");
    test.extend(packages.iter().map(|package| format!("./{package}")));
    // Only dependencies are built, since the environment also serves earlier commits.
    let script = "go mod download && { go install $(go list -e -deps -test \
        -f '{{if not (or .ForTest (and .Module .Module.Main))}}{{.ImportPath}}{{end}}' ./...) || true; }";
    let setups = vec![vec![within(dir, script)]];
    Recipe { runner: Some(TestRunner::Go), test, setups, ..Recipe::default() }
}
