//! What a server refused, and what its tokens cost, as the verdict tells it.

use crate::fixtures::TWO_ARMS;
use crate::mock::{Mock, Reply};
use crate::support::Lab;

fn served(mock: &Mock, rest: &str) -> Lab {
    let lab = Lab::new();
    lab.shop(2, &format!("{TWO_ARMS}\n{}{rest}", mock.table("openai")));
    lab
}

#[test]
fn a_judge_goes_on_past_a_filter_and_its_dropped_field_is_in_the_verdict() {
    let judge = Mock::start(|request| match request.body.get("response_format") {
        Some(_) => Reply::error(400, "This response_format type is unavailable."),
        None if request.text().contains("answer 0") => Reply::error(403, "Your input was flagged."),
        None => Reply::say(r#"{"reason": "it does", "verdicts": ["found"]}"#),
    });
    let mock = Mock::start(|request| Reply::say(format!("answer {}", request.number)));
    let table =
        format!("[[judge]]\nmodel = {{ name = 'openai:m', endpoints = ['{}'] }}", judge.url());
    let lab = served(&mock, &table);
    let verdict = lab.experiment(&[]).ok().json();
    assert!(verdict["limits"].to_string().contains("`openai:m` refused `response_format`"));
    let counts = &verdict["grading_audit"]["gradings"][1];
    assert!(counts["graded"] == 3 && counts["unparsed"] == 1, "{counts}");
}

#[test]
fn prices_come_from_a_flag_and_a_cache_read_costs_a_tenth_by_default() {
    let mock = Mock::start(|request| {
        let usage = r#"{"prompt_tokens": 1000, "completion_tokens": 100, "cached_tokens": 500}"#;
        let choice = format!(r#"{{"message": {{"content": "answer {}"}}}}"#, request.number);
        Reply::Http(200, "", format!(r#"{{"choices": [{choice}], "usage": {usage}}}"#))
    });
    let lab = served(&mock, "");
    lab.experiment(&["--max-cost", "9"]).fails(2, &["--prices input="]);
    for bad in ["input=1", "input=1,5,output=2", "input=-1,output=2", "in=1,output=2"] {
        lab.experiment(&["--prices", bad]).fails(2, &["per million tokens"]);
    }
    for (prices, cost) in
        [("input=1000,output=5000", 4.2), ("input=1000, output=5000, cached=0", 4.0)]
    {
        let verdict = lab.experiment(&["--max-cost", "9", "--prices", prices]).ok().json();
        assert!((verdict["cost"]["estimated_cost"].as_f64().unwrap() - cost).abs() < 1e-9);
        let is_named = verdict["cost"]["notes"].to_string().contains("no `cached`");
        assert_eq!(is_named, !prices.contains("cached"));
    }
}
