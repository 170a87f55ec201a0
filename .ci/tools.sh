# Sourced by steps that need something from outside the checkout. Each `need_` function installs
# only what is missing. Where the installer itself is missing, the step is skipped; an install that
# goes wrong fails the step.

# `skip_part SENTENCE` lets the step go on. Unless it fails, the summary counts it as skipped.
skip_part() {
  if [ -n "${CI:-}" ] && [ -n "${is_essential:-}" ]; then
    echo "CI is set, so this step may not be skipped: $*" >&2
    exit 1
  fi
  echo "skipped: $*" >&2
  echo "$*" >>"${CI_SKIPPED:-/dev/null}"
}

# `skip SENTENCE` ends the step, which the summary counts as skipped.
skip() {
  skip_part "$@"
  exit 0
}

# `need_program PROGRAM…` is for what CI does not install.
need_program() {
  local program
  for program in "$@"; do
    command -v "$program" >/dev/null || skip "$program is not installed."
  done
}

# `need_shared PATH` is for reference data, which lives in ../shared and not in the repository.
need_shared() {
  [ -e "../shared/$1" ] || skip "../shared/$1 is missing."
}

# `need_debian PROGRAM:PACKAGE…`
need_debian() {
  local pair packages=()
  for pair in "$@"; do
    command -v "${pair%%:*}" >/dev/null || packages+=("${pair#*:}")
  done
  [ ${#packages[@]} -gt 0 ] || return 0
  need_program apt-get
  [ "$EUID" -eq 0 ] || skip "Only root can install ${packages[*]}."
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install -y "${packages[@]}" >/dev/null
}

# `need_sandbox` comes first in a step that tests the sandbox or an agent. Only those steps show that
# runs are isolated, so where CI is set, any later reason to skip one fails it.
need_sandbox() {
  is_essential=1
  [ "$(uname)" = Linux ] || skip "Bubblewrap needs Linux."
  need_debian bwrap:bubblewrap
  bwrap --unshare-all --ro-bind / / --proc /proc true || skip "This machine does not allow user namespaces."
}

# `is_installed NAME PACKAGE…` says whether $CI_TOOLS/NAME holds exactly these packages.
is_installed() {
  [ "$(cat "$CI_TOOLS/$1/installed" 2>/dev/null)" = "${*:2}" ]
}

# `need_npm NAME PACKAGE…` installs into $CI_TOOLS/NAME, and puts the programs on the PATH.
need_npm() {
  local prefix=$CI_TOOLS/$1
  if ! is_installed "$@"; then
    need_program npm
    npm install --silent --prefix "$prefix" "${@:2}"
    echo "${*:2}" >"$prefix/installed"
  fi
  export PATH=$prefix/node_modules/.bin:$PATH
}

# `need_python NAME REQUIREMENT…` makes the virtual environment $CI_TOOLS/NAME.
need_python() {
  local prefix=$CI_TOOLS/$1
  if ! is_installed "$@"; then
    need_program python3
    python3 -m venv --clear "$prefix"
    "$prefix/bin/pip" install -q --disable-pip-version-check --no-compile "${@:2}"
    echo "${*:2}" >"$prefix/installed"
  fi
}

# `need_conda NAME PACKAGE…` makes the conda-forge environment $CI_TOOLS/NAME.
need_conda() {
  local prefix=$CI_TOOLS/$1
  if ! is_installed "$@"; then
    need_program micromamba
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" -c conda-forge "${@:2}"
    echo "${*:2}" >"$prefix/installed"
  fi
}

# `ignored_tests FILTER…` runs the `#[ignore]`d tests that have a FILTER in their names, and fails if
# there is none. It selects the whole workspace, because `-p` would rebuild dependencies with other
# features.
ignored_tests() {
  cargo test -q --workspace --locked --tests -- --ignored "$@" >"$CI_TMP/ignored.log" ||
    { cat "$CI_TMP/ignored.log"; return 1; }
  grep '^test result: ok. [1-9]' "$CI_TMP/ignored.log" ||
    { echo "no ignored test matches: $*" >&2; return 1; }
}
