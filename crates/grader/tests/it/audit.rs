use ctxlab_grader::{HedgingBias, Visibility};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Twelve tasks under three groups. Each answer is random words, given three times over as a
/// deterministic agent would; group 2 adds `tell`.
fn visibility(seed: u64, tell: &str) -> Visibility {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut answers = Vec::new();
    for (task, group) in (0..12).flat_map(|task| (0..3).map(move |group| (task, group))) {
        let words: Vec<_> = (0..8).map(|_| format!("w{}", random.random_range(0..60))).collect();
        let text =
            format!("topic{task} {} {}", words.join(" "), if group == 2 { tell } else { "" });
        answers.extend(vec![(task.to_string(), group, text); 3]);
    }
    Visibility::of(answers.iter().map(|(task, group, text)| (&**task, *group, &**text))).unwrap()
}

#[test]
fn a_group_with_its_own_vocabulary_is_found_out() {
    let seen = visibility(0, "per the ranked map");
    assert!(seen.p < 0.01 && seen.accuracy > seen.chance + 0.2, "{seen:?}");
    let words: Vec<_> = seen.tells.iter().take(4).map(|tell| (&*tell.word, tell.group)).collect();
    assert_eq!(words, [("map", 2), ("per", 2), ("ranked", 2), ("the", 2)]);
}

#[test]
fn clean_answers_raise_false_alarms_at_the_stated_rate() {
    let alarms = (0..100).filter(|&seed| visibility(seed, "").p <= 0.05).count();
    assert!(alarms <= 10, "{alarms} of 100");
}

#[test]
fn identical_answers_are_at_chance_and_too_few_are_not_measured() {
    let same = |tasks: &[&'static str]| {
        Visibility::of(tasks.iter().flat_map(|&task| [(task, 0, "same"), (task, 7, "same")]))
    };
    let seen = same(&["a", "b", "c"]).unwrap();
    assert_eq!((seen.accuracy, seen.chance, seen.p, seen.least_p), (0.5, 0.5, 1.0, 0.25));
    assert_eq!(same(&["a", "b"]), None);
}

#[test]
fn only_equally_wrong_answers_show_a_tilt() {
    let (sure, unsure) = ("It is in a.py.", "I couldn't confirm it; a.py?");
    let tilt = HedgingBias::of([
        ("tilted", sure, 0.0, 0.5),
        ("tilted", sure, 0.0, 0.5),
        ("tilted", unsure, 0.0, 0.0),
        ("fair", sure, 0.0, 0.0),
        ("fair", "Probably a.py", 0.0, 0.0),
        ("right", sure, 1.0, 1.0),
        ("right", unsure, 1.0, 0.5),
        ("less wrong", sure, 0.25, 0.5),
        ("less wrong", unsure, 0.0, 0.0),
    ]);
    assert_eq!((tilt.confident, tilt.hedged, tilt.even), (1, 0, 1));
}
