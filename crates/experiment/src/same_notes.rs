//! Whether a change leaves the notes as they were, so that there is nothing to test.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::checkouts::Checkouts;
use crate::corpora::kept_notes;
use crate::error::Result;
use crate::native::{Context, Memo};
use crate::plan::Local;
use crate::spec::Spec;

/// Whether every arm would get the same notes. This mines nothing, and so is quick.
pub(crate) fn have_same_notes(given: &Spec) -> Result<bool> {
    let (spec, local) = Local::resolve(given)?;
    let (models, corpora) = (spec.models()?, local.corpora(&spec, None)?);
    let checkouts = Checkouts::new(&spec, &corpora, Vec::new(), Arc::default())?;
    let (base, memo) = (&*local.base, &Memo::default());
    let context = Context { spec: &spec, models: &models, checkouts: &checkouts, base, memo };
    let mut all = BTreeSet::new();
    for arm in &spec.arms {
        let Some(name) = arm.notes_file().filter(|_| arm.rev.is_some()) else { return Ok(false) };
        let mut files = BTreeMap::new();
        if models[&arm.name].capabilities().loads_notes {
            let notes = context.notes(arm, (corpora.repos().count() == 1).then_some(0))?;
            files.extend(notes.files().clone().into_iter().chain(notes.pages().clone()));
        } else {
            let whole = corpora.whole_at(arm.rev.as_deref())?;
            for kept in kept_notes(&whole, name) {
                files.insert(kept.path.to_owned(), whole.read(kept.file)?.as_bytes().to_vec());
            }
        }
        all.insert(files);
    }
    Ok(all.len() == 1)
}
