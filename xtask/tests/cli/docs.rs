//! The manual's links. `.ci/manual.py` runs its commands.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::fixtures::workspace;

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(workspace().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let text = fs::read_to_string(page).unwrap();
    text.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:\s]*)(?:#([^)]*))?\)").unwrap();
    let code = Regex::new(r"(?s)```.*?```|`[^`\n]*`").unwrap();
    let mut broken = Vec::new();
    let at_root = ["README.md", "CONTRIBUTING.md"].map(|name| workspace().join(name));
    for page in pages().into_iter().chain(at_root) {
        let text = fs::read_to_string(&page).unwrap();
        for found in link.captures_iter(&code.replace_all(&text, "")) {
            let file =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let is_heading = |name: regex::Match| anchors(&file).contains(&name.as_str().into());
            if !(file.exists() && found.get(2).is_none_or(is_heading)) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = fs::read_to_string(workspace().join("README.md")).unwrap();
    for page in pages() {
        let link = format!("](docs/{}", page.file_name().unwrap().display());
        assert!(readme.contains(&link), "the README lacks {link}");
    }
}
