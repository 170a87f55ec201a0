//! The files outside the corpus that shape the answers, hashed for the plan.

use std::fs;
use std::path::Path;

use ctxlab_agents::CodingAgent;
use ctxlab_corpus::Repo;
use ctxlab_packer::Unit;
use ctxlab_runner::{ModelKind, ModelSpec};

use crate::corpora::{Corpora, kept_notes};
use crate::error::{Context as _, Result};
use crate::native::read_skill;
use crate::plan::Hashes;
use crate::spec::{ArmSpec, Models, Spec};

const SCRIPT_EXTENSIONS: [&str; 14] =
    ["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "lua", "awk"];

/// Files that an agent is likely to read, and unlikely to write.
const SETTINGS_EXTENSIONS: [&str; 9] =
    ["cfg", "conf", "ini", "json", "md", "toml", "txt", "yaml", "yml"];

/// Hashes the files that the arms take from the spec's folder, and records the versions of their
/// coding agents. A file that is missing is left out, since building the packets reports it.
pub(crate) fn of_arms(
    spec: &Spec,
    models: &Models,
    base: &Path,
    corpora: &Corpora,
) -> Result<Hashes> {
    let mut hashes = Hashes::new();
    if let Unit::Tokenizer(path) = &spec.packet.unit {
        hashes.extend(hashed(path, base));
    }
    for agent in models.values().filter_map(CodingAgent::find) {
        let agent = agent?;
        hashes.insert(format!("version of {}", agent.name()), agent.version().to_owned());
    }
    for arm in &spec.arms {
        let text = match arm.notes_file() {
            // The corpus's pin covers notes that are in it.
            Some(name) => (arm.rev.is_none() && kept_notes(&corpora.whole()?, name).is_empty())
                .then_some(name),
            None => arm.file.as_deref(),
        };
        let files = text.map(Path::new).into_iter().chain(arm.add.values().map(AsRef::as_ref));
        hashes.extend(files.filter_map(|file| hashed(file, base)));
        hashes.extend(scripts(&arm.argv().unwrap_or_default(), base));
        hashes.extend(of_servers(arm, base));
        for dir in &arm.skills {
            let files = read_skill(&base.join(dir))?.files.into_iter();
            hashes.extend(
                files.map(|(path, bytes)| (format!("{}/{path}", dir.display()), hash(&bytes))),
            );
        }
        if let Some((rev, git)) = arm.rev.as_ref().zip(corpora.repos().find_map(Repo::git)) {
            hashes.insert(
                rev.clone(),
                git.resolve(rev).with_context(|| format!("arm `{}`", arm.name))?,
            );
        }
        if !arm.model.is_empty() {
            hashes.extend(of_agent(&models[&arm.name], base));
        }
    }
    Ok(hashes)
}

/// The scripts of an arm's MCP servers.
pub(crate) fn of_servers(arm: &ArmSpec, base: &Path) -> Hashes {
    arm.mcp.iter().flat_map(|server| scripts(&server.command, base)).collect()
}

/// The scripts of a `command:` agent.
pub(crate) fn of_agent(model: &ModelSpec, base: &Path) -> Hashes {
    if model.capabilities().is_managed { Hashes::new() } else { scripts(&words(model), base) }
}

/// The prompts and settings that an agent is given by their absolute paths. Any other path means a
/// file of the checkout, or is in the agent's digest.
pub(crate) fn settings_of(model: &ModelSpec) -> Hashes {
    let words = words(model);
    let paths = words
        .iter()
        .flat_map(|word| [&**word, word.rsplit('=').next().unwrap_or(word)])
        .map(Path::new);
    let is_settings = |path: &&Path| {
        path.is_absolute()
            && has_extension(path, &SETTINGS_EXTENSIONS)
            && path.metadata().is_ok_and(|file| file.len() > 0)
    };
    paths.filter(is_settings).filter_map(|path| hashed(path, Path::new("/"))).collect()
}

/// An agent's command, its further arguments and the values of its variables.
fn words(model: &ModelSpec) -> Vec<String> {
    let command = match model.kind() {
        ModelKind::Command(line) => shlex::split(line).unwrap_or_default(),
        _ => Vec::new(),
    };
    command.into_iter().chain(model.args.clone()).chain(model.env.values().cloned()).collect()
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|own| known.iter().any(|known| own == *known))
}

/// The words of a command that name a script, wherever they stand: behind `env` or `timeout`, after
/// `--option=`, or inside `sh -c "…"`. Other files may be logs that the command itself writes.
fn scripts(words: &[String], base: &Path) -> Hashes {
    let inner = words.iter().flat_map(|word| word.split([' ', '=', ';', '\'', '"']));
    let paths = words.iter().map(String::as_str).chain(inner);
    let paths = paths.map(|word| Path::new(word.strip_prefix("{spec_dir}/").unwrap_or(word)));
    let is_script = |path: &&Path| {
        // A bare name is found on PATH, and is not the file of that name beside the spec.
        let is_placed = path.components().count() > 1 && base.join(path).is_file();
        has_extension(path, &SCRIPT_EXTENSIONS)
            || (is_placed && fs::read(base.join(path)).is_ok_and(|bytes| bytes.starts_with(b"#!")))
    };
    paths.filter(is_script).filter_map(|path| hashed(path, base)).collect()
}

fn hashed(path: &Path, base: &Path) -> Option<(String, String)> {
    Some((path.to_string_lossy().into_owned(), hash(&fs::read(base.join(path)).ok()?)))
}

fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}
