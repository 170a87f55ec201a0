//! What a commit did to one file, once comments and layout are set aside.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Change {
    /// Only layout, quotes, comments or docstrings.
    Formatting,
    /// Only a version number.
    Version,
    Code {
        /// How much more often each line of code is there, for those where that is not zero.
        balance: BTreeMap<String, isize>,
    },
}

static VERSION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)^[\w .:&]*version\w*[\w :&]*= *[("']+v?\d+[.,] ?\d+"#));

impl Change {
    pub(super) fn between(path: &str, old: &str, new: &str) -> Self {
        let (head, old, new) = differing(old, new);
        let comments = Comments::of(path);
        let open = comments.is_open_after(head);
        let (old, new) = (comments.code(old, open), comments.code(new, open));
        if bare(&old).eq(bare(&new)) {
            return Self::Formatting;
        }
        let mut balance = HashMap::<&str, isize>::new();
        for (lines, step) in [(&old, -1), (&new, 1)] {
            for line in lines {
                *balance.entry(line).or_default() += step;
            }
        }
        balance.retain(|_, count| *count != 0);
        if !balance.is_empty() && balance.keys().all(|line| VERSION.is_match(line)) {
            return Self::Version;
        }
        Self::Code { balance: balance.into_iter().map(|(line, by)| (line.into(), by)).collect() }
    }
}

/// The lines that both texts start with, and what is left of each without its shared last lines.
fn differing<'a>(old: &'a str, new: &'a str) -> (&'a str, &'a str, &'a str) {
    fn shared<'a>(old: impl Iterator<Item = &'a str>, new: impl Iterator<Item = &'a str>) -> usize {
        old.zip(new).take_while(|(old, new)| old == new).map(|(line, _)| line.len()).sum()
    }
    let lines = |text: &'a str| text.split_inclusive('\n');
    let (head, old) = old.split_at(shared(lines(old), lines(new)));
    let new = &new[head.len()..];
    let tail = shared(lines(old).rev(), lines(new).rev());
    (head, &old[..old.len() - tail], &new[..new.len() - tail])
}

/// The bytes that a formatter leaves alone.
fn bare<'a>(lines: &'a [&str]) -> impl Iterator<Item = u8> + 'a {
    let bytes = lines.iter().flat_map(|line| line.bytes());
    let kept = bytes.filter(|byte| !byte.is_ascii_whitespace() && !b",;".contains(byte));
    kept.map(|byte| if byte == b'\'' { b'"' } else { byte })
}

/// A language's comment marks. Going by lines and not by a grammar is what keeps mining fast,
/// and lets it read any language.
#[derive(Clone, Copy)]
struct Comments {
    line: &'static str,
    open: &'static str,
    close: &'static str,
}

impl Comments {
    fn of(path: &str) -> Self {
        let (line, open, close) = match path.rsplit('.').next().unwrap_or_default() {
            "py" | "pyi" | "pyx" | "ex" | "exs" | "jl" => ("#", "\"\"\"", "\"\"\""),
            "rb" | "sh" | "bash" | "zsh" | "pl" | "pm" | "r" | "R" | "nim" => {
                ("#", "=begin", "=end")
            }
            "lua" | "hs" | "sql" | "elm" => ("--", "/*", "*/"),
            _ => ("//", "/*", "*/"),
        };
        Self { line, open, close }
    }

    /// Whether `head` ends inside a block comment or a docstring.
    fn is_open_after(self, head: &str) -> bool {
        let Some(at) = head.rfind(self.open) else { return false };
        let starts_line = head[..at].trim_end_matches([' ', '\t', 'r']).ends_with('\n') || at == 0;
        starts_line
            && if self.open == self.close {
                head.matches(self.open).count() % 2 == 1
            } else {
                !head[at..].contains(self.close)
            }
    }

    /// The lines of `text` that are code, trimmed.
    fn code(self, text: &str, mut open: bool) -> Vec<&str> {
        let mut code = Vec::new();
        for mut line in text.lines().map(str::trim) {
            if !open && let Some(rest) = line.strip_prefix(self.open) {
                (open, line) = (true, rest);
            }
            if open {
                let Some((_, rest)) = line.split_once(self.close) else { continue };
                (open, line) = (false, rest.trim());
            }
            if let Some((before, _)) = line.split_once(self.line)
                && (before.is_empty() || before.ends_with(' ') && !before.contains(['"', '\'']))
            {
                line = before.trim_end();
            }
            if !line.is_empty() {
                code.push(line);
            }
        }
        code
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_and_comments_are_formatting() {
        for (path, old, new) in [
            ("a.py", "f('a', b)\n", "f(\r\n    \"a\",\r\n    b,\r\n)\r\n"),
            (
                "a.py",
                "def f():\n    \"\"\"\n    Old.\n    \"\"\"\n",
                "def f():\n    \"\"\"\n    New.\n    \"\"\"\n",
            ),
            ("a.py", "x = 1  # old\n", "x = 1  # new\n"),
            ("A.java", "/**\n Old\n */\nint a;\n", "/**\n New\n */\n// More\nint a;\n"),
        ] {
            assert_eq!(Change::between(path, old, new), Change::Formatting, "{new}");
        }
    }

    #[test]
    fn code_and_versions_are_told_apart() {
        let bump = Change::between("a.py", "__version__ = '1.2'\n", "__version__ = '1.3'\n");
        assert_eq!(bump, Change::Version);
        let fix = Change::between(
            "a.py",
            "\"\"\"Doc.\"\"\"\nx = a // 2\n",
            "\"\"\"Doc.\"\"\"\nx = a // 3\n",
        );
        assert_eq!(
            fix,
            Change::Code { balance: [("x = a // 2".into(), -1), ("x = a // 3".into(), 1)].into() }
        );
    }
}
