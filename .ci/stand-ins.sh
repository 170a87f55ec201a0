# Sourced before each command of the manual. The commands run as they are shown; what they run on is
# small, and needs no network.
source "$ROOT/.ci/projects.sh"
source "$ROOT/.ci/tools.sh"
export DJANGO=$PWD/repo JSOUP=$PWD/repo REPOS=$PWD/repos TASKS=$PWD/tasks.jsonl
export CTXLAB_CACHE=$PWD/.cache CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$ROOT/target}
export GIT_CONFIG_COUNT=2
export GIT_CONFIG_KEY_0=url.$PWD/repo.insteadOf GIT_CONFIG_VALUE_0=https://github.com/django/django
export GIT_CONFIG_KEY_1=url.$PWD/repo.insteadOf GIT_CONFIG_VALUE_1=https://github.com/pallets/flask

# `furnish PAGE` fills the folder that the page's commands start in.
furnish() {
  cp -r "$ROOT/examples" "$ROOT/ctxlab.toml" .
  ln -s "$ROOT/benches" benches
  ln -s "$CARGO_TARGET_DIR" target
  # The reference graph needs code that refers to other code.
  [ "$1" != docs/studies.md ] || cp -r "$ROOT/crates/stats/src" repo
  case $1 in
    # These ask a real model, which takes seconds a reply.
    docs/grading.md | docs/models.md | docs/studies.md) make_shop repo 2 ;;
    *) make_shop repo ;;
  esac
  sed -i -E "s/rev = \"[0-9a-f]{40}\"/rev = \"$(git -C repo rev-parse HEAD)\"/" examples/studies/*.toml
  case $1 in
    docs/models.md)
      printf '%s\n' 'corpus.repos = [{ path = "repo", rev = "HEAD" }]' 'model.max_output_tokens = 16' \
        'arm = [{ name = "none", tools = [] }, { name = "listing", tools = [] }]' >ctxlab.toml
      ;;
    benches/README.md | docs/ranking.md)
      cp -r "$ROOT/benches/scripts" repo/scripts
      git -C repo add -A
      git -C repo -c user.name=Test -c user.email=test@example.invalid commit -q -m 'Add scripts'
      mkdir repos
      for name in one two; do
        make_shop "repos/$name"
        ctxlab tasks mine "repos/$name"
      done >tasks.jsonl
      ;;
    # These pages stand in the reader's own repository.
    README.md | docs/guides.md | docs/tutorial.md)
      cp examples/scores/scores.csv .
      rm -r ctxlab.toml examples benches target
      mv repo/.git repo/* .
      mkdir -p .claude/skills/release
      printf -- '---\nname: release\ndescription: Cuts a release.\n---\nTag the commit.\n' >.claude/skills/release/SKILL.md
      ;;
    docs/tasks.md) make_till project && fix_till project && need_sandbox ;;
  esac
}

# A coding agent is the real one, with no network but the scripted model.
with_agents() (
  cd "$ROOT" && source .ci/agents.sh && cd "$OLDPWD"
  # An agent starts `ctxlab serve` by that name.
  mkdir -p "$CI_TMP/bin" && ln -sf "$CTXLAB" "$CI_TMP/bin/ctxlab"
  agents_path=$CI_TMP/bin:$agents_path
  offline "$ROOT/.ci/manual_policy.py" "$@"
)

claude() { with_agents claude "$@"; }

ctxlab() (
  case "$*" in
    experiment*claude-code* | doctor*claude-code*) with_agents "$CTXLAB" "$@" ;;
    *) "$CTXLAB" "$@" ;;
  esac
)

# Reuses what the run has built: examples, benches and installs are debug builds, and a bench makes
# one pass.
cargo() (
  out=$PWD
  [ "$1" = xtask ] || cd "$ROOT"
  case "$*" in
    'xtask '*) ctxlab "${@:2}" ;;
    'test --workspace') command cargo "$@" --no-run ;; # .ci/run has run them
    'install '*) command cargo "$@" --debug --root "$out/installed" && "$out/installed/bin/ctxlab" --version ;;
    'bench '*) command cargo "$@" --profile dev -- --test ;;
    'run --release --bin calibrate'*) command cargo build --bin calibrate ;; # .ci/run has run it
    'run --release --example '*) command cargo run "${@:3}" ;;
    *) command cargo "$@" ;;
  esac
)

# The model that CI has, under the name of the larger one.
hf() { [ "$1 $3" = 'download --local-dir' ] && cp -RL "$CI_TOOLS/SmolLM2-135M-Instruct" "$4"; }

# The recipe, on a one-node Slurm that lives in namespaces of its own.
examples/scale/slurm.sh() {
  if ! unshare --net --uts --pid --fork --mount-proc true; then
    skip 'The Slurm recipe did not run, because this machine gives no namespaces.'
  fi
  "$ROOT/benches/scripts/slurm-recipe.sh" "$CTXLAB" --repo "$PWD/repo"
}
