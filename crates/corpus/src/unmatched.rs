//! The include and exclude globs that match nothing, each with its likely cause.

use crate::corpus::prefix;
use crate::globs::pieces;
use crate::{Corpus, CorpusBuilder, Globs, Repo, folder};

impl Corpus {
    /// A warning, with a `hint:` line, for each include or exclude glob that matches no entry.
    /// Where there are any globs, this lists the repositories again.
    pub fn unmatched_globs(&self) -> Vec<String> {
        let CorpusBuilder { include, exclude, .. } = &self.rules().options;
        Globs::unmatched(self.repos(), &[("include", include), ("exclude", exclude)])
    }
}

impl Globs {
    /// A warning, with a `hint:` line, for each glob that matches no file of `repos`. `given` pairs
    /// the name of a setting, such as `exclude`, with its [lists](Self::lists) of globs.
    pub fn unmatched(repos: &[Repo], given: &[(&str, &[String])]) -> Vec<String> {
        if given.iter().all(|(_, lists)| lists.is_empty()) {
            return Vec::new();
        }
        let mut paths = Vec::new();
        for (index, repo) in repos.iter().enumerate() {
            let prefix = prefix(repos, index);
            paths.extend(list(repo).iter().map(|path| (format!("{prefix}{path}"), prefix.len())));
        }
        let hits = |glob: &str| {
            let matches = |globs: Self| paths.iter().any(|(p, own)| globs.matches(p, &p[*own..]));
            Self::new([glob]).is_ok_and(matches)
        };
        let mut warnings = Vec::new();
        for (kind, lists) in given {
            let lists = lists.iter().filter(|list| !hits(list));
            for glob in lists.flat_map(|list| pieces(list)).filter(|glob| !hits(glob)) {
                let hint = cause(glob, repos, &paths, hits);
                warnings.push(format!("the {kind} glob `{glob}` matches no file\nhint: {hint}"));
            }
        }
        warnings
    }
}

/// Every path of `repo`, whatever the globs say.
fn list(repo: &Repo) -> Vec<String> {
    let listing = match (repo.root(), repo.git(), repo.commit()) {
        (Some(_), Some(git), _) => git.run(&["ls-files", "-z", "-co", "--exclude-standard"]),
        (None, Some(git), Some(commit)) => git.run(&["ls-tree", "-rz", "--name-only", commit]),
        (root, ..) => {
            let walk = |root| folder::list_by_walking(root, repo.version().is_none());
            return root.into_iter().flat_map(walk).map(|entry| entry.path).collect();
        }
    };
    let listing = listing.unwrap_or_default();
    String::from_utf8_lossy(&listing).split_terminator('\0').map(str::to_owned).collect()
}

/// Tries the usual mistakes in turn, and names the first whose correction matches something.
fn cause(
    glob: &str,
    repos: &[Repo],
    paths: &[(String, usize)],
    hits: impl Fn(&str) -> bool,
) -> String {
    if glob.starts_with('!') {
        return "`!` negates nothing here; give the glob as an include or as an exclude".into();
    }
    let mut inner = glob.match_indices('/').map(|(at, _)| glob[at + 1..].to_owned());
    let is_concrete = |rest: &String| rest.starts_with(|c| c != '*') && hits(rest);
    let corrections = [
        ("folders are separated by `/`", Some(glob.replace('\\', "/"))),
        ("the quotes became a part of it", Some(glob.trim_matches(['"', '\'', ' ']).to_owned())),
        (
            "a glob is matched against whole names",
            Some(format!("*.{}", glob.trim_start_matches('.'))),
        ),
        (
            "a glob with a `/` starts at the root",
            Some(format!("**/{}", glob.trim_start_matches(['.', '/']))),
        ),
        ("`*` stays within one folder", glob.rsplit_once('/').map(|(a, b)| format!("{a}/**/{b}"))),
        (
            "it is no regular expression",
            Some(glob.replace(".*", "*").replace(['\\', '^', '$'], "")),
        ),
    ];
    if let Some((why, Some(right))) =
        corrections.iter().find(|(_, c)| c.as_deref().is_some_and(&hits))
    {
        return format!("{why}; try `{right}`");
    }
    let stem = glob.split(['*', '?', '{']).next().unwrap_or(glob).trim_start_matches('/');
    let is_on_disk = |repo: &Repo| {
        repo.root().is_some_and(|root| root.join(glob.trim_end_matches(['*', '/'])).exists())
    };
    let lower = Globs::new([glob.to_lowercase()]).unwrap_or_default();
    if let Some((path, _)) =
        paths.iter().find(|(path, own)| lower.is_match(&path[*own..].to_lowercase()))
    {
        format!("letter case counts, as in `{path}`")
    } else if !stem.is_empty() && !glob.starts_with(['/', '.']) && repos.iter().any(is_on_disk) {
        "git ignores what is there, or the folder is empty".into()
    } else if let Some(rest) = inner.find(is_concrete) {
        format!("paths start inside the repository; try `{rest}`")
    } else if glob.contains([' ', ';', '|']) {
        "separate several globs with commas".into()
    } else {
        "check its spelling and the revision; files that git ignores are never read".into()
    }
}
