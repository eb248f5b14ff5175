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
          list-mode: lax
          allow: [writ.example/writ/internal/x/]
          deny:
            - {pkg: writ.example/writ/internal, desc: public packages import only the small helpers}
        internal:
          files: ["**/internal/**", "!$test"]
          deny:
            - {pkg: writ.example/writ/toolset/input, desc: "it is for other programs; use the helpers under internal/x"}
        helpers:
          files: ["**/internal/x/**", "!$test"]
          list-mode: lax
          allow: [writ.example/writ/internal/x/]
          deny:
            - {pkg: writ.example/writ/internal, desc: a helper knows nothing of the packages that use it}
        pure:
          files: ["**/internal/action/**", "**/internal/policy/**", "**/internal/recipe/**", "!$test"]
          list-mode: lax
          allow: [writ.example/writ/internal/x/, writ.example/writ/internal/action]
          deny:
            - {pkg: writ.example/writ/internal, desc: imports point inward}
            - {pkg: os, desc: these packages do no I/O}
            - {pkg: net/http, desc: these packages do no I/O}
            - {pkg: database, desc: these packages do no I/O}
        store:
          files: ["**/internal/store/**", "!$test"]
          list-mode: lax
          allow: [writ.example/writ/internal/x/, writ.example/writ/internal/action, writ.example/writ/internal/evidence, writ.example/writ/internal/store/]
          deny:
            - {pkg: writ.example/writ/internal, desc: other packages keep their own SQL}
        core:
          files: ["**/internal/gateway/**", "**/internal/connector/**", "**/internal/identity/**", "**/internal/config/**", "!$test"]
          deny:
            - {pkg: writ.example/writ/internal/api, desc: imports point inward}
            - {pkg: writ.example/writ/internal/cli, desc: imports point inward}
            - {pkg: writ.example/writ/internal/console, desc: imports point inward}
            - {pkg: writ.example/writ/internal/mcp/mcpserver, desc: imports point inward}
            - {pkg: writ.example/writ/internal/praxa, desc: imports point inward}
            - {pkg: writ.example/writ/internal/server, desc: imports point inward}
        gateway:
          files: ["**/internal/gateway/**", "**/internal/telemetry/**", "!$test"]
          deny:
            - {pkg: writ.example/writ/internal/mcp, desc: the gateway knows no MCP server}
            - {pkg: writ.example/writ/internal/connector/, desc: the gateway knows connectors only by their interface}
            - {pkg: writ.example/writ/internal/config, desc: the gateway is given its settings}
        config:
          files: ["**/internal/config/**", "!$test"]
          deny:
            - {pkg: writ.example/writ/internal/connector/, desc: the kinds of connector are given to it}
        relay:
          files: ["**/internal/mcp/relay/**", "**/internal/mcp/upstream/**", "**/internal/mcp/typedtools/**", "**/internal/local/**", "**/internal/cli/commander/**", "!$test"]
          deny:
            - {pkg: writ.example/writ/internal/gateway, desc: the relay sees the gateway only as a Gate}
            - {pkg: writ.example/writ/internal/store, desc: the relay sees the gateway only as a Gate}
            - {pkg: writ.example/writ/internal/connector, desc: commander-mcp-server links no connector}
            - {pkg: writ.example/writ/internal/policy, desc: commander-mcp-server links no CEL}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^testing\.(T|TB|common)\.Skip', msg: "use expect.Missing, which CI turns into a failure"}
    staticcheck:
      dot-import-whitelist: [writ.example/writ/internal/writtest, writ.example/writ/internal/writtest/expect]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: '_test\.go|writtest/', linters: [usestdlibvars]}
      - {path: '_test\.go', text: stringsbuilder} # a test joins a few short strings
      - {linters: [staticcheck], text: 'unknown `embed` tag option'} # the JSON library has it

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [writ.example/writ]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
