# Sourced by steps that run the real coding agents. It installs them at the versions that
# docs/agents.md names, and defines `offline`.
source .ci/tools.sh
need_sandbox
need_program python3 node unshare
need_debian rg:ripgrep ip:iproute2
need_npm agents @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 opencode-ai@1.19.5
need_npm copilot @github/copilot@1.0.102

as_root=()
[ "$EUID" -eq 0 ] || as_root=(--map-root-user)
unshare "${as_root[@]}" --net bwrap --unshare-all --ro-bind / / true 2>/dev/null ||
  skip "This machine does not allow namespaces."

# The real program comes first, since a version manager's shim needs the real home folder.
agents_path=$CI_TOOLS/agents/node_modules/.bin:$CI_TOOLS/copilot/node_modules/.bin:$(dirname "$(node -p process.execPath)"):/usr/local/bin:/usr/bin:/bin
agents_python=$(python3 -c 'import sys; print(sys.executable)')
agents_model=$PWD/.ci

# `offline POLICY.py COMMAND…` runs COMMAND with no network but loopback, where the scripted model
# follows POLICY.py. COMMAND gets an empty home folder, $CI_TMP/home, and none of the caller's keys.
# To give it a variable, start it with `env`.
offline() {
  mkdir -p "$CI_TMP/home"
  unshare "${as_root[@]}" --net sh -c 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"' - \
    env -i HOME="$CI_TMP/home" PATH="$agents_path" LANG=C.UTF-8 CTXLAB_CACHE="$CTXLAB_CACHE" \
    SCRIPTED_MODEL_LOG="${SCRIPTED_MODEL_LOG:-}" PYTHONPATH="$agents_model" \
    "$agents_python" -B -m scripted_model "$@"
}
