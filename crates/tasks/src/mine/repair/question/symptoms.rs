//! What the hidden tests show of the code as it is.

use std::collections::BTreeMap;

use super::behaviour::Internals;
use super::change::Change;
use crate::paths::{looks_like_file, stem};
use crate::plant::Sanitiser;

/// What each test that the fix makes pass said when it failed, by the test's name.
pub(in crate::mine::repair) type Failures = BTreeMap<String, String>;

const MAX_CASES: usize = 12;
/// Of one test that has parameters.
const MAX_VARIANTS: usize = 3;
const MAX_SYMPTOMS: usize = 10;
const MAX_LINES: usize = 6;

/// A list of the cases that fail, each in its test's own words and with what was seen of it.
pub(super) fn list(
    failures: &Failures,
    change: &Change,
    internals: &Internals<'_>,
) -> Option<String> {
    // A file that does not load fails its older tests too, and those say nothing of the change.
    let is_new = |name: &str| change.new_tests.contains(split(name).0);
    let has_new = failures.keys().any(|name| is_new(name));
    let code = change.code.iter().map(|file| &*file.old);
    let tests = change.test_files.iter().map(|(_, text)| &**text);
    let sanitiser = Sanitiser::beside_tests(code.chain(tests), &change.new_tests);
    let (mut titles, mut symptoms, mut list) = (BTreeMap::new(), Vec::new(), String::new());
    for (name, output) in failures.iter().filter(|(name, _)| !has_new || is_new(name)) {
        let (name, parameters) = split(name);
        let title = internals.blanked(name);
        let title = if title.contains(' ') { title } else { title.replace('_', " ") };
        let title = title.trim_start_matches("test ");
        let title = if title.is_empty() { "the test command" } else { title }.to_owned();
        let variants = titles.entry(title.clone()).or_insert(0);
        *variants += 1;
        if *variants > if parameters.is_empty() { 1 } else { MAX_VARIANTS } {
            continue;
        }
        if titles.len() > MAX_CASES {
            break;
        }
        list += format!("\n- {title} {}", internals.blanked(parameters)).trim_end();
        let symptom = sanitiser.symptom(output, "").filter(|symptom| !symptoms.contains(symptom));
        if let Some(symptom) = symptom.filter(|_| symptoms.len() < MAX_SYMPTOMS) {
            list.extend(symptom.as_str().lines().take(MAX_LINES).flat_map(|line| ["\n    ", line]));
            symptoms.push(symptom);
        }
    }
    (!list.is_empty()).then(|| format!("These cases fail now:{list}"))
}

/// A test's name without its file and its module, and its parameters in their brackets.
fn split(name: &str) -> (&str, &str) {
    let (name, parameters) =
        name.split_at(name.find('[').filter(|_| name.ends_with(']')).unwrap_or(name.len()));
    let name = name.rsplit("::").next().and_then(|name| name.rsplit(" > ").next()).unwrap_or(name);
    (if !name.contains(' ') && looks_like_file(name) { stem(name) } else { name }, parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_cases_are_listed_with_what_their_tests_expect_and_no_internals() {
        let test = "def test_old(): ...\n";
        let new_test =
            format!("{test}def test_ties_round_up(n):\n    assert total(n) == 'a/b_c'\n");
        let change = Change::of_texts(&[
            ("money.py", "def to_cents(): ...\n", "def to_cents(): 1\n"),
            ("test_money.py", test, &new_test),
        ]);
        let said = "money.py:1: in to_cents\n    def to_cents(): ...\nE   assert 'x' == 'a/b_c' in to_cents";
        let failures = ["old", "ties_round_up[1]", "ties_round_up[2]"]
            .map(|name| (format!("test_money.py::Cart::test_{name}"), said.to_owned()));
        assert_eq!(
            list(&failures.into(), &change, &Internals::new(&change, &|_| false)).unwrap(),
            "These cases fail now:\n- ties round up [1]\n    assert 'x' == 'a/b_c' in [name]\n- ties round up [2]"
        );
    }
}
