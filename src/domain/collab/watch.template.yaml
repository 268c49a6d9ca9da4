# Settings for `supervise --watch` in this clone. Git ignores this file, and must: a tracked one
# may not name commands or agents, or turn on auto-execute.
# Check it with `supervise watch validate`. The values shown are the defaults.
schema_version: 1

watch:
  poll_interval_sec: 15 # 5 to 600

notifications:
  dedupe_window_sec: 60
  channels:
    - type: stdout
    - type: jsonl # .agent/watch.log.jsonl, which `supervise watch tail` follows
    - type: desktop

limits:
  max_events_per_min: 60
  log_rotate_bytes: 1048576
  log_keep: 5
  mcp_call_timeout_sec: 10 # raise it for a slow remote
  max_consecutive_errors: 5
  mcp_restart_max: 3

# So far the watcher only notifies. To have it take this side's turns, uncomment one block.
# It holds off while .agent/watch.kill exists.

# The worker:
#role: claude
#safety:
#  auto_execute:
#    enabled: true
#    allowlist: [claim_work]
#    max_loops_per_phase: 5
#triggers:
#  claude:
#    agent: claude # any of `supervise agents`; or a program of yours, with `command` and `args`
#    allow: [cargo test] # the commands that it may run

# The reviewer:
#role: codex
#safety:
#  auto_execute:
#    enabled: true
#    allowlist: [claim_review, push_verdict, close]
#    max_loops_per_phase: 5
#triggers:
#  codex:
#    agent: codex
#    prompt: Look hardest at error handling.
