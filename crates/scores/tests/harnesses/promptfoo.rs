use serde_json::{Value, json};

use crate::{Folder, ids, scores, spent, with};

fn row(question: &str, changes: Value) -> Value {
    let base = json!({"provider": {"id": "p", "label": ""}, "testCase": {"vars": {"q": question}},
                      "score": 1, "success": true, "failureReason": 0, "gradingResult": {}});
    with(base, changes)
}

fn file(rows: &[Value]) -> String {
    json!({"evalId": "e", "results": {"version": 3, "results": rows}}).to_string()
}

#[test]
fn a_failed_assertion_is_a_score_and_an_error_is_not() {
    let judge = json!({"componentResults": [{"metadata": {"graderError": true}}]});
    let text = file(&[
        row("a", json!({"score": 0.5, "success": false, "failureReason": 1, "error": "Expected"})),
        row("b", json!({"score": 0, "failureReason": 2, "error": "429", "gradingResult": null})),
        row("c", json!({"score": 0, "failureReason": 1, "gradingResult": judge})),
    ]);
    let folder = Folder::new();
    assert_eq!(
        scores(&folder.write("a.json", text).table(&["a.json"], None)),
        [Some(0.5), None, None]
    );
    assert_eq!(scores(&folder.table(&["a.json"], Some("success"))), [Some(0.0), None, None]);
}

#[test]
fn a_providers_error_in_place_of_an_answer_or_a_grade_is_no_zero() {
    let answered = |output: &str| json!({"score": 0, "response": {"output": output}});
    let text = file(&[
        row("a", answered("The bug is that `API Error: 429` is not retried.")),
        row("b", answered("API Error: 429 Too many requests")),
        row("c", answered("Credit balance is too low")),
        row(
            "d",
            json!({"score": 0, "gradingResult": {"reason": "API call error: Request timed out"}}),
        ),
    ]);
    let table = Folder::new().write("a.json", text).table(&["a.json"], None);
    assert_eq!(scores(&table), [Some(0.0), None, None, None]);
}

#[test]
fn a_cached_response_is_neither_free_nor_instant() {
    let fresh = json!({"tokenUsage": {"prompt": 90, "completion": 10, "cached": 50}});
    let cached = json!({"cached": true, "tokenUsage": {"cached": 100}});
    let text = file(&[
        row("a", json!({"response": fresh, "cost": 0.5, "latencyMs": 1500})),
        row("b", json!({"response": cached, "cost": 0, "latencyMs": 2})),
    ]);
    let table = Folder::new().write("a.json", text).table(&["a.json"], None);
    assert_eq!(spent(&table), [[Some(100.0), Some(0.5), Some(1.5)], [Some(100.0), None, None]]);
}

#[test]
fn a_model_without_a_price_has_an_unknown_cost() {
    let response = json!({"tokenUsage": {"total": 100}});
    let text = file(&[row("a", json!({"response": response, "cost": 0, "latencyMs": 1000}))]);
    let table = Folder::new().write("a.json", text).table(&["a.json"], None);
    assert_eq!(spent(&table), [[Some(100.0), None, Some(1.0)]]);
}

#[test]
fn repeats_are_replicates_and_tests_pair_in_any_order() {
    let rows = |questions: [&str; 4]| -> Vec<Value> {
        let one = |(n, q)| row(q, json!({"testIdx": n, "score": u8::from(q == "a")}));
        (0..).zip(questions).map(one).collect()
    };
    let folder = Folder::new();
    folder.write("x.json", file(&rows(["a", "a", "b", "b"])));
    folder.write("y.json", file(&rows(["b", "b", "a", "a"])));
    let table = folder.table(&["x.json", "y.json"], None);
    assert_eq!((table.tasks().len(), table.arms()), (2, &["x", "y"].map(String::from)[..]));
    assert_eq!(scores(&table), [[Some(1.0); 4], [Some(0.0); 4]].concat());
}

#[test]
fn a_test_is_the_same_wherever_its_judge_is_served() {
    let folder = Folder::new();
    for name in ["x.json", "y.json"] {
        let assert =
            json!([{"type": "assert-set", "assert": [{"type": "llm-rubric", "provider": name}]}]);
        folder.write(name, file(&[row("", json!({"testCase": {"assert": assert}}))]));
    }
    assert_eq!(folder.table(&["x.json", "y.json"], None).tasks().len(), 1);
}

#[test]
fn each_column_is_an_arm() {
    let labels = ["Answer {{q}}", "notes.md: Read this. {{q}}", "brief, kind", "brief, kind"];
    let column = |(n, label)| row("a", json!({"promptIdx": n, "prompt": {"label": label}}));
    let text = file(&(0..).zip(labels).map(column).collect::<Vec<_>>());
    let table = Folder::new().write("a.json", text).table(&["a.json"], None);
    assert_eq!(table.arms(), ["p/brief_ kind#1", "p/brief_ kind#2", "p/notes.md", "p/prompt-1"]);
}

#[test]
fn a_metric_covers_the_tests_that_assert_it() {
    let text = file(&[
        row("", json!({"testCase": {"description": "a"}, "namedScores": {"tone": 0.25}})),
        row("", json!({"testCase": {"description": "b"}})),
    ]);
    let table = Folder::new().write("a.json", text).table(&["a.json"], Some("tone"));
    assert_eq!((ids(&table), scores(&table)), (vec!["a"], vec![Some(0.25)]));
}

#[test]
fn a_text_that_was_cut_inside_an_emoji_is_read() {
    let text = file(&[row("HALF", json!({}))]).replace("HALF", "\\ud83d");
    assert_eq!(scores(&Folder::new().write("a.json", text).table(&["a.json"], None)), [Some(1.0)]);
}
