#!/usr/bin/env python3
"""Rank SWE-bench Lite's test split and print nothing but the totals, so that its cases stay unseen.

    lite_totals.py CTXLAB RECORDS.json REPOS

RECORDS.json is the split as a JSON list, and REPOS holds each repository as owner/name. A case's gold
file is the one that its patch changes. Never tune on this split.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def as_task(record: dict[str, str]) -> str:
    gold = re.findall(r"^--- a/(\S+)", record["patch"], re.MULTILINE)
    place = {"id": record["instance_id"], "repo": record["repo"], "rev": record["base_commit"]}
    return json.dumps({**place, "question": record["problem_statement"], "gold_files": gold})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("ctxlab", "records", "repos"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tasks = Path(folder, "tasks.jsonl")
        tasks.write_text("\n".join(map(as_task, json.loads(args.records.read_bytes()))), encoding="utf-8")
        command = [args.ctxlab, "rank-eval", tasks, "--repos", args.repos, "--no-ablation", "--json"]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        sys.exit(ran.stderr)
    totals = json.loads(ran.stdout)
    print(f"{totals['cases']} cases")
    for cutoff, share in totals["acc"].items():
        interval = totals["acc_interval"][cutoff]
        print(f"Acc@{cutoff}: {100 * share:.1f} ({100 * interval['low']:.1f} to {100 * interval['high']:.1f})")


if __name__ == "__main__":
    main()
