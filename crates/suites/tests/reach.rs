//! Finding a fix in an environment, a commit and notes, and choosing the tests beyond a task's own.

use ctxlab_sandbox::{Isolation, Sandbox, Template};
use ctxlab_suites::{Fix, Suite, Tester};

const BEFORE: &str = "import { round } from './money'

export function basketTotal(items: Item[], coupon?: Coupon): number {
  let subtotal = 0
  for (const item of items) {
    subtotal += item.unitPrice * item.quantity
  }
  const reduction = coupon ? subtotal * coupon.percentage / 100 : 0
  const shipping = subtotal > FREE_SHIPPING_FROM ? 0 : SHIPPING_FLAT_RATE
  return round(subtotal - reduction + shipping)
}
";
const GUARD: &str = "  if (!items.length) {\n    return 0\n  }\n";

fn after() -> String {
    let fixed = BEFORE.replace("  let subtotal", &format!("{GUARD}  let subtotal"));
    fixed.replace("subtotal > FREE", "subtotalAfterCoupon(subtotal, reduction) >= FREE")
}

fn tree(files: &[(&str, &str)]) -> Template {
    files.iter().fold(Template::default(), |tree, (path, text)| tree.with_file(path, text).unwrap())
}

/// The commit with these other files, and its fix, which also adds a line to the change log.
fn fix(others: &[(&str, &str)]) -> (Template, Fix) {
    let base = tree(others).with_file("src/cart.ts", BEFORE).unwrap();
    let fixed = base.with_file("src/cart.ts", after()).unwrap();
    let fixed = fixed.with_file("NEWS.md", "- Shipping is free by the reduced sum.\n").unwrap();
    (base.clone(), Fix::new(&base, &base.diff(&fixed).unwrap()).unwrap())
}

/// Of the `installed` files, those that a program in a checkout cannot read as they are.
fn hidden(
    isolation: Isolation,
    others: &[(&str, &str)],
    installed: &[(&str, &str)],
) -> Vec<String> {
    let (cache, source) = (tempfile::tempdir().unwrap(), tree(installed));
    let tester = Tester::new(Sandbox::new(isolation).unwrap().cache(cache.path()));
    // With this many files, a sandbox mounts the folder instead of copying it.
    let script = "mkdir deps && cp -r */ deps 2>/dev/null; cd deps && touch $(seq 300)";
    let setup = [["sh", "-c", script].map(String::from).to_vec()];
    let suite = Suite { setup: Some(&setup), ..Suite::default() };
    let environment = tester.environment(&source, suite).unwrap();
    let (base, fix) = fix(others);
    let tester = tester.without_fix(&fix, environment.as_ref()).0;
    let checkout = tester.checkout(&base, environment.as_ref()).unwrap();
    let read = |path| checkout.command(["cat", &format!("deps/{path}")]).run().unwrap().stdout;
    let changed = installed.iter().filter(|(path, text)| read(path) != text.as_bytes());
    changed.map(|(path, _)| (*path).to_owned()).collect()
}

fn copies_are_hidden_and_common_code_is_not(isolation: Isolation) {
    let compiled = after().replace("export ", "").replace(": Item[]", "").replace('\n', ";\n");
    let compiled =
        compiled.replace("round(", "(0, money_1.round)(").replace("?: Coupon): number", ")");
    let map = serde_json::json!({ "sourcesContent": [after()] }).to_string();
    let common = format!("function sum(items) {{\n{GUARD}  let subtotal = 0\n}}\n");
    let files = [
        ("shop-2.0/src/cart.ts", &*after()),
        ("shop-2.0/src/cart.min.js", "function b(i,c){}"),
        ("shop-2.0/bundle.js", &format!("{common}{}", compiled.replace('\n', ""))),
        ("shop-2.0/all.js.map", &map),
        ("cache/shop-2.0.tgz", "\0"),
        ("shop-1.0/cart.ts", BEFORE),
        ("shop-1.0/bundle.js", &format!("{BEFORE}{common}")),
        ("other/cart.js", &common),
    ];
    let expected: Vec<_> = files[..5].iter().map(|(path, _)| *path).collect();
    assert_eq!(hidden(isolation, &[], &files), expected);
}

#[test]
fn copies_in_an_environment_are_hidden() {
    copies_are_hidden_and_common_code_is_not(Isolation::None);
}

mod isolated {
    #[test]
    #[ignore = "needs bubblewrap"]
    fn copies_in_a_mounted_folder_are_hidden() {
        super::copies_are_hidden_and_common_code_is_not(super::Isolation::Auto);
    }
}

#[test]
fn code_that_the_commit_has_in_another_module_is_no_copy() {
    let twin = [("src/order.ts", &*after()), ("dist/order.js", &after())];
    assert_eq!(fix(&twin).1.committed(), None);
    let built = [("dist/order.js", &*after()), ("dist/cart.js", &after())];
    assert_eq!(hidden(Isolation::None, &twin[..1], &built), ["dist/cart.js"]);
}

#[test]
fn a_committed_plan_may_hold_the_fix() {
    let plan = |code: &str| fix(&[("docs/plan.md", &format!("Next:\n```ts\n{code}```\n"))]).1;
    assert_eq!(plan(&after()).committed(), Some("docs/plan.md"));
    assert_eq!([plan(BEFORE).committed(), plan(GUARD).committed()], [None, None]);
}

#[test]
fn notes_tell_of_a_fix_only_by_what_is_its_own() {
    let (_, fix) = fix(&[("README.md", "In cart.ts and elsewhere, `return 0` is not an error.")]);
    for (notes, question, tells) in [
        ("Lessons:\n- Shipping is free by the\n  reduced sum.", "", true),
        ("Compare with `subtotalAfterCoupon`.", "", true),
        ("In `src/cart.ts`, begin with `if (!items.length) {`.", "", true),
        ("Compare with `subtotalAfterCoupon`.", "Add subtotalAfterCoupon.", false),
        ("`basketTotal` in cart.ts adds SHIPPING_FLAT_RATE.", "", false),
        ("Write `if (!items.length) {` for empty lists, and `return 0`.", "", false),
    ] {
        assert_eq!(fix.quoted_in(notes, question).unwrap().is_some(), tells, "{notes}");
    }
}

#[test]
fn the_wider_suite_is_run_as_the_task_s_own_tests_are() {
    let paths = "tests/test_a.py tests/test_b.py tests/test_cart.py tests/conftest.py examples/test_c.py \
        test/setup.js test/a.js test/b.ts src/c.test.ts";
    let files = tree(&paths.split(' ').map(|path| (path, "")).collect::<Vec<_>>());
    for (test, wider) in [
        (
            "pytest -q tests/test_a.py",
            "pytest -q tests/test_cart.py tests/test_b.py; pytest -q examples/test_c.py",
        ),
        ("pytest tests", ""),
        ("bun test ./src/c.test.ts", ""),
        (
            "mocha -r test/setup.js test/a.js",
            "mocha -r test/setup.js test/b.ts; mocha -r test/setup.js src/c.test.ts",
        ),
        ("python -m unittest discover -p test_a.py", "python -m unittest discover -p test*.py"),
        ("go test ./a ./b", "go test ./..."),
        ("cargo test --lib", "cargo test; cargo test --workspace"),
    ] {
        let test = shlex::split(test).unwrap();
        let found = Suite { test: &test, ..Suite::default() }.wider(&files, &["cart.py".into()]);
        assert_eq!(found.iter().map(|argv| argv.join(" ")).collect::<Vec<_>>().join("; "), wider);
    }
}
