"""Does what `python -m unittest` does, and records each result beside this file.

It runs on the project's own Python, so it uses nothing that is newer than 3.7.
"""

from __future__ import annotations

import json
import os
import sys
import unittest
from typing import Any

PATH = os.path.splitext(os.path.abspath(__file__))[0] + ".json"


class Recorder(unittest.TextTestResult):
    started: list[unittest.TestCase] = []

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.started.append(test)

    def stopTestRun(self) -> None:
        super().stopTestRun()
        results = [
            *[(test, "passed", "") for test in self.started],
            *[(test, "skipped", "") for test, _ in self.skipped + self.expectedFailures],
            *[(test, "skipped", "") for test in self.unexpectedSuccesses],
            *[(test, "failed", message) for test, message in self.failures + self.errors],
        ]
        # A subtest's result is its parent's.
        cases = [(getattr(test, "test_case", test), status, text) for test, status, text in results]
        rows = [(case.id(), case.shortDescription(), status, text) for case, status, text in cases]
        with open(PATH, "w") as file:
            json.dump(rows, file)


class Runner(unittest.TextTestRunner):
    resultclass: Any = Recorder


if __name__ == "__main__":
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        sys.path[0] = os.getcwd()
    unittest.main(module=None, testRunner=Runner)
