# Sourced by .ci/run and .ci/full. It runs their stages, and counts what passed, failed or was skipped.
#
# A step is a script that runs under `bash -euo pipefail` from the root of the checkout, with:
#   CTXLAB    the binary: a debug build in .ci/steps/, and a release build in .ci/full-steps/
#   CI_TOOLS  a folder for what it installs, kept between runs
#   CI_TMP    an empty folder of its own
# .ci/tools.sh has the functions with which a step installs a tool, or says that it cannot run.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CI_TOOLS=${CI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ctxlab-ci}
export CI_SKIPPED=$scratch/skipped
mkdir -p "$CI_TOOLS"
passed=0 failed=0 skipped=0 summary=()

# `record NAME COMMAND…` runs the command, and adds its result to the summary.
record() {
  local name=$1 started=$SECONDS result note=''
  shift
  printf '\n== %s\n' "$name"
  rm -f "$CI_SKIPPED"
  if ! "$@"; then
    result=FAILED failed=$((failed + 1))
  elif [ -e "$CI_SKIPPED" ]; then
    result=SKIPPED skipped=$((skipped + 1)) note=": $(paste -sd ' ' "$CI_SKIPPED")"
  else
    result=ok passed=$((passed + 1))
  fi
  summary+=("$(printf '%-7s %4d s  %s%s' "$result" $((SECONDS - started)) "$name" "$note")")
  printf '== %s\n' "${summary[-1]}"
}

stage() { record "$*" "$@"; }

# A stage without which the later ones would only repeat its errors.
required_stage() {
  local before=$failed
  stage "$@"
  [ "$failed" -eq "$before" ] || summarise
}

# These run in the caller's environment, as they do for someone who follows the README.
check_workspace() {
  stage cargo fmt --check
  required_stage cargo check --workspace --locked
  stage cargo clippy --workspace --all-targets --locked -- -D warnings
  stage cargo test --workspace --locked
}

# `run_steps FOLDER debug|release [NAME…]`. A CTXLAB that the caller has set is used as it is.
run_steps() {
  local folder=$1 profile=$2 binary=${CTXLAB:-} name step steps=()
  shift 2
  for name in "${@:-}"; do
    for step in "$folder"/*"$name"*.sh; do
      [ -e "$step" ] || { echo "no step in $folder has '$name' in its name" >&2; exit 2; }
      steps+=("$step")
    done
  done
  if [ -z "$binary" ]; then
    binary=$(realpath -m "${CARGO_TARGET_DIR:-target}/$profile/ctxlab")
    # After `cargo test`, the debug build has nothing left to compile.
    required_stage cargo build --workspace --bin ctxlab --locked --profile "${profile/debug/dev}"
  fi
  for step in "${steps[@]}"; do
    # The steps share a cache, and must not reuse each other's runs.
    rm -rf "$scratch/cache-$profile/folders"
    record "$step" env CTXLAB="$binary" CTXLAB_CACHE="$scratch/cache-$profile" \
      CI_TMP="$(mktemp -d -p "$scratch")" bash -euo pipefail "$step"
  done
}

summarise() {
  printf '\n== Summary, after %d s\n' "$SECONDS"
  printf '%s\n' "${summary[@]}"
  echo "stages: $passed passed, $failed failed, $skipped skipped"
  exit $((failed > 0))
}
