//! `verify` and `merge`.

use std::fmt::Write as _;
use std::fs;

use crate::support::{Lab, Ran};

const WORDS: [&str; 7] = ["invoice", "refund", "coupon", "basket", "parcel", "tariff", "wallet"];
const SPEC: &str = "replicates = 2\n[corpus]\nrepos = [{ path = 'repo' }]\n[tasks]\nfile = 'tasks.jsonl'\n\
                    [[arm]]\nname = 'listing'\n[[arm]]\nname = 'map'\n";

fn study() -> Lab {
    let (lab, mut tasks) = (Lab::new(), String::new());
    for (n, word) in WORDS.iter().enumerate() {
        lab.write(&format!("repo/m{n}.py"), format!("def settle_{word}():\n    return {n}\n"));
        let question = format!("Where is a {word} settled?");
        let task = serde_json::json!({ "id": word, "question": question, "gold_files": [format!("m{n}.py")] });
        writeln!(tasks, "{task}").unwrap();
    }
    lab.write("tasks.jsonl", tasks).write("ctxlab.toml", SPEC);
    lab
}

fn experiment(lab: &Lab, out: &str, more: &[&str]) -> Ran {
    lab.run(&[&["experiment", "--out", out], more].concat()).ok()
}

/// The links that are not intact, as `state name`.
fn broken(lab: &Lab, args: &[&str]) -> Vec<String> {
    let ran = lab.run(&[&["verify", "--json"], args].concat());
    let audit = ran.json();
    let links = audit["links"].as_array().unwrap_or_else(|| panic!("{ran:?}")).iter();
    let broken = links.filter(|link| link["state"] != "intact");
    let broken: Vec<_> =
        broken.map(|link| format!("{} {}", link["state"], link["name"]).replace('"', "")).collect();
    assert_eq!(ran.code, i32::from(!broken.is_empty()), "{ran:?}");
    broken
}

#[test]
fn each_edited_or_missing_file_is_named_and_no_other() {
    let lab = study();
    experiment(&lab, "out", &[]);
    assert_eq!(broken(&lab, &["out"]), [""; 0]);
    let packets = fs::read_dir(lab.path("out/packets")).unwrap();
    let packets: Vec<_> =
        packets.map(|file| format!("packets/{}", file.unwrap().file_name().display())).collect();
    let files =
        ["plan.json", "runs.jsonl", "grades.jsonl", "scores.csv", "verdict.json", "report.html"];
    for name in packets.iter().map(String::as_str).chain(files) {
        let named = || {
            let mut links = broken(&lab, &["out", "--folder-only"]);
            links.retain(|link| !link.ends_with("recomputation"));
            links
        };
        let (path, text) = (format!("out/{name}"), lab.read(&format!("out/{name}")));
        lab.write(&path, format!(" {text}"));
        assert_eq!(named(), [format!("edited {name}")]);
        fs::remove_file(lab.path(&path)).unwrap();
        assert_eq!(named(), [format!("missing {name}")]);
        lab.write(&path, text);
    }
    lab.run(&["verify", "repo"]).fails(2, &["holds no experiment"]);
}

#[test]
fn a_forged_verdict_does_not_follow_from_the_runs() {
    let lab = study();
    experiment(&lab, "out", &[]);
    let forged = lab.read("out/verdict.json").replacen(
        "\"decision\": \"stop\"",
        "\"decision\": \"fund\"",
        1,
    );
    lab.write("out/verdict.json", forged);
    fs::remove_file(lab.path("out/receipts.json")).unwrap();
    assert_eq!(broken(&lab, &["out"]), ["missing receipts.json", "edited recomputation"]);
    let text = lab.run(&["verify", "out"]).stdout;
    assert!(
        text.contains("another result, in: decision") && text.contains("grades: invalid"),
        "{text}"
    );
}

#[test]
fn sealing_again_hides_no_edit() {
    let lab = study();
    experiment(&lab, "out", &[]);
    let head =
        lab.run(&["verify", "out", "--json"]).ok().json()["head"].as_str().unwrap().to_owned();
    experiment(&lab, "out", &[]);
    assert_eq!(broken(&lab, &["out", "--head", &head]), [""; 0]);

    // A run is dropped to get another try at it.
    lab.write("out/runs.jsonl", lab.read("out/runs.jsonl").split_once('\n').unwrap().1);
    experiment(&lab, "out", &[]);
    experiment(&lab, "out", &[]);
    assert_eq!(broken(&lab, &["out"]), ["edited runs.jsonl"]);

    // Without the receipts only the published head can tell.
    fs::remove_file(lab.path("out/receipts.json")).unwrap();
    experiment(&lab, "out", &[]);
    assert_eq!(broken(&lab, &["out", "--head", &head]), ["edited head"]);
}

#[test]
fn sources_that_moved_on_are_named() {
    let lab = study();
    let cites =
        lab.run(&["facts", "cite", "m0.py", "m1.py", "m2.py", "--repo", "repo"]).ok().stdout;
    lab.write(
        "ctxlab.toml",
        format!("{SPEC}[[arm]]\nname = 'hint'\ntext = 'Search first.'\n{cites}"),
    );
    experiment(&lab, "out", &[]);
    assert_eq!(broken(&lab, &["out"]), [""; 0]);

    lab.write("repo/m0.py", "pass\n").write("tasks.jsonl", "");
    fs::remove_file(lab.path("repo/m1.py")).unwrap();
    assert_eq!(
        broken(&lab, &["out"]),
        ["moved-on tasks.jsonl", "moved-on files", "moved-on m0.py", "missing m1.py"]
    );
    assert_eq!(broken(&lab, &["out", "--folder-only"]), [""; 0]);
}

#[test]
fn a_branch_moves_on_and_a_repository_can_be_found_elsewhere() {
    let lab = study();
    lab.commit("repo", "Start", &[]);
    lab.write("ctxlab.toml", SPEC.replace("'repo'", "'repo', rev = 'main'"));
    experiment(&lab, "out", &[]);
    lab.commit("repo", "Change nothing", &[]);
    assert_eq!(broken(&lab, &["out"]), ["moved-on repo"]);

    lab.write("there/tasks.jsonl", lab.read("tasks.jsonl"));
    fs::rename(lab.path("repo"), lab.path("there/repo")).unwrap();
    assert_eq!(broken(&lab, &["out"]), ["missing repositories"]);
    assert_eq!(broken(&lab, &["out", "--repo", "there"]), ["moved-on repo"]);
}

fn shards(lab: &Lab) {
    for index in 1..=3 {
        experiment(lab, &format!("s{index}"), &["--shard", &format!("{index}/3")]);
    }
}

#[test]
fn merged_shards_give_the_verdict_of_one_process() {
    let lab = study();
    let one = experiment(&lab, "one", &["--json"]).json();
    shards(&lab);
    // Merging needs no repository.
    fs::rename(lab.path("repo"), lab.path("away")).unwrap();
    lab.run(&["merge", "s3", "--out", "all", "--partial"]).ok();
    for _ in 0..2 {
        let merged = lab.run(&["merge", "s3", "s1", "s2", "--out", "all", "--json"]).ok().json();
        assert_eq!((&merged["runs"], &merged["plan_hash"]), (&28.into(), &one["plan_hash"]));
        for file in ["verdict.json", "scores.csv"] {
            assert_eq!(
                lab.read(&format!("all/{file}")),
                lab.read(&format!("one/{file}")),
                "{file}"
            );
        }
        assert_eq!(lab.read("all/runs.jsonl").lines().count(), 28);
    }
    fs::rename(lab.path("away"), lab.path("repo")).unwrap();
    assert_eq!(broken(&lab, &["all"]), [""; 0]);
}

#[test]
fn merge_refuses_what_one_process_would_not_have_written() {
    let lab = study();
    shards(&lab);
    let refused = |dirs: &[&str], words: &[&str]| {
        lab.run(&[&["merge", "--out", "all"], dirs].concat()).fails(2, words);
        assert!(!lab.path("all").exists());
    };
    refused(&["s2"], &["missing shards: 1/3, 3/3"]);
    refused(&["s1", "s2", "s1"], &["are the same shard"]);
    lab.run(&["merge", "s1", "s2", "s3", "--out", "s1"]).fails(2, &["a folder of its own"]);
    experiment(&lab, "half", &["--shard", "2/2"]);
    refused(&["s1", "half"], &["split the plan differently"]);

    let partial = lab
        .run(&["merge", "s1", "s2", "--out", "part", "--partial", "--json"])
        .fails(0, &["3/3"])
        .json();
    assert_eq!(
        (&partial["outcome"], &partial["complete"]),
        (&"inconclusive".into(), &false.into())
    );

    lab.run(&["experiment", "--out", "cut", "--shard", "3/3", "--max-tokens", "1"]);
    refused(&["s1", "s2", "cut"], &["unfinished: `cut` (shard 3/3)"]);
    lab.write("s2/grades.jsonl", lab.read("s2/grades.jsonl").split_once('\n').unwrap().1);
    refused(&["s1", "s2", "s3"], &["`s2` (shard 2/3): grades.jsonl: it changed"]);

    lab.write("ctxlab.toml", format!("{SPEC}[rule]\nbar = 0.01\n"));
    experiment(&lab, "lower", &["--shard", "3/3"]);
    refused(&["s1", "lower"], &["plan-changed", "rule.bar"]);
}

#[test]
fn shards_written_into_the_work_tree_do_not_see_each_other() {
    let lab = study();
    experiment(&lab, "repo/s1", &["--shard", "1/2"]);
    experiment(&lab, "repo/s2", &["--shard", "2/2"]);
    lab.run(&["merge", "repo/s1", "repo/s2", "--out", "repo/all"]).ok();
    assert_eq!(broken(&lab, &["repo/all"]), [""; 0]);
}
