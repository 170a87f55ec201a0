//! The user's own agent: a program run once per job in a checkout.

mod ending;
mod output;

use std::path::Path;
use std::time::{Duration, Instant};

use ctxlab_sandbox::Checkout;

use self::output::Report;
pub use self::output::read_agent_output;
use crate::program::Program;
use crate::{
    AgentOutput, Backend, Capabilities, Cause, Error, Failure, FailureKind, Meter, ModelSpec,
    Outcome, Request, Spending, text,
};

const PROMPT_FILE: &str = "{prompt_file}";
const ANSWER_FILE: &str = "{answer_file}";
const MAX_ANSWER_BYTES: usize = 1 << 20;

pub(crate) struct Agent {
    program: Program,
}

impl Agent {
    pub(crate) fn new(line: &str, spec: &ModelSpec, base: &Path) -> Result<Self, Error> {
        let unclosed = || Error::setting(format!("a quote is left open in `{line}`"), "close it");
        let mut words = shlex::split(line).ok_or_else(unclosed)?;
        if words.iter().any(|word| matches!(word.as_str(), "|" | "<" | ">" | "&&" | "{prompt}")) {
            let hint = format!(
                "the prompt arrives on stdin, or in the file {PROMPT_FILE}; put pipes in a script"
            );
            return Err(Error::setting(format!("`{line}` is not run by a shell"), hint));
        }
        if !spec.allow_hosts.is_empty() {
            let problem = "`allow_hosts` cannot limit a `command:` agent, which has the network";
            return Err(Error::setting(
                problem,
                "remove it, or name `claude-code`, `codex` or `opencode`",
            ));
        }
        words.extend(spec.args.iter().cloned());
        Ok(Self { program: Program::new(&words, base)? })
    }

    fn run(
        &self,
        request: &Request<'_>,
        checkout: &Checkout,
    ) -> Result<ctxlab_io::Finished, Error> {
        let (spec, prompt, tmp) = (request.spec(), request.prompt(), checkout.tmp());
        tmp.write("prompt.txt", &prompt)?;
        let words = self.program.words(&[
            (PROMPT_FILE, &tmp.inside().join("prompt.txt")),
            (ANSWER_FILE, &tmp.inside().join("answer.txt")),
            ("{checkout}", checkout.tree().inside()),
        ]);
        let mut command = checkout.command(words).inherit_env().online();
        for file in &self.program.files {
            command = command.read_only(file);
        }
        for (name, value) in &spec.env {
            command = command.env(name, value);
        }
        if !self.program.mentions(PROMPT_FILE) {
            command = command.stdin(prompt);
        }
        let command = command
            .env("CTXLAB_SEED", request.seed().to_string())
            .timeout(Duration::from_secs_f64(spec.timeout_s))
            .stop_when(watch(request.meter().clone(), spec.output));
        Ok(command.run()?)
    }
}

impl Backend for Agent {
    fn answer(&self, request: &Request<'_>) -> Result<Outcome, Error> {
        let checkout = request.checkout()?;
        let finished = self.run(request, &checkout)?;
        let report =
            Report::read(&request.tidy(&checkout, &finished.stdout), request.spec().output);
        let mut outcome = report.into_outcome(request.corpus());
        let mut lacking = None;
        if self.program.mentions(ANSWER_FILE) {
            let bytes = checkout.tmp().read("answer.txt").ok().flatten();
            let answer = bytes.as_deref().and_then(ctxlab_io::decode).map(|answer| answer.text);
            lacking = answer.is_none().then(|| format!("{ANSWER_FILE} is missing, or is no text"));
            let answer = request.tidy(&checkout, answer.unwrap_or_default().as_bytes());
            outcome.answer = text::without_escapes(&answer).into_owned();
        }
        if finished.truncated || outcome.answer.len() > MAX_ANSWER_BYTES {
            outcome.answer.clear();
            lacking = Some("it printed over 64 MiB, or an answer of over 1 MiB".into());
        }
        let mut outcome = request.conclude(outcome, &finished, &checkout, |_| true)?;
        let lacking =
            lacking.map(|what| Failure::new(FailureKind::Agent, what).because(Cause::Arm));
        outcome.failure = outcome.failure.or(lacking);
        Ok(outcome)
    }

    fn digest(&self) -> Option<String> {
        Some(self.program.digest.clone())
    }

    /// Claude Code reports its cost. The driver halts at the first run that shows otherwise.
    fn capabilities(&self) -> Capabilities {
        Capabilities { reports_cost: true, ..Capabilities::default() }
    }
}

/// Tells `meter` of the tokens in the output so far, and says whether to kill the agent.
fn watch(meter: Meter, format: AgentOutput) -> impl FnMut(&[u8]) -> bool + Send + Sync {
    let (mut read, mut next) = (0, Instant::now());
    move |stdout| {
        let now = Instant::now();
        if stdout.len() > read && now >= next {
            let report = Report::read(&String::from_utf8_lossy(stdout), format);
            // Its last word must not get an agent killed as it exits.
            if report.is_unfinished() {
                let usage = report.outcome.usage.unwrap_or_default();
                meter.set(Spending::unreported(usage, report.outcome.models));
            }
            // However long the output grows, reading it again takes little of the time.
            (read, next) = (stdout.len(), now + now.elapsed() * 50);
        }
        meter.should_stop()
    }
}
