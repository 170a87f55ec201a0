//! Can an answer's group be guessed from its words? If so, hiding the labels hid nothing.
//!
//! Each answer is the set of its words, less the mean over its task's answers, which removes the
//! task's own vocabulary. Its group is guessed as the one whose answers to all *other* tasks lie
//! most in its direction. The null relabels the groups within each task, keeping replicates
//! together, since they may be copies of one another.

use std::collections::{BTreeMap, BTreeSet};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::blind::shuffle_key;
use crate::prose::Prose;

/// Cells (a task under a group) that are read; more tasks than fit are sampled.
const MOST_CELLS: usize = 400;
const MOST_REPLICATES: usize = 3;
/// Bytes of each answer that are read.
const LONGEST_READ: usize = 4000;
const DRAWS: usize = 999;
/// Drawing stops once chance has done as well this often: p is then far from small.
const ENOUGH_MATCHES: usize = 50;
const MOST_TELLS: usize = 5;
const EPSILON: f64 = 1e-9;

/// How well groups can be told apart by their answers' words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Visibility {
    /// Tasks that were read.
    pub tasks: usize,
    /// The share of answers whose group was guessed, with their own task held out.
    pub accuracy: f64,
    /// What guessing at random would get.
    pub chance: f64,
    /// How often shuffled groups were guessed as well.
    pub p: f64,
    /// The smallest `p` that so few tasks could give. Above your threshold, the test cannot fail.
    pub least_p: f64,
    /// The words that most set one group apart, strongest first.
    pub tells: Vec<MarkerWord>,
}

/// A word that one group uses more than the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MarkerWord {
    /// The word, in lower case.
    pub word: String,
    /// The group that uses it.
    pub group: usize,
    /// The share of that group's answers that have it.
    pub inside: f64,
    /// The share of the other answers that have it.
    pub outside: f64,
}

/// The share of answers that have each word.
type Shares = BTreeMap<usize, f64>;

/// One task's answers from one group.
struct Cell {
    task: usize,
    group: usize,
    words: Shares,
}

impl Visibility {
    /// Measures answers, each given as its task, its group's number and its text. `None` unless
    /// three tasks or more have answers from two groups or more.
    pub fn of<'a>(answers: impl IntoIterator<Item = (&'a str, usize, &'a str)>) -> Option<Self> {
        let (cells, vocabulary) = read(answers);
        let tasks: Vec<&[Cell]> = cells.chunk_by(|a, b| a.task == b.task).collect();
        if tasks.len() < 3 {
            return None;
        }
        let likeness = likeness(&tasks, vocabulary.len());
        let groups: Vec<_> =
            cells.iter().map(|c| c.group).collect::<BTreeSet<_>>().into_iter().collect();
        let mut labels: Vec<Vec<usize>> = (tasks.iter())
            .map(|task| task.iter().map(|c| groups.partition_point(|&g| g < c.group)).collect())
            .collect();
        let accuracy = guessed(&likeness, &labels, groups.len());

        let mut random = ChaCha8Rng::seed_from_u64(0);
        let (mut draws, mut matches) = (0, 0);
        while draws < DRAWS && matches < ENOUGH_MATCHES {
            for task in &mut labels {
                task.shuffle(&mut random);
            }
            draws += 1;
            matches += usize::from(guessed(&likeness, &labels, groups.len()) >= accuracy - EPSILON);
        }
        Some(Self {
            tasks: tasks.len(),
            accuracy,
            chance: tasks.len() as f64 / cells.len() as f64,
            p: (matches + 1) as f64 / (draws + 1) as f64,
            least_p: least_p(&tasks),
            tells: tells(&cells, &groups, &vocabulary),
        })
    }
}

/// Relabelling every task alike guesses as well, so one task's orders are free.
fn least_p(tasks: &[&[Cell]]) -> f64 {
    let orders = |task: &&[Cell]| (1..=task.len()).map(|n| n as f64).product::<f64>();
    tasks[1..].iter().map(orders).product::<f64>().min((DRAWS + 1) as f64).recip()
}

fn read<'a>(
    answers: impl IntoIterator<Item = (&'a str, usize, &'a str)>,
) -> (Vec<Cell>, Vec<String>) {
    let mut by_task = BTreeMap::<_, BTreeMap<usize, Vec<&str>>>::new();
    for (task, group, text) in answers {
        by_task.entry(task).or_default().entry(group).or_default().push(text);
    }
    let mut by_task: Vec<_> = by_task.into_iter().filter(|(_, groups)| groups.len() > 1).collect();
    by_task.sort_by_cached_key(|(task, _)| shuffle_key(0, &[task]));

    let (mut cells, mut vocabulary) = (Vec::new(), Vec::new());
    let mut numbers = FxHashMap::<String, usize>::default();
    for (task, (_, groups)) in by_task.into_iter().enumerate() {
        if cells.len() >= MOST_CELLS {
            break;
        }
        for (group, mut texts) in groups {
            texts.sort_by_cached_key(|text| shuffle_key(0, &[text]));
            texts.truncate(MOST_REPLICATES);
            let mut words = Shares::new();
            for text in &texts {
                let prose = Prose::new(&text[..text.floor_char_boundary(LONGEST_READ)]);
                for word in prose.words().collect::<BTreeSet<_>>() {
                    let number = *numbers.entry(word.to_owned()).or_insert_with(|| {
                        vocabulary.push(word.to_owned());
                        vocabulary.len() - 1
                    });
                    *words.entry(number).or_default() += 1.0 / texts.len() as f64;
                }
            }
            cells.push(Cell { task, group, words });
        }
    }
    (cells, vocabulary)
}

/// The dot product of every two centred cells, or 0 within one task, which holds that task out.
fn likeness(tasks: &[&[Cell]], vocabulary: usize) -> Vec<Vec<f64>> {
    let mut centred: Vec<(usize, Vec<(usize, f64)>)> = Vec::new();
    for task in tasks {
        let usual = mean_shares(task.iter());
        for cell in *task {
            let own = |word: &usize| cell.words.get(word).copied().unwrap_or(0.0);
            let offsets = usual.iter().map(|(word, usual)| (*word, own(word) - usual));
            centred.push((cell.task, offsets.filter(|(_, by)| by.abs() > EPSILON).collect()));
        }
    }
    let row = |(task, offsets): &(usize, Vec<(usize, f64)>)| {
        let mut dense = vec![0.0; vocabulary];
        for &(word, by) in offsets {
            dense[word] = by;
        }
        let dot = |other: &[(usize, f64)]| other.iter().map(|&(word, by)| by * dense[word]).sum();
        centred.iter().map(|(t, other)| if t == task { 0.0 } else { dot(other) }).collect()
    };
    centred.iter().map(row).collect()
}

fn mean_shares<'a>(cells: impl Iterator<Item = &'a Cell> + Clone) -> Shares {
    let count = cells.clone().count() as f64;
    let mut shares = Shares::new();
    for (&word, share) in cells.flat_map(|cell| &cell.words) {
        *shares.entry(word).or_default() += share / count;
    }
    shares
}

/// The share of cells whose label is the likeliest of their task's. A tie shares the credit.
fn guessed(likeness: &[Vec<f64>], labels: &[Vec<usize>], groups: usize) -> f64 {
    let all = labels.concat();
    let choices = labels.iter().flat_map(|task| task.iter().map(move |&own| (own, task)));
    let mut votes = vec![0.0; groups];
    let mut right = 0.0;
    for (row, (own, choices)) in likeness.iter().zip(choices) {
        votes.fill(0.0);
        for (&label, like) in all.iter().zip(row) {
            votes[label] += like;
        }
        if choices.iter().all(|&other| votes[other] <= votes[own] + EPSILON) {
            right +=
                1.0 / choices.iter().filter(|&&g| votes[g] >= votes[own] - EPSILON).count() as f64;
        }
    }
    right / all.len() as f64
}

/// Words whose share is 0.2 higher or more in one group than in the rest.
fn tells(cells: &[Cell], groups: &[usize], vocabulary: &[String]) -> Vec<MarkerWord> {
    let mut tells = Vec::new();
    for &group in groups {
        let others = mean_shares(cells.iter().filter(|cell| cell.group != group));
        for (word, inside) in mean_shares(cells.iter().filter(|cell| cell.group == group)) {
            let outside = others.get(&word).copied().unwrap_or(0.0);
            if inside - outside >= 0.2 {
                tells.push(MarkerWord { word: vocabulary[word].clone(), group, inside, outside });
            }
        }
    }
    let gap = |tell: &MarkerWord| tell.inside - tell.outside;
    tells.sort_by(|a, b| gap(b).total_cmp(&gap(a)).then_with(|| a.word.cmp(&b.word)));
    tells.truncate(MOST_TELLS);
    tells
}
