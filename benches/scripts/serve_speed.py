#!/usr/bin/env python3
"""Time `ctxlab serve` as an agent sees it: from writing a `find_files` request to reading its reply.

    serve_speed.py CTXLAB CHECKOUT TASKS.jsonl

The tasks' questions are the queries. It adds a function to files of the checkout, one at a time, and restores each.
Exits 3 when a goal is missed.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

WARM_MS, EDITED_MS = 15, 100
EDITS = 30


class Client:
    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        assert server.stdin and server.stdout
        self.requests, self.replies = server.stdin, server.stdout
        self.count = 0

    def send(self, method: str, **fields: Any) -> None:
        self.requests.write(json.dumps({"jsonrpc": "2.0", "method": method, **fields}).encode() + b"\n")
        self.requests.flush()

    def ask(self, method: str, **params: Any) -> Any:
        self.count += 1
        self.send(method, id=self.count, params=params)
        return json.loads(self.replies.readline())["result"]

    def find(self, query: str) -> float:
        """The milliseconds that the call took."""
        start = time.perf_counter()
        result = self.ask("tools/call", name="find_files", arguments={"query": query})
        if result.get("isError"):
            sys.exit(f"find_files failed: {result}")
        return 1000 * (time.perf_counter() - start)


def time_after_edit(client: Client, path: Path, number: int, question: str) -> float:
    original, name = path.read_bytes(), f"added_by_the_benchmark_{number}"
    try:
        path.write_bytes(original + f"\ndef {name}(): ...\n".encode())
        milliseconds = client.find(question)
        if name not in str(client.ask("tools/call", name="outline", arguments={"path": str(path.resolve())})):
            sys.exit(f"the server missed the edit of {path}")
    finally:
        path.write_bytes(original)
    client.find(question)
    return milliseconds


def print_row(label: str, times: list[float]) -> float:
    middle, high = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
    print(f"| {label} | {len(times)} | {middle:.1f} ms | {high:.1f} ms |")
    return middle


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("ctxlab", "checkout", "tasks"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    questions = [json.loads(line)["question"] for line in args.tasks.read_text(encoding="utf-8").splitlines()]
    edited = random.Random(1).choices(sorted(args.checkout.rglob("*.py")), k=EDITS)
    command = [args.ctxlab.resolve(), "serve", args.checkout]
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"CTXLAB_CACHE": cache}
        with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            client = Client(server)
            about = {"name": "bench", "version": "1"}
            client.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=about)
            client.send("notifications/initialized")
            client.find(questions[0])
            warm = [client.find(question) for question in questions]
            after = [time_after_edit(client, path, n, questions[n % len(questions)]) for n, path in enumerate(edited)]
            client.requests.close()
    print("| `find_files` | Calls | Median | 95th percentile |\n|---|--:|--:|--:|")
    medians = print_row("Nothing has changed", warm), print_row("Straight after an edit", after)
    return 0 if medians[0] < WARM_MS and medians[1] < EDITED_MS else 3


if __name__ == "__main__":
    sys.exit(main())
