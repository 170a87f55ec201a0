# Repair tasks for the runners and package managers that the quick step leaves out. Each folder in
# $REPAIR_REPOS, a list of clones separated by spaces, is also mined in full and replayed.

source .ci/tools.sh
need_sandbox
need_program python3 npm
if ! command -v go >/dev/null; then
  need_conda go go-nocgo
  export PATH=$CI_TOOLS/go/bin:$PATH
fi
cargo build -q --workspace --locked --examples
replay="${CARGO_TARGET_DIR:-target}/debug/examples/replay_repairs"
export CTXLAB_CACHE="$CI_TMP/repair-full-cache"
python3 .ci/repair.py "$CTXLAB" "$replay" "$CI_TMP/repair-full" go jest uv poetry tox subfolder pnpm yarn

[ -n "${REPAIR_REPOS:-}" ] || skip_part "REPAIR_REPOS names no real repository."
for repo in ${REPAIR_REPOS:-}; do
  time "$CTXLAB" tasks mine "$repo" --repair --out "$CI_TMP/repairs.jsonl"
  "$replay" "$repo" "$CI_TMP/repairs.jsonl"
done
