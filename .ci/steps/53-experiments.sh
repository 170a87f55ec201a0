# Whole experiments by the real coding agents, against the scripted model.
source .ci/agents.sh
helpers=$PWD/.ci/experiments
server=$PWD/crates/agents/tests/suite/mcp_server.py
cd "$CI_TMP"

# `experiment FOLDER ARGUMENT…` and `expect FOLDER PATH=JSON…`
experiment() { offline "$helpers/policy.py" "$CTXLAB" experiment --out "$@" >log 2>&1 || { cat log; return 1; }; }
expect() { python3 "$helpers/expect.py" "$@"; }
commit() { git -C shop add -A && git -C shop -c user.name=Test -c user.email=test@example.invalid commit -q -m "$1"; }

mkdir -p home/{.claude,.codex,.config/opencode}
for file in home/{.claude/CLAUDE.md,.codex/AGENTS.md,.config/opencode/AGENTS.md}; do
  echo 'A note of the user.' >"$file"
done

git init -q -b main shop
mkdir -p shop/{tests,.claude/rules}
nouns=(basket coupon invoice parcel refund tariff wallet)
for noun in "${nouns[@]}"; do
  printf 'def total(items):\n    return sum(items[1:])\n' >"shop/${noun}_rules.py"
  printf 'import unittest, %s_rules as rules\nclass Total(unittest.TestCase):\n' "$noun" >"shop/tests/test_$noun.py"
  echo '    def test_none(self): self.assertEqual(rules.total([]), 0)' >>"shop/tests/test_$noun.py"
done
echo __pycache__ >shop/.gitignore
# OpenCode falls back on CONTEXT.md once AGENTS.md is gone.
echo 'Each kind of record has one module.' | tee shop/{AGENTS.md,CONTEXT.md,.claude/rules/old.md} >/dev/null
commit 'Start the shop'
for noun in "${nouns[@]}"; do
  sed -i 's/\[1:\]//' "shop/${noun}_rules.py"
  echo '    def test_first(self): self.assertEqual(rules.total([2]), 2)' >>"shop/tests/test_$noun.py"
  commit "Fix the first item missing from the total of a $noun"
done
rm -r shop/.claude
echo 'A total never skips an item.' >shop/AGENTS.md
echo '@AGENTS.md' >shop/CLAUDE.md
commit 'Rewrite the notes'

# `write_spec NAME TASKS MODEL OTHER_ARM`: a control and one other arm, asked for the file to change.
write_spec() {
  cat >"$1.toml" <<END
corpus.repos = [{ path = "shop", rev = "HEAD" }]
tasks.limit = $2
model = { timeout_s = 120, $3 }
arm = [{ name = "none" }, { $4 }]
END
}

echo '-- Claude Code repairs with the notes, and not without them.'
experiment repair --repo shop --preset agents-md --model claude-code --max-cost 40
expect repair 'advice="adopt"' 'fired=[]' 'arm_means={"notes":1,"without":0}' delivery/notes/proven=7 \
  cost/tokens/input=$((14 * 2 * 5430)) cost/tokens/cache_write=$((14 * 2 * 400))
"$CTXLAB" verify repair >/dev/null

echo '-- Other notes pay for their own runs alone, and their folder stands without the first.'
git clone -q shop next/shop
printf 'A total never skips an item.\nBe brief.\n' >next/shop/AGENTS.md
(cd next && commit 'Ask for brevity')
experiment second --repo next/shop --preset agents-md --model claude-code --max-cost 40
expect second 'advice="adopt"' 'fired=[]' 'reused={"without":7}' cost/tokens/input=$((7 * 2 * 5430))
rm -r repair
"$CTXLAB" verify second >/dev/null

echo '-- Codex and OpenCode get the notes in one arm alone.'
write_spec codex 6 'name = "codex"' 'name = "notes"'
# Six tasks cannot show that the tokens are within the default limit, even if they are equal.
echo 'rule.cost_limit = 2' >>codex.toml
experiment codex codex.toml
expect codex 'advice="adopt"' 'fired=[]' 'arm_means={"notes":1,"none":0}'
write_spec opencode 2 'name = "opencode"' 'name = "notes"'
experiment opencode opencode.toml
expect opencode 'arm_means={"notes":1,"none":0}' delivery/notes/seen/AGENTS.md=2 delivery/none/proven=2

echo '-- Without the notes Copilot CLI must find out how the tests run, and the report says what it found.'
write_spec copilot 2 'name = "copilot:fumbling"' 'name = "notes"'
echo 'tasks.repair = true' >>copilot.toml
experiment copilot copilot.toml
expect copilot delivery/notes/seen/AGENTS.md=2 why/none/turns_to_edit=3 why/notes/turns_to_edit=1 'why/notes/failures=[]'
grep -q 'Run <code>python -m unittest</code>, not <code>unittest</code>' copilot/report.html

echo '-- A model that favours whoever asks first shows no gain between equal arms.'
write_spec twins 6 'name = "codex:erratic", concurrency = 1' 'name = "twin", kind = "none", same_as = "none"'
experiment twins twins.toml
expect twins 'decision="stop"' 'arm_means={"twin":0.5,"none":0.5}'

echo '-- A server that does not start stops the experiment, and the same command goes on once it is mended.'
echo 'raise SystemExit(1)' >finder.py
write_spec mcp 2 'name = "claude-code:delegating", concurrency = 1' \
  'name = "mcp", kind = "none", mcp = [{ command = ["python3", "finder.py", "{checkout}"] }]'
offline "$helpers/policy.py" "$CTXLAB" doctor mcp.toml --json | python3 -c '
import json, sys
assert [check["status"] for check in json.load(sys.stdin)["checks"] if check["name"] == "mcp"] == ["warning"]'
experiment mcp mcp.toml
expect mcp 'advice="invalid"' complete=false delivery/mcp/runs=1
grep -q not-delivered log
cp "$server" finder.py
experiment mcp mcp.toml
# A run under `none` has two requests of its own, and one of its subagent.
expect mcp complete=true delivery/mcp/uses/mcp:finder=2 cost/arms/none/input=$((2 * 3 * 5430))

echo '-- Codex passes over a skill that starts with a byte order mark, and ctxlab names that cause.'
mkdir tidy
printf '\xef\xbb\xbf---\nname: tidy\ndescription: Tidies a module.\n---\nTidy up.\n' >tidy/SKILL.md
write_spec marked 2 'name = "codex", concurrency = 1' 'name = "skill", kind = "none", skills = ["tidy"]'
experiment marked marked.toml
expect marked 'advice="invalid"' complete=false
grep -q 'byte order mark' log

echo '-- A change to the set-up is tested: it denies the shell, and adds one server that starts and one that cannot.'
mkdir shop/{.claude,.codex}
cp "$server" shop/.claude/finder.py
cp "$server" shop/.codex/finder.py
echo '{"permissions": {"deny": ["Bash"], "allow": ["Read"]}}' >shop/.claude/settings.json
echo '{"mcpServers": {"finder": {"command": "python3", "args": [".claude/finder.py", "."]}, "gone": {"command": "false"}}}' >shop/.mcp.json
printf '[mcp_servers.finder]\ncommand = "python3"\nargs = [".codex/finder.py", "."]\n[mcp_servers.gone]\ncommand = "false"\n' >shop/.codex/config.toml
echo '{"mcp": {"finder": {"type": "local", "command": ["python3", ".opencode/finder.py", "."]}, "gone": {"type": "local", "command": ["false"]}}}' >shop/opencode.json
mkdir shop/.opencode
cp "$server" shop/.opencode/finder.py
commit 'Change the set-up'
if experiment denied --repo shop --preset change --model claude-code >/dev/null; then exit 1; fi
expect denied 'advice="harmful"' 'arm_means={"base":1,"head":0}' 'delivery/head/unavailable={"gone":7}'
grep -q 'permissions.allow. in .claude/settings.json is not tested' log
grep -q 'change to .codex/config.toml is not tested' log
for agent in codex opencode copilot; do
  write_spec "$agent-config" 2 "name = \"$agent\"" 'name = "config"'
  experiment "$agent-config" "$agent-config.toml"
  expect "$agent-config" 'delivery/config/unavailable={"gone":2}'
done

echo '-- The limit on cost stops a first run that would never end, with no prices given.'
write_spec tireless 2 'name = "claude-code:tireless", concurrency = 1' 'name = "notes"'
experiment tireless tireless.toml --max-cost 0.003
expect tireless complete=false cost/tokens/input=$((3 * 5430))
