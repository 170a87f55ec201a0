use std::io::{Cursor, Write as _};

use ctxlab_scores::Reader;
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

use crate::{Folder, ids, scores, spent, with};

fn sample(id: u32, changes: Value) -> Value {
    let scores = json!({"match": {"value": "C"}});
    with(
        json!({"id": id, "epoch": 1, "input": format!("Q{id}?"), "target": id.to_string(), "scores": scores}),
        changes,
    )
}

fn plain(id: u32) -> Value {
    sample(id, json!({}))
}

fn scored(id: u32, value: &Value) -> Value {
    sample(id, json!({"scores": {"match": {"value": value}}}))
}

fn log(task: &str, model: &str, samples: &[Value]) -> String {
    let spec = json!({"task": task, "model": model});
    json!({"version": 2, "status": "success", "eval": spec, "samples": samples}).to_string()
}

fn archive(members: &[(&str, String)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Zstd);
    for (name, text) in members {
        zip.start_file(*name, options).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn places(bytes: &[u8], wanted: &[u8]) -> Vec<usize> {
    (0..bytes.len()).filter(|&at| bytes[at..].starts_with(wanted)).collect()
}

#[test]
fn letters_booleans_and_numbers_are_scores_and_nan_is_missing() {
    let values = json!(["C", "I", "P", "N", true, "no", "0.25", 0.75, "a NaN"]);
    let samples: Vec<_> =
        (0..).zip(values.as_array().unwrap()).map(|(n, v)| scored(n, v)).collect();
    let text = log("t", "m", &samples);
    let folder = Folder::new();
    folder.write("word.json", &text).write("nan.json", text.replace("\"a NaN\"", "NaN"));
    let expected = [1.0, 0.0, 0.5, 0.0, 1.0, 0.0, 0.25, 0.75].map(Some);
    assert_eq!(scores(&folder.table(&["nan.json"], None)), [&expected[..], &[None]].concat());
    folder.refuses(&["word.json"], None, "task `8`: the score `a NaN` is not a number");
}

#[test]
fn several_scores_need_a_choice() {
    let several = json!({"scores": {"a": {"value": "I"}, "b": {"value": {"x": 0.5, "y": 1}}}});
    let folder = Folder::new();
    folder.write("a.json", log("t", "m", &[sample(1, several)]));
    folder.refuses(&["a.json"], None, "several scores: a, b.x, b.y");
    folder.refuses(&["a.json"], Some("b"), "no score `b` among: a, b.x, b.y");
    assert_eq!(scores(&folder.table(&["a.json"], Some("b.x"))), [Some(0.5)]);

    let other = sample(1, json!({"scores": {"judge": {"value": "C"}}}));
    folder.write("b.json", log("t", "m", &[plain(1)])).write("c.json", log("t", "n", &[other]));
    folder.refuses(&["b.json", "c.json"], None, "no score `match` among: judge");
}

#[test]
fn only_the_agents_own_limits_keep_their_scores() {
    let changes = [
        json!({"limit": {"type": "time"}}),
        json!({"limit": {"type": "operator"}}),
        json!({"error": {"message": "RateLimitError('429')"}}),
        json!({"invalidation": {"author": "a"}}),
        json!({"scores": {"match": {"value": "I", "reason": "grader_failed"}}}),
        json!({"error_retries": [{"message": "RateLimitError('429')"}]}),
        json!({"error_retries": [{"message": "ValueError('tool')"}]}),
    ];
    let samples: Vec<_> = (0..).zip(changes).map(|(id, changes)| sample(id, changes)).collect();
    let table = Folder::new().write("a.json", log("t", "m", &samples)).table(&["a.json"], None);
    assert_eq!(scores(&table), [Some(1.0), None, None, None, None, Some(1.0), Some(1.0)]);
    assert_eq!(
        table.rows().filter(|row| row.retried).map(|row| row.task).collect::<Vec<_>>(),
        ["6"]
    );
}

#[test]
fn a_limit_or_an_answer_that_came_from_an_outage_is_no_score() {
    let timed = |more| with(json!({"limit": {"type": "time"}, "total_time": 600}), more);
    let changes = [
        timed(json!({"working_time": 590})),
        timed(json!({"working_time": 20})),
        timed(json!({"events": [{"event": "model", "error": "Error code: 529"}]})),
        json!({"output": {"completion": "API Error: 402 Your credit balance is too low"}}),
        json!({"error_retries": [{"message": "InternalServerError('Error code: 503')"}]}),
        json!({"error_retries": [{"message": "InternalServerError('Error code: 502')"}]}),
    ];
    let samples: Vec<_> = (0..).zip(changes).map(|(id, changes)| sample(id, changes)).collect();
    let table = Folder::new().write("a.json", log("t", "m", &samples)).table(&["a.json"], None);
    assert_eq!(scores(&table), [Some(1.0), None, None, None, Some(1.0), Some(1.0)]);
    assert!(table.rows().filter(|row| row.retried).map(|row| row.task).eq(["5"]));
}

#[test]
fn tokens_include_the_cached_and_leave_out_the_judge() {
    let judged = json!({"input_tokens": 5000, "total_cost": 4});
    let usage = json!({
        "model_usage": {
            "m": {"input_tokens": 10, "input_tokens_cache_read": 80, "input_tokens_cache_write": 5,
                  "output_tokens": 5, "total_cost": 0.5},
            "judge": judged,
        },
        "events": [{"event": "sandbox", "output": "text"}, {"event": "span_begin", "type": "scorers"},
                   {"event": "model", "model": "judge", "output": {"usage": judged}}],
        "working_time": 2, "total_time": 60,
    });
    let replayed = with(usage.clone(), json!({"events": [{"event": "model", "cache": "read"}]}));
    let text = log("t", "m", &[sample(1, usage), sample(2, replayed)]);
    let table = Folder::new().write("a.json", text).table(&["a.json"], None);
    assert_eq!(spent(&table), [[Some(100.0), Some(0.5), Some(2.0)], [None; 3]]);
}

#[test]
fn an_archive_gives_each_epoch_its_last_record() {
    let mut bytes = archive(&[
        ("header.json", log("t", "m", &[])),
        ("samples/1_epoch_1.json", scored(1, &json!("I")).to_string()),
        ("samples/1_epoch_2.json", sample(1, json!({"epoch": 2})).to_string()),
        ("samples/1_epoch_X.json", scored(1, &json!("P")).to_string()),
    ]);
    for at in places(&bytes, b"X.json") {
        bytes[at] = b'1';
    }
    let table = Folder::new().write("a.eval", bytes).table(&["a.eval"], None);
    assert_eq!((ids(&table), scores(&table)), (vec!["1"], vec![Some(0.5), Some(1.0)]));
}

#[test]
fn an_archive_is_not_expanded_past_the_limit_or_its_declared_size() {
    for (size, words) in [(3_u32 << 29, "past the limit of 1 GiB"), (5, "not a whole `.eval` log")]
    {
        let mut bytes = archive(&[("header.json", log("t", "m", &[]))]);
        for (signature, offset) in [(b"PK\x01\x02", 24), (b"PK\x03\x04", 22)] {
            let at = places(&bytes, signature)[0] + offset;
            bytes[at..at + 4].copy_from_slice(&size.to_le_bytes());
        }
        Folder::new().write("a.eval", bytes).refuses(&["a.eval"], None, words);
    }
}

#[test]
fn an_unfinished_log_lacks_its_planned_runs_until_a_retry_replaces_it() {
    let attempt = |status: &str, hour: u32, samples: &[Value]| {
        let spec = json!({"task": "t", "model": "m", "task_id": "x", "dataset": {"sample_ids": [1, 2, 3]},
                          "created": format!("2026-01-01T0{hour}:00:00+00:00")});
        json!({"status": status, "eval": spec, "samples": samples}).to_string()
    };
    let crashed = sample(2, json!({"error": {"message": "ValueError('tool')"}}));
    let folder = Folder::new();
    folder.write("logs/a.json", attempt("error", 1, &[plain(1), crashed]));
    assert_eq!(scores(&folder.table(&["logs"], None)), [Some(1.0), None, None]);

    folder.write("logs/b.json", attempt("success", 2, &[plain(1), plain(2), plain(3)]));
    let table = folder.write("logs/logs.json", "{}").table(&["logs"], None);
    assert_eq!(table.rows().map(|row| row.retried).collect::<Vec<_>>(), [false, true, false]);
    assert_eq!(scores(&table), [Some(1.0); 3]);
}

#[test]
fn arms_are_named_after_the_model_then_the_file() {
    let folder = Folder::new();
    for (file, model) in [("a.json", "m"), ("b.json", "m"), ("c.json", "n"), ("d/a.json", "m")] {
        folder.write(file, log("t", model, &[plain(1)]));
    }
    assert_eq!(folder.table(&["a.json", "c.json"], None).arms(), ["m", "n"]);
    assert_eq!(folder.table(&["a.json", "b.json", "c.json"], None).arms(), ["a", "b", "n"]);
    assert_eq!(folder.table(&["b.json", "d"], None).arms(), ["b", "d"]);
    let paths = ["a.json", "d/a.json"].map(|name| folder.path(name).display().to_string());
    assert_eq!(folder.table(&["a.json", "d/a.json"], None).arms(), paths);
    folder.refuses(&["a.json", "d/../a.json"], None, "given already");

    let pooled = Reader::new().named("x", folder.path("a.json")).named("x", folder.path("b.json"));
    let table = pooled.read().unwrap().table(None).unwrap();
    assert_eq!(
        table.rows().map(|row| (row.arm, row.replicate)).collect::<Vec<_>>(),
        [("x", 1), ("x", 2)]
    );
}

#[test]
fn tasks_pair_by_what_they_ask_and_never_by_position() {
    let other = || sample(1, json!({"input": "Another question?", "target": "other"}));
    let folder = Folder::new();
    for model in ["m", "n"] {
        folder.write(&format!("two/{model}-a.json"), log("a", model, &[plain(1)]));
        folder.write(&format!("two/{model}-b.json"), log("b", model, &[other()]));
    }
    let table = folder.table(&["two"], None);
    assert_eq!(
        (ids(&table), table.arms()),
        (vec!["a/1", "b/1"], &["m", "n"].map(String::from)[..])
    );
    folder.refuses(&["two/m-a.json", "two/n-b.json"], None, "shares no task");

    folder.write("shuffled.json", log("a", "n", &[other()]));
    let shuffled = ["two/m-a.json", "shuffled.json"];
    folder.refuses(&shuffled, None, "`1` is a different task");
    let table = folder.reader(&shuffled).pair_by_id(true).read().unwrap().table(None).unwrap();
    assert_eq!((ids(&table), table.arms().len()), (vec!["1"], 2));

    let asked = json!({"input": [{"id": "x", "role": "user", "content": "Some notes.\nQ1?"}]});
    folder.write("notes.json", log("with_notes", "m", &[sample(1, asked)]));
    let table = folder.table(&["two/m-a.json", "notes.json"], None);
    assert_eq!((ids(&table), table.arms()), (vec!["1"], &["m-a", "notes"].map(String::from)[..]));
}
