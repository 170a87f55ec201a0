//! What the names of files and folders say, by conventions that hold across ecosystems.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::FileKind;

const CODE: &str = "asm astro bash c cc cjs clj cljc cljs cpp cr cs cts cu cxx d dart el elm erl \
    ex exs f f90 fs gd gleam go groovy h hh hpp hs hxx java jl js jsx kt lisp lua \
    m mjs ml mli mm mts nim nix pas php pl pm ps1 pxd py pyi pyx r rb rkt rs scala \
    scm sh sol sql sv svelte swift tcl tf ts tsx v vb vhd vim vue zig zsh";
const JAVASCRIPT: &str = "js jsx cjs mjs ts tsx cts mts";
const VENDORED: &str = "vendor vendored _vendor third_party third-party thirdparty 3rdparty \
    node_modules bower_components site-packages extern cextern";
const TESTS: &str = "test tests __tests__ __mocks__ __snapshots__ __fixtures__ spec specs \
    testdata test-data testsuite unittests e2e androidtest commontest jvmtest";
const DOCS: &str = "doc docs documentation man";
const EXAMPLES: &str =
    "example examples sample samples demo demos bench benches benchmark benchmarks";
const PROSE: &str = "md markdown mdx rst txt adoc asciidoc org tex rdoc pod 1";
const DATA: &str = "json jsonl yaml yml toml ini cfg conf xml csv tsv po pot properties svg html htm \
    css plist resx ipynb dat log patch diff snap in";
#[rustfmt::skip]
const GENERATED_ENDINGS: [&str; 13] = [".lock", "-lock.json", "-lock.yaml", ".sum", ".min.js", ".min.css",
    ".map", ".pb.go", "_pb2.py", ".pb.h", ".pb.cc", ".g.cs", ".designer.cs"];

fn listed(list: &str, word: &str) -> bool {
    list.as_bytes().split(|&byte| byte == b' ').any(|entry| entry == word.as_bytes())
}

/// The last part of `path`.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A path's folder with its final slash, which is empty at the root.
pub(super) fn folder_of(path: &str) -> &str {
    &path[..path.len() - file_name(path).len()]
}

/// A path's file name, as the part before its first inner dot and the part after its last.
pub fn stem_and_extension(path: &str) -> (&str, &str) {
    let name = file_name(path).trim_start_matches('.');
    (name.split('.').next().unwrap_or(name), name.rsplit_once('.').map_or("", |(_, last)| last))
}

impl FileKind {
    /// What a file's name alone says: [`Self::Source`] for any code, or [`Self::Doc`],
    /// [`Self::Config`] or [`Self::Other`].
    pub fn of_name(path: &str) -> Self {
        let (stem, extension) = stem_and_extension(path);
        let extension = extension.to_ascii_lowercase();
        if stem == "CMakeLists" || file_name(path).starts_with('.') || listed(DATA, &extension) {
            Self::Config
        } else if listed(PROSE, &extension) {
            Self::Doc
        } else if extension.is_empty() {
            // README, LICENSE and AUTHORS, against Makefile and scripts.
            if stem.chars().any(char::is_lowercase) { Self::Config } else { Self::Doc }
        } else if listed(CODE, &extension) {
            Self::Source
        } else {
            Self::Other
        }
    }
}

/// What a folder holds, if its lower-case `name` says.
pub(super) fn of_folder(name: &str) -> Option<FileKind> {
    static KINDS: LazyLock<HashMap<&str, FileKind>> = LazyLock::new(|| {
        let lists = [
            (VENDORED, FileKind::Vendored),
            (TESTS, FileKind::Test),
            (DOCS, FileKind::Doc),
            (EXAMPLES, FileKind::Example),
        ];
        lists
            .into_iter()
            .flat_map(|(list, kind)| list.split(' ').map(move |name| (name, kind)))
            .collect()
    });
    if name.as_bytes().ends_with(b".tests") {
        Some(FileKind::Test)
    } else {
        KINDS.get(name).copied()
    }
}

/// Whether a lower-case path ends like a lock file, a bundle or a compiler's output.
pub(super) fn is_generated(path: &str) -> bool {
    GENERATED_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

/// Whether a file is named like `test_cart.py`, `cart_test.go`, `cart.spec.ts` or `CartTest.java`.
pub(super) fn is_test(path: &str) -> bool {
    let name = file_name(path);
    let (stem, extension) = stem_and_extension(name);
    let endings = ["_test", "_tests", "_unittest", "Test", "Tests"];
    // Elsewhere no runner looks for such a file, and `price_spec.py` is a module like any other.
    let has_specs = || listed(JAVASCRIPT, extension) || listed("clj cr exs lua rb sh", extension);
    let has_dashed_name = stem.starts_with("test-")
        || ["-test", "-tests", "-spec"].into_iter().any(|ending| stem.ends_with(ending));
    stem.starts_with("test_")
        || endings.into_iter().any(|ending| stem.ends_with(ending))
        || (stem.ends_with("_spec") && has_specs())
        || [".test.", ".tests.", ".spec."].into_iter().any(|part| name.contains(part))
        || matches!(stem, "tests" | "conftest")
        || (has_dashed_name && listed(JAVASCRIPT, extension))
        // Deeper down, `test.py` is as often a helper or a command that the project ships.
        || (stem == "test" && name == path)
}

/// Whether a lower-case path holds what a test expects, which several tools keep beside the source.
pub(super) fn is_snapshot(path: &str) -> bool {
    static SNAPSHOT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x) \.(snap(\.new)? | snapshot | ambr | golden | (approved|verified)\.[[:word:]]+)$
            | (^|[/_.-]) (snapshots | goldens? | test_data) _*/";
        Regex::new(pattern).expect("the pattern is valid")
    });
    SNAPSHOT.is_match(path)
}

/// Whether this code is neither a test nor a part of the product. See [`FileKind::Support`].
pub(super) fn is_support(path: &str) -> bool {
    static SUPPORT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x)
            (^|/)(?i: fixtures | [^/]+[._-]tests? | fuzz | dist | generated | \.[^/]+ )/ | ^ci/
            | (^|/)(test-[^/]* | test\.[[:word:]]+ | setup\.py | noxfile\.py)$
            | ([._-](tests?|min|pb|pb2|generated) | [.-]spec | \.config | [a-z0-9]Tests?) \.[[:word:]]+$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    SUPPORT.is_match(path)
}

/// Whether the file's name ends in one of `extensions`, in any letter case.
pub fn has_extension(path: &str, extensions: &[&str]) -> bool {
    let extension = file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension);
    extensions.iter().any(|known| known.eq_ignore_ascii_case(extension))
}

/// Whether `path` names prose in a format that has sections, such as Markdown.
pub fn is_document(path: &str) -> bool {
    has_extension(path, &["adoc", "markdown", "md", "mdx", "org", "rst", "txt"])
}
