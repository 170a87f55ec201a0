//! The facts file: JSON Lines of a header, the checkouts, the sources and the facts.
//!
//! A checkout's commit is written only once, so that a new commit changes one line of a diff.

use std::io::Write;
use std::path::{Path, PathBuf};

use ctxlab_io::AtomicFile;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::roots::{Root, Roots, slashed, without_dots};
use crate::{Config, Error, Facts, Result};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 2 << 30;
const REBUILD: &str = "restore the file, or build the facts again";

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    checkouts: usize,
    sources: usize,
    facts: usize,
    /// One for each of the config's repositories, which are relative to this file.
    prefixes: Vec<String>,
    config: Config,
}

impl Facts {
    /// Writes the facts file, atomically. It finds the repositories by relative paths, so it can be
    /// committed with them.
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut file = AtomicFile::create(path)?;
        let home = home(path)?;
        let mut config = self.config.clone();
        config.repos = self.roots.0.iter().map(|root| relative(&home, &root.dir)).collect();
        let header = Header {
            version: VERSION,
            checkouts: self.checkouts.len(),
            sources: self.sources.len(),
            facts: self.list.len(),
            prefixes: self.roots.0.iter().map(|root| root.prefix.clone()).collect(),
            config,
        };
        write_lines(&mut file, &[header])
            .and_then(|()| write_lines(&mut file, &self.checkouts))
            .and_then(|()| write_lines(&mut file, &self.sources))
            .and_then(|()| write_lines(&mut file, &self.list))
            .map_err(|cause| Error::file("write", path, cause))?;
        file.commit()
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: &Path) -> Result<Self> {
        let text = ctxlab_io::read_text(path, MAX_BYTES)?;
        let lines: Vec<_> =
            text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()).collect();
        let (first, rest) = lines.split_first().unwrap_or((&("", 1), &[]));
        refuse_newer(path, first.0, VERSION)?;
        let Header { checkouts, sources, facts, prefixes, config, .. } = parse_line(path, first)?;
        let expected = checkouts.saturating_add(sources).saturating_add(facts);
        if rest.len() != expected {
            let problem =
                format!("the header counts {expected} lines below it, not {}", rest.len());
            return Err(Error::invalid(path.display(), first.1, problem, REBUILD));
        }
        let home = home(path)?;
        let roots = prefixes.into_iter().zip(&config.repos).map(|(prefix, dir)| {
            let dir = without_dots(&home.join(dir));
            Root { prefix, dir: dir.canonicalize().unwrap_or(dir) }
        });
        Ok(Self {
            roots: Roots(roots.collect()),
            config,
            checkouts: parse_lines(path, &rest[..checkouts])?,
            sources: parse_lines(path, &rest[checkouts..][..sources])?,
            list: parse_lines(path, &rest[checkouts + sources..])?,
            skipped: Vec::new(),
        })
    }

    /// Looks for the repositories in other folders, given in the order of the build.
    pub fn relocate(&mut self, repos: &[PathBuf]) -> Result<()> {
        if repos.len() != self.roots.0.len() {
            let problem =
                format!("{} given, but the facts come from {}", repos.len(), self.roots.0.len());
            let hint = "name each, in the build's order";
            return Err(Error::invalid("repositories", None, problem, hint));
        }
        for (root, dir) in self.roots.0.iter_mut().zip(repos) {
            root.dir = dir.canonicalize().map_err(|cause| Error::file("open", dir, cause))?;
        }
        Ok(())
    }
}

fn write_lines(file: &mut impl Write, items: &[impl Serialize]) -> std::io::Result<()> {
    items.iter().try_for_each(|item| {
        serde_json::to_writer(&mut *file, item)?;
        file.write_all(b"\n")
    })
}

fn parse_line<T: DeserializeOwned>(path: &Path, &(text, line): &(&str, usize)) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| {
        let problem = format!("not a line of a facts file: {cause}");
        Error::invalid(path.display(), line, problem, REBUILD)
    })
}

fn parse_lines<T: DeserializeOwned + Send>(path: &Path, lines: &[(&str, usize)]) -> Result<Vec<T>> {
    lines.par_iter().map(|line| parse_line(path, line)).collect()
}

/// The real folder of the facts file.
fn home(path: &Path) -> Result<PathBuf> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    parent
        .unwrap_or(Path::new("."))
        .canonicalize()
        .map_err(|cause| Error::file("open", path, cause))
}

fn relative(from: &Path, to: &Path) -> PathBuf {
    let ups = from.ancestors().enumerate();
    let mut ways = ups
        .filter_map(|(ups, base)| Some("../".repeat(ups) + &slashed(to.strip_prefix(base).ok()?)));
    // Two Windows drives have no way between them.
    ways.next()
        .map_or_else(|| to.to_owned(), |way| if way.is_empty() { ".".into() } else { way.into() })
}

/// Looks at the version alone, since a newer format may differ in everything else.
fn refuse_newer(path: &Path, json: &str, known: u32) -> Result<()> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    match serde_json::from_str(json) {
        Ok(Versioned { version }) if version > known => {
            let problem =
                format!("format version {version} is newer than {known}, which this build reads");
            Err(Error::invalid(path.display(), None, problem, "upgrade ctxlab"))
        }
        _ => Ok(()),
    }
}
