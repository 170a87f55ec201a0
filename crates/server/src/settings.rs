//! The files that decide what git ignores in a folder, and that lie where no watcher looks.

use std::fs;
use std::path::PathBuf;

use ctxlab_corpus::Repo;

/// Those files, each with the content that it had, if it existed.
#[derive(Default)]
pub(crate) struct Settings(Vec<(PathBuf, Option<Vec<u8>>)>);

impl Settings {
    pub(crate) fn read(repo: &Repo) -> Self {
        let (Some(root), Some(git)) = (repo.root(), repo.git()) else { return Self::default() };
        let ask = |question: &[&str]| git.text(question).ok().map(|path| root.join(path.trim()));
        let top = ask(&["rev-parse", "--show-toplevel"]).unwrap_or_else(|| root.to_owned());
        let above = root.ancestors().skip(1).take_while(|folder| folder.starts_with(&top));
        let mut paths: Vec<PathBuf> = above
            .flat_map(|folder| [".gitignore", ".gitattributes"].map(|name| folder.join(name)))
            .collect();
        for name in ["info/exclude", "config"] {
            paths.extend(ask(&["rev-parse", "--git-path", name]));
        }
        paths.extend(ask(&["config", "--path", "core.excludesFile"]));
        Self(paths.into_iter().map(|path| (path.clone(), fs::read(path).ok())).collect())
    }

    pub(crate) fn have_changed(&self) -> bool {
        self.0.iter().any(|(path, content)| fs::read(path).ok() != *content)
    }
}
