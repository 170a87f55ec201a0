//! The outline of a Python file, from its tokens and indents alone.
//!
//! Python shows its structure without a syntax tree, and building one takes many times as long.

mod tokens;

use self::tokens::{Class, Lexer, Line, Token};
use crate::outline::{Definition, Kind, Outline, one_line};
use crate::references::{References, looks_used};

/// A signature is cut far earlier than this.
const REACH: usize = 1000;

pub(crate) fn outline(text: &str) -> Outline {
    let mut reader = Reader { text, ..Reader::default() };
    let (mut lexer, mut line) = (Lexer::new(text), Line::default());
    let mut last_line = 1;
    loop {
        lexer.read(&mut line);
        reader.close_blocks(&line, last_line);
        let Some(last) = line.tokens.last() else { break };
        last_line = last.line;
        let mut rest = line.tokens.as_slice();
        while !rest.is_empty() {
            rest = reader.statement(rest, line.indent);
        }
    }
    Outline {
        definitions: reader.definitions,
        references: reader.references.finish(),
        has_errors: lexer.has_errors || reader.has_errors,
    }
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a str,
    definitions: Vec<Definition>,
    references: References<'a>,
    /// The functions and classes that enclose the current line, outermost first.
    blocks: Vec<Block>,
    has_errors: bool,
}

struct Block {
    /// Its position among the definitions.
    definition: usize,
    indent: usize,
    body_indent: Option<usize>,
}

impl<'a> Reader<'a> {
    fn source(&self, token: Token) -> &'a str {
        self.text.get(token.start..token.end).unwrap_or_default()
    }

    /// Ends the blocks that `line` is not in. Comments that are indented like a body belong to it.
    fn close_blocks(&mut self, line: &Line, last_line: u32) {
        let has_ended = |block: &mut Block| line.tokens.is_empty() || line.indent <= block.indent;
        while let Some(block) = self.blocks.pop_if(has_ended) {
            let inside = block.body_indent.unwrap_or(usize::MAX);
            let comments = line.comments.iter().take_while(|(indent, _)| *indent >= inside);
            self.definitions[block.definition].end_line =
                comments.last().map_or(last_line, |&(_, number)| number);
        }
        if let Some(block) = self.blocks.last_mut() {
            block.body_indent.get_or_insert(line.indent);
        }
    }

    /// Reads the statement or the block's header that `tokens` start with, and returns the rest.
    fn statement<'t>(&mut self, tokens: &'t [Token], indent: usize) -> &'t [Token] {
        let text = self.text;
        let word = |at: usize| tokens.get(at).map_or("", |token| &text[token.start..token.end]);
        let keyword = usize::from(word(0) == "async");
        let (first, second) = (word(keyword), word(keyword + 1));
        let is_header = is_header(first);
        let ends = |token: &Token| {
            token.class == Class::Semicolon || (is_header && token.class == Class::Colon)
        };
        let (own, rest) = tokens.split_at(tokens.iter().position(ends).unwrap_or(tokens.len()));
        self.has_errors |= is_header && rest.is_empty();
        let name = own.get(keyword + 1).filter(|name| name.class == Class::Word);
        let mut used = own;
        match (first, name) {
            ("from", _) if second == "__future__" => used = &[],
            ("def" | "class", Some(&name)) => {
                let kind = if first == "def" { Kind::Function } else { Kind::Type };
                let definition = self.definitions.len();
                self.define(kind, name, own, own[own.len() - 1].end);
                self.blocks.push(Block { definition, indent, body_indent: None });
                used = &own[keyword + 2..];
            }
            ("type", Some(&name)) if matches!(word(2), "=" | "[") => {
                self.define_on_line(Kind::Type, name, own);
                used = &own[keyword + 2..];
            }
            _ if !is_header => used = self.assignments(own),
            _ => {}
        }
        self.refer(used, matches!(first, "import" | "from"));
        rest.get(1..).unwrap_or_default()
    }

    fn enclosing(&self) -> Option<&Definition> {
        self.blocks.last().map(|block| &self.definitions[block.definition])
    }

    /// Defines the names of `a = b = …` or `a: T`, unless they are local. Returns the other tokens.
    fn assignments<'t>(&mut self, statement: &'t [Token]) -> &'t [Token] {
        let kind = match self.enclosing().map(|outer| outer.kind) {
            None => Kind::Variable,
            Some(Kind::Type) => Kind::Field,
            Some(_) => return statement,
        };
        let mut rest = statement;
        while let [name, sign, after @ ..] = rest
            && name.class == Class::Word
            && !is_keyword(self.source(*name))
        {
            let is_annotated =
                sign.class == Class::Colon && rest.len() == statement.len() && !after.is_empty();
            if sign.class != Class::Equals && !is_annotated {
                break;
            }
            self.define_on_line(kind, *name, statement);
            rest = after;
            if is_annotated {
                break;
            }
        }
        rest
    }

    /// Defines a name whose signature is the first line of its statement.
    fn define_on_line(&mut self, kind: Kind, name: Token, statement: &[Token]) {
        let value = &self.text.as_bytes()[name.end..statement[statement.len() - 1].end];
        let length = value.iter().take(REACH).take_while(|&&byte| byte != b'\n').count();
        self.define(kind, name, statement, name.end + length);
    }

    fn define(&mut self, kind: Kind, name: Token, statement: &[Token], signature_end: usize) {
        let (first, last) = (statement[0], statement[statement.len() - 1]);
        let end = self.text.floor_char_boundary(signature_end.min(first.start + REACH));
        let header = self.text.get(first.start..end).unwrap_or_default();
        let header = header.trim_end_matches(|c: char| c.is_whitespace() || "{:;\\".contains(c));
        let is_member = self.enclosing().is_some_and(|outer| outer.kind == Kind::Type);
        let name = self.source(name);
        self.definitions.push(Definition {
            name: name[..name.floor_char_boundary(200)].to_owned(),
            parent: self.enclosing().map(|outer| outer.name.clone()),
            kind: if kind == Kind::Function && is_member { Kind::Method } else { kind },
            signature: one_line(&header.replace("\\\n", " ").replace("\\\r\n", " ")),
            start_line: first.line,
            end_line: last.line,
        });
    }

    fn refer(&mut self, tokens: &[Token], imported: bool) {
        for &token in tokens.iter().filter(|token| token.class == Class::Word) {
            if (imported || looks_used(self.text, token.start..token.end))
                && !is_keyword(self.source(token))
            {
                self.references.add(self.source(token), || token.line, imported);
            }
        }
    }
}

/// Whether a statement that starts with `word` ends at a colon, and has a block after it.
#[rustfmt::skip]
fn is_header(word: &str) -> bool {
    matches!(word, "class" | "def" | "elif" | "else" | "except" | "finally" | "for" | "if" | "try"
        | "while" | "with")
}

#[rustfmt::skip]
fn is_keyword(word: &str) -> bool {
    is_header(word) || matches!(word, "False" | "None" | "True" | "and" | "as" | "assert" | "async"
        | "await" | "break" | "continue" | "del" | "from" | "global" | "import" | "in" | "is"
        | "lambda" | "nonlocal" | "not" | "or" | "pass" | "raise" | "return" | "yield")
}
