# The real Claude Code and Codex on toolz, whose notes have a needed, an idle and an ignored rule.
source .ci/agents.sh
helpers=$PWD/.ci/experiments
agents_model+=:$helpers
cd "$CI_TMP"

run() { offline "$helpers/toolz_rules.py" "$CTXLAB" "$@"; }
expect() { python3 "$helpers/expect.py" "$@"; }

python3 -m pip download -q --disable-pip-version-check --no-deps --no-binary toolz toolz==1.0.0
tar -xzf toolz-1.0.0.tar.gz --no-same-owner
git init -q -b main toolz-1.0.0
(cd toolz-1.0.0 && PYTHONPATH=$agents_model python3 -B "$helpers/toolz_rules.py")

echo '-- Claude Code drafts the check on the changelog, and the preset adds one for each command.'
run init agents-md --repo toolz-1.0.0 --model claude-code --draft-checks
# The dry run has a network, with which it prepares the environment that the tests need.
PATH=$agents_path "$CTXLAB" experiment --dry-run
run experiment --out claude
expect claude tasks=16 'findings=["needed","followed-anyway","ignored"]' 'coverage={"lines":4,"unchecked":1}'
grep -q AGENTS.md:5 claude/report.html
"$CTXLAB" verify claude >/dev/null

echo '-- Codex runs the preset as it is, and the check on the changelog is added afterwards.'
run experiment --preset agents-md --repo toolz-1.0.0 --model codex --out codex
expect codex tasks=16 'findings=["followed-anyway","ignored"]'
run grade codex --checks ctxlab.toml
expect codex 'findings=["followed-anyway","ignored","needed"]'
"$CTXLAB" verify codex >/dev/null

echo '-- Between two arms with the same notes, a model that keeps a rule now and then needs none.'
sed -e 's/^kind = "none"/kind = "notes"/' -e 's/^budget = .*/same_as = "without"/' ctxlab.toml >twins.toml
run experiment twins.toml --model codex:erratic --out twins
expect twins 'findings=["unclear","followed-anyway","ignored"]'
