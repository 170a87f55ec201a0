//! Checks that a model drafts from the prose of the notes, for the user to review.

use std::fmt::Write as _;

use ctxlab_runner::Prompt;
use ctxlab_words::Setting;
use serde::Serialize;
use serde_json::{Value, json};

use super::{CheckSpec, Coverage, NoteLines};
use crate::error::{Result, ensure};
use crate::plan::Local;
use crate::runs::{Backends, connect};
use crate::same_notes::with_context;
use crate::spec::Spec;

const KINDS: [&str; 6] = ["ran", "never_ran", "never_adds", "changes", "never_changes", "passes"];
const INSTRUCTIONS: &str = "\
Below are a repository's notes for coding agents, with the source of each line before it. Write a check \
for each rule that code can verify from the shell commands or the patch of an agent that fixes a bug. \
Leave out descriptions, matters of taste, and rules about commits and pull requests. Use no tools.

A check has a short `name`, a `kind` and a `value`:
- ran: a regular expression that one of the agent's commands must match
- never_ran: a regular expression that none of its commands may match
- never_adds: a regular expression that no line added by its patch may match
- changes: globs, separated by commas, of which the patch must touch one
- never_changes: globs that the patch must not touch
- passes: a command that must succeed, without a network, once the patch is applied
Regular expressions have no look-around. If the rule holds only when certain files change, give their \
globs as `when`, and otherwise leave it empty. `source` is the line that states the rule, as FILE:LINE \
or FILE:FIRST-LAST.";

/// The checks that a model drafted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Draft {
    /// Their `[[check]]` tables, to go at the end of the spec.
    #[serde(skip)]
    pub toml: String,
    /// How many there are.
    pub checks: usize,
    /// How many more were dropped, because they did not parse or cited no line of the notes.
    pub dropped: usize,
    /// How much of the notes they speak for.
    pub coverage: Coverage,
}

impl Draft {
    /// Asks the model of `spec` once.
    pub(crate) fn ask(spec: &Spec, backends: &Backends) -> Result<Self> {
        let (spec, local) = Local::resolve(spec)?;
        let corpora = local.corpora(&spec, None, &[])?;
        let notes =
            with_context(&spec, &local.base, &corpora, |it| NoteLines::of(it, corpora.sole()))?;
        ensure!(
            !notes.is_empty(),
            "no arm has notes to draft checks from",
            "choose the preset `agents-md` or `sections`"
        );
        ensure!(
            !spec.model.capabilities().is_searcher,
            "drafting checks takes a model, and `baseline` is none",
            "name the model or the agent that you use",
            Setting::Model
        );
        let lines =
            notes.all().into_iter().map(|(file, number, line)| format!("{file}:{number}  {line}"));
        let prompt =
            Prompt::new(lines.collect::<Vec<_>>().join("\n")).system(INSTRUCTIONS).schema(schema());
        let reply = connect(&spec.model, &local.base, None, backends)?.complete(&prompt)?;
        Ok(Self::read(&reply.text, &notes))
    }

    fn read(reply: &str, notes: &NoteLines) -> Self {
        // A server that does not enforce the schema lets the model write around its JSON.
        let mut documents = reply.match_indices('{').filter_map(|(at, _)| {
            serde_json::Deserializer::from_str(&reply[at..]).into_iter::<Value>().next()?.ok()
        });
        let drafts = documents.find_map(|document| document["checks"].as_array().cloned());
        let (mut checks, mut toml) = (Vec::new(), String::new());
        for check in drafts.iter().flatten().filter_map(parse) {
            let quoted =
                notes.quote(check.source.as_ref()).join(" ").replace(char::is_control, " ");
            let table = toml::to_string(&check).ok().filter(|_| !quoted.is_empty());
            checks.push(check);
            let Some(table) = table.filter(|_| CheckSpec::validate(&checks).is_ok()) else {
                checks.pop();
                continue;
            };
            let _ = write!(toml, "\n# Drafted by a model from: {quoted}\n[[check]]\n{table}");
        }
        let coverage = notes.coverage(checks.iter().filter_map(|check| check.source.as_ref()));
        let dropped = drafts.map_or(1, |drafts| drafts.len() - checks.len());
        Self { toml, checks: checks.len(), dropped, coverage }
    }
}

fn schema() -> Value {
    let object = |properties: Value| {
        let required: Vec<_> =
            properties.as_object().into_iter().flat_map(|all| all.keys()).collect();
        json!({ "type": "object", "required": required, "properties": properties, "additionalProperties": false })
    };
    let (text, kind) = (json!({ "type": "string" }), json!({ "type": "string", "enum": KINDS }));
    let check =
        object(json!({ "source": text, "name": text, "kind": kind, "value": text, "when": text }));
    object(json!({ "checks": { "type": "array", "items": check } }))
}

fn parse(draft: &Value) -> Option<CheckSpec> {
    let kind = draft["kind"].as_str().filter(|kind| KINDS.contains(kind))?;
    let when = Some(&draft["when"]).filter(|when| **when != "" && **when != json!([]));
    let keys = json!({ "name": draft["name"], kind: draft["value"], "when": when, "source": draft["source"] });
    serde_json::from_value(keys).ok()
}
