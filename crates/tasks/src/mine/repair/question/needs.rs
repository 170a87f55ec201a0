//! What the hidden tests need and only the fix supplies. The question must give it.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_corpus::has_extension;
use ctxlab_syntax::{Definition, Kind};

use super::cases::IMPORT;
use super::change::{Change, File, Version};
use super::source::{self, bare, names, statements, strings};
use crate::paths::{is_code, is_document};
use crate::text::{has, is_compound, patterns, whole_matches};

/// Of a longer line, this many bytes are quoted.
const MAX_LINE: usize = 400;
/// A function's parameters are within this many lines of its start.
const MAX_HEAD: usize = 60;

patterns! {
    /// What a format string leaves to be filled in, and escapes.
    PLACEHOLDER = r"\$?\{[^}]*\}|%[-+#.\d]*(\(\w+\))?[a-zA-Z]|\\.|\n";
    /// The module of an import.
    MODULE = r#"^\s*(?:from|use) ([\w.:]*\w)|["']([^"']+)["']"#;
    EXPORT = r"^\s*(export|pub)\b";
    /// The start of a function of the tests' own, which uses nothing by its name.
    DEFINES = r"\b(def|fn|func|function) \w+";
    CONSTRUCTOR = r"^(__init__|__new__|constructor|initialize)$";
}

/// For each name and piece of text that the fix brings, the lines of the tests that use it.
pub(super) struct Needs<'a>(BTreeMap<String, Vec<&'a str>>);

impl<'a> Needs<'a> {
    /// `lines` are those that the tests gained, each with its file.
    pub(super) fn new(change: &Change, lines: impl Iterator<Item = (&'a File, &'a str)>) -> Self {
        let (mut new_names, mut declared, mut phrases) = <[BTreeSet<String>; 3]>::default().into();
        for file in &change.code {
            new_names.extend(&names(&file.new.code()) - &names(&file.old.code()));
            for own in file.new.definitions.iter().filter(|own| file.earlier(own).next().is_none())
            {
                declared.insert(own.name.clone());
            }
            declared.extend(file.edited().flat_map(|own| new_parameters(file, own)));
        }
        for file in change.code.iter().chain(&change.others).filter(|it| !is_document(&it.path)) {
            let old = file.old.code();
            let new = file.added().flat_map(|line| texts(file, line)).flat_map(phrases_of);
            phrases.extend(new.filter(|phrase| !has(&old, phrase)));
        }
        let mut needs = BTreeMap::<String, Vec<&str>>::new();
        for (file, line) in lines.filter(|(_, line)| !IMPORT.is_match(line)) {
            let (code, texts) = (bare(line), texts(file, line).join("\n"));
            // What the older tests use is no invention of the fix, unless it has a new meaning.
            let names =
                new_names.iter().filter(|name| has(line, name) && !has(&file.old.text, name));
            let names = names.chain(&declared).filter(|name| {
                is_code(&file.path) && is_shared(&code, name)
                    || is_compound(name) && has(&texts, name)
            });
            for key in names.chain(phrases.iter().filter(|phrase| has(&texts, phrase))) {
                let users = line.lines().filter(|line| has(line, key)).map(str::trim);
                let users = users.map(|line| &line[..line.floor_char_boundary(MAX_LINE)]);
                needs.entry(key.clone()).or_default().extend(users);
            }
        }
        Self(needs)
    }

    /// A line of the tests for each need that `told` does not meet. A plain word in prose meets none,
    /// since that does not say how the tests spell it.
    pub(super) fn beyond(&self, told: &str, blanked: impl Fn(&str) -> String) -> Vec<String> {
        let mut quoted: Vec<String> = Vec::new();
        for (key, users) in &self.0 {
            let is_shown = |line: &&str| {
                let line = blanked(line);
                told.contains(&line) || quoted.contains(&line)
            };
            if !(is_compound(key) && has(told, key) || users.iter().any(is_shown)) {
                quoted.extend(users.first().map(|line| blanked(line)));
            }
        }
        quoted
    }
}

/// The definitions that the tests use and that are new or have new parameters. Each has its name,
/// and a line that says how to call it and where the tests look for it.
pub(super) fn definitions(change: &Change) -> BTreeMap<String, &str> {
    let code = DEFINES.replace_all(&bare(&change.new_tests), "").into_owned();
    let (unqualified, mut lines) = (code.replace("::", " "), BTreeMap::new());
    for file in &change.code {
        for own @ Definition { name, parent, .. } in &file.new.definitions {
            let is_exported = |version: &Version, own| {
                version.body(own).next().is_some_and(|it| EXPORT.is_match(it))
            };
            let is_new = file
                .earlier(own)
                .all(|old| is_exported(&file.new, own) && !is_exported(&file.old, old));
            // A test's own variable or key may have the name of one of the fix's, and a mock
            // reaches a name through a string.
            let is_used = match (parent, own.kind) {
                (Some(class), _) if CONSTRUCTOR.is_match(name) => has(&code, class),
                (_, Kind::Field) => false,
                _ if is_compound(name) => has(&change.new_tests, name),
                (Some(class), _) if has(&code, class) => is_shared(&code, name),
                // `Other::new` is not this class's.
                (Some(_), _) => is_shared(&unqualified, name),
                (None, Kind::Variable) => import(change, name).is_some(),
                (None, _) => has(&code, name),
            };
            if is_used && (is_new || takes_others(file, own, &code)) {
                let place = match parent {
                    Some(parent) => Some(format!(" in `{parent}`")),
                    None => place(change, file, name).filter(|_| is_new),
                };
                lines.insert(
                    format!("`{}`{}", declaration(file, own), place.unwrap_or_default()),
                    &**name,
                );
            }
        }
    }
    lines
}

/// A function's signature, or any other name alone: a variable's value is a part of the fix.
fn declaration(file: &File, own: &Definition) -> String {
    match &own.signature {
        _ if !is_function(own) => own.name.clone(),
        cut if cut.ends_with('…') => {
            format!("{}({})", own.name, parameters(file, &file.new, own).join(", "))
        }
        whole => whole.clone(),
    }
}

/// Whether the tests' `code` may pass `own` arguments that it did not take before.
fn takes_others(file: &File, own: &Definition, code: &str) -> bool {
    let now = parameters(file, &file.new, own);
    let last = now.last().map_or("", String::as_str);
    let has_keywords = has_extension(&file.path, &["py"]);
    // An optional keyword changes no call that leaves it out, and a spread takes any number.
    let is_open = has_keywords && last.contains('=') || last.starts_with("...");
    let has_names = has_keywords || now.iter().any(|it| it.contains('{'));
    !is_open && file.earlier(own).all(|old| parameters(file, &file.old, old).len() != now.len())
        || has_names && new_parameters(file, own).iter().any(|name| is_shared(code, name))
}

/// Where the tests expect the new `name` of `file`, if they say.
fn place(change: &Change, file: &File, name: &str) -> Option<String> {
    if let Some((test, module)) = import(change, name) {
        let is_relative = module.starts_with('.');
        let by = if is_relative {
            format!("`{}` imports", test.path)
        } else {
            "the tests import".into()
        };
        return Some(format!(", which {by} from `{module}`"));
    }
    // Rust's tests may be in the file itself, and Go's are in its folder.
    let folder = |path: &str| path.rsplit_once('/').map(|(folder, _)| folder.to_owned());
    let mut tests = change.tests.iter();
    if tests.clone().any(|test| test.path == file.path) || file.old.text.is_empty() {
        return Some(format!(" in `{}`", file.path));
    }
    let beside = tests
        .any(|test| test.path.ends_with("_test.go") && folder(&test.path) == folder(&file.path));
    folder(&file.path).filter(|_| beside).map(|folder| format!(" in `{folder}`"))
}

/// A test file that imports `name`, and the module that it names.
fn import<'a>(change: &'a Change, name: &str) -> Option<(&'a File, String)> {
    change.tests.iter().find_map(|test| {
        let lines = &test.new.lines;
        let mut starts = (0..lines.len()).filter(|&at| IMPORT.is_match(&lines[at]));
        starts.find_map(|at| {
            let range = statements(lines, at..lines.len().min(at + 100)).swap_remove(0);
            let text = Some(lines[range].join("\n")).filter(|text| has(&bare(text), name))?;
            let module = MODULE.captures(&text)?.iter().skip(1).flatten().next()?.as_str();
            let module = module.strip_suffix(&format!("::{name}")).unwrap_or(module);
            (module != "super").then(|| (test, module.to_owned()))
        })
    })
}

/// Fix and test may each have a local variable of one name. A member, a keyword or a key is shared.
fn is_shared(code: &str, name: &str) -> bool {
    whole_matches(code, name)
        .any(|at| code[..at.start].ends_with(['.', ':']) || code[at.end..].starts_with(['=', ':']))
}

fn is_function(definition: &Definition) -> bool {
    matches!(definition.kind, Kind::Function | Kind::Method)
}

/// The names that a function's parameters have gained.
fn new_parameters(file: &File, own: &Definition) -> BTreeSet<String> {
    let old: Vec<_> = file.earlier(own).flat_map(|old| parameters(file, &file.old, old)).collect();
    &names(&parameters(file, &file.new, own).join(",")) - &names(&old.join(","))
}

/// The parameters of `own`. They are read from its text, since its signature may be cut short.
fn parameters(file: &File, version: &Version, own: &Definition) -> Vec<String> {
    let head = version.body(own).take(if is_function(own) { MAX_HEAD } else { 0 });
    let head = source::lines(&file.path, &head.collect::<Vec<_>>().join("\n")).join(" ");
    let list = whole_matches(&head, &own.name).find(|at| !head[at.end..].starts_with(['.', ')']));
    let list = list.and_then(|at| head[at.end..].split_once('(')).unwrap_or_default().1;
    let (mut depth, mut start, mut items) = (0, 0, Vec::new());
    for (at, c) in list.char_indices() {
        match c {
            ',' | ')' if depth == 0 => {
                items.push(list[start..at].split_whitespace().collect::<Vec<_>>().join(" "));
                start = at + 1;
                if c == ')' {
                    break;
                }
            }
            '(' | '[' | '{' | '<' => depth += 1,
            '>' if list[..at].ends_with(['-', '=']) => {}
            ')' | ']' | '}' | '>' => depth -= 1,
            _ => {}
        }
    }
    items.retain(|item| item.contains(char::is_alphabetic));
    items
}

/// The text in a line of `file`: its strings if that is code, and otherwise all of it.
fn texts<'a>(file: &File, line: &'a str) -> Vec<&'a str> {
    if is_code(&file.path) { strings(line).collect() } else { vec![line] }
}

/// The fixed parts of `text` by two words at a time, since a test may look for any part of a message.
fn phrases_of(text: &str) -> Vec<String> {
    let mut phrases = Vec::new();
    for part in PLACEHOLDER.split(text) {
        let words: Vec<&str> =
            part.split(' ').filter(|it| it.contains(char::is_alphanumeric)).collect();
        let least = if words.len() == 1 { 3 } else { 7 };
        for pair in words.windows(words.len().clamp(1, 2)) {
            let phrase = pair.join(" ").trim_matches(|c: char| !c.is_alphanumeric()).to_owned();
            let letters = phrase.chars().filter(|c| c.is_alphabetic()).count();
            phrases.extend((letters >= least || !phrase.is_ascii()).then_some(phrase));
        }
    }
    phrases
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needs(files: &[(&str, &str, &str)]) -> Vec<String> {
        let change = Change::of_texts(files);
        let lines = change.tests.iter().flat_map(|file| file.added().map(move |line| (file, line)));
        let told = "Be strict about what is `over_budget`";
        [
            definitions(&change).into_keys().collect(),
            Needs::new(&change, lines).beyond(told, str::to_owned),
        ]
        .concat()
    }

    #[test]
    fn new_names_and_messages_are_given_as_the_tests_use_them() {
        let old = "def pay(sum):\n    return sum\n";
        let new = "def helper(): pass\ndef check(sum): pass\ndef pay(sum, at_most=9):\n    \
            raise ValueError(f'{sum} is over the limit of {at_most}', over_budget=True)\n";
        let test = "from till import (\n    check,\n)\ncheck(1)\nwith raises(match='3 is over the') as e:\n    \
            pay(3, at_most=2)  # helper\nassert e.over_budget\n";
        let expected = [
            "`def check(sum)`, which the tests import from `till`",
            "`def pay(sum, at_most=9)`",
            "pay(3, at_most=2)",
            "with raises(match='3 is over the') as e:",
        ];
        assert_eq!(needs(&[("till.py", old, new), ("test_till.py", "", test)]), expected);
    }

    #[test]
    fn a_constructors_new_parameter_is_given_even_if_its_name_was_in_use() {
        let old = "strict = 1\nclass Till:\n    def __init__(self): ...\n";
        let new = old.replace("self", "self, strict=False");
        assert_eq!(
            needs(&[("till.py", old, &new), ("test.py", "f(strict=1)\n", "Till(strict=True)\n")]),
            ["`def __init__(self, strict=False)` in `Till`", "Till(strict=True)"]
        );
    }

    #[test]
    fn an_exact_text_is_given_whole_from_a_test_or_a_snapshot() {
        let files = [
            ("till.py", "", "a = f'<Till(sum={n}, open={o})>'\nb = 'Closes the till'\n"),
            ("test.py", "", "assert repr(t) == '<Till(sum=1, open=True)>'\n"),
            ("test/help.txt", "Usage\n", "Usage\n  --close  Closes the till\n"),
        ];
        assert_eq!(needs(&files), ["--close  Closes the till", files[1].2.trim()]);
    }

    #[test]
    fn a_name_that_is_newly_exported_is_given_without_its_value() {
        let test = "import { RATES } from './till'\nexpect(RATES).toEqual([])\n";
        assert_eq!(
            needs(&[
                ("till.ts", "const RATES = [1]\n", "export const RATES = [1]\n"),
                ("test.ts", "", test)
            ]),
            ["`RATES`, which `test.ts` imports from `./till`"]
        );
    }

    #[test]
    fn a_namesake_in_the_tests_is_no_use_of_what_the_fix_defines() {
        let old = "struct Till;\nimpl Till {\n    fn new() {}\n}\n";
        let new = old.replace("new()", "new(sum: u8)") + "fn len() {}\n";
        let given = |test| {
            let change = Change::of_texts(&[("till.rs", old, &new), ("test.rs", "", test)]);
            definitions(&change).into_values().map(String::from).collect::<Vec<_>>()
        };
        assert_eq!(given("fn len() {\n    Test::new();\n}\n"), [""; 0]);
        assert_eq!(given("fn len() {\n    Till::new(super::len());\n}\n"), ["len", "new"]);
    }

    #[test]
    fn neither_known_words_nor_places_that_no_test_looks_in_are_given() {
        let files = [
            ("shop/till.py", "x = 1\n", "x = m.Decimal(1)\ndef total(): pass\n"),
            ("test_shop.py", "m.Decimal\n", "assert total() == m.Decimal(1)\n"),
        ];
        assert_eq!(needs(&files), ["`def total()`"]);
    }
}
