//! The parts of a commit's prose that describe behaviour, without those that describe its code.

use ctxlab_markdown::{Block, Markdown};
use regex::Regex;

use super::internals::Internals;
use crate::mine::message::{self, ChangeKind};
use crate::text::{has, patterns};

/// A long message goes on to the history of its review.
const MAX_BYTES: usize = 700;

patterns! {
    /// The title of a part about the fix, its cause in the code, or how it was checked.
    ABOUT_THE_FIX = r"(?i)^\W*(the )?(fix(es)?|solution|changes?|what changed|implementation|approach|how|(root )?cause|test\w*|verif\w+|validation|notes?|checklist)( \w+)?\W*$";
    /// A sentence on how the code was changed.
    HOW = r"(?ix) ^\W*(also\ |now\ |instead,?\ |so\ |we\ (now\ )?|this\ (\w+\ )?|the\ fix\ (is\ to\ )?)*
            ( replac | mov | extract | refactor | renam | inlin | guard | gat | wrap | thread | switch | us | reus | call
            | hoist | factor | delegat | rewrit | simplif | clean | widen | narrow )(e|e?s|ed)?\ 
        | \bby\ (\w+ly\ |not\ )?\w+ing\b | \bthe\ (code|fix|implementation)\b";
    /// The parts that code is made of. Such a word is the product's own if the tests use it too.
    MECHANISM = r"(?ix) \b( helper | regexp? | try/\w+ | guard | (type|null|nil)\ check | early\ return | call\ ?site | code\ ?path
        | loop | branch  | wrapper | lookup | internal | refactor )(?:e?s)?\b";
    /// The work around a change.
    PAPERWORK = r"(?i)\b(tests?|coverage|fixtures?|docs|docstrings?|changelog entry|review\w*|rebas\w+|lint\w*|benchmarks?)\b";
    /// The first word of a sentence and the one after it, past any adverbs.
    OPENING = r"(?i)^\W*?(?:(?:also|now|instead|so|and|then|just|only|always|never|\w+ly),? )*([a-z]+(?:'t|-[a-z]+)?) (\S+)";
    /// The words of grammar with which a statement starts.
    GRAMMAR = r"(?ix)^( an? | the | this | that | it | they | there | we | you | i | my | our | your | each | every | all | any | both | some
        | no | other | one | two | if | when\w* | while | where | with(out)? | for | in | on | at | from | under | after | before | since
        | because | although | but | once | until | per | by | to | such | today | however )$";
    /// What follows a subject, and never a verb.
    AUXILIARY = r"^(is|are|was|were|has|have|had|can|could|will|would|should|must|may|did|does|now)$";
    /// What follows a verb, and never a subject.
    OBJECT = r"^(an?|the|it|them|`.*)$";
    /// What leads from the means in a title to their end.
    PURPOSE = r"(?:,| --| —)? (?:so that|so|to|and) |[:;] ";
    /// A sentence that goes on from the one before it.
    SEQUEL = r"^(It|Th(is|at|ese|ose|ey))\b";
    /// Where a sentence ends.
    STOP = r#"[.!?][)"'`]?\s+[^\sa-z]|[.!?]\s+[a-z]+[A-Z_.(]"#;
    /// What comes before this is a cause or a means, even in plain words.
    CAUSE = r", so \w*[ `]";
    /// What leads from a cause in the code to what a user sees of it.
    CONSEQUENCE = r"(?:,| --| —) so (?:that )?|[:;] ";
    ITEM = r"^\s*(?:[-*+]|\d+[.)])\s+";
}

/// The subject of `message`, or else the part of it that does not describe the code.
pub(super) fn title(message: &str, internals: &Internals<'_>) -> Option<String> {
    let title = internals.blanked(&message::question(message::subject(message)));
    behaviour_in(&title, &PURPOSE, |part| {
        is_how(part, internals) || internals.are_in(part) || internals.are_retold_in(part)
    })
}

/// What a change log says, which is written for users.
pub(super) fn entry(text: &str, internals: &Internals<'_>) -> Vec<String> {
    paragraphs(text, internals, |_| false)
}

/// What the body of a commit's message says. Its orders, as in "Trim the header", are the steps of
/// the fix.
pub(super) fn body(text: &str, internals: &Internals<'_>) -> Vec<String> {
    paragraphs(text, internals, is_order)
}

/// The paragraphs, items and examples of `text`, each with only what it says of behaviour.
/// A paragraph ends at its first sentence that `is_step` of the fix.
fn paragraphs(text: &str, internals: &Internals<'_>, is_step: fn(&str) -> bool) -> Vec<String> {
    let is_about_code = |part: &str| {
        is_how(part, internals)
            || is_step(part)
            || CAUSE.is_match(part)
            || PAPERWORK.is_match(part)
            || internals.are_in(part)
            || internals.are_retold_in(part)
    };
    let text = message::question(&format!("\n{}", about_behaviour(text)));
    let (mut kept, mut size) = (Vec::new(), 0);
    for (block, is_code) in blocks(&text) {
        let paragraph = if is_code {
            let is_quote = |line: &str| {
                line.len() > 12
                    && internals.change.code.iter().any(|file| file.new.text.contains(line))
            };
            let is_example = !block.lines().map(str::trim).any(is_quote)
                && !internals.are_in(&block.replace('`', ""));
            if is_example { block } else { String::new() }
        } else {
            let item = ITEM.replace(&block, "");
            let said = sentences(&item).take_while(|sentence| !is_step(sentence));
            let mut has_gap = false;
            let said = said.filter_map(|sentence| {
                let is_orphan = has_gap && SEQUEL.is_match(sentence);
                let kept =
                    behaviour_in(sentence, &CONSEQUENCE, is_about_code).filter(|_| !is_orphan);
                has_gap = kept.is_none();
                kept
            });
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
        let is_short_form =
            ["e.g.", "i.e.", "vs.", ".."].iter().any(|it| paragraph[..end].ends_with(it));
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

fn is_how(prose: &str, internals: &Internals<'_>) -> bool {
    let tests = internals.change.new_tests.to_lowercase().replace('_', " ");
    HOW.is_match(prose)
        || MECHANISM.captures_iter(prose).any(|it| !has(&tests, &it[1].to_lowercase()))
}

/// Whether `sentence` starts with a verb, as "Trim the header" and "Added a check" do, or with "Fix:".
fn is_order(sentence: &str) -> bool {
    if sentence.split_once(": ").is_some_and(|(label, _)| ABOUT_THE_FIX.is_match(label)) {
        return true;
    }
    let Some((_, [first, next])) = OPENING.captures(sentence).map(|found| found.extract()) else {
        return false;
    };
    let may_be_subject = ["s", "ed", "ing"].iter().any(|end| first.ends_with(end));
    let is_name = first.chars().skip(1).any(char::is_uppercase) || sentence.starts_with('`');
    !GRAMMAR.is_match(first)
        && !is_name
        && if OBJECT.is_match(next) {
            !first.ends_with("ing")
        } else {
            !may_be_subject && !AUXILIARY.is_match(next)
        }
}

/// All of `sentence`, or else its longest end after one of the `joints` that is not about the code.
fn behaviour_in(
    sentence: &str,
    joints: &Regex,
    is_about_code: impl Fn(&str) -> bool,
) -> Option<String> {
    let joints = joints.find_iter(sentence);
    let starts = joints.filter(|at| is_outside_code(&sentence[..at.start()])).map(|at| at.end());
    let start = [0].into_iter().chain(starts).find(|&start| {
        let end = &sentence[start..];
        !is_about_code(end) && (start == 0 || !message::is_vague(end, 4))
    })?;
    Some(format!("{}{}", if start == 0 { "" } else { "… " }, &sentence[start..]))
}

#[cfg(test)]
mod tests {
    use super::super::change::Change;
    use super::*;

    const OLD: &str = "def add_up(rows):\n    return rows[0]['net_price']\ndef show_total(): ...\n";
    const NEW: &str =
        "def add_up(rows):\n    return isinstance(rows, list) and sum_rows(rows.split())\n";

    fn with_internals<T>(read: impl Fn(&Internals<'_>) -> T) -> T {
        let change = Change::of_texts(&[
            ("shop/till.py", OLD, NEW),
            ("test_till.py", "", "assert check_out([], branch='north') == 0\n"),
        ]);
        read(&Internals::new(&change, "", &|name| name == "show_total", |_| false))
    }

    #[track_caller]
    fn check(text: &str, expected: &[&str]) {
        assert_eq!(with_internals(|internals| body(text, internals)), expected);
    }

    #[test]
    fn orders_and_retold_code_go_whatever_their_verbs() {
        check(
            "Padded prices were refused. Chop the blanks off first. That is enough for prices.\n\n\
             Added a second pass over the prices.\n\nPrices are now split before they are read.\n\n\
             Prices only matched /\\d+/ before.\n\nPaying a bill twice gave no refund.",
            &["Padded prices were refused.", "Paying a bill twice gave no refund."],
        );
        let news = "Accept padded prices on invoices.";
        assert_eq!(with_internals(|internals| entry(news, internals)), [news]);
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
    fn a_cause_goes_even_in_plain_words() {
        check(
            "The bill was opened in binary, so printing a long invoice failed.",
            &["… printing a long invoice failed."],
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
    fn a_title_loses_its_scope_internals_and_means() {
        for (message, expected) in [
            ("fix(tax): Round up (#3)\n\nBody", Some("Round up")),
            ("fix: Round up in add_up()", Some("Round up in […]()")),
            ("Charge each branch in `check_out`", Some("Charge each branch in `check_out`")),
            (
                "Use a set to stop gifts being charged twice",
                Some("… stop gifts being charged twice"),
            ),
            ("Loosen the price regexes", None),
        ] {
            assert_eq!(with_internals(|internals| title(message, internals)).as_deref(), expected);
        }
    }
}
