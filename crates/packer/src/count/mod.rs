//! How large a text is: in characters, or in a model's tokens.

mod bpe;
#[cfg(feature = "tokenizers")]
mod model;
mod split;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use ctxlab_io::Memo;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::split::Vocabulary;
use crate::Result;

/// What a budget counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Unit {
    /// Tokens of the `o200k_base` vocabulary.
    #[default]
    #[serde(alias = "o200k")]
    Tokens,
    /// Tokens of the `cl100k_base` vocabulary.
    Cl100k,
    /// Unicode characters.
    Chars,
    /// Tokens of the Hugging Face `tokenizer.json` at this path.
    Tokenizer(PathBuf),
}

impl fmt::Display for Unit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tokens => formatter.write_str("o200k tokens"),
            Self::Cl100k => formatter.write_str("cl100k tokens"),
            Self::Chars => formatter.write_str("characters"),
            Self::Tokenizer(path) => write!(formatter, "tokens of {}", path.display()),
        }
    }
}

/// Measures text in one [`Unit`]. Clones share what they have learnt, and threads may share one.
#[derive(Clone, Debug)]
pub struct Counter {
    unit: Unit,
    method: Method,
    known: Option<Arc<Memo<8>>>,
}

#[derive(Clone, Debug)]
enum Method {
    Chars,
    Bpe(Arc<bpe::Bpe>),
    #[cfg(feature = "tokenizers")]
    Model(Arc<model::Model>),
}

impl Counter {
    /// A counter for `unit`. A built-in vocabulary loads on first use, once per process.
    pub fn new(unit: &Unit) -> Result<Self> {
        let method = match unit {
            Unit::Chars => Method::Chars,
            Unit::Tokens => Method::Bpe(Arc::new(bpe::Bpe::new(Vocabulary::O200k))),
            Unit::Cl100k => Method::Bpe(Arc::new(bpe::Bpe::new(Vocabulary::Cl100k))),
            #[cfg(feature = "tokenizers")]
            Unit::Tokenizer(path) => Method::Model(Arc::new(model::Model::load(path)?)),
            #[cfg(not(feature = "tokenizers"))]
            Unit::Tokenizer(path) => {
                let message = "this build lacks the `tokenizers` feature".to_owned();
                return Err(crate::Error::Tokenizer { path: path.clone(), message });
            }
        };
        Ok(Self { unit: unit.clone(), method, known: None })
    }

    /// Keeps the counts of a built-in vocabulary in the cache file at `path`, which is written when
    /// the last clone is dropped. A process that counts only known texts then loads no vocabulary,
    /// which takes longer than making a small packet.
    #[must_use]
    pub fn cached_in(self, path: PathBuf) -> Self {
        Self { known: Some(Arc::new(Memo::open(path))), ..self }
    }

    /// What it counts.
    pub fn unit(&self) -> &Unit {
        &self.unit
    }

    /// The exact size of `text`. Only a `tokenizer.json` can fail.
    pub fn count(&self, text: &str) -> Result<usize> {
        match &self.method {
            Method::Chars => Ok(text.chars().count()),
            Method::Bpe(bpe) => {
                let Some(known) = &self.known else { return Ok(bpe.count(text)) };
                let inputs = [&[u8::from(self.unit == Unit::Tokens)], text.as_bytes()];
                let count = known.get(&inputs).unwrap_or_else(|| {
                    let count = (bpe.count(text) as u64).to_le_bytes();
                    known.insert(&inputs, count);
                    count
                });
                Ok(u64::from_le_bytes(count) as usize)
            }
            #[cfg(feature = "tokenizers")]
            Method::Model(model) => model.count(text),
        }
    }

    /// Whether sizes add up across a line end, given that the next line is not blank and does not
    /// start with `/`. No piece of either built-in vocabulary spans such a place.
    pub(crate) fn is_additive(&self) -> bool {
        matches!(self.method, Method::Chars | Method::Bpe(_))
    }
}
