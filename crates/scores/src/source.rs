//! Finds out whose results a file or folder holds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ctxlab_io::read_text;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::run::ArmRuns;
use crate::{Error, MAX_BYTES, Result, harbor, inspect, json, promptfoo};

const FORMATS: &str = "give a CSV table, an Inspect log or folder of logs, the file of \
                       `promptfoo eval -o FILE.json`, or a Harbor job's folder";

pub(crate) enum Source {
    Sheet { name: String, text: String },
    Runs(Vec<ArmRuns>),
}

/// The keys that tell the JSON formats apart. Other harnesses use `eval` and `results` too.
#[derive(Deserialize)]
struct Shape {
    eval: Option<Box<RawValue>>,
    results: Option<Box<RawValue>>,
    n_total_trials: Option<IgnoredAny>,
}

pub(crate) fn open(path: &Path) -> Result<Source> {
    if path.is_dir() {
        return folder(path);
    }
    if has_extension(path, "eval") {
        return Ok(Source::Runs(vec![inspect::read_archive(path)?]));
    }
    // The path may be a pipe, so it is read once.
    let text = read_text(path, MAX_BYTES)?;
    let is_json = match text.trim_start().bytes().next() {
        Some(b'{') => !has_extension(path, "csv"),
        Some(b'[' | b'`' | b'/') | None => has_extension(path, "json"),
        _ => false,
    };
    if !is_json {
        return Ok(Source::Sheet { name: path.display().to_string(), text });
    }
    let unknown = || Error::at(path, "these are not the results of a known harness", FORMATS);
    from_json(path, &text)?.map(Source::Runs).ok_or_else(unknown)
}

fn from_json(path: &Path, text: &str) -> Result<Option<Vec<ArmRuns>>> {
    if text.trim_start().starts_with('[') {
        return Ok(None);
    }
    Ok(match json::parse(path.display(), text)? {
        Shape { eval: Some(eval), .. } if has_key(&eval, "task") => {
            Some(vec![inspect::read_json(path, text)?])
        }
        Shape { results: Some(results), .. } if has_key(&results, "results") => {
            Some(promptfoo::read(path, text)?)
        }
        Shape { n_total_trials: Some(_), .. } => {
            let job = path.parent().filter(|job| !job.as_os_str().is_empty());
            Some(harbor::read(job.unwrap_or(Path::new(".")))?)
        }
        _ => None,
    })
}

fn has_key(json: &RawValue, key: &str) -> bool {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(json.get())
        .is_ok_and(|keys| keys.contains_key(key))
}

fn folder(path: &Path) -> Result<Source> {
    if harbor::is_job(path)? {
        return Ok(Source::Runs(harbor::read(path)?));
    }
    let mut parts = Vec::new();
    for entry in entries(path)? {
        if entry.is_dir() {
            if harbor::is_job(&entry)? {
                parts.extend(harbor::read(&entry)?);
            }
        } else if has_extension(&entry, "eval") {
            parts.push(inspect::read_archive(&entry)?);
        } else if has_extension(&entry, "json") {
            parts.extend(from_json(&entry, &read_text(&entry, MAX_BYTES)?)?.unwrap_or_default());
        }
    }
    if parts.is_empty() {
        return Err(Error::at(path, "the folder has no results of a known harness", FORMATS));
    }
    Ok(Source::Runs(parts))
}

/// What a folder holds, in order of name. Hidden files, such as macOS's `._NAME`, are left out.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let failed = |cause| ctxlab_io::Error::file("list", folder, cause);
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(folder).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}
