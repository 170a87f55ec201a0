//! The user's own agent: any program, with the user's variables and network.

use std::path::Path;

use ctxlab_models::Variables;
use ctxlab_runner::{Error, ModelSpec, Outcome, Program};

use super::{ALL, Agent, AgentProfile, Launch, Setting, aider};
use crate::access::Access;
use crate::report::{Printed, Report};

const PROMPT_FILE: &str = "{prompt_file}";
const ANSWER_FILE: &str = "{answer_file}";

pub(super) struct Command;

impl Agent for Command {
    fn name(&self) -> &'static str {
        "command"
    }

    fn profile(&self) -> Option<&'static AgentProfile> {
        None
    }

    fn find(&self, spec: &ModelSpec, base: &Path) -> Result<Program, Error> {
        let line = super::named(spec).and_then(|(_, line)| line).unwrap_or_default();
        let unclosed = || Error::setting(format!("a quote is left open in `{line}`"), "close it");
        let mut words = shlex::split(line).ok_or_else(unclosed)?;
        if words.iter().any(|word| matches!(word.as_str(), "|" | "<" | ">" | "&&" | "{prompt}")) {
            let hint = format!(
                "the prompt arrives on stdin, or in the file {PROMPT_FILE}; put pipes in a script"
            );
            return Err(Error::setting(format!("`{line}` is not run by a shell"), hint));
        }
        words.extend(spec.args.iter().cloned());
        Program::new(&words, base)
    }

    fn access(&self, spec: &ModelSpec, _: Option<&str>, _: &Variables) -> Result<Access, Error> {
        if spec.allow_hosts.is_empty() {
            return Ok(Access::Open);
        }
        let problem = "`allow_hosts` cannot limit a `command:` agent, which has the network";
        Err(Error::setting(problem, format!("remove it, or name one of {}", super::names())))
    }

    fn launch(&self, setting: &Setting<'_>) -> Launch {
        let mut launch = Launch { args: setting.args.to_vec(), ..Launch::default() };
        let mut fill = |placeholder: &str, path: &Path| {
            let is_used = launch.args.iter().any(|word| word.contains(placeholder));
            for word in &mut launch.args {
                *word = word.replace(placeholder, &path.to_string_lossy());
            }
            is_used
        };
        fill("{checkout}", setting.checkout);
        [launch.prompt_file, launch.answer_file] =
            [(PROMPT_FILE, "prompt.txt"), (ANSWER_FILE, "answer.txt")].map(
                |(placeholder, name)| fill(placeholder, &setting.tmp.join(name)).then_some(name),
            );
        launch.env.insert("CTXLAB_SEED", setting.seed.to_string());
        launch
    }

    fn recognises(&self, _: &Printed) -> bool {
        false
    }

    /// Reads the output as that of the agent that `output` names, or that recognises it. Any other
    /// text is the answer.
    fn read(&self, printed: &Printed, spec: &ModelSpec) -> Report {
        let is_meant = |name, is_known| spec.output == name || spec.output == "auto" && is_known;
        let known = ALL.iter().find(|agent| {
            agent.profile().is_some_and(|it| is_meant(it.program, agent.recognises(printed)))
        });
        match known {
            Some(agent) => agent.read(printed, spec),
            None if is_meant(aider::NAME, aider::recognises(printed)) => aider::read(printed),
            None => Report { outcome: Outcome::answered(&printed.text), ..Report::default() },
        }
    }
}

/// Refuses an `output` that names no format.
pub(super) fn check_output(spec: &ModelSpec) -> Result<(), Error> {
    let agents = super::profiles().map(|profile| profile.program);
    let formats: Vec<_> = ["auto", "text"].into_iter().chain(agents).chain([aider::NAME]).collect();
    if formats.contains(&&*spec.output) {
        return Ok(());
    }
    let problem = format!("the model's `output` is `{}`, which is no known format", spec.output);
    Err(Error::setting(problem, format!("use one of {}", formats.join(", "))))
}
