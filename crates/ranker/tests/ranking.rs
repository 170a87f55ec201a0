//! Each signal decides a tiny corpus on which the others cannot.

use ctxlab_corpus::Corpus;
use ctxlab_ranker::{Cache, Hit, Index, Overlap, Reranked, Reranker, Signals};

fn index(files: &[(&str, &str)]) -> Index {
    Index::open(&Corpus::from_memory(&[("repo", files)]), &Cache::memory()).unwrap()
}

/// Only the named signals.
fn only(names: &[&str]) -> Signals {
    let others = Signals::NAMES.iter().filter(|name| !names.contains(name));
    others.fold(Signals::default(), |signals, name| signals.without(name).unwrap())
}

#[track_caller]
fn check(files: &[(&str, &str)], query: &str, signals: &Signals, expected: &[&str]) {
    let index = index(files);
    let ranking = index.rank(query, signals).unwrap();
    let found: Vec<&str> = ranking.hits().take(expected.len()).map(Hit::path).collect();
    assert_eq!(found, expected);
}

#[test]
fn content_matches_split_and_stemmed_identifiers_without_a_grammar() {
    let files = [("a.ex", "def total_weight do end"), ("b.ex", "def roundPrice do end")];
    check(&files, "Rounding of prices", &only(&["content"]), &["b.ex"]);
}

#[test]
fn words_in_one_definition_beat_the_same_words_spread_out() {
    let files = [
        ("a.py", "def f():\n    tax, one\ndef g():\n    refund, two\n"),
        ("b.py", "def f():\n    tax, refund\ndef g():\n    one, two\n"),
    ];
    check(&files, "tax refund", &only(&["content"]), &["a.py"]);
    check(&files, "tax refund", &only(&["content", "definition"]), &["b.py"]);
}

#[test]
fn a_quoted_message_finds_the_code_that_raises_it() {
    let files = [("a.py", "log('empty is the cart')"), ("b.py", "log('the cart is empty')")];
    check(&files, "Error: the cart is empty", &only(&["content"]), &["a.py"]);
    check(&files, "Error: the cart is empty", &only(&["content", "phrases"]), &["b.py"]);
}

#[test]
fn the_file_that_defines_a_name_beats_those_that_use_it() {
    let files = [
        ("a.py", "def f():\n    return Cart().total()\n"),
        ("b.py", "class Order:\n    def total(self): ...\n"),
        ("c.py", "class Cart:\n    def total(self): ...\n"),
    ];
    for signals in [Signals::default(), only(&["symbols"]), only(&["mentions"])] {
        check(&files, "`Cart.total` is wrong", &signals, &["c.py"]);
    }
}

#[test]
fn paths_and_modules_are_recognised_however_they_are_quoted() {
    let files =
        [("src/bank/cart.py", "x"), ("src/shop/cart.py", "x"), ("src/shop/tax/mod.rs", "x")];
    for query in [
        "see shop/cart.py.",
        r"in C:\venv\Lib\shop\cart.py",
        "from shop.cart import Total",
        "https://example.invalid/o/r/blob/main/src/shop/cart.py#L3",
    ] {
        check(&files, query, &only(&["mentions"]), &["src/shop/cart.py"]);
    }
    check(&files, "shop::tax::rate panics", &only(&["mentions"]), &["src/shop/tax/mod.rs"]);
    check(&files, "the shop's tax", &only(&["path"]), &["src/shop/tax/mod.rs"]);
}

#[test]
fn the_innermost_frame_leads_in_either_order_of_printing() {
    let python = "Crash\n  File \"/app/a.py\", line 3, in f\n  File \"/app/b.py\", line 9, in g\n";
    check(&[("a.py", "x"), ("b.py", "x")], python, &only(&["mentions"]), &["b.py", "a.py"]);
    let java = "Crash\n\tat shop.B.g(B.java:9)\n\tat shop.A.f(A.java:3)\n";
    let files = [("shop/A.java", "x"), ("shop/B.java", "x")];
    check(&files, java, &only(&["mentions"]), &["shop/B.java", "shop/A.java"]);
}

#[test]
fn a_matching_test_leads_to_the_source_that_it_uses() {
    let files = [
        ("a.py", "def do_this(): 'coupon'\n"),
        ("b.py", "def do_that(): 'coupon'\n"),
        ("tests/x.py", "def test_expired_coupon():\n    do_that()\n"),
        ("tests/y.py", "def test_other():\n    do_this()\n"),
    ];
    check(&files, "expired coupon", &only(&["content", "role"]), &["a.py"]);
    check(&files, "expired coupon", &only(&["content", "role", "graph"]), &["b.py"]);
}

#[test]
fn source_leads_its_copies_but_any_match_leads_no_match() {
    let text = "def refund(): ...";
    let files =
        [("docs/a.py", text), ("tests/a.py", text), ("vendor/a.py", text), ("z/a.py", text)];
    check(&files, "refund", &Signals::default(), &["z/a.py"]);
    let files = [("a.py", text), ("docs/guide.md", "# Zebra crossings\n")];
    check(&files, "zebra", &Signals::default(), &["docs/guide.md"]);
}

#[test]
fn without_a_query_the_most_used_source_leads() {
    let user = "from z import Money\ndef f(): Money()\n";
    let files =
        [("a.py", user), ("b.py", user), ("tests/c.py", user), ("z.py", "class Money: ...\n")];
    check(&files, " ?", &Signals::default(), &["z.py", "a.py", "b.py", "tests/c.py"]);
}

#[test]
fn line_ends_colours_and_template_comments_do_not_change_a_question() {
    let index = index(&[("a.py", "describe the bug"), ("b.py", "refund twice")]);
    let scores = |query| -> Vec<f32> {
        index.rank(query, &Signals::default()).unwrap().hits().map(Hit::score).collect()
    };
    assert_eq!(
        scores("\u{feff}<!-- describe the bug -->\r\nRefund\r\ntwice"),
        scores("Refund\ntwice")
    );
    assert_eq!(scores("\u{1b}[1;31mRefund\u{1b}[0m\rtwice"), scores("Refund\ntwice"));
}

#[test]
fn shares_add_up_to_the_score_and_name_only_signals_that_are_on() {
    let index = index(&[("cart.py", "def refund(): ..."), ("tests/a.py", "nothing")]);
    let ranking =
        index.rank("refund the cart", &Signals::default().without("Path").unwrap()).unwrap();
    for hit in ranking.hits() {
        let total: f32 = hit.shares().iter().map(|(_, share)| share).sum();
        assert!((total - hit.score()).abs() < 1e-3, "{:?}", hit.shares());
        assert!(hit.shares().iter().all(|(signal, _)| *signal != "path"));
    }
}

#[test]
fn the_weights_are_those_of_the_features() {
    let index = index(&[("a.py", "x")]);
    let ranking = index.rank("x", &Signals::default()).unwrap();
    let features: Vec<&str> =
        ranking.hits().flat_map(Hit::features).map(|(name, _)| name).collect();
    let weighted = include_str!("../src/signals/weights.txt")
        .lines()
        .filter_map(|line| line.split(' ').next());
    assert_eq!(features, weighted.collect::<Vec<_>>(), "run benches/scripts/refit_ranker.py");
}

#[test]
fn a_file_is_shown_by_the_definitions_that_the_question_names() {
    let index = index(&[(
        "a.py",
        "class Big: ...\nclass Cart:\n    def add(s): ...\n    def refund(s): ...\n",
    )]);
    let ranking = index.rank("refund", &Signals::default()).unwrap();
    let shown = ranking.hits().next().unwrap().definitions(2);
    let signatures: Vec<&str> = shown.iter().map(|found| found.signature.as_str()).collect();
    assert_eq!(signatures, ["class Cart", "def refund(s)"]);
}

#[test]
fn a_file_is_shown_by_the_text_that_matches_or_else_by_what_others_use() {
    let text =
        "def first(): ...\ndef second():\n    raise Error('cart is empty')\ndef third(): ...\n";
    let index = index(&[("a.py", text), ("tests/b.py", "third()")]);
    for (query, expected) in [("cart is empty", "second"), ("", "third")] {
        let ranking = index.rank(query, &Signals::default()).unwrap();
        assert_eq!(ranking.hits().next().unwrap().definitions(1)[0].name, expected);
    }
}

#[test]
fn a_map_alternates_the_best_file_left_with_the_next_repository() {
    let loud = [("a.py", "refund"), ("b.py", "refund"), ("c.py", "refund")];
    let quiet = [("a.py", "x")];
    let corpus = Corpus::from_memory(&[("loud", &loud), ("one", &quiet), ("two", &quiet)]);
    let index = Index::open(&corpus, &Cache::memory()).unwrap();
    let ranking = index.rank("refund", &Signals::default()).unwrap();
    let paths: Vec<&str> = ranking.map(0).into_iter().map(|(path, _)| path).collect();
    assert_eq!(paths, ["loud/a.py", "one/a.py", "loud/b.py", "two/a.py", "loud/c.py"]);
}

#[test]
fn empty_and_odd_corpora_rank_every_file_with_a_finite_score() {
    let line = "é".repeat(5000);
    for files in
        [&[][..], &[("a", "")], &[("a.js", &line), ("日本語.md", "# 日本語"), ("b.rs", "fn ((")]]
    {
        let index = index(files);
        for query in ["", "日本語 a.js:1 ::", &line] {
            let ranking = index.rank(query, &Signals::default()).unwrap();
            assert_eq!(ranking.hits().filter(|hit| hit.score().is_finite()).count(), files.len());
        }
    }
}

#[test]
fn coverage_counts_files_with_and_without_symbols() {
    let coverage =
        index(&[("a.py", "def f(): ...\n))"), ("b.go", "package b\n"), ("c.txt", "")]).coverage();
    assert_eq!(
        (coverage.files, coverage.with_grammar, coverage.with_symbols, coverage.with_errors),
        (3, 2, 1, 1)
    );
}

#[test]
fn overlap_keeps_common_words_apart() {
    let corpus =
        Corpus::from_memory(&[("r", &[("src/a.py", ""), ("src/b.py", ""), ("src/tax.py", "")])]);
    let overlap = Overlap::between(&corpus, "taxes are wrong in src", "src/tax.py");
    assert_eq!((overlap.rare, overlap.common), (vec!["tax".to_owned()], vec!["src".to_owned()]));
}

#[test]
fn importance_flows_along_uses() {
    let files = [
        ("a.py", "from b import Cart\n"),
        ("b.py", "from c import Money\nclass Cart: ...\n"),
        ("c.py", "class Money: ...\n"),
        ("d.js", "class Cart {}\n"),
    ];
    let index = index(&files);
    let ranking = index.rank("", &Signals::default()).unwrap();
    // An import of a name and its module weighs 1.5, against the 1 that every file holds back.
    let step = 0.85 * 1.5 / 2.5;
    let expected = [1.0, 1.0 + step, 1.0 + step * (1.0 + step), 1.0];
    for ((path, _), expected) in files.into_iter().zip(expected) {
        let mut features = ranking.hits().find(|hit| hit.path() == path).unwrap().features();
        let found = features.find(|(name, _)| *name == "graph.importance").unwrap().1.exp();
        assert!((found - expected).abs() < 1e-6, "{found} is not {expected}");
    }
}

/// A model with one reply, which keeps what it was asked.
struct Scripted(&'static str, Vec<String>);

impl Reranker for Scripted {
    type Error = ctxlab_ranker::Error;

    fn reply(&mut self, prompt: &str, _: &[&str]) -> Result<String, Self::Error> {
        self.1.push(prompt.to_owned());
        Ok(self.0.to_owned())
    }
}

#[track_caller]
fn check_rerank(reply: &'static str, expected: [&str; 4], warns: bool) {
    let files = [("a.py", "tax"), ("b.py", "tax"), ("c/a.py", "tax"), ("unrelated.py", "x")];
    let index = index(&files);
    let mut ranking = index.rank("tax", &only(&["content"])).unwrap();
    let outcome = ranking.rerank(&mut Scripted(reply, Vec::new()), 1000).unwrap();
    assert_eq!(ranking.hits().map(Hit::path).collect::<Vec<_>>(), expected);
    assert_eq!(outcome.warning().is_some(), warns, "{outcome:?}");
}

#[test]
fn the_files_that_a_model_names_lead_in_its_order() {
    let reversed = ["c/a.py", "b.py", "a.py", "unrelated.py"];
    check_rerank(r#"{"files": ["c/a.py", "b.py", "c/a.py", "made/up.py"]}"#, reversed, false);
    check_rerank(r#"["c\/a.py", "b.py"]"#, reversed, false);
    check_rerank(r#"Not a.py. {"files": ["c/a.py", "b.py"], "why": "a.py"}"#, reversed, false);
    check_rerank(r#"{"why": "not a.py", "files": ["c/a.py", "b.py", "#, reversed, false);
    check_rerank("1. `./c/a.py`\n2. Then b.py.", reversed, false);
}

#[test]
fn a_reply_that_names_no_candidate_keeps_the_order_and_warns() {
    for reply in [
        "",
        "[3, 2, 1]",
        "lib/b.py or b.pyc or b.py.bak",
        "unrelated.py",
        r#"Not b.py. {"files": []}"#,
    ] {
        check_rerank(reply, ["a.py", "b.py", "c/a.py", "unrelated.py"], true);
    }
}

#[test]
fn a_request_to_rerank_stays_within_its_budget_and_shows_every_leader() {
    let body = format!("def other(): ...\ndef add_tax():\n{}", "    tax = größe\n".repeat(90));
    let paths: Vec<String> = (10..22).map(|number| format!("f{number}.py")).collect();
    let index = index(&paths.iter().map(|path| (&**path, &*body)).collect::<Vec<_>>());
    let question = "The tax is wrong. ".repeat(500);
    let asked = |question: &str, budget| {
        let mut model = Scripted("f11.py", Vec::new());
        let mut ranking = index.rank(question, &Signals::default()).unwrap();
        (ranking.rerank(&mut model, budget).unwrap(), model.1)
    };
    for budget in [150, 777, 3000] {
        let (_, prompts) = asked(&question, budget);
        assert!(prompts.len() == 1 && prompts[0].len() <= 4 * budget, "{prompts:?}");
        assert_eq!(prompts[0].matches("File: ").count(), 10);
        assert_eq!(prompts[0].contains("tax = größe"), budget > 150);
    }
    assert_eq!(asked(&question, 50), (Reranked::BudgetTooSmall, Vec::new()));
    assert_eq!(asked("", 3000), (Reranked::NothingToOrder, Vec::new()));
}

#[test]
fn the_fingerprint_is_the_one_that_stored_runs_are_keyed_by() {
    assert_eq!(Signals::default().fingerprint(), "601c2fb35c6ee011");
}

#[test]
fn a_header_and_its_source_are_companions() {
    let files = [
        ("cart.c", "int add_item(int item) { return item; /* overflow */ }"),
        ("cart.h", "int add_item(int item);"),
        ("other.c", "int other(void) { return 0; /* overflow */ }"),
    ];
    let index = index(&files);
    let ranking = index.rank("`add_item` overflows", &Signals::default()).unwrap();
    let namesake = |hit: Hit<'_>| {
        let mut features = hit.features();
        features.any(|(name, value)| name == "symbols.companion_namesake" && value > 0.0)
    };
    let mut found: Vec<_> = ranking.hits().map(|hit| (hit.path(), namesake(hit))).collect();
    found.sort_unstable();
    assert_eq!(found, [("cart.c", true), ("cart.h", true), ("other.c", false)]);
}

#[test]
fn a_map_with_few_lines_starts_like_the_whole_one() {
    let paths: Vec<String> = (0..600).map(|number| format!("m{number}.py")).collect();
    let index = index(&paths.iter().map(|path| (&**path, "def f(): ...")).collect::<Vec<_>>());
    let ranking = index.rank("", &Signals::default()).unwrap();
    let (short, whole) = (ranking.map(600), ranking.map(usize::MAX));
    assert_eq!(short[..300], whole[..300]);
    assert_eq!((short[599].1.len(), whole[599].1.len()), (0, 1));
}
