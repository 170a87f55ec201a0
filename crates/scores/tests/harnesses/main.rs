//! Small files in each harness's format. `.ci/full harnesses` has the real harnesses write them.

#[path = "../../../runner/tests/suite/faults.rs"]
mod faults;
mod harbor;
mod inspect;
mod promptfoo;

use std::path::PathBuf;

use ctxlab_scores::Reader;
use ctxlab_stats::Table;
use serde_json::Value;

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    fn reader(&self, names: &[&str]) -> Reader {
        names.iter().fold(Reader::new(), |reader, name| reader.path(self.path(name)))
    }

    #[track_caller]
    fn table(&self, names: &[&str], score: Option<&str>) -> Table {
        self.reader(names).read().unwrap().table(score).unwrap()
    }

    #[track_caller]
    fn refuses(&self, names: &[&str], score: Option<&str>, words: &str) {
        let error = self.reader(names).read().and_then(|scores| scores.table(score)).unwrap_err();
        assert!(error.to_string().contains(words) && error.hint().is_some(), "{error}");
    }
}

/// `base` with the keys of `changes`.
fn with(mut base: Value, changes: Value) -> Value {
    let Value::Object(changes) = changes else { panic!("not an object") };
    base.as_object_mut().unwrap().extend(changes);
    base
}

fn scores(table: &Table) -> Vec<Option<f64>> {
    table.rows().map(|row| row.score).collect()
}

fn spent(table: &Table) -> Vec<[Option<f64>; 3]> {
    table.rows().map(|row| [row.tokens, row.cost, row.seconds]).collect()
}

fn ids(table: &Table) -> Vec<&str> {
    table.tasks().iter().map(|task| task.id.as_str()).collect()
}

#[test]
fn what_no_harness_wrote_is_refused() {
    let folder = Folder::new();
    folder.write("list.json", "[1]").write("cut.json", "{\"eval\": {").write("e/notes.txt", "");
    folder.write("a.csv", "task,arm,score\nt,a,1\n").write("text.eval", "no archive");
    folder.write("rows.json", r#"{"results": [{"task_id": "a"}]}"#);
    folder.write("means.json", r#"{"results": {"arc": {"acc": 0.5}}, "eval": "arc"}"#);
    for name in ["list.json", "rows.json", "means.json"] {
        folder.refuses(&[name], None, "not the results of a known harness");
    }
    folder.refuses(&["cut.json"], None, "cut.json:1: the JSON is cut short");
    folder.refuses(&["e"], None, "the folder has no results");
    folder.refuses(&["text.eval"], None, "not a whole `.eval` log");
    folder.refuses(&["a.csv", "list.json"], None, "is read alone");
    folder.refuses(&[], None, "no results to read");
}
