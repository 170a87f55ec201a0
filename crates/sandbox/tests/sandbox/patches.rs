use std::fs;

use ctxlab_sandbox::{Error, Patch};

use crate::{World, sh, snapshot};

const BASE: &str = r"mkdir old src; echo a > old/a; printf '1\n2\n3\n' > src/lib; printf '\0\1' > img
    printf 'caf\351\n' > latin; printf 'a\r\nb\r\n' > dos; ln -s img link; echo '*.log' > .gitignore
    echo tracked > kept.log; echo '* text=auto' > .gitattributes
    git init -q; git add -f kept.log; save; git add --renormalize .";

/// Makes the changes of `script`, and checks that they replay exactly and touch `expected`.
#[track_caller]
fn check(script: &str, expected: &[&str]) -> Patch {
    let world = World::new();
    world.sh(BASE);
    let template = world.head();
    let edited = world.checkout(&template);
    sh(&edited, script);
    let json = serde_json::to_string(&edited.diff().unwrap()).unwrap();
    let patch: Patch = serde_json::from_str(&json).unwrap();
    assert_eq!(patch.paths(), expected);

    let patched = template.patched(&patch).unwrap();
    assert_eq!(snapshot(patched.unpack().unwrap().path()), snapshot(edited.path()));
    assert_eq!(snapshot(world.checkout(&patched).path()), snapshot(edited.path()));
    assert_eq!(template.diff(&patched).unwrap(), patch);
    patch
}

#[test]
fn edits_of_text_are_counted() {
    let patch = check(r"printf '1\n-- x\n++ y\ndiff --git a b' > src/lib; touch img", &["src/lib"]);
    assert_eq!((patch.added(), patch.removed()), (3, 2));
}

#[test]
fn an_edit_that_keeps_size_and_time_is_found() {
    check("cp -p old/a $TMPDIR/a; echo b > old/a; touch -r $TMPDIR/a old/a", &["old/a"]);
}

#[test]
fn binaries_modes_links_and_renames_replay() {
    check(
        r"printf '\0\2' > img; chmod +x src/lib; rm link; ln -s /etc link; mv old new; : > .empty",
        &[".empty", "img", "link", "new/a", "old/a", "src/lib"],
    );
}

#[test]
fn files_folders_and_links_replace_each_other() {
    check(
        "rm -r old img link dos; echo x > old; mkdir img link; : > img/a; : > link/b; ln -s src dos
        mv src elsewhere; ln -s elsewhere src",
        &[
            "dos",
            "elsewhere/lib",
            "img",
            "img/a",
            "link",
            "link/b",
            "old",
            "old/a",
            "src",
            "src/lib",
        ],
    );
}

#[test]
fn other_encodings_and_line_ends_replay() {
    let script = r"printf 'th\351\n' >> latin; printf '\351' > one; printf 'x\r\ny\r' > dos
        ln -s $(printf 'caf\351') odd; echo 4 >> src/lib";
    let patch = check(script, &["dos", "latin", "odd", "one", "src/lib"]);
    assert!(patch.as_str().contains("\n+4\n"));
}

#[cfg(target_os = "linux")]
#[test]
fn odd_names_replay() {
    check(
        r#"for name in 'a b/c d' 'q"\' 'é' "$(printf 'n\nl')" "$(printf '\377')" ' a b/ b'; do
            mkdir -p "$(dirname "$name")"; echo x > "$name"; done; : > 'just empty'"#,
        &[" a b/ b", "a b/c d", "just empty", "n\nl", "q\"\\", "é", "\u{fffd}"],
    );
}

#[test]
fn nothing_done_to_git_hides_a_change() {
    check("echo x > new; git add -A; git commit -qm mine", &["new"]);
    check("echo x > new; rm -rf .git", &["new"]);
    check("echo x > new; echo '*' > .gitignore", &[".gitignore", "new"]);
    check("echo x > new.log; : > .gitignore; : > kept.log", &[".gitignore", "kept.log", "new.log"]);
    check("mkdir inner; cd inner; git init -q; echo x > f", &["inner/f"]);
    check("git update-index --assume-unchanged img; echo x > img", &["img"]);
}

#[test]
fn the_programs_git_settings_never_run_on_the_host() {
    let world = World::new();
    world.sh(BASE);
    let (checkout, ran) = (world.checkout(&world.head()), world.path("ran"));
    let script = format!(
        "for key in core.fsmonitor filter.x.clean diff.x.textconv diff.external; do
            git config $key 'touch {}'; done
        echo '* filter=x diff=x' | tee .gitattributes > .git/info/attributes; echo x > old/a",
        ran.display()
    );
    sh(&checkout, &script);
    assert_eq!(checkout.diff().unwrap().paths(), [".gitattributes", "old/a"]);
    assert!(!ran.exists());
}

#[test]
fn ignored_files_caches_and_pipes_are_left_out() {
    let world = World::new();
    world.sh(BASE);
    let checkout = world.checkout(&world.head());
    sh(
        &checkout,
        "mkdir src/__pycache__ out; : > src/__pycache__/a; : > out/CACHEDIR.TAG; mkfifo p",
    );
    sh(&checkout, "echo x > src/run.log; echo x > locked; chmod 0 locked");
    assert_eq!(checkout.diff().unwrap().paths(), ["locked"]);
}

#[test]
fn a_removed_checkout_and_a_huge_change_have_errors_of_their_own() {
    let world = World::new();
    world.sh(BASE);
    for script in [r#"rm -rf "$PWD""#, r#"rm -rf "$PWD"; ln -s "$HOME" "$PWD""#] {
        let checkout = world.checkout(&world.head());
        sh(&checkout, script);
        assert!(matches!(checkout.diff(), Err(Error::Removed)));
        assert!(matches!(checkout.command(["true"]).run(), Err(Error::Removed)));
    }
    let checkout = world.checkout(&world.head());
    fs::File::create(checkout.path().join("huge")).unwrap().set_len(1 << 32).unwrap();
    assert!(matches!(checkout.diff(), Err(Error::TooLarge { .. })));
}

#[test]
fn writing_restoring_and_removing_follow_no_link() {
    let world = World::new();
    world.sh(&format!("{BASE}; mkdir ../outside; echo mine > ../outside/a"));
    let (checkout, outside) = (world.checkout(&world.head()), world.path("outside"));
    let (tree, before) = (checkout.tree(), snapshot(&outside));
    let plant = || {
        sh(&checkout, &format!("rm -r old img; ln -s {0} old; ln -s {0}/a img", outside.display()))
    };
    plant();
    assert_eq!((tree.read("old/a").unwrap(), tree.read("img").unwrap()), (None, None));
    tree.remove("old/a").unwrap();
    tree.write("old/a", "x").unwrap();
    tree.write("img", "x").unwrap();
    assert_eq!(snapshot(&outside), before);
    assert!(matches!(tree.write("../x", ""), Err(Error::BadPath { .. })));
}

#[test]
fn a_file_that_is_replaced_after_a_command_gets_a_later_second() {
    let world = World::new();
    world.sh(BASE);
    let checkout = world.checkout(&world.head());
    let time = || checkout.path().join("old/a").metadata().unwrap().modified().unwrap();
    let before = time();
    sh(&checkout, "true");
    checkout.tree().write("old/a", "b\n").unwrap();
    assert!(time().duration_since(before).unwrap().as_secs() >= 1);
}

#[test]
fn patches_from_elsewhere_are_read() {
    let world = World::new();
    world.sh(BASE);
    let template = world.head();
    let renamed = world.sh("git mv old/a 'new a'; echo 4 >> src/lib; git diff -M HEAD");
    let patch = Patch::new(format!("Subject: a mail\n\n{}", renamed.trim_end())).unwrap();
    assert_eq!(patch.paths(), ["new a", "old/a", "src/lib"]);
    let patched = template.patched(&patch).unwrap();
    assert!(patched.contains("new a") && !patched.contains("old/a"));
    let part = patch.filter(|path| path != "old/a");
    assert_eq!((part.paths(), part.added()), (vec!["src/lib".to_owned()], 1));
    assert_eq!(Patch::new(part.as_str()).unwrap(), part);

    let unified =
        Patch::new("--- a/old/a\t2020-01-01\n+++ b/old/a\n@@ -1 +1 @@\n-a\n+b\n").unwrap();
    let patched = template.patched(&unified).unwrap();
    assert!(matches!(patched.patched(&unified), Err(Error::DoesNotApply { .. })));
    assert_eq!(patched.read("old/a").unwrap().unwrap(), b"b\n");
}

#[test]
fn a_bad_patch_is_refused_with_its_line() {
    let problem = |text: &str| Patch::new(text).unwrap_err().problem();
    assert_eq!(problem("hello"), "line 1 of the patch: no diff of a file follows");
    assert_eq!(
        problem("--- a/x\n+++ b/x\n@@ -1,2 +1 @@\n-a\noops\n"),
        "line 5 of the patch: the hunk ends early"
    );
    assert_eq!(
        problem("--- /dev/null\n+++ b/../x\n@@ -0,0 +1 @@\n+a\n"),
        "line 2 of the patch: the path leads out of the checkout"
    );
}
