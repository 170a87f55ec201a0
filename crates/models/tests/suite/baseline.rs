//! The baseline agent: competent alone, and moved by what it is told.

use ctxlab_corpus::Corpus;
use ctxlab_models::builtin;
use ctxlab_runner::{Job, ModelSpec, Run, ToolOutput};

use crate::tools::fixed;

fn shop(question: &str) -> Job {
    let files = [
        ("docs/invoice.md", "Invoice totals are rounded. The invoice total...\n"),
        ("shop/cart.py", "def total(cart):\n    return sum(cart)\n"),
        ("shop/money.py", "def to_cents(amount):\n    return int(amount * 100)\n"),
        ("shop/report.py", "def monthly():\n    print('total')\n"),
        ("tests/test_money.py", "to_cents(1)\nto_cents(2)\nto_cents(3)\n"),
    ];
    with_tools(question, Corpus::from_memory(&[("shop", &files)]))
}

fn with_tools(question: &str, corpus: Corpus) -> Job {
    let tools = ["list", "search", "read"].into_iter().filter_map(builtin);
    Job::new("t", "arm", question, corpus).tools(tools)
}

fn run(job: Job) -> Run {
    crate::run(&ModelSpec::default(), job)
}

fn first(job: Job) -> String {
    run(job).answer.lines().next().unwrap().to_owned()
}

#[test]
fn it_finds_a_definition_with_no_packet_and_quotes_it() {
    let run = run(shop("Where is `to_cents` defined?"));
    assert_eq!(run.answer, "shop/money.py\n    1: def to_cents(amount):");
    assert!(run.usage.estimated && run.usage.input > 0 && run.calls == 4);
}

#[test]
fn a_packet_can_help_and_can_mislead() {
    let vague = || shop("The total is a penny short");
    assert_eq!(first(vague()), "shop/cart.py");
    let hint = "A penny goes missing in shop/money.py.";
    assert_eq!(first(vague().packet(hint)), "shop/money.py");
    assert_eq!(first(vague().packet("shop/report.py\n  def monthly_total()")), "shop/report.py");
    for advice in ["Look at to_cents.", "See `cents`.", "It says \"amount * 100\"."] {
        assert_eq!(first(vague().packet(advice)), "shop/money.py", "{advice}");
    }
    assert_eq!(first(vague().packet("It is in shop/penny.py.")), "shop/cart.py");
    assert_eq!(first(vague().tools(fixed(Ok(()), Ok(ToolOutput::new(hint))))), "shop/money.py");
}

#[test]
fn labels_change_nothing() {
    let ask = |task, arm| {
        let tools = ["list", "search", "read"].into_iter().filter_map(builtin);
        run(Job::new(task, arm, "What retries an upload?", crate::corpus()).tools(tools)).transcript
    };
    assert_eq!(ask("a", "none"), ask("src/ui.py", "map"));
}

#[test]
fn a_question_across_repositories_gets_a_line_for_each_with_evidence() {
    let corpus = Corpus::from_memory(&[
        ("one", &[("src/lib.rs", "#![no_std]\nconst LIMIT: u8 = 1;\n")]),
        ("two", &[("src/lib.rs", "const LIMIT: u8 = 2;\n"), ("README.md", "No `no_std` yet.\n")]),
        ("six", &[("src/lib.rs", "#![no_std]\n")]),
    ]);
    let sweep = run(with_tools("Which of these repositories are `no_std`?", corpus.clone()));
    assert_eq!(
        sweep.answer,
        "one: one/src/lib.rs:1: #![no_std]\nsix: six/src/lib.rs:1: #![no_std]"
    );
    let needle = run(with_tools("What is the limit in two?", corpus));
    assert_eq!(needle.answer, "two/src/lib.rs\n    1: const LIMIT: u8 = 2;");
}
