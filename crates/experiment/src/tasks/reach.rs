//! Leaves out the tasks whose fix an agent could read in its checkout or its notes. Copies in an
//! environment need no decision here, since each checkout hides them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ctxlab_suites::Fix;
use ctxlab_tasks::Task;

use crate::checkouts::Site;
use crate::corpora::Corpora;
use crate::error::{Context as _, Result};
use crate::native::{Context, read_skill};
use crate::parallel::in_parallel;
use crate::spec::{ArmSpec, LARGEST_TEXT};

/// Removes from `tasks` those whose fix is in reach, and says for each where. The `settled` ones
/// have runs under these very arms, and stay.
pub(crate) fn leave_out(
    tasks: &mut Vec<Task>,
    settled: &[Task],
    context: &Context<'_>,
    corpora: &Corpora,
) -> Result<BTreeMap<String, String>> {
    let due: Vec<&Task> =
        tasks.iter().filter(|task| task.test.is_some() && !settled.contains(task)).collect();
    let found = in_parallel(&due, |task| {
        search(task, context, corpora).with_context(|| format!("task `{}`", task.id))
    })?;
    let found = due.iter().zip(found).filter_map(|(task, place)| Some((task.id.clone(), place?)));
    let found: BTreeMap<_, _> = found.collect();
    tasks.retain(|task| !found.contains_key(&task.id));
    Ok(found)
}

/// Where an agent could read the fix of `task`, if anywhere.
pub(super) fn search(
    task: &Task,
    context: &Context<'_>,
    corpora: &Corpora,
) -> Result<Option<String>> {
    let code = corpora.for_task(task)?;
    let site = Site::of(task, &code, corpora);
    let base = context.checkouts.base(&site)?;
    // The check of the tests tells of a fix that does not apply.
    let fix = context.checkouts.fix(&site).filter(|fix| base.patched(fix).is_ok());
    let Some(fix) = fix else { return Ok(None) };
    let fix = Fix::new(&base, &fix).map_err(ctxlab_tasks::Error::from)?;
    if let Some(path) = fix.committed() {
        return Ok(Some(format!("`{path}` holds it")));
    }
    for arm in &context.spec.arms {
        let given = given(arm, context, corpora.position_of(&code.indexed))?;
        let quote = fix.quoted_in(&given, &task.question).map_err(ctxlab_tasks::Error::from)?;
        if let Some(quote) = quote {
            let quote: String = ctxlab_io::secrets::remove(&quote).chars().take(80).collect();
            return Ok(Some(format!("`{}` is told \"{quote}\"", arm.name)));
        }
    }
    Ok(None)
}

/// All that people wrote and `arm` gives to every task. A `curated` text is meant to tell.
fn given(arm: &ArmSpec, context: &Context<'_>, position: Option<usize>) -> Result<String> {
    let notes = context.notes(arm, position)?;
    let mut files: Vec<Vec<u8>> = [notes.files(), notes.pages(), notes.configuration()]
        .into_iter()
        .flat_map(BTreeMap::values)
        .cloned()
        .collect();
    for dir in &arm.skills {
        files.extend(read_skill(&context.base.join(dir))?.files.into_values());
    }
    let template = arm.file.iter().filter(|_| arm.notes_file().is_none()).map(PathBuf::from);
    // A file that cannot be read is reported when its packet is built.
    let read = |file| ctxlab_io::read_text(&context.base.join(file), LARGEST_TEXT).ok();
    let texts = template.chain(arm.add.values().cloned()).filter_map(read).chain(arm.text.clone());
    files.extend(texts.map(String::into_bytes));
    Ok(String::from_utf8_lossy(&files.join(&b'\n')).into_owned())
}
