//! What each file is for, by convention and by test configuration.

use ctxlab_corpus::FileKind::{
    Config, Doc, Example, Generated, Other, Source, Support, Test, Vendored,
};
use ctxlab_corpus::{Corpus, FileKind, Layout};

/// Checks the kinds of `expected` in a repository that has those files, empty, and `files`.
#[track_caller]
fn check(files: &[(&str, &str)], expected: &[(&str, FileKind)]) {
    let paths = files.iter().map(|file| file.0).chain(expected.iter().map(|file| file.0));
    let read = |path: &str| {
        Some(files.iter().find(|file| file.0 == path).map_or("", |file| file.1).into())
    };
    let layout = Layout::read(paths, read);
    for &(path, kind) in expected {
        assert_eq!(layout.kind(path), kind, "{path}");
    }
}

#[test]
fn kinds_follow_common_conventions() {
    let kinds: [(FileKind, &str); 9] = [
        (Source, "a.py src/latest.rs lib/parse.ex src/app_config.py src/com/example/Contest.java"),
        (Test, "tests/a.py src/test_a.py a_test.go src/a.spec.ts src/ParserTest.java test.js"),
        (Doc, "README docs/conf.py notes.md"),
        (Example, "examples/demo.rs ui/button/demo/basic.tsx"),
        (Config, "Cargo.toml Makefile .eslintrc.js"),
        (
            Support,
            "setup.py .github/release.py vite.config.ts dist/app.js pkg/test.py ui_tests/util.py",
        ),
        (Generated, "Cargo.lock static/app.min.js"),
        (Vendored, "vendor/x/y.go tests/vendor/lib.js"),
        (Other, "pkg/py.typed"),
    ];
    let more_tests = "Shop.Tests/Cart.cs Tests/docs/a.md testing/python/collect.py lib/cart-test.js \
        src/test/java/com/example/Util.java pkg/testdata/a.go";
    let snapshots = "src/snapshots/a__b.snap src/a.snap pkg/golden/out.txt lib/a_spec.rb";
    let modules = "shop/price_spec.py src/snapshots/mod.rs src/a_spec.rs";
    for (kind, paths) in
        kinds.into_iter().chain([(Test, more_tests), (Test, snapshots), (Source, modules)])
    {
        check(&[], &paths.split(' ').map(|path| (path, kind)).collect::<Vec<_>>());
    }
}

#[test]
fn libraries_for_writing_tests_are_source() {
    let packages = ["django/test/__init__.py", "tornado/test/__init__.py", "src/demo/__init__.py"];
    check(
        &packages.map(|path| (path, "")),
        &[
            ("django/test/client.py", Source),
            ("numpy/testing/_private/utils.py", Source),
            ("src/_pytest/pytester.py", Source),
            ("src/main/java/org/acme/test/Mocks.java", Source),
            ("testing/fake.go", Source),
            ("src/demo/app.py", Source),
            ("tornado/test/web_test.py", Test),
            ("tornado/test/util.py", Test),
        ],
    );
}

#[test]
fn pytest_is_read_from_each_of_its_files() {
    let toml = "testpaths = ['qa']\npython_files = 'check_*.py other_*.py'\n";
    let ini = "# Where\r\ntestpaths =\r\n    gone\r\n    ./qa/\r\npython_files = check_*.py\r\n[next]\r\n";
    for (name, text) in [
        ("pyproject.toml", format!("[tool.pytest.ini_options]\n{toml}")),
        ("pyproject.toml", format!("[tool.pytest]\n{toml}")),
        ("pytest.toml", format!("[pytest]\n{toml}")),
        ("pytest.ini", format!("\u{FEFF}[pytest]\r\n{ini}")),
        ("tox.ini", format!("[tox]\r\ntestpaths = shop\r\n[pytest]\r\n{ini}")),
        ("setup.cfg", format!("[tool:pytest]\r\n{ini}")),
    ] {
        check(
            &[(&format!("api/{name}"), &text)],
            &[
                ("api/qa/check_cart.py", Test),
                ("api/qa/check_money.py", Test),
                ("api/qa/helpers.py", Test),
                ("api/qa/prices.json", Test),
                ("api/shop/check_stock.py", Source),
                ("qa/check_links.py", Source),
            ],
        );
    }
}

#[test]
fn a_package_that_pytest_collects_from_stays_source() {
    for settings in [
        "testpaths = shop tests\naddopts = --doctest-modules",
        "testpaths = shop\npython_files = *.py",
        "testpaths = .\npython_files = *.py",
        "python_files = shop/*.py",
        "python_files = test*.py",
    ] {
        check(
            &[("pytest.ini", &format!("[pytest]\n{settings}\n")), ("shop/__init__.py", "")],
            &[
                ("shop/cart.py", Source),
                ("shop/testing.py", Source),
                ("shop/test_cart.py", Test),
                ("shop/test_totals.py", Test),
                ("shop/test_taxes.py", Test),
                ("shop/tests/test_a.py", Test),
                ("shop/tests/test_b.py", Test),
                ("tools/release.py", Source),
            ],
        );
    }
    let files = [
        ("pytest.ini", "[pytest]\npython_files = test*.py\n"),
        ("shop/__init__.py", ""),
        ("shop/testcart.py", "class Cart:\n    def test_total(self): ...\n"),
    ];
    check(&files, &[("shop/testcart.py", Test)]);
}

#[test]
fn javascript_runners_are_read_from_their_json() {
    for file in [
        ("package.json", r#"{"jest": {"testMatch": ["<rootDir>/qa/**/*.+(js|ts)?(x)"]}}"#),
        ("package.json", r#"{"mocha": {"spec": "./qa/"}}"#),
        ("jest.config.json", r#"{"testRegex": "/qa/.*\\.js$"}"#),
        ("jest.config.json", r#"{"testMatch": ["**/qa/*.js", "<rootDir>/src/**/*.js"]}"#),
        (".mocharc.json", r#"{"spec": ["qa/*.js"]}"#),
        ("vitest.workspace.json", r#"["apps/*", {"test": {"root": "qa", "include": ["*.js"]}}]"#),
    ] {
        check(&[file], &[("qa/cart.js", Test), ("src/cart.js", Source), ("bin/cli.js", Source)]);
    }
    check(&[("package.json", "{ broken")], &[("qa/cart.js", Source)]);
}

#[test]
fn cargo_test_targets_are_tests() {
    let manifest = "[[test]]\npath = 'it/main.rs'\n[[test]]\npath = 'src/smoke.rs'\n\
        [[test]]\npath = 'src/main.rs'\n[[test]]\nname = 'plain'\n";
    check(
        &[("cli/Cargo.toml", manifest)],
        &[
            ("cli/it/main.rs", Test),
            ("cli/it/flags.rs", Test),
            ("cli/src/smoke.rs", Test),
            ("cli/src/main.rs", Source),
            ("cli/build.rs", Source),
        ],
    );
}

#[test]
fn a_change_is_split_by_more_than_kinds() {
    let layout = Layout::default();
    for path in [
        "tests/app/Cargo.lock",
        "tests/vendor/a.js",
        "ui_tests/util.py",
        "examples/cart/cart_test.go",
    ] {
        assert!(layout.is_test(path), "{path}");
    }
    for path in ["Cargo.lock", "vendor/a/tests/b.js", "examples/cart.go", "docs/test_plan.md"] {
        assert!(!layout.is_test(path), "{path}");
    }
}

#[test]
fn each_repository_of_a_corpus_has_its_own_layout() {
    let plain = [("qa/cart.js", ""), ("cart.js", "")];
    let configured = [plain[0], plain[1], (".mocharc.json", r#"{"spec": "qa"}"#)];
    let layouts = Corpus::from_memory(&[("b", &configured), ("a", &plain)]).layouts();
    assert_eq!([layouts[0].kind("qa/cart.js"), layouts[1].kind("qa/cart.js")], [Test, Source]);
}

#[test]
fn code_that_git_calls_binary_is_no_source() {
    let files = [
        ("src/.gitattributes", "parser.c -diff\n"),
        ("pytest.ini", "[pytest]\rpython_files = check_*.py\r"),
    ];
    check(&files, &[("src/parser.c", Generated), ("parser.c", Source), ("check_a.py", Test)]);
}
