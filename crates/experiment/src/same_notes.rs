//! Whether the notes differ between two revisions. This mines nothing, and so is quick.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::checkouts::Checkouts;
use crate::corpora::{Corpora, kept_notes};
use crate::earlier::Format;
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

/// Sentences on what the arms of `given` differ in, or set, and no run tests.
pub(crate) fn untested(given: &Spec) -> Result<Vec<String>> {
    let (spec, local) = Local::resolve(given)?;
    let corpora = local.corpora(&spec, None, &[])?;
    with_context(&spec, &local.base, &corpora, |context| {
        Ok(Vec::from_iter(context.untested(corpora.sole())?))
    })
}

/// For each arm, the files of its notes and of its set-up, by their paths.
pub(crate) fn notes_of(
    spec: &Spec,
    base: &Path,
    corpora: &Corpora,
) -> Result<Vec<BTreeMap<String, Vec<u8>>>> {
    let of_arm = |context: &Context, arm: &ArmSpec| {
        let mut files = BTreeMap::new();
        let Some(name) = arm.notes_file() else { return Ok(files) };
        if context.models[&arm.name].capabilities().loads_notes {
            let notes = context.notes(arm, corpora.sole())?;
            files.extend(
                [notes.files(), notes.pages(), notes.configuration()]
                    .into_iter()
                    .flat_map(Clone::clone),
            );
        } else {
            let whole = corpora.whole_at(arm.rev.as_deref())?;
            for kept in kept_notes(&whole, name) {
                files.insert(kept.path.to_owned(), whole.read(kept.file)?.as_bytes().to_vec());
            }
        }
        Ok(files)
    };
    with_context(spec, base, corpora, |context| {
        spec.arms.iter().map(|arm| of_arm(context, arm)).collect()
    })
}

pub(crate) fn with_context<T>(
    spec: &Spec,
    base: &Path,
    corpora: &Corpora,
    read: impl FnOnce(&Context) -> Result<T>,
) -> Result<T> {
    let (models, memo) = (&spec.models()?, &Memo::default());
    let checkouts = &Checkouts::new(spec, corpora, Vec::new(), Arc::default())?;
    read(&Context { spec, models, checkouts, base, memo, format: Format::NEWEST })
}
