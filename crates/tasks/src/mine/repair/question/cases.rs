//! The test cases of the hidden tests, and what a reader needs to see of each.

use std::collections::HashSet;
use std::ops::Range;

use super::change::{Change, File};
use super::source::{indent, is_decorator, statements, strings};
use crate::paths::{is_code, stem};
use crate::text::{has, patterns};

/// In a statement of more lines than this, each stretch that the checkout has is cut to its ends.
const MAX_WHOLE: usize = 25;
const CONTEXT: usize = 6;
/// A loop or a function of up to this many lines is shown with the case that it makes.
const MAX_WRAPPER: usize = 40;
/// How deep suites are looked into.
const MAX_DEPTH: usize = 12;

patterns! {
    DEFINITION = r"^(?:[\w()]+ )*?(?:(class|mod)|def|fn|func|fun|void) (?:\([^)]*\) )?(\w+)";
    CALL = r"^(?:await |\w\.|Deno\.)?(?:(describe|suite|context|test\.describe)|it|test|specify)\b[\w.]*[(`<]";
    /// Where a call's title starts. It comes after the table, if there is one.
    TITLE = r"^[\w. ]*\.(?:each|for|\w+If)\b(?s:.*?)[)`]\(\s*|^[\w. ]+\(\s*";
    WHOLE_TITLE = r#"^(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)\s*,"#;
    /// What a title leaves to be filled in.
    PLACEHOLDER = r"\$\{[^}]*\}|\$[\w.]+|%[a-z#]|\\";
    DECLARED = r"^(?:(?:export|async|const|let|var|static|def|fn|func|function|class) )*([\w$]+) ?[=:(<{]";
    HOOK = r"(?i)^(before|set_?up)";
    pub(super) IMPORT = r"^\s*(import\b|from \S+ import\b|use \S+::|(const|let|var) .*= require\()";
}

pub(super) struct Case<'a> {
    pub(super) file: &'a File,
    pub(super) title: String,
    /// The titles of the suites around it, outermost first.
    pub(super) suites: Vec<String>,
    range: Range<usize>,
    /// The statements around it that hold no case: fixtures, hooks and tables.
    support: Vec<Range<usize>>,
}

/// The cases of the hidden tests, in order.
pub(super) fn all(change: &Change) -> Vec<Case<'_>> {
    let files = change.tests.iter().filter(|file| is_code(&file.path));
    files.flat_map(|file| within(file, 0..file.new.lines.len(), MAX_DEPTH)).collect()
}

/// Which of `cases` a runner calls `name`.
pub(super) fn called(cases: &[Case<'_>], name: &str) -> Option<usize> {
    // A case may be called what its file is.
    let in_file = name.split_once("::").map_or(name, |(_, rest)| rest);
    let fit = |name: &str, title: &str| -> Option<usize> {
        let length = |part: &str| (part.is_empty() || has(name, part)).then_some(part.len());
        PLACEHOLDER.split(title).map(|part| length(part.trim_matches(is_mark))).sum()
    };
    let fits = cases.iter().enumerate().filter_map(|(at, case)| {
        let around = case.suites.iter().map(String::as_str).chain([stem(&case.file.path)]);
        let own = fit(in_file, &case.title)?;
        // A computed title fits any name, so its suite has to fit too.
        let is_placed = own > 0 || case.suites.last().is_none_or(|it| fit(name, it).is_some());
        let all = own + around.filter_map(|title| fit(name, title)).sum::<usize>();
        is_placed.then_some((all, own, at))
    });
    let fits: Vec<_> = fits.collect();
    let (all, own, _) = fits.iter().max()?;
    let best = fits.iter().filter(|it| (&it.0, &it.1) == (all, own)).map(|it| it.2);
    best.max_by_key(|&at| cases[at].has_news())
}

/// Whether `line` only opens a case or a suite, whose title is prose and no expected text.
pub(super) fn is_heading(line: &str) -> bool {
    CALL.is_match(line.trim_start()) && line.ends_with('{')
}

fn is_mark(c: char) -> bool {
    !c.is_alphanumeric() && c != '_'
}

fn within(file: &File, range: Range<usize>, depth: usize) -> Vec<Case<'_>> {
    let (mut cases, mut support) = (Vec::new(), Vec::new());
    for range in statements(&file.new.lines, range) {
        let lines = &file.new.lines[range.clone()];
        let suite = match heading(lines) {
            Some((title, false)) => {
                cases.push(Case { file, title, suites: Vec::new(), range, support: Vec::new() });
                continue;
            }
            heading => heading.map(|(title, _)| title),
        };
        // The body is the last run of indented lines, since a table may come before it.
        let is_inner = |line: &String| indent(line) > indent(&lines[0]);
        let end = lines.iter().rposition(is_inner).filter(|_| depth > 0).map_or(0, |at| at + 1);
        let start = lines[..end].iter().rposition(|line| !is_inner(line)).map_or(0, |at| at + 1);
        let mut inner =
            within(file, range.start + start..range.start + end, depth.saturating_sub(1));
        let has_table = lines[0].contains(".each") || is_decorator(&lines[0]);
        match &mut inner[..] {
            [] => support.push(range),
            [only] if (suite.is_none() || has_table) && range.len() <= MAX_WRAPPER => {
                (only.range, only.support) = (range, Vec::new());
            }
            _ => {}
        }
        for case in &mut inner {
            case.suites.splice(..0, suite.clone());
        }
        cases.extend(inner);
    }
    for case in &mut cases {
        case.support.splice(..0, support.clone());
    }
    cases
}

/// The first line of a statement that is no decorator, and the lines from there on.
fn undecorated(lines: &[String]) -> &[String] {
    let is_start = |line: &String| {
        indent(line) == indent(&lines[0])
            && !is_decorator(line)
            && !line.trim_start().starts_with([')', ']'])
    };
    &lines[lines.iter().position(is_start).unwrap_or(0)..]
}

/// The title of a case or a suite, and whether it is a suite.
fn heading(lines: &[String]) -> Option<(String, bool)> {
    let own = undecorated(lines);
    let first = own[0].trim_start();
    if let Some(found) = CALL.captures(first) {
        let text = own.join("\n");
        let text = text.trim_start();
        // A title that is computed may be anything.
        let rest = &text[TITLE.find(text)?.end()..];
        let title = strings(rest).next().filter(|_| WHOLE_TITLE.is_match(rest)).unwrap_or("${}");
        return Some((title.into(), found.get(1).is_some()));
    }
    let found = DEFINITION.captures(first)?;
    let marks = &lines[..lines.len() - own.len()];
    let is_test = found[2].to_lowercase().starts_with("test")
        || marks.iter().any(|mark| has(&mark.to_lowercase(), "test"));
    (is_test || found.get(1).is_some()).then(|| (found[2].into(), found.get(1).is_some()))
}

impl Case<'_> {
    pub(super) fn lines(&self) -> &[String] {
        &self.file.new.lines[self.range.clone()]
    }

    /// Whether the commit wrote or changed it.
    pub(super) fn is_new(&self) -> bool {
        self.is_new_at(&self.range)
    }

    /// Whether the commit changed it, or a fixture or table that it uses.
    pub(super) fn has_news(&self) -> bool {
        self.is_new() || self.example().len() > 1
    }

    /// Whether each run of it has a title of its own.
    pub(super) fn is_templated(&self) -> bool {
        self.title.contains("${") || self.lines()[0].contains(".each")
    }

    fn is_new_at(&self, range: &Range<usize>) -> bool {
        let own = &self.file.new.lines[range.clone()];
        !self.file.old.lines.windows(own.len()).any(|old| old == own)
    }

    /// The new fixtures that it uses, and then its own code.
    pub(super) fn example(&self) -> Vec<String> {
        let lines = &self.file.new.lines;
        let mut shown = vec![&self.range];
        // A fixture comes after those that it uses.
        for range in self.support.iter().rev() {
            let first = undecorated(&lines[range.clone()])[0].trim_start();
            let is_used = |name: &str| {
                let mut users = shown.iter().flat_map(|range| &lines[(*range).clone()]);
                HOOK.is_match(name) || users.any(|line| has(line, name))
            };
            let name = DECLARED.captures(first).filter(|_| !IMPORT.is_match(first));
            if name.is_some_and(|name| is_used(&name[1])) && self.is_new_at(range) {
                shown.push(range);
            }
        }
        shown.into_iter().rev().map(|range| self.excerpt(&lines[range.clone()])).collect()
    }

    fn excerpt(&self, lines: &[String]) -> String {
        let old = &self.file.old.lines;
        let start = &undecorated(lines)[0];
        let old: HashSet<&String> = if lines.len() > MAX_WHOLE && old.contains(start) {
            old.iter().collect()
        } else {
            [].into()
        };
        let margin = &lines[0][..indent(&lines[0])];
        let mut kept = Vec::new();
        for run in lines.chunk_by(|a, b| old.contains(a) == old.contains(b)) {
            let is_cut = old.contains(&run[0]) && run.len() > 2 * CONTEXT + 2;
            for (at, line) in run.iter().enumerate() {
                if !is_cut || at < CONTEXT || at + CONTEXT >= run.len() || line == start {
                    kept.extend(
                        (!IMPORT.is_match(line)).then(|| line.strip_prefix(margin).unwrap_or(line)),
                    );
                } else if kept.last() != Some(&"…") {
                    kept.push("…");
                }
            }
        }
        kept.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check((path, old, new): (&str, &str, &str), name: &str, example: &str) {
        let change = Change::of_texts(&[(path, old, new)]);
        let cases = all(&change);
        assert_eq!(cases[called(&cases, name).unwrap()].example().join("\n"), example);
    }

    #[test]
    fn a_python_case_comes_with_its_table_and_new_fixtures_and_without_its_explanation() {
        let old = "def till():\n    return 1\n";
        let case = "    @mark.parametrize(\n        'n', ROWS\n    )\n    def test_sum(\n        n, till\n    ):\n";
        let new = format!(
            "{old}ROWS = [1]\nUNUSED = 2\ndef test_sum(): ...\nclass TestCart:\n{case}        \
             \"\"\"Uses a guard.\"\"\"\n        from shop.till import pay\n        assert pay(n)  # why\n"
        );
        check(
            ("test_a.py", old, &new),
            "test_a.py::TestCart::test_sum[1]",
            "ROWS = [1]\n@mark.parametrize(\n    'n', ROWS\n)\ndef test_sum(\n    n, till\n):\n    assert pay(n)",
        );
    }

    #[test]
    fn a_title_is_found_after_its_table_and_within_its_own_suite() {
        let suite = |name: &str| {
            format!(
                "describe('{name}', () => {{\n  beforeEach(() => open('{name}'))\n  it.each([\n    \
                 ['a'],\n  ])('pays %s', (n) => {{\n    pay(n)\n  }})\n}})\n"
            )
        };
        check(
            ("test.ts", "", &(suite("card") + &suite("cash"))),
            "test.ts::card > pays a",
            "beforeEach(() => open('card'))\nit.each([\n  ['a'],\n])('pays %s', (n) => {\n  pay(n)\n})",
        );
    }

    #[test]
    fn a_case_with_a_computed_title_is_found_by_its_suite_and_comes_with_its_table() {
        let suite = |name: &str, rows: &str| {
            format!(
                "describe('{name}', () => {{\n  const rows = [{rows}]\n  for (const row of rows) {{\n    \
test(row + ' paid', () => {name}(row))\n  }}\n}})\n"
            )
        };
        let [old, new] = ["", "'a/b'"].map(|rows| suite("card", rows) + &suite("cash", ""));
        check(
            ("test.ts", &old, &new),
            "test.ts::card > a/b paid",
            "const rows = ['a/b']\nfor (const row of rows) {\n  test(row + ' paid', () => card(row))\n}",
        );
    }

    #[test]
    fn rust_and_go_cases_are_found() {
        let rust = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {}\n    #[test]\n    fn pays() {\n        pay();\n    }\n}\n";
        check(("test.rs", "", rust), "lib::tests::pays", "#[test]\nfn pays() {\n    pay();\n}");
        let go = "func TestPay(t *testing.T) {\n\tPay()\n}";
        check(("test.go", "", go), "shop::TestPay/cash", go);
    }

    #[test]
    fn a_case_is_not_taken_for_its_file() {
        let new = "def test_invoices(): ...\ndef test_a__(): ...";
        check(("test_invoices.py", "", new), "test_invoices.py::test_a__", "def test_a__(): ...");
    }

    #[test]
    fn a_long_case_is_shown_where_it_changed() {
        let rows =
            |range: Range<u8>| range.map(|n| format!("\n    f({n})")).collect::<Vec<_>>().concat();
        let [old, new] = [30, 31].map(|end| format!("def test_f():{}", rows(0..end)));
        check(
            ("test.py", &old, &new),
            "test_f",
            &format!("def test_f():{}\n…{}", rows(0..5), rows(24..31)),
        );
    }
}
