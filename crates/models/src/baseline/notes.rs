//! What the baseline has learnt about each file, and the answer that it draws from that.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use ctxlab_runner::text;

use super::terms::{Term, coverage, words};

/// The weight of a packet's recommendation, where the best search result has the weight 1.
const TRUST: f64 = 0.6;
const ANSWER_FILES: usize = 3;
const QUOTES: usize = 3;
const NOTHING: &str = "I found nothing that matches the question.";

#[derive(Default)]
pub(super) struct Note {
    /// From 0 to 1 for each term that a search found here, by the term's position.
    pub(super) hits: BTreeMap<usize, f64>,
    /// The lines seen, by number.
    pub(super) lines: BTreeMap<usize, String>,
    /// How strongly the packet, the question and other tools point here.
    recommended: f64,
    /// A tool has shown that the file exists.
    pub(super) exists: bool,
}

impl Note {
    /// The seen lines that bear on the question, the best first.
    pub(super) fn best_lines(&self, terms: &[Term]) -> Vec<(f64, usize, &str)> {
        let score = |line: &str| coverage(terms, &line.to_lowercase());
        let scored = self.lines.iter().map(|(number, line)| (score(line), *number, line.trim()));
        let mut lines: Vec<_> = scored.filter(|(score, ..)| *score > 0.0).collect();
        lines.sort_by(|a, b| b.0.total_cmp(&a.0));
        lines
    }

    /// How well the file's name and contents match.
    fn evidence(&self, path: &str, terms: &[Term]) -> f64 {
        let found: f64 = self.hits.iter().map(|(&term, share)| terms[term].weight() * share).sum();
        let named = coverage(terms, &text::file_name(path).to_lowercase());
        let best_line = self.best_lines(terms).first().map_or(0.0, |line| line.0);
        found + named * 0.7 + best_line * 0.5
    }
}

pub(super) struct Notes {
    files: BTreeMap<String, Note>,
    /// The words of the question's first line, in lower case.
    asked: Vec<String>,
    /// The folders that the packet's remarks name, each between slashes.
    folders: Vec<String>,
}

impl Notes {
    pub(super) fn new(question: &str, remarks: &str) -> Self {
        let asked = words(question.lines().next().unwrap_or("")).map(str::to_lowercase).collect();
        let folders = super::mentions::path_words(remarks).filter(|word| word.ends_with('/'));
        let folders = folders.map(|folder| format!("/{}", folder.to_lowercase())).collect();
        Self { files: BTreeMap::new(), asked, folders }
    }

    /// The note on a file that a tool has shown.
    pub(super) fn seen(&mut self, path: &str) -> &mut Note {
        let note = self.files.entry(path.to_owned()).or_default();
        note.exists = true;
        note
    }

    /// Credits `path`, or else the known files that end in it: prose shortens paths.
    pub(super) fn recommend(&mut self, path: &str, strength: f64) {
        let ending = format!("/{path}");
        let is_known = self.files.get(path).is_some_and(|note| note.exists);
        let alike = self
            .files
            .iter_mut()
            .filter(|(known, note)| !is_known && note.exists && known.ends_with(&ending));
        let alike: Vec<&mut Note> = alike.map(|(_, note)| note).collect();
        if alike.is_empty() {
            self.files.entry(path.to_owned()).or_default().recommended += strength;
        } else {
            let share = strength / alike.len() as f64;
            for note in alike {
                note.recommended += share;
            }
        }
    }

    /// The files with their scores, the likeliest first.
    pub(super) fn ranking(&self, terms: &[Term]) -> Vec<(f64, &str, &Note)> {
        let weigh = |(path, note): (&String, &Note)| note.evidence(path, terms) * self.prior(path);
        let evidence: Vec<f64> = self.files.iter().map(weigh).collect();
        let best = evidence.iter().copied().fold(0.1, f64::max);
        let mut ranking = Vec::new();
        for ((path, note), evidence) in self.files.iter().zip(evidence) {
            let score = evidence / best + TRUST * note.recommended * self.prior(path).sqrt();
            ranking.extend((score > 0.0).then_some((score, path.as_str(), note)));
        }
        ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranking
    }

    /// Tests and prose repeat the words of the code that they are about. Anyone who greps learns
    /// to look past them, unless they are what was asked for, and first where they were told to.
    fn prior(&self, path: &str) -> f64 {
        const SECONDARY: [&str; 13] = [
            "test",
            "spec",
            "doc",
            "example",
            "bench",
            "benche",
            "changelog",
            "change",
            "md",
            "rst",
            "txt",
            "po",
            "lock",
        ];
        let lower = format!("/{}", path.to_lowercase());
        let mut parts = lower.split(['/', '.', '_', '-']).map(|part| part.trim_end_matches('s'));
        let asked = |part: &str| self.asked.iter().any(|word| word.trim_end_matches('s') == part);
        let is_secondary = parts.any(|part| SECONDARY.contains(&part) && !asked(part));
        let is_advised = self.folders.iter().any(|folder| lower.contains(folder));
        (if is_secondary { 0.35 } else { 1.0 }) * if is_advised { 1.5 } else { 1.0 }
    }

    /// The best few files, each with its most relevant lines. With `trusting`, a file that no
    /// tool could confirm may be named.
    pub(super) fn answer(&self, terms: &[Term], trusting: bool) -> String {
        let mut ranking = self.ranking(terms);
        ranking.retain(|(_, _, note)| note.exists || trusting);
        let Some(&(best, ..)) = ranking.first() else { return NOTHING.into() };
        let mut answer = String::new();
        for (_, path, note) in ranking.iter().take(ANSWER_FILES).filter(|f| f.0 >= best / 2.0) {
            let _ = writeln!(answer, "{path}");
            for (_, number, line) in note.best_lines(terms).iter().take(QUOTES) {
                let _ = writeln!(answer, "    {number}: {}", text::excerpt(line, 160));
            }
        }
        answer.trim_end().to_owned()
    }

    /// One line for each repository whose evidence is near the best.
    pub(super) fn answer_across(&self, terms: &[Term]) -> String {
        let mut by_repo: BTreeMap<&str, (f64, String)> = BTreeMap::new();
        // A name in code is what is asked about; the words around it only choose the quote.
        let key = terms.iter().find(|term| term.is_code && term.rarity > 0.0);
        let has_key = |line: &str| key.is_none_or(|key| line.to_lowercase().contains(&key.text));
        for (_, path, note) in self.ranking(terms) {
            let line = note.best_lines(terms).into_iter().find(|line| has_key(line.2));
            let Some((score, number, line)) = line else { continue };
            let strength = key.map_or(score, |_| 1.0) * self.prior(path);
            let repo = path.split('/').next().unwrap_or(path);
            let best = by_repo.entry(repo).or_default();
            if strength > best.0 {
                let quote = text::excerpt(line, 160);
                *best = (strength, format!("{repo}: {path}:{number}: {quote}"));
            }
        }
        let best = by_repo.values().map(|(strength, _)| *strength).fold(0.0, f64::max);
        let near = by_repo.into_values().filter(|(strength, _)| *strength >= best * 0.6);
        let lines: Vec<String> = near.map(|(_, line)| line).collect();
        if lines.is_empty() { NOTHING.into() } else { lines.join("\n") }
    }
}
