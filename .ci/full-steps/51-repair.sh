# Repair tasks for the runners and package managers that the quick step leaves out. Each folder in
# $REPAIR_REPOS, a list of clones separated by spaces, is also mined in full and replayed.

source .ci/tools.sh
need_sandbox
need_program python3 npm
if ! command -v go >/dev/null; then
  need_conda go go-nocgo
  export PATH=$CI_TOOLS/go/bin:$PATH
fi
need_python uv uv==0.14.0
export UV=$CI_TOOLS/uv/bin/uv
cargo build -q --workspace --locked --examples
replay="${CARGO_TARGET_DIR:-target}/debug/examples/replay_repairs"
export CTXLAB_CACHE="$CI_TMP/repair-full-cache"
python3 .ci/repair.py "$CTXLAB" "$replay" "$CI_TMP/repair-full" \
  go jest uv poetry tox subfolder hashes built uv-lock poetry-lock pdm-lock npm pnpm yarn berry bun

[ -n "${REPAIR_REPOS:-}" ] || skip_part "REPAIR_REPOS names no real repository."
for repo in ${REPAIR_REPOS:-}; do
  time "$CTXLAB" tasks mine "$repo" --repair --out "$CI_TMP/repairs.jsonl"
  "$replay" "$repo" "$CI_TMP/repairs.jsonl"
done
