# What writ init suggests for servers that it knows. A presets.yaml beside your writ.yaml has the same form, and comes first.
#
#   match  text to look for in the server's command line or URL
#   reads  tools that only read, though the server does not say so
#   allow  writes that run at once and are recorded; the others are held
#   hold   exceptions to allow
#
# In the name of a tool, * stands for any text.
- name: Playwright
  match: ["@playwright/mcp", "playwright-mcp", "mcr.microsoft.com/playwright/mcp"]
  allow: ["browser_*"]
  # These reach past the page, to this machine and its files.
  hold: ["browser_run_code*", browser_file_upload, browser_drop, browser_install]

- name: Context7
  match: ["context7-mcp", "mcp.context7.com"]
  reads: [resolve-library-id, get-library-docs, query-docs]

- name: Sequential Thinking
  match: ["server-sequential-thinking"]
  reads: [sequentialthinking]

- name: Memory
  match: ["@modelcontextprotocol/server-memory"]
  reads: [read_graph, search_nodes, open_nodes]
  allow: ["create_*", add_observations]
