//! What each file of a repository is for, by convention and by the project's test configuration.

mod configured;
mod names;
mod runners;

use std::collections::HashSet;

use self::configured::ConfiguredTests;
use self::names::folder_of;
pub use self::names::{file_name, has_extension, is_document, stem_and_extension};
use crate::Corpus;
use crate::attributes::{self, Attributes, Marked};

/// What a file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileKind {
    /// The product's own code.
    Source,
    /// Tests, and whatever lies in a folder of tests.
    Test,
    /// Prose, and whatever lies in a documentation folder.
    Doc,
    /// Examples and benchmarks.
    Example,
    /// Settings, markup, translations and other data.
    Config,
    /// Code beside the product: build and CI scripts, build output, fuzzers, and helpers that are
    /// named after testing.
    Support,
    /// Lock files, bundles, compilers' output, and code that `.gitattributes` marks as binary.
    Generated,
    /// Other projects' code, copied in.
    Vendored,
    /// A file whose extension is not known.
    Other,
}

/// Tells the [`FileKind`] of any path in one repository, whether or not the file exists.
///
/// ```
/// use ctxlab_corpus::{FileKind, Layout};
///
/// let paths = ["pytest.ini", "shop/cart.py", "shop/check_cart.py"];
/// let settings = "[pytest]\npython_files = check_*.py\n";
/// let layout = Layout::read(paths, |path| (path == "pytest.ini").then(|| settings.into()));
/// assert_eq!(layout.kind("shop/cart.py"), FileKind::Source);
/// assert_eq!(layout.kind("shop/check_cart.py"), FileKind::Test);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// Python packages that the project ships although their names suggest tests or examples.
    shipped: HashSet<String>,
    configured: ConfiguredTests,
    attributes: Attributes,
}

impl Layout {
    /// Learns the layout from all of a repository's `paths`, which have forward slashes.
    ///
    /// `read` gives a file's text, and is asked for configuration and a few Python files. A
    /// configuration that cannot be read or parsed is ignored.
    pub fn read(
        paths: impl IntoIterator<Item = impl AsRef<str>>,
        mut read: impl FnMut(&str) -> Option<String>,
    ) -> Self {
        let paths: Vec<_> = paths.into_iter().collect();
        let mut paths: Vec<&str> = paths.iter().map(AsRef::as_ref).collect();
        paths.sort_unstable();
        let by_convention = Self { shipped: shipped_packages(&paths), ..Self::default() };
        let configured = ConfiguredTests::read(&paths, &by_convention, &mut read);
        let folders = paths.iter().filter(|path| file_name(path) == attributes::FILE);
        let folders = folders.map(|path| folder_of(path).to_owned()).collect();
        let attributes = Attributes::parse(folders, |path| Some(read(path)?.into_bytes()));
        Self { configured, attributes, ..by_convention }
    }

    /// What the file at `path` is for.
    pub fn kind(&self, path: &str) -> FileKind {
        let lower = path.to_ascii_lowercase();
        let by_folder = self.folder_kinds(path, &lower).reduce(|outer, inner| match inner {
            FileKind::Vendored => inner,
            _ => outer,
        });
        let by_name = FileKind::of_name(path);
        match (by_folder, by_name) {
            (Some(FileKind::Vendored), _) => FileKind::Vendored,
            _ if names::is_generated(&lower) => FileKind::Generated,
            (Some(kind), _) => kind,
            (None, FileKind::Source | FileKind::Other) if names::is_test(path) => FileKind::Test,
            _ if by_name != FileKind::Source && names::is_snapshot(&lower) => FileKind::Test,
            _ if self.configured.contains(path) => FileKind::Test,
            (None, FileKind::Source) if names::is_support(path) => FileKind::Support,
            (None, FileKind::Source) if self.attributes.of(path) == Marked::Binary => {
                FileKind::Generated
            }
            _ => by_name,
        }
    }

    /// Whether `path` belongs with the tests when a change is split in two. Besides each
    /// [`FileKind::Test`], that is a lock file or a vendored file in a folder of tests, a test
    /// among the examples or the documentation, and a helper in a folder like `integration_tests`.
    pub fn is_test(&self, path: &str) -> bool {
        let lower = path.to_ascii_lowercase();
        let folders = self.folder_kinds(path, &lower);
        let mut own_folders = folders.take_while(|&kind| kind != FileKind::Vendored);
        own_folders.any(|kind| kind == FileKind::Test)
            || match self.kind(path) {
                FileKind::Doc | FileKind::Example => {
                    FileKind::of_name(path) == FileKind::Source && names::is_test(path)
                }
                FileKind::Generated => self.configured.contains(path),
                FileKind::Support | FileKind::Config => {
                    lower.contains("_tests/") || lower.contains("-tests/")
                }
                kind => kind == FileKind::Test,
            }
    }

    /// What the folders on the way to `path` say, outermost first. `lower` is `path` in lower case.
    fn folder_kinds(&self, path: &str, lower: &str) -> impl Iterator<Item = FileKind> {
        // In Go a test is a file, and `testing` is a package for the users' tests.
        let is_go = stem_and_extension(lower).1 == "go";
        let folders = folder_of(lower).split_inclusive('/').scan(0, |end, folder| {
            *end += folder.len();
            Some((folder.trim_end_matches('/'), &path[..*end]))
        });
        // Below these, folders spell a package's name, such as `com/example`.
        let opens_package = |depth, name| {
            (depth >= 2 && matches!(name, "java" | "kotlin" | "scala"))
                || (depth == 1 && matches!(name, "com" | "org") && lower.starts_with("src/"))
        };
        folders
            .enumerate()
            .take_while(move |&(depth, (name, _))| !opens_package(depth, name))
            .filter_map(move |(depth, (name, folder))| match name {
                "testing" if depth == 0 && !is_go => Some(FileKind::Test),
                _ => names::of_folder(name).filter(|_| !self.shipped.contains(folder)),
            })
    }
}

impl Corpus {
    /// The layout of each repository, in the order of [`Self::repos`]. Ask it about a file's
    /// [`repo_path`](crate::File::repo_path).
    pub fn layouts(&self) -> Vec<Layout> {
        let layout = |repo| {
            let prefix = crate::corpus::prefix(self.repos(), repo);
            let paths = within(self.files(), &prefix, crate::File::path).iter();
            let read = |path: &str| self.read(self.get(&[&prefix, path].concat())?).ok();
            Layout::read(paths.map(crate::File::repo_path), |path| Some(read(path)?.to_string()))
        };
        (0..self.repos().len()).map(layout).collect()
    }
}

/// The items whose paths start with `prefix`, of items that are sorted by path.
fn within<'a, T>(sorted: &'a [T], prefix: &str, path: impl Fn(&T) -> &str) -> &'a [T] {
    let rest = &sorted[sorted.partition_point(|item| path(item) < prefix)..];
    &rest[..rest.partition_point(|item| path(item).starts_with(prefix))]
}

/// Finds nested `test` packages with no test in them, which are libraries for writing tests, and
/// packages such as `src/demo` that are the product itself.
fn shipped_packages(paths: &[&str]) -> HashSet<String> {
    let holds_tests = |folder: &str| {
        let is_test = |path: &&str| file_name(path) != "conftest.py" && names::is_test(path);
        within(paths, folder, |path| path).iter().any(is_test)
    };
    let is_shipped = |folder: &&str| {
        let lower = folder.to_ascii_lowercase();
        match lower.trim_end_matches('/').rsplit_once('/') {
            Some((_, "test")) => !holds_tests(folder),
            Some(("src", "example" | "sample" | "demo")) => true,
            _ => false,
        }
    };
    let packages = paths.iter().filter(|path| file_name(path) == "__init__.py");
    packages.map(|path| folder_of(path)).filter(is_shipped).map(Into::into).collect()
}
