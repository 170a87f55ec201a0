//! Where the configuration files of pytest, Jest, Vitest, Mocha and Cargo say that tests are.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// Pytest's files in its own order of preference, each with the table that holds its settings.
pub(super) const PYTEST_FILES: [(&str, &str); 7] = [
    ("pytest.toml", "pytest"),
    (".pytest.toml", "pytest"),
    ("pytest.ini", "pytest"),
    (".pytest.ini", "pytest"),
    ("pyproject.toml", "tool/pytest"),
    ("tox.ini", "pytest"),
    ("setup.cfg", "tool:pytest"),
];

/// The files that [`patterns`] reads.
pub(super) const OTHER_FILES: [&str; 5] =
    ["package.json", "jest.config.json", ".mocharc.json", "vitest.workspace.json", "Cargo.toml"];

/// Matches paths that are relative to the folder of a configuration file.
pub(super) enum Pattern {
    Glob(String),
    Regex(String),
}

/// What pytest is told to collect. An empty list means pytest's default.
pub(super) struct Pytest {
    pub(super) testpaths: Vec<String>,
    pub(super) python_files: Vec<String>,
    pub(super) python_functions: Vec<String>,
}

impl Pytest {
    /// Reads one of [`PYTEST_FILES`]. It is `None` if the file has no settings for pytest.
    pub(super) fn parse((name, table): (&str, &str), text: &str) -> Option<Self> {
        let settings = if name.rsplit('.').next() == Some("toml") {
            let document = parse_toml(name, Some(text).filter(|text| text.contains("pytest"))?)?;
            let table = document.pointer(&format!("/{table}"))?;
            table.get("ini_options").unwrap_or(table).clone()
        } else {
            ini_section(text, table)?
        };
        let list = |key| -> Vec<String> {
            let words: Vec<&str> = match &settings[key] {
                Value::String(text) => text.split_whitespace().collect(),
                list => strings(list).collect(),
            };
            words.into_iter().map(|word| relative(word.trim_matches(['"', '\''])).into()).collect()
        };
        Some(Self {
            testpaths: list("testpaths"),
            python_files: list("python_files"),
            python_functions: list("python_functions"),
        })
    }

    /// The globs of the files that pytest collects, if they are not the usual ones.
    pub(super) fn patterns(&self) -> Vec<Pattern> {
        let everywhere = [String::new()];
        let folders = if self.testpaths.is_empty() { &everywhere[..] } else { &self.testpaths };
        let mut globs = Vec::new();
        for pattern in &self.python_files {
            if pattern.contains('/') {
                globs.push(format!("**/{pattern}"));
            } else {
                globs.extend(folders.iter().map(|folder| join(folder, &format!("**/{pattern}"))));
            }
        }
        globs.into_iter().map(Pattern::Glob).collect()
    }
}

/// The tests that one of [`OTHER_FILES`] names.
pub(super) fn patterns(name: &str, text: &str) -> Vec<Pattern> {
    let document = match name {
        "Cargo.toml" if !text.contains("[[test]]") => None,
        "Cargo.toml" => parse_toml(name, text),
        _ => serde_json::from_str(&ctxlab_io::without_lone_surrogates(text))
            .inspect_err(|error| tracing::debug!(%error, "ignoring a {name} that is not JSON"))
            .ok(),
    };
    let document = document.unwrap_or_default();
    let entries = |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter();
    match name {
        "package.json" => jest(&document["jest"]).chain(mocha(&document["mocha"])).collect(),
        "jest.config.json" => jest(&document).collect(),
        ".mocharc.json" => mocha(&document).collect(),
        "Cargo.toml" => entries(&document["test"]).filter_map(|test| cargo(&test)).collect(),
        _ => entries(&document).flat_map(|project| vitest(&project)).collect(),
    }
}

fn jest(settings: &Value) -> impl Iterator<Item = Pattern> {
    let root = relative(settings["rootDir"].as_str().unwrap_or_default());
    let globs = strings(&settings["testMatch"]).map(move |glob| javascript_glob(root, glob));
    globs.chain(strings(&settings["testRegex"]).map(|regex| Pattern::Regex(regex.into())))
}

fn mocha(settings: &Value) -> impl Iterator<Item = Pattern> {
    // An entry is a file, a glob or a folder.
    let both = |entry| [javascript_glob("", entry), javascript_glob(relative(entry), "**")];
    strings(&settings["spec"]).flat_map(both)
}

fn vitest(project: &Value) -> Vec<Pattern> {
    let root = project["test"]["root"].as_str().or(project["root"].as_str()).unwrap_or_default();
    strings(&project["test"]["include"]).map(|glob| javascript_glob(relative(root), glob)).collect()
}

fn cargo(test: &Value) -> Option<Pattern> {
    let path = globset::escape(relative(test["path"].as_str()?));
    // A test whose root is `main.rs` has its modules beside it.
    let folder = path.strip_suffix("/main.rs").map(|folder| join(folder, "**"));
    Some(Pattern::Glob(folder.unwrap_or(path)))
}

/// Spells groups such as `?(x)` and `+(spec|test)` with braces. A repeated group matches once.
fn javascript_glob(root: &str, glob: &str) -> Pattern {
    static GROUP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([?*+@]?)\(([^()]*)\)").expect("the pattern is valid"));
    let glob =
        GROUP.replace_all(relative(glob.trim_start_matches("<rootDir>/")), |group: &Captures| {
            let optional = if matches!(&group[1], "?" | "*") { "," } else { "" };
            format!("{{{}{optional}}}", group[2].replace('|', ","))
        });
    Pattern::Glob(join(root, &glob))
}

/// A string, or each string of a list.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().filter_map(Value::as_str)
}

/// `path` without a leading `./` or a final slash. The folder itself is empty.
fn relative(path: &str) -> &str {
    if path == "." { "" } else { path.trim_start_matches("./").trim_end_matches('/') }
}

pub(super) fn join(folder: &str, rest: &str) -> String {
    if folder.is_empty() { rest.to_owned() } else { format!("{folder}/{rest}") }
}

fn parse_toml(name: &str, text: &str) -> Option<Value> {
    toml::from_str(text)
        .inspect_err(|error| tracing::debug!(%error, "ignoring a {name} that is not TOML"))
        .ok()
}

/// The keys of one section of an INI file. An indented line continues the value above it.
fn ini_section(text: &str, section: &str) -> Option<Value> {
    let header = format!("[{section}]");
    let mut lines = text.lines().skip_while(|line| !line.starts_with(&header));
    lines.next()?;
    let mut entries: Vec<(&str, String)> = Vec::new();
    for line in lines.take_while(|line| !line.starts_with('[')) {
        if line.trim_start().starts_with(['#', ';']) {
            continue;
        }
        if !line.starts_with([' ', '\t']) {
            let entry = line.split_once(['=', ':']);
            entries.extend(entry.map(|(key, value)| (key.trim(), value.to_owned())));
        } else if let Some((_, value)) = entries.last_mut() {
            value.push_str(line);
        }
    }
    Some(entries.into_iter().collect())
}
