//! Why a set-up or a test runner failed, read from what it printed.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::pattern;

/// The most lines and bytes of an excerpt.
const EXCERPT: (usize, usize) = (15, 1500);

/// Why a program failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// The disk or the memory was full.
    Space,
    /// A registry refused the login.
    Login,
    /// The installed interpreter or compiler is not one that the project allows.
    Version,
    /// A host could not be reached.
    Network,
    /// A program is not installed.
    Program,
    /// A module that the code imports is not installed, or not built.
    Module,
    /// The output does not say.
    #[default]
    Unknown,
}

/// How programs word each cause. One that explains a later one comes before it.
static SIGNS: LazyLock<[(Cause, Regex); 6]> = LazyLock::new(|| {
    [
        (Cause::Space, "No space left on device|ENOSPC|Disk quota exceeded|Cannot allocate memory"),
        (Cause::Login, r"\bE40[13]\b|401 (Unauthorized|Client Error)|403 (Forbidden|Client Error)|ERR_PNPM_FETCH_40[13]"),
        (
            Cause::Version,
            r"No interpreter found|python-build-standalone|requires a different Python|pyenv: version|error.*EBADENGINE|ERR_PNPM_UNSUPPORTED_ENGINE|requires (at least )?Node|requires rustc|requires go >=|toolchain .* is not installed|syncing channel updates.*\nerror|Required uv version",
        ),
        (
            Cause::Network,
            r"(?i)could not resolve (host|proxy)|name resolution|name or service not known|dns error|\b(ENOTFOUND|EAI_AGAIN|ECONNRESET|ETIMEDOUT)\b|ECONNREFUSED|network is unreachable|failed to (connect|establish)|connection (refused|reset|timed out)|dial tcp|unable to access 'http|certificate.verify.failed|error sending request|Read timed out|50[234] (Bad Gateway|Service Unavailable|Gateway Time)",
        ),
        (
            Cause::Program,
            r"(?m): (command )?not found$|^env: .*No such file|spawn \S+ ENOENT|executable file not found|ensurepip is not available|linker .* not found|No such file or directory: '[\w+-]+'$",
        ),
        (Cause::Module, r"No module named|Cannot find (module|package)|Failed to resolve (import|entry)"),
    ]
    .map(|(cause, signs)| (cause, pattern(signs)))
});

impl Cause {
    /// The cause that a failed program's `output` shows, and the lines that show it. With no known
    /// cause, those start at its first error. Frames of stack traces are left out.
    pub fn of(output: &str) -> (Self, String) {
        static FRAME: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"(?m)^\s+(at |❯ ).*[:(].*\n|^ +File ".*", line \d+.*\n(    .*\n)*|^\s*\n"#)
        });
        static ERROR: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?im)^\W*(\w+ )?(\w*error|err!?|fatal|panic|ERR_\w+)\b"));
        let output = format!("{}\n", ctxlab_io::secrets::remove(output.trim_end()));
        let text = FRAME.replace_all(&output, "");
        let known = SIGNS.iter().find_map(|(cause, signs)| Some((*cause, signs.find(&text)?)));
        let lines: Vec<&str> = text.lines().collect();
        let found = known.map(|(_, found)| found).or_else(|| ERROR.find(&text));
        let first = found.map_or(lines.len().saturating_sub(EXCERPT.0), |found| {
            text[..found.end()].matches('\n').count().saturating_sub(2)
        });
        let short = lines[first..]
            .iter()
            .take(EXCERPT.0)
            .map(|line| &line[..line.floor_char_boundary(300)]);
        let mut excerpt = short.collect::<Vec<_>>().join("\n");
        excerpt.truncate(excerpt.floor_char_boundary(EXCERPT.1));
        (known.map_or(Self::Unknown, |(cause, _)| cause), excerpt)
    }

    /// The known cause that `output` shows, and the line that shows it.
    pub(crate) fn shown_in(output: &str) -> Option<(Self, &str)> {
        SIGNS.iter().find_map(|(cause, signs)| {
            let start = output[..signs.find(output)?.start()].rfind('\n').map_or(0, |at| at + 1);
            Some((*cause, output[start..].lines().next()?))
        })
    }

    /// Whether the same command may work on another machine, or on this one later.
    pub fn is_machines(self) -> bool {
        !matches!(self, Self::Module | Self::Unknown)
    }

    /// The next step.
    pub fn hint(self) -> &'static str {
        match self {
            Self::Space => {
                "free some space or memory, or move TMPDIR and CTXLAB_CACHE to a larger disk"
            }
            Self::Login => {
                "put a token for that registry in the package manager's own settings; set-up gets neither `.netrc` nor SSH keys"
            }
            Self::Version => {
                "install the version that the project asks for, and put it on the PATH"
            }
            Self::Network => {
                "check the network, the proxy and the registry's address; set-up has the network, and tests have none"
            }
            Self::Program => "install that program, and put it on the PATH",
            Self::Module => "give set-up and test commands that install or build that module",
            Self::Unknown => "give the set-up and test commands that work in a fresh clone",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_put_down_to_its_cause() {
        for (output, cause) in [
            ("npm error code ENOSPC", Cause::Space),
            ("npm error code E401", Cause::Login),
            ("Failed to download https://h/python-build-standalone/x\n dns error", Cause::Version),
            ("info: syncing channel updates for 1.97.1\nerror: could not create", Cause::Version),
            ("fatal: unable to access 'https://h/': Could not resolve host: h", Cause::Network),
            ("sh: 1: go: not found", Cause::Program),
            ("E   ModuleNotFoundError: No module named 'six'", Cause::Module),
            ("AssertionError: 2 != 3", Cause::Unknown),
        ] {
            assert_eq!(Cause::of(output), (cause, output.to_owned()));
        }
    }

    #[test]
    fn an_excerpt_has_the_error_and_not_its_stack() {
        let (noise, frames) =
            ("loading\n".repeat(40), "    at load (file:///a.js:1:2)\n".repeat(40));
        let (_, excerpt) = Cause::of(&format!("{noise}Error: no such project\n{frames}{noise}"));
        assert_eq!(
            excerpt.lines().skip(2).take(2).collect::<Vec<_>>(),
            ["Error: no such project", "loading"]
        );
    }
}
