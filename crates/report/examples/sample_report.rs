//! Writes the page for a made-up experiment to stdout: `sample_report [TASKS] [oracle]`.
//!
//! Each task has four arms and two replicates, so 1250 tasks give 10,000 runs.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write as _;

use ctxlab_report::{Report, Run, TextTable};
use ctxlab_stats::{Guard, Row, Rule, Table};

/// Name, chance of finding the file, and tokens a run.
const ARMS: [(&str, f64, f64); 4] =
    [("none", 0.35, 9e3), ("listing", 0.45, 11e3), ("map", 0.8, 13e3), ("template", 0.5, 10e3)];
const CLASSES: [&str; 3] = ["census", "convention", "needle"];

/// A number from 0 to 1 that depends on `seed` alone.
fn chance(seed: impl Hash) -> f64 {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    hasher.finish() as f64 / u64::MAX as f64
}

/// Made-up lines of code, different for each seed.
fn code(seed: impl Hash + Copy, lines: usize) -> String {
    let line = |n| format!("{n:>3}  fn handle_{:.0}(input: &str) {{", chance((seed, n)) * 1e6);
    (1..=lines).map(line).collect::<Vec<_>>().join("\n")
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let tasks: usize = args.next().map_or(Ok(36), |tasks| tasks.parse())?;
    let rule = match args.next() {
        Some(_) => Rule::oracle(["listing", "template"], 0.15),
        None => Rule::lift(["listing"], 0.1),
    };

    let mut scores = Table::builder();
    for number in 0..tasks {
        let id = format!("task-{number:04}");
        for ((arm, skill, tokens), replicate) in ARMS.into_iter().flat_map(|a| [(a, 1), (a, 2)]) {
            let difficulty = 0.7 * chance(&id) + 0.3 * chance((&id, arm, replicate));
            let row = Row::new(&id, arm, replicate, Some(f64::from(difficulty < skill)));
            scores.push(row.tokens(tokens).class(CLASSES[number % CLASSES.len()]))?;
        }
    }
    let scores = scores.build()?;
    let verdict = rule.judge(&scores)?;

    let mut report = Report::new("Is a map better than a listing?", &verdict, &scores);
    report.arm_order(&ARMS.map(|arm| arm.0)).setup("Answered by", "Nobody.");
    report.describe_arm("listing", "A list of the files.").describe_arm("map", "A ranked map.");
    report.notice("These scores are made up, to show the page.");
    report.finding(Guard::PacketEmpty.passed("Every packet holds files."));
    for class in CLASSES {
        report.slice("class", class, rule.judge(&scores.filter(|task| task.class == class))?);
    }
    let mut calls = TextTable::new("Tool calls a run", ["Arm", "read"]);
    for (arm, ..) in ARMS {
        calls.push([arm, "4.0"]);
    }
    report.table(calls);
    for row in scores.rows() {
        report.task(row.task, "Which file parses <script> tags?", "Gold files: src/parse.rs");
        let packet = code((row.task, row.arm), 60);
        let answer = if row.score == Some(1.0) { "src/parse.rs" } else { "src/lib.rs" };
        let mut run = Run::new(row.task, row.arm, row.replicate).packet(&packet).answer(answer);
        for step in 1..=4 {
            let text = code((row.task, row.arm, row.replicate, step), 40);
            run = run.step(&format!("Read src/part_{step}.rs"), &text);
        }
        report.run(run.grade("mechanical", row.score, "Checked against the gold file."));
    }
    Ok(std::io::stdout().write_all(report.html()?.as_bytes())?)
}
