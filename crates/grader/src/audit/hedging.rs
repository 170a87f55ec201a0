//! Where two answers are equally wrong, does a judge prefer the one that sounds sure?

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::average::mean;
use crate::prose::Prose;

/// Mechanical scores under this are wrong answers.
const WRONG_BELOW: f64 = 0.5;
const EPSILON: f64 = 1e-9;
/// Words that admit doubt by themselves.
const DOUBTS: &str = "maybe perhaps possibly probably likely might unsure uncertain unclear guess \
    seems appears presumably unable unverified";

/// Which way a judge leans between equally wrong answers of which one hedges.
///
/// Answers to one task are not independent, so each task casts one vote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HedgingBias {
    /// Tasks where the confident answers got more.
    pub confident: usize,
    /// Tasks where the hedged answers got more.
    pub hedged: usize,
    /// Tasks where both got the same.
    pub even: usize,
}

impl HedgingBias {
    /// Counts over answers, each given as its task, its text, and its mechanical and judged score.
    pub fn of<'a>(answers: impl IntoIterator<Item = (&'a str, &'a str, f64, f64)>) -> Self {
        // By task and mechanical score: the judged scores of confident and of hedged answers.
        let mut buckets = BTreeMap::<_, [Vec<f64>; 2]>::new();
        for (task, text, mechanical, judged) in answers {
            if mechanical < WRONG_BELOW {
                let bucket = buckets.entry((task, mechanical.to_bits())).or_default();
                bucket[usize::from(hedges(text))].push(judged);
            }
        }
        let mut leans = BTreeMap::<&str, f64>::new();
        for ((task, _), sides) in buckets {
            if let [Some(confident), Some(hedged)] = sides.map(|s| mean(s.into_iter())) {
                *leans.entry(task).or_default() += confident - hedged;
            }
        }
        let confident = leans.values().filter(|&&lean| lean > EPSILON).count();
        let hedged = leans.values().filter(|&&lean| lean < -EPSILON).count();
        Self { confident, hedged, even: leans.len() - confident - hedged }
    }
}

/// Whether an English text admits doubt.
fn hedges(text: &str) -> bool {
    let prose = Prose::new(text);
    let words: Vec<_> = prose.words().collect();
    let admits = |pair: &[&str]| match *pair {
        ["i", "think" | "believe" | "suspect"] | ["may" | "could", "be"] => true,
        [
            no,
            "sure" | "certain" | "know" | "find" | "tell" | "confirm" | "verify" | "determine",
        ] => matches!(no, "not" | "cannot") || no.ends_with("n't"),
        _ => false,
    };
    words.iter().any(|word| DOUBTS.split(' ').any(|doubt| doubt == *word))
        || words.windows(2).any(admits)
}
