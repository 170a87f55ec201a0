//! Checks that ask whether the agent runs the commands which the notes give.

use std::sync::LazyLock;

use regex::Regex;

use super::{CheckSpec, Subject};
use crate::shell::simple_commands;

/// Programs that only start the script or module which follows them.
const INTERPRETER: &str = r"python[\d.]*|sh|bash|node";
/// What else may stand before a program, as in `CI=1 timeout 60 uv run pytest`.
const LAUNCHER: &str =
    r"\w+=\S*|timeout\s+\S+|env|time|xargs|if|then|do|npx|bunx|uvx|\w+\s+(?:run|exec)";

/// Whether `pattern` matches `line` or any command in it, so that `^` stands for a command's start.
pub(super) fn is_match(pattern: &Regex, line: &str) -> bool {
    pattern.is_match(line)
        || simple_commands(line).iter().any(|(_, words)| pattern.is_match(&words.join(" ")))
}

/// Adds a check for each of the `commands`, which come with their sources, unless one is about it already.
pub(super) fn add_for_commands<'a>(
    checks: &mut Vec<CheckSpec>,
    commands: impl IntoIterator<Item = (&'a str, String)>,
) {
    let written: Vec<_> = checks.iter().flat_map(CheckSpec::matcher).collect();
    for (line, source) in commands {
        // What follows a pipe only shapes the output.
        for (_, words) in
            simple_commands(line).into_iter().filter(|(joint, _)| !joint.starts_with('|'))
        {
            let name = words.into_iter().filter(|word| *word != "2>&1");
            let name = name.collect::<Vec<_>>().join(" ");
            let is_written = written.iter().any(|check| {
                matches!(&check.subject, Subject::Commands(pattern) if pattern.is_match(&name))
            });
            let ran = pattern(&name).filter(|_| !is_written && !name.contains(char::is_control));
            if ran.is_some() && checks.iter().all(|check| check.name != name && check.ran != ran) {
                checks.push(CheckSpec {
                    name,
                    ran,
                    source: Some(source.clone()),
                    ..CheckSpec::default()
                });
            }
        }
    }
}

/// Matches the program and subcommands of `command`, whatever its options and folders are. `None`
/// for one that only prepares the shell.
fn pattern(command: &str) -> Option<String> {
    static IS_INTERPRETER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("^(?:{INTERPRETER})$")).expect("a built-in pattern is valid")
    });
    let all = shlex::split(command)?;
    let all = all.iter().take_while(|word| !word.contains(['<', '>']));
    let all: Vec<&str> = all
        .map(|word| word.trim_start_matches("./"))
        .skip_while(|word| word.contains('='))
        .collect();
    let is_name = |word: &&str| {
        word.contains(char::is_alphabetic)
            && !(word.starts_with('-')
                || word.ends_with('/')
                || word.contains([' ', '=', '*', '$']))
    };
    if all.first().is_none_or(|first| !is_name(first) || ["cd", "export", "source"].contains(first))
    {
        return None;
    }
    let mut words: Vec<&str> = all.iter().copied().filter(is_name).collect();
    if IS_INTERPRETER.is_match(words[0]) {
        words = if words.len() > 1 { words.split_off(1) } else { all };
    }
    let words: Vec<String> = words.into_iter().map(regex::escape).collect();
    let launchers =
        format!(r#"(?:(?:{LAUNCHER}|(?:\S*/)?(?:{INTERPRETER}))(?:\s+-\S+)*\s+["']?)*"#);
    let (last, first) = words.split_last()?;
    let (gap, start) = (r" +(?:[^\s;&|]+ +)*?(?:\./)?", format!(r"^{launchers}(?:\S*/)?"));
    // The last word may be a folder, unless other words come between, as in `pnpm vitest test/a.js`.
    Some(match first.join(gap).as_str() {
        "" => format!(r#"{start}{last}(?:[\s/"']|$)"#),
        first => {
            format!(r#"{start}{first}(?:{gap}{last}(?:[\s"']|$)|(?: +-\S+)* +(?:\./)?{last}/)"#)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_known_however_it_is_started_and_not_where_it_is_only_named() {
        for (noted, run, is_same) in [
            (
                "python -m pytest -q tests/",
                "cd /x && timeout 60 pytest tests/a.py 2>&1 | tail",
                true,
            ),
            ("pytest", "CI=1 .venv/bin/python3 -m pytest -x", true),
            ("ruff check .", "uv run --frozen ruff check src", true),
            ("./scripts/lint.sh", "bash -c 'sh scripts/lint.sh'", true),
            ("make lint", "(cd .. ; make -j4 format lint)", true),
            ("node --test", "node --test a.js", true),
            ("node --test", "node a.js", false),
            ("uv run pytest", "pytest", false),
            ("./scripts/lint.sh", "cat scripts/lint.sh", false),
            ("pytest", "grep -E 'ruff|pytest|mypy' tox.ini; pip install pytest", false),
            ("make lint", "echo 'done; make lint'; make test && echo lint", false),
            ("pnpm test", "pnpm vitest run test/find.test.ts", false),
            ("mypy src", "mypy --strict src/a.py", true),
            ("npm run test", "npm run test:unit", false),
            ("make lint", "cat > HOWTO <<'END'\nmake lint\nEND", false),
            ("make lint", "# it's time\nmake \\\n  lint\n# that's all", true),
        ] {
            let pattern = Regex::new(&pattern(noted).unwrap()).unwrap();
            assert_eq!(is_match(&pattern, run), is_same, "`{noted}` in `{run}`");
        }
    }

    #[test]
    fn each_command_gets_one_check_unless_the_spec_has_one() {
        let written =
            CheckSpec { name: "no".into(), never_ran: Some("clean".into()), ..Default::default() };
        let noted =
            ["cd web && npm test 2>&1 | tail -5", "npm test -- -u", "make clean", "make a; make b"];
        let mut checks = vec![written];
        add_for_commands(&mut checks, noted.map(|line| (line, "AGENTS.md:1".to_owned())));
        let names: Vec<_> = checks.iter().map(|check| &*check.name).collect();
        assert_eq!(names, ["no", "npm test", "make a", "make b"]);
    }
}
