//! Small corpora, and the packets expected from them.

use ctxlab_corpus::Corpus;
use ctxlab_packer::{Checks, Error, Framing, Manifest, MapEntry, Packer, Packet, Part, Unit};

const FILES: &[(&str, &str)] = &[
    ("README.md", "Parse dates.\n"),
    ("src/date/mod.rs", "// Dates\nfn parse() {}\nfn parse_all() { parse() }\n"),
    ("src/lib.rs", "mod date;"),
    ("src/time/mod.rs", "fn offset() {}\n"),
];

fn demo() -> Corpus {
    Corpus::from_memory(&[("demo", FILES)])
}

fn pack(corpus: &Corpus, parts: &[Part], budget: usize, framing: Framing) -> Packet {
    let packer = Packer::builder().budget(budget).unit(Unit::Chars).framing(framing);
    packer.build().unwrap().pack(corpus, parts).unwrap()
}

/// The lines of a whole plain packet, after its header.
#[track_caller]
fn check(part: Part, expected: &str) {
    let text = pack(&demo(), &[part], 10_000, Framing::Plain).text().unwrap();
    assert_eq!(text.split_once("\n\n").unwrap().1, expected);
}

/// Repositories of numbered files, as many in each as `sizes` says.
fn numbered(sizes: &[(&str, usize)]) -> Corpus {
    let paths: Vec<String> = (0..1000).map(|n| format!("src/file{n:03}.rs")).collect();
    let files: Vec<(&str, &str)> = paths.iter().map(|path| (&**path, "word\n")).collect();
    Corpus::from_memory(&sizes.iter().map(|&(name, n)| (name, &files[..n])).collect::<Vec<_>>())
}

#[test]
fn a_dump_stops_at_the_first_file_that_does_not_fit_and_says_so() {
    let big = "x".repeat(500);
    let corpus = Corpus::from_memory(&[("demo", &[("a", "one"), ("big", &big), ("c", "three")])]);
    let packet = pack(&corpus, &[Part::dump()], 400, Framing::Plain);
    let expected = "\
===== CTXLAB PACKET: dump of demo =====
Shows 1 of 3 files, in path order.
CUT to fit a budget. It ends at a and leaves out 2 more that exist.

===== FILE: a =====
one
===== CUT: 1 of 3 files =====
";
    assert_eq!(packet.text().unwrap(), expected);
    let omitted = packet.manifest().omitted;
    let omitted: Vec<_> = omitted.iter().map(|entry| (&*entry.path, &*entry.reason)).collect();
    assert_eq!(omitted, [("big", "over-budget"), ("c", "over-budget")]);
}

#[test]
fn a_walk_counts_the_files_under_each_folder() {
    check(
        Part::walk(),
        "README.md\nsrc/ (3)\nsrc/date/ (1)\nsrc/date/mod.rs\nsrc/lib.rs\nsrc/time/ (1)\nsrc/time/mod.rs\n",
    );
}

#[test]
fn a_cut_walk_has_every_shallow_entry_before_any_deep_one() {
    let text = pack(&numbered(&[("a", 500), ("z", 500)]), &[Part::walk()], 400, Framing::Plain);
    let text = text.text().unwrap();
    for line in ["\nz/ (500)\n", "\nz/src/ (500)\n", "a/src/file000.rs", "z/src/file000.rs"] {
        assert!(text.contains(line), "{text}");
    }
}

#[test]
fn an_inventory_has_each_name_once() {
    check(Part::inventory(), "mod.rs (2)\nREADME.md (1)\nlib.rs (1)\n");
}

#[test]
fn hits_are_the_first_line_with_each_word_in_path_order() {
    check(
        Part::hits("Where does the OFFSET parse?"),
        "README.md:1: Parse dates.\nsrc/date/mod.rs:2: fn parse() {}\nsrc/time/mod.rs:1: fn offset() {}\n",
    );
}

#[test]
fn a_common_word_does_not_crowd_out_a_rare_one() {
    let corpus = numbered(&[("a", 500)]).with_file("z.rs", "needle");
    let packet = pack(&corpus, &[Part::hits("word needle")], 400, Framing::Plain);
    assert!(packet.is_truncated() && packet.paths().contains(&"z.rs"));
}

#[test]
fn a_listing_shares_equally_and_passes_on_what_is_unused() {
    let corpus = numbered(&[("big", 900), ("mid", 300), ("low", 2), ("nil", 0)]);
    let packet = pack(&corpus, &[Part::listing()], 2200, Framing::Plain);
    let shown: Vec<usize> = packet.manifest().repos.iter().map(|repo| repo.included).collect();
    assert_eq!(shown[2..], [2, 0]);
    assert!(shown[0].abs_diff(shown[1]) <= 1 && packet.size() > 2200 - 20, "{shown:?}");
    let text = packet.text().unwrap();
    assert!(text.contains(&format!("- big: {} of 900, {} left out", shown[0], 900 - shown[0])));
    assert!(text.contains("- nil: 0 of 0, 0 left out"));
}

#[test]
fn a_map_keeps_rank_order_and_names_every_repository() {
    let entry = |path: &str| MapEntry::new(path, vec!["fn f()".to_owned()]);
    let corpus = numbered(&[("a", 2), ("b", 1)]);
    let map = Part::map(vec![entry("a/src/file001.rs"), entry("a/src/file000.rs")]);
    let packet = pack(&corpus, &[map], 1000, Framing::Plain);
    let text = packet.text().unwrap();
    assert!(text.contains("2 of 3 files: a selection") && text.contains("- b: 0 of 1, 1 left out"));
    assert!(text.ends_with("\na/src/file001.rs\n    fn f()\na/src/file000.rs\n    fn f()\n"));
    assert_eq!(packet.manifest().omitted[0].reason, "not-selected");

    let unbounded = Packer::builder().unit(Unit::Chars).build().unwrap();
    let stray = unbounded.pack(&corpus, &[Part::map(vec![entry("other.rs")])]);
    assert!(matches!(stray, Err(Error::UnknownPath { .. })));
}

#[test]
fn text_is_served_first_and_the_other_parts_share_the_rest() {
    let notes = "Read this first.\n".repeat(100);
    let parts = [Part::listing(), Part::dump(), Part::text("AGENTS.md", &notes)];
    let packet = pack(&numbered(&[("a", 500)]), &parts, 3000, Framing::Plain);
    assert!(packet.text().unwrap().ends_with(&notes));
    let [listing, dump, _] = packet.parts() else { panic!() };
    assert!(listing.truncated && dump.truncated && listing.size.abs_diff(dump.size) < 150);
    assert_eq!(packet.paths().len(), dump.shown, "a listed file must not pass for a dumped one");
}

#[test]
fn a_text_on_one_line_is_cut_and_says_so() {
    let packet = pack(&demo(), &[Part::text("out", "é".repeat(5000))], 1000, Framing::Plain);
    assert!(packet.text().unwrap().ends_with("é\n===== CUT: 800 of 5000 characters =====\n"));
}

#[test]
fn content_cannot_pass_for_a_boundary() {
    let framed = |body: &str, framing| {
        let corpus = Corpus::from_memory(&[("demo", &[("a\"&.md", body)])]);
        pack(&corpus, &[Part::dump()], 1000, framing).text().unwrap()
    };
    assert!(framed("===== FILE: b =====\n", Framing::Plain).ends_with(
        "====== FILE: a\"&.md ======\n===== FILE: b =====\n====== END OF FILE ======\n"
    ));
    assert!(framed("````\n", Framing::Markdown).ends_with("\n`````md\n````\n`````\n\n"));
    assert!(framed("a < b", Framing::Xml).contains("\"a&quot;&amp;.md\"><![CDATA[\na < b\n]]>"));
    assert!(framed("</file>]]>\x1B", Framing::Xml).contains("\n&lt;/file&gt;]]&gt;␛\n</file>"));

    let corpus = Corpus::from_memory(&[("demo", &[("a\nb", "")])]);
    let listing = pack(&corpus, &[Part::listing()], 1000, Framing::Plain).text().unwrap();
    assert!(listing.ends_with("\n\"a\\nb\"\n"));
}

#[test]
fn checks_name_the_guard_that_fired() {
    let guard = |checks: Checks, packet: &Packet| Some(checks.violation(packet).unwrap()?.guard);
    let cut = pack(&numbered(&[("a", 50)]), &[Part::dump()], 400, Framing::Plain);
    let whole = pack(&demo(), &[Part::dump()], 1000, Framing::Plain);
    let none = pack(&numbered(&[("a", 0)]), &[Part::dump()], 400, Framing::Plain);
    let expect = |glob: &str| Checks { files: vec![glob.into()], ..Checks::default() };
    let full = || Checks { require_full: true, ..Checks::default() };
    let pinned = Checks { commit: Some("v1".into()), ..Checks::default() };
    assert_eq!(guard(expect("file000.rs"), &cut), None);
    assert_eq!(guard(Checks { require_full: true, ..expect("*.rs") }, &whole), None);
    assert_eq!(guard(full(), &cut), Some("packet-incomplete"));
    assert_eq!(guard(expect("file049.rs"), &cut), Some("packet-empty"));
    assert_eq!(guard(expect("*.go"), &whole), Some("packet-empty"));
    assert_eq!(guard(full(), &none), Some("packet-empty"));
    assert_eq!(guard(pinned, &whole), Some("pin-mismatch"));
}

#[test]
fn a_manifest_reads_back_unless_it_is_newer() {
    let manifest = pack(&demo(), &[Part::dump()], 300, Framing::Plain).manifest();
    let json = serde_json::to_string_pretty(&manifest).unwrap();
    assert!(json.starts_with(Manifest::MARKER));
    assert_eq!(serde_json::from_str::<Manifest>(&json).unwrap(), manifest);
    let newer = json.replace("\"version\": 1", "\"version\": 2");
    assert!(serde_json::from_str::<Manifest>(&newer).unwrap_err().to_string().contains("newer"));
}

#[cfg(feature = "tokenizers")]
#[test]
fn a_tokenizer_file_counts_in_full_though_it_asks_to_truncate() {
    let json = r#"{
        "version": "1.0", "added_tokens": [], "normalizer": null, "post_processor": null,
        "decoder": null, "padding": null, "pre_tokenizer": { "type": "WhitespaceSplit" },
        "truncation": { "max_length": 4, "strategy": "LongestFirst", "stride": 0 },
        "model": { "type": "WordLevel", "vocab": { "?": 0 }, "unk_token": "?" }
    }"#;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), json).unwrap();
    let builder = Packer::builder().unit(Unit::Tokenizer(file.path().into())).budget(200);
    let parts = [Part::dump(), Part::listing()];
    let packet = builder.build().unwrap().pack(&numbered(&[("a", 500)]), &parts).unwrap();
    assert_eq!(packet.size(), packet.text().unwrap().split_whitespace().count());
    assert!((195..=200).contains(&packet.size()), "{}", packet.size());
}
