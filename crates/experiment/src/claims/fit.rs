//! Whether notes fit a task's commit, which is older than they are.

use std::collections::BTreeSet;

use ctxlab_provenance::{ClaimKind, Need};
use ctxlab_sandbox::Template;

use super::{TOLERATED, claims_of, project};
use crate::error::Result;
use crate::native::Context;

/// What the arms' notes use of one repository: for each arm, the needs of its paths and those of its
/// commands. Each set is judged alone, so that many paths do not hide the loss of a few scripts.
#[derive(Debug, Default)]
pub(crate) struct Reliance(Vec<BTreeSet<Need>>);

impl Reliance {
    /// Reads what each agent is told as it starts. What the notes' own revision lacks is their fault,
    /// and part of what is tested.
    pub(crate) fn of(context: &Context<'_>, position: usize) -> Result<Self> {
        let mut sets = Vec::new();
        for arm in context.spec.arms.iter().filter(|arm| arm.notes_file().is_some()) {
            // The baseline searcher follows no notes.
            if context.models[&arm.name].capabilities().is_searcher
                || !context.format.places_notes_exactly()
            {
                continue;
            }
            let notes = context.notes(arm, Some(position))?;
            let source = context.checkouts.tree(Some(position), arm.rev.as_deref())?;
            let claims = claims_of(notes.written(), &project(&source));
            // Every task gets these with the notes, or none does.
            let is_given = |path: &str| {
                ctxlab_agents::is_agent_file(path)
                    || notes.covers(path)
                    || notes.pages().contains_key(path)
            };
            for kind in [ClaimKind::Path, ClaimKind::Command] {
                let needs =
                    claims.iter().filter(|claim| claim.kind == kind).flat_map(|claim| &claim.needs);
                sets.push(needs.filter(|need| !is_given(need.name())).cloned().collect());
            }
        }
        sets.retain(|needs: &BTreeSet<Need>| !needs.is_empty());
        Ok(Self(sets))
    }

    /// Whether the notes name nothing that a commit could lack.
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What `task` lacks, if that makes any arm's notes stale there; otherwise nothing.
    pub(crate) fn stale_in(&self, task: &Template) -> Vec<String> {
        let (project, mut names) = (project(task), BTreeSet::new());
        for needs in &self.0 {
            let lacking: Vec<&Need> = needs.iter().filter(|need| !project.meets(need)).collect();
            if lacking.len() * TOLERATED > needs.len() {
                names.extend(lacking.into_iter().map(|need| need.name().to_owned()));
            }
        }
        names.into_iter().collect()
    }
}
