//! What holds for every corpus, kind, unit, framing and budget.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_corpus::{Corpus, File};
use ctxlab_packer::{Counter, Error, Framing, MapEntry, Packer, Packet, Part, Unit};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

/// Whatever the vocabularies' patterns or the framings treat specially.
#[rustfmt::skip]
const SCRAPS: &[&str] = &[
    " ", "  ", "\t", "\n", "\r\n", "\r", "\x0B", "\x1C", "\u{A0}", "\u{85}", "\u{2028}", "/", "//",
    "'", "'s", "'LL", "'Re", "'ſ", "word", "Word", "WORD", "aB", "v", "e", "7", "1234", "٣", "½",
    "é", "É", "ǅ", "ʰ", "\u{301}", "世界", "🙂", "_", ".", ";", "\0", "(){}", "```", "]]>", "</file>",
    "===== FILE: x =====", "<|endoftext|>", "averyveryverylongidentifier",
];

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

fn text(scraps: usize) -> impl Strategy<Value = String> {
    vec(select(SCRAPS), 0..scraps).prop_map(|scraps| scraps.concat())
}

/// The size by the library alone, with no fast path, memory or adding up.
fn plain_size(unit: &Unit, text: &str) -> usize {
    match unit {
        Unit::Tokens => bpe_openai::o200k_base().count(text),
        Unit::Cl100k => bpe_openai::cl100k_base().count(text),
        _ => text.chars().count(),
    }
}

#[derive(Clone, Debug)]
struct Case {
    repos: Vec<BTreeMap<String, String>>,
    notes: String,
    unit: Unit,
    framing: Framing,
}

fn case() -> impl Strategy<Value = Case> {
    let name = select(&["a", "b.rs", "Zed.py", "é f", " g", "=h", "i\nj", "7"][..]);
    let path = vec(name, 1..4).prop_map(|names| names.join("/"));
    let units = select(vec![Unit::Tokens, Unit::Cl100k, Unit::Chars]);
    let framings = select(&[Framing::Plain, Framing::Markdown, Framing::Xml][..]);
    (vec(btree_map(path, text(30), 0..25), 1..4), text(150), units, framings)
        .prop_map(|(repos, notes, unit, framing)| Case { repos, notes, unit, framing })
}

impl Case {
    fn corpus(&self) -> Corpus {
        let files: Vec<Vec<(&str, &str)>> = (self.repos.iter())
            .map(|files| files.iter().map(|(path, text)| (&**path, &**text)).collect())
            .collect();
        let names = ["one", "two", "three"].into_iter();
        Corpus::from_memory(&names.zip(files.iter().map(Vec::as_slice)).collect::<Vec<_>>())
    }

    fn part(&self, kind: usize) -> Part {
        let entry =
            |file: &File| MapEntry::new(file.path(), vec![self.notes.chars().take(9).collect()]);
        match kind {
            0 => Part::dump(),
            1 => Part::listing(),
            2 => Part::walk(),
            3 => Part::inventory(),
            4 => Part::hits("word 1234 世界"),
            5 => Part::map(self.corpus().files().iter().rev().map(entry).collect()),
            _ => Part::text("notes", &self.notes),
        }
    }

    /// The packet within `percent` of the whole one's size, unless even its header is larger.
    fn pack(&self, kinds: &[usize], percent: usize) -> Option<(Packet, usize)> {
        let parts: Vec<Part> = kinds.iter().map(|&kind| self.part(kind)).collect();
        let pack = |budget: Option<usize>| {
            let packer = Packer::builder().unit(self.unit.clone()).framing(self.framing);
            packer.budget(budget).build()?.pack(&self.corpus(), &parts)
        };
        let budget = pack(None).unwrap().size() * percent / 100;
        match pack(Some(budget)) {
            Err(Error::BudgetTooSmall { .. }) if percent < 100 => None,
            packet => Some((packet.unwrap(), budget)),
        }
    }
}

proptest! {
    #![proptest_config(config(3000))]

    #[test]
    fn the_fast_count_is_the_librarys(text in text(16)) {
        for unit in [Unit::Tokens, Unit::Cl100k] {
            prop_assert_eq!(Counter::new(&unit)?.count(&text)?, plain_size(&unit, &text));
        }
    }
}

proptest! {
    #![proptest_config(config(96))]

    #[test]
    fn the_size_is_exact_and_within_budget(
        case in case(), kinds in vec(0..7_usize, 1..4), percent in 10..110_usize,
    ) {
        let Some((packet, budget)) = case.pack(&kinds, percent) else { return Ok(()) };
        prop_assert_eq!(packet.size(), plain_size(&case.unit, &packet.text()?));
        prop_assert!(packet.size() <= budget);
        prop_assert_eq!(packet.is_truncated(), packet.text()?.contains("CUT to fit"));
    }

    #[test]
    fn a_dump_is_a_prefix_that_counts_itself(case in case(), percent in 10..110_usize) {
        let Some((packet, _)) = case.pack(&[0], percent) else { return Ok(()) };
        let corpus = case.corpus();
        let all: Vec<&str> = corpus.files().iter().map(File::path).collect();
        prop_assert!(all.starts_with(&packet.paths()));
        let count = format!("Shows {} of {} files", packet.paths().len(), all.len());
        prop_assert!(packet.text()?.contains(&count));
        prop_assert_eq!(packet.is_truncated(), percent < 100);
    }

    #[test]
    fn included_and_omitted_are_what_matched(
        case in case(), kinds in vec(0..7_usize, 1..3), percent in 10..110_usize,
    ) {
        let Some((packet, _)) = case.pack(&kinds, percent) else { return Ok(()) };
        let (manifest, corpus) = (packet.manifest(), case.corpus());
        let mut paths: Vec<&str> = manifest.included.iter().map(|file| &*file.path).collect();
        paths.extend(manifest.omitted.iter().map(|entry| &*entry.path));
        paths.sort_unstable();
        prop_assert_eq!(paths, corpus.files().iter().map(File::path).collect::<Vec<_>>());
    }

    #[test]
    fn a_larger_budget_never_loses_a_file(
        case in case(), kind in 0..6_usize, percent in 10..100_usize, more in 0..10_usize,
    ) {
        let Some((small, _)) = case.pack(&[kind], percent) else { return Ok(()) };
        let (large, _) = case.pack(&[kind], percent + more).unwrap();
        prop_assert!(BTreeSet::from_iter(small.paths()).is_subset(&BTreeSet::from_iter(large.paths())));
    }

    #[test]
    fn the_bytes_are_the_same_at_any_thread_count(
        case in case(), kinds in vec(0..7_usize, 1..3), percent in 30..110_usize,
    ) {
        let text_with = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| case.pack(&kinds, percent).map(|(packet, _)| packet.text().unwrap()))
        };
        prop_assert_eq!(text_with(1), text_with(5));
    }
}

#[test]
fn cached_counts_are_exact_and_kept_apart_by_vocabulary() {
    let cache = tempfile::tempdir().unwrap();
    let text = SCRAPS.concat();
    assert_ne!(plain_size(&Unit::Tokens, &text), plain_size(&Unit::Cl100k, &text));
    for unit in [Unit::Tokens, Unit::Cl100k, Unit::Tokens, Unit::Cl100k, Unit::Chars] {
        let counter = Counter::new(&unit).unwrap().cached_in(cache.path().join("counts"));
        assert_eq!(counter.count(&text).unwrap(), plain_size(&unit, &text));
    }
    assert!(cache.path().join("counts").exists());
}
