//! Python's tokens, grouped into logical lines (the language reference, "Lexical analysis").

/// What matters of a token for an outline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// An identifier or a keyword.
    Word,
    /// An `=` outside brackets that is no part of a longer operator.
    Equals,
    /// Likewise a `:`.
    Colon,
    Semicolon,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub(super) class: Class,
    pub(super) start: usize,
    pub(super) end: usize,
    /// The line on which it ends, counting from 1.
    pub(super) line: u32,
}

/// A logical line, which brackets and backslashes may spread over several lines of the file.
#[derive(Debug, Default)]
pub(super) struct Line {
    pub(super) indent: usize,
    pub(super) tokens: Vec<Token>,
    /// The indent and the number of each comment line between the previous line and this one.
    pub(super) comments: Vec<(usize, u32)>,
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    line: u32,
    /// Whether a bracket or a string was left open, or a bracket was closed that was not open.
    pub(super) has_errors: bool,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, at: 0, line: 1, has_errors: false }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn skip_while(&mut self, skips: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|&&byte| skips(byte)).count();
    }

    /// Reads the next logical line into `line`. At the end of the text, that has no tokens.
    pub(super) fn read(&mut self, line: &mut Line) {
        line.tokens.clear();
        line.comments.clear();
        let (mut depth, mut line_start) = (0_usize, self.at);
        loop {
            self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\x0c'));
            let start = self.at;
            if line.tokens.is_empty() {
                line.indent = width(&self.text.as_bytes()[line_start..start]);
            }
            let class = match self.rest() {
                [] => break self.has_errors |= depth > 0,
                [b'#', ..] => {
                    line.comments
                        .extend(line.tokens.is_empty().then_some((line.indent, self.line)));
                    self.skip_while(|byte| byte != b'\n');
                    continue;
                }
                [b'\\', b'\n', ..] | [b'\\', b'\r', b'\n', ..] => {
                    self.skip_while(|byte| byte != b'\n');
                    (self.at, self.line) = (self.at + 1, self.line + 1);
                    line_start = self.at;
                    continue;
                }
                [b'\n', after @ ..] => {
                    (self.at, self.line) = (self.at + 1, self.line + 1);
                    line_start = self.at;
                    // No expression holds a definition, so one ends a bracket that was left open.
                    if !line.tokens.is_empty() && (depth == 0 || starts_definition(after)) {
                        break self.has_errors |= depth > 0;
                    }
                    continue;
                }
                _ => self.token(&mut depth),
            };
            line.tokens.push(Token { class, start, end: self.at, line: self.line });
        }
    }

    /// Moves past one token.
    fn token(&mut self, depth: &mut usize) -> Class {
        let (start, first) = (self.at, self.rest()[0]);
        if is_word(first) {
            self.skip_while(is_word);
            let word = &self.text.as_bytes()[start..self.at];
            let is_prefix = word.len() <= 2 && word.iter().all(|b| b"rbfutRBFUT".contains(b));
            match self.rest() {
                [b'"' | b'\'', ..] if is_prefix => self.string(),
                _ if first.is_ascii_digit() => {}
                _ => return Class::Word,
            }
            return Class::Other;
        }
        if matches!(first, b'"' | b'\'') {
            self.string();
            return Class::Other;
        }
        self.at += 1;
        match first {
            b'(' | b'[' | b'{' => *depth += 1,
            b')' | b']' | b'}' => {
                self.has_errors |= *depth == 0;
                *depth = depth.saturating_sub(1);
            }
            _ if self.rest().starts_with(b"=") => self.at += 1,
            b'=' if *depth == 0 => return Class::Equals,
            b':' if *depth == 0 => return Class::Colon,
            b';' if *depth == 0 => return Class::Semicolon,
            _ => {}
        }
        Class::Other
    }

    /// Moves past the string whose opening quote is next.
    fn string(&mut self) {
        let triple = [self.rest()[0]; 3];
        let quote = &triple[..if self.rest().starts_with(&triple) { 3 } else { 1 }];
        self.at += quote.len();
        loop {
            self.skip_while(|byte| byte != quote[0] && byte != b'\\' && byte != b'\n');
            let length = match self.rest() {
                rest if rest.starts_with(quote) => return self.at += quote.len(),
                [] => break,
                [b'\n', ..] if quote.len() == 1 => break,
                [b'\\', b'\r', b'\n', ..] => 3,
                [b'\\', _, ..] => 2,
                _ => 1,
            };
            self.line += u32::from(self.rest()[length - 1] == b'\n');
            self.at += length;
        }
        self.has_errors = true;
    }
}

/// Every byte of a character beyond ASCII counts, so a token never ends inside a character.
fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn width(indent: &[u8]) -> usize {
    indent.iter().fold(0, |width, byte| match byte {
        b' ' => width + 1,
        b'\t' => width + 8,
        _ => 0,
    })
}

fn starts_definition(line: &[u8]) -> bool {
    let line = &line[line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()..];
    ["def ", "async def ", "class "].iter().any(|keyword| line.starts_with(keyword.as_bytes()))
}
