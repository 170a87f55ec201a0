# Checks a pull request that changes the notes or the set-up of a coding agent. Copy it to .github/workflows/,
# and set the secret ANTHROPIC_API_KEY and the variable CTXLAB_GIT (the URL that you install ctxlab from).
name: Notes for agents

on:
  pull_request:
    paths: ["**/AGENTS.md", "**/AGENTS.override.md", "**/CLAUDE.md", "**/.claude/**", ".mcp.json"]

permissions:
  contents: read

concurrency:
  group: ctxlab-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    # A pull request from a fork gets no secrets, and so no model.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # Tasks come from the history.
          persist-credentials: false

      # Validated tasks, their environments and ctxlab itself are kept from one run to the next.
      - uses: actions/cache/restore@v4
        id: cache
        with:
          path: |
            ~/.cache/ctxlab
            ~/.local/ctxlab
          key: ctxlab-${{ runner.os }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ctxlab-${{ runner.os }}-

      # A job that is run again goes on from the runs that its earlier attempts paid for.
      - uses: actions/cache/restore@v4
        id: results
        with:
          path: ${{ runner.temp }}/results
          key: results-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: results-${{ github.run_id }}-

      - name: Install the sandbox, the agent and ctxlab
        env:
          CTXLAB_GIT: ${{ vars.CTXLAB_GIT }}
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
          # Ubuntu keeps ordinary users from making the namespaces that the sandbox needs.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          npm install --global @anthropic-ai/claude-code@2.1.358
          cargo install --locked --git "$CTXLAB_GIT" --root ~/.local/ctxlab ctxlab
          echo "$HOME/.local/ctxlab/bin" >> "$GITHUB_PATH"

      # HEAD is the pull request merged into its base, so its first parent is that base.
      # The plan has up to 60 tasks under two arms, so this limit allows a dollar and a half a run.
      # `--dry-run` estimates yours. If the limit stops the check, the check fails.
      - name: Compare the notes before and after
        timeout-minutes: 330 # This leaves time to save the results.
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: ctxlab experiment --preset change --base HEAD^1 --model claude-code --max-cost 180 --out "$RUNNER_TEMP/results"

      - name: Show the summary
        if: always()
        run: |
          if [ -f "$RUNNER_TEMP/results/summary.md" ]; then
            cat "$RUNNER_TEMP/results/summary.md" >> "$GITHUB_STEP_SUMMARY"
          fi
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ctxlab-results-${{ github.run_attempt }}
          path: ${{ runner.temp }}/results
          if-no-files-found: ignore
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: ${{ runner.temp }}/results
          key: ${{ steps.results.outputs.cache-primary-key }}
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: |
            ~/.cache/ctxlab
            ~/.local/ctxlab
          key: ${{ steps.cache.outputs.cache-primary-key }}
