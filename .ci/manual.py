"""Runs every command that the manual and the READMEs show: `manual.py [PAGE…]`.

A page's commands run in order, in a fresh folder, with what `stand-ins.sh` defines. A command must
exit 0, or as its trailing `# exit N` says.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"^ *```(console|sh|bash|shell)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
# A benchmark that ran and missed its goal. Speed is not judged on a shared machine.
MISSED_GOAL = 3


def commands(page: str) -> list[str]:
    """Each prompted line of a `console` block; each line, or loop, of any other."""
    found: list[str] = []
    for language, block in BLOCK.findall(page):
        block = block.replace("\\\n", "")
        if language == "console":
            found += re.findall(r"^\$ (.*)", block, re.MULTILINE)
        else:
            found += re.findall(r"^\S.*(?:\n(?: .*|done$))*", block, re.MULTILINE)
    return found


def succeeds(command: str, folder: str) -> bool:
    stated = re.search(r"# exit (\d+)$", command)
    allowed = [int(stated[1])] if stated else [0, MISSED_GOAL] if "benches/" in command else [0]
    ran = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", f'source "$ROOT/.ci/stand-ins.sh"\n{command}'],
        cwd=folder,
        env=os.environ | {"ROOT": str(ROOT)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if ran.returncode not in allowed:
        print(ran.stdout.decode(errors="replace")[-4000:], f"exit {ran.returncode}: {command}", sep="\n")
    return ran.returncode in allowed


def holds(page: Path) -> bool:
    name, shown = page.relative_to(ROOT), commands(page.read_text(encoding="utf-8"))
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        is_ok = all(succeeds(command, folder) for command in [f"furnish {name}", *shown])
    seconds = time.monotonic() - started
    print(f"{name}: {len(shown)} commands, {'ok' if is_ok else 'FAILED'} in {seconds:.0f} s", flush=True)
    return is_ok


def main(names: list[str]) -> int:
    if not commands((ROOT / "README.md").read_text(encoding="utf-8")):
        sys.exit("no command was found in the README")
    patterns = names or ["README.md", "docs/*.md", "benches/README.md", "crates/*/README.md"]
    pages = [page for pattern in patterns for page in sorted(ROOT.glob(pattern))]
    return 0 if pages and all([holds(page) for page in pages]) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
