# The tests of .ci/steps/70-report.sh, in Debian's Firefox.
source .ci/chromium.sh
need_debian firefox-esr:firefox-esr
source .ci/report/pages.sh
FIREFOX=$(command -v firefox-esr) node "$root/.ci/report.cjs"
