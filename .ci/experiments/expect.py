"""Usage: expect.py FOLDER PATH=JSON...

Compares parts of a folder's verdict, such as `arm_means/notes=1`. The path `fired` lists the guards that fired,
and `findings` the findings of the checks.
"""

import json
import sys
from pathlib import Path

verdict = json.loads(Path(sys.argv[1], "verdict.json").read_text(encoding="utf-8"))
verdict["fired"] = [guard["name"] for guard in verdict["guards"] if guard["status"] == "fired"]
verdict["findings"] = [check["finding"] for check in verdict.get("checks", [])]
print(verdict["sentence"])
for expectation in sys.argv[2:]:
    path, expected = expectation.split("=", 1)
    found = verdict
    for key in path.split("/"):
        found = found[key]
    if found != json.loads(expected):
        sys.exit(f"{sys.argv[1]}: {path} is {json.dumps(found)}, and not {expected}")
