//! Map arms with a reranker.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ctxlab_experiment::{RunOptions, Study};
use ctxlab_runner::{Outcome, Request, Usage};
use serde_json::{Value, json};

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

/// The model answers with the first file of its map. `reply` gets the number in the question.
fn study(lab: &Lab, asked: &Arc<AtomicUsize>, reply: fn(usize) -> String) -> Study {
    let asked = Arc::clone(asked);
    let second = move |request: &Request| {
        asked.fetch_add(1, Ordering::SeqCst);
        let prompt = request.prompt();
        let number = (0..10).find(|n| prompt.contains(&format!("ticket {n} handled"))).unwrap();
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
fn a_bad_reply_keeps_the_order_and_no_reply_voids_the_comparison() {
    let says = |verdict: &Value, text: &str| verdict.to_string().contains(text);
    let verdict = json!(run(&study(&lab(), &Arc::default(), |_| "No idea.".into())).unwrap());
    assert_eq!(verdict["arm_means"], json!({ "map": 0.1, "reranked": 0.1 }));
    assert!(says(&verdict, "On 10 of 10 tasks the reply of `custom:second` named no file"));
    assert_ne!(verdict["advice"], "invalid");

    let lab = lab();
    lab.edit("ctxlab.toml", "name = 'reranked'", "name = 'reranked'\nrerank_budget = 5");
    let verdict = json!(run(&study(&lab, &Arc::default(), right)).unwrap());
    assert_eq!(verdict["advice"], "invalid");
    assert!(says(&verdict, "got a map that was not reranked"));
}
