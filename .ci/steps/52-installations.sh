# The real agents as people install and configure them: from a release folder, through mise, and
# with exported or managed settings.
source .ci/agents.sh
source .ci/projects.sh
need_conda mise mise
policy=$PWD/crates/agents/tests/suite/policy.py
cd "$CI_TMP"
make_shop repo 2

# `doctor MODEL VARIABLE…` prints the status and the detail of the checks of the model.
doctor() {
  offline "$policy" env "${@:2}" "$CTXLAB" doctor --repo repo --model "$1" --json >doctor.json || true
  python3 -c 'import json
for check in json.load(open("doctor.json"))["checks"]:
    if check["name"] in ("model", "request", "settings"): print(check["name"], check["status"], check["detail"])'
}

echo '-- Codex in the folders of its own installer, and without the rest of its release.'
release=$(echo "$CI_TOOLS"/agents/node_modules/@openai/codex-linux-*/vendor/*)
standalone=$CI_TMP/home/.codex/packages/standalone
mkdir -p "$standalone/releases" home/.local/bin alone
cp -al "$release" "$standalone/releases/1" 2>/dev/null || cp -a "$release" "$standalone/releases/1"
ln -s releases/1 "$standalone/current"
ln -s "$standalone/current/bin/codex" home/.local/bin/codex
doctor codex PATH="$CI_TMP/home/.local/bin:/usr/bin:/bin" | grep 'request ok'
ln "$standalone/releases/1/bin/codex" alone/
doctor codex PATH="$CI_TMP/alone:/usr/bin:/bin" | grep 'request failed.*is unavailable'

echo '-- Claude Code behind a shim of mise, which only the settings in the home folder resolve.'
mise=$CI_TMP/home/.local/share/mise
mkdir -p "$mise/installs/node/99.0.0/bin" "$mise/shims" home/.config/mise
ln -s "$(readlink -f "$CI_TOOLS/agents/node_modules/.bin/claude")" "$mise/installs/node/99.0.0/bin/claude"
ln -s "$CI_TOOLS/mise/bin/mise" "$mise/shims/claude"
printf '[tools]\nnode = "99.0.0"\n' >home/.config/mise/config.toml
doctor claude-code PATH="$mise/shims:$CI_TOOLS/mise/bin:/usr/bin:/bin" | grep 'request ok'

echo '-- The exported model is asked, with the exported headers, which here hold the only key.'
SCRIPTED_MODEL_LOG=$CI_TMP/asked.jsonl doctor claude-code -u ANTHROPIC_API_KEY ANTHROPIC_MODEL=claude-exported \
  'ANTHROPIC_CUSTOM_HEADERS=x-api-key: key-of-the-scripted-model' | grep 'request ok'
grep -q '"model": "claude-exported"' asked.jsonl

echo '-- Managed settings are named. They are laid over /etc in a mount namespace of this check alone.'
mkdir -p etc/claude-code
echo '{"permissions": {"deny": ["Bash"]}}' >etc/claude-code/managed-settings.json
doctor claude-code unshare --mount sh -c 'mount -t overlay overlay -o lowerdir=etc:/etc /etc && exec "$@"' - >managed
grep 'settings warning.*/etc/claude-code' managed
grep 'request failed.*could not run a shell command' managed
