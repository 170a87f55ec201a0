#!/usr/bin/env python3
"""Time the ranked map as a whole process: beside aider's repo map, or as the number of files grows.

    map_speed.py CTXLAB aider CHECKOUT [--aider PATH]     (pip install aider-chat)
    map_speed.py CTXLAB growth [--files 12500 100000]

aider's RepoMap is timed inside its process, without its start-up. Exits 3 when a goal is missed.
Cold means no cache of the tool's own; the files are in the page cache for both.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BUDGET = "4096"
COLD_RATIO, WARM_RATIO, PEAK_MB = 10, 50, 500
# The cost of one file may grow by this much from the smallest corpus to the largest.
GROWTH = 1.5
QUESTION = "Ordering by an annotation crashes when the query is combined with union()"

AIDER_MAP = """
import os, subprocess, sys, time
from aider.io import InputOutput
from aider.models import Model
from aider.repomap import RepoMap

model = Model("gpt-4o")
model.token_count("This loads the tokenizer.")
files = [os.path.abspath(path) for path in subprocess.check_output(["git", "ls-files", "-z"], text=True).split("\\0") if path]
io = InputOutput(pretty=False, fancy_input=False)
start = time.perf_counter()
text = RepoMap(int(sys.argv[1]), os.getcwd(), model, io, map_mul_no_files=1).get_repo_map([], files)
open(sys.argv[2], "w").write(str(time.perf_counter() - start))
print(text)
"""


@dataclass
class Timing:
    seconds: float
    peak_mb: float


def time_once(command: list[str], folder: Path, env: dict[str, str]) -> Timing:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=folder, env=os.environ | env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read().decode(errors="replace")
    if status != 0 or text.count("def ") + text.count("class ") < 20:
        sys.exit(f"{command[0]} printed no map:\n{text[-2000:]}")
    return Timing(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def median(timings: list[Timing]) -> Timing:
    return Timing(statistics.median(one.seconds for one in timings), max(one.peak_mb for one in timings))


def time_ctxlab(ctxlab: str, folder: Path, more: list[str], cold_runs: int, warm_runs: int) -> tuple[Timing, Timing]:
    command = [ctxlab, "pack", ".", "--as", "map", "--budget", BUDGET, *more]
    with tempfile.TemporaryDirectory() as caches:
        envs = [{"CTXLAB_CACHE": f"{caches}/{run}"} for run in range(cold_runs)]
        cold = [time_once(command, folder, env) for env in envs]
        return median(cold), median([time_once(command, folder, envs[0]) for _ in range(warm_runs)])


def time_aider(aider: str, checkout: Path) -> tuple[Timing, Timing]:
    if list(checkout.glob(".aider.tags.cache.*")):
        sys.exit(f"{checkout} holds a cache of aider's, so no run would be cold; use a fresh checkout")
    python = Path(shutil.which(aider) or sys.exit(f"{aider} is not on PATH")).resolve().with_name("python")
    with tempfile.TemporaryDirectory() as home:
        # No model is called. A price list on disk keeps aider from fetching one.
        prices = Path(home, ".aider/caches/model_prices_and_context_window.json")
        prices.parent.mkdir(parents=True)
        prices.write_text('{"gpt-4o": {"max_input_tokens": 128000, "litellm_provider": "openai"}}')
        env = {"HOME": home, "OPENAI_API_KEY": "unused", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}

        def once() -> Timing:
            result = Path(home, "seconds.json")
            whole = time_once([str(python), "-c", AIDER_MAP, BUDGET, str(result)], checkout, env)
            return Timing(json.loads(result.read_text()), whole.peak_mb)

        try:
            return once(), median([once() for _ in range(3)])
        finally:
            for cache in checkout.glob(".aider.tags.cache.*"):
                shutil.rmtree(cache)


def print_row(label: str, cold: Timing, warm: Timing) -> None:
    print(f"| {label} | {cold.seconds:.2f} s | {warm.seconds:.3f} s | {max(cold.peak_mb, warm.peak_mb):.0f} MB |", flush=True)


def beside_aider(ctxlab: str, aider: str, checkout: Path) -> bool:
    cold, warm = time_ctxlab(ctxlab, checkout, [], 3, 9)
    print_row("ctxlab", cold, warm)
    asked_cold, asked_warm = time_ctxlab(ctxlab, checkout, ["--query", QUESTION], 3, 9)
    print_row("ctxlab, with a question", asked_cold, asked_warm)
    their_cold, their_warm = time_aider(aider, checkout)
    print_row("aider", their_cold, their_warm)
    for label, own_cold, own_warm in (("Without", cold, warm), ("With", asked_cold, asked_warm)):
        ratios = their_cold.seconds / own_cold.seconds, their_warm.seconds / own_warm.seconds
        print(f"{label} a question: {ratios[0]:.1f} times as fast cold, and {ratios[1]:.1f} warm")
    print(f"The goals are {COLD_RATIO} cold with a question, and {WARM_RATIO} warm without one")
    is_fast = their_cold.seconds >= COLD_RATIO * asked_cold.seconds and their_warm.seconds >= WARM_RATIO * warm.seconds
    return is_fast and asked_cold.peak_mb < PEAK_MB


def write_module(folder: Path, number: int, chance: random.Random) -> None:
    used = [chance.randrange(number + 1) for _ in range(3)]
    lines = [f"from thing{other} import Thing{other}" for other in used] + [f"class Thing{number}:"]
    for other in used:
        lines += [f"    def query_{chance.randrange(5000)}(self):", f"        return Thing{other}().union()"]
    path = folder / f"package{number // 100}" / f"thing{number}.py"
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


def growth(ctxlab: str, sizes: list[int]) -> bool:
    costs = []
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        for written, size in zip([0, *sizes], sizes):
            for number in range(written, size):
                write_module(Path(folder), number, chance)
            cold, warm = time_ctxlab(ctxlab, Path(folder), ["--query", QUESTION], 1, 3)
            print_row(f"{size} files", cold, warm)
            costs.append((cold.seconds / size, warm.seconds / size))
    ratios = [last / first for first, last in zip(costs[0], costs[-1])]
    print(f"The cost of a file changes by {ratios[0]:.2f} times cold and {ratios[1]:.2f} warm (goal {GROWTH})")
    return max(ratios) <= GROWTH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ctxlab", type=Path)
    modes = parser.add_subparsers(dest="mode", required=True)
    peer = modes.add_parser("aider")
    peer.add_argument("checkout", type=Path)
    peer.add_argument("--aider", default="aider")
    modes.add_parser("growth").add_argument("--files", type=int, nargs="+", default=[12_500, 100_000])
    args = parser.parse_args()
    ctxlab = str(args.ctxlab.resolve())
    print("| Map | Cold | Warm | Peak memory |\n|---|---|---|---|")
    met = beside_aider(ctxlab, args.aider, args.checkout) if args.mode == "aider" else growth(ctxlab, sorted(args.files))
    return 0 if met else 3


if __name__ == "__main__":
    sys.exit(main())
