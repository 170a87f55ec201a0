//! From a test run's output to what a user could have seen: the symptom, and no pointer to code.

use std::collections::HashSet;
use std::fmt;
use std::sync::LazyLock;

use ctxlab_corpus::Corpus;
use rayon::prelude::*;
use regex::{Captures, Regex};

use crate::error::Result;
use crate::paths;
use crate::text::{is_compound, pattern, whole_matches};

const MAX_LINES: usize = 16;
const MAX_LINE_BYTES: usize = 240;

/// The words in which test frameworks state a difference. They stay even if the code defines them.
const PLAIN: &str = "a actual an and are assert assertion at be but by called equal err error expected failed \
    false for from got in is it left none not null of ok on or right should some the to true value was where with";

/// Lines about the run, or about where in the code it was.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) ^( [=_\-~^*.!\ ]+$ | [=_\-!]{3,} | [.Fi\ ]*\d+/\d+$ | \S+\ ---\ FAILED | \[?(FAIL(ED)?|ERROR|PASS(ED)?|SKIP\w*|OK|ok|not\ ok)\]?(:|\ |$) | \#\ | [✔✖✓✕●▶ℹ] | [.FEsx]+\ *(\[.*)?$
            | test\ .*\ \.\.\. | test\ result | running\ \d | failures:$ | error:\ (doc)?test\ failed | error:\ \d+\ target | (=\ )?(note|help):\  | warning:
            | (Compiling|Finished|Running|Doc-tests|Blocking)\  | Ran\ \d+ | (Tests?|Test\ Suites|Snapshots|Time|Tests\ run): | npm\ | make(\[\d+\])?:
            | Traceback | During\ handling | The\ above\ exception | File\ " | at\ \S.*[:(] | \d+:\ +\S+::\S | stack\ backtrace | goroutine\ \d | -->
            | >?\ *\d*\ *\| | \S+:\d+(:\d+)?:?(\ in\ \S+|\ \w*((?i:error)|Exception))?$ | (self|cls)\ =\  | \w+\ =\ .*<(class|function|\S+\ object)\  | thread\ '.*panicked\ at\ \S+$
            | (duration_ms|location|failureType|stack|type|code|operator|generatedMessage): | exit\ status | Node\.js\ v | .*\ \.\.\.\ \w+$ )
        | \b\d+\ (passed|failed|passing|failing)\b | HTTP/\d(\.\d)?"?\ \d{3} | \[\ *\d+%\]$"#,
    )
});

/// What is blanked, and what stands in its place.
static BLANKS: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
    [
        (r"(?i)\b(?:status(?:[ _]code)?|HTTP)[ :=]+[1-5]\d\d\b|\b[1-5]\d\d (?:OK|Created|Bad Request|Unauthorized|Forbidden|Not Found|Internal Server Error)\b", "[status]"),
        (r#"\b[a-z][a-z+]*://[^\s'"`)>]+|\b(?:GET|POST|PUT|PATCH|DELETE|HEAD) +/\S*|\b(?:localhost|\d+\.\d+\.\d+\.\d+):\d+\S*"#, "[endpoint]"),
        (r"(?:\b[A-Za-z]:\\[\w.\\ -]*\w|(?:[\w.@~-]*/)+[\w.@{}-]*[A-Za-z][\w.@/{}-]*|\b\w+(?:\\[\w--nrt]\w*)+\.[a-z]+\b)(?::\d+)*", "[path]"),
        (r"\b(?:[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|0x[0-9a-fA-F]{6,}|[0-9a-f]{16,}|[A-Z]{2,10}-\d{2,})\b", "[id]"),
        (r"(?i)\b(id|pid)([ :=]+)\d+\b", "$1$2[id]"),
        (r"\bline \d+", "line [number]"),
    ]
    .map(|(source, blank)| (pattern(source), blank))
});

/// A name with any qualifiers and line number, or a blank that is already there.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\[[a-z]+\]|\\[nrt]|\b[\p{L}_$][\w$]*(?:(?:\.|::|-)[\p{L}_$][\w$]*)*(?::\d+)*")
});
/// An address on the web, which may be malformed.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\bhttps?:/[^\s'"`]+"#));
/// pytest's report spells out the escape, which XML cannot hold.
static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\x1b|#x1B)\[[0-9;]*[A-Za-z]"));

/// A failure with its paths, symbols, endpoints, ids, source lines and status lines taken out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symptom(pub(crate) String);

impl Symptom {
    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Default)]
pub(crate) struct Sanitiser {
    /// What the code defines, and in lower case what its files and folders are called.
    names: HashSet<String>,
    /// Hashes of the lines of its code, which tracebacks quote.
    code: HashSet<u64>,
    /// The lines of a passing run without their digits, which say nothing about a failure.
    routine: HashSet<String>,
    /// Text whose names and values stay as they are.
    spelled: String,
}

impl Sanitiser {
    pub(super) fn new(corpus: &Corpus, passing_output: &str) -> Result<Self> {
        let read = corpus.files().par_iter().filter(|file| paths::is_code(file.path())).map(
            |file| -> Result<(Vec<String>, Vec<u64>)> {
                let parts = file.path().split('/').flat_map(|part| [part, paths::stem(part)]);
                let mut names: Vec<String> = parts.map(str::to_lowercase).collect();
                let text = corpus.read(file)?;
                let definitions = ctxlab_syntax::outline(file.path(), &text).definitions;
                names.extend(definitions.into_iter().map(|definition| definition.name));
                Ok((names, text.lines().map(fingerprint).collect()))
            },
        );
        let mut sanitiser = Self::default();
        for (names, lines) in read.collect::<Result<Vec<_>>>()? {
            sanitiser.names.extend(names);
            sanitiser.code.extend(lines);
        }
        sanitiser.names.extend(corpus.repos().iter().map(|repo| repo.name().to_lowercase()));
        for word in PLAIN.split_whitespace() {
            sanitiser.names.remove(word);
        }
        sanitiser.routine =
            COLOUR.replace_all(passing_output, "").lines().map(without_digits).collect();
        Ok(sanitiser)
    }

    /// For the failure of `tests` that the reader must make pass. What they spell out is what they
    /// expect, so it stays. `code` is the files whose lines a traceback may quote.
    pub(crate) fn beside_tests<'a>(code: impl Iterator<Item = &'a str>, tests: &str) -> Self {
        let code = code.flat_map(str::lines).map(fingerprint).collect();
        Self { code, spelled: tests.to_owned(), ..Self::default() }
    }

    /// Removes from `output`, the tests' failure under `mutant`, whatever would reveal the fault.
    /// It is `None` if nothing useful is left.
    pub(crate) fn symptom(&self, output: &str, mutant: &str) -> Option<Symptom> {
        let mutant: HashSet<u64> = mutant.lines().map(fingerprint).collect();
        let output = COLOUR.replace_all(output, "");
        let mut lines: Vec<String> = Vec::new();
        let mut after_frame = false;
        for line in output.lines().map(str::trim) {
            // A traceback quotes a line under each frame, also of libraries outside the corpus.
            let is_quote = std::mem::replace(&mut after_frame, line.starts_with("File \""))
                && !line.contains("Error");
            let code = fingerprint(line.trim_start_matches('>'));
            if is_quote
                || self.code.contains(&code)
                || mutant.contains(&code)
                || STATUS.is_match(line)
                || self.routine.contains(&without_digits(line))
            {
                continue;
            }
            let line = line.strip_prefix("E ").unwrap_or(line).trim_start();
            let mut line = self.blank(&line[..line.floor_char_boundary(16 * MAX_LINE_BYTES)]);
            line.truncate(line.floor_char_boundary(MAX_LINE_BYTES));
            let rest = NAME.replace_all(
                &line,
                |found: &Captures<'_>| if found[0].starts_with('[') { "" } else { "x" },
            );
            if rest.contains(char::is_alphanumeric) && !lines.contains(&line) {
                lines.push(line);
            }
            if lines.len() == MAX_LINES {
                break;
            }
        }
        (!lines.is_empty()).then(|| Symptom(lines.join("\n")))
    }

    fn blank(&self, line: &str) -> String {
        // Where the tests deal in addresses, a wrong one is the symptom.
        let kept = ADDRESS.find_iter(line).filter(|_| ADDRESS.is_match(&self.spelled));
        let (mut text, mut end) = (String::new(), 0);
        for address in kept {
            text += &(self.blank_all(&line[end..address.start()]) + address.as_str());
            end = address.end();
        }
        text + &self.blank_all(&line[end..])
    }

    fn blank_all(&self, line: &str) -> String {
        let is_spelled = |text: &str| whole_matches(&self.spelled, text).next().is_some();
        let line = BLANKS.iter().fold(line.to_owned(), |line, (what, blank)| {
            let blanked = what.replace_all(&line, |found: &Captures<'_>| {
                let mut text = String::new();
                found.expand(if is_spelled(&found[0]) { "$0" } else { blank }, &mut text);
                text
            });
            blanked.into_owned()
        });
        let blanked = NAME.replace_all(&line, |found: &Captures<'_>| {
            let whole = &found[0];
            let name = whole.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
            let is_ours =
                |part: &str| self.names.contains(part) || self.names.contains(&part.to_lowercase());
            // The language's own exceptions say what happened, and not where.
            let is_code = |part: &str| {
                is_ours(part)
                    || is_compound(part) && !part.ends_with("Error") && !part.ends_with("Exception")
            };
            if is_spelled(whole) {
                whole.to_owned()
            } else if name.contains('.') && paths::looks_like_file(name) {
                "[path]".to_owned()
            } else if !whole.starts_with(['[', '\\'])
                && (is_ours(whole) || whole.split(['.', ':', '-']).any(is_code))
            {
                "[name]".to_owned()
            } else {
                whole.to_owned()
            }
        });
        blanked.into_owned()
    }
}

fn fingerprint(line: &str) -> u64 {
    super::draw(0, line.trim())
}

fn without_digits(line: &str) -> String {
    line.trim().replace(|c: char| c.is_ascii_digit(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    const MONEY: &str = "class Ledger:\n    def total(self, cents):\n        return cents // 100\n";

    #[track_caller]
    fn check(output: &str, expected: Option<&str>) {
        let files = [
            ("shop/money.py", MONEY),
            ("tests/test_it.py", "def test_it():\n    assert f(1) == 2\n"),
        ];
        let sanitiser =
            Sanitiser::new(&Corpus::from_memory(&[("acme", &files)]), "Seeding 12 rows").unwrap();
        let symptom = sanitiser.symptom(output, &MONEY.replace("100", "101"));
        assert_eq!(symptom.as_ref().map(Symptom::as_str), expected);
    }

    #[test]
    fn a_python_failure_keeps_only_what_went_wrong() {
        let output = "Seeding 13 rows\nF.\n======\nFAIL: test_it (tests.test_it.T)\nTraceback (most recent call last):\n  \
            File \"/tmp/x/shop/money.py\", line 3, in total\n    return cents // 101\n           ~~~~^^~~\n\
            >       assert f(1) == 2\n        return cents // 101\n\x1b[31mAssertionError: 9 != 10\x1b[0m\n\
            E    +  where 9 = Ledger.total(1000)\ntill = <shop.Till object at 0x7f00aa>\n!!!! stopping after 1 failures !!!!\nRan 2 tests in 0.1s\nFAILED (failures=1)\n";
        check(output, Some("AssertionError: 9 != 10\n+  where 9 = [name](1000)"));
    }

    #[test]
    fn a_rust_failure_keeps_only_what_went_wrong() {
        let output = "running 1 test\ntest money::rounds ... FAILED\n\nfailures:\n---- money::rounds stdout ----\n\
            thread 'money::rounds' (71) panicked at src/money.rs:9:5:\nassertion `left == right` failed\n  left: 9\n right: 10\n\
            .. 8/20\nrounds_up --- FAILED\nnote: run with `RUST_BACKTRACE=1`\nfailures:\n    money::rounds\ntest result: FAILED. 0 passed; 1 failed\n";
        check(output, Some("assertion `left == right` failed\nleft: 9\nright: 10"));
    }

    #[test]
    fn beside_the_tests_values_stay_and_places_do_not() {
        let sanitiser = Sanitiser::beside_tests([].into_iter(), "get('https://a.example/b')");
        let values = r"assert 'https:/a.example/c.txt' == 'z = 2\n\na.b = 1'";
        assert_eq!(sanitiser.blank(values), values);
        assert_eq!(sanitiser.blank("file:///shop/money.py shop/money.py"), "[endpoint] [path]");
    }

    #[test]
    fn paths_symbols_endpoints_and_ids_are_blanked() {
        for (line, blanked) in [
            (
                r"cannot open shop/money.py:3, money.py:3 or C:\app\money.py",
                "cannot open [path], [path] or [path]",
            ),
            (
                "Money of acme has no round_half in 3/4 cases",
                "[name] of [name] has no [name] in 3/4 cases",
            ),
            ("POST /v1/refunds gave status 500 for id=77", "[endpoint] gave [status] for id=[id]"),
            (
                "lost 123e4567-e89b-12d3-a456-426614174000 at https://shop.invalid/a",
                "lost [id] at [endpoint]",
            ),
        ] {
            check(line, Some(blanked));
        }
        check("HTTP/1.1 500 Internal Server Error\nshop/money.py\n1 failed", None);
    }
}
