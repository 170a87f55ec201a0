//! Finds the pieces of a Markdown text that may be paths or commands.

use std::ops::Range;
use std::sync::LazyLock;

use ctxlab_markdown::{Literal, Markdown};
use regex::Regex;

use super::{commands, is_among, pattern};

const SHELLS: &str = "bash console fish sh shell shell-session shellscript terminal zsh";

/// How a piece is written, which says how surely it is a path or a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// A word of a sentence.
    Word,
    /// A span of code.
    Span,
    /// A link's target.
    Link,
    /// A command, and the block of code that it stands in.
    Command(Option<usize>),
}

/// Text that may be a path or a command.
#[derive(Debug)]
pub(super) struct Piece<'a> {
    pub(super) text: String,
    pub(super) form: Form,
    pub(super) line: usize,
    /// What stands before it and after it in its line. In a block of code, these are empty.
    pub(super) around: (&'a str, &'a str),
}

impl Piece<'_> {
    /// Whether its line speaks of an example, of what is to be made, of the past or of another project.
    pub(super) fn is_supposed(&self) -> bool {
        static SUPPOSES: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)\be\.g\.|\b(examples?|such as|like|if|optional|conventions?|naming|named?|branch(es)?|(creat|generat|produc|sav|remov|delet|renam|mov|replac)(e|es|ed|ing)|writes|outputs?|emits|new|add|old|former(ly)?|previously|was|were|used to|no longer|is no|not exist|upstream|(that|other|another|its|their|sibling|separate) (repo|repository|project|package))\b",
            )
        });
        static CODE: LazyLock<Regex> = LazyLock::new(|| pattern("`[^`]*`"));
        SUPPOSES.is_match(&CODE.replace_all(&format!("{} {}", self.around.0, self.around.1), ""))
    }
}

/// The pieces of `text` in the order of their lines, less those that it tells the reader not to use.
pub(super) fn pieces(text: &str) -> Vec<Piece<'_>> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[^\s()\[\]`'",;|]+"#));
    static FORBIDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(\b(never|not|no|avoid|instead of|rather than|forbidden|wrong)|n['’]t|❌)[\s*_:]*((use|using|run|running|call|invoke|bare|plain|raw|a|the)[\s*_]+)*(`[^`]*`[\s,/]*(n?or |and )?)*$",
        )
    });
    static RUNS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(run|execute)[\s*_:]*$"));
    let starts: Vec<usize> =
        std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let piece = |place: &Range<usize>, written: &str, form| {
        let line = starts.partition_point(|&start| start <= place.start);
        let after = text[place.end..].lines().next().unwrap_or_default();
        let around = (&text[starts[line - 1]..place.start], after);
        Piece { text: written.to_owned(), form, line, around }
    };
    let (markdown, mut found, mut link) = (Markdown::parse(text), Vec::new(), 0..0);
    let mut prose = markdown.prose();
    for (place, literal) in markdown.literals() {
        match literal {
            // A link's label need not be a path of this project.
            Literal::Span(_) if link.contains(&place.start) => {}
            Literal::Span(code) => {
                let mut span = piece(place, code.trim().trim_start_matches("$ "), Form::Span);
                if commands::is_command(&span.text, RUNS.is_match(span.around.0)) {
                    span.form = Form::Command(None);
                }
                found.push(span);
            }
            Literal::Link(target) => {
                link = place.clone();
                prose.replace_range(place.clone(), &" ".repeat(place.len()));
                found.push(piece(place, target, Form::Link));
            }
            Literal::Block(language) => {
                let first = piece(place, "", Form::Word).line;
                let form = Form::Command(Some(first));
                for (offset, text) in command_lines(&text[place.clone()], language) {
                    found.push(Piece { text, form, line: first + offset, around: ("", "") });
                }
            }
        }
    }
    for word in WORD.find_iter(&prose).filter(|word| word.as_str().contains(['/', '.'])) {
        let path = word.as_str().trim_start_matches(['*', '@']);
        found.push(piece(
            &word.range(),
            path.trim_end_matches(['*', '.', ':', '!', '?']),
            Form::Word,
        ));
    }
    found.retain(|piece| !FORBIDS.is_match(piece.around.0));
    found.sort_by_key(|piece| (piece.line, piece.around.0.len()));
    found
}

/// The commands in a block of code, each with the number of the block's lines before it.
fn command_lines(block: &str, language: &str) -> Vec<(usize, String)> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|\s)#(\s.*|$)|\s\s#.*"));
    static FORBIDS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)#\W*(bad|wrong|never|don't|do not|avoid)\b|❌"));
    let is_shell = is_among(&language.to_lowercase(), SHELLS);
    if !is_shell && !language.is_empty() {
        return Vec::new();
    }
    let lines = || block.lines().map(|line| line.trim_start_matches([' ', '\t', '>']).trim_end());
    // Where there are prompts, the other lines are output.
    let has_prompts = lines().any(|line| line.starts_with("$ "));
    let (mut lines, mut found, mut is_forbidden) = (lines().enumerate(), Vec::new(), false);
    while let Some((offset, line)) = lines.next() {
        if line.is_empty() || line.starts_with('#') {
            is_forbidden = FORBIDS.is_match(line);
            continue;
        }
        let Some(line) = line.strip_prefix("$ ").or((!has_prompts).then_some(line)) else {
            continue;
        };
        let mut whole = line.to_owned();
        while let Some(start) = whole.strip_suffix('\\')
            && let Some((_, next)) = lines.next()
        {
            whole = format!("{} {next}", start.trim_end());
        }
        // A `#` inside quotes starts no comment.
        let bare = COMMENT.find(&whole).map(|comment| whole[..comment.start()].trim_end());
        let command = bare.filter(|bare| shlex::split(bare).is_some()).unwrap_or(&whole);
        if commands::opens_script(command) {
            break;
        }
        let is_wanted = !is_forbidden && !FORBIDS.is_match(&whole);
        if is_wanted && (command.starts_with("cd ") || commands::is_command(command, is_shell)) {
            found.push((offset, command.to_owned()));
        }
    }
    found
}
