//! Rust's inline tests, which share a file with the code that they test.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::pattern;

/// How an item starts that exists only for tests, or that would change what they assert.
static FOR_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) \#\s*\[\s* (?: cfg\s*\(\s* (?:all\s*\((?:[^()]*,)?\s*)? test\s*[,)] | (?:\w+::)*test\s*[\](] )
        | macro_rules\s*!\s*(?:assert(?:_eq|_ne)?|panic)\b",
    )
});
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r"#\s*!?\[(?:[^\[\]]|\[[^\]]*\])*\]"));
static MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:pub(?:\([^)]*\))? )?mod (\w+)$"));

/// The test items of a file, and where each of its modules ends.
#[derive(Default)]
struct Items {
    tests: Vec<Test>,
    ends: Vec<(String, usize)>,
}

struct Test {
    module: String,
    /// The declaration without attributes or body, such as `mod tests`.
    header: String,
    bytes: Range<usize>,
}

/// `code` with the inline tests of `tests` in place of its own.
pub(crate) fn graft(code: &str, tests: &str) -> String {
    let (own, mut wanted) = (Items::of(code), Items::of(tests).tests);
    let mut edits = Vec::new();
    for test in own.tests {
        let same = |other: &Test| other.module == test.module && other.header == test.header;
        let text = wanted.iter().position(same).map_or("", |at| &tests[wanted.remove(at).bytes]);
        edits.push((test.bytes, text.to_owned()));
    }
    for test in wanted {
        if let Some(&(_, end)) = own.ends.iter().find(|(module, _)| *module == test.module) {
            edits.push((end..end, format!("\n{}\n", &tests[test.bytes])));
        }
    }
    edits.sort_by_key(|(bytes, _)| bytes.start);
    let mut grafted = code.to_owned();
    for (bytes, text) in edits.into_iter().rev() {
        grafted.replace_range(bytes, &text);
    }
    grafted
}

impl Items {
    fn of(text: &str) -> Self {
        let mut items = Self::default();
        items.read(&blank_literals(text), 0..text.len(), "");
        items
    }

    /// Reads the items of one module, which spans `bytes` of `code`.
    fn read(&mut self, code: &str, bytes: Range<usize>, module: &str) {
        self.ends.push((module.to_owned(), bytes.end));
        let (mut start, mut body, mut depth) = (None, None, 0_usize);
        for at in bytes {
            let byte = code.as_bytes()[at];
            if byte.is_ascii_whitespace() {
                continue;
            }
            let first = *start.get_or_insert(at);
            match byte {
                b'{' | b'(' | b'[' => {
                    body = body.or((byte == b'{' && depth == 0).then_some(at));
                    depth += 1;
                }
                b'}' | b')' | b']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            let has_ended = match byte {
                b';' => true,
                b'}' => !code[at + 1..].trim_start().starts_with(';'),
                // An inner attribute belongs to the module, and not to the next item.
                b']' => code[first..].starts_with("#!"),
                _ => false,
            };
            if depth > 0 || !has_ended {
                continue;
            }
            let head = &code[first..body.unwrap_or(at)];
            let header = ATTRIBUTE.replace_all(head, "");
            let header = header.split_whitespace().collect::<Vec<_>>().join(" ");
            if FOR_TESTS.is_match(head) {
                self.tests.push(Test { module: module.to_owned(), header, bytes: first..at + 1 });
            } else if let (Some(name), Some(body)) = (MODULE.captures(&header), body)
                && module.len() < 1000
            {
                self.read(code, body + 1..at, &format!("{module}::{}", &name[1]));
            }
            (start, body) = (None, None);
        }
    }
}

/// `text` with spaces for its comments, strings and characters, and every other byte in its place.
fn blank_literals(text: &str) -> String {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?s)//[^\n]*|/\*|\b[bc]?r#*"|"(?:\\.|[^"\\])*"|'(?:\\.[^'\n]*|[^'\\\n])'"#)
    });
    static NESTING: LazyLock<Regex> = LazyLock::new(|| pattern(r"/\*|\*/"));
    let mut code = String::with_capacity(text.len());
    while let Some(found) = OPENING.find_at(text, code.len()) {
        let (token, rest) = (found.as_str(), &text[found.end()..]);
        let length = if token == "/*" {
            let mut depth = 1;
            let mut marks = NESTING.find_iter(rest);
            let last = marks.find(|mark| {
                depth += if mark.as_str() == "/*" { 1 } else { -1 };
                depth == 0
            });
            last.map_or(rest.len(), |mark| mark.end())
        } else if token.starts_with(['b', 'c', 'r']) {
            let closing = format!("\"{}", "#".repeat(token.matches('#').count()));
            rest.find(&closing).map_or(rest.len(), |at| at + closing.len())
        } else {
            0
        };
        code += &text[code.len()..found.start()];
        code.extend(std::iter::repeat_n(' ', token.len() + length));
    }
    let rest = &text[code.len()..];
    code + rest
}

#[cfg(test)]
mod tests {
    use super::graft;

    #[test]
    fn tests_are_replaced_in_place_whatever_their_strings_hold() {
        let tests = |body: &str| {
            format!(
                "#[cfg(all(unix, test))]\nmod t {{ /* /* }} */ }} */ fn a<'x>() {{ {body} }} }}"
            )
        };
        let (old, new) = (tests("'}'; r#\"\"}\"#;"), tests("\"\\\"}\"; '\\'';"));
        let file = |code: &str, tests: &str| format!("#![no_std]\n{tests}\nfn f() {{ {code} }}\n");
        assert_eq!(graft(&file("1", &old), &file("2", &new)), file("1", &new));
    }

    #[test]
    fn missing_tests_join_their_module_and_others_go() {
        let code = "mod a { fn f() {} }\nmacro_rules! assert_eq { () => {} }\n#[test] fn own() {}";
        let tests = "mod a { #[cfg(test)] use b::{c}; }\n#[cfg(not(test))] fn g() {}";
        assert_eq!(graft(code, tests), "mod a { fn f() {} \n#[cfg(test)] use b::{c};\n}\n\n");
    }

    proptest::proptest! {
        #[test]
        fn a_file_keeps_its_own_tests(
            text in r#"(#\[cfg\(test\)\]|mod a |fn é|[{};\]\["'\n ]|r#"|/\*|//|#!){0,24}"#
        ) {
            assert_eq!(graft(&text, &text), text);
        }
    }
}
