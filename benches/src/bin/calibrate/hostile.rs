//! Equal arms, of which one loses runs in a way that could pass for an effect.

use ctxlab_stats::{Advice, Row, Rule, Table};
use rand::RngExt as _;
use rand::seq::SliceRandom as _;
use rand_chacha::ChaCha8Rng;

use crate::world::World;
use crate::{BAR, FALSE_FUNDING, Simulation, judge, lift, print_head, print_row};

const TASKS: usize = 100;
/// The share of the arm's runs that is lost: just under the failure limit, which would hide it.
const LOST: f64 = 0.14;

/// What becomes of a lost run.
#[derive(Clone, Copy)]
enum Fate {
    Failed,
    Absent,
    /// It is drawn again, as a coin toss.
    Retried,
}

/// Takes runs from the arm `victim`: those that scored `score`, or any.
fn damage(
    table: &Table,
    victim: &str,
    fate: Fate,
    score: Option<f64>,
    rng: &mut ChaCha8Rng,
) -> Table {
    let (mut own, mut rows): (Vec<Row<'_>>, Vec<Row<'_>>) =
        table.rows().partition(|row| row.arm == victim);
    own.shuffle(rng);
    own.sort_by_key(|row| row.score != score);
    rows.extend(own.split_off((LOST * own.len() as f64) as usize));
    for mut row in own {
        row.score = match fate {
            Fate::Absent => continue,
            Fate::Failed => None,
            Fate::Retried => Some(f64::from(rng.random::<bool>())),
        };
        rows.push(row.retried(true));
    }
    Table::from_rows(rows).expect("simulated rows are valid")
}

pub(crate) fn table(simulation: &mut Simulation) {
    print_head(&[
        "Runs of one arm",
        "Tasks",
        "Funded",
        "Called harmful",
        "Funded by `oracle`",
        "`not-worth-it` at the bar",
        "Funded on the scored runs alone",
    ]);
    let mut gate = Rule::oracle(["a"], BAR);
    gate.draws = 200;
    for (fate, verb) in
        [(Fate::Failed, "fail"), (Fate::Absent, "are absent"), (Fate::Retried, "are retried")]
    {
        for (score, place) in [
            (None, "at random"),
            (Some(0.0), "where it would score 0"),
            (Some(1.0), "where it would score 1"),
        ] {
            // Losing its successes flatters the other arm, so that arm is then the candidate.
            let [victim, routed] =
                if score == Some(1.0) { ["default", "a"] } else { ["candidate", "b"] };
            let (rule, mut reversed) = (lift(BAR, false), lift(BAR, false));
            reversed.defaults = vec!["candidate".into()];
            let mut at_bar = reversed.clone();
            at_bar.bar = Rule::default().bar;
            let rates = simulation.mean(|rng| {
                let table =
                    damage(&World::Binary.two_arms(TASKS, 0.0, rng), victim, fate, score, rng);
                let arms = damage(
                    &World::Binary.three_equal_arms(TASKS / 3, rng),
                    routed,
                    fate,
                    score,
                    rng,
                );
                // Seen the other way round, the same damage hides a real gain.
                let worse = damage(
                    &World::Binary.two_arms(TASKS, -at_bar.bar, rng),
                    victim,
                    fate,
                    score,
                    rng,
                );
                let verdict = judge(&rule, &table);
                let naive = &verdict.comparisons[0];
                [
                    verdict.advice == Advice::Adopt,
                    judge(&reversed, &table).advice == Advice::Harmful,
                    judge(&gate, &arms).advice == Advice::Adopt,
                    judge(&at_bar, &worse).advice == Advice::NotWorthIt,
                    naive.low > Some(0.0) && naive.diff >= BAR,
                ]
                .map(f64::from)
            });
            let name = format!("{verb} {place}");
            print_row(&name, TASKS, &rates);
            for (&rate, what) in
                rates.iter().zip(["funded", "harmful", "funded by oracle", "not worth it"])
            {
                simulation.expect_at_most(rate, FALSE_FUNDING, &format!("runs {name}, {what}"));
            }
        }
    }
}
