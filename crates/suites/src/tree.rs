//! A template's files as detection and restoring read them: as text, and by their role.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use ctxlab_corpus::Layout;
use ctxlab_sandbox::Template;

/// The files of a template, as text and by their role.
pub struct Tree<'a> {
    template: &'a Template,
    paths: BTreeSet<String>,
    layout: OnceCell<Layout>,
}

impl<'a> Tree<'a> {
    /// Lists the files of `template`.
    pub fn new(template: &'a Template) -> Self {
        let paths: BTreeSet<String> = template.paths().map(String::from).collect();
        Self { template, paths, layout: OnceCell::new() }
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(String::as_str)
    }

    /// Whether there is a file at `path`.
    pub fn has(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    /// The files anywhere below the folder `dir`.
    pub(crate) fn below(&self, dir: &str) -> impl Iterator<Item = &str> {
        let prefix = join(dir, "");
        let from = self.paths.range(prefix.clone()..).map(String::as_str);
        from.take_while(move |path| path.starts_with(&prefix))
    }

    /// Whether `path`, which need not exist, is a test or a test's data.
    pub(crate) fn is_test(&self, path: &str) -> bool {
        self.layout
            .get_or_init(|| Layout::read(&self.paths, |path| text(self.template, path)))
            .is_test(path)
    }

    /// The text of a file, which is empty if there is none.
    pub(crate) fn text(&self, path: &str) -> String {
        text(self.template, path).unwrap_or_default()
    }

    /// A TOML file in JSON's data model, whose indexing never fails. Null if it does not parse.
    pub(crate) fn toml(&self, path: &str) -> serde_json::Value {
        toml::from_str(&self.text(path)).unwrap_or_default()
    }

    pub(crate) fn json(&self, path: &str) -> serde_json::Value {
        serde_json::from_str(&ctxlab_io::without_lone_surrogates(&self.text(path)))
            .unwrap_or_default()
    }
}

/// The text of a file, unless it is absent or binary.
pub fn text(template: &Template, path: &str) -> Option<String> {
    let bytes = template.read(path).ok()??;
    Some(ctxlab_io::decode(&bytes)?.text.into_owned())
}

/// The folders around `path`, from its own to the root, which is empty.
pub(crate) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain([""])
}

pub(crate) fn join(dir: &str, path: &str) -> String {
    if dir.is_empty() { path.to_owned() } else { format!("{dir}/{path}") }
}
