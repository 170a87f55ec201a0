# Under real bubblewrap a program sees its checkout and the toolchains, nothing else, and dies with its caller.
source .ci/tools.sh
need_sandbox
need_debian setsid:util-linux python3:python3
ignored_tests isolated::

# `remedy SET-UP WORDS` breaks bubblewrap in namespaces of its own, and expects WORDS in the hint.
remedy() {
  unshare --map-root-user --mount sh -c "$1"' && exec "$0" doctor --model command:true "$1"' \
    "$CTXLAB" "$CI_TMP/ctxlab.toml" >"$CI_TMP/said" 2>&1 || true
  grep -qF -- "$2" "$CI_TMP/said" || { cat "$CI_TMP/said"; return 1; }
}
printf 'model.sandbox = "auto"\narm = [{ name = "none" }, { name = "listing" }]\n' >"$CI_TMP/ctxlab.toml"
remedy 'mount --bind /dev/null /proc/uptime' systempaths=unconfined
remedy 'echo 0 >/proc/sys/user/max_user_namespaces' user.max_user_namespaces
