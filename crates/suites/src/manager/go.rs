//! Go modules.

use super::{Commands, Manager, Project};
use crate::tree::join;

/// Only dependencies are built, since the environment also serves other commits.
const INSTALL: &str = "go mod download && { go install $(go list -e -deps -test \
    -f '{{if not (or .ForTest (and .Module .Module.Main))}}{{.ImportPath}}{{end}}' ./...) || true; }";

pub(super) struct Go;

impl Manager for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["go.mod", "go.sum", "go.work"]
    }

    fn pins(&self, project: &Project<'_>) -> Option<(String, &'static str)> {
        Some((join(project.dir, "go.mod"), "."))
    }

    fn levels(&self, project: &Project<'_>) -> Vec<Vec<Commands>> {
        vec![vec![vec![project.shell(INSTALL)]]]
    }
}
