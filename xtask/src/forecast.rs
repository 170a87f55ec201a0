//! What `--dry-run` prints.

use ctxlab_experiment::{Estimate, Forecast, Reach};
use serde::Serialize;

use crate::output::{Output, note, table};
use crate::summary;

pub(crate) fn print(forecast: &Forecast, output: Output) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        dry_run: bool,
        #[serde(flatten)]
        forecast: &'a Forecast,
    }
    output.result(&Document { dry_run: true, forecast }, || {
        let Forecast { title, model, plan_hash, runs, .. } = forecast;
        let mut rows = vec![["packet tokens", "mean", "most"].map(String::from).to_vec()];
        rows.extend(forecast.packets.iter().map(|(arm, tokens)| {
            vec![arm.clone(), tokens.mean.to_string(), tokens.most.to_string()]
        }));
        summary::paragraphs([
            format!("{title}\nDry run of {runs} runs by {model}, plan {plan_hash:.12}\n"),
            table(&rows),
            summary::lines(
                forecast
                    .checks
                    .iter()
                    .map(|name| format!("Each run is checked for the rule: {name}")),
            ),
            estimate(&forecast.estimate),
            summary::lines(forecast.notes.clone()) + &power(&forecast.power),
        ])
    })?;
    for warning in &forecast.warnings {
        note(format_args!("warning: {warning}"));
    }
    Ok(())
}

fn estimate(estimate: &Estimate) -> String {
    let [least, most] = estimate.tokens.map(|tokens| ctxlab_report::whole(tokens as f64));
    let tokens = if estimate.is_bounded {
        format!(
            "Tokens: about {least} if no tool is called, and {most} if every turn is used in full."
        )
    } else {
        format!("Tokens: about {least} to {most}, by the turns that real agents take.")
    };
    let cost = estimate.cost.map(|range| {
        let source = if estimate.uses_list_prices { ", at list prices" } else { "" };
        format!("Estimated cost: {}{source}.", range.map(ctxlab_words::dollars).join(" to "))
    });
    let unbounded = (!estimate.is_bounded).then(|| {
        let prices = if cost.is_some() { "" } else { " Give --prices to see the cost." };
        format!("An agent may spend more: use --max-cost or --max-tokens.{prices}")
    });
    let own = estimate.own_prompts.values().max().map(|tokens| {
        format!("That includes the agent's own prompt and tools: {tokens} tokens a request.")
    });
    summary::lines([Some(tokens), own, cost, unbounded].into_iter().flatten())
}

fn power(reach: &Reach) -> String {
    let Reach { tasks, bar, source, assumptions, looks, .. } = reach;
    let smallest = reach.smallest_effect.map(|effect| {
        format!(
            "Power: {tasks} tasks can show a gain of {:.0} points or more, {} of the time.\n\
                 A task's difference has standard deviation {:.0} points ({source}).",
            100.0 * effect,
            ctxlab_report::percent(assumptions.power),
            100.0 * assumptions.sd
        )
    });
    let needed = reach
        .tasks_needed
        .map(|n| format!("Showing a gain of {:.0} points takes {n} tasks.", 100.0 * bar));
    let looks = (looks.len() > 1).then(|| {
        let looks: Vec<String> = looks.iter().map(usize::to_string).collect();
        format!("The sequential rule looks after {} tasks.", looks.join(", "))
    });
    summary::lines([smallest, needed, looks].into_iter().flatten())
}
