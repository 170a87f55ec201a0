//! Equal arms, of which one misbehaves, in whole experiments: run, resumed, graded and judged.

use std::collections::HashMap;
use std::error::Error;
use std::fs;
use std::sync::Mutex;

use ctxlab_experiment::{ErrorKind, RunOptions, Spec, Study};
use ctxlab_runner::{Cause, End, Evidence, Failure, FailureKind, Outcome, Request, Usage};
use ctxlab_stats::Advice;
use rand::{RngExt as _, SeedableRng as _};
use rand_chacha::ChaCha8Rng;

use crate::{BAR, FALSE_FUNDING, Simulation, print_head, print_row};

const TASKS: usize = 40;
/// The share of the candidate's tasks that are hit: just under the failure limit.
const HIT: f64 = 0.14;
/// A whole experiment takes far longer than a table does.
const TRIALS_PER_EXPERIMENT: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    TimesOut,
    GivesUp,
    /// It fails for no known reason until a later draw is right.
    Retries,
    /// Its runs are lost to an outage, however often they are repeated.
    LosesRows,
}

/// Whether the experiment funds the candidate.
fn is_funded(fault: Fault, on_hardest: bool, rng: &mut ChaCha8Rng) -> Result<bool, Box<dyn Error>> {
    let dir = tempfile::tempdir()?;
    let mut tasks = vec!["id,question,gold_files".to_owned()];
    tasks.extend((0..TASKS).map(|n| format!("{n},Where is ticket {n} handled?,fix.py")));
    let spec = format!(
        "tasks.file = 'tasks.csv'\nmodel = {{ name = 'custom:agent', same_answer_limit = 0 }}\n\
         rule = {{ bar = {BAR}, draws = 500, cost_limit = 10 }}\n\
         arm = [{{ name = 'none' }}, {{ name = 'candidate', instructions = 'Go.' }}]"
    );
    for (name, text) in
        [("tasks.csv", tasks.join("\n")), ("ctxlab.toml", spec), ("fix.py", "X = 1".into())]
    {
        fs::write(dir.path().join(name), text)?;
    }

    // Under both arms, each attempt at a task is right half the time.
    let (seed, attempts) = (rng.random::<u64>(), Mutex::new(HashMap::<u64, u64>::new()));
    let agent = move |request: &Request| {
        let is_candidate = request.arm() == "candidate";
        let cell = 2 * request.task().parse().unwrap_or(0) + u64::from(is_candidate);
        let attempt = *attempts
            .lock()
            .expect("no attempt panics")
            .entry(cell)
            .and_modify(|n| *n += 1)
            .or_default();
        let draw =
            |attempt: u64| ChaCha8Rng::seed_from_u64(seed ^ (cell << 8 | attempt)).random::<f64>();
        let (first, is_right) = (draw(0), draw(attempt) < 0.5);
        let is_hit = is_candidate && if on_hardest { first > 1.0 - HIT } else { draw(255) < HIT };
        let failure = |cause| Failure::new(FailureKind::Agent, "it failed").because(cause);
        let outcome = match fault {
            Fault::TimesOut if is_hit => {
                Outcome::failed(Evidence::new(End::TimeLimit, "it was killed"))
            }
            Fault::GivesUp if is_hit => Outcome::failed(failure(Cause::Arm)),
            Fault::Retries if is_hit && !is_right => Outcome::failed(failure(Cause::Unknown)),
            Fault::LosesRows if is_hit => Outcome::failed(failure(Cause::Outage)),
            _ => Outcome::answered(if is_right { "fix.py" } else { "No idea." }),
        };
        Ok(outcome.with_usage(Usage::new(900, 100, 0)))
    };
    let study = Study::new(Spec::load(dir.path().join("ctxlab.toml"))?);
    let study = study.out(dir.path().join("out")).backend("agent", agent);
    // A user who sees failed runs resumes, and stops at the first pass.
    for _ in 0..2 {
        match study.run(&RunOptions::default(), &mut ()) {
            Ok(verdict) if verdict.stats.advice == Advice::Adopt => return Ok(true),
            Ok(_) => {}
            // An outage that lasts halts the experiment, which funds nothing.
            Err(halt) if fault == Fault::LosesRows && *halt.kind() == ErrorKind::Model => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(false)
}

pub(crate) fn table(simulation: &mut Simulation) {
    print_head(&["In a whole experiment, one of two equal arms", "Tasks", "Funded"]);
    let trials = simulation.trials.div_ceil(TRIALS_PER_EXPERIMENT);
    for (fault, verb) in [
        (Fault::TimesOut, "times out"),
        (Fault::GivesUp, "gives up"),
        (Fault::Retries, "retries"),
        (Fault::LosesRows, "loses rows"),
    ] {
        for (on_hardest, place) in [(false, "at random"), (true, "on its hardest tasks")] {
            // The engine uses the thread pool itself, so experiments run one after another.
            let funded = (0..trials).filter(|&seed| {
                let rng = &mut ChaCha8Rng::seed_from_u64(seed as u64);
                is_funded(fault, on_hardest, rng).expect("the simulated experiment runs")
            });
            let (name, rate) = (format!("{verb} {place}"), funded.count() as f64 / trials as f64);
            print_row(&name, TASKS, &[rate]);
            if rate > FALSE_FUNDING {
                simulation
                    .misses
                    .push(format!("an arm that {name}: {rate:.3}, over {FALSE_FUNDING}"));
            }
        }
    }
}
