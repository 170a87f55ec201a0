use ctxlab_sandbox::{Error, Template};

use crate::{World, paths, sh, snapshot};

/// Checks that one path is omitted, with a message that starts with `start`.
#[track_caller]
fn omits(template: &Template, start: &str) {
    let all: Vec<_> = template.omissions().iter().map(ToString::to_string).collect();
    assert!(matches!(&all[..], [only] if only.starts_with(start)), "{all:?}");
}

#[test]
fn a_checkout_is_the_commits_bytes() {
    let world = World::new();
    world.sh(r#"mkdir 'a b'; printf 'x\r\ny\n' > 'a b/"mixed".txt'; printf '\0\1' > data.bin
        echo '$Id$' > run.sh; chmod +x run.sh; ln -s /nowhere link; echo A=1 > .env.test; : > empty
        echo kept > ignored.log; save
        echo '* text eol=crlf ident export-ignore' > .gitattributes; echo '*.log' > .gitignore
        git add .gitattributes .gitignore; git commit -qm attributes"#);
    let checkout = world.checkout(&world.head());
    assert_eq!(snapshot(checkout.path()), snapshot(&world.path("repo")));
    assert_eq!(sh(&checkout, "git status --porcelain; git log --format=%s"), "Initial commit\n");
    assert!(checkout.diff().unwrap().is_empty());
    let path = checkout.path().to_owned();
    drop(checkout);
    assert!(!path.parent().unwrap().exists());
}

#[test]
fn git_shows_no_hidden_file_and_no_other_commit() {
    let world = World::new();
    world.sh(
        "echo EARLIER > a; save; echo now > a; echo NOTES > AGENTS.md; save; echo LATER > a; save",
    );
    let template = Template::commit(world.path("repo"), "HEAD~").unwrap();
    let template =
        template.without(|path| path == "AGENTS.md").with_file("d/new", "added").unwrap();
    let checkout = world.checkout(&template);
    let objects = sh(&checkout, "git cat-file --batch-all-objects --batch; git status --short");
    assert!(objects.contains("now") && objects.contains("added"));
    assert!(!["EARLIER", "NOTES", "AGENTS", "LATER"].iter().any(|word| objects.contains(word)));
    let source = world.path("repo");
    sh(&checkout, &format!("git fsck --strict; ! grep -r '{}' .git", source.display()));
}

#[test]
fn a_template_that_is_built_on_another_has_the_same_commit_and_an_edit_drops_the_other() {
    let world = World::new();
    world.sh("mkdir d; echo OLD > 'd/a b'; echo x > file; echo x > kept; save");
    let basis = world.head();
    let changed = basis.without(|path| path != "kept").with_file("d", "now a file").unwrap();
    let changed = changed.with_file("file/inner", "now a folder").unwrap();
    let state = |template: &Template| {
        let checkout = world.checkout(template);
        (sh(&checkout, "git log --format=%H; git status --short"), snapshot(checkout.path()))
    };
    for template in [&changed, &basis, &Template::default()] {
        assert_eq!(state(&template.built_on(&basis)), state(template));
    }
    let edited = world.checkout(&changed.built_on(&basis).with_file("new", "").unwrap());
    assert!(!sh(&edited, "git cat-file --batch-all-objects --batch").contains("OLD"));
}

#[test]
fn a_work_tree_is_taken_as_it_stands_without_untracked_secrets() {
    let world = World::new();
    world.sh("echo old > a; echo x > gone; echo x > fixture.pem; echo '*.log' > .gitignore; save
        echo new > a; rm gone; echo x > untracked; echo x > key.pem; echo x > a.log; mkfifo pipe
        mkdir inner; cd inner; echo x > b; save");
    let template = Template::folder(world.path("repo")).unwrap();
    world.sh("echo later > a");
    assert_eq!(paths(&template), [".gitignore", "a", "fixture.pem", "inner/b", "untracked"]);
    omits(&template, "`key.pem` is untracked");
    assert_eq!(sh(&world.checkout(&template), "cat a"), "new\n");
}

#[test]
fn a_sparse_work_tree_is_whole() {
    let world = World::new();
    world.sh("mkdir a b; echo 1 > a/f; echo 2 > b/f; save; git sparse-checkout set a; test ! -e b");
    let template = Template::folder(world.path("repo")).unwrap();
    assert_eq!(template.read("b/f").unwrap().unwrap(), b"2\n");
}

#[test]
fn sources_of_every_kind_go_side_by_side() {
    let world = World::new();
    world.sh("mkdir sub; echo 1 > sub/f; echo 2 > top; echo vendor > .gitignore; save
        git clone -q --bare . ../bare; mkdir vendor; echo 5 > vendor/v
        mkdir ../plain; cd ../plain; echo 3 > p; echo q > .gitignore; echo 4 > q");
    let folder = |name| Template::folder(world.path(name)).unwrap();
    let template = Template::side_by_side([
        ("bare", folder("bare")),
        ("commit/", Template::commit(world.path("repo/sub"), "HEAD").unwrap()),
        ("ignored", folder("repo/vendor")),
        ("plain", folder("plain")),
        ("", folder("repo/sub")),
    ]);
    let template = template.unwrap().without(|path| path.ends_with(".gitignore"));
    assert_eq!(
        paths(&template),
        ["bare/sub/f", "bare/top", "commit/f", "f", "ignored/v", "plain/p"]
    );
    assert_eq!(sh(&world.checkout(&template), "cat bare/top commit/f f plain/p"), "2\n1\n1\n3\n");
}

#[test]
fn submodules_are_included_at_the_commits_own_version_or_reported() {
    let world = World::new();
    world.sh("(mkdir ../lib; cd ../lib; echo one > f; save); echo x > a; save
        git -c protocol.file.allow=always submodule add -q --name other ../lib vendor; save
        (cd vendor; echo two > f; save); save; git clone -q . ../clone");
    let read = |template: Template| template.read("vendor/f").unwrap().unwrap();
    let earlier = || Template::commit(world.path("repo"), "HEAD~").unwrap();
    assert_eq!(read(earlier()), b"one\n");
    assert_eq!(read(Template::folder(world.path("repo")).unwrap()), b"two\n");
    let checkout = world.checkout(&world.head());
    sh(&checkout, "echo three > vendor/f");
    assert_eq!(checkout.diff().unwrap().paths(), ["vendor/f"]);

    world.sh("git rm -q vendor; git commit -qm removed");
    assert_eq!(read(earlier()), b"two\n");
    let clone = world.path("clone");
    for template in [Template::commit(&clone, "HEAD"), Template::folder(&clone)] {
        omits(&template.unwrap(), "`vendor` is a submodule");
    }
}

#[test]
fn lfs_content_replaces_its_pointer_or_is_reported() {
    let world = World::new();
    let (here, absent) = ("ab".repeat(32), "cd".repeat(32));
    world.sh(&format!(
        "pointer() {{ printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize 4\\n' $1; }}
        pointer {here} > here.bin; pointer {absent} > absent.bin
        echo '*.bin filter=lfs' > .gitattributes; save
        mkdir -p .git/lfs/objects/ab/ab; echo big > .git/lfs/objects/ab/ab/{here}"
    ));
    omits(&world.head(), "`absent.bin` is only a Git LFS");
    assert_eq!(sh(&world.checkout(&world.head()), "cat here.bin; git status --short"), "big\n");
}

#[test]
fn a_missing_object_is_reported_before_any_checkout() {
    let world = World::new();
    world.sh(
        "echo 1 > a; echo 2 > b; save; rm -f .git/objects/$(git rev-parse HEAD:b | sed 's|..|&/|')",
    );
    omits(&world.head(), "`b` cannot be read");
    assert_eq!(sh(&world.checkout(&world.head()), "ls"), "a\n");
}

#[test]
fn a_repository_with_sha256_names_works() {
    let world = World::new();
    world.sh("git init -q --object-format=sha256; echo 1 > a; git add a; git commit -qm a");
    let checkout = world.checkout(&world.head());
    sh(&checkout, "echo 2 >> a");
    let edited = world.head().patched(&checkout.diff().unwrap()).unwrap();
    assert_eq!(edited.read("a").unwrap().unwrap(), b"1\n2\n");
}

#[test]
fn the_fingerprint_follows_names_modes_and_contents_alone() {
    let fingerprint = |script: &str| {
        let world = World::new();
        world.sh(script);
        world.head().fingerprint()
    };
    let plain = fingerprint("echo 1 > a; save");
    assert_eq!(plain, fingerprint("echo 0 > a; save; echo 1 > a; save other"));
    for script in ["echo 2 > a; save", "echo 1 > b; save", "echo 1 > a; chmod +x a; save"] {
        assert_ne!(plain, fingerprint(script));
    }
    // Stored run keys contain this value.
    assert_eq!(plain, "94cba52d636c5917115d08f4794118cda3e2b545c1c88915d4ca0e6cbb3633d2");
}

#[test]
fn added_files_displace_what_is_in_their_way_and_stay_inside() {
    let template = Template::default().with_file("a/b", "").unwrap().with_file("c", "").unwrap();
    let swapped = template.with_file("./a", "").unwrap().with_file("c/d", "").unwrap();
    assert_eq!(paths(&swapped), ["a", "c/d"]);
    assert_eq!(paths(&swapped.with_files_of(&template, |path| path == "c")), ["a", "c"]);
    for path in ["../x", "/x", "a/../../x", ".git/config", "a/.GIT/x", ""] {
        assert!(matches!(template.with_file(path, ""), Err(Error::BadPath { .. })), "{path}");
    }
}

#[test]
fn a_template_of_a_corpus_has_nothing_that_the_corpus_withholds() {
    use ctxlab_corpus::{Corpus, Source};
    let world = World::new();
    world.sh("echo A=1 > .env; echo a > run; chmod +x run; echo n > NOTES.md; ln -s run inner
        ln -s /etc/passwd outer; echo '*.log' > .gitignore; save");
    let corpus = Corpus::builder().source(Source::git(world.path("repo"), "HEAD")).open().unwrap();
    let view = corpus.without(["NOTES.md"]).unwrap().with_file("added.log", "b");
    let template = Template::corpus(&view).unwrap();
    assert_eq!(paths(&template), [".gitignore", "added.log", "inner", "run"]);
    let (checkout, plain) = (world.checkout(&template), template.unpack().unwrap());
    assert_eq!(sh(&checkout, "test -x run; cat inner; git rev-list --count HEAD"), "a\n1\n");
    assert_eq!(snapshot(plain.path()), snapshot(checkout.path()));
    assert!(!plain.path().join(".git").exists());
    let escaping = Template::corpus(&corpus.with_file("../x", ""));
    assert!(matches!(escaping, Err(Error::BadPath { .. })));
}

#[test]
fn a_checkout_has_the_nearest_earlier_version_as_its_only_tag() {
    let world = World::new();
    world.sh("echo 1 > a; save; git tag -am one v1.0; echo 2 > a; save; git tag latest
        echo 3 > a; save; git tag v2.0");
    let earlier = world.head().at("HEAD~").unwrap().unwrap().with_file("b", "").unwrap();
    assert_eq!(
        sh(&world.checkout(&earlier), "cat a; git tag; git describe --tags"),
        "2\nv1.0\nv1.0\n"
    );
    assert!(earlier.at("absent").unwrap().is_none());
}
