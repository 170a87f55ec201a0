//! The scripts that manifests define, and the commands that start them.

use std::sync::LazyLock;

use regex::Regex;

use super::project::{Project, join};
use super::{is_among, pattern};
use crate::roots::{file_name, folder};

/// A name that is given to a runner of scripts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Script {
    pub(super) name: String,
    /// The names of the files that may define it.
    manifests: &'static str,
    /// Whether the name can only be a script's. In `pnpm vitest` it may be a program's.
    pub(super) is_certain: bool,
}

const PACKAGE: &str = "package.json";

impl Script {
    /// The script that `words` start. One behind a flag is not known, since the flag may choose another
    /// manifest.
    pub(super) fn of(words: &[&str]) -> Option<Self> {
        let (manifests, name, is_certain) = match *words {
            ["npm" | "pnpm", "run" | "run-script", name, ..] | ["npm", name @ "test", ..] => {
                (PACKAGE, name, true)
            }
            ["bun", "test" | "build", ..] => return None,
            ["bun" | "yarn", "run", name, ..] | ["bun" | "pnpm" | "yarn", name, ..] => {
                (PACKAGE, name, name.contains(':'))
            }
            ["make", name, ..] => ("GNUmakefile Makefile makefile", name, true),
            ["just", name, ..] => (".justfile Justfile justfile", name, true),
            ["task", name, ..] => ("Taskfile.yaml Taskfile.yml", name, true),
            ["poe", name, ..] => ("poe_tasks.toml pyproject.toml", name, true),
            ["mise", "run", name, ..] => (".mise.toml mise.toml", name, false),
            ["pdm" | "hatch", "run", name, ..] => ("hatch.toml pyproject.toml", name, false),
            _ => return None,
        };
        let chooses = |word: &&str| is_among(word, "-C -f -w --filter --prefix --workspace");
        let is_name = name.starts_with(char::is_alphanumeric)
            && !name.contains(['=', '/', '.', '|', '&', ';']);
        let is_certain = is_certain && !words.iter().any(chooses);
        is_name.then(|| Self { name: name.to_owned(), manifests, is_certain })
    }

    pub(super) fn is_defined_in(&self, project: &Project<'_>, dir: &str) -> bool {
        self.manifests.split(' ').filter_map(|name| join(dir, name)).any(|path| {
            let text = project.text(&path);
            if self.manifests == PACKAGE {
                let package = serde_json::from_str::<serde_json::Value>(&text).unwrap_or_default();
                return package["scripts"][&self.name].is_string();
            }
            text.lines().any(|line| defines(line, &self.name))
        })
    }

    /// Whether any folder's manifest defines it.
    pub(super) fn is_defined_anywhere(&self, project: &Project<'_>) -> bool {
        self.all_manifests(project).any(|path| self.is_defined_in(project, folder(path)))
    }

    /// Whether a manifest takes scripts from other files or makes them by a pattern, so that only
    /// running the command tells whether there is one.
    pub(super) fn may_be_hidden(&self, project: &Project<'_>) -> bool {
        static MORE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?m)^(-?includes?|import|mod|include_script)\b|^[^\s#=:]*[%$][^=\n]*:")
        });
        self.all_manifests(project).any(|path| MORE.is_match(&project.text(path)))
    }

    fn all_manifests<'p>(&self, project: &'p Project<'_>) -> impl Iterator<Item = &'p String> {
        project.files.iter().filter(|path| is_among(file_name(path), self.manifests))
    }
}

/// Whether `line` starts the target, the recipe, the key or the table called `name`.
fn defines(line: &str, name: &str) -> bool {
    let line = line.trim_start_matches([' ', '@']).trim_start_matches("alias ");
    if line.starts_with(['#', '\t']) {
        return false;
    }
    line.match_indices(name).any(|(at, _)| {
        let before = line[..at].trim_end_matches(['"', '\'']);
        let after = line[at + name.len()..].trim_start_matches(['"', '\'']);
        // One rule may have several targets, and a recipe's parameters stand before its colon.
        let is_rule = !before.contains([':', '=']) && after.starts_with([':', ' ']);
        let is_rule =
            is_rule && after.contains(':') && (before.is_empty() || before.ends_with(' '));
        let is_key = before.is_empty() && after.trim_start().starts_with(['=', '.']);
        is_rule
            || is_key
            || (before.starts_with('[') && before.ends_with('.') && after.starts_with([']', '.']))
    })
}
