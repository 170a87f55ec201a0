//! Sizes a plan, then runs it under the sequential rule on made-up scores.
#![allow(clippy::print_stdout)]

use ctxlab_stats::{Error, Power, Row, Rule, Table};

fn main() -> Result<(), Error> {
    let mut rule = Rule::lift(["listing"], 0.1);
    rule.sequential = true;
    let planned = Power::default().under(&rule).tasks_for(rule.bar)?;

    let (mut table, mut done) = (Table::builder(), 0);
    for look in rule.looks(planned) {
        // A real harness runs its tasks in random order.
        for task in done..look {
            for (arm, solved_in_ten) in [("listing", 4), ("map", 7)] {
                let score = f64::from(task % 10 < solved_in_ten);
                table.push(Row::new(&task.to_string(), arm, 1, Some(score)))?;
            }
        }
        done = look;
        let verdict = rule.judging(&table.clone().build()?).planned(planned, 1).verdict()?;
        println!("after {done} of {planned} tasks: {} {:?}", verdict.advice, verdict.reasons);
        if verdict.sequential.is_some_and(|look| look.settled) {
            break;
        }
    }
    Ok(())
}
