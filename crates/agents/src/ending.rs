//! What an agent's program left, and the evidence of how it ended. The runner gives the cause.

use std::time::Duration;

use ctxlab_io::Finished;
use ctxlab_runner::text::{files_named, tail, without_escapes};
use ctxlab_runner::{End, Evidence, Outcome, Request, UpstreamError, Work};
use ctxlab_sandbox::{Checkout, Patch};

use crate::Stop;
use crate::report::{Report, State};
use crate::session::Ended;
use crate::timeline::Timeline;

const MAX_ANSWER_BYTES: usize = 1 << 20;
/// How much of the end of an output is taken as the reason for a failure.
const REASON_BYTES: usize = 400;

/// What a program printed, with paths relative to `checkout`.
pub(crate) fn relative(checkout: &Checkout, output: &[u8]) -> String {
    let root = checkout.tree().inside().to_string_lossy();
    let text = String::from_utf8_lossy(output);
    text.replace(&format!("{root}{}", std::path::MAIN_SEPARATOR), "").replace(&*root, ".")
}

/// The end of what a program printed as errors, on one line.
pub(crate) fn last_words(finished: &Finished) -> String {
    end_of(&String::from_utf8_lossy(&finished.stderr)).replace(char::is_control, " ")
}

fn end_of(output: &str) -> String {
    tail(without_escapes(output).as_bytes(), REASON_BYTES)
}

/// Completes what was read from a program's output with its answer file, its changes to the paths
/// that `keep` accepts, and any failure.
pub(crate) fn conclude(
    request: &Request<'_>,
    report: Report,
    ended: &Ended,
    checkout: &Checkout,
    keep: impl Fn(&str) -> bool,
) -> Outcome {
    let began: Vec<_> = report.uses.iter().map(|call| call.began).collect();
    let (mut outcome, state) = report.into_outcome(request.corpus());
    let stop = ended.record.as_ref().and_then(|record| record.stop);
    if ended.finished.cancelled && matches!(stop, None | Some(Stop::Spending)) {
        outcome.failure = Some(Evidence::interrupted().into());
        return outcome;
    }
    let unreadable = read_answer(&mut outcome, ended, checkout);
    let lost = request.add_changes(&mut outcome, checkout, keep).err().map(|error| match error {
        ctxlab_sandbox::Error::Interrupted => Evidence::interrupted(),
        ctxlab_sandbox::Error::Removed => Evidence::new(End::Unreadable, error.to_string()),
        // What it left may have been right, and cannot be graded.
        _ => Evidence::of_report(&error.to_string()).after_work(true),
    });
    let mut timeline = Timeline { steps: &mut outcome.steps, began: &began };
    if let Some(record) = &ended.record {
        timeline.count(&record.replies);
    }
    let patch = outcome.patch.as_deref().and_then(|text| Patch::new(text).ok());
    for path in patch.iter().flat_map(Patch::paths) {
        if let Some(seen) = ctxlab_io::lock(&ended.sightings).of(&path) {
            timeline.add_edit(path, seen);
        }
    }
    let failed = evidence(request, &outcome, state, ended, checkout);
    // An error of the provider's comes first, since all else may have followed from it.
    let evidence = match failed {
        Some(failed) if failed.upstream.is_some() => Some(failed),
        failed => lost.or(failed).or(unreadable),
    };
    outcome.failure = evidence.map(Into::into);
    outcome
}

/// Takes the answer from its file, if it has one. Returns the evidence if it cannot be kept.
fn read_answer(outcome: &mut Outcome, ended: &Ended, checkout: &Checkout) -> Option<Evidence> {
    let mut problem = None;
    if let Some(file) = ended.answer_file {
        let bytes = checkout.tmp().read(file).ok().flatten();
        let answer = bytes.as_deref().and_then(ctxlab_io::decode).map(|answer| answer.text);
        problem = answer.is_none().then_some("{answer_file} is missing, or is no text");
        let answer = relative(checkout, answer.unwrap_or_default().as_bytes());
        outcome.answer = without_escapes(&answer).into_owned();
    }
    if ended.finished.truncated || outcome.answer.len() > MAX_ANSWER_BYTES {
        outcome.answer.clear();
        problem = Some("it printed over 64 MiB, or an answer of over 1 MiB");
    }
    problem.map(|problem| Evidence::new(End::Unreadable, problem))
}

/// What the exit, the output and the proxy show of a run that did not end well. The proxy knows what
/// the upstream did, which the other two only hint at.
fn evidence(
    request: &Request<'_>,
    outcome: &Outcome,
    state: State,
    ended: &Ended,
    checkout: &Checkout,
) -> Option<Evidence> {
    let (Ended { finished, record, .. }, spec) = (ended, request.spec());
    let (stop, seen) = record.as_ref().map_or((None, None), |it| (it.stop, it.error.as_ref()));
    let waited = match (record, &state) {
        (Some(record), _) => record.waited(),
        (None, State::AwaitingReply) if finished.timed_out => ended.silence,
        (None, _) => Duration::ZERO,
    };
    let stated = match state {
        State::Failed(stated) => Some(stated),
        State::Done => UpstreamError::in_answer(&outcome.answer)
            .map(|error| Evidence::of_report(&error.message)),
        _ if finished.success() => {
            Some(Evidence::new(End::Error, "it printed no `result`, and its output ends early"))
        }
        _ => None,
    };
    // An agent may take half a reply for its answer, and exit as if all were well.
    let is_cut_short = record.as_ref().is_some_and(|record| record.has_lost_last_turn);
    let has_failed = !finished.success() || stated.is_some() || is_cut_short;
    let (stdout, stderr) = (end_of(&outcome.answer), end_of(&relative(checkout, &finished.stderr)));
    let exit = |end, how: String| {
        let said = if stderr.is_empty() && stated.is_none() { &stdout } else { &stderr };
        let reason = format!("{} {said}", stated.as_ref().map_or("", |stated| &stated.message));
        let gap = if reason.trim().is_empty() { "" } else { ": " };
        Evidence::new(end, format!("{how}{gap}{}", reason.trim()))
    };
    let mut evidence = match (stop, seen, finished.code) {
        (Some(Stop::Turns), ..) => {
            let limit = spec.max_turns.unwrap_or_default();
            Evidence::new(End::TurnLimit, format!("stopped after `max_turns` = {limit}"))
        }
        _ if !has_failed => return None,
        (Some(Stop::Spending), ..) => Evidence::interrupted(),
        _ if finished.timed_out => {
            exit(End::TimeLimit, format!("killed after `timeout_s` = {}", spec.timeout()))
        }
        (_, Some(error), _) => Evidence::of_request(error.clone()),
        (.., Some(0)) => stated.clone()?,
        (.., Some(status)) => {
            let limit = stated.as_ref().map(|it| it.end).filter(|end| *end != End::Error);
            exit(limit.unwrap_or(End::Exit(status)), format!("it ended with status {status}"))
        }
        (.., None) => exit(End::Signal, "it ended with a signal".into()),
    };
    evidence.upstream = seen.cloned().or(stated.and_then(|stated| stated.upstream));
    evidence.waited = waited.div_duration_f64(finished.elapsed);
    if let Some(record) = record {
        if record.opening.is_none() && record.stop.is_none() {
            evidence.work = Work::NoRequest;
            evidence.message = format!("the agent sent no request; {}", evidence.message);
        }
        return Some(evidence.after_work(record.turns > 0));
    }
    let has_worked = !(outcome.steps.is_empty() && outcome.edits.is_empty())
        || outcome.usage.is_some_and(|usage| usage.output > 0)
        || !files_named(&stdout, request.corpus()).is_empty();
    let output = format!("{stdout}\n{stderr}");
    Some(evidence.with_output(&output, &request.prompt()).after_work(has_worked))
}
