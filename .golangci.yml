version: "2"

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        public:
          files: ["**/toolset/**", "**/receipt/**", "!$test"]
          deny:
            - {pkg: writ.example/writ/internal, desc: public packages import only the small helpers}
          allow: [writ.example/writ/internal/x]
          list-mode: lax
        helpers:
          files: ["**/internal/**", "!$test"]
          deny:
            - {pkg: writ.example/writ/toolset/input, desc: "it is for other programs; use the helpers under internal/x"}
        pure:
          files: ["**/internal/action/**", "**/internal/policy/**", "!$test"]
          deny:
            - {pkg: os, desc: these packages do no I/O}
            - {pkg: net/http, desc: these packages do no I/O}
            - {pkg: database, desc: these packages do no I/O}
        core:
          files: ["**/internal/gateway/**", "**/internal/store/**", "**/internal/connector/**", "!$test"]
          deny:
            - {pkg: writ.example/writ/internal/api, desc: imports point inward}
            - {pkg: writ.example/writ/internal/cli, desc: imports point inward}
            - {pkg: writ.example/writ/internal/mcp/mcpserver, desc: imports point inward}
            - {pkg: writ.example/writ/internal/server, desc: imports point inward}
            - {pkg: writ.example/writ/internal/api/wire, desc: imports point inward}
        relay:
          files: ["**/internal/mcp/relay/**", "**/internal/mcp/upstream/**", "**/internal/mcp/typedtools/**", "**/internal/local/**", "!$test"]
          deny:
            - {pkg: writ.example/writ/internal/gateway, desc: the relay sees the gateway only as a Gate}
            - {pkg: writ.example/writ/internal/store, desc: the relay sees the gateway only as a Gate}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^testing\.(T|TB|common)\.Skip', msg: "use writtest.Missing, which CI turns into a failure"}
    staticcheck:
      dot-import-whitelist: [writ.example/writ/internal/writtest]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: '_test\.go|writtest/', linters: [usestdlibvars]}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [writ.example/writ]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
