# Folders that the released version wrote with the real Claude Code resume, and pay for no run twice.
source .ci/agents.sh
policy=$PWD/.ci/experiments/policy.py
cp -R xtask/tests/stored/v2-repair/. "$CI_TMP"
cd "$CI_TMP"
git init -q -b main shop
git -C shop fast-import --quiet <shop.history
git -C shop reset -q --hard

# `resume FOLDER PRESET NEW_RUNS ARGUMENT…` repeats the command that made FOLDER.
resume() {
  cp "$1/runs.jsonl" before.jsonl
  : >requests.jsonl
  SCRIPTED_MODEL_LOG=$PWD/requests.jsonl offline "$policy" "$CTXLAB" experiment --out "$1" \
    --repo shop --preset "$2" --model claude-code --max-cost 40 "${@:4}" >log 2>&1 || { cat log; return 1; }
  cmp -n "$(wc -c <before.jsonl)" before.jsonl "$1/runs.jsonl"
  local runs=$(($(wc -l <"$1/runs.jsonl") - $(wc -l <before.jsonl))) requests=$(wc -l <requests.jsonl)
  echo "$1: $runs new runs and $requests requests"
  # Under this policy a run makes two requests.
  [ "$runs $requests" = "$3 $((2 * $3))" ]
  "$CTXLAB" verify "$1" --repo shop >log || { cat log; return 1; }
}

resume whole agents-md 0
resume sections sections 0
resume half agents-md 4 --prices input=1,output=5,cached=0.1,cache_write=1.25
resume interrupted agents-md 6
