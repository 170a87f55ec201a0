//! Splits text into words, keeping the punctuation that bounds a negation.

use std::ops::Range;

use ctxlab_markdown::{Block, Markdown};

/// The strongest punctuation between two words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Break {
    /// No space: the words are parts of one name, such as a path.
    Joined,
    Space,
    Comma,
    /// A colon, a dash or a table's bar: what follows is said of what went before.
    Label,
    Sentence,
    Line,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    /// Where the lower-case word lies in the text's word buffer.
    pub(super) word: Range<usize>,
    pub(super) before: Break,
    /// The character that joins it to the word before, with no space.
    pub(super) glue: Option<char>,
    pub(super) in_code: bool,
    /// A backtick stands right before it.
    pub(super) after_tick: bool,
    pub(super) in_brackets: bool,
    /// Its line is a heading, or ends in a colon.
    pub(super) in_heading: bool,
    pub(super) in_list: bool,
    pub(super) negator: bool,
    pub(super) denied: bool,
}

/// Scripts written without spaces, and symbols that change a phrase's meaning.
fn stands_alone(c: char) -> bool {
    matches!(c, '+' | '<' | '>' | '=' | '❌' | '✗' | '✘')
        || matches!(c, '\u{0e00}'..='\u{0eff}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

fn is_word_char(c: char) -> bool {
    (c.is_alphanumeric() || c == '_') && !stands_alone(c)
}

/// Appends the word that starts `rest` to `words`, and returns its length in `rest`.
fn take_word(rest: &str, words: &mut String) -> usize {
    let start = words.len();
    let mut end = rest.len();
    for (at, c) in rest.char_indices() {
        if is_word_char(c) {
            words.extend(c.to_lowercase());
            continue;
        }
        let after = &rest[at + c.len_utf8()..];
        let digits = after.bytes().take(4).take_while(u8::is_ascii_digit).count();
        let in_number = words[start..].ends_with(|c: char| c.is_ascii_digit());
        match c {
            '.' if in_number && digits > 0 => words.push('.'),
            ',' if in_number && digits == 3 => {}
            '\'' | '’' if words.ends_with('n') && after.starts_with(['t', 'T']) => {
                words.push('\'');
            }
            '\\' if after.starts_with('_') => {}
            _ => {
                end = at;
                break;
            }
        }
    }
    while words[start..].ends_with(".0") {
        words.truncate(words.len() - 2);
    }
    end
}

/// The line without its bullet or number, if it is a list item.
fn list_item(line: &str) -> Option<&str> {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if unnumbered.len() < line.len() {
        unnumbered.strip_prefix(['.', ')'])
    } else {
        line.strip_prefix(['-', '*', '+', '•'])
    };
    rest?.strip_prefix(' ')
}

pub(super) fn split(text: &str) -> (String, Vec<Token>) {
    let mut words = String::with_capacity(text.len());
    let mut tokens = Vec::with_capacity(text.len() / 5);
    for (line, block) in Markdown::parse(text).lines().filter(|(_, block)| *block != Block::Fence) {
        split_line(line.trim(), block == Block::Code, &mut words, &mut tokens);
    }
    (words, tokens)
}

fn split_line(line: &str, fenced: bool, words: &mut String, tokens: &mut Vec<Token>) {
    let item = list_item(line);
    let in_heading = line.trim_end_matches(['*', '_']).ends_with(':')
        || line.trim_start_matches('#').starts_with(' ')
        || (line.starts_with("**") && line.ends_with("**"));
    let mut rest = item.unwrap_or(line);
    let (mut before, mut last) = (Break::Line, None);
    let (mut ticked, mut depth) = (false, 0_usize);
    while let Some(c) = rest.chars().next() {
        let after = &rest[c.len_utf8()..];
        if is_word_char(c) || stands_alone(c) {
            let start = words.len();
            if stands_alone(c) {
                words.push(c);
                rest = after;
            } else {
                rest = &rest[take_word(rest, words)..];
            }
            tokens.push(Token {
                word: start..words.len(),
                before,
                glue: last.filter(|_| before == Break::Joined),
                in_code: fenced || ticked,
                after_tick: last == Some('`'),
                in_brackets: depth > 0,
                in_heading,
                in_list: item.is_some(),
                negator: false,
                denied: false,
            });
            (before, last) = (Break::Joined, None);
            continue;
        }
        let spaced = || after.trim_start_matches(['*', '"', ')']).starts_with(char::is_whitespace);
        before = before.max(match c {
            '`' => {
                ticked = !ticked;
                Break::Joined
            }
            _ if ticked => Break::Joined,
            '(' => {
                depth += 1;
                Break::Joined
            }
            ')' => {
                depth = depth.saturating_sub(1);
                Break::Joined
            }
            '.' | '!' | '?' if spaced() => Break::Sentence,
            ';' | '。' | '；' | '！' | '？' => Break::Sentence,
            ':' if spaced() => Break::Label,
            '-' if before > Break::Joined && spaced() => Break::Label,
            '|' | '—' | '–' | '：' => Break::Label,
            ',' | '，' | '、' => Break::Comma,
            _ if c.is_whitespace() => Break::Space,
            _ => Break::Joined,
        });
        (last, rest) = (Some(c), after);
    }
}
