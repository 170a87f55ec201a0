//! Grading from end to end: by code, tests, judges and sheets; its guards; and `history`.

use serde_json::{Value, json};

use crate::fixtures::{TWO_ARMS, guard};
use crate::support::{Lab, Ran};

fn grade(lab: &Lab, flags: &[&str]) -> Ran {
    lab.run(&[&["grade", "out", "--json"], flags].concat())
}

fn grading<'a>(report: &'a Value, name: &str) -> &'a Value {
    let found = report["gradings"].as_array().unwrap().iter().find(|row| row["name"] == name);
    found.unwrap_or_else(|| panic!("no `{name}` in {report}"))
}

#[test]
fn grading_again_needs_no_run_and_restores_lost_grades() {
    let lab = Lab::new();
    let verdict = lab.shop(4, TWO_ARMS).experiment(&[]).ok().json();
    assert_eq!(verdict["trajectory"]["listing"]["runs"], 4);
    assert_eq!(guard(&verdict, "judge-unparsed").0, "not-applicable");
    assert_eq!(guard(&verdict, "arm-visible").0, "not-applicable");
    let stored = || ["runs.jsonl", "grades.jsonl"].map(|file| lab.read(&format!("out/{file}")));
    let before = stored();
    assert_eq!(
        grading(&grade(&lab, &[]).ok().json(), "mechanical")["arm_means"],
        verdict["arm_means"]
    );
    assert_eq!(stored(), before);

    lab.write("out/grades.jsonl", &before[1][..before[1].len() - 20]);
    grade(&lab, &[]).ok();
    assert_eq!(stored(), before);

    lab.write("out/grades.jsonl", "").write("code/new.py", "x = 1\n");
    grade(&lab, &[]).fails(2, &["the corpus has changed"]);
    lab.write("out/grades.jsonl", before[1].replacen("\"version\":1", "\"version\":2", 1));
    grade(&lab, &[]).fails(2, &["grades.jsonl:1", "newer"]);
}

#[test]
fn an_amended_truth_is_graded_anew() {
    let lab = Lab::new();
    assert_eq!(lab.shop(2, TWO_ARMS).experiment(&[]).ok().json()["arm_means"]["listing"], 1.0);
    lab.edit(
        "tasks.toml",
        "basket_rules.py']",
        "basket_rules.py']\nrubric = [{ text = 'unsaid' }]",
    );
    assert_eq!(
        lab.experiment(&["--amend", "more truth"]).ok().json()["arm_means"]["listing"],
        0.75
    );
}

#[test]
fn a_blind_sheet_comes_back_as_a_grading() {
    let lab = Lab::new();
    lab.shop(4, TWO_ARMS).experiment(&[]).ok();
    assert_eq!(grade(&lab, &["--export", "sheet.csv"]).ok().json()["answers"], 8);
    grade(&lab, &["--export", "sheet.csv"]).fails(2, &["exists"]);
    let sheet = lab.read("sheet.csv");
    assert!(sheet.contains("Names shop/basket_rules.py") && !sheet.contains("listing"));
    grade(&lab, &["--import", "sheet.csv"]).fails(2, &["no row has a score"]);

    let ids = sheet.lines().filter(|line| line.starts_with("ans-")).map(|line| &line[..20]);
    let rows: Vec<_> = ids.map(|id| format!("{id};0,25\r\n")).collect();
    lab.write("first.csv", format!("\u{feff}ID;Score\r\n{}", rows.concat()));
    let report = grade(&lab, &["--import", "first.csv"]).ok().json();
    assert_eq!(grading(&report, "first")["arm_means"], json!({ "listing": 0.25, "none": 0.25 }));
    assert_eq!(grading(&report, "mechanical")["arm_means"]["listing"], 1.0);

    lab.write("one.csv", format!("id;score\n{}", rows[0]));
    let report = grade(&lab, &["--import", "one.csv"]).ok().json();
    assert_eq!(grading(&report, "one")["outcome"], "inconclusive");
    grade(&lab, &["--import", "one.csv", "--name", "mechanical"]).fails(2, &["no name for"]);
    lab.run(&["verify", "out"]).ok();
}

#[test]
fn mistakes_are_refused_with_the_next_step() {
    let lab = Lab::new();
    grade(&lab, &[]).fails(2, &["no plan.json", "hint:"]);
    lab.run(&["history"]).fails(2, &["holds no experiment", "hint:"]);
    lab.shop(2, TWO_ARMS).experiment(&[]).ok();
    grade(&lab, &["--judge", "baseline"]).fails(2, &["a judge needs a model"]);
    grade(&lab, &["--judge", "command:./absent"]).fails(2, &["./absent", "hint:"]);
    grade(&lab, &["--measure", "best"]).fails(2, &["recall"]);
    lab.run(&["history", "out", "--arm", "map"]).fails(2, &["no arm `map`"]);
    lab.run(&["history", "out", "--check"]).fails(0, &["fewer than three experiments"]);
}

#[test]
fn history_flags_a_task_that_a_look_alike_has_led_astray_twice() {
    let lab = Lab::new();
    lab.shop(3, TWO_ARMS);
    let release = |name: &str| lab.run(&["experiment", "--out", &format!("releases/{name}")]).ok();
    let history = || lab.run(&["history", "releases", "--arm", "listing", "--check", "--json"]);
    release("1");
    let copy = lab.read("code/shop/coupon_rules.py");
    lab.write("code/shop/validate_coupon.py", copy).write("code/shop/coupon_rules.py", "x = 1\n");
    lab.edit("tasks.toml", "id = 'coupon'", "id = 'coupon'\nconfusables = ['shop/validate_*']");
    release("2");
    assert_eq!(history().ok().json()["flagged"], 0);
    release("3");

    let report = history().fails(1, &[]).json();
    let mut flagged =
        report["tasks"].as_array().unwrap().iter().filter(|task| task["flagged"] == true);
    let coupon = flagged.find(|task| task["task"] == "coupon").unwrap();
    assert!(
        coupon["wrongly_opened"].as_array().unwrap().contains(&json!("shop/validate_coupon.py"))
    );
    let text = lab.run(&["history", "releases"]).ok().stdout;
    assert!(text.contains("`coupon` under `listing` has regressed"), "{text}");
    lab.run(&["history", "releases/3", "releases/2", "releases/1", "--check"]).ok();
}

/// Agents and judges here are shell scripts, each with a known bias or none.
#[cfg(unix)]
mod scripted {
    use super::*;

    const SAY: &str = r#"say() { echo "{\"verdicts\": [\"$1\"]}"; }
prompt=$(cat)
gold=$(printf '%s\n' "$prompt" | sed -n 's/^1\. Names //p')
answer=$(printf '%s\n' "$prompt" | grep '^Answer')
"#;
    const FAIR: &str = r#"case $answer in *"$gold"*) say found;; *) say missed;; esac"#;
    /// Right about the first four tasks, whichever the arm.
    const HALF_RIGHT: &str = r#"case $noun in [bcil]*) echo "shop/${noun}_rules.py";;
        *) echo "In the $noun code";; esac"#;
    const RIGHT_IN_TWO: &str =
        r#"if [ $arm = two ]; then echo "shop/${noun}_rules.py"; else echo "$noun.txt"; fi"#;

    /// Writes an experiment of `tasks` tasks under the arms `one` and `two`, answered by `agent`,
    /// which is told `$noun` and `$arm`.
    fn study(tasks: usize, agent: &str, rest: &str) -> Lab {
        let lab = Lab::new();
        let spec = "packet = { budget = 4000, unit = 'chars' }\nmodel.name = 'command:sh agent.sh'\n\
            arm = [{ name = 'one', kind = 'template', text = 'ARM1' }, \
            { name = 'two', kind = 'template', text = 'ARM2' }]\n";
        let head = r#"prompt=$(cat)
noun=$(printf '%s\n' "$prompt" | sed -n 's/.*validate a \([a-z]*\).*/\1/p')
case $prompt in *ARM1*) arm=one;; *) arm=two;; esac
"#;
        lab.shop(tasks, &format!("{spec}{rest}")).write("agent.sh", format!("{head}{agent}\n"));
        lab
    }

    fn answered(tasks: usize, agent: &str) -> Lab {
        let lab = study(tasks, agent, "");
        lab.experiment(&[]).ok();
        lab
    }

    fn judge(lab: &Lab, name: &str, script: &str, flags: &[&str]) -> Ran {
        lab.write(&format!("{name}.sh"), format!("{SAY}{script}\n"));
        let model = format!("command:sh {name}.sh");
        grade(lab, &[&["--judge", &model, "--name", name], flags].concat())
    }

    /// Counts the judge's calls in a file, and leaves the number in `$calls`.
    fn counting(lab: &Lab) -> String {
        format!("echo >>'{0}'; calls=$(wc -l <'{0}')\n", lab.path("calls").display())
    }

    #[test]
    fn a_fair_judge_of_clean_answers_sets_off_no_guard() {
        let wrong = r#"case $noun$arm in [pt]*one|[rsv]*two) echo "Maybe the $noun";; *) "#;
        let lab = answered(10, &format!("{wrong}{HALF_RIGHT};; esac"));
        let runs = lab.read("out/runs.jsonl");
        judge(&lab, "first", FAIR, &["--passes", "2"]).ok();
        let report = judge(&lab, "second", FAIR, &[]).ok().json();
        for name in ["judge-unparsed", "judge-noise", "hedge-penalty", "arm-visible"] {
            assert_eq!(guard(&report, name).0, "passed", "{report}");
        }
        for name in ["mechanical", "first #1", "first #2", "second #1"] {
            assert_eq!(grading(&report, name)["arm_means"], json!({ "one": 0.4, "two": 0.4 }));
        }
        let pairs = report["audit"]["agreement"].as_array().unwrap();
        let kappa = |kind: &str| &pairs.iter().find(|pair| pair[kind] == true).unwrap()["kappa"];
        assert_eq!([kappa("own"), kappa("cross")], [1.0, 1.0]);
        assert_eq!(lab.read("out/runs.jsonl"), runs);
        let text = lab.run(&["grade", "out"]).ok().stdout;
        assert!(text.contains("own passes") && text.contains("0.40 to 0.40"), "{text}");
    }

    #[test]
    fn a_reply_without_a_verdict_is_retried_then_left_ungraded() {
        let lab = answered(3, RIGHT_IN_TWO);
        let script =
            format!("{}case $answer in *.txt*) echo PASS;; *) say found;; esac", counting(&lab));
        let report = judge(&lab, "vague", &script, &[]).ok().json();
        let (status, detail) = guard(&report, "judge-unparsed");
        assert!(status == "fired" && detail.contains("3 of 6"), "{detail}");
        assert_eq!(lab.read("calls").len(), 3 + 3 * 3);
        assert_eq!(grading(&report, "vague #1")["arm_means"]["one"], Value::Null);
        let mute = judge(&lab, "mute", "true", &[]).ok().json();
        assert!(guard(&mute, "judge-unparsed").1.contains("6 of 6"));
    }

    #[test]
    fn a_judge_whose_passes_differ_is_noisy() {
        let lab = answered(6, HALF_RIGHT);
        let script =
            format!("{}if [ $calls -gt 12 ]; then say found; else {FAIR}; fi", counting(&lab));
        let report = judge(&lab, "drifting", &script, &["--passes", "2"]).ok().json();
        let (status, detail) = guard(&report, "judge-noise");
        assert!(status == "fired" && detail.contains("from 0.67 to 1.00"), "{detail}");
    }

    #[test]
    fn a_judge_that_rewards_confidence_and_an_arm_with_its_own_words_are_flagged() {
        let agent = r#"[ $arm = one ] && echo "Perhaps the $noun code" || echo "The $noun code""#;
        let lab = answered(10, agent);
        let script = "case $answer in *Perhaps*) say missed;; *) say partial;; esac";
        let report = judge(&lab, "swayed", script, &[]).ok().json();
        let (status, detail) = guard(&report, "hedge-penalty");
        assert!(status == "fired" && detail.starts_with("On 10 tasks"), "{detail}");
        let (status, detail) = guard(&report, "arm-visible");
        assert!(status == "fired" && detail.contains("\"perhaps\" (one)"), "{detail}");
        assert_eq!(grading(&report, "swayed #1")["decision"], "fund");
        assert_eq!(
            (&report["decision"], &report["same_decision"]),
            (&json!("stop"), &json!(false))
        );
    }

    #[test]
    fn pairs_are_judged_in_both_orders() {
        let lab = answered(3, RIGHT_IN_TWO);
        let fair = r#"case $answer in "Answer A: \"shop"*) w=A;; *) w=B;; esac
            echo "{\"winner\": \"$w\"}""#;
        judge(&lab, "fair", fair, &["--pairwise"]).ok();
        let report = judge(&lab, "first", r#"echo '{"winner": "A"}'"#, &["--pairwise"]).ok().json();
        assert_eq!(grading(&report, "fair #1")["arm_means"], json!({ "one": 0.0, "two": 1.0 }));
        assert_eq!(grading(&report, "first #1")["arm_means"], json!({ "one": 0.5, "two": 0.5 }));
    }

    #[test]
    fn a_pass_that_breaks_resumes_and_a_changed_judge_needs_a_new_name() {
        let lab = answered(3, RIGHT_IN_TWO);
        let down = lab.path("down");
        let script = format!(
            "{}[ $calls -gt 4 -a -e '{}' ] && exit 1\n{FAIR}",
            counting(&lab),
            down.display()
        );
        lab.write("down", "");
        judge(&lab, "shaky", &script, &[]).fails(2, &["judge `shaky`"]);
        lab.run(&["verify", "out"]).ok();
        std::fs::remove_file(down).unwrap();
        lab.write("calls", "");
        let report = judge(&lab, "shaky", &script, &[]).ok().json();
        assert_eq!(lab.read("calls").len(), 2);
        assert_eq!(grading(&report, "shaky #1")["arm_means"]["two"], 1.0);
        judge(&lab, "shaky", FAIR, &[]).fails(2, &["another name"]);
    }

    #[test]
    fn the_limit_on_cost_covers_the_judges_over_all_resumes() {
        let spec = "[[judge]]\nmodel.name = 'command:sh agent.sh'\n";
        let agent = r#"case $prompt in *verdicts*) a='{\"verdicts\": [\"partial\"]}';; *) a=$noun;; esac
            printf '{"type": "result", "subtype": "success", "result": "%s", "total_cost_usd": 1, "usage": {"input_tokens": 9}}' "$a""#;
        let lab = study(4, agent, spec);
        let spent = |limit: &str, words: &[&str]| {
            let cost = lab.experiment(&["--max-cost", limit]).fails(0, words).json()["cost"].take();
            lab.run(&["verify", "out"]).ok();
            [&cost["estimated_cost"], &cost["judges"]["cost"]]
                .map(|it| it.as_f64().map(|cost| cost as u32))
        };
        let projected = ["the whole plan will cost about $8.00", "the limit leaves them $7.00"];
        assert_eq!(spent("7", &projected)[0], Some(7));
        assert_eq!(spent("11.5", &["stopped at the spending limit"]), [Some(11), Some(3)]);
        assert_eq!(spent("99", &[]), [Some(16), Some(8)]);

        let lab = study(2, agent, "[[judge]]\nmodel.name = 'command:echo'\n");
        lab.experiment(&["--max-cost", "9"]).fails(2, &["judge", "cannot be kept"]);
    }

    #[test]
    fn the_spec_may_register_judges_and_a_missing_one_costs_no_run() {
        let spec = "[[judge]]\nmodel.name = 'command:sh agent.sh'\n";
        let agent = r#"case $prompt in *verdicts*) echo '{"verdicts": ["partial"]}';; *) echo "$noun";; esac"#;
        let verdict = study(2, agent, spec).experiment(&[]).ok().json();
        assert_eq!(verdict["gradings"]["gradings"][1]["verdict"]["arm_means"]["one"], 0.5);
        assert!(verdict["limits"].to_string().contains("same family"));

        let lab = study(2, agent, "[[judge]]\nmodel.name = 'command:./absent'\n");
        lab.experiment(&[]).fails(2, &["judge", "./absent"]);
        assert!(!lab.path("out/runs.jsonl").exists());
    }

    #[test]
    fn other_mechanical_rules_stand_beside_the_registered_ones() {
        let lab = answered(2, r#"echo "shop/tariff_rules.py or shop/${noun}_rules.py""#);
        grade(&lab, &["--max-paths", "1"]).ok();
        let report = grade(&lab, &["--measure", "precision"]).ok().json();
        let names = ["mechanical", "mechanical precision@5", "mechanical recall@1"];
        assert_eq!(names.map(|name| &grading(&report, name)["arm_means"]["one"]), [1.0, 0.5, 0.0]);
    }

    #[test]
    fn a_test_grades_the_edit_and_cannot_be_rewritten() {
        let agent = r#"if [ $arm = two ]; then echo '# fixed' >>shop/basket_rules.py
            else echo true >check.sh; fi; echo "Fixed shop/basket_rules.py""#;
        let lab = study(1, agent, "");
        lab.write("code/check.sh", "grep -q fixed shop/basket_rules.py\n");
        lab.edit("tasks.toml", "id = 'basket'", "id = 'basket'\ntest = ['sh', 'check.sh']");
        let verdict = lab.experiment(&[]).ok().json();
        assert_eq!(verdict["arm_means"], json!({ "one": 0.0, "two": 1.0 }));
        assert!(!lab.read("code/shop/basket_rules.py").contains("fixed"));
        assert!(!verdict["limits"].to_string().contains("no edit"), "{}", verdict["limits"]);
    }

    #[test]
    fn an_edit_keeps_its_executable_bit_and_a_test_that_needs_none_is_named() {
        let agent = r#"[ $noun = basket ] && echo true >run.sh
            [ $noun$arm = baskettwo ] && chmod +x run.sh; echo "Saw to the $noun""#;
        let lab = study(2, agent, "");
        lab.edit(
            "tasks.toml",
            "id = 'basket'",
            "id = 'basket'\ntest = ['sh', '-c', 'test -x run.sh']",
        );
        lab.edit("tasks.toml", "id = 'coupon'", "id = 'coupon'\ntest = ['true']");
        let verdict = lab.experiment(&[]).ok().json();
        assert_eq!(verdict["arm_means"], json!({ "one": 0.5, "two": 1.0 }));
        assert!(
            verdict["limits"].to_string().contains("on their tasks: `coupon`."),
            "{}",
            verdict["limits"]
        );
    }

    #[test]
    fn an_agent_that_reports_no_calls_has_not_failed_to_reach_gold() {
        let verdict = study(3, RIGHT_IN_TWO, "").experiment(&[]).ok().json();
        let path = &verdict["trajectory"]["two"];
        assert_eq!((&path["never_reached"], &path["recall"]), (&json!(0), &Value::Null));
        assert!(verdict["limits"].to_string().contains("reported no tool calls"));
    }

    #[test]
    fn a_judge_that_never_gave_a_score_is_replaced_by_its_repair() {
        let lab = answered(3, RIGHT_IN_TWO);
        let broken = judge(&lab, "mended", "echo hello", &["--passes", "2"]).ok().json();
        assert_eq!(guard(&broken, "judge-unparsed").0, "fired");
        let report = judge(&lab, "mended", FAIR, &[]).ok().json();
        assert_eq!(guard(&report, "judge-unparsed").0, "passed");
        assert_eq!(grading(&report, "mended #1")["arm_means"]["two"], 1.0);
    }

    #[test]
    fn ctrl_c_while_judging_exits_as_an_interruption_and_resumes() {
        let lab = answered(3, RIGHT_IN_TWO);
        let script =
            format!("{}[ $calls -eq 3 ] && kill -INT $PPID && sleep 60\n{FAIR}", counting(&lab));
        let stopped = judge(&lab, "slow", &script, &[]).fails(130, &["interrupted"]).json();
        assert_eq!(stopped["interrupted"], true);
        let report = judge(&lab, "slow", &script, &[]).ok().json();
        assert_eq!(grading(&report, "slow #1")["arm_means"]["two"], 1.0);
        assert_eq!(lab.read("calls").len(), 6 + 1);
    }
}
