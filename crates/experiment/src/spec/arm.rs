//! `[packet]` and `[[arm]]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::model::Overrides;
use ctxlab_corpus::Globs;
use ctxlab_models::McpSpec;
use ctxlab_packer::{Framing, Unit};
use ctxlab_provenance::Citation;
use ctxlab_ranker::Signals;
use ctxlab_runner::ModelSpec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bail, ensure};

/// A tool that ctxlab itself provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ToolName {
    Edit,
    List,
    Read,
    Search,
    SearchIndex,
}

impl ToolName {
    const ALL: [Self; 5] = [Self::List, Self::Search, Self::Read, Self::Edit, Self::SearchIndex];
    const DEFAULT: [Self; 3] = [Self::List, Self::Search, Self::Read];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Edit => "edit",
            Self::List => "list",
            Self::Read => "read",
            Self::Search => "search",
            Self::SearchIndex => "search_index",
        }
    }

    fn called(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|tool| tool.as_str() == name);
        found.ok_or_else(|| unknown("tools", name, &Self::ALL.map(Self::as_str)))
    }
}

/// What all packets have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PacketSpec {
    /// The most that a packet may take, its header included.
    pub(crate) budget: usize,
    /// What the budget counts: `tokens`, `cl100k`, `chars`, or `{ tokenizer = "tokenizer.json" }`.
    pub(crate) unit: Unit,
    /// How sections and files are marked.
    pub(crate) framing: Framing,
}

impl Default for PacketSpec {
    fn default() -> Self {
        Self { budget: 4000, unit: Unit::default(), framing: Framing::default() }
    }
}

/// A string, or a list of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub(crate) enum Strings {
    One(String),
    Many(Vec<String>),
}

impl Strings {
    /// A command's words; `None` if it has none, or leaves a quote open.
    pub(crate) fn argv(&self) -> Option<Vec<String>> {
        let argv = match self {
            Self::One(line) => shlex::split(line)?,
            Self::Many(argv) => argv.clone(),
        };
        (!argv.is_empty()).then_some(argv)
    }

    pub(crate) fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

/// One treatment: the packet and the tools that the model gets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ArmSpec {
    /// What results call it.
    pub(crate) name: String,
    /// What its packet holds: `none`, `listing`, `dump`, `walk`, `inventory`, `search`, `map`,
    /// `template`, `curated`, `notes`, `command` or `config`, which is all of a coding
    /// agent's files, or a list of these. Default: the name.
    pub(crate) kind: Option<Strings>,
    /// The text of a `template`.
    pub(crate) text: Option<String>,
    /// The file of `notes` (default `AGENTS.md`), which other arms cannot see, or of a `template`.
    pub(crate) file: Option<String>,
    /// The program whose output is the packet. It runs in a scratch checkout, through no shell.
    pub(crate) command: Option<Strings>,
    /// This arm's budget, in place of the common one.
    pub(crate) budget: Option<usize>,
    /// The ranker's signals, for `map` and the `search_index` tool.
    pub(crate) signals: Signals,
    /// A model that orders the ten best files of the `map`, with the keys of `[model]`, as in
    /// `rerank.name = "ollama:NAME"`. Its tokens count toward each of the arm's runs.
    pub(crate) rerank: Option<ModelSpec>,
    /// The most tokens in a request to rerank. Default: 3,000.
    pub(crate) rerank_budget: Option<usize>,
    /// Stop unless the packet is whole.
    pub(crate) require_full: bool,
    /// Stop unless each of these globs matches a file, and the packet has all that it matches.
    pub(crate) expect_file: Option<Strings>,
    /// The files that its text was written from, each with the hash that it had then.
    #[schemars(with = "Vec<BTreeMap<String, String>>")]
    pub(crate) cites: Vec<Citation>,
    /// The commit that its index or text was made at. Stop if a task is at another.
    pub(crate) built_at: Option<String>,
    /// Replaces the instructions that open the prompt; `{repo}` stands for the repository's name.
    pub(crate) instructions: Option<String>,
    /// Blank the repository's name in the question.
    pub(crate) hide_repo: bool,
    /// Of `list`, `search`, `read`, `edit` and `search_index`. Default: the first three.
    pub(crate) tools: Option<Vec<String>>,
    /// MCP servers whose tools it gets too.
    pub(crate) mcp: Vec<McpSpec>,
    /// Globs of files that are gone from its packets, tools and checkouts.
    pub(crate) withhold: Vec<String>,
    /// Files to put in its checkout: a path there, and the file to copy, relative to the spec.
    pub(crate) add: BTreeMap<String, PathBuf>,
    /// Another arm that this one is meant to equal: an A/A pair, to measure noise.
    pub(crate) same_as: Option<String>,
    /// Take the `notes` as they are at this revision, and not as they are today.
    pub(crate) rev: Option<String>,
    /// Folders, each with a `SKILL.md`, that a coding agent gets as skills. Relative to the spec.
    pub(crate) skills: Vec<PathBuf>,
    /// Give each run half the sections of the `notes`, to find what each section does.
    pub(crate) sections: bool,
    /// In a study of sections, the part of the notes that one run gets.
    #[serde(skip)]
    pub(crate) notes_text: Option<String>,
    /// Overrides of `[model]` for this arm, such as `name`, `args` and `prices`.
    #[serde(skip_serializing_if = "Overrides::is_empty")]
    #[schemars(with = "ModelSpec")]
    pub(crate) model: Overrides,
}

/// One thing that a packet can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Listing,
    Dump,
    Walk,
    Inventory,
    Search,
    Map,
    Template,
    Curated,
    Notes,
    Command,
}

/// The kind of notes that brings the rest of the agent's set-up with it.
const CONFIG: &str = "config";

const KINDS: [(&str, Option<Kind>); 13] = [
    ("none", None),
    ("listing", Some(Kind::Listing)),
    ("dump", Some(Kind::Dump)),
    ("walk", Some(Kind::Walk)),
    ("inventory", Some(Kind::Inventory)),
    ("search", Some(Kind::Search)),
    ("hits", Some(Kind::Search)),
    ("map", Some(Kind::Map)),
    ("template", Some(Kind::Template)),
    ("curated", Some(Kind::Curated)),
    ("notes", Some(Kind::Notes)),
    (CONFIG, Some(Kind::Notes)),
    ("command", Some(Kind::Command)),
];

fn kind_called(name: &str) -> Result<Option<Kind>> {
    let found = KINDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|(_, kind)| *kind).ok_or_else(|| unknown("kind", name, &KINDS.map(|kind| kind.0)))
}

fn unknown(key: &str, word: &str, known: &[&'static str]) -> Error {
    let hint = match ctxlab_io::nearest(word, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("set `{key}` from these: {}", known.join(", ")),
    };
    Error::new(format!("`{word}` is no {} of an arm", key.trim_end_matches('s')), hint)
}

impl ArmSpec {
    pub(crate) fn check(&self) -> Result<()> {
        let kinds = self.kinds()?;
        let has = |kind| kinds.contains(&kind);
        let file_is_used = has(Kind::Notes) || (has(Kind::Template) && self.text.is_none());
        for (key, kind, is_unused) in [
            ("text", "template", self.text.is_some() && !has(Kind::Template)),
            ("command", "command", self.command.is_some() && !has(Kind::Command)),
            ("rerank", "map", self.rerank.is_some() && !has(Kind::Map)),
            ("rev", "notes", self.rev.is_some() && !has(Kind::Notes)),
            ("sections", "notes", self.sections && !has(Kind::Notes)),
            ("file", "notes", self.file.is_some() && !file_is_used),
        ] {
            ensure!(
                !is_unused,
                format!("`{key}` would not reach the model"),
                format!("add `{kind}` to the arm's `kind`")
            );
        }
        if has(Kind::Template) && self.text.is_none() && (has(Kind::Notes) || self.file.is_none()) {
            bail!("a template has no text", "give it as `text`, or in a `file`");
        }
        ensure!(
            !self.is_config() || (self.file.is_none() && !self.sections),
            "`config` is all of the agent's files, so it takes neither `file` nor `sections`",
            "remove that key, or use the kind `notes`"
        );
        if let Some(model) = &self.rerank {
            ctxlab_agents::validate(model)?;
            ensure!(
                !model.capabilities().is_searcher && !self.sections,
                "a reranker needs a model, and an arm that is no study of sections",
                "write `rerank.name = \"ollama:NAME\"`, or name another back end"
            );
        }
        ensure!(
            self.rerank.is_some() || self.rerank_budget.is_none(),
            "`rerank_budget` has no effect without `rerank`",
            "name a model with `rerank.name`, or remove the key"
        );
        if has(Kind::Command) {
            self.argv()?;
        }
        ensure!(
            !kinds.is_empty() || !(self.require_full || self.expect_file.is_some()),
            "it has no packet to check",
            "give it a `kind`, such as `dump`"
        );
        for name in self.tools.iter().flatten() {
            ToolName::called(name)?;
        }
        Globs::new(self.withhold.iter().chain(self.expected_files()))?;
        Ok(())
    }

    /// Its built-in tools. [`check`](Self::check) has refused any other name.
    pub(crate) fn tool_names(&self) -> Vec<ToolName> {
        match &self.tools {
            Some(names) => names.iter().flat_map(|name| ToolName::called(name)).collect(),
            None => ToolName::DEFAULT.to_vec(),
        }
    }

    /// Whether it sets `tools` to anything but the default, which every coding agent has anyway.
    pub(crate) fn has_other_tools(&self) -> bool {
        self.toolbox().0 != Self::default().toolbox().0
    }

    pub(crate) fn has_tools(&self) -> bool {
        !(self.tool_names().is_empty() && self.mcp.is_empty())
    }

    /// What its packet holds, in order. Without `kind`, this is inferred from the arm's name, or
    /// else from its other keys.
    pub(crate) fn kinds(&self) -> Result<Vec<Kind>> {
        if let Some(names) = &self.kind {
            return names.as_slice().iter().filter_map(|n| kind_called(n).transpose()).collect();
        }
        Ok(Vec::from_iter(match kind_called(&self.name) {
            Ok(kind) if !self.name.eq_ignore_ascii_case(CONFIG) || self.is_config() => kind,
            _ if self.text.is_some() => Some(Kind::Template),
            _ if self.rerank.is_some() => Some(Kind::Map),
            _ if self.command.is_some() => Some(Kind::Command),
            _ if self.file.is_some() || self.rev.is_some() || self.sections => Some(Kind::Notes),
            _ if self.differs_otherwise() => None,
            named => named?,
        }))
    }

    /// Whether it is a treatment even without a packet.
    fn differs_otherwise(&self) -> bool {
        self.tools.is_some()
            || self.instructions.is_some()
            || self.hide_repo
            || !self.model.is_empty()
            || !self.skills.is_empty()
            || !(self.mcp.is_empty() && self.withhold.is_empty() && self.add.is_empty())
    }

    /// Whether it gets all of its agent's files. Its name says so only if no other key says otherwise.
    pub(crate) fn is_config(&self) -> bool {
        if let Some(names) = &self.kind {
            return names.as_slice().iter().any(|name| name.eq_ignore_ascii_case(CONFIG));
        }
        let has_other_kind = self.text.is_some()
            || self.rerank.is_some()
            || self.command.is_some()
            || self.file.is_some()
            || self.rev.is_some()
            || self.sections;
        self.name.eq_ignore_ascii_case(CONFIG) && !has_other_kind && !self.differs_otherwise()
    }

    /// The file that holds its notes, if it is a `notes` arm.
    pub(crate) fn notes_file(&self) -> Option<&str> {
        let has_notes = self.kinds().is_ok_and(|kinds| kinds.contains(&Kind::Notes));
        has_notes.then(|| self.file.as_deref().unwrap_or("AGENTS.md").trim_start_matches("./"))
    }

    pub(crate) fn expected_files(&self) -> &[String] {
        self.expect_file.as_ref().map_or(&[], Strings::as_slice)
    }

    pub(crate) fn argv(&self) -> Result<Vec<String>> {
        self.command.as_ref().and_then(Strings::argv).ok_or_else(|| {
            Error::new("it names no program", "write it as `command = [\"repomix\", \"--stdout\"]`")
        })
    }

    /// Everything that it can call, in a form that compares equal when that is the same.
    pub(crate) fn toolbox(&self) -> (Vec<ToolName>, &[McpSpec], Option<&Signals>) {
        let mut names = self.tool_names();
        names.sort_unstable();
        names.dedup();
        let signals = names.contains(&ToolName::SearchIndex).then_some(&self.signals);
        (names, &self.mcp, signals)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arm_called_config_gets_the_whole_set_up_unless_a_key_gives_it_another_kind() {
        for name in ["config", "Config"] {
            let arm = ArmSpec { name: name.into(), budget: Some(16_000), ..ArmSpec::default() };
            assert!(arm.is_config() && arm.notes_file().is_some());
            let template = ArmSpec { text: Some("Be brief.".into()), ..arm };
            assert!(!template.is_config() && template.notes_file().is_none());
        }
    }
}
