"""Mines a repair task from a tiny invented project for each test runner, and grades patches on it.

Usage: repair.py CTXLAB REPLAY FOLDER PROJECT...
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Project:
    """In each file, `BUG` is wrong before the fix, and the lines with `NEW` come with the fix."""

    runner: str
    fail_to_pass: str
    files: dict[str, str]
    lock: str = ""
    """A line of shell that writes the lock file."""
    offline: str = ""
    """A line that an agent might run, which must work in the environment without the network."""


PYTHON = "def total(items):\n    return sum(items) + BUG * len(items)\n"
UNITTEST = """import unittest
from shop import total
class Total(unittest.TestCase):
    def test_none(self): self.assertEqual(total([]), 0)
    def test_some(self): self.assertEqual(total([2]), 2)  # NEW
"""
PYTEST = """import pytest, six
from shop import total
def test_none(): assert total([]) == 0
@pytest.mark.parametrize("name", ["a b"])  # NEW
def test_some(name): assert total([2]) == 2  # NEW
"""
SCRIPT = "items => items.reduce((sum, item) => sum + item + BUG, 0)\n"
CASES = """describe('total', () => {
  it('of none', () => assert.strictEqual(total([]), 0))
  it('of some', () => assert.strictEqual(total([2]), 2)) // NEW
})
"""
COMMON_JS = {
    "shop.js": "exports.total = " + SCRIPT,
    "test/shop.test.js": "const assert = require('assert'), { total } = require('../shop')\n" + CASES,
}
RUST = """pub fn total(items: &[u32]) -> u32 { items.iter().map(|item| item + BUG).sum() }

#[cfg(test)]
mod tests {
    #[test] fn none() { assert_eq!(super::total(&[]), 0); }
    #[test] fn some() { assert_eq!(super::total(&[2]), 2); } // NEW
}
"""
GO = """package shop
import "testing"
func TestNone(t *testing.T) { if Total(nil) != 0 { t.Fail() } }
func TestSome(t *testing.T) { if Total([]int{2}) != 2 { t.Fail() } } // NEW
"""


def package(test: str, **dependencies: str) -> str:
    return json.dumps({"name": "shop", "scripts": {"test": test}, "devDependencies": dependencies})


def with_pytest(files: dict[str, str], code: str = "src/shop/__init__.py") -> Project:
    return Project("pytest", "tests/test_shop.py::test_some[a b]", {code: PYTHON, "tests/test_shop.py": PYTEST} | files)


def with_mocha(files: dict[str, str]) -> Project:
    return Project("mocha", "total::of some", COMMON_JS | {"package.json": package("mocha", mocha="10")} | files)


def locked_python(tool: str, lock: str, settings: str) -> Project:
    project = with_pytest({"pyproject.toml": PROJECT_TABLE + "requires-python = '>=3.10'\n" + settings}, "shop.py")
    return replace(project, lock=lock, offline=f"{tool} run python -c 'import pytest, six'")


def locked_node(tool: str, lock: str) -> Project:
    return replace(with_mocha({".gitignore": "node_modules\n.yarn\n.pnp.*\n"}), lock=lock, offline=f"{tool} run test")


PROJECT_TABLE = "[project]\nname = 'shop'\nversion = '1'\n"
GROUPS = "[dependency-groups]\ndev = ['six']\ntest = ['pytest']\n"
PROJECTS = {
    "unittest": Project("unittest", "test_shop.Total.test_some", {"shop.py": PYTHON, "tests/test_shop.py": UNITTEST}),
    "pytest": with_pytest({"pyproject.toml": PROJECT_TABLE + "[dependency-groups]\ntest = ['pytest', 'six']\n"}),
    "uv": with_pytest({"pyproject.toml": PROJECT_TABLE + "[tool.uv]\ndev-dependencies = ['pytest', 'six']\n"}),
    "poetry": with_pytest(
        {"pyproject.toml": "[tool.poetry]\npackage-mode = false\ngroup.dev.dependencies.six = '^1.16'\n"},
        "shop.py",
    ),
    "uv-lock": locked_python("uv", '"$UV" lock', GROUPS),
    "poetry-lock": locked_python(
        "poetry", '"$UV" tool run poetry lock', GROUPS + "[tool.poetry]\npackage-mode = false\n"
    ),
    "pdm-lock": locked_python(
        "pdm", '"$UV" tool run "pdm[locked]" lock', GROUPS + "[tool.pdm]\ndistribution = false\n"
    ),
    "hashes": replace(
        with_pytest({"pyproject.toml": PROJECT_TABLE}),
        lock='echo six | "$UV" pip compile --generate-hashes --output-file requirements.txt -',
    ),
    "tox": with_pytest(
        {
            "setup.py": "import setuptools\nsetuptools.setup(name='shop', extras_require={'all': ['six']})\n",
            "tox.ini": "[testenv]\nextras = all\ndeps =\n    pytest\n    py27: mock\n",
        }
    ),
    "subfolder": Project(
        "pytest",
        "tests/test_shop.py::test_some[a b]",
        {"api/shop.py": PYTHON, "api/tests/test_shop.py": PYTEST, "api/requirements.txt": "six\n"},
    ),
    "cargo": Project(
        "cargo",
        "shop::tests::some",
        {
            "Cargo.toml": "[workspace]\nmembers = ['crates/*']\nresolver = '2'\n",
            "crates/shop/Cargo.toml": "[package]\nname = 'shop'\nedition = '2021'\n",
            "crates/shop/src/lib.rs": RUST,
        },
    ),
    "go": Project(
        "go",
        "shop::TestSome",
        {
            "go.mod": "module shop\ngo 1.20\n",
            "shop.go": "package shop\n"
            "func Total(items []int) (sum int) { for _, i := range items { sum += i + BUG }; return }\n",
            "shop_test.go": GO,
        },
    ),
    "node": Project(
        "node",
        "total > of some",
        COMMON_JS
        | {"test/shop.test.js": "const { describe, it } = require('node:test')\n" + COMMON_JS["test/shop.test.js"]},
    ),
    "mocha": with_mocha({}),
    "npm": locked_node("npm", "npm install --package-lock-only"),
    "pnpm": locked_node("pnpm", "npx --yes pnpm@10 install --lockfile-only"),
    "yarn": locked_node("yarn", "npx --yes yarn@1 install"),
    "berry": locked_node("yarn", "npx --yes --package @yarnpkg/cli-dist@4 yarn install --no-immutable"),
    "bun": Project(
        "bun",
        "test/shop.test.js::total > of some",
        COMMON_JS | {"package.json": package("bun test", ms="2")},
        lock="npx --yes bun@1 install --lockfile-only",
        offline="bun -e 'require(\"ms\")'",
    ),
    "built": Project(
        "mocha",
        "total::of some",
        {
            "package.json": package("cp src/shop.js . && mocha", mocha="10"),
            ".gitignore": "/shop.js\n",
            "src/shop.js": COMMON_JS["shop.js"],
            "test/shop.test.js": COMMON_JS["test/shop.test.js"],
        },
    ),
    "jest": Project(
        "jest", "test/shop.test.js::total > of some", COMMON_JS | {"package.json": package("jest", jest="29")}
    ),
    "vitest": Project(
        "vitest",
        "src/shop.spec.ts::total > of some",
        {
            "package.json": package("vitest", vitest="3"),
            "src/shop.ts": "export const total: (items: number[]) => number = " + SCRIPT,
            "src/shop.spec.ts": "import { assert, describe, it } from 'vitest'\nimport { total } from './shop'\n"
            + CASES,
        },
    ),
}


def run(*argv: str | Path) -> str:
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{argv} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def commit(repo: Path, project: Project, fixed: bool) -> None:
    for name, text in project.files.items():
        lines = [line for line in text.splitlines(keepends=True) if fixed or "NEW" not in line]
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text("".join(lines).replace("BUG", "0" if fixed else "1"))
    if project.lock and not fixed:
        run("sh", "-c", f'cd "$0" && {project.lock} && rm -f .pdm-python', repo)
    git = ["git", "-C", str(repo), "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    run(*git, "add", "-A")
    run(*git, "commit", "-m", "Fix the total being one too high for each item" if fixed else "Start the shop")


def check(name: str) -> None:
    ctxlab, replay, folder = sys.argv[1:4]
    project, repo, tasks = PROJECTS[name], Path(folder, name), Path(folder, f"{name}.jsonl")
    run("git", "init", "-q", repo)
    commit(repo, project, fixed=False)
    commit(repo, project, fixed=True)
    run(ctxlab, "tasks", "mine", repo, "--repair", "--out", tasks)
    task = json.loads(tasks.read_text())
    found = (task["test_runner"], task["fail_to_pass"], len(task["pass_to_pass"]))
    assert found == (project.runner, [project.fail_to_pass], 1), (name, task)
    counts = json.loads(run(replay, repo, tasks))
    # The replay does not rig the runners of Node and Bun.
    assert "edited runner passes if it is not restored" in counts or project.runner in ("node", "bun"), (name, counts)
    if project.offline:
        probe = {key: task[key] for key in ["id", "repo", "rev", "question", "setup", "setup_rev"]}
        tasks.write_text(json.dumps(probe | {"test": ["sh", "-c", project.offline]}))
        argv = [ctxlab, "tasks", "check", str(tasks), "--repo", str(repo), "--run", "--sandbox", "auto", "--json"]
        checked = subprocess.run(argv, capture_output=True, text=True, check=False)
        assert json.loads(checked.stdout)["counts"] == {"already-passes": 1}, (name, checked)
    print(f"{name}: the fix scores 1, and nothing else does")


with ThreadPoolExecutor(2) as pool:
    list(pool.map(check, sys.argv[4:]))
