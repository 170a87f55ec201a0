//! The ranker's hot path: parsing, the graph with its `PageRank`, and a query on an open index.
//!
//! It runs on a generated corpus. To use a real one, set `CTXLAB_BENCH_REPO` to a folder, and
//! `CTXLAB_BENCH_TASKS` to a JSON Lines file whose `question`s are then asked in turn.

#![allow(missing_docs, reason = "criterion's macros define undocumented functions")]

use std::fmt::Write as _;
use std::hint::black_box;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use ctxlab_corpus::{Corpus, Source};
use ctxlab_ranker::{Cache, Index, Signals};
use ctxlab_syntax::Language;
use rand::{RngExt as _, SeedableRng as _};
use rand_chacha::ChaCha8Rng;

const FILES: usize = 3000;

/// Low numbers are far likelier than high ones, as with real words and real imports.
fn skewed(random: &mut ChaCha8Rng, limit: usize) -> usize {
    (limit as f64).powf(random.random()) as usize
}

fn corpus() -> Corpus {
    if let Some(folder) = std::env::var_os("CTXLAB_BENCH_REPO") {
        return Corpus::builder().source(Source::folder(folder)).open().unwrap();
    }
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut file = |number: usize| {
        let mut text = format!("class Thing{number}:\n");
        for _ in 0..12 {
            let [verb, noun, used] = [200, 5000, FILES].map(|limit| skewed(&mut random, limit));
            let _ = writeln!(text, "    def verb{verb}_noun{noun}(self, noun{noun}):");
            let _ = writeln!(text, "        return Thing{used}(noun{noun}).verb{verb}()\n");
        }
        (format!("package{}/thing{number}.py", number % 50), text)
    };
    let files: Vec<(String, String)> = (0..FILES).map(&mut file).collect();
    let files: Vec<(&str, &str)> = files.iter().map(|(path, text)| (&**path, &**text)).collect();
    Corpus::from_memory(&[("generated", &files)])
}

fn questions() -> Vec<String> {
    let Some(tasks) = std::env::var_os("CTXLAB_BENCH_TASKS") else {
        let mut random = ChaCha8Rng::seed_from_u64(2);
        let words: Vec<String> =
            (0..150).map(|_| format!("noun{}", skewed(&mut random, 5000))).collect();
        return vec![format!("`Thing7.verb3_noun9` fails\n{}", words.join(" "))];
    };
    let question = |line| {
        let task: serde_json::Value = serde_json::from_str(line).unwrap();
        task["question"].as_str().unwrap().to_owned()
    };
    std::fs::read_to_string(tasks).unwrap().lines().map(question).collect()
}

fn ranking(criterion: &mut Criterion) {
    let (corpus, cache, signals) = (corpus(), Cache::memory(), Signals::default());
    let open = || Index::open(&corpus, &cache).unwrap();
    let index = open();
    let code = corpus.files().iter().filter(|file| Language::of(file.path()).is_some());
    let sample: Vec<_> =
        code.step_by(30).map(|file| (file.path(), corpus.read(file).unwrap())).collect();

    let mut group = criterion.benchmark_group("ranking");
    group.sample_size(20);
    // The first ranking builds the graph, and one without a query needs little else.
    group.bench_function("graph", |bencher| {
        let rank = |index: &mut Index| index.rank("", &signals).unwrap().hits().len();
        bencher.iter_batched_ref(open, rank, BatchSize::PerIteration);
    });
    let questions = questions();
    let mut questions = questions.iter().cycle();
    group.bench_function("query", |bencher| {
        index.prepare(&signals).unwrap();
        bencher.iter(|| index.rank(questions.next().unwrap(), &signals).unwrap().hits().len());
    });
    group.throughput(Throughput::Bytes(sample.iter().map(|(_, text)| text.len() as u64).sum()));
    group.bench_function("parse", |bencher| {
        bencher.iter(|| {
            for (path, text) in &sample {
                black_box(ctxlab_syntax::outline(path, text));
            }
        });
    });
}

criterion_group!(benches, ranking);
criterion_main!(benches);
