//! Small, ragged and faulty tables.

use super::*;

#[test]
fn too_little_data_gives_a_sentence() {
    let none = Table::from_rows([]).unwrap().with_arms(&["b", "a"]);
    for (scores, words) in [
        (binary(1, 1, 0), "too few for an interval"),
        (table(5, &["a"], 2, |_, _, _| Some(0.5)), "nothing to"),
        (table(5, &["a", "b"], 1, |_, _, _| None), "failed"),
        (edited(&binary(5, 1, 0), |row| Some(row.pooled(false))), "control"),
        (none, "no task"),
    ] {
        check(lift(), &scores, RuleOutcome::Inconclusive, words);
        check(oracle(), &scores, RuleOutcome::Inconclusive, words);
    }
    for score in [0.0, 0.5, 70.0] {
        let verdict = judge(oracle(), &table(5, &["a", "b"], 2, |_, _, _| Some(score)));
        assert!(verdict.notes[0].starts_with("Every score is"));
    }
}

#[test]
fn any_ragged_table_gives_one_verdict_whatever_the_order_or_threads() {
    let pools = [1, 3].map(|n| rayon::ThreadPoolBuilder::new().num_threads(n).build().unwrap());
    for seed in 0..24 {
        let noise = |t, a, r| wobble(t + 50 * seed, a, r);
        let full = table(1 + seed / 2, &["a", "b", "c"], 1 + seed % 3, |t, a, r| {
            (noise(t, a, r) < 0.95).then(|| (noise(t, a, r + 9) * 2.0).round().abs() / 2.0)
        });
        let mut rows: Vec<Row<'_>> =
            (0..).zip(full.rows()).filter(|(n, _)| noise(*n, 7, 0) < 0.9).map(|x| x.1).collect();
        let forward = Table::from_rows(rows.clone()).unwrap().with_arms(&["a"]);
        rows.reverse();
        let backward = Table::from_rows(rows).unwrap().with_arms(&["a"]);
        for rule in [lift(), oracle()] {
            let first = pools[0].install(|| judge(rule.clone(), &forward));
            assert_eq!(first, pools[1].install(|| judge(rule, &backward)));
        }
    }
}

#[test]
fn bad_rows_are_refused_with_their_line() {
    let row = |task, score| Row::new(task, "a", 1, Some(score));
    let error = |last| Table::from_rows([row("x", 0.0), row("y", 1.0), last]).unwrap_err();
    assert!(matches!(error(row("x", 0.0)), Error::Duplicate { first: 1, line: 3, .. }));
    assert!(matches!(error(row("z", 7.0)), Error::OutOfScale { line: 3, .. }));
    assert!(matches!(error(row("z", f64::NAN)), Error::BadRow { line: 3, .. }));
    assert!(matches!(error(row("y", 0.0).repo("r")), Error::Conflict { first: 2, .. }));
}

#[test]
fn bad_rules_and_newer_verdicts_are_refused() {
    let scores = binary(3, 1, 0);
    assert!(matches!(Rule::lift(["z"], 0.1).judge(&scores), Err(Error::UnknownArm { .. })));
    assert!(matches!(Rule::lift(["a"], f64::NAN).judge(&scores), Err(Error::Setting { .. })));
    let mut stored = serde_json::to_value(judge(lift(), &scores)).unwrap();
    stored["stats_version"] = (Verdict::VERSION + 1).into();
    assert!(serde_json::from_value::<Verdict>(stored).unwrap_err().to_string().contains("newer"));
}
