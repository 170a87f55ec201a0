#!/usr/bin/env python3
"""Times each ctxlab command, as a whole process, on some git repositories.

    commands.py CTXLAB REPOSITORY...

The commands run in the table's order, since each reads what earlier ones wrote. They share a cache,
which is emptied for those marked cold. The program `study` must lie beside CTXLAB.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A command that is quicker than this is timed three times, and the median is shown.
REPEAT_BELOW_SECONDS = 2.0
QUESTION = "'A value with a space at its end is parsed wrongly'"
PATCHES = 20
# Each run writes a patch of its own, which a trivial test passes.
PATCHING_SPEC = """
corpus.repos = [{{ path = {repo}, rev = "HEAD" }}]
tasks.file = "patches.jsonl"
model = {{ name = "command:sh -c 'date +%N | tee mended.txt'", sandbox = "auto" }}
arm = [{{ name = "none" }}, {{ name = "listing" }}]
"""


@dataclass
class Step:
    line: str
    # A step without one only prepares for others.
    label: str = ""
    is_cold: bool = False
    # What to delete first, so that the work is really done.
    stale: str = ""
    stdin: str = ""


def steps() -> Iterator[Step]:
    yield Step("init --repo $REPO --out init.toml", "`init`", stale="init.toml")
    yield Step("notes notes --no-run", "`notes --no-run`", is_cold=True)
    yield Step("pack $REPO --as dump", "`pack --as dump`", is_cold=True)
    yield Step(f"rank $REPO -q {QUESTION}", "`rank`, cold", is_cold=True)
    yield Step(f"rank $REPO -q {QUESTION}", "`rank`")
    yield Step(f"pack $REPO --as map --budget 4096 --query {QUESTION}", "`pack --as map`")
    yield Step("serve $REPO", "`serve`, to its first answer", stdin=first_question())
    yield Step("tasks mine $REPO --out all.jsonl", "`tasks mine`, the whole history")
    yield Step("tasks mine $REPO --limit 100 --out tasks.jsonl")
    yield Step("tasks import tasks.jsonl", "`tasks import`")
    yield Step("tasks check tasks.jsonl --repo $REPO", "`tasks check`")
    yield Step("rank-eval tasks.jsonl --repos $REPO --no-ablation", "`rank-eval --no-ablation`")
    yield Step("experiment --repo $REPO --out out/a", "`experiment`, cold", is_cold=True, stale="out/a")
    yield Step("experiment --repo $REPO --out out/b", "`experiment`", stale="out/b")
    yield Step("$STUDY $REPO library", "`Study::run`", stale="library")
    yield Step("experiment --repo $REPO --out out/b", "`experiment`, with nothing left to run")
    yield Step("experiment --repo $REPO --dry-run", "`experiment --dry-run`")
    yield Step("doctor --repo $REPO", "`doctor`")
    for shard in (1, 2):
        yield Step(f"experiment --repo $REPO --shard {shard}/2 --out shard{shard}")
    yield Step("merge shard1 shard2 --out merged", "`merge`", stale="merged")
    yield Step("grade out/b", "`grade`", stale="out/b/grades.jsonl")
    yield Step("experiment patches.toml --out patches")
    yield Step("grade patches", f"`grade`, {PATCHES} patches", is_cold=True, stale="patches/grades.jsonl")
    for command in ("report", "verify"):
        yield Step(f"{command} out/a", f"`{command}`")
    yield Step("history out", "`history`")
    yield Step("compare out/a/scores.csv --baseline listing", "`compare`")
    yield Step("gate out/a/scores.csv --defaults listing", "`gate`")
    yield Step("power --pilot out/a", "`power`")


def first_question() -> str:
    client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "timer", "version": "1"}}
    messages: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": client},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "find_files", "arguments": {"query": QUESTION}}},
    ]
    return "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)


def furnish(folder: Path, repo: Path) -> None:
    """Writes the spec and tasks that are graded by a test, and a copy of `repo` that has notes."""
    (folder / "patches.toml").write_text(PATCHING_SPEC.format(repo=json.dumps(str(repo))))
    test = ["sh", "-c", "test -s mended.txt"]
    tasks = [{"id": f"t{n}", "question": f"Mend part {n}.", "test": test} for n in range(PATCHES // 2)]
    (folder / "patches.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks))
    subprocess.run(["git", "clone", "-q", "--shared", repo, folder / "notes"], check=True)
    paths = subprocess.check_output(["git", "ls-files"], cwd=repo, text=True).splitlines()
    with (folder / "notes/AGENTS.md").open("a") as notes:
        notes.writelines(f"\n- See `{path}`." for path in paths[:: len(paths) // 50 + 1])


def seconds(step: Step, ctxlab: Path, repo: Path, folder: Path) -> float:
    cache = folder / "cache"
    stale = [*[cache] * step.is_cold, *[folder / step.stale] * bool(step.stale)]
    for path in filter(Path.exists, stale):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    names = {"$REPO": str(repo), "$STUDY": str(ctxlab.with_name("study"))}
    argv = [names.get(word, word) for word in shlex.split(step.line)]
    start = time.perf_counter()
    ran = subprocess.run(
        argv if step.line.startswith("$") else [str(ctxlab), *argv],
        cwd=folder,
        env=os.environ | {"CTXLAB_CACHE": str(cache)},
        input=step.stdin.encode(),
        stdout=subprocess.PIPE if step.stdin else subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    elapsed = time.perf_counter() - start
    if ran.returncode != 0 or (step.stdin and b"matching files" not in ran.stdout):
        sys.exit(f"`{step.line}` failed on {repo}:\n{ran.stderr.decode(errors='replace')[-2000:]}")
    return elapsed


def column(ctxlab: Path, repo: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        furnish(Path(scratch), repo)
        for step in steps():
            times = [seconds(step, ctxlab, repo, Path(scratch))]
            if step.label and times[0] < REPEAT_BELOW_SECONDS:
                times += [seconds(step, ctxlab, repo, Path(scratch)) for _ in range(2)]
            if step.label:
                print(f"{repo.name}: {step.label}: {statistics.median(times):.2f} s", file=sys.stderr)
                yield f"{statistics.median(times):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ctxlab", type=Path)
    parser.add_argument("repos", type=Path, nargs="+")
    args = parser.parse_args()
    columns = [list(column(args.ctxlab.resolve(), repo.resolve())) for repo in args.repos]
    print("| Command |", " | ".join(repo.resolve().name for repo in args.repos), "|")
    print("|---|" + "--:|" * len(columns))
    for row in zip([step.label for step in steps() if step.label], *columns, strict=True):
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main()
