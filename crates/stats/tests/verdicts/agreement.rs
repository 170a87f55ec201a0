//! Agreement between gradings.

use super::*;

#[test]
fn kappas_equal_their_definitions() {
    let grade = |t, a| (wobble(t, 0, 0) * 2.0 + wobble(t, a, 1)).round() / 4.0;
    let pairs: Vec<(f64, f64)> = (0..60).map(|t| (grade(t, 1), grade(t, 2))).collect();
    let naive = |weight: fn(f64) -> f64| {
        let observed: f64 = pairs.iter().map(|(a, b)| weight(a - b)).sum();
        let crossed = pairs.iter().flat_map(|a| pairs.iter().map(|b| weight(a.0 - b.1)));
        1.0 - observed * 60.0 / crossed.sum::<f64>()
    };
    let agreement = Agreement::between(&pairs).unwrap();
    close(agreement.kappa.unwrap(), naive(|gap| f64::from(gap != 0.0)));
    close(agreement.kappa_linear.unwrap(), naive(f64::abs));
    close(agreement.kappa_quadratic.unwrap(), naive(|gap| gap * gap));
    assert_eq!(Agreement::between(&[(0.1, 0.1); 3]).unwrap().kappa_quadratic, None);
}

#[test]
fn gradings_that_decide_differently_are_reported() {
    let (kind, harsh) = (binary(40, 16, 0), binary(40, 2, 0));
    let harsh = edited(&harsh, |row| Some(row.pooled(row.task != "t015")));
    let all =
        Gradings::of(&[("harsh", &harsh), ("kind", &kind)], |table| lift().judge(table)).unwrap();
    assert!(!all.same_decision);
    close(all.pairs[0].agreement.mean_absolute_difference, 14.0 / 80.0);
    close(all.diff_ranges["b"]["a"].low, 2.0 / 39.0);
    close(all.mean_ranges["b"].high, 0.4);
}

#[test]
fn gradings_agree_only_if_their_advice_does() {
    let all = Gradings::of(&[("level", &level(100)), ("floor", &binary(100, 0, 0))], |table| {
        lift().judge(table)
    })
    .unwrap();
    assert!(all.same_decision && !all.same_advice);
}
