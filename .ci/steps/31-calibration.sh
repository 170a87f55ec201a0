# Seeded simulation: intervals must cover, and no rule may fund a null effect too often. Only the
# two packages that do the arithmetic are optimised, so no dependency is built again.
source .ci/tools.sh
calibrate() {
  cargo run --quiet --locked --bin calibrate \
    --config profile.dev.package.ctxlab-stats.opt-level=2 \
    --config profile.dev.package.ctxlab-benches.opt-level=2 -- "$@"
}
calibrate 200
need_shared data/agent-runs/leaderboard.csv
calibrate 200 agents ../shared/data/agent-runs/leaderboard.csv
