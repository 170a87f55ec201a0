//! Every file in order, with the reasons for its place.

use std::fmt::Write as _;
use std::ops::Range;

use ctxlab_corpus::File;
use ctxlab_syntax::Definition;
use rayon::prelude::*;

use crate::error::Result;
use crate::index::Index;
use crate::query::Query;
use crate::role::Role;
use crate::signals::{self, Measured, Signals, UNMATCHED};
use crate::summary;
use crate::text::passage_starts;

/// The files of a corpus, best first. Equal scores are in byte order of path.
#[derive(Debug)]
pub struct Ranking<'a> {
    pub(crate) index: &'a Index,
    pub(crate) query: Query,
    measured: Measured,
    /// Positions in the corpus, with their scores.
    order: Vec<(usize, f32)>,
}

/// One file of a [`Ranking`].
#[derive(Clone, Copy, Debug)]
pub struct Hit<'a> {
    ranking: &'a Ranking<'a>,
    position: usize,
    score: f32,
}

impl Index {
    /// Ranks every file for `query`. A query without words ranks them by how central they are.
    pub fn rank(&self, query: &str, signals: &Signals) -> Result<Ranking<'_>> {
        let query = Query::new(query);
        let measured = signals::measure(self, &query, signals)?;
        let scores = signals::scores(&measured.columns, &measured.matched);
        let mut order: Vec<(usize, f32)> = scores.into_iter().enumerate().collect();
        order.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        Ok(Ranking { index: self, query, measured, order })
    }
}

impl Ranking<'_> {
    /// Every file, best first.
    pub fn hits(&self) -> impl ExactSizeIterator<Item = Hit<'_>> {
        self.order.iter().map(|&(position, score)| Hit { ranking: self, position, score })
    }

    /// Every file, in an order for a map of several repositories. Every other place goes to the
    /// best file left, and the rest go round the repositories, so a short prefix has both depth
    /// for a question about one of them and breadth for a question about all.
    fn hits_by_turns(&self) -> Vec<Hit<'_>> {
        let mut turns = vec![0; self.index.corpus.repos().len()];
        let with_turn = |hit: Hit<'_>| {
            let turn = &mut turns[hit.file().repo()];
            *turn += 1;
            (*turn > 1 && !hit.is_match(), *turn)
        };
        let mut round: Vec<_> = self.hits().map(with_turn).zip(self.hits()).collect();
        round.sort_by_key(|&(turn, _)| turn);
        let round = round.into_iter().map(|(_, hit)| hit).collect();
        let mut queues = [self.hits().collect::<Vec<_>>(), round].map(Vec::into_iter);
        let mut placed = vec![false; self.order.len()];
        let next = |place: usize| {
            queues[place % 2].find(|hit| !std::mem::replace(&mut placed[hit.position], true))
        };
        (0..self.order.len()).filter_map(next).collect()
    }

    /// Every file, with the signatures that stand for it in a map. Several repositories take turns.
    /// The leading files have the most signatures, and once the map has `lines` lines, the files
    /// after that may have none.
    pub fn map(&self, lines: usize) -> Vec<(&str, Vec<String>)> {
        const BATCH: usize = 256;
        let limit = |place| match place {
            0..5 => 10,
            5..20 => 6,
            _ => 3,
        };
        let hits = self.hits_by_turns();
        let mut map: Vec<_> = hits.iter().map(|hit| (hit.path(), Vec::new())).collect();
        let mut given = 0;
        for (start, batch) in (0..).step_by(BATCH).zip(map.chunks_mut(BATCH)) {
            if given >= lines {
                break;
            }
            let fill = |(offset, (_, own)): (usize, &mut (&str, Vec<String>))| {
                *own = hits[start + offset].signature_lines(limit(start + offset), false);
                1 + own.len()
            };
            given += batch.par_iter_mut().enumerate().map(fill).sum::<usize>();
        }
        map
    }

    /// The best matches as text for a model: at most `limit` paths, each with the numbered
    /// signatures of its three best definitions.
    pub fn listing(&self, limit: usize) -> String {
        let matches = self.hits().take_while(|hit| hit.is_match()).count();
        let shown = matches.min(limit);
        let mut text = format!("The best {shown} of {matches} matching files:\n");
        for hit in self.hits().take(shown) {
            let _ = writeln!(text, "{}", hit.path());
            for line in hit.signature_lines(3, true) {
                let _ = writeln!(text, "  {line}");
            }
        }
        text
    }

    /// Moves the files at these places, counting from 0, to the front in the order given.
    pub(crate) fn promote(&mut self, places: &[usize]) {
        let others = (0..self.order.len()).filter(|place| !places.contains(place));
        self.order = places.iter().copied().chain(others).map(|place| self.order[place]).collect();
    }

    /// A file's place, counting from 1; `None` if the corpus has no such text file.
    pub fn place(&self, path: &str) -> Option<usize> {
        let wanted = self.index.corpus.position(path)?;
        Some(1 + self.order.iter().position(|&(position, _)| position == wanted)?)
    }
}

impl<'a> Hit<'a> {
    /// The file.
    pub fn file(self) -> &'a File {
        &self.ranking.index.corpus.files()[self.position]
    }

    /// Its path in the corpus.
    pub fn path(self) -> &'a str {
        self.file().path()
    }

    /// Higher is better. Scores compare only within one ranking.
    pub fn score(self) -> f32 {
        self.score
    }

    /// Whether anything in the query matched the file. Files that did come before all others.
    pub fn is_match(self) -> bool {
        self.ranking.measured.matched[self.position]
    }

    /// What the file is for.
    pub fn role(self) -> Role {
        self.ranking.index.symbols.roles[self.position]
    }

    /// Each signal's share of the score, largest first. They add up to it; a file that is no
    /// match also has the share `unmatched`.
    pub fn shares(self) -> Vec<(&'static str, f32)> {
        let mut shares = if self.is_match() { Vec::new() } else { vec![("unmatched", UNMATCHED)] };
        for column in &self.ranking.measured.columns {
            let share = column.weight * column.values[self.position];
            match shares.iter_mut().find(|(signal, _)| *signal == column.signal()) {
                Some((_, total)) => *total += share,
                None => shares.push((column.signal(), share + 0.0)),
            }
        }
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        shares
    }

    /// The unweighted features, for fitting weights. Their names may change in any release.
    #[doc(hidden)]
    pub fn features(self) -> impl Iterator<Item = (&'static str, f32)> {
        let columns = self.ranking.measured.columns.iter();
        columns.map(move |column| (column.name, column.values[self.position]))
    }

    /// At most `limit` definitions that best show the file for the query, in the file's order.
    pub fn definitions(self, limit: usize) -> Vec<&'a Definition> {
        let Ranking { index, query, .. } = self.ranking;
        let best_line = self.best_lines().map(|lines| lines.start);
        summary::choose(index, self.position, query, best_line, limit)
    }

    /// The lines of the passage that matches the query best, counting from 1.
    fn best_lines(self) -> Option<Range<u32>> {
        let Ranking { index, measured, .. } = self.ranking;
        let passage = measured.best_passages.get(self.position).copied().flatten()?;
        let mut starts = passage_starts(index.symbols.definitions_of(self.position)).skip(passage);
        Some(starts.next()?..starts.next()?)
    }

    /// The text of the passage that matches the query best, which is empty if none does.
    pub(crate) fn best_passage(self) -> Result<String> {
        let Some(lines) = self.best_lines() else { return Ok(String::new()) };
        let text = self.ranking.index.corpus.read(self.file())?;
        Ok(text.split_inclusive('\n').skip(lines.start as usize - 1).take(lines.len()).collect())
    }

    /// The signatures of its best definitions, with members indented under their types.
    pub fn signature_lines(self, limit: usize, numbered: bool) -> Vec<String> {
        summary::lines(self.definitions(limit), numbered)
    }
}
