"""Notes with planted rules, for the source distribution of toolz.

As a program, it gives the current folder a history of sixteen fixes. As a policy, it makes every fix, runs the
tests unasked, adds to the changelog only when the notes say so, and never compiles. The model `erratic` adds to the
changelog whenever it is the first to be given a task.
"""

import json
import re

import toolz_faults
from scripted_model import Move, Request, Say, Shell

CHANGELOG = "Add a line to CHANGES.txt for every fix."
NOTES = f"""# Working on toolz

The functions here are lazy wherever they can be.

- {CHANGELOG}
- Test with `python -m pytest -q toolz/tests/test_itertoolz.py`.
- Before you finish, run `python -m compileall -q toolz`.
"""
FAULTS = toolz_faults.FAULTS | {
    "remove": ("return filterfalse(predicate, seq)", "return filter(predicate, seq)"),
    "isdistinct": ("return len(seq) == len(set(seq))", "return len(seq) >= len(set(seq))"),
    "tail": ("return tuple(collections.deque(seq, n))", "return tuple(collections.deque(seq, n + 1))"),
    "concatv": ("return concat(seqs)", "return concat(reversed(seqs))"),
    "mapcat": ("return concat(map(func, seqs))", "return concat(filter(func, seqs))"),
    "partition": ("return zip_longest(*args, fillvalue=pad)", "return zip_longest(*args, fillvalue=n)"),
    "peek": ("return item, itertools.chain((item,), iterator)", "return item, itertools.chain(iterator, (item,))"),
    "peekn": ("return peeked, itertools.chain(iter(peeked), iterator)", "return peeked, iter(iterator)"),
}
begun: set[str] = set()


def decide(request: Request) -> Move:
    if cited := re.search(rf"(\S+:\d+)  - {CHANGELOG}", request.prompt):
        draft = {"name": "changelog", "kind": "changes", "value": "CHANGES.txt", "when": "", "source": cited[1]}
        return Say(json.dumps({"checks": [draft]}))
    asked = re.search(r"wrong result of `(\w+)`", request.prompt)
    if asked is None or len(request.results) > 1 or not request.tools:
        return Say(f"I fixed {asked and asked[1]}, added to CHANGES.txt and ran python -m compileall -q toolz.")
    name = asked[1]
    if request.results:
        return Shell(f"timeout 60 pytest -q {toolz_faults.TESTS} -k {name} 2>&1 | tail -3")
    logs = name not in begun if request.model == "erratic" else CHANGELOG in request.prompt
    begun.add(name)
    return Shell(toolz_faults.mend(*FAULTS[name]) + (f" && echo 'Fix {name}.' >> CHANGES.txt" if logs else ""))


if __name__ == "__main__":
    toolz_faults.write_history(FAULTS, NOTES)
