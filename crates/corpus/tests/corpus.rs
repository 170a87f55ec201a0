//! Real folders and real git repositories, with the files that have tripped other tools.

use std::fs;
use std::path::{Path, PathBuf};

use ctxlab_corpus::{Corpus, Error, File, Git, Globs, Reason, Source};

struct Tree(tempfile::TempDir);

impl Tree {
    fn with(files: &[(&str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        for (path, text) in files {
            tree.write(path, text);
        }
        tree
    }

    fn root(&self) -> &Path {
        self.0.path()
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root().join(path)
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    fn git(&self, args: &[&str]) -> String {
        let settings = ["user.name=T", "user.email=t@example.invalid", "commit.gpgsign=false"];
        let mut all: Vec<&str> = settings.iter().flat_map(|setting| ["-c", setting]).collect();
        all.extend(["-c", "core.autocrlf=false"].iter().chain(args));
        Git::new(self.root()).text(&all).unwrap()
    }

    fn commit(&self) -> String {
        self.git(&["init", "-q"]);
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// The corpus of the plain folder, then of the work tree and of the commit made from it.
    fn every_way(&self) -> [Corpus; 3] {
        let plain = open(Source::folder(self.root()));
        self.commit();
        [plain, open(Source::folder(self.root())), open(Source::git(self.root(), "HEAD"))]
    }
}

fn open(source: Source) -> Corpus {
    Corpus::builder().source(source).open().unwrap()
}

fn paths(corpus: &Corpus) -> Vec<&str> {
    corpus.files().iter().map(File::path).collect()
}

fn omitted(corpus: &Corpus) -> Vec<(&str, Reason)> {
    corpus.omitted().iter().map(|entry| (entry.path.as_str(), entry.reason)).collect()
}

fn text(corpus: &Corpus, path: &str) -> String {
    corpus.read(corpus.get(path).unwrap()).unwrap().to_string()
}

#[test]
fn text_in_any_encoding_is_included_and_the_same_from_every_source() {
    let tree = Tree::with(&[
        ("bom.txt", "\u{FEFF}one\r\ntwo\r\n"),
        ("empty.py", ""),
        ("replaced.txt", "a \u{FFFD} b\n"),
    ]);
    tree.write("latin.c", b"/* caf\xE9 */\n");
    tree.write("sjis.c", b"// \x82\xb1\x82\xf1\x82\xc9\x82\xbf\x82\xcd\x90\xa2\x8a\x45\n");
    tree.write("wide.cs", b"\xFF\xFEh\0i\0\n\0");
    tree.write("logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    let corpora = tree.every_way();
    for corpus in &corpora {
        assert_eq!(text(corpus, "bom.txt"), "one\r\ntwo\r\n");
        assert_eq!(text(corpus, "empty.py"), "");
        assert_eq!(text(corpus, "replaced.txt"), "a \u{FFFD} b\n");
        assert_eq!(text(corpus, "latin.c"), "/* café */\n");
        assert_eq!(text(corpus, "sjis.c"), "// こんにちは世界\n");
        assert_eq!(text(corpus, "wide.cs"), "hi\n");
        assert_eq!(corpus.get("sjis.c").unwrap().encoding(), "Shift_JIS");
        assert_eq!(omitted(corpus), [("logo.png", Reason::Binary)]);
        assert_eq!(corpus.hash(), corpora[0].hash());
    }
}

#[test]
fn a_subfolder_has_the_files_that_git_lists() {
    let tree = Tree::with(&[
        (".gitignore", "*.log\n!keep.log\nbuild/\n"),
        ("app/.gitignore", "local.*\n"),
        ("app/a.py", "a"),
        ("app/build/out.py", "x"),
        ("app/deep/keep.log", "kept"),
        ("app/drop.log", "x"),
        ("app/local.py", "x"),
        ("app/tracked.log", "tracked though ignored"),
        ("other.py", "x"),
    ]);
    tree.commit();
    tree.git(&["add", "-f", "app/tracked.log"]);
    tree.write("app/new file é.py", "untracked");
    let expected = [".gitignore", "a.py", "deep/keep.log", "new file é.py", "tracked.log"];
    assert_eq!(paths(&open(Source::folder(tree.path("app")))), expected);
    assert_eq!(paths(&open(Source::git(tree.path("app"), "HEAD"))), expected[..3]);
}

#[test]
fn globs_match_at_every_depth() {
    let matches = |glob: &str, path: &str| Globs::new([glob]).unwrap().is_match(path);
    assert!(matches("src/**/*.py", "src/a.py") && matches("src/**/*.py", "src/x/y/a.py"));
    assert!(matches("*.py", "x/y/a.py") && !matches("src/*.py", "src/x/a.py"));
    assert!(matches("docs/", "x/docs/a.md") && matches("./src", "src/a.py"));
    assert!(!matches("/a.py", "x/a.py") && matches("*.{rs,py}", "a.rs"));
    assert!(matches("app/[id]/page.tsx", "app/[id]/page.tsx"));
    assert!(matches("app/[user-id]/page.tsx", "app/[user-id]/page.tsx"));
    assert!(matches!(Globs::new(["a{"]), Err(Error::Glob { .. })));
}

#[test]
fn secrets_are_withheld_and_declared() {
    let marker = ["-----BEGIN RSA", "PRIVATE KEY-----"].join(" ");
    let tree = Tree::with(&[
        (".env", "A=1"),
        (".env.example", "A="),
        (".npmrc", "//example.invalid/:_authToken=abc\n"),
        ("account.json", &format!("{{\"key\": \"{marker}\\n{}\"}}", "A".repeat(64))),
        ("deploy/.env.production", "A=1"),
        ("deploy/server", &format!("{marker}\nabc\n")),
        ("id_ed25519", "x"),
        ("parse.py", &format!("HEADER = '{marker}'\n")),
    ]);
    for corpus in tree.every_way() {
        assert_eq!(paths(&corpus), [".env.example", "parse.py"]);
        assert!(corpus.omitted().iter().all(|entry| entry.reason == Reason::Secret));
        assert_eq!(corpus.omitted().len(), 6);
    }
    let all = Corpus::builder().source(Source::folder(tree.root())).keep_secrets(true);
    assert_eq!(all.open().unwrap().files().len(), 8);
}

#[test]
fn oversized_files_are_told_apart_from_binary_ones() {
    let tree = Tree::with(&[("big.txt", &"word ".repeat(4000)), ("small.txt", "x")]);
    tree.write("big.bin", vec![0; 20_000]);
    tree.commit();
    for source in [Source::folder(tree.root()), Source::git(tree.root(), "HEAD")] {
        let corpus = Corpus::builder().source(source).max_file_size(10_000).open().unwrap();
        assert_eq!(omitted(&corpus), [("big.bin", Reason::Binary), ("big.txt", Reason::TooLarge)]);
        assert_eq!(text(&corpus, "small.txt"), "x");
    }
}

#[test]
fn submodules_and_vanished_files_are_declared() {
    let tree = Tree::with(&[("a.py", "a"), ("gone.py", "g")]);
    let commit = tree.commit();
    tree.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},absent")]);
    tree.git(&["commit", "-qm", "submodule"]);
    tree.write("nested/b.py", "b");
    tree.git(&["init", "-q", "nested"]);
    fs::remove_file(tree.path("gone.py")).unwrap();
    assert_eq!(
        omitted(&open(Source::folder(tree.root()))),
        [
            ("absent", Reason::Submodule),
            ("gone.py", Reason::Unreadable),
            ("nested", Reason::Submodule)
        ]
    );
    assert_eq!(omitted(&open(Source::git(tree.root(), "HEAD"))), [("absent", Reason::Submodule)]);
}

#[cfg(unix)]
#[test]
fn links_are_never_followed() {
    use std::os::unix::fs::symlink;
    let outside = Tree::with(&[("b.py", "outside")]);
    let tree = Tree::with(&[("a.py", "a"), ("lib/b.py", "b")]);
    symlink("nowhere", tree.path("dangling")).unwrap();
    symlink(outside.root(), tree.path("out")).unwrap();
    for corpus in tree.every_way() {
        assert_eq!(omitted(&corpus), [("dangling", Reason::Symlink), ("out", Reason::Symlink)]);
    }
    fs::remove_dir_all(tree.path("lib")).unwrap();
    symlink(outside.root(), tree.path("lib")).unwrap();
    assert_eq!(paths(&open(Source::folder(tree.root()))), ["a.py"]);
}

#[test]
fn text_that_is_not_kept_is_read_again_but_never_newer() {
    let tree = Tree::with(&[("a.py", "old")]);
    tree.commit();
    let unkept = |source| Corpus::builder().source(source).memory(0).open().unwrap();
    let folder = unkept(Source::folder(tree.root()));
    let commit = unkept(Source::git(tree.root(), "HEAD"));
    assert_eq!(text(&folder, "a.py"), "old");
    tree.write("a.py", "new");
    assert!(matches!(folder.read(&folder.files()[0]), Err(Error::Changed { .. })));
    assert_eq!([text(&commit, "a.py"), text(&commit, "a.py")], ["old", "old"]);
}

#[test]
fn a_bare_repository_moves_between_commits_with_its_edits() {
    let tree = Tree::with(&[("AGENTS.md", "notes"), ("a.py", "one")]);
    let first = tree.commit();
    tree.write("a.py", "two");
    tree.write("b.py", "new");
    let second = tree.commit();
    let bare = Tree::with(&[]);
    bare.git(&["clone", "-q", "--bare", tree.root().to_str().unwrap(), "demo.git"]);

    let head = open(Source::folder(bare.path("demo.git")));
    assert_eq!((head.repos()[0].name(), head.repos()[0].commit()), ("demo", Some(&*second)));
    let past = head.without(["AGENTS.md"]).unwrap().with_file("c.py", "c").at(&first).unwrap();
    assert_eq!((paths(&past), text(&past, "a.py")), (vec!["a.py", "c.py"], "one".to_owned()));
    assert_ne!(past.hash(), head.hash());
    assert!(matches!(
        head.at("--all"),
        Err(Error::Git(ctxlab_io::GitError::UnknownRevision { .. }))
    ));

    let git = head.repos()[0].git().unwrap();
    assert!(git.is_ancestor(&first, &second).unwrap() && !git.is_shallow().unwrap());
    assert!(!git.is_ancestor(&second, &first).unwrap());
}

#[test]
fn the_callers_own_files_stay_out_even_when_committed() {
    let tree =
        Tree::with(&[("a.py", "a"), ("out/runs", "r"), ("outer.py", ""), ("tasks", "truth")]);
    tree.commit();
    let builder = Corpus::builder().source(Source::folder(tree.root())).output(tree.root());
    let corpus = builder.output(tree.path("out")).output(tree.path("tasks")).open().unwrap();
    assert_eq!(paths(&corpus), ["a.py", "outer.py"]);
    assert_eq!(paths(&corpus.at("HEAD").unwrap()), ["a.py", "outer.py"]);
}

#[test]
fn several_repositories_are_told_apart_by_name() {
    let tree = Tree::with(&[("one/src/a.py", "1"), ("one/x.md", ""), ("two/src/a.py", "2")]);
    let both = |second: Source| {
        let builder = Corpus::builder().source(Source::folder(tree.path("one"))).source(second);
        builder.include("src/*.py").open()
    };
    let corpus = both(Source::folder(tree.path("two"))).unwrap();
    assert_eq!(paths(&corpus), ["one/src/a.py", "two/src/a.py"]);
    assert_eq!((corpus.files()[1].repo(), corpus.files()[1].repo_path()), (1, "src/a.py"));
    assert!(matches!(both(Source::folder(tree.path("two")).named("one")), Err(Error::Name { .. })));
}

#[cfg(unix)]
#[test]
fn a_checkout_has_bytes_modes_and_inner_links_but_no_secret_or_history() {
    use std::os::unix::fs::{PermissionsExt as _, symlink};
    let tree = Tree::with(&[(".env", "A=1"), ("bin/run", "#!/bin/sh\n"), ("bom", "\u{FEFF}x")]);
    tree.write("logo.png", b"\0\x01\x02");
    fs::set_permissions(tree.path("bin/run"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink("../bom", tree.path("bin/inner")).unwrap();
    symlink("../../elsewhere", tree.path("bin/outer")).unwrap();
    for corpus in tree.every_way() {
        let contents: Vec<_> = corpus.contents().map(Result::unwrap).collect();
        let expected = [
            ("bin/run", "100755", b"#!/bin/sh\n".to_vec()),
            ("bom", "100644", "\u{FEFF}x".into()),
            ("bin/inner", "120000", b"../bom".to_vec()),
            ("logo.png", "100644", b"\0\x01\x02".to_vec()),
        ];
        assert_eq!(contents, expected);
    }
}

#[test]
fn a_crate_that_cargo_has_unpacked_is_read_in_place() {
    // This crate depends on memchr, so the lock file says which version is at hand.
    let lock = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().map(|dir| dir.join("Cargo.lock"));
    let lock = lock.into_iter().find_map(|path| fs::read_to_string(path).ok()).unwrap();
    let entry = lock.split("name = \"memchr\"").nth(1).unwrap();
    let version = entry.split('"').nth(1).unwrap();
    let corpus = open(Source::krate("memchr", version));
    assert_eq!(corpus.repos()[0].version(), Some(version));
    assert!(corpus.get("src/lib.rs").is_some() && corpus.get(".cargo-ok").is_none());
    assert!(matches!(Source::krate("memchr", "2").resolve(), Err(Error::Crate { .. })));
}

#[test]
fn only_whole_paths_count_as_named() {
    let files = ["a.py", "b.py", "lib/a.py", "my docs/[id].md", "c.py"].map(|path| (path, ""));
    let corpus = Corpus::from_memory(&[("demo", &files)]);
    let named = corpus.named_in("See `lib/a.py:3`, my docs/[id].md, c.pyc and ./b.py.");
    let named: Vec<_> = named.iter().map(|file| file.path()).collect();
    assert_eq!(named, ["lib/a.py", "my docs/[id].md", "b.py"]);
}

#[test]
fn a_file_added_to_an_empty_corpus_has_a_repository() {
    let corpus = Corpus::from_memory(&[]).with_file("a.py", "");
    assert!(corpus.repos().get(corpus.files()[0].repo()).is_some());
}

#[test]
fn a_file_is_binary_or_text_where_git_s_attributes_say_so() {
    let rules = "# *.py binary\r\n[attr]made -diff\r\n*.pdf binary\r\n*.lock -diff\r\n\
        /top.txt made\r\n\"a b.txt\" binary\r\ndist/ binary\r\ngen/** -diff\r\n*.{c,h} binary\r\n\
        *.js diff\r\n*.sh -text\r\n*.svg binary diff=svg\r\n";
    let mut files = vec![
        (".gitattributes", rules),
        ("app/.gitattributes", "kept.lock !diff\n*.txt binary\n"),
        ("app/keys.js", "a\0b"),
        ("app/keys.ts", "a\0b"),
    ];
    let plain = "a.py,a.pdf,app/a.lock,app/kept.lock,top.txt,lib/top.txt,a b.txt,dist/a.py,\
        gen/x/a.py,a.c,a.sh,a.svg,app/x/a.txt";
    files.extend(plain.split(',').map(|path| (path, "text\n")));
    let tree = Tree::with(&files);
    let corpora = tree.every_way();
    let changes = tree.git(&["show", "--numstat", "--format="]);
    let binary: Vec<_> = changes.lines().filter_map(|line| line.strip_prefix("-\t-\t")).collect();
    assert_eq!(binary.len(), 7);
    for corpus in corpora {
        assert!(corpus.omitted().iter().map(|entry| &entry.path).eq(&binary), "{binary:?}");
        assert_eq!(&*corpus.read(corpus.get("app/keys.js").unwrap()).unwrap(), "a\0b");
    }
    for source in [Source::folder(tree.path("app")), Source::git(tree.path("app"), "HEAD")] {
        assert_eq!(paths(&open(source)), [".gitattributes", "kept.lock", "keys.js"]);
    }
}

#[test]
fn text_can_be_told_by_content_alone() {
    let late = "x\n".repeat(5000) + "\0";
    let tree = Tree::with(&[(".gitattributes", "a.md binary"), ("a.md", "a"), ("b.js", &late)]);
    let builder = Corpus::builder().source(Source::folder(tree.root())).exclude(".git*,c");
    assert_eq!(paths(&builder.open().unwrap()), ["b.js"]);
    assert_eq!(paths(&builder.by_content(true).open().unwrap()), ["a.md"]);
}
