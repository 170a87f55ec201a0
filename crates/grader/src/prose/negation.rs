//! Decides which words an English negation covers.
//!
//! A sentence is cut into parts at commas, conjunctions and labels. A negation covers the rest of
//! its part; with a verb ("does not", "has no", "lacks") it covers the part's subject too. From
//! there it spreads over neighbouring parts that are bare list items, and from a heading over the
//! list below it. Every step is linear in the length of the text.

use std::ops::Range;

use super::Prose;
use super::tokens::Break;

/// How a part is tied to the one before it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tie {
    Comma,
    /// "and", "or", "nor".
    List,
    /// A label, or "which": the part speaks of the one before.
    About,
    /// A new clause, which no negation crosses.
    None,
}

struct Part {
    words: Vec<usize>,
    tie: Tie,
}

pub(super) fn mark(prose: &mut Prose) {
    let mut any = false;
    for at in 0..prose.tokens.len() {
        prose.tokens[at].negator = is_negator(prose, at);
        any |= prose.tokens[at].negator;
    }
    if !any {
        return;
    }
    let mut under_denial = false;
    for line in runs(0..prose.tokens.len(), |at| prose.tokens[at].before == Break::Line) {
        let first = prose.tokens[line.start].clone();
        if first.in_list && under_denial && !first.in_heading {
            line.for_each(|at| prose.tokens[at].denied = true);
            continue;
        }
        mark_line(prose, line.clone());
        if first.in_heading || !first.in_list {
            under_denial = first.in_heading && prose.tokens[line.end - 1].denied;
        }
    }
}

/// Cuts `range` before each position where `starts` holds.
fn runs(range: Range<usize>, starts: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for at in range {
        match runs.last_mut() {
            Some(run) if !starts(at) => run.end = at + 1,
            _ => runs.push(at..at + 1),
        }
    }
    runs
}

/// Brackets are read apart from the sentence around them: "A (not B) and C".
fn mark_line(prose: &mut Prose, line: Range<usize>) {
    let outside: Vec<_> = line.clone().filter(|&at| !prose.tokens[at].in_brackets).collect();
    mark_words(prose, &outside);
    let changes = |at: usize| prose.tokens[at].in_brackets != prose.tokens[at - 1].in_brackets;
    for aside in runs(line.clone(), changes) {
        if !prose.tokens[aside.start].in_brackets {
            continue;
        }
        let words: Vec<_> = aside.clone().collect();
        mark_words(prose, &words);
        if aside.start == line.start {
            continue;
        }
        if prose.tokens[aside.start - 1].denied {
            deny(prose, &words);
        } else if is_verdict(prose, &words) {
            for at in (line.start..aside.start).rev() {
                prose.tokens[at].denied = true;
                if prose.tokens[at].before > Break::Joined {
                    break;
                }
            }
        }
    }
}

fn mark_words(prose: &mut Prose, words: &[usize]) {
    let parts = parts(prose, words);
    let mut spreading = false;
    for (index, part) in parts.iter().enumerate() {
        spreading &= part.tie != Tie::None && is_item(prose, part);
        let Some(position) = part.words.iter().position(|&at| prose.tokens[at].negator) else {
            if spreading {
                deny(prose, &part.words);
            }
            continue;
        };
        let negator = part.words[position];
        let verdict = is_verdict(prose, &part.words);
        deny(prose, &part.words[position..]);
        // A lone "No," answers what went before.
        spreading = !(verdict && part.words.len() == 1)
            || parts
                .get(index + 1)
                .is_some_and(|next| next.tie == Tie::About && part.tie != Tie::About);
        let with_subject = denies_subject(prose, negator);
        let before = &part.words[..position];
        let has_subject = !before.iter().all(is_padding(prose));
        let start = subject_start(prose, before);
        if with_subject {
            deny(prose, &before[start..]);
        }
        if part.tie == Tie::About && !has_subject && (verdict || with_subject) {
            deny_labelled(prose, &parts[..=index]);
            spreading = false;
        } else if with_subject && has_subject && before[..start].iter().all(is_padding(prose)) {
            let plural = [negator - 1, negator].map(|at| prose.word(at)).into_iter().any(|word| {
                matches!(word, "do" | "are" | "have" | "don't" | "aren't" | "haven't" | "lack")
            });
            deny_list_before(prose, &parts[..=index], plural);
        }
    }
}

/// Where the verb's own subject starts in the words `before` it: in "A makes sure the key is not
/// shown" it is the key, and A stays asserted.
fn subject_start(prose: &Prose, before: &[usize]) -> usize {
    let opens_clause = |&position: &usize| {
        let earlier = position.checked_sub(1).map_or("", |earlier| prose.word(before[earlier]));
        is_plain_word(prose, before[position])
            && match prose.word(before[position]) {
                "the" | "a" | "an" => !matches!(earlier, "of" | "in" | "from" | "for" | "under"),
                "that" | "where" | "whose" | "it" | "they" | "sure" | "ensures" | "means" => true,
                _ => false,
            }
    };
    (0..before.len()).rfind(opens_clause).unwrap_or(0)
}

fn is_padding(prose: &Prose) -> impl Fn(&usize) -> bool {
    |&at| is_filler(prose.word(at))
}

/// Denies what the last of `parts` is a verdict on: back along a table's row, as far as a "yes".
fn deny_labelled(prose: &mut Prose, parts: &[Part]) {
    for index in (1..parts.len()).rev().take_while(|&index| parts[index].tie == Tie::About) {
        let words = &parts[index - 1].words;
        if prose.word(words[0]) == "yes" || prose.tokens[words[0]].denied {
            break;
        }
        deny(prose, words);
        deny_list_before(prose, &parts[..index], false);
    }
}

/// Denies the items that the last of `parts` ends a list of: "A, B and C do not".
fn deny_list_before(prose: &mut Prose, parts: &[Part], mut is_list: bool) {
    for pair in parts.windows(2).rev() {
        is_list |= pair[1].tie == Tie::List;
        let continues = is_list && matches!(pair[1].tie, Tie::List | Tie::Comma);
        let done = pair[0].words.first().is_some_and(|&at| prose.tokens[at].denied);
        if !continues || done || pair[0].tie == Tie::About || !is_item(prose, &pair[0]) {
            break;
        }
        deny(prose, &pair[0].words);
    }
}

fn deny(prose: &mut Prose, words: &[usize]) {
    for &at in words {
        prose.tokens[at].denied = true;
    }
}

fn parts(prose: &Prose, words: &[usize]) -> Vec<Part> {
    let mut parts: Vec<Part> = Vec::new();
    for &at in words {
        let by_word = match prose.word(at) {
            _ if !is_plain_word(prose, at) => None,
            "and" | "or" => Some(Tie::List),
            "which" => Some(Tie::About),
            "but" | "while" | "whereas" | "however" | "although" | "though" | "because" | "so"
            | "since" | "if" | "when" | "unless" | "yet" => Some(Tie::None),
            _ => None,
        };
        let by_mark = match prose.tokens[at].before {
            Break::Joined | Break::Space => None,
            Break::Comma => Some(Tie::Comma),
            Break::Label => Some(Tie::About),
            Break::Sentence | Break::Line => Some(Tie::None),
        };
        let tie = by_mark.filter(|&tie| tie == Tie::None).or(by_word).or(by_mark);
        if tie.is_some() || parts.is_empty() {
            parts.push(Part { words: Vec::new(), tie: tie.unwrap_or(Tie::None) });
        }
        if let Some(part) = parts.last_mut() {
            part.words.push(at);
        }
    }
    parts
}

/// A word of the sentence itself, not part of a name or of code.
fn is_plain_word(prose: &Prose, at: usize) -> bool {
    let joined = |at: usize| prose.tokens.get(at).is_some_and(|t| t.before == Break::Joined);
    !prose.tokens[at].in_code && !joined(at) && !joined(at + 1)
}

/// A part that is one name and no more.
fn is_item(prose: &Prose, part: &Part) -> bool {
    let starts_name =
        |&&at: &&usize| prose.tokens[at].before > Break::Joined && !is_filler(prose.word(at));
    part.words.iter().filter(starts_name).nth(1).is_none()
        && !part.words.last().is_some_and(|&at| is_auxiliary(prose.word(at)))
}

fn is_filler(word: &str) -> bool {
    matches!(word, "and" | "or" | "nor" | "the" | "a" | "an" | "which" | "it" | "also" | "either")
        || is_auxiliary(word)
}

fn is_auxiliary(word: &str) -> bool {
    const VERBS: &[&str] = &["do", "does", "did", "is", "are", "was", "were", "has", "have", "had"];
    const MODALS: &[&str] = &["will", "would", "can", "could", "should", "must", "may"];
    VERBS.contains(&word) || MODALS.contains(&word)
}

/// Words that only say no: "no", "not used", "does not".
fn is_verdict(prose: &Prose, words: &[usize]) -> bool {
    const DENIED: &str =
        "use uses used found present match matches usage relevant affected set declared applicable";
    let mut said = words.iter().copied().filter(|&at| !is_filler(prose.word(at)));
    said.next().is_some_and(|at| prose.tokens[at].negator)
        && said.take(3).all(|at| DENIED.split(' ').any(|word| word == prose.word(at)))
}

fn is_negator(prose: &Prose, at: usize) -> bool {
    let (word, next) = (prose.word(at), prose.word(at + 1));
    let negates = match word {
        "not" | "no" | "never" | "cannot" | "neither" | "nor" | "without" | "except" | "unlike"
        | "excluding" | "lacks" | "lack" | "❌" | "✗" | "✘" => true,
        "none" => next == "of" || prose.tokens[at].before == Break::Label,
        "instead" => next == "of",
        "rather" | "other" => next == "than",
        _ => word.ends_with("n't"),
    };
    // "Not only A" and "cannot nest deeper than 3" assert what follows.
    let is_bound = || {
        let clause = prose.tokens.iter().enumerate().skip(at + 1).take(4);
        let mut words = clause
            .take_while(|(_, token)| token.before < Break::Comma)
            .map(|(at, _)| prose.word(at));
        matches!(next, "only" | "just" | "sure")
            || (!matches!(word, "rather" | "other")
                && words.any(|w| matches!(w, "than" | "exceed" | "exceeds" | "beyond")))
    };
    negates && is_plain_word(prose, at) && !is_bound()
}

/// Whether the negator at `at` belongs to the verb, and so denies its subject too.
pub(super) fn denies_subject(prose: &Prose, at: usize) -> bool {
    let previous = at.checked_sub(1).map_or("", |at| prose.word(at));
    match prose.word(at) {
        "not" => is_auxiliary(previous),
        "no" => {
            is_auxiliary(previous)
                || matches!(previous, "uses" | "use" | "contains" | "makes" | "declares")
                || prose.word(at + 1) == "longer"
        }
        "never" | "cannot" | "lacks" | "lack" | "❌" | "✗" | "✘" => true,
        word => word.ends_with("n't"),
    }
}
