# The report of each real test runner is read right, whatever its tests print.

source .ci/tools.sh
need_npm runners bun@1.5.0 jest@30 vitest@3 mocha@12
need_python runners-python pytest
PATH=$CI_TOOLS/runners-python/bin:$PATH
if ! command -v go >/dev/null; then
  need_conda go go-nocgo
  PATH=$CI_TOOLS/go/bin:$PATH
fi
ignored_tests real_runner_
