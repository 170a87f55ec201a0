//! Which files are sources, and of what format.

use std::collections::HashSet;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::readers::{catalogue, codeowners};
use crate::roots::{file_name, folder, stem_and_extension};
use crate::{Config, Error, Format, Result};

/// In the singular, and without `architecture-` in front.
const DECISION_FOLDERS: [&str; 4] = ["adr", "decision", "decision-record", "decision-log"];

/// A file to read.
#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub(crate) name: String,
    pub(crate) format: Format,
    /// Which of the config's rules named it.
    pub(crate) rule: Option<usize>,
    /// False for YAML that is a source only if its text turns out to be Backstage's.
    pub(crate) is_certain: bool,
}

/// The `files` that the config does not exclude, by their own names or by a folder's above them.
pub(crate) fn eligible(files: &[String], config: &Config) -> Result<Vec<String>> {
    let excluded = globs(&config.exclude)?;
    let is_eligible = |name: &&String| {
        let folders = name.match_indices('/').map(|(at, _)| &name[..at]);
        excluded.is_empty() || !folders.chain([name.as_str()]).any(|path| excluded.is_match(path))
    };
    Ok(files.iter().filter(is_eligible).cloned().collect())
}

pub(crate) fn candidates(eligible: &[String], config: &Config) -> Result<Vec<Candidate>> {
    let rules = globs(config.source.iter().map(|rule| &rule.path))?;
    let mut found = Vec::new();
    for name in eligible {
        let rule = if rules.is_empty() { None } else { rules.matches(name).into_iter().min() };
        let (stem, extension) = stem_and_extension(name);
        let by_name = by_name(name, &stem, &extension);
        let (format, is_certain) = match rule.map(|rule| &config.source[rule]) {
            Some(rule) => {
                let unknown = || {
                    let hint = format!("set `format` in the source `{}`", rule.path);
                    Error::invalid(name, None, "its name does not show its format", hint)
                };
                (rule.format.or(by_name).or(by_extension(&extension)).ok_or_else(unknown)?, true)
            }
            None if !config.discover => continue,
            None => match (by_name, by_extension(&extension)) {
                (Some(format), _) => (format, true),
                (None, Some(Format::Yaml)) => (Format::Backstage, false),
                _ => continue,
            },
        };
        found.push(Candidate { name: name.clone(), format, rule, is_certain });
    }
    // Of a repository's CODEOWNERS files only the first is in force.
    let owners = found.iter().filter(|file| file.format == Format::Codeowners);
    let mut owners: Vec<_> =
        owners.map(|file| (codeowners::home(&file.name), &file.name)).collect();
    owners.sort_unstable();
    let pairs = owners.windows(2).filter(|pair| pair[0].0.0 == pair[1].0.0);
    let overruled: HashSet<String> = pairs.map(|pair| pair[1].1.clone()).collect();
    found.retain(|file| file.rule.is_some() || !overruled.contains(&file.name));
    Ok(found)
}

fn by_name(name: &str, stem: &str, extension: &str) -> Option<Format> {
    match (file_name(name), by_extension(extension)) {
        ("Cargo.toml", _) => Some(Format::Cargo),
        ("package.json", _) => Some(Format::Npm),
        ("CODEOWNERS", _) => Some(Format::Codeowners),
        (_, Some(Format::Yaml)) if stem.contains("catalog-info") => Some(Format::Backstage),
        (_, Some(Format::Decision)) => is_decision(name, stem).then_some(Format::Decision),
        (_, format) => format.filter(|_| catalogue::is_usual_name(stem)),
    }
}

fn by_extension(extension: &str) -> Option<Format> {
    match extension {
        "json" | "jsonl" | "ndjson" => Some(Format::Json),
        "yaml" | "yml" => Some(Format::Yaml),
        "toml" => Some(Format::Toml),
        "csv" | "tsv" => Some(Format::Csv),
        "md" | "markdown" | "mdx" | "rst" => Some(Format::Decision),
        _ => None,
    }
}

fn is_decision(name: &str, stem: &str) -> bool {
    let is_numbered = stem.strip_prefix("adr").is_some_and(|rest| {
        rest.trim_start_matches(['-', '_']).starts_with(|c: char| c.is_ascii_digit())
    });
    let is_filed = folder(name).to_lowercase().replace('_', "-").split('/').any(|part| {
        let part = part.trim_start_matches("architecture-").trim_start_matches("architectural-");
        DECISION_FOLDERS.contains(&part.trim_end_matches('s'))
    });
    // What is left of `adr000-template` or `_index`.
    let words = stem.trim_start_matches("adr").trim_start_matches(|c: char| !c.is_alphabetic());
    (is_numbered || is_filed) && !matches!(words, "readme" | "index" | "template" | "adr-template")
}

/// As in `.gitignore`, a glob without a slash matches at any depth.
pub(crate) fn globs<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Result<GlobSet> {
    let failed = |cause: globset::Error| {
        let hint = "write it like `services/**/*.yaml`";
        Error::invalid(cause.glob().unwrap_or("glob"), None, cause.kind().to_string(), hint)
    };
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let pattern = pattern.replace('\\', "/");
        let pattern = pattern.trim_end_matches('/');
        let depth = if pattern.contains('/') { "" } else { "**/" };
        let pattern =
            format!("{depth}{}", pattern.trim_start_matches("./").trim_start_matches('/'));
        set.add(GlobBuilder::new(&pattern).literal_separator(true).build().map_err(failed)?);
    }
    set.build().map_err(failed)
}
