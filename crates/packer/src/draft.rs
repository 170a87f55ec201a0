//! A part before its budget is applied: items in a fixed order of priority, and what a packet
//! says when it holds only the first so many.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ctxlab_corpus::{Corpus, Reason};

use crate::framing::{one_line, spell};
use crate::packet::Chunk;
use crate::{Framing, Kind, Result};

/// An item of any part but a dump, whose items are the corpus's files.
pub(crate) struct Item {
    /// Framed, and ready to be written.
    pub(crate) text: String,
    /// The files that it stands for, as indices into the corpus.
    pub(crate) files: Vec<usize>,
    /// Items are chosen in the order of the draft, and written in the order of this.
    pub(crate) place: usize,
}

pub(crate) struct Draft<'a> {
    pub(crate) corpus: &'a Corpus,
    pub(crate) framing: Framing,
    pub(crate) kind: Kind,
    pub(crate) title: String,
    /// How to read the items.
    pub(crate) legend: String,
    pub(crate) items: Vec<Item>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(corpus: &'a Corpus, framing: Framing, kind: Kind) -> Self {
        let subject = match corpus.repos() {
            [repo] => repo.name().to_owned(),
            repos => format!("{} repositories", repos.len()),
        };
        let title = format!("{kind} of {subject}");
        Self { corpus, framing, kind, title, legend: String::new(), items: Vec::new() }
    }

    pub(crate) fn push_line(&mut self, line: &str, files: Vec<usize>, place: usize) {
        self.items.push(Item { text: self.framing.line(line), files, place });
    }

    pub(crate) fn len(&self) -> usize {
        if self.kind == Kind::Dump { self.corpus.files().len() } else { self.items.len() }
    }

    pub(crate) fn item(&self, index: usize) -> Result<Cow<'_, str>> {
        Ok(match self.kind {
            Kind::Dump => Chunk::File(index).text(self.corpus, self.framing)?.into_owned().into(),
            _ => self.items[index].text.as_str().into(),
        })
    }

    /// For each file of the corpus, whether the first `taken` items stand for it.
    pub(crate) fn covered(&self, taken: usize) -> Vec<bool> {
        let mut covered = vec![false; self.corpus.files().len()];
        if self.kind == Kind::Dump {
            covered[..taken].fill(true);
        } else {
            for &file in self.items[..taken].iter().flat_map(|item| &item.files) {
                covered[file] = true;
            }
        }
        covered
    }

    /// The whole section with its first `taken` items.
    pub(crate) fn chunks(&self, taken: usize) -> Vec<Chunk> {
        let (head, foot) = self.ends(taken);
        let mut chunks = vec![Chunk::Text(head)];
        if self.kind == Kind::Dump {
            chunks.extend((0..taken).map(Chunk::File));
        } else {
            let mut items: Vec<&Item> = self.items[..taken].iter().collect();
            items.sort_by_key(|item| item.place);
            let mut body: String = items.iter().map(|item| item.text.as_str()).collect();
            if !body.is_empty() && !body.ends_with('\n') {
                body.push('\n');
            }
            chunks.push(Chunk::Text(body));
        }
        chunks.push(Chunk::Text(foot));
        chunks
    }

    /// How much the first `taken` items show, of how much, and of what.
    pub(crate) fn extent(&self, taken: usize) -> (usize, usize, &'static str) {
        let chars = |items: &[Item]| items.iter().map(|item| item.text.chars().count()).sum();
        match self.kind {
            Kind::Dump | Kind::Listing => (taken, self.len(), "files"),
            Kind::Walk => (taken, self.len(), "folders and files"),
            Kind::Inventory => (taken, self.len(), "file names"),
            Kind::Hits => (taken, self.len(), "hits"),
            Kind::Map => {
                let files = self.items[..taken].iter().map(|item| item.files.len()).sum();
                (files, self.corpus.files().len(), "files")
            }
            Kind::Text => (chars(&self.items[..taken]), chars(&self.items), "characters"),
        }
    }

    /// The text before and after the first `taken` items.
    pub(crate) fn ends(&self, taken: usize) -> (String, String) {
        let (shown, total, noun) = self.extent(taken);
        let is_cut = taken < self.len();
        let count = format!("{shown} of {total} {noun}");
        let mut notes = Vec::new();
        if self.kind != Kind::Text || is_cut {
            notes.push(format!("Shows {count}{}.", self.legend));
        }
        if shown < total {
            let ending =
                self.last_path(taken).map(|path| format!(" It ends at {} and", spell(path)));
            let (ending, rest) = (ending.unwrap_or_else(|| " It".to_owned()), total - shown);
            let verdict = if is_cut { "CUT to fit a budget." } else { "A selection." };
            notes.push(format!("{verdict}{ending} leaves out {rest} more that exist."));
        }
        if matches!(self.kind, Kind::Listing | Kind::Map) && self.corpus.repos().len() > 1 {
            notes.extend(self.repository_notes(taken));
        }
        if self.kind != Kind::Text {
            notes.extend(self.omission_note());
        }
        // A long section repeats the count where it stops.
        let reminder = (is_cut && matches!(self.kind, Kind::Dump | Kind::Text)).then_some(&*count);
        (self.framing.head(self.kind, &self.title, &notes), self.framing.foot(self.kind, reminder))
    }

    /// Where a prefix of the path order stops.
    fn last_path(&self, taken: usize) -> Option<&str> {
        let is_prefix = self.kind == Kind::Dump
            || (self.kind == Kind::Listing && self.corpus.repos().len() == 1);
        Some(self.corpus.files()[taken.checked_sub(1).filter(|_| is_prefix)?].path())
    }

    fn repository_notes(&self, taken: usize) -> Vec<String> {
        let mut counts = vec![(0, 0); self.corpus.repos().len()];
        for (file, covered) in self.corpus.files().iter().zip(self.covered(taken)) {
            counts[file.repo()].0 += usize::from(covered);
            counts[file.repo()].1 += 1;
        }
        let note = |(repo, (shown, total)): (&ctxlab_corpus::Repo, (usize, usize))| {
            format!("- {}: {shown} of {total}, {} left out", one_line(repo.name()), total - shown)
        };
        self.corpus.repos().iter().zip(counts).map(note).collect()
    }

    fn omission_note(&self) -> Option<String> {
        let mut counts = BTreeMap::<Reason, usize>::new();
        // Where the packet is written must not change what it says.
        for entry in self.corpus.omitted().iter().filter(|entry| entry.reason != Reason::OwnOutput)
        {
            *counts.entry(entry.reason).or_default() += 1;
        }
        let counts: Vec<_> = counts.iter().map(|(reason, n)| format!("{n} {reason}")).collect();
        (!counts.is_empty()).then(|| format!("Also left out: {}.", counts.join(", ")))
    }
}
