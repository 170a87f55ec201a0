# The real Claude Code, Codex, OpenCode and Copilot CLI in the real sandbox, against the scripted model.
source .ci/agents.sh
need_debian curl:curl

# Notes that must reach no run: the user's own, and those in a folder above the checkouts.
mkdir -p "$CI_TMP"/home/{.claude,.codex,.config/opencode,.copilot} "$CI_TMP"/tmp/.claude/rules
for file in home/{.claude/CLAUDE.md,.codex/AGENTS.md,.config/opencode/AGENTS.md,.copilot/copilot-instructions.md} \
  tmp/{AGENTS.md,CLAUDE.md,.claude/rules/mine.md}; do
  echo 'A note of the user.' >"$CI_TMP/$file"
done

# The tests are built first, because cargo may need the network.
suite=$(cargo test --workspace --locked --tests --no-run --message-format=json | python3 -c '
import json, sys
for built in map(json.loads, sys.stdin):
    if built.get("executable") and built["target"]["src_path"].endswith("agents/tests/suite/main.rs"):
        print(built["executable"])')

# `run_tests ENV_ARGUMENT… SUITE FILTER…` fails if it ran no test.
run_tests() {
  offline crates/agents/tests/suite/policy.py env "$@" --ignored --test-threads=3 | tee "$CI_TMP/log"
  grep -q '^test result: ok. [1-9]' "$CI_TMP/log"
}
run_tests TMPDIR="$CI_TMP/tmp" REJECTED_KEY=a-key-that-is-rejected "$suite" --skip subscription
run_tests -u ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN=key-of-the-scripted-model "$suite" subscription
