//! An experiment's verdict, its guards, its forecast and early stopping.

use serde_json::{Value, json};

use crate::fixtures::{TWO_ARMS, guard};
use crate::support::Lab;

#[test]
fn a_dry_run_gives_power_warns_and_writes_nothing() {
    let lab = Lab::new();
    lab.shop(6, &format!("rule.kind = 'oracle'\n{TWO_ARMS}"));
    let warnings = ["underpowered", "cannot fund with one replicate"];
    let forecast = lab.experiment(&["--dry-run"]).fails(0, &warnings).json();
    assert_eq!([&forecast["runs"], &forecast["power"]["tasks_needed"]], [12, 128]);
    assert_eq!(forecast["power"]["source"], "assumed");
    assert!(!lab.path("out").exists());

    assert_eq!(lab.experiment(&[]).ok().json()["plan_hash"], forecast["plan_hash"]);
    assert_eq!(lab.experiment(&["--dry-run"]).ok().json()["power"]["source"], "pilot");
    lab.shop(10, &format!("rule.bar = 0.6\n{TWO_ARMS}"));
    assert_eq!(lab.run(&["experiment", "--dry-run", "--json"]).ok().json()["warnings"], json!([]));
}

#[test]
fn questions_that_give_their_answer_away_leave_the_headline_and_the_pooled_scores() {
    let lab = Lab::new();
    lab.shop(4, TWO_ARMS).edit("tasks.toml", "a basket?", "a basket in shop/basket_rules.py?");
    let verdict = lab.experiment(&[]).ok().json();
    let slices = verdict["slices"].as_array().unwrap().iter();
    let sizes: Value = slices.map(|s| json!([s["part"], s["verdict"]["tasks"]])).collect();
    assert_eq!(sizes, json!([["with", 4], ["without", 3]]));
    let again = lab.run(&["compare", "out/scores.csv", "--baseline", "none", "--json"]).ok().json();
    assert_eq!((&again["tasks"], &again["comparisons"]), (&json!(3), &verdict["comparisons"]));

    let lab = Lab::new();
    lab.shop(2, TWO_ARMS).edit("tasks.toml", "a basket?", "a basket in shop/basket_rules.py?");
    let verdict = lab.experiment(&[]).ok().json();
    assert!(verdict["reason"].as_str().unwrap().contains("leaves only one task"), "{verdict}");
}

#[cfg(unix)]
mod scripted {
    use std::fmt::Write as _;

    use super::*;

    /// Arms `old` and `new` on tasks numbered from 1. The agent is right when the shell condition
    /// `right` holds, given `$n` and `$arm`.
    fn study(tasks: usize, right: &str, rest: &str) -> Lab {
        let spec = "packet = { budget = 4000, unit = 'chars' }\nrule.draws = 1000\n\
            model = { name = 'command:sh agent.sh', retries = 0, reruns = 0 }\n\
            arm = [{ name = 'old', text = 'ARM1' }, { name = 'new', text = 'ARM2' }]\n";
        let agent = format!(
            "prompt=$(cat); n=${{prompt##*ticket }}; n=${{n%%.*}}\n\
             case $prompt in *ARM1*) arm=old;; *) arm=new;; esac\n\
             if {right}; then echo \"$n: shop/basket_rules.py\"; else echo \"$n: no idea\"; fi\n"
        );
        let mut toml = String::new();
        for n in 1..=tasks {
            let question = format!("question = 'Look into ticket {n}.'");
            let truth = "gold_files = ['shop/basket_rules.py']";
            writeln!(toml, "[[task]]\nid = 't{n}'\ntier = 'tier{}'\n{question}\n{truth}", n % 2)
                .unwrap();
        }
        let lab = Lab::new();
        lab.shop(0, &format!("{spec}{rest}")).write("agent.sh", agent).write("tasks.toml", toml);
        lab
    }

    const NEW_WINS: &str = "[ $arm = new ]";

    #[test]
    fn a_clear_gain_is_funded_on_one_screen_but_never_by_a_shard() {
        let lab = study(8, NEW_WINS, "replicates = 2\n");
        let verdict = lab.experiment(&["--require", "fund"]).ok().json();
        for name in ["inside-noise", "failed-runs"] {
            assert_eq!(guard(&verdict, name).0, "passed");
        }
        let text = lab.run(&["experiment", "--out", "out"]).ok().stdout;
        assert!(text.contains("`new` scores higher") && text.contains("tier tier1"));
        assert!(text.lines().count() < 40, "{text}");

        let part =
            lab.run(&["experiment", "--shard", "1/2", "--out", "part", "--json"]).ok().json();
        assert_eq!(json!([part["complete"], part["decision"]]), json!([false, "stop"]));
        assert!(part["reason"].as_str().unwrap().contains("16 of the plan's 32 runs"));
        assert!(part["limits"][0].as_str().unwrap().contains("runs of 4 of the 8 tasks"));
        let page = lab.read("part/report.html");
        assert!(page.contains("Only 16 of the 32 runs were made") && !page.contains("each run 2"));
    }

    #[test]
    fn the_sequential_rule_stops_at_its_first_look_and_stays_stopped() {
        let lab = study(48, NEW_WINS, "rule.sequential = true\n");
        let verdict = lab.experiment(&["--require", "fund"]).ok().json();
        assert_eq!([&verdict["runs"], &verdict["planned_runs"]], [24, 96]);
        assert_eq!(lab.experiment(&[]).ok().json()["runs"], 24);
        lab.run(&["verify", "out"]).ok();
        let shard = lab.run(&["experiment", "--json", "--shard", "1/2"]).ok().json();
        assert_eq!(json!([shard["runs"], shard["advice"]]), json!([48, "undecided"]));
    }

    #[test]
    fn the_sequential_rule_runs_on_while_the_case_is_open() {
        let lab = study(24, "[ $arm = new ] && [ $n -le 3 ]", "rule.sequential = true\n");
        let verdict = lab.experiment(&[]).ok().json();
        assert_eq!(json!([verdict["runs"], verdict["outcome"]]), json!([48, "inconclusive"]));
    }

    #[test]
    fn an_agent_that_gives_up_scores_what_it_left() {
        let lab = study(8, "[ $arm$n != new1 -a $arm$n != new2 ] || exit 1; [ $arm = new ]", "");
        let verdict = lab.experiment(&[]).ok().json();
        let (status, detail) = guard(&verdict, "failed-runs");
        assert!(status == "fired" && detail.contains("2 under `new`"), "{detail}");
        assert_eq!(verdict["arm_means"]["new"], 0.75);
    }

    #[test]
    fn an_experiment_in_which_no_run_answered_is_invalid_and_exits_2() {
        let lab = study(3, "echo 'no such flag' >&2; exit 1; false", "");
        let verdict = lab.experiment(&[]).fails(2, &["No run answered", "no such flag"]).json();
        assert_eq!(verdict["advice"], "invalid");
        lab.run(&["verify", "out"]).ok();
    }

    #[test]
    fn only_harm_and_invalidity_fail_a_check_for_no_harm() {
        let check = ["--require", "not-harmful"];
        study(8, "[ $n -le 4 ]", "").experiment(&check).ok();
        let harmful = study(12, "[ $arm = old -a $n -gt 2 ]", "").experiment(&check).fails(1, &[]);
        assert_eq!(harmful.json()["advice"], "harmful");
    }

    #[test]
    fn a_gain_that_reruns_also_show_is_noise_and_luck() {
        // Each cell is right on its first run only, except that `new` is always right on task 1.
        let marks = Lab::new();
        let seen = marks.path("seen");
        let right = format!("mkdir '{}'$arm$n 2>/dev/null || [ $arm$n = new1 ]", seen.display());
        let lab = study(6, &right, "replicates = 2\nrule.kind = 'oracle'\n");
        let verdict = lab.experiment(&[]).ok().json();
        for name in ["inside-noise", "oracle-luck"] {
            assert_eq!(guard(&verdict, name).0, "fired");
        }
    }

    #[test]
    fn specialists_pass_the_oracle_gate() {
        let right = "case $arm$((n % 2)) in old0|new1) true;; *) false;; esac";
        let lab = study(8, right, "replicates = 3\nrule.kind = 'oracle'\n");
        let verdict = lab.experiment(&["--require", "fund"]).ok().json();
        assert_eq!(guard(&verdict, "oracle-luck").0, "passed");
    }
}
