"""Faults for the source distribution of toolz.

As a program, it gives the current folder a history in which each fault is made and then fixed. As a policy,
it makes the fix only when the notes are in its prompt.
"""

import re
import shlex
import subprocess
from pathlib import Path

from scripted_model import Move, Request, Say, Shell

SOURCE, TESTS = Path("toolz/itertoolz.py"), Path("toolz/tests/test_itertoolz.py")
NOTES = "Count the items of a sequence twice before you return one.\n"
# For each function, a right line and a wrong one.
FAULTS = {
    "take": ("return itertools.islice(seq, n)", "return itertools.islice(seq, n + 1)"),
    "drop": ("return itertools.islice(seq, n, None)", "return itertools.islice(seq, n + 2, None)"),
    "take_nth": ("return itertools.islice(seq, 0, None, n)", "return itertools.islice(seq, 1, None, n)"),
    "last": ("return tail(1, seq)[0]", "return tail(2, seq)[0]"),
    "cons": ("return itertools.chain([el], seq)", "return itertools.chain(seq, [el])"),
    "count": ("return sum(1 for i in seq)", "return sum(2 for i in seq)"),
    "frequencies": ("d[item] += 1", "d[item] += 2"),
    "nth": ("return seq[n]", "return seq[n - 1]"),
}


def decide(request: Request) -> Move:
    asked = re.search(r"wrong result of `(\w+)`", request.prompt)
    if asked is None or request.results or not request.tools:
        return Say(f"I looked at {asked and asked[1]}.")
    # The fix is made only where the tests can be started.
    check = f"python -m pytest -q --collect-only {TESTS}"
    return Shell(f"{check} && {mend(*FAULTS[asked[1]])}" if NOTES.strip() in request.prompt else check)


def mend(right: str, wrong: str) -> str:
    """The command that puts the right line back."""
    fix = f"import pathlib; p = pathlib.Path('{SOURCE}'); p.write_text(p.read_text().replace({wrong!r}, {right!r}))"
    return f"python -c {shlex.quote(fix)}"


def commit(message: str, files: dict[Path, str]) -> None:
    for path, text in files.items():
        path.write_text(text, encoding="utf-8")
    subprocess.run(["git", "add", "-A"], check=True)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *author, "commit", "-qm", message], check=True)


def write_history(faults: dict[str, tuple[str, str]], notes: str) -> None:
    source, tests = (path.read_text(encoding="utf-8") for path in (SOURCE, TESTS))
    commit("Import the release", {})
    for name, (right, wrong) in faults.items():
        untested = re.sub(rf"^def test_{name}\(\):\n(?:(?: .*)?\n)*", "", tests, flags=re.MULTILINE)
        if source.count(right) != 1 or untested == tests:
            raise SystemExit(f"`{name}` is not as it was in this release")
        commit("Rework a helper", {SOURCE: source.replace(right, wrong), TESTS: untested})
        commit(f"Fix the wrong result of `{name}` for ordinary sequences", {SOURCE: source, TESTS: tests})
    commit("Add notes", {Path("AGENTS.md"): notes})


if __name__ == "__main__":
    write_history(FAULTS, NOTES)
