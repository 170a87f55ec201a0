//! The `command` arm: another program's output as a packet.

use std::path::Path;
use std::time::Duration;

use ctxlab_corpus::Corpus;
use ctxlab_io::Process;
use ctxlab_sandbox::Template;

use crate::error::{Error, Result, ensure};

const TIME_LIMIT: Duration = Duration::from_mins(15);
const LARGEST_OUTPUT: usize = 256 << 20;
/// The placeholder for the question. It is replaced only where it is a whole argument, so that a
/// question can never become part of a script.
pub(super) const QUESTION: &str = "{question}";

/// Runs `argv` in a scratch checkout of `corpus`, which has no history, and returns what it printed.
pub(super) fn output(
    argv: &[String],
    corpus: &Corpus,
    base: &Path,
    question: &str,
    budget: usize,
) -> Result<String> {
    let checkout = Template::corpus(corpus)?.unpack()?;
    let fill = |argument: &String| match argument.as_str() {
        QUESTION => question.to_owned(),
        other => other
            .replace("{budget}", &budget.to_string())
            .replace("{spec_dir}", &base.to_string_lossy()),
    };
    let program = fill(&argv[0]);
    let is_path = program.contains(std::path::is_separator);
    let mut command =
        checkout.command(if is_path { base.join(&program) } else { (&program).into() });
    command.args(argv[1..].iter().map(fill));
    let finished = Process::new(command).timeout(TIME_LIMIT).max_output(LARGEST_OUTPUT).run()?;

    let hint = "it must print the packet on stdout and exit with 0";
    ensure!(!finished.timed_out, format!("`{program}` ran for over 15 minutes"), hint);
    ensure!(!finished.truncated, format!("`{program}` printed over 256 MiB"), hint);
    let stderr = String::from_utf8_lossy(&finished.stderr);
    let last_words = stderr.trim().lines().next_back().unwrap_or("it gave no reason");
    ensure!(finished.success(), format!("`{program}` failed: {last_words}"), hint);
    let printed = ctxlab_io::decode(&finished.stdout);
    let printed =
        printed.ok_or_else(|| Error::new(format!("`{program}` printed binary data"), hint))?;
    Ok(checkout.relative(&printed.text))
}
