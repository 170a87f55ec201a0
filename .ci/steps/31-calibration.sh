# Seeded simulation: intervals must cover, and no kind of wrong advice may be too frequent. Only the
# packages that do the arithmetic are optimised.
source .ci/tools.sh
calibrate() {
  cargo run --quiet --locked --bin calibrate \
    --config profile.dev.package.statrs.opt-level=2 \
    --config profile.dev.package.ctxlab-stats.opt-level=2 \
    --config profile.dev.package.ctxlab-benches.opt-level=2 -- "$@"
}
calibrate 200
need_shared data/agent-runs/leaderboard.csv
calibrate 200 agents ../shared/data/agent-runs/leaderboard.csv
