//! Accuracy over sets of cases, as JSON and as tables.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_runner::Usage;
use ctxlab_stats::{Finding, Guard, Interval};
use serde::Serialize;

use super::cases::{Case, MISS_BEYOND, Places};
use crate::output::table;

const CUTOFFS: [usize; 4] = [1, 3, 5, 10];
const CONFIDENCE: f64 = 0.95;

type ByCutoff<T> = BTreeMap<usize, T>;

/// Shares from 0 to 1, which are `null` without cases.
#[derive(Debug, Serialize)]
struct Accuracy {
    cases: usize,
    /// The share of cases with every gold file in the top k.
    acc: ByCutoff<Option<f64>>,
    acc_interval: ByCutoff<Option<Interval>>,
    /// The mean share of a case's gold files in the top k.
    recall: ByCutoff<Option<f64>>,
    recall_interval: ByCutoff<Option<Interval>>,
    /// The mean of one over the place of the first gold file.
    mrr: Option<f64>,
    mrr_interval: Option<Interval>,
}

#[derive(Debug, Serialize)]
struct Slice {
    #[serde(flatten)]
    all: Accuracy,
    honest: Accuracy,
}

#[derive(Debug, Serialize)]
struct Ablation<'a> {
    without: &'a str,
    #[serde(flatten)]
    accuracy: Accuracy,
    /// The difference from the ranking that has the signal, paired by case. Neither ranking is
    /// reranked.
    mrr_change: Option<f64>,
    mrr_change_interval: Option<Interval>,
}

#[derive(Debug, Serialize)]
struct Reranking {
    /// The accuracy of the ranker alone.
    before: Accuracy,
    tokens: Usage,
    /// How many cases kept the ranker's order after a bad reply or a failed request.
    warnings: usize,
}

#[derive(Debug, Serialize)]
struct Misses {
    cases: usize,
    share_a_rare_token: usize,
    share_only_common_tokens: usize,
}

#[derive(Debug, Serialize)]
pub(super) struct Summary<'a> {
    #[serde(flatten)]
    overall: Slice,
    skipped: usize,
    repos: BTreeMap<&'a str, Slice>,
    ablation: Vec<Ablation<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rerank: Option<Reranking>,
    misses: Misses,
    guards: [Finding; 1],
    results: &'a [Case<'a>],
}

fn recall(places: &Places, cutoff: usize) -> f64 {
    places.iter().flatten().filter(|&&place| place <= cutoff).count() as f64 / places.len() as f64
}

fn reciprocal_rank(places: &Places) -> f64 {
    places.iter().flatten().min().map_or(0.0, |&place| 1.0 / place as f64)
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// An interval for the mean of values that lie between `least` and 1.
fn interval(values: &[f64], least: f64) -> Option<Interval> {
    let Interval { low, high } = Interval::mean(values, CONFIDENCE)?;
    Some(Interval { low: low.max(least), high: high.min(1.0) })
}

fn by_cutoff<T>(value: impl Fn(usize) -> T) -> ByCutoff<T> {
    CUTOFFS.into_iter().map(|cutoff| (cutoff, value(cutoff))).collect()
}

impl Accuracy {
    fn of<'a>(cases: impl Iterator<Item = &'a Places>) -> Self {
        let all: Vec<&Places> = cases.collect();
        let recalls = |cutoff| all.iter().map(|places| recall(places, cutoff)).collect::<Vec<_>>();
        let hits = |cutoff| recalls(cutoff).iter().filter(|&&share| share >= 1.0).count();
        let reciprocals: Vec<f64> = all.iter().map(|places| reciprocal_rank(places)).collect();
        Self {
            cases: all.len(),
            acc: by_cutoff(|cutoff| {
                (!all.is_empty()).then(|| hits(cutoff) as f64 / all.len() as f64)
            }),
            acc_interval: by_cutoff(|cutoff| {
                Interval::proportion(hits(cutoff), all.len(), CONFIDENCE)
            }),
            recall: by_cutoff(|cutoff| mean(&recalls(cutoff))),
            recall_interval: by_cutoff(|cutoff| interval(&recalls(cutoff), 0.0)),
            mrr: mean(&reciprocals),
            mrr_interval: interval(&reciprocals, 0.0),
        }
    }

    fn row(&self, label: &str) -> Vec<String> {
        let percent = |share: Option<f64>| {
            share.map_or("-".to_owned(), |share| format!("{:.1}", 100.0 * share))
        };
        let mut row = vec![label.to_owned(), self.cases.to_string()];
        for cutoff in CUTOFFS {
            let interval = self.acc_interval[&cutoff].filter(|_| matches!(cutoff, 1 | 5));
            let range = interval
                .map(|found| format!(" ({:.0}-{:.0})", 100.0 * found.low, 100.0 * found.high));
            row.push(percent(self.acc[&cutoff]) + &range.unwrap_or_default());
        }
        row.push(percent(self.recall[&10]));
        row.push(self.mrr.map_or("-".to_owned(), |mrr| format!("{mrr:.3}")));
        row
    }
}

impl Slice {
    fn of<'a>(cases: impl Iterator<Item = &'a Case<'a>> + Clone) -> Self {
        Self {
            all: Accuracy::of(cases.clone().map(|case| &case.places)),
            honest: Accuracy::of(cases.filter(|case| case.honest).map(|case| &case.places)),
        }
    }
}

impl<'a> Summary<'a> {
    pub(super) fn of(
        cases: &'a [Case<'a>],
        ablated: impl Iterator<Item = &'a str>,
        skipped: usize,
    ) -> Self {
        let repos: BTreeSet<&str> = cases.iter().map(|case| case.repo).collect();
        let of_repo = |repo| (repo, Slice::of(cases.iter().filter(|case| case.repo == repo)));
        let ablation = ablated.enumerate().map(|(at, without)| {
            let change = |case: &Case<'_>| {
                reciprocal_rank(&case.ablated[at]) - reciprocal_rank(&case.first_stage)
            };
            let changes: Vec<f64> = cases.iter().map(change).collect();
            Ablation {
                without,
                accuracy: Accuracy::of(cases.iter().map(|case| &case.ablated[at])),
                mrr_change: mean(&changes),
                mrr_change_interval: interval(&changes, -1.0),
            }
        });
        let mut rerank = None;
        for done in cases.iter().filter_map(|case| case.rerank.as_ref()) {
            let total = rerank.get_or_insert_with(|| {
                let before = Accuracy::of(cases.iter().map(|case| &case.first_stage));
                Reranking { before, tokens: Usage::default(), warnings: 0 }
            });
            total.tokens += done.tokens;
            total.warnings += usize::from(done.warning.is_some());
        }
        let (misses, finding) = misses(cases);
        Self {
            overall: Slice::of(cases.iter()),
            skipped,
            repos: repos.into_iter().map(of_repo).collect(),
            ablation: ablation.collect(),
            rerank,
            misses,
            guards: [finding],
            results: cases,
        }
    }

    pub(super) fn text(&self) -> String {
        let header = |first: &'static str| {
            [first, "cases", "Acc@1", "Acc@3", "Acc@5", "Acc@10", "recall@10", "MRR"]
                .map(str::to_owned)
                .to_vec()
        };
        let mut rows =
            vec![header(""), self.overall.all.row("all"), self.overall.honest.row("honest")];
        rows.extend(self.repos.iter().map(|(repo, slice)| slice.all.row(repo)));
        rows.extend(self.rerank.iter().map(|rerank| rerank.before.row("all, before reranking")));
        let mut text = table(&rows);
        if let Some(Reranking { tokens: Usage { input, output, .. }, .. }) = self.rerank {
            text = format!("{text}\nReranking took {input} input and {output} output tokens.\n");
        }
        if !self.ablation.is_empty() {
            let mut rows = vec![[header("without"), vec!["change in MRR".to_owned()]].concat()];
            rows.extend(self.ablation.iter().map(|ablation| {
                let range = ablation
                    .mrr_change_interval
                    .map(|found| format!(" ({:+.3} to {:+.3})", found.low, found.high));
                let change = format!(
                    "{:+.3}{}",
                    ablation.mrr_change.unwrap_or_default(),
                    range.unwrap_or_default()
                );
                [ablation.accuracy.row(ablation.without), vec![change]].concat()
            }));
            text = format!("{text}\n{}", table(&rows));
        }
        let Misses { cases, share_a_rare_token, .. } = self.misses;
        format!(
            "{text}\nIn percent, with 95% intervals. Honest: the question names no gold file.\n\
             Misses at {MISS_BEYOND}: {cases}, of which {share_a_rare_token} share a rare word with the gold path.\n\
             Guard `common-token`: {}\n",
            self.guards[0].detail
        )
    }
}

/// Tells whether better matching of paths could have found the missed files. Only a rare word that
/// the question shares with the path counts as evidence.
fn misses(cases: &[Case<'_>]) -> (Misses, Finding) {
    let missed: Vec<&Case<'_>> = cases.iter().filter(|case| !case.missed.is_empty()).collect();
    let (rare, rest): (Vec<&Case<'_>>, Vec<&Case<'_>>) =
        missed.iter().partition(|case| case.missed.iter().any(|overlap| !overlap.rare.is_empty()));
    let common_of =
        |case: &Case<'_>| case.missed.iter().flat_map(|overlap| overlap.common.clone()).collect();
    let common: Vec<Vec<String>> =
        rest.into_iter().map(common_of).filter(|tokens: &Vec<String>| !tokens.is_empty()).collect();
    let finding = match common.first() {
        _ if missed.is_empty() => {
            Guard::CommonToken.not_applicable("there are no misses to diagnose")
        }
        None => Guard::CommonToken.passed("no miss overlaps its gold path by common words alone"),
        Some(tokens) => Guard::CommonToken.fired(format!(
            "{} more share only words that many paths have, such as `{}`, and are not counted",
            common.len(),
            tokens[0]
        )),
    };
    let (share_a_rare_token, share_only_common_tokens) = (rare.len(), common.len());
    (Misses { cases: missed.len(), share_a_rare_token, share_only_common_tokens }, finding)
}
