//! Names the arms. Results share an arm only if the caller says so, or if they are one model's runs
//! of different tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::run::ArmRuns;
use crate::{Error, Result};

/// Sets each part's `arm` to its final name.
pub(crate) fn name(parts: &mut [ArmRuns]) -> Result<()> {
    check_distinct(parts)?;
    // A model that two agents drove is two arms.
    rename(parts, |part, all| {
        let is_shared = all.iter().any(|other| other.arm == part.arm && other.agent != part.agent);
        if is_shared { format!("{}/{}", part.agent, part.arm) } else { part.arm.clone() }
    });
    // So are two settings of one provider or agent in one file.
    rename(parts, |part, all| {
        let twins: Vec<&ArmRuns> = all
            .iter()
            .filter(|other| (&other.file, &other.arm) == (&part.file, &part.arm))
            .collect();
        match twins.iter().position(|&twin| std::ptr::eq(twin, part)) {
            Some(index) if twins.len() > 1 => format!("{}#{}", part.arm, index + 1),
            _ => part.arm.clone(),
        }
    });
    let unnamed = || parts.iter().filter(|part| part.given_name.is_none());
    let (across, within) = (repeated(unnamed(), |_| None), repeated(unnamed(), |p| Some(&p.given)));
    rename(parts, |part, all| {
        let is_by_file = part.given_name.is_none() && within.contains(&part.arm);
        let place =
            |part: &'_ ArmRuns| if is_by_file { part.file.clone() } else { part.given.clone() };
        let label = match &part.given_name {
            Some(name) => name.clone(),
            None if across.contains(&part.arm) => label(&place(part), all),
            None => return part.arm.clone(),
        };
        let is_alone = all.iter().all(|other| place(other) != place(part) || other.arm == part.arm);
        if is_alone { label } else { format!("{label}/{}", part.arm) }
    });
    // Flags take lists of arms with commas between them.
    rename(parts, |part, _| part.arm.trim().replace(|c: char| c == ',' || c.is_control(), "_"));
    let unnamed = || parts.iter().filter(|part| part.given_name.is_none());
    let clashes = repeated(unnamed(), |_| None);
    let is_given = |arm: &str| parts.iter().any(|p| p.given_name.is_some() && p.arm == arm);
    match unnamed().find(|part| clashes.contains(&part.arm) || is_given(&part.arm)) {
        Some(part) => {
            let problem = format!("two arms would be called `{}`", part.arm);
            Err(Error::at(&part.file, problem, "name each one, as NAME=PATH"))
        }
        None => Ok(()),
    }
}

fn rename(parts: &mut [ArmRuns], name: impl Fn(&ArmRuns, &[ArmRuns]) -> String) {
    let names: Vec<String> = parts.iter().map(|part| name(part, parts)).collect();
    parts.iter_mut().zip(names).for_each(|(part, name)| part.arm = name);
}

/// The arms under which two parts of one `scope` have the same task.
fn repeated<'a>(
    parts: impl Iterator<Item = &'a ArmRuns>,
    scope: impl Fn(&'a ArmRuns) -> Option<&'a Path>,
) -> BTreeSet<String> {
    let (mut owners, mut arms) = (BTreeMap::new(), BTreeSet::new());
    for (index, part) in parts.enumerate() {
        let ids = part.runs.iter().map(|run| (&part.arm, scope(part), &run.id));
        if ids.filter(|&id| *owners.entry(id).or_insert(index) != index).count() > 0 {
            arms.insert(part.arm.clone());
        }
    }
    arms
}

/// A file's stem or a folder's name, or the whole path if another one has that too.
fn label(path: &Path, all: &[ArmRuns]) -> String {
    let short = |path: &Path| {
        let name = if path.is_dir() { path.file_name() } else { path.file_stem() };
        name.map(|name| name.to_string_lossy().into_owned())
    };
    let own = short(path);
    let mut others = all.iter().flat_map(|part| [&part.file, &part.given]).filter(|p| *p != path);
    let is_unique = others.all(|other| short(other) != own);
    own.filter(|_| is_unique).unwrap_or_else(|| path.components().as_path().display().to_string())
}

/// Results that are given twice would count as replicates that agree perfectly.
fn check_distinct(parts: &[ArmRuns]) -> Result<()> {
    let mut seen = BTreeMap::new();
    for part in parts {
        let file = part.file.canonicalize().unwrap_or_else(|_| part.file.clone());
        let (first, argument) = *seen.entry(file).or_insert((&part.file, part.argument));
        if argument != part.argument {
            let problem = format!("these results were given already, as {}", first.display());
            return Err(Error::at(&part.file, problem, "give each file once"));
        }
    }
    Ok(())
}
