use std::thread;

use ctxlab_sandbox::{Error, Isolation, Setup};

use crate::{World, sh, wrapper};

/// Installs the way that Python's editable installs do: with the checkout's path written down.
const INSTALL: &str = r#"mkdir -p {env}/bin deps/many src/__pycache__; : > src/__pycache__/old
    printf '#!/bin/sh\ncat "%s/src/code"\n' "$PWD" > {env}/bin/show; chmod +x {env}/bin/show
    ln -s "$PWD/src" {env}/link; echo generated > src/version; echo edited > manifest
    for n in $(seq 250); do echo $n > deps/many/$n; echo $n > {env}/$n; done
    mkdir {env}/locked; : > {env}/locked/f; chmod 555 {env}/locked; basename $(mktemp) > {env}/id"#;

/// What environments do under every isolation.
pub(crate) fn check(isolation: Isolation) {
    let world = World::new();
    world.sh("mkdir src; echo first > src/code; echo 1 > manifest; save");
    // These characters mean something in the options of an overlay mount.
    let (sandbox, first) =
        (world.sandbox(isolation).cache(world.path("cache/a,b:c d")), world.head());
    let second = first.with_file("src/code", "second\n").unwrap();
    let setup = Setup::new().command(["sh", "-ec", INSTALL]).key_file("manifest");
    let setup = setup.path("{env}/bin").env("WHERE", "{checkout}/src");
    let checkout = |template| {
        let environment = sandbox.prepare(template, &setup).unwrap();
        sandbox.checkout(template, Some(&environment)).unwrap()
    };
    let id = |checkout| sh(checkout, "cat $CTXLAB_ENV/id");

    let (one, two) = thread::scope(|scope| {
        let other = scope.spawn(|| checkout(&second));
        (checkout(&first), other.join().unwrap())
    });
    assert_eq!(id(&one), id(&two));
    let code = "show; cat $CTXLAB_ENV/link/code $WHERE/code";
    assert_eq!((sh(&one, code), sh(&two, code)), ("first\n".repeat(3), "second\n".repeat(3)));
    assert_eq!(sh(&two, "cat src/version deps/many/7 manifest"), "generated\n7\n1\n");
    sh(&two, "test ! -e src/__pycache__; test -z \"$(find deps/many -type f -newer src/code)\"");

    sh(&one, "echo mine | tee deps/many/7 deps/new src/version $CTXLAB_ENV/7; rm deps/many/8");
    assert_eq!(sh(&one, "cat deps/many/7 $CTXLAB_ENV/7; test ! -e deps/many/8"), "mine\nmine\n");
    assert!(one.diff().unwrap().is_empty());
    let read = "cat deps/many/7 deps/many/8 $CTXLAB_ENV/7";
    assert_eq!(
        (sh(&two, read), sh(&checkout(&first), read)),
        ("7\n8\n7\n".into(), "7\n8\n7\n".into())
    );

    let tracked = first.with_file("src/version", "a\n").unwrap().with_file("deps/many/7", "b\n");
    let tracked = tracked.unwrap();
    assert_eq!(sh(&checkout(&tracked), "cat src/version deps/many/7 deps/many/8"), "a\nb\n8\n");

    let bumped = first.with_file("manifest", "2\n").unwrap();
    let bumped = checkout(&bumped);
    assert_ne!(id(&bumped), id(&one));
    world.sh("chmod -R u+w ../cache");
}

#[test]
fn environments_are_shared_and_private_without_isolation() {
    check(Isolation::None);
}

#[test]
fn environments_are_shared_and_private_through_a_wrapper() {
    check(wrapper());
}

#[test]
fn a_failed_set_up_shows_its_output_and_is_tried_again() {
    let world = World::new();
    world.sh("echo 1 > a; save");
    let script =
        format!("cat {} || {{ echo 'no mirror' >&2; exit 4; }}", world.path("up").display());
    let setup = Setup::new().command(["sh", "-c", &script]);
    let prepare = || world.sandbox(Isolation::None).prepare(&world.head(), &setup);
    let Err(Error::Setup { ending, output, .. }) = prepare() else { panic!("it must fail") };
    assert_eq!(
        (ending.as_str(), output.lines().last()),
        ("failed with status 4", Some("no mirror"))
    );
    world.sh(": > ../up");
    prepare().unwrap();
}

#[test]
fn an_environment_is_made_again_when_its_interpreter_is_gone() {
    let world = World::new();
    world.sh("echo 1 > a; save; mkdir ../tools; echo old > ../tools/3.11");
    let script = format!("ln -s {}/* {{env}}/python", world.path("tools").display());
    let (sandbox, setup) =
        (world.sandbox(Isolation::None), Setup::new().command(["sh", "-c", &script]));
    let python = || {
        let environment = sandbox.prepare(&world.head(), &setup).unwrap();
        sh(&sandbox.checkout(&world.head(), Some(&environment)).unwrap(), "cat $CTXLAB_ENV/python")
    };
    assert_eq!(python(), "old\n");
    world.sh("rm ../tools/3.11; echo new > ../tools/3.12");
    assert_eq!(python(), "new\n");
}

#[test]
fn environments_that_nobody_asked_for_are_removed_after_a_month() {
    let world = World::new();
    world.sh("echo 1 > a; save");
    let sandbox = world.sandbox(Isolation::None);
    let prepare = |name| {
        drop(sandbox.prepare(&world.head(), &Setup::new().command(["mkdir", name])).unwrap());
    };
    prepare("unused");
    prepare("used");
    world.sh("touch -t 202001010000 ../cache/sandbox/environments/*.lock");
    prepare("used");
    prepare("new");
    let kept = world.sh("ls -d ../cache/sandbox/environments/*/checkout/* | sed 's|.*/||' | sort");
    assert_eq!(kept, "new\nused\n");
}

#[test]
fn a_cache_that_cannot_be_written_stops_environments_but_not_checkouts() {
    let world = World::new();
    world.sh("echo 1 > a; save; : > ../cache");
    assert_eq!(sh(&world.checkout(&world.head()), "cat a; git status --short"), "1\n");
    let error = world.sandbox(Isolation::None).prepare(&world.head(), &Setup::new()).unwrap_err();
    assert!(error.hint().unwrap().contains("CTXLAB_CACHE"));
}

#[test]
fn the_cache_stores_equal_files_once_and_drops_what_is_not_in_use_beyond_its_limit() {
    let world = World::new();
    world.sh("echo 1 > a; save");
    let sandbox = world.sandbox(Isolation::None).cache_limit(2_500_000);
    let prepare = |name: &str, fill: &str| {
        let script = format!("yes {fill} | head -c 1000000 > {name}");
        sandbox.prepare(&world.head(), &Setup::new().command(["sh", "-c", &script])).unwrap()
    };
    let kept = || world.sh("ls ../cache/sandbox/environments/*/checkout/* | sed 's|.*/||' | sort");
    let held = prepare("held", "a");
    drop([prepare("twin", "a"), prepare("old", "b")]);
    assert_eq!(kept(), "held\nold\ntwin\n");
    prepare("new", "c");
    assert_eq!(kept(), "held\nnew\n");
    assert_eq!(world.sh("ls ../cache/sandbox/shared | wc -l").trim(), "2");
    assert_eq!(sh(&sandbox.checkout(&world.head(), Some(&held)).unwrap(), "head -1 held"), "a\n");
}

#[test]
fn a_warm_up_may_fail_and_leaves_only_what_it_wrote_in_the_environment() {
    let world = World::new();
    world.sh("echo 1 > a; save");
    let setup = Setup::new().warm_up("", ["sh", "-c", ": > {env}/warm; : > litter; exit 1"]);
    let sandbox = world.sandbox(Isolation::None);
    let environment = sandbox.prepare(&world.head(), &setup).unwrap();
    let checkout = sandbox.checkout(&world.head(), Some(&environment)).unwrap();
    assert_eq!(sh(&checkout, "ls; ls $CTXLAB_ENV"), "a\nwarm\n");
}
