//! Context that reaches a coding agent where the agent itself looks for it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ctxlab_agents::{Notes, mcp_mark, skill_mark};
use ctxlab_models::McpSpec;
use ctxlab_runner::{ModelSpec, Native, Skill};
use ctxlab_sandbox::Template;
use serde_json::json;

use crate::checkouts::Checkouts;
use crate::earlier::Format;
use crate::error::{Error, Result, ensure};
use crate::spec::{ArmSpec, Models, Spec};

/// The size limit for a skill. Real skills are far smaller.
const LARGEST_SKILL: u64 = 64 << 20;

/// Each arm's notes, skills and servers.
pub(crate) struct Context<'a> {
    pub(crate) spec: &'a Spec,
    pub(crate) models: &'a Models,
    pub(crate) checkouts: &'a Checkouts,
    /// The folder that the spec's paths are relative to.
    pub(crate) base: &'a Path,
    pub(crate) memo: &'a Memo,
    pub(crate) format: Format,
}

/// The key for notes that have been read: the arm that has them, the arm whose agent loads them,
/// and the repository.
type Key = (String, String, Option<usize>);

/// The notes that have been read.
#[derive(Default)]
pub(crate) struct Memo(Mutex<HashMap<Key, Arc<Notes>>>);

impl Context<'_> {
    /// The notes of `arm` for the repository at `position`, as its own agent loads them.
    pub(crate) fn notes(&self, arm: &ArmSpec, position: Option<usize>) -> Result<Arc<Notes>> {
        match (&arm.notes_text, arm.notes_file()) {
            (Some(text), Some(name)) => {
                Ok(Notes::from_text(&self.models[&arm.name], name, text)?.into())
            }
            _ => self.whole_notes(arm, arm, position),
        }
    }

    /// All the notes of `arm`, as the agent of `reader` would load them.
    fn whole_notes(
        &self,
        arm: &ArmSpec,
        reader: &ArmSpec,
        position: Option<usize>,
    ) -> Result<Arc<Notes>> {
        let mut known = ctxlab_io::lock(&self.memo.0);
        let key = (arm.name.clone(), reader.name.clone(), position);
        if let Some(notes) = known.get(&key) {
            return Ok(Arc::clone(notes));
        }
        let notes = self.read_notes(arm, &self.models[&reader.name], position)?;
        Ok(Arc::clone(known.entry(key).or_insert(notes.into())))
    }

    fn read_notes(
        &self,
        arm: &ArmSpec,
        model: &ModelSpec,
        position: Option<usize>,
    ) -> Result<Notes> {
        let Some(name) = arm.notes_file() else { return Ok(Notes::default()) };
        let files = self.checkouts.tree(position, arm.rev.as_deref())?;
        let read =
            if self.format.places_notes_exactly() { Notes::of } else { Notes::of_every_folder };
        let notes = match arm.file {
            None if arm.is_config() => {
                ensure!(
                    self.models[&arm.name].capabilities().loads_notes,
                    format!("arm `{}`: only a coding agent can be given a `config`", arm.name),
                    "name one, set `native_notes = true` for a `command:` agent, or use the kind `notes`"
                );
                return Ok(read(model, &files, &[])?.with_configuration(model, &files)?);
            }
            None => read(model, &files, &[])?,
            Some(_) if files.contains(name) => read(model, &files, &[name.to_owned()])?,
            Some(_) => Notes::default(),
        };
        let beside = self.base.join(name);
        if notes.is_empty() && arm.rev.is_none() && beside.is_file() {
            let text = ctxlab_io::read_text(&beside, crate::spec::LARGEST_TEXT)?;
            return Ok(Notes::from_text(model, name, &text)?);
        }
        Ok(notes)
    }

    /// Whether another arm's notes have the page `path` otherwise. It is then part of the treatment.
    pub(crate) fn is_contested(
        &self,
        path: &str,
        own: &[u8],
        position: Option<usize>,
    ) -> Result<bool> {
        let mut is_contested = false;
        for arm in self.spec.arms.iter().filter(|_| self.format.places_notes_exactly()) {
            is_contested |=
                self.notes(arm, position)?.pages().get(path).is_some_and(|other| other != own);
        }
        Ok(is_contested)
    }

    /// Sentences on the settings, and on the changes between the arms' revisions, that no run tests.
    pub(crate) fn untested(&self, position: Option<usize>) -> Result<BTreeSet<String>> {
        let (mut untested, mut versions, mut given) = (BTreeSet::new(), Vec::new(), Vec::new());
        for arm in self.spec.arms.iter().filter(|arm| arm.rev.is_some() || arm.is_config()) {
            let notes = self.notes(arm, position)?;
            untested.extend(notes.untested().iter().cloned());
            versions.push(self.checkouts.tree(position, arm.rev.as_deref())?);
            given.push((arm, notes));
        }
        let paths: BTreeSet<_> = versions
            .iter()
            .flat_map(Template::paths)
            .filter(|path| ctxlab_agents::is_setup_file(path))
            .collect();
        for path in paths {
            let is_given = given.iter().any(|(arm, notes)| {
                if self.models[&arm.name].capabilities().loads_notes {
                    notes.covers(&path)
                } else {
                    arm.notes_file() == Some(&path)
                }
            });
            let texts = versions
                .iter()
                .map(|files| files.read(&path))
                .collect::<Result<BTreeSet<_>, _>>()?;
            if !is_given && texts.len() > 1 {
                untested.insert(format!("The change to {path} is not tested, since these arms' model does not get that file."));
            }
        }
        Ok(untested)
    }

    /// What the agent of `arm` is given beside its checkout, and what its requests must and must
    /// not hold.
    pub(crate) fn native(&self, arm: &ArmSpec, position: Option<usize>) -> Result<Native> {
        let (mut native, own) = (Native::default(), self.notes(arm, position)?);
        native.expect = own.expect();
        native.project_servers = arm.is_config().then(|| own.servers().to_vec());
        native.skills =
            arm.skills.iter().map(|dir| read_skill(&self.base.join(dir))).collect::<Result<_>>()?;
        for (name, server) in self.servers() {
            if arm.mcp.contains(server) {
                native.mcp.push(server.resolve(name, self.base)?);
            } else {
                native.forbid.push(mcp_mark(&name));
            }
        }
        for other in &self.spec.arms {
            native.forbid.extend(self.whole_notes(other, arm, position)?.forbid(&own));
            let names = other.skills.iter().map(|dir| skill_name(&self.base.join(dir)));
            let lacking =
                names.filter(|name| native.skills.iter().all(|skill| skill.name != *name));
            native.forbid.extend(lacking.map(|name| skill_mark(&name)));
        }
        Ok(native)
    }

    /// For a `command:` agent, whose configuration ctxlab does not know: the servers and skills of
    /// `arm` as the project files that coding agents commonly read.
    pub(crate) fn project_files(
        &self,
        arm: &ArmSpec,
        position: Option<usize>,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        let (Native { mcp, skills, .. }, mut files) = (self.native(arm, position)?, Vec::new());
        for Skill { name, files: own, .. } in &skills {
            for folder in [".claude/skills", ".agents/skills"] {
                files.extend(
                    own.iter()
                        .map(|(path, bytes)| (format!("{folder}/{name}/{path}"), bytes.clone())),
                );
            }
        }
        let entry = |server: &ctxlab_runner::McpServer| {
            let args: Vec<_> =
                server.args.iter().map(|arg| arg.replace("{checkout}", ".")).collect();
            (
                server.name.clone(),
                json!({ "command": server.program, "args": args, "env": server.env }),
            )
        };
        let servers: BTreeMap<_, _> = mcp.iter().map(entry).collect();
        if !servers.is_empty() {
            files.push((".mcp.json".into(), json!({ "mcpServers": servers }).to_string().into()));
        }
        Ok(files)
    }

    /// Every server of the spec once, named after its program or script, since the model sees that name.
    fn servers(&self) -> Vec<(String, &McpSpec)> {
        let mut servers: Vec<(String, &McpSpec)> = Vec::new();
        for server in self.spec.arms.iter().flat_map(|arm| &arm.mcp) {
            if servers.iter().all(|(_, known)| *known != server) {
                let stem = server_name(&server.command);
                let mut names = (1..=servers.len() + 1)
                    .map(|n| if n == 1 { stem.clone() } else { format!("{stem}{n}") });
                let free = names.find(|name| servers.iter().all(|(taken, _)| taken != name));
                servers.push((free.unwrap_or(stem), server));
            }
        }
        servers
    }
}

/// Names a server after the first word of its command that is neither a launcher nor a flag. Only
/// letters and digits are kept.
fn server_name(command: &[String]) -> String {
    const LAUNCHERS: [&str; 9] = ["bunx", "env", "node", "npx", "python", "run", "sh", "uv", "uvx"];
    let stems = command
        .iter()
        .filter(|word| !word.starts_with('-') && !word.contains('='))
        .filter_map(|word| {
            let stem = word.rsplit('/').next()?.split(['.', '@']).next()?;
            Some(stem.chars().filter(char::is_ascii_alphanumeric).take(20).collect::<String>())
        });
    let mut own = stems.filter(|stem| {
        !stem.is_empty() && !LAUNCHERS.contains(&stem.trim_end_matches(char::is_numeric))
    });
    own.next().unwrap_or_else(|| "server".into())
}

/// A skill's folder, which may be named by its `SKILL.md`.
pub(crate) fn skill_folder(path: &Path) -> &Path {
    path.parent().filter(|_| path.ends_with("SKILL.md")).unwrap_or(path)
}

fn skill_name(path: &Path) -> String {
    let folder = skill_folder(path).canonicalize().unwrap_or_else(|_| path.to_owned());
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn read_skill(path: &Path) -> Result<Skill> {
    let folder = skill_folder(path);
    ensure!(
        folder.join("SKILL.md").is_file(),
        format!("`{}` has no SKILL.md", folder.display()),
        "name each skill's own folder in the arm's `skills`"
    );
    let (mut files, mut size) = (BTreeMap::new(), 0);
    let entries = walkdir::WalkDir::new(folder).follow_links(true).into_iter();
    for entry in entries
        .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "__pycache__")
    {
        let entry = entry.map_err(|cause| Error::file("read", folder)(cause.into()))?;
        if let Some(inside) =
            entry.path().strip_prefix(folder).ok().filter(|_| entry.file_type().is_file())
        {
            size += entry.metadata().map_or(0, |file| file.len());
            ensure!(
                size <= LARGEST_SKILL,
                format!("the skill `{}` is over 64 MiB", folder.display()),
                "move its data out of the folder"
            );
            let bytes = fs::read(entry.path()).map_err(Error::file("read", entry.path()))?;
            files.insert(inside.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"), bytes);
        }
    }
    Ok(Skill::new(skill_name(path), files))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_server_is_named_after_what_its_launcher_starts() {
        for (command, name) in [
            ("npx -y @acme/code-index@1.2 .", "codeindex"),
            ("env A=1 python3 tools/lookup.py", "lookup"),
            ("sh", "server"),
        ] {
            assert_eq!(super::server_name(&shlex::split(command).unwrap()), name);
        }
    }
}
