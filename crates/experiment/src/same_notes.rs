//! Whether the notes differ between two revisions. This mines nothing, and so is quick.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::checkouts::Checkouts;
use crate::corpora::{Corpora, kept_notes};
use crate::error::Result;
use crate::native::{Context, Memo};
use crate::plan::Local;
use crate::spec::{ArmSpec, Spec};

/// Whether every arm takes its notes from a revision, and would get the same ones.
pub(crate) fn have_same_notes(given: &Spec) -> Result<bool> {
    let (spec, local) = Local::resolve(given)?;
    if !spec.arms.iter().all(|arm| arm.notes_file().is_some() && arm.rev.is_some()) {
        return Ok(false);
    }
    let all = notes_of(&spec, &local.base, &local.corpora(&spec, None, &[])?)?;
    Ok(all.windows(2).all(|pair| pair[0] == pair[1]))
}

/// For each arm, the files of its notes by their paths.
pub(crate) fn notes_of(
    spec: &Spec,
    base: &Path,
    corpora: &Corpora,
) -> Result<Vec<BTreeMap<String, Vec<u8>>>> {
    let (models, memo) = (&spec.models()?, &Memo::default());
    let checkouts = &Checkouts::new(spec, corpora, Vec::new(), Arc::default())?;
    let context = Context { spec, models, checkouts, base, memo };
    let of_arm = |arm: &ArmSpec| {
        let mut files = BTreeMap::new();
        let Some(name) = arm.notes_file() else { return Ok(files) };
        if models[&arm.name].capabilities().loads_notes {
            let notes = context.notes(arm, (corpora.repos().count() == 1).then_some(0))?;
            files.extend(notes.files().clone().into_iter().chain(notes.pages().clone()));
        } else {
            let whole = corpora.whole_at(arm.rev.as_deref())?;
            for kept in kept_notes(&whole, name) {
                files.insert(kept.path.to_owned(), whole.read(kept.file)?.as_bytes().to_vec());
            }
        }
        Ok(files)
    };
    spec.arms.iter().map(of_arm).collect()
}
