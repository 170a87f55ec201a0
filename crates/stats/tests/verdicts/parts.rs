//! The design and analysis for the sections of one context.

use super::*;

fn design(parts: usize, tasks: u32) -> Design {
    let parts = (0..parts).map(|part| (format!("s{part}"), 100));
    Design::new(parts, (0..tasks).map(|task| format!("t{task:03}")), Design::RUNS, 7).unwrap()
}

/// Section 0 helps, 1 harms, 2 saves, 3 costs, and 4 does nothing.
fn scores(design: &Design, tasks: u32) -> Table {
    edited(&table(tasks, &["a"], 4, |_, _, _| None), |row| {
        let has = design.present(row.task, row.replicate + 1).unwrap();
        let [helps, harms, saves, costs] = [0, 1, 2, 3].map(|part| f64::from(has[part]));
        let noise = wobble(number(&row), 0, row.replicate);
        let score = 0.4 + 0.3 * helps - 0.2 * harms + 0.1 * noise;
        let cost = (1.0 - 0.4 * saves)
            * (1.0 + 0.5 * costs)
            * (wobble(number(&row), 5, 0) + 0.1 * noise).exp();
        Some(Row::new(row.task, "a", row.replicate + 1, Some(score)).cost(cost))
    })
}

fn judged(design: &Design, scores: &Table) -> Explained {
    let mut rule = lift();
    rule.draws = 500;
    let verdict = Explained::from(rule.judging(scores).parts(design).verdict().unwrap());
    let json = serde_json::to_string(&verdict).unwrap();
    assert_eq!(serde_json::from_str::<Explained>(&json).unwrap(), verdict);
    verdict
}

fn advice(verdict: &Verdict) -> String {
    verdict.parts.iter().map(|part| part.advice.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_part_is_in_half_of_every_task_and_with_each_other_half_the_time() {
    for parts in [1, 2, 5, 8, 13, 64] {
        let design = design(parts, 32);
        let of_task =
            |task| [1, 2, 3, 4].map(|run| design.present(&format!("t{task:03}"), run).unwrap());
        let runs: Vec<Vec<bool>> = (0..32).flat_map(of_task).collect();
        for part in 0..parts {
            assert!(runs.chunks(4).all(|task| task.iter().filter(|has| has[part]).count() == 2));
            assert!(
                (0..part)
                    .all(|other| runs.iter().filter(|has| has[part] && has[other]).count() == 32)
            );
        }
        assert_eq!(
            [design.present("t000", 0), design.present("t000", 5), design.present("x", 1)],
            [None, None, None]
        );
    }
    assert!(Design::new([("a", 1)], ["t"], 3, 0).is_err());
}

#[test]
fn planted_effects_are_found_with_their_sizes() {
    let design = design(5, 60);
    let verdict = judged(&design, &scores(&design, 60));
    assert_eq!(advice(&verdict), "adopt harmful adopt not-worth-it not-worth-it");
    for (part, (diff, ratio)) in
        verdict.parts.iter().zip([(0.3, 1.0), (-0.2, 1.0), (0.0, 0.6), (0.0, 1.5), (0.0, 1.0)])
    {
        assert!(
            part.interval.unwrap().contains(diff) && part.ratio_interval.unwrap().contains(ratio),
            "{part:?}"
        );
    }
    close(1.0 - verdict.level(), 2.0 * 0.05 / 5.0);
    assert_eq!(
        verdict.headline(),
        "HARMFUL: Of 5 sections, `s1` lowers the score, `s0` and `s2` earn their tokens, `s3` and \
         `s4` are not worth their tokens. With `s3`, the agent costs 55% more a task."
    );
    assert_eq!(
        verdict.next_step,
        "drop 3 sections (300 tokens) and confirm the trimmed notes on held-out tasks."
    );
    assert_eq!(verdict.lines().len(), 4, "each section with a clear finding has its lines");
}

#[test]
fn runs_that_are_lost_when_they_fail_make_no_finding() {
    let design = design(2, 200);
    let full = edited(&table(200, &["a"], 4, |_, _, _| None), |row| {
        let score = f64::from(wobble(number(&row), 0, row.replicate) > 0.0);
        Some(Row::new(row.task, "a", row.replicate + 1, Some(score)))
    });
    let kept = |row: &Row<'_>| {
        row.score == Some(1.0) || !design.present(row.task, row.replicate).unwrap()[0]
    };
    assert_eq!(
        advice(&judged(&design, &edited(&full, |row| kept(&row).then_some(row)))),
        "undecided undecided"
    );
}

#[test]
fn too_few_tasks_decide_nothing_and_an_invalid_study_drops_nothing() {
    let design = design(5, 60);
    let verdict = judged(&design, &scores(&design, 2));
    assert_eq!((verdict.advice, verdict.parts[0].diff), (Advice::Undecided, None));
    assert!(verdict.tasks_needed > Some(5));
    let floor =
        edited(&scores(&design, 60), |row| Some(Row::new(row.task, "a", row.replicate, Some(0.0))));
    let verdict = judged(&design, &floor);
    assert!(
        verdict.advice == Advice::Invalid && verdict.parts.iter().all(ctxlab_stats::Part::is_kept)
    );
}

#[test]
fn a_section_is_held_to_the_conditions_of_an_arm() {
    let design = design(2, 100);
    let first = |run: &dyn Fn(u32, bool) -> (bool, f64)| {
        let scores = edited(&table(100, &["a"], 4, |_, _, _| None), |row| {
            let (solves, tokens) =
                run(number(&row), design.present(row.task, row.replicate + 1).unwrap()[0]);
            Some(Row::new(row.task, "a", row.replicate + 1, Some(f64::from(solves))).tokens(tokens))
        });
        judged(&design, &scores).parts[0].clone()
    };
    let gives_up = first(&|task, has| (!has && task % 50 == 0, if has { 10.0 } else { 100.0 }));
    assert!(matches!(gives_up.reasons[..], [_, Reason::Floor(..)]), "{gives_up:?}");
    assert_eq!(gives_up.advice, Advice::Undecided);
    let dear = first(&|task, has| (has || task % 2 == 0, if has { 500.0 } else { 100.0 }));
    assert_eq!(dear.reasons[0], Reason::Unmet(Condition::TokenLimit, Shortfall::RuledOut));
    assert_eq!(dear.advice, Advice::NotWorthIt);
}

#[test]
fn an_undecided_study_gives_its_reason_and_the_section_that_doubles_the_cost() {
    let design = design(5, 16);
    let scores = edited(&table(16, &["a"], 4, |_, _, _| None), |row| {
        let is_dear = design.present(row.task, row.replicate + 1).unwrap()[2];
        let score = f64::from(wobble(number(&row), 0, row.replicate) > 0.0);
        Some(Row::new(row.task, "a", row.replicate + 1, Some(score)).cost(if is_dear {
            2.2
        } else {
            1.0
        }))
    });
    let verdict = judged(&design, &scores);
    let reason = &verdict.reason;
    assert!(
        reason.contains("are undecided, because 16 tasks leave success uncertain by "),
        "{reason}"
    );
    assert!(reason.ends_with("With `s2`, the agent costs 2.2 times as much a task."), "{reason}");
    assert!(
        lines(&verdict)[1].starts_with("Cost: 2.2× as much a task; ("),
        "{:?}",
        lines(&verdict)
    );
}
