//! Which pieces are commands, and what can be said of one without running it.

use std::sync::LazyLock;

use regex::Regex;

use super::paths::{is_file, is_placeholder};
use super::project::{Project, ancestors, join};
use super::scripts::Script;
use super::{Claim, ClaimKind, Need, Reason, Target, is_among, pattern};
use crate::cite::is_url;
use crate::roots::{file_name, folder};

/// Programs that a machine has or lacks, whatever the project installs.
const TOOLCHAINS: &str = "bash bazel bun bundle cargo cmake composer corepack ctest deno dotnet go \
    gofmt gradle hatch java just make mise mix mvn nix node nox npm npx pdm php pip pip3 pipenv pixi \
    pnpm poetry pre-commit prek py pytest python python3 rake ruby rustc rustfmt rustup sh swift \
    task tox uv yarn zig";
/// Programs that a project installs.
const TOOLS: &str = "biome black coverage eslint flake8 golangci-lint isort jest mkdocs mocha mypy \
    nx oxlint playwright poe prettier pylint pyright rspec rubocop ruff sphinx-build tsc tsx turbo \
    ty vite vitest";
/// Programs that serve any project alike.
const GENERAL: &str = "awk cat chmod code cp echo fd find git grep head jq kill less ln ls mkdir mv \
    open pkill ps pwd rg rm sed sleep tail touch tree wc which";
/// Programs that are of no use without the network or a service.
const REMOTE: &str = "apt apt-get aws brew bunx conda curl docker docker-compose gcloud gh glab \
    helm kubectl pipx podman scp ssh sudo terraform uvx wget";
/// Subcommands and scripts of that sort.
const REMOTE_VERBS: &str = "add audit bootstrap clone deploy dlx download fetch get i install \
    lock login outdated publish pull push release remove setup sync tidy uninstall update upgrade";
/// Those that go on until they are stopped.
const ENDLESS_VERBS: &str = "dev preview runserver serve start watch";
/// Tools whose name alone is a whole command.
const WHOLE: &str = "jest make mypy nox pyright pytest tox vitest";
const INTERPRETERS: &str = "bash bun deno node python python3 ruby sh source . tsx";
const PREPARING: &str = ". alias cd deactivate export nvm popd pushd set source unset";

/// The simple commands in a line of shell, without their variables. `None` if a quote is left open.
fn parts(line: &str) -> Option<Vec<Vec<String>>> {
    let mut parts = vec![Vec::new()];
    for word in shlex::split(line)? {
        let (part, bare) = (parts.last_mut()?, word.trim_end_matches(';'));
        let is_operator = is_among(bare, "&& || | &");
        let is_variable = part.is_empty() && bare.contains('=') && !bare.starts_with('=');
        part.extend((!is_operator && !is_variable && !bare.is_empty()).then(|| bare.to_owned()));
        if is_operator || bare != word {
            parts.push(Vec::new());
        }
    }
    parts.retain(|part| !part.is_empty());
    Some(parts)
}

/// The parts of `line` that do its work.
fn working_parts(line: &str) -> Vec<Vec<String>> {
    let mut parts = parts(line).unwrap_or_default();
    parts.retain(|words| !is_among(&words[0], PREPARING));
    parts
}

/// Whether `text` is a command. If it `is_announced` as one, its program need not be a known one.
pub(super) fn is_command(text: &str, is_announced: bool) -> bool {
    static PROGRAM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[a-z.][\w./-]*$"));
    let parts = working_parts(text);
    let Some([program, arguments @ ..]) = parts.first().map(Vec::as_slice) else { return false };
    let is_script = |path: &str| {
        !path.ends_with('/') && file_name(path).split_once('.').is_none_or(|(_, end)| end == "sh")
    };
    let is_known = [TOOLCHAINS, TOOLS, REMOTE, "git"].iter().any(|all| is_among(program, all));
    match arguments {
        _ if !PROGRAM.is_match(program) => false,
        [first, ..] if first.starts_with(['=', '(']) => false,
        _ if program.contains('/') => {
            let is_called =
                program.starts_with("./") && (is_file(program) || !arguments.is_empty());
            is_script(program) && (is_announced || is_called)
                || is_announced && !arguments.is_empty()
        }
        [] => is_among(program, WHOLE),
        // These name a way to run things.
        [only] if is_among(only, "-m exec run") => false,
        // `go 1.22` names a version.
        [first, ..] if first.starts_with(|c: char| c.is_ascii_digit()) => is_announced,
        _ => is_known || is_announced,
    }
}

/// Whether the lines after `line` belong to it.
pub(super) fn opens_script(line: &str) -> bool {
    let first = line.split(' ').next().unwrap_or_default();
    line.contains("<<")
        || line.ends_with(['{', '('])
        || is_among(first, "case for if until while")
        || shlex::split(line).is_none()
}

pub(super) fn only_prepares(line: &str) -> bool {
    working_parts(line).is_empty()
}

pub(super) fn is_general(line: &str) -> bool {
    working_parts(line).first().is_none_or(|words| is_among(&words[0], GENERAL))
}

/// `words` without a launcher such as `uv run`.
fn launched<'w>(words: &'w [&'w str]) -> &'w [&'w str] {
    match words {
        ["uv" | "poetry" | "pipenv", "run", rest @ ..]
        | ["pnpm", "exec", rest @ ..]
        | ["npx", rest @ ..] => {
            &rest[rest
                .iter()
                .take_while(|word| is_among(word, "--frozen --locked --no-sync -q"))
                .count()..]
        }
        _ => words,
    }
}

/// What speaks against running a command, and the word that it is about.
type Objection = (Reason, Option<String>);

impl Project<'_> {
    /// Judges `claim` as a command that starts in `dir`, and returns the folder in which it ends. `None`
    /// is a folder that the project lacks, and `home` that of the notes.
    pub(super) fn judge_command(
        &self,
        claim: &mut Claim,
        mut dir: Option<String>,
        home: &str,
    ) -> Option<String> {
        let mut objections = Vec::new();
        claim.kind = ClaimKind::Command;
        for (at, part) in parts(&claim.text).unwrap_or_default().iter().enumerate() {
            let words: Vec<&str> = part.iter().map(String::as_str).collect();
            // A block's lines may be alternatives, and nested notes may speak from the root.
            let here = dir.take();
            let starts = [here.as_deref(), Some(home), Some("")].into_iter().flatten();
            let leads =
                |start: &&str, path: &str| join(start, path).is_some_and(|it| self.has(&it));
            let mut starts = starts.take(if at == 0 { 3 } else { 1 });
            let fitting = match words[..] {
                ["cd", to] => starts.find(|start| leads(start, to)),
                _ if here.is_none() => None,
                // A file that is still to be written has only its folder to go by.
                _ => {
                    let paths = words.iter().copied().filter(|it| it.contains('/'));
                    let folders = paths.clone().map(folder).filter(|it| !it.is_empty());
                    let mut known = paths.chain(folders);
                    known.find_map(|path| starts.clone().find(|start| leads(start, path)))
                }
            };
            let start = fitting.or(here.as_deref()).map(String::from);
            if at == 0 {
                claim.dir = start.clone().unwrap_or_default();
            }
            dir = match words[..] {
                ["cd", to] => {
                    start.and_then(|start| join(&start, to)).filter(|it| self.is_folder(it))
                }
                _ => start,
            };
            match &dir {
                Some(dir) => objections.extend(self.objection(&words, dir, &mut claim.needs)),
                None => objections.push((Reason::Elsewhere, None)),
            }
        }
        let (reason, detail) = objections.into_iter().next().unwrap_or((Reason::NotRun, None));
        claim.settle(Some(reason), detail.as_deref());
        dir
    }

    /// Why the simple command `words` is not to be run in `dir`. What it uses is added to `needs`.
    fn objection(&self, words: &[&str], dir: &str, needs: &mut Vec<Need>) -> Option<Objection> {
        let own = launched(words);
        if let Some(script) = Script::of(own) {
            let name = Some(script.name.clone());
            if let Some(found) = ancestors(dir).find(|dir| script.is_defined_in(self, dir)) {
                needs.push(Need(Target::Script(script, found.to_owned())));
            } else if is_placeholder(&script.name) {
                return Some((Reason::Placeholder, name));
            } else if !is_among(&script.name, REMOTE_VERBS) && script.is_defined_anywhere(self) {
                return Some((Reason::Elsewhere, name));
            } else if script.is_certain && !script.may_be_hidden(self) {
                return Some((Reason::NoScript, name));
            }
        }
        let mut objection = None;
        for (at, word) in own.iter().enumerate().filter(|(_, word)| !is_redirection(word)) {
            let before = at.checked_sub(1).map(|before| own[before]);
            let found = self.operand(word, before, dir, needs).map(|it| (it, Some((*word).into())));
            objection = objection.or(found);
        }
        // The subcommands and the script, up to their first `:` or `-`.
        let verbs = own.iter().take(3).take_while(|word| !word.starts_with('-')).enumerate();
        let verbs = verbs
            .filter(|(at, word)| *at == 0 || is_among(own[0], INTERPRETERS) || !word.contains('/'));
        let verbs =
            verbs.filter_map(|(_, word)| file_name(word).split([':', '-', '_', '.']).next());
        let is_remote = is_among(words[0], REMOTE)
            || words.starts_with(&["npm", "ci"])
            || own.iter().any(|word| is_url(word))
            || verbs.clone().any(|verb| is_among(verb, REMOTE_VERBS));
        let is_endless = verbs.clone().any(|verb| is_among(verb, ENDLESS_VERBS))
            || own.iter().any(|word| word.ends_with(":watch") || *word == "--watch");
        match objection {
            Some((Reason::NoPath, _)) => objection,
            _ if is_remote => Some((Reason::Remote, None)),
            _ if is_endless => Some((Reason::Endless, None)),
            _ => objection,
        }
    }

    /// What is amiss with `word`, which follows `before` in a command.
    fn operand(
        &self,
        word: &str,
        before: Option<&str>,
        dir: &str,
        needs: &mut Vec<Need>,
    ) -> Option<Reason> {
        let written = word.split("::").next().unwrap_or(word).trim_end_matches("/...");
        let is_path = !word.starts_with(['-', '@']) && (written.contains('/') || is_file(written));
        let path = join(dir, written).filter(|_| is_path && !is_url(word));
        if let Some(path) = path.clone().filter(|path| self.has(path)) {
            needs.extend((!path.is_empty()).then_some(Need(Target::Path(path))));
            return is_placeholder(&word[written.len()..].replace("/...", ""))
                .then_some(Reason::Placeholder);
        }
        // The shell expands a glob, and a name in capitals stands for a value.
        let is_capitals =
            word.len() > 2 && word.chars().all(|c| c.is_ascii_uppercase() || c == '_');
        let is_blank = is_placeholder(&word.replace("./...", "").replace('*', ""));
        if is_blank || word.starts_with('[') || (is_capitals && word != "HEAD") {
            return Some(Reason::Placeholder);
        }
        let path = path.filter(|path| {
            !path.contains(['*', ' ', '=']) && !before.is_some_and(is_redirection)
        })?;
        let is_run = before.is_none_or(|before| is_among(before, INTERPRETERS));
        let is_rooted = written.split_once('/').and_then(|(top, _)| join(dir, top));
        let is_rooted = is_rooted.is_some_and(|top| self.is_folder(&top));
        if self.is_ignored(&path) {
            // A flag's value may be where to write.
            before.is_none_or(|before| !before.starts_with('-')).then_some(Reason::Generated)
        } else if join("", written).is_some_and(|ending| self.has_ending(&ending)) {
            is_run.then_some(Reason::Elsewhere)
        } else if is_run {
            // `python script.py` shows how to run any script.
            let is_any =
                is_among(written.split('.').next().unwrap_or_default(), "file script test");
            let is_near =
                self.is_near(&path, &[""]) || !written.trim_start_matches("./").contains('/');
            Some(if is_near && !is_any { Reason::NoPath } else { Reason::Example })
        } else {
            (is_rooted || is_file(written)).then_some(Reason::Example)
        }
    }

    /// Why `command` cannot run in a sandbox that lacks the program or the script `name`. Notes are
    /// stale only if the project should have brought it: any other program may be on the team's machines.
    pub fn why_lacking(&self, command: &str, name: &str) -> Reason {
        static DECLARES: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)(^|/)(package\.json|(gnu)?makefile|\.?justfile|gemfile|pipfile|go\.mod|setup\.(py|cfg)|\.tool-versions|(.*requirements.*\.txt)|[^/]*\.(toml|ini|nix))$|^(\.github/workflows/)?[^/]*\.(ya?ml|sh|lock)$",
            )
        });
        if name.contains('/') {
            let is_lost =
                join("", name).is_some_and(|it| !self.has_ending(&it) && !self.is_ignored(&it));
            return if is_lost { Reason::NoPath } else { Reason::NotInstalled };
        }
        let is_word = |text: &str| {
            text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).any(|it| it == name)
        };
        // As in `uv run name` or `python -m name`.
        let launches = |words: &Vec<String>| {
            is_among(&words[0], TOOLCHAINS) && words[1..].iter().any(|word| word == name)
        };
        let is_owed = is_among(name, TOOLS) || working_parts(command).iter().any(launches);
        let is_known = [TOOLCHAINS, GENERAL, REMOTE].iter().any(|all| is_among(name, all))
            || self.has_ending(name.trim_start_matches('.'))
            || self.files.iter().any(|path| DECLARES.is_match(path) && is_word(&self.text(path)));
        if is_owed && !is_known { Reason::NoProgram } else { Reason::NotInstalled }
    }
}

fn is_redirection(word: &str) -> bool {
    word.trim_start_matches(['1', '2', '&']).starts_with('>') || word == "<"
}
