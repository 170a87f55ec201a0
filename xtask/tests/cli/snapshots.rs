//! The terminal output of the main commands, pinned in `xtask/tests/snapshots/`.
//!
//! After a change that is meant, rewrite those files and read their diff:
//!
//! ```sh
//! UPDATE_SNAPSHOTS=1 cargo test --workspace --test cli snapshots
//! ```

use std::fmt::Write as _;
use std::fs;

use regex::Regex;

use crate::fixtures::workspace;
use crate::support::{Lab, Ran};

/// What differs from one run or machine to the next, and the text that stands for it.
const MASKS: [(&str, &str); 3] = [
    (r"\b\d+(\.\d+)? m?s\b", "[TIME]"),
    (r"git version \S+.*", "git version [VERSION]"),
    // The chain covers the time at which the plan was written.
    (r"Head: [0-9a-f]{64}", "Head: [HASH]"),
];

/// Commands that ran one after another in a folder, with all that they printed.
struct Transcript {
    lab: Lab,
    text: String,
}

impl Transcript {
    /// Commands start in `shop/`, a git repository with twelve fixes and an `AGENTS.md`.
    fn new() -> Self {
        let lab = Lab::new();
        lab.history("shop", 12);
        Self { lab, text: String::new() }
    }

    fn run(&mut self, line: &str) -> &mut Self {
        let mut command = self.lab.command(&[]);
        command.args(shlex::split(line).unwrap()).current_dir(self.lab.path("shop"));
        let Ran { code, stdout, stderr } = Ran::of(&mut command);
        let _ = writeln!(self.text, "$ ctxlab {line}\nexit status: {code}");
        for (name, printed) in [("stdout", stdout), ("stderr", without_progress(&stderr))] {
            if !printed.is_empty() {
                let _ = write!(self.text, "--- {name}\n{printed}");
            }
        }
        self.text.push('\n');
        self
    }

    #[track_caller]
    fn check(&self, name: &str) {
        let mut text = self.text.clone();
        let folder = self.lab.path("shop").parent().unwrap().to_owned();
        for folder in [folder.canonicalize().unwrap(), folder] {
            text = text.replace(folder.to_str().unwrap(), "[TEMP]");
        }
        for (pattern, mask) in MASKS {
            text = Regex::new(pattern).unwrap().replace_all(&text, mask).into_owned();
        }
        let file = workspace().join(format!("xtask/tests/snapshots/{name}.txt"));
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(&file, &text).unwrap();
        }
        let pinned = fs::read_to_string(&file).unwrap_or_default();
        let same = pinned.lines().zip(text.lines()).take_while(|(old, new)| old == new).count();
        assert!(
            pinned == text,
            "{}:{}: the output has changed\nwas: {}\nnow: {}\nhint: if that is meant, run \
             `UPDATE_SNAPSHOTS=1 cargo test --workspace --test cli snapshots`",
            file.display(),
            same + 1,
            pinned.lines().nth(same).unwrap_or_default(),
            text.lines().nth(same).unwrap_or_default(),
        );
    }
}

/// Keeps only the last line of each stage's progress, because the others depend on timing.
fn without_progress(stderr: &str) -> String {
    let progress = Regex::new(r"^(\d+)/(\d+) ").unwrap();
    let is_kept = |line: &&str| progress.captures(line).is_none_or(|found| found[1] == found[2]);
    stderr.split_inclusive('\n').filter(is_kept).collect()
}

#[test]
fn an_experiment_from_its_forecast_to_its_verification() {
    let mut transcript = Transcript::new();
    transcript
        .run("doctor")
        .run("experiment --dry-run")
        .run("experiment --out ../out")
        .run("verify ../out");
    transcript.lab.edit("out/scores.csv", "listing", "edited");
    transcript.run("verify ../out").check("experiment");
}

#[test]
fn an_undecided_study_and_its_extension() {
    let mut transcript = Transcript::new();
    let spec = "title = 'Does a map help a searcher that has no tools?'\n\
                corpus.repos = [{ path = '.', rev = 'HEAD' }]\n\
                tasks.limit = 3\n\
                rule.cost_limit = 10\n\
                arm = [{ name = 'dump', budget = 150, tools = [] }, { name = 'map', tools = [] }]\n";
    transcript.lab.write("shop/ctxlab.toml", spec);
    transcript.run("experiment").run("experiment --extend 20");
    transcript.lab.edit("shop/ctxlab.toml", "cost_limit = 10", "cost_limit = 20");
    transcript.run("experiment --extend 20").check("extension");
}

#[test]
fn notes_that_the_baseline_cannot_follow() {
    Transcript::new()
        .run("init agents-md")
        .run("experiment --require not-harmful")
        .run("init agents-md")
        .check("notes");
}

#[test]
fn ranking_and_packing() {
    Transcript::new()
        .run("rank . --query 'A coupon is lost when we validate it' --top 3")
        .run("pack . --as listing")
        .run("pack . --budget 150")
        .run("pack . --budget 150 --require-full")
        .check("rank-and-pack");
}

#[test]
fn mining_tasks() {
    Transcript::new()
        .run("tasks mine . --limit 2")
        .run("tasks mine . --out ../tasks.jsonl")
        .run("tasks check ../tasks.jsonl --repo .")
        .check("tasks");
}

#[test]
fn judging_a_table_of_scores() {
    let mut transcript = Transcript::new();
    transcript.lab.copy(&workspace().join("examples/scores"), "shop");
    transcript
        .run("compare scores.csv --baseline listing")
        .run("compare scores.csv --baseline listing --rule saving --require fund")
        .run("gate scores.csv --defaults listing")
        .run("power")
        .run("power --pilot scores.csv --budget 40 --run-cost 0.05")
        .check("scores");
}

/// Runs with money and time: a cheaper arm, a dearer one, and one that loses bugs.
#[test]
fn the_first_screen_of_each_advice() {
    let mut transcript = Transcript::new();
    for (name, tasks, replicates) in [("many", 80, 1), ("some", 24, 1), ("five", 5, 20)] {
        let mut csv = "task,arm,replicate,score,cost,seconds\n".to_owned();
        let arms = [("none", 7, 1.0), ("short", 7, 0.7), ("long", 7, 1.3), ("wrong", 3, 1.0)];
        for (rank, (arm, solved, price)) in (0..).zip(arms) {
            for (task, run) in
                (0..tasks).flat_map(|task| (0..replicates).map(move |run| (task, run)))
            {
                let luck: u32 = (task * 7 + run * 3 + rank * (task % 5 + run)) % 11;
                let score = u8::from((task + run + u32::from(luck == 0)) % 10 < solved);
                let cost = price * f64::from(1 + task % 3) * (0.25 + 0.02 * f64::from(luck));
                let _ = writeln!(csv, "t{task},{arm},{run},{score},{cost},{}", 200.0 * cost);
            }
        }
        transcript.lab.write(&format!("shop/{name}.csv"), &csv);
    }
    for line in [
        "many.csv",
        "many.csv --candidates long",
        "many.csv --candidates wrong",
        "some.csv --candidates short",
        "five.csv --candidates short",
        "five.csv --candidates short --scope these-tasks",
    ] {
        let start = transcript.text.len();
        transcript
            .run(&format!("compare {line} --baseline none --rule better-or-cheaper --draws 500"));
        let end = transcript.text[start..].find("\n\n").unwrap();
        transcript.text.truncate(start + end + 2);
    }
    transcript.check("first-screen");
}

#[test]
fn help_and_common_mistakes() {
    let mut transcript = Transcript::new();
    transcript.lab.write("shop/typo.toml", "replicats = 2\n");
    transcript.lab.write("shop/bad.csv", "task,arm,score\nt1,map,1\nt1,listing,high\n");
    transcript
        .run("--help")
        .run("experiment --max-cost lots")
        .run("experiment typo.toml")
        .run("doctor typo.toml")
        .run("experiment absent.toml")
        .run("experiment --repo ../absent")
        .run("experiment --model claude")
        .run("experiment --preset skill")
        .run("experiment --preset agents-md --cheap claude-code:haiku")
        .run("compare bad.csv --baseline listing")
        .run("compare bad.csv --baseline listing --json")
        .run("verify .")
        .check("mistakes");
}
