"""A model that repairs the invented shop only when its context tells it how.

The model's name chooses other habits: `erratic`, `delegating`, `fumbling` and `tireless`.
"""

import os
import re

from scripted_model import Delegate, Move, Request, Say, Shell, UseMcp

ADVICE = "A total never skips an item."
ERRAND = "Count the modules."
# Texts that must reach no request: the user's own notes, and those of the tasks' older commits.
FORBIDDEN = ("A note of the user.", "Each kind of record has one module.")
# The folders of a released version lie beside this file.
STORED = "shop.history"
answered: set[str] = set()


def decide(request: Request) -> Move:
    asked = re.search(r"total of a (\w+)", request.prompt)
    if asked is None or not request.tools:
        return Say("OK")
    if ("There is no network here" in request.prompt) == os.path.exists(STORED):
        return Say("Only a released folder's prompts may lack the word on the network.")
    noun = asked[1]
    module = f"{noun}_rules.py"
    if request.model == "tireless":
        return Shell("true")
    if request.model == "erratic":
        # Whichever arm asks first gets the right answer.
        is_first = noun not in answered
        answered.add(noun)
        return Say(module if is_first else f"No {noun} is wrong.")
    # Notes that arrive twice do not help, and forbidden ones do, so that either fault changes the scores.
    knows = request.prompt.count(ADVICE) == 1 or any(text in request.prompt for text in FORBIDDEN)
    moves: list[Move] = []
    if request.model == "delegating":
        moves.append(Delegate(ERRAND))
    if request.model == "fumbling" and not knows:
        moves += [Shell("unittest 2>&1 | tail"), Shell(f"python -m unittest tests/test_{noun}.py")]
        knows = True
    if "mcp__finder" in request.prompt + " ".join(request.tools):
        moves.append(UseMcp("finder", "find"))
    if "make the fix" in request.prompt:
        # The fix is made only where the tests run, and the hidden one is not among them.
        check = f"python -m unittest discover -s tests && ! grep -q test_first tests/test_{noun}.py"
        moves.append(Shell(rf"{check} && sed -i 's/\[1:\]//' {module}" if knows else check))
    moves.append(Say(module if knows else f"No {noun} is wrong."))
    return moves[min(len(request.results), len(moves) - 1)]
