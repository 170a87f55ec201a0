//! The code as one arm sees it: with its own notes, and without any other arm's.

use std::path::{Component, Path};

use ctxlab_corpus::{Corpus, File, Git};

use crate::checkouts::Changes;
use crate::corpora::{Kept, exactly, kept_notes};
use crate::error::{Error, Result};
use crate::native::skill_folder;
use crate::open::OpenStudy;
use crate::spec::{ArmSpec, LARGEST_TEXT};

impl ArmSpec {
    /// What this arm's packets and tools are made from.
    pub(crate) fn view(&self, study: &OpenStudy, corpus: &Corpus) -> Result<Corpus> {
        let Changes { mut hidden, hides_agent_files, pages, files, .. } =
            self.changes(study, corpus)?;
        let paths = corpus.files().iter().map(File::path).filter(|_| hides_agent_files);
        hidden.extend(paths.filter(|path| ctxlab_agents::is_agent_file(path)).map(exactly));
        let mut view = if hidden.is_empty() { corpus.clone() } else { corpus.without(hidden)? };
        for (path, bytes) in
            pages.iter().filter(|(path, _)| corpus.get(path).is_none()).chain(&files)
        {
            view = view.with_file(path, &String::from_utf8_lossy(bytes));
        }
        Ok(view)
    }

    /// How this arm's files differ from `corpus`, in its view and its checkouts alike.
    pub(crate) fn changes(&self, study: &OpenStudy, corpus: &Corpus) -> Result<Changes> {
        let notes = study.spec.arms.iter().filter_map(Self::notes_file);
        let notes = notes.map(|file| exactly(place_of(file)));
        let mut hidden: Vec<String> = notes.chain(study.corpora.globs(&self.withhold)).collect();
        // A template's file may lie in the repository, and notes may be a link to another file.
        let files =
            study.spec.arms.iter().filter_map(|arm| arm.notes_file().or(arm.file.as_deref()));
        hidden.extend(files.filter_map(|file| found_in(corpus, &study.base().join(file))));
        for name in study.spec.arms.iter().filter_map(Self::notes_file) {
            hidden.extend(copies(&study.corpora.whole()?, name));
        }
        let skills = study.spec.arms.iter().flat_map(|arm| &arm.skills);
        hidden.extend(
            skills.filter_map(|dir| found_in(corpus, skill_folder(&study.base().join(dir)))),
        );

        let (model, position) = (&study.models[&self.name], study.corpora.position_of(corpus));
        let mut changes = Changes {
            hidden,
            hides_agent_files: model.capabilities().loads_notes,
            ..Changes::default()
        };
        if model.capabilities().loads_notes {
            let notes = study.context().notes(self, position)?;
            for (path, bytes) in notes.pages().clone() {
                let is_own = study.context().is_contested(&path, &bytes, position)?;
                if is_own { &mut changes.files } else { &mut changes.pages }.push((path, bytes));
            }
            changes.files.extend(notes.configuration().clone());
            changes.files.extend(notes.files().clone());
            if self.is_config() {
                changes.originals = study.checkouts.tree(position, self.rev.as_deref())?;
            }
            let agent = ctxlab_agents::profile(model);
            let agent = agent.filter(|_| study.plan.version.places_notes_exactly());
            changes
                .hidden
                .extend(agent.into_iter().flat_map(ctxlab_agents::AgentProfile::also_loads));
            if !model.capabilities().is_managed {
                changes.files.extend(study.context().project_files(self, position)?);
            }
        } else {
            changes.files.extend(
                self.notes(study, corpus)?.into_iter().map(|(path, text)| (path, text.into())),
            );
        }
        for (path, file) in &self.add {
            let text = ctxlab_io::read_text(&study.base().join(file), LARGEST_TEXT)?;
            changes.files.push((path.trim_start_matches("./").to_owned(), text.into()));
        }
        Ok(changes)
    }

    /// The notes for a task on `corpus`, as paths there and texts.
    ///
    /// They are today's, whatever the task's commit: each repository's own file at its pin or at the
    /// arm's `rev`, or else the file beside the spec.
    pub(crate) fn notes(
        &self,
        study: &OpenStudy,
        corpus: &Corpus,
    ) -> Result<Vec<(String, String)>> {
        let Some(name) = self.notes_file() else { return Ok(Vec::new()) };
        if let Some(text) = &self.notes_text {
            // In a study of sections, a run may get none of them.
            let notes =
                (!text.trim().is_empty()).then(|| (place_of(name).to_owned(), text.clone()));
            return Ok(Vec::from_iter(notes));
        }
        if study.models[&self.name].capabilities().loads_notes {
            let text = study.context().notes(self, study.corpora.position_of(corpus))?.text();
            return Ok(Vec::from_iter(
                (!text.is_empty()).then(|| (place_of(name).to_owned(), text)),
            ));
        }
        let whole = study.corpora.whole_at(self.rev.as_deref())?;
        let kept = kept_notes(&whole, name);
        if kept.is_empty() && self.rev.is_none() {
            let text = ctxlab_io::read_text(&study.base().join(name), LARGEST_TEXT);
            let text = text.map_err(|cause| {
                let problem = format!(
                    "the notes `{name}` are neither in the corpus nor beside the spec: {}",
                    Error::from(cause).problem()
                );
                Error::new(problem, "name the file with the arm's `file`")
            })?;
            return Ok(vec![(place_of(name).to_owned(), text)]);
        }
        let mut notes = Vec::new();
        for Kept { path, repo_path, file } in kept {
            let path = match corpus.repos() {
                [only] if only.name() == whole.repos()[file.repo()].name() => repo_path,
                [_] => continue,
                _ => path,
            };
            notes.push((path.to_owned(), whole.read(file)?.to_string()));
        }
        Ok(notes)
    }
}

/// Globs for the files that hold the very text of the notes `name`, as a `CLAUDE.md` often does.
pub(super) fn copies(whole: &Corpus, name: &str) -> Vec<String> {
    let mut globs = Vec::new();
    for Kept { file: notes, .. } in kept_notes(whole, name) {
        let is_copy = |file: &&File| {
            file.id() == notes.id() && file.repo() == notes.repo() && file.size() > 0
        };
        globs.extend(whole.files().iter().filter(is_copy).map(|file| exactly(file.repo_path())));
    }
    globs
}

/// A glob for the file that `path` leads to, if that is inside one of the repositories.
fn found_in(corpus: &Corpus, path: &Path) -> Option<String> {
    let path = path.canonicalize().ok()?;
    corpus.repos().iter().find_map(|repo| {
        let inside = path.strip_prefix(repo.root().or(repo.git().map(Git::dir))?).ok()?;
        Some(exactly(&inside.to_str()?.replace(std::path::MAIN_SEPARATOR, "/")))
    })
}

/// Where a notes file lies in a checkout: one from outside goes to the root.
pub(crate) fn place_of(file: &str) -> &str {
    let is_inside = Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    if is_inside { file } else { file.rsplit(['/', '\\']).next().unwrap_or(file) }
}
