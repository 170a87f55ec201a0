//! aider's output. It is started only as a `command:`.

use ctxlab_runner::{Evidence, Usage};

use crate::report::{Printed, Report, State, ToolUse};

pub(super) const NAME: &str = "aider";
const BANNER: &str = "Aider v";

pub(super) fn recognises(printed: &Printed) -> bool {
    printed.text.lines().take(60).any(|line| line.starts_with(BANNER))
}

/// It prints a banner, then each reply followed by a line of rounded token counts. It exits with 0
/// even when its model fails.
pub(super) fn read(printed: &Printed) -> Report {
    let mut report = Report::default();
    let lines = printed.text.lines().skip_while(|line| !line.starts_with(BANNER));
    let mut reply = Vec::new();
    for line in lines.skip_while(|line| !line.trim().is_empty()) {
        if let Some(counts) = line.strip_prefix("Tokens: ") {
            let counts = counts.split(" Cost:").next().unwrap_or(counts);
            let [input, output, cached] =
                ["sent", "received", "cache hit"].map(|w| rounded(counts, w));
            let mut usage = Usage::new(input, output, cached);
            usage.estimated = true;
            *report.outcome.usage.get_or_insert_default() += usage;
            report.outcome.calls += 1;
            report.outcome.answer = std::mem::take(&mut reply).join("\n");
        } else if let Some(path) = line.strip_prefix("Applied edit to ") {
            let edited = vec![path.trim().into()];
            report.uses.push(ToolUse { tool: "edit".into(), edited, ..ToolUse::default() });
        } else if !line.starts_with("Cost: ") {
            reply.push(line.trim_end());
        }
    }
    // It shows a failed request under the name of the library that made it.
    if report.outcome.calls == 0 || reply.iter().any(|line| line.starts_with("litellm.")) {
        let said = format!("its model gave no reply: {}", reply.join(" "));
        report.state = State::Failed(Evidence::of_report(&said));
    }
    report
}

/// The number before `what` in `2.4k sent, 310 received.`
fn rounded(counts: &str, what: &str) -> u64 {
    let mut parts = counts.split(", ").map(|part| part.trim().trim_end_matches('.'));
    let number = parts.find_map(|part| part.strip_suffix(what)).unwrap_or("").trim();
    let (digits, scale) = number.strip_suffix('k').map_or((number, 1.0), |digits| (digits, 1e3));
    (digits.parse::<f64>().unwrap_or(0.0) * scale).round() as u64
}
