//! What the hidden tests need and only the fix has. The question must give it.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_syntax::{Definition, Kind, outline};

use super::change::{Change, CodeFile, bare, names, strings};
use crate::paths::stem;
use crate::text::{is_compound, patterns, whole_matches};

patterns! {
    /// What a format string leaves to be filled in, and escapes.
    PLACEHOLDER = r"\$?\{[^}]*\}|%[-+#.\d]*(\(\w+\))?[a-zA-Z]|\\.";
}

/// A line for each name and text that the fix brought, its tests use, and `question` lacks.
/// `is_known` tells whether the task's commit has some words, so that they are not the fix's invention.
pub(super) fn beyond(
    question: &str,
    change: &Change,
    is_known: impl Fn(&str) -> bool,
) -> Vec<String> {
    let tests = Tests { change, code: bare(&change.new_tests) };
    let is_missing = |key: &str| whole_matches(question, key).next().is_none();
    let mut needed = BTreeMap::new();
    for file in &change.code {
        let names = (&names(&file.new) - &names(&file.old)).into_iter();
        let names = names.filter(|name| tests.share(name));
        let texts = &fragments(&file.new) - &fragments(&file.old);
        let texts = texts.iter().filter_map(|text| tests.expected(text));
        let names = names.map(|name| (format!("the name `{name}`"), name));
        for (line, key) in names.chain(texts.map(|text| (format!("the text \"{text}\""), text))) {
            if is_missing(&key) && !is_known(&key) {
                needed.entry(key).or_insert(line);
            }
        }
        // A question may name a new definition, and still not say how to call it or where it is.
        needed.extend(tests.definitions(file));
    }
    needed.into_values().collect::<BTreeSet<_>>().into_iter().collect()
}

struct Tests<'a> {
    change: &'a Change,
    /// The new lines of the tests without their strings and comments.
    code: String,
}

impl Tests<'_> {
    /// Whether a test reaches `name` through a string, as a mock or an option's key does.
    fn quote(&self, name: &str) -> bool {
        let tests = &self.change.new_tests;
        is_compound(name)
            && whole_matches(tests, name).any(|at| {
                tests[..at.start].ends_with(['"', '\'', '.', '$'])
                    && tests[at.end..].starts_with(['"', '\''])
            })
    }

    /// Fix and test may each have a local variable of one name. A member or a key is shared.
    fn share(&self, name: &str) -> bool {
        let code = &self.code;
        whole_matches(code, name).any(|at| {
            code[..at.start].ends_with(['.', ':']) || code[at.end..].starts_with(['=', ':'])
        }) || self.quote(name)
    }

    /// What a test looks for of `text`: the whole of a message, or a phrase of it.
    fn expected(&self, text: &str) -> Option<String> {
        if whole_matches(&self.change.new_tests, text).next().is_some() {
            return Some(text.to_owned());
        }
        let phrases = fragments(&self.change.new_tests).into_iter();
        phrases.filter(|own| own.contains(' ') && text.contains(own)).max_by_key(String::len)
    }

    /// The new definitions of `file` that the tests use, by name.
    fn definitions(&self, file: &CodeFile) -> Vec<(String, String)> {
        let CodeFile { path, old, new } = file;
        let before = outline(path, old).definitions;
        // A function that takes more arguments or fewer is as new to its callers as any other.
        let shape = |own: &Definition| {
            (own.name.clone(), is_function(own).then(|| parameters(&own.signature)))
        };
        let is_needed = |own: &Definition| {
            (whole_matches(&self.code, &own.name).next().is_some() || self.quote(&own.name))
                && !before.iter().any(|old| shape(old) == shape(own))
        };
        // Where a definition goes is given only if the tests look for it there.
        let is_imported = self.change.test_files.iter().any(|(own, text)| {
            own == path || old.is_empty() || whole_matches(text, stem(path)).next().is_some()
        });
        let line = |Definition { name, parent, signature, .. }| {
            // A variable's declaration holds its value, which is a part of the fix.
            let has_value = !signature.contains('(') || signature.contains(" = ");
            let place = match parent {
                Some(parent) => format!(" in `{parent}`"),
                None if is_imported && before.iter().all(|old| old.name != name) => {
                    format!(" in `{path}`")
                }
                None => String::new(),
            };
            let line = format!("`{}`{place}", if has_value { &name } else { &signature });
            (name, line)
        };
        outline(path, new).definitions.into_iter().filter(is_needed).map(line).collect()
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
    let parts = strings(source).flat_map(|string| PLACEHOLDER.split(string));
    let parts = parts.map(|part| part.trim_matches([' ', '.', ',', ':', ';', '\'', '"', '`']));
    let is_wording = |part: &&str| {
        part.chars().filter(|c| c.is_alphabetic()).count() >= if part.is_ascii() { 6 } else { 2 }
    };
    parts.filter(is_wording).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needs(files: &[(&str, &str, &str)]) -> Vec<String> {
        let is_known = |words: &str| files.iter().any(|file| file.1.contains(words));
        beyond("Refuse what is `over_budget`", &Change::of_texts(files), is_known)
    }

    #[test]
    fn new_names_and_messages_that_tests_use_are_given() {
        let old = "def pay(sum):\n    return sum\n";
        let new = "def helper(): pass\ndef check(sum): pass\ndef pay(sum, at_most=9):\n    \
            raise ValueError(f'{sum} is over the limit of {at_most}', over_budget=True)\n";
        let test = "from till import *\ncheck(1)\nwith raises(match='over the limit') as e:\n    \
            pay(3, at_most=2)  # helper\nassert e.over_budget\n";
        let expected = [
            "`def check(sum)` in `till.py`",
            "`def pay(sum, at_most=9)`",
            "the name `at_most`",
            "the text \"over the limit\"",
        ];
        assert_eq!(needs(&[("till.py", old, new), ("test_till.py", "", test)]), expected);
    }

    #[test]
    fn neither_known_words_nor_places_that_no_test_looks_in_are_given() {
        let files = [
            ("shop/till.py", "x = 1\n", "x = m.Decimal(1)\ndef total(): pass\n"),
            ("shop/tax.py", "Decimal\n", "Decimal\n"),
            ("test_shop.py", "", "assert shop.total() == m.Decimal(1)\n"),
        ];
        assert_eq!(needs(&files), ["`def total()`"]);
    }
}
