//! Real isolation, on files and servers that the tests make themselves.

use std::io::{BufRead as _, BufReader, Write as _};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use ctxlab_sandbox::{Error, Isolation, Sandbox, Setup, Template};

use crate::{World, commands, environments, sh};

#[test]
#[ignore = "needs bubblewrap"]
fn commands_run() {
    commands::check(Isolation::Auto);
}

#[test]
#[ignore = "needs bubblewrap"]
fn environments_are_shared_and_private() {
    environments::check(Isolation::Auto);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_set_up_builds_on_the_last_of_its_own_repository_and_changes_none_before_it() {
    let world = World::new();
    world.sh("echo 1 > a; save; git clone -q . ../other");
    let (sandbox, other) = (world.sandbox(Isolation::Auto), world.path("other"));
    let built = |template: &Template, name: &str, is_heir: bool| {
        let script = format!("mkdir -p out; echo {name} >> out/log");
        let setup = Setup::new().command(["sh", "-c", &script]);
        let setup = if is_heir { setup.builds_on("out") } else { setup };
        let environment = sandbox.prepare(template, &setup).unwrap();
        sh(&sandbox.checkout(template, Some(&environment)).unwrap(), "xargs < out/log")
    };
    assert_eq!(built(&world.head(), "a", true), "a\n");
    assert_eq!(built(&world.head(), "own", false), "own\n");
    assert_eq!(built(&Template::commit(other, "HEAD").unwrap(), "other", true), "other\n");
    assert_eq!(built(&world.head(), "b", true), "a b\n");
    assert_eq!(built(&world.head(), "a", true), "a\n");
    world.sh("rm -r ../cache/sandbox/environments/*/");
    assert_eq!(built(&world.head(), "c", true), "c\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_program_is_not_root_and_cannot_write_outside() {
    let world = World::new();
    world.sh("echo 1 > a; save");
    let checkout = world.sandbox(Isolation::Auto).checkout(&world.head(), None).unwrap();
    assert_eq!(sh(&checkout, "id -u; id -un; pwd"), "1000\nctxlab\n/ctxlab/checkout\n");
    sh(&checkout, "test ! -w /usr/bin; test ! -w /etc; test ! -s /etc/shadow");
    sh(&checkout, "grep -q 'CapEff:.0*$' /proc/self/status");
    assert_eq!(sh(&checkout, "bash -lc 'echo $PATH'"), sh(&checkout, "echo $PATH"));
    sh(&checkout, "rm -rf \"$PWD\" || true");
    assert!(matches!(checkout.diff(), Err(Error::Removed)));
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_only_port_is_the_one_that_the_caller_listens_on() {
    let world = World::new();
    let (sandbox, template) = (world.sandbox(Isolation::Auto), Template::default());
    let setup = Setup::new().command(["sh", "-c", "cd {env}; touch $(seq 250)"]);
    let environment = sandbox.prepare(&template, &setup).unwrap();
    let checkout = sandbox.checkout(&template, Some(&environment)).unwrap();
    let host = TcpListener::bind("127.0.0.1:0").unwrap();
    let host_port = host.local_addr().unwrap().port();
    let reach_host =
        || checkout.command(["bash", "-c", &format!(": </dev/tcp/127.0.0.1/{host_port}")]);
    assert!(!reach_host().run().unwrap().success());
    assert!(reach_host().online().run().unwrap().success());

    let script = "exec 3<>/dev/tcp/127.0.0.1/$PORT; echo ping >&3; cat <&3; ls $CTXLAB_ENV/250
        [ $PORT = $HOST_PORT ] || ! (: </dev/tcp/127.0.0.1/$HOST_PORT)";
    let mut command = checkout.command(["bash", "-ec", script]);
    let listener = command.listen().unwrap();
    let address = listener.local_addr().unwrap();
    let server = thread::spawn(move || {
        let (mut stream, mut line) = (listener.accept().unwrap().0, String::new());
        BufReader::new(&stream).read_line(&mut line).unwrap();
        write!(stream, "got {line}").unwrap();
    });
    let command = command.env("PORT", address.port().to_string());
    let finished = command.env("HOST_PORT", host_port.to_string()).run().unwrap();
    assert_eq!(String::from_utf8_lossy(&finished.stdout), "got ping\n/ctxlab/env/250\n");
    assert!(finished.success());
    server.join().unwrap();
}

/// Starts this test program again for one test, with `WORLD` set.
fn again(test: &str, world: &World) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--include-ignored", "--nocapture", test]).env("WORLD", world.path(""));
    command
}

#[test]
#[ignore = "needs bubblewrap"]
fn toolchains_in_the_home_show_and_nothing_else_there_does() {
    if let Some(world) = env::var_os("WORLD").map(PathBuf::from) {
        return look_around(&world.join("home"));
    }
    let world = World::new();
    world.sh(r#"mkdir ../home; cd ../home
        program() { mkdir -p $(dirname $1); printf '#!/bin/sh\n%s\n' "$2" > $1; chmod +x $1; }
        secret() { for file; do mkdir -p $(dirname $file); echo SECRET > $file; done; }
        program .cargo/bin/one 'echo one'
        program kit/bin/two 'cat $(dirname $0)/../lib/two'; mkdir kit/lib; echo two > kit/lib/two
        program .local/share/t/v1/bin/three 'echo three'; mkdir .local/share/t/v1/lib .local/bin
        ln -s v1 .local/share/t/current; ln -s ../share/t/current/bin/three .local/bin/three
        secret .ssh/id .cargo/credentials.toml .local/share/keys notes kit/etc/npmrc
        secret kit/results/runs kit/tasks.jsonl kit/cache/x kit/source/answer kit/source/bin/x
        secret kit/source/app/lib/fix; program kit/source/app/bin/agent 'echo agent'; (cd kit/source; save)
        mkdir -p wheels .config/pip; echo wheel > wheels/w
        printf '[global]\nfind-links = %s/wheels\n' $PWD > .config/pip/pip.conf
        printf '[registries.mine]\nindex = "sparse+x"\ntoken = "SECRET"\n' > .cargo/config.toml"#);
    let home = world.path("home");
    let folders =
        [".cargo/bin", "kit/bin", ".local/bin", "kit/source/bin", ""].map(|it| home.join(it));
    let path = env::var_os("PATH").unwrap();
    let path = env::join_paths(folders.into_iter().chain(env::split_paths(&path))).unwrap();
    let mut child = again("toolchains_in_the_home", &world);
    child
        .env("HOME", &home)
        .env("PATH", path)
        .env("PIP_INDEX_URL", "mirror")
        .env("API_KEY", "SECRET");
    let output = child.env_remove("CARGO_HOME").env_remove("XDG_CONFIG_HOME").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"));
}

fn look_around(home: &std::path::Path) {
    let kit = home.join("kit");
    let sandbox = Sandbox::new(Isolation::Auto).unwrap().cache(kit.join("cache"));
    let sandbox = sandbox.hide(kit.join("results")).hide(kit.join("tasks.jsonl"));
    let template = Template::commit(kit.join("source"), "HEAD").unwrap().without(|_| true);
    let install = format!(
        ": pip cargo; test $PIP_INDEX_URL = mirror; test -z \"$API_KEY\"; grep -q wheels ~/.config/pip/pip.conf
        grep -q token $CARGO_HOME/config.toml; cp {}/wheels/w {{env}}",
        home.display()
    );
    let environment = sandbox.prepare(&template, &Setup::new().command(["sh", "-ec", &install]));
    let checkout = sandbox.checkout(&template, Some(&environment.unwrap())).unwrap();
    let other = sandbox.checkout(&template.with_file("f", "SECRET").unwrap(), None).unwrap();

    assert_eq!(sh(&checkout, "one; two; three; cat $CTXLAB_ENV/w"), "one\ntwo\nthree\nwheel\n");
    sh(&checkout, "test -z \"$PIP_INDEX_URL$(ls -A ~)\"; grep -q sparse $CARGO_HOME/config.toml");
    let places = format!("{} {} /ctxlab", home.display(), other.path().display());
    let search = format!("grep -rls SECRET {places} /proc/[0-9]*/environ; echo searched");
    let agent = kit.join("source/app/bin/agent");
    let script = format!("{}; {search}", agent.display());
    let finished = checkout.command(["sh", "-c", &script]).read_only(&agent).run().unwrap();
    assert_eq!(String::from_utf8_lossy(&finished.stdout), "agent\nsearched\n");
}

/// Whether a process has `word` among its arguments.
fn is_running(word: &str) -> bool {
    let lines = fs::read_dir("/proc").unwrap().flatten();
    let mut lines = lines.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    lines.any(|line| line.split(|&byte| byte == 0).any(|argument| argument == word.as_bytes()))
}

#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    assert!((0..3000).any(|_| condition() || (thread::sleep(Duration::from_millis(10)), false).1));
}

/// A daemon that leaves its session and drops its variables. Its argument identifies it.
const DAEMON: &str = "env -i setsid sleep \"$0\" & wait";

#[test]
#[ignore = "needs bubblewrap"]
fn daemons_die_when_the_caller_is_killed() {
    if let Some(world) = env::var_os("WORLD").map(PathBuf::from) {
        let sandbox = Sandbox::new(Isolation::Auto).unwrap().cache(world.join("cache"));
        let checkout = sandbox.checkout(&Template::default(), None).unwrap();
        checkout
            .command(["sh", "-c", DAEMON, &env::var("SECONDS_TO_SLEEP").unwrap()])
            .run()
            .unwrap();
        return;
    }
    for (number, signal) in ["HUP", "KILL"].into_iter().enumerate() {
        let (world, seconds) = (World::new(), format!("60{number}.{}", std::process::id()));
        let mut victim = again("daemons_die_when", &world);
        victim
            .env("SECONDS_TO_SLEEP", &seconds)
            .env("TMPDIR", world.path(""))
            .stdout(Stdio::null());
        let mut victim = victim.spawn().unwrap();
        let sleeper = format!("sleep\0{seconds}\0");
        eventually(|| {
            let processes = fs::read_dir("/proc").unwrap().flatten();
            processes
                .flat_map(|it| fs::read(it.path().join("cmdline")))
                .any(|it| it == sleeper.as_bytes())
        });
        // Under `nohup` the victim ignores a hang-up, so it is killed in any case.
        world.sh(&format!("kill -s {signal} {0}; sleep 0.1; kill -s KILL {0}", victim.id()));
        victim.wait().unwrap();
        eventually(|| !is_running(&seconds));

        let abandoned = || world.sh("ls -d ../ctxlab-* 2>/dev/null | wc -l");
        assert_eq!(abandoned(), "1\n");
        let mut next = again("daemons_die_when", &world);
        next.env("SECONDS_TO_SLEEP", "0").env("TMPDIR", world.path(""));
        assert!(next.output().unwrap().status.success());
        assert_eq!(abandoned(), "0\n");
    }
}

#[test]
#[ignore = "needs setsid"]
fn a_wrapped_program_dies_even_where_no_signal_reaches_it() {
    let (world, seconds) = (World::new(), format!("602.{}", std::process::id()));
    let words = ["env", "-i", "PATH=/usr/bin:/bin", "setsid", "--fork", "--wait"];
    let sandbox = world.sandbox(Isolation::Wrapper(words.map(Into::into).into()));
    let checkout = sandbox.checkout(&Template::default(), None).unwrap();
    let command = checkout.command(["sh", "-c", "sleep $0 & echo up; wait", &seconds]);
    assert!(command.stop_when(|stdout| !stdout.is_empty()).run().unwrap().cancelled);
    eventually(|| !is_running(&seconds));
}

/// Like a container, this wrapper has its own mounts and runs the script as process 1.
#[test]
#[ignore = "needs bubblewrap"]
fn a_container_works_as_a_wrapper() {
    let words = "bwrap --unshare-all --as-pid-1 --new-session --clearenv --setenv PATH /usr/bin:/bin \
        --ro-bind / / --dev /dev --tmpfs /tmp --bind {root} {root}";
    let container = Isolation::Wrapper(words.split(' ').map(Into::into).collect());
    commands::check(container.clone());
    environments::check(container);
}

/// Prepares an environment from `files`, where the text `VALUE` is 1. In checkouts where it is 2,
/// and then 3, `run` must print that value and not what set-up or an earlier run compiled.
#[track_caller]
fn check_builds(files: &[(&str, &str)], setup: &Setup, run: &str) {
    let template = |value| {
        let add = |template: Template, (path, text): &(&str, &str)| {
            template.with_file(path, text.replace("VALUE", value)).unwrap()
        };
        files.iter().fold(Template::default(), add)
    };
    for isolation in [Isolation::Auto, Isolation::None] {
        let world = World::new();
        let sandbox = world.sandbox(isolation);
        let environment = sandbox.prepare(&template("1"), setup).unwrap();
        let checkout = sandbox.checkout(&template("2"), Some(&environment)).unwrap();
        assert_eq!(sh(&checkout, run), "2\n");
        for path in template("2").diff(&template("3")).unwrap().paths() {
            checkout.tree().write(&path, template("3").read(&path).unwrap().unwrap()).unwrap();
        }
        assert_eq!(sh(&checkout, run), "3\n");
        assert_eq!(checkout.diff().unwrap(), template("2").diff(&template("3")).unwrap());
    }
}

#[test]
#[ignore = "needs bubblewrap and Python"]
fn an_editable_install_imports_the_runs_own_checkout() {
    let install = r#"python3 -m venv --without-pip {env}
        echo "$PWD/src" > "$(echo {env}/lib/python*/site-packages)/app.pth"
        printf '#!%s\nimport app\n' {env}/bin/python > {env}/bin/app; chmod +x {env}/bin/app; app"#;
    let setup = Setup::new().command(["sh", "-ec", install]).path("{env}/bin");
    check_builds(&[("src/app.py", "print(VALUE)\n")], &setup, "app");
}

#[test]
#[ignore = "needs bubblewrap"]
fn cargo_rebuilds_what_differs_from_the_set_ups_sources() {
    let files = [
        ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n"),
        ("src/main.rs", "fn main() { println!(\"VALUE\") }\n"),
    ];
    check_builds(
        &files,
        &Setup::new().command(["cargo", "build", "--offline"]),
        "cargo run -q --offline",
    );
}
