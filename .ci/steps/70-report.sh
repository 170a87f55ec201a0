# The report in real Chromium: .ci/report.cjs drives the pages that .ci/report/pages.sh writes.
source .ci/chromium.sh
source .ci/report/pages.sh
node "$root/.ci/report.cjs"
