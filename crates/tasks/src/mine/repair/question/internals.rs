//! The names and quotations that would tell where or how the code was changed.

use std::collections::BTreeSet;

use regex::Captures;

use super::change::{Change, File};
use super::source::{WORD, names, strings};
use crate::paths::{file_name, stem};
use crate::text::{has, is_compound, patterns, whole_matches};

/// What stands in the place of one.
pub(super) const MARK: &str = "[…]";

patterns! {
    /// Text in backticks, or a name with its qualifiers and the bracket of a call.
    CODE = r"``?([^`]+)``?|[A-Za-z_$][\w$]*(?:(?:\.|::|/)[A-Za-z_$][\w$-]*)*\(?";
    /// A method that is called, or an argument that is passed by name.
    METHOD = r"\.([a-z]{4,})\(|\b([a-z]{4,})=[^=]";
    /// A piece of a regular expression.
    PATTERN = r"\\[sSdDwWb]|\(\?[:=!<P]|\[\^";
}

pub(super) struct Internals<'a> {
    pub(super) change: &'a Change,
    /// The identifiers of the changed files that neither their strings nor the new tests have.
    names: BTreeSet<String>,
    /// The changed files and modules, and the edited definitions that tests call and users do not.
    places: Vec<String>,
    /// The definitions that the fix edits.
    edited: Vec<&'a str>,
    /// The lines that the fix added and removed.
    changed: String,
    is_documented: &'a dyn Fn(&str) -> bool,
}

impl<'a> Internals<'a> {
    /// A name in `stated` is one that the tests need to have told, and so is no secret.
    pub(super) fn new(
        change: &'a Change,
        stated: &str,
        is_documented: &'a dyn Fn(&str) -> bool,
        is_exported: impl Fn(&str) -> bool,
    ) -> Self {
        let texts = change.code.iter().flat_map(|file| [file.old.code(), file.new.code()]);
        let code = texts.collect::<Vec<_>>().join("\n");
        let mut names = names(&code);
        // A string of one word is a key, an option or a variable that users write.
        let keys = strings(&code).filter(|text| !text.contains([' ', '{']));
        for word in keys.chain([&*change.new_tests]).flat_map(|text| WORD.find_iter(text)) {
            names.remove(word.as_str());
        }
        names.retain(|name| !name.ends_with("Error") && !name.ends_with("Exception"));
        let mut places = Vec::new();
        for file in change.code.iter().filter(|file| !file.old.text.is_empty()) {
            let folder = file.path.rsplit('/').nth(1).into_iter();
            let module =
                folder.flat_map(|it| ["/", ".", "::"].map(|by| [it, stem(&file.path)].join(by)));
            let is_tested =
                |name: &String| change.tests.iter().any(|test| has(&test.new.text, name));
            let edited =
                file.edited().map(|own| own.name.clone()).filter(|name| !name.starts_with("__"));
            places.extend([file_name(&file.path).to_owned()]);
            places.extend(module.chain(edited).filter(|name| {
                is_tested(name) && !has(stated, name) && !is_documented(name) && !is_exported(name)
            }));
        }
        let changed = change.code.iter().flat_map(File::changed).collect::<Vec<_>>().join("\n");
        let edited = change.code.iter().flat_map(File::edited).map(|own| &*own.name).collect();
        Self { change, names, places, edited, changed, is_documented }
    }

    /// Whether a match of [`CODE`] names a place or an internal, or quotes the code.
    fn has(&self, found: &Captures<'_>) -> bool {
        let (quoted, text) = (found.get(1).map(|quoted| quoted.as_str()), &found[0]);
        let is_code = quoted.is_some() || text.contains(['.', ':', '(']);
        let is_name = |name: &str| {
            (is_code || is_compound(name) || name.len() > 4 && !name.contains(char::is_lowercase))
                && (self.places.iter().any(|place| place == name)
                    || self.names.contains(name)
                        && (self.edited.contains(&name) || !(self.is_documented)(name)))
        };
        let is_quotation = |quoted: &str| {
            quoted.contains(['[', '=', '(', '?', '|', '&', '!'])
                && !quoted.ends_with("()")
                && !self.change.new_tests.contains(quoted)
                && self
                    .change
                    .code
                    .iter()
                    .any(|it| it.old.text.contains(quoted) || it.new.text.contains(quoted))
        };
        self.without_places(text) != text
            || quoted.is_some_and(is_quotation)
            || WORD.find_iter(text).any(|word| is_name(word.as_str()))
    }

    pub(super) fn are_in(&self, prose: &str) -> bool {
        let is_pattern = |found: regex::Match<'_>| !self.change.new_tests.contains(found.as_str());
        CODE.captures_iter(prose).any(|found| self.has(&found))
            || PATTERN.find_iter(prose).any(is_pattern)
    }

    /// Whether `prose` has, as a plain word, a method or an argument that only the changed lines use.
    pub(super) fn are_retold_in(&self, prose: &str) -> bool {
        let [prose, tests] = [prose, &self.change.new_tests].map(str::to_lowercase);
        let mut methods = METHOD
            .captures_iter(&self.changed)
            .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
        methods.any(|method| has(&prose, method) && !has(&tests, method))
    }

    /// `prose` with a mark in the place of each.
    pub(super) fn blanked(&self, prose: &str) -> String {
        let blanked = CODE.replace_all(prose, |found: &Captures<'_>| match &found[0] {
            text if !self.has(found) => text.to_owned(),
            text if text.ends_with('(') => format!("{MARK}("),
            _ => MARK.to_owned(),
        });
        blanked.into_owned()
    }

    /// `code` with a mark for each place. A plain word is a place only where it is called.
    pub(super) fn without_places(&self, code: &str) -> String {
        self.places.iter().fold(code.to_owned(), |code, place| {
            let place = place.trim_start_matches('_');
            let is_plain = !is_compound(place) && place.chars().all(char::is_alphanumeric);
            // A test's name may have it between underscores.
            let [words, spaced] = [&code, place].map(|text| text.replace('_', " "));
            let mut blanked = code.clone();
            for at in whole_matches(&words, &spaced).collect::<Vec<_>>().into_iter().rev() {
                let is_called = code[at.end..].starts_with('(');
                if code[at.clone()] == *place && (!is_plain || is_called) {
                    blanked.replace_range(at, MARK);
                }
            }
            blanked
        })
    }
}
