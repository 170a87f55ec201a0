//! What the hidden tests show of the code as it is: calls, expected values and actual ones.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::cases::{self, Case};
use super::change::{Change, File};
use super::internals::Internals;
use super::needs::Needs;
use crate::paths::{looks_like_file, stem};
use crate::plant::Sanitiser;
use crate::text::patterns;

/// What each test that the fix makes pass said when it failed, by the test's name.
pub(in crate::mine::repair) type Failures = BTreeMap<String, String>;

/// The cases whose code is shown, and the bytes that this may take.
const MAX_EXAMPLES: usize = 5;
const MAX_EXAMPLE_BYTES: usize = 3500;
/// Up to a larger size, this many are shown, and any that hold what only the fix supplies.
const MIN_EXAMPLES: usize = 3;
const MAX_NEEDED_BYTES: usize = 6000;
/// Of one test that has parameters.
const MAX_VARIANTS: usize = 3;
const MAX_LINES: usize = 8;
const MAX_STEADY: usize = 8;

patterns! {
    /// A runner's aid to reading a comparison.
    HINT = r"^\s*(\? |Use -v|Full diff|expect\(received\))";
}

/// The cases of the hidden tests, by what the fix does to them.
pub(super) struct Symptoms<'a> {
    change: &'a Change,
    cases: Vec<Case<'a>>,
    failing: Vec<Failing<'a>>,
}

struct Failing<'a> {
    /// Its place among the cases, if its code was found.
    case: Option<usize>,
    /// The name and the output of each variant.
    runs: Vec<(&'a str, &'a str)>,
}

impl<'a> Symptoms<'a> {
    pub(super) fn new(change: &'a Change, failures: &'a Failures) -> Self {
        let cases = cases::all(change);
        let (mut runs, mut found) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for (name, output) in failures {
            // Thousands of variants may be of one case.
            let (title, parameters) = split(name);
            let shared = &name[..name.len() - parameters.len()];
            let key =
                found.entry(shared).or_insert_with(|| cases::called(&cases, shared)).ok_or(title);
            runs.entry(key).or_default().push((&**name, &**output));
        }
        let mut failing: Vec<_> =
            runs.into_iter().map(|(key, runs)| Failing { case: key.ok(), runs }).collect();
        // A file that does not load fails its older tests too, and those say nothing of the change.
        let is_old = |own: &Failing<'_>| own.case.is_some_and(|at| !cases[at].has_news());
        let mut said: Vec<_> =
            failing.iter().filter(|own| !is_old(own)).map(|own| own.runs[0].1).collect();
        let mut spared = if said.is_empty() { MAX_EXAMPLES } else { 0 };
        failing.retain(|own| {
            let is_repeat = is_old(own) && spared == 0 && said.contains(&own.runs[0].1);
            spared = spared.saturating_sub(1);
            said.push(own.runs[0].1);
            !is_repeat
        });
        Self { change, cases, failing }
    }

    /// How many cases a question has to tell of.
    pub(super) fn count(&self) -> usize {
        self.failing.len()
    }

    /// The lines that the tests gained, less those that only cases have which pass without the fix.
    pub(super) fn deciding_lines(&self) -> impl Iterator<Item = (&'a File, &'a str)> {
        let has = |failing: bool, line: &str| {
            let mut cases =
                self.cases.iter().enumerate().filter(|(at, _)| self.fails(*at) == failing);
            cases.any(|(_, case)| case.lines().iter().any(|own| own == line))
        };
        let lines =
            self.change.tests.iter().flat_map(|file| file.added().map(move |it| (file, it)));
        let lines = lines.filter(|(_, line)| !cases::is_heading(line));
        lines.filter(move |(_, line)| has(true, line) || !has(false, line))
    }

    fn fails(&self, case: usize) -> bool {
        self.failing.iter().any(|own| own.case == Some(case))
    }

    /// Whether every failing case is shown as an example.
    pub(super) fn are_all_shown(&self, needs: &Needs<'_>, internals: &Internals<'_>) -> bool {
        self.examples(needs, internals).len() == self.failing.len()
    }

    /// Each failing case with what was seen of it, some with their code, and the new cases that pass.
    pub(super) fn paragraphs(&self, needs: &Needs<'_>, internals: &Internals<'_>) -> Vec<String> {
        let (examples, mut shown) = (self.examples(needs, internals), HashSet::new());
        let files = self
            .change
            .code
            .iter()
            .map(|file| &file.old)
            .chain(self.change.tests.iter().map(|file| &file.new));
        let spelled = examples
            .values()
            .flatten()
            .fold(self.change.new_tests.clone(), |all, own| all + "\n" + own);
        let sanitiser = Sanitiser::beside_tests(files.map(|file| &*file.text), &spelled);
        let (mut said, mut list) = (Vec::new(), Vec::new());
        for Failing { case, runs } in &self.failing {
            let title = case.map_or_else(
                || words(split(runs[0].0).0, internals),
                |at| self.title(at, internals),
            );
            let mut item = vec![format!("- {title}")];
            if let Some(parts) = case.and_then(|at| examples.get(&at)) {
                let parts = parts.iter().map(String::as_str).filter(|part| shown.insert(*part));
                let example = parts.collect::<Vec<_>>().join("\n");
                let fence = if example.contains("```") { "~~~~" } else { "```" };
                item.extend(
                    [fence]
                        .into_iter()
                        .chain(example.lines())
                        .chain([fence])
                        .map(|it| format!("  {it}")),
                );
            }
            let seen = runs.iter().filter_map(|(name, output)| {
                let symptom =
                    sanitiser.symptom(&complaint(output), "").filter(|it| !said.contains(it))?;
                said.push(symptom.clone());
                let (title, parameters) = split(name);
                let is_templated = case.is_some_and(|at| self.cases[at].is_templated());
                Some((if is_templated { title } else { parameters }, symptom))
            });
            for (parameters, symptom) in seen.take(MAX_VARIANTS) {
                let lines = [parameters]
                    .into_iter()
                    .filter(|it| !it.is_empty())
                    .chain(symptom.as_str().lines());
                item.extend(
                    lines
                        .take(MAX_LINES)
                        .map(|line| format!("  > {}", internals.without_places(line))),
                );
            }
            list.push(item.join("\n"));
        }
        let steady = (0..self.cases.len()).filter(|&at| self.cases[at].is_new() && !self.fails(at));
        let steady =
            steady.filter(|&at| !self.cases[at].file.old.text.contains(&self.cases[at].title));
        let steady =
            steady.take(MAX_STEADY).map(|at| format!("- {}", self.title(at, internals))).collect();
        let lists =
            [("These cases fail now:", list), ("These hold now, and must still hold:", steady)];
        let lists = lists.into_iter().filter(|(_, list): &(_, Vec<_>)| !list.is_empty());
        lists.map(|(lead, list)| format!("{lead}\n{}", list.join("\n"))).collect()
    }

    /// The code of a few cases, first of those that show the most of what only the fix supplies.
    fn examples(
        &self,
        needs: &Needs<'_>,
        internals: &Internals<'_>,
    ) -> BTreeMap<usize, Vec<String>> {
        let code = |at: usize| {
            (
                at,
                self.cases[at]
                    .example()
                    .iter()
                    .map(|part| internals.without_places(part))
                    .collect::<Vec<_>>(),
            )
        };
        let mut left: Vec<_> = self.failing.iter().filter_map(|own| own.case).map(code).collect();
        let (mut shown, mut told) = (BTreeMap::new(), String::new());
        let untold = |told: &str| needs.beyond(told, |line| internals.without_places(line)).len();
        loop {
            let before = untold(&told);
            let choices = left.iter().enumerate().filter_map(|(place, (at, parts))| {
                let code = untold_parts(parts, &told);
                let (gain, size) = (
                    before.saturating_sub(untold(&[&*told, &code].concat())),
                    told.len() + code.len(),
                );
                let is_wanted = shown.len() < MAX_EXAMPLES && size <= MAX_EXAMPLE_BYTES;
                let is_needed =
                    (gain > 0 || shown.len() < MIN_EXAMPLES) && size <= MAX_NEEDED_BYTES;
                // Of cases that are alike, one is enough.
                let fresh = code.lines().filter(|line| !told.contains(line.trim())).count();
                let novelty = 4 * fresh / code.lines().count().max(1);
                (is_wanted || is_needed).then_some((
                    gain,
                    self.cases[*at].has_news(),
                    novelty,
                    Reverse(place),
                ))
            });
            let Some((.., Reverse(place))) = choices.max() else { return shown };
            let (at, parts) = left.remove(place);
            told += &untold_parts(&parts, &told);
            shown.insert(at, parts);
        }
    }

    fn title(&self, at: usize, internals: &Internals<'_>) -> String {
        let Case { suites, title, .. } = &self.cases[at];
        let is_templated = self.cases[at].is_templated();
        let suite = suites.last().filter(|suite| is_templated || suite.contains(' '));
        let title = Some(title).filter(|_| !is_templated || suite.is_none());
        let parts = suite.into_iter().chain(title).map(|part| words(part, internals));
        parts.collect::<Vec<_>>().join(": ")
    }
}

/// Cases share fixtures, and each is shown once.
fn untold_parts(parts: &[String], told: &str) -> String {
    parts.iter().filter(|part| !told.contains(*part)).flat_map(|part| [part, "\n"]).collect()
}

/// A test's name as words.
fn words(name: &str, internals: &Internals<'_>) -> String {
    let title = internals.blanked(&internals.without_places(name));
    let title = if title.contains(' ') {
        title
    } else {
        title.split('_').filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ")
    };
    let title = title.trim_start_matches("test ");
    if title.is_empty() { "the test command" } else { title }.to_owned()
}

/// `output` without a comparison's unchanged lines, which would crowd out those that differ.
fn complaint(output: &str) -> String {
    let is_comparison = output.contains("\n- ") && output.contains("\n+ ");
    let mut lines: Vec<&str> = output.lines().collect();
    lines.retain(|line| !(is_comparison && line.starts_with("  ") || HINT.is_match(line)));
    // Of a traceback, pytest marks the error's own lines.
    let last = lines.rsplit(|line| !line.starts_with("E ")).find(|run| !run.is_empty());
    last.unwrap_or(&lines).join("\n")
}

/// A test's name without its file and its module, and its parameters in their brackets.
fn split(name: &str) -> (&str, &str) {
    let Some((_, own)) = name.split_once("::") else {
        return (if !name.contains(' ') && looks_like_file(name) { stem(name) } else { name }, "");
    };
    // Only a function's name has parameters after it. Any other title is free text.
    let (function, parameters) =
        own.split_at(own.find('[').filter(|_| own.ends_with(']')).unwrap_or(own.len()));
    if function.is_empty() || function.contains(' ') {
        return (own.rsplit(" > ").next().unwrap_or(own), "");
    }
    (function.rsplit("::").next().unwrap_or(function), parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(tests: [&str; 2], failures: &[(&str, &str)]) -> String {
        let change = Change::of_texts(&[
            ("money.py", "def to_cents(): ...\n", "def to_cents(): 'Too dear'\n"),
            ("test_money.py", tests[0], &tests.concat()),
        ]);
        let failures =
            failures.iter().map(|&(name, said)| (format!("test_money.py::{name}"), said.into()));
        let failures = failures.collect();
        let symptoms = Symptoms::new(&change, &failures);
        let needs = Needs::new(&change, symptoms.deciding_lines());
        symptoms
            .paragraphs(&needs, &Internals::new(&change, "", &|_| false, |_| false))
            .join("\n\n")
    }

    #[test]
    fn a_case_shows_its_call_and_both_values_and_not_the_edited_function() {
        let new = "def test_to_cents_rounds_up(n):\n    assert to_cents(n) == 'a/b_c'\ndef test_zero_is_free(): ...\n";
        let said = "money.py:1: in to_cents\n    limit = 3\nE   assert 'x' == 'a/b_c'";
        let failures = ["test_old", "test_to_cents_rounds_up[1]", "test_to_cents_rounds_up[2]"];
        assert_eq!(
            told(["def test_old(): ...\n", new], &failures.map(|name| (name, said))),
            "These cases fail now:\n- […] rounds up\n  ```\n  def test_[…]_rounds_up(n):\n      \
             assert […](n) == 'a/b_c'\n  ```\n  > [1]\n  > assert 'x' == 'a/b_c'\n\n\
             These hold now, and must still hold:\n- zero is free"
        );
    }

    #[test]
    fn few_cases_are_shown_and_among_them_the_one_with_the_fixes_wording() {
        let cases = ["a", "b", "c", "d", "e", "f", "g"].map(|name| format!("test_{name}"));
        let new = cases.clone().map(|name| format!("def {name}():\n    pay('{name}')\n")).concat();
        let new = new.replace("'test_g'", "'Too dear'");
        let told = told(["", &new], &cases.each_ref().map(|name| (&**name, "")));
        assert!(
            told.matches("pay(").count() == MAX_EXAMPLES && told.contains("'Too dear'"),
            "{told}"
        );
    }
}
