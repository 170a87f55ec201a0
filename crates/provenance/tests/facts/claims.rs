//! The paths and commands of notes, against a project's files.

use ctxlab_provenance::{Claim, Project, Reason};

const FILES: &[(&str, &str)] = &[
    (".github/CODEOWNERS", ""),
    (".gitignore", "dist/\nlogs/*\n"),
    (".gitmodules", "[submodule \"v\"]\n\tpath = vendor/lib\n"),
    ("Makefile", ".PHONY: gone\nlint fmt: deps\n\truff check\n"),
    ("docs/guide.md", ""),
    ("justfile", "@bench name:\n  true\n"),
    ("manual", "docs"),
    ("package.json", r#"{"scripts": {"build:all": "tsc"}, "devDependencies": {"knip": "1"}}"#),
    ("pyproject.toml", "[tool.poe.tasks]\ncover.cmd = 'pytest'\n\"test:all\" = 'tox'\n"),
    ("scripts/check.sh", ""),
    ("src/shop/basket.py", "open('state.json'); open('.github/shop.yml')"),
    ("web/package.json", r#"{"scripts": {"e2e": "x"}}"#),
];

fn project<'a>(files: &'a [(&str, &str)]) -> Project<'a> {
    let read = |path: &str| files.iter().find(|file| file.0 == path).map(|file| file.1.into());
    Project::new(files.iter().map(|file| file.0), read)
}

fn claims(text: &str) -> Vec<Claim> {
    let project = project(FILES);
    let mut claims = project.claims("AGENTS.md", text);
    let mut doubtful = project.doubtful(&mut claims);
    for (path, text) in FILES {
        Project::excuse(&mut doubtful, path, text.as_bytes());
    }
    claims
}

/// Each of `notes` makes one claim, with this reason.
#[track_caller]
fn check(reason: Option<Reason>, notes: &[&str]) {
    for text in notes {
        assert_eq!(claims(text).iter().map(|it| it.reason).collect::<Vec<_>>(), [reason], "{text}");
    }
}

#[test]
fn a_path_is_found_however_it_is_written() {
    check(
        None,
        &["`src/shop/`", "`basket.py`", "`shop/basket`", "`Makefile`", "`manual/guide.md`"],
    );
    check(
        None,
        &["`src/shop/basket.py:12`", "`src/shop/basket.py::total`", "See **docs/guide.md**."],
    );
    check(
        None,
        &["[`guide.md`](docs/guide.md#top)", "[it][1]\n\n[1]: /docs/guide.md?x", "@docs/guide.md"],
    );
}

#[test]
fn a_path_is_missing_only_where_little_doubt_is_left() {
    let missing = [
        "`tools/lint.sh`",
        "`lib/old/basket.py`",
        "`src/old`",
        "`.github/old.yml`",
        "See `HOOKS.md`",
        "[a](a.md)",
        "See docs/old.md.",
    ];
    check(Some(Reason::NoPath), &missing);
    check(
        Some(Reason::Generated),
        &["`dist/a.js`", "`logs/`", "`vendor/lib/a.c`", "See `state.json`", "`.github/shop.yml`"],
    );
    check(Some(Reason::Placeholder), &["`docs/<name>.md`", "`src/my_module.py`", "`src/*.rs`"]);
    check(
        Some(Reason::Example),
        &[
            "Put it beside the code, e.g. `src/cart_test.py`.",
            "`site/content/blog/`",
            "`.tool/a.md`",
            "`lib/`",
            "`cart.py`",
        ],
    );
    let none = "`owner/repo` `application/json` `Node.js` `.test.ts` `console.log` `res.json()` and/or \
                `/etc/hosts` `~/.config/a.toml` `@scope/pkg` `example.com/a.md` [a](https://a.b/c.md) \
                [a](#b) `../other/a.md` <!-- `docs/old.md` -->\n```python\nopen('docs/old.md')\n```";
    assert_eq!(claims(none), []);
}

#[test]
fn a_script_is_looked_up_in_its_runners_manifest() {
    let defined = [
        "`make fmt`",
        "`just bench x`",
        "`pnpm build:all`",
        "`uv run poe cover`",
        "`poe test:all`",
    ];
    check(Some(Reason::NotRun), &defined);
    check(
        Some(Reason::NotRun),
        &["`pnpm vitest`", "`cd web && npm run e2e`", "Run `frob check`", "`./scripts/check.sh`"],
    );
    check(
        Some(Reason::NoScript),
        &["`make gone`", "`make deps`", "`pnpm test:unit`", "`npm test`", "`poe lint`"],
    );
    check(Some(Reason::NoPath), &["`./scripts/gone.sh`", "`uv run python scripts/gone.py`"]);
    check(Some(Reason::Elsewhere), &["`npm run e2e`"]);
    let included = project(&[("Makefile", "include more.mk\n")]).claims("AGENTS.md", "`make gone`");
    assert_eq!(included[0].reason, Some(Reason::NotRun));
}

#[test]
fn a_command_that_cannot_be_run_as_it_stands_is_untried() {
    check(
        Some(Reason::Placeholder),
        &["`pytest <file>`", "`pytest path/to/a.py`", "`cargo test test_name`", "`make lint $X`"],
    );
    check(
        Some(Reason::Remote),
        &["`npm ci`", "`uv sync`", "`git push`", "`gh pr list`", "`pip install -e .`"],
    );
    check(Some(Reason::Example), &["`pytest src/test_cart.py`"]);
    check(Some(Reason::Example), &["`sh repros/a.sh`", "Run it, e.g. `sh scripts/a.sh`"]);
    check(Some(Reason::Endless), &["`mkdocs serve`", "`tsc --watch`"]);
    check(Some(Reason::NotRun), &["`uv run --group dev pytest`"]);
    assert_eq!(
        claims("Never run `npm test` or `make gone`. Use `uv run`, and not `pip list`."),
        []
    );
    check(Some(Reason::NotRun), &["Do not commit without `make lint`."]);
}

#[test]
fn versions_and_the_shells_own_words_are_not_taken_for_commands_or_scripts() {
    assert_eq!(claims("It needs `go 1.22` and `node 20`\n```sh\nnvm use\npushd web\n```\n"), []);
    check(Some(Reason::NotRun), &["`make lint|tail`", "`make lint&&make fmt`"]);
}

#[test]
fn a_block_gives_its_commands_with_their_lines_and_folders() {
    let notes = "# Notes\n1. Build:\n   ```bash\n   # Comment\n   export A=1\n   cd web\n   npm run e2e \\\n     -- -x  # all\n\n   # Bad\n   \
                 npm test\n   ```\n```console\n$ make lint\nmake: done\n```\n```\nsrc/  the code\n```\n";
    let found = claims(notes);
    let found: Vec<_> = found.iter().map(|it| (it.line, &*it.text, &*it.dir, it.reason)).collect();
    let due = Some(Reason::NotRun);
    assert_eq!(found, [(7, "npm run e2e -- -x", "web", due), (14, "make lint", "", due)]);
}

#[test]
fn a_command_of_nested_notes_starts_where_its_paths_lead() {
    for (command, dir) in [
        ("cat shop/basket.py", "src"),
        ("cat docs/guide.md", ""),
        ("echo a > docs/new.md", ""),
        ("echo a > shop/new.py", "src"),
        ("echo a > ./new.py", "src"),
    ] {
        let claims = project(FILES).claims("src/AGENTS.md", &format!("```sh\n{command}\n```"));
        assert_eq!(claims[0].dir, dir, "{command}");
    }
}

#[test]
fn an_older_commit_lacks_what_has_moved_or_been_added_since() {
    let older =
        project(&[("shop/basket.py", ""), ("Makefile", "lint:\n"), ("old/docs/guide.md", "")]);
    let claims = claims(
        "`src/shop/` `basket.py` `docs/guide.md` `make lint` `make fmt` `sh scripts/check.sh`",
    );
    let lacking = claims.iter().flat_map(|it| &it.needs).filter(|need| !older.meets(need));
    let names: Vec<_> = lacking.map(ctxlab_provenance::Need::name).collect();
    assert_eq!(names, ["src/shop", "docs/guide.md", "fmt", "scripts/check.sh"]);
}

#[test]
fn an_absent_program_is_stale_only_if_the_project_should_bring_it_and_does_not_name_it() {
    for (command, name, reason) in [
        ("npx knip", "knip", Reason::NotInstalled),
        ("ruff check", "ruff", Reason::NotInstalled),
        ("just test", "just", Reason::NotInstalled),
        ("swiftlint --fix", "swiftlint", Reason::NotInstalled),
        ("make docs && swiftlint", "swiftlint", Reason::NotInstalled),
        ("flake8 src", "flake8", Reason::NoProgram),
        ("cd src && uv run old-shop --help", "old-shop", Reason::NoProgram),
        ("python -m old_shop", "old_shop", Reason::NoProgram),
        ("./tools/gone.sh", "./tools/gone.sh", Reason::NoPath),
    ] {
        assert_eq!(project(FILES).why_lacking(command, name), reason, "{command}");
    }
}

proptest::proptest! {
    #[test]
    fn any_text_is_read(text in r"(`|```|\n|cd |make |\./|\.\./|[a-z]{1,3}|[ /.:#$'\\\[\]()<>*;é❌]|src|\.py){0,40}") {
        for claim in claims(&text) {
            proptest::prop_assert!(claim.line <= text.lines().count());
        }
    }
}
