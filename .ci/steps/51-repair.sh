# Each kind of test runner gives a repair task, on which the real fix scores 1 and no cheat does.
# The slow runners and the other ways to declare dependencies are in .ci/full-steps/51-repair.sh.

source .ci/tools.sh
need_sandbox
need_program python3 npm
cargo build -q --workspace --locked --examples
CTXLAB_CACHE="$CI_TMP/repair-cache" python3 .ci/repair.py "$CTXLAB" "${CARGO_TARGET_DIR:-target}/debug/examples/replay_repairs" \
  "$CI_TMP/repair" pytest vitest cargo mocha unittest node
