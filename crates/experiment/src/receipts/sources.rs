//! Checks whether the repositories and files that an experiment was made from have changed since.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use ctxlab_corpus::Corpus;
use ctxlab_provenance::{Citation, State as Freshness};

use super::links::{Link, LinkState};
use crate::corpora::Corpora;
use crate::error::Result;
use crate::folder::{Folder, absolute};
use crate::plan::Plan;

/// Receipts on the files that the spec names.
pub(super) fn inputs(plan: &Plan) -> Vec<Citation> {
    let spec = plan.spec();
    let texts = spec.arms.iter().filter_map(|arm| arm.file.as_deref()).map(Path::new);
    let added = spec.arms.iter().flat_map(|arm| arm.add.values());
    let files: BTreeSet<&Path> =
        spec.tasks.file.iter().chain(added).map(AsRef::as_ref).chain(texts).collect();
    let cite = |file: &Path| {
        Some(Citation::new(file.to_str()?, fs::read(plan.local.base.join(file)).ok()?))
    };
    files.into_iter().filter_map(cite).collect()
}

/// Points the plan at `place`: the repository if it replaced the corpus, else the spec's folder.
pub(crate) fn relocate(plan: &mut Plan, place: Option<&Path>) -> Result<()> {
    let Some(place) = place.map(absolute).transpose()? else { return Ok(()) };
    let local = &mut plan.local;
    if local.repo.is_some() {
        local.repo = Some(place);
    } else {
        local.spec = local.spec.as_deref().and_then(Path::file_name).map(|name| place.join(name));
        local.base = place;
    }
    Ok(())
}

pub(crate) fn check(plan: &Plan, folder: &Folder, inputs: &[Citation]) -> Vec<Link> {
    let mut links = Vec::new();
    for input in inputs {
        let is_tasks = plan.spec().tasks.file.as_deref() == Some(Path::new(&input.path));
        let now = input.check(fs::read(plan.local.base.join(&input.path)).ok());
        let stage = if is_tasks { "plan" } else { "packets" };
        links.push(cited(stage, &input.path, now, "the spec names it"));
    }
    let today = plan.local.corpora(plan.spec(), Some(folder.path()), &[]);
    if let Err(error) =
        today.and_then(|today| repositories(plan, &today.under(plan.version), &mut links))
    {
        links.push(Link::new("corpus", "repositories", LinkState::Missing, error.problem()));
    }
    links.into_iter().map(|link| Link { is_source: true, ..link }).collect()
}

fn cited(stage: &'static str, path: &str, now: Freshness, by: &str) -> Link {
    match now {
        Freshness::Fresh => Link::new(stage, path, LinkState::Intact, ""),
        Freshness::Missing => {
            Link::new(stage, path, LinkState::Missing, format!("{by}, and it is gone"))
        }
        _ => Link::new(stage, path, LinkState::MovedOn, format!("{by}, and it has changed")),
    }
}

fn repositories(plan: &Plan, today: &Corpora, links: &mut Vec<Link>) -> Result<()> {
    for (then, now) in plan.registered.repos.iter().zip(today.pins()) {
        let [old, new] = [&then.commit, &now.commit].map(|commit| commit.as_deref().unwrap_or(""));
        let detail = format!("studied at {old:.10}, and now at {new:.10}");
        links.push(Link::new("corpus", &then.name, LinkState::MovedOn, detail).unless(old == new));
    }
    if let Some(hash) = &plan.registered.corpus {
        let detail = "the repositories' files have changed since";
        let link = Link::new("corpus", "files", LinkState::MovedOn, detail);
        links.push(link.unless(today.whole()?.hash() == *hash));
    }
    for arm in &plan.spec().arms {
        for citation in &arm.cites {
            let by = format!("arm `{}` cites it", arm.name);
            links.push(cited(
                "packets",
                &citation.path,
                freshness(citation, &today.whole()?)?,
                &by,
            ));
        }
    }
    Ok(())
}

/// With several repositories, a citation may leave out which one it means.
fn freshness(citation: &Citation, corpus: &Corpus) -> Result<Freshness> {
    let files = corpus
        .files()
        .iter()
        .filter(|file| [file.path(), file.repo_path()].contains(&&*citation.path));
    let mut best = Freshness::Missing;
    for file in files {
        best = best.min(citation.check(Some(corpus.read(file)?.as_bytes())));
    }
    Ok(best)
}
