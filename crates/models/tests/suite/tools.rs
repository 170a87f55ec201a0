//! The built-in tools, and tools that break.

use std::sync::Arc;

use ctxlab_corpus::Corpus;
use ctxlab_models::builtin;
use ctxlab_runner::{
    FailureKind, ModelSpec, Tool, ToolDefinition, ToolError, ToolOutput, Workspace,
};
use serde_json::{Value, json};

use crate::{Log, assert_error, assert_failed, corpus, job, run};

/// The text of a call, or of its refusal.
fn call(workspace: &mut Workspace, tool: &str, arguments: &Value) -> String {
    match builtin(tool).unwrap().call(arguments, workspace) {
        Ok(output) => output.text,
        Err(ToolError::Usage(problem)) => format!("error: {problem}"),
        Err(broken) => panic!("{broken}"),
    }
}

#[test]
fn each_tool_shows_what_was_asked_for() {
    let found = "1 of 3 files match.\nsrc/net.py (1 of 1 lines)\n  3: def retry_upload(file):\n";
    for (tool, arguments, text) in [
        ("list", json!({}), "2 entries:\nsrc/ (2 files)\nREADME.md\n"),
        ("list", json!({ "path": "./src/" }), "2 entries:\nsrc/net.py\nsrc/ui.py\n"),
        ("list", json!({ "path": "*UI*" }), "1 entries:\nsrc/ui.py\n"),
        ("search", json!({ "pattern": "^def RETRY" }), found),
        ("search", json!({ "query": "upload(" }), found),
        ("search", json!({ "pattern": "draw", "path": "*.md" }), "0 of 1 files match.\n"),
        (
            "read",
            json!({ "path": "src\\ui.py", "start": "2" }),
            "src/ui.py, 2-2 of 2:\n2:     pass\n",
        ),
    ] {
        assert_eq!(call(&mut Workspace::new(corpus()), tool, &arguments), text);
    }
}

#[test]
fn nothing_outside_the_corpus_is_reachable() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("app");
    std::fs::create_dir(&root).unwrap();
    for name in ["outside.txt", "app/.env", "app/withheld.txt"] {
        std::fs::write(folder.path().join(name), "TOKEN=hunter2\n").unwrap();
    }
    std::fs::write(root.join("a.py"), "pass\n").unwrap();
    let corpus = Corpus::builder().source(ctxlab_corpus::Source::folder(&root)).open().unwrap();
    let workspace = &mut Workspace::new(corpus.without(["withheld.txt"]).unwrap());
    let absolute = folder.path().join("outside.txt").display().to_string();
    for path in ["../outside.txt", &absolute, ".env", "withheld.txt"] {
        for tool in ["list", "search", "read", "edit"] {
            let arguments = json!({ "path": path, "pattern": "TOKEN", "old": "TOKEN", "new": "" });
            assert!(call(workspace, tool, &arguments).starts_with("error: "), "{tool} {path}");
        }
    }
    for path in ["../new.py", ".git/config", ".env", "a.py/b.py", ""] {
        let created = call(workspace, "edit", &json!({ "path": path, "old": "", "new": "x" }));
        assert!(created.starts_with("error: "), "{path}");
    }
}

#[test]
fn long_output_is_cut_and_says_so() {
    let long = format!("{} needle\n", "é".repeat(5000)).repeat(30);
    let paths: Vec<String> = (0..400).map(|number| format!("module_{number:03}.py")).collect();
    let files: Vec<_> = paths.iter().map(|path| (path.as_str(), "needle\n")).collect();
    let corpus = Corpus::from_memory(&[("app", &files)]).with_file("long.txt", &long);
    for (tool, arguments, cut) in [
        ("list", json!({}), " of 401 entries shown]"),
        ("search", json!({ "pattern": "needle" }), "[cut: 40 of 401 files shown]"),
        ("search", json!({ "pattern": "needle", "path": "long.txt" }), "é needle\n"),
        ("read", json!({ "path": "long.txt" }), "[line cut]\n[cut: read on with start = 11]"),
    ] {
        let text = call(&mut Workspace::new(corpus.clone()), tool, &arguments);
        assert!(text.len() < ToolOutput::MAX_BYTES && text.ends_with(cut), "{text}");
    }
}

#[test]
fn an_edit_is_seen_by_its_own_run_only() {
    let corpus = Corpus::from_memory(&[("app", &[("a.py", "x = 1\r\ny = 1\r\n")])]);
    let workspace = &mut Workspace::new(corpus.clone());
    let edit = |old: &str| json!({ "path": "a.py", "old": old, "new": "x = 2\ny = 2" });
    assert!(call(workspace, "edit", &edit("= 1")).contains("occurs 2 times"));
    assert_eq!(call(workspace, "edit", &edit("x = 1\ny = 1")), "edited a.py");
    let text = |corpus: &Corpus| corpus.read(corpus.get("a.py").unwrap()).unwrap();
    assert_eq!(&*text(workspace.corpus()), "x = 2\r\ny = 2\r\n");
    assert_eq!(&*text(&corpus), "x = 1\r\ny = 1\r\n");
}

/// A tool that takes a query, and gives one fixed result.
pub(crate) struct Fixed {
    definition: ToolDefinition,
    probe: Result<(), ToolError>,
    result: Result<ToolOutput, ToolError>,
}

pub(crate) fn fixed(
    probe: Result<(), ToolError>,
    result: Result<ToolOutput, ToolError>,
) -> [Arc<dyn Tool>; 1] {
    [Arc::new(Fixed { definition: ToolDefinition::query("index", "Ask."), probe, result })]
}

impl Tool for Fixed {
    fn definition(&self) -> &ToolDefinition {
        &self.definition
    }

    fn call(&self, _: &Value, _: &mut Workspace) -> Result<ToolOutput, ToolError> {
        self.result.clone()
    }

    fn probe(&self, _: &Corpus) -> Result<(), ToolError> {
        self.probe.clone()
    }
}

#[test]
fn a_broken_tool_is_an_error_and_never_an_empty_result() {
    let (log, spec) = (Log::new(), ModelSpec::default());
    let off = ToolError::Broken("the index is empty".into());
    let dead = job("t").tools(fixed(Err(off.clone()), Ok(ToolOutput::new(""))));
    assert_error(log.drive(&spec, vec![dead]), "tool-broken: `index`");
    assert!(log.runs().is_empty());

    let dying = job("t").tools(fixed(Ok(()), Err(off)));
    assert_failed(&run(&spec, dying), FailureKind::ToolBroken, "the index is empty");
}

#[test]
fn two_tools_of_one_name_are_both_reachable() {
    let index = |text: &str| fixed(Ok(()), Ok(ToolOutput::new(text)));
    let run = run(&ModelSpec::default(), job("t").tools(index("one")).tools(index("two")));
    assert_eq!(run.tools[4..], ["index", "index_2"]);
    assert_eq!((&*run.transcript[3].content, &*run.transcript[4].content), ("one", "two"));
}

#[test]
fn another_tool_has_the_same_bound() {
    let text = format!("src/ui.py\n{}src/net.py", "filler\n".repeat(2000));
    let output = ToolOutput::new(text).offering(["src/ui.py", "src/net.py"]);
    let run = run(&ModelSpec::default(), job("t").tools(fixed(Ok(()), Ok(output))));
    assert_eq!(run.steps[0].offered, ["src/ui.py"]);
    assert!(run.transcript[3].content.ends_with("of 14020 bytes shown]"));
}
