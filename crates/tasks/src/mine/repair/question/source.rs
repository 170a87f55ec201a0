//! Code as lines, names and strings. Going by indentation, and not by a grammar, serves any language.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use ctxlab_corpus::has_extension;
use regex::{Captures, Regex};

use crate::text::{pattern, patterns};

const STRING: &str = r##"(?s:"""(.*?)"""|'''(.*?)'''|r#"(.*?)"#|"((?:\\.|[^"\\\n])*)"|'((?:\\.|[^'\\\n])*)'|`((?:\\.|[^`\\])*)`)"##;

static STRINGS: LazyLock<Regex> = LazyLock::new(|| pattern(STRING));
/// A string, or a comment that starts with a hash and one that starts with a slash.
static LITERALS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [r"#.*", r"//.*|/\*(?s:.*?)\*/"]
        .map(|comment| pattern(&format!(r"{STRING}|(?:^|[\s{{])(?<comment>{comment})")))
});

patterns! {
    pub(super) WORD = r"[A-Za-z_][A-Za-z0-9_]{2,}";
}

/// The lines of `source` without comments, docstrings and blank lines. A line includes the whole of
/// any string that starts on it.
pub(super) fn lines(path: &str, source: &str) -> Vec<String> {
    let has_hashes = has_extension(path, &["py", "pyi", "rb", "sh", "bash", "ex", "exs", "pl"]);
    let source = source.replace(['\r', '\0'], "");
    let code = LITERALS[usize::from(!has_hashes)].replace_all(&source, |found: &Captures<'_>| {
        let (before, text) = (&source[..found.get_match().start()], &found[0]);
        let is_docstring = || {
            let before = before.trim_end_matches([' ', 'r']);
            before.is_empty() || before.ends_with('\n') && before.trim_end().ends_with(':')
        };
        match found.name("comment") {
            Some(comment) => text[..text.len() - comment.len()].to_owned(),
            None if text.starts_with("\"\"\"") && is_docstring() => String::new(),
            None => text.replace('\n', "\0"),
        }
    });
    let lines = code.lines().map(str::trim_end).filter(|line| !matches!(line.trim(), "" | "r"));
    lines.map(|line| line.replace('\0', "\n")).collect()
}

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

pub(super) fn is_decorator(line: &str) -> bool {
    ["@", "#["].iter().any(|mark| line.trim_start().starts_with(mark))
}

/// The statements in `range` of `lines`, each with its decorators and all that it encloses.
pub(super) fn statements(lines: &[String], range: Range<usize>) -> Vec<Range<usize>> {
    let mut all: Vec<Range<usize>> = Vec::new();
    let (mut depth, mut is_decorated) = (0, false);
    for at in range {
        let line = &lines[at];
        let goes_on =
            indent(line) > depth || line.trim_start().starts_with([')', ']', '}', '{', '`']);
        match all.last_mut() {
            Some(last) if goes_on || is_decorated => last.end = at + 1,
            _ => {
                all.push(at..at + 1);
                depth = indent(line);
            }
        }
        if indent(line) <= depth && !line.trim_start().starts_with([')', ']']) {
            is_decorated = is_decorator(line);
        }
    }
    all
}

/// `code` with its strings emptied.
pub(super) fn bare(code: &str) -> String {
    STRINGS.replace_all(code, "\"\"").into_owned()
}

/// The identifiers of `code`.
pub(super) fn names(code: &str) -> BTreeSet<String> {
    WORD.find_iter(&bare(code)).map(|word| word.as_str().into()).collect()
}

/// What the strings of `code` say.
pub(super) fn strings(code: &str) -> impl Iterator<Item = &str> {
    let found = STRINGS.captures_iter(code);
    found.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_go_and_what_only_looks_like_one_stays() {
        let python = "def f():\r\n    \"\"\"Why.\"\"\"\n\n    x = 7 // 2  # half\n    return '''\n# a\n'''\n";
        assert_eq!(
            lines("a.py", python),
            ["def f():", "    x = 7 // 2", "    return '''\n# a\n'''"]
        );
        let script = "/* It's\n so */\nget('http://a', `b\n`) // c\nthis.#d = '/*'\n";
        assert_eq!(lines("a.ts", script), ["get('http://a', `b\n`)", "this.#d = '/*'"]);
    }
}
