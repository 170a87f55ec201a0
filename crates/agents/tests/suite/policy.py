"""The policy of the tests with real agents: each question carries the moves that it gets.

A question is `PLAY` and then a list of moves in Python. The text `{prompt}` or `{results}` in an answer
stands for what the model was shown, so that a test can look at it. A subagent runs one command if its
task is `RUN command AND STOP`.
"""

import json
import re

import scripted_model
from scripted_model import Call, Delegate, Move, Refuse, Request, Say, Shell

REFUSED: set[str] = set()


def decide(request: Request) -> Move:
    script = re.search(r"PLAY (\[.*\]) END", request.prompt)
    # Codex hands a subagent its task in a field that a policy's `prompt` lacks.
    errand = re.search(r"RUN (.*?) AND STOP", json.dumps(request.body))
    if script is None and errand and request.tools and not request.results:
        return Shell(errand[1])
    if script is None or not request.tools:
        return Say("OK")
    moves = eval(script[1], vars(scripted_model).copy())
    if isinstance(moves[0], Delegate) and "exec" in request.tools:
        moves.insert(1, Call("wait_agent", {}, "collaboration"))
    # A refusal that says "Once." is followed by the other moves.
    if moves[0] == Refuse(429, "Once."):
        if script[1] not in REFUSED:
            REFUSED.add(script[1])
            return moves[0]
        del moves[0]
    move = moves[min(len(request.results), len(moves) - 1)]
    if isinstance(move, Say):
        shown = {"prompt": request.prompt, "results": "\n".join(request.results), "tools": sorted(request.tools)}
        return Say(move.text.format(**shown))
    return move
