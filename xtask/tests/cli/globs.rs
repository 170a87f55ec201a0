//! Globs mean the same in every setting, and one that matches nothing says so.

use crate::fixtures::TWO_ARMS;
use crate::support::Lab;

#[test]
fn mining_names_a_glob_that_matches_nothing() {
    let lab = Lab::new();
    lab.history("repo", 3);
    let said = lab.run(&["tasks", "mine", "repo", "--exclude", "*.py,py"]).stderr;
    assert!(said.contains("exclude glob `py`") && !said.contains("glob `*.py`"), "{said}");
    let said =
        lab.run(&["tasks", "plant", "repo", "--test", "git status", "--include", "py"]).stderr;
    assert!(said.contains("include glob `py`") && said.contains("try `*.py`"), "{said}");
}

#[cfg(unix)]
#[test]
fn a_list_with_commas_keeps_its_files_out_of_an_agent_s_checkout() {
    let lab = Lab::new();
    let head = "model.name = 'command:ls'\ncorpus.exclude = ['a.txt,b.txt']";
    let arm = "[[arm]]\nname = 'less'\nkind = 'none'\nwithhold = ['c.txt,D.txt']";
    lab.shop(2, &format!("{head}\n{TWO_ARMS}\n{arm}"));
    for name in ["a", "b", "c", "d"] {
        lab.write(&format!("code/{name}.txt"), name);
    }
    let said = lab.experiment(&[]).ok().stderr;
    assert!(said.contains("withhold glob `D.txt`") && said.contains("letter case"), "{said}");
    for run in lab.read("out/runs.jsonl").lines() {
        assert!(!run.contains("a.txt") && !run.contains("b.txt") && run.contains("d.txt"), "{run}");
        assert_eq!(run.contains("c.txt"), !run.contains(r#""arm":"less""#), "{run}");
    }
}
