//! Where a plan's files are on this machine. None of it is hashed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ctxlab_corpus::Source;
use ctxlab_runner::{Prices, Pricing};
use serde::{Deserialize, Serialize};

use crate::corpora::{Corpora, Pin};
use crate::error::{Result, bail};
use crate::folder::{DEFAULT_ROOT, absolute};
use crate::spec::{RepoSpec, Spec};

/// What may differ between two machines that run one plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Local {
    /// The folder that the spec's paths are relative to.
    pub(crate) base: PathBuf,
    /// The spec's file, if there was one.
    pub(crate) spec: Option<PathBuf>,
    /// The repository that replaced the spec's corpus, which its paths are then relative to.
    pub(crate) repo: Option<PathBuf>,
    pub(crate) prices: Option<Prices>,
    /// Each arm's prices. A plan of format 1 has only `prices`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) arm_prices: BTreeMap<String, Pricing>,
    /// How long a run may take. It is no part of a run's key, but shards must agree on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) timeout_s: Option<f64>,
    /// Where the repositories were when the plan was last resumed, if they had left its commits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) moved_to: Vec<Pin>,
}

impl Local {
    /// The spec with its corpus and model settled, and where its paths lead.
    pub(crate) fn resolve(given: &Spec) -> Result<(Spec, Self)> {
        given.register_secrets();
        let mut spec = given.clone();
        let here = RepoSpec { path: Some(".".into()), ..RepoSpec::default() };
        if let Some(repo) = &spec.repo {
            require_history(repo)?;
            spec.corpus.repos = vec![RepoSpec { rev: Some("HEAD".into()), ..here }];
        } else if spec.corpus.repos.is_empty() {
            spec.corpus.repos = vec![here];
        }
        if spec.model.capabilities().is_searcher {
            spec.model.name = "baseline".into();
        }

        let arm_prices = spec.models()?.into_iter().map(|(arm, model)| (arm, model.pricing()));
        let mut arm_prices: BTreeMap<_, _> = arm_prices.collect();
        if arm_prices.values().all(Pricing::is_empty) {
            arm_prices.clear();
        }
        let file = spec.file.as_deref().map(absolute).transpose()?;
        let folder = file.as_deref().and_then(Path::parent).unwrap_or(Path::new("."));
        let local = Self {
            base: absolute(
                &spec.base.as_ref().map_or_else(|| folder.to_owned(), |base| folder.join(base)),
            )?,
            spec: file,
            repo: spec.repo.as_deref().map(absolute).transpose()?,
            prices: spec.model.pricing().prices,
            arm_prices,
            timeout_s: Some(spec.model.timeout()),
            moved_to: Vec::new(),
        };
        Ok((spec, local))
    }

    /// The repositories of `spec`, without the files that hold its truth or the results in `out`. They
    /// are read at `pins`, if there are any.
    pub(crate) fn corpora(&self, spec: &Spec, out: Option<&Path>, pins: &[Pin]) -> Result<Corpora> {
        Corpora::open(
            &spec.corpus,
            pins,
            self.repo.as_ref().unwrap_or(&self.base),
            self.outputs(spec, out),
        )
    }

    /// The files and folders that hold the experiment's truth or its results.
    pub(crate) fn outputs(&self, spec: &Spec, out: Option<&Path>) -> Vec<PathBuf> {
        let tasks = spec.tasks.file.as_ref().map(|file| self.base.join(file));
        let own = [self.spec.clone(), tasks, out.map(Path::to_owned), Some(DEFAULT_ROOT.into())];
        own.into_iter().flatten().collect()
    }
}

/// Checks that `repo` has a commit. The corpus's own error would mention a revision, which the caller
/// never gave.
fn require_history(repo: &Path) -> Result<()> {
    let shown = repo.display();
    match Source::git(repo, "HEAD").resolve() {
        Err(ctxlab_corpus::Error::NotARepository { .. }) => bail!(
            format!("`{shown}` is not a git repository, and tasks come from a history"),
            "give a clone, or write a spec with this folder in `corpus.repos` and your own \
             `tasks.file`"
        ),
        Err(ctxlab_corpus::Error::Git(ctxlab_io::GitError::UnknownRevision { .. })) => bail!(
            format!("`{shown}` has no commits, so no history to take tasks from"),
            "give a clone with its history, or write a spec with your own `tasks.file`"
        ),
        other => Ok(other.map(drop)?),
    }
}
