//! Which pieces are paths, and whether they exist.
//!
//! Much that looks like a path is none, as `owner/name` or `console.log`. So whatever exists is a
//! path, and what does not is one only if its form leaves little doubt.

use std::sync::LazyLock;

use regex::Regex;

use super::project::{Project, join};
use super::read::{Form, Piece};
use super::{Claim, ClaimKind, Need, Reason, Target, is_among, pattern};
use crate::cite::{is_url, looks_like_path, without_place};
use crate::roots::{file_name, folder};

const CODE: &str = "c cc cjs cpp cs ex exs go h hpp java js jsx kt lua mjs mts php py pyi rb rs \
    scala svelte swift ts tsx vue zig";
const OTHER_FILES: &str = "bash cfg css html ini json jsonc lock md mdc mdx proto rst scss sh sql \
    toml txt xml yaml yml";

const USUAL_FOLDERS: &str = "app apps bin cmd config crates doc docs examples internal lib packages \
    pkg script scripts spec src test tests tools";

/// Whether the reader is to put something in the place of part of `word`.
pub(super) fn is_placeholder(word: &str) -> bool {
    static BLANK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"[<>{}…$*]|\.\.\.|(^|[/=])\[.*\]|path/to|\bsome/|\b1234?\b|X[.-]Y\b|\bx\.y\b|YYYY|NNN|[-_]00\d|Here\b|[a-z]([-_]case|Case)\b|[xX]{3}|(^|[^a-zA-Z])((?i:foo|bar|baz|example|something|specific)([^a-z]|$)|([mM]y|[yY]our|YOUR|[sS]ome)[-_A-Z])|[a-z]([-_]name|Name)\b|Foo",
        )
    });
    BLANK.is_match(word)
}

fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// Whether `path` ends as the files of a repository do.
pub(super) fn is_file(path: &str) -> bool {
    is_among(extension(path), CODE) || is_among(extension(path), OTHER_FILES)
}

impl Project<'_> {
    /// Judges `claim` as a path from one of `dirs`, and says whether it is one.
    pub(super) fn judge_path(&self, claim: &mut Claim, piece: &Piece<'_>, dirs: &[&str]) -> bool {
        let Some(written) = path_in(piece) else { return false };
        let has_folder = written.contains('/');
        let places: Vec<String> = dirs.iter().filter_map(|dir| join(dir, &written)).collect();
        let Some(path) = places.last().filter(|path| !path.is_empty()) else { return false };
        let is_named = has_folder || looks_like_path(path) || piece.form == Form::Link;
        if let Some(found) = places.iter().find(|place| self.has(place)) {
            claim.needs.push(Need(Target::Path(found.clone())));
            return is_named || (piece.form == Form::Span && self.files.contains(found));
        }
        let ending = join("", &written).unwrap_or_else(|| path.clone());
        if is_named && piece.form != Form::Link && self.has_ending(&ending) {
            claim.needs.push(Need(Target::Ending(ending)));
            return piece.form == Form::Span || is_file(path);
        }

        let first = ending.split('/').next().unwrap_or_default();
        let is_rooted = has_folder
            && dirs.iter().filter_map(|dir| join(dir, first)).any(|top| self.is_folder(&top));
        let is_host = has_folder && first.trim_start_matches('.').contains('.');
        let is_path = match piece.form {
            Form::Link => is_file(path) || is_rooted || written.starts_with("./"),
            Form::Word => is_rooted && is_file(path),
            _ if has_folder => is_rooted || (!is_host && (is_file(path) || written.ends_with('/'))),
            // `.test.ts` and `_test.go` are endings, and `Node.js` is a product.
            _ => {
                let is_product = extension(path) == "js" && written.starts_with(char::is_uppercase);
                is_file(path) && written.starts_with(char::is_alphanumeric) && !is_product
            }
        };
        let verb = piece.around.0.split_whitespace().next_back().unwrap_or_default().to_lowercase();
        let is_reference =
            piece.form == Form::Link || (!has_folder && is_among(&verb, "follow read see"));
        let reason = if is_placeholder(&written) {
            Reason::Placeholder
        } else if places.iter().any(|place| self.is_ignored(place)) {
            Reason::Generated
        } else if !is_reference && (piece.is_supposed() || !self.is_near(&ending, dirs)) {
            Reason::Example
        } else {
            Reason::NoPath
        };
        claim.settle(Some(reason), None);
        is_path
    }

    /// Whether the absent `path` is near enough to what exists in `dirs` to be of this project, and not of
    /// another or of a user's.
    pub(super) fn is_near(&self, path: &str, dirs: &[&str]) -> bool {
        let Some((parent, name)) = path.rsplit_once('/') else {
            // A name alone is as often a kind of file, or a folder of any project.
            return extension(path) == "sh";
        };
        let is_there = |folder: &str| {
            dirs.iter().filter_map(|dir| join(dir, folder)).any(|it| self.is_folder(&it))
                || self.has_ending(folder)
        };
        let is_tools = path.starts_with('.') && !path.starts_with(".github/");
        // A file's own folder may be gone with it, or the file may have moved.
        let is_gone = parent.split_once('/').map_or_else(
            || is_among(parent, USUAL_FOLDERS),
            |_| is_file(path) && is_there(folder(parent)),
        );
        !is_tools && (is_there(parent) || is_gone || (is_file(path) && self.has_ending(name)))
    }

    /// The missing paths among `claims` that lie in none of the project's folders, or in a hidden one
    /// such as its users have too, and so may be read or made when its code runs. [`Self::excuse`]
    /// decides that.
    pub fn doubtful<'c>(&self, claims: &'c mut [Claim]) -> Vec<&'c mut Claim> {
        let is_doubtful = |claim: &&mut Claim| {
            let top = claim.text.trim_start_matches("./").split_once('/').map(|(top, _)| top);
            (claim.kind, claim.reason) == (ClaimKind::Path, Some(Reason::NoPath))
                && top.is_none_or(|top| top.starts_with('.') || !self.is_folder(top))
        };
        claims.iter_mut().filter(is_doubtful).collect()
    }

    /// Takes those of the `doubtful` claims for generated that the code in the file `path` names.
    pub fn excuse(doubtful: &mut [&mut Claim], path: &str, content: &[u8]) {
        let code = is_among(extension(path), CODE).then(|| str::from_utf8(content).ok());
        let Some(code) = code.flatten() else { return };
        for claim in doubtful.iter_mut().filter(|claim| claim.is_stale()) {
            if code.contains(claim.text.trim_start_matches("./")) {
                claim.settle(Some(Reason::Generated), Some(path));
            }
        }
    }
}

/// The path that `piece` would be, without the place in the file that may follow it.
fn path_in(piece: &Piece<'_>) -> Option<String> {
    static SPELLING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[\w.<{*\[(][\w./@+<>{}*$,\[\]()-]*$"));
    let text = without_place(&piece.text);
    if piece.form == Form::Link {
        let path = text.split('?').next()?.trim_start_matches('/').replace("%20", " ");
        return (!text.contains(':') && !text.starts_with("//")).then_some(path);
    }
    // A name in the file may follow, as in `tests/a.py::test_b`.
    let path = text.split_once(':').map_or(text, |(path, _)| path);
    let is_call = path.ends_with(')') || (path.contains('(') && !path.contains("/("));
    (!is_url(&piece.text) && SPELLING.is_match(path) && !is_call).then(|| path.to_owned())
}
