//! The experiment in plain words: its arms, who answered, on what tasks, and what the score measures.

use std::collections::BTreeSet;

use ctxlab_grader::FileMeasure;
use ctxlab_models::McpSpec;
use ctxlab_report::Report;
use ctxlab_runner::ModelSpec;
use ctxlab_tasks::Task;
use ctxlab_words::count;

use crate::plan::Plan;
use crate::spec::{ArmSpec, Kind};
use crate::verdict::{Scope, Verdict};

/// Repositories that are named one by one.
const NAMED_REPOS: usize = 2;
/// The most characters that are quoted of a command, a template or an arm's instructions.
const QUOTED_CHARS: usize = 60;

pub(super) fn describe(report: &mut Report<'_>, plan: &Plan, scope: &Scope<'_>, verdict: &Verdict) {
    for arm in &plan.spec().arms {
        report.describe_arm(&arm.name, sentence(&arm_words(plan, arm).join("; ")));
    }
    let counted: Vec<&Task> = plan.tasks().iter().filter(|task| scope.counts(task)).collect();
    let are_repairs = counted.iter().all(|task| task.test.is_some());
    report.setup("Answered by", sentence(&answerer(plan)));
    report.setup("Tasks", sentence(&tasks(plan, &counted, are_repairs, verdict)));
    report.setup("Score", score(plan, &counted, are_repairs));
}

fn sentence(words: &str) -> String {
    let mut letters = words.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).chain((!words.ends_with('”')).then_some('.')).collect()
}

/// Such as "a, b and c".
fn listed(items: impl IntoIterator<Item = impl Into<String>>) -> String {
    let mut items: Vec<String> = items.into_iter().map(Into::into).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// The start of a user's text, on one line and with no backtick that could open a name.
fn quoted(text: &str) -> String {
    let line = text.replace('`', "'").split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() > QUOTED_CHARS { format!("{line:.QUOTED_CHARS$}…") } else { line }
}

fn names(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    listed(names.into_iter().map(|name| format!("`{}`", quoted(name.as_ref()))))
}

/// What the arm gets, and then each other way in which it differs from the rest.
fn arm_words(plan: &Plan, arm: &ArmSpec) -> Vec<String> {
    let arms = &plan.spec().arms;
    if let Some(twin) = &arm.same_as {
        return vec![format!("the same as `{twin}`, to measure how much equal arms differ")];
    }
    let kinds = arm.kinds().unwrap_or_default();
    let mut context: Vec<_> = kinds.iter().map(|&kind| packet_words(arm, kind)).collect();
    context.extend(arm.mcp.iter().map(server_words));
    let skills = arm.skills.iter().filter_map(|folder| folder.file_name());
    context.extend(skills.map(|name| format!("the skill {}", names([name.to_string_lossy()]))));
    context.extend((!arm.add.is_empty()).then(|| format!("{} added", names(arm.add.keys()))));
    let notes: BTreeSet<_> = arms.iter().filter_map(ArmSpec::notes_file).collect();
    let mut words = vec![match (context.is_empty(), notes.is_empty()) {
        (false, _) => listed(context),
        (true, true) => "no added context".into(),
        (true, false) => format!("no added context, and no {}", names(notes)),
    }];
    words.extend(
        arm.budget
            .filter(|_| {
                arms.iter().any(|other| {
                    other.kinds().is_ok_and(|own| own == kinds) && other.budget != arm.budget
                })
            })
            .map(|budget| format!("a budget of {budget}")),
    );
    if arms.iter().any(|other| other.signals != arm.signals) && kinds.contains(&Kind::Map) {
        let is_own = arm.signals != ctxlab_ranker::Signals::default();
        words.push(if is_own { "ranked by other signals" } else { "ranked as usual" }.into());
    }
    words.extend(arm.rerank.as_ref().map(|model| format!("reranked by {}", model_words(model))));
    if !has_one_model(plan) {
        words.push(format!("answered by {}", model_words(plan.model(&arm.name))));
    }
    if !has_one_toolbox(plan) {
        words.push(tool_words(plan, arm));
    }
    words.extend((!arm.withhold.is_empty()).then(|| format!("{} removed", names(&arm.withhold))));
    words.extend(arm.hide_repo.then(|| "the repository's name hidden".into()));
    words.extend(own_instructions(arms, arm).map(|told| format!("told “{told}”")));
    words
}

fn packet_words(arm: &ArmSpec, kind: Kind) -> String {
    match kind {
        Kind::Listing => "a list of the files' paths".into(),
        Kind::Dump => "the files' whole text".into(),
        Kind::Walk => "a tree of the folders".into(),
        Kind::Inventory => "a count of each file name".into(),
        Kind::Search => "search hits for the question's words".into(),
        Kind::Map => "a map of the files ranked best for the task".into(),
        Kind::Template => "one fixed text, the same for every task".into(),
        Kind::Curated => "a hint written for each task".into(),
        Kind::Command => format!("the output of {}", program(&arm.argv().unwrap_or_default())),
        Kind::Notes if arm.is_config() => {
            format!("the agent's files as of `{:.20}`", arm.rev.as_deref().unwrap_or("today"))
        }
        Kind::Notes => {
            let file = names(arm.notes_file());
            match &arm.rev {
                _ if arm.sections => {
                    format!("half the sections of {file}, another half in each run")
                }
                Some(rev) => format!("the notes in {file} as of `{rev:.20}`"),
                None => format!("the notes in {file}"),
            }
        }
    }
}

fn server_words(server: &McpSpec) -> String {
    match server.url {
        Some(_) => "the tools of a remote MCP server".into(),
        None => format!("the tools of the MCP server {}", program(&server.command)),
    }
}

/// A command's program and its first operand. What follows an option is left out, since it may be a key.
fn program(command: &[String]) -> String {
    let words = command.iter().filter(|word| !matches!(word.as_str(), "-y" | "-m"));
    let words = words.take_while(|word| !word.starts_with('-') && !word.contains([':', '=']));
    let words = words.take(2).map(|word| word.rsplit('/').next().unwrap_or(word));
    names([words.collect::<Vec<_>>().join(" ")])
}

/// The sentences of the arm's instructions that most arms do not share.
fn own_instructions(arms: &[ArmSpec], arm: &ArmSpec) -> Option<String> {
    let is_own = |sentence: &&str| {
        let has_it = |other: &&ArmSpec| {
            other.instructions.as_ref().is_some_and(|text| text.contains(sentence.trim()))
        };
        2 * arms.iter().filter(has_it).count() <= arms.len()
    };
    let sentences = arm.instructions.as_ref()?.split_inclusive(['.', '\n']);
    let own: String = sentences.filter(is_own).collect();
    (!own.trim().is_empty()).then(|| quoted(&own))
}

fn has_one_model(plan: &Plan) -> bool {
    plan.models.values().map(|model| &model.name).collect::<BTreeSet<_>>().len() == 1
}

fn has_one_toolbox(plan: &Plan) -> bool {
    plan.spec().arms.iter().map(|arm| arm.toolbox().0).collect::<BTreeSet<_>>().len() == 1
}

fn tool_words(plan: &Plan, arm: &ArmSpec) -> String {
    match plan.tools_of(arm).as_deref() {
        None => "its own tools".into(),
        Some([]) => "no tools".into(),
        Some(tools) => {
            format!("tools to {}", listed(tools.iter().map(|tool| tool.replace('_', " the "))))
        }
    }
}

fn model_words(model: &ModelSpec) -> String {
    let name = names([&model.name]);
    match model.capabilities() {
        can if can.is_managed => format!("the coding agent {name}"),
        can if can.is_searcher => format!("the built-in searcher {name}"),
        can if can.uses_job_tools => format!("the model {name}"),
        _ => format!("the program {name}"),
    }
}

fn answerer(plan: &Plan) -> String {
    let arm = &plan.spec().arms[0];
    let model = plan.model(&arm.name);
    let who = if has_one_model(plan) { model_words(model) } else { "each arm's own model".into() };
    if has_one_toolbox(plan)
        && plan.models.values().all(|model| model.capabilities().uses_job_tools)
    {
        return format!("{who}, with {}", tool_words(plan, arm));
    }
    who
}

fn tasks(plan: &Plan, counted: &[&Task], are_repairs: bool, verdict: &Verdict) -> String {
    let are_past = counted.iter().all(|task| task.fix.is_some());
    let are_planted = counted.iter().all(|task| task.mutation.is_some());
    let number = |noun| count(counted.len(), noun);
    let what = match (are_repairs, are_past) {
        (true, _) if are_planted => format!("{} to fix in", number("planted bug")),
        (true, true) => format!("{} to fix again in", number("past bug")),
        (true, false) => format!("{} to fix in", number("bug")),
        (false, true) => format!("{} whose files are to be found in", number("past change")),
        (false, false) => format!("{} about", number("question")),
    };
    let runs = match plan.spec().replicates {
        1 => "once".to_owned(),
        times => format!("{times} times"),
    };
    let others = match plan.tasks().len() - counted.len() {
        0 => String::new(),
        tasks => format!("; {tasks} more outside the decision"),
    };
    let (corpus, made, planned) = (corpus(plan), verdict.runs, verdict.planned_runs);
    if made < planned {
        return format!(
            "{what} {corpus}, each to be run {runs} in each arm{others}. Only {made} of the {planned} \
             runs were made"
        );
    }
    format!("{what} {corpus}, each run {runs} in each arm{others}")
}

fn corpus(plan: &Plan) -> String {
    let repos = &plan.registered.repos;
    if repos.len() > NAMED_REPOS {
        return format!("{} repositories", repos.len());
    }
    listed(repos.iter().map(|pin| match (&pin.version, &pin.commit) {
        (Some(version), _) => format!("`{}` {version}", pin.name),
        (None, Some(commit)) => format!("`{}` at {commit:.8}", pin.name),
        (None, None) => format!("`{}`", pin.name),
    }))
}

fn score(plan: &Plan, counted: &[&Task], are_repairs: bool) -> String {
    if are_repairs {
        return "1 if the task's tests pass after the run's changes, and otherwise 0.".into();
    }
    let has = |truth: fn(&Task) -> bool| counted.iter().any(|task| truth(task));
    let kinds = [
        (has(|task| !task.gold_files.is_empty()), "files"),
        (has(|task| !task.rubric.is_empty()), "facts"),
        (has(|task| task.set.is_some()), "list items"),
    ];
    let kinds: Vec<_> = kinds.into_iter().filter_map(|(has, kind)| has.then_some(kind)).collect();
    let meaning = match (&kinds[..], plan.spec().grading.measure) {
        (["files"], FileMeasure::Recall) => "The share of the right files that an answer names",
        (["files"], FileMeasure::Precision) => "The share of an answer's files that are right",
        (["files"], FileMeasure::Hit) => "1 if an answer names a right file, and otherwise 0",
        (["files"], FileMeasure::All) => "1 if an answer names every right file, and otherwise 0",
        _ => &format!("From 0 to 1, how well an answer gives the expected {}", listed(kinds)),
    };
    let tests = if has(|task| task.test.is_some()) {
        " A task with tests scores 1 if they pass."
    } else {
        ""
    };
    format!("{meaning}, checked by code.{tests}")
}
