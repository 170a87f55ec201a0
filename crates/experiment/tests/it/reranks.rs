//! Map arms with a reranker.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ctxlab_experiment::{RunOptions, Study};
use ctxlab_runner::{Failure, FailureKind, Outcome, Request, Usage};
use serde_json::json;

use crate::support::{Lab, answer, run};

const ARMS: &str = "prices = { input = 1000, output = 1000 }\n\
    [rule]\ncandidates = ['reranked']\ndefaults = ['map']\n[[arm]]\nname = 'map'\n\
    [[arm]]\nname = 'reranked'\nrerank = { name = 'custom:second', prices = { input = 10, output = 10 } }\n";

/// Ten tasks whose files match the question equally, so that the ranker alone puts `m0.py` first.
fn lab() -> Lab {
    let lab = Lab::new(10, ARMS);
    for n in 0..10 {
        lab.write(&format!("code/src/m{n}.py"), "def ticket(): ...\n");
    }
    lab
}

/// The model answers with the first file of its map. `reply` gets the number in the question,
/// and gives nothing for an outage.
fn study(lab: &Lab, asked: &Arc<AtomicUsize>, reply: fn(usize) -> String) -> Study {
    let asked = Arc::clone(asked);
    let second = move |request: &Request| {
        asked.fetch_add(1, Ordering::SeqCst);
        let prompt = request.prompt();
        let number = (0..10).find(|n| prompt.contains(&format!("ticket {n} handled"))).unwrap();
        if reply(number).is_empty() {
            return Ok(Outcome::failed(Failure::new(FailureKind::Server, "503")));
        }
        Ok(Outcome::answered(reply(number)).with_usage(Usage::new(490, 10, 0)))
    };
    let first_file = |number, request: &Request| {
        let prompt = request.prompt();
        answer(number, prompt.split("src/m").nth(1).unwrap().starts_with(&format!("{number}.py")))
    };
    lab.study(first_file).backend("second", second)
}

fn right(number: usize) -> String {
    json!({ "files": [format!("src/m{number}.py")] }).to_string()
}

#[test]
fn a_reranked_map_is_tested_with_its_cost_and_paid_for_once() {
    let (lab, asked) = (lab(), Arc::default());
    study(&lab, &asked, right).forecast(&mut ()).unwrap();
    assert_eq!(asked.load(Ordering::SeqCst), 0);

    let verdict = json!(run(&study(&lab, &asked, right)).unwrap());
    assert_eq!(verdict["arm_means"], json!({ "map": 0.1, "reranked": 1.0 }));
    assert_eq!(verdict["cost"]["tokens"]["input"], 20 * 900 + 10 * 490);
    assert!((verdict["cost"]["estimated_cost"].as_f64().unwrap() - 20.05).abs() < 1e-9);
    assert!(lab.read("out/scores.csv").contains("t3,reranked,1,1,1500,"));

    run(&study(&lab, &asked, right)).unwrap();
    assert_eq!((asked.load(Ordering::SeqCst), lab.calls()), (10, 20));
    assert!(lab.verifies());
}

#[test]
fn reranking_obeys_the_spending_limit_and_resumes() {
    let (lab, asked) = (lab(), Arc::default());
    let mut options = RunOptions::default();
    options.max_tokens = Some(2000);
    let error = study(&lab, &asked, right).run(&options, &mut ()).unwrap_err().to_string();
    assert!(error.contains("after reranking 4 of 10 maps"), "{error}");
    run(&study(&lab, &asked, right)).unwrap();
    assert_eq!((asked.load(Ordering::SeqCst), lab.calls()), (10, 20));
}

#[test]
fn a_few_bad_replies_keep_the_order_and_many_void_the_comparison() {
    let few = |number| if number < 7 { right(number) } else { "No idea.".into() };
    let verdict = json!(run(&study(&lab(), &Arc::default(), few)).unwrap());
    assert_eq!(verdict["arm_means"], json!({ "map": 0.1, "reranked": 0.7 }));
    assert!(verdict.to_string().contains("On 3 of 10 tasks the reply of `custom:second` named no"));
    assert_ne!(verdict["advice"], "invalid");

    let verdict = json!(run(&study(&lab(), &Arc::default(), |_| "No idea.".into())).unwrap());
    assert_eq!(verdict["advice"], "invalid");
}

#[test]
fn a_map_that_got_no_reply_is_a_missing_run() {
    let lab = lab();
    let outage = |number| if number == 3 { String::new() } else { right(number) };
    let verdict = json!(run(&study(&lab, &Arc::default(), outage)).unwrap());
    assert!(verdict.to_string().contains("On 1 of 10 tasks `custom:second` gave no reply"));
    assert!(lab.read("out/scores.csv").contains("t3,reranked,1,,"));
    let asked = Arc::default();
    let verdict = json!(run(&study(&lab, &asked, right)).unwrap());
    assert_eq!((&verdict["arm_means"]["reranked"], asked.load(Ordering::SeqCst)), (&json!(1.0), 1));

    let lab = self::lab();
    lab.edit("ctxlab.toml", "name = 'reranked'", "name = 'reranked'\nrerank_budget = 5");
    assert_eq!(json!(run(&study(&lab, &Arc::default(), right)).unwrap())["advice"], "invalid");
}

#[test]
fn new_prices_apply_to_stored_replies_and_replaced_ones_stay_in_the_total() {
    let (lab, asked) = (lab(), Arc::default());
    let spent_on_reranking = || {
        let mut options = RunOptions::default();
        options.amend = Some("another reranker".into());
        let verdict = json!(study(&lab, &asked, right).run(&options, &mut ()).unwrap());
        let total = verdict["cost"]["estimated_cost"].as_f64().unwrap();
        ((total - lab.calls() as f64) * 100.0).round() as i64
    };
    assert_eq!(spent_on_reranking(), 5);
    lab.edit("ctxlab.toml", "input = 10, output = 10", "input = 20, output = 20");
    assert_eq!((spent_on_reranking(), asked.load(Ordering::SeqCst)), (10, 10));
    lab.edit("ctxlab.toml", "name = 'custom:second'", "name = 'custom:second', seed = 7");
    assert_eq!([spent_on_reranking(), spent_on_reranking()], [20, 20]);
    assert_eq!(asked.load(Ordering::SeqCst), 20);
}
