//! PDM, with a lock file.

use super::{Commands, Manager, Project};

pub(super) struct Pdm;

impl Manager for Pdm {
    fn name(&self) -> &'static str {
        "pdm"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["pdm.lock", "pdm.toml", "pyproject.toml"]
    }

    fn owns(&self, project: &Project<'_>) -> bool {
        project.dir == project.root && project.has("pdm.lock")
    }

    /// `pdm sync` installs every group that the lock file holds.
    fn levels(&self, project: &Project<'_>) -> Vec<Vec<Commands>> {
        vec![vec![project.locked_setup(
            Some(("pdm", "pdm[locked]")),
            "pdm sync",
            &project.text("pdm.lock"),
        )]]
    }

    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("PDM_CHECK_UPDATE", "false")]
    }
}
