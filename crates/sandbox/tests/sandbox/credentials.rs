//! The user's credentials come from the process's variables and home, so each test here starts
//! itself again as such a user.

use std::env;
use std::process::Command;

use ctxlab_sandbox::{Isolation, Setup};

use crate::{World, sh};

const USER: [(&str, &str); 6] = [
    ("ANTHROPIC_API_KEY", "short"),
    ("DATABASE_URL", "postgres://me:canary1database@db.test/shop"),
    ("NPM_PAT", "canary2variable"),
    ("PIP_EXTRA_INDEX_URL", "https://me:canary3python@pip.test/simple"),
    ("SHOP_MODE", "test"),
    ("UV_NATIVE_TLS", "1"),
];

/// Whether this process is that user. If not, it runs the test `name` as them.
fn is_user(name: &str) -> bool {
    if env::var_os("SHOP_MODE").is_some() {
        return true;
    }
    let world = World::new();
    world.sh(r"printf 'registry=https://npm.test/canary4path0123/\n//npm.test/:_authToken=${NPM_PAT}\n' > .npmrc
        mkdir .pip; printf '[global]\nindex-url = https://pip.test/first\n' > .pip/pip.conf");
    let mut again = Command::new(env::current_exe().unwrap());
    again.arg(name).env_clear().envs(USER).env("HOME", world.path("repo"));
    let output = again.env("PATH", env::var_os("PATH").unwrap()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains(" 1 passed"), "{said}");
    false
}

#[test]
fn tests_inherit_no_key_without_isolation_or_through_a_wrapper() {
    if !is_user("tests_inherit_no_key") {
        return;
    }
    let world = World::new();
    world.sh("echo 1 > a; save");
    for isolation in [Isolation::None, Isolation::Wrapper(vec!["env".into()])] {
        let checkout = world.sandbox(isolation).checkout(&world.head(), None).unwrap();
        let show =
            checkout.command(["sh", "-c", "echo $SHOP_MODE $ANTHROPIC_API_KEY $DATABASE_URL"]);
        assert_eq!(show.inherit_env_without_keys().run().unwrap().stdout, b"test\n");
    }
}

#[test]
fn set_up_borrows_only_its_own_credentials_and_leaves_none() {
    if !is_user("set_up_borrows_only") {
        return;
    }
    let world = World::new();
    world.sh("echo 1 > a; save");
    let npm = r#": npm; test -z "$PIP_EXTRA_INDEX_URL$ANTHROPIC_API_KEY"; test ! -e ~/.pip
        mkdir -p deps "${NPM_CONFIG_CACHE:=$HOME/.npm}"; cat ~/.npmrc | tee lock $NPM_CONFIG_CACHE/log
        printf '\0%s\0' $NPM_PAT > deps/$NPM_PAT; ln -s deps/$NPM_PAT link"#;
    let pip = r#": uv pip; test -z "$NPM_PAT"; test ! -e ~/.npmrc
        echo $UV_INDEX_URL $UV_EXTRA_INDEX_URL > {env}/direct_url"#;
    let setup = Setup::new().command(["sh", "-ec", npm]).command(["sh", "-ec", pip]);
    let sandbox = world.sandbox(Isolation::None);
    let environment = sandbox.prepare(&world.head(), &setup).unwrap();
    assert_eq!(world.sh("grep -r canary ../cache || find ../cache -name '*canary*'"), "");
    let checkout = sandbox.checkout(&world.head(), Some(&environment)).unwrap();
    assert_eq!(sh(&checkout, "cat link"), "\0xxxxxxxxxxxxxxx\0");
    assert!(sh(&checkout, "cat lock").starts_with("registry=https://npm.test/xxxxxxxxxxxxxxx/\n"));
    let sources = sh(&checkout, "cat $CTXLAB_ENV/direct_url");
    assert_eq!(sources, "https://pip.test/first https://xxxxxxxxxxxxxxxxxpip.test/simple\n");
}

#[test]
fn a_key_that_a_patch_adds_is_in_the_checkout_and_not_in_the_cache() {
    ctxlab_io::secrets::register("canary9patched");
    let world = World::new();
    world.sh("echo 1 >a; save");
    let checkout = world.checkout(&world.head());
    sh(&checkout, "echo canary9patched >b");
    let patched = world.head().patched(&checkout.diff().unwrap()).unwrap();
    assert_eq!(sh(&world.checkout(&patched), "git show HEAD:b"), "canary9patched\n");
    let stored = std::fs::read_dir(world.path("cache/sandbox/repositories")).unwrap();
    assert_eq!(stored.count(), 1);
}
