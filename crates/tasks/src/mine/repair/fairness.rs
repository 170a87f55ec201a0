//! A repair task's question must give whatever its hidden tests need and only the fix has.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write as _;
use std::sync::LazyLock;

use ctxlab_sandbox::Template;
use ctxlab_suites::text;
use ctxlab_syntax::{Definition, Kind, outline};
use regex::Regex;

use crate::mine::message;
use crate::paths::{file_name, is_code};
use crate::text::{fold, is_compound, pattern, whole_matches};

/// With more new names and texts than this, the question would dictate the fix.
const MAX_GIVEN: usize = 5;
/// With more new lines than this, a change log has had a release's notes and not one entry.
const MAX_ENTRY_LINES: usize = 20;

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z_][A-Za-z0-9_]{2,}"));
/// A comment, a docstring, or a string whose text is one of the groups.
static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) """(?s:.*?)""" | /\*(?s:.*?)\*/ | (?m:(?:^|\s)(?://|\#\ ).*)
        | "((?:\\.|[^"\\\n])*)" | '((?:\\.|[^'\\\n])*)' | `([^`\n]*)`"#,
    )
});
/// What a format string leaves to be filled in, and escapes.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$?\{[^}]*\}|%[-+#.\d]*(\(\w+\))?[a-zA-Z]|\\."));
static CHANGE_LOG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(change(s|log)|history|news|release.?notes)(\.\w+)?$"));

/// `question` with the scope that mining took from the subject of its commit's `message`, as from
/// `fix(parser): …`. In a repair task the place of the fault is no secret.
pub(super) fn with_scope(question: &str, message: &str) -> String {
    static SCOPE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:\w+\(([^)#]+)\)|(?i:(?:bug|hot)?fix(?:e[sd])?|bug|feat|perf|refactor)|([\w./-]+))!?: ",
        )
    });
    let scope =
        SCOPE.captures(message::own_words(message)).and_then(|found| found.get(1).or(found.get(2)));
    match scope.filter(|scope| !fold(question).contains(&fold(scope.as_str()))) {
        Some(scope) => format!("{}: {question}", scope.as_str()),
        None => question.to_owned(),
    }
}

/// `question`, with the fix's entry in the change log and with the names and texts that
/// the fix brought and its tests use. If there are too many of those, gives them as the error.
///
/// `tests` and `code` are `base` with the fix's tests and with the rest of it. `is_known` tells
/// whether `base` has some words anywhere, so that they are not the fix's invention.
pub(super) fn question(
    mut question: String,
    [base, tests, code]: [&Template; 3],
    changed: &[String],
    is_known: impl Fn(&str) -> bool,
) -> Result<String, String> {
    let read = |tree: &Template, path: &str| text(tree, path).unwrap_or_default();
    if let Some(path) = changed.iter().find(|path| CHANGE_LOG.is_match(file_name(path))) {
        let entry = change_log_entry(&added(&read(base, path), &read(code, path)));
        if !fold(&question).contains(&fold(&entry)) {
            let _ = write!(question, "\n\nFrom the change log:\n{entry}");
        }
    }
    let mut change = Change::default();
    for path in changed {
        let old = read(base, path);
        change.new_tests += &added(&old, &read(tests, path));
        if is_code(path) {
            change.add(path, &old, &read(code, path));
        }
    }
    let mut needed = change.needed();
    needed.retain(|key, _| whole_matches(&question, key).next().is_none());
    needed.retain(|key, need| need.is_declared || !is_known(key));
    let lines: BTreeSet<String> = needed.into_values().map(|need| need.line).collect();
    if lines.len() > MAX_GIVEN {
        return Err(Vec::from_iter(lines).join("\n"));
    }
    if !lines.is_empty() {
        question += "\n\nThe tests rely on these, which the code does not have yet:";
        question.extend(lines.iter().flat_map(|line| ["\n- ", line]));
    }
    Ok(question)
}

/// The lines of `new` that `old` does not have.
fn added(old: &str, new: &str) -> String {
    let old: HashSet<&str> = old.lines().map(str::trim).collect();
    new.lines().filter(|line| !old.contains(line.trim())).flat_map(|line| [line, "\n"]).collect()
}

/// The lines that were added to a change log, without headings and references.
fn change_log_entry(lines: &str) -> String {
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?mi)^(#|version |unreleased|released |[-=~^]{3}).*"));
    static ROLE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[:{](issue|pr|user|ghsa)[:}]`[^`]*`"));
    let entry = HEADING.replace_all(lines, "");
    let entry = ROLE.replace_all(&entry, "#0");
    let entry = message::question(&format!("\n{entry}"));
    if entry.lines().count() > MAX_ENTRY_LINES { String::new() } else { entry }
}

/// What a commit added to the code and to the tests.
#[derive(Default)]
struct Change {
    new_tests: String,
    /// With the file of each.
    definitions: Vec<(String, Definition)>,
    names: BTreeSet<String>,
    texts: BTreeSet<String>,
}

/// Something that the tests use and the question should give.
struct Need {
    line: String,
    /// Whether the fix declares it, so that it is new even if the word is not.
    is_declared: bool,
}

impl Change {
    fn add(&mut self, path: &str, old: &str, new: &str) {
        let (before, after) = (outline(path, old).definitions, outline(path, new).definitions);
        // A function that takes more arguments or fewer is as new to its callers as any other.
        let shape = |own: &Definition| {
            (own.name.clone(), is_function(own).then(|| parameters(&own.signature)))
        };
        let is_new = |own: &Definition| !before.iter().any(|old| shape(old) == shape(own));
        self.definitions.extend(after.into_iter().filter(is_new).map(|own| (path.to_owned(), own)));
        let words = |text: &str| -> BTreeSet<String> {
            WORD.find_iter(&LITERAL.replace_all(text, " "))
                .map(|word| word.as_str().into())
                .collect()
        };
        self.names.extend(&words(new) - &words(old));
        self.texts.extend(&fragments(new) - &fragments(old));
    }

    /// By the name or text itself.
    fn needed(&self) -> BTreeMap<String, Need> {
        let code = LITERAL.replace_all(&self.new_tests, " ");
        // A test may also reach a name through a string, as a mock or an option's key does.
        let is_quoted = |name: &str| {
            whole_matches(&self.new_tests, name).any(|at| {
                self.new_tests[..at.start].ends_with(['"', '\'', '.', '$'])
                    && self.new_tests[at.end..].starts_with(['"', '\''])
            })
        };
        let uses = |name: &str| {
            whole_matches(&code, name).next().is_some() || is_compound(name) && is_quoted(name)
        };
        // Fix and test may each have a local variable of one name. A member or a key is shared.
        let is_shared = |name: &&String| {
            whole_matches(&code, name).any(|at| {
                code[..at.start].ends_with(['.', ':']) || code[at.end..].starts_with(['=', ':'])
            }) || is_compound(name) && is_quoted(name)
        };
        let mut needed = BTreeMap::new();
        for name in self.names.iter().filter(is_shared) {
            needed.insert(
                name.clone(),
                Need { line: format!("the name `{name}`"), is_declared: false },
            );
        }
        for (path, Definition { name, parent, signature, .. }) in
            self.definitions.iter().filter(|own| uses(&own.1.name))
        {
            let place = parent.as_ref().map(|parent| format!("`{parent}` in ")).unwrap_or_default();
            // A variable's declaration holds its value, which is a part of the fix.
            let signature = if signature.contains('(') && !signature.contains(" = ") {
                signature
            } else {
                name
            };
            let line = format!("`{signature}` in {place}`{path}`");
            needed.insert(name.clone(), Need { line, is_declared: true });
        }
        let expected = fragments(&self.new_tests);
        for text in &self.texts {
            // A test may look for the whole of a message, or for a phrase of it.
            let is_phrase =
                |own: &&String| own.split(' ').count() > 1 && text.contains(own.as_str());
            let whole = whole_matches(&self.new_tests, text).next().map(|_| text);
            if let Some(text) =
                whole.or_else(|| expected.iter().filter(is_phrase).max_by_key(|own| own.len()))
            {
                needed
                    .entry(text.clone())
                    .or_insert(Need { line: format!("the text \"{text}\""), is_declared: false });
            }
        }
        needed
    }
}

fn is_function(definition: &Definition) -> bool {
    matches!(definition.kind, Kind::Function | Kind::Method)
}

/// How many parameters a signature lists.
fn parameters(signature: &str) -> usize {
    let list = signature.split_once('(').map_or("", |(_, list)| list);
    let (mut depth, mut commas) = (0, 0);
    for c in list.replace("->", "").replace("=>", "").chars() {
        match c {
            '(' | '[' | '{' | '<' => depth += 1,
            ')' if depth == 0 => break,
            ')' | ']' | '}' | '>' => depth -= 1,
            ',' if depth == 0 => commas += 1,
            _ => {}
        }
    }
    commas + usize::from(!list.is_empty() && !list.starts_with(')'))
}

/// The fixed parts of the strings in `source` that are long enough to be wording.
fn fragments(source: &str) -> BTreeSet<String> {
    let strings =
        LITERAL.captures_iter(source).filter_map(|found| found.iter().skip(1).flatten().next());
    let parts = strings.flat_map(|string| PLACEHOLDER.split(string.as_str()));
    let parts = parts.map(|part| part.trim_matches([' ', '.', ',', ':', ';', '\'', '"', '`']));
    let is_wording = |part: &&str| {
        part.chars().filter(|c| c.is_alphabetic()).count() >= if part.is_ascii() { 6 } else { 2 }
    };
    parts.filter(is_wording).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text to add to the question, given each file before the fix and after it.
    fn gained(files: &[(&str, &str, &str)]) -> Result<String, String> {
        let tree = |is_new: fn(&str) -> bool| {
            files.iter().fold(Template::default(), |tree, (path, old, new)| {
                tree.with_file(path, if is_new(path) { new } else { old }).unwrap()
            })
        };
        let (base, tests) = (tree(|_| false), tree(|path| path.starts_with("test")));
        let changed: Vec<String> = files.iter().map(|file| file.0.to_owned()).collect();
        let title = "Refuse with `TooDear`";
        let asked = question(
            title.into(),
            [&base, &tests, &tree(|path| !path.starts_with("test"))],
            &changed,
            |words| files.iter().any(|file| file.1.contains(words)),
        )?;
        Ok(asked[title.len()..].trim().to_owned())
    }

    #[test]
    fn new_names_and_messages_that_tests_use_are_given() {
        let old = "def pay(sum):\n    return sum\n";
        let new = "class TooDear(Exception): pass\ndef helper(): pass\ndef check(sum): pass\n\
            def pay(sum, at_most=9):\n    raise TooDear(f'{sum} is over the limit of {at_most}')\n";
        let test = "check(1)\nwith raises(TooDear, match='over the limit'):\n    pay(3, at_most=2)  # helper\n";
        assert_eq!(
            gained(&[("till.py", old, new), ("test_till.py", "", test)]).unwrap(),
            "The tests rely on these, which the code does not have yet:\n\
             - `def check(sum)` in `till.py`\n- `def pay(sum, at_most=9)` in `till.py`\n\
             - the name `at_most`\n- the text \"over the limit\""
        );
    }

    #[test]
    fn known_words_are_not_given_and_the_change_log_is() {
        let entry = "Version 2\n---------\n\n-   Sums are rounded. :issue:`12`\n";
        let files = [
            ("till.py", "x = 1\n", "x = Decimal(1)\n"),
            ("tax.py", "Decimal\n", "Decimal\n"),
            ("test_till.py", "", "assert x == Decimal(1)\n"),
            ("CHANGES.rst", "", entry),
        ];
        assert_eq!(gained(&files).unwrap(), "From the change log:\n-   Sums are rounded.");
    }

    #[test]
    fn a_scope_is_given_back() {
        for (message, question) in [
            ("fix(tax): Round up", "tax: Round up"),
            ("tax: Round up", "tax: Round up"),
            ("fix: Round up", "Round up"),
        ] {
            assert_eq!(with_scope("Round up", message), question);
        }
    }

    #[test]
    fn a_fix_whose_tests_need_much_of_it_is_unfair() {
        let call = "f(one_a=1, two_a=1, three_a=1, four_a=1, five_a=1, six_a=1)";
        let files = [("a.py", "", call), ("test_a.py", "", call)];
        assert!(gained(&files).unwrap_err().contains("`six_a`"));
    }
}
