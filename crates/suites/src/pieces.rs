//! Splits code in any language into pieces that can be compared, without layout, quotes and comments.
//!
//! Pairs of statements tell of the smallest fix, and runs of a few words outlast a compiler and a
//! bundler.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher as _;
use std::sync::{Arc, Mutex, OnceLock};

use ctxlab_io::lock;
use rustc_hash::FxBuildHasher;

/// How a comment or an import starts. Compilers drop or rewrite them.
const PASSED_OVER: [&str; 8] = ["//", "/*", "*", "#", "-", "import ", "from ", "use "];
/// A [`Library`] keeps the pieces of files of at least this size, up to so many bytes of files.
const KEPT: (usize, usize) = (32 << 10, 512 << 20);

/// The hashes of all of a file's pieces, in order.
#[derive(Debug)]
pub(crate) struct Pieces(Box<[u64]>);

impl Pieces {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let (text, mut hashes) = (unescaped(&String::from_utf8_lossy(bytes)), Vec::new());
        let (all, mut add) = (statements(&text), |piece: &str| hashes.push(hash(piece)));
        each_run(&text, &mut add);
        all.windows(2).for_each(|pair| add(&pair.join(";")));
        for statement in &all {
            add(statement);
        }
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes.into())
    }

    pub(crate) fn has(&self, piece: &str) -> bool {
        self.0.binary_search(&hash(piece)).is_ok()
    }
}

/// The pieces of large files. A bundle has the words of nearly every fix, so each would split it again.
#[derive(Debug, Default)]
pub(crate) struct Library(Mutex<(usize, HashMap<u64, Slot>)>);

type Slot = Arc<OnceLock<Arc<Pieces>>>;

impl Library {
    pub(crate) fn pieces(&self, bytes: &[u8]) -> Arc<Pieces> {
        let split = || Arc::new(Pieces::of(bytes));
        if bytes.len() < KEPT.0 {
            return split();
        }
        let key = FxBuildHasher.hash_one(bytes);
        let slot = {
            let (size, slots) = &mut *lock(&self.0);
            *size += if slots.contains_key(&key) { 0 } else { bytes.len() };
            if *size > KEPT.1 {
                (*size, *slots) = (bytes.len(), HashMap::new());
            }
            Arc::clone(slots.entry(key).or_default())
        };
        Arc::clone(slot.get_or_init(split))
    }
}

fn hash(piece: &str) -> u64 {
    FxBuildHasher.hash_one(piece)
}

/// Every four words or operators in a row.
pub(crate) fn runs(text: &str) -> HashSet<String> {
    let mut found = HashSet::new();
    each_run(&unescaped(text), |run| _ = found.insert(run.to_owned()));
    found
}

/// Each statement with the next. A lone statement stands for itself.
pub(crate) fn pairs(text: &str) -> HashSet<String> {
    let statements = statements(&unescaped(text));
    statements.windows(statements.len().clamp(1, 2)).map(|pair| pair.join(";")).collect()
}

/// Code may lie inside a JSON string.
fn unescaped(text: &str) -> String {
    text.replace("\\n", "\n").replace("\\t", " ").replace("\\r", "")
}

fn is_code(text: &str) -> bool {
    let text = text.trim_start();
    !PASSED_OVER.iter().any(|start| text.starts_with(start))
}

/// The parts of code between line ends, semicolons and braces, also inside a patch.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(|line| line.trim_start_matches('+'));
    // A bundle may be one long line that starts with a comment or an import.
    let lines =
        lines.filter(|line| is_code(line) || line.len() > 200 && line.split(';').count() > 4);
    lines.flat_map(|line| line.split([';', '{', '}'])).filter(|it| is_code(it))
}

fn each_run(text: &str, mut each: impl FnMut(&str)) {
    // Whether a byte is part of a word or of an operator, if of either.
    let class = |byte: u8| match byte {
        b'<' | b'>' | b'=' | b'!' | b'+' | b'*' | b'/' | b'%' | b'&' | b'|' | b'-' => Some(false),
        _ => (byte.is_ascii_alphanumeric() || byte == b'_').then_some(true),
    };
    let words = parts(text).flat_map(|it| it.as_bytes().chunk_by(|a, b| class(*a) == class(*b)));
    let words = words.filter(|word| class(word[0]).is_some()).flat_map(str::from_utf8);
    let (mut four, mut run) = ([""; 4], String::new());
    for word in words.filter(|it| !["const", "export", "let", "var"].contains(it)) {
        four = [four[1], four[2], four[3], word];
        if !four[0].is_empty() {
            run.clear();
            run.extend([four[0], " ", four[1], " ", four[2], " ", four[3]]);
            each(&run);
        }
    }
}

/// The statements of code, with one space between words and none elsewhere.
fn statements(text: &str) -> Vec<String> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let tidy = |part: &str| {
        let pieces =
            part.split(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '`' | '\\'));
        pieces.filter(|it| !it.is_empty()).fold(String::with_capacity(part.len()), |all, piece| {
            let gap = if all.ends_with(is_word) && piece.starts_with(is_word) { " " } else { "" };
            all + gap + piece
        })
    };
    parts(text).filter(|part| part.contains(is_word)).map(tidy).collect()
}
