//! `gate`, `compare` and `power` on score tables.

use std::fmt::Write as _;

use serde_json::{Value, json};

use crate::support::Lab;

/// `map` wins 12 of 20 tasks and loses none; a control, which it loses, must not count.
fn clean() -> String {
    let mut csv = "task_id,arm,replicate,score,tokens,pooled\n".to_owned();
    for task in 0..20 {
        let map = if task < 12 { 0.75 } else { 0.25 };
        for replicate in 1..=2 {
            writeln!(csv, "t{task},listing,{replicate},0.25,1000,yes").unwrap();
            writeln!(csv, "t{task},map,{replicate},{map},1200,yes").unwrap();
        }
    }
    csv + "c,listing,1,1,10,no (control)\nc,map,1,0,10,no (control)\n"
}

fn run(csv: &str, command: &str) -> crate::support::Ran {
    let lab = Lab::new();
    lab.write("s.csv", csv).run(&command.split(' ').collect::<Vec<_>>())
}

const COMPARE: &str = "compare s.csv --baseline listing --draws 200";

fn compare(csv: &str) -> Value {
    run(csv, &format!("{COMPARE} --json")).ok().json()
}

#[track_caller]
fn near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 1e-6, "{value} is not {expected}");
}

#[test]
fn compare_pairs_by_task_and_leaves_controls_out() {
    let verdict = compare(&clean());
    let c = &verdict["comparisons"][0];
    assert_eq!([&c["arm"], &c["wins"], &c["losses"]], [&json!("map"), &json!(12), &json!(0)]);
    near(&c["diff"], 0.3);
    near(&c["p"], 0.000_488);
    assert!(c["low"].as_f64() > Some(0.1) && c["high"].as_f64() < Some(0.5));
    let text = run(&clean(), &format!("{COMPARE} --require fund")).ok().stdout;
    assert!(text.starts_with("ADOPT: Against `listing`, `map` scores higher"), "{text}");
    run(&clean(), &format!("{COMPARE} --require fund --cost-limit 1.1")).fails(1, &[]);
}

#[test]
fn not_harmful_fails_only_on_harm_or_an_invalid_table() {
    let check = format!("{COMPARE} --require not-harmful");
    run(&clean(), &format!("{check} --cost-limit 1.1")).ok();
    run(&clean(), &format!("{check} --bar 0.35")).ok();
    run(&clean(), &check.replace("listing", "map")).fails(1, &[]);
    run(&clean().replace("0.75", "NA"), &check).fails(1, &[]);

    let mut mixed = "task,arm,score\n".to_owned();
    for task in 0..24 {
        for (arm, solved) in [("listing", 12), ("bad", 0), ("some", 16)] {
            writeln!(mixed, "t{task},{arm},{}", u8::from(task < solved)).unwrap();
        }
    }
    let text = run(&mixed, &check).fails(1, &[]).stdout;
    assert!(text.starts_with("UNDECIDED: "), "{text}");
    assert!(text.lines().nth(1).unwrap().starts_with("`bad` is harmful"), "{text}");
}

/// Both arms solve every other task of 100. `map` costs half, at the same tokens and twice the time.
fn priced() -> String {
    let mut csv = "task,arm,score,tokens,cost,seconds,retried\n".to_owned();
    for task in 0..100 {
        let (score, cost) = (task % 2, f64::from(1 + task % 3) / 10.0);
        writeln!(csv, "t{task},listing,{score},900,{cost},10,no").unwrap();
        writeln!(csv, "t{task},map,{score},900,{},20,", cost / 2.0).unwrap();
    }
    csv
}

#[test]
fn a_saving_is_judged_in_the_measure_that_is_asked_for() {
    let saving = |csv: &str, flags: &str| {
        run(csv, &format!("{COMPARE} --json --rule saving{flags}")).ok().json()
    };
    let verdict = saving(&priced(), "");
    assert_eq!([&verdict["advice"], &verdict["rule"]["measure"]], ["adopt", "cost"]);
    for (ratio, expected) in
        [("cost", 0.5), ("tokens", 1.0), ("seconds", 2.0), ("cost_per_solved", 0.5)]
    {
        near(&verdict["comparisons"][0]["ratios"][ratio]["estimate"], expected);
    }
    for (flags, advice) in [
        (" --measure seconds", "not-worth-it"),
        (" --saving 0.6", "not-worth-it"),
        (" --margin 0.01", "undecided"),
    ] {
        assert_eq!(saving(&priced(), flags)["advice"], advice, "{flags}");
    }
    assert_eq!(saving(&priced().replacen("0.05,", ",", 1), "")["advice"], "invalid");
    assert_eq!(saving(&priced().replacen(",20,", ",20,yes", 12), "")["advice"], "undecided");
    let text = run(&priced(), &format!("{COMPARE} --rule better-or-cheaper")).ok().stdout;
    assert!(
        text.contains("costs 50% less a task")
            && text.contains("2.0× as long")
            && !text.contains("95%"),
        "{text}"
    );
    run(&priced(), &format!("{COMPARE} --margin 0.1")).fails(2, &["`margin`", "saving"]);
    run(&priced().replacen("0.05,", "-1,", 1), COMPARE).fails(2, &["s.csv:3", "cost"]);
}

#[test]
fn power_splits_a_budget_at_the_costs_and_the_level_of_a_pilot_folder() {
    let lab = Lab::new();
    lab.write("pilot/scores.csv", priced());
    let compare = "compare pilot/scores.csv --baseline listing --rule better-or-cheaper --json";
    lab.write("pilot/verdict.json", lab.run(&compare.split(' ').collect::<Vec<_>>()).ok().stdout);
    let answer = lab.run(&["power", "--pilot", "pilot", "--budget", "60", "--json"]).ok().json();
    assert_eq!([&answer["budget"]["tasks"], &answer["budget"]["replicates"]], [201, 1]);
    near(&answer["assumptions"]["confidence"], 0.96);
    run(&clean(), "power --pilot s.csv --budget 10").fails(2, &["--run-cost"]);
    let text = run(&clean(), "power --pilot s.csv --budget 10 --run-cost 0.1").ok().stdout;
    assert!(text.starts_with("Spend $10.00 on 50 tasks with 1 replicate"), "{text}");
}

#[test]
fn gate_gives_its_keys_scores_a_guess_and_writes_a_page() {
    let lab = Lab::new();
    lab.write("s.csv", clean()).write("g.csv", "Task;Arm\nt0;map\nt1;listing\nt19;map\n");
    let command = "gate s.csv --defaults listing --guess g.csv --draws 200 --html p.html --json";
    let command: Vec<&str> = command.split(' ').collect();
    let verdict = lab.run(&command).ok().json();
    near(&verdict["oracle"], 0.55);
    near(&verdict["lead"]["listing"], 0.3);
    near(&verdict["held_out"]["listing"], 0.3);
    near(&verdict["null_p"]["listing"], 1.0 / 201.0);
    let guess = &verdict["gate"]["guess"];
    assert_eq!([&guess["hits"], &guess["hits_with_ties"]], [1, 2]);
    assert_eq!(verdict["decision"], "fund");
    assert!(lab.read("p.html").contains("listing"));
    lab.write("g.csv", "task,arm\n").run(&command).fails(2, &["no guesses"]);
    lab.write("g.csv", "task,arm\nt0,map\nt1,mpa\n").run(&command).fails(2, &["g.csv:3", "`mpa`"]);
}

#[test]
fn a_table_as_people_save_it_gives_the_clean_result() {
    let clean = clean();
    let (header, body) = clean.split_once('\n').unwrap();
    let reversed = body.lines().rev().collect::<Vec<_>>().join("\n");
    let continental = body.replace(',', ";").replace('.', ",").replace('\n', "\r\n\r\n");
    let expected = compare(&clean);
    for saved in [
        format!("{header}\n{reversed}"),
        format!("\u{FEFF}Results\r\nTask;Arm;Replicate;Score;Tokens;Pooled\r\n{continental}"),
        clean
            .replace(",1,0.", ",seed-a,0.")
            .replace(",2,0.", ",2.0,0.")
            .replace("no (control)", "FALSE"),
    ] {
        assert_eq!(compare(&saved), expected, "{saved}");
    }
}

#[test]
fn a_missing_score_is_counted_and_never_zero() {
    let verdict = compare("task,arm,score\na,listing,0\na,map,1\nb,listing,1\nb,map,NA\nc,map,\n");
    near(&verdict["arm_means"]["map"], 1.0);
    assert_eq!(verdict["failures"]["failed"], 2);
    assert_eq!(verdict["left_out"]["tasks"], json!(["b", "c"]));
    assert_eq!(verdict["outcome"], "inconclusive");
}

#[test]
fn a_bad_row_is_refused_with_its_line() {
    for (row, words) in [
        ("a,map,0", "repeats line 3"),
        ("b,map,7", "--scale"),
        ("b,map,good", "not a number"),
        ("b,Map,1", "letter case"),
        (",map,1", "no task"),
    ] {
        let csv = format!("task,arm,score\na,listing,0\na,map,1\n{row}\n");
        run(&csv, COMPARE).fails(2, &["s.csv:4: ", words, "hint: "]);
    }
    run("task,arm,scores\na,b,1\n", COMPARE).fails(2, &["s.csv:1: ", "perhaps `scores`"]);
    run("task,arm,score\n", COMPARE).fails(2, &["no rows"]);
    run("task,arm,score\na,map,1\n", COMPARE).fails(2, &["no arm `listing`", "map"]);
}

#[test]
fn too_little_data_gives_a_sentence() {
    for rows in
        ["a,listing,1\n", "a,listing,0\na,map,1\n", "a,listing,1\na,map,1\nb,listing,1\nb,map,1\n"]
    {
        for command in [COMPARE, "gate s.csv --defaults listing --draws 200"] {
            let text = run(&format!("task,arm,score\n{rows}"), command).ok().stdout;
            assert!(
                (text.starts_with("UNDECIDED") || text.starts_with("INVALID"))
                    && !text.contains("NaN"),
                "{text}"
            );
        }
    }
}

#[test]
fn other_gradings_show_whether_the_advice_holds() {
    let mut csv = "task,arm,score,judge\n".to_owned();
    for task in 0..20 {
        writeln!(csv, "t{task},listing,fail,0\nt{task},map,TRUE,0").unwrap();
    }
    let command = format!("{COMPARE} --other-scores judge");
    assert!(
        run(&csv, &command)
            .ok()
            .stdout
            .contains("depends on the grading: adopt under `score`, invalid")
    );
    let all = &run(&csv, &format!("{command} --json")).ok().json()["agreement"];
    near(&all["pairs"][0]["mean_absolute_difference"], 0.5);
}

#[test]
fn power_answers_both_ways_from_assumptions_or_a_pilot() {
    let answer = run("", "power --bar 0.1 --sd 0.2 --tasks 34 --json").ok().json();
    assert_eq!(answer["tasks_needed"], 34);
    assert!((0.098..0.1).contains(&answer["smallest_effect"].as_f64().unwrap()));
    let answer = run(&clean(), "power --pilot s.csv --json").ok().json();
    assert!((0.25..0.28).contains(&answer["assumptions"]["sd"].as_f64().unwrap()), "{answer}");
    run("task,arm,score\na,x,1\n", "power --pilot s.csv").fails(2, &["larger pilot"]);
    run("", "power --bar 0").fails(2, &["`bar`"]);
}

#[test]
fn the_default_bar_follows_the_scale() {
    let csv = "task,arm,score\na,listing,20\na,map,21\nb,listing,99\nb,map,100\n";
    near(&compare(csv)["rule"]["bar"], 8.0);
}

#[test]
fn compare_gate_and_power_read_another_harnesses_logs() {
    let lab = Lab::new();
    for (file, model, solved) in [("logs/a.json", "small", 5), ("logs/b.json", "large", 18)] {
        let sample = |id: u32| {
            let error = (id == 19).then(|| json!({"message": "RateLimitError()"}));
            json!({"id": id, "epoch": 1, "scores": {"match": {"value": id < solved}}, "error": error})
        };
        let samples: Vec<Value> = (0..20).map(sample).collect();
        let spec = json!({"task": "quiz", "model": model});
        lab.write(file, json!({"status": "success", "eval": spec, "samples": samples}).to_string());
    }
    let run = |command: &str| lab.run(&command.split(' ').collect::<Vec<_>>());
    let verdict = run("compare logs/a.json new=logs/b.json --baseline small --json --html p.html");
    let verdict = verdict.ok().json();
    assert_eq!(verdict["comparisons"][0]["arm"], "new");
    near(&verdict["comparisons"][0]["diff"], 13.0 / 19.0);
    assert_eq!(
        verdict["source_notes"][0],
        "`new` has 1 run with no valid score: RateLimitError (1)."
    );
    assert!(lab.read("p.html").contains("RateLimitError (1)"));
    run("compare logs --baseline tiny").fails(2, &["the arms are: large, small"]);
    near(&run("gate logs --defaults small --draws 200 --json").ok().json()["oracle"], 18.0 / 19.0);
    assert_eq!(run("power --pilot logs --json").ok().json()["source"], "pilot");
    assert!(compare(&clean()).get("source_notes").is_none());
}

#[test]
fn a_table_is_read_under_its_own_names_and_judged_for_its_own_tasks() {
    let mut csv = "run_id,scenario,job,success,wall\n".to_owned();
    for run in 0..120 {
        let (arm, seconds) = [("plain", 100), ("notes", 60)][run % 2];
        writeln!(csv, "r{run}x,{arm},j{},True,{}", run % 3, seconds + run % 7).unwrap();
    }
    let names = ["Arm=scenario", "task=job", "score=success", "replicate=run_id", "seconds=wall"];
    let names = format!("--column {}", names.join(" --column "));
    let command = format!("compare s.csv --baseline plain --rule saving --measure seconds {names}");
    let text = run(&csv, &command).ok().stdout;
    assert!(text.starts_with("UNDECIDED") && text.contains("On these 3 tasks alone"), "{text}");
    let text = run(&csv, &format!("{command} --scope these-tasks")).ok().stdout;
    assert!(text.starts_with("ADOPT") && text.contains("these 3 tasks only"), "{text}");
    let text = run(&csv, &format!("{command} --scope these-tasks --where job=j0")).ok().stdout;
    assert!(text.contains("holds for this task only"), "{text}");
    let two =
        run(&csv, &format!("{command} --where job=j0 --where job=J2 --where success=true --json"));
    assert_eq!(two.ok().json()["tasks"], 2);
    run(&csv, &format!("{command} --where job=j9")).fails(2, &["no row has"]);
    run(&csv, &format!("power --pilot s.csv {names}")).ok();
    run(&csv, &format!("{command} --column cost=usd")).fails(2, &["no column `usd`", "run_id"]);
    run(&csv, &format!("{command} --column price=wall")).fails(2, &["the roles are"]);
}
