# Every section of config format 1. It must load for ever.
version: 1
preset: lossless
pipeline: [format, mask, extract_llm]  # in running order
mode: observe

components:
  extract:
    min_tokens: 250  # the usual floor hid too much
  extract_llm:
    trigger:
      min_request_tokens: 5000

sweep:
  cold: true
  thinking: drop
keep_alive: {enabled: true, max_pings: 1}
compaction_window: 180k
cache_ttl: {main: 1h, subagent: 5m}
remove_tools:
  - NotebookEdit  # never called

prices:
  house-model: {input: 2, output: 8}
retention: {days: 7, max_mb: 500}
port: 9000
upstream: "https://gateway.example"
theme: nord
keys:
  app.quit: Q
  lines.down: [n, down]
notify: true
