//! What is read from one file.

use serde::{Deserialize, Serialize};

use crate::language::{Language, extension};
use crate::{markdown, walk};

/// A file's definitions and references.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outline {
    /// In order of their start, so a parent comes before its members. Local variables are left out.
    pub definitions: Vec<Definition>,
    /// Each name that the file calls, imports, or uses as a type or constant, in order of first use.
    pub references: Vec<Reference>,
    /// Whether the parser met syntax errors. What it could read around them is still here.
    pub has_errors: bool,
}

/// Something that a file declares, or a Markdown heading.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Definition {
    /// The bare name, or a heading's text.
    pub name: String,
    /// The name of what encloses it, or of the type that a method is declared for.
    pub parent: Option<String>,
    /// What sort of thing it is.
    pub kind: Kind,
    /// The declaration without its body, on one line of at most 200 characters.
    pub signature: String,
    /// The first line, counting from 1.
    pub start_line: u32,
    /// The last line, inclusive. A heading spans its whole section.
    pub end_line: u32,
}

/// What sort of thing a [`Definition`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A free function.
    Function,
    /// A function that belongs to a type, constructors included.
    Method,
    /// A class, struct, enum, union, interface, trait, protocol or alias.
    Type,
    /// A module or namespace.
    Module,
    /// A constant or variable outside any function or type.
    Variable,
    /// A type's field, property, constant or enum member.
    Field,
    /// A macro.
    Macro,
    /// A Markdown heading.
    Heading,
}

/// A name that a file uses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reference {
    /// The bare name. For an imported path, its last part without the extension.
    pub name: String,
    /// How often it is used.
    pub count: u32,
    /// Whether an import names it.
    pub imported: bool,
}

/// Outlines a file. The outline is empty if the file has no grammar, is over 2 MiB, or takes the
/// parser far more steps than real code of its size.
pub fn outline(path: &str, text: &str) -> Outline {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if is_markdown(path) {
        return Outline { definitions: markdown::headings(text), ..Outline::default() };
    }
    Language::of(path)
        .and_then(|language| Some(walk::outline(language, &language.parse(text)?, text)))
        .unwrap_or_default()
}

/// Whether [`outline`] reads the path as Markdown.
pub fn is_markdown(path: &str) -> bool {
    matches!(extension(path).as_str(), "md" | "markdown" | "mdx")
}

/// Joins `text` into one line of at most 200 characters, ending in `…` where it was cut.
pub(crate) fn one_line(text: &str) -> String {
    const LIMIT: usize = 200;
    let mut line = String::with_capacity(text.len().min(LIMIT));
    for word in text.split_whitespace() {
        if word.starts_with(')') && line.ends_with(',') {
            line.pop();
        } else if !line.is_empty() && !line.ends_with('(') && !word.starts_with(')') {
            line.push(' ');
        }
        line.push_str(&word[..word.floor_char_boundary(4 * LIMIT + 4)]);
        if line.len() > LIMIT && line.chars().count() > LIMIT {
            return line.chars().take(LIMIT - 1).chain(['…']).collect();
        }
    }
    line
}
