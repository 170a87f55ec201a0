//! A repository's instruction files, placed where one agent loads them.

mod compose;
mod configuration;
pub(crate) mod markdown;
mod paths;
mod tree;

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_runner::{Error, Mark, ModelSpec};
use ctxlab_sandbox::Template;

use self::compose::{Composer, Excerpt, joined};
pub use self::configuration::is_setup_file;
use self::markdown::{front_matter, mentions, visible_lines};
pub use self::paths::is_agent_file;
use self::paths::{INSTRUCTIONS, RULES, folder, is_instructions, is_prose, join};
use self::tree::Tree;
use crate::agent::{self, AgentProfile};

/// The notes of one arm, as files for one agent.
///
/// Each folder's instruction files and their imports become the one file that the agent loads
/// there, so that every text arrives once whatever the repository calls it.
///
/// ```
/// use ctxlab_agents::Notes;
/// use ctxlab_runner::ModelSpec;
///
/// let read = |_: &str| Ok(Some(b"Run the tests with `make check`.".to_vec()));
/// let notes = Notes::read(&ModelSpec::named("codex"), ["CLAUDE.md"], read, &[])?;
/// assert_eq!(notes.files()["AGENTS.md"], b"Run the tests with `make check`.\n");
/// # Ok::<(), ctxlab_runner::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Notes {
    files: BTreeMap<String, Vec<u8>>,
    /// Pages that the notes name, for commits that lack them.
    pages: BTreeMap<String, Vec<u8>>,
    /// What the agent loads as it starts, up to its limit on size.
    at_start: Vec<Excerpt>,
    /// What it loads at any time.
    parts: Vec<Excerpt>,
    remarks: Vec<String>,
    /// The repository's files whose text is in a placed file.
    sources: BTreeSet<String>,
    configuration: BTreeMap<String, Vec<u8>>,
    servers: Vec<String>,
    untested: Vec<String>,
}

impl Notes {
    /// Reads the notes in `source`, which is today's tree or that of a revision.
    pub fn of(spec: &ModelSpec, source: &Template, named: &[String]) -> Result<Self, Error> {
        Self::read(spec, source.paths(), |path| Ok(source.read(path)?), named)
    }

    /// As [`Self::of`], but every folder's notes are loaded, even those that the agent would pass over.
    pub fn of_every_folder(
        spec: &ModelSpec,
        source: &Template,
        named: &[String],
    ) -> Result<Self, Error> {
        let read = |path: &str| Ok(source.read(path)?);
        Self::place(
            spec,
            &Tree { paths: source.paths().map(Into::into).collect(), read: &read },
            named,
            false,
        )
    }

    /// Notes that consist of `text` alone. Marks call them `name`.
    pub fn from_text(spec: &ModelSpec, name: &str, text: &str) -> Result<Self, Error> {
        let name = name.rsplit(['/', '\\']).next().unwrap_or(name).to_owned();
        Self::read(spec, [&name], |_| Ok(Some(text.into())), std::slice::from_ref(&name))
    }

    /// Reads the notes among `paths` for the agent that `spec` names. Any other model, such as a
    /// `command:`, gets both `AGENTS.md` and `CLAUDE.md`. `read` gives a link's target as its bytes.
    ///
    /// The files in `named` that exist are loaded at the start, in place of those that the agent
    /// would choose at the root. If one of them is no instruction file, nested files are left out.
    pub fn read(
        spec: &ModelSpec,
        paths: impl IntoIterator<Item = impl Into<String>>,
        read: impl Fn(&str) -> Result<Option<Vec<u8>>, Error>,
        named: &[String],
    ) -> Result<Self, Error> {
        let tree = Tree { paths: paths.into_iter().map(Into::into).collect(), read: &read };
        Self::place(spec, &tree, named, agent::profile(spec).is_some())
    }

    fn place(
        spec: &ModelSpec,
        tree: &Tree<'_>,
        named: &[String],
        is_exact: bool,
    ) -> Result<Self, Error> {
        let agents =
            agent::profile(spec).map_or_else(|| agent::profiles().collect(), |it| vec![it]);
        let mut notes = Self::default();
        let mut files = BTreeSet::new();
        for profile in agents {
            if files.insert(profile.file) && !notes.files.contains_key(profile.file) {
                let placed = Placer::new(tree, profile, is_exact).place(named)?;
                notes = if notes.parts.is_empty() { placed } else { notes.beside(placed, profile) };
            }
        }
        Ok(notes)
    }

    /// Adds the instruction files that another agent would load.
    fn beside(mut self, other: Self, profile: &AgentProfile) -> Self {
        let is_its = |path: &str| path.rsplit('/').next() == Some(profile.file);
        self.files.extend(other.files.into_iter().filter(|(path, _)| is_its(path)));
        self.remarks.clear();
        self
    }

    /// Whether there is nothing to deliver.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty() && self.configuration.is_empty()
    }

    /// The files that every task's checkout gets. [`is_agent_file`] holds for each.
    pub fn files(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.files
    }

    /// The other pages that the notes name. A checkout gets those that its own commit lacks, and
    /// edits to them belong to no patch of that commit.
    pub fn pages(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.pages
    }

    /// The text that the agent loads as it starts.
    pub fn text(&self) -> String {
        if self.at_start.is_empty() { String::new() } else { joined(&self.at_start) }
    }

    /// The files that the agent loads as it starts, each by its path and as its author wrote it.
    pub fn written(&self) -> impl Iterator<Item = (&str, &str)> {
        self.at_start.iter().map(|part| (&*part.source, &*part.written))
    }

    /// The same for every agent's instruction files in `source` and their imports, from the root down.
    /// A text that is linked or copied is given once.
    pub fn every_file(source: &Template) -> Result<Vec<(String, String)>, Error> {
        let read = |path: &str| Ok(source.read(path)?);
        let tree = Tree { paths: source.paths().map(Into::into).collect(), read: &read };
        let is_notes = |path: &&String| is_instructions(path) && !is_loaded_apart(path);
        let mut paths: Vec<_> = tree.paths.iter().filter(is_notes).collect();
        paths.sort_by_key(|path| path.matches('/').count());
        let mut composer = Composer::new(&tree, "", BTreeSet::new());
        paths.into_iter().try_for_each(|path| composer.add(path, 0))?;
        Ok(composer.parts.into_iter().map(|part| (part.source, part.written.to_string())).collect())
    }

    /// Divides the notes into parts: first all but the files of `.claude/rules`, and then each of
    /// those by its path.
    pub fn text_and_rules(&self) -> (String, BTreeMap<String, String>) {
        let (rules, rest): (Vec<Excerpt>, Vec<Excerpt>) =
            self.at_start.iter().cloned().partition(|part| part.source.contains(".claude/rules/"));
        let mut files = BTreeMap::<String, String>::new();
        for Excerpt { source, text, .. } in rules {
            files.entry(source).or_default().extend(["\n", &text, "\n"]);
        }
        (joined(&rest), files)
    }

    /// Sentences on whatever the agent will not get as the repository has it.
    pub fn remarks(&self) -> &[String] {
        &self.remarks
    }

    /// A task's checkout with these notes, and with no other agent file. The default notes are
    /// empty, and give a control's checkout.
    pub fn apply(&self, task: &Template) -> Result<Template, Error> {
        let pages = self.pages.iter().filter(|(path, _)| !task.contains(path));
        let mut files = self.files.iter().chain(pages);
        Ok(files.try_fold(task.without(is_agent_file), |template, (path, bytes)| {
            template.with_file(path, bytes.clone())
        })?)
    }

    /// What the requests of an arm with these notes must hold.
    pub fn expect(&self) -> Vec<Mark> {
        marks(&self.at_start, |_| true)
    }

    /// The lines of these notes that another arm's requests must not contain, given that arm's own
    /// notes in `its_own`.
    pub fn forbid(&self, its_own: &Self) -> Vec<Mark> {
        let own = its_own
            .files
            .values()
            .chain(its_own.pages.values())
            .chain(its_own.configuration.values());
        let own: String = own.map(|bytes| String::from_utf8_lossy(bytes)).collect();
        marks(&self.parts, |line| !own.contains(line))
    }
}

fn marks(parts: &[Excerpt], keep: impl Fn(&str) -> bool) -> Vec<Mark> {
    let mark = |part: &Excerpt| {
        let lines: Vec<&str> = visible_lines(&part.text).into_iter().filter(|l| keep(l)).collect();
        (!lines.is_empty()).then(|| Mark::new(&part.source, lines.join("\n")))
    };
    parts.iter().filter_map(mark).collect()
}

/// Works out one agent's files.
struct Placer<'a> {
    tree: &'a Tree<'a>,
    profile: &'static AgentProfile,
    notes: Notes,
    /// By folder, what the agent has loaded once it has been there.
    loaded: BTreeMap<String, BTreeSet<String>>,
    /// Whether the agent gets only what it would load in the repository itself.
    is_exact: bool,
}

impl<'a> Placer<'a> {
    fn new(tree: &'a Tree<'a>, profile: &'static AgentProfile, is_exact: bool) -> Self {
        Self { tree, profile, notes: Notes::default(), loaded: BTreeMap::new(), is_exact }
    }

    fn place(mut self, named: &[String]) -> Result<Notes, Error> {
        let has_nested = named.iter().all(|path| is_instructions(path));
        let mut folders = BTreeSet::from([""]);
        folders
            .extend(self.tree.paths.iter().filter(|_| has_nested).filter_map(|path| scope(path)));
        // A folder sorts before those below it.
        for folder in folders {
            let is_named = folder.is_empty() && !named.is_empty();
            let mut sources = if is_named { named.to_vec() } else { self.sources(folder) };
            let mut rules = if has_nested { self.rules(folder)? } else { Vec::new() };
            let has_own = sources.iter().any(|source| self.profile.is_own(source));
            if !has_own && self.has_own_above(folder) {
                sources.clear();
            }
            if self.profile.rules.is_empty() {
                sources.extend(
                    rules
                        .drain(..)
                        .filter(|_| !has_own && !is_named && !self.has_own_above(folder)),
                );
            }
            if folder.is_empty() && !is_named {
                self.remark_on_foreign(&sources);
            }
            self.write(&format!("{folder}{}", self.profile.file), &sources, folder)?;
            for rule in rules {
                self.write(&rule, std::slice::from_ref(&rule), folder)?;
            }
        }
        self.add_pages()?;
        if named.is_empty() {
            self.add_unloaded()?;
        }
        Ok(self.notes)
    }

    /// Names the `sources` that the agent gets only because the repository has no notes for it.
    fn remark_on_foreign(&mut self, sources: &[String]) {
        let AgentProfile { title, file, borrows, .. } = self.profile;
        for source in sources.iter().filter(|_| self.is_exact) {
            if !self.profile.is_own(source)
                && !borrows.iter().any(|it| it.eq_ignore_ascii_case(source))
            {
                let remark =
                    format!("{title} would not load {source} by itself. It is tested as {file}.");
                self.notes.remarks.push(remark);
            }
        }
    }

    /// Whether a folder above `folder` has the agent's own file, after which it looks for no other.
    fn has_own_above(&self, folder: &str) -> bool {
        let mut above = folder
            .match_indices('/')
            .map(|(at, _)| &folder[..=at])
            .chain([""])
            .filter(|above| *above != folder);
        self.is_exact
            && self.profile.fallback.is_none()
            && !self.profile.loads_any_name
            && above
                .any(|above| self.sources(above).iter().any(|source| self.profile.is_own(source)))
    }

    /// Whether the agent would load the ordinary page `path` in a folder that has no notes.
    fn is_fallback(&self, path: &str) -> bool {
        self.is_exact && self.profile.fallback == path.rsplit('/').next()
    }

    /// The agent's own files in `folder` or, if it has none there, another agent's.
    fn sources(&self, folder: &str) -> Vec<String> {
        let spelled = |name: &&str| {
            let path = format!("{folder}{name}");
            let alike = || self.tree.paths.iter().find(|other| other.eq_ignore_ascii_case(&path));
            self.tree.paths.get(&path).or_else(|| folder.is_empty().then(alike)?).cloned()
        };
        let present = |names: &[&str]| names.iter().filter_map(spelled).collect::<Vec<_>>();
        let mut choices = self.profile.choices.iter().map(|names| present(names));
        let mut sources = choices.find(|found| !found.is_empty()).unwrap_or_default();
        let fallback = self.profile.fallback.filter(|_| self.is_exact && sources.is_empty());
        sources.extend(present(fallback.as_slice()));
        let has_other =
            self.profile.loads_any_name || sources.iter().any(|it| self.profile.is_own(it));
        if self.profile.file == "CLAUDE.md" || !has_other {
            sources.extend(present(&["CLAUDE.local.md"]));
        }
        sources
    }

    fn rules(&self, folder: &str) -> Result<Vec<String>, Error> {
        let mut found = Vec::new();
        for name in if self.profile.rules.is_empty() { &[RULES] } else { self.profile.rules } {
            let rules = format!("{folder}{name}");
            let Some(real) = self.tree.resolve(&rules)? else { continue };
            let ending = if *name == RULES { ".md" } else { ".instructions.md" };
            let pages = self.tree.below(&real).filter(|path| path.ends_with(ending));
            found.extend(pages.map(|path| format!("{rules}{}", &path[real.len()..])));
        }
        Ok(found)
    }

    /// Joins `sources` into the file `path`, which applies to the folder `scope`.
    fn write(&mut self, path: &str, sources: &[String], scope: &str) -> Result<(), Error> {
        let above = self.loaded.iter().filter(|(folder, _)| scope.starts_with(folder.as_str()));
        let loaded = above.flat_map(|(_, loaded)| loaded.iter().cloned()).collect();
        let mut composer = Composer::new(self.tree, folder(path), loaded);
        sources.iter().try_for_each(|source| composer.add(source, 0))?;
        let Composer { loaded, parts, ordinary, .. } = composer;
        self.notes.sources.extend(loaded.iter().cloned());
        let text = joined(&parts);
        // A rule with `paths` or `applyTo` loads only when the agent opens a file that they match.
        let is_narrow = |line: &str| {
            let globs = line.strip_prefix("applyTo:").map(|it| it.trim().trim_matches(['"', '\'']));
            line.starts_with("paths:") || globs.is_some_and(|globs| globs != "**")
        };
        let is_conditional = self.profile.rules.iter().any(|rules| path.contains(rules))
            && front_matter(&text).0.lines().any(is_narrow);
        if !is_conditional {
            self.loaded.insert(scope.to_owned(), loaded);
        }
        if parts.is_empty() {
            return Ok(());
        }
        let remark = |import| {
            format!("The import {import} is an ordinary file, so each task keeps its own version.")
        };
        self.notes.remarks.extend(ordinary.iter().map(remark));
        if scope.is_empty() && !is_conditional {
            self.load_at_start(path, &parts, text.len());
        }
        self.notes.files.insert(path.to_owned(), text.into());
        self.notes.parts.extend(parts);
        Ok(())
    }

    fn load_at_start(&mut self, path: &str, parts: &[Excerpt], size: usize) {
        let mut room = self.profile.max_bytes;
        if size > room {
            let remark = format!("The agent loads only {room} of the {size} bytes of {path}.");
            self.notes.remarks.push(remark);
        }
        for part in parts {
            let text = &part.text;
            let kept = text[..text.floor_char_boundary(room)].to_owned();
            room = room.saturating_sub(text.len() + "\n\n".len());
            if !kept.is_empty() {
                self.notes.at_start.push(Excerpt { text: kept, ..part.clone() });
            }
        }
    }

    /// Adds the pages that the notes tell the agent to read.
    fn add_pages(&mut self) -> Result<(), Error> {
        for part in &self.notes.parts {
            let places = |word| [folder(&part.source), ""].map(|folder| join(folder, word));
            for path in mentions(&part.text).flat_map(places).flatten() {
                // A skill that the notes name would be loaded, and is a treatment of its own.
                let is_page = is_prose(&path) && !is_instructions(&path) && !is_loaded_apart(&path);
                if is_page
                    && !self.notes.sources.contains(&path)
                    && let Some(found) = self.tree.resolve(&path)?
                    && let Some(text) = self.tree.text(&found)?
                {
                    let is_hidden = is_agent_file(&path) || self.is_fallback(&path);
                    let place =
                        if is_hidden { &mut self.notes.files } else { &mut self.notes.pages };
                    place.insert(path, text.into());
                }
            }
        }
        Ok(())
    }

    /// Copies the instruction files that this agent passes over, since it may still open them.
    fn add_unloaded(&mut self) -> Result<(), Error> {
        for path in &self.tree.paths {
            if !is_instructions(path) && !self.is_fallback(path) {
                continue;
            }
            let Some(found) = self.tree.resolve(path)? else { continue };
            let Some(text) = self.tree.text(&found)? else { continue };
            let mut unloaded = Composer::new(self.tree, folder(path), self.notes.sources.clone());
            unloaded.add(path, 0)?;
            if unloaded.parts.is_empty() || is_loaded_apart(path) {
                continue;
            }
            if scope(path).is_some() {
                self.notes.remarks.push(format!("The agent does not load {path}."));
            }
            // In a folder whose own file came to nothing, the agent would fall back on this one.
            let is_safe = scope(path).is_none_or(|folder| {
                self.notes.files.contains_key(&format!("{folder}{}", self.profile.file))
                    || self.has_own_above(folder)
            });
            if is_safe {
                self.notes.files.entry(path.clone()).or_insert(text.into());
            }
        }
        Ok(())
    }
}

/// The folder that `path` gives instructions for, if one of the named agents would load it.
fn scope(path: &str) -> Option<&str> {
    let before = |name: &&str| path.strip_suffix(*name);
    let of_rule = path.find(RULES).map(|at| &path[..at]);
    let folders = INSTRUCTIONS.iter().filter_map(before).chain(of_rule);
    let folder = folders.filter(|f| f.is_empty() || f.ends_with('/')).min_by_key(|f| f.len())?;
    // A skill's own AGENTS.md belongs to the skill.
    (!is_agent_file(folder)).then_some(folder)
}

/// Whether agents load `path` as a skill, a command or a subagent.
fn is_loaded_apart(path: &str) -> bool {
    let kinds = ["agent", "agents", "command", "commands", "skill", "skills"];
    is_agent_file(path) && path.split('/').any(|part| kinds.contains(&part))
}
