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
        links.push(cited(
            if is_tasks { "plan" } else { "packets" },
            &input.path,
            now,
            "the spec names it",
        ));
    }
    let today = plan.local.corpora(plan.spec(), Some(folder.path()), &[]);
    if let Err(error) =
        today.and_then(|today| repositories(plan, &today.under(plan.version), &mut links))
    {
        links.push(Link::failed("corpus", "repositories", LinkState::Missing, &error));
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
    let short = |commit: &Option<String>| {
        commit.iter().flat_map(|c| c.chars().take(10)).collect::<String>()
    };
    for (then, now) in plan.registered.repos.iter().zip(today.pins()) {
        links.push(if then.commit == now.commit {
            Link::new("corpus", &then.name, LinkState::Intact, "")
        } else {
            let detail =
                format!("studied at {}, and now at {}", short(&then.commit), short(&now.commit));
            Link::new("corpus", &then.name, LinkState::MovedOn, detail)
        });
    }
    if let Some(hash) = &plan.registered.corpus {
        links.push(if today.whole()?.hash() == *hash {
            Link::new("corpus", "files", LinkState::Intact, "")
        } else {
            Link::new(
                "corpus",
                "files",
                LinkState::MovedOn,
                "the repositories' files have changed since",
            )
        });
    }
    for arm in &plan.spec().arms {
        for citation in &arm.cites {
            let now = freshness(citation, &today.whole()?)?;
            links.push(cited(
                "packets",
                &citation.path,
                now,
                &format!("arm `{}` cites it", arm.name),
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
