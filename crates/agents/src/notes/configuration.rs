//! The rest of an agent's set-up in a repository: settings, hooks, subagents, skills and servers.

use ctxlab_corpus::has_extension;
use ctxlab_runner::{Error, ModelSpec};
use ctxlab_sandbox::Template;
use jsonc_parser::ParseOptions;
use serde_json::Value;

use super::markdown::mentions;
use super::paths::{contains, is_agent_file, is_instructions, is_prose, join};
use super::{Notes, Tree};
use crate::agent::{self, Project};

impl Notes {
    /// Adds all else that the agent of `spec` loads from `source`. An agent of which nothing is known
    /// gets every agent's files.
    pub fn with_configuration(
        mut self,
        spec: &ModelSpec,
        source: &Template,
    ) -> Result<Self, Error> {
        let read = |path: &str| Ok(source.read(path)?);
        let tree = Tree { paths: source.paths().map(Into::into).collect(), read: &read };
        let project = agent::profile(spec).map(|profile| &profile.project);
        let is_loaded =
            |path: &&String| project.map_or_else(|| is_agent_file(path), |it| loads(it, path));
        let mut pending: Vec<&String> = tree.paths.iter().filter(is_loaded).collect();
        while let Some(path) = pending.pop() {
            // Instruction files are placed as notes.
            let is_skills = path.contains("/skills/");
            if (is_instructions(path) && !is_skills) || self.configuration.contains_key(path) {
                continue;
            }
            self.configuration.insert(path.clone(), read(path)?.unwrap_or_default());
            if let Some(target) = tree.resolve(path)?.filter(|_| source.is_link(path)) {
                pending.extend(tree.below(&target).chain(tree.paths.get(&target)));
            }
        }
        self.add_scripts(&tree)?;
        project.inspect(|project| self.read_settings(project));
        Ok(self)
    }

    /// Adds the scripts and pages that the set-up names elsewhere in the repository. Like the notes'
    /// pages, they are given only where a task's commit lacks them or the arms differ in them, since
    /// they may be the project's own code.
    fn add_scripts(&mut self, tree: &Tree<'_>) -> Result<(), Error> {
        for (file, bytes) in &self.configuration {
            let text = str::from_utf8(bytes).unwrap_or_default();
            for word in text.split('\\').flat_map(mentions) {
                // A path may start with the variable that stands for the checkout.
                let word = word
                    .split_once('/')
                    .filter(|(start, _)| start.is_empty() || start.starts_with('$'))
                    .map_or(word, |(_, rest)| rest);
                let path =
                    join("", word).filter(|it| tree.paths.contains(it) && !is_agent_file(it));
                let Some(path) = path else { continue };
                // Settings name what they run or load, while a skill's page may speak of any code.
                let is_run = !is_prose(file) && (is_script(&path) || is_prose(&path));
                let bytes = (tree.read)(&path)?.filter(|bytes| is_run || bytes.starts_with(b"#!"));
                self.pages.extend(bytes.map(|bytes| (path, bytes)));
            }
        }
        Ok(())
    }

    fn read_settings(&mut self, project: &Project) {
        for &file in project.settings {
            let Some(all) = self.configuration.get(file).and_then(|bytes| parse(file, bytes))
            else {
                continue;
            };
            if let Some(Value::Object(servers)) = all.pointer(project.servers) {
                self.servers.extend(servers.keys().cloned());
            }
            for pointer in project.untestable.iter().filter(|it| all.pointer(it).is_some()) {
                let key = pointer[1..].replace('/', ".");
                self.untested.push(format!(
                    "`{key}` in {file} is not tested, since the agent runs unattended and without the network."
                ));
            }
        }
        self.servers.sort();
        self.servers.dedup();
    }

    /// The files of the set-up beside the notes, with links as their targets' names.
    pub fn configuration(&self) -> &std::collections::BTreeMap<String, Vec<u8>> {
        &self.configuration
    }

    /// The names of the MCP servers that the set-up starts.
    pub fn servers(&self) -> &[String] {
        &self.servers
    }

    /// Sentences on the settings that have no effect in a run.
    pub fn untested(&self) -> &[String] {
        &self.untested
    }

    /// Whether the content of the repository's `path` reaches the agent.
    pub fn covers(&self, path: &str) -> bool {
        self.sources.contains(path)
            || [&self.files, &self.configuration].iter().any(|all| all.contains_key(path))
    }
}

/// Whether `path` is part of any agent's set-up, so that a change to it may change what an agent does.
pub fn is_setup_file(path: &str) -> bool {
    is_agent_file(path) || agent::profiles().any(|profile| loads(&profile.project, path))
}

/// Whether `path`, at any depth, is one of the files of `project` or lies in one of its folders.
fn loads(project: &Project, path: &str) -> bool {
    project.paths.iter().any(|root| contains(path, root))
}

fn parse(file: &str, bytes: &[u8]) -> Option<Value> {
    let text = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
    if has_extension(file, &["toml"]) {
        toml::from_str(text).ok()
    } else {
        jsonc_parser::parse_to_serde_value(text, &ParseOptions::default()).ok()
    }
}

fn is_script(path: &str) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["cjs", "js", "mjs", "py", "rb", "sh", "ts"].contains(&extension)
}
