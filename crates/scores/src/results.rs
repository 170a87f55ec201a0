//! The runs of several files, joined into one table.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_stats::{Row, Table};
use ctxlab_words::{Setting, count};

use crate::run::{ArmRuns, Ending, Harness, Run, Score, excerpt};
use crate::{Error, Result, arms, inspect, pairing};

/// The most causes that a note lists.
const MOST_CAUSES: usize = 3;

#[derive(Debug)]
pub(crate) struct Results {
    parts: Vec<ArmRuns>,
    pub(crate) notes: Vec<String>,
}

impl Results {
    pub(crate) fn join(mut parts: Vec<ArmRuns>, pair_by_id: bool) -> Result<Self> {
        let first = parts.first().ok_or(Error::NoPath)?;
        if let Some(other) = parts.iter().find(|part| part.harness != first.harness) {
            let problem = format!("another harness wrote {}", first.file.display());
            let hint = "compare the results of one harness, since each scores in its own way";
            return Err(Error::at(&other.file, problem, hint));
        }
        inspect::keep_last_attempts(&mut parts);
        let reworded = pairing::pair(&mut parts, pair_by_id)?;
        arms::name(&mut parts)?;
        check_paired(&parts)?;
        let mut arms = BTreeMap::<&str, Vec<&Run>>::new();
        for part in &parts {
            let (file, runs) = (part.file.display(), part.runs.len());
            tracing::debug!(%file, arm = part.arm, runs, "read results");
            arms.entry(&part.arm).or_default().extend(&part.runs);
        }
        let of_files = parts.iter().flat_map(|part| part.notes.clone());
        let of_arms = arms.iter().flat_map(|(arm, runs)| notes(arm, runs));
        let mut notes: Vec<String> = of_files.chain(reworded).chain(of_arms).collect();
        if arms.len() == 1 && parts.len() > 1 && parts[0].given_name.is_none() {
            notes.push(format!(
                "The files are one arm, since they hold different tasks run by `{}`. If equal ids \
                 mean the same task, pair them by id.",
                parts[0].arm
            ));
        }
        Ok(Self { parts, notes })
    }

    fn runs(&self) -> impl Iterator<Item = (&ArmRuns, &Run)> {
        self.parts.iter().flat_map(|part| part.runs.iter().map(move |run| (part, run)))
    }

    pub(crate) fn table(&self, score: Option<&str>, scale: Option<[f64; 2]>) -> Result<Table> {
        let chosen = self.choose(score)?;
        // A promptfoo metric belongs to the tests that assert it, and the others are left out.
        let has = |&(part, run): &(&ArmRuns, &Run)| run.scores.contains_key(chosen[&*part.suite]);
        let measured: BTreeSet<&str> = self.runs().filter(has).map(|(_, run)| &*run.id).collect();
        let unmeasured: BTreeSet<&str> = (self.runs())
            .filter(|(part, run)| part.harness == Harness::Promptfoo && run.end == Ending::Normal)
            .map(|(_, run)| &*run.id)
            .filter(|id| !measured.contains(id))
            .collect();
        let runs: Vec<_> = self.runs().filter(|(_, run)| !unmeasured.contains(&*run.id)).collect();
        let located = |error: ctxlab_stats::Error| match error.line() {
            Some(index) => Error::of_row(&place(runs[index as usize]), None, &error),
            None => error.into(),
        };

        let mut table = Table::builder();
        if let Some([low, high]) = scale {
            table = table.scale(low, high);
        }
        let mut replicates = BTreeMap::new();
        for (index, &(part, run)) in runs.iter().enumerate() {
            let score = match (&run.end, run.scores.get(chosen[&*part.suite])) {
                (Ending::Error(_), _) | (_, None | Some(Score::Missing)) => None,
                (_, Some(Score::Number(number))) => Some(*number),
                (_, Some(Score::Other(value))) => {
                    let problem = format!("the score `{value}` is not a number, C, I, P or N");
                    let hint = "score the log again with numbers, or choose another score";
                    let place = place((part, run));
                    return Err(Error::Unsettled(
                        ctxlab_io::Error::invalid(place, None, problem, hint),
                        Setting::Score,
                    ));
                }
            };
            let replicate = replicates.entry((&part.arm, &run.id)).or_insert(0);
            *replicate += 1;
            let row = Row::new(&run.id, &part.arm, *replicate, score)
                .tokens(run.spent.tokens)
                .cost(run.spent.known_cost())
                .seconds(run.spent.seconds)
                .retried(run.retried)
                .class(&part.suite)
                .line(index as u64);
            table.push(row).map_err(located)?;
        }
        table.build().map_err(located)
    }

    /// The name of the score to use in each suite.
    fn choose<'a>(&'a self, score: Option<&'a str>) -> Result<BTreeMap<&'a str, &'a str>> {
        let mut chosen = BTreeMap::new();
        for part in &self.parts {
            let own = score_names(part);
            let overall = (part.harness == Harness::Promptfoo).then_some("score");
            let only = own.first().copied().filter(|_| own.len() == 1);
            let wanted = score.or(overall).or(only.and(chosen.get(&*part.suite).copied())).or(only);
            let list = || own.iter().map(|name| excerpt(name)).collect::<Vec<_>>().join(", ");
            let (problem, hint) = match wanted {
                // Its runs are missing ones, which the verdict counts.
                _ if own.is_empty() => continue,
                Some(name) if own.contains(name) => {
                    chosen.insert(&*part.suite, name);
                    continue;
                }
                Some(name) => (
                    format!("there is no score `{}` among: {}", excerpt(name), list()),
                    "name one that every file has",
                ),
                None => (format!("there are several scores: {}", list()), "choose one"),
            };
            return Err(Error::at(&part.file, problem, hint).about(Setting::Score));
        }
        match self.parts.iter().find(|part| !chosen.contains_key(&*part.suite)) {
            Some(part) => {
                let hint = "score the runs, or mend what made them fail and run them again";
                Err(Error::at(&part.file, "no run has a score", hint))
            }
            None => Ok(chosen),
        }
    }
}

fn score_names(part: &ArmRuns) -> BTreeSet<&str> {
    let graded = part.runs.iter().filter(|run| !matches!(run.end, Ending::Error(_)));
    let scores = graded.flat_map(|run| &run.scores).filter(|(_, score)| **score != Score::Missing);
    scores.map(|(name, _)| name.as_str()).collect()
}

fn place((part, run): (&ArmRuns, &Run)) -> String {
    format!("{}, task `{}`", part.file.display(), excerpt(&run.id))
}

/// Refuses an arm that has no task in common with any other.
fn check_paired(parts: &[ArmRuns]) -> Result<()> {
    let mut tasks = BTreeMap::<&str, BTreeSet<&str>>::new();
    for part in parts {
        for run in &part.runs {
            tasks.entry(&run.id).or_default().insert(&part.arm);
        }
    }
    let paired: BTreeSet<&str> =
        tasks.into_values().filter(|arms| arms.len() > 1).flatten().collect();
    let has_several = parts.iter().any(|part| part.arm != parts[0].arm);
    let Some(part) = parts.iter().find(|part| has_several && !paired.contains(&*part.arm)) else {
        return Ok(());
    };
    let hint = match part.harness {
        Harness::Inspect => {
            "run the arms on one dataset; if equal ids mean the same task, pair them by id"
        }
        Harness::Promptfoo => {
            "run the arms on the same tests, or give each test its own `description`"
        }
        Harness::Harbor => "run the arms on one dataset",
    };
    let error =
        Error::at(&part.file, format!("`{}` shares no task with another arm", part.arm), hint);
    Err(if part.harness == Harness::Inspect { error.about(Setting::PairById) } else { error })
}

/// How the runs of `arm` ended, where that was not the ordinary way.
fn notes(arm: &str, runs: &[&Run]) -> Vec<String> {
    let (mut errors, mut limits) = (BTreeMap::new(), BTreeMap::new());
    for run in runs {
        match &run.end {
            Ending::Error(cause) => *errors.entry(cause).or_insert(0) += 1,
            Ending::Limit(cause) => *limits.entry(cause).or_insert(0) += 1,
            Ending::Normal => {}
        }
    }
    let mut notes = Vec::new();
    for (causes, what) in [(errors, "no valid score"), (limits, "a valid score after an early end")]
    {
        let mut causes: Vec<(&String, usize)> = causes.into_iter().collect();
        causes.sort_by_key(|&(_, runs)| std::cmp::Reverse(runs));
        let all: usize = causes.iter().map(|(_, runs)| runs).sum();
        let mut listed: Vec<String> =
            causes.iter().take(MOST_CAUSES).map(|(cause, n)| format!("{cause} ({n})")).collect();
        listed.extend((causes.len() > MOST_CAUSES).then(|| "other causes".to_owned()));
        if all > 0 {
            notes.push(format!(
                "`{arm}` has {} with {what}: {}.",
                count(all, "run"),
                listed.join("; ")
            ));
        }
    }
    let replayed = runs.iter().filter(|run| run.spent.is_replayed).count();
    if replayed > 0 {
        notes.push(format!(
            "`{arm}` has {} from the harness's cache, which hides the time and can hide the cost.",
            count(replayed, "run")
        ));
    }
    notes
}
