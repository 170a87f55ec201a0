//! The parts of a commit's prose that describe behaviour, without those that describe its code.

use std::collections::BTreeSet;

use ctxlab_markdown::{Block, Markdown};
use regex::Captures;

use super::change::{Change, WORD, names, strings};
use crate::mine::message::{self, ChangeKind};
use crate::paths::file_name;
use crate::text::{is_compound, patterns, whole_matches};

/// A long message goes on to the history of its review.
const MAX_BYTES: usize = 1500;

patterns! {
    /// Text in backticks, or a name with its qualifiers and the bracket of a call.
    CODE = r"``?([^`]+)``?|[A-Za-z_$][\w$]*(?:(?:\.|::|/)[A-Za-z_$][\w$-]*)*\(?";
    SCOPE = r"^(?:\w+\(([^)#]+)\)|(?i:(?:bug|hot)?fix(?:e[sd])?|bug|feat|perf|refactor|chore)|([\w./-]+))!?: ";
    /// The title of a part about the fix, its cause in the code, or how it was checked.
    ABOUT_THE_FIX = r"(?i)^\W*(the )?(fix(es)?|solution|changes?|what changed|implementation|approach|how|(root )?cause|test\w*|verif\w+|validation|notes?|checklist)( \w+)?\W*$";
    /// A sentence on how the code was changed, or on the work around the change.
    HOW = r"(?ix) ^\W*(also\ |now\ |instead,?\ |so\ |we\ (now\ )?|this\ (\w+\ )?|the\ fix\ (is\ to\ )?)*
            ( replac | mov | extract | refactor | renam | inlin | guard | gat | wrap | thread | switch | us | reus | call | pass
            | cach | stor | track | delegat | hoist | factor | split | comput | rewrit | simplif | clean | widen | narrow )(e|e?s|ed)?\ 
        | \b(fix|solv|address|resolv)\w*\ (\w+\ ){0,2}by\b | \bthe\ (code|fix|implementation)\b
        | \b( helpers? | regexe?s? | try/\w+ | (type|null|nil)\ (guard|check) | early\ return | call\ ?sites? | code\ ?paths? | refactor\w*
            | tests? | coverage | fixtures? | docs | docstrings? | changelog\ entry | review\w* | rebas\w+ | lint\w* | benchmarks? )\b";
    /// Where a sentence ends.
    STOP = r#"[.!?][)"'`]?\s+[^\sa-z]|[.!?]\s+[a-z]+[A-Z_.(]"#;
    /// What leads from a cause in the code to what a user sees of it.
    CONSEQUENCE = r"(?:,| --| —) so (?:that )?|[:;] |(?: --| —) ";
    ITEM = r"^\s*(?:[-*+]|\d+[.)])\s+";
}

/// Tells the names and quotations that belong to the inside of the changed code.
pub(super) struct Internals<'a> {
    change: &'a Change,
    /// The identifiers of the changed files that neither their strings nor the new tests have.
    names: BTreeSet<String>,
    is_documented: &'a dyn Fn(&str) -> bool,
}

impl<'a> Internals<'a> {
    pub(super) fn new(change: &'a Change, is_documented: &'a dyn Fn(&str) -> bool) -> Self {
        let texts = || change.code.iter().flat_map(|file| [&file.old, &file.new]);
        let mut names: BTreeSet<String> = texts().flat_map(|text| names(text)).collect();
        // A string of one word is a key, an option or a variable that users write.
        let keys = texts().flat_map(|text| strings(text)).filter(|text| !text.contains([' ', '{']));
        for word in keys.chain([&*change.new_tests]).flat_map(|text| WORD.find_iter(text)) {
            names.remove(word.as_str());
        }
        names.retain(|name| !name.ends_with("Error") && !name.ends_with("Exception"));
        Self { change, names, is_documented }
    }

    /// Whether a match of [`CODE`] names a changed file or an internal, or quotes the code.
    fn has(&self, found: &Captures<'_>) -> bool {
        let (quoted, text) = (found.get(1), &found[0]);
        let is_code = quoted.is_some() || text.contains(['.', ':', '(']);
        let is_name = |name: &str| {
            (is_code || is_compound(name))
                && self.names.contains(name)
                && !(self.is_documented)(name)
        };
        let quotation = quoted.map(|quoted| quoted.as_str()).filter(|quoted| {
            quoted.contains(['[', '=']) && !self.change.new_tests.contains(quoted)
        });
        self.change.code.iter().any(|file| {
            whole_matches(text, file_name(&file.path)).next().is_some()
                || quotation
                    .is_some_and(|quoted| file.old.contains(quoted) || file.new.contains(quoted))
        }) || WORD.find_iter(text).any(|word| is_name(word.as_str()))
    }

    fn are_in(&self, text: &str) -> bool {
        CODE.captures_iter(text).any(|found| self.has(&found))
    }

    /// `text` with a mark in the place of each.
    pub(super) fn blanked(&self, text: &str) -> String {
        let blanked = CODE.replace_all(text, |found: &Captures<'_>| match &found[0] {
            text if !self.has(found) => text.to_owned(),
            text if text.ends_with('(') => "[…](".to_owned(),
            _ => "[…]".to_owned(),
        });
        blanked.into_owned()
    }
}

/// The subject of `message` with its scope, which names the feature as a user's ticket would.
pub(super) fn title(message: &str, internals: &Internals<'_>) -> String {
    let title = internals.blanked(&message::question(message::subject(message)));
    let scope = SCOPE.captures(message).and_then(|found| found.get(1).or(found.get(2)));
    match scope.map(|scope| scope.as_str()).filter(|scope| !internals.are_in(scope)) {
        Some(scope) => format!("{scope}: {title}"),
        None => title,
    }
}

/// The paragraphs, items and examples of `text`, each with only what it says of behaviour.
pub(super) fn paragraphs(text: &str, internals: &Internals<'_>) -> Vec<String> {
    let text = message::question(&format!("\n{}", about_behaviour(text)));
    let (mut kept, mut size) = (Vec::new(), 0);
    for (block, is_code) in blocks(&text) {
        let paragraph = if is_code {
            let is_quote = |line: &str| {
                line.len() > 12 && internals.change.code.iter().any(|file| file.new.contains(line))
            };
            let is_example = !block.lines().map(str::trim).any(is_quote)
                && !internals.are_in(&block.replace('`', ""));
            if is_example { block } else { String::new() }
        } else {
            let item = ITEM.replace(&block, "");
            let said = sentences(&item).filter_map(|sentence| behaviour_in(sentence, internals));
            said.collect::<Vec<_>>().join(" ")
        };
        size += paragraph.len();
        if size <= MAX_BYTES && !message::is_vague(&paragraph, 3) && !kept.contains(&paragraph) {
            kept.push(paragraph);
        }
    }
    kept
}

/// `text` without its headings, its parts about the fix, and the chores among squashed commits.
fn about_behaviour(text: &str) -> String {
    let (mut kept, mut is_wanted) = (String::new(), true);
    for (line, block) in Markdown::parse(text).lines() {
        match block {
            Block::Heading { title, .. } => is_wanted = !ABOUT_THE_FIX.is_match(title),
            Block::Underline => {}
            Block::Text if ABOUT_THE_FIX.is_match(line) && line.contains([':', '*']) => {
                is_wanted = false;
            }
            _ => {
                if let (Block::Text, Some(subject)) = (block, line.strip_prefix("* ")) {
                    is_wanted = ChangeKind::of(subject) != ChangeKind::Chore;
                }
                kept += if is_wanted { line } else { "" };
            }
        }
        kept.push('\n');
    }
    kept
}

/// Each paragraph or item on one line, and each block of code as it is, with whether it is code.
fn blocks(text: &str) -> Vec<(String, bool)> {
    let (mut blocks, mut is_open) = (Vec::<(String, bool)>::new(), false);
    for (line, block) in Markdown::parse(text).lines() {
        let is_prose = !matches!(block, Block::Fence | Block::Code);
        match blocks.last_mut() {
            Some((code, _)) if block == Block::Code => code.extend(["\n", line]),
            _ if line.trim().is_empty() => {}
            Some((prose, false)) if is_open && is_prose && !ITEM.is_match(line) => {
                prose.extend([" ", line.trim()]);
            }
            _ => blocks.push((line.trim().to_owned(), !is_prose)),
        }
        is_open = !line.trim().is_empty();
    }
    blocks
}

fn sentences(paragraph: &str) -> impl Iterator<Item = &str> {
    let ends = STOP.find_iter(paragraph).filter_map(|stop| {
        let end = stop.start() + stop.as_str().find(char::is_whitespace)?;
        let is_short_form = ["e.g.", "i.e.", "vs."].iter().any(|it| paragraph[..end].ends_with(it));
        (is_outside_code(&paragraph[..end]) && !is_short_form).then_some(end)
    });
    let mut start = 0;
    ends.chain([paragraph.len()])
        .map(move |end| paragraph[std::mem::replace(&mut start, end)..end].trim())
}

/// Whether what follows `before` is outside backticks and brackets.
fn is_outside_code(before: &str) -> bool {
    let count = |mark| before.matches(mark).count();
    count('`') % 2 == 0 && count('(') <= count(')')
}

/// All of `sentence`, or else its longest end that does not describe the code.
fn behaviour_in(sentence: &str, internals: &Internals<'_>) -> Option<String> {
    let joints = CONSEQUENCE.find_iter(sentence);
    let starts = joints.filter(|at| is_outside_code(&sentence[..at.start()])).map(|at| at.end());
    let start = [0].into_iter().chain(starts).find(|&start| {
        let end = &sentence[start..];
        !HOW.is_match(end) && !internals.are_in(end) && (start == 0 || !message::is_vague(end, 4))
    })?;
    Some(format!("{}{}", if start == 0 { "" } else { "… " }, &sentence[start..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "def add_up(rows):\n    return rows[0]['net_price']\ndef show_total(): ...\n";
    const NEW: &str = "def add_up(rows):\n    return isinstance(rows, list) and sum_rows(rows)\n";

    fn with_internals<T>(read: impl Fn(&Internals<'_>) -> T) -> T {
        let change = Change::of_texts(&[
            ("shop/till.py", OLD, NEW),
            ("test_till.py", "", "assert check_out([]) == 0\n"),
        ]);
        read(&Internals::new(&change, &|name| name == "show_total"))
    }

    #[track_caller]
    fn check(body: &str, expected: &[&str]) {
        assert_eq!(with_internals(|internals| paragraphs(body, internals)), expected);
    }

    #[test]
    fn sentences_about_the_code_go_and_those_about_behaviour_stay() {
        check(
            "An empty cart crashed `check_out`, e.g. after a\nrefund. `add_up` read its first row. It is \
             all in till.py today.\n\nReplace the lookup with something safer. Empty carts now \
             cost nothing because of `isinstance`.\n\nshow_total ignores `net_price` for gifts.",
            &[
                "An empty cart crashed `check_out`, e.g. after a refund.",
                "show_total ignores `net_price` for gifts.",
            ],
        );
    }

    #[test]
    fn the_consequence_of_a_cause_in_the_code_stays() {
        check(
            "We read `rows[0]` only, so every later line was missing from the invoice.",
            &["… every later line was missing from the invoice."],
        );
    }

    #[test]
    fn parts_about_the_fix_chores_and_quoted_code_go() {
        check(
            "## Problem\nGifts are charged twice.\n```py\n# one gift\ncheck_out([gift])\n```\n\
             ```py\nadd_up(gifts) is wrong\n```\n## The fix\nCount each gift once.\n## Result\n\
             * fix: refunds keep their sign\n\n* style: sort imports\n\nAlphabetical order reads best.",
            &[
                "Gifts are charged twice.",
                "```py\n# one gift\ncheck_out([gift])\n```",
                "refunds keep their sign",
            ],
        );
    }

    #[test]
    fn a_title_keeps_its_scope_and_loses_internals() {
        for (message, expected) in [
            ("fix(tax): Round up (#3)\n\nBody", "tax: Round up"),
            ("fix: Round up in add_up()", "Round up in […]()"),
            ("till.py: Round up in `check_out`", "Round up in `check_out`"),
        ] {
            assert_eq!(with_internals(|internals| title(message, internals)), expected);
        }
    }
}
