# The report in real Chromium: .ci/report.cjs drives the pages that .ci/report/pages.sh writes.
source .ci/chromium.sh
need_program python3
root=$PWD
markup='</script><img src=leak.png onerror=window.ran=1><script>window.ran=1</script> {{ 7*7 }}'
cd "$CI_TMP"
source "$root/.ci/report/pages.sh"
MARKUP=$markup node "$root/.ci/report.cjs"
