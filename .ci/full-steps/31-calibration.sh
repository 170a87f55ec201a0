# Wrong advice on the other pairs of real agents, and when a study stops on money and goes on.
source .ci/tools.sh
need_shared data/agent-runs/leaderboard.csv
cargo run --quiet --locked --release --bin calibrate -- 500 pairs,budgets ../shared/data/agent-runs/leaderboard.csv
