//! A model as the planter or the reporter. Each call is one prompt, with no tools and no memory.

use anyhow::ensure;
use ctxlab_runner::{Model, ModelSpec, Prompt};
use ctxlab_tasks::{AgentError, Mutation, Planter, Reporter, Symptom, TargetFile};
use serde::Deserialize;
use serde_json::json;

use crate::error::hinted;

/// What the planter sees of a file at a time, which fits any model's window.
const EXCERPT_LINES: usize = 80;
const EXCERPT_BYTES: usize = 8000;

const PLANT: &str = "You test a test suite by planting a bug. Change one line of the code as a hurried \
    programmer might: swap arguments, be off by one, or use a wrong operator. The code must still compile. \
    Add no comment. Reply in JSON with the line's number and its new text.";
const REPORT: &str = "You use a program and cannot see its code. Write a bug report of two or three sentences \
    from this output: what happened, and what you expected. Keep the values. Words in [brackets] were \
    removed; do not guess them.";
const REWRITE: &str = "You use a program and cannot see its code. Rewrite these notes as the ticket that \
    you would file: a title, what happens now, and what should happen. The cases will be attached. Keep names, values \
    and messages exactly. Do not say how or where to change the code. Words in [brackets] were removed; do not \
    guess them. Reply with the ticket alone.";

pub(super) struct Agent(Model);

impl Agent {
    pub(super) fn connect(name: &str, endpoint: Option<&str>) -> anyhow::Result<Self> {
        let mut spec = ModelSpec::named(name);
        spec.endpoints.extend(endpoint.map(Into::into));
        let model = ctxlab_agents::builder(&spec, ".".as_ref())?.connect()?;
        // An agent program has tools of its own, with which a reporter could look at the code.
        ensure!(
            model.capabilities().uses_job_tools && !model.capabilities().is_searcher,
            hinted(
                format!("`{name}` cannot plant or report"),
                "name an `ollama:` or `openai:` model, or leave the flag out"
            )
        );
        Ok(Self(model))
    }
}

impl Reporter for Agent {
    fn report(&self, symptom: &Symptom) -> Result<String, AgentError> {
        Ok(self.0.complete(&Prompt::new(symptom.as_str()).system(REPORT))?.text)
    }
}

/// A reporter that is given all that is known of a change's behaviour.
pub(super) struct Rewriter(pub(super) Agent);

impl Reporter for Rewriter {
    fn report(&self, notes: &Symptom) -> Result<String, AgentError> {
        Ok(self.0.0.complete(&Prompt::new(notes.as_str()).system(REWRITE))?.text)
    }
}

impl Planter for Agent {
    fn propose(&self, target: &TargetFile<'_>) -> Result<Vec<Mutation>, AgentError> {
        #[derive(Deserialize)]
        struct Reply {
            line: usize,
            text: String,
        }
        let TargetFile { path, text, wanted, seed, .. } = *target;
        let schema = json!({
            "type": "object", "required": ["line", "text"], "additionalProperties": false,
            "properties": { "line": { "type": "integer" }, "text": { "type": "string" } },
        });
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let excerpts = lines
            .chunks(EXCERPT_LINES)
            .enumerate()
            .cycle()
            .skip(seed as usize % lines.len().max(1));
        let mut mutations = Vec::new();
        for (attempt, (part, excerpt)) in (0..).zip(excerpts.take(wanted)) {
            let numbered = (part * EXCERPT_LINES + 1..).zip(excerpt);
            let mut code: String = numbered
                .flat_map(|(number, line)| [format!("{number}: "), (*line).into()])
                .collect();
            code.truncate(code.floor_char_boundary(EXCERPT_BYTES));
            let prompt =
                Prompt::new(format!("{path}\n\n{code}")).system(PLANT).schema(schema.clone());
            let reply = self.0.complete(&prompt.seed((seed as u32).wrapping_add(attempt)))?.text;
            let reply = serde_json::from_str::<Reply>(&reply).ok();
            // A reply that changes nothing counts as an invalid fault, so that it shows in the
            // totals.
            let mutation =
                reply.and_then(|reply| replace_line(path, &lines, reply.line, &reply.text));
            let mutation = mutation.unwrap_or_else(|| Mutation::new(path, 0, "", ""));
            if !mutations.contains(&mutation) {
                mutations.push(mutation);
            }
        }
        Ok(mutations)
    }
}

/// Keeps the line's indentation and its end, which models are careless with.
fn replace_line(path: &str, lines: &[&str], number: usize, new: &str) -> Option<Mutation> {
    let (before, [line, ..]) = lines.split_at_checked(number.checked_sub(1)?)? else { return None };
    let offset =
        before.iter().map(|line| line.len()).sum::<usize>() + line.len() - line.trim_start().len();
    Some(Mutation::new(path, offset, line.trim(), new.trim()))
}
